//! Which roots a command is about, and what is known of all the others.

use crate::{
    affected::{self, Analysis},
    graph::{Graph, ListedRoot, RootId, require_matches},
    options::{Command, Options},
    pending::{self, Planned},
    retiring::{self, Setting},
    review::Review,
    unlisted, waves,
};
use std::collections::BTreeSet;
use tf_base::{Label, Result, console, problem};
use tf_engine::EngineEnv;
use tf_member::Members;
use tf_protocol::member::Description;
use tf_repo::{Declared, ReleaseFiles, Repository, Subject, Survey, Targets, Universe, Upstreams};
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
    /// Present with `-affected` or `-pending`.
    pub analysis: Option<Analysis>,
    /// Present with `-pending`, and for a review that was planned with it.
    pub pending: Option<Planned>,
    /// The roots that would run but for `-wave`.
    pub other_waves: Vec<Label>,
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
    let mut choice = match stack {
        Stack::Listed { label, roots } => {
            among_listed(members, label, roots, options, review, releases)?
        }
        Stack::Unlisted { fetch_scope } => {
            among_all(members, fetch_scope, options, review, releases)?
        }
    };
    if let (Some(planned), Some(analysis)) = (&mut choice.pending, &choice.analysis) {
        planned.note_removed_roots(analysis);
        for root in &mut choice.graph.roots {
            root.warnings.extend(planned.warning_about(&root.label));
        }
    }
    if let Some(review) = review {
        choice.pending = review.pending().cloned();
    }
    waves::keep_chosen(&mut choice, options, review)?;
    Ok(choice)
}

/// The roots of a review that the working tree should have.
fn remaining_in(review: &Review) -> BTreeSet<Label> {
    review.labels().into_iter().filter(|label| review.removed_at(label).is_none()).collect()
}

/// Fails if a pattern of `-only` matches neither one of `roots` nor a root that the change deletes.
fn check_only(
    options: &Options,
    roots: &BTreeSet<Label>,
    analysis: Option<&Analysis>,
) -> Result<()> {
    // `choose` has held them against the review.
    if options.review.is_some() {
        return Ok(());
    }
    let mut roots = roots.clone();
    let orphans = analysis.iter().flat_map(|analysis| &analysis.orphaned);
    roots.extend(orphans.map(|orphan| orphan.label.clone()));
    require_matches(&options.only, &roots)
}

fn among_listed(
    members: &mut Members,
    label: &Label,
    roots: &[ListedRoot],
    options: &Options,
    review: Option<&Review>,
    releases: &ReleaseFiles,
) -> Result<Choice> {
    let listed = roots.iter().filter(|root| root.is_listed);
    let listed = BTreeSet::from_iter(listed.map(|root| root.label.clone()));
    let mut wanted = listed.clone();
    if let Some(reviewed) = review.map(remaining_in) {
        if let Some(label) = reviewed.difference(&wanted).find(|label| options.includes(label)) {
            return Err(problem!(
                "the review has a plan for {label}, which is no root of this stack"
            )
            .fix("apply it with the stack that has planned it"));
        }
        wanted = reviewed;
    }
    wanted.retain(|label| options.includes(label));
    let choice_of = |graph: Graph, wanted: &BTreeSet<Label>, analysis: Option<Analysis>| Choice {
        selected: wanted.iter().map(|label| graph.repo.id(label)).collect(),
        is_whole: analysis.as_ref().is_none_or(|analysis| analysis.is_whole),
        graph,
        analysis,
        pending: None,
        other_waves: Vec::new(),
    };
    let has_removed =
        review.is_some_and(|review| !retiring::removed_in(review, options).is_empty());
    if !options.runs_only_changed() && !has_removed {
        check_only(options, &listed, None)?;
        return Ok(choice_of(Graph::of_listed(roots, None), &wanted, None));
    }

    let bazel = Bazel::find(members.launch, options.bazel.as_deref())?;
    let universe = Universe::Stack(label.clone());
    let Surroundings { survey, analysis, pending } =
        look_around(members, &bazel, &universe, options, releases, |_| wanted.clone())?;
    check_only(options, &listed, analysis.as_ref())?;
    if let Some(analysis) = &analysis {
        wanted.retain(|label| analysis.affected.contains_key(label));
    }
    if !matches!(options.command, Command::Graph | Command::Output) {
        ask_about_other_units(&wanted, &survey);
    }
    let graph = Graph::of_listed(roots, Some(&repository_around(&wanted, &survey)));
    let mut choice = Choice { pending, ..choice_of(graph, &wanted, analysis) };
    let setting = Setting { options, bazel: &bazel, survey: &survey, stack: Some(label) };
    retiring::add_to(&mut choice, members, &setting, review)?;
    Ok(choice)
}

struct Surroundings {
    survey: Survey,
    analysis: Option<Analysis>,
    pending: Option<Planned>,
}

/// Finds all roots of the working tree, and compares them with what `-affected` or `-pending` names.
/// `wanted` gives those that would run without either flag.
fn look_around(
    members: &Members,
    bazel: &Bazel,
    universe: &Universe,
    options: &Options,
    releases: &ReleaseFiles,
    wanted: impl Fn(&Targets) -> BTreeSet<Label>,
) -> Result<Surroundings> {
    let workspace = &members.launch.require_workspace()?;
    let variable_files = &members.variable_files;
    let subject = Subject { bazel, workspace, universe, releases, variable_files };
    if let Some(revision) = &options.affected {
        let (analysis, survey) = affected::analyse(&subject, revision)?;
        return Ok(Surroundings { survey, analysis: Some(analysis), pending: None });
    }
    let survey = Survey::take(&subject)?;
    let found = options.pending.then(|| pending::find(&subject, &survey, &wanted(&survey.targets)));
    let (analysis, pending) = found.transpose()?.unzip();
    Ok(Surroundings { survey, analysis, pending })
}

fn among_all(
    members: &mut Members,
    fetch_scope: &str,
    options: &Options,
    review: Option<&Review>,
    releases: &ReleaseFiles,
) -> Result<Choice> {
    let reviewed = review.map(remaining_in);
    let bazel = Bazel::find(members.launch, options.bazel.as_deref())?;
    let universe = match &reviewed {
        Some(labels) => Universe::Patterns(labels.iter().map(Label::to_string).collect()),
        None => Universe::patterns(&options.patterns),
    };
    let named = |targets: &Targets| {
        let manual = targets.manual.iter().filter(|label| is_named(options, label));
        let all = targets.asked_for.iter().chain(manual);
        all.filter(|label| options.includes(label)).cloned().collect()
    };
    let Surroundings { survey, analysis, pending } =
        look_around(members, &bazel, &universe, options, releases, named)?;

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
    check_only(options, &(&targets.asked_for | &targets.manual), analysis.as_ref())?;
    wanted.extend(manual.iter().filter(|label| is_named(options, label)).cloned());
    wanted.retain(|label| options.includes(label));
    manual.retain(|label| options.includes(label) && !wanted.contains(label));
    affected::note_manual(manual.iter());
    if options.destroys() && targets.may_lack_roots && is_whole {
        console::warn(
            "not all packages can be loaded, so a root that depends on these may go unnamed",
        );
    }

    // `graph` and `check` need more of a unit than its address, and have it built.
    if !matches!(options.command, Command::Graph | Command::Check | Command::Output) {
        ask_about_other_units(&wanted, &survey);
    }
    let changes_things = matches!(options.command, Command::Plan | Command::Apply);
    if changes_things && analysis.is_none() && review.is_none() {
        warn_of_units_without_target(&wanted, &survey);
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
    let mut choice =
        Choice { graph, selected, analysis, pending, other_waves: Vec::new(), is_whole };
    let setting = Setting { options, bazel: &bazel, survey: &survey, stack: None };
    retiring::add_to(&mut choice, members, &setting, review)?;
    if changes_things && !options.destroys() && !choice.selected.is_empty() {
        unlisted::build_importers(members, &bazel, &mut choice.graph)?;
    }
    Ok(choice)
}

/// Whether `-only` names a root without a wildcard, as one that is tagged `manual` needs.
pub fn is_named(options: &Options, label: &Label) -> bool {
    options.only.iter().any(|pattern| !pattern.ends_with("...") && label.matches(pattern))
}

/// A unit that does not run may have the state of a root that does. Those that run describe themselves.
fn ask_about_other_units(wanted: &BTreeSet<Label>, survey: &Survey) {
    let is_left_out = |root: &Declared| root.is_unit() && !wanted.contains(&root.label);
    if !wanted.is_empty() && survey.roots.iter().any(is_left_out) {
        survey.side.ask_about_all();
    }
}

/// Terragrunt itself would run a unit as soon as a stack file has its block.
fn warn_of_units_without_target(wanted: &BTreeSet<Label>, survey: &Survey) {
    let roots = survey.roots.iter().filter(|root| wanted.contains(&root.label));
    for dir in survey.side.generated_without_target(roots) {
        console::warn(
            problem!("a stack file generates {dir}, which has no target and so is left out")
                .fix("bazel run @rules_terraform//terraform:generate"),
        );
    }
}

/// All roots, for a run of the `wanted` ones.
fn repository_around(wanted: &BTreeSet<Label>, survey: &Survey) -> Repository {
    let mut roots = Vec::from_iter(survey.described_roots());
    let in_run =
        roots.iter().filter(|root| wanted.contains(&root.label)).filter_map(|root| root.state());
    let in_run = BTreeSet::from_iter(in_run.map(|state| state.identity.clone()));

    // A variable such as `TF_HTTP_ADDRESS` would give every root the same address. It is meant for those that run.
    let workspace =
        EngineEnv::default().variables().into_iter().filter(|(name, _)| name == "TF_WORKSPACE");
    let plain = survey.reader.in_environment(EngineEnv::only(workspace.collect()));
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
