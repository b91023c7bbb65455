//! Reads a cluster's dump, or manifests, from files, directories, archives and stdin.
//!
//! `sources` finds the streams, `stream` detects each one's format, `json` and `yaml` parse it, and
//! `document` converts its objects.

mod buffer;
mod bundle;
mod document;
mod dump;
mod header;
mod json;
mod lines;
mod log_sections;
mod manifests;
mod size_limit;
mod skipped;
mod sources;
mod state;
mod stream;
mod yaml;

pub use dump::{Dump, parse, read};
pub use lines::Lines;
pub use manifests::{Manifest, ManifestSet, read_manifests};
pub use sources::{FileCounts, format_paths};
