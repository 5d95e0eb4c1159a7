//! The engines' commands, and what each does with state and the configuration.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EngineCommand {
    Apply,
    Console,
    Destroy,
    Fmt,
    ForceUnlock,
    Get,
    Graph,
    Import,
    Init,
    Modules,
    Output,
    Plan,
    Providers,
    ProvidersLock,
    ProvidersMirror,
    ProvidersSchema,
    Query,
    Refresh,
    Show,
    StateIdentities,
    StateList,
    StateMove,
    StatePull,
    StatePush,
    StateRemove,
    StateReplaceProvider,
    StateShow,
    Taint,
    Test,
    Untaint,
    Validate,
    Version,
    WorkspaceDelete,
    WorkspaceList,
    WorkspaceNew,
    WorkspaceSelect,
    WorkspaceShow,
    /// Help, `login` and the others in which no module plays a part.
    AboutTheEngine,
    /// A `state` command that is newer than this table. It may write state.
    UnknownState,
    /// Any other command that is newer than this table. It may need the backend.
    Unknown,
}

use EngineCommand::*;

/// A command's usual name comes before its other ones.
const NAMES: &[(&str, EngineCommand)] = &[
    ("apply", Apply),
    ("console", Console),
    ("destroy", Destroy),
    ("fmt", Fmt),
    ("force-unlock", ForceUnlock),
    ("get", Get),
    ("graph", Graph),
    ("import", Import),
    ("init", Init),
    ("modules", Modules),
    ("output", Output),
    ("plan", Plan),
    ("providers", Providers),
    ("providers lock", ProvidersLock),
    ("providers mirror", ProvidersMirror),
    ("providers schema", ProvidersSchema),
    ("query", Query),
    ("refresh", Refresh),
    ("show", Show),
    ("state identities", StateIdentities),
    ("state list", StateList),
    ("state ls", StateList),
    ("state mv", StateMove),
    ("state move", StateMove),
    ("state pull", StatePull),
    ("state push", StatePush),
    ("state rm", StateRemove),
    ("state remove", StateRemove),
    ("state replace-provider", StateReplaceProvider),
    ("state show", StateShow),
    ("taint", Taint),
    ("test", Test),
    ("untaint", Untaint),
    ("validate", Validate),
    ("version", Version),
    ("workspace delete", WorkspaceDelete),
    ("env delete", WorkspaceDelete),
    ("workspace list", WorkspaceList),
    ("env list", WorkspaceList),
    ("workspace new", WorkspaceNew),
    ("env new", WorkspaceNew),
    ("workspace select", WorkspaceSelect),
    ("env select", WorkspaceSelect),
    ("workspace show", WorkspaceShow),
    ("", AboutTheEngine),
    ("env", AboutTheEngine),
    ("help", AboutTheEngine),
    ("login", AboutTheEngine),
    ("logout", AboutTheEngine),
    ("metadata", AboutTheEngine),
    ("metadata functions", AboutTheEngine),
    ("state", AboutTheEngine),
    ("workspace", AboutTheEngine),
];

impl EngineCommand {
    /// `name` is one word or two, such as `state mv`.
    pub fn named(name: &str) -> Self {
        match NAMES.iter().find(|(known, _)| *known == name) {
            Some((_, command)) => *command,
            None if name.starts_with("state ") => UnknownState,
            None => Unknown,
        }
    }

    /// Every name that the table knows.
    pub fn names() -> impl Iterator<Item = &'static str> {
        NAMES.iter().map(|(name, _)| *name)
    }

    pub fn name(self) -> &'static str {
        NAMES.iter().find(|(_, command)| *command == self).map_or("", |(name, _)| name)
    }

    /// Whether a second word belongs to the name of a command that starts with this one.
    pub(super) fn has_subcommands(word: &str) -> bool {
        Self::names().any(|name| name.split_once(' ').is_some_and(|(first, _)| first == word))
    }

    pub(super) fn uses_backend(self) -> bool {
        !matches!(self, Version | Validate | Test | Get | Modules | ProvidersMirror | WorkspaceShow)
    }

    pub fn writes_state(self) -> bool {
        matches!(
            self,
            Apply
                | Destroy
                | Refresh
                | Import
                | Taint
                | Untaint
                | ForceUnlock
                | WorkspaceNew
                | WorkspaceDelete
                | StateMove
                | StatePush
                | StateRemove
                | StateReplaceProvider
                | UnknownState
        )
    }

    /// Whether it compares state with the configuration, so that a missing file can destroy something.
    pub fn acts_on_configuration(self) -> bool {
        matches!(self, Plan | Apply | Destroy | Refresh | Import)
    }

    /// Whether its stdout may show sensitive values as they are.
    pub fn prints_values(self) -> bool {
        matches!(self, Output | Console | Show | StatePull | StateShow)
    }

    pub fn is_about_workspaces(self) -> bool {
        matches!(
            self,
            WorkspaceDelete | WorkspaceList | WorkspaceNew | WorkspaceSelect | WorkspaceShow
        )
    }

    /// What its operands are.
    pub(super) fn operand_kind(self) -> super::FlagKind {
        match self {
            Apply | Show | StatePush | Fmt => super::FlagKind::InputFile,
            ProvidersMirror => super::FlagKind::OutputFile,
            _ => super::FlagKind::Text,
        }
    }
}
