//! Running the built binary against one kubeconfig.

use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use crate::process::build_isolated_command;
use crate::{CommandOutput, Controller};

/// The flags of a controller that writes each Event without delay.
pub const NO_EVENT_DELAY: &[&str] = &["--event-delay", "0s"];

/// The binary, as one user of one cluster.
#[derive(Clone)]
pub struct Misplaced {
    binary: PathBuf,
    kubeconfig: PathBuf,
}

impl Misplaced {
    /// Tests pass `env!("CARGO_BIN_EXE_misplaced")`.
    pub fn new(binary: impl Into<PathBuf>, kubeconfig: impl Into<PathBuf>) -> Self {
        Self {
            binary: binary.into(),
            kubeconfig: kubeconfig.into(),
        }
    }

    pub fn build_command(&self, args: &[&str]) -> Command {
        let mut command = build_isolated_command(self.binary.clone());
        command.env("KUBECONFIG", &self.kubeconfig).args(args);
        command
    }

    /// Runs a command to completion.
    pub fn run_command(&self, args: &[&str]) -> CommandOutput {
        CommandOutput::capture(&mut self.build_command(args))
    }

    /// The report of `audit -o json`. It can lag a write by some milliseconds.
    #[track_caller]
    pub fn audit(&self) -> Value {
        self.run_command(&["audit", "-o", "json"]).parse_json()
    }

    /// Starts `run` and waits until it listens.
    #[track_caller]
    pub fn spawn_controller(&self, flags: &[&str]) -> Controller {
        Controller::spawn(self.build_command(&["run"]).args(flags))
    }

    /// Starts `run` and waits until it is ready.
    #[track_caller]
    pub fn start_controller(&self, flags: &[&str]) -> Controller {
        let mut controller = self.spawn_controller(flags);
        controller.wait_until_ready();
        controller
    }
}

/// The findings of a report as sorted `namespace/pod Check` lines, like [`crate::Scrape::list_findings`].
#[track_caller]
pub fn list_findings(report: &Value) -> Vec<String> {
    let line = |finding: &Value| {
        let [namespace, pod, check] =
            ["namespace", "pod", "check"].map(|key| finding[key].as_str().unwrap());
        format!("{namespace}/{pod} {check}")
    };
    let mut lines: Vec<_> = report["findings"]
        .as_array()
        .expect("a report has findings")
        .iter()
        .map(line)
        .collect();
    lines.sort();
    lines
}

#[track_caller]
pub fn assert_contains_all(text: &str, fragments: &[&str]) {
    for fragment in fragments {
        assert!(text.contains(fragment), "{fragment:?} is not in: {text}");
    }
}

/// Asserts exit status 2, an empty stdout, and each of `causes` in stderr.
#[track_caller]
pub fn assert_fails_with(output: &CommandOutput, causes: &[&str]) {
    assert_eq!(
        (output.code, &*output.stdout),
        (Some(2), ""),
        "{}",
        output.stderr
    );
    assert_contains_all(&output.stderr, causes);
}
