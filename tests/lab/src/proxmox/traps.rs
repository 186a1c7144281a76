//! Faults and races at a chosen request.
//!
//! A pattern is `METHOD /path`, without `/api2/json` or the query, and `*` stands for any text:
//! `POST /nodes/*/qemu`.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use super::{Call, Proxmox, lock};
use crate::wait_until;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    /// This answer, and no effect.
    Status(u16, String),
    /// 200, and then a task that fails with this text and has no effect.
    TaskFails(String),
    /// The task does its work and reports this failure all the same.
    TaskFailsAfterEffect(String),
    /// The task succeeds with `WARNINGS: 1`.
    TaskWarns,
    /// The request takes effect, and the connection closes with no answer.
    LoseAnswer,
    /// The connection closes with no effect.
    LoseRequest,
}

/// Keeps one request waiting until it is dropped.
pub struct Hold {
    is_reached: Arc<AtomicBool>,
    _release: mpsc::Sender<()>,
}

impl Hold {
    pub fn is_reached(&self) -> bool {
        self.is_reached.load(Ordering::SeqCst)
    }

    #[track_caller]
    pub fn wait(&self) {
        let patience = Duration::from_secs(300);
        wait_until("the held request arrives", patience, || self.is_reached());
    }

    fn new() -> (Self, Hook) {
        let is_reached = Arc::<AtomicBool>::default();
        let (release, released) = mpsc::channel();
        let hold = Self {
            is_reached: is_reached.clone(),
            _release: release,
        };
        let hook = move |_: &Proxmox| {
            is_reached.store(true, Ordering::SeqCst);
            // Nothing is ever sent: this returns when the sender is dropped.
            let _ = released.recv();
        };
        (hold, Box::new(hook))
    }
}

type Hook = Box<dyn FnOnce(&Proxmox) + Send>;

#[derive(Default)]
pub(super) struct Traps {
    once: Vec<(String, Fault)>,
    always: Vec<(String, Fault)>,
    before: Vec<(String, Hook)>,
    after: Vec<(String, Hook)>,
}

impl Proxmox {
    /// For the next request that matches. Several are used up in order.
    pub fn inject(&self, pattern: &str, fault: Fault) {
        lock(&self.0.traps).once.push((pattern.into(), fault));
    }

    /// For every request that matches, until [`Self::heal`].
    pub fn inject_always(&self, pattern: &str, fault: Fault) {
        lock(&self.0.traps).always.push((pattern.into(), fault));
    }

    /// Removes every injected fault.
    pub fn heal(&self) {
        let mut traps = lock(&self.0.traps);
        traps.once.clear();
        traps.always.clear();
    }

    /// Acts once, between the arrival of the next request that matches and its effect.
    pub fn before(&self, pattern: &str, act: impl FnOnce(&Proxmox) + Send + 'static) {
        let hook: Hook = Box::new(act);
        lock(&self.0.traps).before.push((pattern.into(), hook));
    }

    /// Holds the next request that matches before it has any effect. It takes effect when it is
    /// let go, even if its client has died, unless [`Fault::LoseRequest`] is injected by then.
    #[must_use]
    pub fn hold(&self, pattern: &str) -> Hold {
        let (hold, hook) = Hold::new();
        lock(&self.0.traps).before.push((pattern.into(), hook));
        hold
    }

    /// Lets the next request that matches take effect, and holds its answer.
    #[must_use]
    pub fn hold_answer(&self, pattern: &str) -> Hold {
        let (hold, hook) = Hold::new();
        lock(&self.0.traps).after.push((pattern.into(), hook));
        hold
    }

    pub(super) fn spring_traps_before(&self, call: &Call) -> Option<Fault> {
        let hook = take(&mut lock(&self.0.traps).before, call);
        if let Some(hook) = hook {
            hook(self);
        }
        let mut traps = lock(&self.0.traps);
        take(&mut traps.once, call).or_else(|| {
            let lasting = traps.always.iter().find(|(it, _)| applies(it, call));
            lasting.map(|(_, fault)| fault.clone())
        })
    }

    pub(super) fn spring_traps_after(&self, call: &Call) {
        let hook = take(&mut lock(&self.0.traps).after, call);
        if let Some(hook) = hook {
            hook(self);
        }
    }
}

fn take<T>(traps: &mut Vec<(String, T)>, call: &Call) -> Option<T> {
    let first = traps.iter().position(|(it, _)| applies(it, call))?;
    Some(traps.remove(first).1)
}

fn applies(pattern: &str, call: &Call) -> bool {
    matches(pattern, &format!("{} {}", call.method, call.path))
}

fn matches(pattern: &str, text: &str) -> bool {
    let Some((start, pattern)) = pattern.split_once('*') else {
        return pattern == text;
    };
    text.strip_prefix(start).is_some_and(|rest| {
        (0..=rest.len()).any(|skip| rest.get(skip..).is_some_and(|end| matches(pattern, end)))
    })
}
