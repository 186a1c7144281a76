//! Answers `/ipxe`, from the index alone.

use std::sync::Arc;

use ironwake_api::{Arch, BootFromDisk, Kind, Server, Way};
use ironwake_plan::boot::{self, Boot, Target};
use ironwake_plan::environment::NEEDS_UEFI;
use ironwake_plan::history::Step;
use ironwake_plan::identity::{self, Marks};
use ironwake_plan::{Host, Netboot, Peer, World, environment};
use jiff::SignedDuration;

use super::script::AgentLaunch;
use super::{Refusal, Service, launch};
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
    pub fn script(&self, request: &ScriptRequest, peer: Peer) -> Result<String, Refusal> {
        let view = self.cache.view();
        let world = view.world();
        let marks = Marks::new(&request.uuid, &request.mac, &request.serial);
        let server =
            identity::find(world.fleet, &marks).or_else(|| self.refused_as(world, &marks, peer));
        let host = server.map(|server| Host::for_netboot(world, server));
        // A stranger's requests must not pass for the machine's own netboots.
        let is_stranger = host.as_ref().is_some_and(|host| peer.is_stranger_to(host));
        let asker = Asker {
            server: server.map(|server| &**server).filter(|_| !is_stranger),
            mac: if is_stranger {
                peer.mac
            } else {
                marks.boot_mac
            },
            address: peer.address,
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
        let Some(host) = &host else {
            let key = marks.uuid.map(|uuid| Kind::Server.named(&uuid.to_string()));
            if let Some(key) = key.filter(|key| world.fleet.malformed.contains_key(key)) {
                note(Step::DiskScript, "since its Server cannot be read");
                return Ok(self
                    .scripts
                    .disk(&format!("{key} cannot be read; booting from disk")));
            }
            note_agent(None, boot::UNKNOWN_MACHINE.reason);
            let message = format!("this machine {}", boot::UNKNOWN_MACHINE);
            return Ok(self.agent_script(world, request, (&marks, peer), None, &message));
        };
        let next = self.cache.with_presence(host, |presence| {
            if !request.waiting.is_empty() && !is_stranger {
                presence.netboots.pop_back();
            }
            let next = boot::for_peer(world, host, presence, peer);
            if !is_stranger {
                presence.note(Netboot {
                    at: world.now,
                    mac: marks.boot_mac,
                    address: peer.address,
                    target: next.target.clone(),
                });
            }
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
                note_agent(Some(host), reason);
                Ok(self.agent_script(world, request, (&marks, peer), Some(host), &message))
            }
            Target::Environment(name) => {
                let script = self.environment_script(world, request, host, &name, &message);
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

    /// A node with a new NIC is found only by its agent's report. Once that is refused, the node must
    /// still reach its disk.
    fn refused_as<'a>(
        &self,
        world: World<'a>,
        marks: &Marks,
        peer: Peer,
    ) -> Option<&'a Arc<Server>> {
        identity::named_by(world.fleet, marks.uuid?).filter(|server| {
            let host = Host::for_netboot(world, server);
            boot::is_refused(world, &host, &self.cache.presence(&host), peer)
        })
    }

    fn agent_script(
        &self,
        world: World,
        request: &ScriptRequest,
        (marks, peer): (&Marks, Peer),
        host: Option<&Host>,
        message: &str,
    ) -> String {
        let arch = request.arch(host);
        if self.files.agent(arch.name(), "vmlinuz").is_none() {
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
            address: peer.address,
        };
        let prefetch = boot::likely_environment(world, host).and_then(|likely| {
            let files = environment::image(&likely.spec, arch).ok()?.files;
            Some(launch::paths(&likely, arch, &files))
        });
        let settings = match host {
            Some(host) => host.settings(world),
            None => world.classes.settings(&Server::default(), None, None),
        };
        let launch = AgentLaunch {
            arch: arch.name(),
            mac: marks.boot_mac,
            key: self.tls.key,
            token: &self.signer.sign(&grant, world.now),
            prefetch: &prefetch.unwrap_or_default(),
            args: &settings.agent_kernel_args,
        };
        self.scripts.agent(message, launch)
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
        let launch = self.launch(world, name, request.arch(Some(host)))?;
        if launch.is_uki && request.platform == "pcbios" {
            return Err(NEEDS_UEFI.to_owned());
        }
        let args = self.cmdline(world, host, &launch, Way::Netboot, None)?;
        Ok(self.scripts.environment(message, &launch, &args))
    }
}
