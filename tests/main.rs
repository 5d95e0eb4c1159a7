//! End-to-end cases: real Bazel, real engines and real providers, with loopback servers for the rest.
//! They are one program, so that they can share Bazel servers.

#![allow(clippy::unwrap_used, reason = "all of this is test code")]

/// Runs each case, a `fn(&Bed)`, once for each engine.
macro_rules! with_both_engines {
    ($($case:ident),* $(,)?) => {$(
        mod $case {
            #[test]
            fn terraform() {
                super::$case(&crate::bed::Bed::new("terraform"));
            }

            #[test]
            fn tofu() {
                super::$case(&crate::bed::Bed::new("tofu"));
            }
        }
    )*};
}

mod adoption;
mod bed;
mod checks;
mod modules;
mod project;
mod rules;
mod runner;
mod stacks;
