use crate::{
    cut_schemas::{self, SavedSchemas},
    source_paths::SourcePaths,
};
use serde::Deserialize;
use serde_json::json;
use tf_base::{Result, console, files};
use tf_deploy::{Deployment, Purpose, Recorder, Root, RootRequest};
use tf_engine::Invocation;
use tf_workspace::Launch;

#[derive(Deserialize)]
pub struct Request {
    #[serde(flatten)]
    root: RootRequest,
    /// Empty if the user has switched the quick way off.
    schemas: SavedSchemas,
}

/// With `is_quiet`, nothing is printed unless the module is invalid.
pub fn run(
    launch: &Launch,
    Request { root: request, schemas }: Request,
    is_quiet: bool,
) -> Result<i32> {
    let mut root = Root::open(launch, request, Purpose::Check)?;
    let validate = Invocation::parse(&["validate", "-no-color"].map(str::to_owned), &root.env)?;
    Deployment::open(&mut root, &mut Recorder::default(), validate.clone(), |deployment| {
        configure_aliases(deployment)?;
        // Much of the time goes into collecting garbage while a provider builds its schema.
        if deployment.runner.env.get("GOGC").is_none() {
            deployment.runner.env.set("GOGC", "400");
        }
        let (printed, remark) = match cut_schemas::validate(deployment, &schemas, &validate) {
            Ok(Some(printed)) => (printed, Some("validated with cut-down schemas".to_owned())),
            Ok(None) => (deployment.capture(&validate)?, None),
            Err(why) => {
                let remark = format!(
                    "validated with whole schemas, because with cut-down ones {}",
                    why.text()
                );
                (deployment.capture(&validate)?, Some(remark))
            }
        };
        if printed.code == 0 && !is_quiet {
            remark.iter().for_each(console::note);
        }
        if printed.code != 0 || !is_quiet {
            SourcePaths::of(deployment).show(&printed);
        }
        Ok(printed.code)
    })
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
