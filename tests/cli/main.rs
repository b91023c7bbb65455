//! The commands, as a person at a terminal meets them.

mod bundles;
mod dumps;
mod explain;
mod files;
mod install;
mod kubectl_habits;
mod namespace_rights;
mod options;
mod outputs;
mod runbook;

use std::{fs, path::PathBuf, process::Command};

use serde_json::{Value, json};
use tempfile::TempDir;
use testbed::{CommandOutput, Misplaced};

const BINARY: &str = env!("CARGO_BIN_EXE_misplaced");
const SHOP: &str = "examples/shop.yaml";

/// The binary, with a kubeconfig that leads nowhere.
fn build_command(args: &[&str]) -> Command {
    let mut command = Misplaced::new(BINARY, "/nonexistent/kubeconfig").build_command(args);
    command.env_remove("COLUMNS").env_remove("CLICOLOR_FORCE");
    command
}

fn run_command(args: &[&str]) -> CommandOutput {
    CommandOutput::capture(&mut build_command(args))
}

/// Runs the words of `line` on the example cluster.
fn run_on_shop(line: &str) -> CommandOutput {
    run_command(&line.split(' ').chain(["-f", SHOP]).collect::<Vec<_>>())
}

fn load_shop() -> Vec<Value> {
    testbed::parse_yaml_documents(&fs::read_to_string(SHOP).unwrap())
}

struct TestDirectory(TempDir);

impl TestDirectory {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn get_path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        fs::write(self.get_path(name), content).unwrap();
        self.get_path(name).display().to_string()
    }
}

fn format_list(objects: &[Value]) -> String {
    json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string()
}

/// Runs the words of `line` on a dump of these objects.
fn run_on_objects(objects: &[Value], line: &str) -> CommandOutput {
    let directory = TestDirectory::new();
    run_command(
        &line
            .split(' ')
            .chain(["-f", &directory.write("dump.json", format_list(objects))])
            .collect::<Vec<_>>(),
    )
}

fn edit_object(objects: &mut [Value], name: &str, edit: impl FnOnce(&mut Value)) {
    edit(
        objects
            .iter_mut()
            .find(|object| object["metadata"]["name"] == name)
            .unwrap(),
    );
}
