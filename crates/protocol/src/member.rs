//! How one target drives another's binary, which is then called its *member*.
//!
//! They exchange lines of JSON over the member's stdin and stdout, so that no value shows on a
//! command line. Both sides always come from the same build, so none of this is a stored format.

use crate::{
    objects::Object,
    overview::{CheckResult, Counts, Overview},
    preview::{Approved, Forecast, PartlyKnown},
};
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};
use tf_base::{Label, Place, Problem, Result, console::Stream};

/// The member's only argument.
pub const FLAG: &str = "--as-member";

/// The first line that a member reads.
#[derive(Serialize, Deserialize)]
pub struct Request {
    /// The executable whose runfiles hold the member's files.
    pub origin: PathBuf,
    pub task: Task,
    /// More variable files, which beat the member's own.
    pub variable_files: Vec<VariableFile>,
    /// False under a test whose result is cached, and so may depend only on declared files.
    pub uses_checkout: bool,
    /// Absent if the task is to leave no evidence.
    pub run_id: Option<String>,
    /// The command that the whole run began with. It decides which mocks a Terragrunt unit may use while its state is read.
    pub first_command: Option<String>,
}

/// A variable file that has been read. It may have been a pipe, which cannot be read again.
#[derive(Clone, Serialize, Deserialize)]
pub struct VariableFile {
    /// What messages call it. Its ending tells whether it is JSON.
    pub name: String,
    pub content: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
pub enum Task {
    /// Tell what the root's files say about it. This needs no engine, provider or network.
    Describe,
    /// Like `Describe`, but ask the engine where the state is.
    Locate,
    ReadOutputs {
        /// Whether to look for secrets in the outputs that are not marked. That takes longer.
        finds_secrets: bool,
    },
    /// Like `ReadOutputs`, but an output that holds any secret counts as sensitive.
    ShowOutputs,
    ReadStateVersion,
    /// Tell which states the root had read when its own was last written.
    FindStatesRead,
    /// Tell which outputs an apply would change. This makes a plan that neither refreshes nor locks.
    FindChangingOutputs,
    /// Tell what an apply would do with the root's objects, from the same kind of plan.
    FindObjects,
    /// Tell whether a state other than the root's own has resources.
    InspectState(OtherState),
    Change(Change),
    /// Tell what a plan would be made from now. What lies in these directories is no part of that.
    RecordBasis {
        ignored: Vec<PathBuf>,
    },
    /// Tell how the root differs from such a record.
    CompareBasis {
        planned: Basis,
        ignored: Vec<PathBuf>,
    },
    /// Run nothing, and only leave evidence of why.
    RecordSkipped {
        command: String,
        verdict: Verdict,
    },
}

/// All that it takes to read a state that no root has any more.
#[derive(Clone, Serialize, Deserialize)]
pub struct OtherState {
    /// That of its [`StateAddress`].
    pub identity: String,
    /// The backend's type.
    pub backend: String,
    /// The backend's settings, as JSON. They may hold credentials.
    pub config: String,
    pub workspace: String,
}

/// How a run ended. Evidence stores these names.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Ok,
    Error,
    Interrupted,
    Waiting,
    Skipped,
    NotApplied,
}

/// Why a root or its plan goes no further.
#[derive(Clone, Serialize, Deserialize)]
pub struct Verdict {
    pub status: Status,
    pub reason: String,
}

/// The answer to a plan that could be applied.
#[derive(Serialize, Deserialize)]
pub enum Approval {
    Apply(ApprovalKind),
    Refuse(Verdict),
}

/// How a plan came to be applied. Evidence stores these names.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ApprovalKind {
    Prompt,
    AutoApprove,
    SavedPlan,
    /// A new plan that does no more than the preview or the plan in a review.
    WithinReview,
    /// Nobody is asked about a plan that changes nothing.
    NoChanges,
}

/// What a plan was made from. Saved plans and reviews store this, so its fields must keep their names.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Basis {
    /// The state address, as the target's settings give it. It is absent if there is no state.
    pub address: Option<String>,
    /// The digest of each staged file, by its stage path. It is empty for a file that must have none.
    pub files: BTreeMap<String, String>,
    /// The digests of the target's settings and remote modules, by what messages call them.
    pub settings: BTreeMap<String, String>,
}

/// Tells one version of a state from every other. Reviews store this, so its fields must keep their names.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StateVersion {
    /// Empty while there is no state.
    pub lineage: String,
    pub serial: u64,
}

/// What is to become of a root's plan.
#[derive(Clone, Serialize, Deserialize)]
pub enum Goal {
    Look,
    Save(PathBuf),
    /// Plan as if the roots that it waits on had been applied. The plan itself is never kept.
    Preview {
        forecasts: BTreeMap<Label, Forecast>,
        /// Where a review keeps what the preview shows.
        file: Option<PathBuf>,
    },
    /// If an [`Approval`] says so.
    Apply,
    /// The same for the plan of a review, in place of a new one.
    ApplySaved {
        file: PathBuf,
        has_changes: bool,
    },
}

impl Goal {
    pub fn applies(&self) -> bool {
        matches!(self, Self::Apply | Self::ApplySaved { .. })
    }
}

/// Plan, report the plan, and do with it what the goal says.
#[derive(Serialize, Deserialize)]
pub struct Change {
    pub goal: Goal,
    pub destroy: bool,
    /// The commands that the run amounts to. A Terragrunt unit that excludes any of them is left out.
    pub counts_as: Vec<String>,
    /// Whether a unit may write or apply the plan file in its `extra_arguments`. It may not where a review or
    /// a record counts on a plan of this run.
    pub allows_own_plan_file: bool,
    /// For the engine. Each reaches the plan, the apply or both, as it does in one `apply`.
    pub flags: Vec<String>,
    /// Whether a review has to know which version of the state a new plan is about.
    pub tracks_state: bool,
    /// Whether a summary needs the plan's text, and its details even if it has no changes.
    pub is_summarised: bool,
    /// Whether another root takes its outputs, so that they are needed even if it is not planned.
    pub gives_outputs: bool,
    /// Whether another root may be previewed from its plan.
    pub gives_forecast: bool,
    /// Whether some root of the run has `import` blocks, so that even the objects which stay matter.
    pub lists_kept_objects: bool,
    /// What to compare a new plan with.
    pub approved: Option<Approved>,
    /// The outputs that `inputs_from` names, by their binary's label. Without them, it reads them itself.
    pub upstream: Option<BTreeMap<Label, Outputs>>,
    /// Where the roots of this run leave providers' schemas for each other. The first to need the
    /// directory makes it, and the stack removes it.
    pub shared_schemas: Option<PathBuf>,
    /// A directory to lock until it has ended, so that it can be waited for even if the stack is killed.
    pub applying_lock: Option<PathBuf>,
}

/// A change beside a run's own plan: a hook's, or the new plan of an apply that is tried again.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct FurtherChange {
    /// What messages call it. It holds no secret.
    pub what: String,
    /// `None` for a command that has no plan, such as `state rm`.
    pub counts: Option<Counts>,
    /// Whether it takes the place of the run's own plan.
    pub is_rest_of_own_plan: bool,
    pub is_vetoed: bool,
    /// As [`Planned::beyond_approval`].
    pub beyond_approval: Option<Vec<String>>,
    /// Whether `-auto-approve` cannot have meant it.
    pub needs_person: bool,
}

impl FurtherChange {
    pub fn is_within_approval(&self) -> bool {
        self.beyond_approval.as_ref().is_some_and(Vec::is_empty)
    }

    /// How to get it approved, if nobody could be asked.
    pub fn remedy(&self) -> &'static str {
        if self.is_rest_of_own_plan {
            "plan again, and apply that plan"
        } else if self.needs_person {
            "approve it on a terminal, since no plan check can see it. Or use a moved, import or removed block"
        } else {
            "approve it on a terminal, or pass -auto-approve"
        }
    }
}

#[derive(Serialize, Deserialize)]
pub enum Report {
    Described(Description),
    /// Whole lines of the engine's, without secrets.
    Output {
        stream: Stream,
        text: String,
    },
    /// The outputs in state.
    Outputs(Outputs),
    Planned(Planned),
    /// The member waits for an [`Approval`].
    Further(FurtherChange),
    /// It has failed, and a Terragrunt unit's `errors` block says to ignore that.
    FailureIgnored,
    /// There is no plan, because its inputs are gone, and so is all that it had made.
    NothingToDestroy,
    /// There is no plan, because a Terragrunt unit's `exclude` block leaves it out of this command.
    Excluded,
    /// What the member is doing now, such as `planning`.
    Step(String),
    /// What the engine said when it failed, without any secret that we know of.
    EngineFailed(String),
    /// The saved plan can no longer be applied, because state has changed since it was made.
    Stale,
    /// The version of the state that it has found.
    StateVersion(StateVersion),
    /// Its own work has changed the state to this version: a hook, or an apply that has then failed.
    LeftState(StateVersion),
    ChangingOutputs(BTreeSet<String>),
    Objects(Vec<Object>),
    StatesRead(StatesRead),
    /// Of the state that it was asked to inspect.
    HasResources(bool),
    Basis(Basis),
    /// Each is one line for the user.
    Differences(Vec<String>),
    /// State that the engine could store nowhere. It must reach the user exactly as it is.
    LastResortState(String),
    /// The member is about to exit with this error.
    Failed(Problem),
}

/// What a root's files and settings say about it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Description {
    /// `None` if state goes with the run.
    pub state: Result<Option<StateAddress>, Problem>,
    /// Present if a variable file leads to another state than the target has chosen.
    pub overridden_state: Option<Problem>,
    /// False if a file of the root module is not known, so that it may declare more than is listed here.
    pub is_whole: bool,
    /// Whether each is sensitive.
    pub variables: BTreeMap<String, bool>,
    /// Whether each is sensitive.
    pub outputs: BTreeMap<String, bool>,
    /// The variables that have a default.
    pub optional_variables: BTreeSet<String>,
    pub reads: Vec<StateRead>,
    /// The resources that its `import` blocks name, without any keys.
    pub import_targets: BTreeSet<String>,
    /// The commands from which a Terragrunt unit excludes the roots that it comes after.
    pub commands_without_dependencies: Vec<String>,
    /// The binaries that a Terragrunt unit depends on only in other environments.
    pub disabled_dependencies: Vec<Label>,
}

impl Description {
    /// Of a root that may keep its state anywhere, and read any other.
    pub fn unknown(why: Problem) -> Self {
        Self {
            state: Err(why.clone()),
            overridden_state: None,
            is_whole: false,
            variables: BTreeMap::new(),
            outputs: BTreeMap::new(),
            optional_variables: BTreeSet::new(),
            reads: vec![StateRead::hidden_by(why)],
            import_targets: BTreeSet::new(),
            commands_without_dependencies: Vec::new(),
            disabled_dependencies: Vec::new(),
        }
    }
}

/// One instance of a `terraform_remote_state` or a `tfe_outputs`.
#[derive(Clone, Serialize, Deserialize)]
pub struct StateRead {
    /// Absent for a read that may lie in configuration which we cannot see.
    pub place: Option<Place>,
    pub state: Result<StateAddress, Problem>,
    pub outputs: OutputNames,
    /// The outputs without which a plan fails, each with a place that uses it.
    pub required: BTreeMap<String, Place>,
}

impl StateRead {
    /// Stands for whatever a part of the configuration reads that cannot be seen.
    pub fn hidden_by(why: Problem) -> Self {
        Self { place: None, state: Err(why), outputs: OutputNames::Any, required: BTreeMap::new() }
    }
}

/// The outputs of one root that another may use.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum OutputNames {
    Only(BTreeSet<String>),
    Any,
}

impl Default for OutputNames {
    fn default() -> Self {
        Self::Only(BTreeSet::new())
    }
}

impl OutputNames {
    pub fn contains(&self, name: &str) -> bool {
        match self {
            Self::Only(names) => names.contains(name),
            Self::Any => true,
        }
    }

    pub fn add(&mut self, more: &Self) {
        match (&mut *self, more) {
            (Self::Only(names), Self::Only(more)) => names.extend(more.iter().cloned()),
            _ => *self = Self::Any,
        }
    }
}

/// The states that the engine has really read, for a plan or for an apply.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct StatesRead {
    pub addresses: Vec<StateAddress>,
    /// Whether there may be more, as when only the apply can tell an address.
    pub is_partial: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StateAddress {
    /// Equal for two roots exactly if they share state.
    pub identity: String,
    /// Holds no credential.
    pub shown: String,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Planned {
    /// As the engine has resolved it.
    pub state: Option<StateAddress>,
    pub has_changes: bool,
    /// `None` for a remote run that has not even told its counts.
    pub overview: Option<Overview>,
    /// What the engine printed, without secrets or colour. It is empty unless a summary needs it.
    pub text: String,
    pub checks: Vec<CheckResult>,
    /// What each of the configuration's own checks that has failed says, without secrets.
    pub failed_checks: Vec<String>,
    /// The names of a Terragrunt unit's dependencies that are disabled, so that their outputs are mocks.
    pub mocked_dependencies: Vec<String>,
    pub changing_outputs: BTreeSet<String>,
    /// Whether the root keeps state, has nothing in it, and would create something. That is how a
    /// new root looks, and also one whose state address has changed by accident.
    pub has_empty_state: bool,
    /// Whether the backend cannot save a plan, so that applying makes a new one.
    pub is_made_again: bool,
    pub states_read: StatesRead,
    /// Its outputs as they will be, if that was asked for and the plan tells.
    pub coming_outputs: Option<Outputs>,
    pub objects: Vec<Object>,
    /// Present if it has been compared with what was approved. Each line is a way in which it goes beyond that.
    pub beyond_approval: Option<Vec<String>>,
}

impl Planned {
    pub fn without_changes() -> Self {
        Self { overview: Some(Overview::default()), ..Self::default() }
    }

    pub fn is_vetoed(&self) -> bool {
        self.checks.iter().any(|check| !check.passed)
    }
}

pub type Outputs = BTreeMap<String, OutputValue>;

#[derive(Clone, Serialize, Deserialize)]
pub struct OutputValue {
    pub sensitive: bool,
    /// The type, as JSON.
    pub kind: String,
    /// The value, as JSON. Kept as text, a number loses none of its digits.
    pub value: String,
    /// State holds no output that is null. So this marks one that is declared but absent.
    pub absence: Option<Absence>,
    /// The secrets that stand in a value which is not marked, if they have been looked for.
    pub secrets: Vec<String>,
    /// Present in a [`Forecast`] if a part of it is unknown. `value` then has only the rest.
    pub partly_known: Option<PartlyKnown>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Absence {
    /// A plan or the configuration shows that it stays so.
    IsNull,
    /// It may also be newer than the last apply.
    MayBeNull,
}

impl OutputValue {
    pub fn absent(absence: Absence) -> Self {
        Self {
            sensitive: false,
            kind: "\"dynamic\"".to_owned(),
            value: "null".to_owned(),
            absence: Some(absence),
            secrets: Vec::new(),
            partly_known: None,
        }
    }
}
