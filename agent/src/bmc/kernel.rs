//! Reaches the BMC through the kernel's driver, whichever of KCS, BT and SSIF lies behind it.

use std::ffi::c_long;
use std::fs::File;
use std::time::{Duration, Instant};
use std::{io, thread};

use super::{BmcError, Transport};
use crate::sys::ipmi;

const DEVICE: &str = "/dev/ipmi0";
/// Some BMCs write their flash before they answer.
const TIMEOUT: Duration = Duration::from_secs(20);

pub struct Kernel {
    device: File,
    last_id: c_long,
}

impl Kernel {
    pub fn open() -> Result<Self, BmcError> {
        let device = File::options().read(true).write(true).open(DEVICE);
        Ok(Self {
            device: device.map_err(BmcError::Open)?,
            last_id: 0,
        })
    }
}

impl Transport for Kernel {
    fn exchange(&mut self, code: [u8; 2], data: &[u8]) -> io::Result<Vec<u8>> {
        self.last_id += 1;
        ipmi::send(&self.device, self.last_id, code, data)?;
        let start = Instant::now();
        while start.elapsed() < TIMEOUT {
            match ipmi::receive(&self.device) {
                Ok((id, answer)) if id == self.last_id => return Ok(answer),
                Err(error) if error.kind() != io::ErrorKind::WouldBlock => return Err(error),
                // Nothing yet, or the late answer to an earlier command.
                _ => thread::sleep(Duration::from_millis(5)),
            }
        }
        Err(io::ErrorKind::TimedOut.into())
    }
}
