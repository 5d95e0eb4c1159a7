//! Whether an unknown of a preview can reach an expression. Only names are followed, so this says yes too
//! often, and the engine has the last word.

use super::Replaced;
use crate::{
    Expr, Module,
    syntax::code::{Code, Mention},
};
use std::collections::BTreeSet;

pub(super) fn mentions(expr: &Expr) -> Vec<Mention> {
    Code::all_in(expr).iter().flat_map(Code::mentions).collect()
}

/// `pending` are the references of the expression.
pub(super) fn may_be_unknown(
    module: &Module,
    replaced: &Replaced,
    mut pending: Vec<Mention>,
) -> bool {
    let mut seen = BTreeSet::new();
    while let Some(mention) = pending.pop() {
        let names = &mention.names;
        let (kind, labels) = match names[0].as_str() {
            _ if replaced.read_in(&mention).is_some() && names_known_output(replaced, &mention) => {
                continue;
            }
            _ if replaced.read_in(&mention).or(replaced.variable_in(&mention)).is_some() => {
                return true;
            }
            "var" if replaced.is_root => continue,
            "var" | "module" => return true,
            kind @ ("data" | "ephemeral") => (kind, names.get(1..3)),
            "local" => ("locals", names.get(1..2)),
            _ => ("resource", names.get(..2)),
        };
        let Some(labels) = labels.filter(|labels| seen.insert((kind.to_owned(), labels.to_vec())))
        else {
            continue;
        };
        if kind == "locals" {
            pending.extend(module.locals.get(&labels[0]).into_iter().flat_map(mentions));
        }
        for block in module.whole_body().blocks_of(kind).filter(|block| block.labels == labels) {
            pending.extend(block.body.expressions().iter().flat_map(mentions));
        }
    }
    false
}

/// For a reference such as `data.terraform_remote_state.net.outputs.region`.
fn names_known_output(replaced: &Replaced, mention: &Mention) -> bool {
    matches!(&mention.names[3..mention.unindexed.max(3)], [outputs, name, ..]
        if outputs == "outputs" && !replaced.unknown_outputs.contains(name))
}
