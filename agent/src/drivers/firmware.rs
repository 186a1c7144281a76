//! Names the firmware files that drivers ask for and the initramfs lacks.
//!
//! A driver asks when it probes or when its interface comes up, and only the kernel's log tells
//! for what.

use std::collections::HashSet;
use std::fs::File;
use std::io::{ErrorKind, Read};
use std::thread;

use crate::console::say;

/// The kernel refuses a read that cannot hold a whole record.
const LARGEST_RECORD: usize = 8192;
/// Priorities from here on belong to programs, this one included.
const FIRST_USER_PRIORITY: u32 = 8;

/// Starts a thread that follows the kernel's log from its beginning.
pub fn watch() {
    let Ok(mut log) = File::open("/dev/kmsg") else {
        return;
    };
    thread::spawn(move || {
        let (mut record, mut named) = ([0; LARGEST_RECORD], HashSet::new());
        loop {
            let length = match log.read(&mut record) {
                Ok(length @ 1..) => length,
                // Records were overwritten before they were read.
                Err(error) if error.kind() == ErrorKind::BrokenPipe => continue,
                _ => return,
            };
            if let Some(line) = complaint(&String::from_utf8_lossy(&record[..length]))
                && named.insert(line.clone())
            {
                say(line);
            }
        }
    });
}

fn complaint(record: &str) -> Option<String> {
    let (priority, _) = record.split_once(',')?;
    let (_, message) = record.lines().next()?.split_once(';')?;
    let (device, rest) = message.split_once(": Direct firmware load for ")?;
    let (file, _) = rest.split_once(" failed")?;
    (priority.parse::<u32>().ok()? < FIRST_USER_PRIORITY).then(|| {
        format!(
            "{device} lacks the firmware /lib/firmware/{file}; \
             add it with an initramfs in agent/extra of the assets folder"
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_kernels_own_failures_count() {
        let failure = "bnx2 0000:01:00.0: Direct firmware load for bnx2/a.fw failed with error -2";
        let line = complaint(&format!("4,512,9000,-;{failure}\n SUBSYSTEM=pci\n")).unwrap();
        assert!(line.starts_with("bnx2 0000:01:00.0 lacks the firmware /lib/firmware/bnx2/a.fw;"));
        assert_eq!(
            complaint(&format!("11,513,9001,-;ironwake: {failure}")),
            None
        );
        assert_eq!(
            complaint("6,514,9002,-;bnx2 0000:01:00.0: link is up"),
            None
        );
    }
}
