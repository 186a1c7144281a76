//! Protocol buffers by their field numbers, with no schema.

use prost::encoding::{WireType, decode_key, decode_varint, encode_key, encode_varint};

#[derive(Clone, Default)]
pub struct Message(pub Vec<u8>);

pub fn message() -> Message {
    Message::default()
}

impl AsRef<[u8]> for Message {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Message {
    /// Adds a text, bytes or a message.
    pub fn with(mut self, field: u32, value: impl AsRef<[u8]>) -> Self {
        encode_key(field, WireType::LengthDelimited, &mut self.0);
        encode_varint(value.as_ref().len() as u64, &mut self.0);
        self.0.extend(value.as_ref());
        self
    }

    pub fn with_number(mut self, field: u32, value: u64) -> Self {
        encode_key(field, WireType::Varint, &mut self.0);
        encode_varint(value, &mut self.0);
        self
    }

    pub fn part(&self, field: u32) -> Self {
        Self(self.find(field).1.to_vec())
    }

    pub fn text(&self, field: u32) -> String {
        String::from_utf8_lossy(self.find(field).1).into_owned()
    }

    pub fn number(&self, field: u32) -> u64 {
        self.find(field).0
    }

    fn find(&self, wanted: u32) -> (u64, &[u8]) {
        let mut rest = &*self.0;
        while let Ok((field, r#type)) = decode_key(&mut rest) {
            let number = decode_varint(&mut rest).expect("a field has a value");
            let length = if r#type == WireType::LengthDelimited {
                number as usize
            } else {
                0
            };
            let (bytes, after) = rest.split_at(length);
            if field == wanted {
                return (number, bytes);
            }
            rest = after;
        }
        (0, &[])
    }
}
