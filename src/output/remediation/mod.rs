//! Words the changes that a simulation has shown to be safe, and why others are not.

mod command;
mod eviction;
mod obstacle;
mod remedy;

use std::collections::BTreeMap;

pub use command::ConnectionFlags;
pub(super) use command::quote_word;
pub(super) use eviction::list_plan_advice;
pub(super) use obstacle::{describe_failure, describe_obstacle, get_problem_name};
use serde::Serialize;

use crate::model::{Outcome, Scenario};

/// A safe change, or what stands in the way of one.
#[derive(Serialize)]
pub struct Advice {
    pub description: String,
    /// Quoted for a shell. Only a change that has been simulated on the present state has one.
    pub command: Option<String>,
    /// For a change to a workload: its outcomes afterwards.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcomes: Option<BTreeMap<Scenario, Outcome>>,
}

impl Advice {
    pub(super) fn from_text(description: String) -> Self {
        Self {
            description,
            command: None,
            outcomes: None,
        }
    }
}
