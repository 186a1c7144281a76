//! Unpacks a kernel in Linux's EFI zboot format, which Talos has on arm64. Only firmware can run
//! the program that would unpack it.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;

use ruzstd::decoding::StreamingDecoder;

use super::files::{in_memory, need_memory};
use crate::bytes::Fields;

const MAGIC: &[u8] = b"MZ\0\0zimg";
const PAYLOAD_START: usize = 8;
const PAYLOAD_SIZE: usize = 12;
/// zstd makes a kernel no smaller than this part of itself.
const BEST_RATIO: u64 = 6;

/// Any other kernel is given back as it is.
pub fn unpacked(mut kernel: &File) -> io::Result<File> {
    let mut header = [0; 16];
    kernel.read_exact_at(&mut header, 0)?;
    if !header.starts_with(MAGIC) {
        return kernel.try_clone();
    }
    let number = |offset| header.array_at(offset).map_or(0, u32::from_le_bytes);
    let size = u64::from(number(PAYLOAD_SIZE));
    need_memory(size * BEST_RATIO)?;
    kernel.seek(SeekFrom::Start(number(PAYLOAD_START).into()))?;
    let mut payload = StreamingDecoder::new(BufReader::new(kernel).take(size))
        .map_err(|_| io::Error::other("the kernel is packed with something other than zstd"))?;
    let mut image = in_memory()?;
    io::copy(&mut payload, &mut image)?;
    Ok(image)
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::process::Command;

    use super::*;

    fn result_for(bytes: &[u8]) -> io::Result<String> {
        let mut file = in_memory()?;
        file.write_all(bytes)?;
        let mut image = unpacked(&file)?;
        image.rewind()?;
        io::read_to_string(image)
    }

    #[test]
    fn the_payload_is_unpacked_and_another_kernel_is_kept() {
        let (folder, image) = (tempfile::tempdir().unwrap(), "the kernel ".repeat(9999));
        std::fs::write(folder.path().join("image"), &image).unwrap();
        let mut zstd = Command::new(ironwake_lab::tool("zstd"));
        ironwake_lab::run(zstd.args(["-22", "--ultra", "image"]).current_dir(&folder)).success();
        let payload = std::fs::read(folder.path().join("image.zst")).unwrap();
        let numbers = [64, payload.len() as u32].map(u32::to_le_bytes).concat();
        let packed = [MAGIC, &numbers, &[0; 48], &payload, b"the rest"].concat();
        assert!(result_for(&packed).unwrap() == image);
        assert!(result_for(image.as_bytes()).unwrap() == image);
        assert!(result_for(&packed[..70]).is_err());
    }
}
