//! StorageClasses.

use crate::{
    model::{self, Change, Kind, NodeTerm, Object, Operator, Requirement},
    resources::{
        kinds::persistent_volume::get_csi_driver,
        metadata::Annotation,
        registry::Resource,
        selectors::convert_names,
        wire::{Text, messages, resource},
    },
};

resource! {
    StorageClass {
        2 => provisioner: Text,
        7 => volume_binding_mode: Text,
        8 => allowed_topologies: Vec<TopologyTerm>,
    }
}

messages! {
    TopologyTerm {
        1 => match_label_expressions: Vec<TopologyRequirement>,
    }
    TopologyRequirement {
        1 => key: Text,
        2 => values: Vec<Text>,
    }
}

impl Resource for StorageClass {
    const KIND: Kind = Kind::StorageClass;
    const GROUP: &str = "storage.k8s.io";
    const IS_NAMESPACED: bool = false;

    fn convert(&self) -> Option<Change> {
        let is_default = [Annotation::DefaultClass, Annotation::BetaDefaultClass]
            .into_iter()
            .filter_map(|annotation| self.metadata.get_annotation(annotation))
            .any(|value| **value == *"true");
        let terms: Box<[_]> = self
            .allowed_topologies
            .iter()
            .map(TopologyTerm::convert)
            .collect();
        let class = model::StorageClass {
            name: self.metadata.name.to_name(),
            provisioner: get_csi_driver(&self.provisioner).into(),
            waits_for_consumer: *self.volume_binding_mode == *"WaitForFirstConsumer",
            allowed_topologies: (!terms.is_empty()).then(|| terms.into()),
            default_since: is_default
                .then(|| self.metadata.creation_timestamp.seconds.unwrap_or_default()),
        };
        Some(Change::Upsert(Object::StorageClass(class.into())))
    }
}

impl TopologyTerm {
    fn convert(&self) -> NodeTerm {
        let expressions = self
            .match_label_expressions
            .iter()
            .map(|expression| Requirement {
                key: expression.key.to_name(),
                operator: Operator::In(convert_names(&expression.values)),
            });
        NodeTerm {
            expressions: expressions.collect(),
            names: Box::default(),
        }
    }
}
