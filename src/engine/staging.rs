//! Applies a change to the index, and notes the pods whose own inputs it changes.

use std::sync::Arc;

use super::Engine;
use crate::{
    index::{Inputs, PodId},
    model::{Change, Diff, Kind, Namespace, Node, Object, Pod, PodKey, Workload, WorkloadSpec},
};

impl Engine {
    /// Indexes a change without evaluating it. Returns `None` if it changes no record.
    pub fn stage(&mut self, change: Change) -> Option<Diff> {
        let diff = match change {
            Change::Upsert(Object::Pod(pod)) => self.stage_pod(&pod.key.clone(), Some(pod)),
            Change::Delete(key) if key.kind == Kind::Pod => self.stage_pod(
                &PodKey {
                    namespace: key.namespace?,
                    name: key.name,
                },
                None,
            ),
            Change::Upsert(Object::Node(node)) => {
                self.stage_object(Object::Node(self.index.classify_taints(node)), true)
            }
            Change::Upsert(object) => self.stage_object(object, true),
            Change::Delete(key) => self.stage_object(self.index.find_object(&key)?, false),
        };
        diff.inspect(|diff| self.revision.count_change(diff))
    }

    fn stage_pod(&mut self, key: &PodKey, after: Option<Arc<Pod>>) -> Option<Diff> {
        let id = self.index.find_pod(key);
        let before = id.map(|id| self.index.get_pod(id).clone());
        if before == after {
            return None;
        }
        let mut result = None;
        if let (Some(id), Some(before)) = (id, &before) {
            if let Some(after) = &after
                && before.status != after.status
                && **after
                    == (Pod {
                        status: after.status,
                        ..Pod::clone(before)
                    })
            {
                self.index.update_pod_status(id, after.clone());
                return Some(Diff::Pod(Some(before.clone()), Some(after.clone())));
            }
            self.unsubscribe(id);
            self.staged_pods.remove(id);
            self.dependents.set_inputs(id, Inputs::empty());
            self.deferred
                .workloads
                .extend(self.index.find_pod_workload(id));
            result = self.results.remove(&id);
            self.index.remove_pod(id);
            let is_gone = after.as_ref().is_none_or(|after| {
                after.uid != before.uid || after.terminating || after.node.is_none()
            });
            if is_gone && before.node.is_some() {
                result = None;
                self.removed_pods.push(before.clone());
            }
        }
        if let Some(after) = &after {
            let id = self.index.add_pod(after.clone());
            self.staged_pods.insert(id);
            self.results.extend(result.map(|result| (id, result)));
        }
        Some(Diff::Pod(before, after))
    }

    /// Adds or replaces `object` if `is_present`, and removes it otherwise.
    fn stage_object(&mut self, object: Object, is_present: bool) -> Option<Diff> {
        let key = object.get_key();
        let before = self.index.find_object(&key);
        if is_present && before.as_ref() == Some(&object) {
            return None;
        }
        let diff = match (&object, before) {
            (Object::Node(node), before) => {
                let before = if let Some(Object::Node(before)) = before {
                    Some(before)
                } else {
                    None
                };
                self.restage_for_node(node, before, is_present)
            }
            (Object::Namespace(namespace), before) => {
                let before = if let Some(Object::Namespace(before)) = before {
                    Some(before)
                } else {
                    None
                };
                self.restage_for_namespace(namespace, before, is_present)
            }
            (Object::Workload(spec), before) => {
                let before = if let Some(Object::Workload(before)) = before {
                    Some(before)
                } else {
                    None
                };
                self.restage_for_workload(spec, before, is_present);
                Diff::Other(key.kind)
            }
            _ => Diff::Other(key.kind),
        };
        self.index.set_object(&object, is_present);
        Some(diff)
    }

    fn restage_for_node(
        &mut self,
        node: &Arc<Node>,
        before: Option<Arc<Node>>,
        is_present: bool,
    ) -> Diff {
        let after = is_present.then(|| node.clone());
        if self
            .index
            .is_node_change_read(before.as_deref(), after.as_deref())
        {
            self.restage(self.index.list_pods_bound_to(&node.name).collect());
        }
        if let Some(id) = self
            .index
            .get_nodes()
            .find_id(&node.name)
            .filter(|_| !is_present)
        {
            self.dependents.forget_node(id);
        }
        Diff::Node(before, after)
    }

    fn restage_for_namespace(
        &mut self,
        namespace: &Arc<Namespace>,
        before: Option<Arc<Namespace>>,
        is_present: bool,
    ) -> Diff {
        let after = is_present.then(|| namespace.clone());
        let [ignored_before, ignored_after] = [&before, &after].map(|namespace| {
            namespace
                .as_ref()
                .map(|one| one.ignored)
                .unwrap_or_default()
        });
        if ignored_before != ignored_after
            || self
                .index
                .is_namespace_change_read(before.as_deref(), after.as_deref())
        {
            self.restage(self.index.list_namespace_pods(&namespace.name).collect());
        }
        Diff::Namespace(before, after)
    }

    fn restage_for_workload(
        &mut self,
        spec: &Arc<WorkloadSpec>,
        before: Option<Arc<WorkloadSpec>>,
        is_present: bool,
    ) {
        let after = is_present.then_some(spec);
        let [ignored_before, ignored_after] =
            [before.as_ref(), after].map(|spec| spec.map(|one| one.ignored).unwrap_or_default());
        // Only a StatefulSet replaces a pod from its template.
        if ignored_before == ignored_after && spec.kind != Kind::StatefulSet {
            return;
        }
        let pods = if spec.kind == Kind::Job {
            // A CronJob's pods are listed under the CronJob.
            let job: Workload = spec.get_workload();
            let is_owned = |pod: &PodId| {
                self.index
                    .get_pod(*pod)
                    .controller
                    .as_ref()
                    .is_some_and(|controller| controller.owner == job)
            };
            self.index
                .list_namespace_pods(&spec.namespace)
                .filter(is_owned)
                .collect()
        } else {
            let workload = self.index.find_workload(&spec.get_workload_key());
            workload
                .into_iter()
                .flat_map(|workload| self.index.list_workload_pods(workload))
                .collect()
        };
        self.restage(pods);
    }

    fn restage(&mut self, pods: Vec<PodId>) {
        for id in pods {
            self.unsubscribe(id);
            self.staged_pods.insert(id);
        }
    }

    fn unsubscribe(&mut self, id: PodId) {
        if !self.staged_pods.contains(id) {
            self.subscriptions.unsubscribe(&self.index.get_context(id));
        }
    }
}
