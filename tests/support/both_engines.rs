//! Running one case with Terraform and with OpenTofu.

use crate::TestContext;

/// Makes two tests, `<case>::terraform` and `<case>::tofu`, of each function that takes a context.
/// Attributes before a name, such as `#[ignore = "slow"]`, go on both.
#[macro_export]
macro_rules! with_both_engines {
    ($($(#[$attribute:meta])* $case:ident),* $(,)?) => {$(
        mod $case {
            #[test]
            $(#[$attribute])*
            fn terraform() {
                $crate::run_case(super::$case, "terraform");
            }

            #[test]
            $(#[$attribute])*
            fn tofu() {
                $crate::run_case(super::$case, "tofu");
            }
        }
    )*};
}

/// A kind of context that a case of `with_both_engines!` can take.
pub trait ForEngine {
    fn for_engine(engine: &'static str) -> Self;
}

impl ForEngine for TestContext {
    fn for_engine(engine: &'static str) -> Self {
        Self::new(engine)
    }
}

pub fn run_case<Context: ForEngine>(case: fn(&Context), engine: &'static str) {
    // Both engines' tests reach the same inline snapshots, which insta would take for a mistake.
    insta::allow_duplicates! {
        case(&Context::for_engine(engine));
    }
}
