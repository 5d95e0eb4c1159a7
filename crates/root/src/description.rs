//! What a root says about itself to the model of the repository, and to a stack.

use crate::RootModel;
use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};
use tf_base::Problem;
use tf_config::{Attributes, Scope};
use tf_protocol::member::{Description, StateRead};

impl RootModel {
    /// `scopes` and `gaps` are what [`Self::walk_calls`] gives.
    pub fn description(&self, scopes: &[Rc<Scope>], gaps: &[Problem]) -> Description {
        let module = self.module();
        let mut reads = self.state_reads(scopes);
        reads.extend(gaps.first().cloned().map(StateRead::hidden_by));
        Description {
            state: self.state(),
            overridden_state: None,
            is_whole: module.problems.is_empty(),
            variables: with_marks(&module.variables, &module.sensitive_variables()),
            outputs: with_marks(&module.outputs, &module.sensitive_outputs()),
            optional_variables: module.optional_variables(),
            reads,
            import_targets: module.import_targets.clone(),
            commands_without_dependencies: Vec::new(),
            disabled_dependencies: Vec::new(),
        }
    }
}

fn with_marks(
    declared: &BTreeMap<String, Attributes>,
    sensitive: &BTreeSet<String>,
) -> BTreeMap<String, bool> {
    declared.keys().map(|name| (name.clone(), sensitive.contains(name))).collect()
}
