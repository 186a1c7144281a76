//! What is known about each field: its type, and how it merges. The facts are in `fields.yaml`
//! and `documents.yaml`.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use ironwake_yaml::{self as yaml, Content, Node};
use ironwake_yaml::{Meaning, Scalar};

use super::duration;

pub struct Shape {
    pub kind: Kind,
    /// Zero is a value, and overrides.
    pub optional: bool,
    /// The section is there even when it is not written.
    pub implied: bool,
    /// Talos does not leave it out when it is empty.
    pub always: bool,
    /// It is replaced instead of merged.
    pub whole: bool,
    /// A list's items merge by the first of these keys that they have.
    pub keys: Vec<String>,
}

pub enum Kind {
    /// A field or a document that is not listed. It passes through.
    Unknown,
    /// A value in a free-form section.
    Any,
    Text,
    /// A scalar with a syntax of its own.
    Word,
    /// Text, or a list of text.
    Argument,
    Bool,
    Number(RangeInclusive<i128>),
    Duration,
    List(Box<Shape>),
    Map(Box<Shape>),
    Section(Vec<(String, Shape)>),
}

pub static UNKNOWN: Shape = Shape::of(Kind::Unknown);
static ANY: Shape = Shape::of(Kind::Any);
static TEXT: Shape = Shape::of(Kind::Text);

// Reading a table is a large part of a short `render`, and many configs have one document. A test
// makes sure that both files are sound.
static MAIN: LazyLock<Shape> = LazyLock::new(|| read_table(include_str!("fields.yaml")));
/// A section with a field for each other kind of document.
static DOCUMENTS: LazyLock<Shape> = LazyLock::new(|| read_table(include_str!("documents.yaml")));

fn read_table(text: &str) -> Shape {
    let table = yaml::parse(text).unwrap_or_default();
    Shape::of(table.first().map_or(Kind::Unknown, read_kind))
}

impl Shape {
    const fn of(kind: Kind) -> Self {
        Self {
            kind,
            optional: false,
            implied: false,
            always: false,
            whole: false,
            keys: Vec::new(),
        }
    }

    pub fn of_main_document() -> &'static Self {
        &MAIN
    }

    pub fn of_document(api_version: &str, kind: &str) -> &'static Self {
        match api_version {
            "v1alpha1" => DOCUMENTS.child(kind),
            _ => &UNKNOWN,
        }
    }

    pub fn of_other_documents() -> &'static Self {
        &DOCUMENTS
    }

    /// A section's fields.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let fields = match &self.kind {
            Kind::Section(fields) => fields.as_slice(),
            _ => &[],
        };
        fields.iter().map(|(name, _)| name.as_str())
    }

    pub fn child(&self, key: &str) -> &Self {
        match &self.kind {
            Kind::Section(fields) => (fields.iter())
                .find(|(name, _)| name == key)
                .map_or(&UNKNOWN, |(_, shape)| shape),
            Kind::Map(value) => value,
            Kind::Any => &ANY,
            _ => &UNKNOWN,
        }
    }

    pub fn item(&self) -> &Self {
        match &self.kind {
            Kind::List(item) => item,
            Kind::Argument => &TEXT,
            Kind::Any => &ANY,
            _ => &UNKNOWN,
        }
    }

    pub fn is_known(&self) -> bool {
        !matches!(self.kind, Kind::Unknown)
    }

    /// Whether its keys are data, as in a map of labels, and not the names of fields.
    pub fn has_open_keys(&self) -> bool {
        matches!(self.kind, Kind::Map(_) | Kind::Any)
    }
}

fn read_kind(node: &Node) -> Kind {
    let unsigned = |max: u64| Kind::Number(0..=max.into());
    match &node.content {
        Content::Scalar(word) => match word.text() {
            "text" => Kind::Text,
            "word" => Kind::Word,
            "argument" => Kind::Argument,
            "bool" => Kind::Bool,
            "duration" => Kind::Duration,
            "free" => Kind::Map(Box::new(Shape::of(Kind::Any))),
            "int" => Kind::Number(i64::MIN.into()..=i64::MAX.into()),
            "u8" => unsigned(u8::MAX.into()),
            "u16" => unsigned(u16::MAX.into()),
            "u32" => unsigned(u32::MAX.into()),
            "u64" => unsigned(u64::MAX),
            _ => Kind::Unknown,
        },
        Content::List(items) => {
            let item = items.first().map_or(Kind::Unknown, read_kind);
            Kind::List(Box::new(Shape::of(item)))
        }
        Content::Map(entries) => {
            let mut fields: Vec<_> = entries.iter().map(read_field).collect();
            match fields.pop_if(|(name, _)| name == "any") {
                Some((_, value)) => Kind::Map(Box::new(value)),
                None => Kind::Section(fields),
            }
        }
    }
}

fn read_field(entry: &yaml::Entry) -> (String, Shape) {
    let mut words = entry.key.text().split(' ');
    let name = words.next().unwrap_or_default().to_owned();
    let mut shape = Shape::of(read_kind(&entry.value));
    for word in words {
        match (word, &mut shape.kind) {
            ("optional", _) => shape.optional = true,
            ("implied", _) => shape.implied = true,
            ("always", _) => shape.always = true,
            ("whole", Kind::List(item)) if !shape.keys.is_empty() => item.whole = true,
            ("whole", _) => shape.whole = true,
            _ => match word.strip_prefix("by=") {
                Some(key) => shape.keys.push(key.to_owned()),
                None => shape.kind = Kind::Unknown,
            },
        }
    }
    (name, shape)
}

/// Whether a known field has a value that Talos cannot tell from none.
pub fn is_zero(shape: &Shape, scalar: &Scalar) -> bool {
    match shape.kind {
        _ if shape.optional => false,
        Kind::Text | Kind::Word | Kind::Argument => scalar.text().is_empty(),
        Kind::Number(_) => scalar.meaning() == Meaning::Integer(0),
        Kind::Duration => duration::nanoseconds(scalar.text()) == Some(0),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_sound(name: &str, shape: &Shape) {
        assert!(shape.is_known(), "{name} has an unknown type or word");
        for key in &shape.keys {
            assert!(shape.item().child(key).is_known(), "{name} has no {key}");
        }
        match &shape.kind {
            Kind::List(inner) | Kind::Map(inner) => assert_sound(name, inner),
            Kind::Section(fields) => fields.iter().for_each(|(key, it)| assert_sound(key, it)),
            _ => {}
        }
    }

    #[test]
    fn the_table_of_fields_is_sound() {
        assert_sound("fields.yaml", &MAIN);
        assert_sound("documents.yaml", &DOCUMENTS);
        assert!(Shape::of_document("v1alpha1", "LinkConfig").is_known());
        assert!(!Shape::of_document("v2", "LinkConfig").is_known());
    }
}
