//! What `render`, `explain` and `check` read: files or a store, and base configs.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::api::{Fleet, Key, Kind, LabelSelector, MetalMachine, Resource, Secret, ServerSet};
use crate::cli::{Failure, StoreArgs};
use crate::manifest::{self, Diagnostic, Manifests};
use crate::plan::config::{ClassPatches, Classes};
use crate::site::Site;
use crate::store::{self, Store};
use crate::talos::{self, Config};
use crate::text::with_causes;
use crate::yaml;

#[derive(clap::Args)]
pub struct SourceArgs {
    /// Read manifests from a file, a folder or - for standard input, and not the store; repeatable
    #[arg(short, long = "filename", value_name = "PATH")]
    pub files: Vec<PathBuf>,
    /// The machine config to start from, in place of the one in a claim's Secret
    #[arg(long, value_name = "FILE")]
    pub base: Option<PathBuf>,
    /// Which servers a class with no `apply` applies to: matched or selected [default: as for the store's `serve`, else matched]
    #[arg(long, value_name = "POLICY", env = "IRONWAKE_CLASS_PATCHES")]
    class_patches: Option<ClassPatches>,
    #[command(flatten)]
    pub store: StoreArgs,
}

enum Backing {
    Files(Manifests),
    Store(Arc<dyn Store>),
    Site(Arc<Site>),
}

pub struct Sources {
    pub fleet: Fleet,
    pub classes: Classes,
    /// From `--base`.
    pub given_base: Option<Arc<Base>>,
    backing: Backing,
}

pub struct Base {
    pub config: Config,
    /// The file or the Secret that it was read from.
    pub name: String,
    pub is_from_store: bool,
}

/// Why a Secret gave no text.
pub enum Lack {
    Absent(Key),
    Unusable(String),
}

impl std::fmt::Display for Lack {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Absent(key) => write!(out, "there is no {key}"),
            Self::Unusable(why) => out.write_str(why),
        }
    }
}

impl SourceArgs {
    pub async fn load(&self) -> Result<Sources, Failure> {
        one_standard_input(self.files.iter().chain(&self.base))?;
        let given_base = self.base.as_deref().map(read_base).transpose()?;
        let (fleet, backing) = if self.files.is_empty() {
            let store = self.store.connect().await?;
            let mut fleet = store::snapshot(&*store).await?;
            if !fleet.metal_machines.is_empty() {
                store::read_into(&mut fleet, &*store, [Kind::Machine]).await?;
            }
            store::read_into(&mut fleet, &*store, Kind::PROXMOX).await?;
            (fleet, Backing::Store(store))
        } else {
            let manifests = manifest::read(&self.files);
            (manifests.fleet(), Backing::Files(manifests))
        };
        let class_patches =
            (self.class_patches).or(crate::plan::Policy::published(&fleet).class_patches);
        Ok(Sources {
            classes: Classes::new(&fleet.classes, class_patches.unwrap_or_default()),
            fleet,
            given_base: given_base.map(Arc::new),
            backing,
        })
    }
}

impl Sources {
    pub fn of_site(site: &Arc<Site>) -> Self {
        let fleet = Fleet::clone(&site.index().fleet());
        Self {
            classes: Classes::new(
                &fleet.classes,
                site.policy.class_patches.unwrap_or_default(),
            ),
            fleet,
            given_base: None,
            backing: Backing::Site(site.clone()),
        }
    }

    pub fn manifests(&self) -> Option<&Manifests> {
        match &self.backing {
            Backing::Files(manifests) => Some(manifests),
            Backing::Store(_) | Backing::Site(_) => None,
        }
    }

    /// The text under `name` in a Secret.
    pub async fn secret_text(&self, key: &Key, name: &str) -> Result<String, Lack> {
        let secret: Option<Secret> = match &self.backing {
            Backing::Store(store) => store.read(key).await.map_err(|error| with_causes(&error)),
            Backing::Site(site) => (site.store().read(key).await).map_err(|it| with_causes(&it)),
            Backing::Files(manifests) => (manifests.find(key))
                .map(|found| Secret::from_json(&found.object))
                .transpose()
                .map_err(|_| format!("{key} cannot be read")),
        }
        .map_err(Lack::Unusable)?;
        let secret = secret.ok_or_else(|| Lack::Absent(key.clone()))?;
        let text = secret.text(name).map_err(Lack::Unusable)?;
        Ok(text.expose().to_owned())
    }

    /// The config in the Secret of a ServerSet or a MetalMachine.
    pub async fn base_of(&self, claim: &Key) -> Result<Arc<Base>, Lack> {
        let (key, name) = (self.fleet.config_secret(claim))
            .ok_or_else(|| Lack::Unusable(format!("{claim} has no bootstrap data")))?;
        let config = Config::parse(&self.secret_text(&key, name).await?).map_err(|error| {
            Lack::Unusable(format!(
                "{key} holds no machine config: {}",
                with_causes(&error)
            ))
        })?;
        Ok(Arc::new(Base {
            config,
            name: key.to_string(),
            is_from_store: self.manifests().is_none(),
        }))
    }

    /// The classes that a set allocates through, in the order in which it tries them.
    pub fn classes_of(&self, set: &ServerSet) -> Vec<String> {
        let class = set
            .spec
            .server_class_ref
            .as_ref()
            .map(|class| class.name.as_str());
        self.classes_for(class, set.spec.server_class_selector.as_ref())
    }

    /// The same for a MetalMachine. One that names its server tries none.
    pub fn classes_tried_by(&self, claim: &MetalMachine) -> Vec<String> {
        let spec = &claim.spec;
        match claim.named_server() {
            Some(_) => Vec::new(),
            None => self.classes_for(
                spec.server_class_ref.target(),
                spec.server_class_selector.as_ref(),
            ),
        }
    }

    fn classes_for(&self, class: Option<&str>, selector: Option<&LabelSelector>) -> Vec<String> {
        match (class, selector) {
            (Some(class), _) => vec![class.to_owned()],
            (None, Some(selector)) => self.classes.selected_by(selector),
            (None, None) => Vec::new(),
        }
    }
}

pub fn one_standard_input<'a>(paths: impl Iterator<Item = &'a PathBuf>) -> Result<(), Failure> {
    if paths.filter(|path| path.as_os_str() == "-").count() > 1 {
        let message = "standard input can be read only once; give - for one file";
        return Err(Failure::Usage(message.to_owned()));
    }
    Ok(())
}

pub fn read_base(path: &Path) -> Result<Base, Failure> {
    Ok(Base {
        config: parse_file(path, Config::parse)?,
        name: manifest::file_name(path).display().to_string(),
        is_from_store: false,
    })
}

pub fn parse_file<T>(
    path: &Path,
    parse: impl FnOnce(&str) -> Result<T, talos::Error>,
) -> Result<T, Failure> {
    let bytes = manifest::load_file(path)
        .map_err(|error| Failure::Refused(Diagnostic::from(error).message))?;
    let text = yaml::decode(&bytes).map_err(|error| in_file(path, &error))?;
    parse(&text).map_err(|error| in_file(path, &error))
}

pub fn in_file(path: &Path, error: &dyn std::error::Error) -> Failure {
    let name = manifest::file_name(path);
    Failure::Refused(format!("{}: {}", name.display(), with_causes(error)))
}
