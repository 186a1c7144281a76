//! Fills in the iPXE scripts of `ipxe/`.

use ironwake_agent::wire::{ARG_MAC, ARG_TOKEN, ARG_URL};
use tokio::sync::watch;

use crate::api::{Arch, Environment, Mac};
use crate::plan::environment::{self, Files, names_config_url};
use crate::plan::events::{Destinations, Node};
use crate::text::one_line;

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
        self.fill(BOOT)
    }

    pub fn autoexec(&self) -> String {
        self.fill(AUTOEXEC)
    }

    pub fn disk(&self, message: &str) -> String {
        announced(message, EXIT)
    }

    pub fn sanboot(&self, message: &str) -> String {
        announced(
            message,
            &format!("sanboot --no-describe --drive 0x80 ||\n{EXIT}"),
        )
    }

    pub fn wait(&self, message: &str) -> String {
        announced(message, &self.fill(WAIT))
    }

    pub fn agent(&self, message: &str, arch: &str, mac: Option<Mac>, token: &str) -> String {
        let base = &self.base;
        let serial = if arch == "arm64" { "ttyAMA0" } else { "ttyS0" };
        let mut args = vec![
            format!("console=tty0 console={serial},115200 loglevel=4 panic=10"),
            // A tmpfs may take half of the memory, which under UEFI in 256 MB is too little.
            "rootfstype=ramfs".to_owned(),
            format!("{ARG_URL}={base} {ARG_TOKEN}={token}"),
        ];
        args.extend(mac.map(|mac| format!("{ARG_MAC}={mac}")));
        args.push(self.extra_agent_args.clone());
        let files = ["vmlinuz", "initramfs"].map(|file| format!("{base}/agent/{arch}/{file}"));
        self.kernel(message, files, &args)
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
        let url = |file| format!("{folder}/{file}");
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
        match launch.files {
            Files::Linux { .. } => self.kernel(
                message,
                [environment::KERNEL, environment::INITRAMFS].map(url),
                &args,
            ),
            Files::Uki(_) => {
                let body = self.fill(UKI).replace("@KERNEL@", &url(environment::UKI));
                announced(message, &with_args(&body, &args))
            }
        }
    }

    fn kernel(&self, message: &str, [kernel, initramfs]: [String; 2], args: &[String]) -> String {
        let body = (self.fill(KERNEL))
            .replace("@KERNEL@", &kernel)
            .replace("@INITRAMFS@", &initramfs);
        announced(message, &with_args(&body, args))
    }

    fn fill(&self, template: &str) -> String {
        (template.replace("@AGAIN@\n", AGAIN))
            .replace("@RETRY@\n", RETRY)
            .replace("@EXIT@\n", EXIT)
            .replace("@ASK@", &format!("@BASE@/ipxe?{QUERY}"))
            .replace("@BASE@", &self.base)
    }
}

/// iPXE finds the end of a command before it expands `${...}`, so only whole words can end one.
fn with_args(body: &str, args: &[String]) -> String {
    let ends_command = |word: &str| matches!(word, "||" | "&&" | ";") || word.starts_with('#');
    let line = one_line(&args.join(" "));
    let words: Vec<&str> = (line.split_whitespace())
        // Sidero's Environments name its own initramfs, and the kernel fails on a name it lacks.
        .filter(|word| !word.starts_with("initrd=") && !ends_command(word))
        .collect();
    body.replace("@ARGS@", &words.join(" "))
}

/// A message can quote a file name or a server's answer, so whatever iPXE would act on is dropped.
fn announced(message: &str, body: &str) -> String {
    let is_plain = |c: &char| c.is_ascii_alphanumeric() || " .,:/_-=()%'".contains(*c);
    let message: String = message.chars().filter(is_plain).collect();
    format!("#!ipxe\necho Ironwake: {message}\n{body}")
}
