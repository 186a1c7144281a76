//! Turns a file's bytes into text.

use super::Error;
use super::position::end_of;
use super::read::check_size;

/// Reads UTF-8, or UTF-16 with a byte order mark, which is what Windows PowerShell writes.
pub fn decode(bytes: &[u8]) -> Result<String, Error> {
    check_size(bytes.len())?;
    let (text, encoding, is_damaged) = encoding_rs::UTF_8.decode(bytes);
    if is_damaged {
        let sound = text.split(char::REPLACEMENT_CHARACTER).next();
        let message = format!(
            "this is not {} text; save the file as UTF-8",
            encoding.name()
        );
        return Err(end_of(sound.unwrap_or_default()).error(message));
    }
    Ok(text.into_owned())
}
