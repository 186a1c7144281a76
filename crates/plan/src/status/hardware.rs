//! The conditions about a machine's hardware: that it has changed, and that it cannot kexec.

use ironwake_api::{ACCEPT_HARDWARE_ANNOTATION, Condition, Server};

use crate::lifecycle::{authentication, disk_probe, power};
use crate::{Host, Presence, World};

const HARDWARE_CHANGED: &str = "HardwareChanged";
/// In the message, it divides what has changed from the commands.
const WAY_ON: &str = ". To take the change, run ";

/// With the digest that takes the change. While an agent waits for its disks to be taken, a refused
/// machine cannot be the real one, and so comes second.
pub fn change(world: World, host: &Host, presence: &Presence) -> Option<(Condition, String)> {
    let of_disks = disk_probe::pending(host).map(|(change, digest)| {
        let text = format!(
            "the machine {} since it was allocated, so Talos is not started. A new disk that holds \
             data stays untouched",
            change.what
        );
        ("DisksChanged", text, digest)
    });
    let of_identity = authentication::refused(world, host, presence).map(|mismatch| {
        let text = format!(
            "{}. It gets nothing, and is an impostor unless this server's hardware was changed",
            mismatch.what
        );
        ("IdentityMismatch", text, mismatch.digest.clone())
    });
    let (reason, text, digest) = match power::is_agent_running(world, host, presence) {
        true => of_disks.or(of_identity),
        false => of_identity.or(of_disks),
    }?;
    let name = host.name();
    let text = format!(
        "{text}{WAY_ON}`ironwake accept {name}` or `kubectl annotate --overwrite server {name} \
         {ACCEPT_HARDWARE_ANNOTATION}={digest}`"
    );
    Some((
        Condition::warning(HARDWARE_CHANGED, true, reason, text),
        digest,
    ))
}

/// What the status says has changed, without the commands.
pub fn shown_hardware_change(server: &Server) -> Option<&str> {
    let mut conditions = server.status.conditions.iter();
    let condition = conditions.find(|it| it.r#type == HARDWARE_CHANGED)?;
    Some(condition.message.split_once(WAY_ON)?.0)
}

pub fn kexec(host: &Host) -> Option<Condition> {
    let text = format!(
        "{}; Talos starts by a second netboot unless kexec is set to true",
        host.record().kexec_fault.as_ref()?.reason
    );
    Some(Condition::new("Kexec", false, "Failed", text))
}
