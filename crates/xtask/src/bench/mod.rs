//! The benchmark. Every tool talks to the same loopback registry, and runs two jobs at a time.

mod chart;
mod checks;
mod helpers;
mod peers;
mod plans;
mod processes;
mod report;
mod resolution;
mod runs;
mod scale;
mod site;

use anyhow::Result;
use clap::ValueEnum;
use report::Report;
use std::{num::NonZero, path::PathBuf};
use testkit::{ProviderRelease, Remote, Toolbox, archive::CompressionMethod};

#[derive(clap::Args)]
pub struct Options {
    /// How many samples each median is taken from
    #[arg(long, default_value = "3")]
    runs: NonZero<usize>,
    /// Put the figures and the chart into docs/
    #[arg(long)]
    write: bool,
    /// Measure only these
    parts: Vec<Part>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    Plans,
    Previews,
    Checks,
    Modules,
    Runs,
    Helpers,
    Scale,
    Resolution,
}

pub struct Bench<'a> {
    toolbox: &'a Toolbox,
    /// The prefix of the benchmark's own programs.
    programs: PathBuf,
    helpers: PathBuf,
    remote: Remote,
    aws: ProviderRelease,
    runs: usize,
}

pub fn run(toolbox: &Toolbox, options: &Options) -> Result<()> {
    let programs = toolbox.extra("BENCH")?;
    let aws = toolbox.provider(&programs, "aws", "5.70.0", CompressionMethod::Deflated)?;
    let remote = Remote::start(toolbox)?;
    remote.publish_provider(&aws)?;
    let helpers = testkit::build_release_helpers()?;
    let bench = Bench { toolbox, programs, helpers, remote, aws, runs: options.runs.get() };
    crate::outlive_interrupts()?;

    for part in Part::value_variants()
        .iter()
        .filter(|part| options.parts.is_empty() || options.parts.contains(part))
    {
        let mut report = Report::default();
        match part {
            Part::Plans => plans::measure(&bench, &mut report),
            Part::Previews => plans::previews::measure(&bench, &mut report),
            Part::Checks => checks::measure(&bench, &mut report),
            Part::Modules => checks::measure_large(&bench, &mut report),
            Part::Runs => runs::measure(&bench, &mut report),
            Part::Helpers => helpers::measure(&bench, &mut report),
            Part::Scale => scale::measure(&bench, &mut report),
            Part::Resolution => resolution::measure(&bench, &mut report),
        }?;
        println!("{}", report.with_targets(bench.runs));
        if let Some(part) = part.to_possible_value().filter(|_| options.write) {
            report.write_docs(part.get_name(), bench.runs)?;
        }
    }
    Ok(())
}

impl Bench<'_> {
    /// The median of each of the figures that one sample gives.
    fn medians<const N: usize>(
        &self,
        what: &str,
        mut sample: impl FnMut(usize) -> Result<[f64; N]>,
    ) -> Result<[f64; N]> {
        let samples = (0..self.runs)
            .map(|run| sample(run).inspect(|figures| eprintln!("{what}: {figures:.3?}")));
        let samples = samples.collect::<Result<Vec<_>>>()?;
        Ok(std::array::from_fn(|index| {
            median(samples.iter().map(|figures| figures[index]).collect())
        }))
    }
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    f64::midpoint(values[(values.len() - 1) / 2], values[values.len() / 2])
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_median_is_the_middle_or_between_the_two() {
        assert_eq!([vec![9.0, 1.0, 2.0], vec![4.0, 1.0, 9.0, 2.0]].map(super::median), [2.0, 3.0]);
    }
}
