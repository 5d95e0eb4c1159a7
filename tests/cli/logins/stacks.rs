//! Roots that a stack or another root starts.

use super::*;
use crate::terragrunt::{write_shared, write_unit};
use support::{Outcome, send, start_in_own_group, wait_until};

/// `app` takes an output of `net`. Each login fails if it sees the other's variable, and each apply prints both.
fn write_pair(context: &CliContext) {
    let login = |own: &str, other: &str| {
        format!(
            "[ -z \"${other}\" ] || exit 9\n{}",
            printing(&format!(r#"{{"{own}": "{own}-$1-7f3a"}}"#))
        )
    };
    let main = running("echo net=[$NET] app=[$APP]");
    root(context, "net", &(main.clone() + "output \"id\" { value = 1 }\n"), &login("NET", "APP"));
    context.declare("//net:id", Output::new(":run"));
    let app = root(context, "app", &(main + "variable \"id\" {}\n"), &login("APP", "NET"));
    context.declare(APP, app.input_from("id", "//net:id"));
    build_stack(context, &["app", "net"]);
}

#[test]
fn each_root_has_only_its_own_login() {
    let context = &CliContext::new("tofu");
    write_pair(context);
    context.run(STACK, "graph").passes();
    context.run(STACK, "check").passes();
    context.test("//:all_test", "").passes();
    assert_eq!(take_logins(context), [""; 0]);

    let applied = context.run(STACK, "apply -auto-approve");
    applied.passes().says("net=[(redacted)] app=[]").says("net=[] app=[(redacted)]");
    assert_eq!(take_logins(context), ["//net:run apply", "//app:run apply"]);

    context.run(STACK, "apply -auto-approve -only=//app:run").passes();
    assert_eq!(take_logins(context), ["//net:run plan", "//app:run apply"]);

    let alone = context.build_and_run(APP, "apply -auto-approve -replace=terraform_data.a");
    alone.passes().says("net=[] app=[APP-apply-7f3a]");
    assert_eq!(take_logins(context), ["//app:run apply", "//net:run plan"]);
}

#[test]
fn a_failed_login_fails_its_root_alone() {
    let context = &CliContext::new("tofu");
    root(context, "app", &running("echo made"), "echo {}");
    root(context, "bad", "", "echo hunter2; echo hunter2 >&2; exit 1");
    build_stack(context, &["app", "bad"]);
    let outcome = context.run(STACK, "apply -auto-approve -summary=out/summary.md");
    outcome.fails().says("//app:run applied").says("//bad:run failed").never_says("hunter2");
    assert!(context.read("out/summary.md").contains("//bad:login.sh"));
    assert_no_file_has(context, "out", "hunter2");
}

#[test]
fn all_its_values_are_masked_but_switches_and_regions() {
    let context = &CliContext::new("terraform");
    let main = r#"variable "plain" { sensitive = true }
        variable "map" {
          type      = map(string)
          sensitive = true
        }
        variable "marked" { sensitive = true }
        output "marked" {
          value     = upper(var.marked)
          sensitive = true
        }
        resource "terraform_data" "a" {
          input = nonsensitive("${var.plain} ${var.map.inner} in eu-west-1")
          provisioner "local-exec" { command = "echo $HARMLESS $COUNT $SWITCH" }
        }
        output "made" { value = terraform_data.a.output }"#;
    let json = r#"{"TF_VAR_plain": "Hunter-1", "TF_VAR_map": "{inner = \"Hunter-2\"}", "HARMLESS": "Hunter-3",
        "TF_VAR_marked": "Hunter-4", "COUNT": "1", "SWITCH": "true", "AWS_REGION": "eu-west-1"}"#;
    root(context, "app", main, &printing(json));
    build_stack(context, &["app"]);
    let line = "RULES_TERRAFORM_EVIDENCE=out/evidence apply -auto-approve -summary=out/summary.md";
    let applied = context.run(STACK, line);
    applied.passes().says("(redacted) (redacted) in eu-west-1").says("(redacted) 1 true");
    applied.says("1 to add").never_says("Hunter");
    context.run(STACK, "output").passes().never_says("Hunter");
    assert_no_file_has(context, "out", "Hunter");
    let mut logs = files_below(&context.path("out")).into_iter();
    assert!(logs.any(|name| context.read(&format!("out/{name}")).contains("(redacted) 1 true")));
}

#[test]
fn an_address_that_needs_the_login_is_compared_once_the_engine_has_told_it() {
    let context = &CliContext::new("tofu");
    let main = "variable \"key\" { sensitive = true }\nterraform {\nbackend \"http\" { address = \"$URL/state/${nonsensitive(var.key)}\" }\n}\n";
    for name in ["app", "net"] {
        root(context, name, "", &printing(r#"{"TF_VAR_key": "Hunter-2"}"#));
        context.write(&format!("{name}/main.tf"), main);
    }
    build_stack(context, &["app", "net"]);
    context.run(STACK, "check").fails().says("cannot be known offline");
    context
        .run(STACK, "plan")
        .fails()
        .says("keep their state in the same place")
        .never_says("Hunter");
    write_login(context, "net", &printing(r#"{"TF_VAR_key": "Hunter-3"}"#));
    let planned = context.build_and_run(STACK, "plan -summary=out/summary.json");
    planned.passes().never_says("Hunter");
    assert_no_file_has(context, "out", "Hunter");
}

#[test]
fn two_logins_do_not_make_one_address_two() {
    let context = &CliContext::new("tofu");
    write_pair(context);
    context.edit("app/main.tf", "state/app", "state/net");
    context.build_and_run(STACK, "apply -auto-approve").fails().says("in the same place");
}

#[test]
fn an_interrupt_ends_a_login_that_waits() {
    let context = &CliContext::new("tofu");
    let script = r#"cd "$BUILD_WORKSPACE_DIRECTORY"
        token=$(sh -c 'trap "" INT; echo $$ > id.new; mv id.new id; exec sleep 100')"#;
    root(context, "app", "", script);
    build_stack(context, &["app"]);
    context.build(APP);
    let end = |child: &mut std::process::Child, signal, to_group| {
        wait_until("the login", || context.path("id").exists());
        send(child, signal, to_group);
        let id = context.read("id");
        wait_until("the login's child to end", || {
            let listed = Outcome::of(&mut context.command("ps", &format!("-o stat= -p {id}")));
            matches!(listed.stdout.trim().chars().next(), None | Some('Z'))
        });
        assert!(!child.wait().unwrap().success());
        context.remove("id");
    };
    // The signal 0 does nothing.
    end(&mut start_in_own_group(context.binary(STACK, "plan -timeout=2s")), 0, false);
    end(&mut start_in_own_group(context.binary(STACK, "plan")), libc::SIGINT, true);
    end(&mut start_in_own_group(context.binary(STACK, "plan")), libc::SIGTERM, false);
    end(&mut start_in_own_group(context.binary(STACK, "plan -out=review")), libc::SIGTERM, false);
    end(&mut Terminal::start(context.binary(APP, "plan")).child, libc::SIGTERM, false);
    assert_eq!(context.requests(), [""; 0]);
}

#[test]
#[ignore = "slow"]
fn a_unit_and_its_dependency_log_in_apart() {
    let context = &CliContext::new("tofu");
    let [net, app] = ["//live/net:terragrunt", "//live/app:terragrunt"];
    write_shared(context);
    context.edit("modules/echo/main.tf", r#"{ default = "unset" }"#, "{ sensitive = true }");
    context.edit("modules/echo/main.tf", "input = var.text", "input = nonsensitive(var.text)");
    let inputs = r#"inputs = { text = upper(get_env("NET")) }"#;
    context.declare(net, write_unit(context, "net", "", inputs, &[]).env_from("login.sh"));
    let inputs = r#"dependency "net" { config_path = "../net" }
        inputs = { text = "${dependency.net.outputs.text} ${get_env("APP", "")} ${get_env("NET", "none")}" }"#;
    context.declare(app, write_unit(context, "app", "", inputs, &[net]).env_from("login.sh"));
    write_login(context, "live/net", &printing(r#"{"NET": "net-$1"}"#));
    write_login(context, "live/app", &printing(r#"{"APP": "app-$1"}"#));

    context.build_and_run(net, "apply -auto-approve").passes();
    context.build_and_run(app, "apply -auto-approve").passes().says("NET-APPLY app-apply none");
    let expected = [format!("{net} apply"), format!("{app} apply"), format!("{net} plan")];
    assert_eq!(take_logins(context), expected);

    write_login(context, "live/net", &printing(r#"{"NET": "", "TF_VAR_text": "text-$1"}"#));
    context.build_and_run(net, "plan -out=saved").passes();
    context.run(net, "apply saved").passes().says("text-plan");

    context.edit("root.hcl", "/state/", "/state${get_env(\"APP\", \"\")}/");
    context.build_and_run(app, "plan").fails().says("changes where the root keeps its state");
}

#[test]
#[ignore = "slow"]
fn a_long_wait_for_approval_renews_the_login() {
    let context = &CliContext::new("tofu");
    let count = "n=$(wc -l < \"$BUILD_WORKSPACE_DIRECTORY/logins\" | tr -d ' ')\n";
    let script = count.to_owned() + &printing(r#"{"SESSION": "$n", "TF_VAR_stored": "$n"}"#);
    let main = running("echo session $SESSION, variable ${nonsensitive(var.stored)}")
        + "variable \"stored\" { sensitive = true }\n";
    root(context, "app", &main, &script);
    build_stack(context, &["app"]);
    let mut terminal = Terminal::start(context.binary(STACK, "apply"));
    terminal.answer("yes", "");
    std::thread::sleep(std::time::Duration::from_secs(61));
    terminal.answer("yes", "yes\n");
    terminal.answer("session 2, variable 1", "");
    assert!(terminal.child.wait().unwrap().success());
}

#[test]
#[ignore = "slow"]
fn a_renewed_login_reaches_an_ephemeral_input_of_a_unit() {
    let context = &CliContext::new("tofu");
    let app = "//live/app:terragrunt";
    write_shared(context);
    let main = running("echo ${var.token} > $USED") + "variable \"token\" { ephemeral = true }\n";
    context.write("modules/echo/main.tf", &main);
    let inputs = r#"inputs = { token = "me:${get_env("TOKEN", "")}" }"#;
    let unit = write_unit(context, "app", "", inputs, &[]).env_from("login.sh");
    context.declare(app, unit.env("USED", &context.path("used").to_string_lossy()));
    let count = "n=$(wc -l < \"$BUILD_WORKSPACE_DIRECTORY/logins\" | tr -d ' ')\n";
    write_login(context, "live/app", &(count.to_owned() + &printing(r#"{"TOKEN": "Token-$n"}"#)));
    context.declare(STACK, Stack::new([app]));
    context.build(STACK);
    let mut terminal = Terminal::start(context.binary(STACK, "apply"));
    terminal.answer("yes", "");
    std::thread::sleep(std::time::Duration::from_secs(61));
    terminal.answer("yes", "yes\n");
    assert!(terminal.child.wait().unwrap().success());
    assert_eq!(context.read("used"), "me:Token-2\n");
}
