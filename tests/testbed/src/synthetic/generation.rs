//! Turns the description of a synthetic cluster into Kubernetes objects.

use serde_json::{Value, json};

use super::{
    BATCH, BATCH_COUNT, POOL, Size, SyntheticCluster, Workload, WorkloadKind, ZONES, get_pool,
    get_zone_index, unused_fields,
};
use crate::{
    Build, ZONE, bind_claim, build_budget, build_claim, build_claim_template, build_csi_node,
    build_daemon_set, build_deployment, build_namespace, build_node, build_priority_class,
    build_stateful_set, build_storage_class,
};

const STORAGE_CLASS: &str = "ssd";
const ATTACH_LIMIT: u32 = 26;

impl SyntheticCluster {
    pub fn generate_namespaces(&self) -> impl Iterator<Item = Value> {
        let count = self
            .workloads
            .iter()
            .map(|workload| workload.namespace + 1)
            .max()
            .unwrap_or(0);
        (0..count).map(|index| {
            let name = self.get_namespace_name(index);
            build_namespace(&name)
                .labels(&[("kubernetes.io/metadata.name", &name), ("team", &name)])
        })
    }

    pub fn generate_nodes(&self, size: Size) -> impl Iterator<Item = Value> {
        (0..self.nodes).map(move |index| self.generate_node(index, size))
    }

    /// Adds the workload objects and the storage, without which a simulation's result is unknown.
    pub fn with_optional_kinds(self) -> Self {
        Self {
            has_optional_kinds: true,
            ..self
        }
    }

    /// The bound pods.
    pub fn generate_pods(&self, size: Size) -> impl Iterator<Item = Value> {
        let workloads = self.workloads.iter().enumerate();
        workloads.flat_map(move |(index, workload)| {
            (0..workload.nodes.len()).map(move |replica| self.generate_pod(index, replica, size))
        })
    }

    /// Every object, with each kind contiguous and before the kinds that refer to it.
    pub fn generate_objects(&self, size: Size) -> impl Iterator<Item = Value> {
        let list_workloads = move |kind| {
            let workloads = self.workloads.iter().enumerate();
            workloads.filter(move |(_, workload)| self.has_optional_kinds && workload.kind == kind)
        };
        let mut priorities: Vec<_> = self
            .workloads
            .iter()
            .map(|workload| workload.priority)
            .filter(|priority| *priority != 0)
            .collect();
        priorities.sort_unstable();
        priorities.dedup();
        let priority_classes = priorities
            .into_iter()
            .map(|priority| build_priority_class(&get_priority_class_name(priority), priority));
        let storage_class = self
            .has_optional_kinds
            .then(|| build_storage_class(STORAGE_CLASS));
        let csi_nodes = (0..self.nodes)
            .filter(|_| self.has_optional_kinds)
            .map(|node| build_csi_node(&self.get_node_name(node), ATTACH_LIMIT));
        let storage = [0, 1].into_iter().flat_map(move |position| {
            list_workloads(WorkloadKind::StatefulSet).flat_map(move |(index, workload)| {
                (0..workload.nodes.len()).map(move |replica| {
                    self.generate_volume_and_claim(index, replica)[position].take()
                })
            })
        });
        let budgets = self
            .workloads
            .iter()
            .enumerate()
            .filter_map(|(index, workload)| {
                let namespace = self.get_namespace_name(workload.namespace);
                Some(build_budget(
                    &namespace,
                    &self.get_workload_name(index),
                    "maxUnavailable",
                    workload.max_unavailable?,
                ))
            });
        let kinds = [
            WorkloadKind::Deployment,
            WorkloadKind::StatefulSet,
            WorkloadKind::DaemonSet,
        ];
        let workloads = kinds
            .into_iter()
            .flat_map(list_workloads)
            .map(move |(index, _)| self.generate_workload(index, size));
        let pending_pods = self
            .workloads
            .iter()
            .enumerate()
            .flat_map(move |(index, workload)| {
                (workload.nodes.len()..workload.count_replicas())
                    .map(move |replica| self.generate_pod(index, replica, size))
            });
        (self.generate_namespaces().chain(self.generate_nodes(size)))
            .chain(priority_classes)
            .chain(storage_class)
            .chain(csi_nodes)
            .chain(storage)
            .chain(budgets)
            .chain(workloads)
            .chain(self.generate_pods(size))
            .chain(pending_pods)
    }

    pub(super) fn generate_node(&self, index: usize, size: Size) -> Value {
        let node = build_node(&self.get_node_name(index)).labels(&[
            (ZONE, ZONES[get_zone_index(index)]),
            (POOL, get_pool(index)),
            (BATCH, &(index * BATCH_COUNT / self.nodes).to_string()),
            ("topology.kubernetes.io/region", "eu-west-1"),
            ("node.kubernetes.io/instance-type", "m7i.4xlarge"),
            ("kubernetes.io/arch", "amd64"),
            ("kubernetes.io/os", "linux"),
        ]);
        let node = match self.allocatable_milli_cpu.get(index) {
            Some(milli_cpu) => {
                let resources = json!({"cpu": format!("{milli_cpu}m"), "memory": "64Gi", "pods": "110", "ephemeral-storage": "100Gi"});
                node.with(
                    &["status"],
                    json!({"capacity": resources, "allocatable": resources}),
                )
            }
            None => node,
        };
        if size == Size::Full {
            unused_fields::fill_node(node)
        } else {
            node
        }
    }

    /// What the pods of a workload share.
    fn generate_template(&self, index: usize, size: Size) -> Value {
        let (workload, app) = (&self.workloads[index], self.get_workload_name(index));
        let mut container = json!({"name": "app", "image": "app"});
        if workload.milli_cpu > 0 {
            container["resources"] = json!({"requests": {"cpu": format!("{}m", workload.milli_cpu), "memory": format!("{}Mi", workload.milli_cpu * 3)}});
        }
        let mut template = json!({"metadata": {"labels": workload.labels}, "spec": workload.rules})
            .labels(&[("app", &app), ("app.kubernetes.io/managed-by", "Helm")])
            .with(&["spec", "containers"], json!([container]));
        if workload.priority != 0 {
            template["spec"]["priorityClassName"] =
                get_priority_class_name(workload.priority).into();
        }
        if size == Size::Full {
            unused_fields::fill_template(template, &app)
        } else {
            template
        }
    }

    fn generate_workload(&self, index: usize, size: Size) -> Value {
        let (workload, name, template) = (
            &self.workloads[index],
            self.get_workload_name(index),
            self.generate_template(index, size),
        );
        let (namespace, replicas) = (
            self.get_namespace_name(workload.namespace),
            workload.count_replicas() as u32,
        );
        let object = match workload.kind {
            WorkloadKind::Deployment => build_deployment(&namespace, &name, replicas, template),
            WorkloadKind::DaemonSet => build_daemon_set(&namespace, &name, template),
            WorkloadKind::StatefulSet => build_stateful_set(&namespace, &name, replicas, template)
                .with(
                    &["spec", "volumeClaimTemplates"],
                    json!([build_claim_template("data", STORAGE_CLASS)]),
                ),
        };
        if size == Size::Full {
            unused_fields::fill_workload(object)
        } else {
            object
        }
    }

    fn generate_volume_and_claim(&self, index: usize, replica: usize) -> [Value; 2] {
        let pod = self.get_pod_name(index, replica);
        let zone = ZONES[get_zone_index(self.workloads[index].nodes[replica])];
        bind_claim(
            build_claim(&pod.namespace, &format!("data-{}", pod.pod), STORAGE_CLASS),
            Some((ZONE, zone)),
        )
    }

    /// A replica beyond the workload's nodes is Pending.
    fn generate_pod(&self, index: usize, replica: usize, size: Size) -> Value {
        let (workload, app) = (&self.workloads[index], self.get_workload_name(index));
        let (hash, name) = (self.compute_hash(index), self.get_pod_name(index, replica));
        let (kind, owner, revision_key) = match workload.kind {
            WorkloadKind::Deployment => {
                ("ReplicaSet", format!("{app}-{hash}"), "pod-template-hash")
            }
            WorkloadKind::StatefulSet => ("StatefulSet", app.clone(), "controller-revision-hash"),
            WorkloadKind::DaemonSet => ("DaemonSet", app.clone(), "controller-revision-hash"),
        };
        let build_uid = |number: usize| format!("{}-{number:04x}-4000-8000-00{hash}", &hash[..8]);
        let owner = json!({"apiVersion": "apps/v1", "kind": kind, "name": owner, "uid": build_uid(0xffff), "controller": true});
        let mut pod = (self
            .generate_template(index, size)
            .labels(&[(revision_key, &hash)]))
        .with(&["apiVersion"], "v1")
        .with(&["kind"], "Pod")
        .with(&["metadata", "namespace"], name.namespace)
        .with(&["metadata", "name"], &*name.pod)
        .with(&["metadata", "uid"], build_uid(replica))
        .with(&["metadata", "creationTimestamp"], unused_fields::TIME)
        .with(&["metadata", "ownerReferences"], [owner])
        .with(&["spec", "priority"], workload.priority);
        for toleration in unused_fields::build_default_tolerations() {
            pod = pod.with_item(&["spec", "tolerations"], toleration);
        }
        let Some(node) = workload
            .nodes
            .get(replica)
            .map(|node| self.get_node_name(*node))
        else {
            let unschedulable =
                json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable"});
            return pod
                .phase("Pending")
                .with(&["status", "conditions"], [unschedulable]);
        };
        let pod = add_identity(pod, workload, &name.pod, &node)
            .with(&["spec", "nodeName"], node)
            .phase("Running");
        if size == Size::Full {
            unused_fields::fill_pod(pod)
        } else {
            pod
        }
    }
}

/// Adds what a StatefulSet or a DaemonSet gives to one pod alone.
fn add_identity(pod: Value, workload: &Workload, name: &str, node: &str) -> Value {
    match workload.kind {
        WorkloadKind::Deployment => pod,
        WorkloadKind::StatefulSet => {
            let volume = json!({"name": "data", "persistentVolumeClaim": {"claimName": format!("data-{name}")}});
            pod.labels(&[("statefulset.kubernetes.io/pod-name", name)])
                .with(&["spec", "volumes"], [volume])
        }
        WorkloadKind::DaemonSet => {
            let own_node = json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]});
            let path = [
                "spec",
                "affinity",
                "nodeAffinity",
                "requiredDuringSchedulingIgnoredDuringExecution",
                "nodeSelectorTerms",
            ];
            pod.with_item(&path, own_node)
        }
    }
}

fn get_priority_class_name(priority: i32) -> String {
    format!("priority-{priority}")
}
