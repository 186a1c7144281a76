//! The values for META that Talos's installer takes from the kernel's command line.

use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;

/// The stamp that an install from this boot script or command line gets, if it gets one.
pub fn stamp_in(args: &str) -> Option<String> {
    let encoded = args
        .split_whitespace()
        .find_map(|arg| arg.strip_prefix("talos.environment=INSTALLER_META_BASE64="))?;
    let values = String::from_utf8(BASE64.decode(encoded).ok()?).ok()?;
    Some(values.strip_prefix("0xe=ironwake:")?.to_owned())
}
