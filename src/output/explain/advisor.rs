//! Finds the repairs for the findings of a pod, a workload or a node.

use itertools::Itertools;

use super::Subject;
use crate::{
    engine::Engine,
    model::{Check, Pod, PodKey},
    output::{
        ConnectionFlags, PlanReport,
        phrases::{format_conjunction, format_count},
        remediation::{Advice, describe_failure, get_problem_name, list_plan_advice},
    },
    simulation::plan::{
        Obstacle, Plan, Problem, Scope, Step, build_plan,
        remedy::{Remedy, node::list_node_remedies, workload::find_surge_remedy},
    },
};

/// At most this many changes to nodes are simulated for one subject.
const MAX_NODE_REMEDIES: usize = 5;

/// A simulation can change the ids of pods and workloads, so none is kept across a call.
pub(super) struct Advisor<'a> {
    pub engine: &'a mut Engine,
    pub flags: &'a ConnectionFlags,
}

impl Advisor<'_> {
    /// The subject's plan, and all advice for its findings.
    pub fn advise(&mut self, subject: &Subject) -> (PlanReport, Vec<Advice>) {
        let plan = self.build_plan(subject);
        let report = PlanReport::from_plan(self.engine.get_index(), &plan);
        let mut advice = self.advise_node_changes(subject);
        advice.extend(list_plan_advice(&report, self.flags));
        advice.extend(self.advise_restarts(&plan));
        (report, advice)
    }

    /// A pod gets its part of its workload's plan, so that replicas get advice that agrees.
    fn build_plan(&mut self, subject: &Subject) -> Plan {
        let index = self.engine.get_index();
        let workload = match subject {
            Subject::Pod(key) => match self.engine.find_result(key) {
                Some((pod, result)) if !result.findings.is_empty() => pod.get_workload_key(),
                _ => return Plan::default(),
            },
            Subject::Workload(key) => Some(key.clone()),
            Subject::Node(_) => None,
        };
        let covered = workload.clone().map_or(subject.clone(), Subject::Workload);
        let keys: foldhash::HashSet<_> = (covered.list_pods(index).into_iter())
            .map(|pod| index.get_pod(pod).key.clone())
            .collect();
        let scope = Scope {
            covers_pod: &|pod: &Pod| keys.contains(&pod.key),
            covers_workloads: workload.is_some(),
            may_evict: &|_| true,
        };
        let mut plan = build_plan(self.engine, scope, &describe_failure);
        if let Subject::Pod(key) = subject {
            narrow_to_pod(&mut plan, key);
        }
        plan
    }

    fn advise_node_changes(&mut self, subject: &Subject) -> Vec<Advice> {
        let mut remedies = Vec::new();
        let mut advice = Vec::new();
        for pod in subject.list_pods(self.engine.get_index()) {
            for remedy in list_node_remedies(self.engine, pod) {
                if remedies.len() < MAX_NODE_REMEDIES && !remedies.contains(&remedy) {
                    remedies.push(remedy);
                }
            }
            let findings = self.engine.get_result(pod).findings;
            if advice.is_empty() && !findings.is_disjoint(Check::NodeSelector | Check::NodeAffinity)
            {
                let name = &self.engine.get_index().get_pod(pod).key.name;
                let warning = format!("A kubelet that restarts will kill {name}.");
                advice.push(Advice::from_text(warning));
            }
        }
        advice.extend(remedies.iter().map(|it| self.advise_for_findings(it)));
        advice
    }

    /// Where an eviction would leave too few pods, a restart with a surge may repair a violation.
    fn advise_restarts(&mut self, plan: &Plan) -> Vec<Advice> {
        let index = self.engine.get_index();
        let is_kept_for_availability = |(problem, obstacle): &(&Problem, &Obstacle)| {
            problem.is_violation()
                && matches!(
                    obstacle,
                    Obstacle::BelowMinimum { .. } | Obstacle::Blocked(_)
                )
        };
        let remedies = (plan.unrepaired.iter().filter(is_kept_for_availability))
            .filter_map(|(problem, _)| {
                index.find_controller_spec(index.find_pod(problem.get_pod()?)?)
            })
            .unique_by(|spec| spec.get_workload_key())
            .filter_map(find_surge_remedy)
            .collect_vec();
        remedies
            .iter()
            .map(|it| self.advise_for_findings(it))
            .collect()
    }

    fn advise_for_findings(&mut self, remedy: &Remedy) -> Advice {
        let effect = remedy.simulate(self.engine, &describe_failure, |_, resolved| {
            let checks = format_conjunction(resolved.iter().map(get_problem_name).unique());
            match resolved.iter().map(Problem::get_pod).unique().count() {
                0 => Err(Obstacle::NoEffect),
                count => Ok(format!(
                    "resolves {checks} for {}",
                    format_count(count, "pod")
                )),
            }
        });
        Advice::from_remedy(remedy, effect, self.flags)
    }
}

/// Keeps the steps up to the last that concerns the pod, and the pod's own unrepaired findings.
fn narrow_to_pod(plan: &mut Plan, key: &PodKey) {
    let is_own = |problem: &Problem| problem.get_pod() == Some(key);
    let concerns_pod = |step: &Step| step.pod.key == *key || step.resolved.iter().any(is_own);
    let last = plan.steps.iter().rposition(concerns_pod);
    plan.steps.truncate(last.map_or(0, |position| position + 1));
    plan.unrepaired.retain(|problem, _| is_own(problem));
}
