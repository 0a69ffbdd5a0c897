//! `rollcall token`

use clap::{Subcommand, ValueEnum};
use rollcall_sdk::{Config, Registry, TokenRole};

use super::arguments::Format;
use super::connection::visit;
use super::output::{json_line, print};
use super::text::Table;
use super::{CliError, Result};

#[derive(Subcommand)]
pub enum TokenCommand {
    /// Print a new token. It cannot be shown again
    Issue {
        /// Who gets it, as the history will say
        name: String,
        /// A viewer only reads; an operator also bypasses ACLs, and can disable, weigh and drain
        #[arg(long, value_enum, default_value = "viewer")]
        role: Role,
    },
    /// End a token at once
    Revoke { name: String },
    /// List the tokens' names and roles
    List {
        #[command(flatten)]
        format: Format,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Role {
    Viewer,
    Operator,
}

pub async fn run(config: Config, command: TokenCommand) -> Result<()> {
    print(visit(config, async |registry| carry_out(&registry, command).await).await?).await
}

async fn carry_out(registry: &Registry, command: TokenCommand) -> Result<String> {
    match command {
        TokenCommand::Issue { name, role } => {
            let role = if matches!(role, Role::Operator) { TokenRole::Operator } else { TokenRole::Viewer };
            Ok(registry.issue_token(&name, role).await? + "\n")
        }
        TokenCommand::Revoke { name } if registry.revoke_token(&name).await? => Ok("Revoked\n".into()),
        TokenCommand::Revoke { name } => Err(CliError::NoToken(name)),
        TokenCommand::List { format: Format { json: true } } => json_line(&registry.tokens().await?),
        TokenCommand::List { .. } => {
            let rows = registry.tokens().await?.into_iter().map(|token| vec![token.name, token.role.to_string()]);
            Ok(Table::new(&["NAME", "ROLE"], rows).text())
        }
    }
}
