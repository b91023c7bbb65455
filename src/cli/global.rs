//! The flags that every command accepts, before or after its name.

use std::{ffi::OsString, path::PathBuf, time::Duration};

use anyhow::Result;
use clap::{
    Arg, Args, Command,
    builder::{PossibleValuesParser, TypedValueParser},
};
use k8s_openapi::jiff::SignedDuration;

use crate::{
    client::cluster::{Cluster, ConnectionOptions},
    engine::Policy,
    model::{Check, Checks, Exemptions, LintCheck, LintChecks},
};

#[derive(Args)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// The kubeconfig to use [default: KUBECONFIG, ~/.kube/config, then the pod's service account]
    #[arg(long, global = true, env = "MISPLACED_KUBECONFIG", value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use
    #[arg(long, global = true, env = "MISPLACED_CONTEXT", value_name = "NAME")]
    context: Option<String>,
    /// The user or service account to impersonate
    #[arg(long = "as", global = true, env = "MISPLACED_AS", value_name = "USER")]
    as_user: Option<String>,
    /// A group to impersonate; repeat it for several
    #[arg(long, global = true, env = "MISPLACED_AS_GROUP", value_name = "GROUP")]
    as_group: Vec<String>,
    /// The UID to impersonate
    #[arg(long, global = true, env = "MISPLACED_AS_UID", value_name = "UID")]
    as_uid: Option<String>,
    /// The time limit of each list request, such as 30s; 0 is none
    #[arg(long, global = true, env = "MISPLACED_REQUEST_TIMEOUT", value_name = "DURATION", value_parser = parse_request_timeout)]
    request_timeout: Option<Duration>,
    /// Treat taints that match KEY or KEY=VALUE as transient; * is a wildcard
    #[arg(
        long,
        global = true,
        env = "MISPLACED_IGNORE_TAINT",
        value_name = "KEY",
        value_delimiter = ','
    )]
    ignore_taint: Vec<String>,
    /// Turn a check off
    #[arg(long, global = true, env = "MISPLACED_DISABLE_CHECK", value_name = "CHECK", value_delimiter = ',', value_parser = build_exemption_parser(), ignore_case = true, hide_possible_values = true)]
    disable_check: Vec<Exemptions>,
}

impl Global {
    pub fn build_policy(&self) -> Policy {
        Policy {
            disabled: self.get_disabled_checks().checks,
            ignored_taints: self.ignore_taint.clone(),
        }
    }

    pub fn get_disabled_checks(&self) -> Exemptions {
        self.disable_check
            .iter()
            .fold(Exemptions::default(), |all, one| all | *one)
    }

    /// [`ConnectionOptions::to_kubectl_args`] gives these to a printed kubectl command.
    pub fn get_connection_options(&self) -> ConnectionOptions {
        ConnectionOptions {
            kubeconfig: self.kubeconfig.clone(),
            context: self.context.clone(),
            impersonate_user: self.as_user.clone(),
            impersonate_uid: self.as_uid.clone(),
            impersonate_groups: self.as_group.clone(),
            request_timeout: self.request_timeout,
        }
    }

    pub async fn connect(&self) -> Result<Cluster> {
        Cluster::connect(&self.get_connection_options()).await
    }
}

/// Moves the flags in `args` behind the subcommands' names, since kubectl accepts `-n NAME` anywhere.
///
/// Of a flag that is repeated before and after a subcommand, clap would keep only the later values.
pub fn move_global_flags(
    mut command: &Command,
    args: impl IntoIterator<Item = OsString>,
) -> Vec<OsString> {
    let mut args = args.into_iter().peekable();
    let mut names: Vec<_> = args.next().into_iter().collect();
    let mut flags = Vec::new();
    let commands = std::iter::once(command).chain(command.get_subcommands());
    let mut known_flags: Vec<_> = commands.flat_map(Command::get_arguments).collect();
    while let Some(word) = args.peek().map(|word| word.to_string_lossy().into_owned()) {
        if let Some(subcommand) = command.find_subcommand(&word) {
            command = subcommand;
            known_flags.extend(command.get_arguments());
            names.extend(args.next());
        } else if let Some(word_count) = known_flags
            .iter()
            .find_map(|flag| count_flag_words(flag, &word))
        {
            flags.extend(args.by_ref().take(word_count));
        } else {
            break;
        }
    }
    names.into_iter().chain(flags).chain(args).collect()
}

/// How many words `flag` and its value take, if it starts at `word`.
fn count_flag_words(flag: &Arg, word: &str) -> Option<usize> {
    let attached_value = match word.strip_prefix("--") {
        Some(long) => long
            .strip_prefix(flag.get_long()?)
            .filter(|rest| rest.is_empty() || rest.starts_with('='))?,
        None => word.strip_prefix('-')?.strip_prefix(flag.get_short()?)?,
    };
    let has_separate_value = attached_value.is_empty() && flag.get_action().takes_values();
    Some(1 + usize::from(has_separate_value))
}

pub fn build_check_parser() -> impl TypedValueParser<Value = Check> {
    PossibleValuesParser::new(Checks::all().iter().map(Check::get_name))
        .try_map(|name| name.parse::<Check>())
}

/// The checks of `audit`, and those of `lint`.
fn build_exemption_parser() -> impl TypedValueParser<Value = Exemptions> {
    let lint_names = LintChecks::all().iter().map(LintCheck::get_name);
    PossibleValuesParser::new(Checks::all().iter().map(Check::get_name).chain(lint_names))
        .map(|name| Exemptions::parse(&name))
}

/// As in kubectl, a number without a unit is seconds.
fn parse_request_timeout(text: &str) -> Result<Duration, &'static str> {
    (text.parse().ok().map(SignedDuration::from_secs))
        .or_else(|| text.parse().ok())
        .and_then(|duration| duration.try_into().ok())
        .ok_or("expected a number of seconds, or a duration such as 500ms, 30s or 2m")
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn global_flags_move_behind_the_subcommands_with_their_values() {
        for (given, expected) in [
            (
                "m --as-group a audit --as-group=b",
                "m audit --as-group a --as-group=b",
            ),
            ("m --context audit run", "m run --context audit"),
            (
                "m --as=x what-if -f a -fb delete node/n",
                "m what-if delete --as=x -f a -fb node/n",
            ),
            ("m -n shop -A audit -o json", "m audit -n shop -A -o json"),
            ("m --help audit", "m --help audit"),
            ("m explain --as x -- --as", "m explain --as x -- --as"),
            ("m --context", "m --context"),
        ] {
            let moved = move_global_flags(
                &crate::cli::Cli::command(),
                given.split(' ').map(OsString::from),
            );
            assert_eq!(moved, expected.split(' ').collect::<Vec<_>>());
        }
    }
}
