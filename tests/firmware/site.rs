//! A network with `ironwake serve` on it, and diskless guests that boot from it.

use std::fs;
use std::path::Path;
use std::time::Duration;

use ironwake_lab::netboot::{Network, assets, ironwake};
use ironwake_lab::{Namespace, Process, Scratch, repository, tool, wait_until};

const DEADLINE: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, Debug)]
pub enum Firmware {
    /// SeaBIOS, with iPXE as the NIC's option ROM.
    BiosRom,
    /// OVMF, with iPXE as the NIC's option ROM.
    UefiRom,
    UefiPxe,
    UefiHttp,
    Arm64,
}

impl Firmware {
    /// QEMU and its arguments. The NIC comes last, so that options can be added to it.
    fn qemu(self) -> String {
        let x86 = "qemu-system-x86_64 -machine q35,graphics=off";
        let flash = "-drive if=pflash,format=raw,snapshot=on,file=/usr/share";
        let off = |what| format!("-fw_cfg name=opt/org.tianocore/{what}PXESupport,string=n");
        let (no_v4, no_v6) = (off("IPv4"), off("IPv6"));
        let ovmf = format!("{x86} {flash}/OVMF/OVMF_CODE_4M.fd {flash}/OVMF/OVMF_VARS_4M.fd");
        let nic = "-device virtio-net-pci";
        match self {
            Self::BiosRom => format!("{x86} {nic}"),
            Self::UefiRom => format!("{ovmf} {no_v6} {nic}"),
            Self::UefiPxe => format!("{ovmf} {no_v6} {nic},romfile="),
            Self::UefiHttp => format!("{ovmf} {no_v4} {no_v6} {nic},romfile="),
            Self::Arm64 => format!(
                "qemu-system-aarch64 -machine virt -cpu cortex-a57 \
                 {flash}/AAVMF/AAVMF_CODE.fd {flash}/AAVMF/AAVMF_VARS.fd {nic},romfile="
            ),
        }
    }
}

pub struct Site {
    pub network: Network,
    folder: Scratch,
}

impl Site {
    /// `settings` are lines for the site's dnsmasq.
    pub fn new(settings: &str) -> Self {
        let folder = Scratch::new("firmware");
        let flags: Vec<String> = settings.lines().map(|line| format!("--{line}")).collect();
        Self {
            network: Network::start_with(folder.path(), &flags),
            folder,
        }
    }

    /// `line` is a program and its arguments, separated by spaces.
    pub fn spawn(&self, namespace: &Namespace, name: &str, line: &str) -> Process {
        let mut words = line.split_whitespace();
        let mut command = namespace.command(tool(words.next().unwrap()));
        Process::spawn(name, command.args(words), self.folder.join(name))
    }

    pub fn serve(&self, namespace: &Namespace, flags: &str) -> Process {
        let mut command = ironwake(Path::new(env!("CARGO_BIN_EXE_ironwake")), namespace);
        command.arg("serve").args(flags.split(' '));
        command.arg("--assets-dir").arg(assets());
        command.arg("--data-dir").arg(self.folder.join("data"));
        let mut serve = Process::spawn("ironwake serve", &command, self.folder.join("serve"));
        wait_until("ironwake is ready", DEADLINE, || {
            serve.assert_running();
            serve.log().lines().any(|line| line.ends_with(" ready"))
        });
        serve
    }

    /// Powers a guest on and waits until iPXE has the script for that machine. Gives its console.
    pub fn boot(&self, firmware: Firmware) -> String {
        let name = format!("{firmware:?}");
        self.network.add_tap(&name);
        let number = firmware as u8 + 1;
        let line = format!(
            "{},netdev=net,mac=52:54:00:77:01:0{number},bootindex=1 \
             -netdev tap,id=net,ifname={name},script=no,downscript=no \
             -uuid {number}f3c2a10-5b7e-41e8-9c2d-fa7ae01bbe00 \
             -m 512 -nodefaults -display none -serial stdio",
            firmware.qemu()
        );
        let mut guest = self.spawn(&self.network.site, &name, &line);
        wait_until(&format!("{name} has its script"), DEADLINE, || {
            guest.assert_running();
            let console = guest.log();
            let fetched = |line: &str| line.contains(":8081/ipxe") && line.contains(" ok");
            console.lines().any(fetched).then_some(console)
        })
    }
}

/// The dnsmasq settings with this label in the manual, for the lab's addresses.
pub fn documented(label: &str) -> String {
    let manual = fs::read_to_string(repository().join("docs/network.md")).unwrap();
    let (_, rest) = manual.split_once(&format!("```ini {label}\n")).unwrap();
    let (settings, _) = rest.split_once("```").unwrap();
    settings.replace("192.0.2.10", "10.77.0.2")
}
