//! The flags that limit a report to a namespace or to labels.

use anyhow::{Result, ensure};
use clap::Args;

use super::{
    Global,
    input::{Fallback, Input, Loaded},
    selector,
};
use crate::{
    model::{Kinds, Name, Selector},
    output::Scope,
};

#[derive(Args)]
pub struct ScopeFlags {
    /// Only this namespace; pods of the others still count as peers and take up room
    #[arg(short, long)]
    namespace: Option<String>,
    /// All namespaces, which is the default
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Only the pods and workloads with these labels
    #[arg(short = 'l', long, value_parser = selector::parse)]
    selector: Option<Selector>,
}

impl ScopeFlags {
    pub fn to_scope(&self) -> Scope {
        Scope {
            namespace: self.get_namespace().map(Name::from),
            selector: self.selector.clone(),
            ..Scope::default()
        }
    }

    /// Loads `kinds`, from the namespace alone if the user may not read them all. The namespace must exist.
    pub fn load_cluster(&self, input: &Input, global: &Global, kinds: Kinds) -> Result<Loaded> {
        let fallback = self
            .get_namespace()
            .map_or(Fallback::None, Fallback::Namespace);
        let loaded = input.load_with_fallback(global, kinds, fallback)?;
        if let Some(name) = self.get_namespace().map(Name::from) {
            let index = loaded.engine.get_index();
            let exists = index.may_have_namespace(&name)
                || index
                    .list_workloads()
                    .any(|id| index.get_workload_key(id).0 == name);
            ensure!(exists, "namespace \"{name}\" not found");
        }
        Ok(loaded)
    }

    fn get_namespace(&self) -> Option<&str> {
        self.namespace.as_deref().filter(|_| !self.all_namespaces)
    }
}
