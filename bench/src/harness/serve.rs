//! `ironwake serve` on loopback.

use std::fs;
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::process::Command;
use std::time::Duration;

use ironwake_lab::start_serve;
use ironwake_lab::{Process, Scratch, free_port};
use ironwake_lab::{deaf, write_boot_files};

use super::Bench;

const PATIENCE: Duration = Duration::from_secs(300);

pub struct Serve {
    pub process: Process,
    pub http: SocketAddr,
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
        write_boot_files(&folder.join("assets"));
        for (name, content) in files {
            let path = folder.join("assets").join(name);
            fs::create_dir_all(path.parent().expect("it is in a folder")).expect("cannot write");
            fs::write(path, content).expect("cannot write a boot file");
        }
        let [http, health] = [(); 2].map(|()| SocketAddr::from((Ipv4Addr::LOCALHOST, free_port())));
        let mut command = deaf(Command::new(&bench.binary));
        (command.current_dir(folder.path()))
            .args(["serve", "--assets-dir", "assets", "--data-dir", "data"])
            .args(["--http-port", &http.port().to_string()])
            .args(["--health-addr", &health.to_string()])
            .args(flags);
        let process = start_serve(&command, folder.join("log"));
        Self {
            process,
            http,
            folder,
        }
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
