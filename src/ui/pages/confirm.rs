//! The question before an action that can do harm.

use ironwake_api::{POOL_LABEL, Phase, WipeMode};
use ironwake_plan::status::shown_hardware_change;
use ironwake_plan::wipe::{self, Fate};
use ironwake_plan::{Host, World};
use ironwake_store::Store;
use ironwake_text::count;
use maud::{Markup, html};

use super::disks::{self, Wiped};
use crate::ops::install_disk_change;
use crate::ops::{OperatorRequest, Preview, control_plane};
use crate::ui::filter::Filter;
use crate::ui::layout::Page;
use crate::ui::operation::Operation;
use crate::ui::parts::{self, clean, joined, prose, server_path, title_of};

/// `has_changed` says that the operator has confirmed something which no longer holds. `back` is the
/// list that they came from, if any.
pub async fn page(
    store: &dyn Store,
    world: World<'_>,
    host: &Host,
    operation: Operation,
    (has_changed, back): (bool, &str),
) -> Page {
    let server = &host.server;
    let path = server_path(host.name());
    let title = format!(
        "{} {}?",
        operation.label(),
        title_of(server, host.binding.as_deref())
    );
    let preview = Preview::of(world, host, operation.request());
    let wipes = operation.wipes(host);
    let is_held = operation.ends_in_hold(world, host);
    let cancel = if back.is_empty() {
        path.clone()
    } else {
        Filter::parse(back).link(|_| ())
    };
    let mut warnings = match wipes {
        true => control_plane::warnings(store, &[host]).await,
        false => Vec::new(),
    };
    if operation == Operation::Reprovision {
        warnings.extend(install_disk_change(store, world, host).await);
    }
    let wiped = (preview.disks.iter())
        .filter(|it| it.fate == Fate::Wiped)
        .count();
    let system = &server.spec.hardware.system;
    let body = html! {
        @if has_changed {
            p.callout.stuck role="alert" {
                "Nothing was done: the server has changed since you were asked. This is how it stands now."
            }
        }
        h1 { (title) }
        p.byline {
            (parts::phase(Some(host.phase())))
            span.muted { (joined([&system.manufacturer, &system.product_name, &system.serial_number])) }
            span.mono.muted { (host.name()) }
        }
        (consequence(world, host, &preview, operation))
        @for warning in &warnings { p.callout.stuck { (prose(warning)) } }
        @if wipes {
            @if preview.disks.is_empty() { p.bad { (prose(Preview::NO_DISKS)) "." } }
            (disks::table(&preview, None, when_wiped(is_held)))
            p.muted {
                @match wipe::mode(world, host) {
                    WipeMode::Fast => { "A fast wipe removes partition tables and signatures." }
                    WipeMode::Full => { "A full wipe zeroes the disks." }
                }
                " It cannot be undone."
            }
        }
        form.buttons method="post" action={ (path) "/" (operation.slug()) } {
            input type="hidden" name="seen" value=(operation.fingerprint(world, host));
            input type="hidden" name="back" value=(back);
            a.button href=(cancel) data-cancel autofocus { "Cancel" }
            button.primary.danger[(wipes && !is_held) || operation.is_power()] id="confirm" {
                @match operation {
                    _ if is_held => { "Accept and hold" }
                    _ if !wipes || wiped == 0 => { (operation.label()) }
                    Operation::Wipe | Operation::AcceptAndWipe => { (operation.label()) " " (count(wiped, "disk")) }
                    _ => { (operation.label()) " and wipe " (count(wiped, "disk")) }
                }
            }
        }
    };
    Page::bare(&title, body)
}

pub fn when_wiped(is_held: bool) -> Wiped {
    match is_held {
        true => Wiped::Later("Wiped only if Talos has gone"),
        false => Wiped::Now,
    }
}

pub fn consequence(world: World, host: &Host, preview: &Preview, operation: Operation) -> Markup {
    let holder = host.holder().map(|holder| clean(&holder.to_string()));
    let pool = host.server.metadata.labels.get(POOL_LABEL);
    let is_new = host.phase() == Phase::Discovered;
    let text = match operation {
        Operation::Accept if is_new && wipe::talos_in_the_way(world, host).is_some() => {
            "If Talos is still there when the agent looks, nothing is wiped and the server is \
             held. Otherwise these disks are wiped, and claims may take it."
        }
        Operation::Accept if is_new => {
            "Ironwake wipes these disks, and then claims may take the server."
        }
        Operation::Accept => "Ironwake goes on with this server from where it stopped.",
        Operation::AcceptHardware => OperatorRequest::HARDWARE_CONSEQUENCE,
        Operation::AcceptAndWipe | Operation::Wipe => {
            "These disks are wiped even if they hold Talos, and then claims may take the server."
        }
        Operation::Release => {
            "The server leaves its claim and is wiped. Its node is not drained first."
        }
        Operation::Reprovision => {
            "The server is wiped and installed again with the current config. It keeps its \
             labels and its claim. Its node is not drained first."
        }
        Operation::Adopt => {
            "The server is accepted and counts as Provisioned. Nothing is written to its disks."
        }
        Operation::PowerOff => "The power is cut at once. The operating system is not asked.",
        Operation::PowerCycle => "The machine restarts at once. The operating system is not asked.",
        Operation::Netboot => {
            "The machine restarts at once, and boots from the network. The operating system is \
             not asked."
        }
        Operation::PowerOn | Operation::Cordon | Operation::Uncordon => "",
    };
    html! {
        @if let Some(change) = shown_hardware_change(&host.server).filter(|_| operation.accepts()) {
            p.callout.stuck { (prose(change)) "." }
        }
        p { (text) }
        @if operation.is_power() && matches!(host.phase(), Phase::Wiping | Phase::Provisioning) {
            p.warn { "A wipe or an install that is under way is cut short." }
        }
        @if let Some(pool) = pool.filter(|_| matches!(operation, Operation::Release | Operation::Wipe)) {
            p { "ProxmoxPool " b { (clean(pool)) } " may then destroy the VM." }
        }
        @if let Some(set) = preview.owner.as_ref().filter(|_| operation == Operation::Release) {
            p { b { (clean(&set.to_string())) } " will have one member fewer." }
        } @else if let Some(holder) = holder {
            p.warn[operation.is_power()] { "It is allocated to " b { (holder) } "." }
        }
    }
}
