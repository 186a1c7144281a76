//! What holds for all commands: names of Servers, variables, output and completions.

use std::net::TcpStream;

use ironwake_lab::free_port;
use ironwake_lab::start_serve;

use super::*;

const MAC: &str = "52:54:00:12:34:56";

fn with_servers() -> User {
    let user = User::new();
    let nics = json!({"network": {"interfaces": [{"mac": MAC}]}});
    let claim = json!({"namespace": "default", "name": "claim"});
    user.apply(&[
        object(
            "Server",
            &uuid("aa11"),
            json!({"hostname": "rack-1", "hardware": nics}),
        ),
        object("Server", &uuid("aa22"), json!({"hostname": "rack-2"})),
        object(
            "ServerBinding",
            &uuid("aa11"),
            json!({"hostname": "node-1", "metalMachineRef": claim}),
        ),
    ]);
    user
}

#[test]
fn every_command_takes_each_name_of_a_server_and_lists_those_that_a_word_fits() {
    let user = with_servers();
    for command in [
        "get server",
        "explain",
        "render",
        "logs",
        "power status",
        "accept",
        "wipe",
        "release",
        "reprovision",
        "adopt",
        "unprotect",
    ] {
        for name in ["AA1", "rack-1", "node-1", MAC, "52-54-00-12-34-56"] {
            // Some refuse this server, and say which it is.
            let output = user.run(&format!("{command} {name}"));
            assert_says(&(output.stdout + &output.stderr), &uuid("aa11"));
        }
        let refusal = user.run(&format!("{command} aa")).failure();
        assert_says(
            &refusal,
            &format!("{} (node-1), {} (rack-2)", uuid("aa11"), uuid("aa22")),
        );
    }
}

#[test]
fn delete_takes_a_short_name_only_where_it_is_surely_meant() {
    let user = with_servers();
    assert_says(&user.run("delete server aa").failure(), "could be any of");
    assert_eq!(
        user.run("delete server aa2 --ignore-not-found").success(),
        ""
    );
    let shown = user.on_terminal("ironwake delete server rack-2", "n\n");
    assert_says(&shown, &format!("Delete Server {}?", uuid("aa22")));
    assert_says(&user.run("delete server aa2").failure(), &uuid("aa22"));
    let shown = user.on_terminal("ironwake delete server aa2 --yes", "");
    assert_says(&shown, "nothing was changed");
    let shown = user.on_terminal("ironwake delete server rack-2 aa2", "y\n");
    let deleted = format!("server.metal.sidero.dev/{} deleted", uuid("aa22"));
    assert_eq!(shown.matches(&deleted).count(), 1, "{shown}");
    assert_eq!(user.run("get servers -o name").success().lines().count(), 1);
}

#[test]
fn serve_is_set_up_by_variables_alone_and_ignores_those_of_services() {
    let user = User::new();
    for name in ["a", "b"] {
        let class = object("ServerClass", name, json!({}));
        user.0.write(&format!("{name}.yaml"), class.to_string());
    }
    let [http, ignored] = [free_port(), free_port()];
    let mut serve = user.command(BINARY, "serve --bind 127.0.0.1");
    serve.envs([
        ("IRONWAKE_HTTP_PORT", &*http.to_string()),
        ("IRONWAKE_MANIFESTS", "a.yaml,b.yaml"),
        ("IRONWAKE_BIND", "127.0.0.2"),
        ("IRONWAKE_CONFIG_WINDOW", ""),
        ("IRONWAKE_PORT", "tcp://127.0.0.1:8081"),
        ("IRONWAKE_TFTP_PORT", &format!("udp://127.0.0.1:{ignored}")),
        ("IRONWAKE_API_PORT", "tcp://127.0.0.1:443"),
    ]);
    let serve = start_serve(&serve, user.0.join("log"));
    TcpStream::connect(("127.0.0.1", http)).unwrap();
    assert!(!serve.log().contains("TFTP is on"), "{}", serve.log());
    user.run("get serverclass a b").success();

    let wrong = run(user
        .command(BINARY, "serve")
        .env("IRONWAKE_CONFIG_WINDOW", "soon"));
    assert_eq!(wrong.status.code(), Some(2));
    assert_says(&wrong.stderr, "--config-window");
}

#[test]
fn apply_and_crds_print_json() {
    let user = User::new();
    user.0
        .write("a.yaml", object("ServerClass", "a", json!({})).to_string());
    for result in ["created", "unchanged"] {
        assert_eq!(
            user.run("apply -f a.yaml -o json").json(),
            json!([{"kind": "ServerClass", "namespace": "", "name": "a", "result": result}])
        );
    }
    let crds = user.run("crds -o json").json();
    assert_eq!(crds["items"][0]["spec"]["names"]["kind"], "Server");
}

#[test]
fn a_large_apply_has_a_bar_on_a_terminal_and_nowhere_else() {
    let user = User::new();
    let class = |number| object("ServerClass", &format!("c{number}"), json!({}));
    user.0
        .write("many.yaml", documents(&Vec::from_iter((0..60).map(class))));
    let shown = user.on_terminal("ironwake apply -f many.yaml", "");
    assert_says(&shown, "Applying [");
    assert_says(&shown, "/60 (");
    let dumb = user.on_terminal("TERM=dumb ironwake apply -f many.yaml", "");
    assert!(!dumb.contains("Applying"), "{dumb}");
    let piped = run(user
        .command(BINARY, "apply -f many.yaml")
        .env("TERM", "xterm"));
    assert_eq!(piped.stderr, "");
    assert_eq!(piped.success().lines().count(), 60);
}

#[test]
fn no_color_turns_colour_off() {
    let user = User::new();
    let has_colour = |text: &str| {
        let mut sequences = text.split("\x1b[").skip(1);
        sequences.any(|rest| {
            rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';')
                .starts_with('m')
        })
    };
    // This `serve` logs a warning and then fails.
    for line in [
        "--help",
        "nothing",
        "doctor --skip ports",
        "serve --bind 0.0.0.0",
    ] {
        let [coloured, plain] =
            ["", "NO_COLOR=1"].map(|wish| user.on_terminal(&format!("{wish} ironwake {line}"), ""));
        assert!(has_colour(&coloured), "{coloured:?}");
        assert!(!plain.is_empty() && !has_colour(&plain), "{plain:?}");
    }
}

#[test]
fn each_shell_completes_a_flag_and_the_name_of_a_server() {
    let user = with_servers();
    let bash = r#"source ./script; COMP_WORDS=(ironwake TYPED); COMP_CWORD=2
        _clap_complete_ironwake ironwake "${COMP_WORDS[2]}"; echo "${COMPREPLY[@]}""#;
    // zsh completes only in its line editor, so that runs on a terminal of its own.
    let zsh = r#"zmodload zsh/zpty; zpty shell $ZSH_ARGZERO -f
        zpty -w shell 'autoload compinit; compinit -u -D; source ./script; echo lo""aded'
        zpty -r shell line '*loaded*'; zpty -w shell $'ironwake TYPED\t\C-aecho "got" '
        zpty -r shell line $'*got ironwake*\n'; echo $line"#;
    let fish = "source script; complete -C 'ironwake TYPED'";
    for (shell, program) in [("bash", bash), ("zsh", zsh), ("fish", fish)] {
        user.0.write(
            "script",
            user.run(&format!("completions {shell}")).success(),
        );
        for (words, completed) in [
            ("doctor --interf", "--interface"),
            ("accept aa2", &uuid("aa22")),
        ] {
            let mut command = user.command(tool("timeout"), "120");
            command
                .arg(tool(shell))
                .args(["-c", &program.replace("TYPED", words)]);
            let folder = std::path::Path::new(BINARY).parent().unwrap().display();
            command
                .env("PATH", format!("{folder}:/usr/bin:/bin"))
                .env("TERM", "xterm");
            assert_says(&run(&mut command).success(), completed);
        }
    }
}
