//! What is installed, and where: in `machine.install`, or from Talos 1.14 in a document of its own.

use ironwake_yaml::Node;
use serde_json::{Value, json};

use super::field::Place;
use super::links::is_true;
use super::{Config, DiskSelector, Error, Field, Patch, Write, tree};
use crate::identity::Identity;

pub const DOCUMENT: &str = "UnattendedInstallConfig";
const UKI_CMDLINE: &str = "grubUseUKICmdline";
const EXPRESSION: [&str; 3] = ["provisioning", "diskSelector", "match"];

/// The disk that a config tells Talos to install to.
#[derive(Clone, Debug, PartialEq)]
pub enum InstallTarget {
    Unnamed,
    Device(String),
    /// It outranks a device that the config names too.
    Selector(DiskSelector),
}

/// An identifier that finds one disk, whatever name the kernel gives it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Pin {
    Wwid(String),
    Serial(String),
    BusPath(String),
}

impl Pin {
    /// Its field in a `diskSelector`, its field in an expression, and its value.
    fn parts(&self) -> (&str, &str, &str) {
        match self {
            Self::Wwid(value) => ("wwid", "wwid", value),
            Self::Serial(value) => ("serial", "serial", value),
            Self::BusPath(value) => ("busPath", "bus_path", value),
        }
    }
}

/// The two ways to name an install disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InstallPart {
    Device,
    Selector,
}

impl Write {
    pub fn names_installer(&self) -> bool {
        let fields = [
            "machine.install.image",
            "UnattendedInstallConfig.installer.image",
        ];
        self.new.is_some() && fields.contains(&self.field.as_str())
    }

    /// How this write names an install disk, if it does.
    pub fn install_part(&self) -> Option<InstallPart> {
        let new = self.new.as_ref()?.value();
        let text = tree::find_text(new, &[]);
        match self.field.as_str() {
            "machine.install.disk" => text.map(|_| InstallPart::Device),
            "UnattendedInstallConfig.provisioning.diskSelector.match" => {
                text.map(|text| match DiskSelector::of_expression(text).device() {
                    Some(_) => InstallPart::Device,
                    None => InstallPart::Selector,
                })
            }
            _ => (self.field.is_within("machine.install.diskSelector"))
                .then_some(InstallPart::Selector),
        }
    }
}

impl Config {
    pub fn install_target(&self) -> InstallTarget {
        let document = self.document(Some(DOCUMENT));
        if let Some(expression) = document.and_then(|it| tree::find_text(it, &EXPRESSION)) {
            let selector = DiskSelector::of_expression(expression);
            return match selector.device() {
                Some(device) => InstallTarget::Device(device.to_owned()),
                None => InstallTarget::Selector(selector),
            };
        }
        if let Some(selector) = self.in_install("diskSelector") {
            return InstallTarget::Selector(DiskSelector::of_fields(selector));
        }
        match self.install_text("disk") {
            Some(device) => InstallTarget::Device(device.to_owned()),
            None => InstallTarget::Unnamed,
        }
    }

    pub fn installer_image(&self) -> Option<&str> {
        (self.document(Some(DOCUMENT)))
            .and_then(|document| tree::find_text(document, &["installer", "image"]))
            .or_else(|| self.install_text("image"))
    }

    /// A config of Talos 1.14 that installs nothing stays so.
    pub fn set_installer_image(&mut self, image: &str) -> Result<Vec<Write>, Error> {
        let patch = match self.document(Some(DOCUMENT)) {
            Some(_) => {
                json!({"apiVersion": "v1alpha1", "kind": DOCUMENT, "installer": {"image": image}})
            }
            None if self.installs_by_document() => return Ok(Vec::new()),
            None => json!({"machine": {"install": {"image": image}}}),
        };
        self.apply(&Patch::merging(&patch)?)
    }

    pub fn extra_kernel_args(&self) -> Vec<&str> {
        let items = self
            .in_install("extraKernelArgs")
            .into_iter()
            .flat_map(Node::items);
        items.filter_map(|arg| tree::find_text(arg, &[])).collect()
    }

    /// None if the config does not say, which Talos takes as no.
    pub fn grub_uses_uki_cmdline(&self) -> Option<bool> {
        self.in_install(UKI_CMDLINE)
            .map(|value| is_true(Some(value)))
    }

    pub fn use_uki_cmdline(&mut self) -> Result<Vec<Write>, Error> {
        self.apply(&Patch::merging(
            &json!({"machine": {"install": {UKI_CMDLINE: true}}}),
        )?)
    }

    /// They are for GRUB's own command line, so Talos refuses them beside the UKI's.
    pub fn add_kernel_args(&mut self, args: &[String]) -> Result<Vec<Write>, Error> {
        let mut install = json!({"extraKernelArgs": args});
        if self.grub_uses_uki_cmdline() == Some(true) {
            install[UKI_CMDLINE] = json!(false);
        }
        self.apply(&Patch::merging(&json!({"machine": {"install": install}}))?)
    }

    /// The devices that the config partitions beside the install disk.
    pub fn other_disks(&self) -> Vec<(Field, String)> {
        let root = Place::root(&Identity::Main);
        let machine = root.key("machine");
        let list = machine.key("disks");
        let disks = self.in_main(&["machine", "disks"]).map(Node::items);
        (disks.unwrap_or_default().iter().enumerate())
            .filter_map(|(index, disk)| {
                let device = tree::find_text(disk, &["device"])?.to_owned();
                Some((list.item(index, disk).key("device").field(), device))
            })
            .collect()
    }

    /// Names the install disk, in place of whatever did.
    pub fn set_install_disk(
        &mut self,
        device: &str,
        pin: Option<Pin>,
    ) -> Result<Vec<Write>, Error> {
        let pin = pin.as_ref().map(Pin::parts);
        if self.installs_by_document() {
            let (_, field, value) = pin.unwrap_or(("", "dev_path", device));
            // A JSON string is a valid string in Talos's expressions.
            let text = Value::from(value);
            return self.set_install_expression(&if value.contains('*') {
                format!("glob({text}, disk.{field})")
            } else {
                format!("disk.{field} == {text}")
            });
        }
        let mut install = json!({"disk": device});
        if let Some((field, _, value)) = pin {
            install["diskSelector"] = json!({field: value});
        }
        let mut writes = self.clear_install_selector()?;
        writes.extend(self.apply(&Patch::merging(&json!({"machine": {"install": install}}))?)?);
        Ok(writes)
    }

    /// Lets `machine.install.disk` decide. An expression has no such rival, and stays.
    pub fn clear_install_selector(&mut self) -> Result<Vec<Write>, Error> {
        if self.in_install("diskSelector").is_none() {
            return Ok(Vec::new());
        }
        let patch = json!({"machine": {"install": {"diskSelector": {"$patch": "delete"}}}});
        self.apply(&Patch::merging(&patch)?)
    }

    /// Talos 1.14 still takes `machine.install`, but not beside the document.
    pub fn installs_by_document(&self) -> bool {
        self.document(Some(DOCUMENT)).is_some()
            || (self.has_kubelet_document() && self.in_main(&["machine", "install"]).is_none())
    }

    fn set_install_expression(&mut self, expression: &str) -> Result<Vec<Write>, Error> {
        let mut provisioning = json!({"diskSelector": {"match": expression}});
        if self.document(Some(DOCUMENT)).is_none() {
            // As talosctl writes it. Left out, it would mean true.
            provisioning["wipe"] = false.into();
        }
        let patch =
            json!({"apiVersion": "v1alpha1", "kind": DOCUMENT, "provisioning": provisioning});
        self.apply(&Patch::merging(&patch)?)
    }

    fn in_install(&self, key: &str) -> Option<&Node> {
        self.in_main(&["machine", "install", key])
    }

    fn install_text(&self, key: &str) -> Option<&str> {
        tree::find_text(self.in_install(key)?, &[])
    }
}
