//! Directories, compressed files, archives and support bundles.

use std::{
    fs::{self, File},
    io::{Cursor, Write},
    os::unix::fs::symlink,
};

use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};
use testbed::{CommandOutput, assert_contains_all, assert_fails_with, list_findings};
use zip::{ZipWriter, write::SimpleFileOptions};

use crate::{TestDirectory, build_command, format_list, load_shop, run_command, run_on_shop};

/// Paths and contents.
type Members = Vec<(String, Vec<u8>)>;

fn compress(content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(content.as_ref()).unwrap();
    encoder.finish().unwrap()
}

fn build_member(path: &str, content: impl AsRef<[u8]>) -> (String, Vec<u8>) {
    (path.into(), content.as_ref().into())
}

fn build_tar(members: &Members) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for (path, content) in members {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        builder
            .append_data(&mut header, path, &content[..])
            .unwrap();
    }
    builder.into_inner().unwrap()
}

fn build_zip(members: &Members) -> Vec<u8> {
    let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
    for (path, content) in members {
        writer
            .start_file(path, SimpleFileOptions::default())
            .unwrap();
        writer.write_all(content).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

/// Writes `members` as a directory, a `.tar.gz` and a `.zip`, and returns the three paths.
fn write_containers(directory: &TestDirectory, members: &Members) -> [String; 3] {
    for (path, content) in members {
        let path = directory.get_path("root").join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    [
        directory.get_path("root").display().to_string(),
        directory.write("root.tar.gz", compress(build_tar(members))),
        directory.write("root.zip", build_zip(members)),
    ]
}

fn select_objects(kind: &str) -> Vec<Value> {
    load_shop()
        .into_iter()
        .filter(|object| object["kind"] == kind)
        .collect()
}

fn remove_kind(mut object: Value) -> Value {
    object
        .as_object_mut()
        .unwrap()
        .retain(|key, _| key != "kind" && key != "apiVersion");
    object
}

fn audit_files(path: &str) -> CommandOutput {
    run_command(&["audit", "-o", "json", "-f", path])
}

#[track_caller]
fn assert_shop_findings(output: &CommandOutput, read: usize, skipped: usize) {
    assert_eq!(output.stderr, "");
    let report = output.parse_json();
    assert_eq!(
        list_findings(&report),
        list_findings(&run_on_shop("audit -o json").parse_json())
    );
    assert_eq!(
        report["summary"]["files"],
        json!({"read": read, "skipped": skipped})
    );
}

/// The example cluster in the layouts of troubleshoot.sh, must-gather and the Insights operator.
fn build_bundles() -> [Members; 3] {
    let build_list = |kind: &str| json!({"apiVersion": "v1", "kind": format!("{kind}List"), "items": select_objects(kind)});
    let to_yaml = |value: &Value| format!("---\n{}", serde_saphyr::to_string(value).unwrap());
    let kindless_namespaces: Value = select_objects("Namespace")
        .into_iter()
        .map(remove_kind)
        .collect();
    let troubleshoot = vec![
        build_member(
            "b/cluster-resources/namespaces.json",
            kindless_namespaces.to_string(),
        ),
        build_member(
            "b/cluster-resources/nodes.json",
            build_list("Node").to_string(),
        ),
        build_member(
            "b/cluster-resources/pods/shop.json",
            build_list("Pod").to_string(),
        ),
    ];
    let mut must_gather = vec![build_member(
        "image/namespaces/shop/core/pods.yaml",
        to_yaml(&build_list("Pod")),
    )];
    let mut insights = Vec::new();
    for (index, object) in load_shop().into_iter().enumerate() {
        let (gathered_directory, insights_directory) = match object["kind"].as_str().unwrap() {
            "Node" => ("cluster-scoped-resources/core/nodes", Some("node")),
            "Pod" => ("namespaces/shop/pods/name", Some("pod/shop")),
            _ => ("namespaces/shop", None),
        };
        must_gather.push(build_member(
            &format!("image/{gathered_directory}/{index}.yaml"),
            to_yaml(&object),
        ));
        insights.push(match insights_directory {
            Some(directory) => build_member(
                &format!("config/{directory}/{index}.json"),
                remove_kind(object).to_string(),
            ),
            None => build_member(&format!("config/{index}.json"), object.to_string()),
        });
    }
    [troubleshoot, must_gather, insights]
}

#[test]
fn a_support_bundle_is_read_as_a_directory_and_as_an_archive() {
    let other_files = [
        build_member(
            "analysis.json",
            r#"[{"name": "check", "severity": "warn"}]"#,
        ),
        build_member("a/errors.json", r#"["forbidden"]"#),
        build_member("a/kindless.json", r#"{"metadata": {"name": "a"}}"#),
        build_member("namespaces/a/pods/b/log.json", r#"{"level": "info"}"#),
        build_member("a/empty.json", ""),
        build_member("a/redacted.yaml", "password: ***HIDDEN***: ["),
        build_member("a/current.log", "started"),
        build_member("a/._pods.json", "\0\x05"),
    ];
    for mut members in build_bundles() {
        let read_count = members.len();
        members.splice(0..0, other_files.clone());
        let directory = TestDirectory::new();
        for path in write_containers(&directory, &members) {
            assert_shop_findings(&audit_files(&path), read_count, other_files.len());
        }
    }
}

#[test]
fn an_unreadable_file_of_pods_or_nodes_in_a_bundle_is_an_error() {
    let [troubleshoot, ..] = build_bundles();
    for (path, content) in [
        (
            "b/cluster-resources/pods/other.json",
            r#"{"kind": "PodList", "items": ["#,
        ),
        ("b/cluster-resources/pods/other.json", r#"["forbidden"]"#),
        ("b/extra/nodes.json", ""),
        (
            "b/extra/saved.yaml",
            "items:\n- {kind: Node, metadata: {name: a}}\n",
        ),
    ] {
        let members = [&troubleshoot[..], &[build_member(path, content)]].concat();
        let directory = TestDirectory::new();
        for container in write_containers(&directory, &members) {
            assert_fails_with(&audit_files(&container), &[path]);
        }
    }
}

#[test]
fn a_directory_is_read_through_links_compression_and_json_lines() {
    let directory = TestDirectory::new();
    let pods: String = select_objects("Pod")
        .iter()
        .map(|pod| format!("{pod}\n"))
        .collect();
    let members = vec![
        build_member("pods.JSONL", pods),
        build_member(
            "nodes.json.gz",
            compress(format_list(&select_objects("Node"))),
        ),
        build_member("package.json", r#"{"name": "app"}"#),
        build_member("values.yaml", "replicas: 3"),
        build_member("README.md", "text"),
    ];
    let [root, ..] = write_containers(&directory, &members);
    fs::create_dir(directory.get_path("elsewhere")).unwrap();
    directory.write(
        "elsewhere/a.json",
        format_list(&select_objects("Namespace")),
    );
    symlink("../elsewhere", directory.get_path("root/link")).unwrap();
    symlink(".", directory.get_path("root/loop")).unwrap();
    assert_shop_findings(&audit_files(&root), 3, 3);
    assert_contains_all(
        &run_command(&["audit", "-f", &root]).stdout,
        &["(3 files read, 3 skipped)"],
    );

    symlink("missing", directory.get_path("root/dangling")).unwrap();
    assert_fails_with(&audit_files(&root), &["dangling", "No such file"]);
}

#[test]
fn outside_a_bundle_a_file_that_may_have_lost_objects_is_an_error() {
    for (name, content, cause) in [
        ("b.json", &b""[..], "empty"),
        ("b.yaml", b"\n", "empty"),
        ("b.json", b"error: You must be logged in", "kubectl get"),
        ("b.json", br#"{"apiVersion": "v1", "ite"#, "truncated"),
        ("b.yaml", b"metadata: {name: a}", "no kind"),
        ("b.json.zst", b"\x28\xb5\x2f\xfd", "not supported"),
    ] {
        let members = vec![
            build_member("a.json", format_list(&load_shop())),
            build_member(name, content),
        ];
        let directory = TestDirectory::new();
        let containers = write_containers(&directory, &members);
        for container in &containers {
            assert_fails_with(&audit_files(container), &[name, cause]);
        }
        let [first, second] = ["a.json", name].map(|name| format!("{}/{name}", containers[0]));
        assert_fails_with(
            &run_command(&["audit", "-f", &first, "-f", &second]),
            &[name, cause],
        );
    }
}

#[test]
fn gzip_is_detected_by_content_and_on_stdin() {
    let directory = TestDirectory::new();
    let dump = format_list(&load_shop());
    let (first, second) = dump.split_at(100);
    let path = directory.write("dump", [compress(first), compress(second)].concat());
    assert_eq!(
        audit_files(&path).parse_json(),
        run_on_shop("audit -o json").parse_json()
    );

    let path = directory.write(
        "archive",
        compress(build_tar(&vec![build_member("a.json", dump)])),
    );
    let mut piped = build_command(&["audit", "-o", "json", "-f", "-"]);
    assert_shop_findings(
        &CommandOutput::capture(piped.stdin(File::open(path).unwrap())),
        1,
        0,
    );
}

#[test]
fn a_truncated_or_oversized_archive_is_refused() {
    let directory = TestDirectory::new();
    let members = vec![
        build_member("a.json", format_list(&load_shop())),
        build_member("b.json", format_list(&[])),
    ];
    let tar = build_tar(&members);
    // The last member is a header block and a data block, and two blocks end the archive.
    let first_member = tar[..tar.len() - 4 * 512].to_vec();
    let mut header = tar::Header::new_gnu();
    header.set_path("large.json").unwrap();
    header.set_size(17 << 30);
    header.set_cksum();
    let truncate = |bytes: Vec<u8>| bytes[..bytes.len() - 4].to_vec();
    for (content, cause) in [
        (first_member, "truncated"),
        (truncate(compress(&tar)), "unexpected end"),
        (
            truncate(compress(format_list(&load_shop()))),
            "unexpected end",
        ),
        (truncate(build_zip(&members)), "truncated"),
        (compress(header.as_bytes()), "16 GiB"),
    ] {
        assert_fails_with(
            &audit_files(&directory.write("broken", content)),
            &["broken", cause],
        );
    }
}
