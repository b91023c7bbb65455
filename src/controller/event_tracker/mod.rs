//! Tracks which Events are pending, and when each is due.
//!
//! It holds state per pod instead of a queue of writes, so its size is bounded by the number of pods, and no
//! write is dropped however long writing is blocked. Every replica keeps one, so that a new leader knows
//! the causes.

mod pod_state;

use std::{
    cmp::Reverse,
    collections::{BTreeSet, VecDeque},
    mem,
    time::{Duration, Instant},
};

use foldhash::HashMap;

use self::pod_state::PodEventState;
use super::event::{EventWrite, ExistingEvent};
use crate::{
    engine::ResultChange,
    model::{Check, PodKey, VIOLATIONS},
};

pub struct EventTracker {
    delay: Duration,
    pods: HashMap<PodKey, PodEventState>,
    /// When each violation will have lasted `delay`, earliest first.
    delay_queue: VecDeque<(Instant, PodKey)>,
    /// When each pod's next write is due.
    write_queue: BTreeSet<(Instant, PodKey)>,
    /// When the existing Events were last listed.
    listed_at: Option<Instant>,
    /// The listed Events of the pods that are not in `pods`, oldest first. Such a pod has recovered, is
    /// exempt or is gone, and only the engine knows which.
    unmatched_events: HashMap<PodKey, Vec<ExistingEvent>>,
}

#[derive(Clone, Copy)]
pub enum WriteResult {
    /// Written, or refused permanently.
    Done,
    /// The Event to be refreshed has expired.
    Expired,
    Failed,
}

/// A check, and the description of the change that made it fail.
pub type DueViolation = (Check, Option<String>);

impl EventTracker {
    pub fn new(delay: Duration) -> Self {
        Self {
            delay,
            pods: HashMap::default(),
            delay_queue: VecDeque::new(),
            write_queue: BTreeSet::new(),
            listed_at: None,
            unmatched_events: HashMap::default(),
        }
    }

    /// Records a pod's result as of `now`. `describe_cause` is called for each new violation.
    pub fn observe_result(
        &mut self,
        change: &ResultChange,
        describe_cause: impl Fn(Check) -> Option<String>,
        now: Instant,
    ) {
        let key = &change.pod.key;
        let Some(result) = &change.result else {
            return self.remove_pod(key);
        };
        let violations = result.findings & VIOLATIONS;
        let existing_events = self.unmatched_events.remove(key);
        if violations.is_empty() && existing_events.is_none() && !self.pods.contains_key(key) {
            return;
        }
        let state = self
            .pods
            .entry(key.clone())
            .or_insert_with(|| PodEventState::new(change.pod.clone()));
        state.apply_result(result, now);
        if state.add_violations(violations, describe_cause, now) {
            self.delay_queue.push_back((now + self.delay, key.clone()));
        }
        if let Some((events, listed_at)) = existing_events.zip(self.listed_at) {
            state.restore_from_events(events, listed_at);
        }
        self.reschedule_write(key, now);
    }

    pub fn remove_pod(&mut self, key: &PodKey) {
        self.unmatched_events.remove(key);
        if let Some(due) = self.pods.remove(key).and_then(|state| state.due) {
            self.write_queue.remove(&(due, key.clone()));
        }
    }

    /// The earliest watermark at which [`Self::list_unmatched_pods`] or [`Self::pop_due_violations`]
    /// returns something.
    pub fn get_next_engine_request(&self) -> Option<Instant> {
        let next_match = self.listed_at.filter(|_| !self.unmatched_events.is_empty());
        let next_note = self.delay_queue.front().map(|(due, _)| *due);
        next_match.into_iter().chain(next_note).min()
    }

    /// The pods whose result is needed to interpret their listed Events. Results from before the list could
    /// turn the previous leader's warning into a false recovery, so there are none until `watermark` passes it.
    pub fn list_unmatched_pods(&self, watermark: Instant) -> Vec<PodKey> {
        if self.listed_at > Some(watermark) {
            return Vec::new();
        }
        self.unmatched_events.keys().cloned().collect()
    }

    /// Pops one pod that is due at `watermark` from `delay_queue`, with its violations that need a note.
    pub fn pop_due_violations(
        &mut self,
        watermark: Instant,
    ) -> Option<(PodKey, Vec<DueViolation>)> {
        let (_, key) = self
            .delay_queue
            .pop_front_if(|(due, _)| *due <= watermark)?;
        let violations = self.pods.get(&key).map_or_else(Vec::new, |state| {
            state.list_due_violations(self.delay, watermark)
        });
        Some((key, violations))
    }

    pub fn enqueue_warning(&mut self, key: &PodKey, check: Check, note: String, now: Instant) {
        if let Some(state) = self.pods.get_mut(key) {
            state.set_note(check, note);
            self.reschedule_write(key, now);
        }
    }

    /// The write that has been due longest. It stays due until [`Self::record_write_result`].
    ///
    /// `watermark` is the time up to which results are evaluated, or `None` if they are stale. A new warning
    /// reports what was true when its note was formatted, so it is written regardless. A refresh or a
    /// recovery reports the present, and needs results that are newer than the list of existing Events.
    pub fn find_due_write(&self, now: Instant, watermark: Option<Instant>) -> Option<EventWrite> {
        let are_results_current = watermark.is_some() && watermark >= self.listed_at;
        self.write_queue
            .iter()
            .take_while(|(due, _)| *due <= now)
            .filter_map(|(_, key)| self.pods.get(key)?.build_next_write(now))
            .find(|write| are_results_current || (write.check.is_some() && write.count == 1))
    }

    pub fn record_write_result(&mut self, write: EventWrite, result: WriteResult, now: Instant) {
        let key = write.pod.clone();
        let state = self.pods.get_mut(&key);
        let Some(state) = state.filter(|state| state.has_uid(&write.uid)) else {
            return;
        };
        state.record_write_result(write, result, now);
        let earliest_retry = now + state.get_retry_delay();
        if let Some(due) = state.due.take() {
            self.write_queue.remove(&(due, key.clone()));
        }
        self.reschedule_write(&key, earliest_retry);
    }

    /// Replaces the record of what has been written, by this replica or a previous leader, with `events`.
    pub fn restore_from_events(&mut self, mut events: Vec<ExistingEvent>, now: Instant) {
        events.sort_by_key(|event| (event.sequence, Reverse(event.time_since_creation)));
        self.listed_at = Some(now);
        self.unmatched_events.clear();
        for event in events {
            let pod_events = self.unmatched_events.entry(event.pod.clone());
            pod_events.or_default().push(event);
        }
        for (key, state) in &mut self.pods {
            let pod_events = self.unmatched_events.remove(key).unwrap_or_default();
            state.restore_from_events(pod_events, now);
        }
        for key in self.pods.keys().cloned().collect::<Vec<_>>() {
            self.reschedule_write(&key, now);
        }
    }

    /// The number of pods that have a write due, or wait to retry one.
    pub fn count_pending_pods(&self, now: Instant) -> usize {
        let is_due = |state: &&PodEventState| state.get_next_due(now).is_some_and(|due| due <= now);
        self.pods.values().filter(is_due).count()
    }

    fn reschedule_write(&mut self, key: &PodKey, now: Instant) {
        let Some(state) = self.pods.get_mut(key) else {
            return;
        };
        // A pod that is already due keeps its position in the queue.
        let position = state.due.map_or(now, |previous| previous.min(now));
        let due = state
            .get_next_due(now)
            .map(|due| if due <= now { position } else { due });
        if let Some(previous) = mem::replace(&mut state.due, due) {
            self.write_queue.remove(&(previous, key.clone()));
        }
        self.write_queue.extend(due.map(|due| (due, key.clone())));
    }
}

#[cfg(test)]
mod tests;
