//! Finds the pods, workloads and nodes that an `explain` command line names.

use anyhow::{Result, bail, ensure};
use clap::Args;
use itertools::Itertools;

use crate::{
    cli::{
        input::{Fallback, Loaded},
        selector,
        targets::{find_named_object, find_named_pod, parse_kind},
    },
    index::Index,
    model::{Kind, Name, PodKey, Selector, Workload},
    output::{explain::Subject, format_truncated_list},
};

/// Each subject takes its own simulations.
const MAX_SUBJECTS: usize = 100;

#[derive(Args)]
pub struct Query {
    /// POD, NAMESPACE/POD, KIND/NAME... or KIND NAME..., for a pod, a workload or a node
    #[arg(value_name = "ARG", required_unless_present = "selector")]
    words: Vec<String>,
    /// The namespace [default: the context's, or the only one that has the name; all with -l]
    #[arg(short, long)]
    namespace: Option<String>,
    /// Explain the workloads whose pods have these labels or, after KIND, the objects of that kind
    #[arg(short = 'l', long, value_parser = selector::parse)]
    selector: Option<Selector>,
}

impl Query {
    pub fn get_fallback(&self) -> Fallback<'_> {
        let prefix = self.words.first().and_then(|word| word.split_once('/'));
        // A namespace's name has no capital letter, and a custom kind starts with one.
        let prefix = prefix
            .map(|(prefix, _)| prefix)
            .filter(|it| parse_kind(it).is_none() && !it.starts_with(char::is_uppercase));
        let namespace = self.namespace.as_deref().or(prefix);
        namespace.map_or(Fallback::ContextNamespace, Fallback::Namespace)
    }

    pub fn find_subjects(&self, loaded: &Loaded) -> Result<Vec<Subject>> {
        let index = loaded.engine.get_index();
        let subjects: Vec<_> = match (&self.words[..], &self.selector) {
            ([], Some(selector)) => self.select(index, None, selector)?,
            ([kind], Some(selector)) if is_kind(index, kind) => {
                self.select(index, Some(kind), selector)?
            }
            (_, Some(_)) => bail!("give names or a selector, not both"),
            ([kind, names @ ..], None) if !names.is_empty() && is_kind(index, kind) => {
                let find = |name: &String| self.find_named(loaded, kind, name);
                names.iter().map(find).try_collect()?
            }
            (words, None) => words
                .iter()
                .map(|it| self.find_word(loaded, it))
                .try_collect()?,
        };
        let subjects = subjects.into_iter().unique().collect_vec();
        ensure!(
            subjects.len() <= MAX_SUBJECTS,
            "{} objects are selected, and explain takes at most {MAX_SUBJECTS}. Narrow the selection, or use audit or resilience.",
            subjects.len()
        );
        Ok(subjects)
    }

    fn find_word(&self, loaded: &Loaded, word: &str) -> Result<Subject> {
        let Some((prefix, name)) = word.split_once('/') else {
            return find_pod(loaded, self.namespace.as_deref(), word);
        };
        let index = loaded.engine.get_index();
        let key = PodKey {
            namespace: prefix.into(),
            name: name.into(),
        };
        // A namespace can be named as a kind is.
        let names_pod = parse_kind(prefix) != Some(Kind::Pod) && index.find_pod(&key).is_some();
        if is_kind(index, prefix) && !names_pod {
            return self.find_named(loaded, prefix, name);
        }
        find_pod(loaded, Some(prefix), name)
    }

    fn find_named(&self, loaded: &Loaded, kind: &str, name: &str) -> Result<Subject> {
        let namespace = self.namespace.as_deref();
        match parse_kind(kind) {
            Some(Kind::Pod) => find_pod(loaded, namespace, name),
            Some(Kind::Node) => {
                find_named_object(loaded, Kind::Node, None, name)?;
                Ok(Subject::Node(name.into()))
            }
            Some(Kind::Namespace) => {
                bail!("explain takes a pod, a workload or a node. Use audit -n {name}.")
            }
            _ => find_workload(loaded, namespace, kind, name),
        }
    }

    /// Without `kind`: the workloads of the matching pods, and those pods that have no controller.
    fn select(
        &self,
        index: &Index,
        kind: Option<&str>,
        selector: &Selector,
    ) -> Result<Vec<Subject>> {
        let pods = index.list_pods().map(|(_, pod)| pod).filter(|pod| {
            let namespace = self.namespace.as_deref();
            selector.matches(&pod.labels) && namespace.is_none_or(|it| it == &*pod.key.namespace)
        });
        let subjects = match kind.and_then(parse_kind) {
            Some(Kind::Node) => (index.get_nodes().iter())
                .filter(|node| selector.matches(&node.labels))
                .map(|node| Subject::Node(node.name.clone()))
                .collect_vec(),
            Some(Kind::Pod) => pods.map(|pod| Subject::Pod(pod.key.clone())).collect(),
            _ => pods
                .filter(|pod| kind.is_none_or(|kind| has_kind(&pod.get_reported_workload(), kind)))
                .map(|pod| match pod.get_workload_key() {
                    Some(key) if !pod.mirror => Subject::Workload(key),
                    _ => Subject::Pod(pod.key.clone()),
                })
                .collect(),
        };
        ensure!(
            !subjects.is_empty(),
            "nothing matches the selector {selector}"
        );
        Ok(subjects.into_iter().unique().sorted().collect())
    }
}

/// Whether `word` is one of kubectl's names for a kind that can be named, or any workload's kind.
fn is_kind(index: &Index, word: &str) -> bool {
    let mut workloads = index
        .list_workloads()
        .map(|id| &index.get_workload_key(id).1);
    parse_kind(word).is_some() || workloads.any(|workload| has_kind(workload, word))
}

fn has_kind(workload: &Workload, word: &str) -> bool {
    let name = parse_kind(word).map_or(word, |kind| kind.get_name());
    workload.kind.eq_ignore_ascii_case(name)
}

fn find_pod(loaded: &Loaded, namespace: Option<&str>, name: &str) -> Result<Subject> {
    let id = find_named_pod(loaded, namespace, name)?;
    Ok(Subject::Pod(
        loaded.engine.get_index().get_pod(id).key.clone(),
    ))
}

/// A workload is found by its pods too, so its object need not be in the input.
fn find_workload(
    loaded: &Loaded,
    namespace: Option<&str>,
    kind: &str,
    name: &str,
) -> Result<Subject> {
    let index = loaded.engine.get_index();
    let namesakes = (index.list_workloads().map(|id| index.get_workload_key(id)))
        .filter(|(_, workload)| &*workload.name == name && has_kind(workload, kind))
        .sorted()
        .collect_vec();
    let expected = namespace.map_or_else(|| loaded.namespace.clone(), Name::from);
    let in_namespace = namesakes.iter().find(|(other, _)| *other == expected);
    match (in_namespace, &namesakes[..]) {
        (Some(key), _) => Ok(Subject::Workload((*key).clone())),
        (None, [only]) if namespace.is_none() => Ok(Subject::Workload((*only).clone())),
        (None, []) => {
            // Its error says whether the kind was read at all.
            if let Some(kind) = parse_kind(kind) {
                find_named_object(loaded, kind, namespace, name)?;
            }
            bail!("{kind} \"{name}\" not found")
        }
        (None, _) => bail!(
            "{kind} \"{name}\" not found in namespace {expected}, but in {}. Choose with -n.",
            format_truncated_list(namesakes.iter().map(|(it, _)| it), namesakes.len(), ", ")
        ),
    }
}
