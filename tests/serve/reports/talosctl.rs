//! Holds the messages of these tests, which Ironwake understands, to Talos's own.

use std::os::unix::fs::FileExt;

use ironwake_lab::enter_namespace;

use super::*;

/// Talos's own decoder takes every document, and finds no fault in those that Ironwake adds.
pub fn assert_is_accepted(config: &str) {
    let folder = Scratch::new("validate");
    let added = &config[config
        .find("apiVersion: v1alpha1\nkind: SideroLinkConfig")
        .unwrap()..];
    let mut talosctl = Command::new(tool("talosctl"));
    run(talosctl
        .args(["validate", "--mode=metal", "-c"])
        .arg(folder.write("config", added)))
    .success();
}

#[test]
fn talosctls_server_answers_the_same_calls_in_the_same_form() {
    if !enter_namespace() {
        return;
    }
    let (folder, api, sink) = (Scratch::new("link"), "127.0.0.1:8081", "127.0.0.1:4002");
    let args = [
        "siderolink-launch",
        &format!("--sidero-link-api-endpoint={api}"),
        &format!("--event-sink-endpoint={sink}"),
        "--sidero-link-wireguard-endpoint=127.0.0.1:51821",
        "--log-receiver-endpoint=127.0.0.1:4001",
        "--sidero-link-join-token=right",
    ];
    let mut talosctl = spawn_with_own_run("talosctl", &args, &folder);
    wait_until("talosctl listens", PATIENCE, || {
        talosctl.assert_running();
        [api, sink]
            .iter()
            .all(|address| TcpStream::connect(address).is_ok())
    });
    let key = tunnel::public_key(1);
    assert_eq!(provision(api, &key, "wrong"), Err(7));
    let [_, endpoint, _, server_key, address, server, _] = provision(api, &key, "right").unwrap();
    assert_eq!(
        (&*endpoint, server_key.len()),
        ("127.0.0.1:51821", key.len())
    );
    assert!(address.starts_with("fdae:41e4:649b:9303:") && address.ends_with("/64"));
    assert_eq!(server, "fdae:41e4:649b:9303::1");
    publish(sink, events::install_starts(), &[]);
    ironwake_installer::grpc::call(sink, PUBLISH, &events::addresses("a", &[])).unwrap();
}

/// The numbers of a message's fields and enumerations, from the descriptor within talosctl.
fn numbers(message: &str) -> impl Fn(&str) -> u8 {
    let pattern = format!(r"^\x{:02x}{message}\x12", message.len());
    let mut grep = Command::new(tool("grep"));
    let found = run(grep
        .env("LC_ALL", "C")
        .args(["-aboPm1", &pattern])
        .arg(tool("talosctl")));
    let offset = found.success().split(':').next().unwrap().parse().unwrap();
    let mut descriptor = [0; 1024];
    (fs::File::open(tool("talosctl"))
        .unwrap()
        .read_exact_at(&mut descriptor, offset))
    .unwrap();
    move |name| {
        let start = with(1, name).0;
        let mut windows = descriptor.windows(start.len() + 2);
        windows.find(|window| window.starts_with(&start)).unwrap()[start.len() + 1]
    }
}

#[test]
fn the_stand_ins_events_follow_the_descriptors_in_talosctl() {
    let [sequence, address, status, refusal] = [
        "SequenceEvent",
        "AddressEvent",
        "MachineStatusEvent",
        "ConfigLoadErrorEvent",
    ]
    .map(numbers);
    let named = |name| with(sequence("sequence"), name);
    let text = "sequence failed: error running phase 2 in install sequence: task 1/1: failed, x";
    let ready = Message::default().number(status("ready"), 1);
    let running = Message::default().number(status("stage"), status("RUNNING"));
    for (sent, kind, payload) in [
        (
            &events::boots()[2],
            "SequenceEvent",
            named("install").number(sequence("action"), sequence("STOP")),
        ),
        (
            &events::boots()[3],
            "SequenceEvent",
            named("boot").number(sequence("action"), sequence("START")),
        ),
        (
            &events::install_fails("x")[1],
            "SequenceEvent",
            named("install").field(sequence("error"), with(2, text).0),
        ),
        (
            &events::addresses("h", &["a"]),
            "AddressEvent",
            with(address("hostname"), "h").field(address("addresses"), "a"),
        ),
        (
            &events::becomes_ready()[0],
            "MachineStatusEvent",
            running.field(status("status"), ready.0),
        ),
        (
            &events::config_refused("e")[0],
            "ConfigLoadErrorEvent",
            with(refusal("error"), "e"),
        ),
    ] {
        assert_eq!(sent.0, events::event(kind, payload).0, "{kind}");
    }
}
