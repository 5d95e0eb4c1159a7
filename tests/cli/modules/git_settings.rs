//! The user's own git configuration and the repository's attributes, beside the engine's own `init`.

use super::{native::assert_same_as_native, plan, write_app};
use std::io::Write;
use support::{
    GitRepository,
    fixture::CliContext,
    remote_modules::{call, call_and_show, text_output},
};

with_both_engines!(
    an_archive_is_used_only_if_it_has_what_a_clone_has,
    instead_of_sees_the_url_that_the_engine_makes,
    settings_for_the_checkouts_directory_apply,
    a_name_means_the_ref_that_it_means_to_the_engine,
);

fn configure(context: &CliContext, text: &str) {
    let mut options = fs_err::OpenOptions::new();
    let mut file = options.append(true).open(context.home.path().join(".gitconfig")).unwrap();
    writeln!(file, "{text}").unwrap();
}

fn an_archive_is_used_only_if_it_has_what_a_clone_has(context: &CliContext) {
    let cases = [
        ("plain", ".gitattributes", "* text=auto\n# *.txt export-ignore"),
        ("ignored", ".gitattributes", "*.txt export-ignore"),
        ("hidden", ".gitattributes", "*.txt export-ignore\n.git* export-ignore"),
        ("nested", "files/.gitattributes", "* export-ignore"),
        ("subst", ".gitattributes", "*.txt export-subst"),
        ("lfs", ".gitattributes", "*.txt filter=lfs"),
    ];
    let mut main = String::new();
    for (name, file, attributes) in cases {
        let repository = GitRepository::new(context, &format!("acme/{name}"));
        repository.commit(&[("main.tf", ""), ("files/a.txt", "$Format:%H$"), (file, attributes)]);
        repository.serve_archives(&["HEAD"]);
        main += &call(name, &format!("github.com/acme/{name}"), "");
    }
    // As with Git LFS, only a checkout gets the real content.
    configure(context, "[filter \"lfs\"]\nsmudge = sed s/Format/smudged/");
    write_app(context, &main);
    assert_same_as_native(context);

    let facts = context.facts();
    let packages = facts["packages"].as_object().unwrap().iter();
    let archived: Vec<_> =
        packages.filter(|(_, pin)| pin["integrity"].is_string()).map(|(key, _)| key).collect();
    assert_eq!(archived, ["git::https://github.com/acme/plain.git"]);
}

fn instead_of_sees_the_url_that_the_engine_makes(context: &CliContext) {
    let repository = GitRepository::new(context, "acme/r");
    repository.commit(&[("main.tf", &text_output("old"))]);
    repository.commit(&[("main.tf", &text_output("new"))]);
    let all = context.home.path().join("git");
    let prefixes = ["ssh://git@git.test/", "https://bitbucket.org/"];
    let rules = prefixes.map(|prefix| format!("insteadOf = {prefix}\n")).concat();
    configure(context, &format!("[url \"file://{}/\"]\n{rules}", all.display()));
    let mut main = call("scp", "git@git.test:acme/r.git", "")
        + &call("ancestor", "git::git@git.test:/acme/r.git?ref=main~1", "")
        + &call("path", &format!("git::{}", repository.dir.display()), "");
    // OpenTofu asks Bitbucket's API even to read this shorthand.
    if context.engine == "terraform" {
        main += &call("bitbucket", "bitbucket.org/acme/r", "");
    }
    write_app(context, &main);
    assert_same_as_native(context);
}

fn settings_for_the_checkouts_directory_apply(context: &CliContext) {
    GitRepository::new(context, "acme/inner").commit(&[("main.tf", "")]);
    let outer = GitRepository::new(context, "acme/outer");
    outer.git("submodule add https://github.com/acme/inner.git sub");
    outer.git("config --file .gitmodules submodule.sub.url https://work.test/acme/inner.git");
    outer.commit(&[("main.tf", "")]);
    let (all, work) = (context.home.path().join("git"), context.home.path().join("work.gitconfig"));
    fs_err::write(
        &work,
        format!("[url \"file://{}/\"]\ninsteadOf = https://work.test/\n", all.display()),
    )
    .unwrap();
    let checkout = context.workspace.display();
    configure(context, &format!("[includeIf \"gitdir:{checkout}/\"]\npath = {}", work.display()));
    write_app(context, &call("m", "git::https://work.test/acme/outer.git", ""));
    assert_same_as_native(context);
}

#[test]
fn the_remote_decides_the_object_format() {
    let context = &mut CliContext::new("terraform");
    GitRepository::new(context, "acme/sha1").commit(&[("main.tf", &text_output("sha1"))]);
    context.export("GIT_DEFAULT_HASH", "sha256");
    let commit =
        GitRepository::new(context, "acme/sha256").commit(&[("main.tf", &text_output("sha256"))]);
    assert_eq!(commit.len(), 64);
    configure(context, "[init]\ndefaultObjectFormat = sha256");
    let calls = [
        call_and_show("a", "github.com/acme/sha1", ""),
        call_and_show("b", "github.com/acme/sha256", ""),
        call_and_show("c", &format!("github.com/acme/sha256?ref={commit}"), ""),
    ];
    write_app(context, &calls.concat());
    plan(context).passes().says("a = \"sha1\" + b = \"sha256\" + c = \"sha256\"");
}

#[test]
fn an_ssh_key_in_the_source_reaches_ssh_and_nothing_else() {
    let context = &mut CliContext::new("terraform");
    let repository = GitRepository::new(context, "acme/keyed");
    repository.commit(&[("main.tf", "")]);
    let dir = repository.dir;
    // The remote side of SSH is the command that git asks for, run here.
    context.write_script(
        "ssh",
        "[ \"$(cat \"$2\")\" = planted-key ] && [ \"$(stat -c %a \"$2\")\" = 600 ] || exit 1\n\
         for last; do :; done\nexec sh -c \"$last\"",
    );
    context.export("GIT_SSH_COMMAND", context.path("ssh").to_str().unwrap());
    context.export("GIT_SSH_VARIANT", "ssh");
    let source =
        |key: &str| format!("git::ssh://git@git.test{}?ref=main&sshkey={key}", dir.display());
    write_app(context, &call("m", &source("d3Jvbmc="), ""));
    context.failed_build("//app:run").says("git ls-remote failed").never_says("d3Jvbmc");
    write_app(context, &call("m", &source("cGxhbnRlZC1rZXk="), ""));
    assert_same_as_native(context);
    assert!(!context.facts().to_string().contains("cGxhbnRlZC1rZXk"));
}

#[test]
fn without_git_an_archive_is_pinned_with_a_warning_unless_it_plainly_differs() {
    let context = &mut CliContext::new("terraform");
    for (name, attributes) in [("plain", ""), ("ignored", "*.txt export-ignore")] {
        let repository = GitRepository::new(context, &format!("acme/{name}"));
        repository.commit(&[("main.tf", ""), (".gitattributes", attributes)]);
        repository.serve_archives(&["HEAD"]);
    }
    context.export("PATH", "/nowhere");
    write_app(context, &call("m", "github.com/acme/plain", ""));
    context.build("//app:run");
    snapshot!(context, context.take_fetch_messages(), @r"
    rules_terraform: warning: git cannot read https://github.com/acme/plain.git, so GitHub's archive is pinned unchecked
      fix: if the repository marks files export-ignore, upgrade or delete the pin where git works
    ");
    write_app(context, &call("m", "github.com/acme/ignored", ""));
    context.failed_build("//app:run").says("fix: install git");
}

fn a_name_means_the_ref_that_it_means_to_the_engine(context: &CliContext) {
    let mut main = String::new();
    for (name, query) in [
        ("full", "both"),
        ("shallow", "both&depth=1"),
        ("remote", "remotes/origin/both"),
        ("head", "origin/HEAD"),
    ] {
        let repository = GitRepository::new(context, &format!("acme/{name}"));
        repository.commit(&[("main.tf", "# tag")]);
        repository.git("tag both");
        repository.commit(&[("main.tf", "# branch")]);
        repository.git("branch both");
        repository.commit(&[("main.tf", "# head")]);
        main += &call(name, &format!("github.com/acme/{name}?ref={query}"), "");
    }
    write_app(context, &main);
    assert_same_as_native(context);
}
