//! Runs a kubeconfig's credential plugin.

use std::{
    io::{self, ErrorKind, IsTerminal},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, anyhow, ensure};
use itertools::Itertools;
use k8s_openapi::jiff::Timestamp;
use kube::config::{Cluster, ExecAuthCluster, ExecConfig, ExecInteractiveMode};
use serde::Deserialize;
use serde_json::json;

#[derive(Deserialize)]
struct ExecCredential {
    status: ExecCredentialStatus,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ExecCredentialStatus {
    pub token: Option<String>,
    pub client_certificate_data: Option<String>,
    pub client_key_data: Option<String>,
    pub expiration_timestamp: Option<Timestamp>,
}

/// Blocks until the plugin exits. No error quotes its arguments, its environment or its standard output.
pub fn run_plugin(config: &ExecConfig, cluster: &Cluster) -> Result<ExecCredentialStatus> {
    let program = (config.command.as_deref()).context("the credential plugin has no command")?;
    let mode = config.interactive_mode.as_ref();
    let is_interactive = mode != Some(&ExecInteractiveMode::Never) && io::stdin().is_terminal();
    ensure!(
        is_interactive || mode != Some(&ExecInteractiveMode::Always),
        "the credential plugin {program} has interactiveMode Always, and standard input is not a terminal"
    );
    let mut exec_info = json!({
        "apiVersion": config.api_version,
        "kind": "ExecCredential",
        "spec": {"interactive": is_interactive},
    });
    if config.provide_cluster_info {
        exec_info["spec"]["cluster"] = json!(ExecAuthCluster::try_from(cluster)?);
    }
    let variables =
        (config.env.iter().flatten()).filter_map(|entry| entry.get("name").zip(entry.get("value")));

    let output = Command::new(program)
        .args(config.args.iter().flatten())
        .envs(variables)
        .env("KUBERNETES_EXEC_INFO", exec_info.to_string())
        .stdin(if is_interactive {
            Stdio::inherit()
        } else {
            Stdio::null()
        })
        // A device-code login prints its instructions there, with or without a terminal.
        .stderr(Stdio::inherit())
        .output()
        .map_err(|error| describe_spawn_error(&error, program, config))?;
    ensure!(
        output.status.success(),
        "the credential plugin {program} failed ({})",
        output.status
    );

    let ExecCredential { mut status } = serde_saphyr::from_slice(&output.stdout)
        .map_err(|_| anyhow!("the credential plugin {program} did not print an ExecCredential"))?;
    for field in [
        &mut status.token,
        &mut status.client_certificate_data,
        &mut status.client_key_data,
    ] {
        field.take_if(|text| text.is_empty());
    }
    ensure!(
        status.token.is_some()
            || (status.client_certificate_data.is_some() && status.client_key_data.is_some()),
        "the credential plugin {program} printed neither a token nor a certificate with its key"
    );
    Ok(status)
}

fn describe_spawn_error(error: &io::Error, program: &str, config: &ExecConfig) -> anyhow::Error {
    if error.kind() != ErrorKind::NotFound {
        return anyhow!("cannot run the credential plugin {program}: {error}");
    }
    let hint = config
        .install_hint
        .as_deref()
        .unwrap_or("Install it, or correct exec.command in the kubeconfig.");
    anyhow!(
        "the credential plugin {program} was not found. {}",
        hint.split_whitespace().join(" ")
    )
}
