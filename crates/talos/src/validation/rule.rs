//! What the files in `rules/` say, once they are read.

use std::ops::{Range, RangeInclusive};

use super::cel::Vocabulary;
use super::path::Path;
use super::syntax::Syntax;
use crate::Version;

#[derive(Default)]
pub struct Rules {
    /// Each known series of Talos, the oldest first, with the versions of Kubernetes that it runs.
    pub kubernetes: Vec<(Version, RangeInclusive<Version>)>,
    pub additions: Vec<Addition>,
    pub sections: Vec<Section>,
}

/// The releases in which something holds.
#[derive(Default)]
pub struct Releases(pub Vec<Range<Version>>);

impl Releases {
    pub fn contains(&self, version: Version) -> bool {
        self.0.iter().any(|range| range.contains(&version))
    }
}

/// A field or a kind that not every release knows.
pub struct Addition {
    pub text: &'static str,
    pub paths: Vec<Path>,
    pub releases: Releases,
}

/// An `in` line, and the lines below it.
pub struct Section {
    pub text: &'static str,
    pub scopes: Vec<Path>,
    pub when: Vec<Clause>,
    /// Like `when`, but too plain to mention in a message.
    pub unless: Option<Clause>,
    pub rules: Vec<Rule>,
    pub sections: Vec<Section>,
}

pub struct Rule {
    /// Without its advice.
    pub text: &'static str,
    pub demand: Clause,
    pub when: Vec<Clause>,
    pub advice: Option<&'static str>,
    pub releases: Releases,
}

/// Such as `the scheme of url must be tcp or udp`, or `mode is not 802.3ad`.
pub struct Clause {
    pub text: &'static str,
    pub part: Option<(&'static str, Part)>,
    pub paths: Vec<Path>,
    pub is_negated: bool,
    pub test: Test,
    /// The words of `test`.
    pub quality: &'static str,
}

/// What a clause looks at, if not the whole value.
#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Key,
    Length,
    FirstFolder,
    Scheme,
    Authority,
    Host,
    Port,
    UrlPath,
}

pub enum Test {
    /// Written, even if empty.
    Present,
    Set,
    Unique,
    /// In each, `*` stands for any text.
    OneOf(Vec<&'static str>),
    Among(Vec<Path>),
    Within(RangeInclusive<i128>),
    /// Compares the value with another field's.
    Relation(fn(i128, i128) -> bool, Path),
    Syntax(&'static Syntax),
    Expression(Vocabulary),
    Kubernetes,
}
