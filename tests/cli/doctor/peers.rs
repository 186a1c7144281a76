//! The hosts that objects name: the origins of Environments, BMCs and Proxmox.

use std::fs;

use ironwake_lab::http::{self, Service};
use ironwake_lab::proxmox::Proxmox;
use ironwake_lab::start_serve;
use ironwake_lab::{Process, free_port, repository, wait_until};

use super::*;

const PASSWORD: &str = "correct-horse";

fn secret(values: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "stringData": values})
}

#[test]
fn an_environment_passes_if_its_files_can_be_had() {
    let user = User::new();
    let origin = Service::start(|request| match request.line.contains("/good") {
        true => http::ok(&json!("a kernel")),
        false => http::status(404),
    });
    let with = |url: String, sha512: &str| {
        let file = json!({"url": url, "sha512": sha512});
        user.apply(&[object(
            "Environment",
            "lab",
            json!({"kernel": file, "initrd": file}),
        )]);
        user.doctor("--allow-files boot")
    };
    let report = with(format!("{}/absent?signature=hush", origin.url()), "");
    report.has(
        "fail",
        "environments",
        &["Environment lab", "404", "correct the URL"],
    );
    assert!(!json!(report.0).to_string().contains("hush"));
    with(format!("{}/good", origin.url()), "").has("ok", "environments", &["can be downloaded"]);
    assert!(!user.0.join("ironwake-data/downloads").exists());
    let asked = origin.requests().len();
    user.doctor("--skip environments");
    assert_eq!(origin.requests().len(), asked);

    let file = format!("file://{}", user.0.join("boot/kernel").display());
    with(file.clone(), "").has("fail", "environments", &["No such file"]);
    std::fs::create_dir(user.0.join("boot")).unwrap();
    user.0.write("boot/kernel", "a kernel");
    with(file.clone(), &"0".repeat(128)).has("fail", "environments", &["its SHA-512 is"]);
    with(file, "").has("ok", "environments", &[]);
    (user.doctor("")).has("fail", "environments", &["--allow-files"]);

    user.apply(&[object(
        "ServerClass",
        "a",
        json!({"environmentRef": {"name": "lba"}}),
    )]);
    user.doctor("").has(
        "fail",
        "environments",
        &["lba does not exist", "ServerClass a"],
    );
}

#[test]
fn the_built_in_environment_is_not_asked_for() {
    let user = User::new();
    let port = free_port();
    let serve = user.command(BINARY, &format!("serve --http-port {port}"));
    let _serve = start_serve(&serve, user.0.join("log"));
    wait_until("it is stored", PATIENCE, || {
        user.run("get environment default").into_result()
    });
    let proxy = Service::start(|_| http::status(502));
    let mut doctor = user.command(BINARY, &format!("doctor --http-port {port}"));
    Report::of(doctor.env("HTTPS_PROXY", proxy.url())).has("skip", "environments", &["built-in"]);
    assert_eq!(proxy.requests().len(), 0);
}

fn ipmi_sim(folder: &Scratch, port: u16) -> Process {
    folder.write("commands", "power 0\n");
    let chassis = repository().join("tests/lab/bmc/chassis");
    let config = format!(
        "name \"test\"\nset_working_mc 0x20\nstartlan 1\naddr 127.0.0.1 {port}\npriv_limit admin\n\
         allowed_auths_admin md5\nguid a123456789abcdefa123456789abcdef\nendlan\n\
         chassis_control \"{}\"\nuser 2 true \"admin\" \"{PASSWORD}\" admin 10 md5\n",
        chassis.display()
    );
    folder.write("lan.conf", config);
    let controller =
        "mc_setbmc 0x20\nmc_add 0x20 0 no-device-sdrs 0x23 9 8 0x9f 0x1291 0xf02\nmc_enable 0x20\n";
    folder.write("sim.emu", controller);
    let mut command = Command::new(tool("ipmi_sim"));
    command.args(["-c", "lan.conf", "-f", "sim.emu", "-s", ".", "-n"]);
    Process::spawn(
        "ipmi_sim",
        command.current_dir(folder.path()),
        folder.join("log"),
    )
}

#[test]
fn each_bmc_is_asked_for_its_state_and_nothing_else() {
    let (user, port) = (User::new(), free_port());
    let _bmc = ipmi_sim(&user.0, port);
    let server = |name: &str, port: u16, key: &str| {
        let password =
            json!({"secretKeyRef": {"namespace": "default", "name": "login", "key": key}});
        let bmc =
            json!({"endpoint": "127.0.0.1", "port": port, "user": "admin", "passFrom": password});
        object("Server", &uuid(name), json!({"bmc": bmc}))
    };
    // Before `serve` has run, all is still in the manifests.
    let login = secret(json!({"right": PASSWORD, "wrong": "battery-staple"}));
    user.0.write(
        "fleet.yaml",
        documents(&[login, server("a", port, "right")]),
    );
    wait_until("ipmi_sim answers", PATIENCE, || {
        user.doctor("--manifests fleet.yaml").texts("ok", "bmcs")
            == ["the power state of 1 server was read; "]
    });
    assert_says(
        &user.on_terminal("ironwake doctor --skip ports --manifests fleet.yaml", ""),
        "Asking the BMCs [",
    );

    user.run("apply -f fleet.yaml").success();
    assert_eq!(
        user.run("power status a -o json").json(),
        json!({"server": uuid("a"), "power": "off"})
    );
    user.apply(&[
        server("b", port, "wrong"),
        server("c", port, "absent"),
        server("d", free_port(), "right"),
    ]);
    let report = user.doctor("");
    report.has("fail", "bmcs", &[&uuid("b"), "login was refused"]);
    report.has("fail", "bmcs", &[&uuid("c"), "passFrom", "absent"]);
    report.has("fail", "bmcs", &[&uuid("d"), "IPMI at 127.0.0.1"]);
    assert_eq!(report.texts("fail", "bmcs").len(), 3);
    let all = json!(report.0).to_string();
    assert!(
        !all.contains(PASSWORD) && !all.contains("battery-staple"),
        "{all}"
    );
    assert_eq!(
        fs::read_to_string(user.0.join("commands")).unwrap(),
        "power 0\n"
    );
}

#[test]
fn a_proxmox_site_needs_its_token_and_the_privileges_of_its_pools() {
    let (user, proxmox) = (User::new(), Proxmox::start(&["pve1"]));
    let reference = json!({"namespace": "default", "name": "login", "key": "token"});
    let spec = json!({"endpoint": proxmox.endpoint(), "caBundle": proxmox.ca_pem(), "tokenSecretRef": reference});
    let disks = json!([{"storage": "local-lvm", "size": "32Gi"}]);
    let pool = json!({"siteRef": {"name": "pve"}, "max": 1, "disks": disks});
    user.apply(&[object("ProxmoxPool", "workers", pool)]);
    (user.doctor("")).has(
        "fail",
        "proxmox",
        &["ProxmoxSite pve, which does not exist"],
    );
    user.apply(&[object("ProxmoxSite", "pve", spec)]);
    (user.doctor("")).has("fail", "proxmox", &["default/login"]);

    let with = |token: &str| {
        user.0
            .write("token.yaml", secret(json!({"token": token})).to_string());
        let report = user.doctor("--manifests token.yaml");
        let (_, hidden) = token.split_once('=').unwrap();
        assert!(!json!(report.0).to_string().contains(hidden));
        report
    };
    with(&proxmox.token()).has("ok", "proxmox", &["ProxmoxSite pve"]);
    let for_power: &[&str] = &["VM.Audit", "VM.PowerMgmt", "VM.Config.Disk"];
    let weak = proxmox.add_token("weak@pve!t", &[("/vms", for_power)]);
    with(&weak).has("fail", "proxmox", &["ProxmoxPool workers", "VM.Allocate"]);
    proxmox.remove_token("weak@pve!t");
    with(&weak).has(
        "fail",
        "proxmox",
        &["does not accept the token", "tokenSecretRef"],
    );
    user.run("delete proxmoxpool workers").success();
    let least = proxmox.add_token("least@pve!t", &[("/vms", &for_power[..2])]);
    with(&least).has("warn", "proxmox", &["VM.Config.Disk"]);
    assert!(proxmox.writes().is_empty());
}
