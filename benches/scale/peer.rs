//! The peers: kubernetes-sigs/cluster-capacity and kubernetes-sigs/descheduler.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use testbed::synthetic::SyntheticCluster;
use testbed::{Api, Cluster, Misplaced, reserve_port};

use crate::meter::{ProcessUsage, measure_command};

/// Places `pod_count` copies of `pod`, which has the API server's defaults.
pub fn run_cluster_capacity(
    binary: &Path,
    cluster: &Cluster,
    mut pod: Value,
    pod_count: usize,
) -> ProcessUsage {
    pod["spec"].as_object_mut().unwrap().remove("nodeName");
    let metadata =
        ["name", "namespace", "labels"].map(|key| (key.to_owned(), pod["metadata"][key].take()));
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": Value::from_iter(metadata), "spec": pod["spec"]});
    let (file, kubeconfig) = (
        cluster.get_temp_directory().join("pod.json"),
        cluster.write_kubeconfig(),
    );
    fs::write(&file, pod.to_string()).unwrap();
    let mut command =
        Misplaced::new(binary, &kubeconfig).build_command(&[&format!("--max-limit={pod_count}")]);
    let (usage, output) = measure_command(
        command
            .arg("--kubeconfig")
            .arg(kubeconfig)
            .arg("--podspec")
            .arg(file),
    );
    // A line with its version comes first.
    let stdout = output.expect_success();
    assert_eq!(stdout.lines().last(), Some(&*pod_count.to_string()));
    usage
}

/// One real pass. It evicts, so nothing can be measured after it.
pub fn run_descheduler(binary: &Path, cluster: &Cluster) -> ProcessUsage {
    let plugins = [
        "RemovePodsViolatingInterPodAntiAffinity",
        "RemovePodsViolatingNodeAffinity",
    ];
    let required = json!({"nodeAffinityType": ["requiredDuringSchedulingIgnoredDuringExecution"]});
    let policy = json!({
        "apiVersion": "descheduler/v1alpha2",
        "kind": "DeschedulerPolicy",
        "profiles": [{
            "name": "benchmark",
            "pluginConfig": [{"name": plugins[0]}, {"name": plugins[1], "args": required}],
            "plugins": {"deschedule": {"enabled": plugins}},
        }],
    });
    let (file, kubeconfig) = (
        cluster.get_temp_directory().join("policy.json"),
        cluster.write_kubeconfig(),
    );
    fs::write(&file, policy.to_string()).unwrap();
    let mut command = Misplaced::new(binary, &kubeconfig).build_command(&[
        "--client-connection-qps=10000",
        "--client-connection-burst=10000",
        "--bind-address=127.0.0.1",
        &format!("--secure-port={}", reserve_port()),
    ]);
    command
        .arg("--kubeconfig")
        .arg(kubeconfig)
        .arg("--policy-config-file")
        .arg(file);
    let (usage, output) = measure_command(
        command
            .arg("--cert-dir")
            .arg(cluster.get_temp_directory().join("peer")),
    );
    output.expect_success();
    usage
}

/// With no kubelet, an evicted pod stays terminating.
pub fn assert_evicted_only_violators(api: &Api, synthetic: &SyntheticCluster) {
    let pods = api.list("/api/v1/pods");
    let evicted: BTreeSet<_> = (pods.iter().map(|pod| &pod["metadata"]))
        .filter(|metadata| metadata["deletionTimestamp"].is_string())
        .filter_map(|metadata| metadata["name"].as_str())
        .collect();
    let violators = synthetic
        .get_expected_findings()
        .iter()
        .map(|finding| &*finding.name.pod)
        .collect();
    assert!(
        !evicted.is_empty() && evicted.is_subset(&violators),
        "the peer evicted {evicted:?}"
    );
}
