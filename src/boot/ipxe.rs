//! Answers `/ipxe`, from the index alone.

use std::net::IpAddr;

use jiff::SignedDuration;
use serde::Deserialize;

use super::{Refusal, Service};
use crate::api::{BootFromDisk, Kind};
use crate::assets::State;
use crate::plan::boot::{self, Boot, Target};
use crate::plan::delivery::Lease;
use crate::plan::identity::{self, Marks};
use crate::plan::{Machine, Netboot, World, environment};
use crate::site::Grant;

/// What iPXE says of a machine. Any of it may be missing or wrong.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct ScriptRequest {
    pub uuid: String,
    pub mac: String,
    pub serial: String,
    pub arch: String,
    /// Set by the script that waits for an Environment, whose requests are one netboot.
    pub waiting: String,
}

impl Service {
    pub fn script(&self, request: &ScriptRequest, address: IpAddr) -> Result<String, Refusal> {
        let view = self.site.view();
        let world = view.world();
        let marks = Marks::new(&request.uuid, &request.mac, &request.serial);
        let Some(server) = identity::find(world.fleet, &marks) else {
            let key = marks.uuid.map(|uuid| Kind::Server.named(&uuid.to_string()));
            if let Some(key) = key.filter(|key| world.fleet.malformed.contains_key(key)) {
                return Ok(self
                    .scripts
                    .disk(&format!("{key} cannot be read; booting from disk")));
            }
            let message = format!("this machine {}", boot::UNKNOWN_MACHINE);
            return Ok(self.agent_script(world, request, &marks, None, &message));
        };
        let machine = Machine::of(world, server);
        let next = self.site.with_presence(&machine, |presence| {
            if !request.waiting.is_empty() {
                presence.netboots.pop();
            }
            let next = boot::next(world, &machine, presence);
            presence.note(Netboot {
                at: world.now,
                mac: marks.boot_mac,
                address,
                target: next.target.clone(),
            });
            next
        });
        let message = format!("server {} {next}", machine.name());
        if request.waiting.is_empty() {
            tracing::info!("{message}");
        }
        let Boot { target, .. } = next;
        match target {
            Target::Agent => {
                Ok(self.agent_script(world, request, &marks, Some(&machine), &message))
            }
            Target::Environment(name) => {
                Ok(self.environment_script(world, &machine, &name, &message))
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
        machine: Option<&Machine>,
        message: &str,
    ) -> String {
        // iPXE for BIOS is a 32-bit build, whatever the processor.
        let arch = if request.arch == "arm64" {
            "arm64"
        } else {
            "amd64"
        };
        if self.files.agent(arch, "vmlinuz").is_none() {
            let fault = format!("there is no agent for {arch}; run `ironwake assets` and restart");
            tracing::warn!("{fault}");
            return self.scripts.disk(&fault);
        }
        // Boots are told apart by their times, so those must rise even if the clock is set back.
        let last = machine.and_then(|machine| machine.record.agent.as_ref());
        let next =
            last.and_then(|boot| boot.booted.checked_add(SignedDuration::from_millis(1)).ok());
        let grant = Grant::Register {
            uuid: marks.uuid.map(|uuid| uuid.to_string()).unwrap_or_default(),
            mac: marks
                .boot_mac
                .map(|mac| mac.to_string())
                .unwrap_or_default(),
            uid: machine.map(|machine| machine.record.uid.clone()),
            booted: next.map_or(world.now, |next| next.max(world.now)),
        };
        let token = self.site.signer.sign(&grant, world.now);
        self.scripts.agent(message, arch, marks.boot_mac, &token)
    }

    fn environment_script(
        &self,
        world: World,
        machine: &Machine,
        name: &str,
        message: &str,
    ) -> String {
        let Some(environment) = environment::named(world.fleet, name) else {
            return self
                .scripts
                .wait(&format!("waiting for Environment {name} to be created"));
        };
        let assets = [&environment.spec.kernel.asset, &environment.spec.initrd];
        let downloads = &self.site.downloads;
        assets.iter().for_each(|asset| downloads.want(asset));
        if !assets
            .iter()
            .all(|asset| matches!(downloads.state(asset), State::Ready(_)))
        {
            let message =
                format!("waiting for the files of Environment {name}, see its conditions");
            return self.scripts.wait(&message);
        }
        let server = machine.name().to_owned();
        let grant = Lease::of(machine).map(|lease| Grant::Config { server, lease });
        let token = grant.map(|grant| self.site.signer.sign(&grant, world.now));
        (self.scripts).environment(message, &environment, machine.name(), token.as_deref())
    }
}
