//! The files and kernel arguments with which one machine starts Talos, by kexec or by a netboot.

use std::sync::Arc;

use ironwake_api::{Arch, Environment, Way};
use ironwake_plan::access::ConfigPermit;
use ironwake_plan::config_url::{self, Channel};
use ironwake_plan::environment::{Files, Image};
use ironwake_plan::lifecycle::install;
use ironwake_plan::lifecycle::telemetry::Node;
use ironwake_plan::{Host, World, boot, environment};
use ironwake_wire::{BootFile, CONFIG_FILE};

use super::script::safe_words;
use super::tls::EARLY_ARG;
use super::{Service, oauth};
use crate::assets::{State, read_cmdline};
use crate::token::Grant;

/// Linux cuts off a longer command line, on amd64 and on arm64.
const LONGEST_CMDLINE: usize = 2047;

/// An Environment for one architecture, all of whose files are here.
pub struct Launch {
    pub environment: Arc<Environment>,
    pub is_uki: bool,
    /// The kernel and the initramfs, or the UKI.
    pub files: Vec<BootFile>,
    /// The image's and the Environment's. None means that a UKI keeps its own.
    pub args: Vec<String>,
}

/// The paths of the files that a machine loads.
pub fn paths(environment: &Environment, arch: Arch, files: &Files) -> Vec<String> {
    let folder = match environment.spec.talos {
        Some(_) => format!("/env/{}/{arch}", environment.name()),
        None => format!("/env/{}", environment.name()),
    };
    let names: &[&str] = match files {
        Files::Linux { .. } => &[environment::KERNEL, environment::INITRAMFS],
        Files::Uki(_) => &[environment::UKI],
    };
    names
        .iter()
        .map(|name| format!("{folder}/{name}"))
        .collect()
}

impl Service {
    /// The error is what the machine waits for, as the rest of a sentence about the Environment.
    pub(super) fn launch(&self, world: World, name: &str, arch: Arch) -> Result<Launch, String> {
        let environment = environment::named(world.fleet, name).ok_or("does not exist")?;
        let image = environment::image(&environment.spec, arch)?;
        let (checksums, cmdline) = self.downloaded(&image)?;
        let files = paths(&environment, arch, &image.files)
            .into_iter()
            .zip(checksums);
        Ok(Launch {
            is_uki: matches!(image.files, Files::Uki(_)),
            files: (files.map(|(path, sha512)| BootFile { path, sha512 })).collect(),
            args: image.args(&cmdline),
            environment,
        })
    }

    /// Each file's checksum, and the arguments that come with the image, if any do.
    fn downloaded(&self, image: &Image) -> Result<(Vec<String>, String), String> {
        let (downloads, files) = (&self.downloads, image.files.named());
        files.iter().for_each(|(_, asset)| downloads.want(asset));
        let (mut checksums, mut cmdline) = (Vec::new(), String::new());
        for (name, asset) in files {
            let (path, sha512) = match downloads.state(asset) {
                State::Ready { path, sha512 } => (path, sha512),
                State::Failed(why) => return Err(why),
                State::Fetching(progress) => {
                    return Err(format!("is downloading {name}: {progress}"));
                }
                State::Idle => return Err(format!("has yet to download {name}")),
            };
            checksums.push(sha512);
            if image.cmdline() == Some(asset) {
                cmdline = read_cmdline(&path, matches!(image.files, Files::Uki(_)))
                    .map_err(|error| format!("has a {name} that cannot be read: {error}"))?;
            }
        }
        Ok((checksums, cmdline))
    }

    /// Talos's whole command line. `embedded` is the fingerprint of a config that goes with it. The
    /// error reads as that of [`Self::launch`].
    pub(super) fn cmdline(
        &self,
        world: World,
        host: &Host,
        launch: &Launch,
        way: Way,
        embedded: Option<&str>,
    ) -> Result<String, String> {
        // Arguments would replace a UKI's own, wherever Secure Boot does not forbid that.
        if launch.is_uki && launch.args.is_empty() {
            return Ok(String::new());
        }
        let (server, base, mut args) = (host.name(), &self.scripts.base, launch.args.clone());
        let stamp = install::stamp_arg(host, &args);
        let grant = ConfigPermit::of(host).map(|permit| Grant::Config {
            server: server.to_owned(),
            permit,
            is_stamped: stamp.is_some(),
            embedded: embedded.map(str::to_owned),
        });
        let token = grant.map(|grant| self.signer.sign(&grant, world.now));
        let query = (token.iter()).fold(format!("uuid={server}"), |query, token| {
            format!("{query}&token={token}")
        });
        args.extend(boot::install_guard(host, &args));
        args.extend(stamp);
        let channel = config_url::channel(world.policy, &launch.environment.spec, way);
        if channel != Channel::Own {
            args.retain(|arg| !arg.starts_with(config_url::ARG));
        }
        let download =
            |base: &str| format!("{}{base}{}?{query}", config_url::ARG, config_url::PATH);
        match channel {
            Channel::Own => {}
            Channel::Http => args.push(download(base)),
            Channel::Https => {
                let own = args.iter().position(|arg| arg.starts_with(EARLY_ARG));
                args.insert(own.unwrap_or(args.len()), self.tls.early_arg(own.is_some()));
                args.push(download(&self.scripts.tls_base()));
            }
            Channel::Embedded => {
                args.retain(|arg| !arg.starts_with(oauth::ARGS));
                args.push(format!("{}file://{CONFIG_FILE}", config_url::ARG));
                args.extend(oauth::args(base, &token.unwrap_or_default()));
            }
        }
        if let Some(destinations) = &self.scripts.destinations {
            let node = Node {
                server,
                base,
                args: &args,
            };
            let added = destinations.borrow().kernel_args(node);
            args.extend(added);
        }
        let line = Vec::from_iter(args.iter().flat_map(|arg| safe_words(arg))).join(" ");
        // A boot script adds `initrd=initramfs`.
        match (line.len() + 32).checked_sub(LONGEST_CMDLINE) {
            Some(excess @ 1..) => Err(format!(
                "has kernel arguments that, with Ironwake's, are {excess} characters more than \
                 Linux takes; shorten them"
            )),
            _ => Ok(line),
        }
    }

    /// What the schematic of a UKI needs, so that Talos downloads its config over TLS.
    pub fn uki_args(&self) -> String {
        let url = [self.scripts.tls_base().as_str(), config_url::PATH].concat();
        format!(
            "{}{url}?uuid=${{uuid}}\n{}\n",
            config_url::ARG,
            self.tls.early_arg(false)
        )
    }
}
