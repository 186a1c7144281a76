//! Disk encryption whose keys are sealed in a TPM, and the kexec that such a node cannot survive.

use ironwake_yaml::Node;
use serde_json::json;

use super::{Config, Error, Patch, Write, tree};

const NO_KEXEC: &str = "kernel.kexec_load_disabled";
const VOLUMES: [&str; 3] = ["VolumeConfig", "UserVolumeConfig", "RawVolumeConfig"];

impl Config {
    pub fn seals_keys_in_tpm(&self) -> bool {
        let of_system = self.in_main(&["machine", "systemDiskEncryption"]);
        let volumes = VOLUMES.iter().flat_map(|kind| self.documents_of(kind));
        let encryptions = (of_system.into_iter().flat_map(tree::children))
            .chain(volumes.filter_map(|volume| volume.get("encryption")));
        let mut keys = encryptions
            .filter_map(|it| it.get("keys"))
            .flat_map(Node::items);
        keys.any(|key| tree::find(key, &["tpm"]).is_some())
    }

    /// Talos then restarts through the firmware. A value that the config has stays, and a
    /// `SysctlConfig` outranks this field.
    pub fn disable_kexec(&mut self) -> Result<Vec<Write>, Error> {
        if self.in_main(&["machine", "sysctls", NO_KEXEC]).is_some() {
            return Ok(Vec::new());
        }
        self.apply(&Patch::merging(
            &json!({"machine": {"sysctls": {NO_KEXEC: "1"}}}),
        )?)
    }
}
