//! Collects the reason for a record's `unreadable` field.

use super::EMPTY_TOPOLOGY_KEY;
use crate::model::Name;

/// The first error. An empty `topologyKey` replaces an earlier one, because files are refused for it.
#[derive(Default)]
pub struct Unreadable(pub Option<Name>);

impl Unreadable {
    pub fn record_error(&mut self, error: &str) {
        if self.0.is_none() || error == EMPTY_TOPOLOGY_KEY {
            self.0 = Some(error.into());
        }
    }

    /// The value, or `None` after recording the error.
    pub fn check_result<T>(&mut self, result: Result<T, String>) -> Option<T> {
        result.map_err(|error| self.record_error(&error)).ok()
    }

    pub fn collect_valid<T>(
        &mut self,
        results: impl Iterator<Item = Result<T, String>>,
    ) -> Box<[T]> {
        results
            .filter_map(|result| self.check_result(result))
            .collect()
    }
}
