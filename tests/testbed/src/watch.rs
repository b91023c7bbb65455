//! A background thread that handles every version of every object of a collection.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use serde_json::Value;

use crate::Api;

const RETRY_INTERVAL: Duration = Duration::from_millis(200);

/// No handler call starts after this is dropped.
pub(crate) struct Watcher {
    _alive: Arc<()>,
}

impl Watcher {
    /// Each new watch request starts with the existing objects, so `handle` must be idempotent.
    /// That also retries a write that failed.
    pub fn spawn(api: &Api, path: &str, handle: impl Fn(&Api, &Value) + Send + 'static) -> Self {
        let alive = Arc::new(());
        let (api, path, owner) = (api.clone(), path.to_owned(), Arc::downgrade(&alive));
        thread::spawn(move || {
            let is_alive = || owner.strong_count() > 0;
            while is_alive() {
                let events = api.watch(&path).into_iter().flatten();
                for event in events.take_while(|_| is_alive()) {
                    if event["type"] == "ADDED" || event["type"] == "MODIFIED" {
                        handle(&api, &event["object"]);
                    }
                }
                thread::sleep(RETRY_INTERVAL);
            }
        });
        Self { _alive: alive }
    }
}
