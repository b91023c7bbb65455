//! The built binary and the reference, compared with the real kube-scheduler, controller manager
//! and kubectl.

mod disruptions;
mod filters;
mod harness;
mod healthy_operations;
mod oracle;
mod replay;
mod resilience;
mod rollouts;
mod rules;
mod trial;
mod what_if;

use serde_json::Value;
use testbed::reference::{self, Options, PodName, Report};
use testbed::{Cluster, CommandOutput, Inspect, Misplaced, wait_until_eq, write_list};

const BINARY: &str = env!("CARGO_BIN_EXE_misplaced");

fn connect_misplaced(cluster: &Cluster) -> Misplaced {
    Misplaced::new(BINARY, cluster.write_kubeconfig())
}

/// Runs a command with `-o json` on a dump of `objects`.
fn run_on_dump(objects: &[Value], command_line: &str) -> CommandOutput {
    let dump = tempfile::NamedTempFile::new().unwrap();
    write_list(dump.path(), objects);
    let mut command = Misplaced::new(BINARY, "/dev/null").build_command(&[]);
    command
        .args(command_line.split(' '))
        .args(["-o", "json", "-f"]);
    CommandOutput::capture(command.arg(dump.path()))
}

fn run_kubectl(cluster: &Cluster, command_line: &str) {
    let mut command = cluster.build_kubectl_command(&[]);
    CommandOutput::capture(command.args(command_line.split(' '))).expect_success();
}

/// Saves `objects` for `misplaced -f`, and returns the file's path.
fn save_dump(name: &str, objects: &[Value]) -> String {
    let path = format!("{}/{name}.json", env!("CARGO_TARGET_TMPDIR"));
    write_list(path.as_ref(), objects);
    path
}

fn build_reference(objects: &[Value]) -> reference::Cluster {
    reference::Cluster::new(objects, Options::default())
}

/// The report of `audit`, once it equals the reference's for `objects`. It can lag a write.
#[track_caller]
fn wait_for_matching_audit(misplaced: &Misplaced, objects: &[Value]) -> Value {
    let mut report = Value::Null;
    wait_until_eq(build_reference(objects).compute_report(), || {
        report = misplaced.audit();
        serde_json::from_value::<Report>(report.clone()).unwrap()
    });
    report
}

fn list_kind<'a>(objects: &'a [Value], kind: &'a str) -> impl Iterator<Item = &'a Value> + Clone {
    objects.iter().filter(move |object| object["kind"] == kind)
}

/// The pods that have not finished.
fn list_active_pods(objects: &[Value]) -> impl Iterator<Item = &Value> + Clone {
    list_kind(objects, "Pod").filter(|pod| {
        let phase = &pod["status"]["phase"];
        phase != "Succeeded" && phase != "Failed"
    })
}

fn get_pod_name(pod: &Value) -> PodName {
    PodName {
        namespace: pod.namespace().into(),
        pod: pod.name().into(),
    }
}

#[track_caller]
fn find_pod<'a>(objects: &'a [Value], name: &PodName) -> &'a Value {
    let mut pods = list_kind(objects, "Pod");
    pods.find(|pod| get_pod_name(pod) == *name)
        .unwrap_or_else(|| panic!("there is no pod {name}"))
}
