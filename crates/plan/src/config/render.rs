//! Builds one server's config: the base, its claim's patches, its classes, its own patches, its
//! assignment, and what Ironwake adds.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use ironwake_api::{DiskId, Environment, Server};
use ironwake_talos::{Config, Extent, InstallTarget, Version};
use ironwake_text::with_causes;

use super::changes::{Change, History};
use super::draft::BaseOrigin;
use super::draft::Draft;
use super::install_disk::{self, InstallDisk};
use super::inventory::Inventory;
use super::layer::{Layer, Origin, Source};
use super::stack::Stack;
use super::values::{UsedValue, Values};
use super::{Classes, Member, RenderError, Summary, Warning, installer, settings, verdict};
use crate::environment;

/// Sidero's label, by which Cluster API finds a Server's node.
/// The kubelet puts its server's name under this label.
pub const NODE_LABEL: &str = "metal.sidero.dev/uuid";

/// Takes the place of an unknown base config. It has the sections that most JSON patches write to.
static STAND_IN: LazyLock<Result<Config, String>> = LazyLock::new(|| {
    let text = "
        version: v1alpha1
        machine: {install: {}, kubelet: {}, network: {}, features: {}}
        cluster: {network: {}, apiServer: {}, controllerManager: {}, scheduler: {}, proxy: {}}";
    Config::parse(text).map_err(|error| with_causes(&error))
});

#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub classes: &'a Classes,
    pub server: &'a Server,
    /// The class through which the server is allocated.
    pub selected: Option<&'a str>,
    pub base: &'a Config,
    pub origin: BaseOrigin,
    pub member: Member<'a>,
    /// From the Server's record. What `protect` rules match now is added to these.
    pub protected: &'a [DiskId],
    /// The one that the server boots may name the installer image.
    pub environments: &'a BTreeMap<String, Arc<Environment>>,
}

pub struct Rendered {
    pub config: Config,
    /// In the order in which they apply: `claim`, class names, `server` and `assignment`. The three
    /// words are there only if they add something.
    pub layers: Vec<String>,
    pub install_disk: InstallDisk,
    pub warnings: Vec<Warning>,
    history: History,
}

impl Rendered {
    /// What a binding keeps of it once its node has it.
    pub fn to_annotation(&self) -> String {
        let mut summary = self.summary();
        summary.digest = self.config.digest();
        summary.to_annotation()
    }

    pub fn summary(&self) -> Summary {
        Summary::new(
            &self.config,
            &self.layers,
            &self.install_disk,
            &self.history.changes(),
        )
    }
}

pub fn render(input: Input) -> Result<Rendered, RenderError> {
    let case = Case {
        classes: input.classes,
        server: input.server,
        selected: input.selected,
        member: input.member,
        protected: input.protected,
        environments: input.environments,
    };
    case.attempt(Some((input.base, input.origin)))?.finish()
}

/// The disk that the layers or the default choice would take, if no base config names one.
pub fn install_disk_by_rule(
    classes: &Classes,
    server: &Server,
    selected: Option<&str>,
    protected: &[DiskId],
) -> Result<InstallDisk, RenderError> {
    let case = Case {
        classes,
        server,
        selected,
        member: Member::default(),
        protected,
        environments: &BTreeMap::new(),
    };
    case.build(None, None)?.install_disk
}

/// An [`Input`] without its base config.
#[derive(Clone, Copy)]
pub struct Case<'a> {
    pub classes: &'a Classes,
    pub server: &'a Server,
    pub selected: Option<&'a str>,
    pub member: Member<'a>,
    pub protected: &'a [DiskId],
    pub environments: &'a BTreeMap<String, Arc<Environment>>,
}

/// A render that went on past its faults, to find them all.
pub struct Attempt {
    config: Config,
    layers: Vec<String>,
    history: History,
    /// How much of the config Talos's verdict may rest on, if on any.
    extent: Option<Extent>,
    /// The version that the server's Environment boots, if that is known.
    pub talos: Option<Version>,
    /// Patches that fail, then conflicts, then what Talos refuses.
    pub errors: Vec<RenderError>,
    pub install_disk: Result<InstallDisk, RenderError>,
    pub warnings: Vec<Warning>,
    pub values: Vec<UsedValue>,
}

impl Case<'_> {
    /// Without a base config, a patch that fails is left out, since it may fit the real one. The
    /// error is for a class or Server that is broken in itself.
    pub fn attempt(&self, base: Option<(&Config, BaseOrigin)>) -> Result<Attempt, RenderError> {
        self.attempt_supposing(base, None)
    }

    /// As if the server matched the class `supposed` too.
    pub fn attempt_supposing(
        &self,
        base: Option<(&Config, BaseOrigin)>,
        supposed: Option<&str>,
    ) -> Result<Attempt, RenderError> {
        let mut attempt = self.build(base, supposed)?;
        let Some(extent) = attempt.extent else {
            return Ok(attempt);
        };
        let mut config = attempt.config.clone();
        if attempt.install_disk.is_err() && config.install_target() == InstallTarget::Unnamed {
            // The lack of a disk has an error of its own, which an inventory may cure.
            drop(config.set_install_disk("/dev/sda", None));
        }
        let refusals = verdict::refusals(&config, extent, &attempt.history, attempt.talos);
        attempt.errors.extend(refusals);
        Ok(attempt)
    }

    fn build(
        &self,
        base: Option<(&Config, BaseOrigin)>,
        supposed: Option<&str>,
    ) -> Result<Attempt, RenderError> {
        let Self {
            classes,
            server,
            selected,
            member,
            protected,
            environments,
        } = *self;
        if let Some(name) = selected.filter(|name| classes.position(name).is_none()) {
            return Err(RenderError::NoSuchClass(name.to_owned()));
        }
        let stack = Stack::supposing(classes, server, selected, supposed);
        stack.check()?;
        let own = Layer::new(Source::Server, &server.spec.layer);
        let of_claim = member.layer();
        for layer in of_claim.iter().chain([&own]) {
            if let Some(problem) = layer.problems.first() {
                return Err(problem.of(&layer.source));
            }
        }

        let values = Some(Values {
            server,
            member,
            secrets: base.map(|(config, _)| config.secret_values().clone()),
        });
        let mut draft = match base {
            Some((config, origin)) => Draft::new(config.clone(), Some(origin), values),
            None => Draft::new(stand_in()?, None, values),
        };
        of_claim.iter().for_each(|layer| draft.apply_to_base(layer));
        let layers = stack.classes().map(|class| &class.layer).chain([&own]);
        for (position, layer) in layers.enumerate() {
            draft.apply(position, layer);
        }

        let rules = classes.protect_rules(server, selected);
        let claim = member.claim.map(|(_, spec)| spec);
        let booted = environment::among(environments, settings::environment(&stack, claim));
        let rival =
            (booted.as_ref()).and_then(|it| settings::rival_version(it, claim, environments));
        let version = (booted.as_ref()).and_then(|booted| environment::version(&booted.spec));
        let assigned = member.assign(&mut draft, server, version);
        let inventory = Inventory::new(server, &rules, protected).booting(version);
        let install_disk = install_disk::settle(&mut draft, &stack, &inventory);
        let imaged = booted.map(|booted| installer::settle(&mut draft, &booted, server, &member));
        let labelled = draft.edit(Origin::new(&Source::Ironwake, "the node label"), |config| {
            config.add_node_label(NODE_LABEL, server.name())
        });

        let extent = labelled.is_ok().then_some(match base {
            Some(_) if draft.failures.is_empty() && !draft.is_partial => Extent::Whole,
            _ => Extent::Patches,
        });
        let mut errors = draft.failures;
        errors.extend(assigned.err());
        errors.extend(rival);
        errors.extend(imaged.and_then(Result::err));
        errors.extend(labelled.err());
        errors.dedup();
        errors.extend(draft.history.conflicts(&stack));
        errors.extend(settings::conflicts(&stack));
        let first = of_claim.iter().map(|layer| layer.source.name().to_owned());
        let last = (member.assignment).map(|_| Source::Assignment.name().to_owned());
        Ok(Attempt {
            config: draft.config,
            layers: first.chain(stack.names()).chain(last).collect(),
            history: draft.history,
            extent,
            talos: version,
            errors,
            install_disk,
            warnings: draft.warnings,
            values: draft.used_values,
        })
    }
}

fn stand_in() -> Result<Config, RenderError> {
    STAND_IN.clone().map_err(|message| RenderError::Broken {
        at: Origin::new(&Source::Base, ""),
        message,
    })
}

impl Attempt {
    /// Each field that a layer set and no later one replaced.
    pub fn changes(&self) -> Vec<Change> {
        self.history.changes()
    }

    pub fn installer_image(&self) -> Option<&str> {
        self.config.installer_image()
    }

    /// Each fault, the first being the one that [`render`] gives.
    pub fn faults(&self) -> impl Iterator<Item = &RenderError> {
        let of_disk = self.install_disk.as_ref().err();
        (self.errors.iter()).chain(of_disk.filter(|error| !self.errors.contains(error)))
    }

    pub fn finish(self) -> Result<Rendered, RenderError> {
        if let Some(error) = self.errors.into_iter().next() {
            return Err(error);
        }
        Ok(Rendered {
            config: self.config,
            layers: self.layers,
            install_disk: self.install_disk?,
            warnings: self.warnings,
            history: self.history,
        })
    }
}
