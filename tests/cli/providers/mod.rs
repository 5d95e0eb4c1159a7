//! Which providers a root needs, where they come from, and how they are verified.

mod archives;
mod inference;
mod mirrors;
mod oci;
