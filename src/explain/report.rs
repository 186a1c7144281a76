//! Everything that `explain` says. Its JSON is an interface: add fields, and rename none.

use ironwake_api::{Apply, Assignment, Holder, Resource};
use ironwake_plan::config::UsedValue;
use ironwake_plan::config::{
    Attempt, Change, Mismatch, RenderError, Role, Source, Summary, Verdict,
};
use ironwake_plan::{boot, environment};
use jiff::Timestamp;
use serde::Serialize;

use super::subject::Subject;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub server: String,
    /// What holds the server.
    pub claim: Option<String>,
    /// The set that would allocate a server which nothing holds.
    pub claimable_by: Option<String>,
    pub selected_class: Option<String>,
    /// The address, VIP and hostname that it has from its claim, or would get.
    pub assignment: Option<Assignment>,
    pub classes: Vec<Class>,
    pub layers: Vec<Layer>,
    pub changes: Vec<Change>,
    /// What the references in patches stand for.
    pub values: Vec<UsedValue>,
    pub install_disk: Option<InstallDisk>,
    pub environment: Environment,
    pub next_boot: String,
    /// `None` unless a config was delivered and can be built again.
    pub delivered: Option<Delivered>,
    /// What keeps the server from getting a config.
    pub errors: Vec<String>,
    pub warnings: Vec<String>,
}

#[derive(Serialize)]
pub struct Class {
    pub name: String,
    pub matches: bool,
    /// It is among the layers.
    pub applies: bool,
    pub reason: String,
    pub mismatch: Option<Mismatch>,
}

#[derive(Serialize)]
pub struct Layer {
    pub name: String,
    pub reason: String,
}

#[derive(Serialize)]
pub struct InstallDisk {
    pub device: String,
    pub reason: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Environment {
    pub name: String,
    pub reason: String,
    pub exists: bool,
    /// From the kernel's URL, if that tells.
    pub talos_version: Option<String>,
    /// What Talos installs, if the config says.
    pub installer_image: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Delivered {
    pub up_to_date: bool,
    pub differences: Vec<String>,
    /// The layers that it was made of, which may be others even if it is up to date.
    pub layers: Vec<String>,
    pub has_same_layers: bool,
    pub install_disk: String,
}

impl Report {
    /// `base_advice` ends the warning that there is no base config.
    pub fn new(subject: &Subject, now: Timestamp, base_advice: &str) -> Self {
        let (sources, server) = (subject.sources, subject.server);
        let mut report = Self {
            server: server.name().to_owned(),
            claim: subject
                .binding
                .map(|binding| Holder::of(binding).to_string()),
            claimable_by: (subject.set.filter(|_| subject.binding.is_none()))
                .map(|set| set.key().path()),
            selected_class: subject.selected.clone(),
            assignment: subject.member().assignment.cloned(),
            classes: classes(subject),
            layers: layers(subject),
            changes: Vec::new(),
            values: Vec::new(),
            install_disk: None,
            environment: Environment::new(subject),
            next_boot: boot::describe_next(&sources.fleet, &sources.classes, server, now),
            delivered: None,
            errors: Vec::new(),
            warnings: Vec::new(),
        };
        let unmatched =
            |class: &&Class| !class.matches && Some(&class.name) == subject.selected.as_ref();
        if let Some(class) = report.classes.iter().find(unmatched) {
            let text = format!("does not match class {}: {}", class.name, class.reason);
            report.warnings.push(text);
        }
        if let Err(why) = &subject.base {
            report.warnings.push(format!(
                "has no base config ({why}), so patches that need one are left out{base_advice}"
            ));
        }
        report.errors.extend(subject.assignment.clone().err());
        match subject.attempt() {
            Ok(attempt) => report.add(subject, attempt),
            Err(error) => report.errors.push(error.to_string()),
        }
        report
    }

    fn add(&mut self, subject: &Subject, attempt: Attempt) {
        self.changes = attempt.changes();
        self.values.clone_from(&attempt.values);
        self.environment.installer_image = attempt.installer_image().map(str::to_owned);
        self.install_disk = attempt.install_disk.as_ref().ok().map(|disk| InstallDisk {
            device: disk.device.clone(),
            reason: disk.reason.clone(),
        });
        self.warnings
            .extend(attempt.warnings.iter().map(ToString::to_string));
        for fault in attempt.faults() {
            match fault {
                RenderError::NoBase { .. } => self.warnings.push(fault.to_string()),
                _ => self.errors.push(fault.to_string()),
            }
        }
        let is_comparable = subject.is_as_bound() && subject.base.is_ok();
        let delivered = subject
            .binding
            .filter(|_| is_comparable)
            .and_then(Summary::delivered);
        self.delivered = delivered
            .zip(attempt.finish().ok())
            .map(|(delivered, current)| {
                let differences = delivered.differences(&current.summary());
                Delivered {
                    up_to_date: differences.is_empty(),
                    differences,
                    has_same_layers: delivered.layers == current.layers,
                    layers: delivered.layers,
                    install_disk: delivered.install_disk,
                }
            });
    }
}

fn classes(subject: &Subject) -> Vec<Class> {
    let (classes, selected) = (&subject.sources.classes, subject.selected.as_deref());
    let placements = classes.placements(subject.server, selected);
    let describe = |(name, verdict): (&str, Verdict)| {
        let applies = placements.iter().any(|placed| placed.class == name);
        let reason = match &verdict {
            Verdict::Matches(Apply::WhenSelected) if !applies => {
                "matches, and applies only to servers allocated through it".to_owned()
            }
            Verdict::Matches(_) => "matches".to_owned(),
            Verdict::Differs(mismatch) => mismatch.to_string(),
            Verdict::Undecided(problem) => format!("cannot be read: {problem}"),
        };
        Class {
            name: name.to_owned(),
            matches: matches!(verdict, Verdict::Matches(_)),
            applies,
            reason,
            mismatch: match verdict {
                Verdict::Differs(mismatch) => Some(mismatch),
                Verdict::Matches(_) | Verdict::Undecided(_) => None,
            },
        }
    };
    classes
        .verdicts(subject.server)
        .into_iter()
        .map(describe)
        .collect()
}

fn layers(subject: &Subject) -> Vec<Layer> {
    let layer = |source: Source, reason: &str| Layer {
        name: source.name().to_owned(),
        reason: reason.to_owned(),
    };
    let base = subject.base.as_ref().map_or("not known", |base| &base.name);
    let placements =
        (subject.sources.classes).placements(subject.server, subject.selected.as_deref());
    let classes = placements.into_iter().map(|placed| Layer {
        reason: match placed.role {
            Role::Selected => format!("selected; {}", placed.rank),
            Role::Matched => format!("matched; {}", placed.rank),
            Role::Parent => placed.rank,
        },
        name: placed.class,
    });
    let own = (subject.server.spec.layer.changes_config())
        .then(|| layer(Source::Server, "the Server's own patches and disk rule"));
    let member = subject.member();
    let of_claim = (member.claim.filter(|(_, spec)| spec.has_patches()))
        .map(|(key, _)| layer(Source::Claim(key.clone()), &format!("the patches of {key}")));
    let assigned = (member.assignment).map(|given| layer(Source::Assignment, &describe(given)));
    std::iter::once(layer(Source::Base, base))
        .chain(of_claim)
        .chain(classes)
        .chain(own)
        .chain(assigned)
        .chain([layer(
            Source::Ironwake,
            "the node label, the install disk's identity, and the Environment's installer and arguments",
        )])
        .collect()
}

fn describe(given: &Assignment) -> String {
    let parts = [
        ("address", &given.address),
        ("VIP", &given.vip),
        ("hostname", &given.hostname),
    ];
    let present = parts.into_iter().filter(|(_, value)| !value.is_empty());
    ironwake_text::list(present.map(|(name, value)| format!("{name} {value}")))
}

impl Environment {
    fn new(subject: &Subject) -> Self {
        let (classes, selected) = (&subject.sources.classes, subject.selected.as_deref());
        let claim = subject.member().claim;
        let name = (classes.settings(subject.server, selected, claim.map(|it| it.1))).environment;
        let found = environment::named(&subject.sources.fleet, &name);
        Self {
            reason: match classes.environment_source(subject.server, selected) {
                Some(source) => format!("{source} names it"),
                None => match claim.filter(|(_, spec)| spec.environment_ref.target().is_some()) {
                    Some((claim, _)) => format!("{claim} names it"),
                    None => "nothing names another".to_owned(),
                },
            },
            exists: found.is_some(),
            talos_version: found.and_then(|found| environment::tag(&found.spec)),
            installer_image: None,
            name,
        }
    }
}
