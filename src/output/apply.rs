//! What `what-if apply` does with each manifest, and the fix for a stuck rollout.

use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;
use serde::Serialize;

use super::{Action, WhatIfReport, phrases::format_count, unplaced::PodRow};
use crate::{
    engine::Engine,
    files::Manifest,
    index::Index,
    model::{Kind, Name, Object, ObjectKey, Strategy, Workload, WorkloadKey, escape_controls},
    simulation::{
        RolloutFix, StrategyChange,
        apply::{ApplyAction, ApplyPlan, SkipCause},
        count_updated_pods,
    },
};

/// One manifest.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AppliedRow {
    pub kind: &'static str,
    pub namespace: Option<Name>,
    pub name: Arc<str>,
    pub file: Arc<str>,
    pub line: usize,
    pub action: &'static str,
    /// For a workload whose pods change: how many it should have, and how many of those are placed.
    /// For a rollout, both count the pods of the new revision.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub desired: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub placed: Option<usize>,
    /// The table's line. `None` if the manifest needs none.
    #[serde(skip)]
    pub(super) summary: Option<String>,
    /// The summary gives the reason of the workload's Pending pods.
    #[serde(skip)]
    pub(super) has_pending_pods: bool,
}

#[derive(Serialize)]
pub struct RolloutFixRow {
    pub namespace: Name,
    pub workload: Workload,
    /// The settings of the update strategy.
    pub change: &'static str,
    pub surviving: u32,
}

impl WhatIfReport {
    /// Applies `manifests`, whose keys must be distinct, to a fully evaluated `engine`.
    pub(crate) fn predict_apply(
        engine: &mut Engine,
        manifests: &[Manifest],
        max_new_nodes: u32,
    ) -> Self {
        let objects = manifests
            .iter()
            .map(|manifest| &manifest.object)
            .collect_vec();
        let mut plan = ApplyPlan::new(engine.get_index(), &objects);
        let subject = match objects[..] {
            [object] => get_owner(&object.get_key()).1.to_string(),
            _ => format_count(objects.len(), "object"),
        };
        let action = Action {
            description: format!("Applying {subject}"),
            can_complete: true,
            changes_nothing: plan
                .actions
                .iter()
                .all(|action| *action == ApplyAction::Keep),
            ..Action::default()
        };
        let edits = std::mem::take(&mut plan.edits);
        let build_operation = |index: &Index| plan.build_operation(index);
        let mut report = Self::predict(engine, action, edits, build_operation, max_new_nodes);

        let pending = report
            .stranded
            .iter()
            .filter(|one| !one.is_running && !one.is_placeholder);
        let mut pending_by_owner = HashMap::<WorkloadKey, Vec<&PodRow>>::default();
        for row in pending.map(|stranded| &stranded.row) {
            let owner = (row.namespace.clone(), row.workload.clone());
            pending_by_owner.entry(owner).or_default().push(row);
        }
        for (manifest, action) in manifests.iter().zip(&plan.actions) {
            let owner = get_owner(&manifest.object.get_key());
            let pending = pending_by_owner.get(&owner).map_or(&[][..], Vec::as_slice);
            let row = AppliedRow::new(engine.get_index(), manifest, action, pending);
            report.applied.push(row);
            if let ApplyAction::Skip(cause) = action {
                report.unknown.push(build_skipped_row(manifest, cause));
            }
        }
        report
    }
}

/// The object's namespace, and its name as a workload.
fn get_owner(key: &ObjectKey) -> WorkloadKey {
    let workload = Workload {
        kind: key.kind.get_name().into(),
        name: (*key.name).into(),
    };
    (key.namespace.clone().unwrap_or_default(), workload)
}

impl AppliedRow {
    fn new(index: &Index, manifest: &Manifest, action: &ApplyAction, pending: &[&PodRow]) -> Self {
        let key = manifest.object.get_key();
        let counts = count_pods(index, &manifest.object, action, pending.len());
        let summary = match (action, counts) {
            (ApplyAction::Keep | ApplyAction::Skip(_), _) => None,
            (_, Some(counts)) => Some(describe_pods(key.kind, action, counts, pending)),
            (ApplyAction::Create, None) => Some("created".into()),
            (_, None) => Some("updated".into()),
        };
        Self {
            kind: key.kind.get_name(),
            file: manifest.file.clone(),
            line: manifest.lines.object,
            action: match action {
                ApplyAction::Create => "create",
                ApplyAction::RollOut => "rollout",
                ApplyAction::Scale { .. } => "scale",
                ApplyAction::Update => "update",
                ApplyAction::Keep => "none",
                ApplyAction::Skip(_) => "unknown",
            },
            desired: counts.map(|counts| counts.desired),
            placed: counts.map(|counts| counts.placed),
            summary,
            has_pending_pods: counts.is_some() && !pending.is_empty(),
            namespace: key.namespace,
            name: key.name,
        }
    }

    pub(super) fn is_owner_of(&self, pod: &PodRow) -> bool {
        self.namespace.as_ref() == Some(&pod.namespace)
            && (self.kind, &*self.name) == (&*pod.workload.kind, &*pod.workload.name)
    }
}

#[derive(Clone, Copy)]
struct PodCounts {
    desired: usize,
    placed: usize,
}

/// `index` is the state after the simulation. `None` if the manifest creates and deletes no pod.
fn count_pods(
    index: &Index,
    object: &Object,
    action: &ApplyAction,
    pending_count: usize,
) -> Option<PodCounts> {
    let spec = match (object, action) {
        (Object::Pod(pod), ApplyAction::Create) => {
            let node = index
                .find_pod(&pod.key)
                .and_then(|id| index.get_state(id).node);
            let placed = usize::from(node.is_some());
            return Some(PodCounts { desired: 1, placed });
        }
        (
            Object::Workload(spec),
            ApplyAction::Create | ApplyAction::RollOut | ApplyAction::Scale { .. },
        ) => spec,
        _ => return None,
    };
    let workload = index.find_workload(&spec.get_workload_key())?;
    let spec = index.get_workload_spec(workload)?;
    if spec.strategy.is_suspended() && *action == ApplyAction::Create {
        return None;
    }
    let pods = || index.list_workload_pods(workload);
    let bound_nodes = || pods().filter_map(|pod| index.get_state(pod).node);
    let (desired, placed) = match (&spec.strategy, action) {
        (Strategy::DaemonSet { .. }, _) => {
            // A pod that surges shares its node with the pod that it replaces.
            let nodes = pods().filter_map(|pod| index.get_pod(pod).get_daemon_node());
            (nodes.unique().count(), bound_nodes().count())
        }
        (Strategy::StatefulSet(policy), ApplyAction::RollOut) => {
            (spec.replicas?.saturating_sub(policy.partition) as usize, 0)
        }
        _ => {
            let desired = spec
                .replicas
                .map_or_else(|| pods().count(), |count| count as usize);
            (
                desired,
                bound_nodes()
                    .count()
                    .min(desired.saturating_sub(pending_count)),
            )
        }
    };
    let placed = match action {
        ApplyAction::RollOut => count_updated_pods(index, workload).min(desired),
        _ => placed,
    };
    Some(PodCounts { desired, placed })
}

/// `0 of 12 pods fit; no node has pool=genral (did you mean general?)`
fn describe_pods(
    kind: Kind,
    action: &ApplyAction,
    counts: PodCounts,
    pending: &[&PodRow],
) -> String {
    let PodCounts { desired, placed } = counts;
    let noun = if *action == ApplyAction::RollOut {
        "new pod"
    } else {
        "pod"
    };
    let share = format!("{placed} of {}", format_count(desired, noun));
    let fit = format!("{share} {}", if desired == 1 { "fits" } else { "fit" });
    // The lowest ordinal of a StatefulSet has the cause, and the others wait for it.
    let first_pending = pending.iter().min_by_key(|row| (row.pod.len(), &row.pod));
    match (action, first_pending) {
        (ApplyAction::RollOut, Some(row)) => {
            format!("{fit}, so the rollout stalls; {}", row.reason)
        }
        (_, Some(row)) => format!("{fit}; {}", row.reason),
        (ApplyAction::RollOut, None) if placed < desired => {
            format!("the rollout stalls at {share}")
        }
        (ApplyAction::RollOut, None) => format!("rolled out; {fit}"),
        (ApplyAction::Scale { from }, None) if desired == 0 => format!("scaled from {from} to 0"),
        (ApplyAction::Scale { from }, None) => format!("scaled from {from} to {desired}; {fit}"),
        _ if desired == 0 && kind == Kind::DaemonSet => "created; it selects no node".into(),
        _ if desired == 0 => "created with no pod".into(),
        _ if placed < desired => format!("created; {share} scheduled, and the rest wait"),
        _ => format!("created; {fit}"),
    }
}

fn build_skipped_row(manifest: &Manifest, cause: &SkipCause) -> PodRow {
    let key = manifest.object.get_key();
    let (kind, plural) = (key.kind, key.kind.get_plural());
    let problem = match cause {
        SkipCause::Malformed(problem) => problem.to_string(),
        SkipCause::LiveObjectMalformed(problem) => {
            format!("cannot read the live {kind}: {problem}")
        }
        SkipCause::LiveObjectMissing => format!(
            "its pods exist, but the live {kind} was not read, so the change is unknown; grant list on {plural}, or add the output of kubectl get {plural} -A -o json to the files"
        ),
        SkipCause::Immutable(field) => format!(
            "the API server refuses to change the {field} of an existing {kind}; delete it first"
        ),
        SkipCause::MissingNode(node) => format!("nodeName is {node}, and there is no such node"),
    };
    let (namespace, workload) = get_owner(&key);
    PodRow {
        namespace,
        pod: key.name,
        node: None,
        workload,
        reason: format!(
            "{}:{}: {problem}",
            escape_controls(&manifest.file),
            manifest.lines.object
        ),
    }
}

impl RolloutFixRow {
    pub(super) fn new(fix: RolloutFix) -> Self {
        let (namespace, workload) = fix.workload;
        Self {
            namespace,
            workload,
            change: match fix.change {
                StrategyChange::AllowUnavailable => "maxUnavailable: 1",
                StrategyChange::RemoveSurge => "maxSurge: 0 and maxUnavailable: 1",
                StrategyChange::Recreate => "type: Recreate",
            },
            surviving: fix.surviving,
        }
    }

    pub(super) fn describe(&self) -> String {
        let cost = match self.surviving {
            0 => "for a time no pod would be Ready".into(),
            count => format!(
                "at least {} would stay Ready",
                format_count(count as usize, "pod")
            ),
        };
        format!(
            "With {} in its strategy, the rollout of {} would complete, and {cost}.",
            self.change, self.workload
        )
    }
}
