//! What `kubectl apply` makes of each manifest, given the object that is live.

use std::sync::Arc;

use super::{Operation, Rollout, Update, rollout::NEW_REVISION};
use crate::{
    index::Index,
    model::{
        Budget, BudgetLimit, Change, Effect, Kind, Labels, Name, Namespace, Node, Object, Pod,
        PodStatus, PodTemplate, Rules, Strategy, Toleration, TolerationOperator, WorkloadKey,
        WorkloadSpec,
    },
};

/// What applying one manifest does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ApplyAction {
    Create,
    /// The workload's pods are replaced.
    RollOut,
    Scale {
        from: u32,
    },
    /// The object changes, and no pod is created or deleted for that.
    Update,
    Keep,
    /// The manifest is left out of the simulation.
    Skip(SkipCause),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SkipCause {
    /// Names the malformed field.
    Malformed(Name),
    /// Names the malformed field of the live object.
    LiveObjectMalformed(Name),
    /// The workload has pods, but its object is not in the input.
    LiveObjectMissing,
    /// The API server refuses to change this field.
    Immutable(&'static str),
    /// `nodeName` names this node, which does not exist.
    MissingNode(Name),
}

/// The changes that a set of manifests makes.
#[derive(Default)]
pub struct ApplyPlan {
    /// One for each manifest.
    pub actions: Vec<ApplyAction>,
    /// Changes to stage before the operation.
    pub edits: Vec<Change>,
    nodes: Vec<Arc<Node>>,
    pods: Vec<Arc<Pod>>,
    rollouts: Vec<(WorkloadKey, Option<Arc<WorkloadSpec>>, Update)>,
}

impl ApplyPlan {
    /// The keys of `manifests` must be distinct.
    pub(crate) fn new(index: &Index, manifests: &[&Object]) -> Self {
        let is_node_known = |name: &Name| {
            let is_applied =
                |object: &&Object| matches!(object, Object::Node(node) if node.name == *name);
            index.get_nodes().find_id(name).is_some() || manifests.iter().any(is_applied)
        };
        let mut plan = Self::default();
        for manifest in manifests {
            let missing_node = get_node_name(manifest).filter(|name| !is_node_known(name));
            let action = match (find_malformed_field(manifest), missing_node) {
                (Some(problem), _) => ApplyAction::Skip(SkipCause::Malformed(problem.clone())),
                (None, Some(name)) => ApplyAction::Skip(SkipCause::MissingNode(name.clone())),
                (None, None) => plan.add_manifest(index, manifest),
            };
            plan.actions.push(action);
        }
        plan
    }

    /// `index` must have `edits` applied.
    pub(crate) fn build_operation(&self, index: &Index) -> Operation {
        let build_rollout = |(key, previous, update): &(_, Option<_>, _)| {
            Some(Rollout {
                workload: index.find_workload(key)?,
                previous: previous.clone(),
                update: *update,
            })
        };
        Operation::Apply {
            nodes: self.nodes.clone(),
            rollouts: self.rollouts.iter().filter_map(build_rollout).collect(),
            pods: self.pods.clone(),
        }
    }

    fn add_manifest(&mut self, index: &Index, manifest: &Object) -> ApplyAction {
        let live = index.find_object(&manifest.get_key());
        let merged = match (manifest, &live) {
            (Object::Workload(spec), Some(Object::Workload(live))) => {
                return self.update_workload(spec, live);
            }
            (Object::Workload(spec), _) => return self.create_workload(index, spec),
            (Object::Pod(pod), Some(Object::Pod(live))) if changes_placement(pod, live) => {
                return ApplyAction::Skip(SkipCause::Immutable("placement rules and requests"));
            }
            (Object::Pod(pod), Some(Object::Pod(live))) => {
                let labels = merge_labels(&pod.labels, &live.labels);
                Object::Pod(live.with_labels(labels).into())
            }
            (Object::Pod(pod), _) => {
                self.pods.push(admit_pod(pod).into());
                return ApplyAction::Create;
            }
            (Object::Node(node), Some(Object::Node(live))) => {
                Object::Node(index.classify_taints(merge_node(node, live).into()))
            }
            (Object::Node(node), _) => Object::Node(node.with_cordon(node.cordoned).into()),
            (Object::Namespace(namespace), Some(Object::Namespace(live))) => {
                let labels = merge_labels(&namespace.labels, &live.labels);
                let ignored = namespace.ignored | live.ignored;
                Object::Namespace(Namespace::new(live.name.clone(), &labels, ignored).into())
            }
            (Object::Budget(budget), Some(Object::Budget(live))) => Object::Budget(
                Budget {
                    expected_pods: live
                        .expected_pods
                        .filter(|_| live.selector == budget.selector),
                    ..Budget::clone(budget)
                }
                .into(),
            ),
            // What the scheduler reads of the other kinds is immutable, such as a claim's volume.
            (_, Some(_)) => return ApplyAction::Keep,
            (_, None) => manifest.clone(),
        };
        if live.as_ref() == Some(&merged) {
            return ApplyAction::Keep;
        }
        match merged {
            Object::Node(node) => self.nodes.push(node),
            other => self.edits.push(Change::Upsert(other)),
        }
        live.map_or(ApplyAction::Create, |_| ApplyAction::Update)
    }

    fn create_workload(&mut self, index: &Index, manifest: &WorkloadSpec) -> ApplyAction {
        let key = manifest.get_workload_key();
        let has_pods = index.find_workload(&key).is_some();
        if has_pods && !Kind::MANIFEST_ONLY.contains(manifest.kind) {
            return ApplyAction::Skip(SkipCause::LiveObjectMissing);
        }
        let mut spec = manifest.clone();
        spec.is_updating = false;
        // A ReplicaSet without `replicas` keeps the number of its pods.
        if spec.kind != Kind::DaemonSet && !(spec.kind == Kind::ReplicaSet && has_pods) {
            spec.replicas.get_or_insert(1);
        }
        self.edits.push(spec.into());
        self.rollouts.push((key, None, Update::ScaleOnly));
        ApplyAction::Create
    }

    fn update_workload(
        &mut self,
        manifest: &WorkloadSpec,
        live: &Arc<WorkloadSpec>,
    ) -> ApplyAction {
        if let Some(problem) = live.find_malformed_field() {
            return ApplyAction::Skip(SkipCause::LiveObjectMalformed(problem.clone()));
        }
        let spec = merge_workload(manifest, live);
        if spec == **live {
            return ApplyAction::Keep;
        }
        if let Some(field) = find_immutable_change(&spec, live) {
            return ApplyAction::Skip(SkipCause::Immutable(field));
        }
        let is_resized = spec.replicas.unwrap_or(1) != live.replicas.unwrap_or(1);
        let update = if spec.kind == Kind::Job {
            (is_resized || spec.strategy != live.strategy).then_some(Update::ScaleOnly)
        } else if spec.template != live.template {
            Some(Update::NewRevision)
        } else if live.is_updating && (is_resized || spec.strategy != live.strategy) {
            Some(Update::Resume)
        } else {
            is_resized.then_some(Update::ScaleOnly)
        };
        let action = match update {
            Some(Update::NewRevision | Update::Resume) if spec.strategy.replaces_pods() => {
                ApplyAction::RollOut
            }
            _ if is_resized => ApplyAction::Scale {
                from: live.replicas.unwrap_or(1),
            },
            _ => ApplyAction::Update,
        };
        let key = spec.get_workload_key();
        self.rollouts
            .extend(update.map(|update| (key, Some(live.clone()), update)));
        self.edits.push(spec.into());
        action
    }
}

/// Names the first malformed field of a manifest, if it has one.
pub fn find_malformed_field(object: &Object) -> Option<&Name> {
    match object {
        Object::Workload(spec) => spec.find_malformed_field(),
        Object::Pod(pod) => pod
            .rules
            .unreadable
            .as_ref()
            .or(pod.spec.unreadable.as_ref()),
        Object::Node(node) => node.unreadable.as_ref(),
        Object::Budget(budget) => match &budget.limit {
            BudgetLimit::Unreadable(problem) => Some(problem),
            _ => None,
        },
        _ => None,
    }
}

fn get_node_name(object: &Object) -> Option<&Name> {
    match object {
        Object::Workload(spec) => spec.template.node.as_ref(),
        Object::Pod(pod) => pod.node.as_ref(),
        _ => None,
    }
}

/// `manifest` with what the API server keeps of `live`: its status, and the fields that are left out.
fn merge_workload(manifest: &WorkloadSpec, live: &WorkloadSpec) -> WorkloadSpec {
    let mut spec = manifest.clone();
    spec.replicas = spec.replicas.or(live.replicas);
    let fingerprint = &mut spec.template.fingerprint;
    fingerprint.restart = fingerprint.restart.or(live.template.fingerprint.restart);
    if spec.kind == Kind::Job {
        // The API server adds the Job's name and uid to them.
        spec.template.labels = merge_labels(&spec.template.labels, &live.template.labels);
    }
    let is_template_changed = spec.template != live.template;
    spec.is_updating = live.is_updating;
    match (&mut spec.strategy, &live.strategy) {
        (Strategy::StatefulSet(policy), _) if is_template_changed => {
            policy.update_revision = Some(NEW_REVISION.into());
        }
        (Strategy::StatefulSet(policy), Strategy::StatefulSet(live)) => {
            policy.update_revision.clone_from(&live.update_revision);
        }
        (Strategy::Job(policy), Strategy::Job(live)) => {
            policy.remaining_failures = live.remaining_failures;
        }
        _ => {}
    }
    spec
}

/// Follows `ValidateStatefulSetUpdate` and `ValidateJobSpecUpdate` upstream, for the fields that are read.
fn find_immutable_change(spec: &WorkloadSpec, live: &WorkloadSpec) -> Option<&'static str> {
    match (&spec.strategy, &live.strategy) {
        (Strategy::StatefulSet(policy), Strategy::StatefulSet(live)) => {
            if policy.is_ordered != live.is_ordered {
                Some("podManagementPolicy")
            } else {
                (policy.claim_templates != live.claim_templates).then_some("volumeClaimTemplates")
            }
        }
        (_, Strategy::Job(policy)) => {
            let get_content =
                |template: &PodTemplate| (template.fingerprint, template.rules.clone());
            let is_changed = get_content(&spec.template) != get_content(&live.template);
            (is_changed && !policy.is_suspended).then_some("template")
        }
        _ => None,
    }
}

/// Whether `manifest` asks for more than `live` has. Admission only adds to a pod.
fn changes_placement(manifest: &Pod, live: &Pod) -> bool {
    let (rules, live_rules) = (&manifest.rules, &live.rules);
    let (requests, live_requests) = (&manifest.spec.requests, &live.spec.requests);
    !is_subset(&rules.node.selector, &live_rules.node.selector)
        || (rules.node.affinity.is_some() && rules.node.affinity != live_rules.node.affinity)
        || !is_subset(&rules.affinity, &live_rules.affinity)
        || !is_subset(&rules.anti_affinity, &live_rules.anti_affinity)
        || rules.spread.len() > live_rules.spread.len()
        || requests.milli_cpu > live_requests.milli_cpu
        || requests.memory > live_requests.memory
        || !is_subset(&requests.scalars, &live_requests.scalars)
}

fn is_subset<T: PartialEq>(items: &[T], all: &[T]) -> bool {
    items.iter().all(|item| all.contains(item))
}

/// The pod as it is created. With `nodeName` it bypasses the scheduler, and so every `NoSchedule` taint.
fn admit_pod(manifest: &Pod) -> Pod {
    let mut rules = Rules::clone(&manifest.rules);
    if manifest.node.is_some() {
        let any_taint = Toleration {
            key: None,
            operator: TolerationOperator::Exists,
            effect: Some(Effect::NoSchedule),
            expires: false,
        };
        let tolerations = rules.tolerations.iter().cloned().chain([any_taint]);
        rules.tolerations = tolerations.collect::<Box<[_]>>().into();
    }
    Pod {
        rules: rules.into(),
        terminating: false,
        status: match manifest.status {
            PodStatus::Gated => PodStatus::Gated,
            _ => PodStatus::Pending,
        },
        ..manifest.clone()
    }
}

/// An update ignores `status`, and keeps the labels and taints that the manifest does not name.
fn merge_node(manifest: &Node, live: &Node) -> Node {
    let is_live = |taint: &&crate::model::Taint| {
        (live.taints.iter()).any(|other| {
            (&other.key, &other.value, other.effect) == (&taint.key, &taint.value, taint.effect)
        })
    };
    let added: Vec<_> = manifest
        .taints
        .iter()
        .filter(|taint| !is_live(taint))
        .cloned()
        .collect();
    let mut node = live.with_taints(&added);
    node.labels = merge_labels(&manifest.labels, &live.labels);
    if manifest.cordoned && !live.cordoned {
        node = node.with_cordon(true);
    }
    node
}

fn merge_labels(manifest: &Labels, live: &Labels) -> Labels {
    // Of two values for one key, `Labels` keeps the first.
    manifest.iter().chain(live.iter()).cloned().collect()
}
