//! The routes under `/nodes/NODE/qemu`.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Api, not_implemented};
use crate::proxmox::Vm;
use crate::proxmox::edit::Edit;
use crate::proxmox::options::{self, main_property, property};
use crate::proxmox::refusal::{Refusal, Result};
use crate::proxmox::request::{Params, flag, parse_vmid};
use crate::proxmox::site::{Storage, requested_volume};
use crate::proxmox::tasks::Work;

const CONFIGURE: [&str; 8] = [
    "VM.Config.Disk",
    "VM.Config.CDROM",
    "VM.Config.CPU",
    "VM.Config.Memory",
    "VM.Config.Network",
    "VM.Config.HWType",
    "VM.Config.Options",
    "VM.Config.Cloudinit",
];

impl Api<'_> {
    /// What every route of one VM begins with. Whether the VM exists is not part of it.
    fn enter(&self, node: &str, id: &str, any: &[&str]) -> Result<u32> {
        self.require(&format!("/vms/{id}"), any)?;
        self.reach(node)?;
        match ["skiplock", "keepActive"]
            .iter()
            .find(|it| self.params.contains_key(**it))
        {
            Some(name) => Err(Refusal::parameter(name, "Only root may use this option.")),
            None => parse_vmid(id),
        }
    }

    fn fork(&mut self, node: &str, id: u32, work: Work) -> Result<Value> {
        let upid = (self.site).fork(self.user, (node, id), work, self.fault.take());
        Ok(json!(upid))
    }

    pub fn vms(&self, node: &str) -> Result<Value> {
        self.reach(node)?;
        self.allow(&["full"])?;
        Ok((self.site.vms.values())
            .filter(|vm| vm.node == node && self.may(&format!("/vms/{}", vm.id), "VM.Audit"))
            .map(status)
            .collect())
    }

    pub fn current(&self, node: &str, id: &str) -> Result<Value> {
        let id = self.enter(node, id, &["VM.Audit"])?;
        self.allow(&[])?;
        let vm = self.site.vm(node, id)?;
        let mut entry = status(vm);
        entry["qmpstatus"] = json!(vm.status());
        entry["ha"] = json!({"managed": u8::from(vm.ha)});
        Ok(entry)
    }

    /// Pending changes look as if they were in force, unless `current` is set.
    pub fn config(&self, node: &str, id: &str) -> Result<Value> {
        let id = self.enter(node, id, &["VM.Audit"])?;
        self.allow(&["current"])?;
        let is_current = flag(self.params, "current")?;
        let vm = self.site.vm(node, id)?;
        let mut config = vm.config.clone();
        if !is_current {
            config.extend(vm.pending.clone());
            let deleted = vm.pending_deletes();
            config.retain(|name, _| name != "delete" && !deleted.contains(name));
        }
        config.insert("digest".into(), vm.digest());
        Ok((config.iter())
            .map(|(name, value)| (name.clone(), options::to_json(name, value)))
            .collect())
    }

    pub fn pending(&self, node: &str, id: &str) -> Result<Value> {
        let id = self.enter(node, id, &["VM.Audit"])?;
        self.allow(&[])?;
        let vm = self.site.vm(node, id)?;
        let names: BTreeSet<_> = vm.config.keys().chain(vm.pending.keys()).collect();
        let entries = names
            .into_iter()
            .filter(|name| *name != "delete")
            .map(|name| {
                let mut entry = json!({"key": name});
                for (member, section) in [("value", &vm.config), ("pending", &vm.pending)] {
                    if let Some(value) = section.get(name) {
                        entry[member] = options::to_json(name, value);
                    }
                }
                if vm.pending_deletes().contains(name) {
                    entry["delete"] = json!(1);
                }
                entry
            });
        let digest = json!({"key": "digest", "value": vm.digest()});
        Ok(entries.chain([digest]).collect())
    }

    pub fn create(&mut self, node: &str) -> Result<Value> {
        self.reach(node)?;
        let start = flag(self.params, "start")?;
        let mut params = self.params.clone();
        let [id, pool, _] = ["vmid", "pool", "start"].map(|name| params.remove(name));
        let missing = || Refusal::parameter("vmid", "property is missing and it is not optional");
        let id = parse_vmid(&id.ok_or_else(missing)?)?;
        let options = options::normalize(&params)?;

        self.site.check_quorum()?;
        let joins = pool.as_deref();
        joins.map(|pool| self.check_pool(pool)).transpose()?;
        if start {
            (self.site).require_on_vm(self.user, id, joins, "VM.PowerMgmt")?;
        }
        // This one refusal does not name the privilege.
        (self.site.require_on_vm(self.user, id, joins, "VM.Allocate"))
            .map_err(|_| Refusal::new(403, "Permission check failed"))?;
        self.check_resources(&options)?;
        for name in options.keys() {
            if name != "tags" && !options::is_drive(name) {
                (self.site).require_on_vm(self.user, id, joins, options::privilege(name)?)?;
            }
        }
        self.site.reserve(node, id)?;
        let work = Work::Create {
            options,
            pool,
            start,
        };
        self.fork(node, id, work)
    }

    /// The storages, volumes, bridges and devices that these options use.
    fn check_resources(&self, options: &Params) -> Result<()> {
        for (name, value) in options {
            if options::is_drive(name) && property(value, "media") != Some("cdrom") {
                self.check_drive(value)?;
            } else if let (true, Some(bridge)) = (options::is_nic(name), property(value, "bridge"))
            {
                let vlan = property(value, "tag").map_or(String::new(), |tag| format!("/{tag}"));
                let path = format!("/sdn/zones/localnetwork/{bridge}{vlan}");
                self.require(&path, &["SDN.Use"])?;
            } else if name == "rng0" && main_property(value, "source") == "/dev/hwrng" {
                self.require("/mapping/hwrng", &["Mapping.Use"])?;
            } else if name == "cpu" && !options::is_known_cpu(value) {
                let why = format!("invalid format - Built-in cputype '{value}' is not defined");
                return Err(Refusal::parameter(name, why));
            }
        }
        Ok(())
    }

    fn check_drive(&self, drive: &str) -> Result<()> {
        let Some((storage, _)) = requested_volume(drive) else {
            let volume = main_property(drive, "file");
            return match self.may_use_volume(volume) {
                true => Ok(()),
                false => Err(Refusal::new(403, "Permission check failed")),
            };
        };
        let path = format!("/storage/{storage}");
        self.require(&path, &["Datastore.AllocateSpace"])?;
        if !Storage::find(storage)?.content.contains("images") {
            let why = format!("storage '{storage}' does not support vm images");
            return Err(Refusal::parameter("storage", why));
        }
        Ok(())
    }

    pub fn edit_now(&mut self, node: &str, id: &str) -> Result<Value> {
        let (id, edit) = self.check_edit(node, id, self.params)?;
        self.site.wait_for_tasks(id)?;
        self.site.edit(node, id, &edit)?;
        Ok(Value::Null)
    }

    pub fn edit_in_task(&mut self, node: &str, id: &str) -> Result<Value> {
        let mut params = self.params.clone();
        params.remove("background_delay");
        let (id, edit) = self.check_edit(node, id, &params)?;
        self.fork(node, id, Work::Edit(edit))
    }

    fn check_edit(&self, node: &str, id: &str, params: &Params) -> Result<(u32, Edit)> {
        let id = self.enter(node, id, &CONFIGURE)?;
        let edit = Edit::parse(params)?;
        for name in edit.delete.iter().chain(edit.set.keys()) {
            (self.site).require_on_vm(self.user, id, None, options::privilege(name)?)?;
        }
        self.check_resources(&edit.set)?;
        self.site.check_edit(node, id, &edit)?;
        self.site.check_quorum()?;
        Ok((id, edit))
    }

    pub fn destroy(&mut self, node: &str, id: &str) -> Result<Value> {
        let id = self.enter(node, id, &["VM.Allocate"])?;
        self.allow(&["purge", "destroy-unreferenced-disks"])?;
        let purge = flag(self.params, "purge")?;
        let unreferenced = flag(self.params, "destroy-unreferenced-disks")?;
        self.site.check_destroy(node, id, purge)?;
        let work = Work::Destroy {
            purge,
            unreferenced,
        };
        self.fork(node, id, work)
    }

    /// A start or a stop learns only within its task that the VM is missing or locked.
    pub fn power(&mut self, node: &str, id: &str, action: &str) -> Result<Value> {
        let (work, params): (_, &[&str]) = match action {
            "start" => (Work::Start, &["timeout"]),
            "stop" => (Work::Stop, &["timeout", "overrule-shutdown"]),
            "shutdown" => (Work::Shutdown, &["timeout", "forceStop"]),
            "reset" => (Work::Reset, &[]),
            "reboot" => (Work::Reboot, &["timeout"]),
            _ => {
                let route = format!("POST /nodes/{node}/qemu/{id}/status/{action}");
                return Err(not_implemented(&route));
            }
        };
        let id = self.enter(node, id, &["VM.PowerMgmt"])?;
        self.allow(params)?;
        let overrules = flag(self.params, "overrule-shutdown")?;
        let is_ha = self.site.vms.get(&id).is_some_and(|vm| vm.ha);
        if matches!(work, Work::Start) {
            self.site.check_quorum()?;
        }
        let work = match work {
            Work::Reset | Work::Reboot if !self.site.vm(node, id)?.running => {
                return Err(Refusal::failed(format!("VM {id} not running")));
            }
            Work::Stop if is_ha && overrules => {
                let why = "Not applicable for HA resources.";
                return Err(Refusal::parameter("overrule-shutdown", why));
            }
            Work::Start if is_ha => Work::AskHa { to_run: true },
            Work::Stop | Work::Shutdown if is_ha => Work::AskHa { to_run: false },
            work => work,
        };
        self.fork(node, id, work)
    }
}

/// Unlike the cluster's listing, this is up to date.
fn status(vm: &Vm) -> Value {
    let mut entry = json!({
        "vmid": vm.id, "name": format!("VM {}", vm.id), "status": vm.status(),
        "cpus": vm.cpus(), "maxmem": vm.mebibytes() << 20, "uptime": u8::from(vm.running),
    });
    for name in ["lock", "name", "tags", "template"] {
        if let Some(value) = vm.config.get(name) {
            entry[name] = options::to_json(name, value);
        }
    }
    entry
}
