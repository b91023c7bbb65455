//! Turns a `what-if` verb and its objects into a simulation.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use itertools::Itertools;

use super::{Verb, edits::Edit};
use crate::{
    index::{Index, NodeId},
    model::{Change, Node, Object, Strategy, WorkloadSpec},
    output::{Action, format_count},
    simulation::{Operation, Rollout, Update},
};

pub struct Request {
    pub action: Action,
    /// Changes to apply before `operation`.
    pub edits: Vec<Change>,
    pub operation: Operation,
}

impl Request {
    pub fn new(index: &Index, verb: &Verb, objects: Vec<Object>, edits: &[Edit]) -> Result<Self> {
        let subject = describe_objects(&objects);
        let build_action = |verb: &str, can_complete| Action {
            description: format!("{verb} {subject}"),
            can_complete,
            ..Action::default()
        };
        let nodes = objects.iter().filter_map(|object| {
            if let Object::Node(node) = object {
                Some(node)
            } else {
                None
            }
        });
        let node_ids: Vec<NodeId> = nodes
            .clone()
            .filter_map(|node| index.get_nodes().find_id(&node.name))
            .collect();
        let specs = objects.iter().filter_map(|object| {
            if let Object::Workload(spec) = object {
                Some(spec)
            } else {
                None
            }
        });
        let mut changes = Vec::new();
        let (action, operation) = match verb {
            Verb::Drain {
                rolling: false,
                force,
                ..
            } => (
                Action {
                    evicts: true,
                    ..build_action("Draining", true)
                },
                Operation::Drain {
                    nodes: node_ids,
                    force: *force,
                },
            ),
            Verb::Drain {
                rolling: true,
                force,
                surge,
                ..
            } => (
                Action {
                    evicts: true,
                    ..build_action("Draining and replacing", true)
                },
                Operation::RollingDrain {
                    nodes: node_ids,
                    force: *force,
                    surge: *surge,
                },
            ),
            Verb::Fail(_) => (
                Action {
                    is_outage: true,
                    ..build_action("An outage of", false)
                },
                Operation::Fail(node_ids),
            ),
            Verb::Cordon(_) | Verb::Uncordon(_) => {
                let cordoned = matches!(verb, Verb::Cordon(_));
                let nodes = nodes
                    .map(|node| Arc::<Node>::new(node.with_cordon(cordoned)))
                    .collect();
                (
                    build_action(if cordoned { "Cordoning" } else { "Uncordoning" }, false),
                    Operation::UpdateNodes(nodes),
                )
            }
            Verb::Delete(_) => {
                let pods = objects.iter().filter_map(|object| {
                    if let Object::Pod(pod) = object {
                        index.find_pod(&pod.key)
                    } else {
                        None
                    }
                });
                (
                    build_action("Deleting", false),
                    Operation::Delete {
                        nodes: node_ids,
                        pods: pods.collect(),
                    },
                )
            }
            Verb::Label(_) | Verb::Taint(_) => {
                let mut nodes = Vec::new();
                for object in objects.iter().map(|object| {
                    edits
                        .iter()
                        .fold(object.clone(), |object, edit| edit.apply(object))
                }) {
                    match object {
                        Object::Node(node) => nodes.push(node),
                        other => changes.push(Change::Upsert(other)),
                    }
                }
                let verb = if matches!(verb, Verb::Label(_)) {
                    "Relabelling"
                } else {
                    "Changing the taints of"
                };
                (build_action(verb, false), Operation::UpdateNodes(nodes))
            }
            Verb::Restart(_) => {
                specs.clone().try_for_each(|spec| check_restart(spec))?;
                (
                    build_action("Restarting", true),
                    build_rollouts(index, specs, Update::NewRevision),
                )
            }
            Verb::Scale { replicas, .. } => {
                let scale = |spec: &Arc<WorkloadSpec>| {
                    Change::Upsert(Object::Workload(
                        WorkloadSpec {
                            replicas: Some(*replicas),
                            ..WorkloadSpec::clone(spec)
                        }
                        .into(),
                    ))
                };
                changes.extend(specs.clone().map(scale));
                let action = Action {
                    description: format!("Scaling {subject} to {replicas}"),
                    can_complete: true,
                    ..Action::default()
                };
                (action, build_rollouts(index, specs, Update::ScaleOnly))
            }
        };
        Ok(Self {
            action,
            edits: changes,
            operation,
        })
    }
}

fn build_rollouts<'a>(
    index: &Index,
    specs: impl Iterator<Item = &'a Arc<WorkloadSpec>>,
    update: Update,
) -> Operation {
    let build_rollout = |spec: &Arc<WorkloadSpec>| {
        Some(Rollout {
            workload: index.find_workload(&spec.get_workload_key())?,
            previous: Some(spec.clone()),
            update,
        })
    };
    Operation::RollOut(specs.filter_map(build_rollout).collect())
}

fn check_restart(spec: &WorkloadSpec) -> Result<()> {
    let workload = spec.get_workload();
    if let Some(problem) = &spec.unreadable {
        bail!("cannot read {workload}: {problem}");
    }
    let updates_on_delete = match &spec.strategy {
        Strategy::Deployment {
            is_paused: true, ..
        } => bail!("{workload} is paused, so kubectl refuses to restart it"),
        Strategy::StatefulSet(policy) => policy.updates_on_delete,
        Strategy::DaemonSet { rolling_update } => rolling_update.is_none(),
        _ => false,
    };
    ensure!(
        !updates_on_delete,
        "{workload} has the OnDelete strategy, so a restart replaces no pod. Try what-if delete pod."
    );
    Ok(())
}

/// `n1`, `Deployment/web`, `pod web-0`, `3 nodes`
fn describe_objects(objects: &[Object]) -> String {
    let kind = objects
        .iter()
        .map(|object| object.get_key().kind)
        .all_equal_value();
    let noun = kind.map_or_else(|_| "object".into(), |kind| kind.get_name().to_lowercase());
    match objects {
        [Object::Node(node)] => node.name.to_string(),
        [Object::Workload(spec)] => spec.get_workload().to_string(),
        [object] => format!("{noun} {}", object.get_key().name),
        _ => format_count(objects.len(), &noun),
    }
}
