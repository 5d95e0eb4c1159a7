//! Whether a plan does no more than one that was approved.
