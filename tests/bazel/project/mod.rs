//! The project itself: how it is installed, its public surface, its layout and its manual.

mod doc_extract;
mod install;
mod layout;
mod manual;
mod reference;
mod surface;

use support::checkout::{snippet, source, sources, xtask};
