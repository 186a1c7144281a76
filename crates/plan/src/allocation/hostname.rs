//! A claim's `hostname`: text round at most one `{index}`, with references to a server's values.

use ironwake_api::Server;
use ironwake_api::schema::{HOSTNAME_FORM, is_hostname_pattern};
use ironwake_talos::replace_references;

use crate::config::ValueName;
use crate::labels;

/// A pattern must leave room for this index.
const LARGE_INDEX: u32 = 99_999;

#[derive(Clone, Debug)]
pub struct Pattern {
    before: String,
    number: Option<Number>,
    after: String,
}

#[derive(Clone, Copy, Debug)]
struct Number {
    offset: u32,
    digits: usize,
}

/// A `hostname` that has references, and so gives each server a pattern of its own.
#[derive(Clone, Debug)]
pub struct Template(String);

impl Template {
    pub fn is_one(text: &str) -> bool {
        text.contains("$(")
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        let specimen = replace_references(text, |written| {
            let name =
                ValueName::parse(written).filter(|it| it.on_server(&Server::default()).is_some());
            match name.map(ValueName::problem) {
                Some(None) => Ok(Some("a".to_owned())),
                Some(Some(problem)) => Err(format!("$({written}): {problem}")),
                None => Err(format!(
                    "$({written}) is not one of $(server.name), $(server.labels.KEY), $(server.annotations.KEY) and $(server.hardware.PATH)"
                )),
            }
        })?;
        Pattern::parse(&specimen).map(|_| Self(text.to_owned()))
    }

    /// The error continues a sentence that starts with the server's name.
    pub fn of(&self, server: &Server) -> Result<Pattern, String> {
        let text = replace_references(&self.0, |written| {
            let Some(name) = ValueName::parse(written) else {
                return Ok(None);
            };
            let lack = |cure: &str| {
                format!("has no value for $({written}) in its claim's hostname; {cure}")
            };
            let value = name
                .on_server(server)
                .unwrap_or(Ok(String::new()))
                .map_err(|cure| lack(&cure))?;
            match name {
                _ if labels::is_placeholder(&value) => {
                    Err(lack("what it has there tells no machine from another"))
                }
                // A machine must not choose its own domain.
                ValueName::Hardware(_) => Ok(Some(labels::slug(&value))),
                _ => Ok(Some(
                    Vec::from_iter(value.split('.').map(labels::slug)).join("."),
                )),
            }
        })?;
        Pattern::parse(&text).map_err(|why| format!("would be named {text}, but a hostname {why}"))
    }
}

impl Pattern {
    pub fn parse(text: &str) -> Result<Self, String> {
        if !is_hostname_pattern(text) {
            return Err(HOSTNAME_FORM.to_owned());
        }
        let (before, rest) = text.split_once("{index").unwrap_or((text, ""));
        let (form, after) = rest.split_once('}').unwrap_or_default();
        let (offset, digits) = form.split_once(':').unwrap_or((form, ""));
        let pattern = Self {
            before: before.to_owned(),
            number: (!rest.is_empty()).then(|| Number {
                offset: offset.parse().unwrap_or(0),
                digits: digits.parse().unwrap_or(0),
            }),
            after: after.to_owned(),
        };
        let longest = pattern.name(LARGE_INDEX);
        if longest.len() > 253 || longest.split('.').any(|label| label.len() > 63) {
            return Err(
                "is too long: with an index of five digits, it may have 63 characters \
                        between dots and 253 in all"
                    .to_owned(),
            );
        }
        if (longest.split('.')).any(|label| label.starts_with('-') || label.ends_with('-')) {
            return Err("no part of a hostname may start or end with a hyphen".to_owned());
        }
        Ok(pattern)
    }

    pub fn has_index(&self) -> bool {
        self.number.is_some()
    }

    pub fn name(&self, index: u32) -> String {
        let number = self.number.map(|Number { offset, digits }| {
            format!("{:0digits$}", u64::from(index) + u64::from(offset))
        });
        format!(
            "{}{}{}",
            self.before,
            number.unwrap_or_default(),
            self.after
        )
    }

    /// Whether some index gives this name.
    pub fn gives(&self, name: &str) -> bool {
        let middle =
            (name.strip_prefix(&self.before)).and_then(|rest| rest.strip_suffix(&self.after));
        let index = match self.number {
            Some(Number { offset, .. }) => {
                middle.and_then(|digits| digits.parse::<u32>().ok()?.checked_sub(offset))
            }
            None => Some(0),
        };
        index.is_some_and(|index| self.name(index) == name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_names_each_index() {
        for (text, name) in [
            ("cp-{index}", "cp-7"),
            ("{index}", "7"),
            ("cp{index+1}a.example.com", "cp8a.example.com"),
            ("cp-{index:03}", "cp-007"),
            ("cp-{index+101:02}", "cp-108"),
            ("only", "only"),
        ] {
            let pattern = Pattern::parse(text).unwrap();
            assert_eq!(pattern.name(7), name);
            assert!(pattern.gives(name), "{text}");
            assert!(!pattern.gives("cp-07") && !pattern.gives("other"), "{text}");
        }
    }

    #[test]
    fn a_pattern_that_could_give_an_invalid_or_a_repeated_name_is_refused() {
        let long = format!("{}{{index}}", "a".repeat(59));
        for text in [
            "CP-{index}",
            "cp_{index}",
            "cp-${index}",
            "cp-%d",
            "cp-{number}",
            "cp-{index",
            "{index}-{index}",
            "cp.{index}.example.com",
            "-{index}",
            "cp-{index}-",
            "cp-{index}..com",
            ".com",
            "cp\n",
            &long,
        ] {
            assert!(Pattern::parse(text).is_err(), "{text}");
        }
    }
}
