//! Runs `talosctl validate` as a second judge, where its version lets it speak for the node's.

use std::collections::HashMap;
use std::io::{self, Write};
use std::process::{Command, Stdio};

use ironwake_api::Server;
use ironwake_plan::config::{Member, Rendered};
use ironwake_store::manifest::Severity;
use ironwake_talos::Version;

use crate::explain::sources::Base;

/// What two configs share if they differ only in the node label and in which disk they name.
#[derive(PartialEq, Eq, Hash)]
struct Shape {
    base: String,
    layers: Vec<String>,
    own_patches: String,
    /// Its claim's fields, and whether it has a VIP.
    claim: String,
    has_disk: bool,
}

#[derive(Default)]
pub struct Validator {
    /// talosctl takes a tenth of a second, so it runs once for each shape.
    verdicts: HashMap<Shape, Vec<String>>,
    /// What `talosctl version` gave, once it was asked.
    version: Option<Option<Version>>,
    /// Why talosctl could not be run.
    pub unavailable: Option<(Severity, String)>,
}

impl Validator {
    /// What talosctl has against a config for Talos `booted`. Each text continues a sentence that
    /// starts with the server's name.
    pub fn validate(
        &mut self,
        base: &Base,
        server: &Server,
        member: Member,
        rendered: &Rendered,
        booted: Option<Version>,
    ) -> Vec<(Severity, String)> {
        let Some((version, severity)) = self.standing(booted) else {
            return Vec::new();
        };
        let own = &server.spec.layer;
        let shape = Shape {
            base: base.name.clone(),
            layers: rendered.layers.clone(),
            own_patches: format!("{:?}", (&own.config_patches, &own.strategic_patches)),
            claim: format!(
                "{:?}",
                (
                    member.claim.map(|(_, spec)| spec),
                    member.assignment.map(|given| &given.vip)
                )
            ),
            has_disk: !rendered.install_disk.device.is_empty(),
        };
        let verdict = self.verdicts.entry(shape).or_insert_with(|| {
            if self.unavailable.is_some() {
                return Vec::new();
            }
            run(&rendered.config.to_yaml()).unwrap_or_else(|error| {
                self.unavailable = Some(cannot_run(&error));
                Vec::new()
            })
        });
        let finding = |complaint: &String| {
            // talosctl quotes some of the values that it refuses.
            let complaint = rendered.config.hide_referenced_secrets(complaint);
            let text =
                format!("gets a config that `talosctl validate` {version} refuses: {complaint}");
            (severity, text)
        };
        verdict.iter().map(finding).collect()
    }

    /// talosctl's version and the weight of its word, if that has any. Another release knows other
    /// fields, so it only warns, and only where Ironwake has no rules of its own.
    fn standing(&mut self, booted: Option<Version>) -> Option<(Version, Severity)> {
        let own = *self.version.get_or_insert_with(|| {
            version().unwrap_or_else(|error| {
                self.unavailable =
                    Some(cannot_run(&error)).filter(|_| error.kind() != io::ErrorKind::NotFound);
                None
            })
        });
        match (own, booted) {
            (Some(own), Some(booted)) if own == booted => Some((own, Severity::Error)),
            (_, Some(booted)) if booted.is_known() => None,
            (Some(own), _) if booted.is_none_or(|it| it.series() == own.series()) => {
                Some((own, Severity::Warning))
            }
            _ => {
                let text = "an Environment boots a Talos that Ironwake has no rules for, and no \
                            talosctl of that version is on PATH, so unknown fields were let pass";
                (self.unavailable).get_or_insert_with(|| (Severity::Note, text.to_owned()));
                None
            }
        }
    }
}

fn cannot_run(error: &io::Error) -> (Severity, String) {
    (Severity::Error, format!("cannot run talosctl: {error}"))
}

fn version() -> io::Result<Option<Version>> {
    let output = (Command::new("talosctl").args(["version", "--client"])).output()?;
    let text = String::from_utf8_lossy(&output.stdout);
    Ok(text.split_whitespace().find_map(Version::parse))
}

/// The config goes through a pipe, so that its keys reach no disk.
fn run(config: &str) -> io::Result<Vec<String>> {
    let mut child = Command::new("talosctl")
        .args(["validate", "--mode", "metal", "--config", "/dev/stdin"])
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()?;
    let input = child.stdin.take();
    let output = std::thread::scope(|scope| {
        // If talosctl stops reading, its status says why.
        scope.spawn(|| input.map(|mut input| input.write_all(config.as_bytes())));
        child.wait_with_output()
    })?;
    if output.status.success() {
        return Ok(Vec::new());
    }
    let mut found = complaints(&String::from_utf8_lossy(&output.stderr));
    if found.is_empty() {
        found.push(format!("it ended with {}", output.status));
    }
    Ok(found)
}

/// One text for each fault, without the values that talosctl quotes when it cannot decode one.
fn complaints(stderr: &str) -> Vec<String> {
    if let Some((head, dump)) = stderr.split_once("unknown keys found during decoding:") {
        let documents = ironwake_yaml::parse(dump).unwrap_or_default();
        let fields: Vec<String> = documents.iter().flat_map(leaves).collect();
        return vec![format!(
            "{}unknown fields: {}",
            head.trim_start(),
            fields.join(", ")
        )];
    }
    let lines = || {
        stderr
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty())
    };
    let listed: Vec<String> = lines()
        .filter(|line| !line.ends_with("occurred:"))
        .filter_map(|line| line.strip_prefix("* "))
        .map(str::to_owned)
        .collect();
    if !listed.is_empty() {
        return listed;
    }
    let unquoted = lines().map(
        |line| match (line.split_once(" `"), line.rsplit_once('`')) {
            (Some((before, _)), Some((_, after))) => format!("{before}{after}"),
            _ => line.to_owned(),
        },
    );
    Vec::from_iter(unquoted.reduce(|text, line| format!("{text} {line}")))
}

/// The dotted path of each value below `node`.
fn leaves(node: &ironwake_yaml::Node) -> Vec<String> {
    let below_keys = node.entries().iter().flat_map(|entry| {
        let key = entry.key.text();
        let mut paths: Vec<String> = (leaves(&entry.value).iter())
            .map(|path| format!("{key}.{path}"))
            .collect();
        if paths.is_empty() {
            paths.push(key.to_owned());
        }
        paths
    });
    below_keys
        .chain(node.items().iter().flat_map(leaves))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::complaints;

    #[test]
    fn each_listed_fault_is_one_complaint() {
        let stderr =
            "1 error occurred:\n\t* v1alpha1.Config: 2 errors occurred:\n\t* one\n\t* two\n\n";
        assert_eq!(complaints(stderr), ["one", "two"]);
    }

    #[test]
    fn values_are_left_out() {
        let unknown = "error: unknown keys found during decoding:\nmachine:\n    tokn: hunter2\n";
        assert_eq!(complaints(unknown), ["error: unknown fields: machine.tokn"]);
        let mistyped = "errors:\n  line 6: cannot unmarshal !!str `hunter2` into int\n";
        assert_eq!(
            complaints(mistyped),
            ["errors: line 6: cannot unmarshal !!str into int"]
        );
    }
}
