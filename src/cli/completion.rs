//! Shell completion, also as `kubectl misplaced`: commands, flags, contexts and the names of objects.

use std::{env, ffi::OsString, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use clap::{Arg, Command};
use clap_complete::{
    CompleteEnv, Shell,
    engine::{self, ArgValueCompleter, CompletionCandidate},
    env::Shells,
};
use itertools::Itertools;
use tokio::{runtime::Builder, time::timeout};

use super::{Status, output, targets::parse_kind};
use crate::{
    client::cluster::{Cluster, ConnectionOptions},
    model::{Change, Kind},
    progress::Progress,
};

/// The completion script sets this variable when it calls the binary.
const REQUEST_VARIABLE: &str = "MISPLACED_COMPLETE";
/// A slow cluster must not hang the shell.
const LIST_TIMEOUT: Duration = Duration::from_secs(3);
/// cobra's `ShellCompDirective` values, which kubectl expects on the last line.
const DIRECTIVE_NO_SPACE: u8 = 2;
const DIRECTIVE_NO_FILES: u8 = 4;

pub fn print_script(shell: Shell) -> Result<Status> {
    let shells = Shells::builtins();
    let completer = shells
        .completer(&shell.to_string())
        .with_context(|| format!("there is no completion for {shell}"))?;
    output::write_data(|out| {
        completer.write_registration(REQUEST_VARIABLE, "misplaced", "misplaced", "misplaced", out)
    })?;
    Ok(Status::Clean)
}

/// If the completion script has called the binary, prints the candidates and exits.
pub fn answer_shell(build_command: fn() -> Command) {
    let build = || add_completers(build_command(), &CommandLine::from_args());
    CompleteEnv::with_factory(build)
        .var(REQUEST_VARIABLE)
        .complete();
}

/// Answers kubectl, which runs `kubectl_complete-misplaced` with the words after `kubectl misplaced`.
pub fn answer_kubectl(command: Command) -> Result<Status> {
    let mut command = add_completers(command, &CommandLine::from_args());
    let mut args: Vec<OsString> = env::args_os().collect();
    if args.len() == 1 {
        args.push(OsString::new());
    }
    let last_index = args.len() - 1;
    let candidates = engine::complete(
        &mut command,
        args,
        last_index,
        env::current_dir().ok().as_deref(),
    )
    .unwrap_or_default();
    let values = candidates
        .iter()
        .map(|candidate| candidate.get_value().to_string_lossy())
        .collect_vec();
    let continues = values.iter().all(|value| value.ends_with('/'));
    let directive = DIRECTIVE_NO_FILES | if continues { DIRECTIVE_NO_SPACE } else { 0 };
    output::write_data(|out| {
        values
            .iter()
            .try_for_each(|value| writeln!(out, "{value}"))?;
        writeln!(out, ":{directive}")
    })?;
    Ok(Status::Clean)
}

/// The words typed so far. They are incomplete, so clap cannot parse them.
struct CommandLine(Vec<String>);

impl CommandLine {
    fn from_args() -> Arc<Self> {
        // bash splits `--flag=value` into three words.
        let words = env::args_os()
            .skip(1)
            .map(|word| word.to_string_lossy().into_owned());
        Arc::new(Self(words.filter(|word| word != "=").collect()))
    }

    /// The value of the last of `flags`, or else of the environment `variable`.
    fn find_value(&self, flags: &[&str], variable: Option<&str>) -> Option<String> {
        let mut values =
            self.0
                .iter()
                .enumerate()
                .filter_map(|(position, word)| match word.split_once('=') {
                    Some((flag, value)) if flags.contains(&flag) => Some(value),
                    _ => self
                        .0
                        .get(position + 1)
                        .map(String::as_str)
                        .filter(|_| flags.contains(&word.as_str())),
                });
        values
            .next_back()
            .map(String::from)
            .or_else(|| env::var(variable?).ok())
    }

    fn get_connection_options(&self) -> ConnectionOptions {
        ConnectionOptions {
            kubeconfig: self
                .find_value(&["--kubeconfig"], Some("MISPLACED_KUBECONFIG"))
                .map(Into::into),
            context: self.find_value(&["--context"], Some("MISPLACED_CONTEXT")),
            impersonate_user: self.find_value(&["--as"], Some("MISPLACED_AS")),
            impersonate_groups: self
                .find_value(&["--as-group"], Some("MISPLACED_AS_GROUP"))
                .into_iter()
                .collect(),
            ..ConnectionOptions::default()
        }
    }

    /// The names of the objects of `kind` in the cluster. Any error gives none.
    fn list_names(&self, kind: Kind) -> Vec<String> {
        if self.find_value(&["-f", "--filename"], None).is_some() {
            return Vec::new();
        }
        let list = async {
            let cluster = Cluster::connect(&self.get_connection_options())
                .await
                .ok()?;
            let namespace = self
                .find_value(&["-n", "--namespace"], None)
                .unwrap_or_else(|| cluster.client.default_namespace().into());
            let namespace = (kind != Kind::Namespace).then_some(namespace.as_str());
            cluster
                .list_kinds(kind.into(), namespace, &Progress::default())
                .await
                .ok()
        };
        let runtime = Builder::new_current_thread().enable_all().build().ok();
        let listing = runtime.and_then(|runtime| {
            runtime.block_on(async { timeout(LIST_TIMEOUT, list).await.ok()? })
        });
        let changes = listing
            .into_iter()
            .flat_map(|listing| listing.into_changes());
        changes
            .filter(|change| matches!(change, Change::Upsert(_)))
            .map(|change| change.get_key().name.to_string())
            .collect()
    }

    /// Candidates for `KIND/NAME`, for `NAME` after a kind, or for either where `kinds[0]` is implied.
    fn list_targets(&self, kinds: &[Kind], implies_kind: bool, current: &str) -> Vec<String> {
        if let Some((prefix, kind)) = current
            .split_once('/')
            .and_then(|(prefix, _)| Some((prefix, parse_kind(prefix)?)))
        {
            return self
                .list_names(kind)
                .into_iter()
                .map(|name| format!("{prefix}/{name}"))
                .collect();
        }
        let earlier_words = &self.0[..self.0.len().saturating_sub(1)];
        if let Some(kind) = earlier_words
            .iter()
            .filter_map(|word| parse_kind(word))
            .rfind(|kind| kinds.contains(kind))
        {
            return self.list_names(kind);
        }
        let prefixes = kinds
            .iter()
            .skip(usize::from(implies_kind))
            .map(|kind| format!("{}/", kind.get_name().to_lowercase()));
        prefixes
            .chain(
                implies_kind
                    .then(|| self.list_names(kinds[0]))
                    .into_iter()
                    .flatten(),
            )
            .collect()
    }
}

/// The kinds that a command's positional arguments name, and whether a bare name is of the first.
fn get_target_kinds(command: &str) -> Option<(&'static [Kind], bool)> {
    Some(match command {
        "drain" | "fail" | "cordon" | "uncordon" | "taint" => (&[Kind::Node], true),
        "delete" => (&[Kind::Node, Kind::Pod], false),
        "label" => (&[Kind::Node, Kind::Pod, Kind::Namespace], false),
        "restart" => (
            &[Kind::Deployment, Kind::StatefulSet, Kind::DaemonSet],
            false,
        ),
        "scale" => (&[Kind::Deployment, Kind::StatefulSet], false),
        "explain" => (
            &[
                Kind::Pod,
                Kind::Deployment,
                Kind::StatefulSet,
                Kind::DaemonSet,
                Kind::Node,
            ],
            true,
        ),
        _ => return None,
    })
}

fn add_completers(command: Command, line: &Arc<CommandLine>) -> Command {
    let target_kinds = get_target_kinds(command.get_name());
    let add_completer = |arg: Arg| match (arg.get_id().as_str(), target_kinds) {
        ("context", _) => attach(arg, line, |line, _| {
            line.get_connection_options().list_contexts()
        }),
        ("namespace", _) => attach(arg, line, |line, _| line.list_names(Kind::Namespace)),
        (_, Some((kinds, implies_kind))) if arg.is_positional() => {
            attach(arg, line, move |line, current| {
                line.list_targets(kinds, implies_kind, current)
            })
        }
        _ => arg,
    };
    command
        .mut_args(add_completer)
        .mut_subcommands(|subcommand| add_completers(subcommand, line))
}

fn attach(
    arg: Arg,
    line: &Arc<CommandLine>,
    list_values: impl Fn(&CommandLine, &str) -> Vec<String> + Send + Sync + 'static,
) -> Arg {
    let line = line.clone();
    arg.add(ArgValueCompleter::new(move |current: &std::ffi::OsStr| {
        let current = current.to_string_lossy();
        // A shell inserts a candidate unquoted.
        let is_plain = |value: &str| {
            value
                .chars()
                .all(|c| c.is_alphanumeric() || "-_./:@".contains(c))
        };
        let values = list_values(&line, &current)
            .into_iter()
            .filter(|value| value.starts_with(&*current) && is_plain(value));
        values.sorted().map(CompletionCandidate::new).collect()
    }))
}
