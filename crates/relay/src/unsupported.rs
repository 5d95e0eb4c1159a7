//! The same items as on Linux. Each fails, so that the caller runs the plain engine.

use crate::{Relayed, Schema};
use std::{path::Path, process::Command};
use tf_base::{Result, problem};

pub enum Relay {}

impl Relay {
    pub fn start(_providers: Vec<Relayed>, _private_dir: &Path) -> Result<Self> {
        Err(problem!("there is no relay on this system"))
    }

    pub fn reattach_setting(&self) -> String {
        match *self {}
    }

    pub fn finish(self) -> Result<()> {
        match self {}
    }
}

pub fn read_schema(_command: Command, _private_dir: &Path) -> Result<Schema> {
    Err(problem!("there is no relay on this system"))
}
