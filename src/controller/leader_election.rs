//! Leader election on a Lease. Only the leader writes Events.

use std::{
    mem,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::MicroTime,
    jiff::Timestamp,
};
use kube::{
    Api, Client,
    api::{ObjectMeta, PostParams},
};
use tokio::time::sleep;
use tracing::{info, warn};

use super::{context::ControllerContext, deduplicating_logger::DeduplicatingLogger};
use crate::client::request_error::RequestError;

const LEASE_DURATION_SECONDS: i32 = 15;
/// How long a renewal is valid. The rest of the Lease's duration lets a write in flight finish.
const RENEW_DEADLINE: Duration = Duration::from_secs(10);
const RETRY_PERIOD: Duration = Duration::from_secs(2);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(3);
/// The leader releases the Lease once a cache has been stale for longer than this timeout.
const STALE_CACHE_TIMEOUT: Duration = Duration::from_secs(30);
const PERMISSIONS: &str = "get, create and update on its Lease (coordination.k8s.io)";

pub struct LeaderElectionConfig {
    pub lease_name: String,
    pub lease_namespace: Option<String>,
}

/// Whether this replica is the leader. It expires by the clock, so a stalled renewal cannot extend it.
pub struct Leadership {
    is_election_enabled: bool,
    term: Mutex<Term>,
}

#[derive(Default)]
struct Term {
    number: u64,
    deadline: Option<Instant>,
}

impl Leadership {
    pub fn new(is_election_enabled: bool) -> Self {
        Self {
            is_election_enabled,
            term: Mutex::default(),
        }
    }

    /// `None` unless this replica is the leader. The number changes if another may have led in between.
    pub fn get_term(&self) -> Option<u64> {
        let term = self.lock_term();
        let is_renewed = term.deadline > Some(Instant::now());
        (is_renewed || !self.is_election_enabled).then_some(term.number)
    }

    fn set_deadline(&self, deadline: Option<Instant>) {
        let has_expired = self.get_term().is_none();
        let mut term = self.lock_term();
        term.number += u64::from(has_expired);
        term.deadline = deadline;
    }

    fn lock_term(&self) -> MutexGuard<'_, Term> {
        self.term.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The Lease as last read, and since when it has been unchanged. Expiry depends on the local clock alone.
struct ObservedLease {
    spec: LeaseSpec,
    since: Instant,
}

impl ObservedLease {
    fn has_expired(&self) -> bool {
        let seconds = self.spec.lease_duration_seconds.unwrap_or(0);
        self.since.elapsed() > Duration::from_secs(seconds.try_into().unwrap_or(0))
    }
}

#[derive(Clone)]
pub struct LeaderElector {
    api: Api<Lease>,
    lease_name: String,
    identity: String,
}

impl LeaderElector {
    pub fn new(client: &Client, config: LeaderElectionConfig, identity: &str) -> Self {
        let namespace = config.lease_namespace.as_deref();
        Self {
            api: Api::namespaced(
                client.clone(),
                namespace.unwrap_or(client.default_namespace()),
            ),
            lease_name: config.lease_name,
            identity: identity.into(),
        }
    }

    /// Evaluation lag does not affect the Lease: another replica would evaluate the same changes.
    pub(super) async fn run_election(self, context: Arc<ControllerContext>) {
        let leadership = &context.leadership;
        let mut logger = DeduplicatingLogger::default();
        let (mut observed, mut last_synced_at, mut is_leader) = (None, Instant::now(), false);
        loop {
            let started_at = Instant::now();
            let mut retry_after = Duration::ZERO;
            let is_synced = context.are_watches_synced(started_at);
            if is_synced {
                last_synced_at = started_at;
            }
            if is_leader && started_at - last_synced_at > STALE_CACHE_TIMEOUT {
                leadership.set_deadline(None);
                self.release_lease().await;
            } else {
                let is_candidate = is_synced || is_leader;
                match self.try_acquire_or_renew(&mut observed, is_candidate).await {
                    Ok(is_holder) => {
                        logger.log_recovery("the Lease is reachable again");
                        leadership.set_deadline(is_holder.then_some(started_at + RENEW_DEADLINE));
                    }
                    // Another replica wrote first, which the next read will show.
                    Err(error) if error.code == Some(409) => {}
                    Err(error) => {
                        retry_after = error.retry_after;
                        logger.log_error(error.message);
                    }
                }
            }
            let was_leader = mem::replace(&mut is_leader, leadership.get_term().is_some());
            match (was_leader, is_leader) {
                (false, true) => info!(lease = self.lease_name, "leading"),
                (true, false) => info!(lease = self.lease_name, "no longer leading"),
                _ => {}
            }
            let jitter = 0.9 + fastrand::f64() / 5.0;
            sleep(RETRY_PERIOD.mul_f64(jitter).max(retry_after)).await;
        }
    }

    /// Acquires or renews the Lease if `is_candidate` and no other replica holds it. Returns whether it did.
    async fn try_acquire_or_renew(
        &self,
        observed: &mut Option<ObservedLease>,
        is_candidate: bool,
    ) -> Result<bool, RequestError> {
        let (metadata, mut spec) = self.read_lease().await?;
        observed.take_if(|observed| observed.spec != spec);
        let observed = observed.get_or_insert_with(|| ObservedLease {
            spec: spec.clone(),
            since: Instant::now(),
        });
        let holder = spec.holder_identity.as_deref().unwrap_or_default();
        let is_holder = holder == self.identity;
        let is_available = is_holder || holder.is_empty() || observed.has_expired();
        if !(is_candidate && is_available) {
            return Ok(false);
        }
        let now = Some(MicroTime(Timestamp::now()));
        if !is_holder {
            let transitions = spec.lease_transitions;
            spec.lease_transitions = Some(transitions.map_or(0, |count| count.saturating_add(1)));
            spec.holder_identity = Some(self.identity.clone());
            spec.acquire_time = now.clone();
        }
        spec.lease_duration_seconds = Some(LEASE_DURATION_SECONDS);
        spec.renew_time = now;
        self.write_lease(metadata, spec).await?;
        Ok(true)
    }

    /// Clears the holder if it is this replica, so that another need not wait for the Lease to expire.
    pub async fn release_lease(&self) {
        let release = async {
            let (metadata, mut spec) = self.read_lease().await?;
            if spec.holder_identity.take().as_ref() != Some(&self.identity) {
                return Ok(());
            }
            self.write_lease(metadata, spec).await
        };
        if let Err(error) = release.await {
            warn!("{}", error.message);
        }
    }

    async fn read_lease(&self) -> Result<(ObjectMeta, LeaseSpec), RequestError> {
        let request = self.api.get_opt(&self.lease_name);
        let action = "read the Lease";
        let lease =
            RequestError::send_with_timeout(REQUEST_TIMEOUT, action, PERMISSIONS, request).await?;
        let Lease { mut metadata, spec } = lease.unwrap_or_default();
        metadata.name = Some(self.lease_name.clone());
        Ok((metadata, spec.unwrap_or_default()))
    }

    /// A PUT creates a missing Lease too, and unlike a POST it can be limited to one name by RBAC.
    async fn write_lease(&self, metadata: ObjectMeta, spec: LeaseSpec) -> Result<(), RequestError> {
        let lease = Lease {
            metadata,
            spec: Some(spec),
        };
        let parameters = PostParams::default();
        let request = self.api.replace(&self.lease_name, &parameters, &lease);
        let action = "write the Lease";
        RequestError::send_with_timeout(REQUEST_TIMEOUT, action, PERMISSIONS, request).await?;
        Ok(())
    }
}
