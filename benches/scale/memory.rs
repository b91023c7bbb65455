//! The memory of the reflector stores and the engine together, fed as `run` feeds them.

use std::{collections::HashMap, process};

use itertools::Itertools;

use kube::runtime::watcher::Event;
use misplaced::client::cache::{Cache, Update};
use misplaced::engine::{Engine, Policy};
use misplaced::model::{Change, Kind};
use misplaced::simulation::resilience;
use testbed::CommandOutput;
use testbed::synthetic::{Size, SyntheticCluster};

use crate::figures::{format_growth, format_size, print_row, print_table_header};
use crate::meter::{build_child_command, read_peak_bytes};
use crate::{Options, records};

const GENERATION: usize = 5_000;

struct InformerHarness {
    caches: HashMap<Kind, Cache>,
    engine: Engine,
}

impl InformerHarness {
    fn new() -> Self {
        Self {
            caches: HashMap::new(),
            engine: Engine::new(Policy::default()),
        }
    }

    fn apply_watcher_event(&mut self, kind: Kind, event: Event<Change>) {
        match self
            .caches
            .entry(kind)
            .or_default()
            .apply_watcher_event(event)
        {
            Some(Update::Watched(change)) => drop(self.engine.apply(change)),
            Some(Update::Listed(changes)) => changes
                .into_iter()
                .for_each(|change| drop(self.engine.stage(change))),
            None => {}
        }
    }

    fn apply_lists(&mut self, synthetic: &SyntheticCluster) {
        let changes = synthetic
            .generate_objects(Size::Minimal)
            .map(records::convert_object);
        for (kind, changes) in &changes.chunk_by(|change| change.get_key().kind) {
            self.apply_watcher_event(kind, Event::Init);
            changes.for_each(|change| self.apply_watcher_event(kind, Event::InitApply(change)));
            self.apply_watcher_event(kind, Event::InitDone);
        }
        self.engine.evaluate_all();
    }

    fn apply_watch_events(
        &mut self,
        synthetic: &SyntheticCluster,
        build_event: fn(Change) -> Event<Change>,
    ) {
        for change in synthetic
            .generate_objects(Size::Minimal)
            .map(records::convert_object)
        {
            self.apply_watcher_event(change.get_key().kind, build_event(change));
        }
        self.engine.evaluate_all();
    }
}

/// The peaks that a child prints, one to a line.
fn read_child_peaks(role: &str, seed: u64, pods: usize) -> Vec<f64> {
    let lines = CommandOutput::capture(
        build_child_command(role).args([seed.to_string(), pods.to_string()]),
    )
    .expect_success();
    lines.lines().map(|line| line.parse().unwrap()).collect()
}

pub fn measure_peak_with_relists(seed: u64, pods: usize) -> f64 {
    read_child_peaks("relist", seed, pods)[0]
}

pub fn run_relist_child(seed: u64, pods: usize) {
    let (synthetic, mut harness) = (
        SyntheticCluster::generate_mixed(seed, pods),
        InformerHarness::new(),
    );
    harness.apply_lists(&synthetic);
    for _ in 0..2 {
        // The sweep holds its snapshot during a relist, as it can in the controller.
        let snapshot = harness.engine.take_snapshot();
        std::thread::scope(|scope| {
            scope.spawn(|| {
                let options = resilience::Options {
                    thread_count: 1,
                    ..Default::default()
                };
                resilience::sweep(snapshot, &options, &|_, _| {})
            });
            harness.apply_lists(&synthetic);
        });
    }
    records::assert_expected_findings(&synthetic, &harness.engine);
    println!("{}", read_peak_bytes(process::id()));
}

pub fn run_soak(options: &Options) {
    let pods = options.scale_size(1_000_000);
    let peaks = read_child_peaks("churn", options.seed, pods);
    let [tenth, half, end] =
        [peaks.len() / 10, peaks.len() / 2, peaks.len() - 1].map(|index| peaks[index]);
    print_table_header(
        format_args!("{pods} pods are created and deleted:"),
        &[
            "",
            "after a tenth",
            "after half",
            "at the end",
            "growth (target 1.1x)",
        ],
    );
    print_row(
        "peak memory",
        [
            format_size(tenth),
            format_size(half),
            format_size(end),
            format_growth(end, tenth, 1.1),
        ],
    );
}

pub fn run_churn_child(seed: u64, pods: usize) {
    let (mut harness, mut last) = (InformerHarness::new(), None);
    for generation in 0..(pods / GENERATION) as u64 {
        let synthetic = SyntheticCluster::generate_mixed(seed * 1000 + generation, GENERATION);
        last.iter()
            .for_each(|last| harness.apply_watch_events(last, Event::Delete));
        harness.apply_watch_events(&synthetic, Event::Apply);
        records::assert_expected_findings(last.insert(synthetic), &harness.engine);
        println!("{}", read_peak_bytes(process::id()));
    }
}
