//! A private directory, a supervised process in it, and the way back for all that the process writes
//! there. Callers say what goes into the directory and which program runs.

mod background;
mod closing;
mod delivery;
mod fill;
mod git;
mod layout;
mod mirror;
mod precious;
mod process;
mod rescue;
mod slot;
mod snapshot;
mod spare;
mod stage;
mod whole_copy;
mod written;

pub mod seal;

pub use background::Background;
pub use fill::copy_files;
pub use layout::Checkout;
pub use mirror::{Mirror, MirrorRules, Treatment};
pub use process::{Captured, Supervised};
pub use rescue::{KeptState, RescueDir, new_run_id};
pub use snapshot::Snapshot;
pub use stage::{Stage, StageOptions};
pub use whole_copy::CopyRules;
pub use written::WrittenFiles;
