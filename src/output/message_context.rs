//! Finds the pods behind a count. Results never need them, so this runs only when a message is read.

use foldhash::HashMap;
use itertools::Itertools;

use crate::{
    checks::Search,
    index::{CountMode, CounterId, Domain, Peers, PodContext, PodId, WorkloadId},
    model::{Name, NameId},
};

pub(super) const MAX_RELATED_PODS: usize = 10;

/// Which namespaces a message may name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Visibility {
    /// The reader can list every pod.
    Operator,
    /// The reader may see only the pod's namespace.
    Tenant,
}

/// Caches what replicas would each look up again. It is valid until the index changes.
pub struct MessageContext {
    pub(super) visibility: Visibility,
    pub(super) search: Search,
    pods_by_domain: HashMap<CounterId, HashMap<Domain, DomainPods>>,
    /// The first pods of each workload by name.
    workload_samples: HashMap<WorkloadId, Vec<PodId>>,
    pub(super) spread_overviews: HashMap<CounterId, String>,
    /// The values of each topology key, sorted.
    pub(super) sorted_domains: HashMap<NameId, Vec<Name>>,
}

#[derive(Default)]
struct DomainPods {
    pods: Vec<PodId>,
    is_sorted: bool,
}

impl MessageContext {
    pub fn new(visibility: Visibility) -> Self {
        Self {
            visibility,
            search: Search::default(),
            pods_by_domain: HashMap::default(),
            workload_samples: HashMap::default(),
            spread_overviews: HashMap::default(),
            sorted_domains: HashMap::default(),
        }
    }

    /// The first few other selected pods in `domain` that the reader may see, by namespace and name.
    pub(super) fn sample_peers(
        &mut self,
        pod: &PodContext,
        peers: &Peers,
        domain: Domain,
        mode: CountMode,
    ) -> Vec<PodId> {
        let index = pod.index;
        let get_key = |id: &PodId| &index.get_pod(*id).key;
        let mut sample = Vec::new();
        for counter in peers.list_positive_counters() {
            let by_domain = self.pods_by_domain.entry(counter).or_insert_with(|| {
                let mut by_domain = HashMap::<Domain, DomainPods>::default();
                for id in index.list_matching_pods(counter) {
                    if let Some(domain) = index
                        .get_state(id)
                        .node
                        .and_then(|node| index.find_counted_domain(peers, node))
                    {
                        by_domain.entry(domain).or_default().pods.push(id);
                    }
                }
                by_domain
            });
            let Some(members) = by_domain.get_mut(&domain) else {
                continue;
            };
            if !std::mem::replace(&mut members.is_sorted, true) {
                members.pods.sort_unstable_by_key(get_key);
            }
            let mut visible = members.pods.as_slice();
            if self.visibility == Visibility::Tenant {
                let namespace = &pod.pod.key.namespace;
                visible =
                    &visible[visible.partition_point(|id| get_key(id).namespace < *namespace)..];
                visible =
                    &visible[..visible.partition_point(|id| get_key(id).namespace == *namespace)];
            }
            let is_counted = |id: &PodId| {
                mode == CountMode::IncludeTerminating || !index.get_pod(*id).terminating
            };
            let others = visible
                .iter()
                .copied()
                .filter(|id| *id != pod.id && is_counted(id) && index.is_peer(peers, *id));
            sample.extend(others.take(MAX_RELATED_PODS));
        }
        sample.sort_unstable_by_key(get_key);
        sample.truncate(MAX_RELATED_PODS);
        sample
    }

    /// The first few other running pods of the pod's workload, by name.
    pub(super) fn sample_siblings(&mut self, pod: &PodContext) -> Vec<PodId> {
        let index = pod.index;
        let Some(workload) = index.find_pod_workload(pod.id) else {
            return Vec::new();
        };
        let first_pods = self.workload_samples.entry(workload).or_insert_with(|| {
            let running = index
                .list_workload_pods(workload)
                .filter(|id| index.get_state(*id).node.is_some());
            running
                .k_smallest_by_key(MAX_RELATED_PODS + 1, |id| &index.get_pod(*id).key)
                .collect()
        });
        first_pods
            .iter()
            .copied()
            .filter(|id| *id != pod.id)
            .take(MAX_RELATED_PODS)
            .collect()
    }
}
