//! Random changes to random clusters. `ENGINE_SEEDS=0..5000` runs other seeds, or more.

use std::collections::BTreeSet;
use std::ops::Range;

use fastrand::Rng;
use misplaced::engine::{Engine, Policy};
use serde_json::{Value, json};
use testbed::random::{InputMode, ObjectChange, RandomCluster, read_seed_range};
use testbed::reference::{self, Check, Options, PodName, Report};

use crate::{build_report, load_engine, parse_change, serialize_report};

const CHANGE_COUNT: usize = 30;
const DEFAULT_SEEDS: Range<u64> = 0..60;

fn read_seeds() -> Range<u64> {
    read_seed_range("ENGINE_SEEDS", DEFAULT_SEEDS)
}

/// The cluster of one seed, and an engine that holds it.
struct RandomTestCase {
    seed: u64,
    rng: Rng,
    options: Options,
    cluster: RandomCluster,
    engine: Engine,
}

impl RandomTestCase {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(!seed);
        let mut options = Options::default();
        if rng.u32(..4) == 0 {
            options.disabled = rng.choose_multiple(Check::ALL, 2);
        }
        if rng.u32(..4) == 0 {
            options.ignored_taints.extend(
                rng.choice(["dedicated", "example.com/*", "*/sp*t"])
                    .map(String::from),
            );
        }
        let cluster = RandomCluster::new(seed, InputMode::Unrestricted);
        let engine = load_engine(build_policy(&options), cluster.objects().map(parse_change));
        Self {
            seed,
            rng,
            options,
            cluster,
            engine,
        }
    }

    fn apply_change(&mut self) -> ObjectChange {
        let change = self.stage_change();
        self.engine.evaluate_staged();
        change
    }

    fn stage_change(&mut self) -> ObjectChange {
        let change = self.cluster.apply_random_change();
        self.engine.stage(match &change {
            ObjectChange::Put(object) => parse_change(object),
            ObjectChange::Delete(object) => parse_change(object).to_deletion(),
        });
        change
    }

    /// True a third of the time, so that one deferred evaluation also covers several changes.
    fn skips_deferred_evaluation(&mut self) -> bool {
        self.rng.u32(..3) == 0
    }

    fn build_reference(&self) -> reference::Cluster {
        reference::Cluster::new(self.cluster.objects(), self.options.clone())
    }

    fn shuffle_objects(&mut self) -> Vec<Value> {
        let mut objects: Vec<_> = self.cluster.objects().cloned().collect();
        self.rng.shuffle(&mut objects);
        objects
    }

    /// Saves the cluster for `misplaced audit -f`, when a failure formats the description.
    fn describe(&self, change: &ObjectChange) -> impl std::fmt::Display {
        std::fmt::from_fn(move |out| {
            let path = format!("{}/seed-{}.json", env!("CARGO_TARGET_TMPDIR"), self.seed);
            let list = json!({"kind": "List", "items": self.cluster.objects().collect::<Vec<_>>()});
            std::fs::write(&path, format!("{list:#}")).unwrap();
            write!(
                out,
                "seed {} with {:?}\nafter {change}\nthe cluster is in {path}",
                self.seed, self.options
            )
        })
    }
}

fn build_policy(options: &Options) -> Policy {
    Policy {
        disabled: options
            .disabled
            .iter()
            .map(|check| check.name().parse::<misplaced::model::Check>().unwrap())
            .collect(),
        ignored_taints: options.ignored_taints.clone(),
    }
}

/// Each result of `report`, as its kind and its pod.
fn list_results(report: &Report) -> BTreeSet<(String, PodName)> {
    let findings = report
        .findings
        .iter()
        .map(|finding| (finding.check.name(), finding.name.clone()));
    let stranded = report
        .list_stranded_pods()
        .into_iter()
        .map(|pod| ("stranded".to_owned(), pod));
    let unaudited = report
        .unaudited
        .iter()
        .map(|pod| ("unaudited".to_owned(), pod.clone()));
    findings.chain(stranded).chain(unaudited).collect()
}

/// The kinds of result and of object for which the random changes have tested invalidation.
#[derive(Default)]
struct Coverage {
    raised_results: BTreeSet<String>,
    cleared_results: BTreeSet<String>,
    effective_kinds: BTreeSet<String>,
}

impl Coverage {
    fn record(&mut self, changed: &Value, before: &Report, after: &Report) {
        let (before_results, after_results) = (list_results(before), list_results(after));
        // A result that changes with its own pod does not test invalidation.
        let list_indirect = |results: BTreeSet<(String, PodName)>| {
            let indirect = results
                .into_iter()
                .filter(|(_, name)| changed["metadata"]["name"] != name.pod);
            indirect.map(|(kind, _)| kind)
        };
        self.raised_results
            .extend(list_indirect(&after_results - &before_results));
        self.cleared_results
            .extend(list_indirect(&before_results - &after_results));
        if before != after {
            self.effective_kinds
                .insert(changed["kind"].as_str().unwrap().into());
        }
    }

    fn assert_complete(&self) {
        let results = Check::ALL.map(Check::name).into_iter();
        let results = results
            .chain(["stranded".into(), "unaudited".into()])
            .collect();
        assert_eq!(self.raised_results, results);
        assert_eq!(self.cleared_results, results);
        // `stranded.rs` and `workloads.rs` cover CSINodes and DaemonSets, which seldom matter here.
        let kinds = [
            "Namespace",
            "Node",
            "Pod",
            "PersistentVolume",
            "PersistentVolumeClaim",
            "StorageClass",
            "CSIDriver",
            "Deployment",
            "StatefulSet",
            "Job",
        ];
        for kind in kinds {
            assert!(self.effective_kinds.contains(kind), "{kind}");
        }
    }
}

#[test]
fn after_each_change_the_engine_agrees_with_the_reference() {
    let mut coverage = Coverage::default();
    for mut case in read_seeds().map(RandomTestCase::new) {
        let mut previous = case.build_reference().compute_report();
        for _ in 0..CHANGE_COUNT {
            let change = case.apply_change();
            let expected = case.build_reference().compute_report();
            assert_eq!(
                build_report(&mut case.engine).list_hard_findings(),
                expected.list_hard_findings(),
                "before deferred evaluation, {}",
                case.describe(&change)
            );
            if !case.skips_deferred_evaluation() {
                case.engine.evaluate_all();
                build_report(&mut case.engine).assert_equal(&expected, case.describe(&change));
            }
            coverage.record(change.object(), &previous, &expected);
            previous = expected;
        }
    }
    coverage.assert_complete();
}

/// As in `run`, where a relist is evaluated once and changes arrive between deferred batches.
#[test]
fn changes_in_batches_or_during_deferred_evaluation_give_the_same_results() {
    for mut case in read_seeds().map(RandomTestCase::new) {
        for _ in 0..CHANGE_COUNT {
            let change = case.stage_change();
            match case.rng.u32(..4) {
                0 => {
                    case.engine.evaluate_all();
                    build_report(&mut case.engine).assert_equal(
                        &case.build_reference().compute_report(),
                        case.describe(&change),
                    );
                }
                1 => {
                    case.engine.evaluate_staged();
                    case.engine.evaluate_deferred_batch(case.rng.usize(1..8));
                }
                _ => {}
            }
        }
    }
}

#[test]
fn a_bulk_load_in_any_order_gives_an_identical_report() {
    for mut case in read_seeds().map(RandomTestCase::new) {
        for _ in 0..CHANGE_COUNT {
            let change = case.apply_change();
            if case.rng.u32(..6) == 0 {
                case.engine.evaluate_all();
                let mut fresh = load_engine(
                    build_policy(&case.options),
                    case.shuffle_objects().iter().map(parse_change),
                );
                assert_eq!(
                    serialize_report(&mut case.engine),
                    serialize_report(&mut fresh),
                    "{}",
                    case.describe(&change)
                );
            }
        }
    }
}

#[test]
fn the_pods_related_to_broken_anti_affinity_are_those_that_break_it() {
    for mut case in read_seeds().map(RandomTestCase::new) {
        let change = case.apply_change();
        let reference = case.build_reference();
        let report = serialize_report(&mut case.engine);
        for finding in report["findings"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it["check"] == "PodAntiAffinity")
        {
            let related: BTreeSet<String> =
                serde_json::from_value(finding["related"].clone()).unwrap();
            let conflicting =
                reference.list_conflicting_pods(&serde_json::from_value(finding.clone()).unwrap());
            let is_sample = related.is_subset(&conflicting) && (1..=10).contains(&related.len());
            assert!(
                is_sample,
                "{finding} against {conflicting:?}, {}",
                case.describe(&change)
            );
        }
    }
}

#[test]
fn removing_every_object_leaves_the_indexes_empty() {
    for mut case in read_seeds().map(RandomTestCase::new) {
        for _ in 0..CHANGE_COUNT {
            case.apply_change();
            if !case.skips_deferred_evaluation() {
                case.engine.evaluate_all();
            }
        }
        assert!(!case.engine.is_empty());
        for object in case.shuffle_objects() {
            case.engine.apply(parse_change(&object).to_deletion());
        }
        case.engine.evaluate_all();
        assert!(case.engine.is_empty(), "seed {}", case.seed);
    }
}
