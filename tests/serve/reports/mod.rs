//! What Talos reports. curl is the gRPC client, and the stand-in installer has the events.

mod direct;
mod moving;
mod talosctl;
mod tunnel;

use std::io::Write;
use std::net::TcpStream;

use ironwake_installer::events::{self, Message, PUBLISH, with};

use super::*;

const PROVISION: &str = "/sidero.link.ProvisionService/Provision";
const CONFIG: &str = include_str!("../../data/talos-patches/bases/v1.12-worker.yaml");

impl Site {
    /// Its set wants one machine, and has a config of Talos 1.12.
    fn with_claim() -> Self {
        let site = Self::new();
        let mut fleet: Vec<Value> =
            serde_json::from_slice(&fs::read(site.folder.join("fleet.json")).unwrap()).unwrap();
        for object in &mut fleet {
            match object["kind"].as_str().unwrap() {
                "Secret" => object["stringData"]["value"] = json!(CONFIG),
                "ServerSet" => object["spec"]["replicas"] = json!(1),
                _ => {}
            }
        }
        site.folder.write("fleet.json", json!(fleet).to_string());
        site
    }

    /// Takes the machine as far as the start of Talos.
    fn boot_talos(&self) -> Talos {
        let token = self.register("Blank");
        self.run("accept rack-1 --yes").success();
        self.wipe(&token);
        self.wait_for_phase("Provisioning");
        self.start_talos(&token)
    }

    fn binding(&self) -> Value {
        self.get(&format!("serverbinding {NAME}"))
    }

    #[track_caller]
    fn wait_for_condition(&self, r#type: &str, status: &str) -> Value {
        wait_until(r#type, PATIENCE, || {
            let status_of = self.binding()["status"].clone();
            let mut conditions = status_of["conditions"].as_array().into_iter().flatten();
            let found = conditions.find(|it| it["type"] == r#type && it["status"] == status);
            found.cloned().ok_or(status_of.to_string())
        })
    }

    #[track_caller]
    fn wait_for_log(&self, text: &str) -> String {
        wait_until(text, PATIENCE, || {
            Some(self.run("logs rack-1").success()).filter(|log| log.contains(text))
        })
    }
}

/// A call's gRPC status, and its message.
fn call(address: &str, method: &str, body: &[u8], args: &[&str]) -> Result<(u8, Vec<u8>), String> {
    let folder = Scratch::new("grpc");
    folder.write("request", body);
    let mut curl = Command::new(tool("curl"));
    curl.current_dir(folder.path())
        .args([
            "-sSg",
            "--noproxy",
            "*",
            "--http2-prior-knowledge",
            "--max-time",
            "60",
        ])
        .args(["-H", "content-type: application/grpc", "-H", "te: trailers"])
        .args(["--data-binary", "@request", "-D", "-", "-o", "response"])
        .args(args);
    let headers = run(curl.arg(format!("http://{address}{method}"))).into_result()?;
    let status = headers
        .lines()
        .find_map(|line| line.strip_prefix("grpc-status: "));
    let response = fs::read(folder.join("response")).unwrap_or_default();
    Ok((status.ok_or(&headers)?.trim().parse().unwrap(), response))
}

#[track_caller]
fn publish(sink: &str, events: Vec<Message>, args: &[&str]) {
    for event in events {
        assert_eq!(
            call(sink, PUBLISH, &event.framed(), args),
            Ok((0, vec![0; 5]))
        );
    }
}

fn send_log(address: &str, lines: impl IntoIterator<Item = String>) {
    let mut stream = TcpStream::connect(address.trim_start_matches("tcp://")).unwrap();
    stream.set_write_timeout(Some(PATIENCE)).unwrap();
    for (number, line) in lines.into_iter().enumerate() {
        let record = json!({"clock": 1_500_000, "facility": "user", "msg": line, "priority": "warning",
            "seq": number, "talos-level": "warn", "talos-time": "2025-01-02T03:04:05.6Z"});
        stream.write_all(format!("{record}\n").as_bytes()).unwrap();
    }
}

/// The text fields of the response by their numbers, or the status.
fn provision(api: &str, key: &str, token: &str) -> Result<[String; 7], u8> {
    let request = with(1, NAME)
        .field(2, key)
        .field(3, token)
        .field(5, "v1.12.6");
    let (status, response) = call(api, PROVISION, &request.framed(), &[]).unwrap();
    if status != 0 {
        return Err(status);
    }
    let (mut fields, mut rest) = (<[String; 7]>::default(), &response[5..]);
    while let [tag, length, tail @ ..] = rest {
        let (value, next) = tail.split_at(usize::from(*length));
        fields[usize::from(tag >> 3)] = String::from_utf8(value.to_vec()).unwrap();
        rest = next;
    }
    Ok(fields)
}

/// Runs a program that makes WireGuard's control socket, with `folder` as its `/run`.
fn spawn_with_own_run(program: &str, args: &[&str], folder: &Scratch) -> Process {
    let mut command = Command::new(tool("unshare"));
    command
        .args([
            "--mount",
            "sh",
            "-c",
            r#"mount --bind "$0" /run && exec "$@""#,
        ])
        .arg(folder.path())
        .arg(tool(program))
        .args(args)
        .env("HOME", folder.path());
    Process::spawn(program, &command, folder.join("log"))
}
