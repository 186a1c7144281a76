//! Finds Talos's partitions as Talos does: by label, on whichever disk they are.

use std::{fs, io};

/// The device of the first partition with this label.
pub fn find(label: &str) -> Option<String> {
    let devices = fs::read_dir("/sys/class/block").ok()?.flatten();
    let labelled = devices.filter(|device| {
        let uevent = fs::read_to_string(device.path().join("uevent")).unwrap_or_default();
        (uevent.lines()).any(|line| line.strip_prefix("PARTNAME=") == Some(label))
    });
    let first = labelled.map(|device| device.file_name()).min()?;
    Some(format!("/dev/{}", first.display()))
}

/// What an earlier install left in STATE. It comes before `talos.config`.
pub fn stored_config() -> io::Result<Option<String>> {
    let Some(device) = find("STATE") else {
        return Ok(None);
    };
    let padded = fs::read_to_string(device)?;
    Ok(Some(padded.trim_end_matches('\0').to_owned()).filter(|text| !text.is_empty()))
}
