//! kube's reflector store for one kind, and the changes that each event implies.
//!
//! A relist reports no deletions and can be interrupted, so it takes effect only once it is complete. The
//! store would buffer a second copy of every object until then; this buffers only the differences.

use std::{borrow::Cow, mem, sync::Arc};

use foldhash::HashSet;
use kube::runtime::{
    reflector::{self, Lookup, ObjectRef, Store, store::Writer},
    watcher::Event,
};

use crate::model::Change;

pub struct Cache {
    store: Store<Change>,
    writer: Writer<Change>,
    pending_list: PendingList,
}

/// The list in progress. The store does not change until it ends.
#[derive(Default)]
struct PendingList {
    /// The addresses of the stored objects that it contains.
    listed_addresses: HashSet<usize>,
    changed: Vec<Change>,
}

pub enum Update {
    /// A change from a watch event.
    Watched(Change),
    /// The objects that a list shows to be added, changed or deleted.
    Listed(Vec<Change>),
}

impl Default for Cache {
    fn default() -> Self {
        let (store, writer) = reflector::store();
        Self {
            store,
            writer,
            pending_list: PendingList::default(),
        }
    }
}

impl Cache {
    pub fn apply_watcher_event(&mut self, event: Event<Change>) -> Option<Update> {
        let get_address = |stored: &Arc<Change>| Arc::as_ptr(stored).addr();
        match event {
            Event::Init => self.pending_list = PendingList::default(),
            Event::InitApply(change) => {
                let stored = self.get_stored(&change);
                self.pending_list
                    .listed_addresses
                    .extend(stored.as_ref().map(get_address));
                if stored.as_deref() != Some(&change) {
                    self.pending_list.changed.push(change);
                }
            }
            Event::InitDone => {
                let PendingList {
                    listed_addresses,
                    mut changed,
                } = mem::take(&mut self.pending_list);
                let deleted = self
                    .store
                    .state()
                    .into_iter()
                    .filter(|old| !listed_addresses.contains(&get_address(old)));
                changed.extend(deleted.map(|old| old.to_deletion()));
                changed
                    .iter()
                    .for_each(|change| self.write_to_store(change));
                return Some(Update::Listed(changed));
            }
            // Most updates change only fields that no record holds.
            Event::Apply(change) if self.get_stored(&change).as_deref() == Some(&change) => {}
            Event::Apply(change) => return self.apply_watched_change(change),
            Event::Delete(change) => return self.apply_watched_change(change.to_deletion()),
        }
        None
    }

    fn apply_watched_change(&mut self, change: Change) -> Option<Update> {
        self.write_to_store(&change);
        Some(Update::Watched(change))
    }

    fn get_stored(&self, change: &Change) -> Option<Arc<Change>> {
        self.store.get(&ObjectRef::from_obj(change))
    }

    fn write_to_store(&mut self, change: &Change) {
        let event = if *change == change.to_deletion() {
            Event::Delete
        } else {
            Event::Apply
        };
        self.writer.apply_watcher_event(&event(change.clone()));
    }
}

/// Each store holds one kind, so a name identifies an object. Without a uid and a version in each key,
/// the store is much smaller; the engine compares uids itself.
impl Lookup for Change {
    type DynamicType = ();

    fn kind((): &()) -> Cow<'_, str> {
        "Object".into()
    }

    fn group((): &()) -> Cow<'_, str> {
        "".into()
    }

    fn version((): &()) -> Cow<'_, str> {
        "v1".into()
    }

    fn plural((): &()) -> Cow<'_, str> {
        "objects".into()
    }

    fn name(&self) -> Option<Cow<'_, str>> {
        let key = self.get_key();
        Some(
            [key.namespace.as_deref().unwrap_or_default(), "/", &key.name]
                .concat()
                .into(),
        )
    }

    fn namespace(&self) -> Option<Cow<'_, str>> {
        None
    }

    fn resource_version(&self) -> Option<Cow<'_, str>> {
        None
    }

    fn uid(&self) -> Option<Cow<'_, str>> {
        None
    }
}
