//! One file for each kind. Field numbers are those of `generated.proto` in k8s.io/api.

pub mod cron_job;
pub mod csi_driver;
pub mod csi_node;
pub mod daemon_set;
pub mod deployment;
pub mod job;
pub mod namespace;
pub mod node;
pub mod persistent_volume;
pub mod persistent_volume_claim;
pub mod pod;
pub mod pod_disruption_budget;
pub mod priority_class;
pub mod replica_set;
pub mod stateful_set;
pub mod storage_class;
