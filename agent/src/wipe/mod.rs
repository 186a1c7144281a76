//! Carries out a wipe order.
//!
//! Nothing is written until every disk of the order has been found, opened and, if the order asks
//! for it, looked at. From then on each disk has a thread, and one that fails does not stop the others.

mod containers;
mod erase;
mod signatures;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{io, thread};

use ironwake_wire::{Activity, Content, Disk, DiskId, DiskIndex, WipeOrder};

use crate::disks::device::Device;
use crate::disks::{self, look};
use crate::job::Job;
pub use erase::Progress;

#[derive(Debug, thiserror::Error)]
pub enum WipeError {
    #[error("{0} is not in this machine; nothing was written")]
    Missing(DiskId),
    #[error("{0} cannot be told from another disk; nothing was written")]
    Ambiguous(DiskId),
    #[error("{0} is read-only; nothing was written")]
    ReadOnly(DiskId),
    #[error("cannot open {0}: {1}; nothing was written")]
    Open(DiskId, io::Error),
    #[error("cannot read {0} to look for Talos: {1}; nothing was written")]
    Look(DiskId, io::Error),
    #[error("{0} holds Talos; nothing was written")]
    Talos(DiskId),
    /// What went wrong on each disk that failed.
    #[error("{}", .0.join("; "))]
    Erase(Vec<String>),
}

/// Returns when every disk is done. `root` is the folder that holds `sys` and `dev`.
pub fn carry_out(root: &Path, order: &WipeOrder, progress: &Progress) -> Result<(), WipeError> {
    let present = disks::list(&root.join("sys"));
    let mut targets = Vec::new();
    for disk in choose(&order.disks, &present)? {
        let id = DiskId::of(disk);
        let device = Device::for_writing(root, disk);
        let device = device.map_err(|error| WipeError::Open(id.clone(), error))?;
        if order.unless_talos {
            match look::at(&disk.device_name, &device.whole()).map(|seen| seen.content) {
                Ok(Content::Talos) => return Err(WipeError::Talos(id)),
                Err(error) => return Err(WipeError::Look(id, error)),
                Ok(_) => {}
            }
        }
        targets.push((id, device));
    }

    let failures: Vec<String> = thread::scope(|scope| {
        let threads: Vec<_> = (targets.iter())
            .map(|(id, device)| {
                let erase = || erase::erase(device, order.mode, progress);
                (id, thread::Builder::new().spawn_scoped(scope, erase))
            })
            .collect();
        let failures = threads.into_iter().filter_map(|(id, thread)| {
            let error = match thread.map(|thread| thread.join()) {
                Ok(Ok(result)) => result.err()?.to_string(),
                Ok(Err(_)) => CRASHED.to_owned(),
                Err(error) => format!("cannot start: {error}"),
            };
            Some(format!("{id}: {error}"))
        });
        failures.collect()
    });
    if failures.is_empty() {
        Ok(())
    } else {
        Err(WipeError::Erase(failures))
    }
}

const CRASHED: &str = "the wipe ended unexpectedly; see the machine's console";

/// A different disk for each name, or an error.
fn choose<'a>(names: &[DiskId], present: &'a [Disk]) -> Result<Vec<&'a Disk>, WipeError> {
    let (index, mut chosen) = (DiskIndex::new(present), Vec::new());
    for name in names {
        match index.candidates(name).as_slice() {
            [] => return Err(WipeError::Missing(name.clone())),
            [disk] if disk.read_only == Some(true) => {
                return Err(WipeError::ReadOnly(DiskId::of(disk)));
            }
            [disk] if !chosen.contains(disk) => chosen.push(*disk),
            _ => return Err(WipeError::Ambiguous(name.clone())),
        }
    }
    Ok(chosen)
}

pub(crate) fn start(root: PathBuf, order: WipeOrder) -> Job {
    let (id, progress) = (order.id.clone(), Arc::<Progress>::default());
    let crashed = Activity::WipeFailed {
        order: id.clone(),
        error: CRASHED.to_owned(),
    };
    let watched = Arc::clone(&progress);
    let wiping = move || Activity::Wiping {
        order: id.clone(),
        percent: watched.percent(),
    };
    let wipe = move || match (carry_out(&root, &order, &progress), order.id) {
        (Ok(()), order) => Activity::Wiped { order },
        (Err(WipeError::Talos(disk)), order) => Activity::FoundTalos {
            order,
            device: disk.device_name,
        },
        (Err(error), order) => Activity::WipeFailed {
            order,
            error: error.to_string(),
        },
    };
    Job::start(wipe, wiping, crashed)
}
