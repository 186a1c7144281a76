//! Takes one operation from step to step.

use jiff::{SignedDuration, Timestamp};

use super::{Attempt, Call, Failure, Planner, Situation};
use crate::cluster::guard::stranger;
use crate::cluster::{Change, Need, Node, Operation, Step};

/// Between two attempts at one step.
pub const RETRY: SignedDuration = SignedDuration::from_secs(2);
/// A node that has stayed healthy this long is not going down from a call whose answer was lost.
const SETTLING: SignedDuration = SignedDuration::from_secs(60);
/// How long a node that is to leave gets to finish joining etcd.
const JOINING: SignedDuration = SignedDuration::from_secs(120);

/// What becomes of an operation's step.
enum Verdict {
    Done,
    Call(Option<(u64, String)>),
    Wait(String),
    /// Only an operator can help.
    Stop(String),
}

impl<'a> Planner<'a> {
    /// Adds the operation to the plan as it is to go on, unless it has ended.
    pub(super) fn follow(&mut self, operation: Operation, node: Option<&'a Node>) {
        let Some(node) = node else {
            return self.follow_released(operation);
        };
        let mut operation = self.revised(operation, node);
        let verdict = loop {
            let verdict = self.judge(&operation, node);
            let Verdict::Done = verdict else {
                break verdict;
            };
            let mut later = operation
                .change
                .steps()
                .iter()
                .skip_while(|it| **it != operation.step);
            // Whatever is called off ends as a change does.
            let after_wait = (operation.step == Step::Wait).then_some(&Step::Uncordon);
            let Some(&next) = later.nth(1).or(after_wait) else {
                return;
            };
            match self
                .obstacle(node, operation.change)
                .filter(|_| next.disrupts())
            {
                Some(obstacle) => break Verdict::Wait(obstacle.why),
                None => self.enter(&mut operation, next, node),
            }
        };
        let failure = match self.outcome(&operation) {
            Some((_, Err(failure))) => Some(failure.words()),
            _ => None,
        };
        let why = match &verdict {
            Verdict::Wait(why) | Verdict::Stop(why) => {
                Some(why.as_str()).filter(|it| !it.is_empty())
            }
            _ => None,
        };
        let detail = why
            .or(failure)
            .map(|why| format!(": {why}"))
            .unwrap_or_default();
        let note = format!(
            "{}, {}{detail}",
            operation.change.words(),
            operation.step.words()
        );
        let is_late = self.has_passed(self.situation.pace.progress_deadline(), operation.since);
        match verdict {
            Verdict::Call(through) => self.call(&operation, through),
            Verdict::Stop(_) => self.stop(node, &note),
            Verdict::Done | Verdict::Wait(_) => {}
        }
        if is_late {
            self.stop(node, &note);
        }
        self.plan.notes.insert(node.server.clone(), note);
        self.plan.operations.push(operation);
    }

    /// Its Server is a member no more. The reset only hastens a wipe that has been ordered.
    fn follow_released(&mut self, mut operation: Operation) {
        let is_due = matches!(operation.step, Step::Release | Step::Reset)
            && !operation.boot_id.is_empty()
            && self.situation.awaiting_wipe.contains(&operation.mark);
        if operation.step == Step::Release {
            (operation.step, operation.since) = (Step::Reset, self.situation.now);
        }
        let has_ended = matches!(self.outcome(&operation), Some((_, Ok(()))))
            || self.has_passed(SETTLING, operation.since);
        if is_due && !has_ended {
            self.call(&operation, None);
            self.plan.operations.push(operation);
        }
    }

    /// The operation, or what takes its place now that something else is wanted of the node.
    fn revised(&self, operation: Operation, node: &Node) -> Operation {
        let is_removal = operation.change == Change::Remove && !operation.target.is_empty();
        let (step, outcome) = (operation.step, self.outcome(&operation).map(|it| &it.1));
        let is_harmless = matches!(step, Step::Pull | Step::Drain);
        if self.is_running(&operation) && !is_harmless {
            return operation;
        }
        if self.gives_way(&operation, node) {
            return self.called_off(operation);
        }
        if is_removal {
            // From the step after the drain there is no way back.
            let is_unwanted =
                node.mark != operation.mark || (node.removal.is_none() && is_harmless);
            return if is_unwanted {
                self.called_off(operation)
            } else {
                operation
            };
        }
        let replaced = |change, target: &str| {
            (self.obstacle(node, change).is_none())
                .then(|| self.operation(node, change, target, operation.is_cordoned))
        };
        // A reboot that may have been asked for must be seen to its end.
        let has_rebooted = node.boot_id().is_some_and(|it| it != operation.boot_id);
        let may_change_course = match step {
            Step::Install | Step::Reboot => matches!(outcome, Some(Err(Failure::Refused(_)))),
            Step::Wait => has_rebooted,
            _ => true,
        };
        if node.removal.is_some()
            && !self.situation.is_paused
            && (may_change_course || !node.is_healthy())
        {
            return replaced(Change::Remove, "").unwrap_or(operation);
        }
        let is_overtaken = step == Step::Reboot && has_rebooted && outcome != Some(&Ok(()));
        if is_overtaken && node.need.target() == Some(&operation.target) {
            // The node has rebooted by itself, and has yet to be given the change.
            return self.called_off(operation);
        }
        let is_over = matches!(step, Step::Verify | Step::Wait | Step::Uncordon);
        match &node.need {
            _ if !may_change_course || self.situation.is_refused => operation,
            Need::Change { target, .. } if *target == operation.target => match outcome {
                Some(Err(Failure::NeedsReboot)) => {
                    replaced(Change::Reboot, target).unwrap_or(operation)
                }
                _ => operation,
            },
            Need::Change { .. } if is_over && step != Step::Verify && node.is_healthy() => {
                operation
            }
            Need::Change { change, target, .. } => replaced(*change, target).unwrap_or(operation),
            Need::Unknown => operation,
            Need::Nothing if step == Step::Apply => operation,
            _ if is_over => operation,
            _ => self.called_off(operation),
        }
    }

    /// Whether it has been held up for so long that its node had better serve again. Otherwise two
    /// operations could each wait for the other.
    fn gives_way(&self, operation: &Operation, node: &Node) -> bool {
        let is_untouched = match operation.step {
            Step::Pull | Step::Drain | Step::Install => self.has_passed(SETTLING, operation.since),
            // Its call may have been made, and the answer lost.
            Step::Apply | Step::Reboot | Step::LeaveEtcd => {
                self.has_stayed_healthy(operation, node, SETTLING)
            }
            _ => false,
        };
        is_untouched && node.is_healthy() && self.obstacle(node, operation.change).is_some()
    }

    /// It keeps its place until the node is healthy and uncordoned.
    fn called_off(&self, operation: Operation) -> Operation {
        Operation {
            change: Change::Apply,
            target: String::new(),
            step: Step::Wait,
            since: self.situation.now,
            boot_id: String::new(),
            ..operation
        }
    }

    pub(super) fn enter(&self, operation: &mut Operation, step: Step, node: &Node) {
        (operation.step, operation.since) = (step, self.situation.now);
        operation.is_cordoned |= step == Step::Drain && self.drains(node);
        if operation.change == Change::Remove {
            operation.target.clone_from(&node.mark);
        }
        if matches!(step, Step::Reboot | Step::Release) {
            operation.boot_id = node.boot_id().unwrap_or_default().to_owned();
        }
    }

    /// The pods of a cluster's only node have nowhere to go.
    fn drains(&self, node: &Node) -> bool {
        let is_alone = self.situation.nodes.len() == 1 && node.is_control_plane;
        self.situation.is_founded && !is_alone && !self.is_abrupt(node)
    }

    fn judge(&self, operation: &Operation, node: &Node) -> Verdict {
        let Situation {
            is_founded,
            is_dissolving,
            ..
        } = *self.situation;
        let outcome = self.outcome(operation).map(|it| &it.1);
        match operation.step {
            Step::Drain if !self.drains(node) => Verdict::Done,
            _ if self.is_running(operation) => Verdict::Wait(String::new()),
            Step::Wait => self.judge_return(operation, node),
            Step::LeaveEtcd if !node.is_control_plane || !is_founded || is_dissolving => {
                Verdict::Done
            }
            Step::LeaveEtcd => self.judge_departure(operation, node),
            Step::Release if node.removal.is_some_and(|it| it.is_done) => {
                Verdict::Wait(String::new())
            }
            Step::Release | Step::Reset => Verdict::Call(None),
            Step::Uncordon if !operation.is_cordoned => Verdict::Done,
            Step::Verify if !is_founded => Verdict::Done,
            Step::DeleteNode if !is_founded || is_dissolving => Verdict::Done,
            Step::DeleteNode if outcome.is_some() && self.is_abrupt(node) => Verdict::Done,
            // The next step must know which boot it ends.
            Step::Drain | Step::Install if operation.change.reboots() && node.seen.is_err() => {
                Verdict::Wait(node.fault().unwrap_or_default().to_owned())
            }
            _ if outcome == Some(&Ok(())) => Verdict::Done,
            Step::Apply if node.need == Need::Nothing => Verdict::Done,
            Step::Reboot if node.boot_id().is_some_and(|it| it != operation.boot_id) => {
                Verdict::Done
            }
            step => match self
                .obstacle(node, operation.change)
                .filter(|_| step.disrupts())
            {
                Some(obstacle) => Verdict::Wait(obstacle.why),
                None => Verdict::Call(None),
            },
        }
    }

    fn judge_return(&self, operation: &Operation, node: &Node) -> Verdict {
        let seen = match &node.seen {
            Ok(seen) if seen.boot_id == operation.boot_id => {
                return Verdict::Wait("it has not restarted yet".to_owned());
            }
            Ok(seen) => seen,
            Err(why) => return Verdict::Wait(why.clone()),
        };
        match node.fault() {
            // Before there is a cluster, no node can be healthy.
            Some(_) if !self.situation.is_founded && node.need == Need::Nothing => Verdict::Done,
            Some(fault) => Verdict::Wait(fault.to_owned()),
            None if node.need.target() == Some(&operation.target) && seen.at >= operation.since => {
                Verdict::Stop(match operation.change {
                    Change::Upgrade => format!(
                        "it came back with Talos {} and without {}; `talosctl dmesg` may say why",
                        seen.version, operation.target
                    ),
                    _ => "it has not kept the config; `talosctl dmesg` may say why".to_owned(),
                })
            }
            None if self.has_stayed_healthy(operation, node, self.situation.pace.min_ready()) => {
                Verdict::Done
            }
            None => Verdict::Wait(String::new()),
        }
    }

    /// The peers' word counts, since a call can fail after the member is removed.
    fn judge_departure(&self, operation: &Operation, node: &Node) -> Verdict {
        let is_forced = self.is_abrupt(node);
        let obstacle = self.obstacle(node, Change::Remove).map(|it| it.why);
        let Some((peer, members)) = self.guard.witness(node) else {
            return match is_forced {
                true => Verdict::Done,
                false => Verdict::Wait(obstacle.unwrap_or_default()),
            };
        };
        // A name or an address never picks a member that another node has called its own.
        let is_anothers = |id| {
            let mut others = self
                .situation
                .nodes
                .iter()
                .filter(|it| it.server != node.server);
            others.any(|it| it.etcd().is_some_and(|etcd| etcd.id == Some(id)))
        };
        let own = (members.iter())
            .find(|it| (operation.member == Some(it.id) || node.is(it)) && !is_anothers(it.id));
        let may_join = node.etcd().is_some_and(|it| it.may_start && !it.has_data);
        match (own, obstacle) {
            (Some(_), Some(why)) => Verdict::Wait(why),
            (Some(_), None) if node.votes() => Verdict::Call(None),
            (Some(own), None) => Verdict::Call(Some((own.id, peer.server.clone()))),
            (None, _) if is_forced => Verdict::Done,
            (None, _) if may_join && !self.has_passed(JOINING, operation.since) => {
                Verdict::Wait("its etcd is starting, and may yet join".to_owned())
            }
            (None, _) => match self
                .guard
                .stray(members)
                .filter(|_| operation.member.is_none())
            {
                Some(member) => Verdict::Stop(stranger(member)),
                None => Verdict::Done,
            },
        }
    }

    /// By observations that were made after the last call.
    fn has_stayed_healthy(&self, operation: &Operation, node: &Node, time: SignedDuration) -> bool {
        let last_call = self.outcome(operation).map_or(operation.since, |it| it.0);
        // An operation from a leader whose clock is ahead counts from now.
        let last_call = last_call.min(self.situation.now);
        node.seen.as_ref().is_ok_and(|seen| {
            (seen.healthy_since)
                .is_some_and(|since| seen.at.duration_since(since.max(last_call)) >= time)
        })
    }

    fn attempt(&self, operation: &Operation) -> Option<&'a Attempt> {
        (self.situation.attempts.get(&operation.server))
            .filter(|it| (it.call.step, it.call.since) == (operation.step, Some(operation.since)))
    }

    fn outcome(&self, operation: &Operation) -> Option<&'a (Timestamp, Result<(), Failure>)> {
        self.attempt(operation)?.ended.as_ref()
    }

    fn is_running(&self, operation: &Operation) -> bool {
        self.attempt(operation).is_some_and(|it| it.ended.is_none())
    }

    fn call(&mut self, operation: &Operation, through: Option<(u64, String)>) {
        let is_rested = self
            .outcome(operation)
            .is_none_or(|it| self.has_passed(RETRY, it.0));
        if is_rested && !self.is_running(operation) {
            self.plan.calls.push(Call {
                server: operation.server.clone(),
                step: operation.step,
                since: Some(operation.since),
                through,
            });
        }
    }
}
