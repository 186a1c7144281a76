//! Writes `docs/reference/` from the tree of commands and from the CRDs, and checks it for drift.

use std::fmt::Write;

use clap::{Arg, ArgAction, Command};
use ironwake_api::schema;
use ironwake_text::list;
use serde_json::Value;

use super::tests::{commands, examples};
use super::{Program, tree};

const UPDATE: &str = "IRONWAKE_REGENERATE=1 cargo test --lib checked_in";
/// Most commands have these flags, so they are described once.
const STORE: &str = "Store";

#[test]
fn the_checked_in_references_are_the_generated_ones() {
    for (name, page) in [("commands", command_page()), ("resources", resource_page())] {
        let file = ironwake_lab::repository().join(format!("docs/reference/{name}.md"));
        let wanted = format!("<!-- Generated. To update: {UPDATE} -->\n\n{page}");
        if std::env::var_os("IRONWAKE_REGENERATE").is_some() {
            std::fs::write(&file, &wanted).unwrap();
        }
        let found = std::fs::read_to_string(&file).unwrap_or_default();
        assert!(found == wanted, "{} is stale: {UPDATE}", file.display());
    }
}

fn command_page() -> String {
    let mut tree = tree(Program::Ironwake);
    tree.build();
    let all = &commands("ironwake", &tree)[1..];
    let mut page = "# Commands\n\n\
        [The command line](../command-line.md) has what holds for all of them.\n\n\
        | Command | Does |\n|---|---|\n"
        .to_owned();
    for (path, command) in all {
        let (name, about) = (&path["ironwake ".len()..], command.get_about().unwrap());
        let (anchor, about) = (name.replace(' ', "-"), cell(&about.to_string()));
        writeln!(page, "| [`{name}`](#{anchor}) | {about} |").unwrap();
    }
    page += "\n## Store flags\n\nThese choose [the store](../stores.md).\n";
    let apply = tree.find_subcommand("apply").unwrap();
    let store: Vec<&Arg> = (apply.get_arguments())
        .filter(|flag| flag.get_help_heading() == Some(STORE))
        .collect();
    page += &flag_table(&store);
    let serve = tree.find_subcommand("serve").unwrap();
    for (path, command) in all {
        let is_among = |flag: &Arg, others: &[&Arg]| {
            (others.iter()).any(|other| other.get_id() == flag.get_id())
        };
        let mut flags: Vec<&Arg> = (command.get_arguments())
            .filter(|flag| !flag.is_hide_set() && flag.get_id() != "help")
            .collect();
        let shared = [
            (
                Vec::from_iter(serve.get_arguments()),
                "the flags of [`serve`](#serve)",
            ),
            (store.clone(), "the [store flags](#store-flags)"),
        ];
        page += &introduction(&path["ironwake ".len()..], command);
        let own = Vec::from_iter(command.get_arguments());
        let taken = (shared
            .iter()
            .skip(usize::from(command.get_name() == "serve")))
        .find(|(others, _)| others.iter().all(|other| is_among(other, &own)));
        if let Some((others, words)) = taken {
            flags.retain(|flag| !is_among(flag, others));
            writeln!(page, "\nIt takes {words}.").unwrap();
        }
        page += &flags_by_heading(&flags);
    }
    page
}

fn introduction(name: &str, command: &Command) -> String {
    let about = command.get_long_about().unwrap().to_string();
    let (first, rest) = about.split_once('\n').unwrap_or((&about, ""));
    let about = format!("{}.\n{rest}", first.trim_end_matches('.'));
    let examples = examples(command).join("\n");
    format!(
        "\n## {name}\n\n{}\n\n```sh\n{examples}\n```\n",
        about.trim_end()
    )
}

fn flags_by_heading(flags: &[&Arg]) -> String {
    let mut headings = vec![None];
    for flag in flags {
        if !headings.contains(&flag.get_help_heading()) {
            headings.push(flag.get_help_heading());
        }
    }
    let section = |heading: Option<&str>| {
        let below = flags
            .iter()
            .filter(|flag| flag.get_help_heading() == heading);
        let title = heading.map(|heading| format!("\n### {heading}\n"));
        title.unwrap_or_default() + &flag_table(&Vec::from_iter(below.copied()))
    };
    headings.into_iter().map(section).collect()
}

fn flag_table(flags: &[&Arg]) -> String {
    if flags.is_empty() {
        return String::new();
    }
    let has_variables = flags.iter().any(|flag| flag.get_env().is_some());
    let mut table = match has_variables {
        true => "\n| Flag | Variable | Meaning | Default |\n|---|---|---|---|\n",
        false => "\n| Flag | Meaning | Default |\n|---|---|---|\n",
    }
    .to_owned();
    for flag in flags {
        let (meaning, default) = meaning_and_default(flag);
        let variable = flag.get_env().map(|name| format!("`{}`", name.display()));
        let mut cells = vec![format!("`{}`", spelling(flag))];
        cells.extend(has_variables.then(|| variable.unwrap_or_default()));
        cells.extend([cell(&meaning), cell(&default)]);
        writeln!(table, "| {} |", cells.join(" | ")).unwrap();
    }
    table
}

fn spelling(flag: &Arg) -> String {
    let names = flag.get_value_names().unwrap_or_default();
    let value = names.first().filter(|_| flag.get_action().takes_values());
    let value = value.map(ToString::to_string).unwrap_or_default();
    match (flag.get_short(), flag.get_long()) {
        (Some(short), Some(long)) => format!("-{short}, --{long} {value}"),
        (None, Some(long)) => format!("--{long} {value}"),
        (Some(short), None) => format!("-{short} {value}"),
        (None, None) if matches!(flag.get_action(), ArgAction::Append) => value + "…",
        (None, None) => value,
    }
    .trim_end()
    .to_owned()
}

fn meaning_and_default(flag: &Arg) -> (String, String) {
    let help = flag.get_help().map(ToString::to_string).unwrap_or_default();
    let (help, in_words) = help.split_once(" [default: ").unwrap_or((&help, ""));
    let choices = flag.get_possible_values();
    let choices = list(choices.iter().map(|one| format!("`{}`", one.get_name())));
    let meaning = match (help, choices.as_str()) {
        (_, "" | "`true`, `false`") => help.to_owned(),
        ("", _) => choices,
        _ => format!("{help}: {choices}"),
    };
    let is_shown = flag.get_action().takes_values() && !flag.is_hide_default_value_set();
    let default = match flag.get_default_values().first().filter(|_| is_shown) {
        Some(value) => format!("`{}`", value.display()),
        None => in_words.trim_end_matches(']').to_owned(),
    };
    (meaning, default)
}

fn resource_page() -> String {
    let mut index = "# Resources\n\n\
        Every field of every kind. `[]` marks the items of a list, and **bold** a field that its \
        parent must have.\n\n\
        | Kind | API version | Scope |\n|---|---|---|\n"
        .to_owned();
    let mut sections = String::new();
    let mut shapes = Shapes::default();
    for crd in schema::crds() {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let spec = &crd["spec"];
        let mut versions = spec["versions"].as_array().unwrap().iter();
        let stored = versions.find(|version| version["storage"] == true).unwrap();
        let (kind, root) = (
            text(&spec["names"]["kind"]),
            &stored["schema"]["openAPIV3Schema"],
        );
        let version = format!("{}/{}", text(&spec["group"]), text(&stored["name"]));
        let (anchor, scope) = (kind.to_lowercase(), text(&spec["scope"]));
        writeln!(index, "| [{kind}](#{anchor}) | `{version}` | {scope} |").unwrap();
        let about = text(&root["description"]);
        writeln!(sections, "\n## {kind}\n\n{about}\n").unwrap();
        sections += "| Field | Type | Meaning |\n|---|---|---|\n";
        for part in ["spec", "status"] {
            sections += &shapes.rows(&kind, part, &root["properties"][part]);
        }
    }
    index + &sections
}

/// The objects that have been described, by their fields, so that none is described twice.
#[derive(Default)]
struct Shapes(Vec<(Value, String)>);

impl Shapes {
    fn rows(&mut self, kind: &str, path: &str, object: &Value) -> String {
        let mut rows = String::new();
        for (name, field) in object["properties"].as_object().into_iter().flatten() {
            let path = format!("{path}.{name}");
            let (inner, inner_path) = match field["items"].is_object() {
                true => (&field["items"], format!("{path}[]")),
                false => (field, path.clone()),
            };
            let mut meaning = meaning(field, inner);
            let fields = &inner["properties"];
            let below = match self.0.iter().find(|(known, _)| known == fields) {
                Some((_, place)) => {
                    meaning += &format!(" Has the fields of {place}.");
                    String::new()
                }
                None if is_plain(fields) => {
                    let names = fields.as_object().unwrap().keys();
                    meaning += &format!(" Has {}.", list(names.map(|name| format!("`{name}`"))));
                    String::new()
                }
                None if fields.is_object() => {
                    let place = format!("[{kind}](#{})'s `{inner_path}`", kind.to_lowercase());
                    self.0.push((fields.clone(), place));
                    self.rows(kind, &inner_path, inner)
                }
                None => String::new(),
            };
            let mut required = object["required"].as_array().into_iter().flatten();
            let bold = if required.any(|one| one == name) {
                "**"
            } else {
                ""
            };
            let (r#type, meaning) = (type_of(field), cell(&meaning));
            write!(
                rows,
                "| {bold}`{path}`{bold} | {type} | {meaning} |\n{below}"
            )
            .unwrap();
        }
        rows
    }
}

/// Whether these are strings of which there is nothing to say but their names.
fn is_plain(fields: &Value) -> bool {
    let is_bare = |field: &Value| field["type"] == "string" && meaning(field, field).is_empty();
    (fields.as_object()).is_some_and(|fields| !fields.is_empty() && fields.values().all(is_bare))
}

fn meaning(field: &Value, inner: &Value) -> String {
    let code = |value: &Value| match value.as_str() {
        Some(text) if !text.is_empty() => format!("`{text}`"),
        _ => format!("`{value}`"),
    };
    let mut text = field["description"].as_str().unwrap_or_default().to_owned();
    if let Some(choices) = inner["enum"].as_array() {
        let choices = choices.iter().filter(|choice| !choice.is_null());
        text += &format!(" One of {}.", list(choices.map(code)));
    }
    if !field["default"].is_null() {
        text += &format!(" Default {}.", code(&field["default"]));
    }
    text
}

fn type_of(field: &Value) -> String {
    match field["type"].as_str() {
        Some("array") => format!("list of {}", type_of(&field["items"])),
        Some("object") if field["additionalProperties"].is_object() => {
            format!("map of {}", type_of(&field["additionalProperties"]))
        }
        Some(name) => name.to_owned(),
        None if field["x-kubernetes-int-or-string"] == true => "integer or string".to_owned(),
        None => "any".to_owned(),
    }
}

fn cell(text: &str) -> String {
    let words: Vec<&str> = text.split_whitespace().collect();
    words.join(" ").replace('|', "\\|")
}
