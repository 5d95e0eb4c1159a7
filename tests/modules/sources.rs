//! Registries, archives and external modules.

use super::{
    assert_same_as_native, call, pins, publish, repository::Repository, saying, scanned, serve_zip,
    shown,
};
use crate::bed::{Bed, files_below};
use serde_json::json;
use testkit::Response;

with_both_engines!(
    registry_modules_are_followed_to_any_depth_as_init_would,
    every_download_reply_and_kind_of_location_works,
    archives_are_installed_as_init_would,
    a_token_goes_to_its_hosts_api_and_nowhere_else,
    an_external_module_supplies_what_cannot_be_fetched_and_beats_the_hub,
);

fn registry_modules_are_followed_to_any_depth_as_init_would(bed: &Bed) {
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
    bed.remote.publish_module("Deep/Top/null", "v1.1.0", &serve_zip(bed, "top.zip", &files));
    for version in ["1.0.0", "1.2.0", "2.0.0"] {
        publish(bed, "deep/leaf/null", version, &saying(&format!("leaf {version}")));
    }
    publish(bed, "deep/helper/null", "1.0.0", "");
    let main = [
        shown("a", "Deep/Top/null//modules/sub", ""),
        shown("b", "$HOST/deep/leaf/null", "version = \"2.0.0\""),
        shown("c", "./child", ""),
    ];
    scanned(bed, &main.concat());
    bed.write(
        "app/child/main.tf",
        &(call("old", "deep/leaf/null", "version = \"1.0.0\"") + &saying("${module.old.text}")),
    );
    bed.write(
        "app/tests/a.tftest.hcl",
        "run \"r\" {\n  module {\n    source = \"deep/helper/null\"\n  }\n}\n",
    );
    bed.build("//app:run");

    bed.requests();
    bed.run("plan")
        .passes()
        .says("a = \"leaf 1.2.0, template\"")
        .says("b = \"leaf 2.0.0\"")
        .says("c = \"leaf 1.0.0\"");
    bed.run("test").passes();
    assert_eq!(bed.requests(), [""; 0]);
    assert_same_as_native(bed, "");
}

fn every_download_reply_and_kind_of_location_works(bed: &Bed) {
    let zip = |name: &str| {
        serve_zip(
            bed,
            &format!("{name}.zip"),
            &[("main.tf", &saying(name)), ("in/side/main.tf", &saying("inside"))],
        )
    };
    let repository = Repository::new(bed, "acme/located");
    repository.commit(&[("sub/main.tf", &saying("git"))]);
    repository.git("tag v1");
    repository.serve_archives(&["v1"]);
    let header = |response: Response, location: &str| response.header("X-Terraform-Get", location);
    let preferred = if bed.engine == "tofu" { "body" } else { "header" };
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
        bed.remote.publish_module(&format!("reply/{name}/null"), "1.0.0", "");
        bed.remote.serve(&format!("/v1/modules/reply/{name}/null/1.0.0/download"), reply.clone());
        main +=
            &shown(name, &format!("{}/reply/{name}/null{subdir}", bed.remote.secure_host()), "");
    }
    scanned(bed, &main);
    let outcome = bed.bazel("run //app:run -- plan");
    for (name, _, _, text) in replies {
        outcome.passes().says(&format!("{name} = \"{text}\""));
    }
    assert_eq!(
        bed.requests().iter().filter(|path| path.contains(".well-known")).count(),
        2,
        "once to resolve, and once to find git again"
    );
    assert!(!bed.read("MODULE.bazel.lock").contains(&*bed.home.path().to_string_lossy()));
}

fn archives_are_installed_as_init_would(bed: &Bed) {
    let repository = Repository::new(bed, "acme/tarred");
    repository.commit(&[("main.tf", &saying("tar")), ("run.sh", "")]);
    let tar = bed
        .command("git", "archive --format=tar.gz --prefix=tarred-1.0/ HEAD")
        .current_dir(&repository.dir)
        .output()
        .unwrap();
    bed.remote.serve("/archives/a.tar.gz", Response::bytes(tar.stdout));
    let zip =
        serve_zip(bed, "a.zip", &[("main.tf", &saying("zip")), ("sub/main.tf", &saying("sub"))]);
    let unnamed = serve_zip(bed, "download", &[("main.tf", &saying("unnamed"))]);
    let tar = zip.replace("a.zip", "a.tar.gz");
    let sources = [
        ("zip", zip.clone()),
        ("sub", format!("{zip}//sub")),
        ("unnamed", format!("{unnamed}?archive=zip&id=7")),
        ("tar", format!("{tar}//*")),
    ];
    scanned(bed, &sources.iter().map(|(name, source)| shown(name, source, "")).collect::<String>());
    let outcome = bed.bazel("run //app:run -- plan");
    for (name, _) in &sources {
        outcome.passes().says(&format!("{name} = \"{name}\""));
    }
    assert!(pins(bed)["packages"][&zip]["integrity"].as_str().unwrap().starts_with("sha256-"));
    assert_same_as_native(bed, "");
}

#[test]
fn a_package_called_fifty_times_is_fetched_once_and_stored_once() {
    let bed = Bed::new("terraform");
    publish(&bed, "fifty/label/null", "1.0.0", &saying("only one of me"));
    scanned(
        &bed,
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
    bed.hub("second", "root = '//app:main.tf'");
    bed.build("@second");
    bed.bazel("run //app:run -- plan").passes().says("m49 = \"only one of me\"");
    let mut requests = bed.requests();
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

    let home = &bed.server().home;
    let holds_it = |name: &String| {
        name.ends_with("package.zip")
            && String::from_utf8_lossy(&fs_err::read(home.join(name)).unwrap())
                .contains("only one of me")
    };
    assert_eq!(files_below(home).into_iter().filter(holds_it).count(), 1);
}

fn a_token_goes_to_its_hosts_api_and_nowhere_else(bed: &Bed) {
    let host = bed.remote.secure_host();
    let signed = serve_zip(bed, "private.zip", &[("main.tf", &saying(&format!("private {host}")))])
        + "?signature=planted-signature";
    bed.remote.publish_module("acme/private/null", "1.0.0", &signed);
    bed.remote.intercept(|request| {
        let is_authorised = request
            .headers
            .get("authorization")
            .is_some_and(|value| value == "Bearer planted-token");
        (request.path.starts_with("/v1/") && !is_authorised).then(|| Response::status(401))
    });
    scanned(bed, &shown("m", &format!("{host}/acme/private/null"), ""));
    bed.bazel("build //app:run")
        .fails()
        .says("app/main.tf:2: cannot resolve")
        .says(&format!("401 Unauthorized fix: the token for {host} is missing"));

    bed.remote
        .configure_cli(&format!("credentials \"{host}\" {{\n  token = \"planted-token\"\n}}\n"))
        .unwrap();
    bed.remote.take_requests();
    bed.bazel("run //app:run -- plan").passes().says("m = \"private").never_says("planted");
    for request in
        bed.remote.take_requests().iter().filter(|request| !request.path.contains("releases"))
    {
        assert_eq!(
            request.headers.contains_key("authorization"),
            !request.path.starts_with("/archives"),
            "{request:?}"
        );
    }
    assert!(!bed.read("MODULE.bazel.lock").contains("planted"));

    bed.remote.configure_cli("").unwrap();
    bed.write("app/main.tf", &shown("m", "acme/private/null", ""));
    let variable = bed.expand("TF_TOKEN_$HOST").replace('.', "_");
    bed.bazel(&format!("{variable}=planted-token build //app:run")).passes();
}

fn an_external_module_supplies_what_cannot_be_fetched_and_beats_the_hub(bed: &Bed) {
    publish(bed, "acme/beaten/null", "1.0.0", &saying("hub"));
    let bucket = "s3::https://s3.test/modules/vpc.zip";
    scanned(
        bed,
        &(shown("a", bucket, "") + &shown("b", "acme/beaten/null", "version = \">= 1.0\"")),
    );
    bed.bazel("build //app:run")
        .fails()
        .says(&format!("error: app/main.tf:2: cannot fetch \"{bucket}\": s3:: sources cannot be fetched by these rules"))
        .says(&bed.expand(&format!("$E_external_module( name = \"module\", srcs = glob([\"**\"]), source = \"{bucket}\",")));

    bed.write("vendor/vpc/README", "external");
    bed.write(
        "vendor/vpc/modules/a/main.tf",
        &(call("b", "../b", "") + &saying("${module.b.text}")),
    );
    bed.write("vendor/vpc/modules/b/main.tf", &saying("${file(\"${path.module}/../../README\")}"));
    bed.write("vendor/beaten/main.tf", &saying("by hand"));
    bed.package(
        "vendor",
        &format!(
            "$E_external_module(name = 'vpc', source = '{bucket}', srcs = glob(['vpc/**']), subdir = 'modules/a')
             $E_external_module(name = 'beaten', source = 'acme/beaten/null', srcs = glob(['beaten/**']), version = '1.0.1')"
        ),
    );
    bed.edit("app/BUILD.bazel", "'@deps'", "'@deps', '//vendor:vpc', '//vendor:beaten'");
    bed.bazel("run //app:run -- plan").passes().says("a = \"external\"").says("b = \"by hand\"");

    // The hub would try, and fail, to fetch a source of a kind that it knows.
    for name in ["app/main.tf", "vendor/BUILD.bazel"] {
        bed.edit(name, bucket, "https://private.test/vpc.zip");
    }
    bed.bazel("build //app:run").fails().says("list its source in the deps tag's external");
    bed.edit("MODULE.bazel", "roots =", "external = ['https://private.test/vpc.zip'], roots =");
    bed.bazel("run //app:run -- plan").passes().says("a = \"external\"");

    bed.edit("vendor/BUILD.bazel", "1.0.1", "0.9.0");
    bed.bazel("build //app:run")
        .fails()
        .says("asks for version \">= 1.0\", but //vendor:beaten has version \"0.9.0\"");
}
