//! Counts the changes that can alter a result or a simulation.

use foldhash::HashSet;

use crate::model::{Diff, Name};

#[derive(Default)]
pub(super) struct Revision {
    number: u64,
    /// The label keys that are read at `number`. `None` counts every key as read.
    read_label_keys: Option<HashSet<Name>>,
}

impl Revision {
    pub fn get_number(&self) -> u64 {
        self.number
    }

    /// Any counted change can add a rule, so it ends the exemption of unread keys.
    pub fn advance(&mut self) {
        self.number += 1;
        self.read_label_keys = None;
    }

    pub fn count_change(&mut self, diff: &Diff) {
        let is_unread = self.read_label_keys.as_ref().is_some_and(|read_keys| {
            diff.find_relabelling().is_some_and(|(before, after)| {
                !before
                    .list_changed_keys(after)
                    .any(|key| read_keys.contains(key))
            })
        });
        if !is_unread {
            self.advance();
        }
    }

    pub fn set_read_label_keys(&mut self, keys: HashSet<Name>) {
        self.read_label_keys = Some(keys);
    }
}
