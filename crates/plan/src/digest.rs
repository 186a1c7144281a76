//! Short digests, for what is compared and never read back.

use ironwake_text::hex;
use ring::digest::{SHA256, digest};

/// The first `bytes` of SHA-256, in hexadecimal.
pub fn short(content: impl AsRef<[u8]>, bytes: usize) -> String {
    hex(&digest(&SHA256, content.as_ref()).as_ref()[..bytes])
}
