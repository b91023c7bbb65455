//! `--as`, `--as-group` and `--as-uid`.

use misplaced::client::cluster::ConnectionOptions;
use serde_json::json;
use testbed::{ADMIN_TOKEN, CommandOutput, Misplaced, UNPRIVILEGED_USER, assert_fails_with};

use crate::fixture::ClientFixture;

#[test]
fn impersonation_flags_mean_what_they_mean_to_kubectl() {
    let fixture = ClientFixture::start(Vec::new());
    let as_admin = |args| fixture.build_admin_clients(json!({})).with_args(args);

    as_admin(&["--as", "alice"]).assert_both_fail(&["forbidden", r#"User "alice""#]);
    as_admin(&[
        "--as=alice",
        "--as-uid=7",
        "--as-group=system:masters",
        "--as-group=other",
    ])
    .assert_both_connect();
    as_admin(&["--as-group=system:masters"]).assert_both_fail(&["Name one with --as"]);
    as_admin(&["--as-uid=7"]).assert_both_fail(&["Name one with --as"]);

    let as_alice =
        || fixture.build_clients(json!({}), json!({"token": ADMIN_TOKEN, "as": "alice"}));
    as_alice().assert_both_fail(&[r#"User "alice""#]);
    as_alice()
        .with_args(&["--as=bob"])
        .assert_both_fail(&[r#"User "bob""#]);
    as_alice()
        .with_args(&["--as-group=system:masters"])
        .assert_both_connect();

    let unprivileged = fixture.build_clients_for(fixture.cluster.write_unprivileged_kubeconfig());
    let error = unprivileged
        .with_args(&["--as=alice"])
        .assert_both_fail(&[UNPRIVILEGED_USER, "need the verb impersonate"]);
    assert!(!error.contains("ClusterRole"), "{error}");

    let misplaced = Misplaced::new(
        env!("CARGO_BIN_EXE_misplaced"),
        fixture.cluster.write_kubeconfig(),
    );
    assert_fails_with(
        &misplaced.run_command(&["--as", "alice", "audit"]),
        &[r#"User "alice""#],
    );
    let split_flags = [
        "--as-group=system:masters",
        "--as=alice",
        "audit",
        "--as-group=other",
        "--fail-on=never",
    ];
    misplaced.run_command(&split_flags).expect_success();

    assert_printed_arguments_give_kubectl_the_same_identity(&fixture);
}

fn assert_printed_arguments_give_kubectl_the_same_identity(fixture: &ClientFixture) {
    let options = ConnectionOptions {
        kubeconfig: Some(fixture.cluster.write_kubeconfig()),
        context: Some("testbed".into()),
        impersonate_user: Some("-alice smith".into()),
        impersonate_uid: Some("7".into()),
        impersonate_groups: vec!["a,b".into(), "c".into()],
        request_timeout: None,
    };
    let mut kubectl = fixture
        .cluster
        .build_kubectl_command(&["auth", "whoami", "-o", "json"]);
    kubectl.env(
        "KUBECONFIG",
        fixture.cluster.write_unprivileged_kubeconfig(),
    );
    let review = CommandOutput::capture(kubectl.args(options.to_kubectl_args())).parse_json();
    assert_eq!(
        review["status"]["userInfo"],
        json!({"username": "-alice smith", "uid": "7", "groups": ["a,b", "c", "system:authenticated"]})
    );
}
