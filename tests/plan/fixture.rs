//! Small clusters in files.

use serde_json::{Value, json};
use tempfile::TempDir;
use testbed::{
    Build, CommandOutput, HOSTNAME, Inspect, Misplaced, ZONE, build_budget, build_deployment,
    build_job, build_namespace, build_node, build_template, build_term, write_list,
};

pub const BINARY: &str = env!("CARGO_BIN_EXE_misplaced");
pub const NAMESPACE: &str = "shop";

pub struct Dump {
    pub objects: Vec<Value>,
}

impl Dump {
    /// `nodes` has a `NAME:ZONE` word for each node. Each has 4 CPUs.
    pub fn new(nodes: &str) -> Self {
        let mut objects = build_nodes(nodes);
        objects.push(build_namespace(NAMESPACE));
        // Without any budget in the files, budgets could be unknown.
        objects.push(build_budget(NAMESPACE, "absent", "maxUnavailable", 1));
        Self { objects }
    }

    pub fn add_object(mut self, object: Value) -> Self {
        self.objects.push(object);
        self
    }

    /// Adds a Deployment that is named as the `app` label of `template`.
    pub fn add_deployment(self, template: Value, nodes: &str) -> Self {
        let name = template["metadata"]["labels"]["app"].as_str().unwrap();
        let replicas = nodes.split(' ').count() as u32;
        self.add_workload(
            build_deployment(NAMESPACE, name, replicas, template.clone()),
            nodes,
        )
    }

    /// Adds `workload`, and a pod `NAME-INDEX` on each of `nodes`. The node `-` leaves it unschedulable.
    pub fn add_workload(mut self, workload: Value, nodes: &str) -> Self {
        let (kind, name) = (&workload["kind"], workload.name());
        for (position, node) in nodes.split(' ').enumerate() {
            let pod_name = format!("{name}-{position}");
            let pod = build_pod_from(&workload["spec"]["template"], &pod_name, node);
            self.objects.push(if kind == "Deployment" {
                pod.owned_by_deployment(name)
            } else {
                let owner = json!({"kind": kind, "name": name, "uid": name, "controller": true});
                pod.with_item(&["metadata", "ownerReferences"], owner)
            });
        }
        self.add_object(workload)
    }

    /// Edits the first object with this name.
    pub fn edit_object(mut self, name: &str, edit: impl FnOnce(Value) -> Value) -> Self {
        let object = self.objects.iter_mut().find(|it| it.name() == name);
        let object = object.unwrap_or_else(|| panic!("no object is named {name}"));
        *object = edit(object.take());
        self
    }

    pub fn run_command(&self, line: &str) -> CommandOutput {
        self.run_args(&line.split(' ').collect::<Vec<_>>())
    }

    pub fn run_args(&self, args: &[&str]) -> CommandOutput {
        let directory = TempDir::new().unwrap();
        let path = directory.path().join("dump.json");
        write_list(&path, &self.objects);
        let mut command = Misplaced::new(BINARY, "/nonexistent/kubeconfig").build_command(args);
        CommandOutput::capture(command.env_remove("COLUMNS").arg("-f").arg(path))
    }

    /// The only explanation that `explain -o json` gives for the words of `subject`.
    #[track_caller]
    pub fn explain_subject(&self, subject: &str) -> Value {
        get_only_explanation(&self.run_command(&format!("explain {subject} -o json")))
    }

    pub fn build_plan(&self) -> Value {
        self.run_command("plan -o json").parse_json()
    }
}

pub fn build_nodes(nodes: &str) -> Vec<Value> {
    let build = |word: &str| {
        let (name, zone) = word.split_once(':').unwrap();
        let node = build_node(name).labels(&[(ZONE, zone)]);
        node.schedulable("4", "16Gi")
    };
    nodes.split(' ').map(build).collect()
}

pub fn build_pod_from(template: &Value, name: &str, node: &str) -> Value {
    let pod = (template.clone())
        .with(&["apiVersion"], "v1")
        .with(&["kind"], "Pod")
        .with(&["metadata", "namespace"], NAMESPACE)
        .with(&["metadata", "name"], name)
        .with(&["metadata", "uid"], format!("uid-{name}"));
    if node != "-" {
        return pod.with(&["spec", "nodeName"], node);
    }
    let condition = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable"});
    pod.phase("Pending")
        .with_item(&["status", "conditions"], condition)
}

/// A template whose pods must not share a node.
pub fn build_anti_affine_template(app: &str) -> Value {
    build_template(app).anti_affinity(build_term(&[("app", app)], HOSTNAME))
}

/// A template whose pods need a node with `disk=ssd`.
pub fn build_ssd_template(app: &str) -> Value {
    build_template(app).node_selector(&[("disk", "ssd")])
}

pub fn add_ssd_label(node: Value) -> Value {
    node.labels(&[("disk", "ssd")])
}

/// Only n2 and n3 have `disk=ssd`.
pub fn build_ssd_cluster() -> Dump {
    Dump::new("n1:a n2:a n3:a")
        .edit_object("n2", add_ssd_label)
        .edit_object("n3", add_ssd_label)
}

pub fn build_ssd_job(backoff_limit: u32) -> Value {
    build_job(NAMESPACE, "report", build_ssd_template("report"))
        .with(&["spec", "backoffLimit"], backoff_limit)
}

/// Two anti-affine pods on n1, and two empty nodes.
pub fn build_pair() -> Dump {
    Dump::new("n1:a n2:a n3:a").add_deployment(build_anti_affine_template("web"), "n1 n1")
}

#[track_caller]
pub fn get_only_explanation(output: &CommandOutput) -> Value {
    let all = output.parse_json();
    let explanations = ["pods", "workloads", "nodes"]
        .map(|key| all[key].items())
        .concat();
    let [only] = <[Value; 1]>::try_from(explanations).unwrap();
    only
}

pub fn list_commands(explanation: &Value) -> Vec<&str> {
    let advice = explanation["repair"].items().iter();
    advice.filter_map(|it| it["command"].as_str()).collect()
}

/// The descriptions of the advice, one to a line.
pub fn join_advice(explanation: &Value) -> String {
    let advice = explanation["repair"].items().iter();
    advice
        .map(|it| format!("{}\n", get_text(it, "description")))
        .collect()
}

pub fn get_text<'a>(value: &'a Value, key: &str) -> &'a str {
    value[key]
        .as_str()
        .unwrap_or_else(|| panic!("{key} is not a string in {value}"))
}

/// `POD CHECK`, or `WORKLOAD CHECK` for a single point of failure.
pub fn format_problem(problem: &Value) -> String {
    let name = problem["pod"].as_str();
    let name = name.unwrap_or_else(|| get_text(&problem["workload"], "name"));
    format!("{name} {}", get_text(problem, "check"))
}

/// `POD FROM>TO`
pub fn list_steps(plan: &Value) -> Vec<String> {
    let format_step = |step| {
        let [pod, from, to] = ["pod", "from", "to"].map(|key| get_text(step, key));
        format!("{pod} {from}>{to}")
    };
    plan["steps"].items().iter().map(format_step).collect()
}

/// `PROBLEM CAUSE`
pub fn list_unrepaired(plan: &Value) -> Vec<String> {
    let rows = plan["unrepaired"].items().iter();
    rows.map(|row| format!("{} {}", format_problem(row), get_text(row, "cause")))
        .collect()
}
