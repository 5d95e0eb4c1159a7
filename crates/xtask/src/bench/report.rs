use anyhow::{Context, Result};

pub const SCENARIOS: [&str; 4] = ["Cold", "Everything again", "One root edited", "Nothing changed"];

const END: &str = "<!-- End of the figures. -->";

#[derive(Default)]
pub struct Report {
    pub tools: Vec<Tool>,
    /// Seconds for all roots, and for one.
    pub floor: Option<[f64; 2]>,
    targets: Vec<String>,
}

pub struct Tool {
    pub name: &'static str,
    /// For each of `SCENARIOS`.
    pub seconds: [f64; 4],
    /// In MiB.
    pub disk: f64,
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
        self.targets.push(format!("| {what} | {} {unit} | | |\n", round(value)));
    }

    fn add(&mut self, what: &str, figures: [f64; 2], unit: &str, sign: &str, is_met: bool) {
        let [value, limit] =
            figures.map(|figure| format!("{} {unit}", round(figure)).trim_end().to_owned());
        self.targets.push(format!(
            "| {what} | {value} | {sign} {limit} | {} |\n",
            if is_met { "yes" } else { "**no**" }
        ));
    }

    pub fn markdown(&self, runs: usize) -> String {
        let mut text = format!("Medians of {runs} runs on {}.\n\n", hardware());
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
        text + "| Measure | Result | Target | Met |\n|---|--:|--:|---|\n" + &self.targets.concat()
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
        fs_err::write(&page, format!("{before}{start}{}{END}{after}", self.markdown(runs)))?;
        if !self.tools.is_empty() {
            fs_err::write(page.with_extension("svg"), super::chart::draw(&self.tools))?;
        }
        Ok(())
    }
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
            report.markdown(1).ends_with(
                "| a | 0.9 × | ≤ 0.9 × | **no** |\n| b | 123 MB/s | ≥ 100 MB/s | yes |\n"
            )
        );
    }
}
