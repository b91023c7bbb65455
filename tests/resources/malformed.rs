//! Malformed objects, and fields that the API server of the tests does not store.

use misplaced::{
    model::{BudgetLimit, Change, Kind, Kinds, Name, Object, UnmodelledFeature},
    resources::get_descriptor,
};
use prost::encoding::bytes;
use serde_json::{Value, json};

use crate::unwrap_object;

fn get_object(change: Change) -> Option<Object> {
    match change {
        Change::Upsert(object) => Some(object),
        Change::Delete(_) => None,
    }
}

fn decode(kind: Kind, mut object: Value) -> Option<Object> {
    object["metadata"]["name"] = "a".into();
    get_object(
        get_descriptor(kind)
            .decode_json(object.to_string().as_bytes())
            .unwrap()
            .change,
    )
}

fn encode_field(number: u32, content: &[u8]) -> Vec<u8> {
    let mut encoded = Vec::new();
    bytes::encode(number, &content.to_vec(), &mut encoded);
    encoded
}

fn get_unreadable(object: &Object) -> Option<Name> {
    match object {
        Object::Pod(pod) => pod.spec.unreadable.clone(),
        Object::Node(node) => node.unreadable.clone(),
        Object::Volume(volume) => volume.unreadable.clone(),
        Object::Workload(workload) => workload.unreadable.clone(),
        Object::Budget(budget) if let BudgetLimit::Unreadable(reason) = &budget.limit => {
            Some(reason.clone())
        }
        _ => None,
    }
}

#[test]
fn a_malformed_value_is_named_in_its_own_record() {
    let bad_term = json!({"matchExpressions": [{"key": "a", "operator": "Near"}]});
    let build_pod = |container| json!({"spec": {"containers": [container]}});
    for (kind, object, expected) in [
        (
            Kind::Pod,
            build_pod(json!({"resources": {"requests": {"memory": "1GB"}}})),
            r#"memory: "1GB""#,
        ),
        (
            Kind::Pod,
            build_pod(json!({"resources": {"limits": {"cpu": {}}}})),
            "cpu",
        ),
        (
            Kind::Pod,
            build_pod(json!({"ports": [{"hostPort": 70000}]})),
            "70000",
        ),
        (
            Kind::Node,
            json!({"status": {"allocatable": {"cpu": -1}}}),
            r#"cpu: "-1""#,
        ),
        (
            Kind::PodDisruptionBudget,
            json!({"spec": {"minAvailable": "half"}}),
            r#"minAvailable: "half""#,
        ),
        (
            Kind::PodDisruptionBudget,
            json!({"spec": {"maxUnavailable": "101%"}}),
            "101%",
        ),
        (
            Kind::PodDisruptionBudget,
            json!({"spec": {"minAvailable": 1, "maxUnavailable": 1}}),
            "both",
        ),
        (
            Kind::PodDisruptionBudget,
            json!({"spec": {"selector": bad_term}}),
            "Near",
        ),
        (
            Kind::PersistentVolume,
            json!({"spec": {"nodeAffinity": {"required": {"nodeSelectorTerms": [bad_term]}}}}),
            "Near",
        ),
        (
            Kind::Deployment,
            json!({"spec": {"strategy": {"rollingUpdate": {"maxSurge": 0.5}}}}),
            "maxSurge",
        ),
        (
            Kind::Deployment,
            json!({"spec": {"replicas": "three"}}),
            "three",
        ),
        (
            Kind::DaemonSet,
            json!({"spec": {"updateStrategy": {"type": "Recreate"}}}),
            "Recreate",
        ),
        (
            Kind::StatefulSet,
            json!({"metadata": {"annotations": {"misplaced/min-available": "most"}}}),
            "most",
        ),
    ] {
        let reason = get_unreadable(&decode(kind, object).unwrap());
        assert!(
            reason
                .as_ref()
                .is_some_and(|reason| reason.contains(expected)),
            "{kind}: {reason:?}"
        );
    }
}

#[test]
fn an_object_that_does_not_decode_is_unreadable_or_absent() {
    let json = br#"{"metadata": {"name": "a", "resourceVersion": "7", "labels": 3}}"#;
    // The field of labels is a varint.
    let protobuf = encode_field(
        1,
        &[
            &encode_field(1, b"a"),
            &encode_field(6, b"7"),
            &[11 << 3, 3][..],
        ]
        .concat(),
    );
    for kind in Kinds::all() {
        let descriptor = get_descriptor(kind);
        assert_eq!(descriptor.kind, kind);
        for decoded in [
            descriptor.decode_json(json).unwrap(),
            descriptor.decode_protobuf(&protobuf).unwrap(),
        ] {
            let key = decoded.change.get_key();
            assert_eq!(
                (key.kind, &*key.name, &*decoded.resource_version),
                (kind, "a", "7")
            );
            if let Some(object) = get_object(decoded.change) {
                assert!(
                    get_unreadable(&object).unwrap().contains("does not decode"),
                    "{kind}"
                );
            }
        }
    }
    let pod = unwrap_object!(
        Pod,
        decode(
            Kind::Pod,
            json!({"spec": {"nodeName": "n1", "affinity": 3}})
        )
    );
    assert_eq!(
        (pod.node.as_deref(), pod.rules.unreadable.is_some()),
        (Some("n1"), true)
    );
}

#[test]
fn text_is_bounded_and_need_not_be_utf8() {
    let annotation = [encode_field(1, b"note"), encode_field(2, b"\xff")].concat();
    let owner = [&encode_field(3, b"a\xff"), &[6 << 3, 1][..]].concat();
    let metadata = [
        encode_field(1, b"web"),
        encode_field(5, &[b'x'; 66_000]),
        encode_field(12, &annotation),
        encode_field(13, &owner),
    ];
    let spec = [
        encode_field(10, b"n1"),
        encode_field(22, &encode_field(3, b"\xff")),
    ];
    let encoded = [
        encode_field(1, &metadata.concat()),
        encode_field(2, &spec.concat()),
    ]
    .concat();
    let pod = unwrap_object!(
        Pod,
        get_object(
            get_descriptor(Kind::Pod)
                .decode_protobuf(&encoded)
                .unwrap()
                .change
        )
    );
    assert_eq!(
        (pod.node.as_deref(), &pod.rules.unreadable),
        (Some("n1"), &None)
    );
    assert_eq!(&*pod.get_workload().unwrap().name, "a\u{fffd}");
    assert_eq!(pod.uid.len(), 253);
}

#[test]
fn overhead_is_added_to_pod_level_requests() {
    let spec = json!({"overhead": {"cpu": "10m"}, "resources": {"requests": {"cpu": 2}}, "containers": [{}, {}]});
    let pod = unwrap_object!(Pod, decode(Kind::Pod, json!({"spec": spec})));
    assert_eq!(
        (
            pod.spec.requests.milli_cpu,
            pod.spec.scoring_milli_cpu,
            pod.spec.scoring_memory
        ),
        (2010, 2010, 400 << 20)
    );
}

#[test]
fn features_of_newer_servers_are_unmodelled() {
    use UnmodelledFeature::{DeclaredNodeFeatures, PodGroup};
    for (spec, expected) in [
        (
            json!({"schedulingGroup": {"podGroupName": "a"}}),
            Some(PodGroup),
        ),
        (
            json!({"hostNetwork": true, "hostUsers": false}),
            Some(DeclaredNodeFeatures),
        ),
        (
            json!({"containers": [{"restartPolicyRules": [{"action": "RestartAllContainers"}]}]}),
            Some(DeclaredNodeFeatures),
        ),
        (
            json!({"containers": [{"volumeMounts": [{"bindMountOptions": ["noexec"]}]}]}),
            Some(DeclaredNodeFeatures),
        ),
        (
            json!({"hostUsers": false, "containers": [{"volumeMounts": [{"name": "a"}]}]}),
            None,
        ),
    ] {
        let pod = unwrap_object!(Pod, decode(Kind::Pod, json!({"spec": spec})));
        assert_eq!(pod.spec.unmodelled, expected, "{spec}");
    }
}
