//! What kubectl and GitOps tools do to a set and its node, with Kubernetes' own controllers running.

use super::*;

struct Cluster {
    _serve: Process,
    _controllers: Process,
    site: Site,
    api: KubeApi,
}

impl Cluster {
    fn start() -> Self {
        let (api, site) = Site::on_kubernetes();
        Self {
            _controllers: api.start_controllers(),
            _serve: site.serve(),
            site,
            api,
        }
    }

    fn kubectl(&self, line: &str) -> String {
        self.api.kubectl(line.split(' ')).success()
    }

    /// The namespace `team`, its Secret, and its set with these further fields.
    fn manifests(&self, fields: Option<Value>) -> String {
        let metadata = |name| json!({"name": name, "namespace": "team", "labels": {"from": "git"}});
        let mut items = vec![
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "team"}}),
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata("base"), "stringData": {"value": base_config()}}),
        ];
        items.extend(fields.map(|mut spec| {
            spec["serverClassRef"] = json!({"name": "any"});
            spec["configSecretRef"] = json!({"name": "base"});
            json!({"apiVersion": "ironwake.dev/v1alpha1", "kind": "ServerSet", "metadata": metadata("web"), "spec": spec})
        }));
        json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string()
    }

    fn apply(&self, fields: Value) {
        self.api.apply(&self.manifests(Some(fields))).success();
    }

    fn set(&self) -> Value {
        self.site.get("serverset web -n team")
    }

    fn wait_until_the_set_owns_the_node(&self) {
        self.site.wait_for_phase("Provisioned");
        let uid = self.set()["metadata"]["uid"].take();
        wait_until("the set owns its node", PATIENCE, || {
            let annotations = self.site.get("server rack-1")["metadata"]["annotations"].take();
            annotations.to_string().contains(uid.as_str().unwrap())
        });
    }

    fn assert_held_and_taken_back(&self) {
        self.site.wait_for_phase("Held");
        assert_eq!(self.kubectl("get serversets -n team -o name"), "");
        self.apply(json!({}));
        self.wait_until_the_set_owns_the_node();
    }
}

#[test]
fn no_prune_cascade_or_dropped_field_wipes_a_node() {
    let cluster = Cluster::start();
    let Cluster { site, api, .. } = &cluster;
    site.register("Talos");
    cluster.apply(json!({"replicas": 0}));
    site.run("adopt rack-1 --set web -n team").success();
    cluster.wait_until_the_set_owns_the_node();

    cluster.apply(json!({"replicas": 4}));
    wait_until("the set is seen", PATIENCE, || {
        cluster.set()["status"]["desiredReplicas"] == 4
    });
    cluster.apply(json!({}));
    wait_until("the set has its size again", PATIENCE, || {
        cluster.set()["spec"]["replicas"] == 4
    });
    cluster.kubectl("scale serverset web -n team --replicas 1");

    let prune =
        "apply -f - -n team --prune -l from=git --prune-allowlist=ironwake.dev/v1alpha1/ServerSet";
    api.kubectl_with_stdin(prune.split(' '), &cluster.manifests(None))
        .success();
    cluster.assert_held_and_taken_back();

    for cascade in ["orphan", "foreground", "background"] {
        cluster.kubectl(&format!("delete serverset web -n team --cascade={cascade}"));
        cluster.assert_held_and_taken_back();
    }
    cluster.kubectl("delete namespace team");
    cluster.assert_held_and_taken_back();

    let ask_for_wipes = || {
        cluster.apply(json!({"deletionPolicy": "Wipe"}));
        wait_until("the set has its finalizer", PATIENCE, || {
            cluster.set()["metadata"]["finalizers"].is_array()
        });
    };
    ask_for_wipes();
    cluster.kubectl("delete serverset web -n team --cascade=orphan");
    cluster.assert_held_and_taken_back();
    ask_for_wipes();
    cluster.kubectl("delete serverset web -n team");
    site.wait_for_phase("Wiping");
}

#[test]
fn no_export_and_no_plain_manifest_ends_a_hold() {
    let cluster = Cluster::start();
    let Cluster { site, api, .. } = &cluster;
    let token = site.register("Blank");
    site.run("accept rack-1 --yes").success();
    site.wipe(&token);
    site.wait_for_phase("Available");
    let mut export = site.get("server rack-1");
    export["metadata"]
        .as_object_mut()
        .unwrap()
        .remove("resourceVersion");
    site.register("Other");
    site.wait_for_phase("Held");

    let plain = json!({
        "apiVersion": "metal.sidero.dev/v1alpha2", "kind": "Server", "metadata": {"name": NAME},
        "spec": {"accepted": true, "hostname": "rack-1"},
    });
    for (verb, manifest) in [
        ("apply", &export),
        ("replace", &export),
        ("replace", &plain),
    ] {
        let revision = || site.get("server rack-1")["status"]["recordRevision"].as_u64();
        let before = revision();
        api.kubectl_with_stdin([verb, "-f", "-"], &manifest.to_string())
            .success();
        wait_until("the record is written anew", PATIENCE, || {
            revision() > before
        });
        assert_eq!(
            site.get("server rack-1")["status"]["phase"],
            "Held",
            "{verb}"
        );
        assert!(!site.script().contains("ironwake.token"));
    }
}
