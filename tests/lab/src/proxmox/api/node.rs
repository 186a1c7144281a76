//! A node's capacity, bridges, storages and tasks.

use serde_json::{Value, json};

use super::Api;
use super::cluster::NODE_CPUS;
use crate::proxmox::refusal::{Refusal, Result};
use crate::proxmox::request::number;
use crate::proxmox::site::{BRIDGES, STORAGES, Storage, Volume};
use crate::proxmox::tasks::Task;

const SEE_STORAGE: [&str; 2] = ["Datastore.Audit", "Datastore.AllocateSpace"];
const STORAGE_BYTES: u64 = 4 << 40;

impl Api<'_> {
    pub fn node_status(&self, node: &str) -> Result<Value> {
        self.require(&format!("/nodes/{node}"), &["Sys.Audit"])?;
        self.reach(node)?;
        self.allow(&[])?;
        let (total, used) = (
            self.site.nodes[node].gibibytes << 30,
            self.used_memory(node),
        );
        Ok(json!({
            "cpuinfo": {"cpus": NODE_CPUS},
            "memory": {"total": total, "used": used, "free": total.saturating_sub(used)},
        }))
    }

    pub fn bridges(&self, node: &str) -> Result<Value> {
        self.reach(node)?;
        self.allow(&["type"])?;
        Ok((BRIDGES.into_iter())
            .filter(|bridge| {
                let path = format!("/sdn/zones/localnetwork/{bridge}");
                self.require(&path, &["SDN.Audit", "SDN.Use"]).is_ok()
            })
            .map(|bridge| json!({"iface": bridge, "type": "bridge", "active": 1}))
            .collect())
    }

    pub fn storages(&self, node: &str) -> Result<Value> {
        self.reach(node)?;
        self.allow(&["content", "enabled", "storage"])?;
        Ok((STORAGES.iter())
            .filter(|it| (self.require(&format!("/storage/{}", it.name), &SEE_STORAGE)).is_ok())
            .filter(|it| self.param("storage").is_none_or(|name| name == it.name))
            .filter(|it| (self.param("content")).is_none_or(|kind| it.content.contains(kind)))
            .map(|storage| self.storage_entry(node, storage))
            .collect())
    }

    pub fn storage(&self, node: &str, name: &str) -> Result<Value> {
        self.require(&format!("/storage/{name}"), &SEE_STORAGE)?;
        self.reach(node)?;
        self.allow(&[])?;
        Ok(self.storage_entry(node, Storage::find(name)?))
    }

    fn storage_entry(&self, node: &str, storage: &Storage) -> Value {
        let volumes = self.volumes(node, storage.name);
        let used: u64 = volumes.iter().map(|(_, volume)| volume.bytes).sum();
        json!({
            "storage": storage.name, "type": storage.plugin, "content": storage.content,
            "shared": u8::from(storage.is_shared), "active": 1, "enabled": 1,
            "total": STORAGE_BYTES, "used": used, "avail": STORAGE_BYTES.saturating_sub(used),
        })
    }

    pub fn content(&self, node: &str, name: &str) -> Result<Value> {
        self.require(&format!("/storage/{name}"), &SEE_STORAGE)?;
        self.reach(node)?;
        self.allow(&["content", "vmid"])?;
        let owner = number(self.params, "vmid")?;
        Ok((self.volumes(node, Storage::find(name)?.name).into_iter())
            .filter(|(id, it)| owner.is_none_or(|o| o == it.owner) && self.may_use_volume(id))
            .map(|(id, volume)| {
                json!({
                    "volid": id, "vmid": volume.owner, "size": volume.bytes,
                    "content": "images", "format": "raw",
                })
            })
            .collect())
    }

    fn volumes(&self, node: &str, storage: &str) -> Vec<(&String, &Volume)> {
        (self.site.volumes.iter())
            .filter(|(id, _)| id.starts_with(&format!("{storage}:")))
            .filter(|(_, volume)| volume.node.as_ref().is_none_or(|it| it == node))
            .collect()
    }

    /// That takes rights over its whole storage, or over the disks of its owner.
    pub fn may_use_volume(&self, id: &str) -> bool {
        let storage = id.split(':').next().unwrap_or_default();
        self.may(&format!("/storage/{storage}"), "Datastore.Allocate")
            || (self.site.volumes.get(id))
                .is_some_and(|it| self.may(&format!("/vms/{}", it.owner), "VM.Config.Disk"))
    }

    /// Finished ones only, unless `source` says otherwise.
    pub fn tasks(&self, node: &str) -> Result<Value> {
        self.reach(node)?;
        self.allow(&["limit", "source", "start", "typefilter", "vmid"])?;
        let vmid = number(self.params, "vmid")?;
        let is_auditor = self.may(&format!("/nodes/{node}"), "Sys.Audit");
        let entries = (self.site.tasks.all.iter().rev())
            .filter(|task| task.node == node && (is_auditor || task.user == self.user))
            .filter(|task| vmid.is_none_or(|id| id == task.vmid))
            .filter(|task| (self.param("typefilter")).is_none_or(|it| it == task.work.name()))
            .filter(|task| match self.param("source") {
                Some("all") => true,
                Some("active") => task.exit_status.is_none(),
                _ => task.exit_status.is_some(),
            })
            .map(|task| task_entry(task, task.exit_status.as_deref().unwrap_or("RUNNING")));
        self.page(entries)
    }

    pub fn task_status(&mut self, node: &str, upid: &str) -> Result<Value> {
        let index = self.find_task(node, upid)?;
        self.allow(&[])?;
        self.site.poll(index);
        let task = &self.site.tasks.all[index];
        let Some(exit_status) = &task.exit_status else {
            return Ok(task_entry(task, "running"));
        };
        let mut entry = task_entry(task, "stopped");
        entry["exitstatus"] = json!(exit_status);
        Ok(entry)
    }

    pub fn task_log(&self, node: &str, upid: &str) -> Result<Value> {
        let task = &self.site.tasks.all[self.find_task(node, upid)?];
        self.allow(&["limit", "start"])?;
        self.page((task.log.iter().zip(1..)).map(|(line, n)| json!({"n": n, "t": line})))
    }

    fn page(&self, entries: impl Iterator<Item = Value>) -> Result<Value> {
        let start = number(self.params, "start")?.unwrap_or(0) as usize;
        let limit = number(self.params, "limit")?.unwrap_or(50) as usize;
        Ok(entries.skip(start).take(limit).collect())
    }

    /// Only the node that ran a task knows it.
    fn find_task(&self, node: &str, upid: &str) -> Result<usize> {
        self.reach(node)?;
        let tasks = &self.site.tasks.all;
        let index = (tasks.iter())
            .position(|task| task.upid == upid && task.node == node)
            .ok_or_else(|| Refusal::parameter("upid", "no such task"))?;
        if tasks[index].user != self.user {
            self.require(&format!("/nodes/{node}"), &["Sys.Audit"])?;
        }
        Ok(index)
    }
}

fn task_entry(task: &Task, status: &str) -> Value {
    let (user, token) = task.user.split_once('!').unwrap_or_default();
    json!({
        "upid": task.upid, "node": task.node, "type": task.work.name(),
        "id": task.vmid.to_string(), "user": user, "tokenid": token, "status": status,
    })
}
