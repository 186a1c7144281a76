//! Answers `/ipxe`, from the index alone.

use std::net::IpAddr;

use ironwake_api::{Arch, BootFromDisk, Kind};
use ironwake_plan::access::ConfigPermit;
use ironwake_plan::boot::{self, Boot, Target};
use ironwake_plan::environment::{Files, Image, NEEDS_UEFI};
use ironwake_plan::history::Step;
use ironwake_plan::identity::{self, Marks};
use ironwake_plan::lifecycle::install;
use ironwake_plan::{Host, Netboot, World, config_url, environment};
use jiff::SignedDuration;

use super::script::Launch;
use super::{Refusal, Service};
use crate::assets::{State, read_cmdline};
use crate::timeline::Asker;
use crate::token::Grant;

/// What iPXE says of a machine. Any of it may be missing or wrong.
#[derive(Clone, Debug, Default)]
pub struct ScriptRequest {
    pub uuid: String,
    pub mac: String,
    pub serial: String,
    pub arch: String,
    /// `efi` or `pcbios`.
    pub platform: String,
    /// Set by the script that waits for an Environment, whose requests are one netboot.
    pub waiting: String,
}

impl ScriptRequest {
    /// The first of each name counts: old iPXE sends an `&` in a serial number as it is.
    pub fn of(query: &str) -> Self {
        const NAMES: [&str; 6] = ["uuid", "mac", "serial", "arch", "platform", "waiting"];
        let mut values = [const { None }; NAMES.len()];
        for (name, value) in form_urlencoded::parse(query.as_bytes()) {
            if let Some(position) = NAMES.iter().position(|known| *known == name) {
                values[position].get_or_insert_with(|| value.into_owned());
            }
        }
        let [uuid, mac, serial, arch, platform, waiting] = values.map(Option::unwrap_or_default);
        Self {
            uuid,
            mac,
            serial,
            arch,
            platform,
            waiting,
        }
    }

    pub(super) fn arch(&self, host: Option<&Host>) -> Arch {
        let name = match host {
            Some(known) if self.arch.is_empty() => &*known.server.spec.hardware.architecture,
            _ => &self.arch,
        };
        // iPXE for BIOS is a 32-bit build, whatever the processor.
        Arch::named(name).unwrap_or(Arch::Amd64)
    }
}

impl Service {
    pub fn script(&self, request: &ScriptRequest, address: IpAddr) -> Result<String, Refusal> {
        let view = self.cache.view();
        let world = view.world();
        let marks = Marks::new(&request.uuid, &request.mac, &request.serial);
        let server = identity::find(world.fleet, &marks);
        let asker = Asker {
            server: server.map(|server| &**server),
            mac: marks.boot_mac,
            address,
            at: world.now,
        };
        let note = |step, detail: &str| self.timeline.note_script(asker, step, detail);
        let note_agent = |host, reason| {
            let arch = request.arch(host).name();
            match self.files.agent(arch, "vmlinuz") {
                Some(_) => note(Step::AgentScript, reason),
                None => note(Step::NoAgentFiles, arch),
            }
        };
        let Some(server) = server else {
            let key = marks.uuid.map(|uuid| Kind::Server.named(&uuid.to_string()));
            if let Some(key) = key.filter(|key| world.fleet.malformed.contains_key(key)) {
                note(Step::DiskScript, "since its Server cannot be read");
                return Ok(self
                    .scripts
                    .disk(&format!("{key} cannot be read; booting from disk")));
            }
            note_agent(None, boot::UNKNOWN_MACHINE.reason);
            let message = format!("this machine {}", boot::UNKNOWN_MACHINE);
            return Ok(self.agent_script(world, request, &marks, None, &message));
        };
        let host = Host::for_netboot(world, server);
        let next = self.cache.with_presence(&host, |presence| {
            if !request.waiting.is_empty() {
                presence.netboots.pop_back();
            }
            let next = boot::next(world, &host, presence);
            presence.note(Netboot {
                at: world.now,
                mac: marks.boot_mac,
                address,
                target: next.target.clone(),
                has_foreign_config: false,
            });
            next
        });
        let message = format!("server {} {next}", host.name());
        if request.waiting.is_empty() {
            let mac = marks.boot_mac.map(tracing::field::display);
            tracing::info!(server = host.name(), mac, "{message}");
        }
        let Boot { target, reason } = next;
        if matches!(target, Target::Disk(_)) {
            note(Step::DiskScript, reason);
        }
        match target {
            Target::Agent => {
                note_agent(Some(&host), reason);
                Ok(self.agent_script(world, request, &marks, Some(&host), &message))
            }
            Target::Environment(name) => {
                let script = self.environment_script(world, request, &host, &name, &message);
                let script = script.inspect(|_| note(Step::EnvironmentScript, &name));
                Ok(script.unwrap_or_else(|obstacle| {
                    note(Step::WaitScript, &format!("Environment {name} {obstacle}"));
                    (self.scripts).wait(&format!("waiting: Environment {name} {obstacle}"))
                }))
            }
            Target::Disk(BootFromDisk::IpxeExit) => Ok(self.scripts.disk(&message)),
            Target::Disk(BootFromDisk::IpxeSanboot) => Ok(self.scripts.sanboot(&message)),
            Target::Disk(BootFromDisk::Http404) => Err(Refusal::NotFound(message)),
        }
    }

    fn agent_script(
        &self,
        world: World,
        request: &ScriptRequest,
        marks: &Marks,
        host: Option<&Host>,
        message: &str,
    ) -> String {
        let arch = request.arch(host).name();
        if self.files.agent(arch, "vmlinuz").is_none() {
            let fault = format!("there is no agent for {arch}; run `ironwake assets` and restart");
            tracing::warn!("{fault}");
            return self.scripts.disk(&fault);
        }
        // Boots are told apart by their times, so those must rise even if the clock is set back.
        let last = host.and_then(|host| host.record().agent.as_ref());
        let next =
            last.and_then(|boot| boot.booted.checked_add(SignedDuration::from_millis(1)).ok());
        let grant = Grant::Register {
            uuid: marks.uuid.map(|uuid| uuid.to_string()).unwrap_or_default(),
            mac: marks
                .boot_mac
                .map(|mac| mac.to_string())
                .unwrap_or_default(),
            uid: host.map(|host| host.record().uid.clone()),
            booted: next.map_or(world.now, |next| next.max(world.now)),
        };
        let token = self.signer.sign(&grant, world.now);
        self.scripts.agent(message, arch, marks.boot_mac, &token)
    }

    /// The error is what the machine waits for, as the rest of a sentence about the Environment.
    fn environment_script(
        &self,
        world: World,
        request: &ScriptRequest,
        host: &Host,
        name: &str,
        message: &str,
    ) -> Result<String, String> {
        let environment = environment::named(world.fleet, name).ok_or("does not exist")?;
        let arch = request.arch(Some(host));
        let image = environment::image(&environment.spec, arch)?;
        if matches!(image.files, Files::Uki(_)) && request.platform == "pcbios" {
            return Err(NEEDS_UEFI.to_owned());
        }
        let mut args = image.args(&self.ready_cmdline(&image)?);
        let is_uki = matches!(image.files, Files::Uki(_));
        // A UKI that is given no arguments keeps its own.
        let takes_args = !(is_uki && args.is_empty());
        let stamp = install::stamp_arg(host, &args).filter(|_| takes_args);
        let is_stamped = stamp.is_some();
        args.extend(boot::install_guard(host, &args).filter(|_| takes_args));
        args.extend(stamp);
        if !is_uki && config_url::is_foreign(&args, &self.scripts.base) {
            self.cache.with_presence(host, |presence| {
                (presence.netboots.back_mut().into_iter())
                    .for_each(|netboot| netboot.has_foreign_config = true);
            });
        }
        let server = host.name().to_owned();
        let grant = ConfigPermit::of(host).map(|permit| Grant::Config {
            server,
            permit,
            is_stamped,
        });
        let token = grant.map(|grant| self.signer.sign(&grant, world.now));
        let launch = Launch {
            environment: &environment,
            arch,
            files: &image.files,
            args,
        };
        Ok((self.scripts).environment(message, launch, host.name(), token.as_deref()))
    }

    /// The arguments that come with the image, if any do, once all its files are here.
    pub(super) fn ready_cmdline(&self, image: &Image) -> Result<String, String> {
        let (downloads, files) = (&self.downloads, image.files.named());
        files.iter().for_each(|(_, asset)| downloads.want(asset));
        let mut cmdline = String::new();
        for (name, asset) in files {
            match downloads.state(asset) {
                State::Ready(path) if image.cmdline() == Some(asset) => {
                    cmdline = read_cmdline(&path, matches!(image.files, Files::Uki(_)))
                        .map_err(|error| format!("has a {name} that cannot be read: {error}"))?;
                }
                State::Ready(_) => {}
                State::Failed(why) => return Err(why),
                State::Fetching(progress) => {
                    return Err(format!("is downloading {name}: {progress}"));
                }
                State::Idle => return Err(format!("has yet to download {name}")),
            }
        }
        Ok(cmdline)
    }
}
