//! Rendering the chart with Helm.

use std::process::Command;

use serde_json::Value;
use testbed::{CommandOutput, find_program, parse_yaml_documents};

use crate::repository;

/// Enables every option that adds an object to the auditor's own.
pub const EVERY_OBJECT: &str = "podDisruptionBudget.enabled=true,networkPolicy.enabled=true,\
    serviceMonitor.enabled=true,prometheusRule.enabled=true,dashboard.enabled=true,\
    prometheusRule.alerts.skewedSpread.enabled=true";
pub const PLAIN_RULES: &str = "manifests/prometheus-rules.yaml";

/// `helm VERB` for the release `misplaced` in the namespace `misplaced`.
pub fn build_helm_command(verb: &str, arguments: &[&str]) -> Command {
    let mut command = find_program("helm");
    command
        .args([verb, "misplaced"])
        .arg(repository::resolve_path("manifests/chart"));
    command.args(["--namespace", "misplaced"]).args(arguments);
    command
}

pub struct Manifests(pub Vec<Value>);

impl Manifests {
    /// `values` as for `--set`.
    pub fn render(values: &str) -> Self {
        Self(parse_yaml_documents(
            &CommandOutput::capture(&mut build_helm_command("template", &["--set", values]))
                .expect_success(),
        ))
    }

    pub fn load_plain() -> Self {
        Self(parse_yaml_documents(&repository::read_file(
            "manifests/install.yaml",
        )))
    }

    #[track_caller]
    pub fn get_object(&self, kind: &str) -> &Value {
        let found: Vec<_> = self
            .0
            .iter()
            .filter(|object| object["kind"] == kind)
            .collect();
        assert_eq!(found.len(), 1, "objects of kind {kind}");
        found[0]
    }

    pub fn get_pod_template(&self) -> &Value {
        &self.get_object("Deployment")["spec"]["template"]
    }

    pub fn get_container(&self) -> &Value {
        &self.get_pod_template()["spec"]["containers"][0]
    }

    /// What the Prometheus Operator would write to a rule file.
    pub fn get_rules(&self) -> Value {
        self.get_object("PrometheusRule")["spec"].clone()
    }
}

pub fn load_plain_rules() -> Value {
    parse_yaml_documents(&repository::read_file(PLAIN_RULES)).remove(0)
}

/// The rule file for `values`, as for `--set`.
pub fn render_rules(values: &str) -> Value {
    Manifests::render(&format!("prometheusRule.enabled=true,{values}")).get_rules()
}

#[track_caller]
pub fn get_array(list: &Value) -> &[Value] {
    list.as_array()
        .unwrap_or_else(|| panic!("not a list: {list}"))
}

#[track_caller]
pub fn get_string(string: &Value) -> &str {
    string
        .as_str()
        .unwrap_or_else(|| panic!("not a string: {string}"))
}
