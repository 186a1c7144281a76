//! What a test does as the site's administrator. It takes effect at once, and is not among the calls.

use super::edit::Edit;
use super::options::{self, main_property};
use super::refusal::Result;
use super::request::Params;
use super::site::{Node, Site};
use super::{Proxmox, Vm, random_uuid};

/// The VM id in the names of the CSI driver's volumes, which keeps them from going with a VM.
const CSI_OWNER: u32 = 9999;

impl Proxmox {
    /// Makes the token `USER@REALM!ID` with these privileges by path, and returns it with its secret.
    pub fn add_token(&self, id: &str, grants: &[(&str, &[&str])]) -> String {
        let token = self.site().access.add_token(id);
        for (path, privileges) in grants {
            self.grant(id, path, privileges);
        }
        token
    }

    /// What is granted on a path replaces what that path inherits.
    pub fn grant(&self, id: &str, path: &str, privileges: &[&str]) {
        self.site().access.grant(id, path, privileges);
    }

    pub fn remove_token(&self, id: &str) {
        self.site().access.remove_token(id);
    }

    pub fn add_pool(&self, name: &str) {
        self.site().access.pools.insert(name.to_owned());
    }

    /// A node that is offline answers nothing. Its VMs stay in the listing.
    pub fn set_online(&self, name: &str, is_online: bool) {
        node(&mut self.site(), name).is_online = is_online;
    }

    pub fn set_memory(&self, name: &str, gibibytes: u64) {
        node(&mut self.site(), name).gibibytes = gibibytes;
    }

    pub fn set_quorum(&self, has_quorum: bool) {
        self.site().has_quorum = has_quorum;
    }

    /// How often a new task is seen running.
    pub fn set_task_polls(&self, polls: u32) {
        self.site().tasks.polls = polls;
    }

    pub fn pause_tasks(&self, are_paused: bool) {
        self.site().tasks.are_paused = are_paused;
    }

    /// While they are frozen, the listing has old power states, and no names for new VMs.
    pub fn freeze_statistics(&self, are_frozen: bool) {
        self.site().are_statistics_frozen = are_frozen;
    }

    /// Leaves `message` out of errors, as servers did before pve-http-server 5.2.
    pub fn set_reason_phrase_only(&self, is_set: bool) {
        self.site().is_reason_phrase_only = is_set;
    }

    /// Takes the parameters of a creation, `pool` and `start` included.
    #[track_caller]
    pub fn add_vm(&self, id: u32, node_name: &str, options: &[(&str, &str)]) -> Vm {
        let mut params = params(options);
        let [pool, start] = ["pool", "start"].map(|name| params.remove(name));
        self.act(|site| {
            node(site, node_name);
            site.access.pools.extend(pool.clone());
            site.reserve(node_name, id)?;
            site.create(id, &options::normalize(&params)?, pool)?;
            if start.as_deref() == Some("1") {
                site.start(id)?;
            }
            Ok(site.vm_mut(id).clone())
        })
    }

    pub fn add_container(&self, id: u32, node: &str) {
        self.site().containers.insert(id, node.to_owned());
    }

    /// Takes the parameters of an edit, `delete` included. On a running VM most stay pending.
    #[track_caller]
    pub fn configure(&self, id: u32, options: &[(&str, &str)]) {
        self.act(|site| {
            let node = site.vm_mut(id).node.clone();
            site.edit(&node, id, &Edit::parse(&params(options))?)
        });
    }

    #[track_caller]
    pub fn start_vm(&self, id: u32) {
        self.act(|site| site.start(id));
    }

    pub fn stop_vm(&self, id: u32) {
        self.site().stop(id);
    }

    pub fn remove_vm(&self, id: u32) {
        self.site().destroy(id, false);
    }

    /// Live, and with its local disks.
    pub fn migrate(&self, id: u32, to: &str) {
        let mut site = self.site();
        node(&mut site, to);
        site.vm_mut(id).node = to.to_owned();
        for volume in site.volumes.values_mut().filter(|it| it.owner == id) {
            volume.node = volume.node.as_ref().map(|_| to.to_owned());
        }
    }

    /// A stopped copy with its tags and description, but with its own UUID, MACs and blank disks.
    #[track_caller]
    pub fn clone_vm(&self, id: u32, new_id: u32) -> Vm {
        let original = self.site().vm_mut(id).clone();
        let mut config = original.config.clone();
        config.retain(|name, _| {
            !options::is_unused(name) && !["lock", "meta", "template", "vmgenid"].contains(&&**name)
        });
        for (name, value) in &mut config {
            let (old, new) = if let Some(volume) = original.volumes().get(name.as_str()) {
                let storage = volume.split(':').next().unwrap_or_default();
                let gibibytes = (self.site().volumes[*volume].bytes >> 30).max(1);
                (
                    main_property(value, "file").into(),
                    format!("{storage}:{gibibytes}"),
                )
            } else if let (true, Some((_, mac))) = (options::is_nic(name), options::nic(value)) {
                (format!("={mac}"), String::new())
            } else if let ("smbios1", Some(uuid)) = (&**name, options::property(value, "uuid")) {
                (uuid.to_owned(), random_uuid())
            } else {
                continue;
            };
            *value = value.replace(&old, &new);
        }
        let options = Vec::from_iter(config.iter().map(|(name, value)| (&**name, &**value)));
        self.add_vm(new_id, &original.node, &options)
    }

    /// Such as `backup` or `migrate`.
    pub fn set_lock(&self, id: u32, lock: Option<&str>) {
        let mut site = self.site();
        let config = &mut site.vm_mut(id).config;
        config.remove("lock");
        config.extend(lock.map(|lock| ("lock".to_owned(), lock.to_owned())));
    }

    pub fn set_ha(&self, id: u32, is_managed: bool) {
        self.site().vm_mut(id).ha = is_managed;
    }

    /// Attaches a volume as Proxmox's CSI driver does, and returns its id.
    #[track_caller]
    pub fn attach_csi_volume(&self, id: u32, name: &str) -> String {
        self.attach_volume(id, CSI_OWNER, name)
    }

    /// Plugs `local-lvm:vm-OWNER-NAME`, 16 GiB with data on it, into the first free SCSI slot after
    /// 0. A QEMU guest sees it from its next start or reset.
    #[track_caller]
    pub fn attach_volume(&self, id: u32, owner: u32, name: &str) -> String {
        let volume = format!("local-lvm:vm-{owner}-{name}");
        let vm = self.site().vm_mut(id).clone();
        self.act(|site| site.allocate(&volume, owner, &vm.node, 16 << 30));
        if let Some(guests) = &self.site().guests {
            guests.image(&volume).fill();
        }
        let lun = (1..30)
            .find(|lun| !vm.config.contains_key(&format!("scsi{lun}")))
            .expect("the VM has no free slot");
        let wwn: String = (format!("PVC-ID{lun:02}").bytes())
            .map(|byte| format!("{byte:02x}"))
            .collect();
        let drive = format!("{volume},backup=0,iothread=1,wwn=0x{wwn}");
        self.configure(id, &[(&format!("scsi{lun}"), &drive)]);
        volume
    }

    /// In the order of their ids, those that are being created included.
    pub fn vms(&self) -> Vec<Vm> {
        self.site().vms.values().cloned().collect()
    }

    pub fn vm(&self, id: u32) -> Option<Vm> {
        self.site().vms.get(&id).cloned()
    }

    /// The ids of all volumes on all storages.
    pub fn volumes(&self) -> Vec<String> {
        self.site().volumes.keys().cloned().collect()
    }

    /// Does now what the statistics daemon does every second.
    pub fn collect_statistics(&self) {
        self.site().collect_statistics();
    }

    #[track_caller]
    fn act<T>(&self, act: impl FnOnce(&mut Site) -> Result<T>) -> T {
        let mut site = self.site();
        let outcome = act(&mut site);
        site.collect_statistics();
        outcome.expect("Proxmox refuses")
    }
}

fn node<'a>(site: &'a mut Site, name: &str) -> &'a mut Node {
    (site.nodes.get_mut(name)).unwrap_or_else(|| panic!("there is no node {name}"))
}

fn params(options: &[(&str, &str)]) -> Params {
    (options.iter())
        .map(|&(name, value)| (name.to_owned(), value.to_owned()))
        .collect()
}
