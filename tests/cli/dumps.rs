//! Files made by the real kubectl give the same report as the cluster that they came from.

use std::fs::File;

use serde_json::{Value, json};
use testbed::{Cluster, CommandOutput, Misplaced, assert_fails_with, wait_until_eq};

use crate::{BINARY, TestDirectory, build_command, load_shop, run_command, run_on_shop};

fn audit_files(files: &[&str]) -> Value {
    let output = run_command(
        &["audit", "-o", "json"]
            .into_iter()
            .chain(files.iter().flat_map(|file| ["-f", file]))
            .collect::<Vec<_>>(),
    );
    assert_eq!(output.stderr, "", "{files:?}");
    let mut report = output.parse_json();
    report["summary"].as_object_mut().unwrap().remove("files");
    report
}

#[test]
fn every_form_that_kubectl_writes_gives_the_live_report() {
    let (cluster, directory) = (Cluster::start(), TestDirectory::new());
    cluster.api.seed_objects(&load_shop());
    let expected = run_on_shop("audit -o json").parse_json();
    wait_until_eq(expected.clone(), || {
        Misplaced::new(BINARY, cluster.write_kubeconfig()).audit()
    });
    let kubectl = |line: &str| {
        CommandOutput::capture(
            &mut cluster.build_kubectl_command(&line.split(' ').collect::<Vec<_>>()),
        )
        .expect_success()
    };
    kubectl("create deployment -n shop blog --image blog");
    kubectl("create configmap -n shop settings --from-literal items=3");

    for format in ["json", "yaml"] {
        let dump = kubectl(&format!(
            "get nodes,namespaces,all,configmaps -A --show-managed-fields -o {format}"
        ));
        let windows = dump.replace('\n', "\r\n");
        let utf16 = |bytes: fn(u16) -> [u8; 2]| {
            format!("\u{feff}{windows}")
                .encode_utf16()
                .flat_map(bytes)
                .collect::<Vec<_>>()
        };
        for (form, bytes) in [
            ("plain", dump.clone().into_bytes()),
            ("crlf", windows.clone().into_bytes()),
            ("bom", format!("\u{feff}{dump}").into_bytes()),
            ("powershell", utf16(u16::to_le_bytes)),
            ("big-endian", utf16(u16::to_be_bytes)),
        ] {
            assert_eq!(
                audit_files(&[&directory.write(form, bytes)]),
                expected,
                "{format} {form}"
            );
        }
        let whole = directory.write("whole", &dump);
        assert_eq!(audit_files(&[&whole, &whole]), expected, "{format} twice");
        let piped = build_command(&["audit", "-o", "json", "-f", "-"])
            .stdin(File::open(&whole).unwrap())
            .output()
            .unwrap();
        assert_eq!(
            serde_json::from_slice::<Value>(&piped.stdout).unwrap(),
            expected,
            "{format} on stdin"
        );
        for end in (1..20).map(|part| dump.len() * part / 20) {
            assert_fails_with(
                &run_command(&["audit", "-f", &directory.write("cut", &dump[..end])]),
                &["cut"],
            );
        }
    }

    let raw = ["pods", "nodes", "namespaces", "services"]
        .map(|resource| kubectl(&format!("get --raw /api/v1/{resource}")));
    let files: Vec<_> = raw
        .iter()
        .enumerate()
        .map(|(at, list)| directory.write(&format!("raw-{at}"), list))
        .collect();
    assert_eq!(
        audit_files(&files.iter().map(String::as_str).collect::<Vec<_>>()),
        expected,
        "typed lists"
    );
    assert_eq!(
        audit_files(&[&directory.write("joined", raw.concat())]),
        expected,
        "typed lists in one file"
    );
    let kind_last = raw
        .map(|list| serde_json::from_str::<Value>(&list).unwrap())
        .map(|list| {
            format!(
                r#"{{"items": {}, "kind": {}}}"#,
                list["items"],
                json!(list["kind"])
            )
        });
    assert_eq!(
        audit_files(&[&directory.write("sorted", kind_last.concat())]),
        expected,
        "typed lists with their kind last"
    );

    // The Eviction API consults budgets only for a pod that has started.
    kubectl(
        r#"patch pod -n shop web-7d9c6b5f4-9tq4d --subresource=status -p {"status":{"phase":"Running"}}"#,
    );
    let dump = directory.get_path("cluster-info").display().to_string();
    kubectl(&format!("cluster-info dump -A --output-directory {dump}"));
    assert_eq!(audit_files(&[&dump]), expected, "cluster-info dump");
    let drain = Misplaced::new(BINARY, "/dev/null")
        .run_command(&["what-if", "drain", "node-1", "-f", &dump]);
    testbed::assert_contains_all(&drain.stdout, &["poddisruptionbudgets were not read"]);

    for format in ["json", "yaml"] {
        let dump = kubectl(&format!("cluster-info dump -A -o {format}"));
        assert!(dump.contains("==== START logs for container"), "{dump}");
        // There is no kubelet, so these sections hold an error. Real logs can look like anything.
        let log = r#"{"kind": "Pod", "metadata": {"name": "logged"}}
---
==== END logs for container other of pod a/b ====
no final newline: ["#;
        let with_logs = dump.replace("==== END logs", &format!("{log}==== END logs"));
        for text in [dump, with_logs] {
            assert_eq!(
                audit_files(&[&directory.write("cluster-info.txt", text)]),
                expected,
                "cluster-info dump in {format}"
            );
        }

        let events = ["namespaces", "nodes", "pods"].map(|resource| {
            let line = format!(
                "get {resource} -A --watch --output-watch-events --request-timeout 1s -o {format}"
            );
            let output = CommandOutput::capture(
                &mut cluster.build_kubectl_command(&line.split(' ').collect::<Vec<_>>()),
            );
            directory.write(&format!("{resource}-events"), output.stdout)
        });
        assert_eq!(
            audit_files(&events.each_ref().map(String::as_str)),
            expected,
            "watch events in {format}"
        );
    }

    let page = directory.write("page", kubectl("get --raw /api/v1/pods?limit=2"));
    assert_fails_with(
        &run_command(&["audit", "-f", &page, "-f", &files[1]]),
        &["page", "truncated"],
    );
    for line in ["get pods -A", "get nodes,pods -n shop -o wide"] {
        assert_fails_with(
            &run_command(&["audit", "-f", &directory.write("table.txt", kubectl(line))]),
            &["table.txt", "table output"],
        );
    }
}
