//! Finds the fields and kinds that a release does not know.

use ironwake_text::suggest;
use ironwake_yaml::Node;

use super::notation::RULES;
use super::{Fault, MOST_FAULTS};
use crate::Version;
use crate::document::Document;
use crate::field::Place;
use crate::identity::Identity;
use crate::shape::{Kind, Shape};

/// What only a later release knows.
pub fn too_new(documents: &[Document], version: Version) -> Vec<Fault> {
    let mut faults: Vec<Fault> = Vec::new();
    for addition in (RULES.additions.iter()).filter(|it| !it.releases.contains(version)) {
        let mut starts = addition.releases.0.iter().map(|range| range.start);
        let Some(since) = starts.find(|start| *start > version) else {
            continue;
        };
        for path in &addition.paths {
            path.visit(documents, None, &mut |found| {
                if found.node.is_none() || faults.len() >= MOST_FAULTS {
                    return;
                }
                let field = found.place.field();
                if !faults.iter().any(|it| it.fields[0].contains(&field)) {
                    faults.push(fault(found.place, &needs(since, version)));
                }
            });
        }
    }
    faults
}

fn needs(since: Version, version: Version) -> String {
    let series = version.series();
    match since.series() == series {
        true => format!("needs Talos {since}; remove it, or boot that release"),
        false => format!(
            "needs Talos {since}; remove it, generate the base config with `--talos-version \
             {series}`, or boot a later Talos"
        ),
    }
}

/// What no release knows.
pub fn unknown(documents: &[Document]) -> Vec<Fault> {
    let mut faults = Vec::new();
    for document in documents {
        let place = document.place();
        match &*document.identity {
            Identity::Main => walk(&place, &document.root, &[], &mut faults),
            _ if place.shape.is_known() => {
                walk(&place, &document.root, &["apiVersion", "kind"], &mut faults);
            }
            _ if faults.len() >= MOST_FAULTS => {}
            Identity::Extra { kind, .. } => faults.push(fault(&place, &unknown_kind(kind))),
        }
    }
    faults
}

fn unknown_kind(kind: &str) -> String {
    let kinds = Shape::of_other_documents();
    if kinds.child(kind).is_known() {
        return "has an apiVersion that Talos does not know; write `apiVersion: v1alpha1`".into();
    }
    let nearest = suggest(kind, kinds.names());
    let cure = match nearest.or_else(|| suggest(&format!("{kind}Config"), kinds.names())) {
        Some(name) => format!("did you mean {name}?"),
        None => "remove it, or put a Kubernetes object into an inline manifest".to_owned(),
    };
    format!("is not a kind of document that Talos knows; {cure}")
}

fn walk(place: &Place, node: &Node, skipped: &[&str], faults: &mut Vec<Fault>) {
    if matches!(place.shape.kind, Kind::Any) {
        return;
    }
    for (index, item) in node.items().iter().enumerate() {
        walk(&place.item(index, item), item, &[], faults);
    }
    for entry in node.entries() {
        let key = entry.key.text();
        let child = place.key(key);
        if child.shape.is_known() {
            walk(&child, &entry.value, &[], faults);
        } else if !skipped.contains(&key) && faults.len() < MOST_FAULTS {
            let problem = format!("is not a field that Talos knows; {}", cure(place, key));
            faults.push(fault(&child, &problem));
        }
    }
}

fn cure(section: &Place, key: &str) -> String {
    if let Some(name) = suggest(key, section.shape.names()) {
        return format!("did you mean {name}?");
    }
    let main = Shape::of_main_document();
    if main.child(key).is_known() && *section.document() != Identity::Main {
        return "it belongs in the main document, so put a line with `---` before it".to_owned();
    }
    let mut homes = Vec::new();
    find_homes(section.document().shape(), key, "", &mut homes);
    match homes.as_slice() {
        [home] if !home.is_empty() => format!("it belongs under {home}, so check its indentation"),
        [_] => "it belongs at the top of the document, so check its indentation".to_owned(),
        _ => match Vec::from_iter(section.shape.names()).join(", ") {
            names if names.is_empty() => "this section takes none".to_owned(),
            names => format!("the fields there are {names}"),
        },
    }
}

/// The sections that have a field called `key`.
fn find_homes(shape: &Shape, key: &str, path: &str, homes: &mut Vec<String>) {
    let section = Some(shape.item())
        .filter(|it| it.is_known())
        .unwrap_or(shape);
    for name in section.names() {
        if name == key {
            homes.push(path.to_owned());
        }
        let inner = format!("{path}.{name}");
        find_homes(
            section.child(name),
            key,
            inner.trim_start_matches('.'),
            homes,
        );
    }
}

fn fault(place: &Place, problem: &str) -> Fault {
    Fault {
        fields: vec![place.field()],
        message: place.error(problem).to_string(),
    }
}
