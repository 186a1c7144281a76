//! Where the dashboard listens, and whom it answers.

use std::net::TcpStream;
use std::process::Command;

use ironwake_lab::{enter_namespace, tool};

use crate::machine::Machine;
use crate::site::{SECRET, Site, TOKEN, curl};

#[test]
fn the_default_port_is_used_if_it_is_free_and_a_given_one_must_be() {
    if !enter_namespace() {
        return;
    }
    let [first, second] = [Site::new(), Site::new()];
    let default = "127.0.0.1:8469";
    let serve = |site: &Site, flags: &str| site.command(&format!("{} {flags}", site.serve_line()));
    let off = first.start(&serve(&first, "--ui-addr off"));
    assert!(TcpStream::connect(default).is_err());
    let error = first.run("dashboard").failure();
    assert!(
        error.contains("no dashboard") && error.contains("--ui-addr off"),
        "{error}"
    );
    drop(off);

    let running = first.start(&serve(&first, ""));
    assert!(
        running
            .log()
            .contains(&format!("the dashboard is on http://{default} "))
    );
    let cookie = curl(&first.link(), &[]).cookie();
    let page = curl(&format!("http://{default}/"), &["-b", &cookie]);
    assert!(page.text().contains("No machine has registered yet"));
    assert_eq!(
        curl(&format!("http://{default}/ipxe"), &["-b", &cookie]).status,
        404
    );
    let on_boot_port = curl(
        &format!("http://127.0.0.1:{}/classes", first.boot_port),
        &[],
    );
    assert_eq!(on_boot_port.status, 404);

    let log = second.start(&serve(&second, "")).log();
    assert!(
        log.contains("there is no dashboard") && log.contains("--ui-addr"),
        "{log}"
    );
    for (address, why) in [
        (default.to_owned(), "the port is taken"),
        (
            format!("127.0.0.2:{}", second.boot_port),
            "machines boot from port",
        ),
        ("8469".to_owned(), "give ADDRESS:PORT"),
    ] {
        let error = second
            .run(&format!("{} --ui-addr {address}", second.serve_line()))
            .failure();
        assert!(error.contains(why), "{error}");
    }
}

#[test]
fn a_given_token_must_be_sound_and_no_output_shows_it() {
    if !enter_namespace() {
        return;
    }
    let site = Site::new();
    let line = format!("{} --ui-addr :{}", site.serve_line(), site.ui_port);
    site.folder.write("short", SECRET);
    for (flags, why) in [
        ("--ui-token-file short".to_owned(), "16 to 1024 characters"),
        (format!("--ui-token-file {TOKEN}"), "cannot read"),
    ] {
        let error = site.run(&format!("{line} {flags}")).failure();
        assert!(error.contains(why) && !error.contains(SECRET), "{error}");
    }

    let mut command = Command::new(tool("env"));
    command.current_dir(site.folder.path());
    command.args([
        "-i",
        "IRONWAKE_LOG_LEVEL=trace",
        &format!("IRONWAKE_UI_TOKEN={TOKEN}"),
    ]);
    let serve = site.start(
        command
            .arg(env!("CARGO_BIN_EXE_ironwake"))
            .args(line.split(' ')),
    );
    assert_eq!(site.ask("/", &[]).status, 401);
    let bearer = format!("Authorization: Bearer {TOKEN}");
    assert_eq!(
        site.ask("/", &["-H", &bearer, "-H", "Host: 192.0.2.1"])
            .status,
        200
    );
    assert_eq!(
        site.ask("/", &["-H", &bearer, "-H", "Host: example.com"])
            .status,
        403
    );
    let link = site.link();
    assert!(
        link.starts_with(&site.origin()) && !link.contains(SECRET),
        "{link}"
    );
    assert_eq!(curl(&link, &[]).status, 303);
    assert!(!site.folder.join("ironwake-data/ui-token").exists());
    assert!(!serve.log().contains(SECRET));
}

#[test]
fn with_a_token_nothing_is_shown_or_done_before_signing_in() {
    let site = Site::new();
    site.folder.write("token", format!("{TOKEN}\n"));
    let _serve = site.serve("--ui-token-file token");
    let machine = Machine::registered(&site, 1, "Blank");
    let origin = format!("Origin: {}", site.origin());
    let post = |path: &str, form: &str| site.ask(path, &["-H", &origin, "-d", form]);
    let in_url = format!("/?token={TOKEN}");
    for path in [
        "/",
        "/claims",
        &machine.path(""),
        &machine.path("/log"),
        &in_url,
    ] {
        let reply = site.ask(path, &[]);
        assert!(
            reply.status == 401 && !reply.body.contains("rack-1"),
            "{path}"
        );
    }
    assert!(!site.ask(&in_url, &[]).body.contains(SECRET));
    assert_eq!(post(&machine.path("/cordon"), "").status, 401);
    assert_ne!(machine.server()["spec"]["cordoned"], true);
    let wrong = post("/sign-in", &format!("token={}", &TOKEN[..20]));
    assert_eq!((wrong.status, wrong.header("set-cookie")), (401, ""));
    assert!(!wrong.body.contains(SECRET));

    let sign_in = |next: &str| post("/sign-in", &format!("token={TOKEN}&next={next}"));
    for elsewhere in [
        "//example.com",
        "/%5Cexample.com",
        "https://example.com",
        "/%09/example.com",
    ] {
        assert_eq!(sign_in(elsewhere).header("location"), "/");
    }
    let reply = sign_in("/claims");
    assert_eq!((reply.status, reply.header("location")), (303, "/claims"));
    let (cookie, flags) = reply.header("set-cookie").split_once(';').unwrap();
    assert!(flags.contains("HttpOnly") && flags.contains("SameSite=Strict"));
    assert!(!cookie.contains(SECRET));
    assert!(site.ask("/", &["-b", cookie]).body.contains("rack-1"));
    assert_eq!(
        site.ask("/", &["-b", &cookie.replacen('=', "=1", 1)])
            .status,
        401
    );
}

#[test]
fn only_its_own_pages_may_ask_also_through_a_tunnel_or_a_named_proxy() {
    let site = Site::new();
    let _serve = site.serve("--ui-host metal.example.com");
    let machine = Machine::registered(&site, 1, "Blank");
    // A browser has a cookie for each port by which it has signed in.
    let cookie = curl(&site.link(), &[]).cookie();
    let (_, session) = cookie.split_once('=').unwrap();
    let cookies = [site.ui_port, 9999, 0].map(|port| format!("ironwake-session-{port}={session}"));
    let cookies = format!("Cookie: {}", cookies.join("; "));
    let send = |path: &str, form: &[&str], headers: &[&str]| {
        let headers = headers.iter().copied().chain([cookies.as_str()]);
        let headers = headers.flat_map(|header| ["-H", header]);
        site.ask(path, &Vec::from_iter(headers.chain(form.iter().copied())))
    };
    let own = format!("Origin: {}", site.origin());
    let other_port = format!("Origin: http://127.0.0.1:{}", site.boot_port);
    for headers in [
        &["Host: example.com", "Origin: http://example.com"][..],
        &["Origin: https://example.com"],
        &["Origin: null"],
        &[&other_port],
        &[&own, "Sec-Fetch-Site: same-site"],
        &["Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: document"],
    ] {
        let page = send("/", &[], headers);
        assert!(
            page.status == 403 && !page.body.contains("rack-1"),
            "{headers:?}"
        );
        assert_eq!(
            send(&machine.path("/cordon"), &["-d", ""], headers).status,
            403
        );
    }
    assert_eq!(send(&machine.path("/cordon"), &["-d", ""], &[]).status, 403);
    let seen = site.request(&machine.path("/accept"), &[]).form();
    for path in ["/cordon".to_owned(), format!("/accept?{seen}")] {
        assert_eq!(site.request(&machine.path(&path), &[]).status, 200);
    }
    let spec = machine.server()["spec"].clone();
    assert!(
        spec["cordoned"] != true && spec["accepted"] != true,
        "{spec}"
    );

    for (headers, deed, is_cordoned) in [
        (
            &["Host: localhost:9999", "Origin: http://localhost:9999"][..],
            "/cordon",
            true,
        ),
        (
            &[
                "Host: metal.example.com",
                "Origin: https://metal.example.com",
            ],
            "/uncordon",
            false,
        ),
        (&["Origin: https://metal.example.com"], "/cordon", true),
    ] {
        assert_eq!(send(&machine.path(deed), &["-d", ""], headers).status, 303);
        assert_eq!(machine.server()["spec"]["cordoned"] == true, is_cordoned);
    }

    for path in [
        "/",
        "/no-such-page",
        "/servers/..%2Ffleet.json/log",
        "/?page=-1&sort=%00",
    ] {
        let reply = site.request(path, &[]);
        assert_eq!(
            reply.status,
            if path == "/" || path.contains('?') {
                200
            } else {
                404
            }
        );
        let policy = reply.header("content-security-policy");
        assert!(policy.contains("default-src 'none'") && policy.contains("frame-ancestors 'none'"));
        assert!(!policy.contains("unsafe") && reply.header("cache-control") == "no-store");
    }
}
