//! Reads the files in `rules/`. A test makes sure that every line of them is understood.

use std::sync::LazyLock;

use super::cel::Vocabulary;
use super::path::Path;
use super::rule::{Addition, Clause, Part, Releases, Rule, Rules, Section, Test};
use super::syntax;
use crate::{Version, duration};

pub const FILES: &[&str] = &[
    include_str!("rules/1.9.rules"),
    include_str!("rules/1.10.rules"),
    include_str!("rules/1.11.rules"),
    include_str!("rules/1.12.rules"),
    include_str!("rules/1.13.rules"),
    include_str!("rules/1.14.rules"),
    include_str!("rules/next.rules"),
];

pub static RULES: LazyLock<Rules> = LazyLock::new(|| read(FILES).0);

const NEVER: Version = Version::new(u32::MAX, 0);

const PARTS: [(&str, Part); 8] = [
    ("the key of ", Part::Key),
    ("the length of ", Part::Length),
    ("the first folder of ", Part::FirstFolder),
    ("the scheme of ", Part::Scheme),
    ("the authority of ", Part::Authority),
    ("the host of ", Part::Host),
    ("the port of ", Part::Port),
    ("the path of ", Part::UrlPath),
];

/// Gives the rules, and the lines that were not understood.
pub fn read(files: &[&'static str]) -> (Rules, Vec<&'static str>) {
    let lines = || files.iter().flat_map(|file| file.lines());
    let groups = lines().filter_map(|line| line.strip_prefix("group ")?.split_once(": "));
    let mut reader = Reader {
        rules: Rules::default(),
        groups: groups.collect(),
        release: NEVER,
        open: Vec::new(),
    };
    let unread = lines().filter(|line| reader.read_line(line).is_none());
    let unread = unread.collect();
    (reader.rules, unread)
}

struct Reader {
    rules: Rules,
    /// A name and some of its members.
    groups: Vec<(&'static str, &'static str)>,
    release: Version,
    /// The position of each section that the next line may belong to, the outermost first.
    open: Vec<usize>,
}

impl Reader {
    fn read_line(&mut self, line: &'static str) -> Option<()> {
        let text = line.trim_start();
        let depth = (line.len() - text.len()) / 2;
        let (is_removal, text) = (text.starts_with("- "), text.trim_start_matches("- "));
        match text.split_once(' ') {
            _ if text.is_empty() => {}
            Some(("#" | "group", _)) => {}
            Some(("release", tag)) => self.release = Version::parse(tag)?,
            Some(("kubernetes", range)) => {
                let (first, last) = range.split_once(" to ")?;
                let range = Version::parse(first)?..=Version::parse(last)?;
                self.rules.kubernetes.push((self.release.series(), range));
            }
            Some(("new", names)) => {
                for name in names.split(", ") {
                    self.addition(name, is_removal)?;
                }
            }
            Some(("in", header)) => self.section(header, depth)?,
            _ => self.rule(text, depth, is_removal)?,
        }
        Some(())
    }

    fn addition(&mut self, text: &'static str, is_removal: bool) -> Option<()> {
        let paths = self.paths(text)?;
        let all = &mut self.rules.additions;
        let index = (all.iter().position(|it| it.text == text)).unwrap_or(all.len());
        if index == all.len() {
            let releases = Releases::default();
            all.push(Addition {
                text,
                paths,
                releases,
            });
        }
        mark(&mut all[index].releases, self.release, is_removal)
    }

    /// A header that an earlier line has used opens the same section again.
    fn section(&mut self, text: &'static str, depth: usize) -> Option<()> {
        self.open.truncate(depth);
        let (head, when) = conditions(text)?;
        let (head, unless) = match head.split_once(" unless ") {
            Some((head, unless)) => (head, Some(clause(unless)?)),
            None => (head, None),
        };
        let scopes: Option<Vec<_>> = head.split(", ").map(|it| self.paths(it)).collect();
        let siblings = match depth {
            0 => &mut self.rules.sections,
            _ => &mut self.current()?.sections,
        };
        let index = (siblings.iter().position(|it| it.text == text)).unwrap_or(siblings.len());
        if index == siblings.len() {
            siblings.push(Section {
                text,
                scopes: scopes?.into_iter().flatten().collect(),
                when,
                unless,
                rules: Vec::new(),
                sections: Vec::new(),
            });
        }
        self.open.push(index);
        Some(())
    }

    fn rule(&mut self, line: &'static str, depth: usize, is_removal: bool) -> Option<()> {
        self.open.truncate(depth);
        let (text, advice) = match line.split_once("; ") {
            Some((text, advice)) => (text, Some(advice)),
            None => (line, None),
        };
        let release = self.release;
        let rules = &mut self.current()?.rules;
        let index = (rules.iter().position(|it| it.text == text)).unwrap_or(rules.len());
        if index == rules.len() {
            let (demand, when) = conditions(text)?;
            rules.push(Rule {
                text,
                demand: clause(demand)?,
                when,
                advice,
                releases: Releases::default(),
            });
        }
        mark(&mut rules[index].releases, release, is_removal)
    }

    fn current(&mut self) -> Option<&mut Section> {
        let (first, inner) = self.open.split_first()?;
        let outermost = self.rules.sections.get_mut(*first)?;
        (inner.iter()).try_fold(outermost, |section, index| section.sections.get_mut(*index))
    }

    /// One path, or one for each member of the group that it starts with.
    fn paths(&self, text: &'static str) -> Option<Vec<Path>> {
        if !text.starts_with('@') {
            return Some(vec![Path::parse(text)]);
        }
        let (name, rest) = text.split_once('.').unwrap_or((text, ""));
        let lines = self.groups.iter().filter(|(group, _)| *group == name);
        let members = lines.flat_map(|(_, members)| members.split(", "));
        let mut paths = Vec::from_iter(members.map(Path::parse));
        (paths.iter_mut()).for_each(|path| path.steps.extend(Path::steps(rest)));
        (!paths.is_empty()).then_some(paths)
    }
}

/// Only what holds can be removed, and only what does not can be added.
fn mark(releases: &mut Releases, release: Version, is_removal: bool) -> Option<()> {
    match (
        releases.0.last_mut().filter(|it| it.end == NEVER),
        is_removal,
    ) {
        (Some(open), true) => open.end = release,
        (None, false) => releases.0.push(release..NEVER),
        _ => return None,
    }
    Some(())
}

fn conditions(text: &'static str) -> Option<(&'static str, Vec<Clause>)> {
    let Some((head, when)) = text.split_once(" when ") else {
        return Some((text, Vec::new()));
    };
    let clauses: Option<_> = when.split(" and ").map(clause).collect();
    Some((head, clauses?))
}

fn clause(text: &'static str) -> Option<Clause> {
    let (subject, rest) = (text.split_once(" must ")).or_else(|| text.split_once(" is "))?;
    let positive = rest.trim_start_matches("not ");
    let quality = positive.trim_start_matches("be ");
    let part = (PARTS.into_iter()).find(|(words, _)| subject.starts_with(words));
    Some(Clause {
        text,
        part,
        paths: alternatives(&subject[part.map_or(0, |(words, _)| words.len())..]),
        is_negated: positive != rest,
        test: test(quality)?,
        quality,
    })
}

fn alternatives(text: &'static str) -> Vec<Path> {
    text.split(" or ").map(Path::parse).collect()
}

fn test(text: &'static str) -> Option<Test> {
    let after = |words| text.strip_prefix(words);
    let relation = |holds, other| Test::Relation(holds, Path::parse(other));
    Some(match text {
        "present" => Test::Present,
        "set" => Test::Set,
        "unique" => Test::Unique,
        "a supported Kubernetes image" => Test::Kubernetes,
        "an expression about memory pressure" => Test::Expression(Vocabulary::Pressure),
        "an expression that ranks a cgroup" => Test::Expression(Vocabulary::Cgroup),
        "an expression about a disk" => Test::Expression(Vocabulary::Disk),
        "an expression about a volume" => Test::Expression(Vocabulary::Volume),
        "an expression about a link" => Test::Expression(Vocabulary::Link),
        _ if let Some(syntax) = syntax::named(text) => Test::Syntax(syntax),
        _ if let Some(paths) = after("among ") => Test::Among(alternatives(paths)),
        _ if let Some(least) = after("at least ") => Test::Within(amount(least)?..=i128::MAX),
        _ if let Some(most) = after("at most ") => match amount(most) {
            Some(most) => Test::Within(i128::MIN..=most),
            None => relation(|own, other| own <= other, most),
        },
        _ if let Some(range) = after("from ") => {
            let (least, most) = range.split_once(" to ")?;
            Test::Within(amount(least)?..=amount(most)?)
        }
        _ if let Some(other) = after("as many as ") => relation(|own, other| own == other, other),
        _ if let Some(other) = after("a multiple of ") => {
            relation(|own, other| own.checked_rem(other) == Some(0), other)
        }
        _ => {
            let values = Vec::from_iter(text.split(", ").flat_map(|it| it.split(" or ")));
            (!values.iter().any(|it| it.contains(' '))).then_some(Test::OneOf(values))?
        }
    })
}

fn amount(text: &str) -> Option<i128> {
    (text.parse().ok()).or_else(|| duration::nanoseconds(text).map(i128::from))
}
