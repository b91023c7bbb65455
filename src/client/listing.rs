//! Lists several kinds once, for the commands that make one pass.

use std::{error::Error, fmt, panic, time::Duration};

use futures::future::try_join_all;
use itertools::Itertools;
use tokio::time::sleep;

use super::{
    cluster::Cluster,
    list::{ListRequest, ListVersion},
    rbac::describe_roles,
    request_error::RequestError,
    watch::build_backoff,
};
use crate::{
    model::{Change, Kind, Kinds},
    progress::Progress,
};

/// Retries of a list that failed with 410, 429 or 5xx.
const MAX_RETRIES: usize = 2;
/// Retries of a list that failed with `Retry-After`, as in client-go.
const MAX_REQUESTED_RETRIES: usize = 10;
/// No retry is made that would take the sum of one list's delays past this.
const MAX_TOTAL_DELAY: Duration = Duration::from_secs(60);

/// The result of [`Cluster::list_kinds`]. A requested kind in neither set is not served.
#[derive(Default)]
pub struct Listing {
    /// The kinds that were listed.
    pub available: Kinds,
    /// The kinds that got a 403. [`describe_roles`] gives the permissions that they need.
    pub forbidden: Kinds,
    changes_by_kind: Vec<Vec<Change>>,
}

impl Listing {
    /// Every object, in the order of [`Kind`].
    pub fn into_changes(self) -> impl Iterator<Item = Change> {
        self.changes_by_kind.into_iter().flatten()
    }
}

#[derive(Debug)]
pub enum ListError {
    /// These of [`Kind::REQUIRED`] got a 403. With pods among them and no namespace, one namespace may still
    /// be readable.
    Forbidden {
        kinds: Kinds,
        namespace: Option<String>,
        /// The API server's message for one of `kinds`, which names the user.
        server_message: String,
    },
    Failed(RequestError),
}

impl fmt::Display for ListError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Forbidden {
                kinds,
                namespace,
                server_message,
            } => {
                let resources = kinds.iter().map(Kind::get_plural).join(", ");
                let roles = describe_roles(*kinds, namespace.as_deref(), &["list"]);
                write!(
                    f,
                    "cannot list {resources}: {server_message}. \
                     misplaced needs list and watch on {resources} (watch only for run). Ask for {roles}."
                )
            }
            Self::Failed(error) => f.write_str(&error.message),
        }
    }
}

impl Error for ListError {}

impl Cluster {
    /// Lists `kinds` in parallel. An optional kind that is forbidden or not served is not an error.
    ///
    /// With a `namespace`, namespaced kinds are listed in it alone, and [`Kind::Namespace`] is optional and
    /// stands for that one object.
    pub async fn list_kinds(
        &self,
        kinds: Kinds,
        namespace: Option<&str>,
        progress: &Progress,
    ) -> Result<Listing, ListError> {
        let (cluster, namespace, progress) =
            (self.clone(), namespace.map(String::from), progress.clone());
        // Under `block_on` itself, each chunk from a connection's task would cost two system calls.
        let task = tokio::spawn(async move {
            list_in_parallel(&cluster, kinds, namespace.as_deref(), &progress).await
        });
        task.await
            .unwrap_or_else(|error| panic::resume_unwind(error.into_panic()))
    }
}

async fn list_in_parallel(
    cluster: &Cluster,
    kinds: Kinds,
    namespace: Option<&str>,
    progress: &Progress,
) -> Result<Listing, ListError> {
    let required = match namespace {
        Some(_) => Kind::REQUIRED - Kind::Namespace,
        None => Kind::REQUIRED,
    };
    // A 403 cancels no other list, so that one error can name every missing permission.
    let lists = kinds.iter().map(|kind| async move {
        match list_with_retries(cluster, kind, namespace, progress).await {
            Err(error) if error.is_forbidden() => Ok((kind, Err(error))),
            Err(error) if error.code != Some(404) || required.contains(kind) => {
                Err(ListError::Failed(error))
            }
            result => Ok((kind, result)),
        }
    });

    let (mut listing, mut required_error) = (Listing::default(), None);
    for (kind, result) in try_join_all(lists).await? {
        match result {
            Ok(changes) => {
                listing.available |= kind;
                listing.changes_by_kind.push(changes);
            }
            Err(error) if error.is_forbidden() => {
                listing.forbidden |= kind;
                if required.contains(kind) {
                    required_error = Some(error);
                }
            }
            Err(_) => {}
        }
    }
    match required_error {
        None => Ok(listing),
        Some(error) => Err(ListError::Forbidden {
            kinds: listing.forbidden & required,
            namespace: namespace.map(String::from),
            server_message: error.server_message,
        }),
    }
}

async fn list_with_retries(
    cluster: &Cluster,
    kind: Kind,
    namespace: Option<&str>,
    progress: &Progress,
) -> Result<Vec<Change>, RequestError> {
    let (mut backoff, mut retry_count, mut total_delay) = (build_backoff(), 0, Duration::ZERO);
    loop {
        let error = match list_kind(cluster, kind, namespace, progress).await {
            Ok(changes) => return Ok(changes),
            Err(error) => error,
        };
        let (max_retries, delay) = match error.retry_after {
            Duration::ZERO => (MAX_RETRIES, backoff.next().unwrap_or_default()),
            requested => (MAX_REQUESTED_RETRIES, requested),
        };
        retry_count += 1;
        total_delay += delay;
        let is_transient = matches!(error.code, Some(410 | 429 | 500..));
        if !is_transient || retry_count > max_retries || total_delay > MAX_TOTAL_DELAY {
            return Err(error);
        }
        sleep(delay).await;
    }
}

async fn list_kind(
    cluster: &Cluster,
    kind: Kind,
    namespace: Option<&str>,
    progress: &Progress,
) -> Result<Vec<Change>, RequestError> {
    let request = ListRequest::new(cluster, kind, namespace);
    let mut changes = Vec::new();
    let mut add_change = |change| {
        changes.push(change);
        progress.add(1);
    };
    let result = match (kind, namespace) {
        (Kind::Namespace, Some(name)) => request.get_object(name).await.map(add_change),
        _ => request
            .list_objects(&ListVersion::Any, &mut add_change)
            .await
            .map(drop),
    };
    result.map_err(|error| RequestError::from_read_error(&*error, "list", kind))?;
    Ok(changes)
}
