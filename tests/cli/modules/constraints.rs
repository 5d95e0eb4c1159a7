//! Our two constraint dialects against the engines' own choices.

use support::{
    Outcome, TestContext,
    remote_modules::{call, publish},
    requiring,
};
use tf_address::{ModuleConstraint, ProviderConstraint, Version};

with_both_engines!(
    #[ignore = "slow"]
    both_dialects_choose_what_the_engine_chooses
);

const OFFERED: &str =
    "0.9.0 1.0.0 1.0.5 1.2.0 1.2.3 1.9.0 1.10.0-beta1 2.0.0-rc1 2.0.0 2.1.0 3.0.0-rc1";
const CONSTRAINTS: &str = "~> 1|~> 0|~> 1.0|~>1.0.0|~> 1.2, != 1.9.0|1.2|= 1|<= 1.2|< 2|> 2.1|!= 2.1|v1.2.3|>= v1.0, < v2|2.0.0-rc1|=2.0.0-rc1|\
    = 2.0.0-rc1|v2.0.0-rc1|2.0.0-rc1, >= 1.0|>= 2.0.0-rc1|>= 3.0.0-rc1|~> 1.10.0-beta1|~> 2.0.0-rc1|< 2.0.0-rc1|1.2.3+x|~> 1.2.3.0|>= 1.0 < 2.0|^1.0|1.x";

fn both_dialects_choose_what_the_engine_chooses(context: &TestContext) {
    for version in OFFERED.split(' ') {
        publish(context, "dialect/m/null", version, "");
        context.publish("dialect/p", version);
    }
    let offered: Vec<Version> = OFFERED.split(' ').map(|text| text.parse().unwrap()).collect();
    for (release, constraint) in context
        .releases()
        .flat_map(|release| CONSTRAINTS.split('|').map(move |text| (release, text)))
    {
        let engine_chooses = |main: String, record: &str| {
            context.remove("app");
            context.write("app/main.tf", &main);
            let has_chosen = Outcome::of(
                context.command(&release.program, "init").current_dir(context.path("app")),
            )
            .code
                == Some(0);
            let recorded = |version: &&Version| {
                context.read(record).lines().any(|line| {
                    !line.contains("constraints") && line.contains(&format!("\"{version}\""))
                })
            };
            offered.iter().filter(|_| has_chosen).find(recorded)
        };
        let ours = ModuleConstraint::parse(constraint, context.engine == "tofu")
            .ok()
            .and_then(|parsed| parsed.best(&offered));
        let theirs = engine_chooses(
            call("m", "dialect/m/null", &format!("version = \"{constraint}\"")),
            "app/.terraform/modules/modules.json",
        );
        assert_eq!(ours, theirs, "module {constraint:?} on {}", release.version);

        let ours = constraint
            .parse::<ProviderConstraint>()
            .ok()
            .and_then(|parsed| offered.iter().filter(|version| parsed.allows(version)).max());
        let theirs =
            engine_chooses(requiring(&[("dialect/p", constraint)]), "app/.terraform.lock.hcl");
        assert_eq!(ours, theirs, "provider {constraint:?} on {}", release.version);
    }
}
