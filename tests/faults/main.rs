//! The built binary against a real API server, behind a proxy that injects faults.

mod api_errors;
mod encodings;
mod etcd_restore;
mod event_writes;
mod fixture;
mod objects;
mod optional_kinds;
mod outages;
mod proxy;
mod relists;
mod slow_clients;
mod stalls;
