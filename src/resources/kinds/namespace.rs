//! Namespaces.

use crate::{
    model::{self, Change, Kind},
    resources::{registry::Resource, wire::resource},
};

resource! { Namespace {} }

impl Resource for Namespace {
    const KIND: Kind = Kind::Namespace;
    const GROUP: &str = "";
    const IS_NAMESPACED: bool = false;
    const IS_METADATA_ONLY: bool = true;

    fn convert(&self) -> Option<Change> {
        let metadata = &self.metadata;
        let namespace = model::Namespace::new(
            metadata.name.to_name(),
            &metadata.get_labels(),
            metadata.get_exemptions(),
        );
        Some(namespace.into())
    }
}
