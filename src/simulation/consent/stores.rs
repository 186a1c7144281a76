//! Exports, snapshots and backups, put back at any moment.

use ironwake_api::Kind;
use ironwake_store as store;
use serde_json::json;

use super::Model;
use crate::backup::{self, Options};

impl Model {
    pub(super) async fn copy_or_put_back(&mut self, number: u8) -> String {
        let key = self.sim.key(number);
        match self.below(12) {
            0..=1 => {
                self.exports.extend(self.sim.back_up().await);
                "export".into()
            }
            2..=4 => {
                self.snapshots.push(self.sim.snapshot().await);
                format!("take snapshot {}", self.snapshots.len() - 1)
            }
            5 => {
                let (backup, _) = backup::collect(&*self.sim.store, &["default"])
                    .await
                    .unwrap();
                self.backups.push(backup);
                "back up".into()
            }
            6..=7 if !self.snapshots.is_empty() => {
                let position = self.below(self.snapshots.len());
                self.sim.roll_back(&self.snapshots[position]).await;
                format!("put back snapshot {position}")
            }
            8 if !self.backups.is_empty() => {
                let position = self.below(self.backups.len());
                self.sim.store = store::in_memory();
                let (backup, options) = (&self.backups[position], Options::default());
                backup::restore(&*self.sim.store, backup, &options, &|_| {})
                    .await
                    .unwrap();
                self.sim.restart().await;
                format!("restore backup {position}")
            }
            9 if let Some(server) = self.server(number).await => {
                let spec = json!({"accepted": server.spec.accepted, "bmc": server.spec.bmc});
                self.sim.replace(&key, &json!({"spec": spec})).await;
                "replace with a plain manifest".into()
            }
            _ if self.exports.is_empty() => "nothing".into(),
            _ => self.put_back_an_export().await,
        }
    }

    async fn put_back_an_export(&mut self) -> String {
        let position = self.below(self.exports.len());
        let (key, mut export) = self.exports[position].clone();
        let Some(live) = self.sim.export(&key).await else {
            if export["metadata"]["deletionTimestamp"].is_null() {
                export["spec"]["deletionPolicy"].take();
                self.sim.restore(&key, &export).await;
            }
            return format!("create {key} from an export");
        };
        match key.kind {
            // To change it is a request, and a move of its own.
            Kind::Server => export["spec"]["accepted"] = live["spec"]["accepted"].clone(),
            Kind::ServerSet => {
                export["spec"]["deletionPolicy"] = live["spec"]["deletionPolicy"].clone();
                if let Some(replicas) = export["spec"]["replicas"].as_u64() {
                    self.cover_scaling(&key, replicas as u32, false).await;
                }
            }
            _ => return "nothing".into(),
        }
        let is_replaced = self.below(2) == 0;
        match is_replaced {
            true => self.sim.replace(&key, &export).await,
            false => self.sim.apply_again(&key, &export).await,
        }
        format!(
            "put back {key} from {}, replacing: {is_replaced}",
            export["status"]["phase"]
        )
    }
}
