//! Whether a cache is known to be current, from the responses that feed it.

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

/// The server ends each watch after this long. On an idle resource, the next response is the only activity.
pub(super) const WATCH_TIMEOUT: Duration = Duration::from_secs(15);
/// A cache is stale after this long without watch activity.
pub(super) const STALE_TIMEOUT: Duration = Duration::from_secs(25);
/// A new watch first replays the missed events, or reports that it cannot.
pub(super) const CATCH_UP_DELAY: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct SyncStatus(Mutex<State>);

#[derive(Default)]
struct State {
    last_activity: Option<Instant>,
    /// No error or stall has occurred since the last list.
    is_list_current: bool,
    /// The start of the current sequence of watches without an error or a stall.
    watching_since: Option<Instant>,
}

impl SyncStatus {
    fn lock_state(&self, now: Instant) -> MutexGuard<'_, State> {
        let mut state = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if state
            .last_activity
            .is_some_and(|last| now - last > STALE_TIMEOUT)
        {
            *state = State::default();
        }
        state
    }

    pub(super) fn record_list(&self, now: Instant) {
        let mut state = self.lock_state(now);
        state.last_activity = Some(now);
        state.is_list_current = true;
    }

    /// A watch was accepted, or has sent data.
    pub(super) fn record_activity(&self, now: Instant) {
        let mut state = self.lock_state(now);
        state.last_activity = Some(now);
        state.watching_since.get_or_insert(now);
    }

    /// Returns whether the watch was synced until now.
    pub(super) fn record_failure(&self, now: Instant) -> bool {
        let was_synced = self.is_watch_synced(now);
        *self.lock_state(now) = State::default();
        was_synced
    }

    pub fn is_current(&self, now: Instant) -> bool {
        self.is_watch_synced(now) || self.lock_state(now).is_list_current
    }

    /// Current, and past the delay after a list or a reconnect in which events may still be in flight.
    pub fn is_watch_synced(&self, now: Instant) -> bool {
        self.lock_state(now)
            .watching_since
            .is_some_and(|since| now - since >= CATCH_UP_DELAY)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stall_or_an_error_makes_the_cache_stale_until_a_watch_has_caught_up() {
        let (status, start) = (SyncStatus::default(), Instant::now());
        let at = |seconds| start + Duration::from_secs(seconds);
        assert!(!status.is_current(at(0)));
        status.record_list(at(0));
        assert!(status.is_current(at(0)) && !status.is_watch_synced(at(0)));
        status.record_activity(at(1));
        assert!(status.is_watch_synced(at(26)));
        assert!(!status.is_current(at(27)));
        status.record_activity(at(30));
        assert!(!status.is_current(at(30)) && status.is_current(at(31)));
        status.record_list(at(31));
        assert!(
            status.is_watch_synced(at(31)),
            "a periodic list keeps the watch synced"
        );
        assert!(status.record_failure(at(32)));
        assert!(!status.is_current(at(32)));
    }
}
