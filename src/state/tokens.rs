//! The monitor's tokens.

use rollcall_sdk::wire::{Happening, Token, TokenHash};

use super::State;
use super::history::{Actor, label};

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
            let (label, happening) = (label::of_token(&token.name), Happening::TokenIssued(token.role));
            self.history.add(self.time, &label, happening, &actor, &Default::default());
            self.tokens.insert(hash, token);
        }
    }

    pub(super) fn revoke_token(&mut self, name: &str, actor: Actor) {
        if let Some(hash) = self.tokens.iter().find_map(|(hash, token)| (token.name == name).then_some(*hash)) {
            self.history.add(self.time, &label::of_token(name), Happening::TokenRevoked, &actor, &Default::default());
            self.tokens.remove(&hash);
        }
    }
}
