//! The kinds of hardware that the lab imitates.
//!
//! Each has a system disk, which its class in `examples/fleet.yaml` names, and a spare that
//! Ironwake would choose if nothing named one. The two are never on the same kind of bus, since
//! Linux may number such disks differently at each boot.

pub const OVMF_CODE: &str = "/usr/share/OVMF/OVMF_CODE_4M.fd";
pub const OVMF_VARS: &str = "/usr/share/OVMF/OVMF_VARS_4M.fd";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Firmware {
    Bios,
    Uefi,
}

#[derive(Clone, Copy)]
pub(super) struct DiskSpec {
    /// The name that Linux gives it.
    pub device: &'static str,
    /// The QEMU device.
    pub model: &'static str,
    pub gibibytes: u64,
}

/// A description of a guest.
#[derive(Clone)]
pub struct Machine {
    pub(super) name: &'static str,
    pub(super) firmware: Firmware,
    pub(super) chipset: &'static str,
    /// The SMBIOS system information. A comma within a value is doubled.
    pub(super) smbios: &'static str,
    pub(super) nic: &'static str,
    pub(super) controller: Option<&'static str>,
    pub(super) system_disk: DiskSpec,
    pub(super) spare_disk: DiskSpec,
    pub(super) kexecs: bool,
    pub(super) reports: bool,
    pub(super) runs_kubelet: bool,
    pub(super) has_bmc: bool,
    pub(super) runs_talos: bool,
    pub(super) cores: u8,
    pub(super) hangs_after_kexec: bool,
    pub(super) has_tpm: bool,
    pub(super) is_captured: bool,
}

impl Machine {
    /// A ThinkCentre under UEFI, which netboots with the firmware's own PXE client.
    pub fn lenovo() -> Self {
        Self {
            name: "lenovo",
            firmware: Firmware::Uefi,
            chipset: "q35,smbios-entry-point-type=64",
            smbios: "manufacturer=LENOVO,product=10MR0004US,\
                     version=ThinkCentre M710q,family=ThinkCentre M710q",
            // OVMF has a driver for this NIC, so it needs no option ROM, which would be iPXE.
            nic: "virtio-net-pci,romfile=",
            controller: None,
            // Under 10 GB, or it would be the default choice for being NVMe.
            system_disk: disk("/dev/nvme0n1", "nvme", 8),
            spare_disk: disk("/dev/sda", "ide-hd,rotation_rate=1", 16),
            ..Self::proxmox()
        }
    }

    /// A VMware guest under BIOS.
    pub fn esxi() -> Self {
        Self {
            name: "esxi",
            firmware: Firmware::Bios,
            chipset: "pc",
            smbios: "manufacturer=VMware,, Inc.,product=VMware Virtual Platform,version=None",
            nic: "vmxnet3",
            controller: Some("pvscsi"),
            system_disk: disk("/dev/sda", "scsi-hd", 40),
            spare_disk: disk("/dev/nvme0n1", "nvme", 16),
            ..Self::proxmox()
        }
    }

    /// A Proxmox VE guest under BIOS.
    pub fn proxmox() -> Self {
        Self {
            name: "proxmox",
            firmware: Firmware::Bios,
            chipset: "pc-i440fx-6.2",
            smbios: "manufacturer=QEMU,version=pc-i440fx-6.2",
            nic: "virtio-net-pci",
            controller: Some("virtio-scsi-pci"),
            system_disk: disk("/dev/sda", "scsi-hd", 32),
            spare_disk: disk("/dev/vda", "virtio-blk-pci", 16),
            kexecs: false,
            reports: false,
            runs_kubelet: false,
            has_bmc: false,
            runs_talos: false,
            cores: 1,
            hangs_after_kexec: false,
            has_tpm: false,
            is_captured: false,
        }
    }

    /// Tells a second machine of one kind from the first.
    pub fn named(self, name: &'static str) -> Self {
        Self { name, ..self }
    }

    /// Does not reboot after installing, as when Talos kexecs.
    pub fn that_kexecs(self) -> Self {
        Self {
            kexecs: true,
            ..self
        }
    }

    /// Sends Talos's events and its kernel log. Other guests leave the look to find the install.
    pub fn that_reports(self) -> Self {
        Self {
            reports: true,
            ..self
        }
    }

    /// Opens the kubelet's port some seconds after its kexec.
    pub fn that_runs_a_kubelet(self) -> Self {
        Self {
            runs_kubelet: true,
            ..self
        }
    }

    /// Has a BMC, and boots from its disk unless that BMC says otherwise.
    pub fn with_bmc(self) -> Self {
        Self {
            has_bmc: true,
            ..self
        }
    }

    /// The stand-in for Talos starts on it only by a netboot.
    pub fn that_hangs_after_kexec(self) -> Self {
        Self {
            hangs_after_kexec: true,
            ..self
        }
    }

    pub fn with_tpm(self) -> Self {
        Self {
            has_tpm: true,
            ..self
        }
    }

    /// Keeps every frame that it sends or gets, since it was last reset.
    pub fn with_capture(self) -> Self {
        Self {
            is_captured: true,
            ..self
        }
    }

    pub fn with_cores(self, cores: u8) -> Self {
        Self { cores, ..self }
    }

    /// Has the processor and the memory that the real Talos needs.
    pub fn for_talos(self) -> Self {
        Self {
            runs_talos: true,
            ..self
        }
    }
}

fn disk(device: &'static str, model: &'static str, gibibytes: u64) -> DiskSpec {
    DiskSpec {
        device,
        model,
        gibibytes,
    }
}
