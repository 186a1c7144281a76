//! Brings an Environment's kernel arguments to the installed system, or says how to.
//!
//! Talos's installer takes arguments from a config only for GRUB with a command line of its own.
//! Any other system boots with those in the installer image's UKI, which a schematic sets.

use ironwake_api::{Arch, Environment, Server};
use ironwake_talos::{Config, Version, is_secret_key};
use ironwake_text::{list, one_line};
use serde_json::Value;

use super::draft::Draft;
use super::layer::{Origin, Source};
use super::{Member, RenderError};
use crate::environment::{self, arg_name};

const PREDICTABLE_NAMES: Version = Version::new(1, 5);
/// From this version on, a machine with UEFI gets systemd-boot and a UKI.
const UKI_ON_UEFI: Version = Version::new(1, 10);
const GRUB_TAKES_UKI_CMDLINE: Version = Version::new(1, 12);

pub fn settle(
    draft: &mut Draft,
    booted: &Environment,
    installed: Option<Version>,
    server: &Server,
    member: &Member,
) -> Result<(), RenderError> {
    let hardware = &server.spec.hardware;
    let arch = Arch::named(&hardware.architecture).unwrap_or(Arch::Amd64);
    let mut wanted = environment::lasting_args(&booted.spec, arch);
    wanted.retain(|arg| !is_taken_over(arg, &draft.config));
    check_assignment(&wanted, booted, member)?;

    let is_plain = (draft.config.installer_image()).is_none_or(environment::is_plain_installer);
    let args = wanted.iter().map(String::as_str);
    let may_number_nics = !is_plain
        || installed.is_none_or(|version| version < PREDICTABLE_NAMES)
        || args
            .chain(draft.config.extra_kernel_args())
            .any(|arg| arg == "net.ifnames=0");
    if !may_number_nics && draft.config.names_a_nic_by_number() {
        let message = "has a config that names a NIC such as eth0, which Talos from 1.5 on calls so \
                       only with net.ifnames=0; use a deviceSelector";
        draft.warn(None, message.to_owned());
    }
    let config = &draft.config;
    let is_old = installed.is_some_and(|version| version < UKI_ON_UEFI);
    let has_grub = match &*hardware.firmware {
        _ if environment::is_uki(&booted.spec) => Some(false),
        _ if is_old => Some(true),
        "" => None,
        firmware => Some(firmware == "bios"),
    };
    let takes_args = has_grub != Some(false) && !config.installs_by_document();
    let at = || Origin::new(&Source::Ironwake, "the Environment's kernel arguments");
    if wanted.is_empty() {
        let has_schematic = !is_plain && environment::installer(&booted.spec).is_some();
        if takes_args
            && has_schematic
            && installed >= Some(GRUB_TAKES_UKI_CMDLINE)
            && config.grub_uses_uki_cmdline().is_none()
            && config.extra_kernel_args().is_empty()
        {
            draft.edit(at(), Config::use_uki_cmdline)?;
        }
        return Ok(());
    }

    // GRUB's own command line would lose a schematic's arguments, or overrule a patch.
    let keeps_uki_cmdline = config.grub_uses_uki_cmdline() == Some(true)
        && (!is_plain || !config.extra_kernel_args().is_empty() || is_uki_cmdline_patched(draft));
    let is_carried = takes_args && !keeps_uki_cmdline;
    if is_carried {
        let named = Vec::from_iter(config.extra_kernel_args().into_iter().map(own_name));
        wanted.retain(|arg| !named.contains(&own_name(arg)));
        let fixed = Vec::from_iter(wanted.iter().filter(|arg| !is_expanded(arg)).cloned());
        if !fixed.is_empty() {
            draft.edit(at(), |config| config.add_kernel_args(&fixed))?;
        }
    }
    let (expanded, mut lost): (Vec<_>, Vec<_>) = wanted.into_iter().partition(|it| is_expanded(it));
    if !expanded.is_empty() {
        let message = format!(
            "{}, since only iPXE fills in ${{…}}; set the same in its config",
            loss(&expanded, booted)
        );
        draft.warn(None, message);
    }
    if is_carried && has_grub == Some(true) {
        lost.clear();
    }
    if lost.is_empty() {
        return Ok(());
    }

    let is_certain = is_plain && !is_carried && draft.has_base();
    let (fault, cure) = (loss(&lost, booted), cure(&lost, booted, is_plain));
    if is_certain && lost.iter().any(|arg| is_vital(arg, &draft.config)) {
        return Err(RenderError::Unfit {
            fault: format!("{fault}, and with that its network"),
            cure,
        });
    }
    let doubt = match is_carried {
        true => ", if it has UEFI",
        false if !is_plain => ", unless its installer image has the same",
        false => "",
    };
    draft.warn(None, format!("{fault}{doubt}; {cure}"));
    Ok(())
}

fn own_name(arg: &str) -> &str {
    arg_name(arg.trim_start_matches('-'))
}

fn is_expanded(arg: &str) -> bool {
    arg.contains("${")
}

fn is_uki_cmdline_patched(draft: &Draft) -> bool {
    let changes = draft.history.changes();
    (changes.iter()).any(|change| change.field.as_str() == "machine.install.grubUseUKICmdline")
}

/// Whether the argument only brings up the network until the config does the same.
fn is_taken_over(arg: &str, config: &Config) -> bool {
    match arg_name(arg) {
        "bond" => config.has_bond(),
        "vlan" => config.has_vlan(),
        "ip" => config.has_static_address() || config.asks_for_dhcp(),
        _ => false,
    }
}

/// Whether the installed node would be out of reach without it.
fn is_vital(arg: &str, config: &Config) -> bool {
    match arg.split_once('=') {
        Some(("bond" | "vlan", _)) => true,
        Some(("ip", value)) => !value.starts_with(':') && !value.contains("dhcp"),
        Some(("net.ifnames", "0")) => config.names_a_nic_by_number(),
        _ => false,
    }
}

/// A claim's address goes on a link that the config shows.
fn check_assignment(
    wanted: &[String],
    booted: &Environment,
    member: &Member,
) -> Result<(), RenderError> {
    let is_addressed =
        (member.assignment).is_some_and(|it| !it.address.is_empty() || !it.vip.is_empty());
    let mut names = wanted.iter().map(|arg| arg_name(arg));
    match names.find(|name| is_addressed && matches!(*name, "bond" | "vlan")) {
        None => Ok(()),
        Some(link) => Err(RenderError::Unfit {
            fault: format!(
                "has a {link} from the kernel arguments of Environment {}, which cannot take its claim's address",
                booted.name()
            ),
            cure: format!("declare the {link} in a patch too"),
        }),
    }
}

fn loss(args: &[String], booted: &Environment) -> String {
    format!(
        "loses {} of Environment {} once it is installed",
        Vec::from_iter(args.iter().map(|arg| shown(arg))).join(" "),
        booted.name()
    )
}

fn cure(args: &[String], booted: &Environment, is_plain: bool) -> String {
    let quoted = list(args.iter().map(|arg| Value::from(shown(arg))));
    let schematic = format!("`customization: {{extraKernelArgs: [{quoted}]}}`");
    let step = match is_plain {
        true => format!("give the Image Factory the schematic {schematic}"),
        false => format!("add {schematic} to its schematic at the Image Factory"),
    };
    let field = match booted.spec.talos {
        Some(_) => "spec.talos.schematic",
        None => "spec.talos: {version, schematic}",
    };
    format!("{step}, and put the ID that it returns in {field}, in place of those kernel.args")
}

/// A proxy's URL may hold a password.
fn shown(arg: &str) -> String {
    let name = arg_name(arg);
    let is_secret = name == "talos.environment" || is_secret_key(name) || arg.contains(['@', '?']);
    match is_secret && name != arg {
        true => one_line(&format!("{name}=…")),
        false => one_line(arg),
    }
}
