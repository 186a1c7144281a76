//! What `ironwake explain` says of a server, kept between refreshes of its page.
//!
//! A report reads a Secret, and one that foresees an address looks at the whole fleet.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ironwake_api::Holder;
use ironwake_text::list;
use tokio::runtime::Handle;
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use crate::cache::Cache;
use crate::explain::Report;
use crate::explain::sources::Sources;
use crate::explain::subject::{Subject, Supposition};

/// After a change to the Server, its binding or its layers it is made again at once.
const FRESH: Duration = Duration::from_secs(10);
/// The rest of the page needs no store, and is shown while that is down.
const PATIENCE: Duration = Duration::from_secs(3);

type Outcome = Arc<Result<Report, String>>;
/// A Server's name, and the versions of it, of its binding, and of the classes and its claim.
type Version = [String; 4];

#[derive(Default)]
pub struct Explainer {
    recent: Arc<Mutex<HashMap<Version, (Instant, Outcome)>>>,
}

impl Explainer {
    /// `None` if there is no such Server.
    pub async fn explain(&self, cache: &Arc<Cache>, name: &str) -> Option<Outcome> {
        let key = {
            let fleet = cache.index().fleet();
            let of_binding = (fleet.bindings.get(name)).map(|it| &*it.metadata.resource_version);
            let of_server = &fleet.servers.get(name)?.metadata.resource_version;
            let claim =
                (fleet.bindings.get(name)).and_then(|it| fleet.claim_meta(&Holder::of(it).key()));
            let layers = fleet.classes.values().map(|it| &it.metadata).chain(claim);
            let of_layers = list(layers.map(|it| format!("{} {}", it.uid, it.generation)));
            [name, of_server, of_binding.unwrap_or_default(), &of_layers].map(str::to_owned)
        };
        let mut recent = self.recent.clone().lock_owned().await;
        recent.retain(|_, (made, _)| made.elapsed() < FRESH);
        if let Some((_, known)) = recent.get(&key) {
            return Some(known.clone());
        }
        let (cache, runtime) = (cache.clone(), Handle::current());
        let making = spawn_blocking(move || {
            let making = async { timeout(PATIENCE, report(&cache, &key[0])).await };
            let report = runtime.block_on(making);
            let outcome = Arc::new(report.unwrap_or(Err("the store does not answer".to_owned())));
            recent.insert(key, (Instant::now(), outcome.clone()));
            outcome
        });
        Some((making.await).unwrap_or_else(|error| Arc::new(Err(error.to_string()))))
    }
}

/// It may go through the whole fleet without yielding.
async fn report(cache: &Cache, server: &str) -> Result<Report, String> {
    let sources = Sources::of_index(cache.index().clone(), &cache.policy).await;
    match Subject::find(&sources, server, &Supposition::default()).await {
        Ok(subject) => Ok(Report::new(&subject, cache.now(), "")),
        Err(error) => Err(error.to_string()),
    }
}
