//! Whether `serve` can keep its data in the data folder.

use std::os::unix::fs::MetadataExt;

use ironwake_api::format_bytes;
use rustix::fs::{Access, access, statvfs};

use super::finding::{Check, Finding};
use crate::serve;

/// One Talos release for two architectures takes about a third of this.
const ENOUGH_ROOM: u64 = 1_000_000_000;

/// Of the folder, or else of the nearest one above it that exists.
struct Facts {
    is_folder: bool,
    is_writable: bool,
    owner: u32,
    free: Option<u64>,
}

pub fn check(options: &serve::Options) -> Option<Finding> {
    let folder = std::path::absolute(&options.data_dir).ok()?;
    let (nearest, found) =
        (folder.ancestors()).find_map(|path| Some((path, path.metadata().ok()?)))?;
    let facts = Facts {
        is_folder: found.is_dir(),
        is_writable: access(nearest, Access::WRITE_OK | Access::EXEC_OK).is_ok(),
        owner: found.uid(),
        free: (statvfs(nearest).ok()).map(|disk| disk.f_bavail.saturating_mul(disk.f_frsize)),
    };
    judge(&facts, &nearest.display().to_string())
}

fn judge(facts: &Facts, path: &str) -> Option<Finding> {
    if !facts.is_folder {
        return Some(
            Check::Store.fail(format!("{path} is not a folder"), "give another --data-dir"),
        );
    }
    if !facts.is_writable {
        return Some(Check::Store.fail(
            format!("this user cannot write data and downloads to {path}"),
            format!(
                "run as its owner (user {}), mount it writable, or give another --data-dir",
                facts.owner
            ),
        ));
    }
    let free = facts.free.filter(|free| *free < ENOUGH_ROOM)?;
    let fix = "free some space, or give a --data-dir on another disk";
    Some(match free {
        0 => Check::Store.fail(format!("the disk of {path} is full"), fix),
        _ => Check::Store.warn(
            format!("{path} has only {} for downloads", format_bytes(free)),
            fix,
        ),
    })
}

#[cfg(test)]
mod tests {
    use super::super::finding::Status::{Fail, Warn};
    use super::*;

    #[test]
    fn a_folder_needs_to_be_writable_and_to_have_room() {
        let judge = |is_writable, free| {
            let facts = Facts {
                is_folder: true,
                is_writable,
                owner: 61234,
                free,
            };
            judge(&facts, "/data")
        };
        assert!(judge(true, Some(ENOUGH_ROOM)).is_none() && judge(true, None).is_none());
        judge(true, Some(5_000_000))
            .unwrap()
            .assert_is(Warn, "only 5");
        judge(true, Some(0)).unwrap().assert_is(Fail, "is full");
        judge(false, None).unwrap().assert_is(Fail, "user 61234");
    }
}
