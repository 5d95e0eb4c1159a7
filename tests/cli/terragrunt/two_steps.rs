//! A stack and `plan_checks` apply by way of a plan. Terragrunt must still see one apply or destroy.

use super::*;

with_both_engines!(a_stack_has_the_hooks_and_arguments_of_run_all);

fn a_stack_has_the_hooks_and_arguments_of_run_all(context: &CliContext) {
    write_shared(context);
    let other = "resource \"terraform_data\" \"b\" {}\n";
    context.root("modules/echo", &format!("{ECHO}{other}"), Module::new());
    let log = context.path("hooks.log").display().to_string();
    let mut blocks = extra_arguments("plan", r#"arguments = ["-destroy"]"#)
        + &extra_arguments(
            "apply",
            r#"arguments = ["-var", "text=for-apply", "-target=terraform_data.a"]"#,
        );
    for command in ["plan", "apply", "destroy"] {
        for kind in ["before", "after"] {
            blocks += &hook(kind, command, &format!("echo {kind} {command} >> {log}"));
        }
    }
    write_unit(context, "app", &blocks, "", &[]);
    context.declare(STACK, Stack::new([APP]));
    context.build(STACK);

    // The second apply has nothing to change.
    let trace = |run: &dyn Fn(&str) -> Outcome| {
        let states = ["apply", "apply", "destroy"].map(|command| {
            run(command).passes();
            let state = context.read("state/live/app.tfstate");
            (state.contains("for-apply"), state.contains("\"name\": \"b\""))
        });
        let hooks = context.read("hooks.log");
        context.remove("hooks.log");
        (states, hooks)
    };
    let ours = trace(&|command| context.run(STACK, &format!("{command} -auto-approve")));
    assert_eq!(ours.0, [(true, false), (true, false), (false, false)]);
    let native = |command: &str| {
        context.native_terragrunt("live", &format!("run --all --non-interactive -- {command}"))
    };
    assert_eq!(ours, trace(&native));
}

#[test]
fn hooks_guard_a_destroy_and_learn_of_a_veto() {
    let context = &CliContext::new("terraform");
    write_shared(context);
    let always =
        hook("after", "apply", "echo cleaning up").replace("}\n", "  run_on_error = true\n}\n");
    let blocks = hook("before", "destroy", "echo guarded; exit 1")
        + &always.replace("after_apply", "always")
        + &hook("after", "apply", "echo announcing; test -z $FAIL");
    let binary = write_unit(context, "app", &blocks, "", &[]);
    context.write_script("live/app/veto.sh", "! grep -q vetoed \"$1\"");
    context.declare(APP, binary.plan_check("veto.sh"));
    context.declare(STACK, Stack::new([APP]));
    for label in [APP, STACK] {
        context.build_and_run(label, "apply -auto-approve").passes().says("announcing");
        context
            .run(label, "TF_VAR_text=vetoed apply -auto-approve")
            .fails()
            .says("cleaning up")
            .never_says("announcing");
        context.run(label, "FAIL=1 apply -auto-approve").fails().says("announcing");
        context.run(label, "destroy -auto-approve").fails().says("guarded");
        assert!(context.read("state/live/app.tfstate").contains("unset"));
    }
}

#[test]
fn a_reviewed_plan_applies_beside_variables_in_extra_arguments() {
    let context = &CliContext::new("terraform");
    write_shared(context);
    let variables = r#"arguments = ["-var", "text=extra", "-lock-timeout=1s"]"#;
    let blocks = extra_arguments("plan", variables) + &extra_arguments("apply", variables);
    write_unit(context, "app", &blocks, "", &[]);
    context.declare(STACK, Stack::new([APP]));
    context.build_and_run(STACK, "plan -out=review").passes();
    context.run(STACK, "apply review").passes();
    assert!(context.read("state/live/app.tfstate").contains("extra"));
}

#[test]
fn a_reviewed_empty_plan_runs_the_hooks_of_an_apply_once() {
    let context = &CliContext::new("tofu");
    write_shared(context);
    let script = format!("echo applied >> {}", context.path("hooks.log").display());
    write_unit(context, "app", &hook("after", "apply", &script), "", &[]);
    context.declare(STACK, Stack::new([APP]));
    context.build_and_run(STACK, "apply -auto-approve").passes();
    context.remove("hooks.log");

    context.run(STACK, "plan -out=review").passes();
    for _ in 0..2 {
        context.run(STACK, "apply review").passes().says("//live/app:terragrunt no changes");
    }
    let ours = context.read("hooks.log");
    context.remove("hooks.log");
    for line in ["plan -out=p", "apply p"] {
        context.native_terragrunt("live/app", line).passes();
    }
    assert_eq!(ours, context.read("hooks.log"));
}
