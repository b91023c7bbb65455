//! Runs the filter plugins for one pod.

use smallvec::SmallVec;

use super::{
    Candidates, FILTER_PLUGINS, FilterFailure, FilterPlugin, Rejection, UnknownCause,
    claims::{self, ResolvedClaim},
};
use crate::{
    index::{Index, Input, Inputs, NodeId, NodeSet, PodContext},
    model::{Kind, Volume},
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FilterMode {
    /// What the scheduler decides now.
    Current,
    /// What will not change by itself. Cordons, transient taints, and the resources, attachments
    /// and claims that other pods hold count as absent.
    Permanent,
}

/// One pod's scheduling cycle. It is valid until the index changes.
///
/// A filter passes where its input is unknown, so a pod that no node passes is certainly stranded.
pub struct Cycle<'a> {
    pub index: &'a Index,
    pub pod: PodContext<'a>,
    pub mode: FilterMode,
    pub(super) claims: Vec<ResolvedClaim<'a>>,
    plugins: SmallVec<(&'static dyn FilterPlugin, Inputs), 11>,
}

impl<'a> Cycle<'a> {
    pub fn new(pod: PodContext<'a>, mode: FilterMode) -> Self {
        let claims = pod
            .pod
            .claims
            .iter()
            .map(|claim| claims::resolve_claim(pod.index, pod.id, claim));
        let mut cycle = Self {
            index: pod.index,
            pod,
            mode,
            claims: claims.collect(),
            plugins: SmallVec::new(),
        };
        for plugin in FILTER_PLUGINS {
            if let Some(inputs) = plugin.get_inputs(&cycle) {
                cycle.plugins.push((plugin, inputs));
            }
        }
        cycle
    }

    /// Drops the filters that read the resources, ports and claims that other pods hold.
    pub fn without_usage_filters(mut self) -> Self {
        self.plugins.retain(|(_, inputs)| !reads_usage(*inputs));
        self
    }

    /// What the results of the filters depend on, beyond the pod's counters.
    pub fn get_inputs(&self) -> Inputs {
        let claims = if self.claims.is_empty() {
            Inputs::empty()
        } else {
            Input::Storage.into()
        };
        self.plugins
            .iter()
            .fold(claims | Input::Nodes, |all, (_, inputs)| all | *inputs)
    }

    /// Why a node that passes every filter may still not be feasible, if there is such a reason.
    pub fn find_unknown_cause(&self) -> Option<UnknownCause> {
        let (index, pod) = (self.index, self.pod.pod);
        if let Some(problem) = pod
            .rules
            .unreadable
            .as_ref()
            .or(pod.spec.unreadable.as_ref())
        {
            return Some(UnknownCause::Unreadable {
                kind: Kind::Pod,
                name: (*pod.key.name).into(),
                problem: problem.clone(),
            });
        }
        if !index.has_all_namespaces() {
            return Some(UnknownCause::OtherNamespaces);
        }
        if let Some(feature) = pod.spec.unmodelled {
            return Some(UnknownCause::Unmodelled(feature));
        }
        if self.pod.needs_unknown_namespace_labels() {
            return Some(UnknownCause::NamespaceLabels);
        }
        if let Some(cause) = self.claims.iter().find_map(|claim| claim.unknown.clone()) {
            return Some(cause);
        }
        if !index.is_available(Kind::CsiNode)
            && self.claims.iter().any(|claim| claim.driver.is_some())
        {
            return Some(UnknownCause::UnavailableKind(Kind::CsiNode));
        }
        if !index.is_available(Kind::StatefulSet) && pod.is_in_stateful_set() {
            return Some(UnknownCause::UnavailableKind(Kind::StatefulSet));
        }
        let is_priority_unknown = index
            .get_priority_classes()
            .find_priority(&pod.spec)
            .is_none();
        let class = pod
            .spec
            .priority_class
            .as_ref()
            .filter(|_| is_priority_unknown)?;
        Some(claims::explain_missing_object(
            index,
            Kind::PriorityClass,
            class,
        ))
    }

    /// The first filter that rejects `node`.
    pub fn run_filters(&self, node: NodeId) -> Result<(), FilterFailure> {
        self.plugins
            .iter()
            .try_for_each(|(plugin, _)| plugin.filter(self, node))
    }

    /// Removes most nodes that are not feasible. [`NarrowedNodes::is_feasible`] decides the rest.
    pub fn narrow(&self, nodes: NodeSet) -> NarrowedNodes<'_> {
        self.narrow_with(nodes, |_, _| true)
    }

    /// Removes nodes that are not feasible whichever pods are deleted.
    pub fn narrow_regardless_of_pods(&self, nodes: NodeSet) -> NodeSet {
        let is_static = |plugin: &dyn FilterPlugin, inputs: Inputs| {
            !plugin.reads_counters() && !reads_usage(inputs)
        };
        self.narrow_with(nodes, is_static).nodes
    }

    pub fn list_bound_volumes(&self) -> impl Iterator<Item = &'a Volume> {
        self.claims.iter().filter_map(|claim| claim.volume)
    }

    /// The nodes on which the pod's volumes can be used.
    pub fn select_volume_nodes(&self) -> NodeSet {
        self.narrow_with(self.index.get_nodes().get_all().clone(), |_, inputs| {
            inputs == Input::Storage
        })
        .nodes
    }

    /// Removes nodes that are not feasible whichever resources, ports and claims are released.
    pub fn narrow_regardless_of_usage(&self, nodes: NodeSet) -> NodeSet {
        self.narrow_with(nodes, |_, inputs| !reads_usage(inputs))
            .nodes
    }

    /// Groups `nodes` by the first filter that rejects them. Also returns the feasible ones.
    pub fn diagnose(&self, nodes: NodeSet) -> (Vec<Rejection>, NodeSet) {
        let mut candidates = Candidates {
            nodes,
            rejections: Some(Vec::new()),
        };
        for (plugin, _) in &self.plugins {
            if !plugin.filter_set(self, &mut candidates) {
                let mut undecided = candidates.nodes.clone();
                plugin.remove_passing(self, &mut undecided);
                for node in undecided.iter() {
                    if let Err(failure) = plugin.filter(self, node) {
                        candidates.reject(node, failure);
                    }
                }
            }
        }
        let mut rejections = candidates.rejections.unwrap_or_default();
        rejections.sort_by(|a, b| a.failure.cmp(&b.failure));
        (rejections, candidates.nodes)
    }

    /// Whether no node passes the filters.
    pub fn is_refused_everywhere(&self) -> bool {
        if self
            .pod
            .get_current_node()
            .is_some_and(|node| self.run_filters(node).is_ok())
        {
            return false;
        }
        let narrowed = self.narrow(self.index.get_nodes().get_all().clone());
        !narrowed.nodes.iter().any(|node| narrowed.is_feasible(node))
    }

    fn narrow_with(
        &self,
        nodes: NodeSet,
        is_selected: impl Fn(&dyn FilterPlugin, Inputs) -> bool,
    ) -> NarrowedNodes<'_> {
        let mut candidates = Candidates {
            nodes,
            rejections: None,
        };
        let mut remaining_plugins = SmallVec::new();
        for (plugin, inputs) in &self.plugins {
            if !(is_selected(*plugin, *inputs) && plugin.filter_set(self, &mut candidates)) {
                remaining_plugins.push(*plugin);
            }
        }
        NarrowedNodes {
            cycle: self,
            nodes: candidates.nodes,
            remaining_plugins,
        }
    }
}

/// Whether a filter with `inputs` reads the resources, ports or claims that other pods hold.
fn reads_usage(inputs: Inputs) -> bool {
    !inputs.is_subset(Input::Storage.into())
}

/// A superset of the feasible nodes.
pub struct NarrowedNodes<'a> {
    cycle: &'a Cycle<'a>,
    pub nodes: NodeSet,
    /// The plugins that may still reject one of `nodes`.
    remaining_plugins: SmallVec<&'static dyn FilterPlugin, 11>,
}

impl NarrowedNodes<'_> {
    /// `node` must be one of `nodes`.
    pub fn is_feasible(&self, node: NodeId) -> bool {
        self.remaining_plugins
            .iter()
            .all(|plugin| plugin.filter(self.cycle, node).is_ok())
    }
}
