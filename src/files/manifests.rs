//! Objects that are yet to be applied, each with its file and line.

use std::{path::PathBuf, sync::Arc};

use anyhow::Result;

use super::{
    lines::Lines,
    skipped::SkippedObjects,
    sources::read_sources,
    state::{Mode, ParseState},
};
use crate::{
    model::{Change, Object, Pod},
    progress::Progress,
};

#[derive(Clone, Debug)]
pub struct Manifest {
    pub object: Object,
    /// The path as it was given or found, or `stdin`.
    pub file: Arc<str>,
    pub lines: Lines,
}

#[derive(Default)]
pub struct ManifestSet {
    /// The objects of every kind in the registry, in the order of the input.
    /// Finished pods and Jobs, and ReplicaSets with a controller, are left out.
    pub manifests: Vec<Manifest>,
    pub(crate) skipped: SkippedObjects,
}

impl ManifestSet {
    /// `-` is stdin.
    pub fn read(paths: &[PathBuf], default_namespace: &str) -> Result<Self> {
        let mut set = Self::default();
        let initial_state = ParseState::new(Mode::Manifests, default_namespace);
        let mut add_file = |name: &str, state: ParseState| {
            let file: Arc<str> = name.into();
            for (parsed, lines) in state.objects.into_iter().zip(state.object_lines) {
                if let Change::Upsert(object) = parsed.change {
                    set.manifests.push(Manifest {
                        object: merge_label_keys(object),
                        file: file.clone(),
                        lines,
                    });
                }
            }
            set.skipped.append(state.skipped);
        };
        read_sources(paths, &initial_state, &Progress::default(), &mut add_file)?;
        Ok(set)
    }
}

/// [`ManifestSet::manifests`] of the files at `paths`.
pub fn read_manifests(paths: &[PathBuf], default_namespace: &str) -> Result<Vec<Manifest>> {
    Ok(ManifestSet::read(paths, default_namespace)?.manifests)
}

/// The API server merges a pod's `matchLabelKeys` into its selectors when it creates the pod.
fn merge_label_keys(object: Object) -> Object {
    match object {
        Object::Pod(pod) if pod.rules.has_label_keys() => {
            let rules = pod.rules.merge_label_keys(&pod.labels).into();
            Object::Pod(
                Pod {
                    rules,
                    ..Pod::clone(&pod)
                }
                .into(),
            )
        }
        other => other,
    }
}
