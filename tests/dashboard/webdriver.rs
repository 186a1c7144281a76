//! Headless Chromium, driven through chromedriver's WebDriver API.

use std::net::TcpStream;
use std::process::Command;

use ironwake_lab::{Process, Scratch, free_port, tool, wait_until};
use serde_json::{Value, json};

use crate::PATIENCE;
use crate::site::curl;

pub const TAB: &str = "\u{e004}";
pub const ENTER: &str = "\u{e007}";
pub const ESCAPE: &str = "\u{e00c}";
pub const DOWN: &str = "\u{e015}";

const FLAGS: [&str; 12] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-extensions",
    "--no-proxy-server",
    // Whatever it still wants from its makers does not leave this machine.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--window-size=1280,900",
];

/// The elements that reach past the window. Cards clip, so the page's own width would not tell.
const OVERFLOWING: &str = "[document.documentElement, ...document.querySelectorAll('nav a, main :is(.card, td, dd, p, h1, .button, button)')]
    .filter(it => it.getBoundingClientRect().right > innerWidth || it.scrollWidth > it.clientWidth + 1)
    .map(it => it.outerHTML.slice(0, 200))";

pub struct Browser {
    session: String,
    _processes: [Process; 2],
    _folder: Scratch,
}

impl Browser {
    pub fn start() -> Self {
        let (folder, debugger, port) = (Scratch::new("chromium"), free_port(), free_port());
        // Started here and not by chromedriver, so that it ends with the test.
        let mut chromium = Command::new(tool("chromium"));
        (chromium
            .env("HOME", folder.path())
            .env("TMPDIR", folder.path()))
        .args(FLAGS)
        .args(
            rustix::process::geteuid()
                .is_root()
                .then_some("--no-sandbox"),
        )
        .arg(format!(
            "--user-data-dir={}",
            folder.join("profile").display()
        ))
        .args([
            &format!("--remote-debugging-port={debugger}"),
            "about:blank",
        ]);
        let mut driver = Command::new(tool("chromedriver"));
        driver.arg(format!("--port={port}"));
        let mut processes = [("chromium", chromium), ("chromedriver", driver)]
            .map(|(name, command)| Process::spawn(name, &command, folder.join(name)));
        wait_until("Chromium and its driver listen", PATIENCE, || {
            processes.iter_mut().for_each(Process::assert_running);
            [debugger, port]
                .iter()
                .all(|port| TcpStream::connect(("127.0.0.1", *port)).is_ok())
        });
        let sessions = format!("http://127.0.0.1:{port}/session");
        let capabilities = json!({"capabilities": {"alwaysMatch": {
            "goog:chromeOptions": {"debuggerAddress": format!("127.0.0.1:{debugger}")},
            "goog:loggingPrefs": {"browser": "ALL", "performance": "ALL"},
        }}});
        let session = post(&sessions, &capabilities).unwrap();
        Self {
            session: format!("{sessions}/{}", session["sessionId"].as_str().unwrap()),
            _processes: processes,
            _folder: folder,
        }
    }

    #[track_caller]
    fn call(&self, command: &str, body: Value) -> Value {
        post(&format!("{}/{command}", self.session), &body).unwrap()
    }

    pub fn open(&self, url: &str) {
        self.call("url", json!({"url": url}));
    }

    fn try_value(&self, expression: &str) -> Result<Value, String> {
        let script = format!("const $ = (it) => document.querySelector(it); return {expression}");
        post(
            &format!("{}/execute/sync", self.session),
            &json!({"script": script, "args": []}),
        )
    }

    /// Of a JavaScript expression, in which `$` finds an element.
    #[track_caller]
    pub fn value(&self, expression: &str) -> Value {
        self.try_value(expression).unwrap()
    }

    #[track_caller]
    pub fn wait(&self, condition: &str) {
        wait_until(condition, PATIENCE, || match self.try_value(condition)? {
            Value::Bool(true) => Ok(()),
            _ => Err(self.try_value("document.body.innerText")?.to_string()),
        });
    }

    /// Presses a key for each character, wherever the focus is.
    pub fn press(&self, keys: &str) {
        let strokes = (keys.chars())
            .flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key})));
        let keyboard = json!({"type": "key", "id": "keyboard", "actions": Vec::from_iter(strokes)});
        self.call("actions", json!({"actions": [keyboard]}));
    }

    #[track_caller]
    pub fn tab_to(&self, label: &str) {
        let is_reached = (0..40).any(|_| {
            self.press(TAB);
            self.value("document.activeElement.textContent") == label
        });
        assert!(is_reached, "Tab does not lead to {label:?}");
    }

    pub fn overflowing(&self) -> Value {
        self.value(OVERFLOWING)
    }

    pub fn emulate(&self, width: u32, scheme: &str) {
        let screen =
            json!({"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false});
        let media = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
        for (command, params) in [
            ("setDeviceMetricsOverride", screen),
            ("setEmulatedMedia", media),
        ] {
            let cmd = format!("Emulation.{command}");
            self.call("goog/cdp/execute", json!({"cmd": cmd, "params": params}));
        }
    }

    /// The messages of a log since the last call.
    fn log(&self, kind: &str) -> Vec<String> {
        let entries = self.call("se/log", json!({"type": kind}));
        let entries = entries.as_array().unwrap().iter();
        entries
            .map(|entry| entry["message"].as_str().unwrap().to_owned())
            .collect()
    }

    /// Errors of scripts, and whatever the content security policy had to stop.
    pub fn console(&self) -> Vec<String> {
        self.log("browser")
    }

    /// Every URL that a page has asked for.
    pub fn requests(&self) -> Vec<String> {
        let url = |event: String| {
            let event: Value = serde_json::from_str(&event).unwrap();
            Some(
                event["message"]["params"]["request"]["url"]
                    .as_str()?
                    .to_owned(),
            )
        };
        self.log("performance")
            .into_iter()
            .filter_map(url)
            .collect()
    }
}

fn post(url: &str, body: &Value) -> Result<Value, String> {
    let reply = curl(url, &["--json", &body.to_string()]);
    match reply.status {
        200 => Ok(serde_json::from_str::<Value>(&reply.body).unwrap()["value"].take()),
        _ => Err(reply.body),
    }
}
