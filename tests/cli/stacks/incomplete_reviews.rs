//! A review that is not whole cannot be applied. Broken BUILD files are in `tests/bazel/pipeline`.

use super::*;

#[test]
fn a_review_needs_both_summaries_and_no_error() {
    let context = &CliContext::new("terraform");
    root(context, "net", &[]);
    build_stack(context, &["net"]);
    stack(context, "plan -out=review").passes();
    let refuses = |text: &str| {
        stack(context, "apply review -auto-approve").fails().says("is incomplete").says(text);
    };

    for name in ["summary.md", "summary.json"] {
        let file = &format!("review/{name}");
        let whole = context.read(file);
        context.remove(file);
        refuses(&format!("it has no {name}"));
        context.write(file, "");
        refuses(&format!("it has no {name}"));
        context.write(file, &whole);
    }
    let mut summary = read_json(context, "review/summary.json");
    summary["error"] = "some roots are missing".into();
    context.write("review/summary.json", &summary.to_string());
    refuses("some roots are missing");
    assert_eq!(take_events(context), [""; 0]);
}

#[test]
fn a_plan_whose_summary_cannot_be_written_leaves_no_review() {
    let context = &CliContext::new("terraform");
    root(context, "net", &[]);
    let summary = context.path("review/summary.md");
    context.wrap_engine(&format!(
        "if [ \"$1\" = plan ]; then mkdir -p '{}/in-the-way'; fi\nengine \"$@\"",
        summary.display()
    ));
    build_stack(context, &["net"]);
    stack(context, "plan -out=review").fails().says("summary.md");
    assert!(context.path("review/net/run.tfplan").exists());
    stack(context, "apply review").fails().says("is not a directory that a stack's plan -out");
    assert_eq!(take_events(context), [""; 0]);
}
