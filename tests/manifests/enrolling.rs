//! A rack from its vendor's sheet, and commands on many servers at once.

use ironwake_lab::{KubeApi, repository};
use serde_json::json;

use crate::{User, assert_says, manifest};

const SHEET: &str = "Service Tag;MAC;iDRAC IP;User;Password;Role\n\
    7X2K9M3;5254.0000.0a01;192.0.2.101;root;hunter2;db\n\
    7X2K9M4;52-54-00-00-0A-02;192.0.2.102;root;hunter2;web\n\
    7X2K9M5;525400000a03;192.0.2.103;root;hunter2;web\n";

fn names(user: &User, selector: &str) -> Vec<String> {
    let lines = user
        .run(&format!("get servers -l {selector} -o name"))
        .success();
    Vec::from_iter(lines.lines().map(str::to_owned))
}

#[test]
fn a_sheet_is_imported_and_its_servers_are_labelled_cordoned_and_accepted_together() {
    let api = KubeApi::start();
    api.install_crds(repository().join("crds"));
    for user in [User::embedded(), User::of(&api)] {
        let import = |sheet: &str| user.run_with_stdin("import - --label rack=a", sheet);
        assert_says(
            &import(&SHEET.replace("525400000a03", "5.25E+11")).failure(),
            "row 4",
        );
        assert!(names(&user, "rack=a").is_empty());
        assert_eq!(import(SHEET).success().matches(" created\n").count(), 6);
        assert_eq!(import(SHEET).success().matches(" unchanged\n").count(), 6);
        assert!(
            !user
                .run("get servers -o yaml")
                .success()
                .contains("hunter2")
        );
        assert_eq!(
            user.get("server 7X2K9M4")["spec"]["bmc"]["endpoint"],
            "192.0.2.102"
        );

        let web = names(&user, "rack=a,role=web");
        assert_eq!(web.len(), 2);
        assert_says(&user.run("label --all role=db").failure(), "--overwrite");
        assert_eq!(names(&user, "role=web"), web);
        user.run("label -l role=web tier=front rack-").success();
        assert_eq!(
            (names(&user, "tier"), names(&user, "!rack")),
            (web.clone(), web.clone())
        );
        assert_says(
            &user.run("get servers --show-labels").success(),
            "tier=front",
        );

        let cordoned = user.run("cordon -l tier -o name").success();
        assert_eq!(Vec::from_iter(cordoned.lines()), web);
        user.run(&format!("uncordon {}", web[0])).success();
        assert_says(
            &user.run("accept -l role=wbe --yes").failure(),
            "no Server is selected",
        );
        assert_says(&user.run("accept -l role=web").failure(), "--yes");
        user.run(&format!("accept {} --yes", web.join(" ")))
            .success();
        let states = ["7X2K9M3", "7X2K9M4", "7X2K9M5"].map(|serial| {
            let spec = user.get(&format!("server {serial}"))["spec"].take();
            ["accepted", "cordoned"].map(|field| spec[field] == true)
        });
        assert_eq!(states, [[false, false], [true, false], [true, true]]);
    }
}

#[test]
fn the_manifests_of_a_sheet_give_what_its_import_does() {
    let user = User::embedded();
    user.apply(user.run_with_stdin("import - -o yaml", SHEET).success())
        .success();
    let again = user.run_with_stdin("import -", SHEET).success();
    assert_eq!(again.matches(" unchanged\n").count(), 6, "{again}");
}

#[test]
fn a_class_may_hold_more_inline_manifests_than_an_annotation_can() {
    let class = |letter: &str| {
        let contents = letter.repeat(300_000);
        let patch = format!("cluster: {{inlineManifests: [{{name: cni, contents: {contents}}}]}}");
        manifest(
            "ServerClass",
            "large",
            json!({"apply": "WhenSelected", "strategicPatches": [patch]}),
        )
    };
    for user in User::of_each_store() {
        for (letter, result) in [("a", "created"), ("a", "unchanged"), ("b", "configured")] {
            assert_says(&user.apply(class(letter)).success(), result);
        }
        assert!(user.get("serverclass large")["spec"] == class("b")["spec"]);
        user.apply(manifest("ServerClass", "large", json!({})))
            .success();
        assert!(user.get("serverclass large")["spec"]["strategicPatches"].is_null());
    }
}
