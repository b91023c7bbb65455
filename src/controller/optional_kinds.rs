//! Decides which optional kinds the engine may rely on, and when the first evaluation starts.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use enumset::{enum_set_complement, enum_set_difference};

use crate::model::{Kind, Kinds};

pub const WATCHED_KINDS: Kinds = enum_set_complement!(Kind::MANIFEST_ONLY);
pub const OPTIONAL_KINDS: Kinds = enum_set_difference!(WATCHED_KINDS, Kind::REQUIRED);

/// How long the first evaluation waits for optional lists after the required ones are complete.
const STARTUP_TIMEOUT: Duration = Duration::from_secs(30);
/// How long an optional cache may be stale while the required ones are current. It exceeds the longest
/// retry delay, so that the order in which watches recover from an outage changes no result.
const STALE_CACHE_TIMEOUT: Duration = Duration::from_secs(75);

#[derive(Default)]
pub struct KindAvailability {
    listed: Kinds,
    /// The optional kinds that the API server has answered with 403 or 404.
    refused: Kinds,
    required_listed_at: Option<Instant>,
    stale_since: BTreeMap<Kind, Instant>,
    /// `None` until the first evaluation may start.
    available: Option<Kinds>,
}

impl KindAvailability {
    pub fn record_list(&mut self, kind: Kind, now: Instant) {
        self.listed.insert(kind);
        if self.listed.is_superset(Kind::REQUIRED) {
            self.required_listed_at.get_or_insert(now);
        }
    }

    pub fn record_refusal(&mut self, kind: Kind) {
        self.refused.insert(kind);
    }

    pub fn get_listed_kinds(&self) -> Kinds {
        self.listed
    }

    pub fn has_started(&self) -> bool {
        self.available.is_some()
    }

    /// Returns the available kinds if they have changed. `current` holds the kinds whose cache is current.
    pub fn update_available_kinds(&mut self, current: Kinds, now: Instant) -> Option<Kinds> {
        let has_timed_out = now - self.required_listed_at? >= STARTUP_TIMEOUT;
        let has_all_responses = (self.listed | self.refused).is_superset(OPTIONAL_KINDS);
        if !(self.has_started() || has_all_responses || has_timed_out) {
            return None;
        }
        let was_unavailable = self.available.map_or(Kinds::empty(), |kinds| !kinds);
        let mut available = self.listed - (was_unavailable - current);
        // During an outage every result keeps its last value, and `misplaced_synced` says so.
        let is_outage = !current.is_superset(Kind::REQUIRED);
        for kind in OPTIONAL_KINDS {
            if is_outage || current.contains(kind) {
                self.stale_since.remove(&kind);
            } else if now - *self.stale_since.entry(kind).or_insert(now) > STALE_CACHE_TIMEOUT {
                available.remove(kind);
            }
        }
        (self.available.replace(available) != Some(available)).then_some(available)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const VOLUMES: Kind = Kind::PersistentVolume;

    fn build_availability(listed: Kinds) -> (KindAvailability, impl Fn(u64) -> Instant) {
        let (mut availability, start) = (KindAvailability::default(), Instant::now());
        for kind in listed {
            availability.record_list(kind, start);
        }
        (availability, move |seconds| {
            start + Duration::from_secs(seconds)
        })
    }

    #[test]
    fn the_first_evaluation_waits_for_each_optional_list_or_its_refusal() {
        let others = WATCHED_KINDS - VOLUMES;
        let (mut listed, at) = build_availability(others);
        assert_eq!(listed.update_available_kinds(others, at(29)), None);
        listed.record_list(VOLUMES, at(29));
        let available = listed.update_available_kinds(WATCHED_KINDS, at(29));
        assert_eq!(available, Some(WATCHED_KINDS));

        let (mut refused, at) = build_availability(others);
        refused.record_refusal(VOLUMES);
        assert_eq!(refused.update_available_kinds(others, at(0)), Some(others));
    }

    #[test]
    fn the_startup_timeout_applies_to_optional_kinds_only() {
        for (missing, expected) in [(VOLUMES, Some(WATCHED_KINDS - VOLUMES)), (Kind::Node, None)] {
            let listed = WATCHED_KINDS - missing;
            let (mut availability, at) = build_availability(listed);
            assert_eq!(
                availability.update_available_kinds(listed, at(30)),
                expected
            );
        }
    }

    #[test]
    fn a_stale_optional_kind_becomes_unavailable_only_while_the_required_ones_are_current() {
        let (all, others) = (WATCHED_KINDS, WATCHED_KINDS - VOLUMES);
        let (mut availability, at) = build_availability(all);
        for (seconds, current, expected) in [
            (0, all, Some(all)),
            (10, Kinds::empty(), None),
            (600, Kinds::empty(), None),
            (601, others, None),
            (676, others, None),
            (677, others, Some(others)),
            (700, Kinds::empty(), None),
            (800, all, Some(all)),
        ] {
            let available = availability.update_available_kinds(current, at(seconds));
            assert_eq!(available, expected, "at {seconds} s");
        }
    }
}
