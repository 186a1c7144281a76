//! What makes a VM a pool's own: its [`OwnedVms`], and an [`OwnerMarker`] in the VM's notes.
//!
//! Neither names an object's UID or is status, so both survive a backup. These are stored formats:
//! add fields with defaults.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{ProxmoxPool, Uuid, VmConfig, is_default};

/// On a pool: a random name that no pool of another installation has.
pub const POOL_ID_ANNOTATION: &str = "ironwake.dev/pool-id";
/// On a pool: its UID and its term, as `UID/TERM`. A copy of the pool has another UID, and so begins a
/// later term.
pub const POOL_TERM_ANNOTATION: &str = "ironwake.dev/pool-term";
/// On a pool: its [`OwnedVms`].
pub const OWNED_VMS_ANNOTATION: &str = "ironwake.dev/vms";
/// On a Server: the pool that made it.
pub const POOL_LABEL: &str = "ironwake.dev/proxmox-pool";

const DEED_PREFIX: &str = "ironwake-pool ";

/// The VMs that a pool has or is about to make. An entry is stored before its VM is asked for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct OwnedVms {
    pub site: String,
    pub vms: Vec<OwnedVm>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OwnedVm {
    pub id: u32,
    #[serde(with = "uuid_as_text")]
    pub uuid: Uuid,
    pub since: Timestamp,
    /// The VM has not been seen yet.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_intent: bool,
    /// A digest of the secret by which the VM proves itself. Only Proxmox has the secret.
    #[serde(default, skip_serializing_if = "is_default")]
    pub secret_digest: String,
}

impl ProxmoxPool {
    pub fn id(&self) -> Option<String> {
        (self.metadata.annotation(POOL_ID_ANNOTATION)).map(String::from)
    }

    /// The term in its annotation, and whether that is its own and not its original's.
    pub fn term(&self) -> (u32, bool) {
        let text = self
            .metadata
            .annotation(POOL_TERM_ANNOTATION)
            .unwrap_or_default();
        let (uid, term) = text.split_once('/').unwrap_or_default();
        term.parse()
            .map_or((0, false), |term| (term, uid == self.metadata.uid))
    }

    pub fn owned_vms(&self) -> Result<OwnedVms, String> {
        let Some(text) = self.metadata.annotation(OWNED_VMS_ANNOTATION) else {
            return Ok(OwnedVms::default());
        };
        serde_json::from_str(text).map_err(|error| {
            format!(
                "the annotation {OWNED_VMS_ANNOTATION} cannot be read ({error}); remove it, and the \
                 pool lists its VMs anew"
            )
        })
    }
}

/// One line in a VM's notes. It repeats the VM's UUID and id, so that a clone or a restored copy,
/// which has the same notes, inherits nothing.
#[derive(Clone, Debug, PartialEq)]
pub struct OwnerMarker {
    pub pool: String,
    pub pool_id: String,
    pub uuid: Uuid,
    pub id: u32,
    /// How many disks it was made with.
    pub disks: usize,
    /// A digest of the hardware that it was made with.
    pub template: String,
    /// It has been a Server, and so may be a node. Unlike the store, this cannot be rolled back.
    pub has_registered: bool,
    /// That of the copy of the pool which last wrote it. Only the latest copy may change VMs.
    pub term: u32,
}

impl OwnerMarker {
    /// The marker in the notes, if it was written for this very VM.
    pub fn of(config: &VmConfig, id: u32) -> Option<Self> {
        let mut lines = config.get("description").lines();
        let line = lines.find_map(|line| line.trim().strip_prefix(DEED_PREFIX))?;
        let field = |name: &str| {
            let mut fields = line.split(' ').filter_map(|field| field.split_once('='));
            fields.find_map(|(found, value)| (found == name).then_some(value))
        };
        let marker = Self {
            pool: field("name")?.to_owned(),
            pool_id: field("pool-id")?.to_owned(),
            uuid: Uuid::parse(field("uuid")?)?,
            id: field("vmid")?.parse().ok()?,
            disks: field("disks")?.parse().ok()?,
            template: field("template")?.to_owned(),
            has_registered: field("registered")? != "0",
            term: field("term").map_or(Ok(0), str::parse).ok()?,
        };
        (marker.id == id && config.uuid() == Some(marker.uuid)).then_some(marker)
    }

    pub fn is_for(&self, pool: &ProxmoxPool) -> bool {
        self.pool == pool.name() && pool.id().as_ref() == Some(&self.pool_id)
    }

    /// `notes` with this marker in place of any other.
    pub fn written_into(&self, notes: &str) -> String {
        let others = (notes.lines()).filter(|line| !line.trim().starts_with(DEED_PREFIX));
        let Self {
            pool,
            pool_id,
            uuid,
            id,
            disks,
            template,
            ..
        } = self;
        let term = match self.term {
            0 => String::new(),
            term => format!(" term={term}"),
        };
        format!(
            "{}\n\n{DEED_PREFIX}name={pool} pool-id={pool_id} uuid={uuid} vmid={id} disks={disks} \
             template={template} registered={}{term}",
            Vec::from_iter(others).join("\n").trim_end(),
            u8::from(self.has_registered)
        )
    }
}

mod uuid_as_text {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    use crate::Uuid;

    pub fn serialize<S: Serializer>(uuid: &Uuid, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(uuid)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Uuid, D::Error> {
        Uuid::parse(&String::deserialize(input)?).ok_or_else(|| D::Error::custom("not a UUID"))
    }
}

/// On a Server that its pool has cordoned in order to destroy it: its UID and cycle then.
pub const RETIRING_ANNOTATION: &str = "ironwake.dev/retiring";

#[cfg(test)]
mod tests {
    use super::*;

    const UUID: &str = "7c1d0a52-93be-4f6e-8a41-5b20c9e7d3f8";

    /// Every later release must read these two, and write them alike.
    #[test]
    fn the_first_formats_open_whole() {
        let owned_vms = format!(
            r#"{{"site":"pve","vms":[{{"id":900,"uuid":"{UUID}","since":"2026-01-31T12:00:00Z","isIntent":true}}]}}"#
        );
        let read: OwnedVms = serde_json::from_str(&owned_vms).unwrap();
        assert_eq!(serde_json::to_string(&read).unwrap(), owned_vms);

        let notes = format!(
            "Mine.\n\nironwake-pool name=workers pool-id=5e1f uuid={UUID} vmid=900 disks=2 \
             template=ab12 registered=1"
        );
        let vm = |uuid: &str| {
            VmConfig::from_iter([
                ("description", notes.clone()),
                ("smbios1", format!("uuid={uuid}")),
            ])
        };
        assert_eq!(
            OwnerMarker::of(&vm(UUID), 900)
                .unwrap()
                .written_into(&notes),
            notes
        );
        assert_eq!(
            OwnerMarker::of(&vm(UUID), 901),
            None,
            "a copy under another id"
        );
        assert_eq!(
            OwnerMarker::of(&vm(&UUID.replace('7', "6")), 900),
            None,
            "a clone"
        );
    }
}
