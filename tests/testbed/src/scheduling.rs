//! Submits one pod to a running kube-scheduler.

use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::{Api, DEFAULT_TIMEOUT, Inspect, get_object_path};

/// A decision takes a few milliseconds, and a test may ask for thousands.
const POLL_INTERVAL: Duration = Duration::from_millis(8);

impl Api {
    /// Creates the unbound `pod`. Returns the node that the scheduler binds it to, after any
    /// preemption, or the scheduler's message if it is unschedulable.
    #[track_caller]
    pub fn schedule_pod(&self, pod: &Value) -> Result<String, String> {
        self.create(pod);
        let deadline = Instant::now() + DEFAULT_TIMEOUT;
        loop {
            sleep(POLL_INTERVAL);
            let stored = self.get(&get_object_path(pod));
            if let Some(node) = stored.node_name() {
                return Ok(node.to_owned());
            }
            if let Some(message) = stored.get_unschedulable_message()
                && stored["status"]["nominatedNodeName"].is_null()
            {
                return Err(message.to_owned());
            }
            assert!(
                Instant::now() < deadline,
                "no scheduling decision within {DEFAULT_TIMEOUT:?} for {stored}"
            );
        }
    }
}
