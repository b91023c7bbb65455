//! What `/metrics` serves, against promtool and against the page that documents it.

use std::collections::BTreeSet;
use std::fs::{self, File};

use testbed::{
    Build, Cluster, CommandOutput, Misplaced, build_namespace, build_node, build_pod, find_program,
    wait_until,
};

use crate::BINARY;
use crate::monitoring::build_unschedulable_pod;
use crate::repository::{list_table_keys, read_file};

#[test]
fn the_served_metrics_pass_promtool_and_are_exactly_the_documented_ones() {
    let cluster = Cluster::start();
    let stranded = build_pod("ml", "train", "n1").node_selector(&[("pool", "gpu")]);
    let single_replica = build_pod("ml", "admin", "n1")
        .owned_by_deployment("admin")
        .ready();
    let unschedulable = build_unschedulable_pod("ml", "queued");
    cluster.api.seed_objects(&[
        build_namespace("ml"),
        build_node("n1"),
        stranded,
        single_replica,
        unschedulable,
    ]);
    let controller = Misplaced::new(BINARY, cluster.write_kubeconfig())
        .start_controller(&["--leader-elect", "--event-delay=0s"]);
    wait_until("every series is present", || {
        let scrape = controller.scrape();
        scrape.sum_values("misplaced_stranded_pods", &[]) == Some(1.0)
            && scrape.sum_values("misplaced_events_total", &[("result", "written")]) == Some(1.0)
            && scrape.sum_values("misplaced_workload_single_replica", &[]) == Some(1.0)
    });
    let exposition = controller.scrape().text;

    let saved = cluster.get_temp_directory().join("metrics.txt");
    fs::write(&saved, &exposition).unwrap();
    CommandOutput::capture(
        find_program("promtool")
            .args(["check", "metrics"])
            .stdin(File::open(saved).unwrap()),
    )
    .expect_success();

    // The client library's process collector is documented as one family.
    let families = exposition
        .lines()
        .filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next());
    let served: BTreeSet<_> = families
        .map(|name| {
            if name.starts_with("process_") {
                "process_*"
            } else {
                name
            }
        })
        .collect();
    let page = read_file("docs/metrics.md");
    assert_eq!(
        served,
        list_table_keys(page.split_once("\n## ").unwrap().1)
            .into_iter()
            .collect()
    );
}
