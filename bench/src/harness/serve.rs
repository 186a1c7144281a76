//! `ironwake serve` on loopback.

use std::fs;
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::process::Command;
use std::time::Duration;

use ironwake_lab::{Process, Scratch, free_port, wait_until};

use super::Bench;

const PATIENCE: Duration = Duration::from_secs(300);
const BOOT_FILES: [&str; 4] = [
    "ipxe/undionly.kpxe",
    "ipxe/snp.efi",
    "agent/amd64/vmlinuz",
    "agent/amd64/initramfs",
];

pub struct Serve {
    pub process: Process,
    pub http: SocketAddr,
    pub health: SocketAddr,
    /// Its working folder, with `assets`, `data` and `log`.
    pub folder: Scratch,
}

impl Serve {
    /// Starts with stand-ins for the boot files, and waits until it is ready.
    pub fn start(bench: &Bench, flags: &[&str]) -> Self {
        Self::start_with_files(bench, flags, &[])
    }

    /// `files` go below the assets folder.
    pub fn start_with_files(bench: &Bench, flags: &[&str], files: &[(&str, &[u8])]) -> Self {
        let folder = Scratch::new("bench");
        let stand_ins = BOOT_FILES.map(|name| (name, name.as_bytes()));
        for (name, content) in stand_ins.iter().chain(files) {
            let path = folder.join("assets").join(name);
            fs::create_dir_all(path.parent().expect("it is in a folder")).expect("cannot write");
            fs::write(path, content).expect("cannot write a boot file");
        }
        let [http, health] = [(); 2].map(|()| SocketAddr::from((Ipv4Addr::LOCALHOST, free_port())));
        let mut command = Command::new(&bench.binary);
        // The caller's environment may name a real store.
        for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("IRONWAKE_")) {
            command.env_remove(name);
        }
        (command.current_dir(folder.path()))
            .args(["serve", "--assets-dir", "assets", "--data-dir", "data"])
            .args(["--http-port", &http.port().to_string()])
            .args(["--health-addr", &health.to_string()])
            .args(flags);
        let mut serve = Self {
            process: Process::spawn("ironwake serve", &command, folder.join("log")),
            http,
            health,
            folder,
        };
        wait_until("ironwake is ready", PATIENCE, || {
            serve.process.assert_running();
            Self::get(serve.health, "/readyz")
        });
        serve
    }

    /// The body of an answer with the status 200.
    pub fn get(address: SocketAddr, path: &str) -> io::Result<Vec<u8>> {
        let mut stream = TcpStream::connect(address)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes())?;
        let mut answer = Vec::new();
        stream.read_to_end(&mut answer)?;
        match answer.windows(4).position(|end| end == b"\r\n\r\n") {
            Some(end) if answer.get(8..13) == Some(b" 200 ") => Ok(answer.split_off(end + 4)),
            _ => Err(io::Error::other(String::from_utf8_lossy(&answer))),
        }
    }
}
