//! Names kinds and objects as kubectl does: `KIND NAME…` or `KIND/NAME…`.

use ironwake_api::schema::{KINDS, short_name};
use ironwake_api::{Key, Kind, Uuid};
use ironwake_text::list;
use ironwake_text::suggest;

use super::Failure;

#[derive(clap::Args)]
pub struct Namespace {
    /// Namespace of TalosClusters, ServerSets and Secrets
    #[arg(short, long, value_name = "NAME", default_value = "default")]
    pub namespace: String,
}

#[derive(Debug, PartialEq)]
pub enum Selection {
    Kinds(Vec<Kind>),
    Objects(Vec<Key>),
}

impl Selection {
    pub fn parse(words: &[String], namespace: &str) -> Result<Self, Failure> {
        let key = |kind: &str, name: &str| key(parse_kind(kind)?, namespace, name);
        let keys: Result<Vec<Key>, Failure> = match words {
            [words] if !words.contains('/') => {
                let mut kinds = Vec::new();
                for word in words.split(',') {
                    match word {
                        "all" => kinds.extend(Kind::CUSTOM.into_iter().chain(Kind::OPTIONAL)),
                        _ => kinds.push(parse_kind(word)?),
                    }
                }
                return Ok(Self::Kinds(kinds));
            }
            [kind, names @ ..] if !kind.contains('/') => {
                names.iter().map(|name| key(kind, name)).collect()
            }
            _ => (words.iter())
                .map(|word| match word.split_once('/') {
                    Some((kind, name)) => key(kind, name),
                    None => Err(mixed_forms(word)),
                })
                .collect(),
        };
        keys.map(Self::Objects)
    }
}

fn key(kind: Kind, namespace: &str, name: &str) -> Result<Key, Failure> {
    if name.is_empty() || name.contains('/') {
        return Err(mixed_forms(name));
    }
    Ok(match Uuid::parse(name) {
        Some(_) => kind.key(namespace, &name.to_ascii_lowercase()),
        None => kind.key(namespace, name),
    })
}

fn mixed_forms(word: &str) -> Failure {
    Failure::Usage(format!(
        "{word:?} names no object; give KIND NAME… or KIND/NAME…, and a namespace with -n"
    ))
}

/// Singular, plural or short, in any letter case, with or without the group.
fn parse_kind(word: &str) -> Result<Kind, Failure> {
    let lower = word.to_lowercase();
    let (name, group) = lower.split_once('.').unwrap_or((&lower, ""));
    let is_meant = |kind: &Kind| {
        let is_named = kind.name().eq_ignore_ascii_case(name)
            || kind.plural() == name
            || short_name(*kind) == Some(name);
        is_named && ["", kind.group()].contains(&group)
    };
    KINDS.into_iter().find(is_meant).ok_or_else(|| {
        let plurals = KINDS.map(Kind::plural);
        Failure::Usage(match suggest(name, plurals) {
            Some(known) => format!("{word:?} is not a kind; did you mean {known:?}?"),
            None => format!("{word:?} is not a kind; the kinds are {}", list(plurals)),
        })
    })
}

/// `serverset.ironwake.dev/workers`, which is how kubectl prints an object and takes one back.
pub fn reference(key: &Key) -> String {
    let kind = key.kind.name().to_lowercase();
    match key.kind.group() {
        "" => format!("{kind}/{}", key.name),
        group => format!("{kind}.{group}/{}", key.name),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Selection, Failure> {
        let words: Vec<String> = line.split(' ').map(str::to_owned).collect();
        Selection::parse(&words, "lab")
    }

    #[test]
    fn every_spelling_of_an_object_names_it() {
        let key = Kind::ServerSet.key("lab", "a");
        let printed = reference(&key);
        for line in ["serverset a", "ServerSets a", "sset/a", &printed] {
            let wanted = Selection::Objects(vec![key.clone()]);
            assert_eq!(parse(line).unwrap(), wanted, "{line}");
        }
    }

    #[test]
    fn a_wrong_call_says_what_would_work() {
        for (line, hint) in [
            ("serverclas", "did you mean \"serverclasses\""),
            ("pods", "the kinds are"),
            ("servers.linkerd.io", "not a kind"),
            ("serverset lab/a", "with -n"),
            ("server/a b", "KIND/NAME"),
            ("server/", "KIND/NAME"),
        ] {
            match parse(line) {
                Err(Failure::Usage(message)) => assert!(message.contains(hint), "{message}"),
                other => panic!("{line} gave {other:?}"),
            }
        }
    }
}
