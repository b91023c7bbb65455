//! What each command prints. `INSTA_UPDATE=always` rewrites the snapshots.

use std::process::Stdio;

use insta::assert_snapshot;
use serde_json::json;
use testbed::{Build, CommandOutput, build_node, build_pod};

use crate::{
    SHOP, TestDirectory, build_command, edit_object, format_list, load_shop, run_command,
    run_on_objects, run_on_shop,
};

#[test]
fn each_output_matches_its_snapshot() {
    for (name, line, code) in [
        ("audit-table", "audit", 1),
        ("audit-wide", "audit -o wide", 1),
        ("audit-json", "audit -n ml -o json", 1),
        ("audit-yaml", "audit -l app=web -o yaml", 1),
        ("explain-anti-affinity", "explain web-7d9c6b5f4-x2k8q", 1),
        (
            "explain-stranded",
            "explain -n ml ranker-84d5f6c7b-w9hg5",
            1,
        ),
        ("explain-spread", "explain shop/api-6c4b8d97f-7kd2v", 0),
        ("explain-preferences", "explain pod/cart-58f7c9d6b-4hx9z", 0),
        ("explain-healthy", "explain db-0", 0),
        ("resilience-table", "resilience", 1),
        ("resilience-wide", "resilience -n shop -o wide", 1),
        ("resilience-json", "resilience -l app=queue -o json", 1),
        ("resilience-csv", "resilience -l app=pay -o csv", 0),
        ("explain-workload", "explain deploy/web", 1),
        ("explain-stateful-set", "explain sts db", 0),
        ("explain-node", "explain node/node-1", 1),
        ("explain-yaml", "explain web-7d9c6b5f4-x2k8q -o yaml", 1),
        ("plan-table", "plan", 1),
        ("what-if-delete-node", "what-if delete node node-3", 1),
        (
            "what-if-delete-stranded-pod",
            "what-if delete pod/ranker-84d5f6c7b-w9hg5",
            1,
        ),
        (
            "what-if-label",
            "what-if label node/node-2 topology.kubernetes.io/zone=a -o wide",
            1,
        ),
        (
            "what-if-taint",
            "what-if taint node node-3 spot:NoSchedule -o json",
            1,
        ),
    ] {
        let output = run_on_shop(line);
        assert_eq!((output.code, &*output.stderr), (Some(code), ""), "{line}");
        assert_snapshot!(name, output.stdout, line);
    }
}

#[test]
fn the_table_fits_a_narrow_terminal_even_with_long_names() {
    let mut objects = load_shop();
    objects.push(
        build_pod("shop", &"long-name.".repeat(25), "node-1").node_selector(&[("pool", "gpu")]),
    );
    objects.push(build_pod("shop", "old-0", "node-9"));
    let directory = TestDirectory::new();
    let output = CommandOutput::capture(
        build_command(&[
            "audit",
            "-f",
            &directory.write("dump.json", format_list(&objects)),
        ])
        .env("COLUMNS", "80"),
    );
    assert_eq!(
        output.stdout.lines().map(|line| line.chars().count()).max(),
        Some(80)
    );
    assert_snapshot!("audit-80-columns", output.stdout);
}

#[test]
fn yaml_holds_the_same_data_as_json() {
    let mut objects = load_shop();
    objects.extend(
        ["true", "1e3", "null", "no"]
            .map(|name| build_pod("shop", name, "node-1").node_selector(&[("a", "b")])),
    );
    assert_eq!(
        testbed::parse_yaml_documents(&run_on_objects(&objects, "audit -o yaml").stdout),
        [run_on_objects(&objects, "audit -o json").parse_json()]
    );
}

#[test]
fn the_readme_shows_what_the_example_prints() {
    let readme = std::fs::read_to_string("README.md").unwrap();
    for line in [
        "audit -l app=ranker",
        "what-if drain node-3",
        "resilience -l app=queue",
    ] {
        let args: Vec<_> = line.split(' ').chain(["-f", SHOP]).collect();
        let output = CommandOutput::capture(build_command(&args).env("COLUMNS", "100")).stdout;
        let transcript = format!("$ misplaced {line} -f {SHOP}\n{output}");
        assert!(readme.contains(&transcript), "{transcript}");
    }
}

#[test]
fn colour_appears_only_where_it_is_wanted() {
    assert!(!run_on_shop("audit").stdout.contains('\x1b'));
    let coloured = CommandOutput::capture(
        build_command(&["audit", "-f", SHOP])
            .env_remove("NO_COLOR")
            .env("CLICOLOR_FORCE", "1"),
    );
    assert!(coloured.stdout.contains("\x1b[31mviolation"));
}

#[test]
fn control_characters_in_a_file_never_reach_the_terminal() {
    let nasty = "x\x1b]0;title\x07\u{9b}2J\r\u{202e}";
    let mut objects = vec![
        build_node(nasty),
        build_pod(nasty, nasty, nasty).node_selector(&[(nasty, nasty)]),
        build_pod("a", "b", "\x1b[2J"),
    ];
    edit_object(&mut objects[1..], nasty, |pod| {
        pod["metadata"]["ownerReferences"] =
            json!([{"kind": nasty, "name": nasty, "controller": true}])
    });
    let mut outcomes = [
        "audit",
        "audit -o wide",
        "audit -o json",
        "audit -o yaml",
        "explain b",
        "what-if delete nodes --all",
    ]
    .map(|line| run_on_objects(&objects, line))
    .into_iter()
    .collect::<Vec<_>>();
    let directory = TestDirectory::new();
    outcomes.push(run_command(&[
        "audit",
        "-f",
        &directory.write(
            "a\x1b.json",
            json!({"kind": "Pod", "spec": nasty}).to_string(),
        ),
    ]));
    for CommandOutput { stdout, stderr, .. } in outcomes {
        let text = stdout + &stderr;
        assert!(text.contains("u{1b}"), "{text}");
        assert!(
            !text.contains(|c: char| (c.is_control() && c != '\n') || c == '\u{202e}'),
            "{text:?}"
        );
    }
}

#[test]
fn a_closed_pipe_ends_the_program_quietly() {
    for line in [
        "audit",
        "audit -o json",
        "audit -o yaml",
        "explain web-7d9c6b5f4-x2k8q",
        "what-if delete node node-3",
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = build_command(&line.split(' ').chain(["-f", SHOP]).collect::<Vec<_>>());
        let output = command
            .stdout(writer)
            .stderr(Stdio::piped())
            .output()
            .unwrap();
        assert_eq!(
            (
                output.status.code(),
                &*String::from_utf8_lossy(&output.stderr)
            ),
            (Some(1), ""),
            "{line}"
        );
    }
}
