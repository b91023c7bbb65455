//! Small random clusters, and random changes to them. A seed determines both.

mod changes;
mod requests;
mod rules;
mod storage;
mod workloads;

use std::collections::BTreeMap;
use std::ops::Range;

pub use changes::ObjectChange;
use changes::get_workload_kind;
use rules::{
    LabelSpace, NAMESPACE_LABELS, NAMESPACES, NODE_LABELS, NODES, POD_LABELS, RuleGenerator,
};
use serde_json::{Value, json};
use storage::{CLAIMS, STORAGE_CLASSES};
pub use workloads::generate_workload_cluster;

use crate::{Build, HOSTNAME, Inspect, UNREACHABLE_TAINT, build_priority_class};

const CREATION_TIME: &str = "2026-01-01T00:00:00Z";
const CREATION_MINUTE: u32 = 29_453_760;
const HASHES: [&str; 2] = ["h1", "h2"];
const PRIORITY_CLASSES: [(&str, i32, &str); 3] = [
    ("low", -10, "PreemptLowerPriority"),
    ("high", 100, "PreemptLowerPriority"),
    ("high-non-preempting", 100, "Never"),
];

#[derive(Clone, Copy, PartialEq)]
pub enum InputMode {
    /// Whatever a file or a watch can hold.
    Unrestricted,
    /// Placement rules only, in objects that an API server accepts: every namespace exists, every
    /// operator is known, and there are no cordons or transient taints.
    Schedulable,
    /// Objects that an API server accepts, with input for every filter and with priorities.
    /// No pod is terminating and no result is unknown. Pending pods name another scheduler, so that
    /// kube-scheduler leaves them unbound.
    AllFilters,
}

pub struct RandomCluster {
    generator: RuleGenerator,
    /// What replicas share: everything but their name, node and claims.
    templates: Vec<Value>,
    /// A name that is generated again recreates its pod.
    pod_name_count: usize,
    /// The probability of each placement rule.
    rule_percent: u32,
    /// The probability of each request, port and volume.
    filter_percent: u32,
    objects: BTreeMap<String, Value>,
}

impl RandomCluster {
    pub fn new(seed: u64, mode: InputMode) -> Self {
        let mut generator = RuleGenerator::new(seed, mode);
        let (rule_percents, filter_percents) = match mode {
            InputMode::Unrestricted => ([15, 25, 40], [0, 15, 35]),
            InputMode::Schedulable => ([15, 25, 40], [0; 3]),
            InputMode::AllFilters => ([5, 12, 25], [15, 25, 35]),
        };
        let mut cluster = Self {
            templates: vec![],
            pod_name_count: generator.pick(&[4, 8, 8, 12, 12, 24]),
            rule_percent: generator.pick(&rule_percents),
            filter_percent: generator.pick(&filter_percents),
            objects: BTreeMap::new(),
            generator,
        };
        for _ in 0..cluster.generator.rng.usize(2..7) {
            let template = cluster.generate_template();
            cluster.templates.push(template);
        }
        cluster.add_namespaces_and_nodes();
        for _ in 0..cluster.pod_name_count * 3 / 2 {
            let pod = cluster.generate_pod();
            cluster.insert_object(pod);
        }
        cluster.add_workloads();
        if cluster.filter_percent > 0 {
            cluster.add_storage();
        }
        if mode == InputMode::AllFilters {
            for (name, value, policy) in PRIORITY_CLASSES {
                cluster.insert_object(
                    build_priority_class(name, value).with(&["preemptionPolicy"], policy),
                );
            }
        }
        cluster
    }

    /// Sorted by kind, namespace and name.
    pub fn objects(&self) -> impl Iterator<Item = &Value> {
        self.objects.values()
    }

    fn insert_object(&mut self, object: Value) {
        self.objects.insert(get_key(&object), object);
    }

    fn list_kind(&self, kind: &str) -> Vec<Value> {
        self.objects()
            .filter(|it| it["kind"] == kind)
            .cloned()
            .collect()
    }

    fn has_all_filters(&self) -> bool {
        self.generator.mode == InputMode::AllFilters
    }

    fn add_namespaces_and_nodes(&mut self) {
        for name in NAMESPACES {
            if !self.generator.sample_edge_case(10) {
                let namespace = self.generate_namespace(name);
                self.insert_object(namespace);
            }
        }
        for name in NODES {
            if name == NODES[0] || self.generator.sample_percent(75) {
                let node = self.generate_node(name);
                self.insert_object(node);
            }
        }
    }

    fn add_workloads(&mut self) {
        for template in self.templates.clone() {
            let Some(kind) = get_workload_kind(&template) else {
                continue;
            };
            if self.generator.sample_edge_case(60)
                || self.has_all_filters() && kind == "StatefulSet"
            {
                let workload = self.generate_workload(kind, &template);
                self.insert_object(workload);
            }
        }
    }

    fn add_storage(&mut self) {
        let mut objects = vec![self.generator.generate_csi_driver()];
        objects.extend(STORAGE_CLASSES.map(|name| self.generator.generate_storage_class(name)));
        for node in self.list_kind("Node") {
            if self.generator.sample_percent(60) {
                objects.push(self.generator.generate_csi_node(node.name()));
            }
        }
        for pod in self.list_kind("Pod") {
            for volume in pod["spec"]["volumes"].items() {
                match volume["persistentVolumeClaim"]["claimName"].as_str() {
                    Some(name) if CLAIMS.contains(&name) => objects.extend(
                        self.generator
                            .generate_volume_and_claim(pod.namespace(), name),
                    ),
                    Some(name) => {
                        objects.push(self.generator.generate_unbound_claim(pod.namespace(), name))
                    }
                    None => {}
                }
            }
        }
        for mut object in objects {
            if self.has_all_filters() && self.count_claim_users(&object) > 2 {
                // The scheduler assumes that a ReadWriteOncePod claim has at most one holder.
                object["spec"]["accessModes"] = json!(["ReadWriteOnce"]);
            }
            if !self.generator.sample_edge_case(8) {
                self.insert_object(object);
            }
        }
    }

    fn count_claim_users(&self, claim: &Value) -> usize {
        let is_user = |pod: &&Value| {
            let mut volumes = pod["spec"]["volumes"].items().iter();
            pod.namespace() == claim.namespace() && volumes.any(|it| it["name"] == claim.name())
        };
        self.objects().filter(is_user).count()
    }

    fn generate_metadata(&mut self, kind: &str) -> Value {
        let annotations = self
            .generator
            .sample_optional(6, RuleGenerator::generate_exemption);
        json!({"labels": self.generator.generate_labels(get_label_space(kind)), "annotations": annotations})
    }

    fn generate_namespace(&mut self, name: &str) -> Value {
        let mut metadata = self.generate_metadata("Namespace");
        metadata["name"] = json!(name);
        if !self.generator.sample_edge_case(30) {
            metadata["labels"]["kubernetes.io/metadata.name"] = json!(name);
        }
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
    }

    fn generate_node(&mut self, name: &str) -> Value {
        let mut metadata = self.generate_metadata("Node");
        let generator = &mut self.generator;
        metadata["name"] = json!(name);
        match generator.rng.u32(..20) {
            0 => {}
            1 => metadata["labels"][HOSTNAME] = json!(NODES[0]),
            _ => metadata["labels"][HOSTNAME] = json!(name),
        }
        let taints = generator.sample_optional(25, |generator| json!([generator.generate_taint()]));
        let is_cordoned = generator.mode != InputMode::Schedulable && generator.sample_percent(10);
        let spec = json!({"taints": taints, "unschedulable": is_cordoned});
        let mut node =
            json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "spec": spec});
        if self.filter_percent > 0 && !generator.sample_edge_case(15) {
            node["status"]["allocatable"] = generator.generate_allocatable();
        }
        node
    }

    fn generate_template(&mut self) -> Value {
        let mut metadata = self.generate_metadata("Pod");
        let mut spec = self.generate_pod_spec();
        let generator = &mut self.generator;
        metadata["namespace"] = json!(generator.pick(&["shop", "shop", "shop", "bank", "lab"]));
        metadata["creationTimestamp"] = json!(CREATION_TIME);

        // Two templates can be two revisions of one workload. "db" is a label value too.
        let prefix = generator.pick(&["db", "db", "my-queue"]);
        let hash = generator.pick(&HASHES);
        let (kind, name) = match generator.rng.u32(..18) {
            0 => {
                // The DaemonSet controller adds this toleration.
                spec = spec.with_item(
                    &["tolerations"],
                    json!({"key": UNREACHABLE_TAINT, "operator": "Exists", "effect": "NoExecute"}),
                );
                ("DaemonSet", prefix.to_owned())
            }
            1..=3 => {
                metadata["labels"]["controller-revision-hash"] = json!(hash);
                ("StatefulSet", prefix.to_owned())
            }
            4 => {
                let minute = generator.pick(&[7, CREATION_MINUTE - 1, CREATION_MINUTE]);
                ("Job", format!("{prefix}-{minute}"))
            }
            5 => ("ReplicaSet", format!("{prefix}-{hash}")),
            6 => {
                metadata["labels"]["rollouts-pod-template-hash"] = json!(hash);
                ("ReplicaSet", format!("{prefix}-{hash}"))
            }
            7 if generator.mode != InputMode::AllFilters => {
                metadata["annotations"]["kubernetes.io/config.mirror"] = json!("5d41402abc4b");
                ("Node", NODES[0].to_owned())
            }
            _ => {
                metadata["labels"]["pod-template-hash"] = json!(hash);
                ("ReplicaSet", format!("{prefix}-{hash}"))
            }
        };
        let is_controller = kind != "Node" && generator.sample_percent(90);
        metadata["ownerReferences"] = json!([{"apiVersion": "v1", "kind": kind, "name": name, "uid": name, "controller": is_controller}]);
        if kind != "StatefulSet" && generator.sample_edge_case(4) {
            spec["schedulerName"] = json!("fargate-scheduler");
        }
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
    }

    fn generate_pod_spec(&mut self) -> Value {
        let mut pod = json!({"spec": self.generator.generate_rules(self.rule_percent)});
        pod = self.generator.add_requests(pod, self.filter_percent);
        if self.generator.sample_edge_case(self.filter_percent / 3) {
            pod = pod.with_item(
                &["spec", "volumes"],
                self.generator.generate_ephemeral_volume(),
            );
        }
        if self.has_all_filters() && self.generator.sample_percent(50) {
            pod = pod.priority_class(self.generator.pick(&PRIORITY_CLASSES).0);
        }
        pod["spec"].take()
    }

    /// The workload of the pods of `pod_template`, with another template.
    fn generate_workload(&mut self, kind: &str, pod_template: &Value) -> Value {
        let owner_name = pod_template.controller().unwrap()["name"].as_str().unwrap();
        let name = match owner_name.rsplit_once('-') {
            Some((prefix, _)) if kind == "Deployment" => prefix,
            _ => owner_name,
        };
        let labels = self
            .generator
            .generate_labels(POD_LABELS)
            .with(&["workload"], name);
        let mut spec = json!({
            "selector": {"matchLabels": {"workload": name}},
            "template": {"metadata": {"labels": labels}, "spec": self.generate_pod_spec()},
        });
        let generator = &mut self.generator;
        let annotations = generator.sample_optional(25, RuleGenerator::generate_exemption);
        let metadata = json!({"namespace": pod_template.namespace(), "name": name, "annotations": annotations});
        let mut status = json!({});
        if kind == "StatefulSet" {
            // The reference does not model which rules of a replacement remain beside an unknown operator.
            spec = serde_json::from_str(&spec.to_string().replace(r#""Near""#, r#""In""#)).unwrap();
            spec["replicas"] = json!(self.pod_name_count);
            spec["podManagementPolicy"] = json!("Parallel");
            spec["updateStrategy"] = match generator.pick(&[None, Some(0), Some(3)]) {
                Some(partition) => {
                    json!({"type": "RollingUpdate", "rollingUpdate": {"partition": partition}})
                }
                None => json!({"type": "OnDelete"}),
            };
            status["updateRevision"] = json!(generator.pick(&HASHES));
        }
        let api_version = if kind == "Job" { "batch/v1" } else { "apps/v1" };
        json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec, "status": status})
    }

    fn generate_pod(&mut self) -> Value {
        let (mut nodes, has_all_filters) = (self.list_kind("Node"), self.has_all_filters());
        let mut pod = self.generator.pick(&self.templates);
        // A kubelet rejects a second pod with the same host port, and the scheduler relies on that.
        let has_ports = |pod: &Value| pod["spec"].to_string().contains("containerPort");
        if has_all_filters && has_ports(&pod) {
            for other in self.list_kind("Pod").iter().filter(|it| has_ports(it)) {
                nodes.retain(|node| other.node_name() != Some(node.name()));
            }
        }
        let generator = &mut self.generator;
        let ordinal = generator.rng.usize(..self.pod_name_count);
        let name = match pod.controller() {
            Some(owner) if owner["kind"] == "StatefulSet" => {
                format!("{}-{ordinal}", owner["name"].as_str().unwrap())
            }
            _ => format!("p{ordinal}"),
        };
        pod["metadata"]["name"] = json!(name);
        pod["metadata"]["uid"] = json!(format!("{:x}", generator.rng.u64(..)));
        // Preemption upstream compares claim names without their namespace, so it would delete
        // pods that use another namespace's claim.
        let may_have_claims = !has_all_filters || pod.namespace() == "shop";
        if generator.sample_percent(self.filter_percent) && may_have_claims {
            for claim in generator
                .rng
                .choose_multiple(CLAIMS, 2)
                .into_iter()
                .take(generator.pick(&[1, 1, 2]))
            {
                pod = pod.claim(claim);
            }
        }
        if generator.mode != InputMode::Schedulable
            && (nodes.is_empty() || generator.sample_percent(8))
        {
            return self.make_unbound(pod);
        }

        pod["spec"]["nodeName"] = match generator.rng.choice(&nodes) {
            Some(node) if has_all_filters || generator.sample_percent(90) => json!(node.name()),
            _ => json!(generator.pick(&NODES)),
        };
        let phase = match generator.rng.u32(..25) {
            0 if !has_all_filters => "Pending",
            1 => "Succeeded",
            2 => "Failed",
            _ => "Running",
        };
        pod = pod.phase(phase);
        if generator.sample_percent(self.filter_percent / 4) {
            pod = generator.add_resize(pod);
        }
        if !has_all_filters && generator.sample_percent(10) {
            pod["metadata"]["deletionTimestamp"] = json!(CREATION_TIME);
        }
        pod
    }

    fn make_unbound(&mut self, mut pod: Value) -> Value {
        if self.filter_percent > 0 && self.generator.sample_percent(50) {
            let claim = format!("unbound-{}", pod.name());
            pod = pod.claim(&claim);
        }
        if self.has_all_filters() {
            pod["spec"]["schedulerName"] = json!("other-scheduler");
        }
        if !self.generator.sample_edge_case(25) {
            pod["status"]["conditions"] =
                json!([{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]);
        }
        pod.phase("Pending")
    }
}

fn get_label_space(kind: &str) -> &'static LabelSpace {
    match kind {
        "Namespace" => NAMESPACE_LABELS,
        "Node" => NODE_LABELS,
        _ => POD_LABELS,
    }
}

fn get_key(object: &Value) -> String {
    format!(
        "{} {} {}",
        object["kind"],
        object.namespace(),
        object.name()
    )
}

/// The range in the environment variable `name`, such as `0..5000`, or else `default`.
pub fn read_seed_range(name: &str, default: Range<u64>) -> Range<u64> {
    let Ok(text) = std::env::var(name) else {
        return default;
    };
    text.split_once("..")
        .and_then(|(start, end)| Some(start.parse().ok()?..end.parse().ok()?))
        .unwrap_or_else(|| panic!("{name}={text} is not a range such as 0..5000"))
}
