//! The engine alone: a whole cluster, and single changes at two sizes.

use std::hint::black_box;

use fastrand::Rng;
use itertools::Itertools;
use misplaced::engine::Engine;
use misplaced::model::Labels;
use misplaced::model::{Change, Namespace, Node, Object, Pod, PodStatus};
use misplaced::output::Report;
use testbed::ZONE;
use testbed::synthetic::{BATCH, POOL, SyntheticCluster};

use crate::figures::{
    MIB, compute_median, format_growth, format_size, format_time, mark_if_missed, measure_seconds,
    print_row, print_table_header,
};
use crate::{Options, memory, records};

const ROUNDS: usize = 5;

/// The change to make to an object, if it is of the right kind.
type Edit = fn(&Change) -> Option<Change>;

const EDITS: [(&str, usize, Edit); 7] = [
    ("a pod's readiness changes", 3000, |object| {
        let Change::Upsert(Object::Pod(pod)) = object else {
            return None;
        };
        Some(Change::from(Pod {
            status: PodStatus::NotReady,
            ..Pod::clone(pod)
        }))
    }),
    ("a pod is deleted or created", 3000, |object| {
        matches!(object, Change::Upsert(Object::Pod(_))).then(|| object.to_deletion())
    }),
    ("a pod is relabelled", 3000, |object| {
        let Change::Upsert(Object::Pod(pod)) = object else {
            return None;
        };
        Some(Change::from(
            pod.with_labels(change_label(&pod.labels, "app")),
        ))
    }),
    ("a node changes pool", 400, |object| {
        relabel_node(object, POOL)
    }),
    ("a node changes zone", 400, |object| {
        relabel_node(object, ZONE)
    }),
    ("a node label that no rule reads changes", 400, |object| {
        relabel_node(object, BATCH)
    }),
    (
        "a namespace label that no rule reads changes",
        40,
        |object| {
            let Change::Upsert(Object::Namespace(old)) = object else {
                return None;
            };
            Some(Change::from(Namespace::new(
                old.name.clone(),
                &change_label(&old.labels, "team"),
                old.ignored,
            )))
        },
    ),
];

/// The labels with another value for `key`. It is a zone's name, so that no domain comes or goes.
fn change_label(labels: &Labels, key: &str) -> Labels {
    let value = if labels
        .get(&key.into())
        .is_some_and(|value| &**value == "zone-a")
    {
        "zone-b"
    } else {
        "zone-a"
    };
    labels.with(&key.into(), Some(&value.into()))
}

fn relabel_node(object: &Change, key: &str) -> Option<Change> {
    let Change::Upsert(Object::Node(node)) = object else {
        return None;
    };
    Some(Change::from(Node {
        labels: change_label(&node.labels, key),
        ..Node::clone(node)
    }))
}

struct LoadedCluster {
    synthetic: SyntheticCluster,
    objects: Vec<Change>,
    engine: Engine,
}

pub fn run(options: &Options) {
    let mut clusters = [15_000, 150_000].map(|pods| {
        let synthetic = SyntheticCluster::generate_mixed(options.seed, options.scale_size(pods));
        let objects = records::convert_objects(&synthetic);
        LoadedCluster {
            engine: records::load_engine(objects.clone()),
            synthetic,
            objects,
        }
    });
    let [small, large] = clusters
        .each_ref()
        .map(|cluster| format!("{} pods", cluster.synthetic.count_pods()));
    print_table_header("The engine, in process:", &["", &small, &large, "target"]);
    let [small_value, large_value] = clusters
        .each_ref()
        .map(|cluster| compute_median((0..ROUNDS).map(|_| cluster.time_load())));
    print_row(
        "loaded and evaluated",
        [
            format_time(small_value),
            mark_if_missed(format_time(large_value), large_value <= 1.0),
            "1 s".into(),
        ],
    );
    let [small_value, large_value] = [15_000, 150_000]
        .map(|pods| memory::measure_peak_with_relists(options.seed, options.scale_size(pods)));
    print_row(
        "peak memory, with relists and resilience",
        [
            format_size(small_value),
            mark_if_missed(format_size(large_value), large_value <= 400.0 * MIB),
            "400 MiB".into(),
        ],
    );

    print_table_header(
        "One change:",
        &[
            "",
            &small,
            &large,
            "growth (target 2x)",
            "with deferred evaluation",
        ],
    );
    let mut rng = Rng::with_seed(options.seed);
    for (name, count, edit) in EDITS {
        let mut measure = |evaluates_deferred| {
            let rounds = (0..ROUNDS).map(|_| {
                clusters
                    .each_mut()
                    .map(|it| it.time_change(&mut rng, count, edit, evaluates_deferred))
            });
            let (small_value, large_value): (Vec<_>, Vec<_>) = rounds.map(<(_, _)>::from).unzip();
            [compute_median(small_value), compute_median(large_value)]
        };
        let ([small_value, large_value], with_deferred) = (measure(false), measure(true));
        print_row(
            name,
            [
                format_time(small_value),
                format_time(large_value),
                format_growth(large_value, small_value, 2.0),
                with_deferred.map(format_time).join(" to "),
            ],
        );
    }
    clusters
        .iter()
        .for_each(|cluster| records::assert_expected_findings(&cluster.synthetic, &cluster.engine));
}

impl LoadedCluster {
    fn time_load(&self) -> f64 {
        let (objects, mut engine) = (self.objects.clone(), None);
        let seconds = measure_seconds(|| {
            drop(black_box(Report::build(
                engine.insert(records::load_engine(objects)),
            )))
        });
        records::assert_expected_findings(&self.synthetic, &engine.unwrap());
        seconds
    }

    /// The mean time of one change. Each is made to a random object, and undone by the next.
    fn time_change(
        &mut self,
        rng: &mut Rng,
        count: usize,
        edit: Edit,
        evaluates_deferred: bool,
    ) -> f64 {
        let samples = std::iter::repeat_with(|| &self.objects[rng.usize(..self.objects.len())]);
        let changes = samples
            .filter_map(|object| Some([edit(object)?, object.clone()]))
            .take(count);
        let changes = changes.flatten().collect_vec();
        let seconds = measure_seconds(|| {
            for change in changes {
                self.engine.apply(change);
                if evaluates_deferred {
                    self.engine.evaluate_all();
                }
            }
        });
        self.engine.evaluate_all();
        seconds / (2 * count) as f64
    }
}
