//! Finds, starts and kills the programs that a test runs.

use std::env;
use std::fs;
use std::net::{Ipv4Addr, TcpListener, UdpSocket};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Mutex;

pub use rustix::process::Signal;
use rustix::process::{Pid, kill_process};
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::wait_until;

/// A command for the program `name`, from `KUBEBUILDER_ASSETS` or else `PATH`.
///
/// With `TESTBED_SERVER_DIR` set, kube-apiserver, kube-scheduler and kube-controller-manager come
/// from that directory only. The command has no kubeconfig by default.
pub fn find_program(name: &str) -> Command {
    let directories: Vec<PathBuf> = match env::var_os("TESTBED_SERVER_DIR") {
        Some(directory) if name.starts_with("kube-") => vec![directory.into()],
        _ => ["KUBEBUILDER_ASSETS", "PATH"]
            .into_iter()
            .filter_map(env::var_os)
            .flat_map(|list| env::split_paths(&list).collect::<Vec<_>>())
            .collect(),
    };
    let found = directories
        .iter()
        .map(|directory| directory.join(name))
        .find(|file| file.is_file());
    build_isolated_command(
        found.unwrap_or_else(|| {
            panic!("{name} is not in {directories:?}; scripts/test installs it")
        }),
    )
}

/// A command that inherits no environment variable that points to a developer's own cluster or proxy.
pub(crate) fn build_isolated_command(file: PathBuf) -> Command {
    let mut command = Command::new(file);
    for (key, _) in env::vars_os() {
        let name = key.to_string_lossy().to_uppercase();
        if name.starts_with("KUBERNETES_")
            || name.starts_with("MISPLACED_")
            || name.ends_with("_PROXY")
        {
            command.env_remove(key);
        }
    }
    command.env("KUBECONFIG", "/dev/null");
    command
}

/// A loopback port that nothing listens on, and that no other test will be given.
pub fn reserve_port() -> u16 {
    // Holding the UDP port of the same number reserves it among all test processes. The range lies
    // below the ephemeral one, so no outgoing connection takes it while its server restarts.
    static RESERVED: Mutex<Vec<UdpSocket>> = Mutex::new(Vec::new());
    let reserve = |port| {
        let reservation = UdpSocket::bind((Ipv4Addr::LOCALHOST, port)).ok()?;
        TcpListener::bind((Ipv4Addr::LOCALHOST, port)).ok()?;
        RESERVED.lock().unwrap().push(reservation);
        Some(port)
    };
    (21_000..30_000)
        .find_map(reserve)
        .expect("no free port on loopback")
}

/// The exit status and output of a finished command.
#[derive(Debug)]
pub struct CommandOutput {
    /// The exit status, or `None` after a signal.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl CommandOutput {
    /// Runs `command` to completion.
    pub fn capture(command: &mut Command) -> Self {
        let output = command
            .output()
            .unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    /// The standard output of a command that has to succeed.
    #[track_caller]
    pub fn expect_success(self) -> String {
        assert_eq!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    /// The standard output, which has to be JSON.
    #[track_caller]
    pub fn parse_json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error} in {self:#?}"))
    }
}

/// A program in the background. It is killed on drop, and prints the tail of its log if a test failed.
pub struct Process {
    name: String,
    child: Child,
    log: NamedTempFile,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        let log = tempfile::Builder::new()
            .prefix("testbed-log-")
            .append(true)
            .tempfile()
            .unwrap();
        let sink = || log.as_file().try_clone().unwrap();
        let child = command
            .stdin(Stdio::null())
            .stdout(sink())
            .stderr(sink())
            .spawn();
        let child = child.unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
        Self {
            name: command.get_program().display().to_string(),
            child,
            log,
        }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Standard output and standard error so far.
    pub fn read_log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.log.path()).unwrap_or_default()).into_owned()
    }

    /// The exit status, once it has exited.
    pub fn get_exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().unwrap()
    }

    /// Waits until `ready`, and panics at once if the program exits first.
    #[track_caller]
    pub fn wait_until(&mut self, description: &str, mut ready: impl FnMut(&Self) -> bool) {
        wait_until(description, || {
            if let Some(status) = self.get_exit_status() {
                panic!("{} exited ({status}) before {description}", self.name);
            }
            ready(self)
        });
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Sends `signal` and waits for the process to exit.
    #[track_caller]
    pub fn stop(&mut self, signal: Signal) -> ExitStatus {
        self.signal(signal);
        wait_until("the program has exited", || {
            self.get_exit_status().is_some()
        });
        self.child.wait().unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let ended = self.child.try_wait().is_ok_and(|status| status.is_some());
        let _ = self.child.kill();
        let _ = self.child.wait();
        // A healthy control plane's log is long and never explains a failure.
        let is_control_plane = self.name.ends_with("etcd") || self.name.ends_with("kube-apiserver");
        if std::thread::panicking() && (ended || !is_control_plane) {
            let log = self.read_log();
            // The control plane's components may not write Events, and log each attempt.
            let is_relevant = |line: &&str| !line.contains("Server rejected event");
            let lines: Vec<_> = log.lines().filter(is_relevant).collect();
            eprintln!(
                "--- log of {}\n{}",
                self.name,
                lines[lines.len().saturating_sub(30)..].join("\n")
            );
        }
    }
}
