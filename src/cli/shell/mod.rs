//! `rollcall shell`: zkCli's verbs in one session, from a terminal or from a script.

mod completion;
mod history;
mod interactive;
mod interpreter;
mod script;
mod secrets;
mod words;

use std::io::{self, IsTerminal};

use rollcall_sdk::Config;

use super::Result;
use super::tree::Session;
use interpreter::Interpreter;

pub async fn run(config: Config, json: bool) -> Result<()> {
    let interpreter = Interpreter::new(json);
    Session::run(config, async |session| match io::stdin().is_terminal() {
        true => interactive::run(session, interpreter).await,
        false => script::run(session, interpreter).await,
    })
    .await
}
