//! The system calls that the standard library lacks. All of the agent's unsafe code is here.
//!
//! Each function is safe for any argument: pointers come from references that outlive the call, and
//! lengths from the slices that they describe.

#![allow(unsafe_code)]

use std::ffi::CStr;
use std::fs::File;
use std::io;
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

pub fn load_module(file: &File, parameters: &CStr) -> io::Result<()> {
    let (file, parameters) = (file.as_raw_fd(), parameters.as_ptr());
    // SAFETY: the descriptor is open and the string ends in NUL.
    check(unsafe { libc::syscall(libc::SYS_finit_module, file, parameters, 0) })
}
