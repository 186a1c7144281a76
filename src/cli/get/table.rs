//! The table of `ironwake get`, from the same printer columns that the CRDs give kubectl.

use ironwake_api::schema::{Column, columns};
use ironwake_api::{Key, Kind};
use ironwake_api::{Resource, Server};
use ironwake_plan::status::machine_summary;
use ironwake_text::redact_url;
use ironwake_text::redact_urls;
use ironwake_text::{age, list, one_line};
use jiff::Timestamp;
use serde_json::Value;
use unicode_width::UnicodeWidthStr;

use crate::cli::selection::reference;

const GAP: usize = 3;
/// A longer list is cut short, unless the table is wide.
const LISTED: usize = 2;

pub struct Layout {
    pub is_wide: bool,
    pub has_headers: bool,
    pub shows_namespace: bool,
    pub shows_kind: bool,
    pub shows_labels: bool,
    pub now: Timestamp,
}

impl Layout {
    pub fn header(&self, kind: Kind) -> Vec<String> {
        let mut titles = self.cells(kind, "NAME".to_owned(), |column| column.name.to_uppercase());
        titles.extend(self.shows_labels.then(|| "LABELS".to_owned()));
        titles
    }

    pub fn row(&self, key: &Key, object: &Value) -> Vec<String> {
        let name = self.shows_kind.then(|| reference(key));
        let name = name.unwrap_or_else(|| key.name.clone());
        let foreseen = foreseen(key, object);
        let mut cells = self.cells(key.kind, name, |column| {
            self.cell(column, foreseen.as_ref().unwrap_or(object))
        });
        cells.extend(self.shows_labels.then(|| labels(object)));
        cells
    }

    fn cells(&self, kind: Kind, name: String, cell: impl Fn(&Column) -> String) -> Vec<String> {
        let namespace = (self.shows_namespace && kind.is_namespaced())
            .then(|| cell(&Column::new("Namespace", "string", ".metadata.namespace")));
        let shown = (columns(kind).into_iter()).filter(|column| self.is_wide || !column.is_wide);
        (namespace.into_iter().chain([name]))
            .chain(shown.map(|column| cell(&column)))
            .collect()
    }

    fn cell(&self, column: &Column, object: &Value) -> String {
        let shown = |text: &str| match column.url_path {
            Some(_) => redact_url(text),
            None => one_line(&redact_urls(text)),
        };
        let path = column.url_path.unwrap_or(column.json_path);
        let mut texts: Vec<String> = (select(object, path).into_iter())
            .filter(|value| !value.is_null() && *value != "")
            .map(|value| value.as_str().map_or_else(|| value.to_string(), shown))
            .collect();
        texts.dedup();
        match (column.r#type, texts.as_slice()) {
            ("boolean", []) => "false".to_owned(),
            (_, []) => "-".to_owned(),
            ("date", [time]) => (time.parse()).map_or_else(|_| time.clone(), |t| age(t, self.now)),
            _ if self.is_wide || texts.len() <= LISTED => list(texts),
            _ => format!("{} + {} more", list(&texts[..LISTED]), texts.len() - LISTED),
        }
    }
}

/// A Server that no controller has seen yet, with what its spec says of its machine.
fn foreseen(key: &Key, object: &Value) -> Option<Value> {
    let is_unseen = key.kind == Kind::Server && object["status"].is_null();
    let server = is_unseen.then(|| Server::from_json(object).ok())??;
    let mut object = object.clone();
    object["status"] = serde_json::json!(machine_summary(&server, None));
    object["status"]["hostname"] = server.spec.hostname.into();
    Some(object)
}

fn labels(object: &Value) -> String {
    let all = object["metadata"]["labels"]
        .as_object()
        .into_iter()
        .flatten();
    let mut pairs = Vec::from_iter(
        all.map(|(key, value)| format!("{key}={}", value.as_str().unwrap_or_default())),
    );
    pairs.sort();
    Some(one_line(&pairs.join(",")))
        .filter(|it| !it.is_empty())
        .unwrap_or("-".to_owned())
}

/// The JSONPath that our columns use: fields, and `[?(@.type=="X")]`. A list gives its items.
fn select<'a>(value: &'a Value, path: &str) -> Vec<&'a Value> {
    let items = value.as_array().into_iter().flatten();
    if let Some(filter) = path.strip_prefix("[?(@.type==\"")
        && let Some((wanted, rest)) = filter.split_once("\")]")
    {
        let matching = items.filter(|item| item["type"] == wanted);
        return matching.flat_map(|item| select(item, rest)).collect();
    }
    let Some(path) = path.strip_prefix('.') else {
        return if value.is_array() {
            items.collect()
        } else {
            vec![value]
        };
    };
    let mut ends = path.match_indices(['.', '[']).map(|(end, _)| end);
    let end = ends.find(|end| !path[..*end].ends_with('\\'));
    let (field, rest) = path.split_at(end.unwrap_or(path.len()));
    select(&value[field.replace('\\', "")], rest)
}

pub fn aligned(rows: &[Vec<String>]) -> String {
    Widths(Vec::new()).align(rows)
}

/// Of each column so far. They only grow, so that rows which come later line up.
pub struct Widths(pub Vec<usize>);

impl Widths {
    pub fn align(&mut self, rows: &[Vec<String>]) -> String {
        for row in rows {
            self.0.resize(self.0.len().max(row.len()), 0);
            for (width, cell) in self.0.iter_mut().zip(row) {
                *width = cell.width().max(*width);
            }
        }
        let mut text = String::new();
        for row in rows {
            for (width, cell) in self.0.iter().zip(row) {
                text += cell;
                text += &" ".repeat(width + GAP - cell.width());
            }
            text.truncate(text.trim_end().len());
            text.push('\n');
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn columns_line_up_beside_wide_characters() {
        let rows = [["機器", "a"], ["node", "b"]].map(|row| row.map(String::from).to_vec());
        assert_eq!(aligned(&rows), "機器   a\nnode   b\n");
    }

    #[test]
    fn a_set_shows_its_columns_and_cannot_drive_the_terminal() {
        let layout = Layout {
            is_wide: false,
            has_headers: true,
            shows_namespace: true,
            shows_kind: false,
            shows_labels: false,
            now: "2026-01-01T03:00:00Z".parse().unwrap(),
        };
        let set = json!({
            "metadata": {"namespace": "lab", "creationTimestamp": "2026-01-01T00:00:00Z"},
            "spec": {"replicas": 3},
            "status": {"replicas": 0, "conditions": [
                {"type": "Other", "reason": "No"},
                {"type": "Ready", "reason": "None\n\u{1b}Free", "message": "for -o wide"},
            ]},
        });
        assert_eq!(
            aligned(&[
                layout.header(Kind::ServerSet),
                layout.row(&Kind::ServerSet.key("lab", "workers"), &set)
            ]),
            "NAMESPACE   NAME      DESIRED   CURRENT   READY   REASON       AGE\n\
             lab         workers   3         0         -       None  Free   3h\n"
        );
    }

    #[test]
    fn no_table_shows_the_credentials_or_query_of_a_url() {
        let layout = Layout {
            is_wide: true,
            has_headers: false,
            shows_namespace: false,
            shows_kind: false,
            shows_labels: false,
            now: Timestamp::UNIX_EPOCH,
        };
        let url = "https://me:secret@host/a?sig=secret";
        let object = json!({
            "spec": {
                "kernel": {"url": url},
                "initrd": {"url": url},
                "endpoint": url,
                "bmc": {"endpoint": "me:secret@host/a"},
            },
            "status": {"message": format!("see {url}")},
        });
        for (kind, urls) in [
            (Kind::Environment, 3),
            (Kind::Server, 2),
            (Kind::ProxmoxSite, 1),
        ] {
            let row = layout.row(&kind.named("x"), &object).join(" ");
            assert!(!row.contains("secret"), "{row}");
            assert_eq!(row.matches("host/a").count(), urls, "{row}");
        }
    }

    #[test]
    fn an_escaped_dot_is_part_of_a_field() {
        let object = json!({"labels": {"a.io/b": "c"}});
        assert_eq!(select(&object, r".labels.a\.io/b"), [&json!("c")]);
    }
}
