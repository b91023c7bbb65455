//! Manifests as tools render them, and the kinds that a dump is taken to hold.

use std::fs;

use misplaced::{
    files::{self, Lines, Manifest, read_manifests},
    model::{Kind, Kinds},
    progress::Progress,
};
use tempfile::NamedTempFile;

use crate::unwrap_object;

const CHART: &str = "\
%YAML 1.2
---
# Source: chart/templates/empty.yaml
--- # Source: chart/templates/service.yaml
apiVersion: v1
kind: Service
metadata: {name: web}
---#comment

metadata:
  name: web
  labels: {app: a}
  labels: {app: b}
spec:
  template:
    metadata:
      labels: {app: first, affinity: none, app: web}
    spec:
      affinity: {}
      topologySpreadConstraints: []
      containers: [{name: a, args: [\"---\"]}]
apiVersion: apps/v1
kind: Deployment
...
---   
kind: List
items:
- {apiVersion: apps.kruise.io/v1beta1, kind: StatefulSet, metadata: {name: foreign}}
- kind: Job
  metadata: {generateName: migrate-, namespace: other}
- kind: ReplicaSet
  metadata: {name: owned, ownerReferences: [{kind: Deployment, name: web, controller: true}]}
--- {kind: Node, metadata: {name: n1}}
---
null
";

fn write_file(text: &str) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, text).unwrap();
    file
}

fn parse_manifests(text: &str) -> Vec<Manifest> {
    let file = write_file(text);
    let manifests = read_manifests(&[file.path().into()], "shop").unwrap();
    assert!(
        manifests
            .iter()
            .all(|manifest| *manifest.file == *file.path().to_string_lossy())
    );
    manifests
}

fn format_manifest(manifest: &Manifest) -> String {
    let key = manifest.object.get_key();
    format!(
        "{}: {} {}/{}",
        manifest.lines.object,
        key.kind,
        key.namespace.unwrap_or_default(),
        key.name
    )
}

#[test]
fn rendered_yaml_gives_each_object_with_its_lines() {
    for text in [
        CHART.into(),
        CHART.replace('\n', "\r\n"),
        CHART.replace('\n', "\r"),
    ] {
        let manifests = parse_manifests(&text);
        assert_eq!(
            manifests.iter().map(format_manifest).collect::<Vec<_>>(),
            [
                "10: Deployment shop/web",
                "29: Job other/migrate-",
                "33: Node /n1"
            ]
        );
        assert_eq!(
            manifests[0].lines,
            Lines {
                object: 10,
                affinity: Some(19),
                topology_spread: Some(20)
            }
        );
        let web = unwrap_object!(Workload, Some(manifests[0].object.clone()));
        assert_eq!((web.replicas, &web.unreadable), (None, &None));
        assert_eq!(web.template.labels.get(&"app".into()), Some(&"web".into()));
    }
    assert!(parse_manifests("").is_empty() && parse_manifests("# nothing\n---\n").is_empty());
}

#[test]
fn json_gives_each_object_with_its_line() {
    let text = r#"{"kind": "Pod", "metadata": {"name": "a"}}
        {"kind": "List", "items": [
            {"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "b"}}]}"#;
    let manifests: Vec<_> = parse_manifests(text).iter().map(format_manifest).collect();
    assert_eq!(manifests, ["1: Pod shop/a", "3: CronJob shop/b"]);
}

#[test]
fn documents_without_a_separator_are_refused() {
    let file = write_file("kind: Job\nmetadata: {name: a}\nkind: Job\nmetadata: {name: b}\n");
    let error = read_manifests(&[file.path().into()], "shop").unwrap_err();
    assert!(
        format!("{error:#}").contains("separate documents with ---"),
        "{error:#}"
    );
}

#[test]
fn budgets_are_unknown_only_in_a_dump_of_the_required_kinds() {
    let required = "kind: Pod\nmetadata: {name: a}\nspec: {nodeName: n1}\n---\nkind: Node\nmetadata: {name: n1}\n---\n";
    for (extra, expected) in [
        ("kind: Service", Kinds::all() - Kind::PodDisruptionBudget),
        ("kind: PodDisruptionBudgetList\nitems: []", Kinds::all()),
        ("kind: PriorityClass\nmetadata: {name: a}", Kinds::all()),
    ] {
        let file = write_file(&format!("{required}{extra}"));
        let dump = files::read(&[file.path().into()], &Progress::default()).unwrap();
        assert_eq!(dump.kinds, expected, "{extra}");
        assert!(
            dump.changes
                .is_sorted_by_key(|change| change.get_key().kind)
        );
    }
}
