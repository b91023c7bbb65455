//! Pods.

use crate::{
    model::{self, Change, Controller, Kind, Name, PodKey, Rules, Workload, bound_text},
    resources::{
        metadata::{Annotation, Outline},
        pod_spec::PodSpec,
        registry::Resource,
        requests::PodRequests,
        resource_list::QuantityMap,
        rules::convert_rules,
        wire::{Text, Time, messages, resource},
    },
};

resource! {
    Pod {
        2 => spec: PodSpec,
        3 => status: PodStatus,
    }
}

messages! {
    PodStatus {
        1 => phase: Text,
        2 => conditions: Vec<Condition>,
        7 => start_time: Time,
        8 => container_statuses: Vec<ContainerStatus>,
        10 => init_container_statuses: Vec<ContainerStatus>,
        // Replaced by the `PodResizePending` condition in Kubernetes 1.33.
        14 => resize: Text,
        19 => allocated_resources: QuantityMap,
        20 => resources: ActuatedResources,
    }
    /// Of a pod or a Job.
    Condition {
        1 => r#type: Text,
        2 => status: Text,
        5 => reason: Text,
    }
    ContainerStatus {
        1 => name: Text,
        2 => state: ContainerState,
        10 => allocated_resources: QuantityMap,
        11 => resources: ActuatedResources,
    }
    ActuatedResources {
        2 => requests: QuantityMap,
    }
    ContainerState {
        1 => waiting: Waiting,
    }
    Waiting {
        1 => reason: Text,
    }
}

impl Resource for Pod {
    const KIND: Kind = Kind::Pod;
    const GROUP: &str = "";
    const IS_NAMESPACED: bool = true;
    const FIELD_SELECTOR: Option<&str> = Some("status.phase!=Succeeded,status.phase!=Failed");

    fn convert(&self) -> Option<Change> {
        let is_finished = matches!(&*self.status.phase, "Succeeded" | "Failed");
        (!is_finished).then(|| self.to_record().into())
    }

    fn convert_partial(outline: Outline, reason: Name) -> Option<Change> {
        let mut partial = Self {
            metadata: outline.metadata,
            ..Self::default()
        };
        partial.spec.node_name = outline.spec.node_name;
        let mut pod = partial.to_record();
        let unreadable = Some(reason);
        pod.rules = Rules {
            unreadable: unreadable.clone(),
            ..Rules::default()
        }
        .into();
        pod.spec = model::PodSpec {
            unreadable,
            ..model::PodSpec::clone(&pod.spec)
        }
        .into();
        Some(pod.into())
    }
}

impl Pod {
    fn to_record(&self) -> model::Pod {
        let Self {
            metadata,
            spec,
            status,
        } = self;
        let key = PodKey {
            namespace: metadata.namespace.to_name(),
            name: bound_text(&metadata.name).into(),
        };
        let labels = metadata.get_labels();
        let static_pod_uid = metadata.get_annotation(Annotation::Mirror);
        let controller = metadata.get_controller().map(|owner| {
            let owner = Workload {
                kind: owner.kind.to_name(),
                name: owner.name.to_name(),
            };
            Controller::new(owner, &labels, metadata.creation_timestamp.seconds).into()
        });
        let requests = PodRequests::new(spec);
        let converted_spec = spec.convert(&requests);
        let resized_requests = requests
            .compute_resized(status)
            .filter(|resized| *resized != converted_spec.requests);
        model::Pod {
            uid: bound_text(static_pod_uid.unwrap_or(&metadata.uid)).into(),
            node: spec.node_name.to_optional_name(),
            rules: convert_rules(spec, &key.namespace, &labels).into(),
            spec: converted_spec.into(),
            resized_requests: resized_requests.map(Into::into),
            claims: spec.convert_claims(),
            ignored: metadata.get_exemptions(),
            terminating: metadata.deletion_timestamp.is_some(),
            mirror: static_pod_uid.is_some(),
            start_time: status.start_time.seconds,
            status: if spec.node_name.is_empty() {
                self.get_unbound_status()
            } else {
                status.get_bound_status()
            },
            key,
            labels,
            controller,
        }
    }

    fn get_unbound_status(&self) -> model::PodStatus {
        let is_unschedulable =
            |condition: &Condition| !condition.is_true() && *condition.reason == *"Unschedulable";
        if !self.spec.scheduling_gates.is_empty() {
            model::PodStatus::Gated
        } else if self
            .status
            .find_condition("PodScheduled")
            .is_some_and(is_unschedulable)
        {
            model::PodStatus::Unschedulable
        } else {
            model::PodStatus::Pending
        }
    }
}

impl PodStatus {
    fn get_bound_status(&self) -> model::PodStatus {
        let is_crash_looping =
            |status: &ContainerStatus| *status.state.waiting.reason == *"CrashLoopBackOff";
        if self.find_condition("Ready").is_some_and(Condition::is_true) {
            model::PodStatus::Ready
        } else if self.list_container_statuses().any(is_crash_looping) {
            model::PodStatus::CrashLooping
        } else if *self.phase == *"Pending" {
            model::PodStatus::Pending
        } else if self.conditions.is_empty() {
            model::PodStatus::Ready
        } else {
            model::PodStatus::NotReady
        }
    }

    fn find_condition(&self, condition_type: &str) -> Option<&Condition> {
        self.conditions
            .iter()
            .find(|condition| *condition.r#type == *condition_type)
    }

    pub fn list_container_statuses(&self) -> impl Iterator<Item = &ContainerStatus> {
        self.container_statuses
            .iter()
            .chain(&self.init_container_statuses)
    }

    pub fn is_resize_infeasible(&self) -> bool {
        let condition = self.find_condition("PodResizePending");
        **condition.map_or(&self.resize, |condition| &condition.reason) == *"Infeasible"
    }
}

impl Condition {
    pub fn is_true(&self) -> bool {
        *self.status == *"True"
    }
}
