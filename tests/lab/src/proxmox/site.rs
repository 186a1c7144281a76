//! The cluster's state, and the life of a VM in it. Nothing here checks a privilege.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::access::Access;
use super::guests::Guests;
use super::options::{self, main_property, property};
use super::refusal::{Refusal, Result};
use super::request::Params;
use super::tasks::Tasks;
use super::{Vm, random_uuid};

pub const BRIDGES: [&str; 2] = ["vmbr0", "vmbr1"];
pub const STORAGES: [Storage; 3] = [
    Storage {
        name: "ceph",
        plugin: "rbd",
        is_shared: true,
        content: "images",
    },
    Storage {
        name: "local",
        plugin: "dir",
        is_shared: false,
        content: "backup,iso,vztmpl",
    },
    Storage {
        name: "local-lvm",
        plugin: "lvmthin",
        is_shared: false,
        content: "images,rootdir",
    },
];
/// pvestatd takes ten times as long.
const STATISTICS_PERIOD: Duration = Duration::from_secs(1);

pub struct Storage {
    pub name: &'static str,
    pub plugin: &'static str,
    pub is_shared: bool,
    pub content: &'static str,
}

impl Storage {
    /// By its name, or by the id of a volume on it.
    pub fn find(id: &str) -> Result<&'static Self> {
        let name = id.split(':').next().unwrap_or_default();
        (STORAGES.iter().find(|storage| storage.name == name))
            .ok_or_else(|| Refusal::failed(format!("storage '{name}' does not exist")))
    }
}

pub struct Node {
    pub is_online: bool,
    pub gibibytes: u64,
}

pub struct Volume {
    /// The VM id in its name. No such VM need exist.
    pub owner: u32,
    /// None on shared storage.
    pub node: Option<String>,
    pub bytes: u64,
}

pub struct Site {
    pub nodes: BTreeMap<String, Node>,
    pub has_quorum: bool,
    pub is_reason_phrase_only: bool,
    pub access: Access,
    pub vms: BTreeMap<u32, Vm>,
    /// The node of each.
    pub containers: BTreeMap<u32, String>,
    /// By `STORAGE:NAME`.
    pub volumes: BTreeMap<String, Volume>,
    pub tasks: Tasks,
    /// The VMs as they were last collected, which is what the listings show.
    pub statistics: BTreeMap<u32, Vm>,
    pub are_statistics_frozen: bool,
    collected_at: Instant,
    pub guests: Option<Guests>,
}

impl Site {
    pub fn new(nodes: &[&str], guests: Option<Guests>) -> Self {
        let node = || Node {
            is_online: true,
            gibibytes: 64,
        };
        Self {
            nodes: nodes.iter().map(|&name| (name.into(), node())).collect(),
            has_quorum: true,
            is_reason_phrase_only: false,
            access: Access::default(),
            vms: BTreeMap::new(),
            containers: BTreeMap::new(),
            volumes: BTreeMap::new(),
            tasks: Tasks::default(),
            statistics: BTreeMap::new(),
            are_statistics_frozen: false,
            collected_at: Instant::now(),
            guests,
        }
    }

    /// Does what happens with no request.
    pub fn tick(&mut self) {
        self.end_due_tasks();
        for id in self.guests.as_mut().map(Guests::reap).unwrap_or_default() {
            self.stop(id);
        }
        if self.collected_at.elapsed() >= STATISTICS_PERIOD {
            self.collect_statistics();
        }
    }

    pub fn collect_statistics(&mut self) {
        if !self.are_statistics_frozen {
            self.statistics = self.vms.clone();
            self.collected_at = Instant::now();
        }
    }

    pub fn vm(&self, node: &str, id: u32) -> Result<&Vm> {
        (self.vms.get(&id).filter(|vm| vm.node == node)).ok_or_else(|| {
            let file = format!("nodes/{node}/qemu-server/{id}.conf");
            Refusal::failed(format!("Configuration file '{file}' does not exist"))
        })
    }

    /// One that is known to exist.
    #[track_caller]
    pub fn vm_mut(&mut self, id: u32) -> &mut Vm {
        match self.vms.get_mut(&id) {
            Some(vm) => vm,
            None => panic!("there is no VM {id}"),
        }
    }

    /// The node of the VM or container with this id.
    pub fn holder(&self, id: u32) -> Option<&String> {
        (self.vms.get(&id).map(|vm| &vm.node)).or_else(|| self.containers.get(&id))
    }

    pub fn check_quorum(&self) -> Result<()> {
        match self.has_quorum {
            true => Ok(()),
            false => Err(Refusal::failed("cluster not ready - no quorum?")),
        }
    }

    /// Takes the id, with a config that holds nothing but a lock.
    pub fn reserve(&mut self, node: &str, id: u32) -> Result<()> {
        if let Some(holder) = self.holder(id) {
            let kind = match self.vms.contains_key(&id) {
                true => "VM",
                false => "CT",
            };
            return Err(Refusal::failed(format!(
                "unable to create VM {id} - {kind} {id} already exists on node '{holder}'"
            )));
        }
        let vm = Vm {
            id,
            node: node.to_owned(),
            config: [("lock".into(), "create".into())].into(),
            ..Vm::default()
        };
        self.vms.insert(id, vm);
        Ok(())
    }

    /// Fills in a reserved VM.
    pub fn create(&mut self, id: u32, options: &Params, pool: Option<String>) -> Result<()> {
        for (name, value) in options {
            let value = self.with_volume(id, name, value)?;
            self.vm_mut(id).config.insert(name.clone(), value);
        }
        let vm = self.vm_mut(id);
        let defaults = [
            ("boot", vm.default_boot_order()),
            ("smbios1", format!("uuid={}", random_uuid())),
            ("vmgenid", random_uuid()),
            ("meta", "creation-qemu=10.0.2,ctime=1760000000".into()),
        ];
        for (name, value) in defaults {
            vm.config.entry(name.into()).or_insert(value);
        }
        vm.config.remove("lock");
        vm.pool = pool;
        Ok(())
    }

    /// An option as it is stored. For a drive, `STORAGE:GIB` allocates a volume.
    pub fn with_volume(&mut self, id: u32, name: &str, value: &str) -> Result<String> {
        if !options::is_drive(name) || property(value, "media") == Some("cdrom") {
            return Ok(value.to_owned());
        }
        let mut volume = main_property(value, "file").to_owned();
        if let Some((storage, gibibytes)) = requested_volume(value) {
            let bytes = match name {
                "efidisk0" | "tpmstate0" => 4 << 20,
                _ => (gibibytes * f64::from(1 << 30)) as u64,
            };
            volume = (0..)
                .map(|number| format!("{storage}:vm-{id}-disk-{number}"))
                .find(|candidate| !self.volumes.contains_key(candidate))
                .unwrap_or_default();
            let node = self.vm_mut(id).node.clone();
            self.allocate(&volume, id, &node, bytes)?;
        }
        let missing = || Refusal::failed(format!("volume {volume} does not exist"));
        let size = match self.volumes.get(&volume).ok_or_else(missing)?.bytes {
            bytes if bytes.is_multiple_of(1 << 30) => format!("size={}G", bytes >> 30),
            bytes => format!("size={}M", bytes >> 20),
        };
        let rest = value.split(',').filter(|part| {
            (part.split_once('=')).is_some_and(|(key, _)| key != "file" && key != "size")
        });
        Ok(options::join_properties(&volume, rest.chain([&*size])))
    }

    pub fn allocate(&mut self, id: &str, owner: u32, node: &str, bytes: u64) -> Result<()> {
        let node = (!Storage::find(id)?.is_shared).then(|| node.to_owned());
        let volume = Volume { owner, node, bytes };
        self.volumes.insert(id.to_owned(), volume);
        if let Some(guests) = &mut self.guests {
            guests.allocate(id, bytes);
        }
        Ok(())
    }

    pub fn free(&mut self, volume: &str) {
        self.volumes.remove(volume);
        if let Some(guests) = &mut self.guests {
            guests.free(volume);
        }
    }

    pub fn owns(&self, id: u32, volume: &str) -> bool {
        self.volumes.get(volume).is_some_and(|it| it.owner == id)
    }

    pub fn start(&mut self, id: u32) -> Result<()> {
        let vm = self.vm_mut(id);
        if vm.option("template") == "1" {
            return Err(Refusal::failed("you can't start a vm if it's a template"));
        }
        vm.check_lock()?;
        if vm.running {
            return Err(Refusal::failed(format!("VM {id} already running")));
        }
        self.apply_pending(id);
        self.check_hardware(&self.vms[&id])?;
        let vm = self.vm_mut(id);
        vm.running = true;
        vm.starts += 1;
        self.reset(id);
        Ok(())
    }

    /// Creation accepts what only a start finds missing.
    fn check_hardware(&self, vm: &Vm) -> Result<()> {
        for (name, value) in &vm.config {
            let bridge = property(value, "bridge").filter(|_| options::is_nic(name));
            if let Some(bridge) = bridge.filter(|bridge| !BRIDGES.contains(bridge)) {
                return Err(Refusal::failed(format!("bridge '{bridge}' does not exist")));
            }
        }
        let mut volumes = vm.volumes().into_iter();
        match volumes.find(|(name, id)| options::is_drive(name) && !self.volumes.contains_key(*id))
        {
            Some((_, id)) => Err(Refusal::failed(format!("volume '{id}' does not exist"))),
            None => Ok(()),
        }
    }

    /// Boots a running VM afresh, and leaves pending what is pending.
    pub fn reset(&mut self, id: u32) {
        if let Some(guests) = &mut self.guests {
            guests.boot(&self.vms[&id]);
        }
    }

    pub fn stop(&mut self, id: u32) {
        if let Some(guests) = &mut self.guests {
            guests.kill(id);
        }
        self.vm_mut(id).running = false;
    }

    /// Removes a VM with the volumes that it both owns and refers to, or with all that it owns.
    pub fn destroy(&mut self, id: u32, unreferenced_too: bool) {
        self.stop(id);
        let mut vm = self.vms.remove(&id).unwrap_or_default();
        let mut referenced = Vec::from_iter(vm.volumes().into_values().map(str::to_owned));
        vm.config = vm.pending.clone();
        referenced.extend(vm.volumes().into_values().map(str::to_owned));
        let doomed: Vec<String> = (self.volumes.iter())
            .filter(|(name, it)| it.owner == id && (unreferenced_too || referenced.contains(name)))
            .map(|(name, _)| name.clone())
            .collect();
        for volume in doomed {
            self.free(&volume);
        }
        self.access.forget_vm(id);
    }
}

/// The storage and GiB of a drive that is yet to be allocated.
pub fn requested_volume(drive: &str) -> Option<(&str, f64)> {
    let (storage, size) = main_property(drive, "file").split_once(':')?;
    Some((storage, size.parse().ok()?))
}
