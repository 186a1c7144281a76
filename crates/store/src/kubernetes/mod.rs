//! The store for production: a Kubernetes API server.
//!
//! Objects stay JSON all the way, so that one which does not fit our types breaks no list.

mod access;
mod context;
mod crds;
mod discovery;
mod errors;
mod events;
pub mod leases;
mod parse;
mod watch;
mod window;
mod workload;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use axum::http;
use futures::stream::BoxStream;
use ironwake_api::{Key, Kind};
use kube::api::{
    DeleteParams, GetParams, ListParams, Patch, PatchParams, PostParams, Preconditions,
};
use kube::core::Request;
use kube::{Client, Config};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Change, Error, Listing, Notice, Precondition, Store, request};
pub use access::Right;
pub use context::Context;
use errors::Fault;
use parse::slim_object;
pub use workload::{Verb, Workload};

const CONNECT_LIMIT: Duration = Duration::from_secs(10);
const REQUEST_LIMIT: Duration = Duration::from_secs(30);
pub const PAGE: u32 = 500;
const FIELD_MANAGER: &str = "ironwake";

type Built = Result<http::Request<Vec<u8>>, kube::core::request::Error>;

#[derive(Clone)]
pub struct Kubernetes {
    client: Client,
    /// The API server's address, for messages.
    address: Arc<str>,
    events: Arc<events::Recent>,
    window: Arc<window::Window>,
}

#[derive(Deserialize)]
struct Page<'a> {
    metadata: Value,
    #[serde(borrow)]
    items: Vec<&'a RawValue>,
}

impl Kubernetes {
    pub async fn from_kubeconfig(file: &Path) -> Result<Self, Error> {
        let (file, name) = (Some(file.to_owned()), None);
        Self::from_context(&Context { file, name }).await
    }

    pub async fn from_context(context: &Context) -> Result<Self, Error> {
        Self::new(context.config().await?)
    }

    pub fn in_cluster() -> Result<Self, Error> {
        Self::new(Config::incluster().map_err(|error| {
            Error::Unavailable(format!(
                "--in-cluster needs a pod with a service account token ({error}); \
                 elsewhere, use --kubeconfig"
            ))
        })?)
    }

    fn new(mut config: Config) -> Result<Self, Error> {
        config.connect_timeout = Some(CONNECT_LIMIT);
        let address = ironwake_text::redact_url(&config.cluster_url.to_string());
        let address: Arc<str> = address.trim_end_matches('/').into();
        let client = Client::try_from(config).map_err(|error| {
            Error::Unavailable(format!(
                "cannot set up a client for {address}: {error}; check the credentials with kubectl"
            ))
        })?;
        Ok(Self {
            client,
            address,
            events: Arc::default(),
            window: Arc::default(),
        })
    }

    async fn send(&self, request: Built) -> Result<Value, Fault> {
        slim_object(&self.send_for_text(request).await?).ok_or(Fault::NotKubernetes)
    }

    /// The client's own parsing logs a body that it cannot read, which may be a Secret.
    async fn send_for_text(&self, request: Built) -> Result<String, Fault> {
        let request = request.map_err(kube::Error::BuildRequest)?;
        let exchange = self.window.pass(self.client.request_text(request));
        Ok(tokio::time::timeout(REQUEST_LIMIT, exchange).await??)
    }

    /// Sends a request that `build` makes for the object's collection.
    async fn call(&self, key: &Key, build: impl FnOnce(Request) -> Built) -> Result<Value, Error> {
        if !is_addressable(key) {
            return Err(Error::NotFound(key.clone()));
        }
        let collection = self.collection(key.kind, &key.namespace).await;
        let collection = collection.map_err(|fault| fault.in_general(&self.address))?;
        let collection = collection.ok_or_else(|| Error::NotFound(key.clone()))?;
        (self.send(build(collection)).await).map_err(|fault| fault.for_object(key, &self.address))
    }

    async fn list_heads(&self, kind: Kind) -> Result<Option<Vec<Value>>, Fault> {
        let Some(collection) = self.collection(kind, "").await? else {
            return Ok(None);
        };
        let request = collection.list_metadata(&ListParams::default());
        let text = self.send_for_text(request).await?;
        // With no objects, `items` is null. The caller's list then tells that from a wrong answer.
        let page = serde_json::from_str::<Page>(&text).ok();
        Ok(page.and_then(|page| page.items.iter().map(|it| slim_object(it.get())).collect()))
    }

    /// Every object of a kind, and the resource version from which to watch, if it is served.
    async fn list_pages(&self, kind: Kind) -> Result<(Listing, Option<String>), Fault> {
        let may_be_absent = Kind::CLUSTER_API.contains(&kind);
        let Some(collection) = self.collection(kind, "").await? else {
            return Ok((Listing::default(), None));
        };
        let mut objects = Listing::default();
        let mut params = ListParams::default().limit(PAGE);
        loop {
            let text = match self.send_for_text(collection.list(&params)).await {
                Ok(text) => text,
                // The pages expired under us. One that holds everything cannot.
                Err(fault) if fault.is_expired() && params.continue_token.is_some() => {
                    objects = Listing::default();
                    params = ListParams::default();
                    continue;
                }
                // Another project may serve the group, or Cluster API is half installed.
                Err(fault) if fault.is_not_found() && may_be_absent => {
                    return Ok((Listing::default(), None));
                }
                Err(fault) => return Err(fault),
            };
            let page: Page = serde_json::from_str(&text).map_err(|_| Fault::NotKubernetes)?;
            for item in page.items {
                let item = slim_object(item.get()).ok_or(Fault::NotKubernetes)?;
                objects.push(&with_type(kind, item));
            }
            let field = |name| page.metadata[name].as_str().unwrap_or_default();
            match field("continue") {
                "" => return Ok((objects, Some(field("resourceVersion").into()))),
                token => params = params.continue_token(token),
            }
        }
    }
}

#[async_trait]
impl Store for Kubernetes {
    async fn get(&self, key: &Key) -> Result<Option<Value>, Error> {
        match (self.call(key, |api| api.get(&key.name, &GetParams::default()))).await {
            Err(Error::NotFound(_)) => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    async fn list(&self, kind: Kind) -> Result<Vec<Value>, Error> {
        Ok(self.listing(kind).await?.objects().collect())
    }

    async fn listing(&self, kind: Kind) -> Result<Listing, Error> {
        let listed = self.list_pages(kind).await;
        Ok(listed
            .map_err(|fault| fault.for_kind(kind, &self.address))?
            .0)
    }

    async fn heads(&self, kind: Kind) -> Result<Option<Vec<Value>>, Error> {
        (self.list_heads(kind).await).map_err(|fault| fault.for_kind(kind, &self.address))
    }

    async fn create(&self, key: &Key, object: Value) -> Result<Value, Error> {
        let body = request::new_object(key, object)?.to_string().into_bytes();
        if !is_addressable(key) {
            let problem = "a name or namespace has only lower-case letters, digits, `-` and `.`";
            return Err(Error::Invalid(key.clone(), problem.into()));
        }
        self.call(key, |api| api.create(&post_params(), body)).await
    }

    async fn patch(&self, key: &Key, patch: Value) -> Result<Value, Error> {
        let patch = Patch::Merge(request::patch(key, patch)?);
        (self.call(key, |api| api.patch(&key.name, &patch_params(), &patch))).await
    }

    async fn patch_status(&self, key: &Key, patch: Value) -> Result<Value, Error> {
        let patch = Patch::Merge(request::patch(key, patch)?);
        let build =
            |api: Request| api.patch_subresource("status", &key.name, &patch_params(), &patch);
        self.call(key, build).await
    }

    async fn delete(&self, key: &Key, only_if: Precondition) -> Result<(), Error> {
        let params = DeleteParams::default().preconditions(Preconditions {
            uid: only_if.uid,
            resource_version: only_if.resource_version,
        });
        (self.call(key, |api| api.delete(&key.name, &params)).await).map(drop)
    }

    fn watch(&self, kind: Kind) -> BoxStream<'static, Result<Change, Error>> {
        watch::start(self.clone(), kind)
    }

    async fn notify(&self, notice: Notice) -> Result<(), Error> {
        (self.record(&notice).await).map_err(|fault| fault.in_general(&self.address))
    }

    async fn ensure_namespace(&self, name: &str) -> Result<(), Error> {
        let api = Request::new("/api/v1/namespaces");
        // Someone who may not look may still be allowed to write there.
        let found = self.send(api.get(name, &GetParams::default())).await;
        if !found.is_err_and(|fault| fault.is_not_found()) {
            return Ok(());
        }
        let body = serde_json::json!({"metadata": {"name": name}}).to_string();
        match self
            .send(api.create(&post_params(), body.into_bytes()))
            .await
        {
            Err(Fault::Refused(status)) if status.code == 409 => Ok(()),
            created => created
                .map(drop)
                .map_err(|fault| fault.in_general(&self.address)),
        }
    }

    async fn is_being_uninstalled(&self, kind: Kind) -> Result<bool, Error> {
        let crd = self
            .crd(&format!("{}.{}", kind.plural(), kind.group()))
            .await;
        Ok(super::is_deleting(
            &crd.map_err(|fault| fault.for_kind(kind, &self.address))?,
        ))
    }
}

/// Names go into URLs unescaped, and some come from machines. Any other name is no object's.
fn is_addressable(key: &Key) -> bool {
    let is_name = |name: &str| {
        let is_plain = |letter: char| letter.is_ascii_lowercase() || letter.is_ascii_digit();
        name.len() <= 253
            && name.starts_with(is_plain)
            && name
                .chars()
                .all(|letter| is_plain(letter) || "-.".contains(letter))
    };
    is_name(&key.name) && (!key.kind.is_namespaced() || is_name(&key.namespace))
}

fn post_params() -> PostParams {
    PostParams {
        field_manager: Some(FIELD_MANAGER.into()),
        ..PostParams::default()
    }
}

fn patch_params() -> PatchParams {
    PatchParams {
        field_manager: Some(FIELD_MANAGER.into()),
        ..PatchParams::default()
    }
}

/// The items of a built-in kind's list do not say what they are.
fn with_type(kind: Kind, mut item: Value) -> Value {
    if let Some(fields) = item.as_object_mut() {
        (fields.entry("apiVersion")).or_insert_with(|| kind.api_version().into());
        fields.entry("kind").or_insert_with(|| kind.name().into());
    }
    item
}
