//! Holds a config against the rules of one release.

use std::collections::HashSet;

use ironwake_text::{fits_glob, list};
use ironwake_yaml::{Content, Meaning};

use super::notation::RULES;
use super::path::{Found, Path};
use super::rule::{Clause, Part, Rule, Section, Test};
use super::syntax;
use super::url::Url;
use super::values::{Subject, bytes};
use super::{Extent, Fault, MOST_FAULTS, cel, names};
use crate::document::Document;
use crate::shape::Kind;
use crate::{Field, Version, duration, tree};

#[derive(Clone, Copy)]
pub struct Judge<'a> {
    pub documents: &'a [Document],
    pub version: Version,
    /// If not, the real release may know more fields, kinds and values than `version` does.
    pub is_exact: bool,
    pub extent: Extent,
}

/// A value that an `in` line names, and the lines around that one.
#[derive(Clone, Copy)]
struct Scope<'a> {
    found: Found<'a>,
    section: &'a Section,
    outer: Option<&'a Scope<'a>>,
}

/// Why a value fails a test, beyond the test's own words.
type Detail = Option<String>;

impl Judge<'_> {
    pub fn faults(self) -> Vec<Fault> {
        let mut faults = names::too_new(self.documents, self.version);
        let unknown = names::unknown(self.documents);
        let may_lack_fields = !unknown.is_empty();
        faults.extend(unknown.into_iter().filter(|_| self.is_exact));
        // Talos stops at a name that it cannot read, and a misspelt field would be missed too.
        if !faults.is_empty() {
            return faults;
        }
        for section in &RULES.sections {
            self.enter(section, None, may_lack_fields, &mut faults);
        }
        faults
    }

    /// With `may_lack_fields`, something that is not known here may stand for a required field.
    fn enter(
        &self,
        section: &Section,
        outer: Option<&Scope>,
        may_lack_fields: bool,
        faults: &mut Vec<Fault>,
    ) {
        let is_partial = self.extent == Extent::Patches;
        self.visit(&section.scopes, outer.map(|it| it.found), &mut |found| {
            let holds = |clause| self.holds(clause, found);
            if !found.is_present()
                || faults.len() >= MOST_FAULTS
                || section.unless.iter().any(holds)
                || (is_partial && !section.when.is_empty())
                || !section.when.iter().all(holds)
            {
                return;
            }
            let scope = Scope {
                found,
                section,
                outer,
            };
            for rule in &section.rules {
                let needs_the_rest = match rule.demand.test {
                    Test::Present | Test::Set if !rule.demand.is_negated => {
                        is_partial || may_lack_fields
                    }
                    Test::Among(_) => is_partial,
                    _ => is_partial && !rule.when.is_empty(),
                };
                if rule.releases.contains(self.version)
                    && !needs_the_rest
                    && rule.when.iter().all(holds)
                {
                    self.apply(rule, &scope, faults);
                }
            }
            for inner in &section.sections {
                self.enter(inner, Some(&scope), may_lack_fields, faults);
            }
        });
    }

    fn visit(&self, paths: &[Path], scope: Option<Found>, each: &mut dyn FnMut(Found)) {
        (paths.iter()).for_each(|path| path.visit(self.documents, scope, each));
    }

    /// A condition holds if any of its values passes its test or, with `not`, if none does.
    fn holds(&self, clause: &Clause, scope: Found) -> bool {
        let mut is_met = false;
        self.visit(&clause.paths, Some(scope), &mut |found| {
            is_met = is_met || matches!(self.test(clause, found, scope), Some(Ok(())));
        });
        is_met != clause.is_negated
    }

    fn apply(&self, rule: &Rule, scope: &Scope, faults: &mut Vec<Fault>) {
        let demand = &rule.demand;
        let visit = |each: &mut dyn FnMut(Found)| {
            self.visit(&demand.paths, Some(scope.found), each);
        };
        match demand.test {
            // A later release may have more values, and runs a later Kubernetes.
            Test::OneOf(ref values)
                if !self.is_exact && !demand.is_negated && values != &["true"] => {}
            Test::Kubernetes | Test::Expression(_) if !self.is_exact => {}
            Test::Present | Test::Set if !demand.is_negated && demand.paths.len() > 1 => {
                if !self.holds(demand, scope.found) {
                    let mut fields = Vec::new();
                    visit(&mut |found| fields.push(found.place.field()));
                    faults.push(self.fault(rule, scope, fields, None));
                }
            }
            Test::Unique => {
                let mut seen = HashSet::new();
                visit(&mut |found| {
                    let value = match found.place.shape.kind {
                        Kind::Number(_) => Some(amount(found).unwrap_or(0).to_string()),
                        _ => found.text().filter(|it| !it.is_empty()).map(str::to_owned),
                    };
                    if value.is_some_and(|value| !seen.insert(value)) {
                        faults.push(self.fault(rule, scope, vec![found.place.field()], None));
                    }
                });
            }
            _ => visit(&mut |found| {
                let detail = match (self.test(demand, found, scope.found), demand.is_negated) {
                    (Some(Ok(())), true) => None,
                    (Some(Err(detail)), false) => detail,
                    _ => return,
                };
                if faults.len() < MOST_FAULTS {
                    faults.push(self.fault(rule, scope, vec![found.place.field()], detail));
                }
            }),
        }
    }

    /// `None` if there is no value to test.
    fn test(&self, clause: &Clause, found: Found, scope: Found) -> Option<Result<(), Detail>> {
        let Some((_, part)) = clause.part else {
            return self.test_value(&clause.test, found, scope);
        };
        let text = tree::text(&part_of(part, found)?);
        let found = Found {
            place: &found.place.untyped(),
            node: Some(&text),
            is_member: true,
        };
        self.test_value(&clause.test, found, scope)
    }

    fn test_value(&self, test: &Test, found: Found, scope: Found) -> Option<Result<(), Detail>> {
        // Talos reads an enumeration in any case, and refuses an empty one.
        let is_word = matches!(found.place.shape.kind, Kind::Word);
        let passes = match test {
            Test::Present => found.is_present(),
            Test::Set => found.is_set(),
            Test::OneOf(values) if is_word => {
                let text = found.text()?;
                values.iter().any(|it| it.eq_ignore_ascii_case(text))
            }
            _ if !found.is_set() && (is_word || !found.is_member) => return None,
            Test::Unique => true,
            Test::OneOf(values) => {
                let text = match found.node?.scalar()?.meaning() {
                    Meaning::Bool(true) => "true",
                    Meaning::Bool(false) => "false",
                    _ => found.text()?,
                };
                values.iter().any(|pattern| fits_glob(pattern, text))
            }
            Test::Among(paths) => {
                let (text, mut is_among) = (found.text(), false);
                self.visit(paths, Some(scope), &mut |it| is_among |= it.text() == text);
                is_among
            }
            Test::Within(range) => range.contains(&amount(found)?),
            Test::Relation(holds, path) => {
                let mut other = None;
                path.visit(self.documents, Some(scope), &mut |it| {
                    other = amount(it).filter(|_| it.is_set());
                });
                holds(amount(found)?, other?)
            }
            Test::Syntax(syntax) => {
                let subject = Subject {
                    node: found.node?,
                    scope: scope.node?,
                    documents: self.documents,
                };
                return Some(
                    syntax
                        .check(subject)
                        .map_err(|hint| hint.map(str::to_owned)),
                );
            }
            Test::Expression(vocabulary) => {
                return Some(cel::check(found.text()?, *vocabulary, self.version).map_err(Some));
            }
            Test::Kubernetes => return self.test_kubernetes(found.text()?),
        };
        Some(passes.then_some(()).ok_or(None))
    }

    fn test_kubernetes(&self, image: &str) -> Option<Result<(), Detail>> {
        let given = syntax::kubernetes_version(image)?.series();
        let (_, range) = (RULES.kubernetes.iter()).find(|(it, _)| *it == self.version.series())?;
        let (first, last) = (range.start(), range.end());
        Some(range.contains(&given).then_some(()).ok_or_else(|| {
            Some(format!(
                "it is {given}, and this Talos runs {first} to {last}; give `talosctl gen config` \
                 a --kubernetes-version in that range, or boot another Talos"
            ))
        }))
    }

    /// The message is the rule's own sentence, about the fields that break it.
    fn fault(&self, rule: &Rule, scope: &Scope, mut fields: Vec<Field>, detail: Detail) -> Fault {
        let demand = &rule.demand;
        let mut message = format!(
            "{}{} must {}be {}",
            demand.part.map_or("", |(words, _)| words),
            list(&fields).replace(", ", " or "),
            if demand.is_negated { "not " } else { "" },
            demand.quality,
        );
        let scopes = || std::iter::successors(Some(scope), |it| it.outer);
        let of_scopes = scopes().flat_map(|it| it.section.when.iter().map(move |when| (it, when)));
        let conditions = (rule.when.iter().map(|when| (scope, when))).chain(of_scopes);
        let mut add_fields = |paths: &[Path], scope: &Scope| {
            self.visit(paths, Some(scope.found), &mut |it| {
                fields.push(it.place.field())
            });
        };
        if let Test::Relation(_, other) = &demand.test {
            add_fields(std::slice::from_ref(other), scope);
        }
        for (index, (scope, when)) in conditions.enumerate() {
            message += if index == 0 { " when " } else { " and " };
            message += when.text;
            add_fields(&when.paths, scope);
        }
        // Whoever made a document or an item is the one who left a field out of it.
        let members = scopes().filter(|it| it.found.is_member);
        fields.extend(members.map(|it| it.found.place.field()));
        message.extend(detail.map(|detail| format!(": {detail}")));
        message.extend(rule.advice.map(|advice| format!("; {advice}")));
        Fault { fields, message }
    }
}

fn part_of(part: Part, found: Found) -> Option<String> {
    let text = || found.text().filter(|it| !it.is_empty());
    let url = || Url::parse(text()?);
    let part = match part {
        Part::Key => found.place.last_key()?,
        Part::Length => return Some(text()?.len().to_string()),
        Part::FirstFolder => text()?.split('/').next()?,
        Part::Scheme => return Some(url()?.scheme.to_ascii_lowercase()),
        Part::Authority => url()?.authority,
        Part::Host => url()?.host,
        Part::Port => url()?.port,
        Part::UrlPath => Some(url()?.path).filter(|it| *it != "/").unwrap_or(""),
    };
    Some(part.to_owned())
}

/// A number, a duration in nanoseconds, a size in bytes, or the length of a list.
fn amount(found: Found) -> Option<i128> {
    match (&found.place.shape.kind, &found.node?.content) {
        (_, Content::List(items)) => items.len().try_into().ok(),
        (Kind::Duration, Content::Scalar(scalar)) => {
            let length = i128::from(duration::nanoseconds(scalar.text())?);
            Some(if scalar.text().starts_with('-') {
                -length
            } else {
                length
            })
        }
        (Kind::Number(_), Content::Scalar(scalar)) => match scalar.meaning() {
            Meaning::Integer(whole) => Some(whole),
            _ => None,
        },
        _ => bytes(found.text()?).map(i128::from),
    }
}
