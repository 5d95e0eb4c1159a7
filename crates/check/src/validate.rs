use crate::source_paths::SourcePaths;
use serde_json::json;
use tf_base::{Result, console, files};
use tf_deploy::{Deployment, Mode, Purpose, Root, Streams};
use tf_engine::Invocation;
use tf_protocol::RootRequest;
use tf_stage::Captured;
use tf_workspace::Launch;

/// With `is_quiet`, nothing is printed unless the module is invalid.
pub fn run(launch: &Launch, request: RootRequest, is_quiet: bool) -> Result<i32> {
    let root = Root::open(launch, request, Purpose::Check)?;
    let validate = Invocation::parse(&["validate", "-no-color"].map(str::to_owned), &root.env)?;
    tf_terragrunt::target_of(root).deploy(Mode::Command, validate.clone(), |deployment| {
        configure_aliases(deployment)?;
        // Much of the time goes into collecting garbage while a provider builds its schema.
        let percent = deployment.env().get("GOGC").unwrap_or("400".to_owned());
        let (printed, remark) = deployment
            .with_variable("GOGC", &percent, |deployment| run_engine(deployment, &validate))?;
        if printed.code == 0 && !is_quiet {
            remark.iter().for_each(console::note);
        }
        if printed.code != 0 || !is_quiet {
            SourcePaths::of(deployment).show(&printed);
        }
        Ok(printed.code)
    })
}

/// Also gives a remark on which schemas were used, unless there was no choice.
fn run_engine(
    deployment: &mut Deployment,
    validate: &Invocation,
) -> Result<(Captured, Option<String>)> {
    let remark = match deployment.validate_with_cut_schemas(validate) {
        Ok(Some(printed)) => {
            return Ok((printed, Some("validated with cut-down schemas".to_owned())));
        }
        Ok(None) => None,
        Err(why) => {
            Some(format!("validated with whole schemas, because with cut-down ones {}", why.text()))
        }
    };
    Ok((deployment.run(validate, Streams::silent())?, remark))
}

/// A library expects its caller to configure these, and Terraform will not validate it without them.
fn configure_aliases(deployment: &Deployment) -> Result<()> {
    let aliases = &deployment.root.manifest.configuration_aliases;
    if aliases.is_empty() {
        return Ok(());
    }
    let blocks: Vec<_> =
        aliases.iter().map(|(name, alias)| json!({name: {"alias": alias}})).collect();
    let file = deployment.stage.work_dir.join("~configuration_aliases.tf.json");
    files::write_json(&file, &json!({ "provider": blocks }))
}
