//! Brings an Environment's files into memory, where possible before they are ordered.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::sync::{Mutex, PoisonError};
use std::thread::{self, JoinHandle};

use ironwake_wire::{BootFile, LoadFault};
use ring::digest::{Context, SHA512};
use rustix::fs::{MemfdFlags, memfd_create};

use crate::{http, inventory};

/// What the agent itself needs, for a wipe among other things.
const RESERVE: u64 = 32 << 20;
const CHUNK: usize = 256 << 10;

pub struct Files {
    /// The server's host and port.
    server: String,
    /// By path.
    early: Mutex<HashMap<String, JoinHandle<Result<Download, LoadFault>>>>,
}

struct Download {
    file: File,
    sha512: String,
}

impl Files {
    /// Begins to download these paths.
    pub fn prefetch(server: &str, paths: &[String]) -> Self {
        let start = |path: &String| {
            let (server, own_path) = (server.to_owned(), path.clone());
            let thread = thread::Builder::new().spawn(move || download(&server, &own_path));
            Some((path.clone(), thread.ok()?))
        };
        Self {
            server: server.to_owned(),
            early: Mutex::new(paths.iter().filter_map(start).collect()),
        }
    }

    /// A file that has the content which the order names.
    pub fn take(&self, wanted: &BootFile) -> Result<File, LoadFault> {
        let is_wanted = |found: &Download| found.sha512 == wanted.sha512;
        let mut early = self.early.lock().unwrap_or_else(PoisonError::into_inner);
        let prefetched = early.remove(&wanted.path);
        if prefetched.is_none() {
            // Another Environment's files would only take memory.
            early.clear();
        }
        let prefetched = prefetched.and_then(|thread| thread.join().ok()?.ok());
        let found = match prefetched.filter(is_wanted) {
            Some(found) => found,
            None => download(&self.server, &wanted.path)?,
        };
        match is_wanted(&found) {
            true => Ok(found.file),
            false => Err(LoadFault::Download(format!(
                "{} has not arrived as the server has it; check the network and any proxy",
                wanted.path
            ))),
        }
    }
}

fn download(server: &str, path: &str) -> Result<Download, LoadFault> {
    let failed = |error: &dyn std::error::Error| {
        LoadFault::Download(format!("cannot fetch {path}: {error}"))
    };
    let url = format!("{}{server}{path}", http::HTTP);
    let (length, mut body) = http::download(&url).map_err(|error| failed(&error))?;
    // Loading it takes two more copies.
    need_memory(length.saturating_mul(3)).map_err(super::refused)?;
    let mut receive = || {
        let (mut file, mut digest) = (in_memory()?, Context::new(&SHA512));
        let mut chunk = vec![0; CHUNK];
        while let length @ 1.. = body.read(&mut chunk)? {
            digest.update(&chunk[..length]);
            file.write_all(&chunk[..length])?;
        }
        file.rewind()?;
        let digest = digest.finish();
        let sha512 = (digest.as_ref().iter().map(|byte| format!("{byte:02x}"))).collect();
        io::Result::Ok(Download { file, sha512 })
    };
    receive().map_err(|error| failed(&error))
}

pub fn in_memory() -> io::Result<File> {
    Ok(memfd_create("talos", MemfdFlags::CLOEXEC)?.into())
}

/// Running out of memory would end the agent, and with it the kernel, so it is asked beforehand.
pub fn need_memory(bytes: u64) -> io::Result<()> {
    let needed = bytes.saturating_add(RESERVE);
    match inventory::memory_figure("/".as_ref(), "MemAvailable") {
        Some(free) if free < needed => Err(io::Error::other(format!(
            "holding Talos beside the agent takes another {} MiB of memory, and {} MiB are free",
            needed >> 20,
            free >> 20
        ))),
        _ => Ok(()),
    }
}
