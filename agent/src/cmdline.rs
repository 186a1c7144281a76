//! The kernel's command line.

use std::{fs, io, mem};

/// No `Debug`, because the arguments hold a token.
#[derive(Clone, Default)]
pub struct KernelArgs(Vec<(String, String)>);

impl KernelArgs {
    pub fn read() -> io::Result<Self> {
        let line = fs::read("/proc/cmdline")?;
        Ok(Self::parse(&String::from_utf8_lossy(&line)))
    }

    /// Splits at white space outside double quotes, as the kernel does.
    pub fn parse(line: &str) -> Self {
        let (mut words, mut word, mut quoted) = (Vec::new(), String::new(), false);
        for character in line.chars() {
            match character {
                '"' => quoted = !quoted,
                _ if character.is_whitespace() && !quoted => words.push(mem::take(&mut word)),
                _ => word.push(character),
            }
        }
        words.push(word);
        let pairs = words.iter().filter(|word| !word.is_empty()).map(|word| {
            let (name, value) = word.split_once('=').unwrap_or((word, ""));
            (name.to_owned(), value.to_owned())
        });
        Self(pairs.collect())
    }

    /// The last value given for `name`. An argument without `=` has the empty value.
    pub fn get(&self, name: &str) -> Option<&str> {
        let (_, value) = self.0.iter().rfind(|(given, _)| given == name)?;
        Some(value)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (&**name, &**value))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_repeats_and_flags() {
        let args = KernelArgs::parse("quiet  a=1 a=http://h/?x=y b=\"c d\" \"e=f g\"\n");
        assert_eq!(args.get("quiet"), Some(""));
        assert_eq!(args.get("a"), Some("http://h/?x=y"));
        assert_eq!(args.get("b"), Some("c d"));
        assert_eq!(args.get("e"), Some("f g"));
        assert_eq!(args.get("d"), None);
    }
}
