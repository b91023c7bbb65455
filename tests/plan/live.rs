//! The plan's script, run by the real kubectl against the real scheduler and controller manager.

use std::{
    collections::{BTreeMap, BTreeSet},
    env,
    path::Path,
    sync::{Mutex, MutexGuard},
};

use serde_json::{Value, json};
use testbed::{
    Build, CommandOutput, Inspect, Misplaced, ScheduledCluster, assert_contains_all, build_budget,
    build_deployment, build_namespace, find_program, list_findings, random::read_seed_range,
    wait_until_eq,
};

use crate::{
    drifted::create_drifted_cluster,
    fixture::{
        BINARY, NAMESPACE, add_ssd_label, build_nodes, build_ssd_template, format_problem, get_text,
    },
};

/// A control plane, of which one runs at a time.
pub struct LiveCluster {
    pub scheduled: ScheduledCluster,
    misplaced: Misplaced,
    kubeconfig: String,
    _turn: MutexGuard<'static, ()>,
}

impl LiveCluster {
    pub fn start() -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        let turn = TURN.lock().unwrap_or_else(|error| error.into_inner());
        let scheduled = ScheduledCluster::start();
        Self {
            kubeconfig: scheduled.cluster.write_kubeconfig().display().to_string(),
            // So a printed command reaches the cluster only by the flag that it carries.
            misplaced: Misplaced::new(BINARY, "/dev/null"),
            scheduled,
            _turn: turn,
        }
    }

    pub fn run_command(&self, line: &str) -> CommandOutput {
        let flags = ["--kubeconfig", &self.kubeconfig];
        let args: Vec<_> = line.split(' ').chain(flags).collect();
        self.misplaced.run_command(&args)
    }

    pub fn run_script(&self, script: &str) -> CommandOutput {
        let kubectl = find_program("kubectl");
        let directory = Path::new(kubectl.get_program()).parent().unwrap();
        let path = format!("{}:{}", directory.display(), env::var("PATH").unwrap());
        let cache = self.scheduled.cluster.get_temp_directory().join("cache");
        let mut bash = find_program("bash");
        bash.env("PATH", path).env("KUBECACHEDIR", cache);
        bash.env("POLL_SECONDS", "0.2").env("TIMEOUT_SECONDS", "90");
        CommandOutput::capture(bash.args(["-c", script]))
    }

    pub fn list_findings(&self) -> Vec<String> {
        list_findings(&self.run_command("audit -o json").parse_json())
    }
}

#[derive(Debug, Default)]
struct Totals {
    cluster_count: usize,
    step_count: usize,
    stopped_script_count: usize,
    /// By severity: the promised problems, and those of them that are gone.
    promises: BTreeMap<String, (usize, usize)>,
    nonempty_second_plan_count: usize,
}

#[test]
fn the_script_keeps_the_promises_of_the_plan_on_drifted_clusters() {
    let (live, mut totals) = (LiveCluster::start(), Totals::default());
    for seed in read_seed_range("PLAN_SEEDS", 0..4) {
        live.scheduled.reset();
        create_drifted_cluster(&live.scheduled, seed);
        run_plan(&live, seed, &mut totals);
        println!("seed {seed}: {totals:?}");
    }
    assert!(totals.step_count > 0, "{totals:?}");
    // `run_plan` requires every violation. Here they only enlarge a sample that is small by default.
    let promised_count: usize = totals.promises.values().map(|counts| counts.0).sum();
    let kept_count: usize = totals.promises.values().map(|counts| counts.1).sum();
    assert!(kept_count * 100 >= promised_count * 95, "{totals:?}");
}

/// The pods, their plan and its script. The scheduler can still retry a Pending pod after a backoff,
/// so this repeats until no pod has changed between the two commands.
fn build_stable_plan(live: &LiveCluster, seed: u64) -> (Vec<Value>, Value, String) {
    loop {
        let pods = live.scheduled.wait_until_quiescent();
        let plan = live.run_command("plan -o json").parse_json();
        let script = live.run_command("plan -o shell").stdout;
        let api = &live.scheduled.cluster.api;
        if api.list("/api/v1/pods") != pods {
            println!("seed {seed}: the pods changed while planning");
            continue;
        }
        let dump = format!("{}/plan-{seed}.json", env!("CARGO_TARGET_TMPDIR"));
        api.write_dump(dump.as_ref());
        let steps = plan["steps"].items();
        assert_eq!(script.matches("\n# Step ").count(), steps.len(), "{dump}");
        return (pods, plan, script);
    }
}

fn run_plan(live: &LiveCluster, seed: u64, totals: &mut Totals) {
    let (pods_before, plan, script) = build_stable_plan(live, seed);
    let steps = plan["steps"].items();
    if steps.is_empty() {
        return;
    }
    let violations_before = list_violations(live);
    let script = live.run_script(&script);
    let pods_after = live.scheduled.wait_until_quiescent();
    let second_plan = live.run_command("plan -o json").parse_json();
    let context = format!("seed {seed}: {plan}\n{script:?}\n{second_plan}");

    let ready_after = count_ready_pods(&pods_after);
    for (app, count) in count_ready_pods(&pods_before) {
        assert!(
            ready_after.get(app) >= Some(&count),
            "{app} lost a Ready pod. {context}"
        );
    }
    let evicted: BTreeSet<_> = steps.iter().map(|step| get_text(step, "uid")).collect();
    for pod in &pods_before {
        let uid = get_text(&pod["metadata"], "uid");
        let is_kept = pods_after.iter().any(|it| it["metadata"]["uid"] == uid);
        assert!(
            is_kept || evicted.contains(uid),
            "{} is gone. {context}",
            pod.name()
        );
    }
    assert!(
        list_violations(live).is_subset(&violations_before),
        "{context}"
    );

    let remaining = list_problems(&second_plan);
    let replacements = parse_replacements(&script.stdout);
    for promise in steps.iter().flat_map(|step| step["resolves"].items()) {
        let replacement = promise["pod"]
            .as_str()
            .and_then(|pod| replacements.get(pod));
        let problem = match replacement {
            Some(name) => format_problem(&promise.clone().with(&["pod"], *name)),
            None => format_problem(promise),
        };
        let (severity, is_kept) = (get_text(promise, "severity"), !remaining.contains(&problem));
        assert!(
            is_kept || severity != "violation",
            "{problem} remains. {context}"
        );
        if !is_kept {
            println!("{problem} remains. {context}");
        }
        let counts = totals.promises.entry(severity.into()).or_default();
        *counts = (counts.0 + 1, counts.1 + usize::from(is_kept));
    }
    let second_length = second_plan["steps"].items().len();
    assert!(
        second_length < steps.len(),
        "the second plan is not shorter. {context}"
    );
    if script.code != Some(0) || second_length > 0 {
        println!("{context}");
    }
    totals.cluster_count += 1;
    totals.step_count += steps.len();
    totals.stopped_script_count += usize::from(script.code != Some(0));
    totals.nonempty_second_plan_count += usize::from(second_length > 0);
}

fn count_ready_pods(pods: &[Value]) -> BTreeMap<&str, usize> {
    let mut counts = BTreeMap::new();
    for pod in pods.iter().filter(|pod| pod.is_ready()) {
        *counts
            .entry(get_text(&pod["metadata"]["labels"], "app"))
            .or_default() += 1;
    }
    counts
}

fn list_violations(live: &LiveCluster) -> BTreeSet<String> {
    let report = live.run_command("audit -o json").parse_json();
    let findings = report["findings"].items().iter();
    findings
        .filter(|it| it["severity"] == "violation")
        .map(format_problem)
        .collect()
}

/// Every problem that the plan knows of, whether it repairs it or not.
pub fn list_problems(plan: &Value) -> BTreeSet<String> {
    let resolved = plan["steps"]
        .items()
        .iter()
        .flat_map(|step| step["resolves"].items());
    resolved
        .chain(plan["unrepaired"].items())
        .map(format_problem)
        .collect()
}

/// The name of each evicted pod's replacement, from what the script has printed.
fn parse_replacements(output: &str) -> BTreeMap<&str, &str> {
    let names: Vec<_> = output
        .split_whitespace()
        .filter_map(|word| word.strip_prefix("shop/"))
        .collect();
    let (pairs, _) = names.as_chunks();
    pairs
        .iter()
        .map(|[evicted, replacement]| (*evicted, *replacement))
        .collect()
}

#[test]
fn the_script_stops_at_a_surprise() {
    let live = LiveCluster::start();
    let (api, nodes) = (
        &live.scheduled.cluster.api,
        build_nodes("n1:a n2:a n3:a n4:a"),
    );
    let deployment = build_deployment(NAMESPACE, "web", 2, build_ssd_template("web"));
    let mut objects = vec![build_namespace(NAMESPACE), deployment];
    objects.extend(nodes[..2].iter().cloned().map(add_ssd_label));
    api.seed_objects(&objects);
    let pods = live.scheduled.wait_until_quiescent();
    api.seed_objects(&[add_ssd_label(nodes[2].clone())]);
    api.set_label(&nodes[0], "disk", None);
    wait_until_eq(1, || live.list_findings().len());
    let script = live.run_command("plan -o shell").expect_success();
    let assert_stops = |cause: &str| {
        let output = live.run_script(&format!("BUDGET_TIMEOUT_SECONDS=0\n{script}"));
        assert_eq!(output.code, Some(1), "{output:?}");
        assert_contains_all(&output.stderr, &[cause]);
    };

    let budget = build_budget(NAMESPACE, "web", "minAvailable", 2);
    api.create(&budget);
    live.scheduled.wait_until_quiescent();
    assert_stops("disruption budget");
    api.delete(&budget);

    let sibling = pods
        .iter()
        .find(|pod| pod.node_name() == Some("n2"))
        .unwrap();
    let set_ready = |status| {
        api.patch_status(
            sibling,
            &json!({"conditions": [{"type": "Ready", "status": status}]}),
        );
    };
    set_ready("False");
    assert_stops("has 1 Ready pods, not 2");
    set_ready("True");
    let list_names = |pods: &[Value]| {
        pods.iter()
            .map(|it| it.name().to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        list_names(&live.scheduled.wait_until_quiescent()),
        list_names(&pods)
    );

    api.seed_objects(&[add_ssd_label(nodes[3].clone())]);
    live.scheduled.cordon_node("n3");
    live.scheduled.wait_until_quiescent();
    assert_stops("is on n4, not on: n3");
    assert_stops("is gone, or is not the pod that was planned for");
}
