//! The records that objects of every kind convert to.

mod encodings;
mod malformed;
mod manifests;
mod records;

use std::sync::{Arc, LazyLock};

use misplaced::{
    files::read_manifests,
    model::{Kind, Object, Pod, WorkloadSpec},
};

const OBJECTS_PATH: &str = "tests/resources/objects.yaml";

static OBJECTS: LazyLock<Vec<Object>> = LazyLock::new(|| {
    let manifests = read_manifests(&[OBJECTS_PATH.into()], "default").unwrap();
    manifests
        .into_iter()
        .map(|manifest| manifest.object)
        .collect()
});

/// The record of an object in `objects.yaml`.
fn find_object(kind: Kind, name: &str) -> Option<Object> {
    let is_match =
        |object: &&Object| object.get_key().kind == kind && *object.get_key().name == *name;
    OBJECTS.iter().find(is_match).cloned()
}

/// The content of an `Object` of the given variant.
macro_rules! unwrap_object {
    ($variant:ident, $object:expr) => {
        match $object {
            Some(misplaced::model::Object::$variant(record)) => record,
            other => panic!("expected a {}, found {other:?}", stringify!($variant)),
        }
    };
}
use unwrap_object;

fn find_pod(name: &str) -> Arc<Pod> {
    unwrap_object!(Pod, find_object(Kind::Pod, name))
}

fn find_workload(kind: Kind, name: &str) -> Arc<WorkloadSpec> {
    unwrap_object!(Workload, find_object(kind, name))
}
