//! The token that `serve` makes, the link that signs in, and signing out.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use ironwake_lab::{run, tool};

use crate::site::{Site, curl};

#[test]
fn with_no_flag_it_is_locked_and_a_link_signs_in_once() {
    let site = Site::new();
    let error = site.run("dashboard").failure();
    assert!(error.contains("no `ironwake serve` is using"), "{error}");
    let serve = site.serve("--ui-host metal.example.com --log-level trace");
    for host in ["Host: localhost", "Host: metal.example.com"] {
        let page = site.ask("/", &["-H", host]);
        assert!(page.status == 401 && page.text().contains("ironwake dashboard"));
    }
    let token = site.own_token();
    let file = site.folder.join("ironwake-data/ui-token");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let bearer = format!("Authorization: Bearer {token}");
    assert_eq!(site.ask("/", &["-H", &bearer]).status, 200);

    let link = site.link();
    assert_eq!(curl(&link, &["-I"]).header("set-cookie"), "");
    assert_eq!(curl(&format!("{link}0"), &[]).status, 401);
    // From a terminal in a web page, it takes one more click.
    let elsewhere = [
        "-H",
        "Sec-Fetch-Site: cross-site",
        "-H",
        "Sec-Fetch-Dest: document",
    ];
    let onward = format!("href=\"{}\"", link.replace(&site.origin(), ""));
    assert!(curl(&link, &elsewhere).body.contains(&onward));
    let reply = curl(&link, &["-H", "Sec-Fetch-Site: none"]);
    assert_eq!((reply.status, reply.header("location")), (303, "/"));
    let cookie = reply.cookie();
    assert_eq!(site.ask("/", &["-b", &cookie]).status, 200);
    let again = curl(&link, &[]);
    assert!(again.status == 401 && again.text().contains("has been used"));
    assert_eq!(curl(&link, &["-b", &cookie]).header("location"), "/");

    let named = site
        .run("dashboard --url https://metal.example.com/")
        .success();
    assert!(named.starts_with("https://metal.example.com/sign-in?code="));
    let (log, (_, code)) = (serve.log(), link.split_once("code=").unwrap());
    assert!(!format!("{log}{link}{cookie}").contains(&token) && !log.contains(code));

    // Without capabilities, a mode holds for root too.
    let folder = site.folder.join("ironwake-data");
    fs::set_permissions(&folder, Permissions::from_mode(0o000)).unwrap();
    let mut stranger = Command::new(tool("setpriv"));
    if rustix::process::geteuid().is_root() {
        stranger.args(["--bounding-set", "-all", "--inh-caps", "-all"]);
    }
    stranger.args([env!("CARGO_BIN_EXE_ironwake"), "dashboard", "--data-dir"]);
    let outcome = run(stranger.arg(&folder));
    fs::set_permissions(&folder, Permissions::from_mode(0o700)).unwrap();
    let error = outcome.failure();
    assert!(
        error.contains("may not read") && error.contains("sudo"),
        "{error}"
    );
}

#[test]
fn a_restart_keeps_the_token_and_open_sessions_and_revives_no_other() {
    let site = Site::new();
    let mut serve = site.serve("");
    let token = site.own_token();
    let [ended, kept] = [(); 2].map(|()| curl(&site.link(), &[]).cookie());
    let statuses = || [&ended, &kept].map(|cookie| site.ask("/", &["-b", cookie]).status);
    let origin = format!("Origin: {}", site.origin());
    let reply = site.ask("/sign-out", &["-b", &ended, "-H", &origin, "-d", ""]);
    assert_eq!((reply.status, statuses()), (303, [401, 200]));

    serve.kill();
    let mut serve = site.serve("");
    assert_eq!((site.own_token(), statuses()), (token, [401, 200]));

    serve.kill();
    fs::remove_file(site.folder.join("ironwake-data/ui-token")).unwrap();
    let _serve = site.serve("");
    assert_eq!(statuses(), [401, 401]);
}
