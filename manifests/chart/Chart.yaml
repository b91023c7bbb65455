apiVersion: v2
name: misplaced
description: Audits running pods against their own affinity, anti-affinity and spread rules
type: application
# Both are the crate's version; scripts/render-manifests copies it from Cargo.toml.
version: 0.2.0
appVersion: 0.2.0
keywords: [affinity, scheduling, drift, prometheus]
