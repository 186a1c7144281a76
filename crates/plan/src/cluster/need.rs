//! What a running node lacks, and whether Ironwake may give it that.

use ironwake_api::{APPLYING_ANNOTATION, INSTALLERS_ANNOTATION, ServerBinding};
use ironwake_talos::{Config, Effect, Field, Write};
use ironwake_text::list;

use super::{Change, Seen};
use crate::config::{NODE_LABEL, Summary};
use crate::environment::STOCK_SCHEMATIC;

const FIELDS_SHOWN: usize = 4;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Need {
    /// The node does not answer, or its config cannot be rendered.
    #[default]
    Unknown,
    Nothing,
    /// A change that restarts nothing, and so needs no operation.
    Inert,
    Change {
        change: Change,
        target: String,
        why: String,
    },
    /// It runs what Ironwake did not give it, which a change would overwrite.
    Drifted {
        why: String,
        /// There is a change that waits for it.
        holds_back: bool,
    },
}

/// The Talos that an installer image installs.
#[derive(Clone, Debug, PartialEq)]
pub struct Release {
    pub image: String,
    pub version: String,
    /// Unless the image is not from a factory.
    schematic: Option<String>,
}

impl Release {
    pub fn of(config: &Config) -> Option<Self> {
        Self::of_image(config.installer_image()?)
    }

    fn of_image(image: &str) -> Option<Self> {
        let name = image.split('@').next()?.rsplit('/').next()?;
        let (name, version) = name.split_once(':')?;
        let is_schematic = name.len() == 64 && name.bytes().all(|it| it.is_ascii_hexdigit());
        Some(Self {
            image: image.to_owned(),
            version: version.to_owned(),
            schematic: is_schematic.then(|| name.to_owned()),
        })
    }

    /// Why a node with this version and schematic is to be upgraded.
    pub fn against(&self, version: &str, schematic: &str) -> Option<String> {
        let schematic = Some(schematic).filter(|it| !it.is_empty());
        let has_other = |wanted: &String| wanted != schematic.unwrap_or(STOCK_SCHEMATIC);
        match self.schematic.as_ref().is_some_and(has_other) {
            _ if version != self.version => Some(format!("Talos {version} to {}", self.version)),
            true => Some("other extensions or kernel arguments".to_owned()),
            false => None,
        }
    }

    pub fn schematic(&self) -> &str {
        self.schematic.as_deref().unwrap_or_default()
    }
}

/// A node's running config beside the one that it should have.
#[derive(Clone, Debug)]
pub struct Comparison {
    /// What to apply.
    pub wanted: Config,
    pub wanted_digest: String,
    running_digest: String,
    differences: Vec<Write>,
}

impl Comparison {
    pub fn new(running: &Config, rendered: &Config) -> Self {
        let wanted = rendered.with_reporting_of(running);
        Self {
            differences: running.differences(&wanted),
            wanted_digest: wanted.digest(),
            running_digest: running.digest(),
            wanted,
        }
    }

    /// The value for [`APPLYING_ANNOTATION`]. Whichever of the two runs after a crash is Ironwake's.
    pub fn applying(&self) -> String {
        format!("{} {}", self.running_digest, self.wanted_digest)
    }

    /// A field that would take the node out of its cluster, or out of Ironwake's reach.
    pub fn rift(&self) -> Option<&Field> {
        (self.differences.iter().map(|it| &it.field)).find(|it| it.is_fixed_for_life())
    }

    /// `release` is given where Ironwake upgrades the node.
    pub fn need(
        &self,
        seen: &Seen,
        binding: &ServerBinding,
        release: Option<&Release>,
        reverts_drift: bool,
    ) -> Need {
        let given = Summary::delivered(binding)
            .map(|it| it.digest)
            .filter(|it| !it.is_empty());
        let upgrade =
            release.and_then(|it| Some((it, it.against(&seen.version, &seen.schematic)?)));
        let applying = binding
            .metadata
            .annotation(APPLYING_ANNOTATION)
            .unwrap_or_default();
        let is_ours = applying
            .split(' ')
            .chain(given.as_deref())
            .any(|it| it == self.running_digest);
        if given.is_none() && !reverts_drift {
            let foreign = Vec::from_iter(self.differences.iter().filter(|it| !is_ironwakes(it)));
            let fields = (!foreign.is_empty()).then(|| names(&foreign));
            if let Some(what) = fields.or(upgrade.as_ref().map(|it| it.1.clone())) {
                return Need::Drifted {
                    why: format!("it was taken over, and differs from the spec: {what}"),
                    holds_back: true,
                };
            }
        }
        if let Some((release, why)) = upgrade {
            let known = binding
                .metadata
                .annotation(INSTALLERS_ANNOTATION)
                .unwrap_or_default();
            let known = Vec::from_iter(known.split(' ').filter_map(Release::of_image));
            let runs = |it: &Release| it.against(&seen.version, &seen.schematic).is_none();
            // A store from an old backup must not take a cluster back to the Talos of that day.
            if !known.is_empty() && !known.iter().any(runs) && !reverts_drift {
                return Need::Drifted {
                    why: format!(
                        "it runs a Talos that Ironwake did not install, and the spec would change that: {why}"
                    ),
                    holds_back: !known.contains(release) || !self.differences.is_empty(),
                };
            }
            let (change, target) = (Change::Upgrade, release.image.clone());
            return Need::Change {
                change,
                target,
                why,
            };
        }
        let Some(effect) = self.differences.iter().map(|it| it.field.effect()).max() else {
            return Need::Nothing;
        };
        let why = names(&Vec::from_iter(&self.differences));
        if given.is_some() && !is_ours && !reverts_drift {
            return Need::Drifted {
                why: format!("it was changed by hand, and differs from the spec: {why}"),
                holds_back: given.as_ref() != Some(&self.wanted_digest),
            };
        }
        let change = match effect {
            Effect::Inert => return Need::Inert,
            Effect::Live => Change::Apply,
            Effect::Kubernetes => Change::Kubernetes,
            Effect::Reboot => Change::Reboot,
        };
        let target = self.wanted_digest.clone();
        Need::Change {
            change,
            target,
            why,
        }
    }
}

/// Whether it is what Ironwake adds to every config.
fn is_ironwakes(difference: &Write) -> bool {
    let text = |value: &Option<ironwake_talos::Shown>| value.as_ref().map(ToString::to_string);
    match difference.field.as_str() {
        "machine.kubelet.extraArgs.node-labels" => text(&difference.new).is_some_and(|new| {
            let old = text(&difference.old).unwrap_or_default();
            new.contains(NODE_LABEL) && new.starts_with(&old)
        }),
        field => field.starts_with("machine.install."),
    }
}

/// Names alone, since a value that somebody set by hand may be anything.
fn names(differences: &[&Write]) -> String {
    let shown = list(differences.iter().take(FIELDS_SHOWN).map(|it| &it.field));
    match differences.len().saturating_sub(FIELDS_SHOWN) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

impl Need {
    pub fn target(&self) -> Option<&str> {
        match self {
            Self::Change { target, .. } => Some(target),
            _ => None,
        }
    }

    pub fn is_pending(&self) -> bool {
        matches!(
            self,
            Self::Inert
                | Self::Change { .. }
                | Self::Drifted {
                    holds_back: true,
                    ..
                }
        )
    }
}
