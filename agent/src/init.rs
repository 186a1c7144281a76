//! The duties of a machine's first process.

use std::ffi::CStr;
use std::path::Path;
use std::time::Duration;
use std::{fs, io, process, thread};

use crate::console::{self, say};
use crate::drivers::Drivers;
use crate::sys;

/// The kernel gives its own PID namespace this fixed number.
const FIRST_PID_NAMESPACE: &str = "pid:[4026531836]";

/// Whether the kernel started this process. The PID 1 of a container does not count: a privileged
/// one sees its host's disks.
pub fn is_first_process() -> bool {
    // After a real boot /proc is not mounted yet.
    let namespace = fs::read_link("/proc/self/ns/pid").ok();
    process::id() == 1 && namespace.is_none_or(|link| link == Path::new(FIRST_PID_NAMESPACE))
}

/// Mounts /dev, /proc and /sys, and has [`say`] write to every console under the name `program`.
pub fn prepare(program: &'static str) -> io::Result<()> {
    if !is_first_process() {
        return Err(io::Error::other("this is not the machine's first process"));
    }
    mount(c"devtmpfs", c"/dev")?;
    console::use_kernel_log(program);
    mount(c"proc", c"/proc")?;
    mount(c"sysfs", c"/sys")?;
    // Should this process be killed after all, the machine netboots again instead of hanging.
    const PANIC_TIMEOUT: &str = "/proc/sys/kernel/panic";
    if crate::sysfs::text(PANIC_TIMEOUT) == "0" {
        fs::write(PANIC_TIMEOUT, "30")?;
    }
    Ok(())
}

/// Shows the firmware's variables in /sys. A BIOS has none.
pub fn mount_efi_variables(drivers: &mut Drivers) {
    if Path::new("/sys/firmware/efi/efivars").exists() {
        drivers.load("efivarfs");
        if let Err(error) = mount(c"efivarfs", c"/sys/firmware/efi/efivars") {
            say(format_args!("{error}; Secure Boot will be reported as off"));
        }
    }
}

fn mount(kind: &CStr, target: &CStr) -> io::Result<()> {
    let path = target.to_string_lossy();
    match fs::create_dir_all(&*path).and_then(|()| sys::mount(kind, target)) {
        Err(error) if error.kind() != io::ErrorKind::ResourceBusy => {
            Err(io::Error::other(format!("cannot mount {path}: {error}")))
        }
        _ => Ok(()),
    }
}

/// Restarts the machine. In any process but the first it only waits for ever.
pub fn reboot() -> ! {
    loop {
        if is_first_process() {
            say(format_args!("cannot reboot: {}", sys::reboot()));
        }
        thread::sleep(Duration::from_secs(60));
    }
}

/// Starts the kernel that was loaded, or else restarts the machine.
pub fn kexec() -> ! {
    if is_first_process() {
        say(format_args!("cannot kexec: {}", sys::kexec()));
    }
    reboot()
}
