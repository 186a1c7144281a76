//! Who wrote each field of a config, what that replaced, and where two classes disagree.

use ironwake_talos::{Field, InstallPart, Shown, Write};
use serde::Serialize;

use super::error::Conflict;
use super::stack::Stack;
use super::{Origin, RenderError, Source};

/// A field that a layer set and no later one replaced. Values print with secrets redacted.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    pub field: Field,
    pub layer: Source,
    /// `None` if the field was removed.
    pub value: Option<Shown>,
    /// The value holds items that were added to a list.
    pub appends: bool,
    /// Other values that the field had, the latest first.
    pub overrode: Vec<Overridden>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Overridden {
    pub layer: Source,
    pub value: Shown,
}

struct Entry {
    /// The layer's position, or `None` for a claim's patches and for what comes after all others.
    position: Option<usize>,
    at: Origin,
    write: Write,
}

/// Every write to a config, in order.
#[derive(Default)]
pub struct History(Vec<Entry>);

impl History {
    pub fn record(&mut self, position: Option<usize>, at: &Origin, writes: Vec<Write>) {
        // Ironwake pins a disk by writing it again, which must not hide who named it.
        let is_news = |write: &Write| at.source != Source::Ironwake || write.old != write.new;
        self.0
            .extend(writes.into_iter().filter(is_news).map(|write| Entry {
                position,
                at: at.clone(),
                write,
            }));
    }

    /// Who last wrote to `field`, if a layer did.
    pub fn author(&self, field: &Field) -> Option<&Origin> {
        let touches = |entry: &&Entry| entry.write.field.contains(field);
        self.0.iter().rfind(touches).map(|entry| &entry.at)
    }

    /// The layer that last wrote to the first of `fields` that any layer wrote to. Ironwake counts
    /// only where it wrote the very first, since it adds to sections that others made.
    pub fn culprit(&self, fields: &[Field]) -> Option<&Origin> {
        let mut found = fields.iter().filter_map(|field| {
            self.0.iter().rfind(|entry| match entry.at.source {
                Source::Ironwake => {
                    fields.first() == Some(&entry.write.field) && entry.write.old.is_none()
                }
                _ => entry.write.touches(field),
            })
        });
        found.next().map(|entry| &entry.at)
    }

    /// The layer that last named the installer image, if one did.
    pub fn installer_author(&self) -> Option<&Origin> {
        let last = self.0.iter().rfind(|entry| entry.write.names_installer());
        last.map(|entry| &entry.at)
    }

    pub fn changes(&self) -> Vec<Change> {
        let mut changes: Vec<Change> = (self.0.iter().enumerate())
            .filter(|(index, entry)| self.overriders(*index).next().is_none() && entry.has_effect())
            .map(|(index, entry)| Change {
                field: entry.write.field.clone(),
                layer: entry.at.source.clone(),
                value: entry.write.new.clone(),
                appends: entry.write.appends,
                overrode: self.replaced_by(index),
            })
            .collect();
        changes.sort_by(|left, right| left.field.cmp(&right.field));
        changes
    }

    fn overriders(&self, index: usize) -> impl Iterator<Item = &Entry> {
        let earlier = &self.0[index].write;
        (self.0[index + 1..].iter()).filter(move |later| later.write.overrides(earlier))
    }

    fn replaced_by(&self, index: usize) -> Vec<Overridden> {
        let last = &self.0[index].write;
        if last.appends {
            return Vec::new();
        }
        let earlier: Vec<&Entry> = (self.0[..index].iter())
            .filter(|entry| entry.write.field == last.field)
            .collect();
        let in_base = &earlier.first().map_or(last, |first| &first.write).old;
        (earlier.iter().rev())
            .map(|entry| (&entry.at.source, &entry.write.new))
            .chain([(&Source::Base, in_base)])
            .filter(|(_, value)| **value != last.new)
            .filter_map(|(layer, value)| {
                Some(Overridden {
                    layer: layer.clone(),
                    value: value.clone()?,
                })
            })
            .collect()
    }

    /// Each field to which two rival classes give different values that nothing later replaces.
    /// Which device to install to is settled apart, since one disk has many names.
    pub fn conflicts(&self, stack: &Stack) -> Vec<RenderError> {
        let are_rivals = |earlier: &Entry, later: &Entry| {
            (earlier.position.zip(later.position))
                .is_some_and(|(earlier, later)| stack.are_rivals(earlier, later))
        };
        // What Ironwake adds builds on the classes' values, and so settles nothing between them.
        let stands = |index: usize| {
            (self.overriders(index)).all(|later| {
                later.at.source == Source::Ironwake || are_rivals(&self.0[index], later)
            })
        };
        let names_device = |entry: &Entry| entry.write.install_part() == Some(InstallPart::Device);
        let mut found = Vec::new();
        for (first, earlier) in self.0.iter().enumerate() {
            let rival = self
                .0
                .iter()
                .enumerate()
                .skip(first + 1)
                .find(|(second, later)| {
                    later.position != earlier.position
                        && later.write.conflicts_with(&earlier.write)
                        && are_rivals(earlier, later)
                        && !(names_device(earlier) && names_device(later))
                        && stands(first)
                        && stands(*second)
                });
            if let Some((_, later)) = rival {
                let sides = [earlier, later].map(|entry| (entry.at.clone(), entry.describe()));
                found.push(Conflict::error(&earlier.write.field, sides));
            }
        }
        found
    }
}

impl Entry {
    fn has_effect(&self) -> bool {
        self.write.old.is_some() || self.write.new.is_some()
    }

    fn describe(&self) -> String {
        (self.write.new.as_ref()).map_or_else(|| "no value".to_owned(), Shown::to_string)
    }
}
