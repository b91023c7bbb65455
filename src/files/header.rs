//! An object's `apiVersion` and `kind`, and what they say it is.

use compact_str::CompactString;
use serde::Deserialize;

use crate::{
    model::{Kind, Kinds},
    resources::get_descriptor,
};

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Header {
    pub api_version: Option<CompactString>,
    pub kind: Option<CompactString>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Category {
    /// There is no `kind`, or not yet.
    Unknown,
    Object(Kind),
    /// A plain `List`, or a typed list of this kind.
    List(Option<Kind>),
    /// A kind that is not read, or a list of one.
    Skipped,
}

impl Category {
    pub fn get_item_kind(self) -> Option<Kind> {
        match self {
            Self::List(kind) => kind,
            _ => None,
        }
    }

    pub fn is_list(self, has_items: bool) -> bool {
        matches!(self, Self::List(_)) || (self == Self::Unknown && has_items)
    }
}

impl Header {
    /// The field that `key` names, if it is one of the two.
    pub fn get_field_mut(&mut self, key: &str) -> Option<&mut Option<CompactString>> {
        match key {
            "apiVersion" => Some(&mut self.api_version),
            "kind" => Some(&mut self.kind),
            _ => None,
        }
    }

    pub fn is_complete(&self) -> bool {
        self.api_version.is_some() && self.kind.is_some()
    }

    /// `implied` is the kind of the enclosing typed list.
    pub fn classify(&self, implied: Option<Kind>) -> Category {
        let Some(name) = self.kind.as_deref().or(implied.map(Kind::get_name)) else {
            let is_group_known = Kinds::all().iter().any(|kind| self.matches_group(kind));
            return if is_group_known {
                Category::Unknown
            } else {
                Category::Skipped
            };
        };
        let find_kind = |name| Kind::from_name(name).filter(|kind| self.matches_group(*kind));
        let category = match name.strip_suffix("List") {
            Some("") => self.get_group().is_none().then_some(Category::List(None)),
            Some(item_name) => find_kind(item_name).map(|kind| Category::List(Some(kind))),
            None => find_kind(name).map(Category::Object),
        };
        category.unwrap_or(Category::Skipped)
    }

    /// Skipping `pod` or `Nodes` as another kind would omit its object silently.
    pub fn check_spelling(&self) -> Result<(), String> {
        let Some(name) = self.kind.as_deref() else {
            return Ok(());
        };
        if !name.is_ascii() {
            return Err(format!(
                "the kind \"{name}\" has a character that is not ASCII"
            ));
        }
        let trimmed = name.trim_matches(|c: char| !c.is_alphanumeric());
        let is_near_miss = |kind: &Kind| {
            let spellings = [kind.get_name(), kind.get_plural()];
            name != kind.get_name()
                && spellings
                    .iter()
                    .any(|spelling| spelling.eq_ignore_ascii_case(trimmed))
                && self.matches_group(*kind)
        };
        match Kinds::all().iter().find(is_near_miss) {
            Some(kind) => Err(format!("there is no kind \"{name}\"; write \"{kind}\"")),
            None => Ok(()),
        }
    }

    pub fn get_group(&self) -> Option<&str> {
        Some(self.api_version.as_ref()?.split_once('/')?.0)
    }

    /// Other API groups also have kinds called Node, Pod or StatefulSet.
    fn matches_group(&self, kind: Kind) -> bool {
        self.get_group()
            .is_none_or(|group| group == get_descriptor(kind).group)
    }
}
