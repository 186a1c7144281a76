//! Reads the kernel arguments that come with an image: from a text file, or from within a UKI.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use super::build::pe;

/// What Linux takes on amd64 and arm64.
const LONGEST_CMDLINE: usize = 2048;
/// Holds the section table of a UKI with many profiles.
const HEADERS: usize = 8192;

/// Empty for a UKI that has none. Of several profiles, the first is the one that boots.
pub fn read_cmdline(path: &Path, is_uki: bool) -> io::Result<String> {
    let mut file = File::open(path)?;
    let (start, size) = match is_uki {
        true => pe::section(&read(&mut file, 0, HEADERS)?, b".cmdline").unwrap_or_default(),
        false => (0, LONGEST_CMDLINE),
    };
    let text = String::from_utf8(read(&mut file, start, size.min(LONGEST_CMDLINE))?);
    let text = text.map_err(io::Error::other)?;
    Ok(text.trim_end_matches('\0').to_owned())
}

fn read(file: &mut File, start: usize, size: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(size);
    file.seek(SeekFrom::Start(start as u64))?;
    file.take(size as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A PE32+ file with two profiles, each section padded to 512 bytes.
    fn uki() -> Vec<u8> {
        let sections: [(&[u8], &[u8]); 3] = [
            (b".linux", b"kernel"),
            (b".cmdline", b"pti=on net.ifnames=0"),
            (b".cmdline", b"talos.experimental.wipe=system"),
        ];
        let mut file = vec![0; 2048];
        let mut put = |at: usize, bytes: &[u8]| file[at..][..bytes.len()].copy_from_slice(bytes);
        put(0, b"MZ");
        put(0x3c, &[0x40]);
        put(0x40, b"PE\0\0\x64\x86\x03");
        put(0x54, &[240]);
        for (index, (name, content)) in sections.into_iter().enumerate() {
            let (entry, start) = (0x58 + 240 + 40 * index, 512 * (index + 1));
            put(entry, name);
            for (field, number) in [(8, content.len()), (16, 512), (20, start)] {
                put(entry + field, &(number as u32).to_le_bytes());
            }
            put(start, content);
        }
        file
    }

    #[test]
    fn they_are_found_in_systemds_stub() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("cmdline"), "pti=on quiet").unwrap();
        let words = "/usr/lib/systemd/boot/efi/linuxx64.efi.stub uki.efi --add-section \
            .cmdline=cmdline --change-section-vma .cmdline=0x150000000";
        let mut objcopy = std::process::Command::new(ironwake_lab::tool("objcopy"));
        ironwake_lab::run(objcopy.args(words.split(' ')).current_dir(&folder)).success();
        let found = read_cmdline(&folder.path().join("uki.efi"), true);
        assert_eq!(found.unwrap(), "pti=on quiet");
    }

    #[test]
    fn a_ukis_arguments_are_those_of_its_first_profile() {
        let folder = tempfile::tempdir().unwrap();
        let (whole, uki) = (uki(), folder.path().join("uki.efi"));
        std::fs::write(&uki, &whole).unwrap();
        assert_eq!(read_cmdline(&uki, true).unwrap(), "pti=on net.ifnames=0");
        for length in 0..whole.len() {
            std::fs::write(&uki, &whole[..length]).unwrap();
            let found = read_cmdline(&uki, true).unwrap();
            assert!("pti=on net.ifnames=0".starts_with(&found), "{found}");
        }
    }
}
