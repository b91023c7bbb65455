//! Describes a failed request and its remedy, without quoting a credential or a response body.

use std::{error::Error as StdError, iter, time::Duration};

use kube::{Error, client::AuthError, core::Status, runtime::watcher};
use tokio::time::timeout;

use super::{connection::transport::CredentialError, rbac::describe_roles};
use crate::model::{Kind, escape_controls};

/// A proxy's error page can be of any length.
const MAX_SERVER_MESSAGE_LENGTH: usize = 300;
/// Keeps one wrong header from stopping the controller for days.
const MAX_RETRY_AFTER: Duration = Duration::from_mins(5);

type DynError = dyn StdError + 'static;

#[derive(Debug, Default)]
pub struct RequestError {
    pub message: String,
    /// The HTTP status, if the server responded.
    pub code: Option<u16>,
    /// The server's `Retry-After`, or zero. Add it to the backoff delay.
    pub retry_after: Duration,
    pub(super) server_message: String,
    namespace_terminating: bool,
}

impl RequestError {
    /// `action` is what failed, as in `list nodes`; `permission` is what it requires.
    fn new(error: &DynError, action: &str, permission: &str) -> Self {
        if let Some(status) = find_status(error) {
            return Self::from_status(status, action, permission);
        }
        let cause = if let Some(cause) = describe_auth_error(error) {
            format!("{cause}. Check the user in the kubeconfig.")
        } else if let Some(error) = find_cause::<serde_json::Error>(error) {
            // serde's own message quotes the value that it could not decode.
            format!(
                "the response is not what the Kubernetes API sends (at column {}). Check the server's address.",
                error.column()
            )
        } else {
            let root_cause = list_causes(error).last().unwrap_or(error);
            format!(
                "{root_cause}. Check that the API server is up and reachable: kubectl cluster-info"
            )
        };
        Self {
            message: format!("cannot {action}: {cause}"),
            ..Self::default()
        }
    }

    /// `verb` is `list` or `watch`.
    pub(super) fn from_read_error(error: &DynError, verb: &str, kind: Kind) -> Self {
        let resource = kind.get_plural();
        let roles = describe_roles(kind.into(), None, &["list", "watch"]);
        Self::new(
            error,
            &format!("{verb} {resource}"),
            &format!("list and watch on {resource}: {roles}"),
        )
    }

    /// Awaits `request` for at most `limit`.
    pub async fn send_with_timeout<T>(
        limit: Duration,
        action: &str,
        permission: &str,
        request: impl Future<Output = kube::Result<T>>,
    ) -> Result<T, Self> {
        match timeout(limit, request).await {
            Ok(response) => response.map_err(|error| Self::new(&error, action, permission)),
            Err(_) => Err(Self {
                message: format!("cannot {action}: no response in {limit:?}"),
                ..Self::default()
            }),
        }
    }

    /// Whether the same write can never succeed.
    pub fn is_permanent(&self) -> bool {
        self.namespace_terminating || matches!(self.code, Some(400 | 404 | 413 | 422))
    }

    /// Whether the user lacks a permission on the requested resource.
    pub(super) fn is_forbidden(&self) -> bool {
        self.code == Some(403) && !is_impersonation_denied(&self.server_message)
    }

    fn from_status(status: &Status, action: &str, permission: &str) -> Self {
        let truncated = &status.message[..status
            .message
            .floor_char_boundary(MAX_SERVER_MESSAGE_LENGTH)];
        let server_message = escape_controls(truncated.trim_end_matches('.')).into_owned();
        let details = status.details.as_ref();
        let retry_after_seconds = details.map_or(0, |details| details.retry_after_seconds);
        let namespace_terminating = details
            .iter()
            .flat_map(|details| &details.causes)
            .any(|cause| cause.reason == "NamespaceTerminating");
        let cause = match status.code {
            _ if namespace_terminating => "the namespace is terminating".into(),
            401 => "unauthorized. The API server refused the credentials; renew the token or log in again.".into(),
            403 if is_impersonation_denied(&server_message) => {
                format!("{server_message}. --as, --as-group and --as-uid need the verb impersonate.")
            }
            403 => format!("{server_message}. misplaced needs {permission}."),
            code => format!("the API server returned {code}: {server_message}"),
        };
        Self {
            message: format!("cannot {action}: {cause}"),
            code: Some(status.code),
            retry_after: Duration::from_secs(retry_after_seconds.into()).min(MAX_RETRY_AFTER),
            server_message,
            namespace_terminating,
        }
    }
}

fn is_impersonation_denied(server_message: &str) -> bool {
    server_message.contains("cannot impersonate")
}

fn list_causes(error: &DynError) -> impl Iterator<Item = &DynError> {
    iter::successors(Some(error), |&error| error.source())
}

pub(super) fn find_cause<T: StdError + 'static>(error: &DynError) -> Option<&T> {
    list_causes(error).find_map(|cause| cause.downcast_ref())
}

/// The API server's error, from a response or from a watch event.
pub(super) fn find_status(error: &DynError) -> Option<&Status> {
    match (find_cause(error), find_cause(error)) {
        (Some(Error::Api(status)), _) | (_, Some(watcher::Error::WatchError(status))) => {
            Some(status)
        }
        _ => None,
    }
}

/// kube's own message for a failed `auth-provider` command quotes its standard output.
pub(super) fn describe_auth_error(error: &DynError) -> Option<String> {
    match find_cause(error) {
        Some(AuthError::AuthExecRun { cmd, out }) => Some(format!(
            "the auth-provider command {cmd} failed ({})",
            out.status
        )),
        Some(other) => Some(other.to_string()),
        None => find_cause::<CredentialError>(error).map(ToString::to_string),
    }
}
