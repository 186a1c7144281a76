use std::collections::BTreeMap;

use clap::Command;

use super::{Program, tree};

/// A command and all below it, each with the words that call it.
pub fn commands(path: &str, command: &Command) -> Vec<(String, Command)> {
    let below = (command.get_subcommands())
        .filter(|inner| inner.get_name() != "help" && !inner.is_hide_set())
        .flat_map(|inner| commands(&format!("{path} {}", inner.get_name()), inner));
    let own = (path.to_owned(), command.clone());
    [own].into_iter().chain(below).collect()
}

pub fn examples(command: &Command) -> Vec<String> {
    let text = command.get_after_help().map(ToString::to_string);
    let text = text.unwrap_or_default();
    let lines = text.lines().skip(1).map(|line| line.trim().to_owned());
    lines.filter(|line| !line.is_empty()).collect()
}

/// The words that a shell would give to `ironwake`.
fn call_in(example: &str) -> Vec<String> {
    let mut is_quoted = false;
    let words = example.split(|letter| {
        is_quoted ^= "'\"".contains(letter);
        letter == ' ' && !is_quoted
    });
    words
        .filter(|word| !word.is_empty())
        .skip_while(|word| !word.ends_with("ironwake"))
        .take_while(|word| !word.starts_with(['|', '>', '<', '#', '&']))
        .map(|word| word.replace(['\'', '"', ')'], ""))
        .collect()
}

#[test]
fn the_tree_is_consistent() {
    tree(Program::Ironwake).debug_assert();
}

#[test]
fn every_command_has_examples_of_itself_and_each_parses() {
    for (path, command) in commands("ironwake", &tree(Program::Ironwake)) {
        let examples = examples(&command);
        assert!(
            examples.iter().any(|example| example.contains(&path)),
            "end the doc comment of `{path}` with `Examples:`, and give it verbatim_doc_comment"
        );
        for example in examples.iter().filter(|line| !line.starts_with('#')) {
            let call = call_in(example);
            assert!(!call.is_empty(), "{example} does not call ironwake");
            if let Err(error) = tree(Program::Ironwake).try_get_matches_from(call) {
                panic!("{example}\n{error}");
            }
        }
    }
}

#[test]
fn the_plugins_examples_are_the_plugins() {
    for (path, command) in commands("kubectl ironwake", &tree(Program::KubectlPlugin)) {
        let examples = examples(&command);
        assert!(examples.iter().any(|line| line.contains(&path)), "{path}");
    }
}

#[test]
fn every_flag_of_serve_has_a_variable_of_its_own() {
    let tree = tree(Program::Ironwake);
    let mut flags = BTreeMap::new();
    for flag in tree.find_subcommand("serve").unwrap().get_arguments() {
        let long = flag.get_long().unwrap();
        let variable = flag.get_env().unwrap_or_else(|| panic!("--{long}"));
        let variable = variable.to_str().unwrap();
        assert!(variable.starts_with("IRONWAKE_"), "{variable}");
        assert_eq!(flags.insert(variable, long), None, "{variable}");
        // Kubernetes sets these for a Service, to values that nothing tells from an operator's.
        assert!(!variable.contains("_SERVICE_"), "{variable}");
    }
    assert_eq!(flags["IRONWAKE_HTTP_PORT"], "http-port");
    assert_eq!(flags["IRONWAKE_INTERFACE"], "interface");
}

#[test]
fn an_empty_variable_is_passed_over_unless_it_names_the_store() {
    let tree = super::variables::adapt(tree(Program::Ironwake), &|_| Some("".into()));
    let is_read = |long: &str| {
        let mut flags = tree.find_subcommand("serve").unwrap().get_arguments();
        flags.any(|flag| flag.get_long() == Some(long) && flag.get_env().is_some())
    };
    assert!(is_read("kubeconfig") && is_read("context"));
    assert!(!is_read("http-port"));
}
