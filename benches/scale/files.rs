//! `audit` on dumps of two sizes.

use std::fs;

use itertools::Itertools;
use serde::de::IgnoredAny;
use testbed::synthetic::{Size, SyntheticCluster};

use crate::Options;
use crate::figures::{
    compute_median, format_growth, format_size, format_time, measure_seconds, print_row,
    print_table_header,
};
use crate::meter::ProcessUsage;
use crate::records::{self, Dump};

const RUNS: usize = 3;

struct FileMeasurement {
    bytes: f64,
    audit: ProcessUsage,
}

impl FileMeasurement {
    fn measure(synthetic: &SyntheticCluster, dump: &Dump, runs: usize) -> Self {
        let audit = ProcessUsage::compute_median(
            (0..runs).map(|_| records::measure_audit(synthetic, dump.build_command(&["audit"]))),
        );
        Self {
            bytes: dump.0.as_file().metadata().unwrap().len() as f64,
            audit,
        }
    }
}

pub fn run(options: &Options) {
    let synthetic_clusters = [15_000, 150_000]
        .map(|pods| SyntheticCluster::generate_mixed(options.seed, options.scale_size(pods)));
    let [small, large] = synthetic_clusters
        .each_ref()
        .map(|synthetic| format!("{} pods", synthetic.count_pods()));
    print_table_header(
        "`audit -f`:",
        &[
            "",
            &small,
            &large,
            "growth (target 12x)",
            "the larger file",
            "peak memory",
        ],
    );
    let print = |name: &str, [small_value, large_value]: [FileMeasurement; 2]| {
        let seconds = [small_value.audit.seconds, large_value.audit.seconds];
        let sizes = [large_value.bytes, large_value.audit.peak_bytes].map(format_size);
        print_row(
            name,
            seconds
                .map(format_time)
                .into_iter()
                .chain([format_growth(seconds[1], seconds[0], 12.0)])
                .chain(sizes),
        );
    };
    let json =
        |synthetic: &SyntheticCluster, size| Dump::new(|file| synthetic.write_json(size, file));
    let full = synthetic_clusters
        .each_ref()
        .map(|synthetic| json(synthetic, Size::Full));
    print(
        "JSON",
        [0, 1]
            .map(|index| FileMeasurement::measure(&synthetic_clusters[index], &full[index], RUNS)),
    );
    let minimal =
        |synthetic| FileMeasurement::measure(synthetic, &json(synthetic, Size::Minimal), RUNS);
    print(
        "JSON, only the fields that checks read",
        synthetic_clusters.each_ref().map(minimal),
    );
    let yaml = |synthetic: &SyntheticCluster| {
        FileMeasurement::measure(
            synthetic,
            &Dump::new(|file| synthetic.write_yaml(Size::Full, file)),
            1,
        )
    };
    print("YAML", synthetic_clusters.each_ref().map(yaml));
    compare_with_parsing(&synthetic_clusters[1], &full[1]);
}

fn compare_with_parsing(synthetic: &SyntheticCluster, dump: &Dump) {
    let parse_in_memory = || serde_json::from_slice::<IgnoredAny>(&fs::read(&dump.0).unwrap());
    let measure_audit =
        || records::measure_audit(synthetic, dump.build_command(&["audit"])).seconds;
    let rounds = (0..RUNS)
        .map(|_| {
            [
                measure_seconds(|| _ = parse_in_memory().unwrap()),
                measure_audit(),
            ]
        })
        .collect_vec();
    let [parse, audit] =
        [0, 1].map(|position| compute_median(rounds.iter().map(|round| round[position])));
    print_table_header(
        "On the larger JSON file:",
        &[
            "",
            "time",
            "a parse that keeps nothing",
            "ratio (target 2x)",
        ],
    );
    print_row(
        "`audit`",
        [
            format_time(audit),
            format_time(parse),
            format_growth(audit, parse, 2.0),
        ],
    );
}
