//! The config that a claim's layers start from.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use ironwake_api::{Key, Kind, Secret};
use ironwake_fleet::Fleet;
use ironwake_fleet::PatchSecrets;
use ironwake_store::{Error, Store};
use ironwake_talos::Config;
use ironwake_talos::SecretValues;

const READS_AT_ONCE: usize = 16;

/// Reads the base config of a ServerSet or a MetalMachine from the store, and not from the index.
/// The inner error is for the operator.
pub async fn read(store: &dyn Store, claim: &Key) -> Result<Result<Config, String>, Error> {
    let mut fleet = Fleet::default();
    let mut next = Some(claim.clone());
    while let Some(key) = next {
        let Some(object) = store.get(&key).await? else {
            return Ok(Err(format!("{key} does not exist")));
        };
        fleet.put(&key, &object);
        next = (fleet.metal_machines.get(&key)).and_then(|it| it.metadata.owner(Kind::Machine));
    }
    let Some((key, entry)) = fleet.config_secret(claim) else {
        return Ok(Err(format!("{claim} has no base config yet")));
    };
    let secret = store.read(&key).await?;
    Ok(parse(claim, (&key, entry), secret.as_ref()))
}

/// The same, with the Secrets that its claim's patches name, as a render needs it.
pub async fn read_with_values(
    store: &dyn Store,
    claim: &Key,
    named: &PatchSecrets,
) -> Result<Result<Config, String>, Error> {
    Ok(match read(store, claim).await? {
        Ok(config) => Ok(
            config.with_secret_values(read_secret_values(store, named, &claim.namespace).await?)
        ),
        Err(why) => Err(why),
    })
}

/// What `$(secret.…)` can name, from the Secrets that exist.
pub fn secret_values<'a>(secrets: impl IntoIterator<Item = &'a Secret>) -> Arc<SecretValues> {
    Arc::new(
        secrets
            .into_iter()
            .map(|it| (it.metadata.name.clone(), it.texts()))
            .collect(),
    )
}

/// Reads the Secrets that patches name for the claims of a namespace.
pub async fn read_secret_values(
    store: &dyn Store,
    named: &PatchSecrets,
    namespace: &str,
) -> Result<Arc<SecretValues>, Error> {
    let reads = named
        .in_namespace(namespace)
        .into_iter()
        .map(|key| async move { store.read::<Secret>(&key).await });
    let found: Vec<Option<Secret>> = futures::stream::iter(Vec::from_iter(reads))
        .buffered(READS_AT_ONCE)
        .try_collect()
        .await?;
    Ok(secret_values(found.iter().flatten()))
}

pub fn parse(
    claim: &Key,
    (key, entry): (&Key, &str),
    secret: Option<&Secret>,
) -> Result<Config, String> {
    let fix = match claim.kind {
        Kind::ServerSet => "create it with a config from `talosctl gen config`",
        _ => "check the Machine's bootstrap provider",
    };
    let secret = secret.ok_or_else(|| format!("{key} does not exist; {fix}"))?;
    Config::parse(secret.text(entry)?.expose())
        .map_err(|error| format!("{key} holds no Talos config under {entry:?}: {error}"))
}
