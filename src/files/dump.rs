//! The state of a cluster, as files hold it.

use std::{io::Read, path::PathBuf};

use anyhow::{Result, ensure};

use super::{
    sources::{FileCounts, format_paths, read_sources},
    state::{Mode, ParseState, ParsedObject},
    stream::{format_dump_advice, parse_stream},
};
use crate::{
    model::{Change, Kind, Kinds, Object, PodStatus},
    progress::Progress,
    resources::registry::DEFAULT_NAMESPACE,
};

pub struct Dump {
    /// In `Kind` order. Of several copies of an object, the newest comes last.
    pub changes: Vec<Change>,
    /// The kinds of which the files are taken to hold every object.
    pub kinds: Kinds,
    pub file_counts: FileCounts,
}

/// Reads `paths`, where `-` is stdin. They must hold pods and nodes.
pub fn read(paths: &[PathBuf], progress: &Progress) -> Result<Dump> {
    let (mut objects, mut listed_kinds) = (Vec::new(), Kinds::empty());
    let file_counts = read_sources(paths, &create_state(), progress, &mut |_, mut file| {
        listed_kinds |= file.listed_kinds;
        if objects.is_empty() {
            objects = file.objects;
        } else {
            objects.append(&mut file.objects);
        }
    })?;
    check_required_kinds(&objects, paths, file_counts)?;
    let present_kinds = listed_kinds | objects.iter().map(|object| object.kind).collect::<Kinds>();
    // A tool that saves one typed list for each kind, such as `kubectl cluster-info dump`, also saves
    // an empty one. So a kind without a list was not requested.
    let may_omit_budgets =
        present_kinds.is_subset(Kind::REQUIRED) || !listed_kinds.is_subset(Kind::REQUIRED);
    let mut kinds = Kinds::all();
    if may_omit_budgets && !present_kinds.contains(Kind::PodDisruptionBudget) {
        kinds.remove(Kind::PodDisruptionBudget);
    }
    Ok(Dump {
        changes: sort_changes(objects),
        kinds,
        file_counts,
    })
}

/// The objects of one JSON or YAML stream, in the order of [`Dump::changes`].
pub fn parse(mut input: impl Read) -> Result<Vec<Change>> {
    let mut state = create_state();
    parse_stream(&mut input, &mut state)?;
    Ok(sort_changes(state.objects))
}

fn create_state() -> ParseState {
    ParseState::new(Mode::Dump, DEFAULT_NAMESPACE)
}

fn check_required_kinds(
    objects: &[ParsedObject],
    paths: &[PathBuf],
    file_counts: FileCounts,
) -> Result<()> {
    let mut source = format_paths(paths);
    if file_counts.skipped > 0 {
        source += &format!(" ({file_counts})");
    }
    let advice = format_dump_advice();
    ensure!(
        objects.iter().any(is_created_pod) || !objects.iter().any(is_manifest),
        "no pods in {source}, only manifests. Check those with misplaced lint, or simulate them with \
         misplaced what-if apply. {advice}"
    );
    ensure!(
        objects.iter().any(is_created_pod),
        "no pods in {source}. {advice}"
    );
    ensure!(
        objects.iter().any(|object| object.kind == Kind::Node),
        "pods but no nodes in {source}. {advice}"
    );
    Ok(())
}

/// A pod or a workload with no sign of having been in a cluster, such as a chart's test hook.
fn is_manifest(object: &ParsedObject) -> bool {
    object.version.is_none()
        && match &object.change {
            Change::Upsert(Object::Pod(pod)) => {
                pod.node.is_none() && pod.status != PodStatus::Unschedulable
            }
            Change::Upsert(Object::Workload(_)) => true,
            _ => false,
        }
}

fn is_created_pod(object: &ParsedObject) -> bool {
    object.kind == Kind::Pod && !is_manifest(object)
}

/// A copy without a version was written by hand, to override the dump.
fn sort_changes(mut objects: Vec<ParsedObject>) -> Vec<Change> {
    objects.sort_by_cached_key(|object| (object.kind, object.version.unwrap_or(u64::MAX)));
    objects.into_iter().map(|object| object.change).collect()
}
