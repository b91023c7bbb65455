//! Builds hours of series for some replicas, and expectations about them, for `promtool test rules`.

use std::collections::BTreeMap;
use std::fs;
use std::ops::{Range, RangeInclusive};

use serde_json::{Value, json};
use testbed::{CommandOutput, find_program};

/// The pods of one Deployment that have one finding. Each is on the node `n1`.
#[derive(Clone, Copy)]
pub struct Finding {
    pub namespace: &'static str,
    pub workload: &'static str,
    pub check: &'static str,
    pub severity: &'static str,
    pub pods: u32,
    pub stranded: bool,
}

pub const WEB: Finding = Finding {
    namespace: "shop",
    workload: "web",
    check: "PodAntiAffinity",
    severity: "violation",
    pods: 2,
    stranded: false,
};
pub const TRAIN: Finding = Finding {
    namespace: "ml",
    workload: "train",
    check: "NodeSelector",
    pods: 1,
    stranded: true,
    ..WEB
};
pub const CACHE: Finding = Finding {
    workload: "cache",
    check: "SingleDomain",
    severity: "advisory",
    ..WEB
};
pub const SKEWED: Finding = Finding {
    workload: "api",
    check: "TopologySpread",
    severity: "advisory",
    ..WEB
};

/// The series of one scrape target, with one sample a minute. After its last phase it is absent.
#[derive(Default)]
pub struct Replica {
    target: String,
    minute: usize,
    series: BTreeMap<String, BTreeMap<usize, u32>>,
}

/// A replica in a Prometheus that has no cluster label.
pub fn build_replica(instance: &str) -> Replica {
    Replica::new("", instance)
}

/// The labels of the Deployment `namespace/name`, for [`Replica::with_series`].
pub fn format_workload_labels(workload: &str) -> String {
    let (namespace, name) = workload.split_once('/').unwrap();
    format!(r#"namespace="{namespace}", workload_kind="Deployment", workload="{name}", "#)
}

impl Replica {
    /// An empty `cluster` is no label at all.
    pub fn new(cluster: &str, instance: &str) -> Self {
        Self::with_target(&format!(r#"cluster="{cluster}", instance="{instance}""#))
    }

    pub fn with_target(labels: &str) -> Self {
        Self {
            target: labels.replace(r#"cluster="", "#, ""),
            ..Self::default()
        }
    }

    pub fn add_current_phase(self, minutes: usize, findings: &[Finding]) -> Self {
        self.add_phase(minutes, [1, 1, 1], Some(findings))
    }

    /// It has lost one watch, and serves its last results.
    pub fn add_stale_phase(self, minutes: usize, findings: &[Finding]) -> Self {
        self.add_phase(minutes, [1, 0, 1], Some(findings))
    }

    /// It has listed all but the pods.
    pub fn add_listing_phase(self, minutes: usize) -> Self {
        self.add_phase(minutes, [0, 1, 1], None)
    }

    /// It has listed everything, and has no results yet.
    pub fn add_evaluating_phase(self, minutes: usize) -> Self {
        self.add_phase(minutes, [1, 1, 1], None)
    }

    pub fn add_absent_phase(self, minutes: usize) -> Self {
        Self {
            minute: self.minute + minutes,
            ..self
        }
    }

    /// Sets an unlabelled gauge for every minute in which it has been served so far.
    pub fn with_gauge(mut self, name: &str, value: u32) -> Self {
        let samples = self
            .series
            .get_mut(&format!("{name}{{{}}}", self.target))
            .unwrap();
        samples.values_mut().for_each(|sample| *sample = value);
        self
    }

    /// Adds `value` to a series in `minutes`. Each of `labels` is followed by a comma.
    pub fn with_series(
        mut self,
        minutes: Range<usize>,
        name: &str,
        labels: &str,
        value: u32,
    ) -> Self {
        self.add_samples(minutes, name, labels, value);
        self
    }

    /// In `minutes` it serves current resilience results, in which one workload survives every scenario.
    pub fn with_resilience(mut self, minutes: Range<usize>) -> Self {
        self.add_samples(minutes.clone(), "misplaced_resilience_enabled", "", 1);
        self.add_samples(minutes.clone(), "misplaced_workload_risk_omitted", "", 0);
        for scenario in ["node", "zone", "drain", "rollout"] {
            let labels = format!(r#"scenario="{scenario}", outcome="Ok", "#);
            self.add_samples(minutes.clone(), "misplaced_workloads", &labels, 1);
        }
        for minute in minutes {
            let name = "misplaced_resilience_timestamp_seconds";
            self.add_samples(minute..minute + 1, name, "", minute as u32 * 60);
        }
        self
    }

    /// `risk` is `NAMESPACE/NAME SCENARIO OUTCOME FIXED_BY_NEW_NODE`.
    pub fn with_risk(self, minutes: Range<usize>, risk: &str) -> Self {
        let [workload, scenario, outcome, is_fixed] = risk.split(' ').collect::<Vec<_>>()[..]
        else {
            panic!("{risk} does not have four fields")
        };
        let totals = format!(r#"scenario="{scenario}", outcome="{outcome}", "#);
        let workload = format_workload_labels(workload);
        let labels = format!(r#"{workload}{totals}fixed_by_new_node="{is_fixed}", "#);
        self.with_series(minutes.clone(), "misplaced_workload_risk", &labels, 1)
            .with_series(minutes, "misplaced_workloads", &totals, 1)
    }

    pub fn with_pending_pod(self, minutes: Range<usize>, workload: &str, is_fixed: bool) -> Self {
        let workload = format_workload_labels(workload);
        let labels = format!(r#"{workload}fixed_by_new_node="{is_fixed}", "#);
        self.with_series(minutes, "misplaced_pending_pods", &labels, 1)
    }

    /// Relabels its series as a scrape without `honorLabels` does.
    pub fn with_exported_labels(mut self) -> Self {
        let relabel = |series: String| {
            series
                .replace("{namespace=", "{exported_namespace=")
                .replace(" pod=", " exported_pod=")
                .replace('{', r#"{namespace="misplaced", pod="misplaced-0", "#)
        };
        let series = self.series.into_iter();
        self.series = series
            .map(|(name, samples)| (relabel(name), samples))
            .collect();
        self
    }

    fn add_samples(&mut self, minutes: Range<usize>, name: &str, labels: &str, value: u32) {
        let series = format!("{name}{{{labels}{}}}", self.target);
        let samples = self.series.entry(series).or_default();
        for minute in minutes {
            *samples.entry(minute).or_default() += value;
        }
    }

    fn add_phase(mut self, minutes: usize, synced: [u32; 3], findings: Option<&[Finding]>) -> Self {
        let phase = self.minute..self.minute + minutes;
        let mut add_samples = |name: &str, labels: &str, value: u32| {
            self.add_samples(phase.clone(), name, labels, value)
        };
        for (resource, value) in ["pods", "nodes", "namespaces"].into_iter().zip(synced) {
            add_samples(
                "misplaced_synced",
                &format!(r#"resource="{resource}", "#),
                value,
            );
        }
        let format_check_labels = |finding: &Finding| {
            format!(
                r#"check="{}", severity="{}", "#,
                finding.check, finding.severity
            )
        };
        if findings.is_some() {
            for finding in [WEB, TRAIN, CACHE, SKEWED] {
                add_samples("misplaced_findings", &format_check_labels(&finding), 0);
            }
            for name in [
                "misplaced_unaudited_pods",
                "misplaced_ignored_findings",
                "misplaced_pod_info_omitted",
            ] {
                add_samples(name, "", 0);
            }
        }
        for finding @ &Finding {
            namespace,
            workload,
            pods,
            ..
        } in findings.unwrap_or_default()
        {
            let kind = if workload.is_empty() {
                "Pod"
            } else {
                "Deployment"
            };
            let owner = format!(
                r#"namespace="{namespace}", workload_kind="{kind}", workload="{workload}", "#
            )
            .replace(r#"workload="", "#, "");
            let finding_labels = owner.clone() + &format_check_labels(finding);
            add_samples("misplaced_findings", &format_check_labels(finding), pods);
            add_samples("misplaced_pods", &finding_labels, pods);
            if finding.stranded {
                add_samples("misplaced_stranded_pods", &owner, pods);
            }
            for index in 0..pods {
                add_samples(
                    "misplaced_pod_info",
                    &format!(r#"{finding_labels}pod="{workload}-{index}", node="n1", "#),
                    1,
                );
            }
        }
        self.add_absent_phase(minutes)
    }

    fn build_input_series(&self) -> impl Iterator<Item = Value> {
        self.series.iter().map(|(series, samples)| {
            // Prometheus marks a series stale at the first scrape that lacks it.
            let value = |minute: usize| match samples.get(&minute) {
                Some(value) => value.to_string(),
                None if minute > 0 && samples.contains_key(&(minute - 1)) => "stale".into(),
                None => "_".into(),
            };
            json!({"series": series, "values": (0..=self.minute).map(value).collect::<Vec<_>>().join(" ")})
        })
    }
}

/// Expectations about some replicas, for [`Timeline::run_promtool`].
#[must_use]
pub struct Timeline {
    series: Vec<Value>,
    queries: Vec<Value>,
    alerts: Vec<Value>,
}

impl Timeline {
    pub fn new(replicas: &[Replica]) -> Self {
        let series = replicas
            .iter()
            .flat_map(Replica::build_input_series)
            .collect();
        Self {
            series,
            queries: Vec::new(),
            alerts: Vec::new(),
        }
    }

    /// `query` gives exactly these `(labels, value)` in each of these minutes.
    pub fn expect_samples(
        mut self,
        minutes: RangeInclusive<usize>,
        query: &str,
        samples: &[(&str, i32)],
    ) -> Self {
        let sample = |(labels, value): &(&str, i32)| json!({"labels": format!("{{{labels}}}"), "value": value});
        let samples: Vec<_> = samples.iter().map(sample).collect();
        let test = |minute| json!({"expr": query, "eval_time": format!("{minute}m"), "exp_samples": samples});
        self.queries.extend(minutes.map(test));
        self
    }

    /// Exactly these alerts fire, each once, in each of these minutes. One is written as its name
    /// without `Misplaced`, then `cluster=…` and `namespace/workload` where it has them.
    pub fn expect_firing(self, minutes: RangeInclusive<usize>, alerts: &[&str]) -> Self {
        let label = |word: &str| match (word.split_once('='), word.split_once('/')) {
            (Some((key, value)), _) => format!(r#"{key}="{value}""#),
            (_, Some((namespace, workload))) => {
                format!(r#"namespace="{namespace}", workload="{workload}""#)
            }
            _ => format!(r#"alertname="Misplaced{word}""#),
        };
        let labels: Vec<_> = alerts
            .iter()
            .map(|alert| alert.split(' ').map(label).collect::<Vec<_>>().join(", "))
            .collect();
        let samples: Vec<_> = labels.iter().map(|labels| (&**labels, 1)).collect();
        self.expect_samples(
            minutes,
            r#"count without (alertstate, severity, workload_kind) (ALERTS{alertstate="firing"})"#,
            &samples,
        )
    }

    /// The one alert of this name has exactly these labels and annotations.
    pub fn expect_notification(
        mut self,
        minute: usize,
        name: &str,
        labels: Value,
        annotations: Value,
    ) -> Self {
        self.alerts.push(json!({
            "eval_time": format!("{minute}m"),
            "alertname": name,
            "exp_alerts": [{"exp_labels": labels, "exp_annotations": annotations}],
        }));
        self
    }

    #[track_caller]
    pub fn run_promtool(self, rules: &Value) {
        let tests = json!({
            "rule_files": ["rules.json"],
            "evaluation_interval": "1m",
            "tests": [{
                "interval": "1m",
                "input_series": self.series,
                "promql_expr_test": self.queries,
                "alert_rule_test": self.alerts,
            }],
        });
        let directory = tempfile::tempdir().unwrap();
        fs::write(directory.path().join("rules.json"), rules.to_string()).unwrap();
        fs::write(directory.path().join("tests.json"), tests.to_string()).unwrap();
        CommandOutput::capture(find_program("promtool").current_dir(&directory).args([
            "test",
            "rules",
            "tests.json",
        ]))
        .expect_success();
    }
}
