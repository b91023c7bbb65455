//! A real API server's protobuf and JSON give the same records, and those of the manifests.

use std::fs;

use misplaced::{
    client::protobuf::{ListDecoder, MEDIA_TYPE},
    files,
    model::{Change, Kind, Kinds, Object},
    resources::{get_descriptor, registry::get_listed_kinds},
};
use serde_json::Value;
use testbed::{ADMIN_TOKEN, Api, Cluster, parse_yaml_documents};

use crate::{OBJECTS_PATH, find_object};

fn fetch_list(api: &Api, kind: Kind, media_type: &str) -> Vec<u8> {
    let request = api
        .agent()
        .get(format!("{}{}", api.url(), get_descriptor(kind).get_path()));
    let request = request
        .header("authorization", format!("Bearer {ADMIN_TOKEN}"))
        .header("accept", media_type);
    request.call().unwrap().into_body().read_to_vec().unwrap()
}

#[test]
fn every_kind_gives_the_same_records_in_every_encoding() {
    let cluster = Cluster::start();
    let documents = parse_yaml_documents(&fs::read_to_string(OBJECTS_PATH).unwrap());
    let objects: Vec<Value> = documents
        .into_iter()
        .flat_map(|document| {
            document["items"]
                .as_array()
                .cloned()
                .unwrap_or(vec![document])
        })
        .collect();
    cluster.api.seed_objects(&objects);

    for kind in Kinds::all() {
        let mut decoder = ListDecoder::default();
        decoder.push(&fetch_list(&cluster.api, kind, MEDIA_TYPE));
        let from_protobuf: Vec<_> =
            std::iter::from_fn(|| decoder.next_item(kind).unwrap()).collect();
        let json = fetch_list(&cluster.api, kind, "application/json");
        let list: Value = serde_json::from_slice(&json).unwrap();
        let decode_item = |item: &Value| {
            get_descriptor(kind)
                .decode_json(item.to_string().as_bytes())
                .unwrap()
                .change
        };
        let from_json: Vec<_> = list["items"]
            .as_array()
            .unwrap()
            .iter()
            .map(decode_item)
            .collect();
        assert_eq!(from_protobuf, from_json, "{kind}");

        if get_listed_kinds().contains(kind) {
            // YAML has the keys in alphabetical order, so the items come before their kind.
            let yaml = serde_saphyr::to_string(&list).unwrap();
            for dump in [&json, yaml.as_bytes()] {
                let mut from_file = files::parse(dump).unwrap();
                from_file.sort_by_key(Change::get_key);
                assert_eq!(from_file, from_json, "{kind}");
            }
        }

        let names: Vec<_> = objects
            .iter()
            .filter(|object| object["kind"] == kind.get_name())
            .map(|object| &object["metadata"]["name"])
            .collect();
        assert!(!names.is_empty(), "{OBJECTS_PATH} has no {kind}");
        for name in names {
            let stored = from_protobuf
                .iter()
                .find(|change| *name == *change.get_key().name)
                .unwrap();
            match (stored, find_object(kind, name.as_str().unwrap())) {
                (Change::Upsert(stored), Some(manifest)) => assert_same_record(stored, &manifest),
                (Change::Delete(_), None) => {}
                other => panic!("{other:?}"),
            }
        }
    }
}

/// Compares all but what admission adds and what the server generates.
fn assert_same_record(stored: &Object, manifest: &Object) {
    match (stored, manifest) {
        (Object::Pod(stored), Object::Pod(manifest)) => {
            let mut spec = (*stored.spec).clone();
            (spec.priority, spec.can_preempt) = (None, None);
            spec.priority_class = spec.priority_class.filter(|name| **name != *"usual");
            assert_eq!(
                (
                    &spec,
                    &stored.resized_requests,
                    &stored.claims,
                    stored.status
                ),
                (
                    &*manifest.spec,
                    &manifest.resized_requests,
                    &manifest.claims,
                    manifest.status
                )
            );
            let expected_priority = if manifest.spec.priority_class.is_some() {
                (-5, false)
            } else {
                (0, true)
            };
            assert_eq!(
                stored.spec.priority.zip(stored.spec.can_preempt),
                Some(expected_priority)
            );
        }
        (Object::Workload(stored), Object::Workload(manifest)) if stored.kind == Kind::Job => {
            let mut stored = (**stored).clone();
            stored.template.labels = manifest.template.labels.clone();
            assert_eq!(stored, **manifest);
        }
        (Object::Node(stored), Object::Node(manifest)) => {
            let mut stored = (**stored).clone();
            let taints = stored
                .taints
                .iter()
                .filter(|taint| !taint.key.starts_with("node.kubernetes.io/"));
            stored.taints = taints.cloned().collect();
            assert_eq!(stored, **manifest);
        }
        (Object::StorageClass(stored), Object::StorageClass(manifest)) => {
            let mut stored = (**stored).clone();
            stored.default_since = stored
                .default_since
                .filter(|seconds| *seconds > 0)
                .and(Some(0));
            assert_eq!(stored, **manifest);
        }
        _ => assert_eq!(stored, manifest),
    }
}
