//! Builds trees from the parser's events, without recursion and within fixed limits.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ironwake_text::one_line;
use serde_saphyr::granit_parser::{Event, Options, Parser, ScalarStyle, StructureStyle, Tag};

use super::{Content, Entry, Error, Node, Position, Scalar, mistakes};
use crate::mistakes::{MAX_DEPTH, too_deep};
use crate::position::{end_of, position};

/// The largest text.
pub const MAX_BYTES: usize = 256 << 20;
/// Keys count as values.
const MAX_VALUES: usize = 20_000_000;
/// What all aliases of one text may stand for.
const MAX_ALIASED_VALUES: usize = 2_000_000;
const MAX_ALIASED_BYTES: usize = 64 << 20;

const START: Position = Position { line: 1, column: 1 };

/// The documents of a text, without the empty ones.
pub fn parse(text: &str) -> Result<Vec<Node>, Error> {
    check_size(text.len())?;
    // The parser would take it for the end, and drop the rest in silence.
    if let Some((before, _)) = text.split_once('\0') {
        return Err(end_of(before).error("a zero byte is not text; save the file as UTF-8"));
    }
    let mut options = Options::default();
    options.emit_comments = false;
    options.block_scalar_eof_without_line_feed = true;

    let mut builder = Builder::default();
    for event in Parser::new_from_str_with_options(text, options) {
        let (event, span) = event.map_err(|error| mistakes::explain(&error, text))?;
        if !builder.open.last().is_some_and(|open| open.is_in_brackets) {
            mistakes::check_indent(&event, &span.start, text)?;
        }
        builder.handle(event, position(&span.start))?;
    }
    Ok(builder.documents)
}

pub(super) fn check_size(bytes: usize) -> Result<(), Error> {
    if bytes > MAX_BYTES {
        let limit = MAX_BYTES >> 20;
        return Err(START.error(format!("larger than the limit of {limit} MiB; split it")));
    }
    Ok(())
}

/// How much a value holds once its aliases are expanded.
#[derive(Clone, Copy, Default)]
struct Extent {
    values: usize,
    bytes: usize,
    depth: usize,
}

impl Extent {
    fn add(&mut self, other: Self) {
        self.values += other.values;
        self.bytes += other.bytes;
        self.depth = self.depth.max(other.depth);
    }
}

/// A map or list whose end has not been read. A map's children are keys and values in turn.
struct Open {
    position: Position,
    anchor: usize,
    is_in_brackets: bool,
    children: Vec<Node>,
    extent: Extent,
}

#[derive(Default)]
struct Builder {
    documents: Vec<Node>,
    open: Vec<Open>,
    anchors: HashMap<usize, (Node, Extent)>,
    values: usize,
    aliased: Extent,
}

impl Builder {
    fn handle(&mut self, event: Event<'_>, position: Position) -> Result<(), Error> {
        match event {
            Event::Scalar {
                value,
                style,
                anchor_id,
                tag,
                ..
            } => {
                let content = Content::Scalar(scalar(&value, style, tag.as_deref(), position)?);
                let extent = Extent {
                    values: 1,
                    bytes: value.len(),
                    depth: 0,
                };
                self.add(Node { content, position }, extent, anchor_id)
            }
            Event::SequenceStart {
                anchor_id, style, ..
            }
            | Event::MappingStart {
                anchor_id, style, ..
            } => {
                self.check_depth(1, position)?;
                self.open.push(Open {
                    position,
                    anchor: anchor_id,
                    is_in_brackets: matches!(style, StructureStyle::Flow),
                    children: Vec::new(),
                    extent: Extent::default(),
                });
                Ok(())
            }
            Event::SequenceEnd { .. } => self.close(|items| Ok(Content::List(Arc::new(items)))),
            Event::MappingEnd { .. } => self.close(map),
            Event::Alias { anchor_id, .. } => self.alias(anchor_id, position),
            _ => Ok(()),
        }
    }

    fn close(&mut self, build: fn(Vec<Node>) -> Result<Content, Error>) -> Result<(), Error> {
        let Some(mut open) = self.open.pop() else {
            return Ok(());
        };
        open.extent.values += 1;
        open.extent.depth += 1;
        let node = Node {
            content: build(open.children)?,
            position: open.position,
        };
        self.add(node, open.extent, open.anchor)
    }

    fn alias(&mut self, anchor: usize, position: Position) -> Result<(), Error> {
        let Some((node, extent)) = self.anchors.get(&anchor).cloned() else {
            return Err(position.error("this alias is inside the value that it stands for"));
        };
        self.check_depth(extent.depth, position)?;
        self.aliased.add(extent);
        if self.aliased.values > MAX_ALIASED_VALUES || self.aliased.bytes > MAX_ALIASED_BYTES {
            return Err(position.error(format!(
                "aliases expand beyond the limit of {MAX_ALIASED_VALUES} values or {} MiB",
                MAX_ALIASED_BYTES >> 20
            )));
        }
        self.add(Node { position, ..node }, extent, 0)
    }

    fn add(&mut self, node: Node, extent: Extent, anchor: usize) -> Result<(), Error> {
        self.values += 1;
        if self.values > MAX_VALUES {
            let message = format!("more than the limit of {MAX_VALUES} values; split the file");
            return Err(node.position.error(message));
        }
        if anchor != 0 {
            self.anchors.insert(anchor, (node.clone(), extent));
        }
        match self.open.last_mut() {
            Some(parent) => {
                parent.extent.add(extent);
                parent.children.push(node);
            }
            None if node.is_null() => {}
            None => self.documents.push(node),
        }
        Ok(())
    }

    fn check_depth(&self, more: usize, position: Position) -> Result<(), Error> {
        if self.open.len() + more > MAX_DEPTH {
            return Err(position.error(too_deep()));
        }
        Ok(())
    }
}

fn scalar(
    text: &str,
    style: ScalarStyle,
    tag: Option<&Tag>,
    at: Position,
) -> Result<Scalar, Error> {
    let Some(tag) = tag else {
        return Ok(match style {
            ScalarStyle::Plain { .. } => Scalar::plain(text),
            _ => Scalar::quoted(text),
        });
    };
    match tag.suffix_in_namespace("tag:yaml.org,2002:").as_deref() {
        Some("int" | "float" | "bool" | "null" | "merge") => Ok(Scalar::plain(text)),
        Some("binary") => STANDARD
            .decode(text.replace(char::is_whitespace, ""))
            .ok()
            .and_then(|bytes| String::from_utf8(bytes).ok())
            .map(|text| Scalar::quoted(&text))
            .ok_or_else(|| at.error("a !!binary value must be UTF-8 text in base64")),
        _ => Ok(Scalar::quoted(text)),
    }
}

fn map(children: Vec<Node>) -> Result<Content, Error> {
    let mut entries = Vec::with_capacity(children.len() / 2);
    let mut children = children.into_iter();
    while let (Some(Node { content, position }), Some(value)) = (children.next(), children.next()) {
        let Content::Scalar(key) = content else {
            return Err(position.error("a key cannot be a map or a list; is this a template?"));
        };
        entries.push(Entry {
            key,
            value,
            position,
        });
    }
    check_unique(&entries)?;
    if entries.iter().any(is_merge) {
        entries = merged(&entries)?;
    }
    Ok(Content::Map(Arc::new(entries)))
}

fn check_unique(entries: &[Entry]) -> Result<(), Error> {
    let mut lines = HashMap::with_capacity(entries.len());
    for entry in entries {
        if let Some(first) = lines.insert(entry.key.text(), entry.position.line) {
            let key: String = one_line(entry.key.text()).chars().take(80).collect();
            return Err(entry.position.error(format!(
                "duplicate key `{key}`, first given on line {first}; keep only one"
            )));
        }
    }
    Ok(())
}

fn is_merge(entry: &Entry) -> bool {
    entry.key.is_plain() && entry.key.text() == "<<"
}

/// A map's own keys outrank merged ones, and an earlier source outranks a later one.
fn merged(entries: &[Entry]) -> Result<Vec<Entry>, Error> {
    let mut taken: HashSet<&str> = entries.iter().map(|entry| entry.key.text()).collect();
    let mut result = Vec::new();
    for entry in entries {
        if !is_merge(entry) {
            result.push(entry.clone());
            continue;
        }
        let sources = match &entry.value.content {
            Content::List(items) => items.as_slice(),
            _ => std::slice::from_ref(&entry.value),
        };
        for source in sources {
            let Content::Map(offered) = &source.content else {
                return Err(source.position.error("`<<` needs a map or a list of maps"));
            };
            let new = offered.iter().filter(|it| taken.insert(it.key.text()));
            result.extend(new.cloned());
        }
    }
    Ok(result)
}
