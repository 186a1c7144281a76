//! The call in which a node gives its key for this boot, and learns its address.

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::http::Uri;
use axum::routing::post;
use ironwake_api::{State, Uuid};
use ironwake_plan::Host;
use ironwake_plan::World;
use prost::Message;
use serde_json::{Value, json};

use super::SideroLink;
use super::identity::{Identity, PREFIX_LENGTH, key_text, parse_key};
use crate::admission::RequestKind;
use crate::hosts::Confirm;
use crate::telemetry::grpc::{self, Code, Status};

const PROVISION: &str = "/sidero.link.ProvisionService/Provision";
/// On a binding whose node was installed with a join token. Those that Sidero installed have none.
const TOKEN_ANNOTATION: &str = "ironwake.dev/has-join-token";
const NOT_ALLOCATED: Status = Status(Code::NotFound, "no allocated Server has this UUID");

#[derive(Message)]
struct Request {
    #[prost(string, tag = "1")]
    node_uuid: String,
    #[prost(string, tag = "2")]
    node_public_key: String,
    #[prost(string, tag = "3")]
    join_token: String,
}

#[derive(Message)]
struct Response {
    #[prost(string, repeated, tag = "1")]
    server_endpoint: Vec<String>,
    #[prost(string, tag = "3")]
    server_public_key: String,
    #[prost(string, tag = "4")]
    node_address_prefix: String,
    #[prost(string, tag = "5")]
    server_address: String,
}

impl SideroLink {
    pub fn routes(self: Arc<Self>) -> Router {
        let provision = async move |uri: Uri, body: Body| {
            let malformed = Status(Code::InvalidArgument, "this is no ProvisionRequest");
            let request = grpc::read(body).await.ok_or(malformed)?;
            let response = self.provision(&request, uri.host()).await?;
            Ok::<_, Status>(grpc::reply(&response))
        };
        Router::new().route(PROVISION, post(provision))
    }

    async fn provision(&self, request: &Request, asked: Option<&str>) -> Result<Response, Status> {
        let (identity, port) = (self.running.lock().await.as_ref())
            .and_then(|it| Some((it.identity.clone(), it.socket.local_addr().ok()?.port())))
            .ok_or(Status(
                Code::Unimplemented,
                "SideroLink is off; see --siderolink",
            ))?;
        let endpoint = (self.options.endpoint.as_deref().or(asked)).ok_or(Status(
            Code::InvalidArgument,
            "the call names no host; see --wireguard-endpoint",
        ))?;
        let key = parse_key(&request.node_public_key).ok_or(Status(
            Code::InvalidArgument,
            "the key is not 32 bytes in base64",
        ))?;
        // A token under an earlier key proves as little as none.
        let proven = identity.link().server_of(&request.join_token);
        let by_uuid = Uuid::parse(&request.node_uuid).map(|uuid| uuid.to_string());
        let name = proven.or(by_uuid.as_deref()).unwrap_or(&request.node_uuid);
        let (key, has_token) = (key_text(key), proven.is_some());

        // Asking the index first keeps a stranger's requests away from the store.
        let cached = {
            let view = self.reports.cache.view();
            let mut holders = view.fleet.bindings_with_tunnel_key(&key);
            if holders.any(|other| other.name() != name) {
                return Err(Status(Code::InvalidArgument, "another server has this key"));
            }
            Host::named(view.world(), name).ok_or(NOT_ALLOCATED)?
        };
        assign(&identity, &cached, &key, has_token)?;
        let _call = self.reports.admission.call(name, RequestKind::Tunnel)?;
        let hosts = &self.reports.hosts;
        let lock = hosts.write_limiter.lock(name).await?;
        let decide = |_: World, host: &mut Host| assign(&identity, host, &key, has_token);
        let patch = |_: &Host, given: &Result<(String, Value), Status>| {
            Some(given.as_ref().ok()?.1.clone())
        };
        let changed = hosts
            .change_locked(&lock, Confirm::Host, decide, patch)
            .await?;
        let (address, _) = changed.ok_or(NOT_ALLOCATED)?.1?;
        tracing::info!("server {name} has the tunnel address {address}");
        Ok(Response {
            server_endpoint: vec![format!("{endpoint}:{port}")],
            server_public_key: key_text(identity.public_key),
            node_address_prefix: address,
            server_address: identity.address().to_string(),
        })
    }
}

/// The node's address, which it keeps from boot to boot, and the compare-and-swap on its binding.
fn assign(
    identity: &Identity,
    host: &Host,
    key: &str,
    has_token: bool,
) -> Result<(String, Value), Status> {
    let binding = host.binding.as_ref().ok_or(NOT_ALLOCATED)?;
    if !has_token && binding.metadata.annotation(TOKEN_ANNOTATION).is_some() {
        return Err(Status(
            Code::PermissionDenied,
            "this server needs its join token; to do without, remove the annotation \
             ironwake.dev/has-join-token from its ServerBinding",
        ));
    }
    let address = match binding.tunnel_address() {
        Some(known) if identity.is_node_address(known) => known,
        _ => identity.new_node_address()?,
    };
    let address = format!("{address}/{PREFIX_LENGTH}");
    let mut patch = json!({
        "metadata": {"resourceVersion": binding.metadata.resource_version},
        "spec": {"siderolink": {"address": address, "publicKey": key}},
    });
    // An older node may netboot with a token and then use a config that has none.
    if has_token && matches!(host.record().state, State::Provisioning(_)) {
        patch["metadata"]["annotations"] = json!({TOKEN_ANNOTATION: "true"});
    }
    Ok((address, patch))
}
