//! A short list of steps, in which repeats are counted instead of kept.

use std::borrow::Borrow;
use std::collections::HashSet;
use std::sync::Arc;

use ironwake_plan::history::{Entry, Step};
use ironwake_text::one_line;
use jiff::Timestamp;

/// More than two whole netboots.
pub const STEPS_KEPT: usize = 24;
/// The steps of one netboot, so that a boot loop folds too.
const LONGEST_CYCLE: usize = 11;
/// What comes later than this is a new try, and no repeat.
const REPEAT_WITHIN: Micros = 600 * SECOND;
const LONGEST_DETAIL: usize = 300;
/// Logs grow by this much, since doubling would waste megabytes on a large fleet.
const GROWTH: usize = 4;

/// Since the epoch. It is half the size of a `Timestamp`.
pub type Micros = i64;
pub const SECOND: Micros = 1_000_000;

pub fn timestamp(at: Micros) -> Timestamp {
    Timestamp::from_microsecond(at).unwrap_or_default()
}

/// A pointer of one word.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Text(Arc<String>);

impl Borrow<str> for Text {
    fn borrow(&self) -> &str {
        &self.0
    }
}

/// Keeps each detail once. Most are the same few file names and reasons.
#[derive(Default)]
pub struct Texts {
    known: HashSet<Text>,
    /// At this size, those that are no longer used are dropped.
    sweep_at: usize,
}

impl Texts {
    fn get(&mut self, text: &str) -> Text {
        if let Some(known) = self.known.get(text) {
            return known.clone();
        }
        if self.known.len() >= self.sweep_at {
            self.known.retain(|text| Arc::strong_count(&text.0) > 1);
            self.sweep_at = 2 * self.known.len() + 64;
        }
        let end = text.floor_char_boundary(LONGEST_DETAIL);
        let new = Text(Arc::new(one_line(&text[..end])));
        let shared = self.known.get::<Text>(&new).cloned().unwrap_or(new);
        self.known.insert(shared.clone());
        shared
    }

    #[cfg(test)]
    pub fn len(&self) -> usize {
        self.known.len()
    }
}

struct Mark {
    detail: Text,
    last: Micros,
    /// From the first repeat to the last, in milliseconds, which is enough for 49 days.
    span: u32,
    count: u16,
    step: Step,
}

impl Mark {
    fn first(&self) -> Micros {
        self.last - Micros::from(self.span) * 1000
    }

    /// The wording of some steps changes from one repeat to the next, and the latest is kept.
    fn is_like(&self, other: &Self) -> bool {
        let varies = matches!(
            self.step,
            Step::WaitScript | Step::ConfigRefused | Step::RegistrationRefused
        );
        self.step == other.step && (varies || self.detail == other.detail)
    }

    fn absorb(&mut self, later: Self) {
        let span = later.last.saturating_sub(self.first()).max(0) / 1000;
        *self = Self {
            span: u32::try_from(span).unwrap_or(u32::MAX),
            count: self.count.saturating_add(later.count),
            ..later
        };
    }
}

#[derive(Default)]
pub struct MachineLog(Vec<Mark>);

impl MachineLog {
    pub fn note(&mut self, texts: &mut Texts, at: Micros, step: Step, detail: &str) {
        let detail = texts.get(detail);
        self.0.retain(|old| !supersedes(step, &detail, old));
        self.push(Mark {
            detail,
            last: at,
            span: 0,
            count: 1,
            step,
        });
    }

    fn push(&mut self, mark: Mark) {
        if self.0.len() == self.0.capacity() {
            self.0.reserve_exact(GROWTH);
        }
        self.0.push(mark);
        self.fold();
        if self.0.len() > STEPS_KEPT {
            self.0.remove(0);
        }
    }

    /// Folds the last steps into those before them, if they say the same.
    fn fold(&mut self) {
        let length = self.0.len();
        let repeats = |cycle: &usize| {
            let (earlier, later) = self.0[length - 2 * cycle..].split_at(*cycle);
            earlier.iter().zip(later).all(|(old, new)| old.is_like(new))
                && later[0].first() - earlier[cycle - 1].last < REPEAT_WITHIN
        };
        let Some(cycle) = (1..=LONGEST_CYCLE.min(length / 2)).find(repeats) else {
            return;
        };
        for position in (length - 2 * cycle..length - cycle).rev() {
            if let Some(later) = self.0.pop() {
                self.0[position].absorb(later);
            }
        }
    }

    /// Takes in steps that turn out to be the same machine's.
    pub fn merge(&mut self, other: Self) {
        let mut all = std::mem::take(&mut self.0);
        all.extend(other.0);
        all.sort_by_key(|mark| mark.last);
        all.into_iter().for_each(|mark| self.push(mark));
    }

    pub fn last_at(&self) -> Micros {
        self.0.last().map_or(Micros::MIN, |mark| mark.last)
    }

    pub fn entries(&self) -> impl Iterator<Item = Entry> {
        self.0.iter().map(|mark| Entry {
            step: mark.step,
            detail: String::clone(&mark.detail.0),
            first: timestamp(mark.first()),
            last: timestamp(mark.last),
            count: mark.count.into(),
        })
    }
}

fn supersedes(step: Step, detail: &Text, old: &Mark) -> bool {
    match (old.step, step) {
        // How a transfer ended says all that its start did.
        (Step::LoaderAsked, Step::LoaderSent | Step::LoaderAborted)
        | (Step::KernelAsked, Step::KernelSent | Step::KernelAborted) => old.detail == *detail,
        // The client chooses these details, so it gets room for one.
        (Step::LoaderMissing | Step::KernelMissing | Step::Unsupported, _) => {
            old.step == step && old.detail != *detail
        }
        _ => false,
    }
}

#[cfg(test)]
#[test]
fn a_step_takes_three_words() {
    assert_eq!(size_of::<Mark>(), 24);
}
