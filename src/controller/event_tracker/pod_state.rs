//! The Event state of one pod that has, or has had, a violation.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::{DueViolation, WriteResult};
use crate::{
    controller::event::{EventWrite, ExistingEvent, format_event_name},
    engine::AuditResult,
    model::{Check, Checks, Pod, VIOLATIONS},
};

/// Half of the API server's default Event TTL.
const REFRESH_INTERVAL: Duration = Duration::from_mins(30);
/// A new leader still reports a violation that ended at most this long before it took over.
const FAILOVER_WINDOW: Duration = Duration::from_mins(5);
const MAX_CLOCK_SKEW: Duration = Duration::from_secs(1);
const BASE_RETRY_DELAY: Duration = Duration::from_millis(500);
const MAX_RETRY_DELAY: Duration = Duration::from_mins(5);
const RECOVERY_NOTE: &str = "Every required placement rule of the pod holds again.";

pub struct PodEventState {
    /// Its key in the tracker's `write_queue`.
    pub due: Option<Instant>,
    pod: Arc<Pod>,
    status: ComplianceStatus,
    violations: Vec<TrackedViolation>,
    is_last_event_warning: bool,
    /// The number in the name of its next Event.
    sequence: u32,
    failure_count: u32,
}

#[derive(Clone, Copy, PartialEq)]
enum ComplianceStatus {
    Compliant,
    /// Includes a violation that an exemption hides, which is not a recovery.
    Violating,
    Unaudited,
}

struct TrackedViolation {
    check: Check,
    started_at: Instant,
    cause: Option<String>,
    /// Set once the violation has lasted the Event delay.
    note: Option<String>,
    last_write: Option<LastWrite>,
    /// Set if it was repaired while its warning was pending.
    ended_at: Option<Instant>,
}

struct LastWrite {
    name: String,
    count: i32,
    refresh_at: Instant,
}

impl ComplianceStatus {
    fn from_result(result: &AuditResult) -> Self {
        if result.unaudited.is_some() {
            Self::Unaudited
        } else if (result.findings | result.ignored).is_disjoint(VIOLATIONS) {
            Self::Compliant
        } else {
            Self::Violating
        }
    }
}

impl PodEventState {
    pub fn new(pod: Arc<Pod>) -> Self {
        Self {
            due: None,
            pod,
            status: ComplianceStatus::Compliant,
            violations: Vec::new(),
            is_last_event_warning: false,
            sequence: 0,
            failure_count: 0,
        }
    }

    pub fn has_uid(&self, uid: &str) -> bool {
        *self.pod.uid == *uid
    }

    /// Ends the violations that `result` no longer has. One whose warning is pending is kept until it is written.
    pub fn apply_result(&mut self, result: &AuditResult, now: Instant) {
        self.status = ComplianceStatus::from_result(result);
        self.violations.retain_mut(|violation| {
            if result.unaudited.is_some() {
                return violation.note.is_some();
            }
            let is_active = result.findings.contains(violation.check);
            violation.ended_at = (!is_active).then(|| violation.ended_at.unwrap_or(now));
            let is_pending = violation.note.is_some() && violation.last_write.is_none();
            is_active || (is_pending && !result.ignored.contains(violation.check))
        });
    }

    /// Starts to track those of `checks` that are new, and returns whether there were any.
    pub fn add_violations(
        &mut self,
        checks: Checks,
        describe_cause: impl Fn(Check) -> Option<String>,
        now: Instant,
    ) -> bool {
        let tracked: Checks = self.violations.iter().map(|one| one.check).collect();
        let new_checks = checks - tracked;
        self.violations
            .extend(new_checks.iter().map(|check| TrackedViolation {
                check,
                started_at: now,
                cause: describe_cause(check),
                note: None,
                last_write: None,
                ended_at: None,
            }));
        !new_checks.is_empty()
    }

    /// The violations without a note that have lasted `delay` at `now`.
    pub fn list_due_violations(&self, delay: Duration, now: Instant) -> Vec<DueViolation> {
        self.violations
            .iter()
            .filter(|violation| violation.note.is_none() && violation.started_at + delay <= now)
            .map(|violation| (violation.check, violation.cause.clone()))
            .collect()
    }

    pub fn set_note(&mut self, check: Check, note: String) {
        if let Some(violation) = self.find_violation(check) {
            violation.note = Some(note);
        }
    }

    pub fn get_next_due(&self, now: Instant) -> Option<Instant> {
        Some(self.find_next_write(now)?.0)
    }

    pub fn build_next_write(&self, now: Instant) -> Option<EventWrite> {
        let (_, violation) = self.find_next_write(now)?;
        let check = violation.map(|violation| violation.check);
        let (name, count) = match violation.and_then(|violation| violation.last_write.as_ref()) {
            Some(last_write) => (last_write.name.clone(), last_write.count.saturating_add(1)),
            None => (format_event_name(&self.pod, check, self.sequence), 1),
        };
        let note = violation.and_then(|violation| violation.note.as_deref());
        Some(EventWrite {
            pod: self.pod.key.clone(),
            uid: self.pod.uid.to_string(),
            check,
            name,
            note: note.unwrap_or(RECOVERY_NOTE).into(),
            count,
        })
    }

    pub fn record_write_result(&mut self, write: EventWrite, result: WriteResult, now: Instant) {
        // Without a note, it is a later violation of the same check than the one that was written.
        let violation = write
            .check
            .and_then(|check| self.find_violation(check))
            .filter(|violation| violation.note.is_some());
        match result {
            WriteResult::Done => {
                if let Some(violation) = violation {
                    violation.last_write = Some(LastWrite {
                        name: write.name,
                        count: write.count,
                        refresh_at: now + REFRESH_INTERVAL,
                    });
                }
                self.violations
                    .retain(|one| one.ended_at.is_none() || one.last_write.is_none());
                self.is_last_event_warning = write.check.is_some();
                self.sequence += u32::from(write.count == 1);
                self.failure_count = 0;
            }
            WriteResult::Expired => {
                if let Some(violation) = violation {
                    violation.last_write = None;
                }
            }
            WriteResult::Failed => self.failure_count += 1,
        }
    }

    /// Zero unless the last write failed.
    pub fn get_retry_delay(&self) -> Duration {
        let factor = 2u32.saturating_pow(self.failure_count) - 1;
        BASE_RETRY_DELAY.saturating_mul(factor).min(MAX_RETRY_DELAY)
    }

    /// Replaces the record of what has been written with `events`, which are sorted oldest first.
    pub fn restore_from_events(&mut self, events: Vec<ExistingEvent>, listed_at: Instant) {
        self.is_last_event_warning = false;
        self.clear_last_writes();
        let is_recent = |ended_at| listed_at - ended_at < FAILOVER_WINDOW;
        self.violations
            .retain(|violation| violation.ended_at.is_none_or(is_recent));
        for event in events {
            if self.has_uid(&event.uid) {
                self.restore_from_event(event, listed_at);
            }
        }
    }

    fn restore_from_event(&mut self, event: ExistingEvent, listed_at: Instant) {
        self.sequence = self.sequence.max(event.sequence.saturating_add(1));
        self.is_last_event_warning = event.check.is_some();
        let Some(check) = event.check else {
            return self.clear_last_writes();
        };
        let is_reported = |violation: &TrackedViolation| {
            let time_since_start = listed_at - violation.started_at;
            violation.check == check
                && event.time_since_creation <= time_since_start + MAX_CLOCK_SKEW
        };
        self.violations
            .retain(|violation| violation.ended_at.is_none() || !is_reported(violation));
        let violation = self.find_violation(check);
        if let Some(violation) = violation.filter(|violation| violation.ended_at.is_none()) {
            let time_to_refresh = REFRESH_INTERVAL.saturating_sub(event.time_since_last_write);
            violation.last_write = Some(LastWrite {
                name: event.name,
                count: event.count,
                refresh_at: listed_at + time_to_refresh,
            });
        }
    }

    fn clear_last_writes(&mut self) {
        for violation in &mut self.violations {
            violation.last_write = None;
        }
    }

    fn find_violation(&mut self, check: Check) -> Option<&mut TrackedViolation> {
        self.violations
            .iter_mut()
            .find(|violation| violation.check == check)
    }

    /// When the next write is due, and its violation, or `None` for the recovery.
    fn find_next_write(&self, now: Instant) -> Option<(Instant, Option<&TrackedViolation>)> {
        if self.status == ComplianceStatus::Unaudited {
            return None;
        }
        let with_note = self.violations.iter().filter(|one| one.note.is_some());
        let warnings = with_note.map(|violation| {
            let last_write = violation.last_write.as_ref();
            let due = last_write.map_or(now, |write| write.refresh_at);
            (due, Some(violation))
        });
        let has_recovered =
            self.is_last_event_warning && self.status == ComplianceStatus::Compliant;
        let recovery = has_recovered.then_some((now, None));
        warnings.chain(recovery).min_by_key(|(due, _)| *due)
    }
}
