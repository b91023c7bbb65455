//! The commands that `explain` prints, pasted into a shell against a real control plane.

use serde_json::{Value, json};
use testbed::{
    Build, CommandOutput, Inspect, build_deployment, build_namespace, build_template, wait_until_eq,
};

use crate::{
    fixture::{
        NAMESPACE, add_ssd_label, build_anti_affine_template, build_nodes, build_ssd_template,
        get_only_explanation, get_text,
    },
    live::LiveCluster,
};

impl LiveCluster {
    fn explain_subject(&self, subject: &str) -> Value {
        get_only_explanation(&self.run_command(&format!("explain -n shop {subject} -o json")))
    }

    /// Runs the advised command that contains `fragment`. Returns its advice, and the pods after it.
    #[track_caller]
    fn paste_command(&self, subject: &str, fragment: &str) -> (Value, Vec<Value>) {
        self.scheduled.wait_until_quiescent();
        let explanation = self.explain_subject(subject);
        let mut advice = explanation["repair"].items().iter();
        let advice = advice
            .find(|it| {
                it["command"]
                    .as_str()
                    .is_some_and(|it| it.contains(fragment))
            })
            .unwrap_or_else(|| panic!("no command has {fragment}: {explanation:#}"));
        self.run_script(get_text(advice, "command"))
            .expect_success();
        (advice.clone(), self.scheduled.wait_until_quiescent())
    }

    fn assert_outcomes(&self, subject: &str, expected: &Value) {
        let scenarios = &self.explain_subject(subject)["resilience"]["scenarios"];
        for (name, outcome) in expected.as_object().unwrap() {
            assert_eq!(
                &scenarios[name]["outcome"], outcome,
                "{name}: {scenarios:#}"
            );
        }
    }
}

#[test]
fn each_advised_command_does_what_it_promises() {
    let live = LiveCluster::start();
    let api = &live.scheduled.cluster.api;
    let nodes: Vec<_> = build_nodes("n1:a n2:b n3:c")
        .into_iter()
        .map(add_ssd_label)
        .collect();
    let reset = |node_count: usize, replicas, template| {
        live.scheduled.reset();
        let workload = build_deployment(NAMESPACE, "web", replicas, template);
        api.seed_objects(
            &[
                &nodes[..node_count],
                &[build_namespace(NAMESPACE), workload],
            ]
            .concat(),
        );
        live.scheduled.wait_until_quiescent();
    };
    let assert_repaired = |subject, fragment| {
        wait_until_eq(1, || live.list_findings().len());
        let (_, pods) = live.paste_command(subject, fragment);
        assert!(pods.iter().all(Inspect::is_ready), "{fragment}");
        assert_eq!(live.list_findings(), [""; 0], "{fragment}");
    };

    reset(1, 1, build_ssd_template("web"));
    api.set_label(&nodes[0], "disk", None);
    assert_repaired("node/n1", " label ");
    let taints = json!([{"key": "dedicated", "value": "db", "effect": "NoSchedule"}]);
    api.patch(&nodes[0], &json!({"spec": {"taints": taints}}));
    assert_repaired("node/n1", " taint ");
    api.seed_objects(&nodes[1..2]);
    api.set_label(&nodes[0], "disk", None);
    assert_repaired("deploy/web", " restart ");

    reset(1, 2, build_template("web"));
    api.seed_objects(&nodes[1..2]);
    for fragment in ["topologySpreadConstraints", "poddisruptionbudget"] {
        let (advice, _) = live.paste_command("deploy/web", fragment);
        live.assert_outcomes("deploy/web", &advice["outcomes"]);
    }

    reset(2, 2, build_anti_affine_template("web"));
    let restart = ["rollout", "restart", "-n", NAMESPACE, "deploy/web"];
    let kubectl = &mut live.scheduled.cluster.build_kubectl_command(&restart);
    CommandOutput::capture(kubectl).expect_success();
    let stuck = live.scheduled.wait_until_quiescent();
    let pending = stuck.iter().find(|pod| pod.node_name().is_none()).unwrap();
    let (_, pods) = live.paste_command(pending.name(), "maxUnavailable");
    let is_updated = |pod: &Value| pod.is_ready() && pod.controller() == pending.controller();
    assert_eq!(
        pods.iter().map(is_updated).collect::<Vec<_>>(),
        [true, true]
    );

    reset(2, 3, build_anti_affine_template("web"));
    api.seed_objects(&[nodes[2].clone().with(&["spec", "unschedulable"], true)]);
    let (_, pods) = live.paste_command("deploy/web", " uncordon ");
    assert_eq!(
        pods.iter().map(Inspect::is_ready).collect::<Vec<_>>(),
        [true; 3]
    );

    reset(2, 2, build_ssd_template("web"));
    api.set_label(&nodes[0], "disk", None);
    assert_repaired("deploy/web", "/eviction");
}
