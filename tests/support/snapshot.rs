//! Snapshots that are the same on every machine, in every run and with either engine.

use crate::TestContext;
use regex_lite::escape;

/// Compares an `Outcome`, or any text, with an inline snapshot:
/// `snapshot!(context, outcome, @"...")`. See [`TestContext::snapshot_settings`] for what is masked.
#[macro_export]
macro_rules! snapshot {
    ($context:expr, $value:expr, @$expected:literal) => {{
        let text = $value.to_string();
        $context.snapshot_settings().bind(|| ::insta::assert_snapshot!(text, @$expected));
    }};
}

impl TestContext {
    /// Filters that put a name in brackets, such as `[WORKSPACE]`, in place of whatever varies.
    pub fn snapshot_settings(&self) -> insta::Settings {
        let mut settings = insta::Settings::clone_current();
        let directories = [
            (self.workspace.as_path(), "[WORKSPACE]"),
            (self.home.path(), "[HOME]"),
            (self.scratch.path(), "[SCRATCH]"),
        ];
        for (directory, name) in directories {
            settings.add_filter(&escape(&directory.to_string_lossy()), name);
        }
        settings.add_filter(&escape(&self.remote.url("")), "[URL]");
        settings.add_filter(r"127\.0\.0\.1:\d+", "127.0.0.1:[PORT]");
        settings.add_filter(&escape(&testkit::host_platform()), "[PLATFORM]");

        settings.add_filter(r"\b\d{8}T\d{6}Z-[0-9a-f]{8}\b", "[RUN ID]");
        settings.add_filter(r"\bcheckout-[0-9a-f]{8}\b", "checkout-[ID]");
        settings.add_filter(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z", "[DATE]");
        settings.add_filter(r"\b(\d+m ?)?\d+(\.\d+)? ?m?s\b", "[TIME]");
        settings.add_filter(r"\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b", "[ID]");
        settings.add_filter(r"\b[0-9a-f]{12,}\b", "[ID]");
        settings.add_filter(r"\bh1:[A-Za-z0-9+/]{43}=", "h1:[HASH]");
        settings.add_filter(r"(?m)[ \t]+$", "");

        // Only this case's engine is masked, so a message that names the wrong one still differs.
        let engine = self.engine;
        let title = if engine == "tofu" { "OpenTofu" } else { "Terraform" };
        let version = &self.releases().next().unwrap().version;
        settings.add_filter(&escape(self.registry_host()), "[HOST]");
        // Both engines have the header `X-Terraform-Get`.
        settings.add_filter(&format!(r"(^|[^\w-]){title}\b"), "$1[ENGINE TITLE]");
        settings.add_filter(&format!(r"{}\b", escape(version)), "[ENGINE VERSION]");
        // The name of a rule. Both engines have `terraform_data` and `terraform_remote_state`.
        let rules =
            "binary|checks|external|fmt|module|output|pins|plan|provider|stack|test|validate";
        settings.add_filter(&format!(r"\b{engine}_({rules})"), "[ENGINE]_$1");
        settings.add_filter(r"\.(terraform|opentofu)-version\b", "[VERSION FILE]");
        // The word alone, or a tag. Both engines have `.terraform` and `terraform.tfstate`.
        let follower =
            r"[^\w.]|\.\s|\.?$|\.(?:deps|discover|download|module|provider|release|toolchain)";
        settings.add_filter(&format!(r"(^|[^\w.]){engine}({follower})"), "$1[ENGINE]$2");
        settings
    }
}
