//! Faults of single objects, and references that lead nowhere.

use std::collections::BTreeMap;
use std::sync::Arc;

use ironwake_api::{
    ANY_CLASS, ApiToken, DEFAULT_ENVIRONMENT, Key, Kind, LayerSpec, MetalMachine, ProxmoxSite,
    Resource, Server, ServerBinding, ServerSet, schema,
};
use ironwake_api::{CredentialSource, LabelSelector, Mac, NodeSpec};
use ironwake_plan::config::{
    Problem, matches_a_disk, selector_problems, server_problems, suggestion,
};
use ironwake_plan::{cluster_identity, config_url};
use ironwake_store::manifest::Severity;

use super::findings::Findings;
use crate::explain::sources::{Base, Lack, Sources};
use crate::explain::templates;

/// Gives the base config of each claim that has one.
pub async fn check(sources: &Sources, findings: &mut Findings<'_>) -> BTreeMap<Key, Arc<Base>> {
    let fleet = &sources.fleet;
    let mut checker = Checker { sources, findings };
    let servers = Vec::from_iter(fleet.servers.values());
    for class in fleet.classes.values() {
        checker.problems(&class.key(), sources.classes.own_problems(class.name()));
        checker.layer(&class.key(), &class.spec.layer);
        if let Some(login) = &class.spec.bmc_credentials {
            checker
                .login(
                    &class.key(),
                    "bmcCredentials",
                    [Some(&login.user_from), Some(&login.pass_from)],
                )
                .await;
        }
        checker.protection(&class.key(), &class.spec.layer, servers.iter().copied());
    }
    for server in fleet.servers.values() {
        checker.problems(&server.key(), &server_problems(server));
        checker.layer(&server.key(), &server.spec.layer);
        checker.protection(&server.key(), &server.spec.layer, [server].into_iter());
        checker.credentials(server).await;
    }
    for environment in fleet.environments.values() {
        if let Some(caveat) = config_url::caveat(environment) {
            let (key, message) = (environment.key(), format!("it {caveat}"));
            (checker.findings).add(Severity::Warning, &key, "spec.kernel.args", message);
        }
    }
    for binding in fleet.bindings.values() {
        checker.binding(binding);
    }
    for site in fleet.proxmox_sites.values() {
        checker.site(site).await;
    }
    for pool in fleet.proxmox_pools.values() {
        let site = Kind::ProxmoxSite.named(&pool.spec.site_ref.name);
        checker.reference(&pool.key(), "spec.siteRef.name", &site);
        checker.faults(&pool.key(), pool.problems());
    }
    for (cluster, why) in &sources.refusals {
        (checker.findings).add(Severity::Error, cluster, "spec", why.clone());
    }
    let mut bases = BTreeMap::new();
    for (key, set) in &fleet.sets {
        checker.classes_of(
            key,
            set.spec.server_class_ref.as_ref().map(|it| &*it.name),
            set.spec.server_class_selector.as_ref(),
        );
        checker.environment_of(key, &set.spec.node);
        match sources.base_of(key).await {
            Ok(base) => {
                checker.cluster_of(set, &base);
                bases.insert(key.clone(), base);
            }
            Err(lack) => checker.lack(key, "spec.configSecretRef", &lack),
        }
    }
    for (key, template) in &fleet.machine_templates {
        let spec = &template.spec.template.spec;
        let (class, selector) = (
            spec.server_class_ref.target(),
            spec.server_class_selector.as_ref(),
        );
        checker.classes_of(key, class, selector);
        checker.environment_of(key, &spec.node);
        if class.is_none() && selector.is_none() && spec.server_ref.target().is_none() {
            checker.problems(
                key,
                &[Problem::new(
                    "spec",
                    "give serverClassRef or serverClassSelector",
                )],
            );
        }
    }
    for (key, template) in sources
        .manifests()
        .into_iter()
        .flat_map(templates::in_files)
    {
        for fault in schema::admit_strictly(key.kind, &mut template.object.clone())
            .err()
            .into_iter()
            .flatten()
        {
            checker
                .findings
                .in_file(template.locate(&fault.path), &fault.path, fault.message);
        }
    }
    for (key, claim) in fleet.metal_machines.iter() {
        checker.wish_of(claim);
        if fleet.config_secret(key).is_some() {
            match sources.base_of(key).await {
                Ok(base) => drop(bases.insert(key.clone(), base)),
                Err(lack) => checker.lack(key, "", &lack),
            }
        }
    }
    bases
}

struct Checker<'c, 'a> {
    sources: &'c Sources,
    findings: &'c mut Findings<'a>,
}

impl Checker<'_, '_> {
    fn problems(&mut self, object: &Key, problems: &[Problem]) {
        for Problem { field, message } in problems {
            self.findings
                .add(Severity::Error, object, field, message.clone());
        }
    }

    fn faults(&mut self, object: &Key, faults: Vec<schema::Problem>) {
        for schema::Problem { path, message } in faults {
            self.findings.add(Severity::Error, object, &path, message);
        }
    }

    fn cluster_of(&mut self, set: &ServerSet, base: &Base) {
        let world = self.sources.world();
        if let Some(why) = cluster_identity::conflict(world, set, &base.config, None) {
            (self.findings).add(Severity::Error, &set.key(), "spec.configSecretRef", why);
        }
    }

    async fn site(&mut self, site: &ProxmoxSite) {
        let (field, entry) = ("spec.tokenSecretRef", &site.spec.token_secret_ref.key);
        let mut faults = site.problems();
        match self.sources.secret_text(&site.token_secret(), entry).await {
            Ok(text) => {
                let fault = ApiToken::parse(&text).err();
                faults.extend(fault.map(|why| schema::Problem::new(field, why)));
            }
            Err(lack) => self.lack(&site.key(), field, &lack),
        }
        self.faults(&site.key(), faults);
    }

    /// A misspelt rule protects nothing, and nothing else would say so before the wipe.
    fn protection<'s>(
        &mut self,
        object: &Key,
        layer: &LayerSpec,
        servers: impl Iterator<Item = &'s Arc<Server>> + Clone,
    ) {
        for (position, rule) in layer.wipe.protect.iter().enumerate() {
            if matches_a_disk(rule, servers.clone().map(Arc::as_ref)) == Some(false) {
                let field = format!("spec.wipe.protect[{position}]");
                let message = format!("{rule} matches no known disk, and so protects none");
                self.findings
                    .add(Severity::Warning, object, &field, message);
            }
        }
    }

    fn layer(&mut self, object: &Key, layer: &LayerSpec) {
        if let Some(name) = layer.environment_ref.target() {
            self.reference(
                object,
                "spec.environmentRef.name",
                &Kind::Environment.named(name),
            );
        }
    }

    fn binding(&mut self, binding: &ServerBinding) {
        let key = binding.key();
        self.reference(&key, "metadata.name", &Kind::Server.named(binding.name()));
        if let Some(class) = binding.spec.server_class_ref.target() {
            self.reference(
                &key,
                "spec.serverClassRef.name",
                &Kind::ServerClass.named(class),
            );
        }
        if let Some(replica) = &binding.spec.server_set_ref {
            self.reference(&key, "spec.serverSetRef.name", &replica.set());
        }
    }

    fn classes_of(&mut self, claim: &Key, class: Option<&str>, selector: Option<&LabelSelector>) {
        if let Some(class) = class {
            self.reference(
                claim,
                "spec.serverClassRef.name",
                &Kind::ServerClass.named(class),
            );
        }
        if let Some(selector) = selector {
            let field = "spec.serverClassSelector";
            let mut problems = selector_problems(selector, field);
            if problems.is_empty() && self.sources.classes_for(class, Some(selector)).is_empty() {
                problems.push(Problem::new(field, "no ServerClass has these labels"));
            }
            self.problems(claim, &problems);
        }
    }

    fn environment_of(&mut self, claim: &Key, spec: &NodeSpec) {
        if let Some(name) = spec.environment_ref.target() {
            self.reference(
                claim,
                "spec.environmentRef.name",
                &Kind::Environment.named(name),
            );
        }
    }

    fn wish_of(&mut self, claim: &MetalMachine) {
        let key = claim.key();
        if let Some(server) = claim.named_server() {
            self.reference(&key, "spec.serverRef.name", &Kind::Server.named(server));
        } else if let Some(class) = claim.spec.server_class_ref.target() {
            self.reference(
                &key,
                "spec.serverClassRef.name",
                &Kind::ServerClass.named(class),
            );
        } else if self.sources.classes_tried_by(claim).is_empty() {
            let message = "it names no server and no class, and selects no ServerClass";
            self.problems(&key, &[Problem::new("spec", message)]);
        }
    }

    async fn credentials(&mut self, server: &Server) {
        let spec = &server.spec;
        let of_bmc = spec
            .bmc
            .iter()
            .map(|bmc| ("bmc", &bmc.user_from, &bmc.pass_from));
        let of_redfish = spec
            .redfish
            .iter()
            .map(|bmc| ("redfish", &bmc.user_from, &bmc.pass_from));
        for (driver, user, pass) in of_bmc.chain(of_redfish) {
            self.login(&server.key(), driver, [user.as_ref(), pass.as_ref()])
                .await;
        }
        for (position, mac) in spec
            .macs
            .iter()
            .enumerate()
            .filter(|it| Mac::parse(it.1).is_none())
        {
            let problem = Problem::new(
                format!("spec.macs[{position}]"),
                format!("{mac:?} is no MAC"),
            );
            self.problems(&server.key(), &[problem]);
        }
    }

    async fn login(
        &mut self,
        object: &Key,
        section: &str,
        sources: [Option<&CredentialSource>; 2],
    ) {
        for (name, source) in ["userFrom", "passFrom"].into_iter().zip(sources) {
            let Some(wanted) = source.and_then(|from| from.secret_key_ref.as_ref()) else {
                continue;
            };
            let secret = Kind::Secret.key(&wanted.namespace, &wanted.name);
            if let Err(lack) = self.sources.secret_text(&secret, &wanted.key).await {
                self.lack(object, &format!("spec.{section}.{name}"), &lack);
            }
        }
    }

    /// Secrets are seldom kept beside the manifests, so only a store must have them.
    fn lack(&mut self, object: &Key, field: &str, lack: &Lack) {
        let (severity, message) = match (lack, self.sources.manifests()) {
            (Lack::Absent(key), Some(_)) => {
                (Severity::Warning, format!("{key} is not in these files"))
            }
            _ => (Severity::Error, lack.to_string()),
        };
        self.findings.add(severity, object, field, message);
    }

    fn reference(&mut self, object: &Key, field: &str, target: &Key) {
        let (fleet, name) = (&self.sources.fleet, target.name.as_str());
        let exists = match target.kind {
            Kind::Server => fleet.servers.contains_key(name),
            Kind::ProxmoxSite => fleet.proxmox_sites.contains_key(name),
            Kind::ServerSet => fleet.sets.contains_key(target),
            Kind::ServerClass => name == ANY_CLASS || fleet.classes.contains_key(name),
            _ => name == DEFAULT_ENVIRONMENT || fleet.environments.contains_key(name),
        };
        if exists || fleet.malformed.contains_key(target) {
            return;
        }
        let hint = match target.kind {
            Kind::ServerClass => suggestion(name, self.sources.classes.names()),
            Kind::Environment => suggestion(name, fleet.environments.keys().map(String::as_str)),
            _ => String::new(),
        };
        let message = format!("no {} is named {:?}{hint}", target.kind, target.path());
        self.findings.add(Severity::Error, object, field, message);
    }
}
