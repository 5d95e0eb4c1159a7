//! The same items as on Unix. Each fails, so that the caller runs the plain engine.

use crate::{Outcome, Schema, Setup};
use std::{path::Path, process::Command};
use tf_base::{Result, problem};

pub enum Relay {}

impl Relay {
    pub fn start(_command: impl FnOnce(&Path) -> Command, _setup: &Setup) -> Result<Self> {
        Err(problem!("there is no relay on this system"))
    }

    pub fn attach(&self, _engine: &mut Command) -> String {
        match *self {}
    }

    pub fn finish(self) -> Result<Outcome> {
        match self {}
    }
}

pub fn read_schema(_command: Command) -> Result<Schema> {
    Err(problem!("there is no relay on this system"))
}

pub fn serve_as_relay_if_asked() {}
