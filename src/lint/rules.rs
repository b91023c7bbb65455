//! Anti-affinity terms and spread constraints that have no effect.

use super::{
    Level, LintResult, Linter, PodSource, Problem, UNKNOWN_NAMESPACE, reads_generated_label,
};
use crate::{
    checks::{
        Search,
        ineffective::{IneffectiveReason, IneffectiveRule, list_ineffective_rules},
    },
    model::{Check, Pod},
};

impl Linter<'_> {
    pub(super) fn check_rules<'a>(&'a self, source: &'a PodSource) -> Vec<LintResult<'a>> {
        let (pod, mut results) = (self.index.get_context(source.pod), Vec::new());
        for check in [
            Check::IneffectiveAntiAffinity,
            Check::IneffectiveTopologySpread,
        ] {
            for rule in list_ineffective_rules(check, &pod, &mut Search::default()) {
                let level = match rule.reason {
                    IneffectiveReason::NullSelector | IneffectiveReason::EmptySelector => {
                        Level::Error
                    }
                    _ if self.may_match_once_installed(pod.pod, rule) => continue,
                    // The rule may be for the pods of another chart or of an operator.
                    _ => Level::Warning,
                };
                results.push(LintResult {
                    manifest: source.manifest,
                    level,
                    problem: Problem::IneffectiveRule(check, source.pod, rule),
                    exemptions: source.exemptions,
                });
            }
        }
        results
    }

    /// Whether a pod of the input could match, given the right namespace or generated label.
    fn may_match_once_installed(
        &self,
        pod: &Pod,
        IneffectiveRule { rule, .. }: IneffectiveRule,
    ) -> bool {
        let has_unknown_namespace = |pod: &Pod| *pod.key.namespace == *UNKNOWN_NAMESPACE;
        let may_match = |source: &PodSource| {
            let other = self.index.get_pod(source.pod);
            (has_unknown_namespace(pod) || has_unknown_namespace(other))
                && rule.get_selector().matches(&other.labels)
        };
        rule.list_written_requirements().any(reads_generated_label)
            || self.sources.iter().any(may_match)
    }
}
