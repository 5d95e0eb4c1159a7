//! Registries and archives.

use super::{native::assert_same_as_native, plan, resolve, resolve_request, write_app};
use serde_json::json;
use support::{
    GitRepository,
    fixture::CliContext,
    remote_modules::{call, call_and_show, publish, serve_zip, text_output},
};
use testkit::Response;

with_both_engines!(
    registry_modules_are_followed_to_any_depth_as_init_would,
    every_download_reply_and_kind_of_location_works,
    archives_are_installed_as_init_would,
);

fn registry_modules_are_followed_to_any_depth_as_init_would(context: &CliContext) {
    let inner = call("leaf", "deep/leaf/null", "version = \"~> 1.0\"")
        + &text_output("${module.leaf.text}, ${file(\"${path.module}/../../templates/x.tpl\")}");
    let package = [
        ("main.tf", text_output("unused top")),
        (
            "modules/sub/main.tf",
            call("inner", "../inner", "") + &text_output("${module.inner.text}"),
        ),
        ("modules/inner/main.tf", inner),
        ("templates/x.tpl", "template".to_owned()),
        ("scripts/run.sh", "#!/bin/sh".to_owned()),
        (".dotfile", String::new()),
        ("BUILD.bazel", "not Starlark".to_owned()),
        ("modules/BUILD", String::new()),
        ("odd: näme.txt", String::new()),
    ];
    let files: Vec<_> = package.iter().map(|(name, text)| (*name, text.as_str())).collect();
    context.remote.publish_module(
        "Deep/Top/null",
        "v1.1.0",
        &serve_zip(context, "top.zip", &files),
    );
    for version in ["1.0.0", "1.2.0", "2.0.0"] {
        publish(context, "deep/leaf/null", version, &text_output(&format!("leaf {version}")));
    }
    publish(context, "deep/helper/null", "1.0.0", "");
    let main = [
        call_and_show("a", "Deep/Top/null//modules/sub", ""),
        call_and_show("b", "$HOST/deep/leaf/null", "version = \"2.0.0\""),
        call_and_show("c", "./child", ""),
    ];
    write_app(context, &main.concat());
    context.write(
        "app/child/main.tf",
        &(call("old", "deep/leaf/null", "version = \"1.0.0\"")
            + &text_output("${module.old.text}")),
    );
    context.write(
        "app/tests/a.tftest.hcl",
        "run \"r\" {\n  module {\n    source = \"deep/helper/null\"\n  }\n}\n",
    );
    context.build("//app:run");

    context.requests();
    context
        .run("//app:run", "plan")
        .passes()
        .says("a = \"leaf 1.2.0, template\"")
        .says("b = \"leaf 2.0.0\"")
        .says("c = \"leaf 1.0.0\"");
    context.run("//app:run", "test").passes();
    assert_eq!(context.requests(), [""; 0]);
    assert_same_as_native(context);
}

fn every_download_reply_and_kind_of_location_works(context: &CliContext) {
    let zip = |name: &str| {
        serve_zip(
            context,
            &format!("{name}.zip"),
            &[("main.tf", &text_output(name)), ("in/side/main.tf", &text_output("inside"))],
        )
    };
    let repository = GitRepository::new(context, "acme/located");
    repository.commit(&[("sub/main.tf", &text_output("git"))]);
    repository.git("tag v1");
    repository.serve_archives(&["v1"]);
    let header = |response: Response, location: &str| response.header("X-Terraform-Get", location);
    let preferred = if context.engine == "tofu" { "body" } else { "header" };
    zip("relative");
    let replies = [
        ("header", "", header(Response::status(204), &zip("header")), "header"),
        ("empty", "", header(Response::status(200), &zip("empty")), "empty"),
        ("body", "", Response::json(&json!({"location": zip("body")})), "body"),
        (
            "both",
            "",
            header(Response::json(&json!({"location": zip("body")})), &zip("header")),
            preferred,
        ),
        (
            "relative",
            "//side",
            header(Response::status(204), "../../../../../../archives/relative.zip//in"),
            "inside",
        ),
        (
            "github",
            "",
            header(Response::status(204), "git::https://github.com/acme/located//sub?ref=v1"),
            "git",
        ),
        (
            "anygit",
            "//sub",
            header(Response::status(204), &format!("git::file://{}", repository.dir.display())),
            "git",
        ),
    ];
    let mut main = String::new();
    for (name, subdir, reply, _) in &replies {
        context.remote.publish_module(&format!("reply/{name}/null"), "1.0.0", "");
        context
            .remote
            .serve(&format!("/v1/modules/reply/{name}/null/1.0.0/download"), reply.clone());
        main += &call_and_show(
            name,
            &format!("{}/reply/{name}/null{subdir}", context.remote.secure_host()),
            "",
        );
    }
    write_app(context, &main);
    let outcome = plan(context);
    for (name, _, _, text) in &replies {
        outcome.passes().says(&format!("{name} = \"{text}\""));
    }
    // The packages' repositories use what the resolution has just discovered.
    let discoveries = context.requests().iter().filter(|path| path.contains(".well-known")).count();
    assert_eq!(discoveries, 1);
    assert!(!context.facts().to_string().contains(&*context.home.path().to_string_lossy()));
}

fn archives_are_installed_as_init_would(context: &CliContext) {
    let repository = GitRepository::new(context, "acme/tarred");
    repository.commit(&[("main.tf", &text_output("tar")), ("run.sh", "")]);
    let tar = context
        .command("git", "archive --format=tar.gz --prefix=tarred-1.0/ HEAD")
        .current_dir(&repository.dir)
        .output()
        .unwrap();
    context.remote.serve("/archives/a.tar.gz", Response::bytes(tar.stdout));
    let zip = serve_zip(
        context,
        "a.zip",
        &[("main.tf", &text_output("zip")), ("sub/main.tf", &text_output("sub"))],
    );
    let unnamed = serve_zip(context, "download", &[("main.tf", &text_output("unnamed"))]);
    let tar = zip.replace("a.zip", "a.tar.gz");
    let sources = [
        ("zip", zip.clone()),
        ("sub", format!("{zip}//sub")),
        ("unnamed", format!("{unnamed}?archive=zip&id=7")),
        ("tar", format!("{tar}//*")),
    ];
    write_app(
        context,
        &sources.iter().map(|(name, source)| call_and_show(name, source, "")).collect::<String>(),
    );
    let outcome = plan(context);
    for (name, _) in &sources {
        outcome.passes().says(&format!("{name} = \"{name}\""));
    }
    assert!(
        context.facts()["packages"][&zip]["integrity"].as_str().unwrap().starts_with("sha256-")
    );
    assert_same_as_native(context);
}

#[test]
fn a_package_called_fifty_times_is_looked_up_and_downloaded_once() {
    let context = &CliContext::new("terraform");
    publish(context, "fifty/label/null", "1.0.0", &text_output("only one of me"));
    write_app(
        context,
        &(0..50)
            .map(|n| {
                call_and_show(
                    &format!("m{n}"),
                    "fifty/label/null",
                    &format!("version = \"< {}\"", 2 + n % 5),
                )
            })
            .collect::<String>(),
    );
    resolve(context, &resolve_request(context));
    let requests = context.requests();
    let count = |part: &str| requests.iter().filter(|path| path.contains(part)).count();
    assert_eq!((count("/versions"), count("/archives/")), (1, 1), "{requests:?}");
    plan(context).passes().says("m49 = \"only one of me\"");
}
