//! The commands that simulate, on the largest dump and on clusters that make simulation slow.

use itertools::Itertools;
use testbed::synthetic::{BATCH, SIMULATION_CASES, Size, SyntheticCluster};

use crate::{
    Options,
    figures::{
        MIB, format_growth, format_size, format_time, mark_if_missed, print_row, print_table_header,
    },
    meter::{ProcessUsage, measure_command},
    records::Dump,
};

const RUNS: usize = 3;
const MAX_BYTES: f64 = 400.0 * MIB;

pub fn run(options: &Options) {
    for pods in [1_500, 150_000] {
        compare_commands(&SyntheticCluster::generate_mixed(
            options.seed,
            options.scale_size(pods).max(600),
        ));
    }
    print_table_header(
        "`resilience` on harder clusters, with only the fields that are read:",
        &[
            "",
            "15,000 pods",
            "150,000 pods",
            "growth in CPU (target 15x)",
            "peak memory",
        ],
    );
    for case in &SIMULATION_CASES {
        let [small, large] = [15_000, 150_000].map(|pods| {
            let mut synthetic =
                SyntheticCluster::generate_mixed(options.seed, options.scale_size(pods));
            (case.apply)(&mut synthetic);
            let dump = Dump::new(|file| synthetic.write_json(Size::Minimal, file));
            measure_command(&dump.build_command(&["resilience"])).0
        });
        let growth = format_growth(large.cpu_seconds, small.cpu_seconds, 15.0);
        print_row(
            case.name,
            [
                format_time(small.seconds),
                format_time(large.seconds),
                growth,
                format_size(large.peak_bytes),
            ],
        );
    }
}

fn compare_commands(synthetic: &SyntheticCluster) {
    let dump = Dump::new(|file| synthetic.write_json(Size::Full, file));
    let ((namespace, name), finding) = (
        synthetic.get_first_workload(),
        synthetic.get_expected_findings().first().unwrap(),
    );
    let (deployment, first_batch) = (format!("deployment/{name}"), format!("{BATCH}=0"));
    let rolling_name = format!(
        "`what-if drain --rolling`, {} nodes",
        synthetic.count_nodes() / 5
    );
    let commands: [(&str, &[&str], f64); 7] = [
        ("`audit`", &["audit"], 1.0),
        ("`resilience`", &["resilience"], 3.0),
        ("`what-if drain`", &["what-if", "drain", &finding.node], 1.3),
        (
            &rolling_name,
            &[
                "what-if",
                "drain",
                "-l",
                &first_batch,
                "--rolling",
                "--surge",
                "1",
            ],
            2.0,
        ),
        (
            "`explain` of a pod",
            &["explain", "-n", &finding.name.namespace, &finding.name.pod],
            1.3,
        ),
        (
            "`explain` of a workload",
            &["explain", "-n", &namespace, &deployment],
            1.3,
        ),
        ("`plan`", &["plan"], 1.3),
    ];
    let measure = |arguments: &[&str]| {
        let (usage, output) = measure_command(&dump.build_command(arguments));
        assert!(
            !output.stdout.contains("would stop at"),
            "the rolling drain stopped early: {}",
            output.stdout
        );
        usage
    };
    // Interleaved, so that machine noise affects every command equally.
    let rounds = (0..RUNS)
        .map(|_| commands.map(|(_, arguments, _)| measure(arguments)))
        .collect_vec();
    let medians = (0..commands.len())
        .map(|position| ProcessUsage::compute_median(rounds.iter().map(|round| round[position])))
        .collect_vec();
    let (pods, nodes, findings) = (
        synthetic.count_pods(),
        synthetic.count_nodes(),
        synthetic.get_expected_findings().len(),
    );
    print_table_header(
        format_args!(
            "A JSON dump of {pods} pods on {nodes} nodes, {:.0}% full, with {findings} findings:",
            synthetic.compute_fullness() * 100.0
        ),
        &[
            "",
            "time",
            "against `audit`",
            "target",
            "CPU",
            "peak memory (target 400 MiB)",
        ],
    );
    for ((name, _, limit), usage) in commands.iter().zip(&medians) {
        let (ratio, memory) = (
            format_growth(usage.seconds, medians[0].seconds, *limit),
            format_size(usage.peak_bytes),
        );
        print_row(
            name,
            [
                format_time(usage.seconds),
                ratio,
                format!("{limit}x"),
                format_time(usage.cpu_seconds),
                mark_if_missed(memory, usage.peak_bytes <= MAX_BYTES),
            ],
        );
    }
}
