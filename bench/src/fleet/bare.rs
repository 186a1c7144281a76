//! As many writes of each sort as a storm made, with no read, no watch and no decision between them.
//!
//! They make copies of the storm's own objects, with the rights of `serve`.

use std::fs;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use ironwake_storm::Site;
use reqwest::{Certificate, Client, Method};
use serde_json::{Value, json};

use super::run::Requests;

const AT_ONCE: usize = 64;
const SERVERS: &str = "/apis/metal.sidero.dev/v1alpha2/servers";
const BINDINGS: &str = "/apis/infrastructure.cluster.x-k8s.io/v1alpha3/serverbindings";
const EVENTS: &str = "/apis/events.k8s.io/v1/namespaces/default/events";

pub fn seconds(site: &Site, writes: &Requests) -> f64 {
    let api = Api::of(site);
    let pairs = Vec::from_iter(
        site.list("servers")
            .into_iter()
            .zip(site.list("serverbindings")),
    );
    let (next, done) = (AtomicU64::new(0), AtomicU64::new(0));
    let machines = pairs.len() as u64;
    let writer = async || {
        loop {
            let number = next.fetch_add(1, Relaxed);
            let Some((server, binding)) = pairs.get(number as usize) else {
                return;
            };
            let share = |all: u64| all / machines + u64::from(number < all % machines);
            for (method, path, body) in writes_for(server, binding, writes, share) {
                api.send(method, &path, &body).await;
                done.fetch_add(1, Relaxed);
            }
        }
    };
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    let start = Instant::now();
    let all = futures::future::join_all((0..AT_ONCE).map(|_| writer()));
    runtime.expect("cannot start a runtime").block_on(all);
    assert_eq!(done.into_inner(), writes.total());
    start.elapsed().as_secs_f64()
}

/// `share` gives this machine's part of a count.
fn writes_for(
    server: &Value,
    binding: &Value,
    all: &Requests,
    share: impl Fn(u64) -> u64,
) -> Vec<(Method, String, Value)> {
    let name = format!(
        "bare-{}",
        server["metadata"]["name"].as_str().unwrap_or_default()
    );
    // What has no copy here counts as a patch of the binding, which is the cheapest.
    let small = all.binding_patches + all.leases + all.others;
    let mut writes = Vec::new();
    for (collection, object, created, patches, statuses) in [
        (
            SERVERS,
            server,
            all.servers,
            all.server_patches,
            all.server_statuses,
        ),
        (BINDINGS, binding, all.bindings, small, all.binding_statuses),
    ] {
        let copy = json!({"apiVersion": object["apiVersion"], "kind": object["kind"],
            "metadata": {"name": name}, "spec": object["spec"]});
        writes.push((Method::POST, collection.to_owned(), copy));
        let path = format!("{collection}/{name}");
        // The number makes each patch a change, since the API server skips one that is none.
        for number in 1..share(created + patches) {
            let mut metadata = json!({"annotations": object["metadata"]["annotations"]});
            metadata["annotations"]["number"] = number.to_string().into();
            writes.push((Method::PATCH, path.clone(), json!({"metadata": metadata})));
        }
        for number in 0..share(statuses) {
            let mut status = object["status"].clone();
            status["conditions"][0]["message"] = number.to_string().into();
            writes.push((
                Method::PATCH,
                format!("{path}/status"),
                json!({"status": status}),
            ));
        }
    }
    let event = json!({
        "metadata": {"generateName": "server-"},
        "eventTime": "2025-01-01T00:00:00.000000Z",
        "type": "Normal", "reason": "Provisioning", "action": "Provisioning",
        "note": server["status"]["message"],
        "regarding": {"apiVersion": server["apiVersion"], "kind": "Server", "name": name},
        "reportingController": "ironwake", "reportingInstance": "ironwake",
    });
    writes.extend((0..share(all.events)).map(|_| (Method::POST, EVENTS.to_owned(), event.clone())));
    writes
}

struct Api {
    client: Client,
    url: String,
    token: String,
}

impl Api {
    fn of(site: &Site) -> Self {
        #[expect(deprecated, reason = "the workspace builds no other provider")]
        drop(rustls::crypto::ring::default_provider().install_default());
        let file = fs::read(site.kubeconfig.as_ref().expect("the store is Kubernetes"));
        let config: Value =
            serde_json::from_slice(&file.expect("no kubeconfig")).expect("it is JSON");
        let text = |pointer| {
            config
                .pointer(pointer)
                .and_then(Value::as_str)
                .unwrap_or_default()
        };
        let pem =
            fs::read(text("/clusters/0/cluster/certificate-authority")).expect("no certificate");
        let roots = Certificate::from_pem_bundle(&pem).expect("it is PEM");
        let client = Client::builder().no_proxy().tls_certs_only(roots).build();
        Self {
            client: client.expect("cannot make a client"),
            url: text("/clusters/0/cluster/server").to_owned(),
            token: text("/users/0/user/token").to_owned(),
        }
    }

    async fn send(&self, method: Method, path: &str, body: &Value) {
        let kind = match method {
            Method::PATCH => "application/merge-patch+json",
            _ => "application/json",
        };
        let request = (self.client.request(method, format!("{}{path}", self.url)))
            .bearer_auth(&self.token)
            .header("content-type", kind)
            .body(body.to_string());
        let response = request
            .send()
            .await
            .expect("the API server does not answer");
        let status = response.status();
        let answer = response.text().await.expect("the answer broke off");
        assert!(status.is_success(), "{path}: {answer}");
    }
}
