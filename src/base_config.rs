//! The config that a claim's layers start from.

use ironwake_api::{Key, Kind, Secret};
use ironwake_fleet::Fleet;
use ironwake_store::{Error, Store};
use ironwake_talos::Config;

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
