//! The manual's manifests, commands and links. `docs/contributing.md` says how to mark a block.

mod page;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use ironwake_lab::{repository, run};
use serde_json::{Value, json};

use crate::{BINARY, CLUSTER, User, server_set};
use page::{Block, Page};

const OUR_GROUPS: [&str; 3] = [
    "metal.sidero.dev",
    "ironwake.dev",
    "infrastructure.cluster.x-k8s.io",
];

#[test]
fn every_manifest_is_accepted_by_both_stores() {
    let mut faults = Vec::new();
    let mut kinds = BTreeSet::new();
    for block in page::all().iter().flat_map(|page| &page.blocks) {
        for mut object in objects(block) {
            object["metadata"]["namespace"] = "default".into();
            kinds.insert(object["kind"].as_str().unwrap().to_owned());
            let text = object.to_string();
            let create = "create --dry-run=server --validate=strict -f -".split(' ');
            let answers = [
                CLUSTER.kubectl_with_stdin(create, &text),
                User::embedded().run_with_stdin("apply -f -", &text),
            ];
            // Cluster API's kinds are written with kubectl alone.
            let judges = if text.contains(r#""kind":"Metal"#) {
                1
            } else {
                2
            };
            let refusals = (answers.into_iter().take(judges)).filter_map(|a| a.into_result().err());
            // A page has the reader make a cluster's Secret with a command.
            let refusals =
                refusals.filter(|why| !why.contains("create it from the cluster's secrets.yaml"));
            faults.extend(refusals.map(|why| format!("{}: {why}", block.place)));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    for kind in [
        "Server",
        "ServerClass",
        "ServerSet",
        "TalosCluster",
        "Secret",
    ] {
        assert!(kinds.contains(kind), "no {kind} was found in the manual");
    }
}

/// Those of Ironwake's kinds, and Secrets.
fn objects(block: &Block) -> Vec<Value> {
    let words: Vec<&str> = block.info.split(' ').collect();
    let documents = match words[..] {
        ["yaml", "other"] => return Vec::new(),
        ["yaml", kind] => return parse(block, &block.text, |part| completed(kind, part)),
        ["yaml"] => parse(block, &block.text, |object| {
            let hint = "after ```yaml, name the kind that this is a part of, or write other";
            assert!(object["kind"].is_string(), "{}: {hint}", block.place);
            object
        }),
        _ => (here_documents(&block.text).iter())
            .flat_map(|text| parse(block, text, |object| object))
            .collect(),
    };
    let is_ours = |object: &Value| {
        let version = object["apiVersion"].as_str().unwrap_or_default();
        object["kind"] == "Secret" || OUR_GROUPS.iter().any(|group| version.starts_with(group))
    };
    documents.into_iter().filter(is_ours).collect()
}

fn parse(block: &Block, text: &str, each: impl Fn(Value) -> Value) -> Vec<Value> {
    let lines = text.lines().map(|line| match line.split_once("$(") {
        // What the shell would put there, as text that is also base64.
        Some((before, _)) if block.info == "sh" => format!("{before}dGV4dA==\n"),
        _ => line.replace("SCHEMATIC_ID", &"a".repeat(64)) + "\n",
    });
    let text: String = lines.collect();
    let documents = text.split("\n---\n").map(|document| {
        serde_saphyr::from_str(document).unwrap_or_else(|why| panic!("{}: {why}", block.place))
    });
    documents.map(each).collect()
}

/// Those that hold manifests.
fn here_documents(script: &str) -> Vec<&str> {
    let bodies = script.split("<<").skip(1).filter_map(|tail| {
        let (head, rest) = tail.split_once('\n')?;
        let end = head.split_whitespace().next()?.trim_matches(['\'', '"']);
        Some(rest.split_once(&format!("\n{end}\n"))?.0)
    });
    bodies.filter(|body| body.contains("apiVersion:")).collect()
}

/// The smallest valid object of a kind, with `part` merged in.
fn completed(kind: &str, part: Value) -> Value {
    let (version, spec) = match kind {
        "ServerSet" => ("ironwake.dev/v1alpha1", server_set("part")["spec"].take()),
        "TalosCluster" => ("ironwake.dev/v1alpha1", json!({})),
        "MetalMachine" | "MetalCluster" => ("infrastructure.cluster.x-k8s.io/v1alpha3", json!({})),
        _ if kind.starts_with("Proxmox") => ("ironwake.dev/v1alpha1", json!({})),
        _ => ("metal.sidero.dev/v1alpha2", json!({})),
    };
    let name = "4c4c4544-0042-3510-8052-b4c04f4d3232";
    let mut whole =
        json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec});
    json_patch::merge(&mut whole, &part);
    whole
}

#[test]
fn every_command_and_flag_exists() {
    let mut helps = BTreeMap::new();
    let mut faults = Vec::new();
    for page in page::all() {
        for call in calls(&page) {
            let mut words = call.split_whitespace();
            let command = words.next().unwrap_or_default().to_owned();
            let help = helps.entry(command.clone()).or_insert_with(|| {
                let mut call = User::embedded().command(BINARY);
                run(call.current_dir("/").args([&command, "--help"])).into_result()
            });
            let flags = words.filter(|word| word.starts_with("--") && word.len() > 2);
            let mut names = flags.map(|flag| flag.split(['=', ']', ',']).next().unwrap());
            let unknown = match help {
                Ok(help) => {
                    names.find(|name| !help.split([' ', '\n', '[', '=']).any(|w| w == *name))
                }
                Err(_) => Some(&*command),
            };
            faults
                .extend(unknown.map(|word| format!("{}: {word} in `{call}`", page.path.display())));
        }
    }
    assert!(faults.is_empty(), "unknown:\n{}", faults.join("\n"));
    assert!(
        helps.len() > 10,
        "too few commands were found: {:?}",
        helps.keys()
    );
}

/// What follows `ironwake` in shell blocks and in code spans, up to the end of that command.
fn calls(page: &Page) -> Vec<String> {
    let scripts = (page.blocks.iter()).filter(|block| matches!(&*block.info, "sh" | "console"));
    let scripts: String = scripts
        .map(|block| block.text.replace("\\\n", " "))
        .collect();
    let spans = (page.prose.iter()).flat_map(|(_, line)| line.split('`').skip(1).step_by(2));
    let calls = scripts.lines().chain(spans).filter_map(|line| {
        let line = line
            .trim_start_matches([' ', '$'])
            .trim_start_matches("sudo ");
        let call = line
            .trim_start_matches("kubectl ")
            .strip_prefix("ironwake ")?;
        call.split(['|', '#', '&', ';', '<', '>', '$']).next()
    });
    let is_named = |call: &&str| call.starts_with(|first: char| first.is_ascii_lowercase());
    calls.filter(is_named).map(str::to_owned).collect()
}

#[test]
fn every_link_leads_somewhere() {
    let mut faults = Vec::new();
    for page in page::all() {
        for (line, target) in page.links() {
            let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
            let path = match file {
                "" => page.path.clone(),
                _ => page.path.with_file_name(file),
            };
            let is_found = repository().join(&path).exists()
                && (anchor.is_empty() || Page::read(&path).anchors().iter().any(|a| a == anchor));
            if !is_found {
                faults.push(format!("{}:{line}: {target}", page.path.display()));
            }
        }
    }
    assert!(faults.is_empty(), "broken:\n{}", faults.join("\n"));
}

#[test]
fn the_readme_lists_every_page() {
    let readme = Page::read(Path::new("README.md"));
    let listed: BTreeSet<&Path> = readme.links().map(|(_, to)| Path::new(to)).collect();
    let pages = page::all();
    let missing: Vec<_> = (pages.iter().map(|page| &*page.path))
        .filter(|path| path.starts_with("docs") && !listed.contains(path))
        .collect();
    assert!(missing.is_empty(), "{missing:?}");
}
