//! The system calls that the standard library lacks. All of the agent's unsafe code is here.
//!
//! Each function is safe for any argument: pointers come from references that outlive the call, and
//! lengths from the slices that they describe.

#![allow(unsafe_code)]

use std::ffi::CStr;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;

fn check(result: impl Into<i64>) -> io::Result<()> {
    if result.into() < 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(())
}

/// Mounts a virtual file system such as `proc`.
pub fn mount(kind: &CStr, target: &CStr) -> io::Result<()> {
    let (kind, target) = (kind.as_ptr(), target.as_ptr());
    // SAFETY: the strings end in NUL, and the data argument may be null.
    check(unsafe { libc::mount(kind, target, kind, libc::MS_NOSUID, std::ptr::null()) })
}

/// Flushes all caches and restarts the machine. Returns only if the kernel refuses.
pub fn reboot() -> io::Error {
    // SAFETY: neither call takes a pointer.
    unsafe {
        libc::sync();
        libc::reboot(libc::RB_AUTOBOOT);
    }
    io::Error::last_os_error()
}

/// Starts the kernel that was loaded for it. Returns only if that is refused.
pub fn kexec() -> io::Error {
    // SAFETY: neither call takes a pointer.
    unsafe {
        libc::sync();
        libc::reboot(libc::RB_KEXEC);
    }
    io::Error::last_os_error()
}

/// Has the kernel check and lay out another, for [`kexec`].
pub fn kexec_file_load(kernel: &File, initramfs: &File, args: &CStr) -> io::Result<()> {
    let (kernel, initramfs) = (kernel.as_raw_fd(), initramfs.as_raw_fd());
    let args = args.to_bytes_with_nul();
    let (call, length) = (libc::SYS_kexec_file_load, args.len());
    // SAFETY: the descriptors are open, and the kernel reads `length` bytes of the arguments.
    check(unsafe { libc::syscall(call, kernel, initramfs, length, args.as_ptr(), 0_usize) })
}

/// Bytes for a range of physical memory, whose rest is zeroed.
pub struct Segment<'a> {
    pub bytes: &'a [u8],
    pub place: Range<u64>,
}

/// The same as [`kexec_file_load`], for a caller that has laid out the memory itself.
pub fn kexec_load(entry: u64, segments: &[Segment]) -> io::Result<()> {
    #[repr(C)]
    struct Raw(*const u8, usize, u64, u64);
    let raw = Vec::from_iter(segments.iter().map(|Segment { bytes, place }| {
        let size = place.end.saturating_sub(place.start);
        Raw(bytes.as_ptr(), bytes.len(), place.start, size)
    }));
    // SAFETY: the kernel only reads the list and what it points to, within the lengths given.
    check(unsafe {
        libc::syscall(
            libc::SYS_kexec_load,
            entry,
            raw.len(),
            raw.as_ptr(),
            0_usize,
        )
    })
}

pub fn load_module(file: &File, parameters: &CStr) -> io::Result<()> {
    let (file, parameters) = (file.as_raw_fd(), parameters.as_ptr());
    // SAFETY: the descriptor is open and the string ends in NUL.
    check(unsafe { libc::syscall(libc::SYS_finit_module, file, parameters, 0) })
}

/// Has the kernel zero a range of a block device or file, by a command to the device if it has one.
pub fn zero_range(file: &File, range: &Range<u64>) -> io::Result<()> {
    const MODE: i32 = libc::FALLOC_FL_ZERO_RANGE | libc::FALLOC_FL_KEEP_SIZE;
    let offset = |bytes: u64| libc::off_t::try_from(bytes).map_err(io::Error::other);
    let length = range.end.saturating_sub(range.start);
    let (start, length) = (offset(range.start)?, offset(length)?);
    // SAFETY: the call takes no pointer.
    check(unsafe { libc::fallocate(file.as_raw_fd(), MODE, start, length) })
}

/// Drops the file's clean pages, so that later reads come from the device.
pub fn forget_cached(file: &File) -> io::Result<()> {
    // SAFETY: the call takes no pointer.
    match unsafe { libc::posix_fadvise(file.as_raw_fd(), 0, 0, libc::POSIX_FADV_DONTNEED) } {
        0 => Ok(()),
        error => Err(io::Error::from_raw_os_error(error)),
    }
}

/// The kernel's interface to a BMC, from `linux/ipmi.h`.
pub mod ipmi {
    use std::ffi::{c_int, c_long, c_short, c_uint};

    use super::{AsRawFd, File, check, io};

    const SEND_COMMAND: libc::Ioctl = libc::_IOR::<Request>(b'i' as u32, 13);
    const RECEIVE_TRUNCATED: libc::Ioctl = libc::_IOWR::<Received>(b'i' as u32, 11);
    const MAX_ADDRESS_BYTES: usize = 40;
    const MAX_MESSAGE_BYTES: usize = 272;

    #[repr(C)]
    struct SystemInterface {
        address_type: c_int,
        channel: c_short,
        lun: u8,
    }

    static THE_BMC: SystemInterface = SystemInterface {
        address_type: 0x0c,
        channel: 0x0f,
        lun: 0,
    };

    #[repr(C)]
    struct Message {
        function: u8,
        command: u8,
        length: u16,
        data: *mut u8,
    }

    #[repr(C)]
    struct Request {
        address: *const SystemInterface,
        address_length: c_uint,
        id: c_long,
        message: Message,
    }

    #[repr(C)]
    struct Received {
        kind: c_int,
        address: *mut u8,
        address_length: c_uint,
        id: c_long,
        message: Message,
    }

    pub fn send(
        device: &File,
        id: c_long,
        [function, command]: [u8; 2],
        data: &[u8],
    ) -> io::Result<()> {
        let request = Request {
            address: &THE_BMC,
            address_length: size_of::<SystemInterface>() as c_uint,
            id,
            message: Message {
                function,
                command,
                length: data.len().try_into().map_err(io::Error::other)?,
                data: data.as_ptr().cast_mut(),
            },
        };
        // SAFETY: the kernel only reads the request and what it points to, within the lengths given.
        check(unsafe { libc::ioctl(device.as_raw_fd(), SEND_COMMAND, &raw const request) })
    }

    /// The id and data of the next answer, or the error `WouldBlock`.
    pub fn receive(device: &File) -> io::Result<(c_long, Vec<u8>)> {
        let (mut address, mut data) = ([0; MAX_ADDRESS_BYTES], vec![0; MAX_MESSAGE_BYTES]);
        let mut received = Received {
            kind: 0,
            address: address.as_mut_ptr(),
            address_length: MAX_ADDRESS_BYTES as c_uint,
            id: 0,
            message: Message {
                function: 0,
                command: 0,
                length: MAX_MESSAGE_BYTES as u16,
                data: data.as_mut_ptr(),
            },
        };
        // SAFETY: the kernel writes to `received` and to both buffers, within the lengths given.
        check(unsafe { libc::ioctl(device.as_raw_fd(), RECEIVE_TRUNCATED, &raw mut received) })?;
        data.truncate(received.message.length.into());
        Ok((received.id, data))
    }
}
