//! What has changed in the index since the engine last asked.

use enumset::{EnumSet, EnumSetType};
use foldhash::HashSet;

use super::{
    Index,
    ids::{CounterId, IdSet, NodeId, PodId},
    node_labels::Domain,
};

/// A part of the cluster's state, other than the counters, on which a result can depend.
#[derive(EnumSetType, Debug, Hash)]
pub enum Input {
    /// Which nodes exist, and their taints, cordons, allocatable resources and read labels.
    Nodes,
    /// Claims, volumes, StorageClasses, CSINodes and CSIDrivers.
    Storage,
    /// Resources and attachments that other pods hold. It is dirty when a pod releases some.
    Capacity,
    /// The host ports that other pods hold.
    HostPorts,
    /// Which pods use a claim.
    ClaimUsers,
    /// The labels of workload templates.
    Templates,
}

pub type Inputs = EnumSet<Input>;

#[derive(Clone, Default)]
pub struct DirtySet {
    /// A counter's count in one domain or, for `None`, anything about the counter.
    pub counts: HashSet<(CounterId, Option<Domain>)>,
    /// Counters whose pods some anti-affinity term has begun or ceased to exclude from a domain.
    pub anti_affinity_counters: HashSet<CounterId>,
    /// Counters that have gained their first matching pod, or lost their last.
    pub membership_counters: HashSet<CounterId>,
    /// The pods of counters that have been freed, which therefore cannot be listed from them.
    pub released_pods: Vec<PodId>,
    /// Nodes that have gained a pod.
    pub filled_nodes: IdSet<NodeId>,
    pub inputs: Inputs,
    /// A simulation is running. It is rolled back, so its changes are not recorded.
    pub(super) is_suspended: bool,
}

impl DirtySet {
    pub(super) fn is_recording(&self) -> bool {
        !self.is_suspended
    }

    pub(super) fn mark_membership(&mut self, counter: CounterId) {
        if self.is_recording() {
            self.membership_counters.insert(counter);
        }
    }

    pub(super) fn mark_input(&mut self, input: Input) {
        if self.is_recording() {
            self.inputs |= input;
        }
    }
}

impl Index {
    /// Frees the rule sets and counters that no pod uses any more, and returns what has changed.
    pub fn take_dirty_set(&mut self) -> DirtySet {
        for rule_set in std::mem::take(&mut self.idle_rule_sets) {
            self.drop_rule_set_if_unused(rule_set);
        }
        let mut dirty = std::mem::take(&mut self.dirty);
        dirty
            .counts
            .retain(|(counter, _)| self.counters.get(*counter).is_some());
        let counters = dirty.counts.iter().filter(|(_, domain)| domain.is_none());
        for id in counters.map(|(counter, _)| *counter).collect::<Vec<_>>() {
            let after = self.get_min_count(id);
            let counter = &mut self.counters[id];
            let before = std::mem::replace(&mut counter.reported_min_count, after);
            // A new minimum moves the limit past exactly the domains between the old and the new limit.
            if let Some(limit) = counter.key.skew.filter(|_| before != after) {
                let crossed =
                    before.min(after) + limit.max_skew + 1..=before.max(after) + limit.max_skew;
                let domains = counter
                    .list_domains()
                    .filter(|(_, counts)| crossed.contains(&counts.running));
                dirty
                    .counts
                    .extend(domains.map(|(domain, _)| (id, Some(domain))));
            }
        }
        dirty
    }
}
