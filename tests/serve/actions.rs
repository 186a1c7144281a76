//! The commands that accept, wipe and adopt.

use super::*;

/// Runs a command on a terminal, types an answer, and gives all that the terminal showed.
pub fn answer(site: &Site, line: &str, answer: &str) -> String {
    let mut script = Command::new(tool("script"));
    script.env_clear().current_dir(site.folder.path());
    script.args([
        "--quiet",
        "--command",
        &format!("'{BINARY}' {line}"),
        "/dev/null",
    ]);
    run_with_stdin(&mut script, &format!("{answer}\n")).success()
}

#[test]
fn accept_lists_the_disks_and_asks_on_a_terminal() {
    let site = Site::new();
    let _serve = site.serve();
    site.register("Other");
    let shown = answer(&site, "accept rack-1", "n");
    let line = |device| {
        shown
            .lines()
            .find(|line| line.contains(device))
            .unwrap()
            .trim_end()
    };
    assert!(
        line("/dev/sda").ends_with("keep: protected")
            && line("/dev/sdb").ends_with("WIPE, holds data"),
        "{shown}"
    );
    assert_eq!(site.get("server rack-1")["spec"]["accepted"], false);

    answer(&site, "accept rack-1", "y");
    assert_eq!(site.get("server rack-1")["spec"]["accepted"], true);
}

#[test]
fn talos_is_wiped_only_with_the_flag() {
    let site = Site::new();
    let _serve = site.serve();
    let token = site.register("Talos");
    assert!(
        site.run("wipe rack-1")
            .failure()
            .contains("is not accepted")
    );
    site.run("accept rack-1 --wipe --yes").success();
    assert_eq!(site.wipe(&token)["unlessTalos"], false);
    site.wait_for_phase("Available");
    assert!(
        site.run("release rack-1")
            .failure()
            .contains("has no claim")
    );
}

#[test]
fn reprovision_is_refused_before_the_wipe_if_talos_would_refuse_the_config() {
    let site = Site::new();
    let _serve = site.serve();
    site.register("Talos");
    site.run("adopt rack-1 --set nodes").success();
    let class = json!({
        "apiVersion": "metal.sidero.dev/v1alpha2", "kind": "ServerClass", "metadata": {"name": "misspelt"},
        "spec": {"strategicPatches": ["machine: {time: {srvers: [a]}, install: {image: installer:v1.13.9}}"]},
    });
    site.folder.write("class.json", class.to_string());
    site.run("apply -f class.json").success();

    let refusal = site.run("reprovision rack-1 --yes").failure();
    assert!(
        refusal.contains("of class misspelt: machine.time.srvers"),
        "{refusal}"
    );
    assert_eq!(site.get("server rack-1")["status"]["phase"], "Provisioned");
}

#[test]
fn an_adopted_node_joins_a_set_and_every_way_out_of_it_asks_first() {
    let site = Site::new();
    let _serve = site.serve();
    let token = site.register("Talos");
    site.run("adopt rack-1 --set nodes").success();
    wait_until("the set counts it", PATIENCE, || {
        site.get("server rack-1")["metadata"]["annotations"]
            .to_string()
            .contains(r#"owner\":\""#)
    });
    assert!(
        site.post("poll", &token, &json!({"activity": "idle"}))
            .1
            .contains("reboot")
    );

    for line in [
        "release rack-1",
        "reprovision rack-1",
        "scale serverset nodes --replicas 0",
        "delete serverset nodes --wipe",
    ] {
        let shown = answer(&site, line, "");
        assert!(
            shown.contains("WIPE, holds Talos") && shown.contains("nothing was changed"),
            "{shown}"
        );
        for piped in ["", "n\n", "y\n"] {
            let refusal = run_with_stdin(&mut site.command(line), piped).failure();
            assert!(refusal.contains("give --yes"), "{refusal}");
        }
    }
    assert_eq!(site.get("serverset nodes")["spec"]["replicas"], 1);

    answer(&site, "release rack-1 --yes", "");
    site.wait_for_phase("Wiping");
    assert_eq!(site.get("serverset nodes")["spec"]["replicas"], 0);
}

#[test]
fn kubectl_describe_gives_the_reason_and_a_command_that_works() {
    let (_api, site) = Site::on_kubernetes();
    let _serve = site.serve();
    let kubectl = |line: &str| {
        let mut kubectl = Command::new(tool("kubectl"));
        run(kubectl
            .env("HOME", site.folder.path())
            .args(&site.store)
            .args(line.split(' ')))
        .success()
    };
    let token = site.register("Talos");
    site.run("accept rack-1 --yes").success();
    site.post("poll", &token, &json!({"activity": "idle"}));
    kubectl("scale serverset nodes --replicas 1");
    let events = |object: &str| {
        kubectl(&format!("describe {object}"))
            .split_once("Events:")
            .unwrap()
            .1
            .to_owned()
    };
    wait_until("the set's event", PATIENCE, || {
        events("serverset nodes").contains("1 server matches: it is held")
    });
    wait_until("the Server's event", PATIENCE, || {
        events("server").contains("to wipe it")
    });

    let advice = events("server");
    let command = advice
        .split('`')
        .find(|part| part.contains("action=wipe:"))
        .unwrap();
    kubectl(command.strip_prefix("kubectl ").unwrap());
    site.wait_for_phase("Wiping");
    assert!(
        site.run("explain rack-1")
            .success()
            .contains("boots the agent to wipe the disks")
    );
}
