//! Loads Talos into memory, so that it starts with no pass through the firmware.

mod arm64;
mod files;
mod zboot;

use std::ffi::CString;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::net::{IpAddr, TcpStream};
use std::path::Path;
use std::time::Duration;

use cpio::newc::{self, Builder, ModeFileType};
use ironwake_wire::{CONFIG_FILE, Image, LoadFault};

use crate::sys;
pub use files::Files;

/// Talos's API, which every node has.
const TALOS_PORT: u16 = 50000;
const ANSWER_TIME: Duration = Duration::from_secs(1);

pub fn load(files: &Files, image: &Image) -> Result<(), LoadFault> {
    let (kernel, mut initramfs) = (files.take(&image.kernel)?, files.take(&image.initramfs)?);
    let mut load = || {
        if let Some(config) = &image.config {
            append_config(&mut initramfs, config.expose())?;
        }
        let kernel = zboot::unpacked(&kernel)?;
        // The kernel reads both into memory of its own, and then copies that.
        files::need_memory(2 * (kernel.metadata()?.len() + initramfs.metadata()?.len()))?;
        let args = image.args.expose();
        match sys::kexec_file_load(&kernel, &initramfs, &CString::new(args)?) {
            Err(error)
                if cfg!(target_arch = "aarch64") && error.raw_os_error() == Some(libc::ENOSYS) =>
            {
                arm64::load(&kernel, &initramfs, args)
            }
            outcome => outcome,
        }
    };
    load().map_err(refused)
}

fn refused(error: io::Error) -> LoadFault {
    LoadFault::Kexec(match error.raw_os_error() {
        Some(libc::EPERM | libc::EKEYREJECTED | libc::ENOKEY) => {
            "the agent's kernel may not start this one, as under Secure Boot".to_owned()
        }
        Some(_) => format!("the agent's kernel cannot load this one: {error}"),
        None => error.to_string(),
    })
}

pub fn has_talos(address: IpAddr) -> bool {
    TcpStream::connect_timeout(&(address, TALOS_PORT).into(), ANSWER_TIME).is_ok()
}

/// Linux unpacks one archive after another, each from a multiple of four bytes.
fn append_config(initramfs: &mut File, config: &str) -> io::Result<()> {
    let length = initramfs.seek(io::SeekFrom::End(0))?;
    let mut archive = vec![0; (length.next_multiple_of(4) - length) as usize];
    let file = CONFIG_FILE.trim_start_matches('/');
    let folder = Path::new(file).parent().and_then(Path::to_str);
    let folder = Builder::new(folder.unwrap_or_default()).mode(0o555);
    (folder.set_mode_file_type(ModeFileType::Directory))
        .write(&mut archive, 0)
        .finish()?;
    let size = config.len().try_into().map_err(io::Error::other)?;
    let mut entry = (Builder::new(file).mode(0o400))
        .set_mode_file_type(ModeFileType::Regular)
        .write(&mut archive, size);
    entry.write_all(config.as_bytes())?;
    entry.finish()?;
    initramfs.write_all(newc::trailer(&mut archive)?)
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;

    #[test]
    fn the_config_follows_an_initramfs_of_any_length_as_an_aligned_archive() {
        for length in 5..=8 {
            let mut initramfs = files::in_memory().unwrap();
            initramfs.write_all(&vec![1; length]).unwrap();
            append_config(&mut initramfs, "key: secret").unwrap();
            initramfs.seek(io::SeekFrom::Start(8)).unwrap();
            let folder = newc::Reader::new(initramfs).unwrap();
            assert_eq!(folder.entry().name(), ".extra");
            let mut file = newc::Reader::new(folder.finish().unwrap()).unwrap();
            assert_eq!(format!("/{}", file.entry().name()), CONFIG_FILE);
            let mut text = String::new();
            file.read_to_string(&mut text).unwrap();
            assert_eq!(text, "key: secret");
        }
    }
}
