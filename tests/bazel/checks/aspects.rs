//! Validation and the format check, as aspects and as tests.

use super::ASPECTS;
use crate::context::{BazelContext, TESTS_FAILED};

with_both_engines!(
    failures_name_workspace_paths_and_their_remedy,
    every_opt_out_tag_is_honoured,
    a_library_with_aliases_validates_in_silence
);

const UGLY_AND_INVALID: &str = "output \"o\" {\nvalue=var.nope\n}\n";

fn failures_name_workspace_paths_and_their_remedy(context: &BazelContext) {
    context.root("shared/child", UGLY_AND_INVALID, "");
    context.root(
        "envs/app",
        "module \"c\" {\n  source = \"./child\"\n}\n",
        "deps = ['//shared/child:module']",
    );
    context.root("unparsable", "locals {\n  a = 1 1\n}\n", "");
    let by_aspects = context.bazel(&format!(
        "build --keep_going {ASPECTS} //envs/app:module //shared/child:module //unparsable:module"
    ));
    let by_tests = context.test("//envs/app:all //shared/child:fmt //unparsable:fmt");
    by_aspects.fails();
    by_tests.exits(TESTS_FAILED);
    for outcome in [&by_aspects, &by_tests] {
        outcome
            .says("on shared/child/main.tf line 2")
            .says("on unparsable/main.tf line 2")
            .never_says("on child/main.tf")
            .never_says("/workspace/");
        outcome.says("--- a/shared/child/main.tf +++ b/shared/child/main.tf @@ -1,3 +1,3 @@ output \"o\" { -value=var.nope + value = var.nope");
    }
    by_tests.says("//envs/app:fmt PASSED");
    context.bazel(&by_tests.after("fix: bazel ")).passes();
    context.test("//shared/child:fmt").passes();
}

fn every_opt_out_tag_is_honoured(context: &BazelContext) {
    let format = [
        "no_format",
        "No-Fmt",
        "noformat",
        "nofmt",
        "no_$E_format",
        "no-$E-fmt",
        "no_$Efmt",
        "no$Efmt",
    ];
    let validate = [
        "no_validate",
        "no-validation",
        "novalidate",
        "NOVALIDATION",
        "no_$E_validate",
        "no_$E_validation",
        "no_$Evalidate",
        "no$Evalidate",
    ];
    let other = if context.engine == "tofu" { "terraform" } else { "tofu" };
    context.root("app", UGLY_AND_INVALID, "tags = ['no_format', 'no_validate']");
    for (n, (format, validate)) in format.iter().zip(validate).enumerate() {
        context.add_targets(
            "app",
            &format!(
                "$E_module(name = 'out{n}', srcs = ['main.tf'], tags = ['{format}', '{validate}'])"
            ),
        );
    }
    context.build(&format!("{ASPECTS} //app:all"));
    context.test("//app:fmt //app:validate").exits(TESTS_FAILED).says("2 fail locally");
    context.add_targets("app", &format!("$E_module(name = 'in', srcs = ['main.tf'], tags = ['no_{other}_fmt', 'no_{other}_validate'])"));
    context
        .bazel(&format!("build --keep_going {ASPECTS} //app:in"))
        .fails()
        .says("are not formatted")
        .says("undeclared input variable");
}

fn a_library_with_aliases_validates_in_silence(context: &BazelContext) {
    let main = "terraform {\n  required_providers {\n    null = {\n      configuration_aliases = [null.east, null.west]\n    }\n  }\n}\n\n\
                resource \"null_resource\" \"a\" {\n  provider = null.east\n}\n";
    context.app(main, &["null"], "");
    context.build("//app:validate");
    context.requests();
    context.bazel(&format!("build {ASPECTS} //app:module")).passes().never_says("INFO: From");
    assert!(
        ["fmt", "validate"]
            .iter()
            .all(|check| context.path(&format!("bazel-bin/app/module.$E_{check}.ok")).exists())
    );
    assert_eq!(context.requests(), [""; 0]);

    let title = if context.engine == "tofu" { "Tofu" } else { "Terraform" };
    context
        .bazel(&format!("aquery {ASPECTS} //app:module"))
        .passes()
        .says(&format!("Mnemonic: {title}Fmt"))
        .says(&format!("Mnemonic: {title}Validate"));
    context.edit("app/BUILD.bazel", "deps = ['@deps'],", "");
    context
        .bazel(&format!("build {ASPECTS} //app:module"))
        .fails()
        .says("has no hub or lock fix: add a hub");
}
