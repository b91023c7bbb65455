//! Each workload's worst outcome over every node failure, zone failure, drain and its own rollout.

mod selection;
mod worker;

use std::{
    num::NonZero,
    sync::atomic::{AtomicUsize, Ordering},
    thread,
};

use foldhash::HashSet;
use itertools::Itertools;

use self::{
    selection::Selection,
    worker::{Findings, Task, Worker},
};
use super::{Baseline, SimulationResult, Snapshot, WorkloadImpact};
use crate::{
    engine::get_pod_exemptions,
    index::{Index, NodeId, WorkloadId},
    model::{Kind, Name, Outcome, Scenario, Scenarios, Strategy, Workload, WorkloadKey, ZONE},
    plugins::{UnknownCause, explain_missing_object},
};

/// Each thread beyond the first copies the index. Those copies hold at most this many pods together.
const MAX_COPIED_PODS: usize = 450_000;
/// A thread takes this many tasks at once, zones aside.
const TASK_BATCH_SIZE: usize = 32;

#[derive(Clone)]
pub struct Options {
    /// The node label whose values are the zones.
    pub topology_key: Name,
    pub max_new_nodes: u32,
    /// The default is the number of cores.
    pub thread_count: usize,
    /// The workloads to report, or `None` for all.
    pub workloads: Option<HashSet<WorkloadKey>>,
    /// Leaves out the nodes whose failure or drain cannot affect `workloads`.
    pub skips_unrelated_nodes: bool,
    /// The scenarios to simulate. The results of the others mean nothing.
    pub scenarios: Scenarios,
    /// Fills in [`Resilience::impacts`].
    pub records_impacts: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            topology_key: ZONE.clone(),
            max_new_nodes: 0,
            thread_count: thread::available_parallelism().map_or(1, NonZero::get),
            workloads: None,
            skips_unrelated_nodes: false,
            scenarios: Scenarios::all(),
            records_impacts: false,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Resilience {
    /// By namespace, kind and name.
    pub workloads: Vec<WorkloadResilience>,
    /// By name.
    pub nodes: Vec<NodeResilience>,
    /// By name. Empty if there are fewer than two.
    pub zones: Vec<ZoneResilience>,
    /// Every outcome other than `Ok` and `NotApplicable` of a node or a zone, if the options ask.
    pub impacts: Vec<DomainImpact>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct WorkloadResilience {
    pub namespace: Name,
    pub workload: Workload,
    pub replicas: u32,
    pub ready: u32,
    pub min_available: u32,
    /// The scenarios that `misplaced/ignore` names on the workload, its namespace or all of its pods.
    pub ignored: Scenarios,
    /// By [`Scenario`].
    scenarios: [ScenarioResult; 4],
}

/// The worst case of one scenario.
#[derive(Clone, Debug, PartialEq)]
pub struct ScenarioResult {
    pub outcome: Outcome,
    /// `None` where the outcome is `Ok` or `NotApplicable`.
    pub worst_case: Option<Box<WorstCase>>,
    /// Some simulation had an unknown result for the workload, so the outcome may be worse.
    pub is_uncertain: bool,
    /// What is missing. It is set exactly if `is_uncertain` is.
    pub unknown_cause: Option<Box<UnknownCause>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct WorstCase {
    /// The node or zone. `None` for a rollout.
    pub domain: Option<Name>,
    pub surviving: u32,
    pub recovered: u32,
    pub fixed_by_new_node: bool,
    /// What [`Explain`] returned, or empty without it.
    pub explanation: Explanation,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Explanation {
    pub reason: String,
    /// Empty if there is none to suggest.
    pub fix: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct NodeResilience {
    pub node: Name,
    /// `Ok`, `Blocked` or `Unknown`, as `what-if drain` exits with 0, 1 or 2 for its pods.
    pub drain: Outcome,
    /// The drain is blocked, and succeeds with new nodes.
    pub fixed_by_new_node: bool,
    /// What [`Explain`] returned for a drain that is not `Ok`, or empty.
    pub explanation: Explanation,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ZoneResilience {
    pub zone: Name,
    /// The template of each new node that it takes to place the pods that new nodes can help.
    pub needed_nodes: Vec<Name>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct DomainImpact {
    pub scenario: Scenario,
    pub domain: Name,
    /// The position in [`Resilience::workloads`].
    pub workload: usize,
    pub outcome: Outcome,
}

/// One simulation's effect on one workload, with the index in its state after that simulation.
pub struct Case<'a> {
    pub(crate) index: &'a Index,
    pub scenario: Scenario,
    pub domain: Option<&'a Name>,
    pub result: &'a SimulationResult,
    pub impact: &'a WorkloadImpact,
    /// The positions in `result.stranded` of the workload's pods.
    pub stranded_positions: &'a [usize],
}

/// Words results while the index is in its state after their simulation.
pub(crate) trait Explain: Sync {
    /// It is called only for a case that is the workload's worst so far.
    fn explain_case(&self, case: &Case) -> Explanation;
    /// It is called for a drain that is blocked or unknown.
    fn explain_drain(&self, index: &Index, result: &SimulationResult) -> Explanation;
}

/// Receives the number of finished simulations, and their total.
pub type OnProgress<'a> = &'a (dyn Fn(usize, usize) + Sync);

impl WorkloadResilience {
    pub fn get_result(&self, scenario: Scenario) -> &ScenarioResult {
        &self.scenarios[scenario as usize]
    }
}

impl ScenarioResult {
    pub fn is_fixed_by_new_node(&self) -> bool {
        self.worst_case
            .as_ref()
            .is_some_and(|case| case.fixed_by_new_node)
    }
}

pub fn sweep(mut snapshot: Snapshot, options: &Options, on_progress: OnProgress) -> Resilience {
    sweep_index(&mut snapshot.0, options, None, on_progress)
}

/// The result does not depend on the number of threads. `index` is left unchanged.
pub(crate) fn sweep_index(
    index: &mut Index,
    options: &Options,
    explain: Option<&dyn Explain>,
    on_progress: OnProgress,
) -> Resilience {
    let mut baseline = Baseline::default();
    baseline.get_node_groups(index);
    baseline.get_pending_pods(index);
    index.refresh_node_order();
    let zones = list_zones(index, &options.topology_key);
    let (ids, mut workloads): (Vec<_>, Vec<_>) =
        list_rows(index, &mut baseline, options, !zones.is_empty())
            .into_iter()
            .unzip();
    let selection = (options.skips_unrelated_nodes).then(|| Selection::new(index, &ids));
    let tasks = list_tasks(index, options, selection.as_ref(), zones, &ids, &workloads);
    let positions = ids
        .iter()
        .enumerate()
        .map(|(position, id)| (*id, position))
        .collect();

    let zone_count = tasks
        .iter()
        .take_while(|task| matches!(task, Task::FailZone(..)))
        .count();
    let batches = tasks[..zone_count]
        .chunks(1)
        .chain(tasks[zone_count..].chunks(TASK_BATCH_SIZE))
        .collect_vec();
    let (next_batch, finished_count) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let run_worker = |index: &mut Index, baseline: Baseline| {
        let mut worker = Worker {
            baseline,
            options,
            positions: &positions,
            selection: selection.as_ref(),
            explain,
            findings: Findings::default(),
        };
        while let Some(batch) = batches.get(next_batch.fetch_add(1, Ordering::Relaxed)) {
            batch.iter().for_each(|task| worker.run_task(index, task));
            on_progress(
                finished_count.fetch_add(batch.len(), Ordering::Relaxed) + batch.len(),
                tasks.len(),
            );
        }
        worker.findings
    };
    let max_copy_count = MAX_COPIED_PODS / index.count_objects(Kind::Pod).max(1);
    let copy_count = options
        .thread_count
        .min(batches.len())
        .saturating_sub(1)
        .min(max_copy_count.max(1));
    let findings = thread::scope(|scope| {
        let copies = (0..copy_count).map(|_| (index.clone(), baseline.clone()));
        let handles = copies
            .map(|(mut copy, baseline)| scope.spawn(move || run_worker(&mut copy, baseline)))
            .collect_vec();
        let own = run_worker(index, baseline);
        let others = handles.into_iter().map(|handle| {
            handle
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        });
        others.fold(own, Findings::merge)
    });

    let Findings {
        worst_results,
        uncertain,
        mut nodes,
        mut zones,
        mut impacts,
    } = findings;
    for ((position, scenario), result) in worst_results {
        workloads[position].scenarios[scenario as usize] = result;
    }
    for ((position, scenario), cause) in uncertain {
        let result = &mut workloads[position].scenarios[scenario as usize];
        (result.is_uncertain, result.unknown_cause) = (true, Some(cause.into()));
    }
    nodes.sort_unstable_by(|a, b| a.node.cmp(&b.node));
    zones.sort_unstable_by(|a, b| a.zone.cmp(&b.zone));
    impacts.sort_unstable_by(|a, b| {
        (a.scenario, &a.domain, a.workload).cmp(&(b.scenario, &b.domain, b.workload))
    });
    Resilience {
        workloads,
        nodes,
        zones,
        impacts,
    }
}

/// Each zone and its nodes, or nothing if there are fewer than two.
fn list_zones(index: &Index, key: &Name) -> Vec<(Name, Vec<NodeId>)> {
    let nodes = index.get_nodes();
    let Some(key) = nodes
        .get_labels()
        .find(key)
        .filter(|key| key.list_domains().len() > 1)
    else {
        return Vec::new();
    };
    let zones = key.list_domains().map(|(zone, members)| {
        (
            zone.clone(),
            members
                .iter()
                .sorted_unstable_by_key(|node| nodes.get_rank(*node))
                .collect(),
        )
    });
    zones.sorted_unstable().collect()
}

/// The workloads to report, each with the outcomes that it has if no simulation affects it.
fn list_rows(
    index: &Index,
    baseline: &mut Baseline,
    options: &Options,
    has_zones: bool,
) -> Vec<(WorkloadId, WorkloadResilience)> {
    let is_selected = |id: &WorkloadId| {
        options
            .workloads
            .as_ref()
            .is_none_or(|keys| keys.contains(index.get_workload_key(*id)))
    };
    let mut rows = Vec::new();
    for id in index
        .list_workloads()
        .filter(is_selected)
        .sorted_unstable_by_key(|id| index.get_workload_key(*id))
    {
        let (availability, spec) = (
            baseline.get_availability(index, id),
            index.get_workload_spec(id),
        );
        if !availability.has_outcome || (spec.is_none() && availability.replicas == 0) {
            continue;
        }
        let ((namespace, workload), ready) = (
            index.get_workload_key(id).clone(),
            index.count_ready_pods(id),
        );
        let is_available = availability.replicas > 0 && ready >= availability.minimum;
        let build_result = |scenario| {
            let outcome = match scenario {
                _ if !is_available => Outcome::NotApplicable,
                Scenario::Zone if !has_zones => Outcome::NotApplicable,
                Scenario::Rollout => get_default_rollout_outcome(index, id),
                _ => Outcome::Ok,
            };
            let missing_kind = (outcome == Outcome::Unknown)
                .then(|| Kind::from_name(&workload.kind))
                .flatten();
            ScenarioResult {
                outcome,
                worst_case: None,
                is_uncertain: outcome == Outcome::Unknown,
                unknown_cause: missing_kind
                    .map(|kind| explain_missing_object(index, kind, &workload.name).into()),
            }
        };
        let pod_exemptions = index
            .list_workload_pods(id)
            .map(|pod| get_pod_exemptions(index, pod).scenarios);
        rows.push((
            id,
            WorkloadResilience {
                namespace,
                workload: workload.clone(),
                replicas: availability.replicas,
                ready,
                min_available: availability.minimum,
                ignored: pod_exemptions
                    .reduce(|all, one| all & one)
                    .unwrap_or_default(),
                scenarios: [
                    Scenario::Node,
                    Scenario::Zone,
                    Scenario::Drain,
                    Scenario::Rollout,
                ]
                .map(build_result),
            },
        ));
    }
    rows
}

/// `Ok` if a restart can be simulated. It is `Unknown` if the object of a modelled kind is missing.
fn get_default_rollout_outcome(index: &Index, id: WorkloadId) -> Outcome {
    match index.get_workload_spec(id).map(|spec| &spec.strategy) {
        Some(Strategy::Deployment {
            is_paused: false, ..
        }) => Outcome::Ok,
        Some(Strategy::StatefulSet(policy)) if !policy.updates_on_delete => Outcome::Ok,
        None if matches!(
            Kind::from_name(&index.get_workload_key(id).1.kind),
            Some(Kind::Deployment | Kind::StatefulSet)
        ) =>
        {
            Outcome::Unknown
        }
        _ => Outcome::NotApplicable,
    }
}

/// The longest tasks come first.
fn list_tasks(
    index: &Index,
    options: &Options,
    selection: Option<&Selection>,
    zones: Vec<(Name, Vec<NodeId>)>,
    ids: &[WorkloadId],
    rows: &[WorkloadResilience],
) -> Vec<Task> {
    let mut nodes = index.get_nodes().list_ids().collect_vec();
    if let Some(selection) = selection {
        nodes.retain(|node| selection.may_be_affected_by(index, *node));
    }
    let related: HashSet<_> = nodes.iter().copied().collect();
    let zones = zones
        .into_iter()
        .filter(|(_, members)| members.iter().any(|node| related.contains(node)));
    let restarted = ids
        .iter()
        .zip(rows)
        .filter(|(_, row)| row.get_result(Scenario::Rollout).outcome == Outcome::Ok);
    let mut tasks = zones
        .map(|(zone, members)| Task::FailZone(zone, members))
        .collect_vec();
    tasks.extend(
        nodes
            .into_iter()
            .flat_map(|node| [Task::FailNode(node), Task::DrainNode(node)]),
    );
    tasks.extend(restarted.map(|(id, _)| Task::Restart(*id)));
    tasks.retain(|task| {
        options.scenarios.contains(match task {
            Task::FailZone(..) => Scenario::Zone,
            Task::FailNode(_) => Scenario::Node,
            Task::DrainNode(_) => Scenario::Drain,
            Task::Restart(_) => Scenario::Rollout,
        })
    });
    tasks
}
