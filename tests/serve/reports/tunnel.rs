//! SideroLink, with wireguard-go and the kernel's TCP as the node.

use std::io::Read;
use std::net::Shutdown;
use std::os::unix::net::UnixStream;

use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use boringtun::x25519::{PublicKey, StaticSecret};
use ironwake_lab::{enter_namespace, ip};

use super::*;

/// Sidero's address for the installation ID `example`.
const SERVER: &str = "fd42:c257:a88:4003::1";

pub fn public_key(private: u8) -> String {
    BASE64.encode(PublicKey::from(&StaticSecret::from([private; 32])))
}

struct Node {
    folder: Scratch,
    _wireguard: Process,
}

impl Node {
    fn start() -> Self {
        let folder = Scratch::new("wg");
        let mut wireguard = spawn_with_own_run("wireguard-go", &["-f", "link0"], &folder);
        wait_until("wireguard-go listens", PATIENCE, || {
            wireguard.assert_running();
            folder.join("wireguard/link0.sock").exists()
        });
        ip("link set link0 mtu 1280 up");
        Self {
            folder,
            _wireguard: wireguard,
        }
    }

    /// As Talos does with the answer to its call. Any earlier session is forgotten.
    fn connect(&self, private: u8, answer: &[String; 7]) {
        let hex = |bytes: &[u8]| {
            bytes
                .iter()
                .map(|byte| format!("{byte:02x}"))
                .collect::<String>()
        };
        let [_, endpoint, _, server_key, address, server, _] = answer;
        let settings = format!(
            "set=1\nprivate_key={}\nreplace_peers=true\npublic_key={}\nendpoint={endpoint}\n\
             allowed_ip={server}/128\npersistent_keepalive_interval=25\n\n",
            hex(&[private; 32]),
            hex(&BASE64.decode(server_key).unwrap()),
        );
        let mut control = UnixStream::connect(self.folder.join("wireguard/link0.sock")).unwrap();
        control.write_all(settings.as_bytes()).unwrap();
        control.shutdown(Shutdown::Write).unwrap();
        let mut reply = String::new();
        control.read_to_string(&mut reply).unwrap();
        assert_eq!(reply.trim(), "errno=0");
        ip(&format!("address replace {address} dev link0 nodad"));
    }
}

fn is_unanswered(sink: &str, args: &[&str]) -> bool {
    let args = [args, &["--connect-timeout", "3"]].concat();
    call(sink, PUBLISH, &events::addresses("x", &[]).framed(), &args)
        .is_err_and(|error| error.contains("curl: (28)"))
}

#[test]
fn a_new_node_reports_through_the_tunnel_and_needs_its_token() {
    if !enter_namespace() {
        return;
    }
    let site = Site::with_claim();
    let serve = site.serve_with(&["--siderolink"]);
    let api = format!("127.0.0.1:{}", site.port);
    assert_eq!(provision(&api, &public_key(1), ""), Err(5));
    let talos = site.boot_talos();
    let url = argument(&talos.args, "siderolink.api=");
    let token = url
        .strip_prefix(&format!("grpc://{api}?jointoken="))
        .unwrap();
    assert_eq!(provision(&api, "short", token), Err(3));
    let answer = provision(&api, &public_key(1), token).unwrap();
    for wrong in ["", &token[..token.len() - 1]] {
        assert_eq!(provision(&api, &public_key(2), wrong), Err(7));
    }
    let node = Node::start();
    node.connect(1, &answer);

    // Far more than the windows and buffers on the way, and than the log keeps.
    let logs = argument(&talos.args, "talos.logging.kernel=");
    let bulk = (0..4000).map(|number| format!("line {number} {}", "of the boot ".repeat(12)));
    send_log(
        &logs,
        bulk.chain([format!("siderolink.api={url}"), "last".to_owned()]),
    );
    let log = site.wait_for_log("last\n");
    let numbers = log
        .lines()
        .filter_map(|line| line.split("line ").nth(1)?.split(' ').next()?.parse().ok());
    let numbers: Vec<u32> = numbers.collect();
    assert!(numbers[0] > 0 && numbers.iter().copied().eq(numbers[0]..4000));

    let (sink, (_, config)) = (
        argument(&talos.args, "talos.events.sink="),
        site.fetch(&talos),
    );
    assert_eq!(sink, format!("[{}]:4002", answer[5]));
    assert!(
        config.contains(&url) && config.contains(&sink) && config.contains(&logs),
        "{config}"
    );
    talosctl::assert_is_accepted(&config);
    let own = answer[4].trim_end_matches("/64");
    publish(
        &sink,
        vec![events::addresses("node-1", &[own, "192.0.2.7"])],
        &[],
    );
    // More connections than a peer may have at once.
    publish(
        &sink,
        [
            events::install_starts(),
            events::install_succeeds(),
            events::boots(),
        ]
        .concat(),
        &[],
    );
    site.wait_for_phase("Provisioned");
    assert_eq!(site.binding()["spec"]["addresses"], json!(["192.0.2.7"]));
    let kept = [log, serve.log(), site.binding().to_string()].concat();
    assert!(!kept.contains(&token[NAME.len()..]));

    let other = format!("{}:2", answer[5]);
    ip(&format!("address add {other}/128 dev link0 nodad"));
    assert!(is_unanswered(&sink, &["--interface", &other]));
}

#[test]
fn a_node_that_sidero_installed_keeps_its_address_and_needs_no_token() {
    if !enter_namespace() {
        return;
    }
    let site = Site::new();
    let (address, sink) = ("fd42:c257:a88:4003:1:2:3:4/64", format!("[{SERVER}]:4002"));
    for manifest in [
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "siderolink"},
            "stringData": {"installation-id": "example", "private-key": BASE64.encode([9; 32])}}),
        json!({"apiVersion": "metal.sidero.dev/v1alpha2", "kind": "Server", "metadata": {"name": NAME},
            "spec": {"accepted": true, "hostname": "rack-1"}}),
        json!({"apiVersion": "infrastructure.cluster.x-k8s.io/v1alpha3", "kind": "ServerBinding", "metadata": {"name": NAME},
            "spec": {"metalMachineRef": {"namespace": "default", "name": "m"}, "siderolink": {"address": address, "publicKey": public_key(1)}}}),
    ] {
        site.apply(&manifest);
    }
    let _serve = site.serve();
    let from_sidero = [
        "",
        "127.0.0.1:51821",
        "",
        &public_key(9),
        address,
        SERVER,
        "",
    ]
    .map(str::to_owned);
    let node = Node::start();
    node.connect(1, &from_sidero);
    publish(
        &sink,
        vec![events::addresses("before", &["192.0.2.7"])],
        &[],
    );
    assert_eq!(site.binding()["spec"]["hostname"], "before");

    // It boots again, with a new key.
    let answer = provision(&format!("127.0.0.1:{}", site.port), &public_key(2), "").unwrap();
    assert_eq!(answer, from_sidero);
    wait_until("the old key is dead", PATIENCE, || {
        is_unanswered(&sink, &[])
    });
    node.connect(2, &answer);
    publish(
        &sink,
        [
            events::install_fails("never"),
            vec![events::addresses("after", &[])],
        ]
        .concat(),
        &[],
    );
    assert_eq!(site.binding()["spec"]["hostname"], "after");
    site.wait_for_condition("TalosInstalled", "True");
}
