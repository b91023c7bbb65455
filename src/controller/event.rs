//! Conversions to and from `events.k8s.io/v1` Events.

use std::time::Duration;

use k8s_openapi::{
    api::{core::v1::ObjectReference, events::v1::Event},
    apimachinery::pkg::apis::meta::v1::MicroTime,
    jiff::Timestamp,
};
use kube::api::ObjectMeta;

use crate::model::{Check, Pod, PodKey, VIOLATIONS};

pub const REPORTING_CONTROLLER: &str = "misplaced";
const RECOVERY_REASON: &str = "PlacementRestored";
const MAX_NAME_BYTES: usize = 253;
const MAX_INSTANCE_BYTES: usize = 128;

/// A pending create or patch of one Event.
#[derive(Debug)]
pub struct EventWrite {
    pub pod: PodKey,
    pub uid: String,
    /// `None` for a recovery.
    pub check: Option<Check>,
    pub name: String,
    pub note: String,
    /// 1 to create the Event, more to continue its series.
    pub count: i32,
}

/// An Event that this or another replica wrote, as listed from the API server.
pub struct ExistingEvent {
    pub pod: PodKey,
    pub uid: String,
    pub name: String,
    pub sequence: u32,
    /// `None` for a recovery.
    pub check: Option<Check>,
    pub count: i32,
    pub time_since_creation: Duration,
    pub time_since_last_write: Duration,
}

/// `text`, or a prefix of it and `...` in at most `max_bytes` bytes.
pub fn truncate_text(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        text.into()
    } else {
        format!("{}...", &text[..text.floor_char_boundary(max_bytes - 3)])
    }
}

fn format_reason(check: Option<Check>) -> String {
    check.map_or_else(
        || RECOVERY_REASON.into(),
        |check| format!("{check}Violated"),
    )
}

/// Every replica gives a pod's next Event the same name, so a retry or a leader failover cannot duplicate it.
pub fn format_event_name(pod: &Pod, check: Option<Check>, sequence: u32) -> String {
    let uid_characters = pod.uid.chars().filter(char::is_ascii_alphanumeric);
    let uid: String = uid_characters.take(8).collect();
    let suffix = format!("{}-{uid}-{sequence}", format_reason(check)).to_ascii_lowercase();
    let pod_name = &pod.key.name;
    let prefix = &pod_name[..pod_name.floor_char_boundary(MAX_NAME_BYTES - suffix.len() - 1)];
    format!("{}.{suffix}", prefix.trim_end_matches(['.', '-']))
}

pub fn build_event(write: &EventWrite, identity: &str) -> Event {
    let PodKey { namespace, name } = &write.pod;
    let event_type = match write.check {
        Some(_) => "Warning",
        None => "Normal",
    };
    Event {
        metadata: ObjectMeta {
            name: Some(write.name.clone()),
            namespace: Some(namespace.to_string()),
            ..Default::default()
        },
        event_time: Some(MicroTime(Timestamp::now())),
        reporting_controller: Some(REPORTING_CONTROLLER.into()),
        reporting_instance: Some(truncate_text(identity, MAX_INSTANCE_BYTES)),
        action: Some("Audit".into()),
        type_: Some(event_type.into()),
        reason: Some(format_reason(write.check)),
        note: Some(write.note.clone()),
        regarding: Some(ObjectReference {
            api_version: Some("v1".into()),
            kind: Some("Pod".into()),
            namespace: Some(namespace.to_string()),
            name: Some(name.to_string()),
            uid: Some(write.uid.clone()),
            ..Default::default()
        }),
        ..Default::default()
    }
}

/// Returns `None` for an Event that [`build_event`] cannot have built.
pub fn parse_event(event: Event) -> Option<ExistingEvent> {
    let (regarding, name) = (event.regarding?, event.metadata.name?);
    let mut checks = VIOLATIONS.iter().map(Some).chain([None]);
    let check = checks.find(|check| Some(format_reason(*check)) == event.reason)?;
    let get_elapsed = |time: &MicroTime| -> Duration {
        let elapsed = Timestamp::now().duration_since(time.0);
        elapsed.try_into().unwrap_or_default()
    };
    let created_at = event.event_time?;
    let (count, last_written_at) = match &event.series {
        Some(series) => (series.count, &series.last_observed_time),
        None => (1, &created_at),
    };
    let sequence = name.rsplit('-').next().and_then(|text| text.parse().ok());
    Some(ExistingEvent {
        pod: PodKey {
            namespace: (*regarding.namespace?).into(),
            name: regarding.name?.into(),
        },
        uid: regarding.uid?,
        name,
        sequence: sequence.unwrap_or(0),
        check,
        count,
        time_since_creation: get_elapsed(&created_at),
        time_since_last_write: get_elapsed(last_written_at),
    })
}
