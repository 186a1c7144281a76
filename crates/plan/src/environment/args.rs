//! An Environment's kernel arguments: those that it boots with, and those that are meant to last.

use ironwake_api::{Arch, EnvironmentSpec};

use super::factory::{self, Release};
use crate::config_url;

const PLATFORM: &str = "talos.platform";
const CONSOLE: &str = "console";

/// Talos stops at once without these. It reads the first argument of each name.
const REQUIRED: [&str; 3] = ["talos.platform=metal", "slab_nomerge", "pti=on"];

/// By name. They serve the netboot alone, and some would harm an installed system. The last three
/// reach it as documents in its config.
const FOR_NETBOOT: [&str; 11] = [
    "initrd",
    "BOOTIF",
    "rootfstype",
    PLATFORM,
    "talos.board",
    "talos.config",
    "talos.experimental.wipe",
    "talos.halt_if_installed",
    "siderolink.api",
    "talos.events.sink",
    "talos.logging.kernel",
];

/// What Sidero's Environments list, beside the arguments of Talos's releases.
const SIDEROS: [&str; 7] = [
    "slab_nomerge=",
    "page_poison=1",
    "slub_debug=P",
    "init_on_free=1",
    "random.trust_cpu=on",
    "earlyprintk=ttyS0",
    "panic=0",
];

pub fn words(args: &[String]) -> impl Iterator<Item = &str> {
    args.iter().flat_map(|arg| arg.split_whitespace())
}

pub fn arg_name(arg: &str) -> &str {
    arg.split_once('=').map_or(arg, |(name, _)| name)
}

/// An image's arguments, less those that the Environment removes, and then the Environment's.
pub fn merged<'a>(stock: &[&'a str], own: &'a [String]) -> Vec<&'a str> {
    let is_replaced = |arg: &str| {
        words(own).any(|own| own == arg || own.strip_prefix('-') == Some(arg_name(arg)))
    };
    // A schematic may have been made for another netboot server, or for this one's UKIs.
    let kept = (stock.iter().copied())
        .filter(|arg| !arg.starts_with(config_url::ARG) && !is_replaced(arg));
    let added = words(own).filter(|arg| stock.is_empty() || !arg.starts_with('-'));
    kept.chain(added).collect()
}

pub fn with_required(args: Vec<&str>) -> Vec<String> {
    let is_met = |required: &str| {
        let name = arg_name(required);
        let first = args.iter().find(|arg| arg_name(arg) == name);
        first.is_some_and(|arg| name == PLATFORM || arg.trim_end_matches('=') == required)
    };
    let missing = REQUIRED.into_iter().filter(|required| !is_met(required));
    (missing.chain(args.iter().copied()).map(str::to_owned)).collect()
}

/// Those by which the installed system would differ from the one that netboots, as Talos's installer
/// and a schematic take them: a `console` there replaces the release's own.
pub fn lasting_args(spec: &EnvironmentSpec, arch: Arch) -> Vec<String> {
    let own = || words(&spec.kernel.args);
    let release = spec.talos.as_ref().and_then(|it| Release::new(it).ok());
    let stock = release.map(|it| it.args(arch)).unwrap_or_default();
    let stock = Vec::from_iter(words(&stock));
    // A whole command line was copied from some release or from Sidero, and says little of its own.
    let is_whole = own().any(|arg| arg_name(arg) == PLATFORM);
    // In a short list, a serial console is somebody's wish.
    let is_short = !own().any(|arg| arg == "printk.devkmsg=on");
    let is_usual = |arg: &str| {
        let is_copied = (factory::is_stock_arg(arg) || SIDEROS.contains(&arg))
            && !(is_short && arg == "console=ttyS0");
        stock.contains(&arg) || REQUIRED.contains(&arg) || (is_whole && is_copied)
    };
    let is_wish = |arg: &&str| {
        let name = arg_name(arg);
        !(is_usual(arg)
            || FOR_NETBOOT.contains(&name)
            || name.starts_with("talos.config.")
            || *arg == "ip=dhcp"
            || (arg.starts_with('-') && stock.is_empty()))
    };
    let is_console = |arg: &&str| arg_name(arg.trim_start_matches('-')) == CONSOLE;
    let (consoles, others): (Vec<_>, Vec<_>) = own().filter(is_wish).partition(is_console);
    let mut booted = merged(&stock, &spec.kernel.args);
    booted.retain(|arg| is_console(arg) && !consoles.is_empty());
    let consoles = if booted.is_empty() { consoles } else { booted };
    (consoles.into_iter().chain(others).map(str::to_owned)).collect()
}
