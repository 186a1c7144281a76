//! What `file://` reaches, and what is shown of a URL.

use std::os::unix::fs::symlink;

use super::*;

impl Site {
    fn set_environment(&self, spec: Value) {
        let file = self.folder.join("fleet.json");
        let mut manifests: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
        manifests[1]["spec"] = spec;
        fs::write(file, manifests.to_string()).unwrap();
    }

    fn file_url(&self, path: &str) -> String {
        format!("file://{}", self.folder.join(path).display())
    }
}

#[test]
fn a_folder_is_served_and_exported_only_while_it_is_allowed() {
    let site = Site::new();
    site.folder.write("kernel", "own");
    let file = json!({"url": site.file_url("kernel")});
    site.set_environment(json!({"kernel": file, "initrd": file}));
    let mut serve = site.serve_with(&["--allow-files", "none", "--allow-files", "."]);
    site.wait_for_environment("ready", "True");
    assert_eq!(site.curl("/env/default/vmlinuz", &[]).1, "own");
    serve.kill();

    let _serve = site.serve();
    site.wait_for_environment("message", "--allow-files");
    assert_eq!(site.curl("/env/default/vmlinuz", &[]).0, 503);
    assert_has(
        &site.run("assets export site.tar").failure(),
        "--allow-files",
    );
    site.run("assets export --allow-files . site.tar").success();
}

#[test]
fn keys_are_not_served_from_a_folder_that_is_allowed() {
    let site = Site::new();
    site.folder.write("token", "0123456789abcdef");
    let link = "ironwake-data/assets/link";
    symlink("../ironwake.redb", site.folder.join(link)).unwrap();
    let _serve = site.serve_with(&["--allow-files", ".", "--ui-token-file", "token"]);
    for (number, path) in ["ironwake-data/ironwake.redb", link, "token", "fleet.json"]
        .into_iter()
        .enumerate()
    {
        let name = format!("keys-{number}");
        let object = json!({"apiVersion": "metal.sidero.dev/v1alpha2", "kind": "Environment",
            "metadata": {"name": name}, "spec": {"uki": {"url": site.file_url(path)}}});
        run_with_stdin(&mut site.command("apply -f -"), &object.to_string()).success();
        wait_until(&format!("{path} is refused"), PATIENCE, || {
            let status = site.get(&format!("environment {name}"))["status"].to_string();
            status.contains("never served")
        });
        assert_eq!(site.curl(&format!("/env/{name}/uki.efi"), &[]).0, 503);
    }
}

#[test]
fn the_status_the_table_and_the_log_leave_out_credentials_and_query() {
    let origin = Origin::start(Mood::Down);
    let file = json!({"url": format!("http://me:hunter2@{}/a?sig=hunter2", origin.host)});
    let site = Site::booting(json!({"kernel": file, "initrd": file}));
    let serve = site.serve();
    site.wait_for_environment("message", "503");
    let status = site.get("environment default")["status"].take();
    let shown = format!("http://{}/a", origin.host);
    assert_eq!([&status["kernel"], &status["initrd"]], [&json!(shown); 2]);
    for text in [
        status.to_string(),
        site.run("get all -o wide").success(),
        serve.log(),
    ] {
        assert!(text.contains(&shown) && !text.contains("hunter2"), "{text}");
    }
}
