//! A module that needs a file of its units' is validated only through them.

use super::{generating::generate, *};
use crate::adoption::write_discover_tag;

#[test]
fn a_module_that_reads_or_calls_what_its_unit_supplies_has_no_validate() {
    let context = &CliContext::new("terraform");
    write_discover_tag(context);
    let reads = "output \"a\" { value = file(\"${path.module}/g.txt\") }\n";
    let calls = "module \"a\" { source = \"./made\" }\n";
    context.write("live/own/g.txt", "");
    context.write("modules/whole/g.txt", "");
    let cases = [
        ("reads", reads, "./g.txt", true),
        ("calls", calls, "made/main.tf", true),
        ("own", reads, "other.txt", true),
        ("whole", reads, "g.txt", false),
        ("faulty", reads, "other.txt", false),
    ];
    for (name, module, generated, _) in cases {
        context.write(&format!("modules/{name}/main.tf"), module);
        let unit = format!(
            "terraform {{\n  source = \"../../modules//{name}\"\n}}\ngenerate \"g\" {{\n  path = \"{generated}\"\n  if_exists = \"overwrite\"\n  contents = \"\"\n}}\n"
        );
        context.write(&format!("live/{name}/terragrunt.hcl"), &unit);
    }
    generate(context, "").passes();
    for (name, _, _, is_partial) in cases {
        let text = context.read(&format!("modules/{name}/BUILD.bazel"));
        assert_eq!(text.contains("no_validate"), is_partial, "{text}");
    }
}
