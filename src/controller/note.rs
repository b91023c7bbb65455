//! The note of a Warning Event.

use super::event::truncate_text;
use crate::{
    engine::Engine,
    model::{Check, PodKey},
    output::{MessageContext, describe_finding},
};

/// The API server's limit.
const MAX_NOTE_BYTES: usize = 1024;
const MAX_CAUSE_BYTES: usize = 400;

/// Says what is wrong with the pod, whether it is stranded, and what changed.
pub fn format_note(
    engine: &Engine,
    key: &PodKey,
    check: Check,
    cause: Option<&str>,
    context: &mut MessageContext,
) -> Option<String> {
    let message = describe_finding(engine, key, check, context)?;
    let (_, result) = engine.find_result(key)?;
    let mut suffix = String::from(".");
    if result.stranded {
        suffix += " Stranded: no node fits this pod, so once restarted it stays Pending.";
    }
    if let Some(cause) = cause {
        suffix += &format!(" Cause: {}", truncate_text(cause, MAX_CAUSE_BYTES));
    }
    Some(truncate_text(&message, MAX_NOTE_BYTES - suffix.len()) + &suffix)
}
