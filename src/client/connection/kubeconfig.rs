//! Finds and merges kubeconfig files, and selects a context.

use std::{
    env,
    path::{self, Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use http::Uri;
use itertools::Itertools;
use kube::config::{AuthInfo, Cluster, Kubeconfig, KubeconfigError};
use secrecy::ExposeSecret;

use super::{ConnectionConfig, in_cluster, proxy};
use crate::client::cluster::ConnectionOptions;

const CONTEXT_HINT: &str = "Choose one with --context; kubectl config get-contexts lists them.";
const VIEW_HINT: &str = "Check it with kubectl config view.";

/// Reads `--kubeconfig`, then `KUBECONFIG`, then `~/.kube/config`, then the pod's service account.
///
/// A kubeconfig that was requested and is unusable is an error, never a reason to audit another cluster.
pub fn load_config(options: &ConnectionOptions) -> Result<ConnectionConfig> {
    let paths = find_files(options.kubeconfig.as_deref())?;
    let context = options.context.as_deref().filter(|name| !name.is_empty());
    let mut config = if paths.is_empty() {
        if let Some(name) = context {
            bail!(
                "there is no kubeconfig to hold the context \"{name}\". Set --kubeconfig or KUBECONFIG."
            );
        }
        in_cluster::load_config()?
    } else {
        select_context(merge_files(&paths)?, context).with_context(|| {
            let paths = paths.iter().map(|path| path.display()).join(", ");
            format!("cannot use the kubeconfig {paths}")
        })?
    };
    apply_impersonation(&mut config.user, options)?;
    Ok(config)
}

pub fn list_contexts(flag: Option<&Path>) -> Result<Vec<String>> {
    let contexts = merge_files(&find_files(flag)?)?.contexts;
    Ok(contexts.into_iter().map(|context| context.name).collect())
}

fn find_files(flag: Option<&Path>) -> Result<Vec<PathBuf>> {
    let requested: Vec<PathBuf> = match flag {
        Some(path) => vec![path.into()],
        None => env::split_paths(&env::var_os("KUBECONFIG").unwrap_or_default())
            .filter(|path| !path.as_os_str().is_empty())
            .collect(),
    };
    let Some(first) = requested.first() else {
        let default = env::home_dir().map(|home| home.join(".kube/config"));
        return Ok(default.into_iter().filter(|path| path.exists()).collect());
    };
    ensure!(
        requested.iter().any(|path| path.exists()),
        "the kubeconfig {} does not exist. Check --kubeconfig and KUBECONFIG.",
        first.display()
    );
    Ok(requested.into_iter().filter(|path| path.exists()).collect())
}

fn merge_files(paths: &[PathBuf]) -> Result<Kubeconfig> {
    paths
        .iter()
        .try_fold(Kubeconfig::default(), |mut merged, path| {
            // kubectl writes `current-context: ""` for "unset", which must not hide a later file's value.
            merged.current_context.take_if(|name| name.is_empty());
            Kubeconfig::read_from(path)
                .and_then(|next| merged.merge(next))
                .map_err(describe_file_error)
                .with_context(|| format!("cannot use the kubeconfig {}", path.display()))
        })
}

fn describe_file_error(error: KubeconfigError) -> anyhow::Error {
    // The parser's own message quotes the lines around the error, tokens included.
    let KubeconfigError::Parse(error) = error else {
        return anyhow!("{error}. {VIEW_HINT}");
    };
    let position = error
        .location()
        .map(|at| format!(" (line {}, column {})", at.line(), at.column()));
    anyhow!(
        "it is not a valid kubeconfig{}. {VIEW_HINT}",
        position.unwrap_or_default()
    )
}

fn select_context(kubeconfig: Kubeconfig, requested: Option<&str>) -> Result<ConnectionConfig> {
    let name = requested
        .or(kubeconfig.current_context.as_deref())
        .filter(|name| !name.is_empty())
        .with_context(|| format!("it has no current context. {CONTEXT_HINT}"))?;
    let context = (kubeconfig.contexts.into_iter())
        .find(|entry| entry.name == name)
        .and_then(|entry| entry.context)
        .with_context(|| format!("it has no context \"{name}\". {CONTEXT_HINT}"))?;
    let mut cluster = (kubeconfig.clusters.into_iter())
        .find(|entry| entry.name == context.cluster)
        .and_then(|entry| entry.cluster)
        .with_context(|| format!("it has no cluster \"{}\". {VIEW_HINT}", context.cluster))?;
    let mut user = (kubeconfig.auth_infos.into_iter())
        .find(|entry| Some(&entry.name) == context.user.as_ref())
        .and_then(|entry| entry.auth_info)
        .unwrap_or_default();
    clear_empty_fields(&mut cluster, &mut user);

    let mut server = cluster.server.clone().unwrap_or_default();
    if !server.contains("://") {
        // client-go takes this for plain HTTP, as `kubectl proxy` serves it, and sends no credentials.
        server.insert_str(0, "http://");
        user = AuthInfo::default();
    }
    let server_url = parse_server_url(&server).with_context(|| {
        format!(
            "the server of the cluster \"{}\" is not an http or https URL. {VIEW_HINT}",
            context.cluster
        )
    })?;
    Ok(ConnectionConfig {
        proxy: proxy::select_proxy(&server_url, cluster.proxy_url.as_deref())?,
        server_url,
        cluster,
        user,
        namespace: context
            .namespace
            .filter(|name| !name.is_empty())
            .unwrap_or_else(|| "default".into()),
    })
}

fn parse_server_url(server: &str) -> Option<Uri> {
    let url: Uri = server.parse().ok()?;
    let is_http = matches!(url.scheme_str()?, "http" | "https");
    (is_http && !url.host()?.is_empty()).then_some(url)
}

/// To client-go, an empty string is an unset field.
fn clear_empty_fields(cluster: &mut Cluster, user: &mut AuthInfo) {
    for text in [
        &mut cluster.certificate_authority_data,
        &mut cluster.proxy_url,
        &mut cluster.tls_server_name,
        &mut user.username,
        &mut user.client_certificate_data,
        &mut user.impersonate,
        &mut user.impersonate_uid,
    ] {
        text.take_if(|text| text.is_empty());
    }
    for secret in [&mut user.token, &mut user.client_key_data] {
        secret.take_if(|secret| secret.expose_secret().is_empty());
    }
    for file in [
        &mut cluster.certificate_authority,
        &mut user.token_file,
        &mut user.client_certificate,
        &mut user.client_key,
    ] {
        // kube has resolved an empty path to the kubeconfig's directory.
        file.take_if(|file| file.is_empty() || file.ends_with(path::is_separator));
    }
}

fn apply_impersonation(user: &mut AuthInfo, options: &ConnectionOptions) -> Result<()> {
    let get_flag = |flag: &Option<String>| flag.clone().filter(|value| !value.is_empty());
    user.impersonate = get_flag(&options.impersonate_user).or(user.impersonate.take());
    user.impersonate_uid = get_flag(&options.impersonate_uid).or(user.impersonate_uid.take());
    if !options.impersonate_groups.is_empty() {
        user.impersonate_groups = Some(options.impersonate_groups.clone());
    }
    let has_groups = user
        .impersonate_groups
        .iter()
        .any(|groups| !groups.is_empty());
    ensure!(
        user.impersonate.is_some() || !(has_groups || user.impersonate_uid.is_some()),
        "--as-group and --as-uid need a user to impersonate. Name one with --as."
    );
    Ok(())
}
