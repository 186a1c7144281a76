//! Environments, against an origin on loopback that is laid out as Talos's Image Factory is.

mod bundles;
mod hostile;
mod local;
mod talos;

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use super::*;

const SCHEMATIC: &str = "ce4c980550dd2ab1b17bbf2b08801c7eb59418eafe8f279833297925d67c7515";
const PROXIED: &str = "http://127.0.0.2:1";
const CMDLINE: &str = "talos.platform=metal net.ifnames=0";

#[derive(Clone, Copy, PartialEq)]
enum Mood {
    Up,
    /// Stops halfway through each file, until the mood changes.
    Stalled,
    Down,
}

/// Each file of v1.12.6 holds its own name, twice.
struct Origin {
    host: String,
    mood: Arc<Mutex<Mood>>,
}

impl Origin {
    fn start(mood: Mood) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let origin = Self {
            host: listener.local_addr().unwrap().to_string(),
            mood: Arc::new(Mutex::new(mood)),
        };
        let mood = origin.mood.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let mood = mood.clone();
                thread::spawn(move || answer(stream, || *mood.lock().unwrap()));
            }
        });
        origin
    }

    fn set(&self, mood: Mood) {
        *self.mood.lock().unwrap() = mood;
    }

    fn spec(&self, version: &str) -> Value {
        let factory = format!("http://{}", self.host);
        json!({"talos": {"version": version, "schematic": SCHEMATIC, "factory": factory}})
    }
}

fn answer(mut stream: TcpStream, mood: impl Fn() -> Mood) -> std::io::Result<()> {
    let lines = BufReader::new(&stream).lines().map_while(Result::ok);
    let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    // A proxy is asked for a whole URL.
    let path = head[0]
        .split(' ')
        .nth(1)
        .unwrap()
        .trim_start_matches(PROXIED);
    let (status, half) = match path.strip_prefix(&format!("/image/{SCHEMATIC}/v1.12.6/")) {
        _ if mood() == Mood::Down => ("503 Service Unavailable", "down"),
        None => ("404 Not Found", "absent"),
        Some(name) => ("200 OK", name),
    };
    let body = match half.starts_with("cmdline-metal-") {
        true => CMDLINE.to_owned(),
        false => half.repeat(2),
    };
    let (first, second) = body.split_at(body.len().div_ceil(2));
    let length = body.len();
    write!(
        stream,
        "HTTP/1.1 {status}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n{first}"
    )?;
    while mood() == Mood::Stalled {
        thread::sleep(Duration::from_millis(20));
    }
    stream.write_all(second.as_bytes())
}

impl Site {
    /// With this in place of the Environment `default`.
    fn booting(spec: Value) -> Self {
        let site = Self::new();
        let file = site.folder.join("fleet.json");
        let mut manifests: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
        manifests[1]["spec"] = spec;
        manifests[3]["spec"]["replicas"] = json!(1);
        fs::write(file, manifests.to_string()).unwrap();
        site
    }

    /// Takes a machine to the point where it is to start the Environment. Gives its agent's token.
    fn allocate(&self) -> String {
        let token = self.register("Blank");
        self.run("accept rack-1 --yes").success();
        self.wipe(&token);
        self.wait_for_phase("Provisioning");
        token
    }

    /// What that agent is told now.
    fn order(&self, token: &str) -> Value {
        json!(agent(token).ask(self.port).unwrap())
    }

    fn script_with(&self, query: &str) -> String {
        self.curl(
            &format!("/ipxe?uuid={NAME}&mac=52-54-00-00-00-01&{query}"),
            &[],
        )
        .1
    }

    fn wait_for_environment(&self, field: &str, part: &str) {
        wait_until(&format!("{field} has {part}"), PATIENCE, || {
            let status = self.get("environment default")["status"].take();
            match status[field]
                .as_str()
                .is_some_and(|text| text.contains(part))
            {
                true => Ok(()),
                false => Err(status.to_string()),
            }
        });
    }

    /// The body of a URL from a script.
    fn follow(&self, url: &str) -> String {
        let (_, path) = url.split_once(&format!(":{}", self.port)).unwrap();
        let (status, body) = self.curl(path, &[]);
        assert_eq!(status, 200, "{path}: {body}");
        body
    }
}

/// The words after the first `command` of a script, up to its `||`.
fn operands<'a>(script: &'a str, command: &str) -> Vec<&'a str> {
    let line = script.lines().find_map(|line| line.strip_prefix(command));
    let words = line
        .unwrap_or_else(|| panic!("no {command} in {script}"))
        .split_whitespace();
    words.take_while(|word| *word != "||").collect()
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
