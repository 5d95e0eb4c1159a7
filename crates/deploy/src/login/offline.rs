//! A stack, `affected` and `check` work out a root without its login. So a login must leave their answers as they are.

use crate::{Root, Target};
use std::collections::BTreeSet;
use tf_base::{Label, Result, problem};
use tf_engine::{EngineEnv, Invocation};
use tf_protocol::member::StateAddress;

/// What a root's files and settings tell. `None` stands for "unknown", which all who ask treat with care already.
#[derive(Default)]
pub(super) struct OfflineAnswers {
    /// It is also `None` if the root keeps no state.
    state: Option<StateAddress>,
    /// The identities of all the states that it reads.
    reads: Option<BTreeSet<String>>,
    /// Whether its variables lead to the modules that have been chosen for it.
    has_its_modules: bool,
    /// The engine's environment, with the inputs of a unit.
    pub env: EngineEnv,
}

impl OfflineAnswers {
    pub fn of_target(target: &Target, command: &Invocation) -> Self {
        let described = target.driver.describe(&target.root);
        let root = described.root.as_ref().unwrap_or(&target.root);
        match described.commands_without_dependencies {
            Ok(_) if root.trust_address().is_err() => {
                Self { state: None, ..Self::of_root(root, command) }
            }
            Ok(_) => Self::of_root(root, command),
            Err(_) => Self::default(),
        }
    }

    pub fn of_root(root: &Root, command: &Invocation) -> Self {
        let model = root.model(command);
        let (scopes, gaps) =
            if root.manifest.reads_state { root.walk_calls(&model) } else { Default::default() };
        let description = model.description(&scopes, &gaps);
        let reads = description.reads.into_iter().map(|read| Some(read.state.ok()?.identity));
        Self {
            state: description.state.ok().flatten(),
            reads: reads.collect(),
            has_its_modules: root.check_modules(command).is_ok(),
            env: root.env.clone(),
        }
    }

    /// `with_login` are the answers once `program` has set its variables.
    pub fn require_same(&self, with_login: &Self, program: &Label) -> Result<()> {
        let new_identity = with_login.state.as_ref().map(|state| &state.identity);
        let changed = match (&self.state, &self.reads) {
            (Some(state), _) if Some(&state.identity) != new_identity => {
                format!("where the root keeps its state ({} without it)", state.shown)
            }
            (_, Some(reads))
                if with_login.reads.as_ref().is_none_or(|now| !now.is_subset(reads)) =>
            {
                "which states the root reads".to_owned()
            }
            _ if self.has_its_modules && !with_login.has_its_modules => {
                "which modules the root calls".to_owned()
            }
            _ => return Ok(()),
        };
        Err(problem!("{program} changes {changed}, and a stack has to know that without running an env_from")
            .fix("set the variable that decides it, such as TF_HTTP_ADDRESS, AWS_ENDPOINT_URL or a TF_VAR_, in the target's env, and print only secrets"))
    }
}
