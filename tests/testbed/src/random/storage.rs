//! Random claims, volumes and storage classes.

use serde_json::{Value, json};

use super::rules::{NODES, RuleGenerator};
use crate::{
    Build, CSI_DRIVER, HOSTNAME, ZONE, bind_claim, build_claim, build_claim_template,
    build_csi_node, build_storage_class,
};

pub const CLAIMS: [&str; 5] = ["c0", "c1", "c2", "c3", "c4"];
pub const STORAGE_CLASSES: [&str; 2] = ["fast", "slow"];
const ZONES: [&str; 3] = ["a", "b", "c"];

impl RuleGenerator {
    pub fn generate_storage_class(&mut self, name: &str) -> Value {
        let mut class = build_storage_class(name);
        if self.sample_percent(60) {
            let zones = self.rng.choose_multiple(ZONES, 2);
            let requirement = json!({"key": ZONE, "values": zones[..self.rng.usize(1..=2)]});
            class["allowedTopologies"] = json!([{"matchLabelExpressions": [requirement]}]);
        }
        if self.sample_edge_case(10) {
            class["volumeBindingMode"] = json!("Immediate");
        }
        if self.sample_edge_case(10) {
            class["provisioner"] = json!("kubernetes.io/no-provisioner");
        }
        if name == STORAGE_CLASSES[0] && self.sample_edge_case(60) {
            class = class.annotation("storageclass.kubernetes.io/is-default-class", "true");
        }
        class
    }

    pub fn generate_csi_node(&mut self, node: &str) -> Value {
        build_csi_node(node, self.pick(&[0, 1, 1, 2, 3]))
    }

    pub fn generate_csi_driver(&mut self) -> Value {
        json!({
            "apiVersion": "storage.k8s.io/v1",
            "kind": "CSIDriver",
            "metadata": {"name": CSI_DRIVER},
            "spec": {"storageCapacity": self.sample_edge_case(40)},
        })
    }

    pub fn generate_unbound_claim(&mut self, namespace: &str, name: &str) -> Value {
        let mut claim = build_claim(namespace, name, self.pick(&STORAGE_CLASSES));
        if self.sample_percent(35) {
            claim["spec"]["accessModes"] = json!(["ReadWriteOncePod"]);
        }
        claim
    }

    /// A volume and its claim. As an edge case, the claim is lost, or neither is bound.
    pub fn generate_volume_and_claim(&mut self, namespace: &str, name: &str) -> [Value; 2] {
        let mut unbound = self.generate_unbound_claim(namespace, name);
        let topology = match self.rng.u32(..6) {
            0 | 1 => Some((ZONE, self.pick(&ZONES))),
            2 => Some((HOSTNAME, self.pick(&NODES))),
            _ => None,
        };
        let [mut volume, claim] = bind_claim(unbound.clone(), topology);
        if self.sample_percent(25) {
            let key = self.pick(&[ZONE, "failure-domain.beta.kubernetes.io/zone"]);
            volume = volume.labels(&[(key, self.pick(&["a", "b__c", "a__b"]))]);
        }
        if self.sample_edge_case(5) {
            return [volume, claim.phase("Lost")];
        }
        if !self.sample_edge_case(25) {
            return [volume, claim];
        }
        if self.sample_percent(20) {
            unbound = unbound.annotation("volume.kubernetes.io/selected-node", self.pick(&NODES));
        }
        if self.sample_percent(30) {
            volume = volume
                .with(&["spec", "claimRef"], Value::Null)
                .phase("Available");
        }
        [volume, unbound]
    }

    pub fn generate_ephemeral_volume(&mut self) -> Value {
        let mut template = build_claim_template("", self.pick(&STORAGE_CLASSES));
        template["metadata"] = Value::Null;
        if self.sample_percent(30) {
            template["spec"]["storageClassName"] = Value::Null;
        }
        json!({"name": "scratch", "ephemeral": {"volumeClaimTemplate": template}})
    }
}
