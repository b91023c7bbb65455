//! Checks manifests without a cluster.
//!
//! Each template becomes an unbound pod in an index that has no node. A result is an error only if the
//! manifests alone prove it.

mod budgets;
mod rollouts;
mod rules;

use foldhash::HashMap;

pub use self::{
    budgets::BudgetProblem,
    rollouts::{Exclusion, SurgeConflict},
};
use crate::{
    checks::ineffective::IneffectiveRule,
    files::{Manifest, ManifestSet},
    index::{Index, PodId},
    model::{
        Check, Exemptions, LintCheck, Name, Object, Pod, Requirement, Strategy, TransientTaints,
        WorkloadSpec,
    },
    simulation::apply::find_malformed_field,
};

/// The namespace of a manifest that names none, and so may be installed in any.
pub const UNKNOWN_NAMESPACE: &str = "";

/// Labels whose values a controller chooses, or that differ between the pods of one template.
const GENERATED_KEYS: [&str; 8] = [
    "pod-template-hash",
    "controller-revision-hash",
    "pod-template-generation",
    "statefulset.kubernetes.io/pod-name",
    "apps.kubernetes.io/pod-index",
    "controller-uid",
    "batch.kubernetes.io/controller-uid",
    "batch.kubernetes.io/job-completion-index",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Level {
    /// It is wrong in every cluster.
    Error,
    /// It depends on the cluster, or on objects that are not in the input.
    Warning,
}

pub struct LintResult<'a> {
    pub manifest: &'a Manifest,
    pub level: Level,
    pub problem: Problem<'a>,
    /// Those of the objects that the result is about, and of their namespace.
    exemptions: Exemptions,
}

pub enum Problem<'a> {
    IneffectiveRule(Check, PodId, IneffectiveRule<'a>),
    Budget(BudgetProblem<'a>),
    Surge(SurgeConflict<'a>),
}

/// A workload or a pod of the manifests.
pub struct PodSource<'a> {
    pub manifest: &'a Manifest,
    /// `None` for a pod.
    pub spec: Option<&'a WorkloadSpec>,
    /// A pod that it creates.
    pub pod: PodId,
    /// A pod of its previous revision.
    previous_pod: PodId,
    /// `None` if the manifest has no count, or an autoscaler sets it.
    pub replicas: Option<u32>,
    exemptions: Exemptions,
}

pub struct Linter<'a> {
    pub index: Index,
    input: &'a ManifestSet,
    sources: Vec<PodSource<'a>>,
    namespace_exemptions: HashMap<&'a Name, Exemptions>,
}

impl<'a> Linter<'a> {
    pub fn new(input: &'a ManifestSet) -> Self {
        let mut linter = Self {
            index: Index::new(TransientTaints::new(&[])),
            input,
            sources: Vec::new(),
            namespace_exemptions: HashMap::default(),
        };
        for manifest in &input.manifests {
            match &manifest.object {
                Object::Namespace(namespace) => {
                    linter
                        .namespace_exemptions
                        .insert(&namespace.name, namespace.ignored);
                }
                Object::Claim(_) => linter.index.set_object(&manifest.object, true),
                _ => {}
            }
        }
        input
            .manifests
            .iter()
            .for_each(|manifest| linter.add_source(manifest));
        linter
    }

    /// In no order. Exempt results are included.
    pub fn list_results(&self) -> Vec<LintResult<'_>> {
        let mut results = self.check_budgets();
        for source in self.sources.iter().filter(|source| source.is_readable()) {
            results.extend(self.check_rules(source));
            results.extend(self.check_rollout(source));
        }
        results
    }

    fn add_source(&mut self, manifest: &'a Manifest) {
        let (spec, pod, previous_pod) = match &manifest.object {
            Object::Pod(pod) => (None, Pod::clone(pod), Pod::clone(pod)),
            Object::Workload(spec) => {
                let ordinal = match &spec.strategy {
                    Strategy::StatefulSet(policy) => policy.first_ordinal,
                    _ => 0,
                };
                let name = format!("{}-{ordinal}", spec.name);
                let create_pod = |revision: &str| spec.create_pod(&name, &revision.into());
                (Some(&**spec), create_pod("current"), create_pod("previous"))
            }
            _ => return,
        };
        let is_autoscaled = |spec: &WorkloadSpec| {
            self.input
                .skipped
                .autoscaled
                .iter()
                .any(|(namespace, workload)| {
                    workload.name == spec.name
                        && &*workload.kind == spec.kind.get_name()
                        && may_be_same_namespace(namespace, &spec.namespace)
                })
        };
        let source = PodSource {
            manifest,
            spec,
            replicas: spec
                .filter(|spec| !is_autoscaled(spec))
                .and_then(|spec| spec.replicas),
            exemptions: pod.ignored
                | spec.map(|spec| spec.ignored).unwrap_or_default()
                | self.get_namespace_exemptions(&pod.key.namespace),
            pod: self.index.assume_new_pod(pod.into()),
            previous_pod: self.index.assume_new_pod(previous_pod.into()),
        };
        self.sources.push(source);
    }

    fn get_namespace_exemptions(&self, namespace: &Name) -> Exemptions {
        self.namespace_exemptions
            .get(namespace)
            .copied()
            .unwrap_or_default()
    }
}

impl PodSource<'_> {
    fn is_readable(&self) -> bool {
        find_malformed_field(&self.manifest.object).is_none()
    }
}

impl LintResult<'_> {
    pub fn get_check_name(&self) -> &'static str {
        self.get_check()
            .map_or_else(Check::get_name, LintCheck::get_name)
    }

    /// Whether `disabled` names its check.
    pub fn is_disabled(&self, disabled: Exemptions) -> bool {
        match self.get_check() {
            Ok(check) => {
                disabled.lint_checks.contains(check)
                    || check
                        .get_scenario()
                        .is_some_and(|one| disabled.scenarios.contains(one))
            }
            Err(check) => disabled.checks.contains(check),
        }
    }

    /// Whether a `misplaced/ignore` annotation exempts it.
    pub fn is_ignored(&self) -> bool {
        self.is_disabled(self.exemptions)
    }

    /// `Err` for a check that `audit` runs too.
    fn get_check(&self) -> Result<LintCheck, Check> {
        match &self.problem {
            Problem::IneffectiveRule(check, ..) => Err(*check),
            Problem::Budget(problem) => Ok(problem.get_check()),
            Problem::Surge(_) => Ok(LintCheck::RolloutNeedsSpareDomain),
        }
    }
}

impl Level {
    fn new(is_certain: bool) -> Self {
        if is_certain {
            Self::Error
        } else {
            Self::Warning
        }
    }
}

fn may_be_same_namespace(first: &Name, second: &Name) -> bool {
    first == second || **first == *UNKNOWN_NAMESPACE || **second == *UNKNOWN_NAMESPACE
}

fn reads_generated_label(requirement: &Requirement) -> bool {
    GENERATED_KEYS.contains(&&*requirement.key)
}
