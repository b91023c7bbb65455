//! The benchmark's clusters, at a size that the reference can evaluate.

use misplaced::engine::Policy;
use misplaced::files;
use testbed::reference::{self, Options};
use testbed::synthetic::{Size, SyntheticCluster, WORST_CASES};

fn generate_small_clusters() -> impl Iterator<Item = SyntheticCluster> {
    let worst_cases = WORST_CASES
        .iter()
        .map(|worst_case| (worst_case.build)(1, 8));
    worst_cases.chain((1..4).map(|seed| SyntheticCluster::generate_mixed(seed, 600)))
}

#[test]
fn the_reference_finds_exactly_the_seeded_findings() {
    for cluster in generate_small_clusters() {
        assert!(!cluster.get_expected_findings().is_empty());
        let objects: Vec<_> = cluster.generate_objects(Size::Minimal).collect();
        cluster.assert_report_matches(
            &reference::Cluster::new(&objects, Options::default()).compute_report(),
        );
    }
}

#[test]
fn the_engine_finds_exactly_the_seeded_findings_before_and_after_a_zone_is_renamed() {
    for cluster in generate_small_clusters() {
        let mut dump = vec![];
        cluster.write_json(Size::Minimal, &mut dump).unwrap();
        let mut engine = crate::load_engine(Policy::default(), files::parse(&dump[..]).unwrap());
        cluster.assert_report_matches(&crate::build_report(&mut engine));

        for node in cluster.generate_renamed_zone_nodes() {
            engine.apply(crate::parse_change(&node));
        }
        engine.evaluate_all();
        cluster.assert_report_matches(&crate::build_report(&mut engine));
    }
}
