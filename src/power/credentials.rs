//! Reads a driver's login from the Secrets that the Server names.

use ironwake_api::{CredentialSource, Key, Kind, Resource, Secret, SecretKeyRef, Sensitive};

pub fn key_of(reference: &SecretKeyRef) -> Key {
    Kind::Secret.key(&reference.namespace, &reference.name)
}

pub fn credential(
    field: &str,
    source: Option<&CredentialSource>,
    secrets: &[Secret],
) -> Result<Option<Sensitive>, String> {
    let Some(reference) = source.and_then(|source| source.secret_key_ref.as_ref()) else {
        return Ok(None);
    };
    let key = key_of(reference);
    let secret = (secrets.iter().find(|secret| secret.key() == key))
        .ok_or_else(|| format!("{field} names {key}, which does not exist; create it"))?;
    let text = (secret.text(&reference.key)).map_err(|why| format!("{field}: {why}"))?;
    // A Secret made from a file or with `echo` ends in a line break, and no password does.
    match text.expose().trim_end_matches(['\r', '\n']) {
        "" => Err(format!(
            "{field}: the key {:?} of {key} is empty; fill it in",
            reference.key
        )),
        text => Ok(Some(Sensitive::new(text))),
    }
}
