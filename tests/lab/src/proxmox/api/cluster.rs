//! Routes that any node answers for the whole cluster.

use serde_json::{Map, Value, json};

use super::Api;
use crate::proxmox::Vm;
use crate::proxmox::refusal::{Refusal, Result};
use crate::proxmox::request::parse_vmid;
use crate::proxmox::site::STORAGES;

pub const NODE_CPUS: u32 = 16;

impl Api<'_> {
    pub fn version(&self) -> Result<Value> {
        self.allow(&[])?;
        Ok(json!({"version": "9.0.10", "release": "9.0", "repoid": "0123456789abcdef"}))
    }

    pub fn permissions(&self) -> Result<Value> {
        self.allow(&["path", "userid"])?;
        let at = |path: &str| -> Map<String, Value> {
            (self.site.privileges(self.user, path).into_iter())
                .map(|(name, propagates)| (name.to_owned(), json!(u8::from(propagates))))
                .collect()
        };
        if let Some(path) = self.param("path") {
            return Ok(json!({path: at(path)}));
        }
        Ok((self.site.access_paths().into_iter())
            .map(|path| (at(&path), path))
            .filter(|(privileges, _)| !privileges.is_empty())
            .map(|(privileges, path)| (path, Value::Object(privileges)))
            .collect())
    }

    pub fn cluster_status(&self) -> Result<Value> {
        self.require("/", &["Sys.Audit"])?;
        self.allow(&[])?;
        let cluster = json!({
            "type": "cluster", "id": "cluster", "name": "lab", "version": 1,
            "nodes": self.site.nodes.len(), "quorate": u8::from(self.site.has_quorum),
        });
        let nodes = (self.site.nodes.iter().zip(1..)).map(|((name, node), number)| {
            json!({
                "type": "node", "id": format!("node/{name}"), "name": name, "nodeid": number,
                "online": u8::from(node.is_online), "local": u8::from(number == 1), "level": "",
            })
        });
        Ok([cluster].into_iter().chain(nodes).collect())
    }

    /// What the token may not audit is left out without a word.
    pub fn resources(&self) -> Result<Value> {
        self.allow(&["type"])?;
        let kind = self.param("type");
        if let Some(other) = kind.filter(|it| !["vm", "node", "storage", "sdn"].contains(it)) {
            let why = format!("value '{other}' does not have a value in the enumeration");
            return Err(Refusal::parameter("type", why));
        }
        let wants = |wanted| kind.is_none_or(|kind| kind == wanted);
        let mut entries = Vec::new();
        if wants("vm") {
            let containers = self.site.containers.iter().map(|(id, node)| {
                json!({
                    "id": format!("lxc/{id}"), "type": "lxc", "vmid": id, "node": node,
                    "name": format!("CT{id}"), "status": "running", "template": 0,
                })
            });
            let vms = self.site.vms.values().map(|vm| self.vm_entry(vm));
            entries.extend(vms.chain(containers));
            entries.retain(|entry| self.may(&format!("/vms/{}", entry["vmid"]), "VM.Audit"));
            entries.sort_by_key(|entry| entry["vmid"].to_string());
        }
        if wants("node") {
            entries.extend(self.site.nodes.keys().map(|name| self.node_entry(name)));
        }
        for storage in STORAGES.iter().filter(|_| wants("storage")) {
            if self.may(&format!("/storage/{}", storage.name), "Datastore.Audit") {
                entries.extend(self.site.nodes.keys().map(|node| {
                    json!({
                        "id": format!("storage/{node}/{}", storage.name), "type": "storage",
                        "storage": storage.name, "node": node, "plugintype": storage.plugin,
                        "content": storage.content, "shared": u8::from(storage.is_shared),
                        "status": "available",
                    })
                }));
            }
        }
        Ok(entries.into())
    }

    fn vm_entry(&self, vm: &Vm) -> Value {
        let mut entry = json!({
            "id": format!("qemu/{}", vm.id), "type": "qemu", "vmid": vm.id, "node": vm.node,
            "status": "unknown",
        });
        let collected = self.site.statistics.get(&vm.id);
        if let Some(then) = collected.filter(|_| self.site.nodes[&vm.node].is_online) {
            let name = then.config.get("name").cloned();
            entry["name"] = json!(name.unwrap_or_else(|| format!("VM {}", vm.id)));
            entry["status"] = json!(then.status());
            entry["template"] = json!(u8::from(then.option("template") == "1"));
            entry["maxcpu"] = json!(then.cpus());
            entry["maxmem"] = json!(then.mebibytes() << 20);
        }
        for name in ["lock", "tags"] {
            if let Some(value) = vm.config.get(name) {
                entry[name] = json!(value);
            }
        }
        let is_visible = |pool: &&String| self.may(&format!("/pool/{pool}"), "Pool.Audit");
        if let Some(pool) = vm.pool.as_ref().filter(is_visible) {
            entry["pool"] = json!(pool);
        }
        if vm.ha {
            entry["hastate"] = json!(if vm.running { "started" } else { "stopped" });
        }
        entry
    }

    pub fn nodes(&self) -> Result<Value> {
        self.allow(&[])?;
        let names = self.site.nodes.keys();
        Ok(names.map(|name| self.node_entry(name)).collect())
    }

    /// Every token sees a node, but not its capacity.
    fn node_entry(&self, name: &str) -> Value {
        let node = &self.site.nodes[name];
        let status = if node.is_online { "online" } else { "offline" };
        let mut entry =
            json!({"id": format!("node/{name}"), "type": "node", "node": name, "status": status});
        if node.is_online && self.may(&format!("/nodes/{name}"), "Sys.Audit") {
            entry["maxcpu"] = json!(NODE_CPUS);
            entry["cpu"] = json!(0.02);
            entry["maxmem"] = json!(node.gibibytes << 30);
            entry["mem"] = json!(self.used_memory(name));
        }
        entry
    }

    pub fn used_memory(&self, node: &str) -> u64 {
        (self.site.statistics.values())
            .filter(|vm| vm.running && vm.node == node)
            .map(|vm| vm.mebibytes() << 20)
            .sum()
    }

    /// It reserves nothing, and answers in text.
    pub fn next_id(&self) -> Result<Value> {
        self.allow(&["vmid"])?;
        let is_free = |id: &u32| self.site.holder(*id).is_none();
        let id = match self.param("vmid").map(parse_vmid).transpose()? {
            Some(id) if is_free(&id) => id,
            Some(id) => {
                return Err(Refusal::parameter(
                    "vmid",
                    format!("VM {id} already exists"),
                ));
            }
            None => (100..).find(is_free).unwrap_or_default(),
        };
        Ok(json!(id.to_string()))
    }

    pub fn pools(&self) -> Result<Value> {
        self.allow(&["poolid", "type"])?;
        if let Some(pool) = self.param("poolid") {
            return Ok(json!([self.members(pool)?]));
        }
        Ok((self.site.access.pools.iter())
            .filter(|pool| self.may(&format!("/pool/{pool}"), "Pool.Audit"))
            .map(|pool| json!({"poolid": pool}))
            .collect())
    }

    pub fn pool(&self, pool: &str) -> Result<Value> {
        self.require(&format!("/pool/{pool}"), &["Pool.Audit"])?;
        self.allow(&["type"])?;
        self.members(pool)
    }

    fn members(&self, pool: &str) -> Result<Value> {
        self.check_pool(pool)?;
        let members: Value = (self.site.vms.values())
            .filter(|vm| vm.pool.as_deref() == Some(pool))
            .map(|vm| self.vm_entry(vm))
            .collect();
        Ok(json!({"poolid": pool, "members": members}))
    }

    pub fn check_pool(&self, pool: &str) -> Result<()> {
        match self.site.access.pools.contains(pool) {
            true => Ok(()),
            false => Err(Refusal::failed(format!("pool '{pool}' does not exist"))),
        }
    }
}
