//! Nothing that a machine or a manifest supplies adds a command to a script or names another file.

use super::*;

const BREAKS: [&str; 9] = [
    "\n", "\r", "\0", "\u{85}", " || ", " && ", " ; ", " \\\n", " # ",
];

/// Each line's commands, as iPXE splits them, without their operands.
fn commands(script: &str) -> Vec<Vec<&str>> {
    let of_line = |line| {
        let words: Vec<&str> = str::split_whitespace(line)
            .take_while(|it| !it.starts_with('#'))
            .collect();
        let commands = words.split(|word| ["||", "&&", ";"].contains(word));
        commands
            .map(|words| words.first().copied().unwrap_or_default())
            .collect()
    };
    assert!(!script.contains("\\\n"), "a line is continued:\n{script}");
    script
        .split(|c: char| c.is_control())
        .map(of_line)
        .collect()
}

fn encoded(text: &str) -> String {
    text.bytes().map(|byte| format!("%{byte:02X}")).collect()
}

#[test]
fn no_text_adds_a_command_to_a_script() {
    let origin = Origin::start(Mood::Up);
    let site = Site::booting(origin.spec("v1.12.6"));
    let _serve = site.serve();
    let payload = BREAKS.map(|gap| format!("a{gap}shell")).join("") + " @RETRY@ \\";
    let query = ["serial", "hostname", "domain", "arch", "platform"]
        .map(|name| format!("{name}={}", encoded(&payload)))
        .join("&");
    let unknown = site
        .curl(
            &format!("/ipxe?uuid={0}&mac={0}&{query}", encoded(&payload)),
            &[],
        )
        .1;
    assert_eq!(commands(&unknown), commands(&site.script()));

    // Such a node gets its Environment at every netboot.
    site.register("Talos");
    site.run("adopt rack-1").success();
    site.apply(
        &json!({"apiVersion": "metal.sidero.dev/v1alpha2", "kind": "Server",
        "metadata": {"name": NAME}, "spec": {"pxeBootAlways": true}}),
    );
    site.wait_for_environment("ready", "True");
    let apply = |kind: &str, name: &str, spec: Value| {
        let object = json!({"apiVersion": "metal.sidero.dev/v1alpha2", "kind": kind,
                            "metadata": {"name": name}, "spec": spec});
        run_with_stdin(&mut site.command("apply -f -"), &object.to_string())
    };
    let changed = |part: &str| {
        wait_until("the script changes", PATIENCE, || {
            Some(site.script_with(&query)).filter(|script| script.contains(part))
        })
    };
    let plain = changed("/env/default");
    let mut spec = origin.spec("v1.12.6");
    spec["kernel"] = json!({"args": [payload, "||", "shell"]});
    apply("Environment", "default", spec).success();
    assert_eq!(commands(&changed("shell")), commands(&plain));
    // An `&` in a serial number must not make the machine another, or the request unreadable.
    assert_has(&site.script_with("serial=a&uuid=b&mac=c"), NAME);

    for name in [&payload, "../default", "a b"] {
        apply("Environment", name, json!({})).failure();
    }
    apply("Environment", "broken", json!({"kernel": {"url": payload}})).success();
    apply(
        "ServerClass",
        "all",
        json!({"environmentRef": {"name": "absent"}}),
    )
    .success();
    let waiting = changed("absent does not exist");
    for (name, said) in [
        (payload.as_str(), "Environment ashell"),
        ("broken", "cannot fetch"),
    ] {
        apply(
            "ServerClass",
            "all",
            json!({"environmentRef": {"name": name}}),
        )
        .success();
        assert_eq!(commands(&changed(said)), commands(&waiting));
    }
}

#[test]
fn no_path_leaves_the_served_files() {
    let site = Site::new();
    let secret = site.folder.write("ironwake-data/assets/private", "private");
    let _serve = site.serve();
    site.wait_for_environment("ready", "True");
    let absolute = secret.to_str().unwrap();
    for folder in [
        "tftp",
        "agent",
        "agent/amd64",
        "env",
        "env/default",
        "env/default/amd64",
    ] {
        for name in [
            "../private",
            "../../private",
            "../assets/private",
            "..\\private",
            "private",
            absolute,
            "vmlinuz\0",
        ] {
            for spelling in [
                name.replace('\0', "%00"),
                encoded(name),
                encoded(&encoded(name)),
            ] {
                let path = format!("/{folder}/{spelling}");
                assert_eq!(site.curl(&path, &[]).0, 404, "{path}");
            }
        }
    }
}
