//! Registries, archives and external modules.

use super::{
    assert_same_as_native, call, pins, publish, repository::Repository, saying, scanned, serve_zip,
    shown,
};
use crate::context::BazelContext;
use serde_json::json;
use support::files_below;
use testkit::Response;

with_both_engines!(
    registry_modules_are_followed_to_any_depth_as_init_would,
    every_download_reply_and_kind_of_location_works,
    archives_are_installed_as_init_would,
    a_token_goes_to_its_hosts_api_and_nowhere_else,
    an_external_module_supplies_what_cannot_be_fetched_and_beats_the_hub,
);

fn registry_modules_are_followed_to_any_depth_as_init_would(context: &BazelContext) {
    let inner = call("leaf", "deep/leaf/null", "version = \"~> 1.0\"")
        + &saying("${module.leaf.text}, ${file(\"${path.module}/../../templates/x.tpl\")}");
    let package = [
        ("main.tf", saying("unused top")),
        ("modules/sub/main.tf", call("inner", "../inner", "") + &saying("${module.inner.text}")),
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
        publish(context, "deep/leaf/null", version, &saying(&format!("leaf {version}")));
    }
    publish(context, "deep/helper/null", "1.0.0", "");
    let main = [
        shown("a", "Deep/Top/null//modules/sub", ""),
        shown("b", "$HOST/deep/leaf/null", "version = \"2.0.0\""),
        shown("c", "./child", ""),
    ];
    scanned(context, &main.concat());
    context.write(
        "app/child/main.tf",
        &(call("old", "deep/leaf/null", "version = \"1.0.0\"") + &saying("${module.old.text}")),
    );
    context.write(
        "app/tests/a.tftest.hcl",
        "run \"r\" {\n  module {\n    source = \"deep/helper/null\"\n  }\n}\n",
    );
    context.build("//app:run");

    context.requests();
    context
        .run("plan")
        .passes()
        .says("a = \"leaf 1.2.0, template\"")
        .says("b = \"leaf 2.0.0\"")
        .says("c = \"leaf 1.0.0\"");
    context.run("test").passes();
    assert_eq!(context.requests(), [""; 0]);
    assert_same_as_native(context, "");
}

fn every_download_reply_and_kind_of_location_works(context: &BazelContext) {
    let zip = |name: &str| {
        serve_zip(
            context,
            &format!("{name}.zip"),
            &[("main.tf", &saying(name)), ("in/side/main.tf", &saying("inside"))],
        )
    };
    let repository = Repository::new(context, "acme/located");
    repository.commit(&[("sub/main.tf", &saying("git"))]);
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
        main += &shown(
            name,
            &format!("{}/reply/{name}/null{subdir}", context.remote.secure_host()),
            "",
        );
    }
    scanned(context, &main);
    let outcome = context.bazel("run //app:run -- plan");
    for (name, _, _, text) in replies {
        outcome.passes().says(&format!("{name} = \"{text}\""));
    }
    assert_eq!(
        context.requests().iter().filter(|path| path.contains(".well-known")).count(),
        2,
        "once to resolve, and once to find git again"
    );
    assert!(!context.read("MODULE.bazel.lock").contains(&*context.home.path().to_string_lossy()));
}

fn archives_are_installed_as_init_would(context: &BazelContext) {
    let repository = Repository::new(context, "acme/tarred");
    repository.commit(&[("main.tf", &saying("tar")), ("run.sh", "")]);
    let tar = context
        .command("git", "archive --format=tar.gz --prefix=tarred-1.0/ HEAD")
        .current_dir(&repository.dir)
        .output()
        .unwrap();
    context.remote.serve("/archives/a.tar.gz", Response::bytes(tar.stdout));
    let zip = serve_zip(
        context,
        "a.zip",
        &[("main.tf", &saying("zip")), ("sub/main.tf", &saying("sub"))],
    );
    let unnamed = serve_zip(context, "download", &[("main.tf", &saying("unnamed"))]);
    let tar = zip.replace("a.zip", "a.tar.gz");
    let sources = [
        ("zip", zip.clone()),
        ("sub", format!("{zip}//sub")),
        ("unnamed", format!("{unnamed}?archive=zip&id=7")),
        ("tar", format!("{tar}//*")),
    ];
    scanned(
        context,
        &sources.iter().map(|(name, source)| shown(name, source, "")).collect::<String>(),
    );
    let outcome = context.bazel("run //app:run -- plan");
    for (name, _) in &sources {
        outcome.passes().says(&format!("{name} = \"{name}\""));
    }
    assert!(pins(context)["packages"][&zip]["integrity"].as_str().unwrap().starts_with("sha256-"));
    assert_same_as_native(context, "");
}

#[test]
fn a_package_called_fifty_times_is_fetched_once_and_stored_once() {
    let context = BazelContext::new("terraform");
    publish(&context, "fifty/label/null", "1.0.0", &saying("only one of me"));
    scanned(
        &context,
        &(0..50)
            .map(|n| {
                shown(
                    &format!("m{n}"),
                    "fifty/label/null",
                    &format!("version = \"< {}\"", 2 + n % 5),
                )
            })
            .collect::<String>(),
    );
    context.hub("second", "root = '//app:main.tf'");
    context.build("@second");
    context.bazel("run //app:run -- plan").passes().says("m49 = \"only one of me\"");
    let mut requests = context.requests();
    requests.dedup();
    assert_eq!(
        requests.iter().filter(|path| path.starts_with("/archives")).count(),
        1,
        "{requests:?}"
    );
    assert_eq!(
        requests.iter().filter(|path| path.ends_with("/versions")).count(),
        1,
        "{requests:?}"
    );

    let home = &context.server().home;
    let holds_it = |name: &String| {
        name.ends_with("package.zip")
            && String::from_utf8_lossy(&fs_err::read(home.join(name)).unwrap())
                .contains("only one of me")
    };
    assert_eq!(files_below(home).into_iter().filter(holds_it).count(), 1);
}

fn a_token_goes_to_its_hosts_api_and_nowhere_else(context: &BazelContext) {
    let host = context.remote.secure_host();
    let signed =
        serve_zip(context, "private.zip", &[("main.tf", &saying(&format!("private {host}")))])
            + "?signature=planted-signature";
    context.remote.publish_module("acme/private/null", "1.0.0", &signed);
    context.remote.intercept(|request| {
        let is_authorised = request
            .headers
            .get("authorization")
            .is_some_and(|value| value == "Bearer planted-token");
        (request.path.starts_with("/v1/") && !is_authorised).then(|| Response::status(401))
    });
    scanned(context, &shown("m", &format!("{host}/acme/private/null"), ""));
    context
        .bazel("build //app:run")
        .fails()
        .says("app/main.tf:2: cannot resolve")
        .says(&format!("401 Unauthorized fix: the token for {host} is missing"));

    context
        .remote
        .configure_cli(&format!("credentials \"{host}\" {{\n  token = \"planted-token\"\n}}\n"))
        .unwrap();
    context.remote.take_requests();
    context.bazel("run //app:run -- plan").passes().says("m = \"private").never_says("planted");
    for request in
        context.remote.take_requests().iter().filter(|request| !request.path.contains("releases"))
    {
        assert_eq!(
            request.headers.contains_key("authorization"),
            !request.path.starts_with("/archives"),
            "{request:?}"
        );
    }
    assert!(!context.read("MODULE.bazel.lock").contains("planted"));

    context.remote.configure_cli("").unwrap();
    context.write("app/main.tf", &shown("m", "acme/private/null", ""));
    let variable = context.expand("TF_TOKEN_$HOST").replace('.', "_");
    context.bazel(&format!("{variable}=planted-token build //app:run")).passes();
}

fn an_external_module_supplies_what_cannot_be_fetched_and_beats_the_hub(context: &BazelContext) {
    publish(context, "acme/beaten/null", "1.0.0", &saying("hub"));
    let bucket = "s3::https://s3.test/modules/vpc.zip";
    scanned(
        context,
        &(shown("a", bucket, "") + &shown("b", "acme/beaten/null", "version = \">= 1.0\"")),
    );
    context.bazel("build //app:run")
        .fails()
        .says(&format!("error: app/main.tf:2: cannot fetch \"{bucket}\": s3:: sources cannot be fetched by these rules"))
        .says(&context.expand(&format!("$E_external_module( name = \"module\", srcs = glob([\"**\"]), source = \"{bucket}\",")));

    context.write("vendor/vpc/README", "external");
    context.write(
        "vendor/vpc/modules/a/main.tf",
        &(call("b", "../b", "") + &saying("${module.b.text}")),
    );
    context
        .write("vendor/vpc/modules/b/main.tf", &saying("${file(\"${path.module}/../../README\")}"));
    context.write("vendor/beaten/main.tf", &saying("by hand"));
    context.package(
        "vendor",
        &format!(
            "$E_external_module(name = 'vpc', source = '{bucket}', srcs = glob(['vpc/**']), subdir = 'modules/a')
             $E_external_module(name = 'beaten', source = 'acme/beaten/null', srcs = glob(['beaten/**']), version = '1.0.1')"
        ),
    );
    context.edit("app/BUILD.bazel", "'@deps'", "'@deps', '//vendor:vpc', '//vendor:beaten'");
    context
        .bazel("run //app:run -- plan")
        .passes()
        .says("a = \"external\"")
        .says("b = \"by hand\"");

    // The hub would try, and fail, to fetch a source of a kind that it knows.
    for name in ["app/main.tf", "vendor/BUILD.bazel"] {
        context.edit(name, bucket, "https://private.test/vpc.zip");
    }
    context.bazel("build //app:run").fails().says("list its source in the deps tag's external");
    context.edit("MODULE.bazel", "roots =", "external = ['https://private.test/vpc.zip'], roots =");
    context.bazel("run //app:run -- plan").passes().says("a = \"external\"");

    context.edit("vendor/BUILD.bazel", "1.0.1", "0.9.0");
    context
        .bazel("build //app:run")
        .fails()
        .says("asks for version \">= 1.0\", but //vendor:beaten has version \"0.9.0\"");
}
