//! `misplaced what-if apply`

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use itertools::Itertools;

use super::WhatIf;
use crate::{
    cli::Global,
    files::{Manifest, format_paths, read_manifests},
    model::Object,
    output::WhatIfReport,
    resources::registry::get_listed_kinds,
    simulation::MAX_REPLICAS,
};

impl WhatIf {
    pub(super) fn predict_apply(&self, global: &Global, paths: &[PathBuf]) -> Result<WhatIfReport> {
        let has_stdin = |paths: &[PathBuf]| paths.iter().any(|path| path == Path::new("-"));
        ensure!(
            !paths.is_empty(),
            "name the manifests, as in what-if apply FILE or what-if apply -. Here -f is the cluster's dump."
        );
        ensure!(
            !(has_stdin(paths) && has_stdin(&self.input.files)),
            "the manifests (-) and the cluster's dump (-f -) cannot both be stdin"
        );
        ensure!(
            !self.selection.has_selector(),
            "what-if apply takes every object of its files, so -l, --all and -A do not apply"
        );
        let mut loaded = self.input.load(global, get_listed_kinds())?;
        let namespace = self.selection.namespace.as_deref();
        let manifests = read_manifests(paths, namespace.unwrap_or(&loaded.namespace))?;
        let manifests = keep_last_definitions(manifests);
        check_manifests(&manifests, paths)?;
        Ok(WhatIfReport::predict_apply(
            &mut loaded.engine,
            &manifests,
            self.max_new_nodes,
        ))
    }
}

/// kubectl applies the manifests in order, so the last one of an object wins.
fn keep_last_definitions(manifests: Vec<Manifest>) -> Vec<Manifest> {
    let reversed = manifests.into_iter().rev();
    let mut kept = reversed
        .unique_by(|manifest| manifest.object.get_key())
        .collect_vec();
    kept.reverse();
    kept
}

fn check_manifests(manifests: &[Manifest], paths: &[PathBuf]) -> Result<()> {
    let is_simulated = |manifest: &Manifest| {
        matches!(
            manifest.object,
            Object::Workload(_)
                | Object::Pod(_)
                | Object::Budget(_)
                | Object::Claim(_)
                | Object::Node(_)
        )
    };
    ensure!(
        manifests.iter().any(is_simulated),
        "no workload in {}, and no pod, PodDisruptionBudget, PersistentVolumeClaim or node",
        format_paths(paths)
    );
    let count_replicas = |manifest: &Manifest| match &manifest.object {
        Object::Workload(spec) => spec.replicas.map_or(0, u64::from),
        _ => 0,
    };
    let replica_count: u64 = manifests.iter().map(count_replicas).sum();
    ensure!(
        replica_count <= MAX_REPLICAS.into(),
        "the manifests have {replica_count} replicas, which exceeds the limit of {MAX_REPLICAS}"
    );
    Ok(())
}
