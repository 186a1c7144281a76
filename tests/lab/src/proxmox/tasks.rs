//! Work that goes on after its request was answered with 200.

use std::time::{Duration, Instant};

use super::Fault;
use super::edit::Edit;
use super::refusal::{Refusal, Result};
use super::request::Params;
use super::site::Site;

/// A task that nobody polls ends after this long for each poll that it would have lasted.
const POLL: Duration = Duration::from_millis(300);
/// How long the HA manager takes to carry out a request.
const HA_DELAY: Duration = Duration::from_millis(700);

#[derive(Clone)]
pub enum Work {
    Create {
        options: Params,
        pool: Option<String>,
        start: bool,
    },
    Destroy {
        purge: bool,
        unreferenced: bool,
    },
    Edit(Edit),
    Start,
    Stop,
    Shutdown,
    Reset,
    Reboot,
    AskHa {
        to_run: bool,
    },
}

impl Work {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Create { .. } => "qmcreate",
            Self::Destroy { .. } => "qmdestroy",
            Self::Edit(_) => "qmconfig",
            Self::Start => "qmstart",
            Self::Stop => "qmstop",
            Self::Shutdown => "qmshutdown",
            Self::Reset => "qmreset",
            Self::Reboot => "qmreboot",
            Self::AskHa { to_run: true } => "hastart",
            Self::AskHa { to_run: false } => "hastop",
        }
    }
}

#[derive(Clone)]
pub struct Task {
    pub upid: String,
    pub node: String,
    pub user: String,
    pub vmid: u32,
    pub work: Work,
    /// None while it runs.
    pub exit_status: Option<String>,
    pub log: Vec<String>,
    fault: Option<Fault>,
    polls_left: u32,
    due: Instant,
}

pub struct Tasks {
    pub all: Vec<Task>,
    pub polls: u32,
    pub are_paused: bool,
    /// When, which VM, and whether it is to run.
    ha_requests: Vec<(Instant, u32, bool)>,
}

impl Default for Tasks {
    fn default() -> Self {
        Self {
            all: Vec::new(),
            polls: 2,
            are_paused: false,
            ha_requests: Vec::new(),
        }
    }
}

impl Site {
    /// Returns the task's id.
    pub fn fork(
        &mut self,
        user: &str,
        (node, vmid): (&str, u32),
        work: Work,
        fault: Option<Fault>,
    ) -> String {
        let (pid, name) = (0x1000 + self.tasks.all.len(), work.name());
        let upid = format!("UPID:{node}:{pid:08X}:00C0FFEE:68E77800:{name}:{vmid}:{user}:");
        self.tasks.all.push(Task {
            upid: upid.clone(),
            node: node.to_owned(),
            user: user.to_owned(),
            vmid,
            work,
            exit_status: None,
            log: Vec::new(),
            fault,
            polls_left: self.tasks.polls,
            due: Instant::now() + POLL * self.tasks.polls,
        });
        self.end_due_tasks();
        upid
    }

    pub fn poll(&mut self, index: usize) {
        let task = &mut self.tasks.all[index];
        match task.polls_left.checked_sub(1) {
            Some(left) => task.polls_left = left,
            None => task.due = Instant::now(),
        }
        self.end_due_tasks();
    }

    /// A VM's tasks queue for the lock on its config, and so end in order.
    pub fn end_due_tasks(&mut self) {
        if self.tasks.are_paused {
            return;
        }
        let now = Instant::now();
        let mut busy = Vec::new();
        for index in 0..self.tasks.all.len() {
            let task = &self.tasks.all[index];
            match task.exit_status {
                Some(_) => {}
                None if task.due > now || busy.contains(&task.vmid) => busy.push(task.vmid),
                None => self.end(index),
            }
        }
        let due = Vec::from_iter((self.tasks.ha_requests).extract_if(.., |(at, ..)| *at <= now));
        for (_, id, to_run) in due {
            match self.vms.get(&id) {
                Some(vm) if vm.running && !to_run => self.stop(id),
                // Nobody hears of it if the HA manager fails.
                Some(vm) if !vm.running && to_run => drop(self.start(id)),
                _ => {}
            }
        }
    }

    /// Waits for the lock on a VM's config, as a request that starts no task does.
    pub fn wait_for_tasks(&mut self, id: u32) -> Result<()> {
        let is_pending = |task: &Task| task.vmid == id && task.exit_status.is_none();
        while let Some(index) = self.tasks.all.iter().position(is_pending) {
            if self.tasks.are_paused {
                return Err(Refusal::failed(format!(
                    "can't lock file '/var/lock/qemu-server/lock-{id}.conf' - got timeout"
                )));
            }
            self.end(index);
        }
        Ok(())
    }

    fn end(&mut self, index: usize) {
        let mut task = self.tasks.all[index].clone();
        let outcome = match &task.fault {
            Some(Fault::TaskFails(text)) => Err(text.clone()),
            _ => self.work(&mut task).map_err(|refusal| refusal.message),
        };
        let is_reserved =
            (self.vms.get(&task.vmid)).is_some_and(|vm| vm.option("lock") == "create");
        if outcome.is_err() && is_reserved && matches!(task.work, Work::Create { .. }) {
            self.destroy(task.vmid, false);
        }
        let (status, prefix) = match (outcome, task.fault.take()) {
            (Err(text), _) | (_, Some(Fault::TaskFailsAfterEffect(text))) => (text, "ERROR: "),
            (_, Some(Fault::TaskWarns)) => ("WARNINGS: 1".into(), ""),
            _ => ("OK".into(), ""),
        };
        task.log.push(format!("TASK {prefix}{status}"));
        task.exit_status = Some(status);
        self.tasks.all[index] = task;
    }

    fn work(&mut self, task: &mut Task) -> Result<()> {
        let id = task.vmid;
        let vm = self.vm(&task.node, id)?;
        match task.work.clone() {
            Work::Create {
                options,
                pool,
                start,
            } => {
                let failed = |no: Refusal| {
                    Refusal::failed(format!("unable to create VM {id} - {}", no.message))
                };
                // The VM is not in its pool yet, so rights on the pool do not help.
                if options.contains_key("tags") {
                    (self.require_on_vm(&task.user, id, None, "VM.Config.Options"))
                        .map_err(failed)?;
                }
                self.create(id, &options, pool).map_err(failed)?;
                if start {
                    task.log.push("Execute autostart".into());
                    task.log.extend(self.start(id).err().map(|no| no.message));
                }
            }
            Work::Destroy {
                purge,
                unreferenced,
            } => {
                self.check_destroy(&task.node, id, purge)?;
                vm.check_lock()?;
                self.destroy(id, unreferenced);
            }
            Work::Edit(edit) => self.edit(&task.node, id, &edit)?,
            Work::Start => self.start(id)?,
            Work::Stop | Work::Shutdown | Work::Reset | Work::Reboot if !vm.running => {}
            Work::Stop | Work::Shutdown => {
                vm.check_lock()?;
                self.stop(id);
            }
            Work::Reset => {
                vm.check_lock()?;
                self.reset(id);
            }
            Work::Reboot => {
                vm.check_lock()?;
                self.stop(id);
                self.start(id)?;
            }
            Work::AskHa { to_run } => {
                (self.tasks.ha_requests).push((Instant::now() + HA_DELAY, id, to_run));
            }
        }
        Ok(())
    }

    /// What is checked before the task is started, and again within it. A lock is not among it.
    pub fn check_destroy(&self, node: &str, id: u32, purge: bool) -> Result<()> {
        let vm = self.vm(node, id)?;
        vm.check_protection(&format!("can't remove VM {id}"))?;
        if vm.ha && !purge {
            return Err(Refusal::failed(format!(
                "unable to remove VM {id} - used in HA resources and purge parameter not set."
            )));
        } else if vm.running {
            return Err(Refusal::failed(format!(
                "VM {id} is running - destroy failed"
            )));
        }
        Ok(())
    }
}
