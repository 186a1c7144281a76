use super::*;

/// `FILE:LINE` of the first line that has `text`.
pub fn place(desk: &Desk, file: &str, text: &str) -> String {
    let content = fs::read_to_string(desk.0.join(file)).unwrap();
    let line = content
        .lines()
        .position(|line| line.contains(text))
        .unwrap()
        + 1;
    format!("{file}:{line}")
}

pub fn class(name: &str, spec: &str) -> String {
    format!(
        "---\napiVersion: metal.sidero.dev/v1alpha2\nkind: ServerClass\nmetadata: {{name: {name}}}\nspec:\n  {spec}\n"
    )
}

#[track_caller]
pub fn assert_reported(report: &str, start: &str, part: &str) {
    let is_it = |line: &str| line.starts_with(start) && line.contains(part);
    assert_eq!(
        report.lines().filter(|line| is_it(line)).count(),
        1,
        "{start} … {part} in:\n{report}"
    );
}

#[test]
fn the_examples_are_clean() {
    let desk = Desk::new();
    desk.fill_store();
    assert_eq!(desk.run("check").success(), "");
    let mut command = desk.command("check --base worker.yaml secret.json");
    assert_eq!(
        run(command.arg(repository().join("examples"))).success(),
        ""
    );
}

#[test]
fn one_run_reports_every_problem_at_its_line() {
    let desk = Desk::new();
    let nowhere = "selector: {matchLabels: {a: b}}";
    let more = [
        class("typo", "priorty: 1"),
        class("loop", &format!("{nowhere}\n  extends: [loop]")),
        class("orphan", &format!("{nowhere}\n  extends: [stie]")),
        class("lost", "environmentRef: {name: absent}"),
        class("one", "strategicPatches: ['cluster: {clusterName: one}']"),
        class("two", "strategicPatches: ['cluster: {clusterName: two}']"),
        class(
            "failing",
            "configPatches: [{op: remove, path: /machine/nothing}]",
        ),
    ];
    desk.0.write("more.yaml", more.concat());
    desk.edit("classes.yaml", "type: SD", "type: NVMe");
    desk.edit(
        "classes.yaml",
        "device: /dev/nvme0n1",
        "device: /dev/nvme7n1",
    );

    let output = desk.run("check WORKERS -f more.yaml --base worker.yaml");
    assert_eq!(output.status.code(), Some(1));
    for (file, text, severity, part) in [
        ("more.yaml", "priorty", "error", "priority"),
        ("more.yaml", "[loop]", "error", "a cycle: loop extends loop"),
        ("more.yaml", "[stie]", "error", r#"did you mean "site"?"#),
        (
            "more.yaml",
            "absent",
            "error",
            r#"no Environment is named "absent""#,
        ),
        (
            "more.yaml",
            "clusterName: two",
            "error",
            "classes one and two over cluster.clusterName",
        ),
        (
            "more.yaml",
            "op: remove",
            "error",
            &format!("the same goes for {RACK}"),
        ),
        (
            "classes.yaml",
            "installDisk",
            "error",
            &format!("Server {PI} has no eligible disk"),
        ),
        (
            "set.yaml",
            "configSecretRef",
            "warning",
            "is not in these files",
        ),
    ] {
        assert_reported(
            &output.stdout,
            &format!("{}: {severity}", place(&desk, file, text)),
            part,
        );
    }
    assert_reported(&output.stdout, "classes.yaml:", "has no /dev/nvme7n1");
    assert_reported(
        &output.stdout,
        "more.yaml:",
        "warning: ServerClass orphan: matches no server",
    );
    assert_has(&output.stderr, "found 7 errors and 3 warnings");
}

#[test]
fn conflicts_and_disks_are_found_without_a_base() {
    let desk = Desk::new();
    let disk = |device| {
        format!(
            "priority: 1\n  configPatches: [{{op: replace, path: /machine/install/disk, value: {device}}}]"
        )
    };
    desk.0
        .write("more.yaml", class("one", &disk("/dev/nvme0n1")));
    let report = desk.run("check WORKERS -f more.yaml").stdout;
    assert_reported(
        &report,
        "more.yaml:7: error",
        "has no /dev/nvme0n1 (it has /dev/mmcblk0, /dev/sda, /dev/sdb)",
    );
    assert_reported(&report, "note", "no base config for 2 servers");

    desk.0.write(
        "more.yaml",
        class("one", &disk("/dev/nvme0n1")) + &class("two", &disk("/dev/sdb")),
    );
    let report = desk.run("check WORKERS -f more.yaml").stdout;
    assert_reported(
        &report,
        "more.yaml:14: error",
        "conflict between classes one and two",
    );
}

#[test]
fn a_role_that_layers_onto_another_is_a_warning() {
    let desk = Desk::new();
    let set = read("examples/workers/set.yaml")
        .replace("name: workers", "name: storage")
        .replace("name: worker\n", "name: storage\n");
    let warnings = |apply| {
        let spec = format!("strategicPatches: ['debug: true']\n  apply: {apply}");
        desk.0
            .write("more.yaml", set.clone() + &class("storage", &spec));
        desk.run("check WORKERS -f more.yaml --base worker.yaml")
            .success()
    };
    let report = warnings("WhenMatched");
    assert_reported(
        &report,
        &place(&desk, "more.yaml", "apply:"),
        "when it is allocated through worker",
    );
    assert!(!warnings("WhenSelected").contains("allocated through"));
}

#[test]
fn a_class_that_no_set_selects_yet_is_tried_too() {
    let desk = Desk::new();
    let spec = "apply: WhenSelected\n  configPatches: [{op: remove, path: /machine/nothing}]";
    desk.0.write("more.yaml", class("later", spec));
    let report = desk
        .run("check WORKERS -f more.yaml --base worker.yaml")
        .stdout;
    assert_reported(
        &report,
        "more.yaml:7: error",
        "cannot take configPatches[0] of class later",
    );
}

#[test]
fn the_store_must_have_what_is_referred_to() {
    let desk = Desk::new();
    desk.edit("set.yaml", "name: worker\n", "name: wroker\n");
    desk.run("apply WORKERS").success();
    let output = desk.run("check -o json");
    assert_eq!(output.status.code(), Some(1));
    let found: Vec<Value> = serde_json::from_str(&output.stdout).unwrap();
    let errors = found.iter().filter(|found| found["severity"] == "error");
    let fields: Vec<&Value> = errors.map(|error| &error["field"]).collect();
    assert_eq!(fields, ["spec.serverClassRef.name", "spec.configSecretRef"]);
}

#[test]
fn files_with_nothing_to_check_do_not_pass() {
    let desk = Desk::new();
    desk.0.write("empty.yaml", "# nothing\n");
    let output = desk.run("check empty.yaml");
    assert_has(&output.stdout, "none of Ironwake's objects");
    assert_eq!(output.status.code(), Some(1));
}
