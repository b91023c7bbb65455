//! Why each group of nodes refuses a Pending pod, and what would let it schedule.

use std::sync::Arc;

use itertools::Itertools;
use serde::Serialize;

use super::Advisor;
use crate::{
    engine::Engine,
    index::{Peers, PodContext, PodId},
    model::{Name, PodKey, PodStatus},
    output::{
        diagnosis::{describe_rejection, describe_unknown_cause, diagnose},
        phrases::format_quantity,
        remediation::{Advice, describe_failure},
    },
    plugins::{Cycle, FilterFailure, FilterMode, Rejection},
    simulation::{
        pending::{find_new_node_templates, has_unknown_input},
        plan::{
            Obstacle,
            remedy::{
                Remedy,
                pending::{LowerRequests, find_lower_requests, find_uncordon_remedy},
                workload::list_strategy_remedies,
            },
        },
    },
};

const MAX_LISTED_NAMES: usize = 10;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct PendingExplanation {
    pub pod: Arc<str>,
    pub reason: String,
    pub rejections: Vec<RejectionRow>,
    fixed_by_new_node: bool,
}

/// The nodes whose first failing filter is the same.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct RejectionRow {
    pub filter: &'static str,
    pub reason: String,
    /// The first few by name.
    pub nodes: Vec<Name>,
    pub node_count: usize,
    /// The first few of the pods that are responsible, as `NAMESPACE/NAME`.
    pub pods: Vec<String>,
    pub pod_count: usize,
}

impl PendingExplanation {
    /// The reason, unless that only repeats several rejections.
    pub fn get_summary(&self) -> &str {
        let joined = self.rejections.iter().map(|it| &it.reason).join("; ");
        if self.rejections.len() > 1 && self.reason == joined {
            return "no node is feasible";
        }
        &self.reason
    }

    /// `None` unless the pod waits for a node. It adds the pod's remedies to `repair`.
    pub fn build(advisor: &mut Advisor, key: &PodKey, repair: &mut Vec<Advice>) -> Option<Self> {
        let index = advisor.engine.get_index();
        let (id, all_nodes) = (index.find_pod(key)?, index.get_nodes().get_all().clone());
        let pod = index.get_pod(id);
        if pod.node.is_some() || pod.terminating {
            return None;
        }
        let mut explanation = Self {
            pod: key.name.clone(),
            reason: "it has scheduling gates, so the scheduler does not try it".into(),
            rejections: Vec::new(),
            fixed_by_new_node: false,
        };
        if pod.status == PodStatus::Gated {
            return Some(explanation);
        }
        let cycle = Cycle::new(index.get_context(id), FilterMode::Current);
        let (rejections, feasible) = cycle.diagnose(all_nodes);
        explanation.reason = diagnose(&cycle).reason;
        explanation.rejections = rejections
            .iter()
            .map(|it| RejectionRow::new(&cycle, it))
            .collect();
        let unknown_cause = cycle.find_unknown_cause();
        drop(cycle);
        if !feasible.is_empty() {
            return Some(explanation);
        }
        let template = advisor
            .engine
            .try_out(|index| find_new_node_templates(index, &[id]));
        let template = template.into_iter().flatten().next();
        explanation.fixed_by_new_node =
            template.is_some() && !has_unknown_input(advisor.engine.get_index(), id);
        match unknown_cause {
            Some(cause) => repair.push(Advice::from_text(format!(
                "What would let it schedule is unknown: {}.",
                describe_unknown_cause(&cause)
            ))),
            None => repair.extend(list_advice(advisor, id, template)),
        }
        Some(explanation)
    }
}

/// `template` is a node whose copy would be feasible.
fn list_advice(advisor: &mut Advisor, id: PodId, template: Option<Name>) -> Vec<Advice> {
    let (uncordon, lower_requests) = advisor.engine.try_out(|index| {
        (
            find_uncordon_remedy(index, id),
            find_lower_requests(index, id),
        )
    });
    let index = advisor.engine.get_index();
    let key = index.get_pod(id).key.clone();
    let spec = index
        .find_controller_spec(id)
        .filter(|spec| spec.is_updating);
    let strategies = spec.map(list_strategy_remedies).unwrap_or_default();

    let mut advice = Vec::new();
    advice.extend(advise_strategy(advisor, &strategies));
    advice.extend(uncordon.map(|remedy| advise_uncordon(advisor, &remedy, &key)));
    advice.extend(
        template.map(|node| {
            Advice::from_text(format!("A new node like {node} would let it schedule."))
        }),
    );
    advice.extend(lower_requests.map(|it| Advice::from_text(describe_lower_requests(&it))));
    if advice.is_empty() {
        let text = "No new node, uncordon or lower request would let it schedule. Change the rule, taint or volume that refuses it.";
        advice.push(Advice::from_text(text.into()));
    }
    advice
}

/// The first of `remedies` that lets the rollout finish. If none does, one that fails for another
/// reason than a Pending pod.
fn advise_strategy(advisor: &mut Advisor, remedies: &[Remedy]) -> Option<Advice> {
    remedies.iter().find_map(|remedy| {
        let finish = |_: &mut Engine, _| Ok("lets its rollout finish".into());
        match remedy.simulate(advisor.engine, &describe_failure, finish) {
            Err(Obstacle::Stranded(_)) => None,
            effect => Some(Advice::from_remedy(remedy, effect, advisor.flags)),
        }
    })
}

fn advise_uncordon(advisor: &mut Advisor, remedy: &Remedy, key: &PodKey) -> Advice {
    let effect = remedy.simulate(advisor.engine, &describe_failure, |engine, _| {
        Ok(match engine.find_result(key) {
            Some(_) => "lets it schedule".into(),
            None => "makes room for it, though another Pending pod may take that first".into(),
        })
    });
    Advice::from_remedy(remedy, effect, advisor.flags)
}

fn describe_lower_requests(lower: &LowerRequests) -> String {
    let amounts = (lower.amounts.iter())
        .map(|(resource, amount)| format!("{} {resource}", format_quantity(resource, *amount)));
    format!(
        "With requests of at most {} in total, it would fit on {}.",
        amounts.format(" and "),
        lower.node
    )
}

impl RejectionRow {
    fn new(cycle: &Cycle, rejection: &Rejection) -> Self {
        let (index, nodes) = (cycle.index, cycle.index.get_nodes());
        let pods = list_responsible_pods(&cycle.pod, rejection).into_iter();
        let keys = pods
            .map(|pod| &index.get_pod(pod).key)
            .sorted()
            .dedup()
            .collect_vec();
        let listed_nodes = nodes.list_by_name(&rejection.nodes).take(MAX_LISTED_NAMES);
        Self {
            filter: rejection.failure.get_plugin_name(),
            reason: describe_rejection(cycle, rejection),
            nodes: listed_nodes.map(|node| nodes[node].name.clone()).collect(),
            node_count: rejection.nodes.len(),
            pods: keys
                .iter()
                .take(MAX_LISTED_NAMES)
                .map(ToString::to_string)
                .collect(),
            pod_count: keys.len(),
        }
    }
}

fn list_responsible_pods(pod: &PodContext, rejection: &Rejection) -> Vec<PodId> {
    let index = pod.index;
    let is_in_rejected_domain = |(other, peers): &(PodId, &Peers)| {
        let key = index.get_topology_key(peers);
        let domain = index
            .get_state(*other)
            .node
            .and_then(|it| key.get_domain(it));
        let nodes = domain.and_then(|domain| key.get_nodes(domain));
        nodes.is_some_and(|nodes| nodes.intersects(&rejection.nodes))
    };
    let mut pods: Vec<_> = match &rejection.failure {
        FilterFailure::AntiAffinity => (pod.list_anti_affinity())
            .flat_map(|(_, peers)| {
                (peers.list_positive_counters())
                    .flat_map(|counter| index.list_matching_pods(counter))
                    .filter(|other| index.is_peer(peers, *other))
                    .map(move |other| (other, peers))
            })
            .filter(is_in_rejected_domain)
            .map(|(other, _)| other)
            .collect(),
        FilterFailure::ExistingPodsAntiAffinity => (pod.list_excluding_pods())
            .filter(is_in_rejected_domain)
            .map(|(other, _)| other)
            .collect(),
        FilterFailure::HostPort(port) => (rejection.nodes.iter())
            .flat_map(|node| index.get_nodes().list_pods(node))
            .filter(|other| {
                let ports = &index.get_pod(*other).spec.host_ports;
                ports.iter().any(|it| it.conflicts_with(port))
            })
            .collect(),
        FilterFailure::ClaimInUse(claim) => (index.list_namespace_pods(&pod.pod.key.namespace))
            .filter(|other| {
                let other = index.get_pod(*other);
                other.node.is_some() && other.claims.iter().any(|it| it.name == *claim)
            })
            .collect(),
        _ => Vec::new(),
    };
    pods.retain(|other| !index.get_pod(*other).terminating);
    pods
}
