//! The label keys on which a simulation can depend.

use foldhash::HashSet;

use super::Index;
use crate::model::{DEPLOYMENT_REVISION, HOSTNAME, Name, REVISION};

impl Index {
    /// The keys of pods, nodes and namespaces together. Templates count, since a rollout creates their pods.
    pub fn collect_read_label_keys(&self) -> HashSet<Name> {
        let specs = self
            .list_workloads()
            .filter_map(|id| self.get_workload_spec(id));
        let rule_sets = self.rule_sets.iter().map(|(_, rule_set)| &rule_set.rules);
        let of_rules = rule_sets
            .chain(specs.map(|spec| &spec.template.rules))
            .flat_map(|rules| {
                rules
                    .list_node_keys()
                    .chain(rules.list_pod_keys())
                    .chain(rules.list_namespace_keys())
            });
        let of_budgets = self
            .list_budgets()
            .flat_map(|budget| self.get_budget(budget).selector.get_requirements())
            .map(|requirement| &requirement.key);
        let keys: HashSet<_> = of_rules
            .chain(of_budgets)
            .chain(self.nodes.labels.list_read_keys())
            .chain([&*HOSTNAME, &*REVISION, &*DEPLOYMENT_REVISION])
            .collect();
        keys.into_iter().cloned().collect()
    }
}
