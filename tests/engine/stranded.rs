//! Results for stranded and Pending pods that random clusters seldom produce.

use misplaced::engine::Policy;
use serde_json::json;
use testbed::{
    Build, HOSTNAME, bind_claim, build_claim, build_csi_node, build_node, build_pod, build_term,
};

use crate::{build_report, load_engine, parse_change};

#[test]
fn a_pod_is_no_longer_stranded_once_the_only_pod_whose_anti_affinity_excluded_it_is_gone() {
    let gpu = build_node("n2").labels(&[("pool", "gpu")]);
    let web = build_pod("shop", "web", "n1")
        .labels(&[("app", "web")])
        .node_selector(&[("pool", "gpu")]);
    let trainer =
        build_pod("shop", "trainer", "n2").anti_affinity(build_term(&[("app", "web")], HOSTNAME));
    let (terminating, gone) = (
        parse_change(&trainer.clone().terminating()),
        parse_change(&trainer).to_deletion(),
    );

    for changes in [vec![gone.clone()], vec![terminating, gone]] {
        let mut engine = load_engine(
            Policy::default(),
            [&build_node("n1"), &gpu, &web, &trainer].map(parse_change),
        );
        assert_eq!(
            Vec::from_iter(
                build_report(&mut engine)
                    .list_stranded_pods()
                    .iter()
                    .map(|it| it.to_string())
            ),
            ["shop/web"]
        );
        for change in changes {
            engine.apply(change);
        }
        engine.evaluate_all();
        let after = build_report(&mut engine);
        assert_eq!(
            (after.findings.len(), after.list_stranded_pods().len()),
            (1, 0)
        );
    }
}

#[test]
fn an_attach_limit_strands_a_pod_only_if_its_own_volumes_exceed_it() {
    let [volume, claim] = bind_claim(build_claim("shop", "data", ""), None);
    let [other_volume, other_claim] = bind_claim(build_claim("shop", "logs", ""), None);
    let objects = [
        build_node("n1"),
        build_node("n2").labels(&[("pool", "gpu")]),
        build_pod("shop", "db", "n1")
            .node_selector(&[("pool", "gpu")])
            .claim("data"),
        build_pod("shop", "logger", "n2").claim("logs"),
        volume,
        claim,
        other_volume,
        other_claim,
    ];
    let mut engine = load_engine(Policy::default(), objects.iter().map(parse_change));
    for (attach_limit, expected) in [(0, true), (1, false)] {
        engine.apply(parse_change(&build_csi_node("n2", attach_limit)));
        engine.evaluate_all();
        let report = build_report(&mut engine);
        assert_eq!(
            report.findings.first().unwrap().stranded,
            expected,
            "limit {attach_limit}"
        );
    }
}

#[test]
fn a_new_node_does_not_fix_a_pending_pod_whose_claim_is_missing() {
    let conditions =
        json!([{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]);
    let pod = build_pod("shop", "db", "")
        .phase("Pending")
        .with(&["status", "conditions"], conditions);
    let node = build_node("n1").with(&["spec", "unschedulable"], true);
    for (pod, expected) in [(pod.clone(), true), (pod.claim("data"), false)] {
        let mut engine = load_engine(Policy::default(), [&node, &pod].map(parse_change));
        let report = build_report(&mut engine);
        assert_eq!(report.pending.first().unwrap().fixed_by_new_node, expected);
    }
}
