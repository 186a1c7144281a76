//! Fills in the iPXE scripts of `ipxe/`.

use ironwake_api::Mac;
use ironwake_plan::lifecycle::telemetry::Destinations;
use ironwake_wire::tls::ServerKey;
use ironwake_wire::{ARG_KEY, ARG_MAC, ARG_PREFETCH, ARG_TOKEN, ARG_URL};
use tokio::sync::watch;

use super::launch::Launch;

const BOOT: &str = include_str!("../../ipxe/boot.ipxe");
const AUTOEXEC: &str = include_str!("../../ipxe/autoexec.ipxe");
const EXIT: &str = include_str!("../../ipxe/exit.ipxe");
const KERNEL: &str = include_str!("../../ipxe/kernel.ipxe");
const UKI: &str = include_str!("../../ipxe/uki.ipxe");
const AGAIN: &str = include_str!("../../ipxe/again.ipxe");
const RETRY: &str = include_str!("../../ipxe/retry.ipxe");
const WAIT: &str = include_str!("../../ipxe/wait.ipxe");

/// `netX` is the NIC that booted. A bare `mac` is that of the first NIC. The serial number is left
/// out, since a machine proves itself by that and this request can be overheard.
const QUERY: &str = "uuid=${uuid}&mac=${netX/mac:hexhyp}&arch=${buildarch}&platform=${platform}";

/// What the templates that load a kernel name.
#[derive(Clone, Copy, Default)]
struct Kernel<'a> {
    /// Both are paths.
    image: &'a str,
    initramfs: &'a str,
    args: &'a str,
}

/// What one boot of the agent is told.
pub struct AgentLaunch<'a> {
    pub arch: &'a str,
    pub mac: Option<Mac>,
    pub key: ServerKey,
    pub token: &'a str,
    /// The paths of files that it may as well download at once.
    pub prefetch: &'a [String],
    /// Those of its classes and its Server.
    pub args: &'a [String],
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

    /// The same port as [`Self::base`].
    pub fn tls_base(&self) -> String {
        self.base.replacen("http", "https", 1)
    }

    pub fn agent(&self, message: &str, launch: AgentLaunch) -> String {
        let AgentLaunch {
            arch, key, token, ..
        } = launch;
        let given = [&self.extra_agent_args].into_iter().chain(launch.args);
        let given = Vec::from_iter(given.flat_map(|args| safe_words(args)));
        let serial = if arch == "arm64" {
            "console=ttyAMA"
        } else {
            "console=ttyS"
        };
        // ramfs, since a tmpfs may take half of the memory, which under UEFI in 256 MB is too little.
        let mut args = format!(
            "loglevel=4 panic=10 rootfstype=ramfs {ARG_URL}={} {ARG_KEY}={key} {ARG_TOKEN}={token}",
            self.tls_base()
        );
        args.extend(launch.mac.map(|mac| format!(" {ARG_MAC}={mac}")));
        if !launch.prefetch.is_empty() {
            args += &format!(" {ARG_PREFETCH}={}", launch.prefetch.join(","));
        }
        args += " console=tty0";
        // Linux takes only the first console of each kind.
        if !given.iter().any(|arg| arg.starts_with(serial)) {
            args += &format!(" {serial}0,115200");
        }
        args.extend(given.into_iter().flat_map(|word| [" ", word]));
        let kernel = Kernel {
            image: &format!("/agent/{arch}/vmlinuz"),
            initramfs: &format!("/agent/{arch}/initramfs"),
            args: &args,
        };
        self.filled(announcement(message), KERNEL, kernel)
    }

    pub fn environment(&self, message: &str, launch: &Launch, args: &str) -> String {
        let mut paths = launch.files.iter().map(|file| file.path.as_str());
        let kernel = Kernel {
            image: paths.next().unwrap_or_default(),
            initramfs: paths.next().unwrap_or_default(),
            args,
        };
        let template = if launch.is_uki { UKI } else { KERNEL };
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
                "KERNEL" => script.extend([&self.base, kernel.image]),
                "INITRAMFS" => script.extend([&self.base, kernel.initramfs]),
                "ARGS" => script.push_str(kernel.args),
                other => debug_assert_eq!(other, ""),
            }
        }
    }
}

/// iPXE finds the end of a command before it expands `${...}`, so only whole words can end one.
pub fn safe_words(args: &str) -> impl Iterator<Item = &str> {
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
