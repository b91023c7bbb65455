//! Parses the argument of `-l`, and labels, as kubectl does.

use crate::model::{Name, Operator, Requirement, Selector};

pub fn parse(text: &str) -> Result<Selector, String> {
    let mut in_parentheses = false;
    let parts = text.split(|c| {
        in_parentheses = c == '(' || (in_parentheses && c != ')');
        c == ',' && !in_parentheses
    });
    parts
        .map(|part| parse_requirement(part.trim()))
        .collect::<Result<_, _>>()
        .map(Selector::All)
}

fn parse_requirement(text: &str) -> Result<Requirement, String> {
    if let Some(absent) = text.strip_prefix('!') {
        return Ok(Requirement {
            key: parse_key(absent.trim())?,
            operator: Operator::DoesNotExist,
        });
    }
    let (name, rest) = text.split_at(
        text.find(|c: char| c.is_whitespace() || "=!<>(".contains(c))
            .unwrap_or(text.len()),
    );
    let after = |operator| rest.trim().strip_prefix(operator).map(str::trim);
    let set = |operator| after(operator)?.strip_prefix('(')?.strip_suffix(')');
    let values = |list: &str| {
        list.split(',')
            .map(|one| parse_value(one.trim()))
            .collect::<Result<_, _>>()
    };
    let operator = if rest.is_empty() {
        Operator::Exists
    } else if let Some(one) = after("==").or(after("=")) {
        Operator::Equals(parse_value(one)?)
    } else if let Some(list) = after("!=").or(set("notin")) {
        Operator::NotIn(values(list)?)
    } else if let Some(list) = set("in") {
        Operator::In(values(list)?)
    } else if let Some(bound) = after(">") {
        Operator::Gt(parse_value(bound)?)
    } else if let Some(bound) = after("<") {
        Operator::Lt(parse_value(bound)?)
    } else {
        return Err(format!(
            "\"{text}\" is not of the form key, !key, key=value, key!=value, key in (a,b) or key notin (a,b)"
        ));
    };
    Ok(Requirement {
        key: parse_key(name)?,
        operator,
    })
}

fn is_word(text: &str, limit: usize) -> bool {
    let edge = |c: char| c.is_ascii_alphanumeric();
    text.len() <= limit
        && text.starts_with(edge)
        && text.ends_with(edge)
        && text.chars().all(|c| edge(c) || "-_.".contains(c))
}

pub fn parse_key(text: &str) -> Result<Name, String> {
    let valid = text
        .split_once('/')
        .map_or(is_word(text, 63), |(prefix, name)| {
            is_word(prefix, 253) && is_word(name, 63)
        });
    valid
        .then(|| text.into())
        .ok_or_else(|| format!("\"{text}\" is not a valid key"))
}

pub fn parse_value(text: &str) -> Result<Name, String> {
    (text.is_empty() || is_word(text, 63))
        .then(|| text.into())
        .ok_or_else(|| format!("\"{text}\" is not a valid value"))
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn every_form_of_kubectl_is_read() {
        let selector =
            parse("a=1, b==2,c != 3,d in (x, y),e notin(z),f,!g,example.com/h=,n>4").unwrap();
        assert_eq!(
            selector.to_string(),
            "a=1,b=2,c notin (3),d in (x,y),e notin (z),f,!g,example.com/h=,n>4"
        );
    }

    #[test]
    fn what_is_not_a_selector_is_refused() {
        for text in [
            "", "a,", "=b", "a b", "a in x", "a in (x", "a=b=c", "!a=b", "a/b/c",
        ] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
