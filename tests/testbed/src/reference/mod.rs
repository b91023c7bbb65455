//! A brute-force implementation of the audit and of the scheduler's filters, as a test oracle.
//!
//! It shares no code with the product and has no index: each query scans the whole cluster.

mod advisories;
mod feasibility;
mod hard;
mod ineffective;
mod objects;
mod replacement;
mod report;
mod resources;
mod selectors;
mod spread;
mod taints;
mod volumes;

use std::collections::{BTreeMap, BTreeSet};

use feasibility::Mode;
pub use feasibility::{Feasibility, Filter};
use objects::{
    Claim, CsiDriver, CsiNode, Namespace, Node, Pod, StorageClass, Volume, WorkloadObject,
    deserialize_object,
};
pub use report::{Check, Finding, PendingPod, PodName, Report, Severity, Summary, Workload};
use serde_json::Value;

use crate::Inspect;

const CRON_JOB_WINDOW_MINUTES: u64 = 7 * 24 * 60;

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub disabled: Vec<Check>,
    pub ignored_taints: Vec<String>,
    pub differences: Differences,
}

/// The three differences between kube-scheduler 1.34 and the audit's hard rules.
#[derive(Clone, Copy, Debug, Default)]
pub struct Differences {
    /// Feasibility always requires this.
    pub one_pod_meets_all_terms: bool,
    pub terminating_pods_count: bool,
    /// kubernetes#141526
    pub negative_namespace_selector_matches_all: bool,
}

impl Differences {
    pub const ALL: Self = Self {
        one_pod_meets_all_terms: true,
        terminating_pods_count: true,
        negative_namespace_selector_matches_all: true,
    };
}

#[derive(Clone, Default)]
pub struct Cluster {
    namespaces: BTreeMap<String, Namespace>,
    nodes: BTreeMap<String, Node>,
    /// Bound or not, except Succeeded and Failed ones.
    pods: Vec<Pod>,
    workloads: Vec<WorkloadObject>,
    claims: Vec<Claim>,
    volumes: BTreeMap<String, Volume>,
    storage_classes: BTreeMap<String, StorageClass>,
    csi_nodes: BTreeMap<String, CsiNode>,
    csi_drivers: BTreeMap<String, CsiDriver>,
    options: Options,
}

impl Cluster {
    pub fn new<'a>(objects: impl IntoIterator<Item = &'a Value>, options: Options) -> Self {
        let mut cluster = Self {
            options,
            ..Self::default()
        };
        objects.into_iter().for_each(|it| cluster.insert_object(it));
        let is_finished = |pod: &Pod| ["Succeeded", "Failed"].contains(&pod.status.phase.as_str());
        cluster.pods.retain(|pod| !is_finished(pod));
        cluster
    }

    fn insert_object(&mut self, object: &Value) {
        let name = object.name().to_owned();
        match object["kind"].as_str().unwrap_or_default() {
            "Namespace" => _ = self.namespaces.insert(name, deserialize_object(object)),
            "Node" => _ = self.nodes.insert(name, deserialize_object(object)),
            "Pod" => self.pods.push(deserialize_object(object)),
            "Deployment" | "StatefulSet" | "DaemonSet" | "Job" => {
                self.workloads.push(deserialize_object(object))
            }
            "PersistentVolumeClaim" => self.claims.push(deserialize_object(object)),
            "PersistentVolume" => _ = self.volumes.insert(name, deserialize_object(object)),
            "StorageClass" => {
                _ = self
                    .storage_classes
                    .insert(name, deserialize_object(object))
            }
            "CSINode" => _ = self.csi_nodes.insert(name, deserialize_object(object)),
            "CSIDriver" => _ = self.csi_drivers.insert(name, deserialize_object(object)),
            // No filter and no check reads these.
            "PodDisruptionBudget" | "PriorityClass" => {}
            kind => panic!("{name} has the unsupported kind {kind:?}"),
        }
    }

    pub fn compute_report(&self) -> Report {
        let mut report = Report::default();
        report.summary.nodes = self.nodes.len();
        for pod in &self.pods {
            if pod.is_unschedulable() {
                report.pending.insert(PendingPod {
                    name: pod.name(),
                    workload: pod.get_workload(),
                    fixed_by_new_node: self.is_fixed_by_new_node(pod),
                });
            }
            if pod.spec.node_name.is_empty() {
                continue;
            }
            report.summary.pods += 1;
            match self.nodes.get(&pod.spec.node_name) {
                _ if pod.is_terminating() => {}
                Some(node) if self.is_audited(pod) => self.audit_pod(pod, node, &mut report),
                _ => _ = report.unaudited.insert(pod.name()),
            }
        }
        report
    }

    pub fn list_audited_pods(&self) -> impl Iterator<Item = PodName> {
        self.list_bound_pods()
            .filter(|(pod, _)| self.is_audited(pod))
            .map(|(pod, _)| pod.name())
    }

    /// The result of the scheduler's filters on each node, for the replacement of the pod `name`.
    pub fn filter_nodes(&self, name: &PodName) -> BTreeMap<String, Feasibility> {
        let replacement = self.build_replacement(self.get_pod(name));
        let run_filters = |node| self.run_filters(&replacement, node, Mode::Now);
        let nodes = self.nodes.iter();
        nodes
            .map(|(name, node)| (name.clone(), run_filters(node)))
            .collect()
    }

    /// The nodes that are certainly feasible for the replacement of the pod `name`.
    pub fn list_feasible_nodes(&self, name: &PodName) -> BTreeSet<String> {
        let mut results = self.filter_nodes(name);
        results.retain(|_, result| *result == Feasibility::Feasible);
        results.into_keys().collect()
    }

    /// Whether the controller would replace the pod `name` from a newer template.
    pub fn has_newer_template(&self, name: &PodName) -> bool {
        self.find_updating_stateful_set(self.get_pod(name))
            .is_some()
    }

    /// Whether a hard rule holds on the pod's node, whatever its exemptions.
    pub fn rule_holds(&self, check: Check, name: &PodName) -> bool {
        let pod = self.get_pod(name);
        self.satisfies_rule(check, pod, &self.nodes[&pod.spec.node_name])
    }

    /// The pods that break this pod's required anti-affinity, as `namespace/name`.
    pub fn list_conflicting_pods(&self, name: &PodName) -> BTreeSet<String> {
        let pod = self.get_pod(name);
        self.list_conflicts(pod, &self.nodes[&pod.spec.node_name])
            .map(|other| other.name().to_string())
            .collect()
    }

    fn is_audited(&self, pod: &Pod) -> bool {
        !pod.is_terminating() && pod.is_readable() && !self.needs_missing_labels(pod)
    }

    fn audit_pod(&self, pod: &Pod, node: &Node, report: &mut Report) {
        let mut is_stranded = None;
        for check in Check::ALL {
            if self.options.disabled.contains(&check) || !self.has_finding(check, pod, node) {
                continue;
            }
            if self.is_exempt(check, pod, node) {
                report.summary.ignored += 1;
                continue;
            }
            match check.severity() {
                Severity::Violation => report.summary.violations += 1,
                Severity::Advisory => report.summary.advisories += 1,
            }
            report.findings.insert(Finding {
                name: pod.name(),
                check,
                severity: check.severity(),
                node: node.metadata.name.clone(),
                workload: pod.get_workload(),
                stranded: *is_stranded.get_or_insert_with(|| self.is_stranded(pod)),
            });
        }
    }

    fn is_exempt(&self, check: Check, pod: &Pod, node: &Node) -> bool {
        let namespace = self.namespaces.get(&pod.metadata.namespace);
        [&pod.metadata, &node.metadata]
            .into_iter()
            .chain(namespace.map(|namespace| &namespace.metadata))
            .chain(self.find_workload(pod).map(|workload| &workload.metadata))
            .filter_map(|metadata| metadata.annotations.get("misplaced/ignore"))
            .flat_map(|names| names.split(',').map(str::trim))
            .any(|name| name == "all" || name == check.name())
    }

    fn get_pod(&self, name: &PodName) -> &Pod {
        self.pods
            .iter()
            .find(|pod| pod.name() == *name)
            .unwrap_or_else(|| panic!("{name} does not exist or has finished"))
    }

    fn find_workload(&self, pod: &Pod) -> Option<&WorkloadObject> {
        let Workload { mut kind, mut name } = pod.get_workload();
        // CronJobs are not read. Their Jobs inherit the annotations of `jobTemplate`.
        if kind == "CronJob" {
            (kind, name) = ("Job".into(), pod.controller()?.name.clone());
        }
        self.workloads.iter().find(|workload| {
            let metadata = &workload.metadata;
            workload.kind == kind
                && metadata.name == name
                && metadata.namespace == pod.metadata.namespace
        })
    }

    /// The pods on known nodes.
    fn list_bound_pods(&self) -> impl Iterator<Item = (&Pod, &Node)> {
        self.pods
            .iter()
            .filter_map(|pod| Some((pod, self.nodes.get(&pod.spec.node_name)?)))
    }

    /// Compares names, so that a replacement excludes the pod that it replaces.
    fn list_other_pods<'a>(&'a self, pod: &'a Pod) -> impl Iterator<Item = (&'a Pod, &'a Node)> {
        self.list_bound_pods().filter(move |(other, _)| {
            other.metadata.name != pod.metadata.name
                || other.metadata.namespace != pod.metadata.namespace
        })
    }

    /// The other pods that the filters count, which excludes terminating ones.
    fn list_peers<'a>(&'a self, pod: &'a Pod) -> impl Iterator<Item = (&'a Pod, &'a Node)> {
        let counts_terminating = self.options.differences.terminating_pods_count;
        self.list_other_pods(pod)
            .filter(move |(other, _)| counts_terminating || !other.is_terminating())
    }

    fn list_peers_on_node<'a>(
        &'a self,
        pod: &'a Pod,
        node: &'a Node,
    ) -> impl Iterator<Item = &'a Pod> {
        self.list_peers(pod)
            .map(|(other, _)| other)
            .filter(|other| other.spec.node_name == node.metadata.name)
    }
}

impl Pod {
    fn name(&self) -> PodName {
        PodName {
            namespace: self.metadata.namespace.clone(),
            pod: self.metadata.name.clone(),
        }
    }

    /// The top-level controller, whose name does not change in a rollout.
    fn get_workload(&self) -> Workload {
        let build_workload = |kind: &str, name: &str| Workload {
            kind: kind.into(),
            name: name.into(),
        };
        let Some(owner) = self.controller() else {
            return build_workload("Pod", &self.metadata.name);
        };
        let Some((prefix, suffix)) = owner.name.rsplit_once('-') else {
            return build_workload(&owner.kind, &owner.name);
        };
        let is_label = |key| self.metadata.labels.get(key).is_some_and(|it| it == suffix);
        let creation_minute = self.metadata.creation_timestamp.as_second() / 60;
        let is_near_creation = suffix
            .parse()
            .is_ok_and(|minute: i64| minute.abs_diff(creation_minute) <= CRON_JOB_WINDOW_MINUTES);
        match owner.kind.as_str() {
            "ReplicaSet" if is_label("rollouts-pod-template-hash") => {
                build_workload("Rollout", prefix)
            }
            "ReplicaSet" if is_label("pod-template-hash") => build_workload("Deployment", prefix),
            "Job" if is_near_creation => build_workload("CronJob", prefix),
            kind => build_workload(kind, &owner.name),
        }
    }
}
