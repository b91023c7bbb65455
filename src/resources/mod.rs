//! Converts the API's objects, in protobuf, JSON or YAML, to records.
//!
//! `kinds` has one file for each kind, with its wire type and its conversion. [`registry`] lists them.

mod fingerprint;
mod kinds;
mod metadata;
mod pod_spec;
pub mod registry;
mod requests;
mod resource_list;
mod rules;
mod selectors;
mod template;
mod unreadable;
pub mod wire;

pub use registry::{Decoded, Descriptor, get_descriptor};
pub use rules::EMPTY_TOPOLOGY_KEY;
