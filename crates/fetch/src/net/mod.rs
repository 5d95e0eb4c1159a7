//! Metadata requests to registries and mirrors. Archives never pass through here.

mod http;
mod mirror;
mod registry;

pub use registry::ProviderArchive;

use crate::step::{Step, StepResult, Stop};
use std::sync::OnceLock;
use tf_base::{Problem, Result};
use tf_engine::CliConfig;
use tf_protocol::Engine;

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

    pub fn config(&self) -> StepResult<&CliConfig> {
        let config = self.config.get_or_init(|| CliConfig::from_environment(self.engine));
        config.as_ref().map_err(|problem| Stop::Transient(problem.clone()))
    }
}
