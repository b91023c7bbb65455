use std::sync::Arc;

use super::*;
use crate::{
    controller::event::format_event_name,
    engine::{AuditResult, Unaudited},
    files,
    model::{Change, Object, Pod},
};

const DELAY: u64 = 30;
const WARNING: &str = "web.nodeselectorviolated-u1-0 x1";
const RECOVERY: &str = "web.placementrestored-u1-1 x1";
const NO_WRITES: [&str; 0] = [];

/// A tracker with one pod. Times are in seconds since its creation.
struct TrackerFixture {
    tracker: EventTracker,
    pod: Arc<Pod>,
    start: Instant,
    are_results_current: bool,
}

impl TrackerFixture {
    fn new() -> Self {
        let yaml = "{kind: Pod, metadata: {name: web, uid: u-1}, spec: {nodeName: n1}}";
        let Change::Upsert(Object::Pod(pod)) = files::parse(yaml.as_bytes()).unwrap().remove(0)
        else {
            panic!("{yaml} is not a pod")
        };
        Self {
            tracker: EventTracker::new(Duration::from_secs(DELAY)),
            pod,
            start: Instant::now(),
            are_results_current: true,
        }
    }

    fn get_instant(&self, seconds: u64) -> Instant {
        self.start + Duration::from_secs(seconds)
    }

    fn observe_result(&mut self, seconds: u64, result: AuditResult) {
        let change = ResultChange {
            pod: self.pod.clone(),
            result: Some(result),
        };
        let now = self.get_instant(seconds);
        self.tracker.observe_result(&change, |_| None, now);
    }

    fn enqueue_due_warnings(&mut self, seconds: u64) {
        let now = self.get_instant(seconds);
        while let Some((key, violations)) = self.tracker.pop_due_violations(now) {
            for (check, _) in violations {
                self.tracker
                    .enqueue_warning(&key, check, "note".into(), now);
            }
        }
    }

    /// Completes each due write with `result`, and returns their names and counts.
    fn drain_writes(&mut self, seconds: u64, result: WriteResult) -> Vec<String> {
        self.enqueue_due_warnings(seconds);
        let now = self.get_instant(seconds);
        let watermark = self.are_results_current.then_some(now);
        let mut writes = Vec::new();
        while let Some(write) = self.tracker.find_due_write(now, watermark) {
            writes.push(format!("{} x{}", write.name, write.count));
            let result = match result {
                WriteResult::Expired if write.count == 1 => WriteResult::Done,
                other => other,
            };
            self.tracker.record_write_result(write, result, now);
        }
        writes
    }

    /// `existing` holds the check of each Event and the time at which it was written.
    fn restore_from_events(&mut self, seconds: u64, existing: &[(Option<Check>, u64)]) {
        let build_event = |(sequence, &(check, written_at))| ExistingEvent {
            pod: self.pod.key.clone(),
            uid: "u-1".into(),
            name: format_event_name(&self.pod, check, sequence),
            sequence,
            check,
            count: 1,
            time_since_creation: Duration::from_secs(seconds - written_at),
            time_since_last_write: Duration::from_secs(seconds - written_at),
        };
        let events = (0..).zip(existing).map(build_event).collect();
        let now = self.get_instant(seconds);
        self.tracker.restore_from_events(events, now);
    }
}

fn build_violation() -> AuditResult {
    AuditResult {
        findings: Check::NodeSelector.into(),
        ..AuditResult::default()
    }
}

#[test]
fn a_persistent_violation_gets_one_warning_that_is_refreshed_and_recreated_after_expiry() {
    let mut fixture = TrackerFixture::new();
    fixture.observe_result(0, build_violation());
    assert_eq!(
        fixture.drain_writes(DELAY - 1, WriteResult::Done),
        NO_WRITES
    );
    assert_eq!(fixture.drain_writes(DELAY, WriteResult::Done), [WARNING]);
    assert_eq!(fixture.drain_writes(1800, WriteResult::Done), NO_WRITES);
    assert_eq!(
        fixture.drain_writes(1830, WriteResult::Done),
        ["web.nodeselectorviolated-u1-0 x2"]
    );
    assert_eq!(
        fixture.drain_writes(9000, WriteResult::Expired),
        [
            "web.nodeselectorviolated-u1-0 x3",
            "web.nodeselectorviolated-u1-1 x1"
        ]
    );
}

#[test]
fn each_recurrence_of_a_violation_restarts_the_delay() {
    let mut fixture = TrackerFixture::new();
    fixture.observe_result(0, build_violation());
    fixture.observe_result(10, AuditResult::default());
    fixture.observe_result(20, build_violation());
    assert_eq!(fixture.drain_writes(49, WriteResult::Done), NO_WRITES);
    assert_eq!(fixture.drain_writes(50, WriteResult::Done), [WARNING]);
}

#[test]
fn a_failed_write_is_retried_under_its_name_even_if_the_violation_has_ended() {
    let mut fixture = TrackerFixture::new();
    fixture.observe_result(0, build_violation());
    assert_eq!(fixture.drain_writes(30, WriteResult::Failed), [WARNING]);
    fixture.observe_result(31, AuditResult::default());
    assert_eq!(
        fixture.drain_writes(32, WriteResult::Done),
        [WARNING, RECOVERY]
    );
}

#[test]
fn neither_an_exemption_nor_an_unknown_node_is_a_recovery() {
    let exempt = AuditResult {
        ignored: build_violation().findings,
        ..AuditResult::default()
    };
    let unaudited = AuditResult {
        unaudited: Some(Unaudited::UnknownNode),
        ..AuditResult::default()
    };
    for result in [exempt, unaudited] {
        let mut fixture = TrackerFixture::new();
        fixture.observe_result(0, build_violation());
        assert_eq!(fixture.drain_writes(30, WriteResult::Done), [WARNING]);
        fixture.observe_result(40, result);
        assert_eq!(fixture.drain_writes(9000, WriteResult::Done), NO_WRITES);
        fixture.observe_result(9001, AuditResult::default());
        assert_eq!(fixture.drain_writes(9001, WriteResult::Done), [RECOVERY]);
    }
}

#[test]
fn stale_results_block_refreshes_and_recoveries_but_not_a_pending_warning() {
    let mut fixture = TrackerFixture::new();
    fixture.observe_result(0, build_violation());
    fixture.are_results_current = false;
    assert_eq!(fixture.drain_writes(30, WriteResult::Done), [WARNING]);
    assert_eq!(fixture.drain_writes(2000, WriteResult::Done), NO_WRITES);
    fixture.observe_result(2001, AuditResult::default());
    assert_eq!(fixture.drain_writes(2002, WriteResult::Done), NO_WRITES);
    fixture.are_results_current = true;
    assert_eq!(fixture.drain_writes(2003, WriteResult::Done), [RECOVERY]);
}

#[test]
fn a_new_leader_writes_only_what_the_previous_one_did_not() {
    let warning = (Some(Check::NodeSelector), 30);
    for (existing, expected) in [
        (&[][..], &[WARNING, RECOVERY][..]),
        (&[warning], &[RECOVERY]),
        (&[warning, (None, 40)], &[]),
    ] {
        let mut fixture = TrackerFixture::new();
        fixture.observe_result(0, build_violation());
        fixture.enqueue_due_warnings(30);
        fixture.observe_result(40, AuditResult::default());
        fixture.restore_from_events(50, existing);
        assert_eq!(fixture.drain_writes(50, WriteResult::Done), expected);
    }
}

#[test]
fn after_a_restart_a_warning_is_repeated_only_if_a_recovery_followed_it() {
    let warning = (Some(Check::NodeSelector), 0);
    for (existing, expected) in [
        (&[warning][..], &[][..]),
        (&[warning, (None, 5)], &["web.nodeselectorviolated-u1-2 x1"]),
    ] {
        for is_evaluation_late in [false, true] {
            let mut fixture = TrackerFixture::new();
            if !is_evaluation_late {
                fixture.observe_result(100, build_violation());
            }
            fixture.restore_from_events(101, existing);
            fixture.observe_result(100, build_violation());
            assert_eq!(fixture.drain_writes(129, WriteResult::Done), NO_WRITES);
            assert_eq!(fixture.drain_writes(130, WriteResult::Done), expected);
        }
    }
}

#[test]
fn a_recovery_during_a_restart_is_written_once_results_are_newer_than_the_event_list() {
    let mut fixture = TrackerFixture::new();
    fixture.restore_from_events(100, &[(Some(Check::NodeSelector), 0)]);
    let list_unmatched = |seconds| {
        let watermark = fixture.get_instant(seconds);
        fixture.tracker.list_unmatched_pods(watermark)
    };
    assert_eq!(list_unmatched(99), []);
    assert_eq!(list_unmatched(100), std::slice::from_ref(&fixture.pod.key));

    fixture.observe_result(100, AuditResult::default());
    assert_eq!(fixture.tracker.get_next_engine_request(), None);
    assert_eq!(fixture.drain_writes(100, WriteResult::Done), [RECOVERY]);
}
