//! `localterraform.com`, which stands for the backend's own host.

use super::{CLOUD, named, start};
use crate::backends::APP;
use support::{fixture::*, provider, remote_modules::publish, requiring};

with_both_engines!(
    modules_and_providers_come_from_the_backends_host,
    with_no_backend_it_is_an_error_and_no_lookup
);

const CALL: &str = "module \"net\" { source = \"localterraform.com/acme/net/null\" }\n";

fn write_app(context: &CliContext, main: &str) {
    context.app(main, &[], Module::new());
    context.hub("deps", Hub::new().lock("//app:.terraform.lock.hcl").root("//app:main.tf"));
}

#[track_caller]
fn assert_never_contacted(context: &CliContext) {
    let requests = context.requests();
    assert!(!requests.iter().any(|path| path.contains("localterraform.com")), "{requests:?}");
}

fn modules_and_providers_come_from_the_backends_host(context: &CliContext) {
    start(context);
    publish(
        context,
        "acme/net/null",
        "1.0.0",
        "output \"from\" { value = \"the private registry\" }\n",
    );
    // The engines do not follow the alias to a `host` block.
    let main = named(CLOUD, "app").replace(testkit::HCP_HOST, &context.remote.secure_host())
        + CALL
        + "output \"o\" { value = module.net.from }\n";
    write_app(context, &main);
    // Terraform 1.15.0 to 1.15.7 look the alias up, so the older release is the oracle.
    let native = &context.releases().last().unwrap().program;
    support::Outcome::of(context.command(native, "init").current_dir(context.path("app"))).passes();
    context.remove("app/.terraform");

    context.write(
        "app/providers.tf",
        &requiring(&[("localterraform.com/hashicorp/null", &provider("null").version)]),
    );
    context.build_and_run("//app:providers_lock.update", "").passes();
    assert!(context.read("app/.terraform.lock.hcl").contains("localterraform.com/hashicorp/null"));
    context.build_and_run(APP, "plan").passes().says("the private registry");
    context.test("//app:validate", "").passes();

    // A library has no backend, and takes the host that the roots agree on.
    context.hub("library", Hub::new().root("//library:main.tf"));
    context.root("library", CALL, Module::new().dep("@library"));
    context.test("//library:validate", "").passes();
    assert_never_contacted(context);
}

fn with_no_backend_it_is_an_error_and_no_lookup(context: &CliContext) {
    write_app(context, &format!("terraform {{\n backend \"remote\" {{}}\n}}\n{CALL}"));
    context.failed_build(APP).says("localterraform.com stands for the host of a cloud block");
    context.write("app/main.tf", &requiring(&[("localterraform.com/hashicorp/null", "3.3.0")]));
    context
        .build_and_run("//app:providers_lock.update", "")
        .fails()
        .says("localterraform.com stands for");
    assert_never_contacted(context);
}
