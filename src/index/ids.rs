//! Typed ids into slabs, and compact sets of them.

use std::{
    hash::Hash,
    marker::PhantomData,
    ops::{Index, IndexMut},
};

use foldhash::HashSet;
use itertools::Either;
use slab::Slab;
use smallvec::SmallVec;

pub trait Id: Copy + Eq + Hash {
    fn new(slot: usize) -> Self;
    fn get_slot(self) -> usize;
}

macro_rules! ids {
    ($($name:ident),*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(u32);

        impl Id for $name {
            fn new(slot: usize) -> Self {
                Self(slot as u32)
            }

            fn get_slot(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

ids!(
    PodId, NodeId, KeyId, ClassId, CounterId, TopologyId, RuleSetId, WorkloadId, BudgetId
);

/// Values found by id. The id that was removed last is reused first, so undoing insertions and
/// removals in reverse order restores every id.
#[derive(Clone)]
pub struct Table<I, T>(Slab<T>, PhantomData<I>);

impl<I: Id, T> Table<I, T> {
    pub fn insert(&mut self, value: T) -> I {
        I::new(self.0.insert(value))
    }

    pub fn get_next_id(&self) -> I {
        I::new(self.0.vacant_key())
    }

    pub fn remove(&mut self, id: I) -> T {
        self.0.remove(id.get_slot())
    }

    pub fn get(&self, id: I) -> Option<&T> {
        self.0.get(id.get_slot())
    }

    pub fn iter(&self) -> impl Iterator<Item = (I, &T)> {
        self.0.iter().map(|(slot, value)| (I::new(slot), value))
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<I, T> Default for Table<I, T> {
    fn default() -> Self {
        Self(Slab::new(), PhantomData)
    }
}

impl<I: Id, T> Index<I> for Table<I, T> {
    type Output = T;

    fn index(&self, id: I) -> &T {
        &self.0[id.get_slot()]
    }
}

impl<I: Id, T> IndexMut<I> for Table<I, T> {
    fn index_mut(&mut self, id: I) -> &mut T {
        &mut self.0[id.get_slot()]
    }
}

/// A list up to `MAX_LIST_LENGTH` ids and a hash set above it: most sets are tiny, and a few are huge.
#[derive(Clone)]
pub enum IdSet<I> {
    List(SmallVec<I, 4>),
    Hashed(Box<HashSet<I>>),
}

const MAX_LIST_LENGTH: usize = 128;

impl<I: Id> IdSet<I> {
    pub fn insert(&mut self, id: I) {
        match self {
            Self::List(ids) if ids.contains(&id) => {}
            Self::List(ids) if ids.len() < MAX_LIST_LENGTH => ids.push(id),
            Self::List(ids) => {
                *self = Self::Hashed(Box::new(ids.iter().copied().chain([id]).collect()))
            }
            Self::Hashed(ids) => drop(ids.insert(id)),
        }
    }

    pub fn remove(&mut self, id: I) {
        match self {
            Self::List(ids) => drop(
                ids.iter()
                    .position(|other| *other == id)
                    .map(|index| ids.swap_remove(index)),
            ),
            Self::Hashed(ids) => {
                ids.remove(&id);
                if ids.len() < MAX_LIST_LENGTH / 2 {
                    *self = Self::List(ids.iter().copied().collect());
                }
            }
        }
    }

    pub fn contains(&self, id: I) -> bool {
        match self {
            Self::List(ids) => ids.contains(&id),
            Self::Hashed(ids) => ids.contains(&id),
        }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = I> {
        match self {
            Self::List(ids) => Either::Left(ids.iter().copied()),
            Self::Hashed(ids) => Either::Right(ids.iter().copied()),
        }
    }

    pub fn len(&self) -> usize {
        self.iter().len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

impl<I> Default for IdSet<I> {
    fn default() -> Self {
        Self::List(SmallVec::new())
    }
}

/// Sets of ids by key, with no entry for an empty set.
#[derive(Clone)]
pub struct Groups<K, I>(foldhash::HashMap<K, IdSet<I>>);

impl<K: Eq + Hash, I: Id> Groups<K, I> {
    pub fn insert(&mut self, key: K, id: I) {
        self.0.entry(key).or_default().insert(id);
    }

    pub fn remove(&mut self, key: &K, id: I) {
        if let Some(ids) = self.0.get_mut(key) {
            ids.remove(id);
            if ids.is_empty() {
                self.0.remove(key);
            }
        }
    }

    pub fn get<'a>(&'a self, key: &K) -> impl Iterator<Item = I> + use<'a, K, I> {
        self.0.get(key).into_iter().flat_map(IdSet::iter)
    }

    pub fn take(&mut self, key: &K) -> IdSet<I> {
        self.0.remove(key).unwrap_or_default()
    }

    pub fn count(&self, key: &K) -> usize {
        self.0.get(key).map_or(0, IdSet::len)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<K, I> Default for Groups<K, I> {
    fn default() -> Self {
        Self(Default::default())
    }
}
