//! Carries out a wipe order.
//!
//! Nothing is written until every disk of the order has been found, opened and, if the order asks
//! for it, looked at. From then on each disk has a thread, and one that fails does not stop the others.

mod containers;
mod erase;
mod signatures;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;
use std::{io, thread};

use ironwake_wire::{Activity, Content, Disk, DiskId, DiskIndex, WipeOrder};

use crate::disks::device::Device;
use crate::disks::{self, look};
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

/// A wipe that runs in the background, so that heartbeats go on.
pub(crate) struct Job {
    order: String,
    progress: Arc<Progress>,
    result: Receiver<Result<(), WipeError>>,
}

impl Job {
    pub fn start(root: PathBuf, order: WipeOrder) -> Self {
        let (sender, result) = mpsc::channel();
        let job = Self {
            order: order.id.clone(),
            progress: Arc::default(),
            result,
        };
        let progress = Arc::clone(&job.progress);
        let wipe = move || sender.send(carry_out(&root, &order, &progress));
        // Without a thread the sender is dropped, and `wait` reports a failure.
        drop(thread::Builder::new().spawn(wipe));
        job
    }

    /// The result as soon as there is one, or the progress after `limit`.
    pub fn wait(&self, limit: Duration) -> Activity {
        let order = self.order.clone();
        let error = match self.result.recv_timeout(limit) {
            Err(RecvTimeoutError::Timeout) => {
                let percent = self.progress.percent();
                return Activity::Wiping { order, percent };
            }
            Ok(Ok(())) => return Activity::Wiped { order },
            Ok(Err(WipeError::Talos(disk))) => {
                let device = disk.device_name;
                return Activity::FoundTalos { order, device };
            }
            Ok(Err(error)) => error.to_string(),
            Err(RecvTimeoutError::Disconnected) => CRASHED.to_owned(),
        };
        Activity::WipeFailed { order, error }
    }
}
