//! Bytes in a file of memory that nothing can change, so that the kernel can send them by itself.
//!
//! They are ordinary [`Bytes`], which any code may slice and read. A socket that is about to write
//! some asks [`file_behind`] whether it can use `sendfile` instead. This module has the server's
//! only unsafe code.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::sync::Arc;

use bytes::Bytes;
use memmap2::{Mmap, MmapMut, MmapOptions};
use parking_lot::RwLock;
use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};

/// The length and the file of each live mapping, by its address.
static MAPPINGS: RwLock<BTreeMap<usize, (usize, Arc<File>)>> = RwLock::new(BTreeMap::new());

struct Mapping(Mmap);

/// Copies `source`. The copy's pages count as resident only once this process reads them.
pub fn seal(mut source: impl Read) -> io::Result<Bytes> {
    let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
    let mut file = File::from(memfd_create("ironwake boot file", flags)?);
    if io::copy(&mut source, &mut file)? == 0 {
        return Ok(Bytes::new());
    }
    fcntl_add_seals(
        &file,
        SealFlags::WRITE | SealFlags::SHRINK | SealFlags::GROW,
    )?;
    #[allow(unsafe_code)]
    // SAFETY: a mapping is unsound only if its file changes or shrinks. Since the line above, the
    // kernel refuses both to every process, and seals cannot be removed.
    let map = unsafe { MmapOptions::new().map_copy_read_only(&file) }?;
    (MAPPINGS.write()).insert(map.as_ptr().addr(), (map.len(), Arc::new(file)));
    Ok(Bytes::from_owner(Mapping(map)))
}

/// Asks Linux to keep sealed bytes in huge pages, from which `sendfile` takes a third less time.
/// It costs a copy, and does nothing before Linux 6.1 or where memory is short.
pub fn gather(bytes: &[u8]) {
    const HUGE_PAGE: usize = 2 << 20;
    const MADV_COLLAPSE: libc::c_int = 25;
    let (Some((file, 0)), Ok(mut room)) = (file_behind(bytes), MmapMut::map_anon(2 * HUGE_PAGE))
    else {
        return;
    };
    // The advice is taken only at an aligned address, which the kernel does not choose by itself.
    let start = room.as_mut_ptr();
    let window = start.wrapping_add(start.align_offset(HUGE_PAGE)).cast();
    let (flags, descriptor) = (libc::MAP_PRIVATE | libc::MAP_FIXED, file.as_raw_fd());
    for offset in (0..bytes.len() / HUGE_PAGE).map(|page| (page * HUGE_PAGE) as libc::off_t) {
        #[allow(unsafe_code)]
        // SAFETY: the window lies within `room`, which nothing reads or writes, and which unmaps
        // the window with itself. The advice moves the file's pages and changes no byte.
        let is_done = unsafe {
            libc::mmap(
                window,
                HUGE_PAGE,
                libc::PROT_READ,
                flags,
                descriptor,
                offset,
            ) == window
                && libc::madvise(window, HUGE_PAGE, MADV_COLLAPSE) == 0
        };
        if !is_done {
            return;
        }
    }
}

/// The file that holds these very bytes, and their offset in it.
pub fn file_behind(bytes: &[u8]) -> Option<(Arc<File>, u64)> {
    let address = bytes.as_ptr().addr();
    let mappings = MAPPINGS.read();
    let (start, (length, file)) = mappings.range(..=address).next_back()?;
    let offset = address - start;
    (offset + bytes.len() <= *length).then(|| (file.clone(), offset as u64))
}

impl AsRef<[u8]> for Mapping {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Drop for Mapping {
    /// This runs before the unmapping, after which other bytes may get the address.
    fn drop(&mut self) {
        (MAPPINGS.write()).remove(&self.0.as_ptr().addr());
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::FileExt;

    use super::*;

    #[test]
    fn a_slice_leads_to_its_place_in_a_file_that_cannot_change() {
        let bytes = seal(&b"kernel"[..]).unwrap();
        let (file, offset) = file_behind(&bytes[2..5]).unwrap();
        let mut found = [0; 3];
        file.read_exact_at(&mut found, offset).unwrap();
        assert_eq!(&found, b"rne");
        assert!(file.write_at(b"x", 0).is_err() && file.set_len(0).is_err());
        assert_eq!(bytes, "kernel");

        assert!(file_behind(&Vec::from(&bytes[..])).is_none());
        drop(bytes);
        assert_eq!(Arc::strong_count(&file), 1);
    }
}
