//! `scripts/check-core-imports`, on source trees that it must accept and reject.

use std::fs;
use std::process::Command;

use testbed::{CommandOutput, assert_contains_all};

const CORE_MODULES: [&str; 6] = [
    "model",
    "index",
    "plugins",
    "checks",
    "engine",
    "simulation",
];

/// Runs the script on a tree whose only code is `line`, in `module`.
fn check_line(module: &str, line: &str) -> CommandOutput {
    let source_directory = tempfile::tempdir().unwrap();
    for name in CORE_MODULES.into_iter().chain([module]) {
        fs::create_dir_all(source_directory.path().join(name)).unwrap();
    }
    fs::write(source_directory.path().join(module).join("mod.rs"), line).unwrap();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/check-core-imports");
    CommandOutput::capture(Command::new(script).arg(source_directory.path()))
}

#[test]
fn a_client_a_runtime_or_a_clock_in_a_core_module_fails_the_check() {
    let lines = [
        "use kube::Api;",
        "type Pod = k8s_openapi::api::core::v1::Pod;",
        "use tokio as runtime;",
        "use std::time::{Duration, Instant};",
        "let now = jiff::Timestamp::now();",
        "use crate::{client::Cache, model::Pod};",
    ];
    for (module, line) in CORE_MODULES.into_iter().zip(lines) {
        let output = check_line(module, line);
        assert_eq!(output.code, Some(1), "{line}");
        assert_contains_all(&output.stderr, &[&format!("{module}/mod.rs:1:{line}")]);
    }
}

#[test]
fn comments_durations_and_other_modules_pass_the_check() {
    check_line("model", "// As kube::Api does.").expect_success();
    check_line("engine", "use std::time::Duration;").expect_success();
    check_line("client", "use kube::Api;").expect_success();
}
