//! Tokens for the monitor.

use super::Registry;
use crate::Result;
use crate::wire::{Order, OrderError, Purpose, Token, TokenHash, TokenRole};

/// These need an operator's certificate.
impl Registry {
    /// A new token for the monitor and its API. The server keeps only its hash.
    pub async fn issue_token(&self, name: &str, role: TokenRole) -> Result<String> {
        let secret = format!("rollcall_{:032x}{:032x}", rand::random::<u128>(), rand::random::<u128>());
        self.order(Order::IssueToken(Token { name: name.into(), role }, TokenHash::of(&secret))).await?;
        Ok(secret)
    }

    /// Returns whether there was a token of this name.
    pub async fn revoke_token(&self, name: &str) -> Result<bool> {
        Ok(self.order(Order::RevokeToken(name.into())).await?.changed)
    }

    /// By name.
    pub async fn tokens(&self) -> Result<Vec<Token>> {
        let mut tokens = self.ask::<Result<Vec<Token>, OrderError>>(|| Purpose::Tokens).await??;
        tokens.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(tokens)
    }
}
