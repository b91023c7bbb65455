//! The commands that simulate, on files.

mod drains;
mod fixture;
mod node_choice;
mod outages;
mod races;
mod resilience;
mod resilience_properties;
mod rollouts;
mod scenarios;
mod unknown;

use serde_json::Value;
use testbed::{CommandOutput, Misplaced};

/// Runs the words of `command` on the file at `path`.
fn run_on_file(path: &str, command: &str) -> CommandOutput {
    let args: Vec<_> = command.split(' ').chain(["-f", path]).collect();
    let misplaced = Misplaced::new(env!("CARGO_BIN_EXE_misplaced"), "/nonexistent/kubeconfig");
    CommandOutput::capture(misplaced.build_command(&args).env_remove("COLUMNS"))
}

fn parse_report(output: &CommandOutput) -> Value {
    serde_json::from_str(&output.stdout).unwrap_or_else(|error| panic!("{error}: {output:?}"))
}
