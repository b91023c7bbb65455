//! The resource usage of a process, as the kernel reports it.

use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::process::{self, Command};

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use serde::{Deserialize, Serialize};
use testbed::CommandOutput;

use crate::figures::{compute_median, measure_seconds};

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct ProcessUsage {
    pub seconds: f64,
    pub cpu_seconds: f64,
    pub peak_bytes: f64,
}

impl ProcessUsage {
    pub fn compute_median(runs: impl IntoIterator<Item = Self>) -> Self {
        let runs: Vec<_> = runs.into_iter().collect();
        Self {
            seconds: compute_median(runs.iter().map(|run| run.seconds)),
            cpu_seconds: compute_median(runs.iter().map(|run| run.cpu_seconds)),
            peak_bytes: compute_median(runs.iter().map(|run| run.peak_bytes)),
        }
    }

    /// The usage of the running process `id`, which started `seconds` ago.
    pub fn read_from_proc(id: u32, seconds: f64) -> Self {
        let stat = fs::read_to_string(format!("/proc/{id}/stat")).unwrap();
        let user_and_system = stat
            .rsplit(')')
            .next()
            .unwrap()
            .split_whitespace()
            .skip(11)
            .take(2);
        let clock_ticks: f64 = user_and_system
            .map(|ticks| ticks.parse::<f64>().unwrap())
            .sum();
        Self {
            seconds,
            cpu_seconds: clock_ticks / 100.0,
            peak_bytes: read_peak_bytes(id),
        }
    }
}

pub fn read_peak_bytes(id: u32) -> f64 {
    let status = fs::read_to_string(format!("/proc/{id}/status")).unwrap();
    let kib = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    kib.unwrap().trim().parse::<f64>().unwrap() * 1024.0
}

/// A command that runs this executable as the [`crate::Child`] named `role`.
pub fn build_child_command(role: &str) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.arg(role);
    command
}

/// Runs a command that may report findings but must not fail.
///
/// A child's peak memory starts at its parent's, so a small intermediate process spawns it.
pub fn measure_command(command: &Command) -> (ProcessUsage, CommandOutput) {
    let report = tempfile::NamedTempFile::new().unwrap();
    let mut meter = build_child_command("meter");
    meter
        .arg(report.path())
        .arg(command.get_program())
        .args(command.get_args());
    for (key, value) in command.get_envs() {
        match value {
            Some(value) => meter.env(key, value),
            None => meter.env_remove(key),
        };
    }
    let output = CommandOutput::capture(&mut meter);
    assert!(
        matches!(output.code, Some(0 | 1)),
        "{command:?}: {}",
        output.stderr
    );
    (serde_json::from_reader(report).unwrap(), output)
}

pub fn run_meter_child(report: &Path, command: &[OsString]) {
    let mut code = None;
    let seconds = measure_seconds(|| {
        code = Command::new(&command[0])
            .args(&command[1..])
            .status()
            .unwrap()
            .code()
    });
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN).unwrap();
    let usage = ProcessUsage {
        seconds,
        cpu_seconds: (usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6,
        peak_bytes: usage.max_rss() as f64 * 1024.0,
    };
    fs::write(report, serde_json::to_vec(&usage).unwrap()).unwrap();
    process::exit(code.unwrap_or(2));
}
