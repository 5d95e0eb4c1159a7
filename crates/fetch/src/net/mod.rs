//! Metadata requests to registries and mirrors. Archives never pass through here.

mod http;
mod mirror;
mod registry;

pub use registry::ProviderArchive;

use crate::step::{Outcome, Step, Stop};
use std::sync::OnceLock;
use tf_config::CliConfig;
use tf_manifest::{Engine, Problem};

/// Reads nothing until the first request, so that warm facts need no configuration.
pub struct Network<'a> {
    pub step: &'a Step,
    pub engine: Engine,
    config: OnceLock<Result<CliConfig, Problem>>,
    client: OnceLock<Result<reqwest::blocking::Client, Problem>>,
}

impl<'a> Network<'a> {
    pub fn new(step: &'a Step, engine: Engine) -> Self {
        Self { step, engine, config: OnceLock::new(), client: OnceLock::new() }
    }

    pub fn config(&self) -> Outcome<&CliConfig> {
        let config = self.config.get_or_init(|| CliConfig::from_environment(self.engine));
        config.as_ref().map_err(|problem| Stop::Passing(problem.clone()))
    }
}
