//! The files of `tests/cases`, seeded in the API server.

use testbed::{Case, Cluster, NO_EVENT_DELAY, list_findings, wait_until_eq};

use crate::build_misplaced;

const VIOLATIONS: [&str; 4] = [
    "NodeSelector",
    "NodeAffinity",
    "PodAffinity",
    "PodAntiAffinity",
];

fn is_violation(finding: &str) -> bool {
    finding
        .split_once(' ')
        .is_some_and(|(_, check)| VIOLATIONS.contains(&check))
}

fn filter_hard_findings(mut findings: Vec<String>) -> Vec<String> {
    findings.retain(|finding| is_violation(finding) || finding.ends_with(" TopologySpread"));
    findings
}

#[test]
fn every_case_gives_its_findings_by_audit_by_watch_and_by_list() {
    let cluster = Cluster::start();
    let misplaced = build_misplaced(cluster.write_kubeconfig());
    // This controller sees partially seeded cases too, so it must write no Event.
    let watching = misplaced.start_controller(&["--event-delay", "1h"]);

    for case in Case::load_all() {
        println!("{}", case.name);
        cluster.api.seed_objects(&case.objects);
        wait_until_eq(case.get_expected_findings(), || {
            filter_hard_findings(list_findings(&misplaced.audit()))
        });

        let violations: Vec<_> = case
            .get_expected_findings()
            .into_iter()
            .filter(|line| is_violation(line))
            .collect();
        let audit = misplaced.run_command(&["audit", "-o", "json"]);
        assert_eq!(audit.code, Some(i32::from(!violations.is_empty())));

        let listing = misplaced.start_controller(NO_EVENT_DELAY);
        for controller in [&watching, &listing] {
            wait_until_eq(list_findings(&audit.parse_json()), || {
                controller.scrape().list_findings()
            });
        }
        wait_until_eq(
            violations
                .iter()
                .map(|line| format!("{line}Violated"))
                .collect::<Vec<_>>(),
            || {
                let mut reasons = cluster.api.list_event_reasons();
                reasons.sort();
                reasons
            },
        );
        drop(listing);

        cluster.api.delete_all_objects();
        watching.wait_for_findings(&[]);
    }
}
