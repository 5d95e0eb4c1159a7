//! A private directory, a supervised process in it, and the rescue of any state that the process
//! leaves there. Callers say what goes into the directory and which program runs.

mod background;
mod delivery;
mod fill;
mod mirror;
mod precious;
mod process;
mod rescue;
mod slot;
mod snapshot;
mod stage;
mod walk;

pub use background::Background;
pub use delivery::{Delivery, Destination};
pub use fill::copy_files;
pub use mirror::{Mirror, MirrorRules, Treatment};
pub use process::{Captured, Supervised};
pub use rescue::{KeptState, RescueDir, new_run_id};
pub use snapshot::Snapshot;
pub use stage::{Stage, StageOptions};
