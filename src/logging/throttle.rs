//! Keeps repeats and floods out of the log, and counts them. The caller ends each window.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, RandomState};

use super::line::Line;

/// How often the very same line is written in one window.
const REPEATS: u32 = 3;
/// How many lines one place in the code may write in one window.
const RATION: u32 = 2000;
/// Beyond this many different lines in a window, new ones are not checked for repeats.
const REMEMBERED: usize = 50_000;

#[derive(Default)]
pub struct Throttle {
    sources: BTreeMap<&'static str, Source>,
    /// By a hash of the line.
    seen: HashMap<u64, u32>,
    hasher: RandomState,
}

#[derive(Default)]
struct Source {
    written: u32,
    left_out: u64,
    /// The first that was repeated too often, or the last that was written.
    example: Option<Line>,
}

impl Throttle {
    pub fn has_ration(&mut self, source: &'static str) -> bool {
        let source = self.sources.entry(source).or_default();
        source.left_out += u64::from(source.written >= RATION);
        source.written < RATION
    }

    pub fn admit(&mut self, source: &'static str, line: &Line) -> bool {
        let hash = self.hasher.hash_one(line);
        let times = self
            .seen
            .get(&hash)
            .map_or(1, |times| times.saturating_add(1));
        if times > 1 || self.seen.len() < REMEMBERED {
            self.seen.insert(hash, times);
        }
        let source = self.sources.entry(source).or_default();
        let is_admitted = times <= REPEATS;
        match is_admitted {
            true => source.written = source.written.saturating_add(1),
            false => source.left_out += 1,
        }
        if !is_admitted || source.written == RATION {
            source.example.get_or_insert_with(|| line.clone());
        }
        is_admitted
    }

    /// Gives a line for each kind that was left out.
    pub fn end_window(&mut self) -> Vec<Line> {
        let sources = std::mem::take(self).sources.into_values();
        let summary = |source: Source| {
            let mut line = source.example.filter(|_| source.left_out > 0)?;
            line.message = format!("left out {} more like: {}", source.left_out, line.message);
            line.fields.push(("left_out", source.left_out.into()));
            Some(line)
        };
        sources.filter_map(summary).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written(throttle: &mut Throttle, source: &'static str, message: &str) -> bool {
        let line = Line {
            level: tracing::Level::INFO,
            message: message.to_owned(),
            fields: Vec::new(),
        };
        throttle.has_ration(source) && throttle.admit(source, &line)
    }

    #[test]
    fn repeats_and_floods_are_counted_and_silence_nothing_else() {
        let mut throttle = Throttle::default();
        let repeats = (0..5000).filter(|_| written(&mut throttle, "dhcp", "same"));
        assert_eq!(repeats.count(), 3);
        assert!(written(&mut throttle, "dhcp", "other"));
        let flood = (0..5000).filter(|number| written(&mut throttle, "ipxe", &number.to_string()));
        assert_eq!(flood.count(), 2000);
        assert!(written(&mut throttle, "tftp", "sent"));

        let summaries = throttle.end_window().into_iter().map(|line| line.message);
        assert_eq!(
            Vec::from_iter(summaries),
            [
                "left out 4997 more like: same",
                "left out 3000 more like: 1999"
            ]
        );
        assert!(written(&mut throttle, "dhcp", "same") && written(&mut throttle, "ipxe", "new"));
        assert_eq!(throttle.end_window(), []);
    }
}
