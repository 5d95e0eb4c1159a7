//! What `bazel run` gives a target: its runfiles, its terminal and its engine. What the helpers then
//! do is in `tests/cli/runner`.

mod launching;
mod sources;
