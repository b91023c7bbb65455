//! Audits running pods against their own placement rules, and simulates the scheduler.
//!
//! Objects come from [`files`] or the API [`client`], and [`resources`] converts them to the records
//! of the [`model`]. The [`engine`] evaluates them. Results leave through [`output`] and the
//! [`cli`], or through the [`controller`] as Events and metrics.

mod checks;
pub mod cli;
pub mod client;
pub mod controller;
pub mod engine;
pub mod files;
mod index;
mod lint;
pub mod model;
pub mod output;
mod plugins;
pub mod progress;
pub mod resources;
pub mod simulation;
