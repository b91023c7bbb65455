//! Label selectors and node selector terms. An error names the malformed part.

use super::wire::{StringMap, Text, messages};
use crate::model::{self, Name, Operator, Selector};

messages! {
    LabelSelector {
        1 => match_labels: StringMap,
        2 => match_expressions: Vec<Requirement>,
    }
    Requirement {
        1 => key: Text,
        2 => operator: Text,
        3 => values: Vec<Text>,
    }
    NodeSelector {
        1 => node_selector_terms: Vec<NodeTerm>,
    }
    NodeTerm {
        1 => match_expressions: Vec<Requirement>,
        2 => match_fields: Vec<Requirement>,
    }
}

pub fn format_unknown(field_name: &str, value: &str) -> String {
    format!("unknown {field_name} \"{value}\"")
}

pub fn convert_names(texts: &[Text]) -> Box<[Name]> {
    texts.iter().map(Text::to_name).collect()
}

/// Sorted by key, so that the order of the source does not matter.
pub fn convert_equalities(labels: &StringMap) -> Vec<model::Requirement> {
    let convert = |(key, value): &(Text, Text)| model::Requirement {
        key: key.to_name(),
        operator: Operator::Equals(value.to_name()),
    };
    let mut requirements: Vec<_> = labels.iter().map(convert).collect();
    requirements.sort();
    requirements
}

pub fn convert_selector(selector: Option<&LabelSelector>) -> Result<Selector, String> {
    let Some(selector) = selector else {
        return Ok(Selector::Nothing);
    };
    let mut requirements = convert_equalities(&selector.match_labels);
    for expression in &selector.match_expressions {
        requirements.push(expression.convert(false)?);
    }
    Ok(Selector::All(requirements.into()))
}

impl Requirement {
    fn convert(&self, allows_comparison: bool) -> Result<model::Requirement, String> {
        let (key, operator) = (&*self.key, &*self.operator);
        let operator = match (operator, self.values.as_slice()) {
            ("In" | "NotIn", []) => return Err(format!("{operator} on {key} has no values")),
            ("In", values) => Operator::In(convert_names(values)),
            ("NotIn", values) => Operator::NotIn(convert_names(values)),
            ("Exists", _) => Operator::Exists,
            ("DoesNotExist", _) => Operator::DoesNotExist,
            ("Gt", [bound]) if allows_comparison => Operator::Gt(bound.to_name()),
            ("Lt", [bound]) if allows_comparison => Operator::Lt(bound.to_name()),
            ("Gt" | "Lt", _) if allows_comparison => {
                return Err(format!("{operator} on {key} needs one value"));
            }
            _ => return Err(format_unknown("operator", operator)),
        };
        Ok(model::Requirement {
            key: key.into(),
            operator,
        })
    }
}

impl NodeTerm {
    pub fn convert(&self) -> Result<model::NodeTerm, String> {
        let expressions = self
            .match_expressions
            .iter()
            .map(|expression| expression.convert(true));
        let names = self.match_fields.iter().map(|field| match &*field.key {
            "metadata.name" => field.convert(false),
            other => Err(format_unknown("node field", other)),
        });
        Ok(model::NodeTerm {
            expressions: expressions.collect::<Result<_, _>>()?,
            names: names.collect::<Result<_, _>>()?,
        })
    }
}
