//! A hermetic root sees only declared files. The engine would take a missing file for one that does not
//! exist, and might plan to destroy what is made from it. So a read that is seen to miss one is refused.

use super::{SourceCheckout, rules, undeclared};
use crate::Root;
use std::collections::BTreeSet;
use tf_address::path;
use tf_base::{Problem, Result, files, problem};
use tf_config::{PathRead, ReadKind, ReadSearch, Reads};
use tf_engine::Invocation;
use tf_protocol::{Generation, Template, names};
use tf_root::source_of;
use tf_stage::{Checkout, Stage};

/// What a hermetic root is seen to read. The paths that it is asked about count from the workspace.
#[derive(Default)]
pub(crate) struct HermeticReads {
    reads: Reads,
    /// These two count from the top of git, as the reads do.
    workspace: String,
    work_dir: String,
    /// Present if the reads are those of generated files.
    generation: Option<Generation>,
}

fn search_of<'a>(root: &'a Root, checkout: &'a Checkout) -> ReadSearch<'a> {
    ReadSearch {
        workspace: &checkout.workspace,
        repository: &checkout.git_top,
        work_dir: &root.manifest.root,
        unit_dir: None,
        generated: None,
        files_matching: tf_workspace::files_matching,
        with_mentions: false,
    }
}

impl Root<'_> {
    /// For a unit that the stack files in `stack_dirs` have just generated in the stage. What it reads, and
    /// what they do, could not be seen before.
    pub fn check_generated_reads(
        &self,
        stage: &Stage,
        generation: &Generation,
        stack_dirs: &[&str],
    ) -> Result<()> {
        let Some(source) = self.checkout.as_ref().filter(|_| self.manifest.hermetic) else {
            return Ok(());
        };
        let generated = |file: &str| {
            generation.original_of(file).and_then(|_| fs_err::read(stage.top.join(file)).ok())
        };
        let checkout = Checkout::find(&source.top)?;
        let search = ReadSearch {
            unit_dir: Some(&self.dir),
            generated: Some(&generated),
            ..search_of(self, &checkout)
        };
        let mut reads = search.run(&[]);
        reads.paths.extend(search.run_on_stacks(stack_dirs).paths);
        let generation = Some(generation.clone());
        let reads = HermeticReads { generation, ..HermeticReads::new(self, &checkout, reads)? };
        Problem::check(reads.missed_reads(self, source)?)
    }
}

impl HermeticReads {
    /// A driver has configuration of its own in the root's directory.
    pub fn find(
        root: &Root,
        checkout: &Checkout,
        command: &Invocation,
        has_driver: bool,
    ) -> Result<Self> {
        let unit_dir = Some(root.dir.as_str()).filter(|_| has_driver);
        let search = ReadSearch { unit_dir, ..search_of(root, checkout) };
        Self::new(root, checkout, search.run(&root.all_scopes(&root.model(command))))
    }

    fn new(root: &Root, checkout: &Checkout, reads: Reads) -> Result<Self> {
        let workspace = files::slashed(checkout.workspace.strip_prefix(&checkout.git_top)?);
        let work_dir = path::child(&workspace, &root.manifest.root);
        Ok(Self { reads, work_dir, workspace, generation: None })
    }

    /// Whether the root needs it although no target can declare it: another root's state, or a file that
    /// the root itself manages.
    pub fn needs(&self, file: &str, is_dir: bool) -> bool {
        let file = path::child(&self.workspace, file);
        self.certain().any(|read| {
            matches!(read.kind, ReadKind::State | ReadKind::Managed)
                && (read.covers(&file) || (is_dir && read.leads_through(&file)))
        })
    }

    fn certain(&self) -> impl Iterator<Item = &PathRead> {
        self.reads.paths.iter().filter(|read| read.is_certain(&self.work_dir))
    }

    pub fn problems(
        &self,
        root: &Root,
        checkout: &SourceCheckout,
        command: &Invocation,
    ) -> Result<Vec<Problem>> {
        let module = &root.manifest.label;
        let mut problems = Vec::new();
        for file in &checkout.hidden_variable_files {
            // A saved plan has its variables.
            let is_loaded = command.applied_plan().is_some()
                || root.settings.local_var_files.contains(file)
                || undeclared::is_passed(root, command, &checkout.top.join(file));
            if !is_loaded {
                problems.push(
                    problem!("the native CLI would load {file}, but {module} is hermetic and does not declare it")
                        .fix("add it to that module's data or exclude, or to the binary's local_var_files"),
                );
            }
        }
        problems.extend(self.missed_reads(root, checkout)?);
        Ok(problems)
    }

    fn missed_reads(&self, root: &Root, checkout: &SourceCheckout) -> Result<Vec<Problem>> {
        let (module, mut problems, mut told) = (&root.manifest.label, Vec::new(), BTreeSet::new());
        for read in self.certain() {
            let mut missed = self.missed_by(read, root, checkout)?;
            missed.retain(|file| told.insert(file.clone()));
            let what = match &missed[..] {
                [] => continue,
                [only] => only.clone(),
                [first, others @ ..] => format!("{first} and {} more", others.len()),
            };
            problems.push(
                problem!("this reads {what}, but {module} is hermetic and does not declare that")
                    .at(read.place.clone())
                    .fix("add it to that module's data, or to its exclude if it is to count as absent"),
            );
        }
        Ok(problems)
    }

    /// The checkout's files that `read` would find natively, and that the stage lacks.
    fn missed_by(
        &self,
        read: &PathRead,
        root: &Root,
        checkout: &SourceCheckout,
    ) -> Result<Vec<String>> {
        let manifest = &root.manifest;
        let start = path::join("", &path::relative(&self.workspace, read.start()))
            .unwrap_or_else(|| path::relative(&self.workspace, read.start()));
        let start = match self.generation.as_ref().and_then(|it| it.original_of(&start)) {
            Some(Template::Local(original)) => original,
            Some(Template::Remote(_)) => return Ok(Vec::new()),
            None => start,
        };
        let source = source_of(manifest, &start);
        let mut names = vec![String::new()];
        if read.kind != ReadKind::File {
            names.extend(tf_workspace::files_matching(&checkout.top.join(&source), "**")?);
        }
        let mut missed = Vec::new();
        for name in names {
            let (stage_path, file) = (path::child(&start, &name), path::child(&source, &name));
            let in_repository = path::child(read.start(), &name);
            let is_never_declared = matches!(path::split(&file).1, "BUILD" | "BUILD.bazel")
                || names::is_named_like_state(&file)
                || file.split('/').any(rules::is_roots_own);
            let is_staged = path::ancestors(&stage_path).any(|is| manifest.files.contains_key(is))
                || root.writes.covers(&file)
                || self.needs(&file, false);
            if read.covers(&in_repository)
                && checkout.top.join(&file).is_file()
                && !(is_staged || (is_never_declared && !name.is_empty()))
                && !self.reads.outputs.contains(&in_repository)
                && !checkout.excluded.covers(&file)
            {
                missed.push(file);
            }
        }
        Ok(missed)
    }
}
