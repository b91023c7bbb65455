//! The workload controllers: scaling, and rolling out a new revision.

mod daemon_set;
mod deployment;
mod fix;
mod stateful_set;

use std::sync::Arc;

pub use fix::{RolloutFix, StrategyChange};
pub(super) use fix::{find_rollout_fixes, list_stuck_rollouts};

use super::{BlockCause, Simulation, queue::QueuedPod};
use crate::{
    index::{Index, NodeId, NodeSet, PodId, WorkloadId},
    model::{
        DEPLOYMENT_REVISION, Kind, Name, Node, Pod, PodStatus, REVISION, Strategy, WorkloadSpec,
    },
};

/// The largest replica count that is simulated. It is Kubernetes' limit of pods in a cluster.
pub const MAX_REPLICAS: u32 = 150_000;
/// The value of the revision label in the pods of a changed template.
pub(super) const NEW_REVISION: &str = "new";

/// One workload whose object, as the index now has it, the controller acts on.
#[derive(Clone)]
pub struct Rollout {
    pub workload: WorkloadId,
    /// The object before the change. `None` for a new workload.
    pub previous: Option<Arc<WorkloadSpec>>,
    pub update: Update,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Update {
    /// The template is the same, so the controller only scales.
    ScaleOnly,
    /// The template has a new revision, as after `kubectl rollout restart` or an edit.
    NewRevision,
    /// The template is the same, and a rollout that had started goes on under new settings.
    Resume,
}

impl Rollout {
    /// `kubectl rollout restart`.
    pub(crate) fn new_restart(index: &Index, workload: WorkloadId) -> Self {
        Self {
            workload,
            previous: index.get_workload_spec(workload).cloned(),
            update: Update::NewRevision,
        }
    }

    pub(super) fn is_resized(&self, index: &Index) -> bool {
        let get_replicas = |spec: Option<&Arc<WorkloadSpec>>| spec.map(|spec| spec.replicas);
        get_replicas(self.previous.as_ref()) != get_replicas(index.get_workload_spec(self.workload))
    }
}

/// Builds the pods of one revision of a workload.
struct PodFactory {
    spec: Arc<WorkloadSpec>,
    revision: Name,
    /// A running pod and the object that it was created from. They show what admission injects.
    sample: Option<(Arc<Pod>, Arc<WorkloadSpec>)>,
}

impl PodFactory {
    fn build_pod(&self, name: &str) -> Pod {
        let pod = self.spec.create_pod(name, &self.revision);
        match &self.sample {
            Some((running, spec)) => self.spec.inherit_admission(pod, running, &spec.template),
            None => pod,
        }
    }

    /// The pod that takes the place of `running`: its copy if the template is unchanged.
    fn build_replacement(&self, running: &Pod, name: &str) -> Pod {
        if self.is_template_unchanged() {
            self.spec
                .set_revision(running.copy_as(name.into()), &self.revision)
        } else {
            self.build_pod(name)
        }
    }

    fn has_built(&self, pod: &Pod) -> bool {
        get_revision(pod) == Some(&self.revision)
    }

    fn is_template_unchanged(&self) -> bool {
        self.sample
            .as_ref()
            .is_some_and(|(_, spec)| spec.template == self.spec.template)
    }
}

fn get_revision(pod: &Pod) -> Option<&Name> {
    let is_deployment = &*pod.get_workload()?.kind == Kind::Deployment.get_name();
    pod.labels.get(if is_deployment {
        &DEPLOYMENT_REVISION
    } else {
        &REVISION
    })
}

/// The revision that a StatefulSet's status names as its latest.
fn get_update_revision(spec: &WorkloadSpec) -> Option<&Name> {
    match &spec.strategy {
        Strategy::StatefulSet(policy) => policy.update_revision.as_ref(),
        _ => None,
    }
}

/// After a rollout: the number of bound pods of the revision that it creates.
pub(crate) fn count_updated_pods(index: &Index, workload: WorkloadId) -> usize {
    let spec = index.get_workload_spec(workload);
    let revision = spec.and_then(|spec| get_update_revision(spec).cloned());
    let revision = revision.unwrap_or_else(|| NEW_REVISION.into());
    let is_updated = |pod: &PodId| {
        index.get_state(*pod).node.is_some() && get_revision(index.get_pod(*pod)) == Some(&revision)
    };
    index
        .list_workload_pods(workload)
        .filter(is_updated)
        .count()
}

/// What the three controllers share.
struct Controller {
    workload: WorkloadId,
    spec: Arc<WorkloadSpec>,
    replicas: usize,
    is_new: bool,
    /// The revision of the running pods.
    current: PodFactory,
    /// `None` if the controller only scales.
    updated: Option<PodFactory>,
}

impl Controller {
    fn new(index: &Index, rollout: &Rollout) -> Option<Self> {
        let spec = index.get_workload_spec(rollout.workload)?.clone();
        let previous = rollout.previous.clone().unwrap_or_else(|| spec.clone());
        let pods = || index.list_workload_pods(rollout.workload);
        let first_pod = pods()
            .map(|pod| index.get_pod(pod))
            .min_by_key(|pod| (!pod.is_ready(), &pod.key));
        // The pods of a new object were not created from its template.
        let sample = first_pod
            .filter(|_| rollout.previous.is_some())
            .map(|pod| (pod.clone(), previous.clone()))
            .filter(|_| !previous.is_updating);
        let labelled_revision = first_pod
            .filter(|_| !previous.is_updating)
            .and_then(|pod| get_revision(pod));
        let revision = get_update_revision(&previous)
            .or(labelled_revision)
            .cloned()
            .unwrap_or_else(|| "current".into());
        let updated_revision = match rollout.update {
            Update::ScaleOnly => None,
            Update::NewRevision => Some(NEW_REVISION.into()),
            // Only a StatefulSet's status names the revision. Elsewhere every pod counts as old.
            Update::Resume => get_update_revision(&previous)
                .cloned()
                .or(Some(NEW_REVISION.into())),
        };
        let updated = updated_revision
            .filter(|_| rollout.previous.is_some())
            .map(|revision| PodFactory {
                spec: spec.clone(),
                revision,
                sample: sample.clone(),
            });
        let replicas = spec
            .replicas
            .unwrap_or_else(|| (pods().count() as u32).max(1))
            .min(MAX_REPLICAS) as usize;
        Some(Self {
            workload: rollout.workload,
            spec,
            replicas,
            is_new: rollout.previous.is_none(),
            current: PodFactory {
                spec: previous,
                revision,
                sample,
            },
            updated,
        })
    }
}

impl Simulation<'_> {
    pub(super) fn roll_out(
        &mut self,
        nodes: &[Arc<Node>],
        rollouts: &[Rollout],
        pods: &[Arc<Pod>],
    ) {
        self.state.pending_pods_preempt = rollouts.iter().any(|rollout| rollout.previous.is_none());
        let mut changed_nodes = NodeSet::default();
        if !nodes.is_empty() {
            self.update_nodes(nodes);
            changed_nodes = self.state.named_nodes.iter().copied().collect();
            self.sync_daemon_sets(rollouts, &changed_nodes);
        }
        for pod in pods {
            self.create_pod(Pod::clone(pod), None, None);
        }
        let controllers = rollouts
            .iter()
            .filter_map(|rollout| Controller::new(self.index, rollout));
        // A CronJob starts no pod when it is applied, so its pods do not compete with the others.
        let (cron_jobs, controllers): (Vec<_>, Vec<_>) =
            controllers.partition(|controller| controller.spec.kind == Kind::CronJob);
        // A rollout waits for its own Pending pods, so they must get their turn.
        let pending_workloads = &self.baseline.get_pending_pods(self.index).workloads;
        if rollouts
            .iter()
            .any(|rollout| pending_workloads.contains(&rollout.workload))
        {
            self.enqueue_pending_pods();
        }
        // New and scaled workloads come first, since a rollout may wait for their pods.
        for controller in &controllers {
            self.scale_workload(controller, &changed_nodes);
        }
        self.update_workloads(controllers.iter().collect());
        for controller in &cron_jobs {
            self.schedule_created_pods();
            self.scale_workload(controller, &changed_nodes);
        }
    }

    fn scale_workload(&mut self, controller: &Controller, changed_nodes: &NodeSet) {
        self.record_workload_ready_count(controller.workload);
        let strategy = &controller.spec.strategy;
        let is_rolling_out = controller.updated.is_some() && strategy.replaces_pods();
        let has_pods = self
            .index
            .list_workload_pods(controller.workload)
            .next()
            .is_some();
        match strategy {
            Strategy::StatefulSet(policy) => self.scale_stateful_set(controller, policy),
            Strategy::DaemonSet { .. } => {
                let has_same_rules = !controller.is_new
                    && controller.spec.template.rules == controller.current.spec.template.rules;
                let all_nodes = self.index.get_nodes().get_all().clone();
                self.scale_daemon_set(
                    controller,
                    if has_same_rules {
                        changed_nodes
                    } else {
                        &all_nodes
                    },
                );
            }
            Strategy::Job(policy) if policy.is_suspended => self.scale_replica_set(controller, 0),
            Strategy::Deployment {
                is_paused: true, ..
            } if controller.is_new => {}
            // The old ReplicaSet is scaled before a rollout only if it is active (`isScalingEvent`
            // upstream), and `Recreate` deletes its pods anyway.
            Strategy::Deployment { rolling_update, .. }
                if is_rolling_out && (rolling_update.is_none() || !has_pods) => {}
            Strategy::Job(_) if controller.spec.kind == Kind::CronJob => {
                self.create_replicas(
                    controller,
                    &controller.current.build_pod(""),
                    controller.replicas,
                );
            }
            Strategy::Deployment { .. } | Strategy::ReplicaSet | Strategy::Job(_) => {
                self.scale_replica_set(controller, controller.replicas)
            }
        }
    }

    /// Runs the rollouts one after another. A stalled one is retried while the others change something.
    fn update_workloads(&mut self, mut controllers: Vec<&Controller>) {
        loop {
            let (progress, controller_count) = (self.state.queue.progress, controllers.len());
            let stalled: Vec<_> = controllers
                .into_iter()
                .filter_map(|controller| Some((controller, self.update_workload(controller)?)))
                .collect();
            if controller_count <= 1 || self.state.queue.progress == progress {
                for (controller, old_pod) in stalled {
                    self.report_stalled_rollout(controller.workload, old_pod);
                }
                return;
            }
            controllers = stalled
                .into_iter()
                .map(|(controller, _)| controller)
                .collect();
        }
    }

    /// Returns an old pod that is left, if the rollout stalls.
    fn update_workload(&mut self, controller: &Controller) -> Option<PodId> {
        let strategy = &controller.spec.strategy;
        let updated = controller
            .updated
            .as_ref()
            .filter(|_| strategy.replaces_pods())?;
        match strategy {
            Strategy::Deployment { rolling_update, .. } => {
                self.update_deployment(controller, updated, *rolling_update)
            }
            Strategy::StatefulSet(policy) => self.update_stateful_set(controller, updated, policy),
            Strategy::DaemonSet { rolling_update } => {
                self.update_daemon_set(controller, updated, (*rolling_update)?)
            }
            Strategy::Job(_) | Strategy::ReplicaSet => None,
        }
    }

    /// Adds the pod, and queues it unless it is gated. `from` is the node of the pod that it replaces.
    fn create_pod(&mut self, pod: Pod, from: Option<Name>, pinned_node: Option<NodeId>) -> PodId {
        let status = pod.status;
        let named_node = pod
            .node
            .as_ref()
            .and_then(|name| self.index.get_nodes().find_id(name));
        let id = self.index.assume_new_pod(pod.into());
        if status != PodStatus::Gated {
            let is_crash_looping = status == PodStatus::CrashLooping;
            self.enqueue(QueuedPod {
                id,
                from,
                pinned_node: pinned_node.or(named_node),
                was_pending: false,
                is_crash_looping,
            });
        }
        id
    }

    fn generate_pod_name(&mut self, spec: &WorkloadSpec) -> String {
        self.state.name_sequence += 1;
        format!("{}-new-{}", spec.name, self.state.name_sequence)
    }

    /// Runs the scheduler. Returns whether it placed a pod.
    fn schedule_created_pods(&mut self) -> bool {
        let before = self.state.queue.progress.placement_count;
        self.run_scheduler();
        self.state.queue.progress.placement_count != before
    }

    /// Reports a rollout that stops with `old_pod` left, unless a pod that stays Pending already shows it.
    fn report_stalled_rollout(&mut self, workload: WorkloadId, old_pod: PodId) {
        let index = &*self.index;
        let is_stranded = |pod: PodId| {
            index.get_state(pod).node.is_none()
                && index.find_cluster_pod(pod).is_none()
                && index.get_pod(pod).status != PodStatus::Gated
        };
        if index.list_workload_pods(workload).any(is_stranded) {
            return;
        }
        let unready = index
            .list_workload_pods(workload)
            .filter(|pod| !index.get_state(*pod).is_ready);
        let awaited = unready.min_by_key(|pod| {
            (
                index.find_cluster_pod(*pod).is_some(),
                &index.get_pod(*pod).key,
            )
        });
        self.block_pod(old_pod, BlockCause::WaitsFor(awaited.unwrap_or(old_pod)));
    }
}
