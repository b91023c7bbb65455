//! Large clusters for the benchmark: validly scheduled, except for a known set of findings.

mod generation;
mod mixed;
mod unused_fields;
mod wide_cases;
mod worst_cases;

use std::collections::BTreeSet;
use std::io::{self, Write};

pub use mixed::{SIMULATION_CASES, SimulationCase};
use serde_json::{Value, json};
pub use worst_cases::{WORST_CASES, WorstCase, build_all_violators_stranded};

use crate::reference::{Check, PodName, Report};
use crate::{Build, ZONE};

const ZONES: [&str; 3] = ["zone-a", "zone-b", "zone-c"];
const POOLS: [&str; 4] = ["general", "memory", "compute", "batch"];
pub const POOL: &str = "example.com/pool";
/// A node label that divides the nodes into `BATCH_COUNT` equal ranges. No rule reads it.
pub const BATCH: &str = "example.com/batch";
const BATCH_COUNT: usize = 5;
/// The `what-if` arguments that correspond to [`SyntheticCluster::generate_renamed_zone_nodes`].
pub const RENAME_ZONE: [&str; 5] = [
    "label",
    "nodes",
    "-l",
    "topology.kubernetes.io/zone=zone-a",
    "topology.kubernetes.io/zone=zone-d",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Size {
    /// Only the fields that checks read.
    Minimal,
    /// With managedFields, environment and status: about 5 KB a pod.
    Full,
}

/// A finding that the generator seeded.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ExpectedFinding {
    pub name: PodName,
    pub check: Check,
    pub node: String,
    pub stranded: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum WorkloadKind {
    Deployment,
    /// Each pod has a volume in its zone.
    StatefulSet,
    DaemonSet,
}

struct Workload {
    namespace: usize,
    /// Besides `app`, which is the workload's name.
    labels: Value,
    /// The placement rules of the pod spec.
    rules: Value,
    kind: WorkloadKind,
    /// The node of each bound replica.
    nodes: Vec<usize>,
    pending_count: usize,
    /// Each pod's request, with 3 MiB of memory for each millicore.
    milli_cpu: u32,
    priority: i32,
    /// The limit of its PodDisruptionBudget, if it has one.
    max_unavailable: Option<u32>,
}

/// The description of a cluster. Objects are generated lazily, so the description is small.
pub struct SyntheticCluster {
    /// Part of every name, so that clusters of different seeds share no name.
    seed: u64,
    nodes: usize,
    /// By node. Empty if nodes have no limit.
    allocatable_milli_cpu: Vec<u32>,
    /// It has workload objects and storage objects.
    has_optional_kinds: bool,
    workloads: Vec<Workload>,
    expected_findings: BTreeSet<ExpectedFinding>,
}

fn get_zone_index(node: usize) -> usize {
    node % ZONES.len()
}

fn get_pool(node: usize) -> &'static str {
    POOLS[node / ZONES.len() % POOLS.len()]
}

impl Workload {
    fn new(namespace: usize, rules: Value, nodes: impl IntoIterator<Item = usize>) -> Self {
        Self {
            namespace,
            labels: json!({}),
            rules,
            kind: WorkloadKind::Deployment,
            nodes: nodes.into_iter().collect(),
            pending_count: 0,
            milli_cpu: 0,
            priority: 0,
            max_unavailable: None,
        }
    }

    fn count_replicas(&self) -> usize {
        self.nodes.len() + self.pending_count
    }
}

impl SyntheticCluster {
    fn new(seed: u64, nodes: usize) -> Self {
        Self {
            seed,
            nodes,
            allocatable_milli_cpu: vec![],
            has_optional_kinds: false,
            workloads: vec![],
            expected_findings: BTreeSet::new(),
        }
    }

    pub fn count_nodes(&self) -> usize {
        self.nodes
    }

    /// The number of bound pods.
    pub fn count_pods(&self) -> usize {
        self.workloads
            .iter()
            .map(|workload| workload.nodes.len())
            .sum()
    }

    pub fn get_expected_findings(&self) -> &BTreeSet<ExpectedFinding> {
        &self.expected_findings
    }

    /// Panics unless every pod was audited and `report` has exactly the expected findings.
    #[track_caller]
    pub fn assert_report_matches(&self, report: &Report) {
        let found: BTreeSet<ExpectedFinding> = (report.findings.iter().cloned())
            .map(|it| ExpectedFinding {
                name: it.name,
                check: it.check,
                node: it.node,
                stranded: it.stranded,
            })
            .collect();
        let unexpected: Vec<_> = found.difference(&self.expected_findings).take(5).collect();
        let missing: Vec<_> = self.expected_findings.difference(&found).take(5).collect();
        assert!(
            found == self.expected_findings,
            "unexpected {unexpected:#?}\nmissing {missing:#?}"
        );
        assert_eq!(report.unaudited, BTreeSet::new());
        assert_eq!(
            (report.summary.pods, report.summary.nodes),
            (self.count_pods(), self.nodes)
        );
    }

    /// The namespace and name of the first workload. In a mixed cluster, it is a Deployment of three
    /// replicas with zone spread and preferred anti-affinity.
    pub fn get_first_workload(&self) -> (String, String) {
        (
            self.get_namespace_name(self.workloads[0].namespace),
            self.get_workload_name(0),
        )
    }

    /// A third of the nodes, with their zone under a new name. Applying all of them changes no finding.
    pub fn generate_renamed_zone_nodes(&self) -> impl Iterator<Item = Value> {
        self.generate_nodes(Size::Minimal)
            .step_by(ZONES.len())
            .map(|node| node.labels(&[(ZONE, "zone-d")]))
    }

    /// Nodes, each with a value of its [`POOL`] label that changes how many pods break their node affinity.
    pub fn generate_pool_changes(&self) -> impl Iterator<Item = (Value, String)> {
        let required_pool = "/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution\
                      /nodeSelectorTerms/0/matchExpressions/0/values/0";
        self.workloads.iter().filter_map(move |workload| {
            let required_pool = workload.rules.pointer(required_pool)?.as_str()?;
            let node = *workload.nodes.last()?;
            let pool = if required_pool == get_pool(node) {
                "retired"
            } else {
                required_pool
            };
            Some((self.generate_node(node, Size::Minimal), pool.to_owned()))
        })
    }

    /// Writes a List as compact JSON, one item to a line, with `kind` last as kubectl has it.
    pub fn write_json(&self, size: Size, mut file: impl Write) -> io::Result<()> {
        write!(file, r#"{{"apiVersion":"v1","items":["#)?;
        for (index, object) in self.generate_objects(size).enumerate() {
            file.write_all(if index == 0 { b"\n" } else { b",\n" })?;
            serde_json::to_writer(&mut file, &object)?;
        }
        writeln!(file, "\n],\"kind\":\"List\"}}")?;
        file.flush()
    }

    /// Writes a List as one YAML document, as kubectl does.
    pub fn write_yaml(&self, size: Size, mut file: impl Write) -> io::Result<()> {
        writeln!(file, "apiVersion: v1\nitems:")?;
        for object in self.generate_objects(size) {
            file.write_all(
                serde_saphyr::to_string(&[object])
                    .map_err(io::Error::other)?
                    .as_bytes(),
            )?;
        }
        writeln!(file, "kind: List")?;
        file.flush()
    }

    /// Adds a workload whose replicas at the indexes `violators` have a finding of `check`.
    fn add_workload_with_findings(
        &mut self,
        workload: Workload,
        check: Check,
        violators: &[usize],
        stranded: bool,
    ) {
        self.workloads.push(workload);
        let index = self.workloads.len() - 1;
        for &replica in violators {
            let node = self.get_node_name(self.workloads[index].nodes[replica]);
            self.expected_findings.insert(ExpectedFinding {
                name: self.get_pod_name(index, replica),
                check,
                node,
                stranded,
            });
        }
    }

    fn get_namespace_name(&self, index: usize) -> String {
        format!("team-{}-{index:04}", self.seed)
    }

    fn get_node_name(&self, index: usize) -> String {
        format!("worker-{}-{index:05}.eu-west-1.compute.internal", self.seed)
    }

    fn get_workload_name(&self, index: usize) -> String {
        format!("service-{}-{index:05}", self.seed)
    }

    /// The name that the workload added next will have.
    fn get_next_workload_name(&self) -> String {
        self.get_workload_name(self.workloads.len())
    }

    fn compute_hash(&self, workload: usize) -> String {
        format!(
            "{:010x}",
            fastrand::Rng::with_seed(self.seed << 32 | workload as u64).u64(..1 << 40)
        )
    }

    fn get_pod_name(&self, workload: usize, replica: usize) -> PodName {
        let name = self.get_workload_name(workload);
        PodName {
            namespace: self.get_namespace_name(self.workloads[workload].namespace),
            pod: match self.workloads[workload].kind {
                WorkloadKind::StatefulSet => format!("{name}-{replica}"),
                _ => format!("{name}-{}-{replica:05x}", self.compute_hash(workload)),
            },
        }
    }
}

/// The rules that `build` gives to a pod, as a pod spec with nothing else in it.
fn build_rules(build: impl FnOnce(Value) -> Value) -> Value {
    build(json!({"spec": {}}))["spec"].take()
}

fn build_preferred_anti_affinity(term: Value) -> Value {
    let preferred = [json!({"weight": 100, "podAffinityTerm": term})];
    json!({"affinity": {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}}})
}
