use super::site::Times;
use anyhow::{Context, Result};

const SCENARIOS: [&str; 4] = ["Cold", "Everything again", "One root edited", "Nothing changed"];

const COMPARISONS: [&str; 2] = [
    "| Task | Peer | Our time | Its time | Ratio | Our processor time | Its processor time | Ratio |",
    "|---|---|--:|--:|--:|--:|--:|--:|",
];

const END: &str = "<!-- End of the figures. -->";

#[derive(Default)]
pub struct Report {
    /// Follows the sentence on how the figures were taken.
    pub remark: &'static str,
    pub comparisons: Vec<Comparison>,
    pub tools: Vec<Tool>,
    /// Seconds for all roots, and for one.
    pub floor: Option<[f64; 2]>,
    measures: Vec<Measure>,
}

struct Measure {
    what: String,
    result: String,
    /// The limit, and whether the result is within it.
    target: Option<(String, bool)>,
}

pub struct Tool {
    pub name: &'static str,
    /// For each of `SCENARIOS`.
    pub seconds: [f64; 4],
    /// In MiB.
    pub disk: f64,
}

/// One task, done by us and by a peer.
pub struct Comparison {
    pub what: &'static str,
    pub peer: &'static str,
    pub ours: Times,
    pub theirs: Times,
    /// The target for our wall time, as a share of the peer's.
    pub limit: Option<f64>,
}

impl Comparison {
    fn row(&self) -> String {
        let Self { what, peer, ours, theirs, .. } = self;
        let [wall, processor] =
            [(ours.wall, theirs.wall), (ours.processor, theirs.processor)].map(|(ours, theirs)| {
                format!("{} s | {} s | {} ×", round(ours), round(theirs), round(ours / theirs))
            });
        format!("| {what} | {peer} | {wall} | {processor} |")
    }

    fn target(&self) -> Option<(String, bool)> {
        let limit = self.limit?;
        Some((format!("≤ {limit} ×"), self.ours.wall / self.theirs.wall <= limit))
    }
}

impl Report {
    pub fn at_most(&mut self, what: &str, value: f64, limit: f64, unit: &str) {
        self.add(what, [value, limit], unit, "≤", value <= limit);
    }

    pub fn at_least(&mut self, what: &str, value: f64, limit: f64, unit: &str) {
        self.add(what, [value, limit], unit, "≥", value >= limit);
    }

    /// A figure that has no target.
    pub fn note(&mut self, what: &str, value: f64, unit: &str) {
        let result = format!("{} {unit}", round(value));
        self.measures.push(Measure { what: what.to_owned(), result, target: None });
    }

    fn add(&mut self, what: &str, figures: [f64; 2], unit: &str, sign: &str, is_met: bool) {
        let [result, limit] =
            figures.map(|figure| format!("{} {unit}", round(figure)).trim_end().to_owned());
        let target = Some((format!("{sign} {limit}"), is_met));
        self.measures.push(Measure { what: what.to_owned(), result, target });
    }

    /// What the benchmark prints: the figures, and how each compares with its target.
    pub fn with_targets(&self, runs: usize) -> String {
        self.text(runs, true)
    }

    /// What the manual shows.
    fn without_targets(&self, runs: usize) -> String {
        self.text(runs, false)
    }

    fn text(&self, runs: usize, shows_targets: bool) -> String {
        let mut text = self.heading(runs);
        if !self.comparisons.is_empty() {
            let rows = self.comparisons.iter().map(|row| (row.row(), row.target()));
            text += &(table(COMPARISONS, rows, shows_targets) + "\n");
        }
        let rows = self.measures.iter().map(|Measure { what, result, target }| {
            (format!("| {what} | {result} |"), target.clone())
        });
        text + &table(["| Measure | Result |", "|---|--:|"], rows, shows_targets)
    }

    /// How the figures were taken, and the table of the tools if there is one.
    fn heading(&self, runs: usize) -> String {
        let samples =
            if runs == 1 { "One run".to_owned() } else { format!("Medians of {runs} runs") };
        let mut text = format!("{samples} on {}.{}\n\n", hardware(), self.remark);
        if let Some([all, one]) = self.floor.map(|floor| floor.map(round)) {
            text += &format!(
                "| Ten roots | {} | Disk |\n|---|--:|--:|--:|--:|--:|\n",
                SCENARIOS.join(" | ")
            );
            for Tool { name, seconds, disk } in &self.tools {
                let seconds = seconds.map(|time| format!("{} s", round(time))).join(" | ");
                text += &format!("| {name} | {seconds} | {:.1} GiB |\n", disk / 1024.0);
            }
            text += &format!("| The floor | | {all} s | {one} s | | |\n\n");
        }
        text
    }

    /// Replaces the figures of one part of the benchmark.
    pub fn write_docs(&self, part: &str, runs: usize) -> Result<()> {
        let page = testkit::checkout().join("docs/performance.md");
        let (text, start) = (
            fs_err::read_to_string(&page)?,
            format!("<!-- cargo xtask bench --write {part} -->\n"),
        );
        let around = text
            .split_once(&start)
            .and_then(|(before, rest)| Some((before, rest.split_once(END)?.1)));
        let (before, after) = around.context("the page has lost its markers")?;
        fs_err::write(&page, format!("{before}{start}{}{END}{after}", self.without_targets(runs)))?;
        if !self.comparisons.is_empty() {
            fs_err::write(page.with_extension("svg"), super::chart::draw(&self.comparisons))?;
        }
        Ok(())
    }
}

/// Each row comes with its limit if it has one, and whether it is within that.
fn table(
    [titles, alignments]: [&str; 2],
    rows: impl Iterator<Item = (String, Option<(String, bool)>)>,
    shows_targets: bool,
) -> String {
    let mut text = if shows_targets {
        format!("{titles} Target | Met |\n{alignments}--:|---|\n")
    } else {
        format!("{titles}\n{alignments}\n")
    };
    for (row, target) in rows {
        text += &match target {
            _ if !shows_targets => format!("{row}\n"),
            Some((limit, true)) => format!("{row} {limit} | yes |\n"),
            Some((limit, false)) => format!("{row} {limit} | **no** |\n"),
            None => format!("{row} | |\n"),
        };
    }
    text
}

/// To about three digits.
pub fn round(value: f64) -> String {
    let decimals = [100.0, 10.0].iter().filter(|&&bound| value.abs() < bound).count();
    let scale = [1.0, 10.0, 100.0][decimals];
    ((value * scale).round() / scale).to_string()
}

fn hardware() -> String {
    let field = |file: &str, name: &str| {
        let text = fs_err::read_to_string(file).ok()?;
        Some(text.lines().find(|line| line.starts_with(name))?.split_once(':')?.1.trim().to_owned())
    };
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let processor =
        field("/proc/cpuinfo", "model name").unwrap_or_else(|| std::env::consts::ARCH.to_owned());
    let kibibytes = field("/proc/meminfo", "MemTotal")
        .and_then(|size| size.trim_end_matches(" kB").parse::<f64>().ok());
    let memory =
        kibibytes.map_or(String::new(), |size| format!(" with {:.0} GiB", size / super::site::MIB));
    format!("{cores} cores of {processor}{memory}, {}", testkit::host_platform())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_is_judged_before_rounding() {
        let mut report = Report::default();
        report.at_most("a", 0.9004, 0.9, "×");
        report.at_least("b", 123.45, 100.0, "MB/s");
        assert!(
            report.with_targets(1).ends_with(
                "| a | 0.9 × | ≤ 0.9 × | **no** |\n| b | 123 MB/s | ≥ 100 MB/s | yes |\n"
            )
        );
        assert!(report.without_targets(1).ends_with("| a | 0.9 × |\n| b | 123 MB/s |\n"));
    }

    #[test]
    fn a_comparison_is_judged_by_its_wall_time() {
        let (ours, theirs) =
            (Times { wall: 3.0, processor: 9.0 }, Times { wall: 10.0, processor: 18.0 });
        let row = Comparison { what: "a", peer: "b", ours, theirs, limit: Some(0.35) };
        let report = Report { comparisons: vec![row], ..Report::default() };
        let figures = "| a | b | 3 s | 10 s | 0.3 × | 9 s | 18 s | 0.5 × |";
        assert!(report.with_targets(1).contains(&format!("{figures} ≤ 0.35 × | yes |\n")));
        assert!(report.without_targets(1).contains(&format!("{figures}\n")));
    }
}
