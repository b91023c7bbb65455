//! Random nodes and workloads without pods, for the real controllers and scheduler to fill.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::{
    Build, HOSTNAME, Inspect, ZONE, build_budget, build_claim_template, build_csi_node,
    build_daemon_set, build_deployment, build_namespace, build_node, build_pod,
    build_priority_class, build_stateful_set, build_storage_class, build_template, build_term,
};

const ZONES: [&str; 3] = ["a", "b", "c"];

/// Generates 3 to 7 nodes, and workloads that request 60 to 95% of their CPU.
pub fn generate_workload_cluster(seed: u64) -> Vec<Value> {
    let mut generator = Generator {
        rng: Rng::with_seed(seed),
        // Unique, so that no controller confuses it with the previous cluster's.
        namespace: format!("seed-{seed}"),
        objects: Vec::new(),
    };
    generator.objects.extend([
        build_namespace(&generator.namespace),
        build_storage_class("zonal"),
        build_priority_class("placeholder", -10),
        build_priority_class("critical", 1000),
    ]);
    let (node_count, allocatable_milli_cpu) = generator.add_nodes();
    let target_milli_cpu = allocatable_milli_cpu * generator.rng.u32(60..=95) / 100;
    let mut requested_milli_cpu = generator.add_daemon_set() * node_count;
    for index in 0.. {
        let remaining_milli_cpu = target_milli_cpu.saturating_sub(requested_milli_cpu);
        if remaining_milli_cpu < 250 {
            break;
        }
        requested_milli_cpu += generator.add_workload(index, remaining_milli_cpu);
    }
    generator.objects
}

struct Generator {
    rng: Rng,
    namespace: String,
    objects: Vec<Value>,
}

impl Generator {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    fn sample_percent(&mut self, percent: u32) -> bool {
        self.rng.u32(..100) < percent
    }

    /// Returns the node count and their total CPU in millicores.
    fn add_nodes(&mut self) -> (u32, u32) {
        let (node_count, zone_count) = (self.rng.u32(3..=7), self.rng.u32(2..=3));
        let mut milli_cpu = 0;
        for index in 0..node_count {
            let (name, cores) = (format!("n{index}"), self.pick(&[4, 4, 4, 6]));
            let pool = if index % 3 == 2 { "batch" } else { "general" };
            let mut node = build_node(&name)
                .labels(&[(ZONE, ZONES[(index % zone_count) as usize]), ("pool", pool)])
                .schedulable(&cores.to_string(), "16Gi");
            if index == 5 && self.sample_percent(50) {
                node = node.taint("dedicated", "NoSchedule");
            }
            let csi_node = build_csi_node(&name, self.pick(&[2, 8, 8]));
            self.objects.extend([node, csi_node]);
            milli_cpu += cores * 1000;
        }
        (node_count, milli_cpu)
    }

    /// Returns the CPU request of one pod in millicores.
    fn add_daemon_set(&mut self) -> u32 {
        let milli_cpu = self.pick(&[100, 100, 500]);
        let mut template = build_template("agent")
            .requests(&[("cpu", &format!("{milli_cpu}m"))])
            .priority_class("system-node-critical")
            .toleration("dedicated");
        if self.sample_percent(30) {
            template = template.host_port(9100);
        }
        let strategy = self.generate_rolling_update();
        let daemon_set = build_daemon_set(&self.namespace, "agent", template)
            .with(&["spec", "updateStrategy", "rollingUpdate"], strategy);
        self.objects.push(daemon_set);
        milli_cpu
    }

    /// Exactly one of the two is 0, which is valid for a DaemonSet too.
    fn generate_rolling_update(&mut self) -> Value {
        let amount = self.pick(&[json!(1), json!(2), json!("25%"), json!("100%")]);
        if self.rng.bool() {
            json!({"maxSurge": amount, "maxUnavailable": 0})
        } else {
            json!({"maxSurge": 0, "maxUnavailable": amount})
        }
    }

    /// Returns the CPU request of all its pods, which is at most `max_milli_cpu`.
    fn add_workload(&mut self, index: usize, max_milli_cpu: u32) -> u32 {
        let name = format!("w{index}");
        let milli_cpu = self
            .pick(&[250, 250, 500, 500, 500, 1000, 1000, 1500, 2000])
            .min(max_milli_cpu);
        let replicas = self
            .pick(&[1, 2, 2, 3, 3, 4, 5])
            .min(max_milli_cpu / milli_cpu);
        let memory = self.pick(&["256Mi", "1Gi", "1Gi", "3Gi"]);
        let template = self
            .generate_template(&name)
            .requests(&[("cpu", &format!("{milli_cpu}m")), ("memory", memory)]);
        let workload = match self.rng.u32(..100) {
            0 => {
                let pod =
                    build_pod(&self.namespace, &name, "").with(&["spec"], template["spec"].clone());
                self.objects.push(pod.labels(&[("app", &name)]));
                return milli_cpu;
            }
            1..25 => self.generate_stateful_set(&name, replicas, template),
            _ => self.generate_deployment(&name, replicas, template),
        };
        self.objects.push(workload);
        if self.sample_percent(if replicas > 1 { 40 } else { 10 }) {
            let (field, amount) = self.pick(&[
                ("maxUnavailable", json!(1)),
                ("maxUnavailable", json!(1)),
                ("maxUnavailable", json!("25%")),
                ("minAvailable", json!(1)),
                ("minAvailable", json!("50%")),
                ("minAvailable", json!(2)),
            ]);
            self.objects
                .push(build_budget(&self.namespace, &name, field, amount));
        }
        milli_cpu * replicas
    }

    fn generate_deployment(&mut self, name: &str, replicas: u32, template: Value) -> Value {
        let strategy = match self.rng.u32(..10) {
            0 => json!({"type": "Recreate"}),
            1..=4 => json!({"rollingUpdate": self.generate_rolling_update()}),
            5 => json!({"rollingUpdate": {"maxSurge": 1, "maxUnavailable": "50%"}}),
            _ => json!({}),
        };
        build_deployment(&self.namespace, name, replicas, template)
            .with(&["spec", "strategy"], strategy)
    }

    fn generate_stateful_set(&mut self, name: &str, replicas: u32, template: Value) -> Value {
        let policy = self.pick(&["OrderedReady", "Parallel"]);
        let strategy = match self.rng.u32(..8) {
            0 => json!({"type": "OnDelete"}),
            1 => json!({"type": "RollingUpdate", "rollingUpdate": {"partition": 1}}),
            _ => json!({}),
        };
        let claim_templates = self
            .sample_percent(70)
            .then(|| [build_claim_template("data", "zonal")]);
        build_stateful_set(&self.namespace, name, replicas, template)
            .with(&["spec", "podManagementPolicy"], policy)
            .with(&["spec", "updateStrategy"], strategy)
            .with(&["spec", "volumeClaimTemplates"], claim_templates)
    }

    fn generate_template(&mut self, app: &str) -> Value {
        let select_self = |key| build_term(&[("app", app)], key);
        let mut template = build_template(app).evicted_immediately();
        template = match self.rng.u32(..30) {
            0..3 => template.anti_affinity(select_self(HOSTNAME)),
            3..7 => template.preferred_anti_affinity(select_self(HOSTNAME), 100),
            7 | 8 => template.spread(select_self(ZONE), 1),
            9 => template.spread(select_self(HOSTNAME), self.pick(&[1, 2])),
            10 => {
                let term = select_self(ZONE)
                    .with(&["nodeTaintsPolicy"], "Honor")
                    .with(&["matchLabelKeys"], ["pod-template-hash"]);
                template.spread(term, 1)
            }
            11 | 12 => template.preferred_spread(select_self(ZONE), 1),
            13 | 14 => template.node_selector(&[("pool", "general")]),
            15 => template.host_port(8080),
            16 => {
                let target = self.objects.iter().rfind(|it| it["kind"] == "Deployment");
                template.affinity(build_term(
                    &[("app", target.map_or(app, Inspect::name))],
                    ZONE,
                ))
            }
            17 | 18 => template.toleration("dedicated"),
            _ => template,
        };
        match self.rng.u32(..10) {
            0 | 1 => template.priority_class("placeholder"),
            2 => template.priority_class("critical"),
            _ => template,
        }
    }
}
