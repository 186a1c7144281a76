//! The two files by which an administrator reaches a cluster: a talosconfig and a kubeconfig.

use std::net::IpAddr;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use ironwake_api::Sensitive;
use ironwake_talos::Config;
use ironwake_yaml as yaml;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore};
use serde_json::{Value, json};

use super::pki::{self, KeyType};
use crate::talos_api::credentials::{ADMIN, Authority, tls};

const CANNOT_SIGN: &str = "the cluster's CA cannot sign a certificate; check its secrets";

/// A talosconfig's current context.
#[derive(Clone)]
pub struct Talosconfig {
    pub tls: Arc<ClientConfig>,
    /// Those that are addresses.
    pub endpoints: Vec<IpAddr>,
}

impl Talosconfig {
    /// The error quotes nothing, since the text holds a key.
    pub fn parse(text: &Sensitive) -> Result<Self, &'static str> {
        let file = read(text.expose()).unwrap_or_default();
        let context = &file["contexts"][file["context"].as_str().unwrap_or_default()];
        let client = || {
            let part = |name: &str| BASE64.decode(context[name].as_str()?.trim()).ok();
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(CertificateDer::pem_slice_iter(&part("ca")?).flatten());
            let certificate = CertificateDer::from_pem_slice(&part("crt")?).ok()?;
            // rustls passes over the label that talosctl gives a key.
            let key =
                PrivateKeyDer::try_from(pem::parse(part("key")?).ok()?.into_contents()).ok()?;
            tls(Arc::new(roots), vec![certificate], key)
        };
        let endpoints = context["endpoints"].as_array().into_iter().flatten();
        Ok(Self {
            tls: client()
                .ok_or("it holds no talosconfig whose current context has ca, crt and key")?,
            endpoints: endpoints
                .filter_map(|it| it.as_str()?.parse().ok())
                .collect(),
        })
    }
}

/// `base` is a control-plane config.
pub fn talosconfig(name: &str, base: &Config, endpoints: &[IpAddr]) -> Result<Sensitive, String> {
    let authority = base.talos_authority();
    let admin = pki::issue(
        &Authority::new(authority.clone())?,
        KeyType::Ed25519,
        ADMIN,
        None,
    );
    let (admin, (ca, _)) = admin.zip(authority).ok_or(CANNOT_SIGN)?;
    let context = json!({
        "endpoints": endpoints,
        "nodes": Vec::from_iter(endpoints.first()),
        "ca": BASE64.encode(ca),
        "crt": admin.certificate,
        "key": admin.key.expose(),
    });
    Ok(Sensitive::new(yaml::to_string(
        &json!({"context": name, "contexts": {name: context}}),
    )))
}

pub fn kubeconfig(name: &str, base: &Config, server: &str) -> Result<Sensitive, String> {
    let authority = base.kubernetes_authority();
    let issuer = Authority::new(authority.clone()).ok();
    let admin =
        issuer.and_then(|it| pki::issue(&it, KeyType::P256, "system:masters", Some("admin")));
    let (admin, (ca, _)) = admin.zip(authority).ok_or(CANNOT_SIGN)?;
    let user = format!("admin@{name}");
    let credentials = json!({"client-certificate-data": admin.certificate, "client-key-data": admin.key.expose()});
    Ok(Sensitive::new(yaml::to_string(&json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": name, "cluster": {"server": server, "certificate-authority-data": BASE64.encode(ca)}}],
        "users": [{"name": user, "user": credentials}],
        "contexts": [{"name": user, "context": {"cluster": name, "namespace": "default", "user": user}}],
        "current-context": user,
    }))))
}

/// A file with no document is an empty one.
pub fn read(text: &str) -> Result<Value, yaml::Error> {
    let first = yaml::parse(text)?
        .first()
        .map(yaml::Node::to_json)
        .transpose()?;
    Ok(first
        .filter(|it| !it.is_null())
        .unwrap_or_else(|| json!({})))
}

/// Adds the context of `new` to the user's talosconfig, and makes it current.
pub fn merge_talosconfig(file: &mut Value, new: &Value) -> Result<(), String> {
    if !(file.is_object() && (file["contexts"].is_object() || file["contexts"].is_null())) {
        return Err("it is no talosconfig".to_owned());
    }
    for (name, context) in new["contexts"].as_object().into_iter().flatten() {
        let old = &mut file["contexts"][name];
        if !old.is_null() && old["ca"] != context["ca"] {
            return Err(format!(
                "its context {name} is for another cluster; rename or remove that"
            ));
        }
        *old = context.clone();
    }
    file["context"] = new["context"].clone();
    Ok(())
}

/// The same for a kubeconfig. A file that has a current context keeps it unless `switches`.
pub fn merge_kubeconfig(file: &mut Value, new: &Value, switches: bool) -> Result<(), String> {
    const LISTS: [&str; 3] = ["clusters", "users", "contexts"];
    if !(file.is_object()
        && LISTS
            .iter()
            .all(|it| file[it].is_array() || file[it].is_null()))
    {
        return Err("it is no kubeconfig".to_owned());
    }
    let mut is_known = false;
    for list in LISTS {
        let (entry, mut entries) = (
            &new[list][0],
            file[list].as_array().cloned().unwrap_or_default(),
        );
        let authority = |it: &Value| it["cluster"]["certificate-authority-data"].clone();
        match entries.iter_mut().find(|old| old["name"] == entry["name"]) {
            Some(old) if (list == LISTS[0] && authority(old) == authority(entry)) || is_known => {
                is_known = true;
                // The namespace of a context is the user's own choice.
                if list != "contexts" {
                    *old = entry.clone();
                }
            }
            Some(_) => {
                return Err(format!(
                    "{} among its {list} is of another cluster; rename or remove that",
                    entry["name"]
                ));
            }
            None => entries.push(entry.clone()),
        }
        file[list] = entries.into();
    }
    (file["apiVersion"], file["kind"]) = (new["apiVersion"].clone(), new["kind"].clone());
    if switches || file["current-context"].as_str().is_none_or(str::is_empty) {
        file["current-context"] = new["current-context"].clone();
    }
    Ok(())
}
