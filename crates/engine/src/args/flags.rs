//! The flags of each command, on either engine. A test compares them with the engines' own `-help`.

use super::EngineCommand::{self, *};
use FlagKind::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FlagKind {
    /// It needs no value, and takes one only after `=`. Every other kind also takes the next word.
    Switch,
    Text,
    InputFile,
    OutputFile,
    /// `name=value`, or else a file of such settings.
    SettingOrFile,
}

type Flags = &'static [(&'static str, FlagKind)];

const VARIABLES: Flags = &[("var", Text), ("var-file", InputFile)];
const LOCKING: Flags = &[("lock", Switch), ("lock-timeout", Text)];
const REMOTE_VERSION: Flags = &[("ignore-remote-version", Switch)];
const JSON: Flags = &[("json", Switch), ("json-into", OutputFile)];
const SENSITIVE: Flags = &[("show-sensitive", Switch)];
const TEST_DIRECTORY: Flags = &[("test-directory", Text)];
const STATE_IN: Flags = &[("state", InputFile)];
const STATE_OUT: Flags = &[("state-out", OutputFile), ("backup", OutputFile)];

const WARNINGS: Flags = &[
    ("compact-warnings", Switch),
    ("consolidate-errors", Switch),
    ("consolidate-warnings", Switch),
];

/// How an operation is carried out, whatever it is to change.
const OPERATION: Flags =
    &[("concise", Switch), ("deprecation", Text), ("input", Switch), ("parallelism", Text)];

/// What an operation is to change. A saved plan has settled all of this.
const PLANNING: Flags = &[
    ("destroy", Switch),
    ("exclude", Text),
    ("exclude-file", InputFile),
    ("invoke", Text),
    ("refresh", Switch),
    ("refresh-only", Switch),
    ("replace", Text),
    ("target", Text),
    ("target-file", InputFile),
];

const PLAN: Flags =
    &[("detailed-exitcode", Switch), ("generate-config-out", OutputFile), ("out", OutputFile)];

const INIT: Flags = &[
    ("backend", Switch),
    ("backend-config", SettingOrFile),
    ("create-default-workspace", Switch),
    ("enable-pluggable-state-storage-experiment", Switch),
    ("force-copy", Switch),
    ("from-module", Text),
    ("get", Switch),
    ("input", Switch),
    ("lockfile", Text),
    ("migrate-state", Switch),
    ("plugin-dir", Text),
    ("reconfigure", Switch),
    ("upgrade", Switch),
];

const TEST: Flags = &[
    ("cloud-run", Text),
    ("filter", Text),
    ("junit-xml", OutputFile),
    ("parallelism", Text),
    ("verbose", Switch),
];

const FORMAT: Flags = &[
    ("check", Switch),
    ("diff", Switch),
    ("list", Switch),
    ("recursive", Switch),
    ("write", Switch),
];

const GRAPH: Flags =
    &[("draw-cycles", Switch), ("module-depth", Text), ("plan", InputFile), ("type", Text)];

const PROVIDERS_LOCK: Flags = &[
    ("enable-plugin-cache", Switch),
    ("fs-mirror", Text),
    ("net-mirror", Text),
    ("platform", Text),
];

const SHOW: Flags = &[("config", Switch), ("module", Text), ("plan", InputFile), ("state", Switch)];
const AUTO_APPROVE: Flags = &[("auto-approve", Switch)];
const DRY_RUN: Flags = &[("dry-run", Switch)];
const FORCE: Flags = &[("force", Switch)];

/// Every command takes these, although Terraform takes variables only where it has a use for them.
const COMMON: [Flags; 2] = [&[("no-color", Switch)], VARIABLES];

fn flags_of(command: EngineCommand) -> &'static [Flags] {
    match command {
        Plan => {
            &[PLAN, PLANNING, OPERATION, LOCKING, WARNINGS, JSON, SENSITIVE, STATE_IN, STATE_OUT]
        }
        Apply | Destroy => &[
            AUTO_APPROVE,
            PLANNING,
            OPERATION,
            LOCKING,
            WARNINGS,
            JSON,
            SENSITIVE,
            STATE_IN,
            STATE_OUT,
        ],
        Refresh => &[PLANNING, OPERATION, LOCKING, WARNINGS, JSON, STATE_IN, STATE_OUT],
        Import => &[
            &[("config", Text)],
            OPERATION,
            LOCKING,
            WARNINGS,
            REMOTE_VERSION,
            STATE_IN,
            STATE_OUT,
        ],
        Init => &[INIT, LOCKING, WARNINGS, JSON, REMOTE_VERSION, TEST_DIRECTORY],
        Console => &[&[("plan", Switch)], LOCKING, WARNINGS, STATE_IN],
        Output => &[&[("raw", Switch)], JSON, SENSITIVE, STATE_IN],
        Show => &[SHOW, JSON, SENSITIVE],
        Graph => &[GRAPH],
        Query => &[&[("generate-config-out", OutputFile)], JSON],
        Taint | Untaint => {
            &[&[("allow-missing", Switch)], LOCKING, REMOTE_VERSION, STATE_IN, STATE_OUT]
        }
        ForceUnlock => &[FORCE],
        Fmt => &[FORMAT],
        Validate => &[&[("no-tests", Switch), ("query", Switch)], WARNINGS, JSON, TEST_DIRECTORY],
        Test => &[TEST, WARNINGS, JSON, TEST_DIRECTORY],
        Get => &[&[("update", Switch)], JSON, TEST_DIRECTORY],
        Providers => &[TEST_DIRECTORY],
        ProvidersLock => &[PROVIDERS_LOCK, TEST_DIRECTORY],
        ProvidersMirror => &[&[("lock-file", Switch), ("platform", Text)]],
        Version | Modules | ProvidersSchema | AboutTheEngine => &[JSON],
        StateList | StateIdentities => &[&[("id", Text)], JSON, STATE_IN],
        StateShow => &[SENSITIVE, STATE_IN],
        StateMove => {
            &[&[("backup-out", OutputFile)], DRY_RUN, LOCKING, REMOTE_VERSION, STATE_IN, STATE_OUT]
        }
        StateRemove => &[DRY_RUN, LOCKING, REMOTE_VERSION, STATE_IN, STATE_OUT],
        StateReplaceProvider => &[AUTO_APPROVE, LOCKING, REMOTE_VERSION, STATE_IN, STATE_OUT],
        StatePush => &[FORCE, LOCKING, REMOTE_VERSION],
        WorkspaceNew => &[LOCKING, STATE_IN],
        WorkspaceDelete => &[FORCE, LOCKING],
        WorkspaceSelect => &[&[("or-create", Switch)]],
        StatePull | WorkspaceList | WorkspaceShow | UnknownState | Unknown => &[],
    }
}

fn find(tables: &[Flags], name: &str) -> Option<FlagKind> {
    let mut flags = tables.iter().copied().flatten();
    flags.find(|(known, _)| *known == name).map(|(_, kind)| *kind)
}

impl EngineCommand {
    /// The kind of the flag, if this command has it.
    pub fn flag(self, name: &str) -> Option<FlagKind> {
        find(flags_of(self), name).or_else(|| find(&COMMON, name))
    }

    /// A newer engine may give a command a flag that another already has, so that one's kind is the
    /// best guess for a flag that this command is not known to have.
    pub(super) fn flag_or_guess(self, name: &str) -> FlagKind {
        let elsewhere = || Self::names().find_map(|other| Self::named(other).flag(name));
        self.flag(name).or_else(elsewhere).unwrap_or(Switch)
    }
}

/// Whether the flag gives variables their values.
pub(super) fn sets_variables(name: &str) -> bool {
    find(&[VARIABLES], name).is_some()
}

/// Whether the flag says how to apply and to which state, and so still counts when a saved plan is applied.
pub(super) fn counts_for_saved_plan(name: &str) -> bool {
    let tables = [OPERATION, LOCKING, WARNINGS, JSON, SENSITIVE, STATE_IN, STATE_OUT];
    name == "no-color" || find(&tables, name).is_some()
}
