//! Minimal violations, for tests of other behaviour.

use serde_json::Value;

use crate::{Api, Build, build_node, build_pod};

/// The pod `default/NAME`, alone on the node `NAME`, whose `NodeSelector` a test can violate.
pub struct ViolationFixture {
    pub node: Value,
    pub pod: Value,
    api: Api,
}

impl ViolationFixture {
    /// Creates the node and the pod, with the selector satisfied.
    pub fn seed(api: &Api, name: &str) -> Self {
        let node = build_node(name).labels(&[("pool", "gpu")]);
        let pod = build_pod("default", name, name).node_selector(&[("pool", "gpu")]);
        api.create(&node);
        api.create(&pod);
        Self {
            node,
            pod,
            api: api.clone(),
        }
    }

    pub fn violate(&self) {
        self.api.set_label(&self.node, "pool", Some("general"));
    }

    pub fn repair(&self) {
        self.api.set_label(&self.node, "pool", Some("gpu"));
    }
}

/// Three pods around a fault: `drifts` starts to violate during it, `lasts` violates throughout,
/// and `recovers` is repaired during it.
pub struct RecoveryFixture {
    pub newly_violating: ViolationFixture,
    pub recovering: ViolationFixture,
}

impl RecoveryFixture {
    pub const FINDINGS_BEFORE: &[&str] = &[
        "default/lasts NodeSelector",
        "default/recovers NodeSelector",
    ];
    pub const EVENTS_BEFORE: &[&str] = &[
        "default/lasts NodeSelectorViolated",
        "default/recovers NodeSelectorViolated",
    ];
    pub const FINDINGS_AFTER: &[&str] =
        &["default/drifts NodeSelector", "default/lasts NodeSelector"];
    pub const EVENTS_AFTER: &[&str] = &[
        "default/drifts NodeSelectorViolated",
        "default/lasts NodeSelectorViolated",
        "default/recovers NodeSelectorViolated",
        "default/recovers PlacementRestored",
    ];

    /// Creates the pods, and waits until a running controller has written [`Self::EVENTS_BEFORE`].
    pub fn seed(api: &Api) -> Self {
        let [newly_violating, lasts, recovering] =
            ["drifts", "lasts", "recovers"].map(|name| ViolationFixture::seed(api, name));
        lasts.violate();
        recovering.violate();
        api.wait_for_events(Self::EVENTS_BEFORE);
        Self {
            newly_violating,
            recovering,
        }
    }

    pub fn apply_changes(&self) {
        self.newly_violating.violate();
        self.recovering.repair();
    }
}
