//! A running QEMU guest.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustix::process::Signal;

use super::bmc::Bmc;
use super::machine::{OVMF_CODE, OVMF_VARS};
use super::network::Network;
use super::{Accelerator, Contents, DiskImage, Firmware, Machine, Tpm};
use crate::namespace::enter;
use crate::{Process, tool};

/// The OEM string by which the stand-in installer knows not to reboot.
const KEXEC: &str = "ironwake-lab.kexec";
const REPORTS: &str = "ironwake-lab.reports";
const HANGS: &str = "ironwake-lab.hangs";
const KUBELET: &str = "ironwake-lab.kubelet";

/// As iPXE shows it.
const SCRIPT_REQUEST: &str = ":8081/ipxe";

/// What the real Talos boots with in the lab, so that a failed run can show its console. Its
/// dashboard and separate page tables would take most of an emulated processor.
pub const TALOS_ARGS: [&str; 5] = [
    "console=ttyS0",
    "no_timer_check",
    "talos.dashboard.disabled=1",
    "nopti",
    "mitigations=off",
];

pub struct Guest {
    pub name: &'static str,
    /// Also the name of its Server.
    pub uuid: String,
    pub mac: String,
    /// In pcap format, if its machine has one.
    pub capture: PathBuf,
    pub firmware: Firmware,
    /// The disk that its class names.
    pub system_disk: DiskImage,
    /// The disk that the default choice would take.
    pub spare_disk: DiskImage,
    bmc: Option<Bmc>,
    qemu: SharedQemu,
}

impl Guest {
    /// Plugs a machine into the network and powers it on. `number` is unique within the lab.
    pub(super) fn start(machine: &Machine, number: u8, network: &Network, folder: &Path) -> Self {
        let name = machine.name;
        let serial = |role: &str| format!("{name}-{role}").to_uppercase();
        let system_disk = DiskImage::create(folder, serial("system"), machine.system_disk);
        let spare_disk = DiskImage::create(folder, serial("spare"), machine.spare_disk);
        let uuid = format!("{number:x}f3c2a10-5b7e-41e8-9c2d-fa7ae01bbe{number:02x}");
        let tap = format!("tap{number}");
        network.add_tap(&tap);

        let accelerator = match Accelerator::chosen() {
            // Talos and Kubernetes overflow the default cache of translated code.
            Accelerator::Tcg if machine.runs_talos => "tcg,tb-size=2047".to_owned(),
            other => other.to_string(),
        };
        let mut options = vec![
            ("-machine", format!("{},graphics=off", machine.chipset)),
            ("-accel", accelerator),
            ("-smp", machine.cores.to_string()),
            ("-uuid", uuid.clone()),
            ("-smbios", format!("type=1,{}", machine.smbios)),
            (
                "-netdev",
                format!("tap,id=net,ifname={tap},script=no,downscript=no"),
            ),
        ];
        options.extend(machine.controller.map(|model| ("-device", model.into())));
        options.extend(attach(&system_disk, machine.system_disk.model, 2));
        options.extend(attach(&spare_disk, machine.spare_disk.model, 3));
        if machine.firmware == Firmware::Uefi {
            options.extend(uefi(&folder.join(format!("{name}.nvram"))));
        }
        for (is_set, mark) in [
            (machine.kexecs, KEXEC),
            (machine.reports, REPORTS),
            (machine.hangs_after_kexec, HANGS),
            (machine.runs_kubelet, KUBELET),
        ] {
            options.extend(is_set.then(|| ("-smbios", format!("type=11,value={mark}"))));
        }
        if machine.runs_talos {
            options.extend(talos_options());
        }
        if machine.has_bmc {
            options.extend(Bmc::qemu_options(number));
        }

        let capture = folder.join(format!("{name}.pcap"));
        if machine.is_captured {
            let dump = format!("filter-dump,id=dump,netdev=net,file={}", capture.display());
            options.push(("-object", dump));
        }

        let mac = format!("52:54:00:77:00:{number:02x}");
        let qemu = SharedQemu(Arc::new(Mutex::new(Qemu {
            name,
            namespace: network.site.id(),
            options,
            nic: format!("{},netdev=net,mac={mac}", machine.nic),
            console: folder.join(format!("{name}.console")),
            process: None,
            tpm: (machine.has_tpm).then(|| Tpm::in_folder(&folder.join(format!("{name}.tpm")))),
            swtpm: None,
        })));
        let bmc = (machine.has_bmc).then(|| Bmc::start(number, &network.site, qemu.clone()));
        let guest = Self {
            name,
            uuid,
            mac,
            capture,
            firmware: machine.firmware,
            system_disk,
            spare_disk,
            bmc,
            qemu,
        };
        guest.reset();
        guest
    }

    pub fn disks(&self) -> [&DiskImage; 2] {
        [&self.system_disk, &self.spare_disk]
    }

    /// Every byte of both disks.
    pub fn contents(&self) -> [Contents; 2] {
        self.disks().map(DiskImage::contents)
    }

    /// Presses the reset button.
    pub fn reset(&self) {
        let first = match self.bmc {
            Some(_) => BootFirst::Disk,
            None => BootFirst::Network,
        };
        let mut qemu = self.qemu.lock();
        qemu.power_off();
        qemu.power_on(first);
    }

    pub fn power_off(&self) {
        self.qemu.lock().power_off();
    }

    /// The guest must be off.
    pub fn replace_tpm(&self) {
        self.qemu
            .lock()
            .tpm
            .as_ref()
            .expect("it has a TPM")
            .replace();
    }

    /// Adds an ATA disk with data on it, from the next power-on.
    pub fn attach_data_disk(&self, serial: &str) -> DiskImage {
        let folder = self.capture.parent().expect("it is in the lab's folder");
        let disk = DiskImage::blank(folder, serial.to_owned(), 16 << 30);
        disk.fill();
        // As a SCSI or ATA disk it would race the system disk for the name /dev/sda.
        self.qemu.lock().options.extend(attach(&disk, "nvme", 5));
        disk
    }

    /// How often it has asked for a boot script, which it does once for each pass through its firmware.
    pub fn netboots(&self) -> usize {
        self.console().matches(SCRIPT_REQUEST).count()
    }

    pub fn is_on(&self) -> bool {
        self.qemu.lock().process.is_some()
    }

    /// Stops its clock, so that a test can act at a known point of a boot.
    pub fn freeze(&self) {
        self.qemu.lock().signal(Signal::STOP);
    }

    pub fn thaw(&self) {
        self.qemu.lock().signal(Signal::CONT);
    }

    /// Everything that it has written to its serial port, over all its boots.
    pub fn console(&self) -> String {
        let bytes = fs::read(&self.qemu.lock().console).unwrap_or_default();
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// How many installs the stand-in installer has finished.
    pub fn installs(&self) -> usize {
        self.console().matches("installer: installed to ").count()
    }

    /// How often the firmware has run an installed boot record.
    pub fn disk_boots(&self) -> usize {
        self.console().matches("booted from ").count()
    }

    /// The disk whose boot record the firmware has run, if any.
    pub fn booted_disk(&self) -> Option<&DiskImage> {
        let console = self.console();
        self.disks().into_iter().find(|disk| {
            console.contains(&format!(
                "booted from {} by {:?}",
                disk.device, self.firmware
            ))
        })
    }

    /// What its BMC has been told so far, such as `power 0` and `boot pxe`.
    pub fn bmc_commands(&self) -> Vec<String> {
        self.bmc.as_ref().map(Bmc::commands).unwrap_or_default()
    }

    /// Panics if something has happened that no amount of waiting will mend.
    pub(super) fn assert_healthy(&self) {
        if let Some(process) = &mut self.qemu.lock().process {
            process.assert_running();
        }
        assert_no_fatal_line(self.name, &self.console());
    }
}

/// How often a guest netbooted before its console first had `text`.
pub fn netboots_before(console: &str, text: &str) -> usize {
    let (before, _) = console
        .split_once(text)
        .expect("the console lacks the text");
    before.matches(SCRIPT_REQUEST).count()
}

pub(crate) fn assert_no_fatal_line(guest: &str, console: &str) {
    let fatal = ["installer: failed", "Kernel panic"];
    if let Some(line) = (console.lines()).find(|line| fatal.iter().any(|f| line.contains(f))) {
        panic!("{guest}: {line}");
    }
}

/// A QEMU flag and its value.
pub(crate) type QemuOption = (&'static str, String);

/// QEMU in a namespace, with the guest's serial port as its output.
pub(crate) fn qemu(namespace: u32, options: &[QemuOption]) -> Command {
    let mut qemu = enter(namespace, tool("qemu-system-x86_64"));
    qemu.args("-m 512 -nodefaults -display none -serial stdio".split(' '));
    for (flag, value) in options {
        qemu.args([flag, value.as_str()]);
    }
    qemu
}

fn talos_options() -> [QemuOption; 4] {
    let x86_64_v2 = "qemu64,+aes,+pni,+popcnt,+sse4.1,+sse4.2,+ssse3";
    let args = TALOS_ARGS.join(" ");
    [
        ("-cpu", x86_64_v2.into()),
        ("-m", "3072".into()),
        ("-device", "virtio-rng-pci".into()),
        // Talos adds these to the installed system's arguments, under GRUB too.
        (
            "-smbios",
            format!("type=11,value=io.systemd.stub.kernel-cmdline-extra={args}"),
        ),
    ]
}

/// Keeps the image sparse, whatever the guest writes.
pub(crate) fn drive(id: &str, disk: &DiskImage) -> QemuOption {
    let sparse = "cache=unsafe,discard=unmap,detect-zeroes=unmap";
    let file = disk.path.display();
    (
        "-drive",
        format!("if=none,id={id},format=raw,{sparse},file={file}"),
    )
}

fn attach(disk: &DiskImage, model: &str, boot_index: u8) -> [QemuOption; 2] {
    let id = &disk.serial;
    [
        drive(id, disk),
        (
            "-device",
            format!("{model},drive={id},serial={id},bootindex={boot_index}"),
        ),
    ]
}

pub(crate) fn uefi(nvram: &Path) -> [QemuOption; 3] {
    fs::copy(OVMF_VARS, nvram)
        .unwrap_or_else(|error| panic!("cannot copy {OVMF_VARS} ({error}): run `make tools`"));
    [
        (
            "-drive",
            format!("if=pflash,format=raw,readonly=on,file={OVMF_CODE}"),
        ),
        (
            "-drive",
            format!("if=pflash,format=raw,file={}", nvram.display()),
        ),
        // Nothing netboots over IPv6 here, and OVMF would wait for it before it tries a disk.
        (
            "-fw_cfg",
            "name=opt/org.tianocore/IPv6Support,string=n".into(),
        ),
    ]
}

#[derive(Clone, Copy, Default)]
pub(super) enum BootFirst {
    Network,
    #[default]
    Disk,
}

/// A guest's power supply, which the test and the BMC both switch.
#[derive(Clone)]
pub(super) struct SharedQemu(Arc<Mutex<Qemu>>);

impl SharedQemu {
    pub fn lock(&self) -> MutexGuard<'_, Qemu> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) struct Qemu {
    name: &'static str,
    namespace: u32,
    options: Vec<QemuOption>,
    nic: String,
    console: PathBuf,
    process: Option<Process>,
    tpm: Option<Tpm>,
    swtpm: Option<Process>,
}

impl Qemu {
    pub fn power_on(&mut self, first: BootFirst) {
        if self.process.is_some() {
            return;
        }
        let (swtpm, of_tpm) = self.tpm.as_ref().map(Tpm::power_on).unzip();
        self.swtpm = swtpm;
        let options = Vec::from_iter(self.options.iter().chain(of_tpm.iter().flatten()).cloned());
        let mut qemu = qemu(self.namespace, &options);
        // The disks are 2 and 3.
        let boot_index = match first {
            BootFirst::Network => 1,
            BootFirst::Disk => 4,
        };
        qemu.args(["-device", &format!("{},bootindex={boot_index}", self.nic)]);
        self.process = Some(Process::spawn(self.name, &qemu, &self.console));
    }

    pub fn power_off(&mut self) {
        (self.process, self.swtpm) = (None, None);
    }

    fn signal(&mut self, signal: Signal) {
        if let Some(process) = &mut self.process {
            process.signal(signal);
        }
    }
}
