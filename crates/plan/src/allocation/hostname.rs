//! A claim's `hostname`: text round at most one `{index}`.

use ironwake_api::schema::{HOSTNAME_FORM, is_hostname_pattern};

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
