//! Plans and applies with the AWS provider on moto, beside Terragrunt and the native CLI.

pub mod previews;
mod roots;

use super::{
    Bench, processes,
    report::{Comparison, Report},
    site::{Site, Times, seconds},
};
use anyhow::{Context, Result, ensure};
use std::{cell::Cell, process::Command};
use testkit::Moto;

const TERRAGRUNT: &str = "Terragrunt";
const NATIVE: &str = "Native CLI";

/// Our workspace and that of the peers, with the same roots and units in each.
struct Contest<'a> {
    bench: &'a Bench<'a>,
    moto: &'a Moto,
    ours: Site<'a>,
    theirs: Site<'a>,
    /// The value of each bucket's tag. A new one gives every root something to apply.
    round: Cell<usize>,
}

pub fn measure(bench: &Bench, report: &mut Report) -> Result<()> {
    let moto = Moto::start(bench.toolbox)?;
    bench.remote.publish_tool(bench.toolbox, "terragrunt")?;

    // The other rows go on where the last cold run has ended, with every cache warm.
    let mut last = None;
    let cold = compare(bench, "A cold `plan` of ten units", TERRAGRUNT, Some(0.85), || {
        last = None;
        last.insert(Contest::new(bench, &moto)?).cold_plan()
    })?;
    let contest = last.context("there was no run")?;
    contest.prepare_roots()?;

    let plan = || contest.stack_plan();
    let review = || contest.review();
    let apply = || contest.stack_apply();
    let small = || contest.root_plan(roots::FIRST);
    let large = || contest.root_plan(roots::LARGE);
    report.comparisons = vec![
        compare(bench, "A stack's `plan`", TERRAGRUNT, Some(0.35), plan)?,
        compare(bench, "A review and its apply", TERRAGRUNT, Some(0.35), review)?,
        compare(bench, "A stack's `apply`", TERRAGRUNT, Some(0.5), apply)?,
        compare(bench, "One root's `plan`", NATIVE, Some(0.45), small)?,
        compare(bench, "One root's `plan`, with 300 resources", NATIVE, None, large)?,
        cold,
    ];

    // The first apply creates the buckets that the plans then read.
    for (name, line) in [("apply", "apply -auto-approve"), ("plan", "plan")] {
        let [ours, native] = bench.medians("memory", |_| contest.peak_memory(line))?;
        let what = format!("Peak memory of `{name}` with three provider configurations");
        report.note(&what, ours, "MiB");
        let what = format!("The same, against {native:.0} MiB for the native `{name}`");
        report.at_most(&what, ours / native, 1.3, "×");
    }
    Ok(())
}

/// `sample` runs our command and then the peer's, so that both meet the machine in the same state.
fn compare(
    bench: &Bench,
    what: &'static str,
    peer: &'static str,
    limit: Option<f64>,
    mut sample: impl FnMut() -> Result<[Times; 2]>,
) -> Result<Comparison> {
    let [our_wall, our_processor, wall, processor] = bench.medians(what, |_| {
        let [ours, theirs] = sample()?;
        Ok([ours.wall, ours.processor, theirs.wall, theirs.processor])
    })?;
    let ours = Times { wall: our_wall, processor: our_processor };
    Ok(Comparison { what, peer, ours, theirs: Times { wall, processor }, limit })
}

impl<'a> Contest<'a> {
    fn new(bench: &'a Bench, moto: &'a Moto) -> Result<Self> {
        let ours = Site::new(bench, roots::DISCOVERY)?;
        let theirs = Site::new(bench, "")?;
        roots::write_units(bench, &ours)?;
        roots::write_units(bench, &theirs)?;
        Ok(Self { bench, moto, ours, theirs, round: Cell::new(0) })
    }

    fn cold_plan(&self) -> Result<[Times; 2]> {
        // Terragrunt goes first, since a Bazel server goes on working for a while after a command.
        let theirs = self.time(self.terragrunt("live", "-- plan"))?;
        let mut ours = self.time(self.ours.bazel_command("run //:stack -- plan -jobs=2"))?;
        ours.processor += self.ours.server_processor_time()?;
        Ok([ours, theirs])
    }

    /// Builds or initialises every root, and creates its resources.
    fn prepare_roots(&self) -> Result<()> {
        roots::write_ours(self.bench, &self.ours)?;
        roots::write_theirs(self.bench, &self.theirs)?;
        self.ours.bazel("build //roots/...")?;
        self.ours.bazel("shutdown")?;
        self.stack_apply()?;
        self.time(self.our_root(roots::LARGE, "apply -auto-approve"))?;

        // Once the lock has the hash that the first `init` adds, the others use the plugin cache.
        let lock = |root: &str| self.theirs.path(&format!("native/{root}/.terraform.lock.hcl"));
        seconds(&mut self.native(roots::FIRST, "init"))?;
        for root in [roots::LARGE, roots::REGIONS] {
            fs_err::copy(lock(roots::FIRST), lock(root))?;
            seconds(&mut self.native(root, "init"))?;
        }
        // The native CLI only plans in these two, so it can read the very resources that we read.
        for root in [roots::FIRST, roots::LARGE] {
            fs_err::copy(
                self.ours.path(&format!("roots/{root}/terraform.tfstate")),
                self.theirs.path(&format!("native/{root}/terraform.tfstate")),
            )?;
        }
        Ok(())
    }

    fn stack_plan(&self) -> Result<[Times; 2]> {
        self.next_round();
        Ok([self.time(self.stack("plan"))?, self.time(self.terragrunt("roots", "-- plan"))?])
    }

    fn review(&self) -> Result<[Times; 2]> {
        // Outside both workspaces, and new in each round.
        let round = self.next_round();
        let [review, saved, json] =
            ["review", "saved", "json"].map(|name| self.theirs.dir.join(format!("{name}{round}")));

        let (mut plan, mut apply) = (self.stack("plan"), self.stack("apply"));
        plan.arg(format!("-out={}", review.display()));
        apply.arg(review);
        let ours = self.time(plan)? + self.time(apply)?;

        let (mut plan, mut apply) = (self.terragrunt("roots", ""), self.terragrunt("roots", ""));
        plan.arg("--out-dir").arg(&saved).arg("--json-out-dir").arg(json).args(["--", "plan"]);
        apply.arg("--out-dir").arg(&saved).args(["--", "apply"]);
        let theirs = self.time(plan)? + self.time(apply)?;
        self.check_applied()?;
        Ok([ours, theirs])
    }

    fn stack_apply(&self) -> Result<[Times; 2]> {
        self.next_round();
        let ours = self.time(self.stack("apply -auto-approve"))?;
        let theirs = self.time(self.terragrunt("roots", "-- apply"))?;
        self.check_applied()?;
        Ok([ours, theirs])
    }

    fn root_plan(&self, root: &str) -> Result<[Times; 2]> {
        self.next_round();
        Ok([self.time(self.our_root(root, "plan"))?, self.time(self.native(root, "plan"))?])
    }

    /// Ours and the native CLI's. Sampling takes time, so these runs are not timed.
    fn peak_memory(&self, line: &str) -> Result<[f64; 2]> {
        self.next_round();
        let peak = |command| processes::peak_memory(&mut self.on_moto(command));
        Ok([peak(self.our_root(roots::REGIONS, line))?, peak(self.native(roots::REGIONS, line))?])
    }

    /// A tool that has left out a root would look fast.
    fn check_applied(&self) -> Result<()> {
        let wanted = format!("<Value>{}</Value>", self.round.get());
        for bucket in roots::buckets() {
            let tags = self.moto.s3("GET", &format!("/{bucket}?tagging"), "")?;
            ensure!(tags.contains(&wanted), "{bucket} has not been changed: {tags}");
        }
        Ok(())
    }

    fn next_round(&self) -> usize {
        self.round.set(self.round.get() + 1);
        self.round.get()
    }

    fn time(&self, command: Command) -> Result<Times> {
        self.ours.times(&self.on_moto(command))
    }

    fn on_moto(&self, mut command: Command) -> Command {
        command.envs(self.moto.environment()).env("TF_VAR_round", self.round.get().to_string());
        command
    }

    fn stack(&self, line: &str) -> Command {
        self.ours.binary("roots/stack", &format!("{line} -jobs=2"))
    }

    fn our_root(&self, root: &str, line: &str) -> Command {
        self.ours.binary(&format!("roots/{root}/run"), line)
    }

    fn terragrunt(&self, dir: &str, rest: &str) -> Command {
        let line = format!("run --all --provider-cache --parallelism 2 --non-interactive {rest}");
        let mut command = self.theirs.command(self.bench.programs.join("bin/terragrunt"), &line);
        command.env("TG_TF_PATH", self.bench.toolbox.program("terraform"));
        command.current_dir(self.theirs.path(dir));
        command
    }

    fn native(&self, root: &str, line: &str) -> Command {
        let mut command = self.theirs.command(self.bench.toolbox.program("terraform"), line);
        command.env("TF_PLUGIN_CACHE_DIR", self.theirs.dir.join("home"));
        command.current_dir(self.theirs.path(&format!("native/{root}")));
        command
    }
}
