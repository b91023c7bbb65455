//! Words a remedy, and gives its kubectl command.

use itertools::Itertools;
use serde_json::{Map, Value, json};

use super::{Advice, ConnectionFlags, describe_obstacle};
use crate::{
    model::{IntOrPercent, Labels, Name, RollingUpdate, Strategy, WorkloadSpec},
    simulation::plan::{
        Obstacle,
        remedy::{Remedy, workload::get_revision_key},
    },
};

impl Advice {
    /// `effect` says what the simulation of `remedy` has shown, as a verb phrase.
    pub(in crate::output) fn from_remedy(
        remedy: &Remedy,
        effect: Result<String, Obstacle>,
        flags: &ConnectionFlags,
    ) -> Self {
        let action = describe_action(remedy);
        let effect = match effect {
            Ok(effect) => effect,
            Err(obstacle) => {
                let (_, reason) = describe_obstacle(&obstacle);
                let verdict = match obstacle {
                    Obstacle::Unknown(_) | Obstacle::OtherNamespaces => "It may not be safe",
                    _ => "It is not safe",
                };
                return Self::from_text(format!("{verdict} to {action}: {reason}."));
            }
        };
        let condition = match remedy {
            Remedy::Relabel(..) => "If the node's labels are wrong,",
            Remedy::RemoveTaints(..) => "If the taint is a mistake,",
            Remedy::Uncordon(_) => "If its maintenance is over,",
            _ => "You can",
        };
        let args = list_kubectl_args(remedy);
        let args = args.iter().map(String::as_str).collect_vec();
        Self {
            command: Some(flags.format_command("kubectl", &args)),
            ..Self::from_text(format!("{condition} {action}. That {effect}."))
        }
    }
}

fn describe_action(remedy: &Remedy) -> String {
    match remedy {
        Remedy::Relabel(node, labels) => {
            let changes = list_label_changes(&node.labels, labels);
            format!("label {} with {}", node.name, changes.join(" "))
        }
        Remedy::RemoveTaints(node, taints) => {
            format!(
                "remove {} from {}",
                taints.iter().format(" and "),
                node.name
            )
        }
        Remedy::Uncordon(node) => format!("uncordon {}", node.name),
        Remedy::Restart(spec) => format!(
            "restart {}, which starts each new pod before it stops an old one",
            spec.get_workload()
        ),
        Remedy::SetRollingUpdate(spec, limits) => {
            let fields = list_changed_limits(spec, limits);
            let fields = fields.map(|(name, amount)| format!("{name}: {amount}"));
            format!("give {} {}", spec.get_workload(), fields.format(" and "))
        }
        Remedy::AddSpread { spec, keys, .. } => {
            format!(
                "spread {} over {}",
                spec.get_workload(),
                keys.iter().format(" and ")
            )
        }
        Remedy::AddBudget {
            workload: (_, workload),
            ..
        } => format!("add a PodDisruptionBudget for {workload}"),
    }
}

/// A name from a file can start with a dash. It then comes after `--`, so that it is not a flag.
fn list_kubectl_args(remedy: &Remedy) -> Vec<String> {
    let (flags, operands): (Vec<String>, Vec<String>) = match remedy {
        Remedy::Relabel(node, labels) => (
            vec!["label".into(), "--overwrite".into()],
            [
                vec![format!("node/{}", node.name)],
                list_label_changes(&node.labels, labels),
            ]
            .concat(),
        ),
        Remedy::RemoveTaints(node, taints) => {
            let removals = taints
                .iter()
                .map(|it| format!("{}:{:?}-", it.key, it.effect));
            let operands = ["node".into(), node.name.to_string()].into_iter();
            (vec!["taint".into()], operands.chain(removals).collect())
        }
        Remedy::Uncordon(node) => (vec!["uncordon".into()], vec![node.name.to_string()]),
        Remedy::Restart(spec) => build_workload_args(spec, &["rollout", "restart"]),
        Remedy::SetRollingUpdate(spec, limits) => {
            let fields = list_changed_limits(spec, limits).map(|(name, amount)| match amount {
                IntOrPercent::Count(count) => (name.into(), json!(count)),
                percent => (name.into(), json!(percent.to_string())),
            });
            let strategy = json!({"rollingUpdate": fields.collect::<Map<_, _>>()});
            build_patch_args(spec, json!({"strategy": strategy}))
        }
        Remedy::AddSpread {
            spec,
            keys,
            selector,
        } => {
            let constraints = keys.iter().map(|key| build_constraint(spec, key, selector));
            let pod_spec = json!({"topologySpreadConstraints": constraints.collect_vec()});
            build_patch_args(spec, json!({"template": {"spec": pod_spec}}))
        }
        Remedy::AddBudget {
            workload: (namespace, workload),
            selector,
        } => (
            vec![
                "create".into(),
                "poddisruptionbudget".into(),
                format!("--namespace={namespace}"),
                format!(
                    "--selector={}",
                    list_label_changes(&Labels::default(), selector).join(",")
                ),
                "--max-unavailable=1".into(),
            ],
            vec![workload.name.to_string()],
        ),
    };
    let needs_separator = operands.iter().any(|word| word.starts_with('-'));
    let separator = needs_separator.then(|| "--".into());
    flags.into_iter().chain(separator).chain(operands).collect()
}

fn build_patch_args(spec: &WorkloadSpec, patch: Value) -> (Vec<String>, Vec<String>) {
    build_workload_args(spec, &["patch", "-p", &json!({"spec": patch}).to_string()])
}

fn build_workload_args(spec: &WorkloadSpec, words: &[&str]) -> (Vec<String>, Vec<String>) {
    let namespace = format!("--namespace={}", spec.namespace);
    let flags = words.iter().map(ToString::to_string).chain([namespace]);
    let kind = spec.kind.get_name().to_lowercase();
    (flags.collect(), vec![format!("{kind}/{}", spec.name)])
}

fn build_constraint(spec: &WorkloadSpec, key: &Name, selector: &Labels) -> Value {
    let labels = selector
        .iter()
        .map(|(key, value)| (key.to_string(), json!(value)));
    let mut constraint = json!({
        "topologyKey": key,
        "maxSkew": 1,
        "whenUnsatisfiable": "ScheduleAnyway",
        "labelSelector": {"matchLabels": labels.collect::<Map<_, _>>()},
    });
    if let Some(key) = get_revision_key(spec) {
        constraint["matchLabelKeys"] = json!([key]);
    }
    constraint
}

/// In kubectl's words: `KEY=VALUE` and `KEY-`.
fn list_label_changes(before: &Labels, after: &Labels) -> Vec<String> {
    let format_change = |key| match after.get(key) {
        Some(value) => format!("{key}={value}"),
        None => format!("{key}-"),
    };
    before.list_changed_keys(after).map(format_change).collect()
}

fn list_changed_limits(
    spec: &WorkloadSpec,
    limits: &RollingUpdate,
) -> impl Iterator<Item = (&'static str, IntOrPercent)> {
    let keeps_surge = matches!(
        spec.strategy,
        Strategy::Deployment { rolling_update: Some(it), .. } if it.max_surge == limits.max_surge
    );
    let surge = (!keeps_surge).then_some(("maxSurge", limits.max_surge));
    [("maxUnavailable", limits.max_unavailable)]
        .into_iter()
        .chain(surge)
}
