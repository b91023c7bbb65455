//! Decides when a watch may not be resumed, because the server's history may have been replaced.
//!
//! After an etcd restore, a watch from a `resourceVersion` of the old history is accepted, and omits every
//! difference between the two histories. Once the new revision has passed ours, only a list shows them. So a
//! list follows whatever could hide a restore, and a periodic one bounds the rest.

use std::time::{Duration, Instant};

use super::sync_status::STALE_TIMEOUT;

/// Less up to a tenth, at random, so that kinds and replicas do not list together.
const MAX_LIST_INTERVAL: Duration = Duration::from_hours(1);
/// The least interval between a list and one that an interrupted watch causes. It grows with the object
/// count, so that a load balancer that resets connections causes a constant, small load.
const BASE_COOLDOWN: Duration = Duration::from_secs(30);
const COOLDOWN_PER_OBJECT: Duration = Duration::from_millis(4);
const PROBE_INTERVAL: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RelistReason {
    /// A watch request failed, or none was accepted for longer than [`STALE_TIMEOUT`].
    Outage,
    /// A watch ended before its timeout, and the next one was accepted.
    Interruption,
    /// The storage's revision is lower than one that we have seen.
    Rollback,
    Periodic,
}

#[derive(Debug, PartialEq)]
pub enum Decision {
    Resume,
    /// Resume, unless the storage's revision is lower than the watch's.
    Probe,
    Relist(RelistReason),
}

/// The watches of one kind since its last list.
pub struct RelistSchedule {
    cooldown_end: Instant,
    next_periodic_list: Instant,
    next_probe: Instant,
    last_accepted: Option<Instant>,
    /// The last accepted watch has not run to its timeout.
    is_watch_incomplete: bool,
    had_interruption: bool,
    had_outage: bool,
}

impl RelistSchedule {
    pub fn new(listed_at: Instant, object_count: u32) -> Self {
        let jitter = MAX_LIST_INTERVAL.mul_f64(fastrand::f64() / 10.0);
        Self {
            cooldown_end: listed_at + BASE_COOLDOWN + COOLDOWN_PER_OBJECT * object_count,
            next_periodic_list: listed_at + (MAX_LIST_INTERVAL - jitter),
            next_probe: listed_at + PROBE_INTERVAL,
            last_accepted: None,
            is_watch_incomplete: false,
            had_interruption: false,
            had_outage: false,
        }
    }

    pub fn record_outage(&mut self) {
        self.had_outage = true;
    }

    pub fn record_completed_watch(&mut self) {
        self.is_watch_incomplete = false;
    }

    /// Deciding only when the server accepts a watch keeps lists away from a server that is failing.
    pub fn record_accepted_watch(&mut self, now: Instant) -> Decision {
        let follows_interruption = std::mem::replace(&mut self.is_watch_incomplete, true);
        let previous = self.last_accepted.replace(now);
        self.had_interruption |= follows_interruption;
        self.had_outage |= previous.is_some_and(|previous| now - previous > STALE_TIMEOUT);

        if self.had_outage {
            Decision::Relist(RelistReason::Outage)
        } else if self.had_interruption && now >= self.cooldown_end {
            Decision::Relist(RelistReason::Interruption)
        } else if now >= self.next_periodic_list {
            Decision::Relist(RelistReason::Periodic)
        } else if follows_interruption || now >= self.next_probe {
            self.next_probe = now + PROBE_INTERVAL;
            Decision::Probe
        } else {
            Decision::Resume
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Accepts a watch every `interval` seconds. Returns the first relist, its time and the probes before it.
    fn run_until_relist(
        object_count: u32,
        interval: u64,
        completes: impl Fn(u64) -> bool,
    ) -> (RelistReason, u64, usize) {
        let start = Instant::now();
        let mut schedule = RelistSchedule::new(start, object_count);
        let mut probe_count = 0;
        for seconds in (0..7200).step_by(interval as usize) {
            match schedule.record_accepted_watch(start + Duration::from_secs(seconds)) {
                Decision::Relist(reason) => return (reason, seconds, probe_count),
                Decision::Probe => probe_count += 1,
                Decision::Resume => {}
            }
            if completes(seconds) {
                schedule.record_completed_watch();
            }
        }
        panic!("no relist in two hours")
    }

    #[test]
    fn healthy_watches_are_probed_each_minute_and_relisted_within_an_hour() {
        let (reason, seconds, probe_count) = run_until_relist(150_000, 15, |_| true);
        assert_eq!(reason, RelistReason::Periodic);
        assert!((3240..=3600).contains(&seconds), "{seconds}");
        assert_eq!(probe_count as u64, (seconds - 1) / 60);
    }

    #[test]
    fn an_interruption_causes_a_relist_after_a_cooldown_that_grows_with_the_object_count() {
        use RelistReason::Interruption;
        assert_eq!(
            run_until_relist(0, 15, |seconds| seconds > 0),
            (Interruption, 30, 1)
        );
        assert_eq!(
            run_until_relist(150_000, 10, |_| false),
            (Interruption, 630, 62)
        );
        assert_eq!(
            run_until_relist(150_000, 15, |seconds| seconds != 900),
            (Interruption, 915, 15)
        );
    }

    #[test]
    fn a_failed_request_or_a_long_gap_causes_a_relist_regardless_of_the_cooldown() {
        assert_eq!(
            run_until_relist(150_000, 26, |_| true),
            (RelistReason::Outage, 26, 0)
        );
        let now = Instant::now();
        let mut schedule = RelistSchedule::new(now, 150_000);
        schedule.record_outage();
        assert_eq!(
            schedule.record_accepted_watch(now),
            Decision::Relist(RelistReason::Outage)
        );
    }
}
