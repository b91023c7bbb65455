//! The commands that read manifests: `what-if apply` and `lint`.

mod apply;
mod lint;
mod live;

use std::{fs, path::Path, process::Stdio};

use serde_json::Value;
use tempfile::TempDir;
use testbed::{CommandOutput, Misplaced};

/// Runs the words of `command` in a directory that holds `files`. A file named `stdin` is piped in.
fn run_with_files(command: &str, files: &[(&str, &str)]) -> CommandOutput {
    let directory = TempDir::new().unwrap();
    for (name, text) in files {
        fs::write(directory.path().join(name), text).unwrap();
    }
    run_in_directory(directory.path(), command)
}

fn run_in_directory(directory: &Path, command: &str) -> CommandOutput {
    let misplaced = Misplaced::new(env!("CARGO_BIN_EXE_misplaced"), "/nonexistent/kubeconfig");
    let args: Vec<_> = command.split(' ').collect();
    let stdin = fs::File::open(directory.join("stdin")).map_or(Stdio::null(), Stdio::from);
    let mut command = misplaced.build_command(&args);
    CommandOutput::capture(
        command
            .current_dir(directory)
            .stdin(stdin)
            .env_remove("COLUMNS"),
    )
}

/// A YAML stream with object `i` on line `2 * i + 2`.
fn format_stream(objects: &[Value]) -> String {
    objects
        .iter()
        .map(|object| format!("# Source: chart\n--- {object}\n"))
        .collect()
}

/// Each row of `report[list]`, as the values at the JSON `pointers`.
fn list_rows(report: &Value, list: &str, pointers: &[&str]) -> Vec<String> {
    let format_row = |row: &Value| {
        let values = pointers.iter().filter_map(|pointer| row.pointer(pointer));
        let values = values.map(|value| {
            value
                .as_str()
                .map_or_else(|| value.to_string(), String::from)
        });
        values.collect::<Vec<_>>().join(" ")
    };
    report[list]
        .as_array()
        .into_iter()
        .flatten()
        .map(format_row)
        .collect()
}
