//! Tokens, and their privileges by path.

use std::collections::{BTreeMap, BTreeSet};

use super::random_uuid;
use super::refusal::{Refusal, Result};
use super::request::decode;
use super::site::Site;

const PRIVILEGES: [&str; 25] = [
    "Datastore.Allocate",
    "Datastore.AllocateSpace",
    "Datastore.Audit",
    "Mapping.Use",
    "Pool.Allocate",
    "Pool.Audit",
    "SDN.Audit",
    "SDN.Use",
    "Sys.Audit",
    "Sys.Console",
    "Sys.Modify",
    "VM.Allocate",
    "VM.Audit",
    "VM.Clone",
    "VM.Config.CDROM",
    "VM.Config.CPU",
    "VM.Config.Cloudinit",
    "VM.Config.Disk",
    "VM.Config.HWType",
    "VM.Config.Memory",
    "VM.Config.Network",
    "VM.Config.Options",
    "VM.Console",
    "VM.Migrate",
    "VM.PowerMgmt",
];

struct Token {
    secret: String,
    grants: BTreeMap<String, BTreeSet<&'static str>>,
}

#[derive(Default)]
pub struct Access {
    /// By `USER@REALM!ID`.
    tokens: BTreeMap<String, Token>,
    pub pools: BTreeSet<String>,
}

impl Access {
    pub fn add_administrator(&mut self) -> String {
        let id = "root@pam!lab";
        let token = self.add_token(id);
        self.grant(id, "/", &PRIVILEGES);
        token
    }

    pub fn add_token(&mut self, id: &str) -> String {
        let token = Token {
            secret: random_uuid(),
            grants: BTreeMap::new(),
        };
        let text = format!("{id}={}", token.secret);
        self.tokens.insert(id.to_owned(), token);
        text
    }

    pub fn remove_token(&mut self, id: &str) {
        self.tokens.remove(id).expect("there is no such token");
    }

    pub fn grant(&mut self, id: &str, path: &str, privileges: &[&str]) {
        let token = self.tokens.get_mut(id).expect("there is no such token");
        let granted = token.grants.entry(path.to_owned()).or_default();
        for name in privileges {
            let known = PRIVILEGES.iter().find(|known| *known == name);
            granted.insert(known.unwrap_or_else(|| panic!("{name} is not a privilege")));
        }
    }

    pub fn forget_vm(&mut self, id: u32) {
        for token in self.tokens.values_mut() {
            token.grants.remove(&format!("/vms/{id}"));
        }
    }

    /// The id of the token in an `Authorization` header.
    pub fn authenticate(&self, header: &str) -> Result<String> {
        let token = header.strip_prefix("PVEAPIToken=").map(decode);
        let token = token.ok_or_else(|| Refusal::new(401, "No ticket"))?;
        (token.rsplit_once('='))
            .filter(|(id, secret)| self.tokens.get(*id).is_some_and(|it| it.secret == *secret))
            .map(|(id, _)| id.to_owned())
            .ok_or_else(|| Refusal::new(401, "Authentication failed!"))
    }

    /// A grant on a deeper path replaces what is inherited, rather than adding to it.
    fn granted(&self, user: &str, path: &str) -> BTreeSet<&'static str> {
        let covers =
            |above: &str| above == "/" || path == above || path.starts_with(&format!("{above}/"));
        (self.tokens.get(user).into_iter())
            .flat_map(|token| &token.grants)
            .filter(|(above, _)| covers(above))
            .max_by_key(|(above, _)| above.len())
            .map(|(_, privileges)| privileges.clone())
            .unwrap_or_default()
    }
}

impl Site {
    /// Each with whether it propagates, which one that comes from a pool does not.
    pub fn privileges(&self, user: &str, path: &str) -> BTreeMap<&'static str, bool> {
        let pool = (path.strip_prefix("/vms/"))
            .and_then(|id| self.vms.get(&id.parse().ok()?)?.pool.as_ref());
        let through_pool = (pool.into_iter())
            .flat_map(|pool| self.access.granted(user, &format!("/pool/{pool}")))
            .map(|privilege| (privilege, false));
        let direct = self.access.granted(user, path).into_iter();
        (through_pool.chain(direct.map(|privilege| (privilege, true)))).collect()
    }

    /// The paths that `/access/permissions` reports on.
    pub fn access_paths(&self) -> BTreeSet<String> {
        let top = "/ /access /access/groups /nodes /pool /sdn /storage /vms".split(' ');
        let granted = (self.access.tokens.values()).flat_map(|token| token.grants.keys().cloned());
        let members = (self.vms.values())
            .filter(|vm| vm.pool.is_some())
            .map(|vm| format!("/vms/{}", vm.id));
        (top.map(str::to_owned).chain(granted).chain(members)).collect()
    }

    pub fn may(&self, user: &str, path: &str, privilege: &str) -> bool {
        self.privileges(user, path).contains_key(privilege)
    }

    /// Passes if the token has any of these.
    pub fn require(&self, user: &str, path: &str, any: &[&str]) -> Result<()> {
        if any.iter().any(|privilege| self.may(user, path, privilege)) {
            return Ok(());
        }
        let message = format!("Permission check failed ({path}, {})", any.join("|"));
        Err(Refusal::new(403, message))
    }

    /// On a VM, or on the pool that it is about to join.
    pub fn require_on_vm(
        &self,
        user: &str,
        id: u32,
        pool: Option<&str>,
        privilege: &str,
    ) -> Result<()> {
        if pool.is_some_and(|pool| self.may(user, &format!("/pool/{pool}"), privilege)) {
            return Ok(());
        }
        self.require(user, &format!("/vms/{id}"), &[privilege])
    }
}
