//! The built binary against a real API server without injected faults.

mod cases;
mod changes;
mod errors;
mod events;
mod lifecycle;
mod optional_kinds;
mod replicas;
mod resilience;
#[cfg(target_os = "linux")]
mod stalled_evaluation;

use std::path::PathBuf;

use testbed::Misplaced;

fn build_misplaced(kubeconfig: impl Into<PathBuf>) -> Misplaced {
    Misplaced::new(env!("CARGO_BIN_EXE_misplaced"), kubeconfig)
}
