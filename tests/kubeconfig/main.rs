//! misplaced connects wherever kubectl does. Each case runs both against one API server on loopback.

mod certificates;
mod exec_plugins;
mod files;
mod fixture;
mod impersonation;
mod in_cluster;
mod proxies;
mod tunnel;
