//! Logs a persistent error when it starts, changes and ends, instead of at each retry.

use tracing::{debug, info, warn};

#[derive(Default)]
pub struct DeduplicatingLogger {
    last_error: Option<String>,
}

impl DeduplicatingLogger {
    pub fn has_error(&self) -> bool {
        self.last_error.is_some()
    }

    pub fn log_error(&mut self, message: String) {
        if self.last_error.as_ref() == Some(&message) {
            debug!("still: {message}");
        } else {
            warn!("{message}");
        }
        self.last_error = Some(message);
    }

    /// Logs `message` if an error was logged since the last recovery.
    pub fn log_recovery(&mut self, message: &str) {
        if self.last_error.take().is_some() {
            info!("{message}");
        }
    }
}
