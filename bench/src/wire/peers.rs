//! The other servers, each set up for a boot storm.

use std::fs::{self, Permissions};
use std::net::{Ipv4Addr, SocketAddr, TcpStream, UdpSocket};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::time::Duration;

use ironwake_lab::{Process, Scratch, free_port, run, tool, wait_until};
use rustix::process::{Pid, Signal, kill_process};

use crate::harness::children;

const PATIENCE: Duration = Duration::from_secs(60);

pub struct Peer {
    /// With its version.
    pub name: String,
    pub process: Process,
    pub address: SocketAddr,
    _folder: Scratch,
}

/// A folder of files, which a server can still read once it has given up root.
fn root_with(files: &[(&str, &[u8])]) -> (Scratch, String, SocketAddr) {
    let folder = Scratch::new("peer");
    let files = files
        .iter()
        .map(|(name, content)| folder.write(name, content));
    for path in files.chain([folder.path().to_owned()]) {
        fs::set_permissions(path, Permissions::from_mode(0o755)).expect("cannot open a folder");
    }
    let root = folder.path().display().to_string();
    (folder, root, (Ipv4Addr::LOCALHOST, free_port()).into())
}

impl Peer {
    pub fn dnsmasq(file: &str, content: &[u8]) -> Self {
        let (folder, root, mut address) = root_with(&[(file, content)]);
        // It has no flag for another port.
        address.set_port(69);
        let mut command = Command::new(tool("dnsmasq"));
        command
            .args(["--keep-in-foreground", "--conf-file=/dev/null", "--port=0"])
            .args(["--pid-file", "--log-facility=-", "--quiet-tftp"])
            // A change of user would undo the tie that ends it with this process.
            .args(["--user=root", "--group=root"])
            .args(["--listen-address=127.0.0.1", "--bind-interfaces"])
            .args(["--enable-tftp", "--tftp-max=1000"])
            .arg(format!("--tftp-root={root}"));
        Self::start("dnsmasq", "--version", &command, address, folder).once_tftp_answers()
    }

    pub fn tftpd_hpa(file: &str, content: &[u8]) -> Self {
        let (folder, root, address) = root_with(&[(file, content)]);
        let mut command = Command::new(tool("in.tftpd"));
        command
            .args(["--foreground", "--ipv4", "--address"])
            // It cannot look an address up on a host that has only loopback.
            .arg(format!(":{}", address.port()))
            .args(["--secure", &root]);
        Self::start("tftpd-hpa", "--version", &command, address, folder).once_tftp_answers()
    }

    /// `sendfile` pays for a large file. For a small one, one write of header and body is faster.
    pub fn nginx(files: &[(&str, &[u8])]) -> Self {
        let mut peer = Self::start_nginx(files, None, Command::new(tool("nginx")));
        wait_until("nginx answers", PATIENCE, || {
            peer.process.assert_running();
            TcpStream::connect(peer.address)
        });
        peer
    }

    /// `command` runs nginx, perhaps in a namespace that has the address `listen`.
    pub fn start_nginx(
        files: &[(&str, &[u8])],
        listen: Option<SocketAddr>,
        mut command: Command,
    ) -> Self {
        let (folder, root, address) = root_with(files);
        let address = listen.unwrap_or(address);
        let sendfile = if files[0].1.len() > super::MIB {
            "on"
        } else {
            "off"
        };
        // The folders that it is built with exist only where its package is installed.
        let folders = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|kind| format!("{kind}_temp_path {root}/{kind};"))
            .join(" ");
        let config = format!(
            "daemon off; worker_processes auto; pid {root}/pid; error_log stderr;
             events {{ worker_connections 4096; }}
             http {{
                 sendfile {sendfile}; tcp_nopush on; tcp_nodelay on;
                 open_file_cache max=100; keepalive_requests 1000000;
                 access_log off; {folders}
                 server {{ listen {address} reuseport backlog=4096; root {root}; }}
             }}"
        );
        command.args(["-e", "stderr", "-c"]);
        command.arg(folder.write("nginx.conf", config));
        Self::start("nginx", "-v", &command, address, folder)
    }

    fn start(
        name: &str,
        flag: &str,
        command: &Command,
        address: SocketAddr,
        folder: Scratch,
    ) -> Self {
        let about = run(Command::new(tool(if name == "tftpd-hpa" {
            "in.tftpd"
        } else {
            name
        }))
        .arg(flag));
        let about = about.stdout + &about.stderr;
        let mut words = about.split([' ', '/', ',', '\n']);
        let version = words.find(|word| word.starts_with(|c: char| c.is_ascii_digit()));
        Self {
            name: format!("{name} {}", version.unwrap_or_default()),
            process: Process::spawn(name, command, folder.join("log")),
            address,
            _folder: folder,
        }
    }

    fn once_tftp_answers(mut self) -> Self {
        let probe = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).expect("cannot open a socket");
        (probe.set_read_timeout(Some(Duration::from_secs(1)))).expect("cannot set a timeout");
        wait_until("a TFTP server answers", PATIENCE, || {
            self.process.assert_running();
            probe.send_to(b"\0\x01absent\0octet\0", self.address)?;
            probe.recv(&mut [0; 512])
        });
        self
    }
}

impl Drop for Peer {
    /// nginx's workers would outlive a master that is killed.
    fn drop(&mut self) {
        let workers: Vec<u32> = children(self.process.id()).collect();
        self.process.kill();
        for worker in workers
            .into_iter()
            .filter_map(|id| Pid::from_raw(id as i32))
        {
            // It fails only if the worker is gone already.
            let _ = kill_process(worker, Signal::KILL);
        }
    }
}
