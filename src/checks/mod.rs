//! The checks, one to a file. A check evaluates each of its rules once, and reports a typed result.

pub mod ineffective;
mod node_affinity;
mod node_selector;
mod pod_affinity;
mod pod_anti_affinity;
mod preferred;
mod preferred_topology_spread;
mod rule_result;
mod search;
mod single_domain;
mod taint;
mod topology_spread;

use enumset::enum_set;
pub use rule_result::{Rule, RuleResult, TermMatch};
pub use search::Search;

use self::preferred::Preference;
use crate::{
    index::{NodeId, PodContext},
    model::{Check, Checks, VIOLATIONS},
};

/// The checks that read only the pod's own node and domains. The engine defers the others.
pub const IMMEDIATE: Checks = enum_set!(VIOLATIONS | Check::TopologySpread | Check::Taint);

/// What a check concludes about a pod.
#[derive(Clone, Copy, Default)]
pub struct CheckResult {
    pub is_finding: bool,
    /// For a preference with an unmet term: the sum of the weights on the pod's node.
    pub score: Option<i64>,
    /// For a preference: the first feasible node that scores higher, and its sum of weights.
    pub better_node: Option<(NodeId, i64)>,
}

/// Receives the result of each rule of a check.
struct Reporter<'a, 'r> {
    report: &'r mut dyn FnMut(RuleResult<'a>),
    has_unmet_rule: bool,
}

impl<'a> Reporter<'a, '_> {
    fn add(&mut self, holds: bool, rule: Rule<'a>) {
        self.add_weighted(holds, None, rule);
    }

    fn add_weighted(&mut self, holds: bool, weight: Option<i32>, rule: Rule<'a>) {
        self.has_unmet_rule |= !holds;
        (self.report)(RuleResult {
            holds,
            weight,
            rule,
        });
    }
}

/// Evaluates `check` for a running pod on its `node`, and calls `report` with each rule's result.
pub fn evaluate_check<'a>(
    check: Check,
    pod: &PodContext<'a>,
    node: NodeId,
    search: &mut Search,
    report: &mut dyn FnMut(RuleResult<'a>),
) -> CheckResult {
    let reporter = &mut Reporter {
        report,
        has_unmet_rule: false,
    };
    match check {
        Check::NodeSelector => node_selector::evaluate(pod, node, reporter),
        Check::NodeAffinity => node_affinity::evaluate(pod, node, reporter),
        Check::PodAffinity => pod_affinity::evaluate(pod, node, reporter),
        Check::PodAntiAffinity => pod_anti_affinity::evaluate(pod, node, reporter),
        Check::TopologySpread => topology_spread::evaluate(pod, node, reporter),
        Check::SingleDomain => single_domain::evaluate(pod, node, search, reporter),
        Check::Taint => taint::evaluate(pod, node, reporter),
        Check::IneffectiveAntiAffinity | Check::IneffectiveTopologySpread => {
            for rule in ineffective::list_ineffective_rules(check, pod, search) {
                reporter.add(false, Rule::Ineffective(rule));
            }
        }
        Check::PreferredNodeAffinity => {
            return Preference::Node.evaluate(pod, node, search, reporter);
        }
        Check::PreferredPodAffinity => {
            return Preference::Affinity.evaluate(pod, node, search, reporter);
        }
        Check::PreferredPodAntiAffinity => {
            return Preference::AntiAffinity.evaluate(pod, node, search, reporter);
        }
        Check::PreferredTopologySpread => {
            preferred_topology_spread::evaluate(pod, node, search, reporter)
        }
    }
    CheckResult {
        is_finding: reporter.has_unmet_rule,
        ..CheckResult::default()
    }
}
