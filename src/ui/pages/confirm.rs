//! The question before an action that can do harm.

use ironwake_api::{POOL_LABEL, Phase, WipeMode};
use ironwake_plan::wipe::{self, Fate};
use ironwake_plan::{Machine, World};
use ironwake_store::Store;
use ironwake_text::count;
use maud::{Markup, html};

use super::disks::{self, Wiped};
use crate::ops::{Preview, control_plane};
use crate::ui::deed::Deed;
use crate::ui::layout::Page;
use crate::ui::parts::{self, clean, joined, prose, server_path, title_of};

/// `has_changed` says that the operator has confirmed something which no longer holds.
pub async fn page(
    store: &dyn Store,
    world: World<'_>,
    machine: &Machine,
    deed: Deed,
    has_changed: bool,
) -> Page {
    let server = &machine.server;
    let path = server_path(machine.name());
    let title = format!(
        "{} {}?",
        deed.label(),
        title_of(server, machine.binding.as_deref())
    );
    let preview = Preview::of(world, machine, deed.request());
    let wipes = deed.request().is_some_and(|request| request.wipes(machine));
    let warnings = match wipes {
        true => control_plane::warnings(store, &[machine]).await,
        false => Vec::new(),
    };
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
            (parts::phase(Some(machine.phase())))
            span.muted { (joined([&system.manufacturer, &system.product_name, &system.serial_number])) }
            span.mono.muted { (machine.name()) }
        }
        (consequence(world, machine, &preview, deed))
        @for warning in &warnings { p.callout.stuck { (prose(warning)) } }
        @if wipes {
            @if preview.disks.is_empty() { p.bad { (prose(Preview::NO_DISKS)) "." } }
            (disks::table(&preview, None, Wiped::Now))
            p.muted {
                @match wipe::mode(world, machine) {
                    WipeMode::Fast => { "A fast wipe removes partition tables and signatures." }
                    WipeMode::Full => { "A full wipe zeroes the disks." }
                }
                " It cannot be undone."
            }
        }
        form.buttons method="post" action={ (path) "/" (deed.slug()) } {
            input type="hidden" name="seen" value=(deed.fingerprint(world, machine));
            a.button href=(path) data-cancel autofocus { "Cancel" }
            button.primary.danger[wipes || deed.is_power()] id="confirm" {
                @match deed {
                    _ if !wipes || wiped == 0 => { (deed.label()) }
                    Deed::Wipe | Deed::AcceptAndWipe => { (deed.label()) " " (count(wiped, "disk")) }
                    _ => { (deed.label()) " and wipe " (count(wiped, "disk")) }
                }
            }
        }
    };
    Page::bare(&title, body)
}

fn consequence(world: World, machine: &Machine, preview: &Preview, deed: Deed) -> Markup {
    let holder = machine.holder().map(|holder| clean(&holder.to_string()));
    let pool = machine.server.metadata.labels.get(POOL_LABEL);
    let is_new = machine.phase() == Phase::Discovered;
    let text = match deed {
        Deed::Accept if is_new && wipe::talos_in_the_way(world, machine).is_some() => {
            "If Talos is still there when the agent looks, nothing is wiped and the server is \
             held. Otherwise these disks are wiped, and claims may take it."
        }
        Deed::Accept if is_new => {
            "Ironwake wipes these disks, and then claims may take the server."
        }
        Deed::Accept => "Ironwake goes on with this server from where it stopped.",
        Deed::AcceptAndWipe | Deed::Wipe => {
            "These disks are wiped even if they hold Talos, and then claims may take the server."
        }
        Deed::Release => "The server leaves its claim and is wiped. Its node is not drained first.",
        Deed::Reprovision => {
            "The server is wiped and installed again with the current config. It keeps its \
             labels and its claim. Its node is not drained first."
        }
        Deed::Adopt => {
            "The server is accepted and counts as Provisioned. Nothing is written to its disks."
        }
        Deed::PowerOff => "The power is cut at once. The operating system is not asked.",
        Deed::PowerCycle => "The machine restarts at once. The operating system is not asked.",
        Deed::Netboot => {
            "The machine restarts at once, and boots from the network. The operating system is \
             not asked."
        }
        Deed::PowerOn | Deed::Cordon | Deed::Uncordon => "",
    };
    html! {
        p { (text) }
        @if deed.is_power() && matches!(machine.phase(), Phase::Wiping | Phase::Provisioning) {
            p.warn { "A wipe or an install that is under way is cut short." }
        }
        @if let Some(pool) = pool.filter(|_| matches!(deed, Deed::Release | Deed::Wipe)) {
            p { "ProxmoxPool " b { (clean(pool)) } " may then destroy the VM." }
        }
        @if let Some(set) = preview.owner.as_ref().filter(|_| deed == Deed::Release) {
            p { b { (clean(&set.to_string())) } " will have one member fewer." }
        } @else if let Some(holder) = holder {
            p.warn[deed.is_power()] { "It is allocated to " b { (holder) } "." }
        }
    }
}
