//! Words a worst case: which pods the workload loses, and what to change.

use super::{Detail, obstacle};
use crate::{
    index::{Index, PodId},
    model::{HOSTNAME, Name, Outcome, Scenario, Strategy, ZONE},
    output::phrases::format_count,
    plugins::{Cycle, FilterMode},
    simulation::{
        SimulationResult, WorkloadImpact,
        resilience::{Case, Explain, Explanation},
    },
};

pub(super) struct Explainer<'a> {
    pub topology_key: &'a Name,
    pub detail: Detail,
}

/// `zone a`, or `example.com/rack=r1` for another key.
pub(super) fn format_zone(topology_key: &Name, value: &Name) -> String {
    if *topology_key == *ZONE {
        format!("zone {value}")
    } else {
        format!("{topology_key}={value}")
    }
}

/// What a value of `topology_key` is called.
pub(super) fn get_domain_noun(topology_key: &Name) -> &'static str {
    if *topology_key == *ZONE {
        "zone"
    } else if *topology_key == *HOSTNAME {
        "node"
    } else {
        "domain"
    }
}

impl Explain for Explainer<'_> {
    fn explain_case(&self, case: &Case) -> Explanation {
        let outcome = case.impact.outcome;
        let is_only_counted = self.detail == Detail::Risks
            && outcome == Outcome::Interrupted
            && count_replicas(case) == 1;
        // The cause of an unknown result is worded after the sweep.
        if is_only_counted || outcome == Outcome::Unknown {
            return Explanation::default();
        }
        let Some(domain) = case.domain else {
            return obstacle::explain_workload(case, &HOSTNAME)
                .unwrap_or_else(|| explain_rollout_dip(case));
        };
        let topology_key = if case.scenario == Scenario::Zone {
            self.topology_key
        } else {
            &HOSTNAME
        };
        let loss = Loss::new(case, domain, topology_key);
        match case.scenario {
            Scenario::Drain => loss.explain_drain(),
            _ => loss.explain_failure(),
        }
    }

    fn explain_drain(&self, index: &Index, result: &SimulationResult) -> Explanation {
        obstacle::explain_drain(index, result)
    }
}

/// A workload's pods in the node or the zone that fails or is drained.
struct Loss<'a> {
    case: &'a Case<'a>,
    topology_key: &'a Name,
    /// `n1` or `zone a`
    location: String,
    /// The number of its Ready pods that were there.
    held_count: u32,
    /// The first of those by name.
    first_pod: Option<PodId>,
}

impl<'a> Loss<'a> {
    fn new(case: &'a Case<'a>, domain: &Name, topology_key: &'a Name) -> Self {
        let (index, is_zone) = (case.index, case.scenario == Scenario::Zone);
        let is_in_domain = |node: &Name| match is_zone {
            true => {
                index
                    .get_nodes()
                    .find(node)
                    .and_then(|node| node.labels.get(topology_key))
                    == Some(domain)
            }
            false => node == domain,
        };
        // A pod's record keeps its node and its status from before the simulation.
        let held_pods: Vec<_> = index
            .list_cluster_workload_pods(case.impact.workload)
            .filter(|id| {
                let pod = index.get_pod(*id);
                pod.is_ready() && pod.node.as_ref().is_some_and(is_in_domain)
            })
            .collect();
        Self {
            case,
            topology_key,
            location: if is_zone {
                format_zone(topology_key, domain)
            } else {
                domain.to_string()
            },
            held_count: held_pods.len() as u32,
            first_pod: held_pods
                .into_iter()
                .min_by_key(|id| &index.get_pod(*id).key.name),
        }
    }

    fn explain_failure(&self) -> Explanation {
        let WorkloadImpact {
            outcome,
            surviving,
            minimum,
            ..
        } = *self.case.impact;
        if self.are_volumes_lost() {
            let noun = get_domain_noun(self.topology_key);
            let fix = match surviving < minimum {
                true => self
                    .suggest_more_pods()
                    .unwrap_or_else(|| format!("move a replica and its volume to another {noun}")),
                false => format!(
                    "use storage that another {noun} can mount, or accept fewer replicas until it returns"
                ),
            };
            return Explanation {
                reason: self.describe_loss(true)
                    + if surviving < minimum {
                        ""
                    } else {
                        ", which no other node can mount"
                    },
                fix,
            };
        }
        let loss = self.describe_loss(false);
        match obstacle::explain_workload(self.case, self.topology_key) {
            Some(obstacle) if outcome == Outcome::Interrupted => Explanation {
                reason: format!("{loss}; {}", obstacle.reason),
                fix: self.explain_concentration(String::new()).fix,
            },
            Some(obstacle) => Explanation {
                reason: format!("{loss}; {}", obstacle.reason),
                ..obstacle
            },
            None => self.explain_concentration(loss),
        }
    }

    fn explain_drain(&self) -> Explanation {
        let (index, impact) = (self.case.index, self.case.impact);
        if let Some(obstacle) = obstacle::explain_workload(self.case, self.topology_key) {
            return Explanation {
                reason: format!("draining {}, {}", self.location, obstacle.reason),
                ..obstacle
            };
        }
        let loss = self.describe_loss(false);
        let Some(pod) = self.first_pod.filter(|_| impact.ready > impact.minimum) else {
            return self.explain_concentration(loss);
        };
        match index
            .list_pod_budgets(pod)
            .map(|budget| &index.get_budget(budget).name)
            .min()
        {
            Some(budget) => Explanation {
                reason: format!("{loss}, and PodDisruptionBudget {budget} allows that"),
                fix: format!(
                    "set minAvailable to {} in PodDisruptionBudget {budget}",
                    impact.minimum
                ),
            },
            None => Explanation {
                reason: format!("{loss}, and no PodDisruptionBudget limits the evictions"),
                fix: "add a PodDisruptionBudget with maxUnavailable: 1".into(),
            },
        }
    }

    /// `both pods are on n1`, or `zone a holds 2 of 3 pods; 1 survives and it needs 2`.
    fn describe_loss(&self, includes_volumes: bool) -> String {
        let WorkloadImpact {
            ready,
            surviving,
            minimum,
            ..
        } = *self.case.impact;
        let (location, held_count) = (&self.location, self.held_count);
        let pod = if ready == count_replicas(self.case) {
            "pod"
        } else {
            "Ready pod"
        };
        let volumes = match (includes_volumes, held_count) {
            (false, _) => "",
            (true, 1) => " and its volume",
            (true, _) => " and their volumes",
        };
        if held_count == ready {
            let preposition = if self.case.scenario == Scenario::Zone {
                "in"
            } else {
                "on"
            };
            let subject = match ready {
                1 if includes_volumes => format!("its only {pod}{volumes} are"),
                1 => format!("its only {pod} is"),
                2 => format!("both {pod}s{volumes} are"),
                _ => format!("all {ready} {pod}s{volumes} are"),
            };
            return format!("{subject} {preposition} {location}");
        }
        let preempted = if surviving + held_count < ready {
            ", and its pods of higher priority preempt others"
        } else {
            ""
        };
        let loss = match held_count {
            0 => format!("pods of higher priority from {location} preempt its pods"),
            _ => format!("{location} holds {held_count} of {ready} {pod}s{volumes}{preempted}"),
        };
        match surviving {
            _ if surviving >= minimum => loss,
            0 => format!("{loss}; none survives"),
            1 => format!("{loss}; 1 survives and it needs {minimum}"),
            _ => format!("{loss}; {surviving} survive and it needs {minimum}"),
        }
    }

    /// Whether a replacement stays Pending because only failed nodes can mount its volumes.
    fn are_volumes_lost(&self) -> bool {
        let index = self.case.index;
        let Some(stranded) = obstacle::find_first_stranded_pod(self.case)
            .filter(|stranded| !index.get_pod(stranded.pod).claims.is_empty())
        else {
            return false;
        };
        let nodes =
            Cycle::new(index.get_context(stranded.pod), FilterMode::Current).select_volume_nodes();
        self.held_count > 0
            && !nodes.is_empty()
            && nodes
                .iter()
                .all(|node| index.get_nodes()[node].has_failed())
    }

    /// For pods that are replaced, but too many of which are in one place.
    fn explain_concentration(&self, loss: String) -> Explanation {
        let (index, impact, key) = (self.case.index, self.case.impact, self.topology_key);
        let is_preempted = impact.ready - self.held_count >= impact.minimum;
        let Some(pod) = self.first_pod.filter(|_| !is_preempted) else {
            return Explanation {
                reason: loss,
                fix: "add spare capacity, or raise its priority".into(),
            };
        };
        if let Some(fix) = self.suggest_more_pods() {
            return Explanation { reason: loss, fix };
        }
        let rules = &index.get_pod(pod).rules;
        let has_required_rule = rules
            .list_hard_spread()
            .any(|spread| spread.topology_key == *key)
            || rules
                .anti_affinity
                .iter()
                .any(|term| term.topology_key == *key);
        let has_preferred_rule = rules
            .spread
            .iter()
            .any(|spread| spread.topology_key == *key)
            || rules
                .preferred_anti_affinity
                .iter()
                .any(|weighted| weighted.term.topology_key == *key);
        let (remark, fix) = if has_required_rule {
            (
                format!(", despite its rule over {key}"),
                "run misplaced plan for the evictions that spread them".into(),
            )
        } else if has_preferred_rule {
            (
                ", and it only prefers to spread them".into(),
                format!(
                    "run misplaced plan; a DoNotSchedule spread constraint over {key} prevents a repeat"
                ),
            )
        } else {
            let noun = get_domain_noun(key);
            (
                format!(", and it has no rule that spreads them over {noun}s"),
                format!("add a topologySpreadConstraint over {key}"),
            )
        };
        Explanation {
            reason: loss + &remark,
            fix,
        }
    }

    /// The fix for a workload that would fall below its minimum even if its pods were spread evenly.
    fn suggest_more_pods(&self) -> Option<String> {
        let WorkloadImpact { ready, minimum, .. } = *self.case.impact;
        let nodes = self.case.index.get_nodes();
        let domain_count = match self.case.scenario {
            Scenario::Zone => nodes
                .get_labels()
                .find(self.topology_key)?
                .list_domains()
                .len(),
            _ => nodes.len(),
        };
        let noun = get_domain_noun(self.topology_key);
        suggest_more_replicas(self.case).or_else(|| {
            let lowest_loss = ready.div_ceil(domain_count.max(1) as u32);
            (ready - lowest_loss < minimum).then(|| {
                format!(
                    "add a {noun}: no spread over {} keeps {minimum} of {ready} pods",
                    format_count(domain_count, noun)
                )
            })
        })
    }
}

pub(super) fn count_replicas(case: &Case) -> u32 {
    let (index, workload) = (case.index, case.impact.workload);
    let specified = index
        .get_workload_spec(workload)
        .and_then(|spec| spec.replicas);
    specified.unwrap_or_else(|| index.list_cluster_workload_pods(workload).count() as u32)
}

/// The fix for a workload that cannot spare a single pod.
fn suggest_more_replicas(case: &Case) -> Option<String> {
    let WorkloadImpact { ready, minimum, .. } = *case.impact;
    let replicas = count_replicas(case);
    (ready <= minimum).then(|| match replicas.saturating_sub(ready) {
        0 => format!("run {} or more replicas", minimum + 1),
        1 => "find out why its other replica is not Ready".into(),
        unready_count => format!("find out why its other {unready_count} replicas are not Ready"),
    })
}

/// For a rollout that completes, but stops too many pods at once.
fn explain_rollout_dip(case: &Case) -> Explanation {
    let WorkloadImpact {
        workload,
        ready,
        surviving,
        minimum,
        ..
    } = *case.impact;
    let strategy = case
        .index
        .get_workload_spec(workload)
        .map(|spec| &spec.strategy);
    let dip = format!(
        "it leaves {surviving} of {} Ready, and needs {minimum}",
        format_count(ready as usize, "pod")
    );
    match strategy {
        Some(Strategy::Deployment {
            rolling_update: None,
            ..
        }) => Explanation {
            reason: "its strategy is Recreate, which stops every pod before it starts one".into(),
            fix: "use the RollingUpdate strategy, if two revisions can run at once".into(),
        },
        Some(Strategy::Deployment { .. }) => Explanation {
            reason: dip,
            fix: match count_replicas(case).saturating_sub(minimum) {
                0 => "set maxUnavailable to 0 and maxSurge to 1".into(),
                spare_count => format!("lower maxUnavailable to {spare_count}"),
            },
        },
        _ => Explanation {
            reason: dip,
            fix: suggest_more_replicas(case).unwrap_or_else(|| "lower maxUnavailable to 1".into()),
        },
    }
}
