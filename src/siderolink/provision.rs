//! The call in which a node gives its key for this boot, and learns its address.

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::http::Uri;
use axum::routing::post;
use ironwake_api::{Kind, State, Uuid};
use ironwake_plan::Machine;
use ironwake_store::Error;
use prost::Message;
use serde_json::{Value, json};

use super::SideroLink;
use super::identity::{Identity, PREFIX_LENGTH, key_text, parse_key};
use crate::reports::grpc::{self, Code, Status};
use crate::site::{Fresh, RequestKind};

const PROVISION: &str = "/sidero.link.ProvisionService/Provision";
/// On a binding whose node was installed with a join token. Those that Sidero installed have none.
const TOKEN_ANNOTATION: &str = "ironwake.dev/has-join-token";
/// The controller writes the binding's status meanwhile.
const ATTEMPTS: usize = 5;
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
        let host = (self.options.endpoint.as_deref().or(asked)).ok_or(Status(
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
            let view = self.site.cache.view();
            let mut holders = view.fleet.bindings_with_tunnel_key(&key);
            if holders.any(|other| other.name() != name) {
                return Err(Status(Code::InvalidArgument, "another server has this key"));
            }
            Machine::named(view.world(), name).ok_or(NOT_ALLOCATED)?
        };
        assign(&identity, &cached, &key, has_token)?;
        let _call = self.site.admission.call(name, RequestKind::Tunnel)?;
        let _place = self.site.write_limiter.enter(self.site.cache.now()).await?;
        let binding = Kind::ServerBinding.named(name);
        for _ in 0..ATTEMPTS {
            let (_, machine) =
                (self.site.fresh_machine(name, Fresh::Machine).await?).ok_or(NOT_ALLOCATED)?;
            let (address, patch) = assign(&identity, &machine, &key, has_token)?;
            match self.site.store().patch(&binding, patch).await {
                Err(Error::Conflict(_) | Error::NotFound(_)) => continue,
                written => drop(written?),
            }
            tracing::info!("server {name} has the tunnel address {address}");
            return Ok(Response {
                server_endpoint: vec![format!("{host}:{port}")],
                server_public_key: key_text(identity.public_key),
                node_address_prefix: address,
                server_address: identity.address().to_string(),
            });
        }
        Err(Error::Conflict(binding).into())
    }
}

/// The node's address, which it keeps from boot to boot, and the compare-and-swap on its binding.
fn assign(
    identity: &Identity,
    machine: &Machine,
    key: &str,
    has_token: bool,
) -> Result<(String, Value), Status> {
    let binding = machine.binding.as_ref().ok_or(NOT_ALLOCATED)?;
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
    if has_token && matches!(machine.record().state, State::Provisioning(_)) {
        patch["metadata"]["annotations"] = json!({TOKEN_ANNOTATION: "true"});
    }
    Ok((address, patch))
}
