//! What `explain` advises.

use serde_json::{Value, json};
use testbed::{assert_fails_with, build_pod};

use crate::{edit_object, load_shop, run_on_objects, run_on_shop};

const WEB: &str = "web-7d9c6b5f4-x2k8q";

fn explain_edited_shop(change: impl FnOnce(&mut Vec<Value>)) -> String {
    let mut objects = load_shop();
    // Otherwise the other pod of the pair would be evicted in its place.
    edit_object(&mut objects, "web-7d9c6b5f4-9tq4d", |pod| {
        pod["metadata"]["ownerReferences"] = json!([])
    });
    change(&mut objects);
    run_on_objects(&objects, &format!("explain {WEB}")).stdout
}

#[test]
fn an_eviction_is_suggested_only_where_a_replacement_would_come_and_fit() {
    assert!(explain_edited_shop(|_| {}).contains("/eviction -f -"));
    let claim = json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]);
    let spare_nodes = |objects: &mut Vec<Value>, spec: Value| {
        for name in ["node-3", "node-4"] {
            edit_object(objects, name, |node| node["spec"] = spec.clone());
        }
    };
    for (text, reason) in [
        (
            explain_edited_shop(|objects| {
                edit_object(objects, WEB, |pod| {
                    pod["metadata"]["ownerReferences"] = json!([])
                })
            }),
            "no controller",
        ),
        (
            explain_edited_shop(|objects| {
                edit_object(objects, WEB, |pod| pod["spec"]["volumes"] = claim)
            }),
            "PersistentVolumeClaim data is not in the input",
        ),
        (
            explain_edited_shop(|objects| {
                spare_nodes(
                    objects,
                    json!({"taints": [{"key": "gpu", "effect": "NoSchedule"}]}),
                )
            }),
            "2 nodes have the taint gpu:NoSchedule",
        ),
        (
            explain_edited_shop(|objects| spare_nodes(objects, json!({"unschedulable": true}))),
            "node-3 (cordoned)",
        ),
    ] {
        assert!(
            text.contains(reason) && !text.contains("kubectl create"),
            "{text}"
        );
    }
}

#[test]
fn a_name_from_a_file_stays_one_word_in_the_suggested_command() {
    let text = explain_edited_shop(|objects| {
        edit_object(objects, WEB, |pod| {
            pod["spec"]["nodeSelector"] = json!({"pool": "a; reboot"})
        })
    });
    assert!(
        text.contains("kubectl label --overwrite node/node-1 'pool=a; reboot'\n"),
        "{text}"
    );
}

#[test]
fn an_unaudited_pod_is_not_called_clean() {
    let mut objects = load_shop();
    objects.push(build_pod("shop", "old-0", "node-9"));
    let output = run_on_objects(&objects, "explain old-0");
    assert_eq!(output.code, Some(2));
    assert!(
        output
            .stdout
            .contains("unaudited: node node-9 is not known"),
        "{}",
        output.stdout
    );
}

#[test]
fn a_name_that_is_missing_or_ambiguous_is_refused() {
    assert_fails_with(&run_on_shop("explain web"), &["pod \"web\" not found"]);
    assert_fails_with(
        &crate::run_command(&[
            "explain",
            "db-0",
            "-f",
            "tests/cases/namespaces-same-pod-name.yaml",
        ]),
        &["bank, shop", "-n"],
    );
}
