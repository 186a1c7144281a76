//! What one class or one Server adds to a config, parsed once.

use std::fmt;

use ironwake_api::{BootFromDisk, Key, LayerSpec};
use ironwake_talos::Patch;
use ironwake_text::with_causes;
use serde::{Serialize, Serializer};

use super::values::Name;
use super::{Problem, disk_rule};

/// Who wrote a part of a config.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    Base,
    /// The patches of a ServerSet or a MetalMachine.
    Claim(Key),
    Class(String),
    Server,
    /// The address, VIP and hostname that the claim gave.
    Assignment,
    Ironwake,
}

impl Source {
    /// The short form, for lists of layers.
    pub fn name(&self) -> &str {
        match self {
            Self::Base => "base",
            Self::Claim(_) => "claim",
            Self::Assignment => "assignment",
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
            Self::Claim(claim) => claim.fmt(out),
            Self::Assignment => out.write_str("the assignment"),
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
    pub fn new(source: &Source, field: &str) -> Self {
        Self {
            source: source.clone(),
            field: field.to_owned(),
        }
    }
}

#[derive(Debug)]
pub struct Step {
    pub field: String,
    pub patch: Patch,
    /// Judged from the text alone, for when the patch cannot be tried.
    pub may_name_install_disk: bool,
    pub has_references: bool,
    /// One that starts like a reference to a server or a node, and is none.
    pub misspelt_reference: Option<String>,
}

#[derive(Debug)]
pub struct Layer {
    pub source: Source,
    pub spec: LayerSpec,
    /// `configPatches`, then `strategicPatches`.
    pub steps: Vec<Step>,
    pub problems: Vec<Problem>,
}

impl Step {
    fn new(
        field: &str,
        parsed: Result<Patch, ironwake_talos::Error>,
        text: &str,
    ) -> Result<Self, String> {
        let patch = parsed.map_err(|error| with_causes(&error))?;
        let names = patch
            .references(|it| Name::parse(it).is_some())
            .map_err(|error| error.to_string())?;
        let (known, others): (Vec<String>, _) =
            names.into_iter().partition(|it| Name::parse(it).is_some());
        if let Some(problem) = known
            .iter()
            .find_map(|it| Some(format!("$({it}): {}", Name::parse(it)?.problem()?)))
        {
            return Err(problem);
        }
        Ok(Self {
            field: field.to_owned(),
            patch,
            may_name_install_disk: text.to_lowercase().contains("install") && text.contains("disk"),
            has_references: !known.is_empty(),
            misspelt_reference: others.into_iter().find(|it| {
                ["server.", "node.", "secret."]
                    .iter()
                    .any(|start| it.starts_with(start))
            }),
        })
    }
}

impl Layer {
    pub fn new(source: Source, spec: &LayerSpec) -> Self {
        let (mut steps, mut problems) = (Vec::new(), Vec::new());
        let operations = spec
            .config_patches
            .iter()
            .enumerate()
            .map(|(index, patch)| {
                let value = patch.value.as_ref();
                let text = format!("{} {}", patch.path, value.unwrap_or_default());
                let parsed = Patch::operation(&patch.op, &patch.path, value);
                (format!("spec.configPatches[{index}]"), parsed, text)
            });
        let merges = spec
            .strategic_patches
            .iter()
            .enumerate()
            .map(|(index, text)| {
                let field = format!("spec.strategicPatches[{index}]");
                (field, Patch::parse(text), text.clone())
            });
        for (field, parsed, text) in operations.chain(merges) {
            match Step::new(&field, parsed, &text) {
                Ok(step) => steps.push(step),
                Err(message) => problems.push(Problem::new(field, message)),
            }
        }
        problems.extend(setting_problems(spec));
        Self {
            source,
            spec: spec.clone(),
            steps,
            problems,
        }
    }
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
