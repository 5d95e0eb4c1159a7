//! Git sources, through the host's git and through GitHub's archives.

use super::{
    failures_of, native::assert_same_as_native, plan, resolve, resolve_request, write_app,
    write_roots,
};
use support::{
    GitRepository,
    fixture::CliContext,
    remote_modules::{call_and_show, text_output},
};
use testkit::Response;

#[test]
fn every_transport_and_kind_of_ref_gives_what_terraform_init_would() {
    every_transport_and_kind_of_ref(&mut CliContext::new("terraform"));
}

#[test]
#[ignore = "slow"]
fn every_transport_and_kind_of_ref_gives_what_tofu_init_would() {
    every_transport_and_kind_of_ref(&mut CliContext::new("tofu"));
}

#[test]
fn terraform_needs_no_git_for_github_unless_the_repository_is_private() {
    github_without_git(&mut CliContext::new("terraform"));
}

#[test]
fn tofu_needs_no_git_for_github_unless_the_repository_is_private() {
    github_without_git(&mut CliContext::new("tofu"));
}

/// Makes a history, and gives pairs of a ref and the text that the module has there.
fn history(repository: &GitRepository) -> Vec<(String, &'static str)> {
    let commit = |text| {
        repository.commit(&[
            ("sub/main.tf", &text_output(text)),
            ("run.sh", ""),
            ("BUILD", ""),
            (".hidden", ""),
            ("common.tf", ""),
        ])
    };
    let first = commit("first");
    std::os::unix::fs::symlink("../common.tf", repository.dir.join("sub/linked.tf")).unwrap();
    commit("tagged");
    repository.git("tag --annotate --message release v1.0");
    repository.git("checkout -b feature/x");
    commit("feature");
    repository.git("checkout main");
    commit("head");

    let refs = [
        (&first[..], "first"),
        (&first[..8], "first"),
        ("v1.0", "tagged"),
        ("tags/v1.0", "tagged"),
        ("feature/x", "feature"),
        ("", "head"),
    ];
    refs.map(|(reference, text)| (reference.to_owned(), text)).into()
}

fn at(address: &str, reference: &str) -> String {
    if reference.is_empty() {
        format!("{address}//sub")
    } else {
        format!("{address}//sub?ref={reference}")
    }
}

fn assert_plan_shows(context: &CliContext, sources: &[(String, &str)]) {
    write_app(
        context,
        &sources
            .iter()
            .zip(0..)
            .map(|((source, _), n)| call_and_show(&format!("m{n}"), source, ""))
            .collect::<String>(),
    );
    let outcome = plan(context);
    for ((_, text), n) in sources.iter().zip(0..) {
        outcome.passes().says(&format!("m{n} = \"{text}\""));
    }
}

fn every_transport_and_kind_of_ref(context: &mut CliContext) {
    let repository = GitRepository::new(context, "acme/any");
    let dir = repository.dir.display();
    let mut sources: Vec<_> = history(&repository)
        .into_iter()
        .map(|(reference, text)| (at(&format!("git::file://{dir}"), &reference), text))
        .collect();

    let described = repository.git("describe feature/x");
    sources.push((at(&format!("git::file://{dir}"), described.trim()), "feature"));

    // The remote side of SSH is the command that git asks for, run here.
    context.write_script("ssh", "for last; do :; done\ncd /\nexec sh -c \"$last\"");
    sources.push((at(&format!("git::ssh://git@git.test{dir}"), "v1.0&depth=1"), "tagged"));
    sources.push((at(&format!("git@git.test:{}", &dir.to_string()[1..]), "feature/x"), "feature"));
    // Git's plain-file protocol, which also cannot hand out a single commit.
    repository.git("update-server-info");
    let git_dir = repository.dir.join(".git");
    context.remote.intercept(move |request| {
        Some(Response::file(
            Some(git_dir.join(request.path.strip_prefix("/any.git/")?))
                .filter(|file| file.is_file())?,
        ))
    });
    sources.push((
        at(&format!("git::https://{}/any.git", context.remote.secure_host()), "main"),
        "head",
    ));

    context.export("GIT_SSH_COMMAND", context.path("ssh").to_str().unwrap());
    context.export("GIT_SSH_VARIANT", "ssh");
    assert_plan_shows(context, &sources);
    assert_same_as_native(context);
}

fn github_without_git(context: &mut CliContext) {
    let public = GitRepository::new(context, "acme/public");
    let history = history(&public);
    public.serve_archives(&[&history[1].0, "v1.0", "refs/tags/v1.0", "feature/x", "HEAD", "main"]);
    let mut sources: Vec<_> = history
        .iter()
        .map(|(reference, text)| (at("github.com/acme/public", reference), *text))
        .collect();
    // A ref of its own, because natively a second call of one package loses its dotfiles.
    sources.push((at("git::https://github.com/acme/public.git", "main"), "head"));

    let tagged = public.git("rev-parse v1.0^{commit}");
    GitRepository::new(context, "acme/private").commit(&[("main.tf", &text_output("private"))]);

    // While this script exists, it hides the real git.
    let hide_git = |context: &CliContext| {
        context.write_script("no-git/git", "echo git was called >&2; exit 1");
    };
    let path = format!("{}:{}", context.path("no-git").display(), std::env::var("PATH").unwrap());
    context.export("PATH", &path);
    hide_git(context);
    assert_plan_shows(context, &sources);
    let package = "git::https://github.com/acme/public.git?ref=v1.0";
    assert_eq!(context.facts()["packages"][package]["commit"], tagged);
    context.remove("no-git");
    assert_same_as_native(context);

    write_app(context, &call_and_show("m", "github.com/acme/private", ""));
    hide_git(context);
    context.failed_build("//app:run").says("git was called");
    context.remove("no-git");
    plan(context).passes().says("m = \"private\"");
}

#[test]
fn submodules_come_along() {
    let context = &CliContext::new("terraform");
    GitRepository::new(context, "acme/inner").commit(&[("main.tf", &text_output("submodule"))]);
    let outer = GitRepository::new(context, "acme/outer");
    outer.git("submodule add https://github.com/acme/inner.git sub");
    outer.commit(&[]);
    outer.serve_archives(&["HEAD"]);
    assert_plan_shows(context, &[(at("github.com/acme/outer", ""), "submodule")]);
}

#[test]
fn a_bad_ref_is_an_error_and_never_an_option() {
    let context = &CliContext::new("terraform");
    let repository = GitRepository::new(context, "acme/strict");
    repository.commit(&[("main.tf", "")]);
    let (remote, marker) =
        (format!("git::file://{}", repository.dir.display()), context.path("marker"));
    write_app(
        context,
        &(call_and_show(
            "a",
            &format!("{remote}?ref=--upload-pack=touch%20{}", marker.display()),
            "",
        ) + &call_and_show("b", &format!("{remote}?ref=v9"), "")),
    );
    snapshot!(context, context.failed_build("//app:run"), @r#"
    exit code: 1
    --- stderr
    error: app/main.tf:2: "git::file://[HOME]/git/acme/strict.git?ref=--upload-pack=touch%20[WORKSPACE]/marker" is not a module source: "--upload-pack=touch [WORKSPACE]/marker" is not the name of a tag, branch or commit
      fix: correct the source of module "a"
    error: app/main.tf:9: cannot fetch "git::file://[HOME]/git/acme/strict.git?ref=v9": file://[HOME]/git/acme/strict.git has no tag, branch or commit "v9"
      fix: correct the ref, or push it.
           Any edit to the calling module's files makes Bazel look again
    "#);
    assert!(!marker.exists());
}

#[test]
fn a_broken_link_or_a_vanished_commit_fails_only_the_roots_that_use_it() {
    let context = &CliContext::new("terraform");
    let [linked, rewritten] =
        ["acme/linked", "acme/rewritten"].map(|name| GitRepository::new(context, name));
    linked.commit(&[("main.tf", &text_output("fine")), ("example/main.tf", "")]);
    std::os::unix::fs::symlink("../../outside.tf", linked.dir.join("example/provider.tf")).unwrap();
    linked.commit(&[]);
    rewritten.commit(&[("main.tf", &text_output("gone"))]);
    let main = |source: &str| call_and_show("m", &format!("github.com/acme/{source}"), "");
    write_roots(
        context,
        &[
            ("fine", main("linked")),
            ("example", main("linked//example")),
            ("gone", main("rewritten")),
        ],
    );
    // Pins the commit, and does not fetch its package yet.
    context.write("app/main.tf", &main("rewritten"));
    resolve(context, &resolve_request(context));
    for line in
        ["commit --amend --message other", "reflog expire --expire=now --all", "gc --prune=now"]
    {
        rewritten.git(line);
    }
    context.test("//fine:validate", "").passes();
    snapshot!(context, failures_of(context, ["example", "gone"]), @r#"
    error: cannot read github.com/acme/linked//example/provider.tf: it is a link to something that the package does not hold

    error: gone/main.tf:2: cannot fetch the module git::https://github.com/acme/rewritten.git: https://github.com/acme/rewritten.git has no tag, branch or commit "[ID]"
      fix: delete the package's entry from [ENGINE]_pins.json to pin it afresh, or if that lacks it, from the facts in MODULE.bazel.lock.
           To look again: bazel fetch --force --repo=@@rules_terraform++[ENGINE]+module.[ID]
    "#);
}
