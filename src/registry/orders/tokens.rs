//! Issues and revokes the monitor's tokens.

use std::sync::Arc;

use rollcall_sdk::wire::{Order, OrderError, Receipt, Token, TokenHash};

use super::submit;
use crate::service::Member;
use crate::state::Caller;

const MAX_TOKENS: usize = 1000;
const MAX_NAME_BYTES: usize = 64;

pub(super) async fn issue(
    member: &Arc<Member>,
    caller: &Caller,
    token: Token,
    hash: TokenHash,
) -> Result<Receipt, OrderError> {
    let invalid = |why: String| Err(OrderError::Invalid(why));
    // Else anyone could plant a token now, to use once the server has been secured.
    if !caller.is_operator() {
        return invalid("a server without certificates asks for no token, and issues none".into());
    }
    let name = token.name.clone();
    if !(1..=MAX_NAME_BYTES).contains(&name.len()) || !name.chars().all(|c| c.is_alphanumeric() || "-_.@".contains(c)) {
        return invalid(format!("a token's name is up to {MAX_NAME_BYTES} bytes of letters, digits and -_.@"));
    }
    if member.with_state(|state| state.tokens().len()) >= MAX_TOKENS {
        return invalid(format!("there are {MAX_TOKENS} tokens already; revoke some"));
    }
    submit(member, caller, Order::IssueToken(token, hash), Vec::new()).await?;
    match member.with_state(|state| state.token(&hash).is_some()) {
        true => Ok(Receipt { changed: true, ..Receipt::default() }),
        false => invalid(format!("there is a token named {name} already; revoke it first")),
    }
}

pub(super) async fn revoke(member: &Arc<Member>, caller: &Caller, name: String) -> Result<Receipt, OrderError> {
    let changed = member.with_state(|state| state.tokens().any(|(_, token)| token.name == name));
    if changed {
        submit(member, caller, Order::RevokeToken(name), Vec::new()).await?;
    }
    Ok(Receipt { changed, ..Receipt::default() })
}
