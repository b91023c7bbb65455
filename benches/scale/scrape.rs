//! `/metrics` with many findings.

use itertools::Itertools;
use testbed::synthetic::{Size, build_all_violators_stranded};
use testbed::{Cluster, Misplaced};

use crate::figures::{
    compute_median, format_size, format_time, mark_if_missed, measure_seconds, print_row,
    print_table_header,
};
use crate::{BINARY, Options, latency, live, meter};

pub fn run(options: &Options) {
    let synthetic = build_all_violators_stranded(
        options.seed,
        options.scale_size(10_000),
        options.scale_size(500),
    );
    let cluster = Cluster::start();
    eprintln!("seeding {} pods", synthetic.count_pods());
    cluster.api.create_all(
        &synthetic
            .generate_namespaces()
            .chain(synthetic.generate_nodes(Size::Minimal))
            .collect_vec(),
    );
    cluster
        .api
        .create_all(&synthetic.generate_pods(Size::Minimal).collect_vec());
    let (controller, _) = live::start_controller(
        &Misplaced::new(BINARY, cluster.write_kubeconfig()),
        &synthetic,
    );
    let seconds =
        compute_median((0..50).map(|_| measure_seconds(|| drop(controller.get("/metrics")))));
    let latencies = latency::measure_under_scrapes(&cluster.api, &controller, &synthetic, 30);
    print_table_header(
        format_args!(
            "{} findings, live:",
            synthetic.get_expected_findings().len()
        ),
        &["", "time (target 50 ms)", "the controller's peak memory"],
    );
    print_row(
        "a scrape",
        [
            mark_if_missed(format_time(seconds), seconds < 0.05),
            format_size(meter::read_peak_bytes(controller.process.id())),
        ],
    );
    latencies.print();
}
