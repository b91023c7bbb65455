//! The pod that a controller would create in place of a running one.

use super::Cluster;
use super::objects::{Labels, Pod, PodStatus, Requirement, Term, WorkloadObject};

const REVISION_LABEL: &str = "controller-revision-hash";
const IDENTITY_LABELS: [&str; 2] = [
    "statefulset.kubernetes.io/pod-name",
    "apps.kubernetes.io/pod-index",
];

impl Cluster {
    pub(super) fn build_replacement(&self, pod: &Pod) -> Pod {
        let mut replacement = pod.clone();
        replacement.spec.node_name.clear();
        replacement.status = PodStatus::default();
        if let Some(stateful_set) = self.find_updating_stateful_set(pod) {
            apply_template(&mut replacement, stateful_set);
        }
        replacement
    }

    /// The pod's StatefulSet, if that would recreate it from a newer revision
    /// (`newVersionedStatefulSetPod` upstream).
    pub(super) fn find_updating_stateful_set(&self, pod: &Pod) -> Option<&WorkloadObject> {
        let stateful_set = self
            .find_workload(pod)
            .filter(|it| it.kind == "StatefulSet")?;
        let update_revision = stateful_set.status.update_revision.as_ref()?;
        let ordinal: u32 = pod.metadata.name.rsplit_once('-')?.1.parse().ok()?;
        let strategy = &stateful_set.spec.update_strategy;
        let is_past_partition =
            strategy.r#type == "OnDelete" || ordinal >= strategy.rolling_update.partition;
        let is_outdated = pod.metadata.labels.get(REVISION_LABEL) != Some(update_revision);
        let is_bound = !pod.spec.node_name.is_empty();
        (is_bound && is_past_partition && is_outdated).then_some(stateful_set)
    }
}

fn apply_template(pod: &mut Pod, stateful_set: &WorkloadObject) {
    let template = stateful_set.spec.template.clone();
    let labels = &mut pod.metadata.labels;
    labels.retain(|key, _| IDENTITY_LABELS.contains(&key.as_str()));
    labels.extend(template.metadata.labels);
    let revision = stateful_set.status.update_revision.clone();
    labels.extend(revision.map(|revision| (REVISION_LABEL.into(), revision)));

    // The volumes of `volumeClaimTemplates` stay, because that field is immutable.
    let claim_templates = &stateful_set.spec.volume_claim_templates;
    let mut volumes = std::mem::replace(&mut pod.spec, template.spec).volumes;
    volumes.retain(|volume| {
        claim_templates
            .iter()
            .any(|it| it.metadata.name == volume.name)
    });
    pod.spec.volumes.extend(volumes);

    let affinity = &mut pod.spec.affinity;
    for terms in [&mut affinity.pod_affinity, &mut affinity.pod_anti_affinity] {
        for term in &mut terms.required {
            merge_label_keys(term, labels);
        }
    }
}

/// Does what the API server does when it creates a pod.
fn merge_label_keys(term: &mut Term, labels: &Labels) {
    let Some(selector) = &mut term.label_selector else {
        return;
    };
    for (keys, operator) in [
        (&term.match_label_keys, "In"),
        (&term.mismatch_label_keys, "NotIn"),
    ] {
        for (key, value) in keys.iter().filter_map(|key| labels.get_key_value(key)) {
            selector.match_expressions.push(Requirement {
                key: key.clone(),
                operator: operator.into(),
                values: vec![value.clone()],
            });
        }
    }
}
