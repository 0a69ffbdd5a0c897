//! zkCli's verbs, which serve both as commands of their own and as lines of the shell.

mod acl;
mod data;
mod error;
pub mod names;
mod one_shot;
mod perform;
mod reply;
mod session;
mod subtree;
mod verbs;
mod watches;

pub use error::TreeError;
pub use one_shot::run;
pub use reply::Style;
pub use session::Session;
pub use verbs::Verb;
pub use watches::News;
