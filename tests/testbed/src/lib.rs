//! A real etcd and kube-apiserver on loopback, and functions to seed them and to run misplaced
//! against them. Everything blocks, and panics with the cause when it fails.
//!
//! ```no_run
//! use testbed::{Build, Cluster, Misplaced, build_namespace, build_node, build_pod, wait_until_eq};
//!
//! let cluster = Cluster::start();
//! let gpu = build_node("n1").labels(&[("pool", "gpu")]);
//! let train = build_pod("ml", "train", "n1").node_selector(&[("pool", "gpu")]);
//! cluster.api.seed_objects(&[build_namespace("ml"), gpu.clone(), train]);
//!
//! let controller = Misplaced::new("target/debug/misplaced", cluster.write_kubeconfig()).start_controller(&[]);
//! cluster.api.set_label(&gpu, "pool", Some("general"));
//! wait_until_eq(["ml/train NodeSelector"], || controller.scrape().list_findings());
//! ```

mod api;
mod cases;
mod cluster;
mod controller;
mod dump;
mod events;
mod fixtures;
mod inspect;
mod kubelet;
mod misplaced;
mod objects;
mod process;
pub mod random;
mod rbac;
pub mod reference;
mod scheduled;
mod scheduling;
mod scrape;
mod seeding;
mod storage;
pub mod synthetic;
mod wait;
mod watch;
mod workloads;

pub use api::{Api, ApiResponse, get_collection_path, get_object_path};
pub use cases::Case;
pub use cluster::{ADMIN_TOKEN, Cluster, UNPRIVILEGED_USER};
pub use controller::Controller;
pub use dump::write_list;
pub use events::Event;
pub use fixtures::{RecoveryFixture, ViolationFixture};
pub use inspect::Inspect;
pub use kubelet::{CRASH_LOOP_ANNOTATION, FakeKubelet, SLOW_TERMINATION_ANNOTATION};
pub use misplaced::{
    Misplaced, NO_EVENT_DELAY, assert_contains_all, assert_fails_with, list_findings,
};
pub use objects::{
    Build, HOSTNAME, ZONE, build_namespace, build_node, build_pod, build_term, parse_yaml_documents,
};
pub use process::{CommandOutput, Process, Signal, find_program, reserve_port};
pub use rbac::USED_RESOURCES;
pub use scheduled::{DrainResult, ScheduledCluster, UNREACHABLE_TAINT};
pub use scrape::{Sample, Scrape, http_get};
pub use seeding::prepare_for_creation;
pub use storage::{
    CSI_DRIVER, bind_claim, build_claim, build_claim_template, build_csi_node, build_storage_class,
};
pub use wait::{
    DEFAULT_TIMEOUT, assert_consistently, wait_until, wait_until_eq, wait_until_with_timeout,
};
pub use workloads::{
    build_budget, build_daemon_set, build_deployment, build_job, build_priority_class,
    build_stateful_set, build_template,
};
