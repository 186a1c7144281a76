//! Objects that wait to be printed. Parsed all at once, 10,000 Servers would take 400 MB.

use ironwake_api::Key;
use ironwake_store::manifest::hide_secrets;
use ironwake_store::packed::{Packed, Packer};
use serde::{Serialize, Serializer};
use serde_json::Value;

#[derive(Clone)]
pub struct PackedObject(Packed);

impl PackedObject {
    pub fn object(&self) -> Value {
        // The text was written from a tree that the same parser had made.
        serde_json::from_str(&self.0.text()).unwrap_or_default()
    }
}

impl Serialize for PackedObject {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        self.object().serialize(out)
    }
}

pub struct ObjectPacker {
    shows_secrets: bool,
    packer: Packer,
}

impl ObjectPacker {
    pub fn new(shows_secrets: bool) -> Self {
        Self {
            shows_secrets,
            packer: Packer::default(),
        }
    }

    /// As it may be shown.
    pub fn keep(&mut self, key: &Key, mut object: Value) -> PackedObject {
        if !self.shows_secrets {
            hide_secrets(key.kind, &mut object);
        }
        PackedObject(self.packer.pack(&object.to_string()))
    }
}
