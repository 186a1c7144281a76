//! Fills in the iPXE scripts of `ipxe/`.

use ironwake_agent::wire::{ARG_MAC, ARG_TOKEN, ARG_URL};

use crate::api::{Environment, Mac};
use crate::plan::environment::fixes_config_url;
use crate::text::one_line;

const BOOT: &str = include_str!("../../ipxe/boot.ipxe");
const AUTOEXEC: &str = include_str!("../../ipxe/autoexec.ipxe");
const EXIT: &str = include_str!("../../ipxe/exit.ipxe");
const KERNEL: &str = include_str!("../../ipxe/kernel.ipxe");
const WAIT: &str = include_str!("../../ipxe/wait.ipxe");

/// `netX` is the NIC that booted. A bare `mac` is that of the first NIC.
const QUERY: &str = "uuid=${uuid}&mac=${netX/mac:hexhyp}&domain=${domain:uristring}\
    &hostname=${hostname:uristring}&serial=${serial:uristring}&arch=${buildarch}";

#[derive(Clone, Debug)]
pub struct Scripts {
    /// Where machines find HTTP, such as `http://192.0.2.1:8081`.
    pub base: String,
    pub extra_agent_args: String,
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
        environment: &Environment,
        server: &str,
        token: Option<&str>,
    ) -> String {
        let (base, name) = (&self.base, environment.name());
        let mut args = environment.spec.kernel.args.clone();
        if !fixes_config_url(environment) {
            let token = token
                .map(|token| format!("&token={token}"))
                .unwrap_or_default();
            args.push(format!(
                "talos.config={base}/configdata?uuid={server}{token}"
            ));
        }
        let files = ["vmlinuz", "initramfs.xz"].map(|file| format!("{base}/env/{name}/{file}"));
        self.kernel(message, files, &args)
    }

    fn kernel(&self, message: &str, [kernel, initramfs]: [String; 2], args: &[String]) -> String {
        // Sidero's Environments name its own initramfs, and the kernel fails on a name it lacks.
        let args: Vec<&str> = (args.iter().flat_map(|arg| arg.split_whitespace()))
            .filter(|arg| !arg.starts_with("initrd="))
            .collect();
        let body = (self.fill(KERNEL))
            .replace("@KERNEL@", &kernel)
            .replace("@INITRAMFS@", &initramfs)
            .replace("@ARGS@", &one_line(&args.join(" ")));
        announced(message, &body)
    }

    fn fill(&self, template: &str) -> String {
        (template.replace("@EXIT@\n", EXIT))
            .replace("@ASK@", &format!("@BASE@/ipxe?{QUERY}"))
            .replace("@BASE@", &self.base)
    }
}

/// A message can quote a file name or a server's answer, so whatever iPXE would act on is dropped.
fn announced(message: &str, body: &str) -> String {
    let is_plain = |c: &char| c.is_ascii_alphanumeric() || " .,:/_-=()".contains(*c);
    let message: String = message.chars().filter(is_plain).collect();
    format!("#!ipxe\necho Ironwake: {message}\n{body}")
}
