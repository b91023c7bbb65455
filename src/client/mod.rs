//! Connects to the API server as kubectl does, and lists and watches it.

pub mod cache;
pub mod cluster;
mod connection;
mod list;
pub mod listing;
pub mod protobuf;
pub mod rbac;
pub mod read_batching;
mod relist_schedule;
pub mod request_error;
pub mod sync_status;
pub mod watch;
mod watch_service;
mod watched_object;
