//! The secret by which a pool's VM proves itself. It is the VM's SMBIOS serial number, which Proxmox
//! gives to that guest alone and which PXE does not broadcast.

use ironwake_api::{OWNED_VMS_ANNOTATION, Sensitive, Uuid};
use ironwake_fleet::Fleet;
use ironwake_text::hex;

const PREFIX: &str = "ironwake";
pub const RANDOM_BYTES: usize = 16;

pub fn new(random: [u8; RANDOM_BYTES]) -> Sensitive {
    Sensitive::new(format!("{PREFIX}{}", hex(random)))
}

/// None for any other serial number.
pub fn digest(serial: &str) -> Option<String> {
    let random = serial.strip_prefix(PREFIX)?;
    (random.len() == 2 * RANDOM_BYTES).then(|| crate::digest::short(serial, RANDOM_BYTES))
}

/// The digest that a machine with this UUID must match, if a pool has made it with a secret.
pub fn expected(fleet: &Fleet, uuid: Option<Uuid>) -> Option<String> {
    let spellings = [uuid?, uuid?.swapped()];
    // A list of VMs is parsed only if it has the UUID, since every registration asks.
    let mut pools = fleet.proxmox_pools.values().filter(|pool| {
        let text = pool.metadata.annotation(OWNED_VMS_ANNOTATION);
        (spellings.iter()).any(|it| text.is_some_and(|text| text.contains(&it.to_string())))
    });
    let mut vms = pools.next()?.owned_vms().ok()?.vms.into_iter();
    let vm = vms.find(|vm| spellings.contains(&vm.uuid))?;
    Some(vm.secret_digest).filter(|digest| !digest.is_empty())
}
