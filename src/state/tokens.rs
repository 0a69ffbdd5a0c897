//! The monitor's tokens.

use rollcall_sdk::wire::{Happening, Token, TokenHash};

use super::State;
use super::history::{Actor, Label};

impl State {
    pub fn token(&self, hash: &TokenHash) -> Option<&Token> {
        self.tokens.get(hash)
    }

    pub fn tokens(&self) -> impl ExactSizeIterator<Item = (&TokenHash, &Token)> {
        self.tokens.iter()
    }

    /// Does nothing if the name is taken.
    pub(super) fn issue_token(&mut self, token: Token, hash: TokenHash, actor: Actor) {
        if self.tokens.values().all(|known| known.name != token.name) {
            self.history.add(
                self.time,
                Label::of_token(&token.name),
                Happening::TokenIssued(token.role),
                actor,
                Default::default(),
            );
            self.tokens.insert(hash, token);
        }
    }

    pub(super) fn revoke_token(&mut self, name: &str, actor: Actor) {
        if let Some(hash) = self.tokens.iter().find_map(|(hash, token)| (token.name == name).then_some(*hash)) {
            self.history.add(self.time, Label::of_token(name), Happening::TokenRevoked, actor, Default::default());
            self.tokens.remove(&hash);
        }
    }
}
