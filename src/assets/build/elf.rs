//! Reads the agent, and tells what it needs to run in the initramfs, which has no C library.

use std::ffi::CStr;
use std::fs;
use std::path::PathBuf;

use super::bytes::bytes_at;
use super::{AgentSource, Architecture, BuildError};

const HOW_TO_BUILD: &str = "build the agent with `RUSTFLAGS='-C target-feature=+crt-static' \
    cargo build -p ironwake-agent --profile agent --target x86_64-unknown-linux-gnu`, \
    then add `--agent target/x86_64-unknown-linux-gnu/agent/ironwake-agent`";

const MAGIC_64_BIT_LITTLE_ENDIAN: &[u8] = b"\x7fELF\x02\x01";
const MACHINE_AMD64: u16 = 62;
const MACHINE_ARM64: u16 = 183;
const SEGMENT_INTERPRETER: u32 = 3;

pub struct Agent {
    pub program: Vec<u8>,
    pub arch: Architecture,
    /// The dynamic loader that it asks for, unless it is static.
    pub loader: Option<PathBuf>,
}

pub fn read_agent(source: &AgentSource) -> Result<Agent, BuildError> {
    let path = source.path();
    let refuse = |problem: &str| BuildError::input(path, format!("{problem}; {HOW_TO_BUILD}"));
    let program = fs::read(path).map_err(|error| refuse(&format!("cannot be read: {error}")))?;
    match (architecture(&program).zip(loader(&program)), source) {
        (Some((_, Some(_))), AgentSource::Given(_)) => Err(refuse("is not statically linked")),
        (Some((arch, loader)), _) => Ok(Agent {
            program,
            arch,
            loader,
        }),
        (None, _) => Err(refuse("is not a Linux program for amd64 or arm64")),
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
fn loader(program: &[u8]) -> Option<Option<PathBuf>> {
    let half = |at| bytes_at(program, at).map(u16::from_le_bytes);
    let offset = |at| usize::try_from(u64::from_le_bytes(bytes_at(program, at)?)).ok();
    if !program.starts_with(MAGIC_64_BIT_LITTLE_ENDIAN) {
        return None;
    }
    let table = offset(32)?;
    let (entry_size, entries) = (usize::from(half(54)?), usize::from(half(56)?));
    for entry in 0..entries {
        let at = table.checked_add(entry * entry_size)?;
        if u32::from_le_bytes(bytes_at(program, at)?) == SEGMENT_INTERPRETER {
            let name = CStr::from_bytes_until_nul(program.get(offset(at + 8)?..)?).ok()?;
            return Some(Some(name.to_str().ok()?.into()));
        }
    }
    (entries > 0).then_some(None)
}
