//! Runs `kubectl drain` until it completes or can make no more progress.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::ScheduledCluster;
use crate::{Inspect, Process, get_object_path, wait_until};

#[derive(Debug, PartialEq, Eq)]
pub enum DrainResult {
    Completed,
    /// kubectl would retry the eviction of these pods forever. They are `namespace/name`.
    Blocked(BTreeSet<String>),
    /// kubectl exited with this output, as it does for a pod without a controller.
    Failed(String),
}

impl ScheduledCluster {
    /// `kubectl drain --ignore-daemonsets --delete-emptydir-data` with `flags`.
    /// The cluster is quiescent on return.
    pub fn drain_nodes(&self, names: &[&str], flags: &[&str]) -> DrainResult {
        names.iter().for_each(|name| self.cordon_node(name));
        self.wait_until_quiescent();
        // kubectl sleeps 5 s between eviction attempts. Restarting it retries without that delay.
        loop {
            let mut command = self.cluster.build_kubectl_command(&[
                "drain",
                "--ignore-daemonsets",
                "--delete-emptydir-data",
            ]);
            let mut kubectl = Process::spawn(command.args(names).args(flags));
            wait_until("kubectl drain exits or retries an eviction", || {
                kubectl.get_exit_status().is_some() || kubectl.read_log().contains("will retry")
            });
            self.wait_until_quiescent();
            let (exit_status, log) = (kubectl.get_exit_status(), kubectl.read_log());
            drop(kubectl);
            let pods = self.wait_until_quiescent();
            match exit_status {
                Some(status) if status.success() => return DrainResult::Completed,
                Some(_) => return DrainResult::Failed(log),
                None => {}
            }

            let is_refused = |pod: &&Value| {
                let error = format!("evicting pods/{:?} -n {:?}", pod.name(), pod.namespace());
                pod.node_name().is_some_and(|node| names.contains(&node)) && log.contains(&error)
            };
            let refused: Vec<_> = pods.iter().filter(is_refused).collect();
            if !refused.is_empty() && !refused.iter().any(|pod| self.is_evictable(pod)) {
                let format_name = |pod: &&Value| format!("{}/{}", pod.namespace(), pod.name());
                return DrainResult::Blocked(refused.iter().map(format_name).collect());
            }
        }
    }

    fn is_evictable(&self, pod: &Value) -> bool {
        let eviction = json!({
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"namespace": pod.namespace(), "name": pod.name()},
        });
        let path = format!("{}/eviction?dryRun=All", get_object_path(pod));
        let response = self.cluster.api.send("POST", &path, Some(&eviction));
        response.unwrap().status < 300
    }
}
