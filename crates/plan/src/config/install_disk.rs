//! Resolves what names the install disk against a machine's inventory, and writes the result.

use ironwake_api::{Disk, DiskId, DiskRule, format_bytes};
use ironwake_talos::{Config, DiskSelector, InstallTarget, Pick};

use super::draft::{DiskRequest, Draft, Naming, UNASKED_DEVICE};
use super::error::Conflict;
use super::inventory::{Device, Inventory};
use super::layer::{Origin, Source};
use super::stack::Stack;
use super::{RenderError, disk_rule};

#[derive(Clone, Debug, PartialEq)]
pub struct InstallDisk {
    /// Such as `/dev/sda`. Empty if only Talos can tell.
    pub device: String,
    /// `None` if the inventory cannot say which disk this is.
    pub id: Option<DiskId>,
    pub reason: String,
    /// Nothing named a disk.
    pub is_default_choice: bool,
    /// An `installDisk` rule chose it, which takes a USB or network disk only if it asks for one.
    pub is_by_rule: bool,
}

impl InstallDisk {
    fn named(device: &str, disk: Option<&Disk>, reason: String) -> Self {
        Self {
            device: device.to_owned(),
            id: disk.map(DiskId::of),
            reason,
            is_default_choice: false,
            is_by_rule: false,
        }
    }
}

/// Decides the install disk, once every layer's patches are in `draft`.
pub(super) fn settle(
    draft: &mut Draft,
    stack: &Stack,
    inventory: &Inventory,
) -> Result<InstallDisk, RenderError> {
    if inventory.is_blind {
        return Err(RenderError::NoInventory);
    }
    check_rivals(draft, stack, inventory)?;
    let naming = draft.naming().cloned();
    let mut resolver = Resolver { draft, inventory };
    let chosen = match naming {
        None => resolver.by_default(),
        Some(Naming { at, request, .. }) => match request {
            DiskRequest::Rule(rule) => resolver.by_rule(rule, &at),
            DiskRequest::Device(path) => resolver.by_device(&path, &at),
            DiskRequest::Selector(_) => resolver.by_selector(&at),
            DiskRequest::Unknown(error) => Err(error),
        },
    }?;
    resolver.check_other_disks(&chosen);
    Ok(chosen)
}

/// Rivals may name the disk in different ways, as long as they mean the same one.
fn check_rivals(draft: &Draft, stack: &Stack, inventory: &Inventory) -> Result<(), RenderError> {
    let meaning = |naming: &Naming| {
        let (disk, written) = match &naming.request {
            DiskRequest::Rule(rule) => (inventory.best_for(rule), rule.to_string()),
            DiskRequest::Device(path) => (inventory.device(path).disk(), path.clone()),
            DiskRequest::Selector(selector) => match selector.pick(inventory.disks) {
                Pick::Disk(disk) => (Some(disk), selector.to_string()),
                Pick::Nothing | Pick::Unknown => (None, selector.to_string()),
            },
            DiskRequest::Unknown(_) => return None,
        };
        Some(disk.map_or(written, |disk| disk.device_name.clone()))
    };
    let agree = |left: &Naming, right: &Naming| match (&left.request, &right.request) {
        // Selectors merge, and conflict field by field.
        (DiskRequest::Selector(_), DiskRequest::Selector(_)) => true,
        _ => (meaning(left).zip(meaning(right))).is_none_or(|(left, right)| left == right),
    };
    let Some(rivals) = stack.dispute(&draft.namings, agree) else {
        return Ok(());
    };
    let sides = rivals.map(|(_, naming)| (naming.at.clone(), meaning(naming).unwrap_or_default()));
    Err(Conflict::error("machine.install.disk", sides))
}

struct Resolver<'r, 'a> {
    draft: &'r mut Draft<'a>,
    inventory: &'r Inventory<'r>,
}

impl Resolver<'_, '_> {
    fn by_default(&mut self) -> Result<InstallDisk, RenderError> {
        let inventory = self.inventory;
        let least = format_bytes(disk_rule::SMALLEST_DEFAULT);
        let chosen = if inventory.disks.is_empty() {
            self.unchosen()?
        } else {
            let others = self.draft.config.other_disks();
            let is_for_data = |disk: &Disk| {
                others
                    .iter()
                    .any(|(_, path)| inventory.device(path).disk() == Some(disk))
            };
            let mut free = inventory.unprotected.clone();
            free.retain(|disk| !is_for_data(disk));
            let disk = disk_rule::default_choice(&free)
                .or(disk_rule::default_choice(&inventory.unprotected));
            let disk = disk.ok_or_else(|| {
                let has = inventory.descriptions();
                RenderError::NoInstallDisk {
                    fault: format!("has no eligible disk of {least} or more (found: {has})"),
                }
            })?;
            self.check_unasked_device(disk, &free)?;
            self.write(disk, by_ironwake())?;
            let reason = format!(
                "nothing names a disk, so the smallest eligible one of {least} or more is taken, \
                 solid-state disks before the rest"
            );
            InstallDisk::named(&disk.device_name, Some(disk), reason)
        };
        Ok(InstallDisk {
            is_default_choice: true,
            ..chosen
        })
    }

    /// The device that talosctl writes unasked may also have been asked for, and nothing tells which.
    fn check_unasked_device(&self, chosen: &Disk, free: &[&Disk]) -> Result<(), RenderError> {
        let target = self.draft.config.install_target();
        let is_written = matches!(target, InstallTarget::Device(path) if path == UNASKED_DEVICE);
        let is_rival = |disk: &&&Disk| {
            disk.device_name == UNASKED_DEVICE
                && disk.device_name != chosen.device_name
                && disk_rule::is_fit_by_default(disk)
        };
        let Some(rival) = free.iter().find(is_rival).filter(|_| is_written) else {
            return Ok(());
        };
        let [written, default] = [*rival, chosen].map(|disk| disk_rule::describe(disk, false));
        Err(RenderError::AmbiguousDisk {
            fault: format!(
                "could install to the base config's disk ({written}), which talosctl also writes \
                 unasked, or to the default one ({default}); name the one that is meant in the \
                 strategicPatches of a class or of the set, such as \
                 `machine: {{install: {{disk: {}}}}}`",
                chosen.device_name
            ),
        })
    }

    /// With no inventory to choose from, only a device in the base config can stand.
    fn unchosen(&mut self) -> Result<InstallDisk, RenderError> {
        let (device, outcome) = match self.draft.config.install_target() {
            InstallTarget::Device(path) => (path, "talosctl's default stays"),
            _ if self.draft.origin().is_some() => return Err(RenderError::NoInventory),
            _ => (String::new(), "the base config decides"),
        };
        let reason = format!("no disk inventory and nothing names an install disk, so {outcome}");
        self.draft.warn(None, format!("has {reason}"));
        Ok(InstallDisk::named(
            &device,
            None,
            format!("there is {reason}"),
        ))
    }

    fn by_rule(&mut self, rule: &DiskRule, at: &Origin) -> Result<InstallDisk, RenderError> {
        let inventory = self.inventory;
        if inventory.disks.is_empty() {
            return Err(RenderError::NoInventory);
        }
        let Some(disk) = inventory.best_for(rule) else {
            let has = inventory.descriptions();
            return Err(fault(
                at,
                format!("has no eligible disk like {rule} (it has {has})"),
            ));
        };
        self.write(disk, at.clone())?;
        let reason = format!("{} has the rule {rule}", at.source);
        Ok(InstallDisk {
            is_by_rule: true,
            ..InstallDisk::named(&disk.device_name, Some(disk), reason)
        })
    }

    fn by_device(&mut self, path: &str, at: &Origin) -> Result<InstallDisk, RenderError> {
        let inventory = self.inventory;
        let device = inventory.device(path);
        match device {
            Device::ByName(disk) | Device::ByLink(disk) if inventory.is_protected(disk) => {
                return Err(fault(
                    at,
                    format!("would install to {path}, which is protected"),
                ));
            }
            Device::Missing if !inventory.disks.is_empty() => {
                return Err(fault(
                    at,
                    format!("has no {path} (it has {})", inventory.names()),
                ));
            }
            Device::Missing | Device::Unknown => self.unconfirmed(path, at)?,
            Device::ByName(_) | Device::ByLink(_) => {}
        }
        self.draft
            .edit(at.clone(), Config::clear_install_selector)?;
        if let Device::ByName(disk) = device
            && (inventory.has_disk_to_avoid() || inventory.sure_pin(disk).is_some())
        {
            self.write(disk, by_ironwake())?;
        }
        let reason = format!("{} names it", at.source);
        Ok(InstallDisk::named(path, device.disk(), reason))
    }

    fn by_selector(&mut self, at: &Origin) -> Result<InstallDisk, RenderError> {
        let inventory = self.inventory;
        // Later layers may have removed parts of it.
        let InstallTarget::Selector(selector) = self.draft.config.install_target() else {
            return self.by_default();
        };
        let reason = format!("{} has the diskSelector {selector}", at.source);
        match selector.pick(inventory.disks) {
            Pick::Disk(disk) => {
                self.check_selectable(disk)?;
                self.keep_off_protected(&selector, disk, at)?;
                self.pin_among_matches(disk)?;
                Ok(InstallDisk::named(&disk.device_name, Some(disk), reason))
            }
            Pick::Nothing if !inventory.disks.is_empty() => {
                let has = inventory.descriptions();
                Err(fault(
                    at,
                    format!("has no disk for the diskSelector {selector} (it has {has})"),
                ))
            }
            Pick::Nothing | Pick::Unknown => {
                self.unconfirmed(&format!("the diskSelector {selector}"), at)?;
                Ok(InstallDisk::named("", None, reason))
            }
        }
    }

    /// Talos takes the first match by device name, and names change between boots.
    fn keep_off_protected(
        &mut self,
        selector: &DiskSelector,
        picked: &Disk,
        at: &Origin,
    ) -> Result<(), RenderError> {
        let inventory = self.inventory;
        let is_at_risk =
            |disk: &&Disk| !matches!(selector.pick(std::slice::from_ref(disk)), Pick::Nothing);
        let Some(at_risk) = inventory.protected.iter().find(is_at_risk) else {
            return Ok(());
        };
        if inventory.is_protected(picked) || inventory.pin(picked).is_err() {
            let name = &at_risk.device_name;
            let text = format!(
                "could install to {name}, which is protected and fits the diskSelector {selector}"
            );
            return Err(fault(at, text));
        }
        self.write(picked, by_ironwake())
    }

    /// A selector that fits several disks would leave the choice to their names.
    fn pin_among_matches(&mut self, picked: &Disk) -> Result<(), RenderError> {
        let InstallTarget::Selector(selector) = self.draft.config.install_target() else {
            return Ok(());
        };
        let fits = |disk: &&Disk| selector.pick(std::slice::from_ref(disk)) != Pick::Nothing;
        let has_rival = self.inventory.disks.iter().filter(fits).count() > 1;
        match has_rival && self.inventory.sure_pin(picked).is_some() {
            true => self.write(picked, by_ironwake()),
            false => Ok(()),
        }
    }

    fn check_selectable(&self, disk: &Disk) -> Result<(), RenderError> {
        let Some(version) = self.inventory.overlooked_by(disk) else {
            return Ok(());
        };
        Err(RenderError::Unfit {
            fault: format!(
                "boots Talos {version}, whose disk selectors cannot find {} on {}",
                disk.device_name, disk.transport
            ),
            cure: "give its Environment v1.9.4 or later".to_owned(),
        })
    }

    /// What the inventory cannot confirm is left to Talos, unless it might be a protected disk.
    fn unconfirmed(&mut self, what: &str, at: &Origin) -> Result<(), RenderError> {
        let inventory = self.inventory;
        if !inventory.protected.is_empty() {
            let text =
                format!("has a protected disk, and its inventory cannot tell that from {what}");
            return Err(fault(at, text));
        }
        let lack = match inventory.disks {
            [] => "has no disk inventory",
            _ => "has too little in its disk inventory",
        };
        self.draft
            .warn(Some(at), format!("{lack} to confirm {what}"));
        Ok(())
    }

    /// Writes the device, and pins it. Even a machine's only disk can lose its name under Talos, to
    /// an empty card reader or a BMC's drive that the inventory leaves out.
    fn write(&mut self, disk: &Disk, at: Origin) -> Result<(), RenderError> {
        let name = &disk.device_name;
        let is_alone = self.inventory.disks.len() == 1;
        if !is_alone {
            self.check_selectable(disk)?;
        }
        let pin = match self.inventory.pin(disk) {
            _ if is_alone => self.inventory.sure_pin(disk),
            Ok(pin) => Some(pin),
            Err(why) => {
                let text = format!(
                    "installs to {name} by its name alone, which may change between boots: {why}"
                );
                self.draft.warn(None, text);
                None
            }
        };
        self.draft
            .edit(at, |config| config.set_install_disk(name, pin))
    }

    /// Another disk may be attached later, over iSCSI for example, so its absence is no error.
    fn check_other_disks(&mut self, install: &InstallDisk) {
        let inventory = self.inventory;
        for (field, path) in self.draft.config.other_disks() {
            let text = match inventory.device(&path) {
                Device::Missing if !inventory.disks.is_empty() => {
                    format!(
                        "has no {path}, which {field} names (it has {})",
                        inventory.names()
                    )
                }
                device
                    if device
                        .disk()
                        .is_some_and(|disk| install.id == Some(DiskId::of(disk))) =>
                {
                    format!("installs to {path}, which {field} also names")
                }
                _ => continue,
            };
            let at = self.draft.history.author(&field).cloned();
            self.draft.warn(at.as_ref(), text);
        }
    }
}

fn by_ironwake() -> Origin {
    Origin::new(&Source::Ironwake, "the install disk")
}

fn fault(at: &Origin, fault: String) -> RenderError {
    RenderError::InstallDisk {
        at: at.clone(),
        fault,
    }
}
