//! Running programs: to their end, or in the background.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{LazyLock, mpsc};
use std::thread;

use rustix::process::{Pid, Signal, kill_process};

use crate::tool;

/// How much of a log a failing test shows.
const SHOWN_LINES: usize = 80;

/// What a finished program left.
#[derive(Debug)]
pub struct Output {
    pub command: String,
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// Standard output. Panics unless the program succeeded.
    #[track_caller]
    pub fn success(self) -> String {
        self.into_result().unwrap_or_else(|why| panic!("{why}"))
    }

    /// Standard error. Panics if the program succeeded.
    #[track_caller]
    pub fn failure(self) -> String {
        assert!(
            !self.status.success(),
            "{} should have failed:\n{}",
            self.command,
            self.stdout
        );
        self.stderr
    }

    /// Standard output as JSON. Panics unless the program succeeded.
    #[track_caller]
    pub fn json(self) -> serde_json::Value {
        let text = self.success();
        serde_json::from_str(&text).unwrap_or_else(|error| panic!("not JSON ({error}):\n{text}"))
    }

    /// Standard output, or an account of the failure.
    pub fn into_result(self) -> Result<String, String> {
        if self.status.success() {
            return Ok(self.stdout);
        }
        Err(format!(
            "{} failed ({}):\n{}{}",
            self.command, self.status, self.stdout, self.stderr
        ))
    }
}

/// Runs a program to its end, with no input.
pub fn run(command: &mut Command) -> Output {
    run_with_stdin(command, "")
}

/// Runs a program to its end.
pub fn run_with_stdin(command: &mut Command, input: &str) -> Output {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let mut stdin = child.stdin.take().expect("the input is piped");
    let output = thread::scope(|scope| {
        // A program may exit without reading; its status tells the rest.
        scope.spawn(move || stdin.write_all(input.as_bytes()));
        child.wait_with_output().expect("cannot wait for a child")
    });
    Output {
        command: format!("{command:?}"),
        status: output.status,
        stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
        stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
    }
}

/// A background process. It is killed on drop and when this process dies, and the end of its log
/// is shown if the test fails.
pub struct Process {
    name: String,
    child: Child,
    log: PathBuf,
}

impl Process {
    /// Starts the program, arguments, environment and folder of `command`, and appends its
    /// standard output and error to the file `log`.
    pub fn spawn(name: &str, command: &Command, log: impl AsRef<Path>) -> Self {
        let log = log.as_ref().to_owned();
        let open = || {
            File::options()
                .create(true)
                .append(true)
                .open(&log)
                .unwrap_or_else(|error| panic!("cannot open {}: {error}", log.display()))
        };
        let mut tied = tied_to_parent(command);
        tied.stdin(Stdio::null()).stdout(open()).stderr(open());
        let child = spawn_from_lasting_thread(tied)
            .unwrap_or_else(|error| panic!("cannot start {name}: {error}"));
        Self {
            name: name.to_owned(),
            child,
            log,
        }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Everything that is in the log so far.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    /// How the process ended, if it has.
    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().expect("cannot wait for a child")
    }

    /// Panics if the process has ended, so that a wait for it fails at once.
    #[track_caller]
    pub fn assert_running(&mut self) {
        if let Some(status) = self.exit_status() {
            panic!("{} has ended ({status})", self.name);
        }
    }

    /// Sends a signal, unless the process has ended.
    pub fn signal(&mut self, signal: Signal) {
        if self.exit_status().is_none() {
            kill_process(Pid::from_child(&self.child), signal).expect("cannot signal a child");
        }
    }

    /// Sends SIGKILL and waits until the process is gone.
    pub fn kill(&mut self) {
        // Both fail only if it is gone already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if thread::panicking() {
            show_log(&self.name, &self.log());
        }
    }
}

/// Prints the end of a log, without the control characters that firmware draws with.
fn show_log(name: &str, log: &str) {
    let text = log.replace(|c: char| c.is_control() && c != '\n', "");
    let lines: Vec<&str> = text.lines().filter(|line| !line.is_empty()).collect();
    if !lines.is_empty() {
        let tail = &lines[lines.len().saturating_sub(SHOWN_LINES)..];
        eprintln!("---- log of {name} ----\n{}", tail.join("\n"));
    }
}

/// The same command, set to be killed when its parent ends. `setpriv` replaces itself with the
/// program, so the process id is the program's.
fn tied_to_parent(command: &Command) -> Command {
    let mut tied = Command::new(tool("setpriv"));
    tied.args(["--pdeathsig", "KILL", "--"])
        .arg(command.get_program())
        .args(command.get_args());
    for (key, value) in command.get_envs() {
        match value {
            Some(value) => tied.env(key, value),
            None => tied.env_remove(key),
        };
    }
    if let Some(folder) = command.get_current_dir() {
        tied.current_dir(folder);
    }
    tied
}

/// The kernel takes a child's parent to be the thread that started it, and a process that several
/// tests share must outlive the first test's thread.
fn spawn_from_lasting_thread(command: Command) -> io::Result<Child> {
    type Request = (Command, mpsc::Sender<io::Result<Child>>);
    static SPAWNER: LazyLock<mpsc::Sender<Request>> = LazyLock::new(|| {
        let (sender, requests) = mpsc::channel::<Request>();
        thread::spawn(move || {
            for (mut command, reply) in requests {
                let _ = reply.send(command.spawn());
            }
        });
        sender
    });
    let (reply, answer) = mpsc::channel();
    SPAWNER.send((command, reply)).map_err(io::Error::other)?;
    answer.recv().map_err(io::Error::other)?
}
