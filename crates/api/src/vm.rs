//! A VM of Proxmox: where it is, and what its config says.

use std::collections::BTreeMap;
use std::fmt;

use super::{Disk, Mac, Server, Uuid};

/// On a Server that is a VM: its [`Placement`].
pub const VM_ANNOTATION: &str = "ironwake.dev/proxmox-vm";
/// `PVC-ID` in hexadecimal. Proxmox's CSI driver starts the WWN of each volume with it.
const CSI_WWN: &str = "5056432d4944";

/// Where a VM was last seen. It may have migrated since, and its id may have been reused.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Spot {
    pub node: String,
    pub id: u32,
}

/// Written `SITE/NODE/ID`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Placement {
    pub site: String,
    pub spot: Spot,
}

impl fmt::Display for Placement {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}/{}/{}", self.site, self.spot.node, self.spot.id)
    }
}

impl Server {
    pub fn placement(&self) -> Option<Placement> {
        let text = self.metadata.annotation(VM_ANNOTATION)?;
        let (site, rest) = text.split_once('/')?;
        let (node, id) = rest.split_once('/')?;
        let spot = Spot {
            node: node.to_owned(),
            id: id.parse().ok()?,
        };
        let site = site.to_owned();
        Some(Placement { site, spot })
    }

    /// The VM that is switched for it. Any driver that the operator gave wins, but for
    /// Wake-on-LAN, which no VM hears.
    pub fn vm_to_switch(&self) -> Option<Placement> {
        let spec = &self.spec;
        let has_own = spec.redfish.is_some() || spec.bmc.is_some() || spec.management_api.is_some();
        self.placement().filter(|_| !has_own)
    }
}

/// What tells a Server's VM from any other.
#[derive(Clone, Debug)]
pub struct VmIdentity {
    pub uuid: Uuid,
    macs: Vec<Mac>,
}

impl VmIdentity {
    pub fn of(server: &Server) -> Option<Self> {
        let reported = server.uuid();
        Some(Self {
            uuid: reported.or_else(|| Uuid::parse(server.name()))?,
            macs: server.macs().collect(),
        })
    }

    /// Another machine can have the UUID, so a MAC must agree too where both sides have one.
    pub fn fits(&self, config: &VmConfig) -> bool {
        let macs = config.macs();
        config.has_uuid(self.uuid)
            && (macs.is_empty()
                || self.macs.is_empty()
                || macs.iter().any(|mac| self.macs.contains(mac)))
    }
}

/// Whether the disk is a persistent volume that Proxmox's CSI driver has attached.
pub fn is_csi_volume(disk: &Disk) -> bool {
    let wwid = disk.wwid.to_ascii_lowercase();
    (wwid.strip_prefix("naa.")).is_some_and(|wwn| wwn.starts_with(CSI_WWN))
}

/// A VM's options, each as the text that Proxmox keeps.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct VmConfig(pub BTreeMap<String, String>);

/// A disk in a VM's config, attached or not.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Volume<'a> {
    /// Such as `scsi1` or `unused0`.
    pub slot: &'a str,
    /// Such as `local-lvm:vm-100-disk-0`.
    pub id: &'a str,
}

impl VmConfig {
    /// Empty if it is not set.
    pub fn get(&self, option: &str) -> &str {
        self.0.get(option).map_or("", String::as_str)
    }

    pub fn uuid(&self) -> Option<Uuid> {
        Uuid::parse(self.smbios("uuid=")?)
    }

    /// Its SMBIOS serial number, unless that is given in base64.
    pub fn serial(&self) -> Option<&str> {
        (self.smbios("serial=")).filter(|_| self.smbios("base64=") != Some("1"))
    }

    fn smbios(&self, name: &str) -> Option<&str> {
        (self.get("smbios1").split(',')).find_map(|field| field.strip_prefix(name))
    }

    /// In either byte order, since old machine types give the guest the other one.
    pub fn has_uuid(&self, uuid: Uuid) -> bool {
        (self.uuid()).is_some_and(|own| own == uuid || own == uuid.swapped())
    }

    pub fn lock(&self) -> Option<&str> {
        Some(self.get("lock")).filter(|lock| !lock.is_empty())
    }

    /// The slots of its NICs, such as `net0`.
    pub fn nics(&self) -> impl Iterator<Item = &str> {
        (self.0.keys().map(String::as_str)).filter(|slot| is_slot(slot, "net"))
    }

    fn macs(&self) -> Vec<Mac> {
        let fields = self.nics().flat_map(|nic| self.get(nic).split(','));
        (fields.filter_map(|field| Mac::parse(field.split_once('=')?.1))).collect()
    }

    pub fn volumes(&self) -> impl Iterator<Item = Volume<'_>> {
        const BUSES: [&str; 7] = [
            "scsi", "virtio", "sata", "ide", "efidisk", "tpmstate", "unused",
        ];
        let drives = (self.0.iter()).filter(|(slot, _)| BUSES.iter().any(|bus| is_slot(slot, bus)));
        drives.filter_map(|(slot, value)| {
            let id = value
                .split(',')
                .find_map(|field| match field.split_once('=') {
                    None => Some(field),
                    Some(("file" | "volume", id)) => Some(id),
                    Some(_) => None,
                })?;
            Some(Volume { slot, id })
        })
    }

    /// OVMF leaves out its network stack then.
    pub fn lacks_random_source(&self) -> bool {
        self.get("bios") == "ovmf" && self.get("rng0").is_empty()
    }

    /// The devices of `boot`, unless it is in the old form of letters.
    fn boot_order(&self) -> Option<Vec<&str>> {
        let mut fields = self.get("boot").split(',');
        let order = fields.find_map(|field| field.strip_prefix("order="))?;
        Some(
            order
                .split(';')
                .filter(|device| !device.is_empty())
                .collect(),
        )
    }

    fn boot_letters(&self) -> &str {
        match self.get("boot").trim().trim_start_matches("legacy=") {
            "" => "cdn",
            letters => letters,
        }
    }

    pub fn boots_from_network_first(&self) -> bool {
        match self.boot_order() {
            Some(order) => order.first().is_some_and(|first| is_slot(first, "net")),
            None => self.boot_letters().starts_with('n'),
        }
    }

    /// A value for `boot` that has the NICs first and keeps the rest. The old form stays, since
    /// the new one would make Proxmox drop `bootdisk`.
    pub fn network_first(&self) -> String {
        let Some(order) = self.boot_order() else {
            return format!("n{}", self.boot_letters().replace('n', ""));
        };
        let (mut nics, others): (Vec<&str>, Vec<&str>) =
            order.iter().partition(|device| is_slot(device, "net"));
        nics.extend(self.nics().filter(|nic| !order.contains(nic)));
        format!("order={}", [nics, others].concat().join(";"))
    }
}

impl Volume<'_> {
    /// Proxmox takes a volume that is named after a VM for that VM's, and destroys it with the VM.
    /// Gives the rest of the name.
    pub fn name_after(&self, vm: u32) -> Option<&str> {
        let (_, path) = self.id.split_once(':')?;
        let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
        let named = name.strip_prefix(&format!("vm-{vm}-"));
        named.or((folder == vm.to_string()).then_some(name))
    }
}

fn is_slot(option: &str, bus: &str) -> bool {
    (option.strip_prefix(bus)).is_some_and(|number| number.parse::<u8>().is_ok())
}

impl<K: ToString, V: ToString> FromIterator<(K, V)> for VmConfig {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(options: I) -> Self {
        let texts =
            (options.into_iter()).map(|(name, value)| (name.to_string(), value.to_string()));
        Self(texts.collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_nics_move_to_the_front_of_any_form_of_boot_order() {
        for (boot, is_first, wanted) in [
            ("order=scsi0;ide2;net1", false, "order=net1;net0;scsi0;ide2"),
            ("order=scsi0", false, "order=net0;net1;scsi0"),
            ("order=net1;scsi0", true, "order=net1;net0;scsi0"),
            ("cdn", false, "ncd"),
            ("legacy=nc", true, "nc"),
            ("", false, "ncd"),
        ] {
            let config = VmConfig::from_iter([("boot", boot), ("net0", "e"), ("net1", "e")]);
            assert_eq!(config.boots_from_network_first(), is_first, "{boot}");
            assert_eq!(config.network_first(), wanted);
        }
    }

    #[test]
    fn a_vm_is_known_by_its_uuid_in_any_spelling_and_a_mac() {
        let mut server = Server::default();
        server.metadata.name = "33221100-5544-7766-8899-aabbccddeeff".into();
        let config = VmConfig::from_iter([
            (
                "smbios1",
                "base64=1,serial=YQ==,uuid=00112233-4455-6677-8899-AABBCCDDEEFF",
            ),
            ("net0", "virtio=BC:24:11:00:00:01,bridge=vmbr0,tag=20"),
        ]);
        assert!(VmIdentity::of(&server).unwrap().fits(&config));
        for (mac, fits) in [("bc:24:11:00:00:01", true), ("bc:24:11:00:00:02", false)] {
            let nics = serde_json::json!([{"mac": mac}]);
            let hardware = serde_json::json!({"network": {"interfaces": nics}});
            server.spec.hardware = serde_json::from_value(hardware).unwrap();
            assert_eq!(VmIdentity::of(&server).unwrap().fits(&config), fits);
        }
    }

    #[test]
    fn a_volume_belongs_to_the_vm_that_it_is_named_after() {
        let config = VmConfig::from_iter([
            ("scsihw", "virtio-scsi-single"),
            ("scsi0", "local-lvm:vm-100-disk-0,size=8G"),
            ("scsi1", "size=1G,file=local:100/vm-100-pvc-1.raw"),
            ("scsi2", "local-lvm:vm-1000-disk-0"),
            ("ide2", "local:iso/talos.iso,media=cdrom"),
            ("unused0", "local:100/data.qcow2"),
        ]);
        let volumes = Vec::from_iter(config.volumes());
        let own = Vec::from_iter(volumes.iter().filter_map(|volume| volume.name_after(100)));
        assert_eq!(own, ["disk-0", "pvc-1.raw", "data.qcow2"]);
    }
}
