//! Small clusters in the namespace `shop`, and short forms of a `what-if` report.

use serde_json::{Value, json};
use testbed::{
    Build, CommandOutput, ZONE, build_deployment, build_namespace, build_node, build_stateful_set,
    build_template,
};

use crate::{parse_report, run_on_file};

pub struct Fixture(pub Vec<Value>);

/// A template with the label `app` that requests `cpu`.
pub fn build_sized_template(app: &str, cpu: &str) -> Value {
    build_template(app).requests(&[("cpu", cpu)])
}

impl Fixture {
    /// Nodes `n1`, `n2`… with 4 CPUs each, in the given zones.
    pub fn new(zones: &[&str]) -> Self {
        let build = |(position, zone): (usize, &&str)| {
            build_node(&format!("n{}", position + 1))
                .labels(&[(ZONE, zone)])
                .schedulable("4", "16Gi")
        };
        Self(
            zones
                .iter()
                .enumerate()
                .map(build)
                .chain([build_namespace("shop")])
                .collect(),
        )
    }

    pub fn add(mut self, objects: impl IntoIterator<Item = Value>) -> Self {
        self.0.extend(objects);
        self
    }

    /// A Deployment with a pod `APP-0`, `APP-1`… on each of `nodes`.
    pub fn add_deployment(self, template: Value, nodes: &[&str]) -> Self {
        let app = get_app(&template);
        self.add_pods(
            &template,
            ("ReplicaSet", &format!("{app}-abc")),
            ("pod-template-hash", "abc"),
            nodes,
        )
        .add([build_deployment("shop", &app, nodes.len() as u32, template)])
    }

    pub fn add_stateful_set(self, template: Value, nodes: &[&str]) -> Self {
        let app = get_app(&template);
        self.add_pods(
            &template,
            ("StatefulSet", &app),
            ("controller-revision-hash", "abc"),
            nodes,
        )
        .add([build_stateful_set(
            "shop",
            &app,
            nodes.len() as u32,
            template,
        )])
    }

    /// An empty node name gives a Pending pod.
    pub fn add_pods(
        self,
        template: &Value,
        (kind, owner): (&str, &str),
        label: (&str, &str),
        nodes: &[&str],
    ) -> Self {
        let build_pod = |(ordinal, node): (usize, &&str)| {
            let pod = (template
                .clone()
                .labels(&[label])
                .with(&["apiVersion"], "v1")
                .with(&["kind"], "Pod"))
            .with(&["metadata", "namespace"], "shop")
            .with(
                &["metadata", "name"],
                format!("{}-{ordinal}", get_app(template)),
            )
            .with(
                &["metadata", "ownerReferences"],
                json!([{"kind": kind, "name": owner, "controller": true}]),
            );
            match *node {
                "" => pod.phase("Pending").with(
                    &["status", "conditions"],
                    json!([{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]),
                ),
                node => pod.with(&["spec", "nodeName"], node).phase("Running"),
            }
        };
        self.add(nodes.iter().enumerate().map(build_pod))
    }

    pub fn edit(mut self, kind: &str, name: &str, edit: impl FnOnce(Value) -> Value) -> Self {
        let object = self
            .0
            .iter_mut()
            .find(|object| object["kind"] == kind && object["metadata"]["name"] == name)
            .unwrap();
        *object = edit(object.take());
        self
    }

    pub fn run(&self, command: &str) -> CommandOutput {
        let file = tempfile::NamedTempFile::new().unwrap();
        serde_json::to_writer(
            std::io::BufWriter::new(&file),
            &json!({"kind": "List", "items": self.0}),
        )
        .unwrap();
        run_on_file(file.path().to_str().unwrap(), command)
    }

    pub fn predict(&self, words: &str) -> Prediction {
        let output = self.run(&format!("what-if {words} -o json"));
        Prediction {
            report: parse_report(&output),
            exit_code: output.code.unwrap(),
        }
    }
}

fn get_app(template: &Value) -> String {
    template["metadata"]["labels"]["app"]
        .as_str()
        .unwrap()
        .into()
}

pub struct Prediction {
    pub report: Value,
    pub exit_code: i32,
}

impl Prediction {
    /// The exit status, then each placement as `pod>node`, then each pod that is listed as `list:pod`.
    pub fn summarize(&self) -> String {
        let list_rows = |key: &str| self.report[key].as_array().unwrap().iter();
        let placements = list_rows("placements").map(|row| {
            format!(
                "{}>{}",
                row["pod"].as_str().unwrap(),
                row["to"].as_str().unwrap()
            )
        });
        let lists = ["stranded", "blocked", "lost", "unknown", "unreplaced"];
        let problems = lists.into_iter().flat_map(|key| {
            list_rows(key).map(move |row| format!("{key}:{}", row["pod"].as_str().unwrap()))
        });
        [format!("exit {}", self.exit_code)]
            .into_iter()
            .chain(placements)
            .chain(problems)
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// `Outcome ready/surviving/recovered`
    pub fn get_outcome(&self, name: &str) -> String {
        let row = self.report["workloads"]
            .as_array()
            .unwrap()
            .iter()
            .find(|row| row["workload"]["name"] == name)
            .unwrap();
        format!(
            "{} {}/{}/{}",
            row["outcome"].as_str().unwrap(),
            row["ready"],
            row["surviving"],
            row["recovered"]
        )
    }

    pub fn get_reason(&self, list: &str) -> &str {
        self.report[list][0]["reason"].as_str().unwrap()
    }
}
