//! Commands for a person to paste into a shell.

use itertools::Itertools;

use crate::model::escape_controls;

/// The flags that lead kubectl to the cluster that misplaced has read, as the same user.
#[derive(Clone, Default)]
pub struct ConnectionFlags(pub Vec<String>);

impl ConnectionFlags {
    /// `program`, the flags and `args`, each quoted.
    pub fn format_command(&self, program: &str, args: &[&str]) -> String {
        let flags = self.0.iter().map(String::as_str);
        let words = [program]
            .into_iter()
            .chain(flags)
            .chain(args.iter().copied());
        words.map(quote_word).join(" ")
    }
}

/// A name in a file can be anything. The result is one word for a POSIX shell.
pub fn quote_word(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./:=,+@".contains(c);
    if word.chars().all(is_plain) && word.chars().next().is_some_and(|first| first != '=') {
        return word.into();
    }
    format!("'{}'", escape_controls(word).replace('\'', r"'\''"))
}
