//! The fields of Talos's machine API that Ironwake uses. Their numbers are the same in 1.9 to 1.14.

use prost::Message;

/// The reply to a unary call. It has one item, unless the call was relayed to several nodes.
#[derive(Message)]
pub struct Reply {
    #[prost(bytes = "vec", repeated, tag = "1")]
    pub messages: Vec<Vec<u8>>,
}

#[derive(Message)]
pub struct ServiceList {
    #[prost(message, repeated, tag = "2")]
    pub services: Vec<ServiceInfo>,
}

#[derive(Message)]
pub struct ServiceInfo {
    #[prost(string, tag = "1")]
    pub id: String,
    #[prost(string, tag = "2")]
    pub state: String,
    #[prost(message, optional, tag = "4")]
    pub health: Option<ServiceHealth>,
}

#[derive(Message)]
pub struct ServiceHealth {
    #[prost(bool, tag = "2")]
    pub healthy: bool,
}

#[derive(Message)]
pub struct EtcdMemberListRequest {
    #[prost(bool, tag = "1")]
    pub query_local: bool,
}

#[derive(Message)]
pub struct EtcdMembers {
    #[prost(message, repeated, tag = "3")]
    pub members: Vec<EtcdMember>,
}

#[derive(Clone, Message)]
pub struct EtcdMember {
    #[prost(uint64, tag = "2")]
    pub id: u64,
    /// Empty until the member has started.
    #[prost(string, tag = "3")]
    pub hostname: String,
    #[prost(string, repeated, tag = "4")]
    pub peer_urls: Vec<String>,
    #[prost(bool, tag = "6")]
    pub is_learner: bool,
}

#[derive(Message)]
pub struct EtcdStatus {
    #[prost(message, optional, tag = "2")]
    pub member_status: Option<EtcdMemberStatus>,
}

#[derive(Clone, Message)]
pub struct EtcdMemberStatus {
    #[prost(uint64, tag = "4")]
    pub leader: u64,
    /// Alarms, and the lack of a leader.
    #[prost(string, repeated, tag = "8")]
    pub errors: Vec<String>,
    #[prost(uint64, tag = "10")]
    pub member_id: u64,
}

#[derive(Message)]
pub struct ListRequest {
    #[prost(string, tag = "1")]
    pub root: String,
}

#[derive(Message)]
pub struct FileInfo {
    #[prost(string, tag = "7")]
    pub error: String,
    #[prost(string, tag = "9")]
    pub relative_name: String,
}

/// COSI's `ListRequest`.
#[derive(Message)]
pub struct ResourceQuery {
    #[prost(string, tag = "1")]
    pub namespace: String,
    #[prost(string, tag = "2")]
    pub kind: String,
}

/// COSI's `ListResponse`.
#[derive(Message)]
pub struct ResourceItem {
    #[prost(message, optional, tag = "1")]
    pub resource: Option<Resource>,
}

#[derive(Message)]
pub struct Resource {
    #[prost(message, optional, tag = "1")]
    pub metadata: Option<ResourceMetadata>,
    #[prost(message, optional, tag = "2")]
    pub spec: Option<Spec>,
}

#[derive(Message)]
pub struct Spec {
    #[prost(bytes = "vec", tag = "1")]
    pub proto_spec: Vec<u8>,
    #[prost(string, tag = "2")]
    pub yaml_spec: String,
}

#[derive(Message)]
pub struct SystemInformation {
    #[prost(string, tag = "5")]
    pub uuid: String,
}

#[derive(Message)]
pub struct LinkStatus {
    #[prost(bytes = "vec", tag = "5")]
    pub hardware_addr: Vec<u8>,
    /// Empty for a NIC, and otherwise `bond`, `veth` or the like.
    #[prost(string, tag = "11")]
    pub kind: String,
    #[prost(bytes = "vec", tag = "30")]
    pub permanent_addr: Vec<u8>,
}

#[derive(Message)]
pub struct EtcdSpec {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, repeated, tag = "2")]
    pub advertised_addresses: Vec<NetIp>,
}

#[derive(Message)]
pub struct NetIp {
    #[prost(bytes = "vec", tag = "1")]
    pub ip: Vec<u8>,
}

#[derive(Message)]
pub struct ResourceMetadata {
    #[prost(string, tag = "3")]
    pub id: String,
    #[prost(string, tag = "4")]
    pub version: String,
}

/// A piece of a file.
#[derive(Message)]
pub struct Data {
    #[prost(bytes = "vec", tag = "2")]
    pub bytes: Vec<u8>,
}

#[derive(Message)]
pub struct VersionReply {
    #[prost(message, optional, tag = "2")]
    pub version: Option<Text>,
}

/// Any message whose first field is all that matters: a path, a tag, an image or a name.
#[derive(Message)]
pub struct Text {
    #[prost(string, tag = "1")]
    pub text: String,
}

#[derive(Message)]
pub struct MachineConfig {
    #[prost(bytes = "vec", tag = "1")]
    pub yaml: Vec<u8>,
}

#[derive(Message)]
pub struct MachineStatus {
    #[prost(int32, tag = "1")]
    pub stage: i32,
    #[prost(message, optional, tag = "2")]
    pub status: Option<Readiness>,
}

#[derive(Message)]
pub struct Readiness {
    #[prost(message, repeated, tag = "2")]
    pub unmet_conditions: Vec<UnmetCondition>,
}

#[derive(Message)]
pub struct UnmetCondition {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, tag = "2")]
    pub reason: String,
}

#[derive(Message)]
pub struct ExtensionStatus {
    #[prost(message, optional, tag = "2")]
    pub metadata: Option<Extension>,
}

#[derive(Message)]
pub struct Extension {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, tag = "2")]
    pub version: String,
}

/// Mode 0, which is what an unset one is, reboots.
#[derive(Message)]
pub struct ApplyRequest {
    #[prost(bytes = "vec", tag = "1")]
    pub data: Vec<u8>,
    #[prost(int32, tag = "4")]
    pub mode: i32,
}

#[derive(Message)]
pub struct BootstrapRequest {
    #[prost(bool, tag = "1")]
    pub recover_etcd: bool,
}

#[derive(Message)]
pub struct RemoveMemberRequest {
    #[prost(uint64, tag = "1")]
    pub member_id: u64,
}

/// Without `reboot`, the machine is switched off.
#[derive(Message)]
pub struct ResetRequest {
    #[prost(bool, tag = "2")]
    pub reboot: bool,
    #[prost(message, repeated, tag = "3")]
    pub partitions: Vec<Partition>,
    #[prost(int32, tag = "5")]
    pub mode: i32,
}

#[derive(Message)]
pub struct Partition {
    #[prost(string, tag = "1")]
    pub label: String,
    #[prost(bool, tag = "2")]
    pub wipe: bool,
}

#[derive(Message)]
pub struct UpgradeRequest {
    #[prost(string, tag = "1")]
    pub image: String,
    #[prost(bool, tag = "2")]
    pub preserve: bool,
}

#[derive(Message)]
pub struct ImagePullRequest {
    #[prost(int32, tag = "1")]
    pub namespace: i32,
    #[prost(string, tag = "2")]
    pub reference: String,
}

#[derive(Message)]
pub struct Containerd {
    #[prost(int32, tag = "1")]
    pub driver: i32,
    #[prost(int32, tag = "2")]
    pub namespace: i32,
}

#[derive(Message)]
pub struct PullRequest {
    #[prost(message, optional, tag = "1")]
    pub containerd: Option<Containerd>,
    #[prost(string, tag = "3")]
    pub image: String,
}

#[derive(Message)]
pub struct PullResponse {
    #[prost(string, optional, tag = "1")]
    pub name: Option<String>,
}

#[derive(Message)]
pub struct InstallRequest {
    #[prost(message, optional, tag = "1")]
    pub containerd: Option<Containerd>,
    #[prost(message, optional, tag = "2")]
    pub source: Option<Text>,
}

#[derive(Message)]
pub struct InstallResponse {
    #[prost(message, optional, tag = "1")]
    pub progress: Option<InstallProgress>,
}

#[derive(Message)]
pub struct InstallProgress {
    #[prost(string, optional, tag = "1")]
    pub message: Option<String>,
    #[prost(int32, optional, tag = "2")]
    pub exit_code: Option<i32>,
}
