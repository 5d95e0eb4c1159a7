//! Which roots a command is about, and what is known of all the others.

use crate::{
    affected::{self, Analysis},
    graph::{Graph, ListedRoot, RootId, require_matches},
    options::{Command, Options},
    review::Review,
    unlisted,
};
use std::{collections::BTreeSet, rc::Rc};
use tf_base::{Label, Result, console, problem};
use tf_config::DiskTree;
use tf_engine::EngineEnv;
use tf_member::Members;
use tf_protocol::member::Description;
use tf_repo::{Reader, ReleaseFiles, Repository, Subject, Survey, Universe, Upstreams};
use tf_workspace::Bazel;

pub enum Stack {
    Listed {
        label: Label,
        roots: Vec<ListedRoot>,
    },
    /// `//terraform:stack`, with the label of the setting that keeps providers from being fetched.
    Unlisted {
        fetch_scope: String,
    },
}

pub struct Choice {
    pub graph: Graph,
    pub selected: BTreeSet<RootId>,
    /// Present with `-affected`.
    pub analysis: Option<Analysis>,
    /// False if a package that cannot be loaded may hide a root that was asked for.
    pub is_whole: bool,
}

pub fn choose(
    members: &mut Members,
    stack: &Stack,
    options: &Options,
    review: Option<&Review>,
    releases: &ReleaseFiles,
) -> Result<Choice> {
    let reviewed = review.map(Review::labels);
    let is_idle =
        |pattern: &&String| reviewed.iter().flatten().all(|label| !label.matches(pattern));
    if review.is_some()
        && let Some(pattern) = options.only.iter().find(is_idle)
    {
        return Err(
            problem!("-only={pattern} matches no root of the review").fix("see its summary")
        );
    }
    match stack {
        Stack::Listed { label, roots } => {
            among_listed(members, label, roots, options, reviewed, releases)
        }
        Stack::Unlisted { fetch_scope } => {
            among_all(members, fetch_scope, options, reviewed, releases)
        }
    }
}

fn among_listed(
    members: &Members,
    label: &Label,
    roots: &[ListedRoot],
    options: &Options,
    reviewed: Option<BTreeSet<Label>>,
    releases: &ReleaseFiles,
) -> Result<Choice> {
    let listed = roots.iter().filter(|root| root.is_listed);
    let mut wanted = BTreeSet::from_iter(listed.map(|root| root.label.clone()));
    require_matches(&options.only, &wanted)?;
    if let Some(reviewed) = reviewed {
        if let Some(label) = reviewed.difference(&wanted).find(|label| options.includes(label)) {
            return Err(problem!(
                "the review has a plan for {label}, which is no root of this stack"
            )
            .fix("apply it with the stack that has planned it"));
        }
        wanted = reviewed;
    }
    wanted.retain(|label| options.includes(label));
    let (mut analysis, mut others) = (None, None);
    if let Some(revision) = &options.affected {
        let subject = Subject {
            bazel: &Bazel::find(members.launch, options.bazel.as_deref())?,
            workspace: &members.launch.require_workspace()?,
            universe: &Universe::Stack(label.clone()),
            releases,
            variable_files: &members.variable_files,
        };
        let (found, survey) = affected::analyse(&subject, revision)?;
        wanted.retain(|label| found.affected.contains_key(label));
        (analysis, others) = (Some(found), Some(repository_around(&wanted, &survey)));
    }
    let graph = Graph::of_listed(roots, others.as_ref());
    Ok(Choice {
        selected: wanted.iter().map(|label| graph.repo.id(label)).collect(),
        is_whole: analysis.as_ref().is_none_or(|analysis| analysis.is_whole),
        graph,
        analysis,
    })
}

fn among_all(
    members: &mut Members,
    fetch_scope: &str,
    options: &Options,
    reviewed: Option<BTreeSet<Label>>,
    releases: &ReleaseFiles,
) -> Result<Choice> {
    let bazel = Bazel::find(members.launch, options.bazel.as_deref())?;
    let universe = match &reviewed {
        Some(labels) => Universe::Patterns(labels.iter().map(Label::to_string).collect()),
        None => Universe::patterns(&options.patterns),
    };
    let workspace = &members.launch.require_workspace()?;
    let variable_files = &members.variable_files;
    let subject =
        Subject { bazel: &bazel, workspace, universe: &universe, releases, variable_files };
    let (analysis, survey) = match &options.affected {
        Some(revision) => affected::analyse(&subject, revision)
            .map(|(analysis, survey)| (Some(analysis), survey))?,
        None => (None, Survey::take(&subject, Rc::new(DiskTree(workspace.clone())))?),
    };

    let targets = &survey.targets;
    let mut is_whole = analysis.as_ref().is_none_or(|analysis| analysis.is_whole);
    let (mut wanted, mut manual) = match (reviewed, &analysis) {
        (Some(labels), _) => (labels, BTreeSet::new()),
        (None, Some(analysis)) => {
            (analysis.affected.keys().cloned().collect(), analysis.manual.keys().cloned().collect())
        }
        (None, None) => {
            if let Some(errors) = &targets.errors {
                console::error(&affected::missing_roots(errors));
                is_whole = false;
            } else if targets.asked_for.is_empty() && targets.manual.is_empty() {
                return Err(problem!("there is no terraform_binary or tofu_binary among these targets")
                    .fix("name all that is in a directory as //dir/..., or run bazel run @rules_terraform//terraform:generate"));
            }
            (targets.asked_for.clone(), targets.manual.clone())
        }
    };
    if options.review.is_none() {
        require_matches(&options.only, &(&targets.asked_for | &targets.manual))?;
    }
    let is_named = |label: &Label| {
        options.only.iter().any(|pattern| !pattern.ends_with("...") && label.matches(pattern))
    };
    wanted.extend(manual.iter().filter(|label| is_named(label)).cloned());
    wanted.retain(|label| options.includes(label));
    manual.retain(|label| options.includes(label) && !wanted.contains(label));
    affected::note_manual(manual.iter());
    if options.destroys() && targets.may_lack_roots && is_whole {
        console::warn(
            "not all packages can be loaded, so a root that depends on these may go unnamed",
        );
    }

    let mut graph = Graph::new(repository_around(&wanted, &survey));
    let selected = wanted.iter().map(|label| graph.repo.id(label)).collect();
    if matches!(options.command, Command::Graph | Command::Check) {
        let wants_all_states = options.command == Command::Check;
        unlisted::build_to_describe(
            members,
            &bazel,
            &mut graph,
            &survey,
            fetch_scope,
            wants_all_states,
        )?;
    } else {
        unlisted::build(members, &bazel, &mut graph, &selected)?;
    }
    Ok(Choice { graph, selected, analysis, is_whole })
}

/// All roots, for a run of the `wanted` ones.
fn repository_around(wanted: &BTreeSet<Label>, survey: &Survey) -> Repository {
    let mut roots = Vec::from_iter(survey.described_roots());
    let in_run =
        roots.iter().filter(|root| wanted.contains(&root.label)).filter_map(|root| root.state());
    let in_run = BTreeSet::from_iter(in_run.map(|state| state.identity.clone()));

    // A variable such as `TF_HTTP_ADDRESS` would give every root the same address. It is meant for those that run.
    let mut plain =
        Reader::new(&survey.reader.workspace, survey.reader.tree.clone(), &survey.targets);
    let workspace =
        EngineEnv::default().variables().into_iter().filter(|(name, _)| name == "TF_WORKSPACE");
    plain.env = EngineEnv::only(workspace.collect());
    for (root, declared) in roots.iter_mut().zip(&survey.roots) {
        if !wanted.contains(&root.label)
            && root.state().is_some_and(|state| in_run.contains(&state.identity))
        {
            root.description.state = plain.read(declared).description.state;
        }
    }

    // A review may have a root that cannot be loaded now.
    let found = BTreeSet::from_iter(survey.roots.iter().map(|root| &root.label));
    for label in wanted.iter().filter(|label| !found.contains(label)) {
        let description = Description::unknown(problem!("it cannot be loaded"));
        roots.push(tf_repo::Root {
            label: label.clone(),
            upstreams: Upstreams::default(),
            description,
        });
    }
    Repository::new(roots, !survey.targets.may_lack_roots)
}
