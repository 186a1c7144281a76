//! The calls that change a node, or that move a file to or from it.

use std::io::{Read, Write};
use std::time::Duration;

use futures::stream;
use ironwake_api::Sensitive;
use ironwake_plan::cluster::rollout::Failure;
use ironwake_talos::{Component, Config, Version};
use ironwake_yaml as yaml;
use serde_json::Value;
use tonic::Code;

use super::grpc::{Fault, MALFORMED};
use super::messages::{
    ApplyRequest, BootstrapRequest, Containerd, Data, ImagePullRequest, InstallRequest,
    InstallResponse, Partition, PullRequest, PullResponse, RemoveMemberRequest, Reply,
    ResetRequest, Text, UpgradeRequest,
};
use super::node::Node;

const CHANGING: Duration = Duration::from_secs(120);
/// For a call that moves an image or a snapshot.
const MOVING: Duration = Duration::from_secs(30 * 60);
/// From this release on, installing and rebooting are two calls.
const LIFECYCLE_SERVICE: Version = Version::new(1, 13);
const PIECE: usize = 1 << 20;
const LARGEST_KUBECONFIG: u64 = 1 << 20;

const NO_REBOOT: i32 = 2;
const STAGED: i32 = 3;
const SYSTEM_DISK: i32 = 1;
const SYSTEM_NAMESPACE: i32 = 1;
const CRI_NAMESPACE: i32 = 2;
/// The containerd that keeps its images on disk.
const ON_DISK: Containerd = Containerd {
    driver: 1,
    namespace: SYSTEM_NAMESPACE,
};

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        match fault.code {
            Some(Code::InvalidArgument) if fault.text.contains("immediate mode") => {
                Self::NeedsReboot
            }
            Some(_) => Self::Refused(fault.text),
            None => Self::Unfinished(fault.text),
        }
    }
}

fn has_lifecycle_service(running: &str) -> bool {
    Version::parse(running) >= Some(LIFECYCLE_SERVICE)
}

fn text(text: &str) -> Text {
    Text {
        text: text.to_owned(),
    }
}

impl Node {
    pub async fn apply(&self, config: &Config) -> Result<(), Fault> {
        self.send_config(config, NO_REBOOT).await
    }

    /// The config takes effect at the next boot.
    pub async fn stage(&self, config: &Config) -> Result<(), Fault> {
        self.send_config(config, STAGED).await
    }

    async fn send_config(&self, config: &Config, mode: i32) -> Result<(), Fault> {
        let data = config.to_yaml().into_bytes();
        (self.unary("ApplyConfiguration", ApplyRequest { data, mode }, CHANGING)).await
    }

    pub async fn reboot(&self) -> Result<(), Fault> {
        self.unary("Reboot", (), CHANGING).await
    }

    pub async fn pull_component(&self, component: Component, image: &str) -> Result<(), Fault> {
        let namespace = if component == Component::Kubelet {
            SYSTEM_NAMESPACE
        } else {
            CRI_NAMESPACE
        };
        let reference = image.to_owned();
        (self.unary(
            "ImagePull",
            ImagePullRequest {
                namespace,
                reference,
            },
            MOVING,
        ))
        .await
    }

    /// Gives the name under which the node has it. `running` is the node's version of Talos.
    pub async fn pull_installer(&self, running: &str, image: &str) -> Result<String, Fault> {
        let mut name = image.to_owned();
        if !has_lifecycle_service(running) {
            return self
                .pull_component(Component::Kubelet, image)
                .await
                .map(|()| name);
        }
        let request = PullRequest {
            containerd: Some(ON_DISK),
            image: image.to_owned(),
        };
        let take = |reply: PullResponse| {
            if let Some(pulled) = reply.name {
                name = pulled;
            }
            Ok(())
        };
        (self.connection.exchange(
            "machine.ImageService/Pull",
            stream::iter([request]),
            MOVING,
            take,
        ))
        .await?;
        Ok(name)
    }

    /// Writes the new system beside the one that runs, where that is a call of its own.
    pub async fn install(&self, running: &str, image: &str) -> Result<(), Fault> {
        if !has_lifecycle_service(running) {
            return Ok(());
        }
        let source = Some(text(&self.pull_installer(running, image).await?));
        let request = InstallRequest {
            containerd: Some(ON_DISK),
            source,
        };
        let (path, mut last, mut exit_code) =
            ("machine.LifecycleService/Upgrade", String::new(), None);
        let take = |reply: InstallResponse| {
            let progress = reply.progress.unwrap_or_default();
            exit_code = progress.exit_code.or(exit_code);
            if let Some(message) = progress.message.filter(|it| !it.trim().is_empty()) {
                last = message;
            }
            Ok(())
        };
        (self
            .connection
            .exchange(path, stream::iter([request]), MOVING, take))
        .await?;
        match exit_code {
            Some(0) => Ok(()),
            Some(code) => Err(Fault {
                code: Some(Code::Aborted),
                ..self
                    .connection
                    .fault(path, &format!("the installer ended with {code}: {last}"))
            }),
            None => Err(self
                .connection
                .fault(path, "the installer did not say how it ended")),
        }
    }

    /// Follows [`Self::install`].
    pub async fn reboot_into(&self, running: &str, image: &str) -> Result<(), Fault> {
        if has_lifecycle_service(running) {
            return self.reboot().await;
        }
        // Without `preserve`, releases before 1.8 wipe the node's data.
        let request = UpgradeRequest {
            image: image.to_owned(),
            preserve: true,
        };
        self.unary("Upgrade", request, MOVING).await
    }

    /// Makes the system disk unbootable and restarts through the firmware, which then netboots.
    pub async fn reset(&self) -> Result<(), Fault> {
        let request = ResetRequest {
            reboot: true,
            partitions: Vec::new(),
            mode: SYSTEM_DISK,
        };
        self.unary("Reset", request, CHANGING).await
    }

    /// Wipes /var, where etcd has its data, and reboots with the same config.
    pub async fn wipe_ephemeral(&self) -> Result<(), Fault> {
        let partitions = vec![Partition {
            label: "EPHEMERAL".to_owned(),
            wipe: true,
        }];
        let request = ResetRequest {
            reboot: true,
            partitions,
            mode: SYSTEM_DISK,
        };
        self.unary("Reset", request, CHANGING).await
    }

    /// Starts etcd, empty or from the snapshot that was uploaded.
    pub async fn bootstrap(&self, recover_etcd: bool) -> Result<(), Fault> {
        match self
            .unary("Bootstrap", BootstrapRequest { recover_etcd }, CHANGING)
            .await
        {
            Err(fault) if fault.code == Some(Code::AlreadyExists) && !recover_etcd => Ok(()),
            outcome => outcome,
        }
    }

    /// Talos offers the lead to one member alone. A leader that leaves regardless costs an election.
    pub async fn leave_etcd(&self) -> Result<(), String> {
        drop(self.forfeit_leadership().await);
        self.leave().await
    }

    pub async fn remove_member(&self, member_id: u64) -> Result<(), Fault> {
        (self.unary(
            "EtcdRemoveMemberByID",
            RemoveMemberRequest { member_id },
            CHANGING,
        ))
        .await
    }

    pub async fn download_snapshot(&self, file: &mut impl Write) -> Result<(), Fault> {
        let take = |piece: Data| {
            file.write_all(&piece.bytes)
                .map_err(|error| error.to_string())
        };
        let path = "machine.MachineService/EtcdSnapshot";
        self.connection
            .exchange(path, stream::iter([()]), MOVING, take)
            .await
    }

    /// Talos checks the snapshot's digest before it uses it, so a read that fails does no harm.
    pub async fn upload_snapshot(&self, mut file: std::fs::File) -> Result<(), Fault> {
        let pieces = stream::iter(std::iter::from_fn(move || {
            let mut bytes = Vec::new();
            let read = (&mut file).take(PIECE as u64).read_to_end(&mut bytes);
            read.is_ok_and(|size| size > 0).then_some(Data { bytes })
        }));
        let path = "machine.MachineService/EtcdRecover";
        (self
            .connection
            .exchange(path, pieces, MOVING, |_: Reply| Ok(())))
        .await
    }

    /// An administrator's, which a control-plane node issues.
    pub async fn kubeconfig(&self) -> Result<Sensitive, Fault> {
        let path = "machine.MachineService/Kubeconfig";
        let pieces: Vec<Data> = self.connection.call(path, (), self.patience).await?;
        let packed = Vec::from_iter(pieces.into_iter().flat_map(|it| it.bytes));
        let mut archive =
            tar::Archive::new(flate2::read::GzDecoder::new(&*packed).take(LARGEST_KUBECONFIG));
        let first = archive
            .entries()
            .ok()
            .and_then(|mut entries| entries.next()?.ok());
        let text = first.and_then(|entry| std::io::read_to_string(entry).ok());
        text.map(Sensitive::new)
            .ok_or_else(|| self.connection.fault(path, MALFORMED))
    }

    /// What the component's static pod has in its annotation once it runs with the present config.
    pub async fn config_version(&self, component: Component) -> Result<String, String> {
        let kind = match component {
            Component::ControllerManager => "ControllerManagerConfigs",
            Component::Scheduler => "SchedulerConfigs",
            _ => "APIServerConfigs",
        };
        let mut found = self
            .list("controlplane", &format!("{kind}.kubernetes.talos.dev"))
            .await?;
        (found.pop().and_then(|it| Some(it.metadata?.version)))
            .ok_or_else(|| format!("Talos has no config for {}", component.name()))
    }

    /// The objects that Talos creates in a new cluster, such as kube-proxy and CoreDNS.
    pub async fn bootstrap_manifests(&self) -> Result<Vec<Value>, String> {
        let mut objects = Vec::new();
        for resource in self
            .list("controlplane", "Manifests.kubernetes.talos.dev")
            .await?
        {
            let malformed = |_| self.connection.fault("List", MALFORMED).text;
            for list in
                yaml::parse(&resource.spec.unwrap_or_default().yaml_spec).map_err(malformed)?
            {
                for item in list.items() {
                    objects.push(item.to_json().map_err(malformed)?);
                }
            }
        }
        Ok(objects)
    }
}
