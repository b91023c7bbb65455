//! The layouts of support bundles, and what a file's path says about its content.

use std::path::Path;

use wildmatch::WildMatch;

use crate::model::Kind;

/// The final components of the paths that hold each kind. Their objects may have no `kind` field.
const LAYOUTS: [(&str, Kind); 28] = [
    // troubleshoot.sh
    ("cluster-resources/namespaces.json", Kind::Namespace),
    ("cluster-resources/nodes.json", Kind::Node),
    (
        "cluster-resources/priorityclasses.json",
        Kind::PriorityClass,
    ),
    ("cluster-resources/storage-classes.json", Kind::StorageClass),
    ("cluster-resources/pvs.json", Kind::PersistentVolume),
    ("cluster-resources/pvcs/*.json", Kind::PersistentVolumeClaim),
    (
        "cluster-resources/pod-disruption-budgets/*.json",
        Kind::PodDisruptionBudget,
    ),
    ("cluster-resources/deployments/*.json", Kind::Deployment),
    ("cluster-resources/statefulsets/*.json", Kind::StatefulSet),
    ("cluster-resources/daemonsets/*.json", Kind::DaemonSet),
    ("cluster-resources/jobs/*.json", Kind::Job),
    ("cluster-resources/pods/*.json", Kind::Pod),
    // must-gather and `oc adm inspect`
    ("cluster-scoped-resources/core/nodes/*.yaml", Kind::Node),
    (
        "cluster-scoped-resources/core/persistentvolumes/*.yaml",
        Kind::PersistentVolume,
    ),
    (
        "cluster-scoped-resources/storage.k8s.io/storageclasses/*.yaml",
        Kind::StorageClass,
    ),
    (
        "namespaces/*/core/persistentvolumeclaims.yaml",
        Kind::PersistentVolumeClaim,
    ),
    (
        "namespaces/*/policy/poddisruptionbudgets.yaml",
        Kind::PodDisruptionBudget,
    ),
    ("namespaces/*/apps/deployments.yaml", Kind::Deployment),
    ("namespaces/*/apps/statefulsets.yaml", Kind::StatefulSet),
    ("namespaces/*/apps/daemonsets.yaml", Kind::DaemonSet),
    ("namespaces/*/core/pods.yaml", Kind::Pod),
    ("namespaces/*/pods/*/*.yaml", Kind::Pod),
    // The Insights operator
    ("config/node/*.json", Kind::Node),
    ("config/persistentvolumes/*.json", Kind::PersistentVolume),
    ("config/storage/storageclasses/*.json", Kind::StorageClass),
    ("config/pdbs/*/*.json", Kind::PodDisruptionBudget),
    ("config/pod/*/*.json", Kind::Pod),
    ("conditional/namespaces/*/pods/*/*.json", Kind::Pod),
];

/// The kind that a support bundle keeps at `path`.
pub fn find_bundle_kind(path: &Path) -> Option<Kind> {
    let matches_layout = |layout: &str| {
        let mut components = path
            .iter()
            .rev()
            .map(|component| component.to_string_lossy());
        layout.rsplit('/').all(|pattern| {
            components
                .next()
                .is_some_and(|component| WildMatch::new(pattern).matches(&component))
        })
    };
    LAYOUTS
        .into_iter()
        .find(|(layout, _)| matches_layout(layout))
        .map(|(_, kind)| kind)
}

/// Whether the file's name, such as `pods.json`, says that it holds pods or nodes.
pub fn is_named_after_pods_or_nodes(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    // Only one extension may follow: `nodes.longhorn.io.json` holds a custom resource.
    let stem = Path::new(name.trim_end_matches(".gz")).file_stem();
    stem.is_some_and(|stem| stem == Kind::Pod.get_plural() || stem == Kind::Node.get_plural())
}
