//! Validating ten roots that use the AWS provider, beside the peers.

use super::{
    Bench, median, peers,
    report::{Report, Tool},
    site::{self, Site, seconds},
};
use anyhow::Result;
use testkit::ProviderRelease;

/// Seconds with empty caches, seconds to check everything again, and MiB on disk.
pub type Sample = [f64; 3];

pub struct Workload {
    pub roots: Vec<String>,
    pub providers: Vec<ProviderRelease>,
    /// As the native CLI writes it.
    lock: String,
    /// Whether each root calls the generated module, in place of having resources of its own.
    pub has_module: bool,
}

/// Eight of each make the generated module. `N` stands for the number.
const RESOURCES: [(&str, &str); 10] = [
    ("aws_cloudwatch_log_group", "name = \"${var.name}-N\"\n  retention_in_days = 30"),
    ("aws_dynamodb_table", "name = \"${var.name}-N\"\n  billing_mode = \"PAY_PER_REQUEST\""),
    ("aws_ecr_repository", "name = \"${var.name}-N\""),
    ("aws_iam_role", "assume_role_policy = jsonencode({ Resource = aws_sqs_queue.rN.arn })"),
    ("aws_s3_bucket", "bucket = \"${var.name}-N\""),
    ("aws_security_group", "vpc_id = aws_vpc.rN.id"),
    ("aws_sns_topic", "name = \"${var.name}-N\""),
    ("aws_sqs_queue", "delay_seconds = N"),
    ("aws_subnet", "vpc_id = aws_vpc.rN.id\n  cidr_block = \"10.N.1.0/24\""),
    ("aws_vpc", "cidr_block = \"10.N.0.0/16\""),
];

fn generated_module() -> String {
    let mut text = "variable \"name\" {}\n".to_owned();
    for number in 0..8 {
        for (kind, arguments) in RESOURCES {
            let arguments = arguments.replace('N', &number.to_string());
            text += &format!("resource \"{kind}\" \"r{number}\" {{\n  {arguments}\n}}\n");
        }
    }
    text
}

impl Workload {
    fn new(bench: &Bench, roots: usize, has_module: bool) -> Result<Self> {
        let null = bench.toolbox.providers.iter().filter(|provider| provider.name() == "null");
        let mut workload = Self {
            roots: (0..roots).map(|number| format!("root{number}")).collect(),
            providers: null.chain([&bench.aws]).cloned().collect(),
            lock: String::new(),
            has_module,
        };
        let site = workload.site(bench)?;
        for line in ["get", "providers lock"] {
            seconds(
                site.command(bench.toolbox.program("terraform"), line)
                    .current_dir(site.path("root0")),
            )?;
        }
        workload.lock = fs_err::read_to_string(site.path("root0/.terraform.lock.hcl"))?;
        Ok(workload)
    }

    pub fn site<'a>(&self, bench: &'a Bench) -> Result<Site<'a>> {
        let site = Site::new(bench, "terraform.discover(name = 'tf')\nuse_repo(terraform, 'tf')")?;
        let required = self.providers.iter().map(|provider| {
            format!(
                "    {} = {{ source = {:?}, version = {:?} }}\n",
                provider.name(),
                provider.source,
                provider.version
            )
        });
        let required = format!(
            "terraform {{\n  required_providers {{\n{}  }}\n}}\n",
            required.collect::<String>()
        );
        if self.has_module {
            site.write("shared/main.tf", &generated_module())?;
            site.write_build("shared", "terraform_module(name = 'shared', srcs = ['main.tf'])")?;
        }
        let shared = if self.has_module { "'//shared', " } else { "" };
        for root in &self.roots {
            let mut resources = format!(
                "resource \"aws_s3_bucket\" \"a\" {{\n  bucket = \"{root}\"\n}}\nresource \"null_resource\" \"a\" {{}}\n"
            );
            if self.has_module {
                resources =
                    format!("module \"a\" {{\n  source = \"../shared\"\n  name = \"{root}\"\n}}\n");
            }
            site.write(&format!("{root}/main.tf"), &format!("{required}{resources}"))?;
            site.write(&format!("{root}/.terraform.lock.hcl"), &self.lock)?;
            site.write_build(root, &format!(
                "terraform_module(name = 'module', srcs = ['main.tf'], deps = [{shared}'@tf//{root}'])\nterraform_validate_test(name = 'validate', target = ':module')"
            ))?;
        }
        Ok(site)
    }
}

fn ours(bench: &Bench, workload: &Workload) -> Result<[f64; 8]> {
    let site = workload.site(bench)?;
    let cold = site.bazel("test //...")?;
    let force = || site.bazel("test //... --nocache_test_results");
    let forced = force()?;
    let forced_again = median((0..3).map(|_| force()).collect::<Result<_>>()?);
    // Bazel analyses again after that flag, which is no part of either figure below.
    site.bazel("test //...")?;
    site.edit("root3/main.tf")?;
    let edited = site.bazel("test //...")?;
    let unchanged = median((0..9).map(|_| site.bazel("test //...")).collect::<Result<_>>()?);
    let copies =
        site::files(&site.dir).filter(|(name, _)| name.starts_with("terraform-provider-aws"));
    let outputs = site::size(&site.output_base().join("execroot/_main/bazel-out"));
    let (disk, copies) = (site::size(&site.dir), copies.count() as f64);
    Ok([cold, forced, forced_again, disk, edited, unchanged, copies, outputs])
}

pub fn measure(bench: &Bench, report: &mut Report) -> Result<()> {
    let workload = Workload::new(bench, 10, false)?;
    let [cold, forced, forced_again, disk, edited, unchanged, copies, outputs] =
        bench.medians("rules_terraform", |_| ours(bench, &workload))?;
    let [floor, one_root] = bench.medians("floor", |_| peers::floor(bench, &workload))?;
    // Their cold runs take minutes.
    report.remark = " Terragrunt and the native CLI ran once.";
    let peers = [
        ("Terragrunt", peers::terragrunt(bench, &workload)?),
        ("Native CLI, plugin cache", peers::native(bench, &workload, true)?),
        ("Native CLI", peers::native(bench, &workload, false)?),
    ];
    let fastest =
        |index: usize| peers.iter().map(|(_, sample)| sample[index]).fold(f64::INFINITY, f64::min);

    report.tools.push(Tool {
        name: "rules_terraform",
        seconds: [cold, forced, edited, unchanged],
        disk,
    });
    // None of them can tell what has changed, so each checks everything again.
    report.tools.extend(peers.map(|(name, [cold, again, disk])| Tool {
        name,
        seconds: [cold, again, again, again],
        disk,
    }));
    report.floor = Some([floor, one_root]);
    report.at_most("Cold, against the fastest peer", cold / fastest(0), 0.55, "×");
    report.at_most("Every test forced to rerun, against the floor", forced / floor, 0.25, "×");
    report.note("The same, from the second time on", forced_again / floor, "×");
    report.at_least(
        "After editing one root, faster than the fastest recheck",
        fastest(1) / edited,
        15.0,
        "×",
    );
    report.at_least(
        "Nothing changed, faster than the fastest recheck",
        fastest(1) / unchanged,
        50.0,
        "×",
    );
    report.at_most("Unpacked copies of the AWS provider", copies, 1.0, "");
    report.at_most("Build outputs", outputs, 30.0, "MiB");
    Ok(())
}

/// Fifty roots that each call a module of 80 resources. Without a plugin cache the native CLI would need
/// 43 GiB, and it is the slowest peer above.
pub fn measure_large(bench: &Bench, report: &mut Report) -> Result<()> {
    let workload = Workload::new(bench, 50, true)?;
    let [ours] =
        bench.medians("rules_terraform", |_| Ok([workload.site(bench)?.bazel("test //...")?]))?;
    let [terragrunt] = bench.medians("Terragrunt", |_| {
        Ok([seconds(&mut peers::terragrunt_command(bench, &workload)?.1)?])
    })?;
    let [native] =
        bench.medians("plugin cache", |_| Ok([peers::native_cold(bench, &workload, true)?.1]))?;
    report.note("rules_terraform, cold", ours, "s");
    report.note("Terragrunt, cold", terragrunt, "s");
    report.note("Native CLI with a plugin cache, cold", native, "s");
    report.at_most("Cold, against the fastest peer", ours / terragrunt.min(native), 0.4, "×");
    Ok(())
}
