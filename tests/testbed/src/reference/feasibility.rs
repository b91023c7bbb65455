//! The default filters of kube-scheduler, and what the audit derives from them.

use super::Cluster;
use super::hard::{matches_node_affinity, matches_node_selector};
use super::objects::{Node, Pod, Taint};

/// In the order in which kube-scheduler runs them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Filter {
    NodeUnschedulable,
    TaintToleration,
    NodeAffinity,
    NodePorts,
    NodeResourcesFit,
    VolumeRestrictions,
    NodeVolumeLimits,
    VolumeBinding,
    VolumeZone,
    PodTopologySpread,
    InterPodAffinity,
}

impl Filter {
    pub const ALL: [Self; 11] = [
        Self::NodeUnschedulable,
        Self::TaintToleration,
        Self::NodeAffinity,
        Self::NodePorts,
        Self::NodeResourcesFit,
        Self::VolumeRestrictions,
        Self::NodeVolumeLimits,
        Self::VolumeBinding,
        Self::VolumeZone,
        Self::PodTopologySpread,
        Self::InterPodAffinity,
    ];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Feasibility {
    Feasible,
    /// No filter certainly refuses the node, and one depends on something that is not known.
    Unknown,
    /// The first filter that refuses the node.
    Refused(Filter),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    /// The scheduler's decision in the present state.
    Now,
    /// Ignores cordons, transient taints, and the resources, attachments and claims that other pods use.
    Permanent,
}

impl Cluster {
    pub(super) fn run_filters(&self, pod: &Pod, node: &Node, mode: Mode) -> Feasibility {
        if !pod.is_readable() {
            return Feasibility::Unknown;
        }
        let mut is_unknown = !pod.spec.resource_claims.is_empty();
        for filter in Filter::ALL {
            match self.run_filter(filter, pod, node, mode) {
                Some(true) => {}
                Some(false) => return Feasibility::Refused(filter),
                None => is_unknown = true,
            }
        }
        if is_unknown {
            Feasibility::Unknown
        } else {
            Feasibility::Feasible
        }
    }

    /// Whether `node` passes `filter`, or `None` if that is unknown.
    fn run_filter(&self, filter: Filter, pod: &Pod, node: &Node, mode: Mode) -> Option<bool> {
        Some(match (filter, mode) {
            (Filter::NodeUnschedulable, Mode::Permanent) => true,
            (Filter::NodeUnschedulable, Mode::Now) => {
                let taint = Taint {
                    key: "node.kubernetes.io/unschedulable".into(),
                    effect: "NoSchedule".into(),
                    ..Taint::default()
                };
                !node.spec.unschedulable || pod.tolerates(&taint)
            }
            (Filter::TaintToleration, Mode::Permanent) => {
                self.tolerates_permanent_taints(pod, node)
            }
            (Filter::TaintToleration, Mode::Now) => {
                pod.list_untolerated_taints(node).next().is_none()
            }
            (Filter::NodeAffinity, _) => {
                matches_node_selector(pod, node) && matches_node_affinity(pod, node)
            }
            (Filter::NodePorts, _) => self.has_free_ports(pod, node),
            (Filter::NodeResourcesFit, _) => self.has_resources(pod, node, mode),
            (Filter::VolumeRestrictions, Mode::Permanent) => true,
            (Filter::VolumeRestrictions, Mode::Now) => !self.has_exclusive_claim_conflict(pod),
            (Filter::NodeVolumeLimits, _) => self.is_within_attach_limits(pod, node, mode),
            (Filter::VolumeBinding, _) => self.can_bind_claims(pod, node)?,
            (Filter::VolumeZone, _) => self.matches_volume_zones(pod, node),
            (Filter::PodTopologySpread, _) => self.satisfies_spread(pod, node),
            (Filter::InterPodAffinity, _) if self.needs_missing_labels(pod) => return None,
            (Filter::InterPodAffinity, _) => {
                self.passes_affinity_filter(pod, node)
                    && self.list_conflicts(pod, node).next().is_none()
                    && !self.violates_existing_anti_affinity(pod, node)
            }
        })
    }

    pub(super) fn is_stranded(&self, pod: &Pod) -> bool {
        let replacement = self.build_replacement(pod);
        let is_refused = |node| {
            let result = self.run_filters(&replacement, node, Mode::Permanent);
            matches!(result, Feasibility::Refused(_))
        };
        let is_exempt = pod.is_mirror() || pod.is_daemon() || pod.is_fargate();
        !is_exempt && self.nodes.values().all(is_refused)
    }

    /// Whether an advisory may point to `node` for a pod that runs on `current_node`.
    pub(super) fn is_candidate_node(&self, pod: &Pod, current_node: &Node, node: &Node) -> bool {
        let mut keys = pod.list_preferred_terms().map(|term| &term.topology_key);
        node.metadata.name != current_node.metadata.name
            && !pod.is_fargate()
            && !node.spec.unschedulable
            && !node.spec.taints.iter().any(|it| self.is_transient(it))
            && keys
                .all(|key| current_node.get_domain(key).is_none() || node.get_domain(key).is_some())
            && self.run_filters(&self.build_replacement(pod), node, Mode::Now)
                == Feasibility::Feasible
    }

    /// Whether a new copy of some node would be feasible for the unbound `pod`.
    pub(super) fn is_fixed_by_new_node(&self, pod: &Pod) -> bool {
        let is_template = |node: &&Node| {
            let has_failed = node
                .spec
                .taints
                .iter()
                .any(|it| it.key == crate::UNREACHABLE_TAINT);
            let mut pods = self
                .pods
                .iter()
                .filter(|it| it.spec.node_name == node.metadata.name);
            !has_failed && !pods.any(Pod::is_fargate)
        };
        !pod.is_daemon()
            && !pod.is_mirror()
            && self.nodes.values().filter(is_template).any(|template| {
                let mut cluster = self.clone();
                let node = cluster.add_node_like(template);
                cluster.run_filters(pod, &node, Mode::Now) == Feasibility::Feasible
            })
    }

    fn add_node_like(&mut self, template: &Node) -> Node {
        let (old_name, new_name) = (&template.metadata.name, "new-node".to_owned());
        let mut node = template.clone();
        node.metadata.name = new_name.clone();
        let label_values = node.metadata.labels.values_mut();
        label_values
            .filter(|value| {
                *value == old_name || template.get_domain(crate::HOSTNAME) == Some(value)
            })
            .for_each(|value| value.clone_from(&new_name));
        node.spec.unschedulable = false;
        node.spec.taints.retain(|taint| !self.is_transient(taint));

        for mut pod in self.pods.clone() {
            if pod.is_daemon() && !pod.is_terminating() && pod.spec.node_name == *old_name {
                pod.metadata.name += "-new";
                pod.spec.node_name = new_name.clone();
                self.pods.push(pod);
            }
        }
        if let Some(csi_node) = self.csi_nodes.get(old_name).cloned() {
            self.csi_nodes.insert(new_name.clone(), csi_node);
        }
        self.nodes.insert(new_name, node.clone());
        node
    }
}
