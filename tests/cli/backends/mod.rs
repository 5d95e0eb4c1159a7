//! S3, HCP Terraform, and every way in which state can move.

mod bootstrapping;
mod hcp;
mod migration;
mod s3;
mod stale_plans;

const APP: &str = "//app:run";
const STACK: &str = "//:all";

const RESOURCE: &str = "resource \"terraform_data\" \"a\" {}\n";

/// The loopback `http` backend, with no address.
const PARTIAL_BACKEND: &str = "terraform {\n  backend \"http\" {}\n}\n";
