//! Lets a list's bytes accumulate in the socket buffer, so that the thread does not wake for each packet.
//!
//! The API server writes a list in chunks of 4 KiB, and a wakeup costs about as much as decoding one. The
//! sleep saves a third of a list's CPU time. An async sleep would not: the runtime wakes for every packet.

use std::{cell::Cell, io, thread, time::Duration};

use tokio::runtime::{Builder, Runtime};

const BATCH_DELAY: Duration = Duration::from_millis(2);

thread_local! {
    static HAS_READ_CHUNK: Cell<bool> = const { Cell::new(false) };
}

pub(super) fn record_chunk() {
    HAS_READ_CHUNK.set(true);
}

/// A runtime whose threads sleep before they park, if they have read from a list since they last parked.
pub fn build_runtime(builder: &mut Builder) -> io::Result<Runtime> {
    let sleep_after_chunk = || {
        if HAS_READ_CHUNK.take() {
            thread::sleep(BATCH_DELAY);
        }
    };
    builder
        .on_thread_park(sleep_after_chunk)
        .enable_all()
        .build()
}
