//! Disabled addresses, which share one condition, `=> address != a,b`.

use std::collections::BTreeSet;

use serde_json::Value;

use super::target::Target;
use super::{Edit, write};
use crate::dubbo::rules::address::canonical;
use crate::dubbo::rules::condition::{Condition, without_prefixes};
use crate::dubbo::rules::documents::ConditionDocument;
use crate::dubbo::rules::error::check_count;
use crate::dubbo::rules::{RuleError, RuleKey};

/// Keeps every call from `address`, in the node [`RuleKey::condition_node`].
///
/// `enabled` and `force` hold for the whole node, and are not set if that would change other conditions. Without
/// `force` the address stays out only while some other provider is left, which `has_stand_in` must say.
pub fn disable(key: &RuleKey, existing: Option<&[u8]>, address: &str, has_stand_in: bool) -> Result<Edit, RuleError> {
    let target = Target::parse(address)?;
    let (mut document, conditions) = read(existing)?;
    if document.enabled == Some(false) && !conditions.is_empty() {
        return Err(RuleError::SwitchedOff);
    }
    let can_force = conditions.iter().all(Condition::is_forced);
    if !can_force && !has_stand_in {
        return Err(RuleError::NotForced);
    }
    if addresses_in(&document).contains(&target.canonical) {
        return Ok(Edit::Keep);
    }
    // It goes first, so that every other condition is judged by the providers that really are left.
    let mut listed = document.conditions.first().and_then(exclusions).unwrap_or_default();
    let replaced = usize::from(!listed.is_empty());
    listed.extend(target.spellings);
    document.conditions.splice(..replaced, [excluding(&listed)]);
    check_count(document.conditions.len(), "conditions")?;

    (document.enabled, document.force) = (Some(true), Some(can_force));
    document.header.scope.get_or_insert("service".into());
    document.header.key.get_or_insert(key.to_string().into());
    document.header.rest.entry("runtime".into()).or_insert(true.into());
    write(&document)
}

/// Takes `address` out of every condition of the form that [`disable`] writes. Another kind of condition may still
/// exclude it, as [`Rules::standing`](crate::dubbo::rules::Rules::standing) shows.
pub fn enable(_key: &RuleKey, existing: Option<&[u8]>, address: &str) -> Result<Edit, RuleError> {
    let target = Target::parse(address)?;
    let (mut document, _) = read(existing)?;
    if !addresses_in(&document).contains(&target.canonical) {
        return Ok(Edit::Keep);
    }
    document.conditions.retain_mut(|condition| {
        let Some(mut listed) = exclusions(condition) else { return true };
        listed.retain(|address| canonical(address) != target.canonical);
        *condition = excluding(&listed);
        !listed.is_empty()
    });
    if document.conditions.is_empty() { Ok(Edit::Delete) } else { write(&document) }
}

/// The addresses that [`enable`] would take out of this rule.
pub fn disabled(existing: &[u8]) -> Result<BTreeSet<String>, RuleError> {
    Ok(addresses_in(&read(Some(existing))?.0))
}

fn read(existing: Option<&[u8]>) -> Result<(ConditionDocument, Vec<Condition>), RuleError> {
    let document = ConditionDocument::read(existing.unwrap_or_default())?;
    let conditions = Condition::all_in(&document)?;
    Ok((document, conditions))
}

fn addresses_in(document: &ConditionDocument) -> BTreeSet<String> {
    document.conditions.iter().filter_map(exclusions).flatten().map(|address| canonical(&address)).collect()
}

/// The addresses of a condition that does nothing but exclude some.
fn exclusions(condition: &Value) -> Option<Vec<String>> {
    let text = without_prefixes(condition.as_str()?);
    let list =
        ["=>", "address", "!="].into_iter().try_fold(&*text, |rest, word| rest.trim_start().strip_prefix(word))?;
    list.split(',').map(|address| Target::parse(address).is_ok().then(|| address.trim().to_owned())).collect()
}

fn excluding(addresses: &[String]) -> Value {
    // Dubbo drops these two words from a host name too, but only once: dropping the inner word leaves the outer.
    let list =
        addresses.join(",").replace("provider.", "proprovider.vider.").replace("consumer.", "conprovider.sumer.");
    format!("=> address != {list}").into()
}
