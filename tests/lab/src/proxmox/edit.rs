//! Changes to a VM's config, which all pass through its pending section.

use super::options::{self, main_property, property};
use super::refusal::{Refusal, Result};
use super::request::{self, Params, split_list};
use super::site::Site;

#[derive(Clone)]
pub struct Edit {
    pub set: Params,
    pub delete: Vec<String>,
    revert: Vec<String>,
    digest: Option<String>,
    /// Destroys a drive's volume, where `delete` alone leaves it as `unusedN`.
    force: bool,
}

impl Edit {
    pub fn parse(params: &Params) -> Result<Self> {
        let force = request::flag(params, "force")?;
        let mut params = params.clone();
        params.remove("force");
        let digest = params.remove("digest");
        let [delete, revert] = ["delete", "revert"].map(|name| {
            let list = params.remove(name).unwrap_or_default();
            Vec::from_iter(split_list(&list).map(str::to_owned))
        });
        let set = options::normalize(&params)?;
        for name in delete.iter().chain(&revert) {
            let refuse = |why| Err(Refusal::parameter("delete", why));
            if !options::exists(name) {
                return refuse(format!("unknown option '{name}'"));
            } else if set.contains_key(name) {
                return refuse(format!(
                    "you can't use '-{name}' and -delete {name}' at the same time"
                ));
            }
        }
        if set.is_empty() && delete.is_empty() && revert.is_empty() {
            return Err(Refusal::failed("no options specified"));
        }
        Ok(Self {
            set,
            delete,
            revert,
            digest,
            force,
        })
    }
}

impl Site {
    /// What is checked before a task is started, and again within it.
    pub fn check_edit(&self, node: &str, id: u32, edit: &Edit) -> Result<()> {
        let vm = self.vm(node, id)?;
        if edit.digest.as_ref().is_some_and(|it| *it != vm.digest()) {
            return Err(Refusal::failed(
                "checksum mismatch (file change by other user?)",
            ));
        }
        vm.check_lock()
    }

    pub fn edit(&mut self, node: &str, id: u32, edit: &Edit) -> Result<()> {
        self.check_edit(node, id, edit)?;
        let mut deletes = self.vm_mut(id).pending_deletes();
        deletes.retain(|name| !edit.revert.contains(name) && !edit.set.contains_key(name));
        (self.vm_mut(id).pending).retain(|name, _| !edit.revert.contains(name));
        let mut doomed = Vec::new();

        for name in &edit.delete {
            let vm = self.vm_mut(id);
            vm.pending.remove(name);
            let Some(value) = vm.config.get(name).cloned() else {
                continue;
            };
            if options::is_drive(name) || options::is_unused(name) {
                vm.check_protection(&format!("can't remove drive '{name}'"))?;
                let is_destroyed = edit.force || options::is_unused(name);
                doomed.extend(is_destroyed.then(|| main_property(&value, "file").to_owned()));
            }
            let mut order = vm.boot_order();
            if order.contains(name) {
                order.retain(|device| !edit.delete.contains(device));
                (vm.pending).insert("boot".into(), format!("order={}", order.join(";")));
            }
            deletes.push(name.clone());
        }

        let order = (edit.set.get("boot")).and_then(|boot| property(boot, "order"));
        for device in split_list(order.unwrap_or_default()) {
            let vm = self.vm_mut(id);
            let sections = [&vm.config, &vm.pending, &edit.set];
            let exists = sections.iter().any(|it| it.contains_key(device));
            if !exists || edit.delete.iter().any(|name| name == device) {
                return Err(Refusal::failed(format!(
                    "invalid bootorder: device '{device}' does not exist'"
                )));
            }
        }
        if order.is_some() && self.vm_mut(id).config.contains_key("bootdisk") {
            deletes.push("bootdisk".into());
        }
        for (name, value) in &edit.set {
            let value = self.with_volume(id, name, value)?;
            self.vm_mut(id).pending.insert(name.clone(), value);
        }
        self.vm_mut(id).set_pending_deletes(&deletes);
        self.apply_pending(id);

        for volume in doomed {
            let vm = self.vm_mut(id);
            (vm.config).retain(|name, value| !options::is_unused(name) || *value != volume);
            let is_attached = vm.volumes().values().any(|it| *it == volume);
            if !is_attached && self.owns(id, &volume) {
                self.free(&volume);
            }
        }
        Ok(())
    }

    /// Applies all that is pending, or to a running VM as much as can be plugged in.
    pub fn apply_pending(&mut self, id: u32) {
        let mut vm = self.vm_mut(id).clone();
        let before = Vec::from_iter(vm.volumes().into_values().map(str::to_owned));
        let is_running = vm.running;
        let applies =
            |name: &str| !is_running || options::is_hot_pluggable(name) || options::is_unused(name);

        let (now, later): (Vec<_>, Vec<_>) =
            vm.pending_deletes().into_iter().partition(|it| applies(it));
        vm.config.retain(|name, _| !now.contains(name));
        vm.pending.remove("delete");
        for (name, value) in std::mem::take(&mut vm.pending) {
            match applies(&name) || vm.config.get(&name) == Some(&value) {
                true => vm.config.insert(name, value),
                false => vm.pending.insert(name, value),
            };
        }
        vm.set_pending_deletes(&later);

        // A detached volume stays in the config if the VM owns it, and so goes with the VM.
        for volume in before.into_iter().filter(|volume| self.owns(id, volume)) {
            if !vm.volumes().values().any(|it| *it == volume) {
                let free = (0..=255)
                    .map(|number| format!("unused{number}"))
                    .find(|name| !vm.config.contains_key(name));
                vm.config.extend(free.map(|name| (name, volume)));
            }
        }
        *self.vm_mut(id) = vm;
    }
}
