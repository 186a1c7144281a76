//! Fills in the iPXE scripts of `ipxe/`.

use ironwake_api::{Arch, Environment, Mac};
use ironwake_plan::environment::{self, Files, names_config_url};
use ironwake_plan::lifecycle::telemetry::{Destinations, Node};
use ironwake_wire::{ARG_MAC, ARG_TOKEN, ARG_URL};
use tokio::sync::watch;

const BOOT: &str = include_str!("../../ipxe/boot.ipxe");
const AUTOEXEC: &str = include_str!("../../ipxe/autoexec.ipxe");
const EXIT: &str = include_str!("../../ipxe/exit.ipxe");
const KERNEL: &str = include_str!("../../ipxe/kernel.ipxe");
const UKI: &str = include_str!("../../ipxe/uki.ipxe");
const AGAIN: &str = include_str!("../../ipxe/again.ipxe");
const RETRY: &str = include_str!("../../ipxe/retry.ipxe");
const WAIT: &str = include_str!("../../ipxe/wait.ipxe");

/// `netX` is the NIC that booted. A bare `mac` is that of the first NIC. Free text goes last, so
/// that it cannot stand in for another field.
const QUERY: &str = "uuid=${uuid}&mac=${netX/mac:hexhyp}&arch=${buildarch}&platform=${platform}\
    &serial=${serial:uristring}&domain=${domain:uristring}&hostname=${hostname:uristring}";

/// What the templates that load a kernel name.
#[derive(Clone, Copy, Default)]
struct Kernel<'a> {
    /// The URL above both files.
    folder: &'a str,
    image: &'a str,
    initramfs: &'a str,
    args: &'a str,
}

/// An Environment, as one machine boots it.
pub struct Launch<'a> {
    pub environment: &'a Environment,
    pub arch: Arch,
    pub files: &'a Files,
    pub args: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Scripts {
    /// Where machines find HTTP, such as `http://192.0.2.1:8081`.
    pub base: String,
    pub extra_agent_args: String,
    /// Where Talos is told to report, if anywhere.
    pub destinations: Option<watch::Receiver<Destinations>>,
}

impl Scripts {
    pub fn boot(&self) -> String {
        self.filled(String::new(), BOOT, Kernel::default())
    }

    pub fn autoexec(&self) -> String {
        self.filled(String::new(), AUTOEXEC, Kernel::default())
    }

    pub fn disk(&self, message: &str) -> String {
        announcement(message) + EXIT
    }

    pub fn sanboot(&self, message: &str) -> String {
        announcement(message) + "sanboot --no-describe --drive 0x80 ||\n" + EXIT
    }

    pub fn wait(&self, message: &str) -> String {
        self.filled(announcement(message), WAIT, Kernel::default())
    }

    pub fn agent(&self, message: &str, arch: &str, mac: Option<Mac>, token: &str) -> String {
        let base = self.base.as_str();
        let serial = if arch == "arm64" { "ttyAMA0" } else { "ttyS0" };
        // ramfs, since a tmpfs may take half of the memory, which under UEFI in 256 MB is too little.
        let mut args = format!(
            "console=tty0 console={serial},115200 loglevel=4 panic=10 rootfstype=ramfs \
             {ARG_URL}={base} {ARG_TOKEN}={token}"
        );
        args.extend(mac.map(|mac| format!(" {ARG_MAC}={mac}")));
        args.extend(safe_words(&self.extra_agent_args).flat_map(|word| [" ", word]));
        let kernel = Kernel {
            folder: &format!("{base}/agent/{arch}"),
            image: "vmlinuz",
            initramfs: "initramfs",
            args: &args,
        };
        self.filled(announcement(message), KERNEL, kernel)
    }

    pub fn environment(
        &self,
        message: &str,
        launch: Launch,
        server: &str,
        token: Option<&str>,
    ) -> String {
        let (base, name, spec) = (
            &self.base,
            launch.environment.name(),
            &launch.environment.spec,
        );
        let folder = match spec.talos {
            Some(_) => format!("{base}/env/{name}/{}", launch.arch),
            None => format!("{base}/env/{name}"),
        };
        let mut args = launch.args;
        // Arguments would replace a UKI's own, wherever Secure Boot does not forbid that.
        let keeps_own = matches!(launch.files, Files::Uki(_)) && args.is_empty();
        if !keeps_own && !names_config_url(spec) {
            let token = token
                .map(|token| format!("&token={token}"))
                .unwrap_or_default();
            args.push(format!(
                "talos.config={base}/configdata?uuid={server}{token}"
            ));
        }
        if let Some(destinations) = self.destinations.as_ref().filter(|_| !keeps_own) {
            let added = destinations.borrow().kernel_args(Node {
                server,
                base,
                args: &args,
            });
            args.extend(added);
        }
        let (template, image) = match launch.files {
            Files::Linux { .. } => (KERNEL, environment::KERNEL),
            Files::Uki(_) => (UKI, environment::UKI),
        };
        let words: Vec<&str> = args.iter().flat_map(|arg| safe_words(arg)).collect();
        let kernel = Kernel {
            folder: &folder,
            image,
            initramfs: environment::INITRAMFS,
            args: &words.join(" "),
        };
        self.filled(announcement(message), template, kernel)
    }

    fn filled(&self, mut script: String, template: &str, kernel: Kernel) -> String {
        self.fill(&mut script, template, kernel);
        script
    }

    /// In a template, every other piece between two `@` is a name.
    fn fill(&self, script: &mut String, template: &str, kernel: Kernel) {
        let mut pieces = template.split('@');
        while let Some(text) = pieces.next() {
            script.push_str(text);
            match pieces.next().unwrap_or_default() {
                // The line's end follows the name.
                "AGAIN" => self.fill(script, AGAIN.trim_end(), kernel),
                "RETRY" => self.fill(script, RETRY.trim_end(), kernel),
                "EXIT" => script.push_str(EXIT.trim_end()),
                "BASE" => script.push_str(&self.base),
                "ASK" => script.extend([&self.base, "/ipxe?", QUERY]),
                "KERNEL" => script.extend([kernel.folder, "/", kernel.image]),
                "INITRAMFS" => script.extend([kernel.folder, "/", kernel.initramfs]),
                "ARGS" => script.push_str(kernel.args),
                other => debug_assert_eq!(other, ""),
            }
        }
    }
}

/// iPXE finds the end of a command before it expands `${...}`, so only whole words can end one.
fn safe_words(args: &str) -> impl Iterator<Item = &str> {
    let ends_command = |word: &str| matches!(word, "||" | "&&" | ";") || word.starts_with('#');
    (args.split(|c: char| c.is_whitespace() || c.is_control()))
        // Sidero's Environments name its own initramfs, and the kernel fails on a name it lacks.
        .filter(move |word| !word.is_empty() && !word.starts_with("initrd=") && !ends_command(word))
}

/// A message can quote a file name or a server's answer, so whatever iPXE would act on is dropped.
fn announcement(message: &str) -> String {
    let is_plain = |c: &char| c.is_ascii_alphanumeric() || " .,:/_-=()%'".contains(*c);
    let plain = String::from_iter(message.chars().filter(is_plain));
    format!("#!ipxe\necho Ironwake: {plain}\n")
}
