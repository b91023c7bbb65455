//! Reading back the Events that misplaced wrote.

use std::fmt::Debug;
use std::time::Duration;

use serde_json::Value;

use crate::{Api, assert_consistently, wait_until_eq};

#[derive(Clone, Debug)]
pub struct Event {
    /// `namespace/name` of the pod that it regards.
    pub pod: String,
    pub reason: String,
    pub note: String,
    /// The whole `events.k8s.io/v1` object.
    pub object: Value,
}

impl Api {
    /// misplaced's Events in all namespaces: by pod, and for each pod oldest first.
    #[track_caller]
    pub fn list_events(&self) -> Vec<Event> {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let objects = self
            .list("/apis/events.k8s.io/v1/events?fieldSelector=reportingController%3Dmisplaced");
        let read = |object: Value| Event {
            pod: format!(
                "{}/{}",
                text(&object["regarding"]["namespace"]),
                text(&object["regarding"]["name"])
            ),
            reason: text(&object["reason"]),
            note: text(&object["note"]),
            object,
        };
        let mut events: Vec<_> = objects.into_iter().map(read).collect();
        events.sort_by_cached_key(|event| (event.pod.clone(), text(&event.object["eventTime"])));
        events
    }

    /// [`Api::list_events`] as `namespace/pod Reason` lines.
    #[track_caller]
    pub fn list_event_reasons(&self) -> Vec<String> {
        self.list_events()
            .iter()
            .map(|event| format!("{} {}", event.pod, event.reason))
            .collect()
    }

    /// Waits until [`Api::list_event_reasons`] equals `expected`, and asserts that it still does for
    /// 500 ms, which detects duplicates.
    #[track_caller]
    pub fn wait_for_events<T: Debug>(&self, expected: &[T])
    where
        String: PartialEq<T>,
    {
        wait_until_eq(expected, || self.list_event_reasons());
        assert_consistently(Duration::from_millis(500), || {
            assert_eq!(self.list_event_reasons(), expected)
        });
    }
}
