//! The files in `tests/cases`, where a pod's `expect` annotation lists the hard rules that it breaks.

use std::fs::File;

use misplaced::engine::Policy;
use misplaced::files;
use testbed::Case;
use testbed::reference::{self, Options, Report};

fn assert_every_case(compute_report: impl Fn(&Case) -> Report) {
    for case in Case::load_all() {
        let hard = compute_report(&case).list_hard_findings().into_iter();
        let mut found = Vec::from_iter(hard.map(|(name, check)| format!("{name} {check:?}")));
        found.sort();
        assert_eq!(found, case.get_expected_findings(), "{}", case.name);
    }
}

#[test]
fn the_engine_gives_each_file_its_expected_findings() {
    assert_every_case(|case| {
        let file = File::open(format!(
            "{}/tests/cases/{}",
            env!("CARGO_MANIFEST_DIR"),
            case.name
        ))
        .unwrap();
        crate::build_report(&mut crate::load_engine(
            Policy::default(),
            files::parse(file).unwrap(),
        ))
    });
}

#[test]
fn the_reference_gives_each_case_its_expected_findings() {
    assert_every_case(|case| {
        reference::Cluster::new(&case.objects, Options::default()).compute_report()
    });
}
