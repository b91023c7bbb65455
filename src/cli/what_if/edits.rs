//! The label and taint arguments of `what-if`, in kubectl's grammar.

use crate::{
    cli::selector,
    model::{Effect, Labels, Name, Namespace, Node, Object, Taint},
};

pub enum Edit {
    /// A key, and its new value or `None` to remove it.
    Label(Name, Option<Name>),
    SetTaint(Taint),
    /// A key, and an effect or `None` for every effect.
    RemoveTaint(Name, Option<Effect>),
}

/// Splits the arguments into those that name objects and those that edit them.
pub fn split_words(words: &[String]) -> (&[String], &[String]) {
    let is_edit = |word: &String| word.contains(['=', ':']) || word.ends_with('-');
    words.split_at(words.iter().position(is_edit).unwrap_or(words.len()))
}

impl Edit {
    pub fn parse_label(word: &str) -> Result<Self, String> {
        match (word.split_once('='), word.strip_suffix('-')) {
            (Some((key, value)), _) => Ok(Self::Label(
                selector::parse_key(key)?,
                Some(selector::parse_value(value)?),
            )),
            (None, Some(key)) => Ok(Self::Label(selector::parse_key(key)?, None)),
            (None, None) => Err(format!("\"{word}\" is not of the form KEY=VALUE or KEY-")),
        }
    }

    pub fn parse_taint(word: &str) -> Result<Self, String> {
        let (taint, is_removal) = word
            .strip_suffix('-')
            .map_or((word, false), |taint| (taint, true));
        let (pair, effect) = taint
            .split_once(':')
            .map_or((taint, None), |(pair, effect)| (pair, Some(effect)));
        let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
        let (key, value) = (selector::parse_key(key)?, selector::parse_value(value)?);
        match effect.map(str::parse).transpose()? {
            effect if is_removal => Ok(Self::RemoveTaint(key, effect)),
            Some(effect) => Ok(Self::SetTaint(Taint {
                key,
                value,
                effect,
                transient: false,
            })),
            None => Err(format!("\"{word}\" has no effect, as in {word}:NoSchedule")),
        }
    }

    pub fn apply(&self, object: Object) -> Object {
        match (self, object) {
            (Self::Label(key, value), object) => {
                edit_labels(object, |labels| labels.with(key, value.as_ref()))
            }
            (Self::SetTaint(taint), Object::Node(node)) => {
                Object::Node(node.with_taints(std::slice::from_ref(taint)).into())
            }
            (Self::RemoveTaint(key, effect), Object::Node(node)) => {
                let is_kept = |taint: &&Taint| {
                    taint.key != *key || effect.is_some_and(|effect| effect != taint.effect)
                };
                Object::Node(
                    Node {
                        taints: node.taints.iter().filter(is_kept).cloned().collect(),
                        ..Node::clone(&node)
                    }
                    .into(),
                )
            }
            (_, object) => object,
        }
    }
}

fn edit_labels(object: Object, edit: impl Fn(&Labels) -> Labels) -> Object {
    match object {
        Object::Pod(pod) => Object::Pod(pod.with_labels(edit(&pod.labels)).into()),
        Object::Node(node) => Object::Node(
            Node {
                labels: edit(&node.labels),
                ..Node::clone(&node)
            }
            .into(),
        ),
        Object::Namespace(old) => Object::Namespace(
            Namespace::new(old.name.clone(), &edit(&old.labels), old.ignored).into(),
        ),
        other => other,
    }
}
