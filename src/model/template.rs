//! The pods that a controller creates, with what the API server adds on admission.

use std::sync::LazyLock;

use internment::ArcIntern;

use super::{
    Controller, Effect, Kind, Labels, Name, NodeRules, NodeTerm, Operator, Pod, PodClaim, PodKey,
    PodSpec, PodStatus, PodTemplate, Requirement, Resources, Rules, Strategy, Taint, Toleration,
    TolerationOperator, Workload, WorkloadSpec,
};

/// The label that holds the revision of a Deployment's pod.
pub static DEPLOYMENT_REVISION: LazyLock<Name> = LazyLock::new(|| "pod-template-hash".into());
/// The label that holds the revision of a StatefulSet's or a DaemonSet's pod.
pub static REVISION: LazyLock<Name> = LazyLock::new(|| "controller-revision-hash".into());

impl WorkloadSpec {
    /// An unbound pod from the template. `revision` is the value of its revision label.
    pub fn create_pod(&self, name: &str, revision: &Name) -> Pod {
        let template = &self.template;
        let mut labels = template.labels.clone();
        let mut claims = template.claims.to_vec();
        if let Strategy::StatefulSet(policy) = &self.strategy {
            let ordinal = name.rsplit('-').next().unwrap_or_default();
            labels = labels
                .with(
                    &"statefulset.kubernetes.io/pod-name".into(),
                    Some(&name.into()),
                )
                .with(
                    &"apps.kubernetes.io/pod-index".into(),
                    Some(&ordinal.into()),
                );
            claims.extend(policy.claim_templates.iter().map(|(prefix, _)| PodClaim {
                name: (*format!("{prefix}-{name}")).into(),
                ephemeral: None,
            }));
        }
        let pod = Pod {
            key: PodKey {
                namespace: self.namespace.clone(),
                name: name.into(),
            },
            uid: "".into(),
            node: None,
            labels,
            rules: self.add_default_tolerations(&template.rules).into(),
            spec: template.spec.clone(),
            resized_requests: None,
            claims: claims.into(),
            controller: None,
            ignored: template.ignored,
            terminating: false,
            mirror: false,
            start_time: None,
            status: if template.is_gated {
                PodStatus::Gated
            } else {
                PodStatus::Pending
            },
        };
        self.set_revision(pod, revision)
    }

    /// `pod` as the controller creates it at `revision`: with that label, its owner, and
    /// `matchLabelKeys` merged again.
    pub fn set_revision(&self, pod: Pod, revision: &Name) -> Pod {
        let workload = self.get_workload();
        let (labels, owner): (Labels, _) = match self.kind {
            Kind::Deployment => {
                let name = (*format!("{}-{revision}", self.name)).into();
                let replica_set = Workload {
                    kind: Kind::ReplicaSet.get_name().into(),
                    name,
                };
                (
                    pod.labels.with(&DEPLOYMENT_REVISION, Some(revision)),
                    replica_set,
                )
            }
            Kind::StatefulSet | Kind::DaemonSet => {
                (pod.labels.with(&REVISION, Some(revision)), workload.clone())
            }
            Kind::Job | Kind::CronJob => {
                let keys = ["job-name", "batch.kubernetes.io/job-name"];
                let add_label =
                    |labels: Labels, key: &str| labels.with(&key.into(), Some(&self.name));
                (
                    keys.into_iter().fold(pod.labels.clone(), add_label),
                    workload.clone(),
                )
            }
            _ => (pod.labels.clone(), workload.clone()),
        };
        let rules = if pod.rules.has_label_keys() {
            pod.rules.merge_label_keys(&labels).into()
        } else {
            pod.rules
        };
        Pod {
            labels,
            rules,
            controller: Some(Controller { owner, workload }.into()),
            ..pod
        }
    }

    /// The pod that replaces `pod`, if a StatefulSet would create it from a newer template.
    pub fn create_updated_replacement(&self, pod: &Pod) -> Option<Pod> {
        let Strategy::StatefulSet(policy) = &self.strategy else {
            return None;
        };
        let revision = policy.update_revision.as_ref()?;
        let is_past_partition = policy.updates_on_delete
            || pod.get_ordinal()? >= policy.first_ordinal.saturating_add(policy.partition);
        if !is_past_partition || pod.labels.get(&REVISION) == Some(revision) {
            return None;
        }
        let replacement = self.create_pod(&pod.key.name, revision);
        Some(Pod {
            spec: inherit_priority(&replacement.spec, &pod.spec),
            uid: pod.uid.clone(),
            ..replacement
        })
    }

    /// `pod`, which is from this template, with what admission added to the pod `running` when that
    /// was created from `running_template`: labels, sidecars, tolerations and node selector labels.
    pub fn inherit_admission(
        &self,
        pod: Pod,
        running: &Pod,
        running_template: &PodTemplate,
    ) -> Pod {
        let is_injected = |key: &Name| {
            running_template.labels.get(key).is_none() && pod.labels.get(key).is_none()
        };
        let injected_labels = running.labels.iter().filter(|(key, _)| is_injected(key));
        let labels: Labels = pod.labels.iter().chain(injected_labels).cloned().collect();

        let rules = if self.template.rules == running_template.rules {
            running.rules.merge_label_keys(&labels)
        } else {
            let (before, after) = (&running_template.rules, &running.rules);
            let tolerations = after
                .tolerations
                .iter()
                .filter(|one| !before.tolerations.iter().any(|other| other == *one));
            let tolerations: Box<[_]> = pod
                .rules
                .tolerations
                .iter()
                .chain(tolerations)
                .cloned()
                .collect();
            let selector = after
                .node
                .selector
                .iter()
                .filter(|pair| !before.node.selector.contains(pair));
            let node = NodeRules {
                selector: pod
                    .rules
                    .node
                    .selector
                    .iter()
                    .chain(selector)
                    .cloned()
                    .collect(),
                affinity: pod.rules.node.affinity.clone(),
            };
            Rules {
                tolerations: tolerations.into(),
                node: node.into(),
                ..Rules::clone(&pod.rules)
            }
        };

        let spec = if self.template.spec == running_template.spec {
            running.spec.clone()
        } else {
            let injected =
                compute_injected_requests(&pod.spec, &running.spec, &running_template.spec);
            let mut spec = PodSpec::clone(&inherit_priority(&pod.spec, &running.spec));
            spec.requests.add(&injected);
            spec.scoring_milli_cpu = spec.scoring_milli_cpu.saturating_add(injected.milli_cpu);
            spec.scoring_memory = spec.scoring_memory.saturating_add(injected.memory);
            spec.is_fargate |= running.spec.is_fargate;
            spec.into()
        };
        Pod {
            labels,
            rules: rules.into(),
            spec,
            ..pod
        }
    }

    /// Follows the `DefaultTolerationSeconds` admission plugin and `AddOrUpdateDaemonPodTolerations`.
    fn add_default_tolerations(&self, rules: &Rules) -> Rules {
        let is_daemon = self.kind == Kind::DaemonSet;
        let mut taints = vec![
            Taint::new_builtin("not-ready", Effect::NoExecute),
            Taint::new_builtin("unreachable", Effect::NoExecute),
        ];
        if is_daemon {
            let network = self
                .template
                .spec
                .host_network
                .then_some("network-unavailable");
            let conditions = [
                "disk-pressure",
                "memory-pressure",
                "pid-pressure",
                "unschedulable",
            ];
            let conditions = conditions.into_iter().chain(network);
            taints.extend(
                conditions.map(|condition| Taint::new_builtin(condition, Effect::NoSchedule)),
            );
        }
        let missing = taints
            .into_iter()
            .filter(|taint| !rules.tolerations.tolerates(taint));
        let added = missing.map(|taint| Toleration {
            key: Some(taint.key),
            operator: TolerationOperator::Exists,
            effect: Some(taint.effect),
            expires: !is_daemon,
        });
        let tolerations: Box<[_]> = rules.tolerations.iter().cloned().chain(added).collect();
        Rules {
            tolerations: tolerations.into(),
            ..rules.clone()
        }
    }
}

impl Pod {
    /// The node of a DaemonSet's pod. A Pending one belongs to the node that its node affinity names.
    pub fn get_daemon_node(&self) -> Option<&Name> {
        self.node.as_ref().or_else(|| {
            let terms = self.rules.node.affinity.iter().flatten();
            terms
                .flat_map(|term| &term.names)
                .find_map(|field| field.get_values()?.first())
        })
    }

    /// The pod as the DaemonSet controller creates it for `node` (`ReplaceDaemonSetPodNodeNameNodeAffinity`).
    pub fn pin_to_node(self, node: &Name) -> Self {
        let name = Requirement {
            key: "metadata.name".into(),
            operator: Operator::In([node.clone()].into()),
        };
        let term = NodeTerm {
            expressions: Box::default(),
            names: [name].into(),
        };
        let node_rules = NodeRules {
            selector: self.rules.node.selector.clone(),
            affinity: Some([term].into()),
        };
        let rules = Rules {
            node: node_rules.into(),
            ..Rules::clone(&self.rules)
        };
        Self {
            rules: rules.into(),
            ..self
        }
    }
}

/// What admission would add to the requests of `updated`, given that it made `running` of `written`.
fn compute_injected_requests(updated: &PodSpec, running: &PodSpec, written: &PodSpec) -> Resources {
    let mut injected = running.requests.clone();
    injected.combine(&written.requests, |amount, written| {
        (amount - written).max(0)
    });
    let has_sidecar = running.images.len() > written.images.len();
    if !has_sidecar {
        // A LimitRange only fills in absent requests, so a request that changes replaces its value.
        let mut changes = updated.requests.clone();
        changes.combine(&written.requests, |after, before| after - before);
        injected.combine(
            &changes,
            |amount, change| if change == 0 { amount } else { 0 },
        );
    }
    injected
}

/// `spec` with the priority that admission gave to `running`, if both name the same PriorityClass.
fn inherit_priority(spec: &ArcIntern<PodSpec>, running: &PodSpec) -> ArcIntern<PodSpec> {
    if spec.priority.is_some() || spec.priority_class != running.priority_class {
        return spec.clone();
    }
    PodSpec {
        priority: running.priority,
        can_preempt: running.can_preempt,
        ..PodSpec::clone(spec)
    }
    .into()
}
