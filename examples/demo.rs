//! A drift, a drain that would hang and a zone at risk, on a real API server. `scripts/demo` runs this.

use serde_json::Value;
use testbed::{
    Build, Cluster, CommandOutput, Controller, Inspect, Misplaced, parse_yaml_documents, wait_until,
};

const RELABELLED_POD: &str = "ranker-84d5f6c7b-w9hg5";

/// The example cluster, with its bound pods Ready, before node-4 lost the label that the ranker needs.
fn build_shop() -> Vec<Value> {
    let prepare_object = |object: Value| match object.name() {
        "node-4" => object.labels(&[("pool", "gpu")]),
        _ if object.node_name().is_some() => object.ready(),
        _ => object,
    };
    parse_yaml_documents(include_str!("shop.yaml"))
        .into_iter()
        .map(prepare_object)
        .collect()
}

/// Prints each command line, then its output.
struct Terminal {
    cluster: Cluster,
    misplaced: Misplaced,
    controller: Controller,
}

impl Terminal {
    fn run_kubectl(&self, args: &str) {
        let output = CommandOutput::capture(
            &mut self
                .cluster
                .build_kubectl_command(&args.split(' ').collect::<Vec<_>>()),
        )
        .expect_success();
        print!("\n$ kubectl {args}\n{output}");
    }

    fn run_misplaced(&self, args: &str, expected_status: i32) {
        let CommandOutput {
            code,
            stdout,
            stderr,
        } = self
            .misplaced
            .run_command(&args.split(' ').collect::<Vec<_>>());
        print!("\n$ misplaced {args}\n{stdout}{stderr}");
        assert_eq!(code, Some(expected_status));
    }

    /// Waits for a series of `metric` that has `label`, and prints every such series.
    fn print_metrics(&self, metric: &str, label: &str) {
        let list_series = || {
            let text = self.controller.scrape().text;
            let is_match = |line: &&str| line.starts_with(metric) && line.contains(label);
            text.lines()
                .filter(is_match)
                .map(String::from)
                .collect::<Vec<_>>()
        };
        wait_until(metric, || !list_series().is_empty());
        let url = self.controller.get_url("/metrics");
        println!("\n$ curl -s {url} | grep '^{metric}.*{label}'");
        println!("{}", list_series().join("\n"));
    }

    fn wait_for_event(&self, reason: &str) {
        wait_until(reason, || {
            self.cluster
                .api
                .list_events()
                .iter()
                .any(|event| event.reason == reason)
        });
        self.run_kubectl(&format!("events -n ml --for pod/{RELABELLED_POD}"));
    }
}

fn main() {
    let binary = std::env::current_exe()
        .unwrap()
        .ancestors()
        .nth(2)
        .unwrap()
        .join("misplaced");

    println!(
        "# Starting etcd and kube-apiserver on loopback, examples/shop.yaml, and `misplaced run --event-delay 2s`."
    );
    let (cluster, shop) = (Cluster::start(), build_shop());
    cluster.api.seed_objects(&shop);
    let misplaced = Misplaced::new(binary, cluster.write_kubeconfig());
    let bound_count = shop.iter().filter_map(Inspect::node_name).count();
    wait_until("the shop is visible", || {
        misplaced.audit()["summary"]["pods"] == bound_count
    });
    let controller = misplaced.start_controller(&["--event-delay", "2s"]);
    let terminal = Terminal {
        cluster,
        misplaced,
        controller,
    };
    terminal.run_kubectl("get pods -A -o custom-columns=NAMESPACE:.metadata.namespace,POD:.metadata.name,NODE:.spec.nodeName");
    terminal.run_misplaced("audit -l app=ranker", 0);

    println!(
        "\n# 1. A drift. The ranker needs pool=gpu. Someone relabels its node, and Kubernetes reports nothing."
    );
    terminal.run_kubectl("label node node-4 pool=general --overwrite");
    terminal.wait_for_event("NodeSelectorViolated");
    terminal.print_metrics("misplaced_pods", r#"workload="ranker""#);
    terminal.run_misplaced("audit -l app=ranker", 1);

    println!("\n# The label goes back.");
    terminal.run_kubectl("label node node-4 pool=gpu --overwrite");
    terminal.wait_for_event("PlacementRestored");
    terminal.run_misplaced("audit -l app=ranker", 0);

    println!("\n# 2. A drain that would hang.");
    terminal.run_misplaced("what-if drain node-3", 1);

    println!("\n# 3. A zone that would take a service down.");
    terminal.run_misplaced("resilience -l app=queue", 1);
    terminal.print_metrics("misplaced_workload_risk", r#"workload="queue""#);

    if std::env::args().any(|arg| arg == "--keep") {
        println!(
            "\nThe cluster and the controller ({}) stay up:",
            terminal.controller.get_url("/metrics")
        );
        println!(
            "  export KUBECONFIG={}",
            terminal.cluster.write_kubeconfig().display()
        );
        std::mem::forget(terminal);
    }
}
