//! A running `misplaced run`.

use std::process::{Command, ExitStatus};

use serde_json::Value;

use crate::{Process, Scrape, Signal, http_get, wait_until_eq};

/// The controller, killed on drop.
pub struct Controller {
    pub process: Process,
    /// `127.0.0.1:PORT`
    pub address: String,
}

impl Controller {
    /// Starts `command` on a free port with JSON logs, and waits until it listens.
    /// Both are set by variables, so the command's own flags take precedence.
    #[track_caller]
    pub fn spawn(command: &mut Command) -> Self {
        command
            .env("MISPLACED_LISTEN", "127.0.0.1:0")
            .env("MISPLACED_LOG_FORMAT", "json");
        let mut process = Process::spawn(command);
        let mut address = None;
        process.wait_until("the controller listens", |process| {
            let line = parse_log_lines(process)
                .into_iter()
                .find(|line| line["message"] == "listening");
            address = line.and_then(|line| line["address"].as_str().map(str::to_owned));
            address.is_some()
        });
        Self {
            process,
            address: address.unwrap(),
        }
    }

    #[track_caller]
    pub fn wait_until_ready(&mut self) {
        let url = self.get_url("/readyz");
        self.process.wait_until("the controller is ready", |_| {
            matches!(http_get(&url), Ok((200, _)))
        });
    }

    pub fn get_url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    /// The status and body of `GET path`.
    #[track_caller]
    pub fn get(&self, path: &str) -> (u16, String) {
        http_get(&self.get_url(path)).unwrap_or_else(|error| panic!("GET {path}: {error}"))
    }

    #[track_caller]
    pub fn scrape(&self) -> Scrape {
        let (status, text) = self.get("/metrics");
        assert_eq!(status, 200, "{text}");
        Scrape::parse(text)
    }

    /// The sum of all series of the metric `name`, or `None` if there is none.
    #[track_caller]
    pub fn get_metric(&self, name: &str) -> Option<f64> {
        self.scrape().sum_values(name, &[])
    }

    /// Waits until `misplaced_pod_info` holds exactly these `namespace/pod Check` lines.
    #[track_caller]
    pub fn wait_for_findings(&self, expected: &[&str]) {
        wait_until_eq(expected, || self.scrape().list_findings());
    }

    /// The warnings and errors in the log so far, as JSON lines.
    pub fn get_warning_logs(&self) -> Vec<String> {
        let is_warning = |line: &&Value| line["level"] == "WARN" || line["level"] == "ERROR";
        self.get_logs()
            .iter()
            .filter(is_warning)
            .map(Value::to_string)
            .collect()
    }

    /// The log so far, one object per line.
    pub fn get_logs(&self) -> Vec<Value> {
        parse_log_lines(&self.process)
    }

    /// Sends SIGTERM and waits for the process to exit.
    #[track_caller]
    pub fn terminate(&mut self) -> ExitStatus {
        self.process.stop(Signal::TERM)
    }

    /// Sends SIGKILL and waits for the process to exit.
    #[track_caller]
    pub fn kill(&mut self) {
        self.process.stop(Signal::KILL);
    }
}

fn parse_log_lines(process: &Process) -> Vec<Value> {
    process
        .read_log()
        .lines()
        .filter_map(|line| serde_json::from_str(line).ok())
        .collect()
}
