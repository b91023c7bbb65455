//! Each command on a real API server, beside the peers and an earlier release.

use std::thread::sleep;
use std::time::{Duration, Instant};

use itertools::Itertools;
use testbed::synthetic::{Size, SyntheticCluster};
use testbed::{Api, Cluster, Controller, DEFAULT_TIMEOUT, Misplaced, get_object_path, http_get};

use crate::figures::{
    MIB, compute_median, format_growth, format_size, format_time, mark_if_missed, print_row,
    print_table_header,
};
use crate::meter::{ProcessUsage, measure_command};
use crate::{BINARY, Options, latency, peer, records};

const RUNS: usize = 7;

/// The resources that one client used, and those that the API server used for it.
struct ResourceUsage {
    own: ProcessUsage,
    server_cpu_seconds: f64,
    server_bytes: f64,
}

pub fn run(options: &Options) {
    let synthetic = SyntheticCluster::generate_mixed(options.seed, options.scale_size(15_000));
    let cluster = Cluster::start();
    eprintln!("seeding {} pods", synthetic.count_pods());
    cluster
        .api
        .seed_objects(&synthetic.generate_objects(Size::Full).collect_vec());
    eprintln!("measuring");
    let (api, misplaced) = (
        &cluster.api,
        Misplaced::new(BINARY, cluster.write_kubeconfig()),
    );
    let [explain, drain] = records::build_query_arguments(&synthetic);
    let (namespace, name) = synthetic.get_first_workload();
    let explain_workload = ["explain", "-n", &namespace, "deployment", &name];
    let added_count = options.scale_size(3_000);
    let baseline = Misplaced::new(
        options.baseline.as_deref().unwrap_or(BINARY.as_ref()),
        cluster.write_kubeconfig(),
    );
    let clients: [&dyn Fn() -> ProcessUsage; 9] = [
        &|| records::measure_audit(&synthetic, misplaced.build_command(&["audit"])),
        &|| start_controller(&misplaced, &synthetic).1,
        &|| measure_command(&baseline.build_command(&["audit", "-o", "json"])).0,
        &|| measure_scale(&misplaced, &synthetic, added_count),
        &|| measure_command(&misplaced.build_command(&explain)).0,
        &|| measure_command(&misplaced.build_command(&explain_workload)).0,
        &|| measure_command(&misplaced.build_command(&drain)).0,
        &|| measure_command(&misplaced.build_command(&["plan"])).0,
        &|| measure_command(&misplaced.build_command(&["resilience"])).0,
    ];
    // Interleaved, so that machine noise affects every client equally.
    let rounds = (0..RUNS)
        .map(|_| clients.map(|client| ResourceUsage::measure(api, client)))
        .collect_vec();
    let [
        audit,
        run,
        baseline,
        scale,
        explain,
        explain_workload,
        drain,
        plan,
        resilience,
    ] = std::array::from_fn(|client| {
        ResourceUsage::compute_median(&rounds.iter().map(|round| &round[client]).collect_vec())
    });
    let cluster_capacity = options.cluster_capacity.as_ref().map(|binary| {
        let pod = api.get(&get_object_path(
            &synthetic.generate_pods(Size::Minimal).next().unwrap(),
        ));
        ResourceUsage::measure(api, &|| {
            peer::run_cluster_capacity(binary, &cluster, pod.clone(), added_count)
        })
    });
    let latencies = latency::measure_under_updates(
        api,
        &start_controller(&misplaced, &synthetic).0,
        &synthetic,
        options.scale_size(500),
    );
    let peer = options.peer.as_ref().map(|binary| {
        // No controller sets their status here, so each would refuse evictions with a long `Retry-After`.
        api.for_each_parallel(
            &api.list("/apis/policy/v1/poddisruptionbudgets"),
            Api::delete,
        );
        let usage = ResourceUsage::measure(api, &|| peer::run_descheduler(binary, &cluster));
        peer::assert_evicted_only_violators(api, &synthetic);
        usage
    });

    print_table_header(
        format_args!(
            "{} pods on {} nodes, live:",
            synthetic.count_pods(),
            synthetic.count_nodes()
        ),
        &[
            "",
            "time",
            "CPU",
            "peak memory",
            "API server's CPU",
            "API server's allocations",
        ],
    );
    for (name, usage) in [("`audit`", &audit), ("`run` until ready", &run)] {
        usage.print(name);
        if let Some(peer) = &peer {
            usage.print_advantage("the descheduler", peer, [4.0, 10.0, 10.0, 1.0, 1.0]);
        }
    }
    peer.iter().for_each(|peer| peer.print("descheduler"));
    if options.baseline.is_some() {
        baseline.print("`audit` of the baseline");
        let ratios = [0, 1].map(|figure| {
            format_growth(audit.to_array()[figure], baseline.to_array()[figure], 1.25)
        });
        let memory = mark_if_missed(
            format_size(audit.own.peak_bytes),
            audit.own.peak_bytes <= 32.0 * MIB,
        );
        print_row(
            "`audit` against it (targets 1.25x, 1.25x, 32 MiB)",
            ratios
                .into_iter()
                .chain([memory, String::new(), String::new()]),
        );
    }
    scale.print(&format!("`what-if scale` by {added_count} pods"));
    if let Some(peer) = &cluster_capacity {
        scale.print_advantage("cluster-capacity", peer, [50.0, 100.0, 30.0, 1.0, 1.0]);
        peer.print("cluster-capacity");
    }
    print_table_header(
        "The other commands there:",
        &["", "time", "against `audit`", "target"],
    );
    for (name, usage, limit) in [
        ("`explain` of a pod", explain, 1.3),
        ("`explain` of a workload", explain_workload, 1.3),
        ("`what-if drain`", drain, 1.3),
        ("`plan`", plan, 1.3),
        ("`resilience`", resilience, 3.0),
    ] {
        let seconds = usage.own.seconds;
        print_row(
            name,
            [
                format_time(seconds),
                format_growth(seconds, audit.own.seconds, limit),
                format!("{limit}x"),
            ],
        );
    }
    latencies.print();
}

/// Scales the first workload up by `added_count` pods, and checks that all are placed.
fn measure_scale(
    misplaced: &Misplaced,
    synthetic: &SyntheticCluster,
    added_count: usize,
) -> ProcessUsage {
    let (namespace, name) = synthetic.get_first_workload();
    let replicas = format!("--replicas={}", added_count + 3);
    let (usage, output) = measure_command(&misplaced.build_command(&[
        "what-if",
        "scale",
        "-n",
        &namespace,
        "deployment",
        &name,
        &replicas,
    ]));
    testbed::assert_contains_all(
        &output.expect_success(),
        &[&format!("{added_count} pods scheduled")],
    );
    usage
}

/// Starts the controller, times it until it is ready, and checks its findings.
pub fn start_controller(
    misplaced: &Misplaced,
    synthetic: &SyntheticCluster,
) -> (Controller, ProcessUsage) {
    let started = Instant::now();
    let controller = misplaced.spawn_controller(&[]);
    while !matches!(http_get(&controller.get_url("/readyz")), Ok((200, _))) {
        assert!(
            started.elapsed() < DEFAULT_TIMEOUT,
            "the controller is not ready"
        );
        sleep(Duration::from_millis(10));
    }
    let usage =
        ProcessUsage::read_from_proc(controller.process.id(), started.elapsed().as_secs_f64());
    let scrape = controller.scrape();
    assert_eq!(
        scrape.sum_values("misplaced_findings", &[]),
        Some(synthetic.get_expected_findings().len() as f64)
    );
    let expected = synthetic
        .get_expected_findings()
        .iter()
        .map(|it| format!("{}/{} {}", it.name.namespace, it.name.pod, it.check.name()));
    let expected = expected.sorted().collect_vec();
    assert!(
        scrape
            .list_findings()
            .iter()
            .all(|finding| expected.binary_search(finding).is_ok())
    );
    (controller, usage)
}

impl ResourceUsage {
    fn measure(api: &Api, client: &dyn Fn() -> ProcessUsage) -> Self {
        // Runs the server's garbage collector, so that the previous client's heap is not counted.
        api.get("/debug/pprof/heap?gc=1&debug=1");
        let [cpu, bytes] = read_server_totals(api);
        let own = client();
        let [cpu_after, bytes_after] = read_server_totals(api);
        Self {
            own,
            server_cpu_seconds: cpu_after - cpu,
            server_bytes: bytes_after - bytes,
        }
    }

    fn compute_median(runs: &[&Self]) -> Self {
        Self {
            own: ProcessUsage::compute_median(runs.iter().map(|run| run.own)),
            server_cpu_seconds: compute_median(runs.iter().map(|run| run.server_cpu_seconds)),
            server_bytes: compute_median(runs.iter().map(|run| run.server_bytes)),
        }
    }

    fn to_array(&self) -> [f64; 5] {
        let ProcessUsage {
            seconds,
            cpu_seconds,
            peak_bytes,
        } = self.own;
        [
            seconds,
            cpu_seconds,
            peak_bytes,
            self.server_cpu_seconds,
            self.server_bytes,
        ]
    }

    /// Prints how many times less than `peer` it uses of each resource.
    fn print_advantage(&self, peer_name: &str, peer: &Self, targets: [f64; 5]) {
        let ratios = peer
            .to_array()
            .into_iter()
            .zip(self.to_array())
            .map(|(theirs, ours)| theirs / ours);
        let cells = ratios
            .zip(targets)
            .map(|(ratio, target)| mark_if_missed(format!("{ratio:.1}"), ratio >= target));
        print_row(
            format_args!(
                "times less than {peer_name} (targets {})",
                targets.iter().format(", ")
            ),
            cells,
        );
    }

    fn print(&self, name: &str) {
        let units = [
            format_time,
            format_time,
            format_size,
            format_time,
            format_size,
        ];
        print_row(
            name,
            units
                .into_iter()
                .zip(self.to_array())
                .map(|(unit, figure)| unit(figure)),
        );
    }
}

fn read_server_totals(api: &Api) -> [f64; 2] {
    let metrics = api.get("/metrics");
    [
        "process_cpu_seconds_total ",
        "go_memstats_alloc_bytes_total ",
    ]
    .map(|name| {
        metrics
            .as_str()
            .unwrap()
            .lines()
            .find_map(|line| line.strip_prefix(name)?.parse().ok())
            .unwrap()
    })
}
