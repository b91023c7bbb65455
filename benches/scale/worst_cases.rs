//! Worst-case clusters, each at its size and at a tenth of it.

use itertools::Itertools;
use misplaced::model::{Change, Object};
use testbed::synthetic::{RENAME_ZONE, Size, SyntheticCluster, WORST_CASES, WorstCase};

use crate::Options;
use crate::figures::{
    MIB, compute_median, format_growth, format_size, format_time, mark_if_missed, measure_seconds,
    print_row, print_table_header,
};
use crate::meter::measure_command;
use crate::records::{self, Dump};

const RUNS: usize = 3;

const MAX_GROWTH: f64 = 15.0;

pub fn run(options: &Options) {
    print_table_header(
        "Worst cases: CPU time, and its growth from a tenth of the size (target 15x):",
        &[
            "",
            "change by change",
            "`audit`",
            "`explain`",
            "`what-if`",
            "`resilience`",
            "peak memory of `audit` (target 100 MiB)",
            "of `resilience`",
        ],
    );
    for worst_case in &WORST_CASES {
        let size = options.scale_size(worst_case.size);
        let synthetic_clusters = [size / 10, size]
            .map(|size| (worst_case.build)(options.seed, size.max(8)).with_optional_kinds());
        let meters = synthetic_clusters
            .each_ref()
            .map(|synthetic| build_meter(worst_case, synthetic));
        // Interleaved, so that machine noise affects both sizes equally.
        let rounds = (0..RUNS)
            .map(|_| meters.each_ref().map(|meter| meter()))
            .collect_vec();
        let compute_medians = |column: usize| {
            [0, 1]
                .map(|position| compute_median(rounds.iter().map(|round| round[position][column])))
        };
        let format_cell = |[tenth, whole]: [f64; 2]| {
            format!(
                "{}, {}",
                format_time(whole),
                format_growth(whole, tenth, MAX_GROWTH)
            )
        };
        let [[_, peak_bytes], [_, sweep_bytes]] = [5, 6].map(compute_medians);
        let memory = mark_if_missed(format_size(peak_bytes), peak_bytes <= 100.0 * MIB);
        print_row(
            format_args!("{size} {}", worst_case.name),
            (0..5)
                .map(compute_medians)
                .map(format_cell)
                .chain([memory, format_size(sweep_bytes)]),
        );
    }
}

/// Each call measures one run of each column.
fn build_meter(worst_case: &WorstCase, synthetic: &SyntheticCluster) -> impl Fn() -> [f64; 7] {
    let (dump, objects) = (
        Dump::new(|file| synthetic.write_json(Size::Minimal, file)),
        records::convert_objects(synthetic),
    );
    let [explain, drain] = records::build_query_arguments(synthetic);
    let what_if = if worst_case.renames_a_zone {
        ["what-if"].into_iter().chain(RENAME_ZONE).collect()
    } else {
        drain.to_vec()
    };
    let time_each_change = if worst_case.renames_a_zone {
        time_zone_rename
    } else {
        time_create_and_delete
    };
    move || {
        let [explain, what_if] = [&explain, &what_if].map(|arguments| {
            measure_command(&dump.build_command(arguments))
                .0
                .cpu_seconds
        });
        let (sweep, _) = measure_command(&dump.build_command(&["resilience"]));
        let audit = records::measure_audit(synthetic, dump.build_command(&["audit"]));
        [
            time_each_change(synthetic, &objects),
            audit.cpu_seconds,
            explain,
            what_if,
            sweep.cpu_seconds,
            audit.peak_bytes,
            sweep.peak_bytes,
        ]
    }
}

fn time_create_and_delete(synthetic: &SyntheticCluster, objects: &[Change]) -> f64 {
    let (pods, others): (Vec<_>, Vec<_>) = objects
        .iter()
        .cloned()
        .partition(|it| matches!(it, Change::Upsert(Object::Pod(_))));
    let (mut engine, removals) = (
        records::load_engine(others),
        pods.iter().map(Change::to_deletion).collect_vec(),
    );
    let creating = time_changes(&mut engine, pods);
    records::assert_expected_findings(synthetic, &engine);
    creating + time_changes(&mut engine, removals)
}

fn time_zone_rename(synthetic: &SyntheticCluster, objects: &[Change]) -> f64 {
    let mut engine = records::load_engine(objects.iter().cloned());
    let seconds = time_changes(
        &mut engine,
        synthetic
            .generate_renamed_zone_nodes()
            .map(records::convert_object)
            .collect(),
    );
    records::assert_expected_findings(synthetic, &engine);
    seconds
}

fn time_changes(engine: &mut misplaced::engine::Engine, changes: Vec<Change>) -> f64 {
    measure_seconds(|| {
        changes
            .into_iter()
            .for_each(|change| drop(engine.apply(change)));
        engine.evaluate_all();
    })
}

pub fn print_dump(options: &Options, position: usize) {
    let worst_case = &WORST_CASES[position];
    let synthetic =
        (worst_case.build)(options.seed, options.scale_size(worst_case.size)).with_optional_kinds();
    synthetic
        .write_json(
            Size::Minimal,
            std::io::BufWriter::new(std::io::stdout().lock()),
        )
        .unwrap();
}
