//! Which pods to evaluate again when a count changes: only those for which it crosses a threshold.

use foldhash::HashMap;
use smallvec::SmallVec;

use crate::index::{CountMode, CounterId, Domain, IdSet, Index, Peers, PodContext, PodId};

/// A counter's count in one domain or, for `None`, the counter as a whole.
type CountKey = (CounterId, Option<Domain>);

/// While the values of a pod's predicates stay the same, so do its immediate checks.
#[derive(PartialEq, Eq)]
enum CountPredicate {
    /// The count includes a pod other than the subscriber.
    HasOtherMatch {
        peers: Peers,
        mode: CountMode,
        counts_subscriber: bool,
    },
    /// The domain's count exceeds the spread limit.
    ExceedsMaxSkew,
    /// It would with the subscriber, which is not counted because its node is not eligible.
    ExceedsMaxSkewWithOneMore(Domain),
    /// The counter matches a pod on a known node.
    HasBoundMatch,
}

impl CountPredicate {
    fn evaluate(&self, index: &Index, (counter, domain): CountKey) -> bool {
        match self {
            Self::HasOtherMatch {
                peers,
                mode,
                counts_subscriber,
            } => {
                let count = domain.map_or_else(
                    || index.count_all_peers(peers),
                    |domain| index.count_peers(peers, domain, *mode),
                );
                count > u32::from(*counts_subscriber)
            }
            Self::ExceedsMaxSkew => {
                domain.is_some_and(|domain| index.exceeds_max_skew(counter, domain, 0))
            }
            Self::ExceedsMaxSkewWithOneMore(domain) => index.exceeds_max_skew(counter, *domain, 1),
            Self::HasBoundMatch => index.has_bound_match(counter),
        }
    }
}

/// Calls `visit` with each predicate of a running pod. They follow from its record, its node and
/// its namespace, and from nothing else.
fn visit_predicates(pod: &PodContext, mut visit: impl FnMut(CountKey, CountPredicate)) {
    let Some(node) = pod.get_current_node() else {
        return;
    };
    let mut visit_peers = |peers: &Peers, domain, mode| {
        for peers in peers.list_subsets() {
            let counts_subscriber = pod.is_among(&peers);
            visit(
                (peers.get_first_counter(), domain),
                CountPredicate::HasOtherMatch {
                    peers,
                    mode,
                    counts_subscriber,
                },
            );
        }
    };
    let affinity = pod
        .list_affinity()
        .map(|(_, peers)| (peers, CountMode::IncludeTerminating));
    let anti_affinity = pod
        .list_anti_affinity()
        .map(|(_, peers)| (peers, CountMode::Running));
    for (peers, mode) in affinity.chain(anti_affinity) {
        if let Some(domain) = pod.get_domain(peers, node) {
            visit_peers(peers, Some(domain), mode);
        }
    }
    for group in pod.get_affinity_groups() {
        if pod.is_among(group) && pod.get_domain(group, node).is_some() {
            visit_peers(group, None, CountMode::Running);
        }
    }
    for (_, peers) in pod.list_hard_spread() {
        let Some(domain) = pod.get_domain(peers, node) else {
            continue;
        };
        if pod.is_among(peers) && pod.get_own_domain(peers).is_none() {
            visit(
                (peers.get_first_counter(), None),
                CountPredicate::ExceedsMaxSkewWithOneMore(domain),
            );
        } else {
            visit(
                (peers.get_first_counter(), Some(domain)),
                CountPredicate::ExceedsMaxSkew,
            );
        }
    }
    for counter in pod.get_unknown_namespace_counters() {
        visit((*counter, None), CountPredicate::HasBoundMatch);
    }
}

struct Subscription {
    predicate: CountPredicate,
    value: bool,
    pods: IdSet<PodId>,
}

#[derive(Default)]
pub struct Subscriptions(HashMap<CountKey, SmallVec<Subscription, 1>>);

impl Subscriptions {
    pub fn subscribe(&mut self, pod: &PodContext) {
        visit_predicates(pod, |key, predicate| {
            let subscriptions = self.0.entry(key).or_default();
            let subscription = match subscriptions
                .iter()
                .position(|other| other.predicate == predicate)
            {
                Some(position) => &mut subscriptions[position],
                None => {
                    let value = predicate.evaluate(pod.index, key);
                    subscriptions.push_mut(Subscription {
                        predicate,
                        value,
                        pods: IdSet::default(),
                    })
                }
            };
            subscription.pods.insert(pod.id);
        });
    }

    /// Call this before the pod, its node or its namespace changes.
    pub fn unsubscribe(&mut self, pod: &PodContext) {
        visit_predicates(pod, |key, predicate| {
            let Some(subscriptions) = self.0.get_mut(&key) else {
                return;
            };
            let Some(position) = subscriptions
                .iter()
                .position(|other| other.predicate == predicate)
            else {
                return;
            };
            subscriptions[position].pods.remove(pod.id);
            if subscriptions[position].pods.is_empty() {
                subscriptions.swap_remove(position);
            }
            if subscriptions.is_empty() {
                self.0.remove(&key);
            }
        });
    }

    /// Evaluates the predicates on `key` again, and yields the pods of those whose value has changed.
    pub fn list_affected_pods(
        &mut self,
        index: &Index,
        key: CountKey,
    ) -> impl Iterator<Item = PodId> {
        let changed = self
            .0
            .get_mut(&key)
            .into_iter()
            .flatten()
            .filter_map(move |subscription| {
                let value = subscription.predicate.evaluate(index, key);
                (std::mem::replace(&mut subscription.value, value) != value)
                    .then_some(&subscription.pods)
            });
        changed.flat_map(IdSet::iter)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
