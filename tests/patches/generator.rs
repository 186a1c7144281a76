//! Draws patches from the fields and values in `generator.txt`.

use std::collections::BTreeMap;

const CATALOGUE: &str = include_str!("../data/talos-patches/generator.txt");
const DELETE: &str = "{$patch: delete}";
const SINGLE_DOCUMENT_BASES: [&str; 4] = [
    "v1.3-controlplane",
    "v1.3-worker-no-disk",
    "v1.9-controlplane",
    "v1.9-worker",
];

#[derive(Clone)]
struct Field {
    /// `Kind` or `Kind[name]`, and empty for the main document.
    document: &'static str,
    path: &'static str,
    values: Vec<&'static str>,
}

/// The patches of one case. They share a few fields, so that they meet.
pub struct Generator {
    random: Random,
    fields: Vec<Field>,
    pub base: &'static str,
    /// talosctl refuses a JSON patch on a config with several documents.
    allows_json: bool,
}

impl Generator {
    pub fn new(seed: u64) -> Self {
        let mut random = Random(seed);
        let allows_json = random.below(3) > 0;
        let mut catalogue = catalogue();
        catalogue.retain(|field| field.document.is_empty() || !allows_json);
        // A field with many values has many rules, and comes up more often.
        let weighted: Vec<&Field> = (catalogue.iter())
            .flat_map(|field| std::iter::repeat_n(field, field.values.len()))
            .collect();
        let fields = (0..5).map(|_| (*random.pick(&weighted)).clone()).collect();
        let base = match allows_json {
            true => *random.pick(&SINGLE_DOCUMENT_BASES),
            false => *random.pick(&["v1.12-controlplane", "v1.12-worker"]),
        };
        Self {
            random,
            fields,
            base,
            allows_json,
        }
    }

    pub fn one_in(&mut self, times: usize) -> bool {
        self.random.below(times) == 0
    }

    /// `earlier` is the text of the patches that come before it.
    pub fn patch(&mut self, earlier: &str) -> String {
        if self.allows_json && self.one_in(2) {
            (0..=self.random.below(2))
                .map(|_| self.operation())
                .collect()
        } else {
            self.strategic(earlier)
        }
    }

    fn strategic(&mut self, earlier: &str) -> String {
        let mut documents: BTreeMap<&str, Vec<(&str, &str)>> = BTreeMap::new();
        for field in &self.fields {
            let value = match self.random.below(12) {
                0..=3 if !documents.is_empty() => continue,
                4 => DELETE,
                _ => *self.random.pick(&field.values),
            };
            // talosctl mishandles a deletion from a document that is absent.
            if value.contains("$patch") && !earlier.contains(&header(field.document)) {
                continue;
            }
            documents
                .entry(field.document)
                .or_default()
                .push((field.path, value));
        }
        if documents.is_empty() {
            return "machine: {}\n".to_owned();
        }
        let texts =
            (documents.iter()).map(|(document, fields)| header(document) + &nested(fields, 0));
        texts.collect::<Vec<_>>().join("---\n")
    }

    fn operation(&mut self) -> String {
        let field = self.random.pick(&self.fields);
        let (path, value) = (field.path, *self.random.pick(&field.values));
        let inner = value.get(1..value.len() - 1).unwrap_or_default();
        let (below, value) = match (self.random.below(2), value.chars().next()) {
            (0, Some('[')) => {
                let index = self
                    .random
                    .pick(&["-", "-", "0", "1", "-1", "-2", "01", "x"]);
                let is_one_item = inner.matches('{').count() == 1 && inner.ends_with('}');
                (
                    format!("/{index}"),
                    if is_one_item { inner } else { "item" },
                )
            }
            (0, Some('{')) => match inner.split_once(": ").filter(|_| !inner.contains(',')) {
                Some((key, value)) => (format!("/{}", key.replace('/', "~1")), value),
                None => (String::new(), value),
            },
            _ => (String::new(), value),
        };
        let name = *(self.random).pick(&[
            "add", "add", "add", "replace", "replace", "remove", "test", "copy", "move",
        ]);
        let argument = match name {
            "copy" | "move" => format!("from: /{path}{}", self.random.pick(&["", "/0", "/-1"])),
            // Outside a strategic patch, `$patch` is only an unknown field.
            _ if value.contains("$patch") => return self.operation(),
            "test" if matches!(value, "null" | "~") => return self.operation(),
            _ => format!("value: {value}"),
        };
        format!("- op: {name}\n  path: /{path}{below}\n  {argument}\n")
    }
}

fn header(document: &str) -> String {
    match document.trim_end_matches(']').split_once('[') {
        Some((kind, name)) => format!("{}name: {name}\n", header(kind)),
        None if document.is_empty() => String::new(),
        None => format!("apiVersion: v1alpha1\nkind: {document}\n"),
    }
}

/// Block YAML for values at paths. Of two that overlap, the first is written.
fn nested(members: &[(&str, &str)], indent: usize) -> String {
    let mut keys = Vec::new();
    let mut text = String::new();
    for (path, value) in members {
        let key = path.split('/').next().unwrap();
        if keys.contains(&key) {
            continue;
        }
        keys.push(key);
        let below: Vec<_> = (members.iter())
            .filter_map(|(path, value)| Some((path.strip_prefix(key)?.strip_prefix('/')?, *value)))
            .collect();
        text += &match *path == key {
            true => format!("{:indent$}{key}: {value}\n", ""),
            false => format!("{:indent$}{key}:\n{}", "", nested(&below, indent + 2)),
        };
    }
    text
}

fn catalogue() -> Vec<Field> {
    let mut fields: Vec<Field> = Vec::new();
    for line in CATALOGUE.lines().filter(|line| !line.starts_with('#')) {
        if let Some(value) = line.strip_prefix("  ") {
            fields.last_mut().unwrap().values.push(value);
            continue;
        }
        let extra = line
            .split_once('/')
            .filter(|_| line.starts_with(char::is_uppercase));
        let (document, path) = extra.unwrap_or(("", line));
        fields.push(Field {
            document,
            path,
            values: Vec::new(),
        });
    }
    fields
}

/// SplitMix64, so that a seed means the same case whatever the versions of our dependencies.
struct Random(u64);

impl Random {
    fn below(&mut self, end: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ (mixed >> 31)) % end as u64) as usize
    }

    fn pick<'a, T>(&mut self, choices: &'a [T]) -> &'a T {
        &choices[self.below(choices.len())]
    }
}
