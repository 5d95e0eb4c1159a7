//! Every form of an HTTP source, beside the engine's own `init`.

use super::{native::assert_same_as_native, plan, resolve, resolve_request, write_app};
use sha2::Digest;
use std::io::Write;
use support::{
    GitRepository,
    fixture::CliContext,
    remote_modules::{call, call_and_show, serve_zip, text_output},
};
use testkit::{Response, archive};

with_both_engines!(
    every_format_is_unpacked_as_init_would,
    every_kind_of_checksum_is_checked,
    a_url_that_names_another_source_is_followed_as_init_would,
    what_the_engine_refuses_is_refused,
);

fn serve(context: &CliContext, name: &str, response: Response) -> String {
    context.remote.serve(&format!("/archives/{name}"), response);
    format!("https://{}/archives/{name}", context.remote.secure_host())
}

fn write_calls(context: &CliContext, sources: &[String]) {
    let calls = sources.iter().zip(0..).map(|(source, n)| call(&format!("m{n}"), source, ""));
    write_app(context, &calls.collect::<String>());
}

/// It has one directory at its top, a script, a link of each kind, and a name that starts with `/`.
fn tar() -> Vec<u8> {
    let mut tar = tar::Builder::new(Vec::new());
    let mut add = |name: &str, kind, mode, content: &str, target: Option<&str>| {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_entry_type(kind);
        header.set_mode(mode);
        header.set_size(content.len() as u64);
        target.iter().for_each(|target| header.set_link_name(target).unwrap());
        header.set_cksum();
        tar.append(&header, content.as_bytes()).unwrap();
    };
    add("vpc-1.0/main.tf", tar::EntryType::Regular, 0o644, &text_output("tar"), None);
    add("./vpc-1.0/run.sh", tar::EntryType::Regular, 0o755, "true", None);
    add("/vpc-1.0/absolute", tar::EntryType::Regular, 0o644, "here", None);
    add("vpc-1.0/soft.tf", tar::EntryType::Symlink, 0o777, "", Some("main.tf"));
    add("vpc-1.0/hard.tf", tar::EntryType::Link, 0o644, "", Some("vpc-1.0/main.tf"));
    add("docs/README", tar::EntryType::Regular, 0o644, "", None);
    tar.into_inner().unwrap()
}

fn every_format_is_unpacked_as_init_would(context: &CliContext) {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    let mut bzip2 = bzip2::write::BzEncoder::new(Vec::new(), Default::default());
    let mut xz =
        lzma_rust2::XzWriter::new(Vec::new(), lzma_rust2::XzOptions::with_preset(0)).unwrap();
    for writer in [&mut gzip as &mut dyn Write, &mut bzip2, &mut xz] {
        writer.write_all(&tar()).unwrap();
    }
    let (gzip, bzip2, xz) = (gzip.finish().unwrap(), bzip2.finish().unwrap(), xz.finish().unwrap());
    let mut formats = vec![
        ("tar.gz", &gzip),
        ("tgz", &gzip),
        ("tar.bz2", &bzip2),
        ("tar.tbz2", &bzip2),
        ("tar.xz", &xz),
        ("txz", &xz),
    ];
    if context.engine == "terraform" {
        formats.push(("tbz2", &bzip2));
    }
    let mut sources = Vec::new();
    for (format, bytes) in formats {
        let response = Response::bytes(bytes.clone());
        sources.push(serve(context, &format!("m.{format}"), response.clone()) + "//vpc-*");
        sources.push(format!(
            "{}//vpc-1.0?archive={format}",
            serve(context, &format.replace('.', "-"), response)
        ));
    }
    serve_zip(context, "plain.zip", &[("main.tf", "")]);
    sources.push("$URL/archives/plain.zip".to_owned());
    sources.push(format!("https::{}", serve_zip(context, "forced.zip", &[("main.tf", "")])));
    let located = serve(context, "located.tar.xz", Response::bytes(xz)) + "//vpc-1.0";
    context.remote.publish_module("acme/xz/null", "1.0.0", &located);
    sources.push("acme/xz/null".to_owned());
    write_calls(context, &sources);
    assert_same_as_native(context);
}

fn every_kind_of_checksum_is_checked(context: &CliContext) {
    let zip = archive::zip(&[("main.tf", b"")]).unwrap();
    let url = serve(context, "sums/m.zip", Response::bytes(zip.clone()));
    let (md5, sha1) = (hex::encode(md5::Md5::digest(&zip)), hex::encode(sha1::Sha1::digest(&zip)));
    let (sha256, sha512) = (archive::sha256(&zip), hex::encode(sha2::Sha512::digest(&zip)));
    let list =
        |name: &str, text: String| format!("file:{}", serve(context, name, Response::bytes(text)));
    let other = "0".repeat(64);
    let right = [
        format!("md5:{md5}"),
        format!("SHA1:{}", sha1.to_uppercase()),
        format!("sha256:{sha256}"),
        sha512,
        list("sums/GNU", format!("{other}  other.zip\r\n{sha256} *m.zip\r\n")),
        list("sums/BSD", format!("MD5 (m.zip) = {md5}\n")),
    ];
    write_calls(context, &right.map(|checksum| format!("{url}?checksum={checksum}")));
    assert_same_as_native(context);

    for wrong in [format!("md5:{}", &other[..32]), other.clone(), list("sums/bad", other.clone())] {
        write_calls(context, &[format!("{url}?checksum={wrong}")]);
        context.failed_build("//app:run").says("the archive does not match its checksum");
        context.native("app", "get").fails().says("Checksums did not match");
    }
}

fn pointing_to(source: &str) -> Response {
    Response::status(204).header("X-Terraform-Get", source)
}

fn a_url_that_names_another_source_is_followed_as_init_would(context: &CliContext) {
    let files = [("main.tf", ""), ("top/main.tf", "# top"), ("top/in/main.tf", "# in")];
    let zip = serve_zip(context, "target.zip", &files);
    let repository = GitRepository::new(context, "acme/vanity");
    repository.commit(&files);
    let page = format!(
        "<!doctype html><HEAD><meta charset=utf-8>\n<meta content='{zip}?a=1&amp;b=2' name=\"terraform-get\">"
    );
    let first = serve(context, "first", pointing_to(&format!("{zip}//top")));
    context.remote.publish_module(
        "acme/vanity/null",
        "1.0.0",
        &serve(context, "located", pointing_to(&zip)),
    );
    let private = serve(context, "private", pointing_to(&zip));
    let host = context.remote.secure_host();
    context.remote.intercept(|request| {
        let is_asked_well = request.query.contains("terraform-get=1")
            && request
                .headers
                .get("authorization")
                .is_some_and(|login| login == "Basic bWU6cGFzcw==");
        (request.path.ends_with("/private") && !is_asked_well).then(|| Response::status(401))
    });
    let netrc = format!("machine {host} login me password pass\n");
    fs_err::write(context.home.path().join(".netrc"), netrc).unwrap();
    write_calls(
        context,
        &[
            serve(context, "header", pointing_to(&zip)) + "//top",
            serve(context, "page", Response::bytes(page)),
            serve(
                context,
                "git",
                pointing_to("git::https://github.com/acme/vanity.git//top?ref=main"),
            ),
            format!("{first}//in"),
            serve(context, "second", pointing_to(&format!("{first}//in"))),
            serve(context, "no.zip", pointing_to(&zip)) + "?archive=false",
            "acme/vanity/null".to_owned(),
            private,
        ],
    );
    assert_same_as_native(context);
}

fn what_the_engine_refuses_is_refused(context: &CliContext) {
    let circle = format!("https://{}/archives/circle", context.remote.secure_host());
    let mut said = String::new();
    for source in [
        serve(context, "circle", pointing_to(&circle)),
        serve(context, "silent", Response::bytes("<html><body>Please log in")),
        serve(context, "login.zip", Response::bytes("<html><body>Please log in")),
        serve(context, "main.tf.gz", Response::bytes("")),
        "$URL/archives/absent".to_owned(),
    ] {
        write_calls(context, &[source]);
        said += &context.failed_build("//app:run").stderr;
        context.native("app", "get").fails();
    }
    snapshot!(context, said, @r#"
    error: app/main.tf:2: cannot fetch "https://127.0.0.1:[PORT]/archives/circle": X-Terraform-Get leads through more than 10 addresses
      fix: tell those who run the server.
           If an external module supplies it, list its source in the hub's external
    error: app/main.tf:2: cannot fetch "https://127.0.0.1:[PORT]/archives/silent": https://127.0.0.1:[PORT]/archives/silent is no archive by its name, and its reply names no other source
      fix: for an archive, add archive=zip or another format to the query. For git, start with git::.
           If an external module supplies it, list its source in the hub's external
    error: app/main.tf:2: cannot fetch "https://127.0.0.1:[PORT]/archives/login.zip": the package cannot be used: it is neither a zip nor a tar archive
      fix: check that the source names the module's archive or repository, and nothing larger.
           If an external module supplies it, list its source in the hub's external
    error: app/main.tf:2: "https://127.0.0.1:[PORT]/archives/main.tf.gz" is not a module source: it names one compressed file, and a module needs a zip or a tar archive
      fix: correct the source of module "m0"
    error: app/main.tf:2: cannot fetch "[URL]/archives/absent": GET [URL]/archives/absent failed: 404 Not Found
      fix: correct the source. If it is private, give the host's login in ~/.netrc.
           If an external module supplies it, list its source in the hub's external
    "#);
}

#[test]
fn a_redirect_is_pinned_until_an_upgrade() {
    let context = &CliContext::new("terraform");
    let point_to = |version: &str| {
        let zip =
            serve_zip(context, &format!("{version}.zip"), &[("main.tf", &text_output(version))]);
        serve(context, "latest", pointing_to(&zip))
    };
    write_app(context, &call_and_show("m", &point_to("v1"), ""));
    context.build("//app:run");
    point_to("v2");
    plan(context).passes().says("m = \"v1\"");
    let mut upgrade = resolve_request(context);
    upgrade["upgrade"] = true.into();
    resolve(context, &upgrade);
    plan(context).passes().says("m = \"v2\"");
}
