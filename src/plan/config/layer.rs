//! What one class or one Server adds to a config, parsed once.

use std::fmt;

use serde::{Serialize, Serializer};

use super::{Problem, disk_rule};
use crate::api::{BootFromDisk, LayerSpec};

/// Who wrote a part of a config.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    Base,
    Class(String),
    Server,
    Ironwake,
}

impl Source {
    /// The short form, for lists of layers.
    pub fn name(&self) -> &str {
        match self {
            Self::Base => "base",
            Self::Class(name) => name,
            Self::Server => "server",
            Self::Ironwake => "ironwake",
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Base => out.write_str("the base config"),
            Self::Class(name) => write!(out, "class {name}"),
            Self::Server => out.write_str("the Server"),
            Self::Ironwake => out.write_str("Ironwake"),
        }
    }
}

impl Serialize for Source {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(self.name())
    }
}

/// A field of the object that a layer comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    pub source: Source,
    /// Such as `spec.configPatches[0]`. Empty for the whole object.
    pub field: String,
}

impl Origin {
    pub(super) fn new(source: &Source, field: &str) -> Self {
        Self {
            source: source.clone(),
            field: field.to_owned(),
        }
    }
}

#[derive(Debug)]
pub struct Step {
    pub field: String,
    /// Judged from the text alone, for when the patch cannot be tried.
    pub may_name_install_disk: bool,
}

#[derive(Debug)]
pub struct Layer {
    pub source: Source,
    pub spec: LayerSpec,
    /// `configPatches`, then `strategicPatches`.
    pub steps: Vec<Step>,
    pub problems: Vec<Problem>,
}

impl Layer {
    pub fn new(source: Source, spec: &LayerSpec) -> Self {
        let operations = spec
            .config_patches
            .iter()
            .enumerate()
            .map(|(index, patch)| {
                let text = format!("{} {:?}", patch.path, patch.value);
                (format!("spec.configPatches[{index}]"), text)
            });
        let merges = (spec.strategic_patches.iter().enumerate())
            .map(|(index, text)| (format!("spec.strategicPatches[{index}]"), text.clone()));
        let step = |(field, text): (String, String)| Step {
            field,
            may_name_install_disk: text.to_lowercase().contains("install") && text.contains("disk"),
        };
        let steps = operations.chain(merges).map(step).collect();
        let problems = setting_problems(spec);
        Self {
            source,
            spec: spec.clone(),
            steps,
            problems,
        }
    }
}

/// Whether a layer has patches or a disk rule, and not only settings.
pub fn changes_config(spec: &LayerSpec) -> bool {
    !spec.config_patches.is_empty()
        || !spec.strategic_patches.is_empty()
        || spec.install_disk.is_some()
}

fn setting_problems(spec: &LayerSpec) -> Vec<Problem> {
    let mut problems = Vec::new();
    if let Some(rule) = &spec.install_disk {
        problems.extend(disk_rule::problems(rule, "spec.installDisk"));
    }
    for (index, rule) in spec.wipe.protect.iter().enumerate() {
        let field = format!("spec.wipe.protect[{index}]");
        problems.extend(disk_rule::problems(rule, &field));
    }
    let method = &spec.boot_from_disk_method;
    if let (false, Err(message)) = (method.is_empty(), method.parse::<BootFromDisk>()) {
        problems.push(Problem::new("spec.bootFromDiskMethod", message));
    }
    problems
}
