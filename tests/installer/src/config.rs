//! The few things that the stand-in reads from a machine config.

use std::net::Ipv4Addr;
use std::ops::RangeInclusive;

use serde_json::Value;

use crate::Result;

/// The minor versions of Kubernetes 1 that Talos 1.13 runs.
const KUBERNETES: RangeInclusive<u32> = 31..=36;

pub struct Config {
    pub text: String,
    documents: Vec<Value>,
}

impl Config {
    pub fn parse(text: String) -> Result<Self> {
        let documents = serde_saphyr::from_multiple(&text)?;
        Ok(Self { text, documents })
    }

    /// By its JSON pointer in the main document.
    pub fn field(&self, pointer: &str) -> Option<&Value> {
        (self.documents.iter()).find_map(|document| document.pointer(pointer))
    }

    pub fn text(&self, pointer: &str) -> Option<&str> {
        self.field(pointer)?.as_str()
    }

    /// Talos makes this check on the node alone, so `talosctl validate` does not stand in for it.
    pub fn check_kubernetes_version(&self) -> Result<()> {
        let image = self.text("/machine/kubelet/image").unwrap_or_default();
        let minor = (image.split_once(":v1.")).and_then(|(_, tag)| tag.split('.').next());
        match minor.and_then(|minor| minor.parse::<u32>().ok()) {
            Some(minor) if !KUBERNETES.contains(&minor) => {
                Err(format!("Kubernetes 1.{minor} does not run on this Talos").into())
            }
            _ => Ok(()),
        }
    }

    /// The first IPv4 address of any NIC, with its prefix length.
    pub fn static_address(&self) -> Option<(Ipv4Addr, u8)> {
        let in_main = (self.text("/machine/network/interfaces/0/addresses/0"))
            .or(self.in_document("LinkConfig", "/addresses/0/address"));
        let (address, prefix) = in_main?.split_once('/')?;
        Some((address.parse().ok()?, prefix.parse().ok()?))
    }

    pub fn hostname(&self) -> Option<&str> {
        (self.text("/machine/network/hostname")).or(self.in_document("HostnameConfig", "/hostname"))
    }

    pub fn event_sink(&self) -> Option<&str> {
        self.in_document("EventSinkConfig", "/endpoint")
    }

    pub fn log_url(&self) -> Option<&str> {
        self.in_document("KmsgLogConfig", "/url")
    }

    pub fn trusted_roots(&self) -> Option<&str> {
        self.in_document("TrustedRootsConfig", "/certificates")
    }

    fn in_document(&self, kind: &str, pointer: &str) -> Option<&str> {
        let mut of_kind = self.documents.iter().filter(|it| it["kind"] == kind);
        of_kind.find_map(|document| document.pointer(pointer)?.as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kubernetes_version_outside_the_range_is_refused() {
        for (minor, is_taken) in [(30, false), (31, true), (36, true), (37, false)] {
            let text = format!("machine: {{kubelet: {{image: 'host:5000/kubelet:v1.{minor}.2'}}}}");
            let verdict = Config::parse(text).unwrap().check_kubernetes_version();
            assert_eq!(verdict.is_ok(), is_taken, "1.{minor}");
        }
    }

    #[test]
    fn a_static_address_is_read_in_both_forms() {
        for text in [
            "machine: {network: {interfaces: [{addresses: [192.0.2.5/24]}]}}",
            "machine: {}\n---\nkind: LinkConfig\naddresses: [{address: 192.0.2.5/24}]",
        ] {
            let address = Config::parse(text.into()).unwrap().static_address();
            assert_eq!(address, Some((Ipv4Addr::new(192, 0, 2, 5), 24)), "{text}");
        }
    }
}
