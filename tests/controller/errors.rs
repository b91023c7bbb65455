//! A command that cannot work names the cause and the remedy, and never prints a clean report.

use std::fs;
use std::net::TcpListener;
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::json;
use testbed::{
    Cluster, CommandOutput, UNPRIVILEGED_USER, assert_contains_all, assert_fails_with,
    reserve_port, wait_until,
};

use crate::build_misplaced;

#[track_caller]
fn assert_fails_quickly(command: &mut Command, fragments: &[&str]) {
    let started_at = Instant::now();
    assert_fails_with(&CommandOutput::capture(command), fragments);
    assert!(
        started_at.elapsed() < Duration::from_secs(30),
        "the command retried instead of failing"
    );
}

#[test]
fn a_missing_or_wrong_kubeconfig_is_named() {
    let cluster = Cluster::start();
    let malformed = cluster.get_temp_directory().join("malformed");
    fs::write(&malformed, "clusters: [").unwrap();

    for subcommand in [&["audit"][..], &["run", "--listen", "127.0.0.1:0"]] {
        let command = || build_misplaced(cluster.write_kubeconfig()).build_command(subcommand);
        assert_fails_quickly(
            command()
                .env_remove("KUBECONFIG")
                .env("HOME", cluster.get_temp_directory()),
            &["--kubeconfig"],
        );
        assert_fails_quickly(
            command().args(["--kubeconfig", "no-such-file"]),
            &["no-such-file"],
        );
        assert_fails_quickly(command().env("KUBECONFIG", &malformed), &["kubeconfig"]);
        assert_fails_quickly(
            command().args(["--context", "staging"]),
            &["staging", "context"],
        );
    }
}

#[test]
fn a_server_that_is_absent_untrusted_or_rejects_the_token_is_named() {
    let cluster = Cluster::start();
    let absent = format!("https://127.0.0.1:{}", reserve_port());
    let without_authority = cluster.write_kubeconfig();
    let config = fs::read_to_string(&without_authority).unwrap();
    fs::write(
        &without_authority,
        config.replace("certificate-authority-data", "no-authority"),
    )
    .unwrap();

    let cases: [(_, &[&str]); 3] = [
        (
            cluster.write_kubeconfig_for(&absent, &json!({"token": "any"})),
            &[&absent, "refused", "kubectl cluster-info"],
        ),
        (without_authority, &["certificate"]),
        (
            cluster.write_kubeconfig_with_token("stale"),
            &["credentials"],
        ),
    ];
    for (kubeconfig, fragments) in cases {
        let misplaced = build_misplaced(kubeconfig);
        assert_fails_quickly(&mut misplaced.build_command(&["audit"]), fragments);

        let controller = misplaced.spawn_controller(&[]);
        wait_until("a warning is logged", || {
            !controller.get_warning_logs().is_empty()
        });
        assert_contains_all(&controller.process.read_log(), fragments);
        assert_eq!(controller.get("/readyz").0, 503);
    }
}

#[test]
fn a_missing_permission_is_named_with_the_user() {
    let cluster = Cluster::start();
    let misplaced = build_misplaced(cluster.write_unprivileged_kubeconfig());
    let resources = ["pods", "nodes", "namespaces"];

    for missing in resources {
        let granted: Vec<_> = resources
            .into_iter()
            .filter(|&resource| resource != missing)
            .collect();
        cluster.api.grant_permissions(UNPRIVILEGED_USER, &granted);
        let (cause, remedy) = (
            format!("cannot list {missing}"),
            format!("list and watch on {missing}"),
        );
        assert_fails_quickly(
            &mut misplaced.build_command(&["audit", "-o", "json"]),
            &[&cause, "forbidden", "\"dev\"", &remedy],
        );
    }

    cluster.api.grant_permissions(UNPRIVILEGED_USER, &resources);
    misplaced.run_command(&["audit"]).expect_success();
    let controller = misplaced.start_controller(&[]);
    wait_until("the missing permission on Events is logged", || {
        controller.get_warning_logs().iter().any(|line| {
            line.contains("forbidden") && line.contains("list, create and patch on events")
        })
    });
}

#[test]
fn a_port_in_use_is_named() {
    let cluster = Cluster::start();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();

    let mut run =
        build_misplaced(cluster.write_kubeconfig()).build_command(&["run", "--listen", &address]);
    assert_fails_quickly(&mut run, &[&address, "in use", "--listen"]);
}
