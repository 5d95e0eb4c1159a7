//! Secrets that are hard to work out or to recognise stay out of the evidence.

use super::*;
use support::files_below;

with_both_engines!(a_secret_is_masked_or_its_log_is_withheld);

/// Runs the line with evidence, and gives all of that as one text.
fn evidence_of(context: &CliContext, target: &str, line: &str) -> String {
    context.remove("evidence");
    let dir = context.path("evidence");
    let _ = context.run(target, &format!("RULES_TERRAFORM_EVIDENCE={} {line}", dir.display()));
    let texts = files_below(&dir).into_iter().map(|file| context.read(&format!("evidence/{file}")));
    texts.collect()
}

fn a_secret_is_masked_or_its_log_is_withheld(context: &CliContext) {
    let main = "variable \"db\" { sensitive = true }\n\
                output \"o\" { value = file(nonsensitive(\"no/${var.db.password}\")) }\n";
    context.root("app", &format!("{}{main}", backend("app")), Module::new());
    build_stack(context, &["app"]);
    context.build(APP);
    for (value, is_withheld) in [
        ("{ password = \"Hunter-22\", ttl = 24 * 3600 }", false),
        ("{ password = [for s in [\"Hunter-22\"] : s if 1 / 3 < 1][0], n = 1 / 3 }", true),
    ] {
        context.write("db.tfvars", &format!("db = {value}\n"));
        context.run(APP, "plan -var-file=db.tfvars").exits(1).says("Hunter-22");
        for target in [APP, STACK] {
            let evidence = evidence_of(context, target, "plan -var-file=db.tfvars");
            assert!(!evidence.contains("Hunter-22"), "{evidence}");
            let expected = if is_withheld { "could not be worked out" } else { "no/(redacted)" };
            assert!(evidence.contains(expected), "{value}: {evidence}");
        }
    }
}

#[test]
fn encoded_secrets_and_misplaced_flags_stay_out_of_the_evidence() {
    let context = CliContext::new("terraform");
    let main = r#"
variable "pw" { sensitive = true }
locals { pw = nonsensitive(var.pw) }
output "url" { value = "https://db/?pw=${replace(urlencode(local.pw), "+", "%20")}" }
output "basic" { value = [for user in ["root", "admin", "postgre"] : base64encode("${user}:${local.pw}")] }
resource "terraform_data" "a" {}
"#;
    context.root("app", main, Module::new());
    context.build(APP);
    let evidence = evidence_of(&context, APP, "plan -var 'pw=correct horse/battery'");
    assert!(evidence.contains("https://db/?pw=(redacted)"), "{evidence}");
    // The word `horse` in base64, at each of its three alignments.
    for part in ["horse", "aG9yc2", "hvcnNl", "ob3JzZ"] {
        assert!(!evidence.contains(part), "{part}\n{evidence}");
    }
    for flag in ["-var pw=hunter22", "-var=pw=hunter22", "--backend-config=password=hunter22"] {
        let evidence = evidence_of(&context, APP, &format!("import terraform_data.a id {flag}"));
        assert!(evidence.contains("=(withheld)") && !evidence.contains("hunter22"), "{evidence}");
    }
}
