//! Finds the objects that a command line names, in kubectl's grammar.

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use itertools::Itertools;

use super::{input::Loaded, selector};
use crate::{
    index::{Index, PodId},
    model::{Kind, Kinds, Labels, Name, Object, ObjectKey, PodKey, Selector},
    output::format_truncated_list,
};

/// The kinds that a command line can name, with kubectl's short names.
const SHORT_NAMES: [(Kind, &str); 7] = [
    (Kind::Node, "no"),
    (Kind::Pod, "po"),
    (Kind::Namespace, "ns"),
    (Kind::Deployment, "deploy"),
    (Kind::StatefulSet, "sts"),
    (Kind::DaemonSet, "ds"),
    (Kind::Job, "job"),
];

/// Reads `deploy`, `Deployment`, `deployments` or `deployments.apps`.
pub fn parse_kind(word: &str) -> Option<Kind> {
    let name = word
        .strip_suffix(".apps")
        .or(word.strip_suffix(".batch"))
        .unwrap_or(word);
    let is_named = |(kind, short_name): &&(Kind, &str)| {
        [kind.get_name(), kind.get_plural(), short_name]
            .iter()
            .any(|one| one.eq_ignore_ascii_case(name))
    };
    SHORT_NAMES.iter().find(is_named).map(|(kind, _)| *kind)
}

#[derive(Args)]
pub struct Selection {
    /// The namespace of the pods or workloads [default: the context's]
    #[arg(short, long, global = true)]
    pub namespace: Option<String>,
    /// Select pods or workloads of every namespace
    #[arg(short = 'A', long, global = true)]
    all_namespaces: bool,
    /// Select the objects with these labels
    #[arg(short = 'l', long, value_parser = selector::parse, global = true)]
    selector: Option<Selector>,
    /// Select every object of the kind
    #[arg(long, global = true, conflicts_with = "selector")]
    all: bool,
}

/// A kind, and a name unless the selection is by label.
pub type Target<'a> = (Kind, Option<&'a str>);

impl Selection {
    /// Whether `-l`, `--all` or `-A` is given.
    pub fn has_selector(&self) -> bool {
        self.selector.is_some() || self.all || self.all_namespaces
    }

    /// Reads `KIND/NAME...`, `KIND NAME...`, or `KIND` with `-l` or `--all`, for one of `kinds`.
    /// If `kinds` is just one kind, `KIND` can be left out, as in `kubectl drain NAME`.
    pub fn parse_targets<'a>(&self, words: &'a [String], kinds: Kinds) -> Result<Vec<Target<'a>>> {
        let parse_allowed_kind = |word: &str| {
            let names = kinds
                .iter()
                .map(|kind| kind.get_name().to_lowercase())
                .collect_vec();
            let expected =
                names
                    .split_last()
                    .map_or_else(String::new, |(last, others)| match others {
                        [] => last.clone(),
                        _ => format!("{} or {last}", others.join(", ")),
                    });
            parse_kind(word)
                .filter(|kind| kinds.contains(*kind))
                .with_context(|| format!("\"{word}\" is not {expected}"))
        };
        let parse_pair = |word: &'a String, default_kind: Option<Kind>| match (
            word.split_once('/'),
            default_kind,
        ) {
            (Some((kind, name)), _) => Ok((parse_allowed_kind(kind)?, Some(name))),
            (None, Some(kind)) => Ok((kind, Some(word.as_str()))),
            (None, None) => bail!("\"{word}\" is not of the form KIND/NAME"),
        };
        let (is_by_label, only_kind) = (
            self.all || self.selector.is_some(),
            kinds.iter().exactly_one().ok(),
        );
        let targets: Vec<_> = match (words, only_kind) {
            ([], Some(kind)) if is_by_label => return Ok(vec![(kind, None)]),
            ([], _) => bail!("name the objects, as in KIND/NAME"),
            ([only], _)
                if is_by_label
                    && !only.contains('/')
                    && (only_kind.is_none() || parse_kind(only).is_some()) =>
            {
                return Ok(vec![(parse_allowed_kind(only)?, None)]);
            }
            ([first, names @ ..], _)
                if !first.contains('/')
                    && (only_kind.is_none()
                        || (parse_kind(first).is_some() && !names.is_empty())) =>
            {
                let kind = parse_allowed_kind(first)?;
                names
                    .iter()
                    .map(|name| (kind, Some(name.as_str())))
                    .collect()
            }
            _ => words
                .iter()
                .map(|word| parse_pair(word, only_kind))
                .try_collect()?,
        };
        ensure!(!is_by_label, "give names or a selector, not both");
        ensure!(
            !targets.is_empty(),
            "name the objects, or select them with -l or --all"
        );
        Ok(targets)
    }

    /// The objects of all `targets`, each once. Those selected by label are sorted.
    pub fn find_objects(&self, loaded: &Loaded, targets: &[Target]) -> Result<Vec<Object>> {
        let mut objects = Vec::new();
        for (kind, name) in targets {
            match name {
                Some(name) => objects.push(find_named_object(
                    loaded,
                    *kind,
                    self.namespace.as_deref(),
                    name,
                )?),
                None => objects.extend(self.select_objects(loaded, *kind)?),
            }
        }
        Ok(objects.into_iter().unique_by(Object::get_key).collect())
    }

    fn select_objects(&self, loaded: &Loaded, kind: Kind) -> Result<Vec<Object>> {
        let namespace = self
            .namespace
            .as_deref()
            .map_or_else(|| loaded.namespace.clone(), Name::from);
        let namespace = (!self.all_namespaces && is_namespaced(kind)).then_some(namespace);
        let is_selected = |(object, labels): &(Object, &Labels)| {
            self.selector
                .as_ref()
                .is_none_or(|selector| selector.matches(labels))
                && (namespace.is_none() || object.get_key().namespace == namespace)
        };
        let selected = list_objects(loaded.engine.get_index(), kind)
            .into_iter()
            .filter(is_selected);
        let selected = selected
            .map(|(object, _)| object)
            .sorted_by_cached_key(Object::get_key)
            .collect_vec();
        let location = namespace
            .map(|namespace| format!(" in namespace {namespace}"))
            .unwrap_or_default();
        ensure!(
            !selected.is_empty(),
            "nothing{location} matches the selection"
        );
        Ok(selected)
    }
}

fn is_namespaced(kind: Kind) -> bool {
    !matches!(kind, Kind::Node | Kind::Namespace)
}

/// Each object of `kind` with its labels. A workload has the labels of its pods.
fn list_objects(index: &Index, kind: Kind) -> Vec<(Object, &Labels)> {
    match kind {
        Kind::Node => index
            .get_nodes()
            .iter()
            .map(|node| (Object::Node(node.clone()), &node.labels))
            .collect(),
        Kind::Namespace => index
            .list_namespaces()
            .map(|namespace| (Object::Namespace(namespace.clone()), &namespace.labels))
            .collect(),
        Kind::Pod => index
            .list_pods()
            .map(|(_, pod)| (Object::Pod(pod.clone()), &pod.labels))
            .collect(),
        _ => {
            let specs = index
                .list_workloads()
                .filter_map(|workload| index.get_workload_spec(workload));
            specs
                .filter(|spec| spec.kind == kind)
                .map(|spec| (Object::Workload(spec.clone()), &spec.template.labels))
                .collect()
        }
    }
}

/// The object in `namespace`. Without one, it is in the context's, or else in the only one that has it.
pub fn find_named_object(
    loaded: &Loaded,
    kind: Kind,
    namespace: Option<&str>,
    name: &str,
) -> Result<Object> {
    let (index, noun) = (loaded.engine.get_index(), kind.get_name().to_lowercase());
    let expected_namespace = namespace.map_or_else(|| loaded.namespace.clone(), Name::from);
    let key = ObjectKey {
        kind,
        namespace: is_namespaced(kind).then(|| expected_namespace.clone()),
        name: name.into(),
    };
    if let Some(object) = index.find_object(&key) {
        return Ok(object);
    }
    let namesakes = list_objects(index, kind)
        .into_iter()
        .map(|(object, _)| object)
        .filter(|object| object.get_key().name == key.name);
    let mut namesakes = namesakes
        .sorted_by_cached_key(Object::get_key)
        .collect_vec();
    let plural = kind.get_plural();
    match namesakes.len() {
        1 if namespace.is_none() => Ok(namesakes.remove(0)),
        0 if kind == Kind::Pod => {
            bail!("pod \"{name}\" not found. Pods that have finished are not read.")
        }
        0 if !index.is_available(kind) => {
            bail!("cannot find {noun} \"{name}\": misplaced needs list on {plural}, cluster-wide.")
        }
        0 if loaded.file_counts.is_some()
            && is_namespaced(kind)
            && index.count_objects(kind) == 0 =>
        {
            bail!(
                "{noun} \"{name}\" not found: the files hold no {plural}. Add the output of: kubectl get {plural} -A -o json"
            )
        }
        0 => bail!("{noun} \"{name}\" not found"),
        count => {
            let namespaces = namesakes
                .iter()
                .filter_map(|object| object.get_key().namespace);
            bail!(
                "{noun} \"{name}\" not found in namespace {expected_namespace}, but in {}. Choose with -n.",
                format_truncated_list(namespaces, count, ", ")
            )
        }
    }
}

pub fn find_named_pod(loaded: &Loaded, namespace: Option<&str>, name: &str) -> Result<PodId> {
    let key = find_named_object(loaded, Kind::Pod, namespace, name)?.get_key();
    let key = PodKey {
        namespace: key.namespace.unwrap_or_default(),
        name: key.name,
    };
    loaded
        .engine
        .get_index()
        .find_pod(&key)
        .with_context(|| format!("pod \"{name}\" not found"))
}
