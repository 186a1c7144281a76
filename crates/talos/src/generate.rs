//! Base configs as `talosctl gen config` writes them, and what an existing one says of its cluster.

use ironwake_yaml as yaml;
use serde_json::{Value, json};

use super::{Config, Error, Secrets, Version, tree};

/// A part of Kubernetes that has an image in the config, in the order in which they are upgraded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Component {
    ApiServer,
    ControllerManager,
    Scheduler,
    Proxy,
    Kubelet,
}

impl Component {
    pub const ALL: [Self; 5] = [
        Self::ApiServer,
        Self::ControllerManager,
        Self::Scheduler,
        Self::Proxy,
        Self::Kubelet,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::ApiServer => "kube-apiserver",
            Self::ControllerManager => "kube-controller-manager",
            Self::Scheduler => "kube-scheduler",
            Self::Proxy => "kube-proxy",
            Self::Kubelet => "kubelet",
        }
    }

    /// Its section of the main document.
    pub(super) fn section(self) -> [&'static str; 2] {
        match self {
            Self::ApiServer => ["cluster", "apiServer"],
            Self::ControllerManager => ["cluster", "controllerManager"],
            Self::Scheduler => ["cluster", "scheduler"],
            Self::Proxy => ["cluster", "proxy"],
            Self::Kubelet => ["machine", "kubelet"],
        }
    }

    fn image(self, tag: &str) -> String {
        match self {
            Self::Kubelet => format!("ghcr.io/siderolabs/kubelet:{tag}"),
            _ => format!("registry.k8s.io/{}:{tag}", self.name()),
        }
    }
}

/// What base configs are made from. They name no install disk, so the machine's hardware decides.
#[derive(Clone, Copy)]
pub struct Generator<'a> {
    pub cluster_name: &'a str,
    pub endpoint: &'a str,
    /// The version of Talos whose defaults they have.
    pub contract: Version,
    pub installer: &'a str,
    /// The tag of each of [`Component::ALL`].
    pub kubernetes: &'a [String; 5],
    pub secrets: &'a Secrets,
}

impl Generator<'_> {
    /// Later releases take this one's configs too.
    pub const LATEST_CONTRACT: Version = Version::new(1, 13);

    pub fn config(&self, is_control_plane: bool) -> Result<Config, Error> {
        let role = if is_control_plane {
            "controlplane"
        } else {
            "worker"
        };
        let mut main = json!({
            "version": "v1alpha1",
            "debug": false,
            "persist": true,
            "machine": {
                "type": role,
                "kubelet": {
                    "defaultRuntimeSeccompProfileEnabled": true,
                    "disableManifestsDirectory": true,
                },
                "network": {},
                "install": {"image": self.installer, "wipe": false},
                "features": self.features(),
            },
            "cluster": {
                "controlPlane": {"endpoint": self.endpoint},
                                "network": {
                    "dnsDomain": "cluster.local",
                    "podSubnets": ["10.244.0.0/16"],
                    "serviceSubnets": ["10.96.0.0/12"],
                },
                "discovery": {
                    "enabled": true,
                    "registries": {"kubernetes": {"disabled": true}, "service": {}},
                },
            },
        });
        if is_control_plane || self.is_from(8) {
            main["cluster"]["clusterName"] = self.cluster_name.into();
        }
        if is_control_plane {
            self.add_control_plane(&mut main);
        }
        for (component, tag) in Component::ALL.into_iter().zip(self.kubernetes) {
            if is_control_plane || component == Component::Kubelet {
                let [part, section] = component.section();
                main[part][section]["image"] = component.image(tag).into();
            }
        }
        for part in ["machine", "cluster"] {
            main[part]["ca"] = json!({"crt": "", "key": ""});
        }
        self.secrets.write_into(&mut main, is_control_plane);
        let mut rest = "";
        if self.is_from(12) {
            main["machine"]["install"]["grubUseUKICmdline"] = true.into();
            rest = "---\napiVersion: v1alpha1\nkind: HostnameConfig\nauto: stable\n";
        }
        Config::parse(&(yaml::to_string(&main) + rest))
    }

    fn is_from(&self, minor: u32) -> bool {
        self.contract >= Version::new(1, minor)
    }

    fn features(&self) -> Value {
        let mut features = match self.is_from(12) {
            true => json!({}),
            false => json!({"rbac": true, "stableHostname": true, "apidCheckExtKeyUsage": true}),
        };
        for (minor, addition) in [
            (5, json!({"diskQuotaSupport": true})),
            (6, json!({"kubePrism": {"enabled": true, "port": 7445}})),
            (7, json!({"hostDNS": {"enabled": true}})),
            (8, json!({"hostDNS": {"forwardKubeDNSToHost": true}})),
        ] {
            if self.is_from(minor) {
                json_patch::merge(&mut features, &addition);
            }
        }
        features
    }

    fn add_control_plane(&self, main: &mut Value) {
        let pod_security = json!({
            "apiVersion": "pod-security.admission.config.k8s.io/v1alpha1",
            "defaults": {
                "audit": "restricted",
                "audit-version": "latest",
                "enforce": "baseline",
                "enforce-version": "latest",
                "warn": "restricted",
                "warn-version": "latest",
            },
            "exemptions": {"namespaces": ["kube-system"], "runtimeClasses": [], "usernames": []},
            "kind": "PodSecurityConfiguration",
        });
        let mut server = json!({
            "admissionControl": [{"name": "PodSecurity", "configuration": pod_security}],
            "auditPolicy": {
                "apiVersion": "audit.k8s.io/v1",
                "kind": "Policy",
                "rules": [{"level": "Metadata"}],
            },
        });
        if !self.is_from(12) {
            let url = url::Url::parse(self.endpoint).ok();
            let host = url.as_ref().and_then(url::Url::host_str);
            server["certSANs"] = Value::from_iter(host.map(|it| it.trim_matches(['[', ']'])));
            server["disablePodSecurityPolicy"] = true.into();
        }
        main["cluster"]["apiServer"] = server;
        if self.is_from(8) {
            main["machine"]["nodeLabels"] =
                json!({"node.kubernetes.io/exclude-from-external-load-balancers": ""});
        }
    }
}

impl Config {
    /// The earliest version whose defaults it has.
    pub fn contract(&self) -> Version {
        let has = |path: &[&str]| {
            self.in_main(&[&["machine", "features"], path].concat())
                .is_some()
        };
        let minor = match () {
            () if !has(&["rbac"]) => 12,
            () if has(&["hostDNS", "forwardKubeDNSToHost"]) => 8,
            () if has(&["hostDNS"]) => 7,
            () if has(&["kubePrism"]) => 6,
            () if has(&["diskQuotaSupport"]) => 5,
            () => 4,
        };
        Version::new(1, minor)
    }

    pub fn endpoint(&self) -> Option<&str> {
        tree::find_text(
            self.document(None)?,
            &["cluster", "controlPlane", "endpoint"],
        )
    }

    /// The port of the API server on a control-plane node itself.
    pub fn api_server_port(&self) -> u16 {
        let port = self.in_main(&["cluster", "controlPlane", "localAPIServerPort"]);
        (port.and_then(|port| port.scalar()?.text().parse().ok())).unwrap_or(6443)
    }

    pub fn image_of(&self, component: Component) -> Option<&str> {
        let [part, section] = component.section();
        tree::find_text(self.document(None)?, &[part, section, "image"])
    }

    /// The version in a component's image, such as `v1.35.3`.
    pub fn tag_of(&self, component: Component) -> Option<&str> {
        let name = self.image_of(component)?.split('@').next()?;
        let tag = name.rsplit_once(':')?.1;
        let tag = tag.trim_end_matches("-fat").trim_end_matches("-slim");
        Version::parse(tag).map(|_| tag)
    }

    /// Whether a control-plane node with this config runs the component as a static pod.
    pub fn runs_static_pod(&self, component: Component) -> bool {
        let disabled = [
            "machine",
            "controlPlane",
            component.section()[1],
            "disabled",
        ];
        self.is_control_plane()
            && !matches!(component, Component::Proxy | Component::Kubelet)
            && !super::links::is_true(self.in_main(&disabled))
    }

    /// Its nodes are then NotReady until somebody installs one.
    pub fn has_no_cni(&self) -> bool {
        let name = self.in_main(&["cluster", "network", "cni", "name"]);
        name.and_then(|name| tree::find_text(name, &[])) == Some("none")
    }
}
