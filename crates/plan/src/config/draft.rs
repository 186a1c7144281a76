//! A config while layers are applied to it, with what each wrote and said about the install disk.

use ironwake_api::DiskRule;
use ironwake_talos::{
    self as talos, Config, DiskSelector, InstallPart, InstallTarget, Patch, Write,
};
use ironwake_text::with_causes;

use super::changes::History;
use super::layer::Step;
use super::layer::{Layer, Origin, Source};
use super::values::{Lack, UsedValue, Values};
use super::{RenderError, Warning};

/// `talosctl gen config` writes this device if it is given no other.
pub const UNASKED_DEVICE: &str = "/dev/sda";

/// How a layer names the install disk.
#[derive(Clone)]
pub enum DiskRequest<'a> {
    Rule(&'a DiskRule),
    Device(String),
    Selector(DiskSelector),
    /// A patch that seems to name one could not be applied.
    Unknown(RenderError),
}

#[derive(Clone)]
pub struct Naming<'a> {
    pub at: Origin,
    pub request: DiskRequest<'a>,
    /// A device that the same layer names, which counts if the selector is removed.
    hidden_device: Option<String>,
}

pub struct Draft<'a> {
    pub config: Config,
    /// `None` if the config only stands in for a base.
    origin: Option<BaseOrigin>,
    pub history: History,
    /// The kubelet's version in the base config.
    pub base_kubelet: Option<String>,
    /// What the base config names.
    base_naming: Option<Naming<'a>>,
    /// By the layer's position, at most one each.
    pub namings: Vec<(usize, Naming<'a>)>,
    /// The JSON patch that left a value of the wrong type, on which every merge will fail.
    mistyped: Option<RenderError>,
    pub failures: Vec<RenderError>,
    pub warnings: Vec<Warning>,
    /// `None` while no server is chosen.
    values: Option<Values<'a>>,
    pub used_values: Vec<UsedValue>,
    /// A patch was left out because its values are not known yet.
    pub is_partial: bool,
}

impl<'a> Draft<'a> {
    pub fn new(config: Config, origin: Option<BaseOrigin>, values: Option<Values<'a>>) -> Self {
        let device = device_in(&config)
            .filter(|path| path != UNASKED_DEVICE || origin != Some(BaseOrigin::ServerSet));
        let at = Origin::new(&Source::Base, "");
        let by_device = device.map(|path| Naming::new(at.clone(), DiskRequest::Device(path)));
        Self {
            base_naming: match config.install_target() {
                InstallTarget::Selector(selector) => Some(Naming::over(by_device, at, selector)),
                InstallTarget::Device(_) | InstallTarget::Unnamed => by_device,
            },
            base_kubelet: config.tag_of(talos::Component::Kubelet).map(str::to_owned),
            config,
            origin,
            history: History::default(),
            namings: Vec::new(),
            mistyped: None,
            failures: Vec::new(),
            warnings: Vec::new(),
            values,
            used_values: Vec::new(),
            is_partial: false,
        }
    }

    /// Applies a layer's patches. Its disk rule waits, since a later layer may name another disk.
    pub fn apply(&mut self, position: usize, layer: &'a Layer) {
        let naming = self.patch_with(Some(position), layer);
        self.namings.extend(naming.map(|naming| (position, naming)));
        self.forget_removed_namings();
    }

    /// For a claim's patches, which come before every layer that has a position.
    pub fn apply_to_base(&mut self, layer: &'a Layer) {
        self.base_naming = self.patch_with(None, layer).or(self.base_naming.take());
        self.forget_removed_namings();
    }

    pub fn origin(&self) -> Option<BaseOrigin> {
        self.origin
    }

    pub fn has_base(&self) -> bool {
        self.origin.is_some()
    }

    /// Gives what the layer names as the install disk.
    fn patch_with(&mut self, position: Option<usize>, layer: &'a Layer) -> Option<Naming<'a>> {
        let mut naming: Option<Naming> = None;
        for step in &layer.steps {
            let at = Origin::new(&layer.source, &step.field);
            match self.take_step(step, &at, naming.as_ref()) {
                Ok(writes) => {
                    naming = self.rename(naming, &at, &writes);
                    self.history.record(position, &at, writes);
                    if matches!(step.patch, Patch::Json(_)) {
                        self.check_types(at);
                    }
                }
                Err(error) => {
                    if step.may_name_install_disk {
                        naming = Some(Naming::new(at, DiskRequest::Unknown(error)));
                    }
                }
            }
        }
        if let Some(rule) = &layer.spec.install_disk {
            let at = Origin::new(&layer.source, "spec.installDisk");
            naming = Some(Naming::new(at, DiskRequest::Rule(rule)));
        }
        naming
    }

    fn take_step(
        &mut self,
        step: &Step,
        at: &Origin,
        own: Option<&Naming>,
    ) -> Result<Vec<Write>, RenderError> {
        if let Some(name) = &step.misspelt_reference {
            self.warn(
                Some(at),
                format!(
                    "gets $({name}) as it is written, since Ironwake has no value of that name"
                ),
            );
        }
        let resolved = step
            .has_references
            .then(|| self.resolve(&step.patch, at))
            .transpose()?;
        let patch = resolved.as_ref().unwrap_or(&step.patch);
        let before = resolved.is_some().then(|| self.config.clone());
        let writes = self
            .patch(patch, own)
            .map_err(|error| self.failed(at, &error))?;
        if let Some((exposed, before)) = writes.iter().find(|it| it.exposes_secret()).zip(before) {
            self.config = before;
            let message = format!(
                "{} is shown in statuses and messages, so it cannot take a Secret's value",
                exposed.field
            );
            let error = RenderError::Patch {
                at: at.clone(),
                message,
            };
            self.failures.push(error.clone());
            return Err(error);
        }
        Ok(writes)
    }

    /// A value that only a claim can give is no fault while there is none.
    fn resolve(&mut self, patch: &Patch, at: &Origin) -> Result<Patch, RenderError> {
        match self
            .values
            .as_ref()
            .map(|it| it.resolve(patch, at, &mut self.used_values))
        {
            Some(Ok(patch)) => Ok(patch),
            None
            | Some(Err(RenderError::NoValue {
                lack: Lack::Unknown,
                ..
            })) => {
                self.is_partial = true;
                self.warn(
                    Some(at),
                    format!(
                        "is shown without {} of {}, whose values only a claim gives",
                        at.field, at.source
                    ),
                );
                Err(RenderError::NoBase { at: at.clone() })
            }
            Some(Err(error)) => {
                self.failures.push(error.clone());
                Err(error)
            }
        }
    }

    /// A new selector does not merge into one that an earlier layer has already outranked.
    fn patch(&mut self, patch: &Patch, own: Option<&Naming>) -> Result<Vec<Write>, talos::Error> {
        let is_outranked = (own.or(self.naming())).is_some_and(|last| !last.is_selector())
            && matches!(self.config.install_target(), InstallTarget::Selector(_));
        if is_outranked {
            let mut fresh = self.config.clone();
            let cleared = fresh.clear_install_selector()?;
            if let Ok(writes) = fresh.apply(patch)
                && sets(&writes, InstallPart::Selector)
            {
                self.config = fresh;
                return Ok([cleared, writes].concat());
            }
        }
        self.config.apply(patch)
    }

    /// What a layer names after `writes`. Within it a selector outranks a device, as in Talos.
    fn rename(
        &self,
        mut own: Option<Naming<'a>>,
        at: &Origin,
        writes: &[Write],
    ) -> Option<Naming<'a>> {
        if sets(writes, InstallPart::Device) {
            let device = device_in(&self.config);
            match &mut own {
                Some(naming) if naming.is_selector() => naming.hidden_device = device,
                _ => own = device.map(|path| Naming::new(at.clone(), DiskRequest::Device(path))),
            }
        }
        if sets(writes, InstallPart::Selector)
            && let InstallTarget::Selector(selector) = self.config.install_target()
        {
            own = Some(Naming::over(own, at.clone(), selector));
        }
        own
    }

    fn forget_removed_namings(&mut self) {
        let target = self.config.install_target();
        self.namings
            .retain_mut(|(_, naming)| naming.survives(&target));
        self.base_naming.take_if(|naming| !naming.survives(&target));
    }

    /// A later JSON patch may still put a type right, so a wrong one is only remembered.
    fn check_types(&mut self, at: Origin) {
        let merged = self.config.clone().apply(&Patch::Strategic(Vec::new()));
        self.mistyped = merged.err().map(|error| self.blame(at, &error));
    }

    fn blame(&self, at: Origin, error: &talos::Error) -> RenderError {
        self.mistyped.clone().unwrap_or_else(|| {
            let text = with_causes(error);
            let message = text
                .trim_start_matches("after an earlier JSON patch, ")
                .to_owned();
            RenderError::Patch { at, message }
        })
    }

    fn failed(&mut self, at: &Origin, error: &talos::Error) -> RenderError {
        if self.origin.is_none() {
            return RenderError::NoBase { at: at.clone() };
        }
        let error = self.blame(at.clone(), error);
        self.failures.push(error.clone());
        error
    }

    /// The last thing that names the install disk.
    pub fn naming(&self) -> Option<&Naming<'a>> {
        (self.namings.last().map(|(_, naming)| naming)).or(self.base_naming.as_ref())
    }

    /// Makes a change that comes after every layer's patches.
    pub fn edit(
        &mut self,
        at: Origin,
        change: impl FnOnce(&mut Config) -> Result<Vec<Write>, talos::Error>,
    ) -> Result<(), RenderError> {
        let writes = change(&mut self.config).map_err(|error| self.blame(at.clone(), &error))?;
        self.history.record(None, &at, writes);
        Ok(())
    }

    pub fn warn(&mut self, at: Option<&Origin>, message: String) {
        let at = at.cloned();
        self.warnings.push(Warning { at, message });
    }
}

impl<'a> Naming<'a> {
    fn new(at: Origin, request: DiskRequest<'a>) -> Self {
        Self {
            at,
            request,
            hidden_device: None,
        }
    }

    /// A selector, in place of what the same layer named before.
    fn over(earlier: Option<Self>, at: Origin, selector: DiskSelector) -> Self {
        Self {
            hidden_device: earlier.and_then(|earlier| match earlier.request {
                DiskRequest::Device(path) => Some(path),
                _ => earlier.hidden_device,
            }),
            ..Self::new(at, DiskRequest::Selector(selector))
        }
    }

    fn is_selector(&self) -> bool {
        matches!(self.request, DiskRequest::Selector(_))
    }

    /// Whether anything of it is left in a config that now names `target`.
    fn survives(&mut self, target: &InstallTarget) -> bool {
        match (&self.request, target) {
            (DiskRequest::Selector(_), InstallTarget::Device(_)) => {
                let device = self.hidden_device.take();
                device
                    .map(|path| self.request = DiskRequest::Device(path))
                    .is_some()
            }
            (DiskRequest::Selector(_) | DiskRequest::Device(_), InstallTarget::Unnamed) => false,
            _ => true,
        }
    }
}

/// A config's install device, even if a selector hides it.
fn device_in(config: &Config) -> Option<String> {
    let mut plain = config.clone();
    plain.clear_install_selector().ok()?;
    match plain.install_target() {
        InstallTarget::Device(path) => Some(path),
        InstallTarget::Selector(_) | InstallTarget::Unnamed => None,
    }
}

fn sets(writes: &[Write], part: InstallPart) -> bool {
    writes
        .iter()
        .any(|write| write.install_part() == Some(part))
}

/// Who made a base config.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BaseOrigin {
    /// `talosctl gen config`, which writes `/dev/sda` unasked.
    ServerSet,
    /// A bootstrap provider, which names a disk only when told to.
    ClusterApi,
}
