//! How the engines that the user has registered differ from those at the base.

use super::{changes::Changes, differences};
use std::collections::BTreeMap;
use tf_protocol::Engine;
use tf_repo::{Inputs, Targets};

/// For each engine, the reasons that hold for every root that runs on its default release. `then` is
/// absent if the targets are the same on both sides.
pub fn differences(
    now: &Targets,
    then: Option<&Targets>,
    changes: &Changes,
) -> BTreeMap<Engine, Vec<String>> {
    Engine::ALL.map(|engine| (engine, of_engine(engine, now, then, changes))).into()
}

fn of_engine(
    engine: Engine,
    now: &Targets,
    then: Option<&Targets>,
    changes: &Changes,
) -> Vec<String> {
    let (toolchains, mut reasons) = (now.toolchains.of(engine), Vec::new());
    if let Some(then) = then
        && (toolchains != then.toolchains.of(engine)
            || (!toolchains.is_empty()
                && now.toolchains.registrations != then.toolchains.registrations))
    {
        reasons.push(format!("the toolchains that are registered for {engine} have changed"));
    }
    for (label, toolchain) in toolchains {
        let inputs = Inputs::of(now, &toolchain.implementation, None);
        let mut found = changes.describe(&changes.among(&inputs.files));
        found.extend(inputs.unloaded.iter().map(|label| format!("{label} cannot be loaded")));
        if let Some(then) = then.filter(|then| then.toolchains.toolchains.contains_key(label)) {
            let old = Inputs::of(then, &toolchain.implementation, None);
            found.extend(differences::of_inputs([&inputs, &old], None, [now, then], changes));
        }
        reasons.extend(found.iter().map(|reason| format!("in the toolchain {label}, {reason}")));
    }
    reasons
}
