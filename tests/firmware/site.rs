//! A network with `ironwake serve` on it, and diskless guests that boot from it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use ironwake_lab::netboot::NO_TIMER_CHECK;
use ironwake_lab::netboot::{Network, assets, ironwake};
use ironwake_lab::start_serve;
use ironwake_lab::{Namespace, Process, Scratch, repository, run, tool, wait_until};

pub const DEADLINE: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, Debug)]
pub enum Firmware {
    /// SeaBIOS, with iPXE as the NIC's option ROM.
    BiosRom,
    /// OVMF, with iPXE as the NIC's option ROM.
    UefiRom,
    UefiPxe,
    UefiHttp,
    Arm64,
    /// OVMF's own PXE, trusting only the test key of Debian's ovmf package.
    SecureBoot,
}

impl Firmware {
    /// That of the guest with this firmware, and so the name of its Server.
    pub fn uuid(self) -> String {
        format!("{}f3c2a10-5b7e-41e8-9c2d-fa7ae01bbe00", self as u8 + 1)
    }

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
            Self::SecureBoot => format!(
                "{x86},smm=on -global driver=cfi.pflash01,property=secure,value=on \
                 {flash}/OVMF/OVMF_CODE_4M.snakeoil.fd {flash}/OVMF/OVMF_VARS_4M.snakeoil.fd \
                 {no_v6} {nic},romfile="
            ),
            Self::Arm64 => format!(
                "qemu-system-aarch64 -machine virt -cpu cortex-a57 \
                 {flash}/AAVMF/AAVMF_CODE.fd {flash}/AAVMF/AAVMF_VARS.fd {nic},romfile="
            ),
        }
    }
}

pub struct Site {
    pub network: Network,
    pub folder: Scratch,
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
        self.start(name, command.args(words))
    }

    /// The log holds nothing of an earlier run.
    fn start(&self, name: &str, command: &Command) -> Process {
        Process::spawn(name, command, self.folder.write(name, ""))
    }

    /// Runs a script in the site's folder, and gives its output.
    pub fn shell(&self, script: &str) -> String {
        let mut sh = Command::new(tool("sh"));
        run(sh.args(["-ec", script]).current_dir(self.folder.path())).success()
    }

    /// A copy of the assets folder, for a test that changes it.
    pub fn own_assets(&self) -> PathBuf {
        self.shell(&format!("cp -RL '{}' assets", assets().display()));
        self.folder.join("assets")
    }

    /// The program, on this site's store.
    pub fn ironwake(&self, namespace: &Namespace, args: &[&str]) -> Command {
        let mut command = ironwake(Path::new(env!("CARGO_BIN_EXE_ironwake")), namespace);
        command.args(args);
        command.arg("--data-dir").arg(self.folder.join("data"));
        command
    }

    pub fn serve(&self, namespace: &Namespace, flags: &str) -> Process {
        self.serve_from(namespace, flags, &assets())
    }

    /// `--extra-agent-kernel-args` must be the last of the flags.
    pub fn serve_from(&self, namespace: &Namespace, flags: &str, assets: &Path) -> Process {
        let mut command = self.ironwake(namespace, &["serve"]);
        let option = " --extra-agent-kernel-args=";
        let (flags, own_args) = flags.split_once(option).unwrap_or((flags, ""));
        command
            .args(flags.split(' '))
            .arg(format!("{}{NO_TIMER_CHECK} {own_args}", option.trim()))
            .arg("--assets-dir")
            .arg(assets);
        for folder in [self.folder.path(), &repository().join("target/lab")] {
            command.arg("--allow-files").arg(folder);
        }
        start_serve(&command, self.folder.write("serve", ""))
    }

    /// Starts a guest, with more options for QEMU. Its log is its console.
    pub fn power_on(&self, firmware: Firmware, options: &str) -> Process {
        let name = format!("{firmware:?}");
        if !self.folder.join(&name).exists() {
            self.network.add_tap(&name);
        }
        let number = firmware as u8 + 1;
        let line = format!(
            "{},netdev=net,mac=52:54:00:77:01:0{number},bootindex=1 \
             -netdev tap,id=net,ifname={name},script=no,downscript=no \
             -uuid {} -m 512 -nodefaults -display none -serial stdio {options}",
            firmware.qemu(),
            firmware.uuid()
        );
        self.spawn(&self.network.site, &name, &line)
    }

    /// Powers a guest on and waits until iPXE has the script for that machine. Gives its console.
    pub fn boot(&self, firmware: Firmware) -> String {
        let mut guest = self.power_on(firmware, "");
        wait_until(&format!("{firmware:?} has its script"), DEADLINE, || {
            guest.assert_running();
            let console = guest.log();
            let fetched = |line: &str| line.contains(":8081/ipxe") && line.contains(" ok");
            console.lines().any(fetched).then_some(console)
        })
    }
}

/// Waits until a guest's console has `text`, and gives the console.
#[track_caller]
pub fn wait_for_console(guest: &mut Process, text: &str) -> String {
    wait_until(&format!("the console says {text:?}"), DEADLINE, || {
        guest.assert_running();
        let console = guest.log();
        let fatal = ["installer: failed", "Kernel panic"];
        assert!(!fatal.iter().any(|words| console.contains(words)));
        console.contains(text).then_some(console)
    })
}

/// The dnsmasq settings with this label in the manual, for the lab's addresses.
pub fn documented(label: &str) -> String {
    let manual = fs::read_to_string(repository().join("docs/network.md")).unwrap();
    let (_, rest) = manual.split_once(&format!("```ini {label}\n")).unwrap();
    let (settings, _) = rest.split_once("```").unwrap();
    settings.replace("192.0.2.10", "10.77.0.2")
}
