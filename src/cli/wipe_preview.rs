//! Says which disks a command will wipe, asks before it does, and holds it to what was shown.

use ironwake_api::{Action, Key, format_bytes};
use ironwake_plan::allocation::{Members, Roster};
use ironwake_plan::status::machine_summary;
use ironwake_plan::wipe::Fate;
use ironwake_plan::{Host, World};
use ironwake_store::Store;
use ironwake_text::list;
use ironwake_text::{count, one_line};

use super::output::{asks, confirm, note};
use super::{Failure, control_plane};
use crate::cache::View;
use crate::ops::{OperatorRequest, Preview, PreviewedDisk};

pub fn show(world: World, host: &Host, request: OperatorRequest) {
    let machine = machine_summary(&host.server, None);
    let of_node = host
        .binding
        .as_ref()
        .map(|it| &it.spec.hostname)
        .filter(|it| !it.is_empty());
    let marks = [
        of_node.unwrap_or(&host.server.spec.hostname),
        &machine.model,
        &machine.serial,
    ];
    let marks = match one_line(&list(marks.iter().filter(|it| !it.is_empty()))) {
        none if none.is_empty() => none,
        marks => format!(" ({marks})"),
    };
    note(&format!("server {}{marks}:", host.name()));
    let preview = Preview::of(world, host, Some(request));
    if preview.disks.is_empty() {
        note(&format!("  {}", Preview::NO_DISKS));
    }
    for PreviewedDisk {
        disk,
        fate,
        content,
    } in preview.disks
    {
        let fate = match fate {
            Fate::Wiped => format!("WIPE, {}", content.words()),
            Fate::WipedIfTalos => "keep, unless it has Talos's system partitions".to_owned(),
            kept => format!("keep: {kept}"),
        };
        let size = format_bytes(disk.size);
        let (device, model, serial) = (&disk.device_name, &disk.product_name, &disk.serial_number);
        note(&one_line(&format!(
            "  {device:<14}{size:>9}  {model:<24} {serial:<20} {fate}"
        )));
    }
}

/// What a question is about.
pub struct Shown<'a, F: Fn(&View) -> Vec<Host>> {
    pub view: &'a View,
    /// Finds the machines in that view, and in a later one.
    pub hosts: F,
    pub request: OperatorRequest,
}

impl<F: Fn(&View) -> Vec<Host>> Shown<'_, F> {
    /// A person may take long to answer, so the store is read again afterwards.
    pub async fn confirm(
        &self,
        store: &dyn Store,
        question: &str,
        yes: bool,
    ) -> Result<(), Failure> {
        confirm(question, yes)?;
        if asks(yes) && self.fingerprints(&View::read(store).await?) != self.fingerprints(self.view)
        {
            let why = "nothing was changed: the list no longer holds; run the command again";
            return Err(Failure::Refused(why.to_owned()));
        }
        Ok(())
    }

    fn fingerprints(&self, view: &View) -> Vec<String> {
        let of = |host: &Host| Preview::fingerprint(view.world(), host, Some(self.request));
        (self.hosts)(view).iter().map(of).collect()
    }
}

/// Finds these machines again.
pub fn by_name(hosts: &[Host]) -> impl Fn(&View) -> Vec<Host> {
    |view| {
        (hosts
            .iter()
            .filter_map(|it| Host::named(view.world(), it.name())))
        .collect()
    }
}

/// For sets that are to hold these numbers of servers.
pub async fn confirm_scaling(
    store: &dyn Store,
    sizes: &[(Key, u32)],
    yes: bool,
) -> Result<(), Failure> {
    if sizes.is_empty() {
        return Ok(());
    }
    let shown = Shown {
        view: &View::read(store).await?,
        hosts: |view: &View| released(view, sizes),
        request: OperatorRequest::Act(Action::Release),
    };
    let wiped = released(shown.view, sizes);
    if wiped.is_empty() {
        return Ok(());
    }
    (wiped.iter()).for_each(|host| show(shown.view.world(), host, shown.request));
    let role = control_plane::warn(store, &Vec::from_iter(&wiped)).await;
    let question = format!("Release and wipe {}{role}?", count(wiped.len(), "server"));
    shown.confirm(store, &question, yes).await
}

fn released(view: &View, sizes: &[(Key, u32)]) -> Vec<Host> {
    let roster = Roster::of(view.world());
    let mut wiped = Vec::new();
    for (key, replicas) in sizes {
        if let Some(set) = view.fleet.sets.get(key) {
            let members = Members::of(view.world(), set, &roster);
            let leaving = members.beyond(usize::try_from(*replicas).unwrap_or(usize::MAX));
            wiped.extend(
                leaving
                    .filter(|member| member.is_wiped_on_release())
                    .cloned(),
            );
        }
    }
    wiped
}
