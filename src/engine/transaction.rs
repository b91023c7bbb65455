//! Changes whose effect on the results can be listed and undone, at a cost that follows the change.

use foldhash::HashMap;

use super::{AuditResult, Engine};
use crate::model::{Change, Object, PodKey};

#[must_use]
pub struct Transaction {
    /// In the order of the changes that they undo.
    inverse_changes: Vec<Change>,
    /// The result before the changes, of each pod whose record or result they have changed.
    pub previous_results: HashMap<PodKey, AuditResult>,
}

impl Engine {
    /// Applies `changes` and brings every result up to date. The engine must be fully evaluated.
    pub(crate) fn begin_transaction(&mut self, changes: Vec<Change>) -> Transaction {
        let mut inverse_changes = Vec::with_capacity(changes.len());
        let mut previous_results = HashMap::default();
        for change in changes {
            let key = change.get_key();
            let before = self.index.find_object(&key);
            if let Some(Object::Pod(pod)) = &before {
                let result = self.find_result(&pod.key).map(|(_, result)| result);
                previous_results
                    .entry(pod.key.clone())
                    .or_insert(result.unwrap_or_default());
            }
            inverse_changes.push(before.map_or(Change::Delete(key), Change::Upsert));
            self.stage(change);
        }
        self.replaced_results = Some(previous_results);
        self.evaluate_all();
        Transaction {
            inverse_changes,
            previous_results: self.replaced_results.take().unwrap_or_default(),
        }
    }

    /// Undoes `transaction`. Every later transaction must have been undone.
    pub(crate) fn roll_back(&mut self, transaction: Transaction) {
        for change in transaction.inverse_changes.into_iter().rev() {
            self.stage(change);
        }
        self.evaluate_all();
    }
}
