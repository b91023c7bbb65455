//! The evaluator's queue of inputs, and the watermark up to which they have been evaluated.

use std::{
    mem,
    sync::{Condvar, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use crate::model::{Change, Kinds};

/// Results that lag the caches by more than this are stale, like a cache whose watch has stalled as long.
pub const MAX_EVALUATION_LAG: Duration = Duration::from_secs(25);

pub enum Input {
    /// A change from a watch, which can be named as the cause of a violation.
    Watched(Change),
    /// The differences between a list and the cache.
    Listed(Vec<Change>),
    /// The kinds whose caches are complete. The first such input starts evaluation.
    AvailableKinds(Kinds),
}

pub struct QueuedInput {
    pub input: Input,
    pub received_at: Instant,
}

#[derive(Default)]
pub struct InputQueue {
    state: Mutex<State>,
    wakeup: Condvar,
}

#[derive(Default)]
struct State {
    inputs: Vec<QueuedInput>,
    is_wakeup_requested: bool,
    /// `received_at` of the oldest input that the evaluator has taken and not evaluated completely.
    in_progress_since: Option<Instant>,
    /// `received_at` of the latest input from [`InputQueue::push_resync`].
    resynced_at: Option<Instant>,
}

#[derive(Clone, Copy)]
pub struct Progress {
    /// The published results reflect every input that was received before this instant.
    pub watermark: Instant,
    /// An input that ended a period with a stale cache has not been evaluated yet.
    pub is_resyncing: bool,
}

impl Progress {
    pub fn is_current(self, now: Instant) -> bool {
        !self.is_resyncing && now - self.watermark <= MAX_EVALUATION_LAG
    }
}

impl InputQueue {
    pub fn push(&self, input: Input, received_at: Instant) {
        self.lock().inputs.push(QueuedInput { input, received_at });
        self.wakeup.notify_one();
    }

    /// Pushes an input that a stale cache had missed. Until it is evaluated, the results are as old as the
    /// gap, however small the lag is.
    pub fn push_resync(&self, input: Input, received_at: Instant) {
        let mut state = self.lock();
        state.inputs.push(QueuedInput { input, received_at });
        state.resynced_at = Some(received_at);
        self.wakeup.notify_one();
    }

    /// Makes [`Self::take_inputs`] return, for work that is not an input.
    pub fn wake_evaluator(&self) {
        self.lock().is_wakeup_requested = true;
        self.wakeup.notify_one();
    }

    /// Waits at most `timeout` for an input, and takes all that are queued. They hold the watermark back
    /// until [`Self::set_in_progress_since`] releases them.
    pub fn take_inputs(&self, timeout: Duration) -> Vec<QueuedInput> {
        let is_idle = |state: &mut State| state.inputs.is_empty() && !state.is_wakeup_requested;
        let (mut state, _) = self
            .wakeup
            .wait_timeout_while(self.lock(), timeout, is_idle)
            .unwrap_or_else(PoisonError::into_inner);
        state.is_wakeup_requested = false;
        state.in_progress_since = state.get_oldest_unevaluated();
        mem::take(&mut state.inputs)
    }

    /// `received_at` is that of the oldest taken input that is still not evaluated completely, if any.
    pub fn set_in_progress_since(&self, received_at: Option<Instant>) {
        self.lock().in_progress_since = received_at;
    }

    pub fn get_progress(&self, now: Instant) -> Progress {
        let state = self.lock();
        let oldest = state.get_oldest_unevaluated();
        Progress {
            watermark: oldest.unwrap_or(now),
            is_resyncing: oldest.is_some() && oldest <= state.resynced_at,
        }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn get_oldest_unevaluated(&self) -> Option<Instant> {
        let oldest_queued = self.inputs.first().map(|queued| queued.received_at);
        self.in_progress_since.or(oldest_queued)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_input_holds_the_watermark_back_from_its_arrival_until_it_is_released() {
        let (queue, start) = (InputQueue::default(), Instant::now());
        let at = |seconds| start + Duration::from_secs(seconds);
        assert_eq!(queue.get_progress(at(100)).watermark, at(100));

        queue.push(Input::Listed(Vec::new()), at(100));
        assert!(queue.get_progress(at(125)).is_current(at(125)));
        assert_eq!(queue.take_inputs(Duration::ZERO).len(), 1);
        queue.push(Input::Listed(Vec::new()), at(110));
        assert_eq!(queue.get_progress(at(126)).watermark, at(100));
        assert!(!queue.get_progress(at(126)).is_current(at(126)));

        queue.set_in_progress_since(None);
        assert_eq!(queue.get_progress(at(126)).watermark, at(110));
    }

    #[test]
    fn results_are_not_current_until_a_resync_is_evaluated() {
        let (queue, start) = (InputQueue::default(), Instant::now());
        let later = start + Duration::from_millis(1);
        queue.push_resync(Input::Listed(Vec::new()), start);
        assert!(!queue.get_progress(start).is_current(start));
        queue.take_inputs(Duration::ZERO);
        queue.push(Input::Listed(Vec::new()), later);
        assert!(!queue.get_progress(later).is_current(later));

        queue.set_in_progress_since(None);
        assert!(queue.get_progress(later).is_current(later));
    }
}
