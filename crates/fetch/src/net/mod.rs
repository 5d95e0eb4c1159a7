//! Requests to registries and mirrors, and the downloads that follow from them.

mod authorities;
mod credentials;
mod download;
mod http;
mod link;
mod mirror;
mod oci;
mod outages;
mod recent_discovery;
mod redirect;
mod registry;

pub use authorities::REMEDY as PRIVATE_AUTHORITY_REMEDY;
pub use download::download_failed;
pub use link::Link;
pub use oci::hash_provider;
pub use outages::Patience;
pub use registry::{ModuleLocation, ProviderArchive};

use crate::{
    step::{Step, StepResult, Stop},
    tools,
};
use credentials::Token;
use std::{
    collections::HashMap,
    sync::{Mutex, OnceLock},
};
use tf_base::{Problem, Result, console};
use tf_engine::CliConfig;
use tf_protocol::Engine;

/// Reads nothing until the first request, so that warm pins need no configuration.
pub struct Network<'a> {
    pub step: &'a Step,
    pub engine: Engine,
    /// Whether to wait the full time even for a host that did not answer an earlier command.
    pub is_patient: bool,
    /// Whether a pin will check all that is fetched, so that an outdated address cannot change it.
    pub is_all_pinned: bool,
    /// The release that fetches the modules which we do not.
    pub engine_release: OnceLock<tools::Spec>,
    config: OnceLock<Result<CliConfig, Problem>>,
    client: OnceLock<Result<reqwest::blocking::Client, Problem>>,
    /// By host, or by OCI repository. They stay in memory, so that no token is written to the scratch directory.
    tokens: Mutex<HashMap<String, Token>>,
}

impl<'a> Network<'a> {
    pub fn new(step: &'a Step, engine: Engine) -> Self {
        let (engine_release, config, client, tokens) = Default::default();
        Self {
            step,
            engine,
            is_patient: false,
            is_all_pinned: false,
            engine_release,
            config,
            client,
            tokens,
        }
    }

    pub fn config(&self) -> StepResult<&CliConfig> {
        let config = self.config.get_or_init(|| CliConfig::from_environment(self.engine));
        let config = config.as_ref().map_err(|problem| Stop::Transient(problem.clone()))?;
        for warning in &config.warnings {
            self.warn(warning)?;
        }
        Ok(config)
    }

    /// Prints a warning once, however many steps the job takes.
    pub fn warn(&self, warning: &Problem) -> StepResult<()> {
        self.step.once(&["warned", &warning.to_string()], || {
            console::warn(warning);
            Ok(())
        })
    }
}
