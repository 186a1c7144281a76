//! The documents that tell a node where to send events and its kernel log.

use serde_json::json;

use super::redact::HIDDEN;
use super::{Config, Error, Field, install};

const LINK: &str = "SideroLinkConfig";

/// Whether it is in a document that [`Config::with_reporting`] may add.
pub fn is_reporting(field: &Field) -> bool {
    [LINK, "EventSinkConfig", "KmsgLogConfig[ironwake]"]
        .iter()
        .any(|it| field.is_within(it))
}

#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
pub struct Reporting {
    /// The URL of SideroLink's provisioning, which may hold a token.
    pub link: Option<String>,
    /// `HOST:PORT`.
    pub events: Option<String>,
    /// A URL.
    pub logs: Option<String>,
}

impl Reporting {
    /// Fit to be kept where more people can read than a config.
    pub fn without_token(mut self) -> Self {
        self.link = self.link.map(|url| match url.split_once('?') {
            Some((start, _)) => format!("{start}?{HIDDEN}"),
            None => url,
        });
        self
    }
}

impl Config {
    pub fn names_a_link(&self) -> bool {
        self.document(Some(LINK)).is_some()
    }

    /// From Talos 1.14 the node may boot first and write its disk meanwhile.
    pub fn installs_unattended(&self) -> bool {
        self.document(Some(install::DOCUMENT)).is_some()
    }

    /// A copy with each document that this config lacks.
    ///
    /// Talos before 1.5 reads one document, so a config that may be for it gets none. Its installer
    /// carries the kernel arguments over to the disk instead.
    pub fn with_reporting(&self, reporting: &Reporting) -> Result<Self, Error> {
        let mut config = self.clone();
        // No config names its version, but every one generated from 1.5 on has one of these.
        let is_recent = self.has_extra_documents()
            || (self.in_main(&["machine", "features", "diskQuotaSupport"])).is_some();
        let Reporting { link, events, logs } = reporting;
        let documents = [
            (link.as_ref()).map(|url| json!({"apiVersion": "v1alpha1", "kind": LINK, "apiUrl": url})),
            (events.as_ref()).map(|address| json!({"apiVersion": "v1alpha1", "kind": "EventSinkConfig", "endpoint": address})),
            (logs.as_ref()).map(|url| json!({"apiVersion": "v1alpha1", "kind": "KmsgLogConfig", "name": "ironwake", "url": url})),
        ];
        for document in documents.iter().flatten().filter(|_| is_recent) {
            config.add_if_absent(document.into())?;
        }
        Ok(config)
    }
}
