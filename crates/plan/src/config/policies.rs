//! Whether `--class-patches matched` would change the config of a server that Sidero bound.

use std::collections::BTreeMap;
use std::sync::Arc;

use ironwake_api::{Server, ServerClass};
use ironwake_talos::Config;
use ironwake_text::list;

use super::stack::Stack;
use super::{BaseOrigin, ClassPatches, Classes, Input, Member, render};

pub struct BothPolicies {
    selected: Classes,
    matched: Classes,
}

impl BothPolicies {
    pub fn new(classes: &BTreeMap<String, Arc<ServerClass>>) -> Self {
        Self {
            selected: Classes::new(classes, ClassPatches::Selected),
            matched: Classes::new(classes, ClassPatches::Matched),
        }
    }

    /// How the server's config would differ, as the rest of a sentence that starts with its name.
    /// Without `base`, any further patch counts as a difference.
    pub fn difference(
        &self,
        server: &Server,
        selected: Option<&str>,
        base: Option<&Config>,
    ) -> Option<String> {
        let policies = [&self.selected, &self.matched];
        let [before, after] = policies.map(|classes| {
            (Stack::new(classes, server, selected).classes())
                .filter(|class| class.layer.spec.changes_config())
                .map(|class| class.name())
                .collect::<Vec<&str>>()
        });
        let gives_the_same = |base| {
            let [before, after] = policies.map(|classes| {
                let input = Input {
                    classes,
                    server,
                    selected,
                    base,
                    origin: BaseOrigin::ClusterApi,
                    member: Member::default(),
                    protected: &[],
                    environments: &BTreeMap::new(),
                };
                render(input).map(|rendered| rendered.config.fields())
            });
            before.is_ok() && before == after
        };
        if before == after || base.is_some_and(gives_the_same) {
            return None;
        }
        Some(format!(
            "gets the patches of [{}] under `selected`, and those of [{}] under `matched`",
            list(before),
            list(after)
        ))
    }
}
