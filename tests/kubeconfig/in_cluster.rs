//! A pod's service account, in a mount namespace.

use std::fs;

use serde_json::json;
use testbed::{CommandOutput, USED_RESOURCES, assert_fails_with};

use crate::fixture::ClientFixture;

const MOUNT_PATH: &str = "/run/secrets/kubernetes.io/serviceaccount";

#[test]
fn a_pods_service_account_is_used_and_each_missing_file_is_named() {
    let fixture = ClientFixture::start(Vec::new());
    let api = &fixture.cluster.api;
    api.create(&json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"namespace": "default", "name": "misplaced"}}));
    api.grant_permissions("system:serviceaccount:default:misplaced", &USED_RESOURCES);
    let volume = fixture.cluster.get_temp_directory().join("serviceaccount");
    fs::create_dir(&volume).unwrap();
    let files = [
        (
            "token",
            api.create_service_account_token("default", "misplaced"),
        ),
        ("ca.crt", fixture.cluster.certificate().into()),
        ("namespace", "tools".into()),
    ];
    for (name, content) in &files {
        fs::write(volume.join(name), content).unwrap();
    }
    // The tmpfs hides any real service account of the machine that runs the test.
    let build_pod_clients = || {
        (fixture.build_clients_for(""))
            .with_variable("KUBERNETES_SERVICE_HOST", "127.0.0.1")
            .with_variable("KUBERNETES_SERVICE_PORT", fixture.get_port())
            .with_mounts(&[
                "--tmpfs",
                "/run",
                "--ro-bind",
                volume.to_str().unwrap(),
                MOUNT_PATH,
            ])
    };

    build_pod_clients().assert_both_connect();
    let mut with_context = build_pod_clients().misplaced;
    assert_fails_with(
        &CommandOutput::capture(with_context.arg("--context=prod")),
        &["prod", "no kubeconfig"],
    );

    // Without the token, kubectl would try localhost:8080, so it is not run.
    for (name, content) in &files {
        fs::remove_file(volume.join(name)).unwrap();
        let output = CommandOutput::capture(&mut build_pod_clients().misplaced);
        assert_fails_with(
            &output,
            &[
                &format!("{MOUNT_PATH}/{name}"),
                "automountServiceAccountToken",
            ],
        );
        fs::write(volume.join(name), content).unwrap();
    }
}
