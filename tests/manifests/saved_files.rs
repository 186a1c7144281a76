//! Files as people save them give the result of a clean file, or a message with the line.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::{User, assert_says, manifest};

const UUID: &str = "8f3c2a10-5b7e-11e8-9c2d-fa7ae01bbebc";
const PATCH: &str = "machine:\n  network:\n    hostname: zürich\n";
const CLEAN: &str = "\
apiVersion: metal.sidero.dev/v1alpha2
kind: Server
metadata:
  name: 8f3c2a10-5b7e-11e8-9c2d-fa7ae01bbebc
spec:
  accepted: true
  strategicPatches:
    - |
      machine:
        network:
          hostname: zürich
---
apiVersion: metal.sidero.dev/v1alpha2
kind: ServerClass
metadata:
  name: workers
spec:
  priority: 3
";

fn objects() -> [Value; 2] {
    let server = json!({"accepted": true, "strategicPatches": [PATCH]});
    [
        manifest("Server", UUID, server),
        manifest("ServerClass", "workers", json!({"priority": 3})),
    ]
}

#[track_caller]
fn assert_holds_the_objects(user: &User, case: &str) {
    let stored = user.get("all");
    let stored = stored["items"].as_array().unwrap().iter().map(|object| {
        let [kind, name] = [&object["kind"], &object["metadata"]["name"]].map(Value::as_str);
        manifest(kind.unwrap(), name.unwrap(), object["spec"].clone())
    });
    assert_eq!(Vec::from_iter(stored), objects(), "{case}");
    let again = user.apply(CLEAN).success();
    assert_eq!(again.matches("unchanged").count(), 2, "{case}: {again}");
}

#[test]
fn each_spelling_gives_the_result_of_the_clean_file() {
    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects()});
    let [server, class] = objects();
    let exported = "metadata:\n  uid: a\n  resourceVersion: \"7\"\n  creationTimestamp: null\n  \
                    managedFields: [{fieldsV1: {\"f:spec\": {}}}]\n  finalizers: [a]\n";
    let texts = [
        ("clean", CLEAN.to_owned()),
        ("CRLF", CLEAN.replace('\n', "\r\n")),
        ("BOM", format!("\u{feff}{CLEAN}")),
        ("joined BOMs", CLEAN.replace("---\n", "---\n\u{feff}")),
        ("comments", CLEAN.replace("spec:", "# a: b\nspec: # c")),
        (
            "empty documents",
            format!("---\n# a\n---\n{CLEAN}---\n...\n---"),
        ),
        ("no last line break", CLEAN.trim_end().to_owned()),
        ("upper case", CLEAN.replace(UUID, &UUID.to_uppercase())),
        (
            "namespace",
            CLEAN.replace("metadata:", "metadata:\n  namespace: a"),
        ),
        ("v1alpha1", CLEAN.replace("v1alpha2", "v1alpha1")),
        ("YAML 1.1", CLEAN.replace("true", "yes")),
        ("given twice", format!("{CLEAN}---\n{CLEAN}")),
        (
            "export",
            CLEAN.replace("metadata:\n", exported) + "status: {later: 1}",
        ),
        ("JSON List", format!("{list:#}")),
        (
            "JSON with tabs",
            format!("{list:#}").replace("  \"", "\t\""),
        ),
        ("JSON array", list["items"].to_string()),
        ("JSON lines", format!("{server}\n{class}\n")),
        ("JSON from jq", format!("{server:#}\n{class:#}\n")),
    ];
    let utf16 = format!("\u{feff}{CLEAN}").replace('\n', "\r\n");
    let utf16 = (
        "UTF-16",
        utf16.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    );
    let files = texts.map(|(case, text)| (case, text.into_bytes()));
    for (case, bytes) in files.into_iter().chain([utf16]) {
        let user = User::embedded();
        user.folder.write("file", bytes);
        assert_eq!(user.run("apply -f file").stderr, "", "{case}");
        assert_holds_the_objects(&user, case);
    }
}

#[test]
fn a_folder_is_searched_and_other_kinds_are_skipped_with_a_note() {
    let user = User::embedded();
    let [server, class] = objects();
    fs::create_dir_all(user.folder.join("site/rack")).unwrap();
    symlink("..", user.folder.join("site/rack/loop")).unwrap();
    for (name, text) in [
        ("site/server.YML", &*server.to_string()),
        ("site/rack/class.json", &class.to_string()),
        ("site/web.yaml", "apiVersion: apps/v1\nkind: Deployment\n"),
        ("site/patch.yaml", PATCH),
        ("site/README.md", "# not: [YAML"),
        ("site/.server.yaml", "not: [YAML"),
    ] {
        user.folder.write(name, text);
    }
    assert_eq!(
        user.run("apply -f site").stderr,
        "site/patch.yaml:1: note: skipped: this is not a manifest, since it has no kind\n\
         site/web.yaml:1: note: skipped kinds that Ironwake does not keep: Deployment (apps/v1)\n"
    );
    assert_holds_the_objects(&user, "folder");
}

#[test]
fn each_mistake_is_named_with_its_line() {
    let deep = format!("priority: {}{}", "[".repeat(200), "]".repeat(200));
    let aliases =
        (1..12).map(|n| format!("\n  a{n}: &a{n} [{}]", format!("*a{},", n - 1).repeat(9)));
    let aliases = format!("a0: &a0 x{}", String::from_iter(aliases));
    let other = format!("3\n---\n{}", CLEAN.replace(": 3", ": 4"));
    for (old, new, line, hint) in [
        ("  accepted", "\taccepted", 6, "a tab cannot indent"),
        (
            "  priority: 3",
            "  priority: 3\n  priority: 4",
            19,
            "duplicate key",
        ),
        // Without its `---`, the second object must not replace the first.
        ("---\n", "", 12, "duplicate key"),
        // With one too many, a class would match every server.
        (
            "spec:\n  priority",
            "---\nspec:\n  priority",
            18,
            "has no kind",
        ),
        (
            "spec:\n  priority",
            "priority",
            17,
            "did you mean \"spec.priority\"",
        ),
        ("true", "\"true\"", 6, "without quotes"),
        ("workers", "Workers", 16, "lower-case"),
        (
            "ServerClass",
            "Serverclass",
            14,
            "did you mean \"ServerClass\"",
        ),
        ("    - |", "    -", 9, "put `|` before it"),
        ("v1alpha2", "v1alpha3", 1, "must be one of"),
        ("3\n", &other, 32, "with other content"),
        ("priority: 3", &deep, 18, "limit of 100 levels"),
        ("priority: 3", &aliases, 25, "aliases expand beyond"),
    ] {
        let user = User::embedded();
        let (before, after) = match old {
            "v1alpha2" => CLEAN.split_once(old).unwrap(),
            _ => CLEAN.rsplit_once(old).unwrap(),
        };
        let refusal = user.apply([before, new, after].concat()).failure();
        let first = refusal.lines().next().unwrap();
        assert_says(first, &format!("<stdin>:{line}: error: "));
        assert_says(first, hint);
        assert!(!user.folder.join("data").exists(), "{new}");
    }
}

#[test]
fn a_missing_or_empty_file_is_a_refusal() {
    let user = User::embedded();
    assert_says(&user.run("apply -f absent").failure(), "cannot read absent");
    assert_says(&user.apply("# nothing").failure(), "none of Ironwake's");
}
