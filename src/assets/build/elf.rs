//! Checks that a program can run alone in the initramfs, which has no C library.

use std::fs;
use std::path::Path;

use super::{Architecture, BuildError};

const HOW_TO_BUILD: &str = "build the agent with `RUSTFLAGS='-C target-feature=+crt-static' \
    cargo build -p ironwake-agent --profile agent --target x86_64-unknown-linux-gnu`, \
    then add `--agent target/x86_64-unknown-linux-gnu/agent/ironwake-agent`";

const MAGIC_64_BIT_LITTLE_ENDIAN: &[u8] = b"\x7fELF\x02\x01";
const MACHINE_AMD64: u16 = 62;
const MACHINE_ARM64: u16 = 183;
const SEGMENT_INTERPRETER: u32 = 3;

pub fn read_agent(path: &Path) -> Result<(Vec<u8>, Architecture), BuildError> {
    let refuse = |problem: &str| BuildError::input(path, format!("{problem}; {HOW_TO_BUILD}"));
    let program = fs::read(path).map_err(|error| refuse(&format!("cannot be read: {error}")))?;
    match architecture(&program).zip(needs_interpreter(&program)) {
        Some((arch, false)) => Ok((program, arch)),
        Some((_, true)) => Err(refuse("is not statically linked")),
        None => Err(refuse("is not a Linux program for amd64 or arm64")),
    }
}

fn architecture(program: &[u8]) -> Option<Architecture> {
    match u16::from_le_bytes(bytes_at(program, 18)?) {
        MACHINE_AMD64 => Some(Architecture::Amd64),
        MACHINE_ARM64 => Some(Architecture::Arm64),
        _ => None,
    }
}

/// `None` for anything but a 64-bit ELF program.
fn needs_interpreter(program: &[u8]) -> Option<bool> {
    let half = |at| bytes_at(program, at).map(u16::from_le_bytes);
    if !program.starts_with(MAGIC_64_BIT_LITTLE_ENDIAN) {
        return None;
    }
    let table = usize::try_from(u64::from_le_bytes(bytes_at(program, 32)?)).ok()?;
    let (entry_size, entries) = (usize::from(half(54)?), usize::from(half(56)?));
    let segments = (0..entries)
        .map(|entry| bytes_at(program, table.checked_add(entry * entry_size)?))
        .map(|kind| kind.map(u32::from_le_bytes))
        .collect::<Option<Vec<u32>>>()?;
    (!segments.is_empty()).then(|| segments.contains(&SEGMENT_INTERPRETER))
}

pub fn bytes_at<const N: usize>(file: &[u8], offset: usize) -> Option<[u8; N]> {
    file.get(offset..)?.first_chunk().copied()
}
