//! The routes. Each checks privileges, then reaches its node, then checks parameters, then acts.

mod cluster;
mod node;
mod qemu;

use serde_json::Value;

use super::refusal::{Refusal, Result};
use super::request::{self, Params};
use super::site::Site;
use super::{Call, Fault};

/// One authenticated request.
struct Api<'a> {
    site: &'a mut Site,
    user: &'a str,
    params: &'a Params,
    /// For the task that it starts.
    fault: Option<Fault>,
}

pub fn answer(site: &mut Site, user: &str, call: &Call, fault: Option<Fault>) -> Result<Value> {
    let mut api = Api {
        site,
        user,
        params: &call.params,
        fault,
    };
    let path: Vec<&str> = call.path.split('/').filter(|it| !it.is_empty()).collect();
    match (call.method.as_str(), &path[..]) {
        ("GET", ["version"]) => api.version(),
        ("GET", ["access", "permissions"]) => api.permissions(),
        ("GET", ["cluster", "status"]) => api.cluster_status(),
        ("GET", ["cluster", "resources"]) => api.resources(),
        ("GET", ["cluster", "nextid"]) => api.next_id(),
        ("GET", ["pools"]) => api.pools(),
        ("GET", ["pools", pool]) => api.pool(pool),
        ("GET", ["nodes"]) => api.nodes(),
        ("GET", ["nodes", node, "version"]) => api.reach(node).and_then(|()| api.version()),
        ("GET", ["nodes", node, "status"]) => api.node_status(node),
        ("GET", ["nodes", node, "network"]) => api.bridges(node),
        ("GET", ["nodes", node, "storage"]) => api.storages(node),
        ("GET", ["nodes", node, "storage", name, "status"]) => api.storage(node, name),
        ("GET", ["nodes", node, "storage", name, "content"]) => api.content(node, name),
        ("GET", ["nodes", node, "tasks"]) => api.tasks(node),
        ("GET", ["nodes", node, "tasks", upid, "status"]) => api.task_status(node, upid),
        ("GET", ["nodes", node, "tasks", upid, "log"]) => api.task_log(node, upid),
        ("GET", ["nodes", node, "qemu"]) => api.vms(node),
        ("POST", ["nodes", node, "qemu"]) => api.create(node),
        ("DELETE", ["nodes", node, "qemu", id]) => api.destroy(node, id),
        ("GET", ["nodes", node, "qemu", id, "config"]) => api.config(node, id),
        ("PUT", ["nodes", node, "qemu", id, "config"]) => api.edit_now(node, id),
        ("POST", ["nodes", node, "qemu", id, "config"]) => api.edit_in_task(node, id),
        ("GET", ["nodes", node, "qemu", id, "pending"]) => api.pending(node, id),
        ("GET", ["nodes", node, "qemu", id, "status", "current"]) => api.current(node, id),
        ("POST", ["nodes", node, "qemu", id, "status", action]) => api.power(node, id, action),
        (method, _) => Err(not_implemented(&format!("{method} {}", call.path))),
    }
}

fn not_implemented(route: &str) -> Refusal {
    Refusal::new(501, format!("Method '{route}' not implemented"))
}

impl Api<'_> {
    fn may(&self, path: &str, privilege: &str) -> bool {
        self.site.may(self.user, path, privilege)
    }

    fn require(&self, path: &str, any: &[&str]) -> Result<()> {
        self.site.require(self.user, path, any)
    }

    fn allow(&self, names: &[&str]) -> Result<()> {
        request::allow(self.params, names)
    }

    fn param(&self, name: &str) -> Option<&str> {
        self.params.get(name).map(String::as_str)
    }

    /// Forwards the request to a node.
    fn reach(&self, name: &str) -> Result<()> {
        match self.site.nodes.get(name) {
            Some(node) if node.is_online => Ok(()),
            Some(_) => Err(Refusal::new(595, "No route to host")),
            None => Err(Refusal::failed(format!(
                "hostname lookup '{name}' failed - failed to get address info for: {name}: \
                 Name or service not known"
            ))),
        }
    }
}
