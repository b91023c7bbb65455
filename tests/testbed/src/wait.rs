//! Polls for conditions, which avoids fixed sleeps.

use std::fmt::Debug;
use std::thread::sleep;
use std::time::{Duration, Instant};

/// Far longer than any condition takes on an idle machine, so that tests pass under load too.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
const POLL_INTERVAL: Duration = Duration::from_millis(100);

fn poll_until(timeout: Duration, mut done: impl FnMut() -> bool) -> bool {
    let deadline = Instant::now() + timeout;
    while !done() {
        if Instant::now() > deadline {
            return false;
        }
        sleep(POLL_INTERVAL);
    }
    true
}

/// Waits until `done`, and panics after `timeout`.
#[track_caller]
pub fn wait_until_with_timeout(timeout: Duration, description: &str, done: impl FnMut() -> bool) {
    assert!(
        poll_until(timeout, done),
        "timed out after {timeout:?} waiting until {description}"
    );
}

/// Waits until `done`, and panics after [`DEFAULT_TIMEOUT`].
#[track_caller]
pub fn wait_until(description: &str, done: impl FnMut() -> bool) {
    wait_until_with_timeout(DEFAULT_TIMEOUT, description, done);
}

/// Waits until `read` gives `expected`, and panics with the last value after [`DEFAULT_TIMEOUT`].
#[track_caller]
pub fn wait_until_eq<E: Debug, T: PartialEq<E> + Debug>(expected: E, mut read: impl FnMut() -> T) {
    let mut last = None;
    if !poll_until(DEFAULT_TIMEOUT, || *last.insert(read()) == expected) {
        panic!(
            "timed out after {DEFAULT_TIMEOUT:?}\nexpected: {expected:#?}\nlast seen: {:#?}",
            last.unwrap()
        );
    }
}

/// Repeats the assertions in `check` for `period`, to show that something does not happen.
pub fn assert_consistently(period: Duration, mut check: impl FnMut()) {
    poll_until(period, || {
        check();
        false
    });
}
