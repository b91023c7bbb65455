//! Credential plugins. Each is a shell script that records its calls.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::{Value, json};
use testbed::{ADMIN_TOKEN, CommandOutput, Controller, Misplaced, find_program, wait_until};

use crate::fixture::{ClientFixture, ClientPair, encode_base64};

const API_VERSION: &str = "client.authentication.k8s.io/v1";
const PLUGIN: &str = r#"#!/bin/sh
if [ -t 0 ]; then echo "$KUBERNETES_EXEC_INFO" >>terminal-calls; fi
echo "$KUBERNETES_EXEC_INFO" >>calls
printf '%s' "$OUTPUT"
exit "$1"
"#;

/// A user whose plugin prints an ExecCredential with `status`. `fields` override its `exec` entry.
pub fn build_plugin_user(fixture: &ClientFixture, status: Value, fields: Value) -> Value {
    let script = fixture.write_file("plugin", PLUGIN);
    fs::set_permissions(script, fs::Permissions::from_mode(0o755)).unwrap();
    let output = json!({"apiVersion": API_VERSION, "kind": "ExecCredential", "status": status});
    let mut exec = json!({
        "apiVersion": API_VERSION,
        "command": "./plugin",
        "args": ["0"],
        "env": [{"name": "OUTPUT", "value": output.to_string()}],
        "interactiveMode": "IfAvailable",
    });
    exec.as_object_mut()
        .unwrap()
        .extend(fields.as_object().unwrap().clone());
    json!({"exec": exec})
}

fn build_clients(fixture: &ClientFixture, fields: Value) -> ClientPair {
    fixture.build_clients(
        json!({}),
        build_plugin_user(fixture, json!({"token": ADMIN_TOKEN}), fields),
    )
}

/// Runs `command`, and returns the `KUBERNETES_EXEC_INFO` of each call and how many had a terminal.
#[track_caller]
fn record_calls(fixture: &ClientFixture, command: &mut Command) -> (Vec<Value>, usize) {
    let logs = ["calls", "terminal-calls"].map(|name| fixture.write_file(name, ""));
    let output = CommandOutput::capture(command);
    assert!(output.stdout.contains(r#""web""#), "{output:?}");
    let [calls, terminal_calls] = logs.map(|path| fs::read_to_string(path).unwrap());
    let calls = serde_json::Deserializer::from_str(&calls)
        .into_iter()
        .map(Result::unwrap);
    (
        calls.collect(),
        terminal_calls.matches("ExecCredential").count(),
    )
}

/// Returns the `spec` that both clients pass in their only call.
#[track_caller]
fn assert_same_single_call(fixture: &ClientFixture, mut clients: ClientPair) -> Value {
    let (mut expected, expected_terminal_count) = record_calls(fixture, &mut clients.kubectl);
    if let Some(cluster) = expected[0]["spec"].get_mut("cluster") {
        cluster
            .as_object_mut()
            .unwrap()
            .retain(|_, value| !value.is_null());
    }
    let (calls, terminal_count) = record_calls(fixture, &mut clients.misplaced);
    assert_eq!(
        (&calls, terminal_count),
        (&expected, expected_terminal_count)
    );
    assert_eq!(calls.len(), 1);
    calls[0]["spec"].clone()
}

fn attach_terminal(clients: ClientPair) -> ClientPair {
    clients.wrap(|words| {
        let mut script = find_program("script");
        script.args([
            "--quiet",
            "--command",
            &shlex::try_join(words.iter().copied()).unwrap(),
            "/dev/null",
        ]);
        script
    })
}

#[test]
fn a_credential_plugin_is_run_as_kubectl_runs_it() {
    let fixture = ClientFixture::start(Vec::new());
    assert_it_runs_once(&fixture);
    assert_it_is_interactive_only_on_a_terminal(&fixture);
    assert_failures_are_named_without_secrets(&fixture);
    assert_the_controller_renews_an_expired_token(&fixture);
}

fn assert_it_runs_once(fixture: &ClientFixture) {
    let in_45_seconds = k8s_openapi::jiff::Timestamp::now() + std::time::Duration::from_secs(45);
    for expiration in [
        json!(format!("{in_45_seconds:.0}")),
        json!("2999-01-01T00:00:00Z"),
        Value::Null,
    ] {
        let status = json!({"token": ADMIN_TOKEN, "expirationTimestamp": expiration});
        let user = build_plugin_user(fixture, status, json!({}));
        assert_same_single_call(fixture, fixture.build_clients(json!({}), user));
    }
    let spec = assert_same_single_call(
        fixture,
        build_clients(fixture, json!({"provideClusterInfo": true})),
    );
    assert_eq!(
        spec["cluster"]["certificate-authority-data"],
        encode_base64(fixture.cluster.certificate())
    );

    let mut user = build_plugin_user(fixture, json!({}), json!({"args": ["1"]}));
    user["token"] = ADMIN_TOKEN.into();
    fixture.build_clients(json!({}), user).assert_both_connect();
}

fn assert_it_is_interactive_only_on_a_terminal(fixture: &ClientFixture) {
    let in_mode = |mode| build_clients(fixture, json!({"interactiveMode": mode}));
    for (clients, expected) in [
        (in_mode("IfAvailable"), false),
        (in_mode("Never"), false),
        (attach_terminal(in_mode("IfAvailable")), true),
        (attach_terminal(in_mode("Always")), true),
        (attach_terminal(in_mode("Never")), false),
    ] {
        assert_eq!(
            assert_same_single_call(fixture, clients)["interactive"],
            expected
        );
    }
    in_mode("Always").assert_both_fail(&["interactiveMode Always", "not a terminal"]);
}

fn assert_failures_are_named_without_secrets(fixture: &ClientFixture) {
    let missing = json!({"command": "no-such-credential-plugin", "installHint": "Install it with\n  make plugin"});
    let not_json = json!({"env": [{"name": "OUTPUT", "value": format!("token {ADMIN_TOKEN}")}]});
    let failures: [(_, &[&str]); 3] = [
        (
            missing,
            &[
                "no-such-credential-plugin was not found",
                "Install it with make plugin",
            ],
        ),
        (
            json!({"args": ["3", ADMIN_TOKEN]}),
            &["plugin failed", "exit status: 3"],
        ),
        (not_json, &["did not print an ExecCredential"]),
    ];
    for (fields, causes) in failures {
        let error = build_clients(fixture, fields).assert_both_fail(causes);
        assert!(!error.contains(ADMIN_TOKEN), "{error}");
    }
    let without_token = build_plugin_user(fixture, json!({"token": ""}), json!({}));
    fixture
        .build_clients(json!({}), without_token)
        .assert_both_fail(&["neither a token nor a certificate"]);
}

fn assert_the_controller_renews_an_expired_token(fixture: &ClientFixture) {
    let status = json!({"token": ADMIN_TOKEN, "expirationTimestamp": "2020-01-01T00:00:00Z"});
    let kubeconfig =
        fixture.write_kubeconfig(json!({}), build_plugin_user(fixture, status, json!({})));
    let calls = fixture.write_file("calls", "");
    let mut command =
        Misplaced::new(env!("CARGO_BIN_EXE_misplaced"), kubeconfig).build_command(&["run"]);
    let mut controller =
        Controller::spawn(command.current_dir(fixture.cluster.get_temp_directory()));
    controller.wait_until_ready();

    // The API server accepts the token, so only its expiry can cause a call.
    let count_calls = || fs::read_to_string(&calls).unwrap().lines().count();
    let initial_count = count_calls();
    wait_until("the plugin runs again", || count_calls() > initial_count);
    controller.wait_for_findings(&["default/web NodeSelector"]);
}
