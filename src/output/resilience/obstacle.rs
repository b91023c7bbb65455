//! Words what keeps a pod from being evicted or replaced, and what removes that obstacle.

use super::explanation::get_domain_noun;
use crate::{
    index::{Index, PodId},
    model::{HOSTNAME, Name, Scenario, Strategy},
    output::{
        diagnosis::{Diagnosis, describe_unknown_cause, diagnose, diagnose_nodes},
        phrases::format_count,
        unplaced::RowBuilder,
    },
    plugins::{Cycle, FilterMode},
    simulation::{
        BlockCause, BlockedPod, LossCause, SimulationResult, StrandedCause, StrandedPod,
        resilience::{Case, Explanation},
    },
};

/// Above this many nodes, a diagnosis checks free resources on only [`SAMPLED_NODE_COUNT`] of them.
const MAX_FULLY_DIAGNOSED_NODES: usize = 100;
const SAMPLED_NODE_COUNT: usize = 10;

/// `None` if each of the workload's pods is replaced. `topology_key` is that of the failed domain.
pub(super) fn explain_workload(case: &Case, topology_key: &Name) -> Option<Explanation> {
    let (index, workload) = (case.index, case.impact.workload);
    // A replacement that stays Pending is why its budget refuses further evictions.
    if let Some(stranded) = find_first_stranded_pod(case) {
        let is_rollout = case.scenario == Scenario::Rollout;
        let subject = match is_rollout
            && index
                .get_pod(stranded.pod)
                .get_workload()
                .is_some_and(|workload| &*workload.kind == "Deployment")
        {
            true => "a new pod",
            false => &index.get_pod(stranded.pod).key.name,
        };
        let mut explanation = explain_stranded_pod(index, stranded, subject, topology_key);
        if is_rollout && needs_surge_pod(case, stranded) {
            explanation.fix =
                "set maxUnavailable to 1, so that an old pod makes way for the new one".into();
        }
        return Some(explanation);
    }
    let blocked_pods = case
        .result
        .blocked
        .iter()
        .filter(|blocked| index.find_pod_workload(blocked.pod) == Some(workload));
    if let Some(blocked) = blocked_pods.min_by_key(|blocked| &index.get_pod(blocked.pod).key) {
        return Some(explain_blocked_pod(
            index,
            blocked,
            &index.get_pod(blocked.pod).key.name,
        ));
    }
    let is_on_failed_node = |pod: &PodId| {
        index
            .get_state(*pod)
            .node
            .is_some_and(|node| index.get_nodes()[node].has_failed())
    };
    let may_stay = case.impact.recovered < case.impact.ready || !case.result.unreplaced.is_empty();
    let name = may_stay.then(|| {
        index
            .list_workload_pods(workload)
            .filter(is_on_failed_node)
            .map(|pod| &index.get_pod(pod).key.name)
            .min()
    })??;
    Some(Explanation {
        reason: format!(
            "{name} tolerates node.kubernetes.io/unreachable, so it stays on a failed node"
        ),
        fix: "limit that toleration to the NoExecute effect, with tolerationSeconds".into(),
    })
}

/// Why one node's drain is blocked or unknown.
pub(super) fn explain_drain(index: &Index, result: &SimulationResult) -> Explanation {
    let get_key = |pod: PodId| &index.get_pod(pod).key;
    let counted = result
        .stranded
        .iter()
        .filter(|stranded| index.get_priority(stranded.pod) >= 0);
    if let Some(stranded) = counted.min_by_key(|stranded| get_stranded_rank(stranded)) {
        return explain_stranded_pod(
            index,
            stranded,
            &get_key(stranded.pod).to_string(),
            &HOSTNAME,
        );
    }
    if let Some(blocked) = result
        .blocked
        .iter()
        .min_by_key(|blocked| get_key(blocked.pod))
    {
        return explain_blocked_pod(index, blocked, &get_key(blocked.pod).to_string());
    }
    if let Some(lost) = result.lost.iter().min_by_key(|lost| get_key(lost.pod)) {
        let fix = match lost.cause {
            LossCause::NoController => "give it a controller",
            LossCause::JobFails => {
                "wait for the Job, or add a podFailurePolicy that ignores DisruptionTarget"
            }
        };
        let row = RowBuilder::new(index).build_lost_row(lost);
        return Explanation {
            reason: format!("{} is lost: {}", get_key(lost.pod), row.reason),
            fix: fix.into(),
        };
    }
    let unknown = result
        .unknown
        .iter()
        .min_by_key(|unknown| (&unknown.cause, get_key(unknown.pod)));
    let reason = unknown.map(|unknown| {
        format!(
            "{}: {}",
            get_key(unknown.pod),
            describe_unknown_cause(&unknown.cause)
        )
    });
    Explanation {
        reason: reason.unwrap_or_default(),
        fix: String::new(),
    }
}

pub(super) fn find_first_stranded_pod<'a>(case: &Case<'a>) -> Option<&'a StrandedPod> {
    let stranded = case
        .stranded_positions
        .iter()
        .map(|position| &case.result.stranded[*position]);
    stranded.min_by_key(|stranded| get_stranded_rank(stranded))
}

/// The lowest rank is the root cause: a pod that waits for no other, and that no new node helps.
fn get_stranded_rank(stranded: &StrandedPod) -> (bool, bool) {
    (
        matches!(stranded.cause, StrandedCause::WaitsFor(_)),
        stranded.new_node_template.is_some(),
    )
}

/// Whether a Deployment may stop no old pod first, although its new pod would fit in the place of one.
fn needs_surge_pod(case: &Case, stranded: &StrandedPod) -> bool {
    let (index, workload) = (case.index, case.impact.workload);
    let Some(spec) = index.get_workload_spec(workload) else {
        return false;
    };
    let Strategy::Deployment {
        rolling_update: Some(limits),
        ..
    } = spec.strategy
    else {
        return false;
    };
    let (_, max_unavailable) = limits.resolve_for_deployment(spec.replicas.unwrap_or(1));
    let cycle = Cycle::new(index.get_context(stranded.pod), FilterMode::Current);
    let allowed_nodes = cycle.narrow_regardless_of_pods(index.get_nodes().get_all().clone());
    let mut used_nodes = index
        .list_workload_pods(workload)
        .filter_map(|pod| index.get_state(pod).node);
    max_unavailable == 0
        && case.impact.ready > 1
        && used_nodes.any(|node| allowed_nodes.contains(node))
}

/// A sweep diagnoses several pods for each workload, so in a large cluster this must not visit every node.
fn diagnose_stranded_pod(index: &Index, stranded: &StrandedPod) -> Diagnosis {
    let nodes = index.get_nodes();
    if nodes.len() <= MAX_FULLY_DIAGNOSED_NODES || stranded.cause != StrandedCause::NoFeasibleNode {
        // The fix names the new node, so the reason does not.
        let without_template = StrandedPod {
            new_node_template: None,
            ..stranded.clone()
        };
        let row = RowBuilder::new(index).build_stranded_row(&without_template);
        return Diagnosis {
            reason: row.row.reason,
            filters: row.filters,
        };
    }
    let start_cycle = || Cycle::new(index.get_context(stranded.pod), FilterMode::Current);
    let rules_only = start_cycle().without_usage_filters();
    let (_, allowed_nodes) = rules_only.diagnose(nodes.get_all().clone());
    if allowed_nodes.is_empty() {
        return diagnose(&rules_only);
    }
    let sample = nodes.list_by_name(&allowed_nodes).take(SAMPLED_NODE_COUNT);
    let diagnosis = diagnose_nodes(&start_cycle(), sample.collect());
    let examined = match allowed_nodes.len() {
        count if count > SAMPLED_NODE_COUNT => {
            format!("none of which has room; of the first {SAMPLED_NODE_COUNT},")
        }
        _ => "but".into(),
    };
    Diagnosis {
        reason: format!(
            "its rules allow {}, {examined} {}",
            format_count(allowed_nodes.len(), "node"),
            diagnosis.reason
        ),
        ..diagnosis
    }
}

fn explain_stranded_pod(
    index: &Index,
    stranded: &StrandedPod,
    subject: &str,
    topology_key: &Name,
) -> Explanation {
    let diagnosis = diagnose_stranded_pod(index, stranded);
    let noun = get_domain_noun(topology_key);
    let is_rejected_by = |plugin| diagnosis.filters.contains_key(plugin);
    // The nodes that come closest to being feasible are those that the last filter rejects.
    let fix = if let Some(template) = &stranded.new_node_template {
        format!("add a node like {template}; --max-new-nodes simulates an autoscaler")
    } else if let StrandedCause::WaitsFor(other) = stranded.cause {
        format!(
            "make {} Ready, or set podManagementPolicy to Parallel",
            index.get_pod(other).key.name
        )
    } else if is_rejected_by("InterPodAffinity") {
        "make the pod affinity or anti-affinity preferred instead of required".into()
    } else if is_rejected_by("PodTopologySpread") {
        let needs_soft_constraint = index
            .get_pod(stranded.pod)
            .rules
            .list_hard_spread()
            .any(|spread| spread.min_domains > 1 || spread.honors_taints);
        let alternative = if needs_soft_constraint {
            ""
        } else {
            "nodeTaintsPolicy: Honor or "
        };
        format!("set {alternative}whenUnsatisfiable: ScheduleAnyway in its spread constraint")
    } else if is_rejected_by("VolumeBinding") || is_rejected_by("VolumeZone") {
        format!("use storage that another {noun} can mount")
    } else if is_rejected_by("VolumeRestrictions") {
        "give each pod a claim of its own, or use the Recreate strategy".into()
    } else if is_rejected_by("NodeResourcesFit") {
        "add larger nodes, or lower its requests".into()
    } else if is_rejected_by("NodePorts") {
        "remove its host port".into()
    } else if is_rejected_by("NodeAffinity") {
        let location = if noun == "node" {
            String::new()
        } else {
            format!(" in another {noun}")
        };
        format!("add a node that matches its node selector and affinity{location}, or relax them")
    } else {
        "add a node whose taints it tolerates".into()
    };
    Explanation {
        reason: format!("{subject} stays Pending: {}", diagnosis.reason),
        fix,
    }
}

fn explain_blocked_pod(index: &Index, blocked: &BlockedPod, subject: &str) -> Explanation {
    let without_remedy = BlockedPod {
        fixed_by_new_node: false,
        ..blocked.clone()
    };
    let row = RowBuilder::new(index)
        .build_blocked_row(&without_remedy)
        .row;
    let fix = match blocked.cause {
        _ if blocked.fixed_by_new_node => {
            "add nodes; --max-new-nodes simulates an autoscaler".into()
        }
        BlockCause::Budget { target: None, .. } => "set minAvailable to a count".into(),
        BlockCause::Budget {
            target: Some(target),
            ..
        } if target.desired_healthy >= target.expected_pods => {
            "set maxUnavailable: 1 in the budget, or run more replicas than it requires".into()
        }
        BlockCause::Budget { .. } => "make the budget's other pods Ready".into(),
        BlockCause::MultipleBudgets => String::new(),
        BlockCause::NoController => {
            "give it a controller, or drain with --force and lose it".into()
        }
        BlockCause::WaitsFor(_) => "find out why that pod is not Ready".into(),
    };
    let verb = if matches!(blocked.cause, BlockCause::WaitsFor(_)) {
        "is not replaced"
    } else {
        "cannot be evicted"
    };
    Explanation {
        reason: format!("{subject} {verb}: {}", row.reason),
        fix,
    }
}
