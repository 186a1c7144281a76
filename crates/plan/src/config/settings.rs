//! What layers decide apart from the config: the Environment, the way to the disk, and the wipe.

use std::collections::BTreeMap;
use std::sync::Arc;

use ironwake_api::{
    BootFromDisk, DEFAULT_ENVIRONMENT, Environment, LayerSpec, NodeSpec, Server, WipeMode,
    WipeScope,
};

use super::error::Conflict;
use super::layer::{Origin, Source};
use super::stack::Stack;
use super::{Classes, RenderError};
use crate::environment;

/// `None` leaves a setting to its flag, and the scope to the kind of wipe.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub environment: String,
    pub boot_from_disk: Option<BootFromDisk>,
    pub ipxe_binaries: Vec<String>,
    pub kexec: Option<bool>,
    pub agent_kernel_args: Vec<String>,
    pub wipe_mode: Option<WipeMode>,
    pub wipe_scope: Option<WipeScope>,
}

impl Classes {
    /// The last layer that gives a setting decides it. A conflict is for `render` to report.
    pub fn settings(
        &self,
        server: &Server,
        selected: Option<&str>,
        claim: Option<&NodeSpec>,
    ) -> Settings {
        let stack = Stack::new(self, server, selected);
        let scopes = given(&stack, |spec| spec.wipe.scope);
        Settings {
            environment: environment(&stack, claim).to_owned(),
            ipxe_binaries: last(&stack, ipxe_binaries).unwrap_or_default().to_vec(),
            boot_from_disk: last(&stack, |spec| spec.boot_from_disk_method.parse().ok()),
            kexec: last(&stack, |spec| spec.kexec),
            agent_kernel_args: (stack.specs())
                .flat_map(|spec| spec.agent_kernel_args.iter().cloned())
                .collect(),
            wipe_mode: last(&stack, |spec| spec.wipe.mode),
            wipe_scope: match stack.dispute(&scopes, WipeScope::eq) {
                // A wipe at acceptance has no preflight, and a class's name must not cost a disk.
                Some(_) => Some(WipeScope::InstallDisk),
                None => scopes.last().map(|(_, scope)| *scope),
            },
        }
    }

    /// The layer that names the server's Environment, if any does.
    pub fn environment_source(&self, server: &Server, selected: Option<&str>) -> Option<Source> {
        let stack = Stack::new(self, server, selected);
        let (position, _) = given(&stack, |spec| spec.environment_ref.target()).pop()?;
        Some(stack.source(position))
    }
}

pub(super) fn environment<'a>(stack: &Stack<'a>, claim: Option<&'a NodeSpec>) -> &'a str {
    last(stack, |spec| spec.environment_ref.target())
        .or_else(|| claim?.environment_ref.target())
        .unwrap_or(DEFAULT_ENVIRONMENT)
}

/// A class may choose a node's extensions, and may not give it another version than its claim's.
pub(super) fn rival_version(
    booted: &Environment,
    claim: Option<&NodeSpec>,
    environments: &BTreeMap<String, Arc<Environment>>,
) -> Option<RenderError> {
    let wanted = environment::among(environments, claim?.environment_ref.target()?)?;
    let (own, claims) = (
        environment::tag(&booted.spec)?,
        environment::tag(&wanted.spec)?,
    );
    (own != claims).then(|| RenderError::Unfit {
        fault: format!(
            "boots Talos {own} from Environment {}, and its claim asks for {claims}",
            booted.name()
        ),
        cure: "give that Environment the same version".to_owned(),
    })
}

fn ipxe_binaries(spec: &LayerSpec) -> Option<&[String]> {
    Some(&*spec.ipxe_binaries).filter(|names| !names.is_empty())
}

fn given<'a, T>(stack: &Stack<'a>, read: impl Fn(&'a LayerSpec) -> Option<T>) -> Vec<(usize, T)> {
    (stack.specs().enumerate())
        .filter_map(|(position, spec)| Some((position, read(spec)?)))
        .collect()
}

fn last<'a, T>(stack: &Stack<'a>, read: impl Fn(&'a LayerSpec) -> Option<T>) -> Option<T> {
    stack.specs().filter_map(read).last()
}

/// Each setting on which classes of equal rank disagree.
pub(super) fn conflicts(stack: &Stack) -> Vec<RenderError> {
    type Read = fn(&LayerSpec) -> Option<String>;
    let settings: [(&str, Read); 6] = [
        ("environmentRef", |spec| {
            spec.environment_ref.target().map(str::to_owned)
        }),
        ("bootFromDiskMethod", |spec| {
            Some(spec.boot_from_disk_method.clone()).filter(|method| !method.is_empty())
        }),
        ("ipxeBinaries", |spec| {
            ipxe_binaries(spec).map(ironwake_text::list)
        }),
        ("kexec", |spec| spec.kexec.map(|kexec| kexec.to_string())),
        ("wipe.mode", |spec| {
            spec.wipe.mode.map(|mode| format!("{mode:?}"))
        }),
        ("wipe.scope", |spec| {
            spec.wipe.scope.map(|scope| format!("{scope:?}"))
        }),
    ];
    let conflict = |(name, read): (&str, Read)| {
        let values = given(stack, read);
        let sides = stack
            .dispute(&values, String::eq)?
            .map(|(position, value)| {
                let at = Origin::new(&stack.source(*position), &format!("spec.{name}"));
                (at, value.clone())
            });
        Some(Conflict::error(name, sides))
    };
    settings.into_iter().filter_map(conflict).collect()
}
