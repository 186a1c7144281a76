//! Resolves what names the install disk against a machine's inventory.

use super::inventory::Inventory;
use super::layer::{Layer, Origin, Source};
use super::stack::Stack;
use super::{Classes, RenderError, disk_rule};
use crate::api::{Disk, DiskId, DiskRule, Server, format_bytes};

#[derive(Clone, Debug, PartialEq)]
pub struct InstallDisk {
    /// Such as `/dev/sda`. Empty if only Talos can tell, for want of an inventory.
    pub device: String,
    /// `None` if the inventory cannot say which disk this is.
    pub id: Option<DiskId>,
    pub reason: String,
    /// Nothing named a disk.
    pub is_default_choice: bool,
}

impl InstallDisk {
    fn new(disk: &Disk, reason: String, is_default_choice: bool) -> Self {
        Self {
            device: disk.device_name.clone(),
            id: Some(DiskId::of(disk)),
            reason,
            is_default_choice,
        }
    }
}

/// The disk that the layers or the default choice would take, with no base config.
pub fn install_disk_by_rule(
    classes: &Classes,
    server: &Server,
    selected: Option<&str>,
    protected: &[DiskId],
) -> Result<InstallDisk, RenderError> {
    let stack = Stack::new(classes, server, selected);
    stack.check()?;
    let inventory = Inventory::new(server, &classes.protect_rules(server, selected), protected);
    let own = Layer::new(Source::Server, &server.spec.layer);
    let layers: Vec<&Layer> = (stack.classes().map(|class| &class.layer))
        .chain([&own])
        .collect();
    for layer in layers.into_iter().rev() {
        if let Some(rule) = &layer.spec.install_disk {
            return by_rule(rule, &layer.source, &inventory);
        }
        if let Some(step) = layer.steps.iter().find(|step| step.may_name_install_disk) {
            return Err(RenderError::InstallDisk {
                at: Origin::new(&layer.source, &step.field),
                fault: "gets its install disk from a patch, which needs a base config".to_owned(),
            });
        }
    }
    by_default(&inventory)
}

fn by_rule(
    rule: &DiskRule,
    source: &Source,
    inventory: &Inventory,
) -> Result<InstallDisk, RenderError> {
    match disk_rule::candidates(rule, &inventory.unprotected).first() {
        Some(disk) => Ok(InstallDisk::new(
            disk,
            format!("{source} has the rule {rule}"),
            false,
        )),
        None => Err(RenderError::InstallDisk {
            at: Origin::new(source, "spec.installDisk"),
            fault: format!(
                "has no disk like {rule} (it has {})",
                inventory.descriptions()
            ),
        }),
    }
}

fn by_default(inventory: &Inventory) -> Result<InstallDisk, RenderError> {
    let least = format_bytes(disk_rule::SMALLEST_DEFAULT);
    match disk_rule::default_choice(&inventory.unprotected) {
        Some(disk) => Ok(InstallDisk::new(
            disk,
            "nothing names a disk".to_owned(),
            true,
        )),
        None => Err(RenderError::NoInstallDisk {
            fault: format!(
                "has no eligible disk of {least} or more (it has {})",
                inventory.descriptions()
            ),
        }),
    }
}
