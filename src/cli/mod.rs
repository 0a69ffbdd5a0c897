//! The `rollcall` command.

pub mod cert;
mod serve;

use std::process::ExitCode;

pub fn main() -> ExitCode {
    let served = crate::settings::Settings::load(std::env::args_os().skip(2)).map_err(Into::into).and_then(serve::run);
    served.map_or_else(
        |error| {
            eprintln!("rollcall: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
