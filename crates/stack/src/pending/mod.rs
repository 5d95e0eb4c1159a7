//! What has been applied of each root.

use serde::{Deserialize, Serialize};

/// What a review that was planned with `-pending` has to know when it is applied.
#[derive(Clone, Serialize, Deserialize)]
pub struct Planned {
    pub commit: String,
}
