//! Weights, and the items that make Java consumers honour them.
//!
//! Every item written here has a `type`. That marks it, and gives it a switch apart from the rule's `enabled`.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde_json::json;

use super::target::Target;
use super::{Edit, write};
use crate::dubbo::ServiceUrl;
use crate::dubbo::rules::address::{ANY_HOST, canonical};
use crate::dubbo::rules::documents::{Item, JAVA_ONLY, OverrideDocument};
use crate::dubbo::rules::key::Scope;
use crate::dubbo::rules::overrides::Override;
use crate::dubbo::rules::yaml::{self, scalar};
use crate::dubbo::rules::{Rule, RuleError, RuleKey, Rules};

const OURS: &str = "rollcall";
/// Before an address, it hides an item from all but the consumers that look for addresses by substring.
const SHIELD: &str = "only-2.7-";
const STRIPPED: &str = "rollcall.stripped";

/// Sets the weight of `address` for every consumer, in the node [`RuleKey::configurator_node`].
///
/// `siblings` are the service's providers as registered. Dubbo 2.7 gives a weight to every address that is part of
/// the named one's text, so any such sibling has its present weight written down for those consumers.
pub fn weigh(
    key: &RuleKey,
    existing: Option<&[u8]>,
    address: &str,
    weight: u32,
    siblings: &[ServiceUrl],
) -> Result<Edit, RuleError> {
    let target = Target::parse(address)?;
    i32::try_from(weight).map_err(|_| RuleError::BadWeight)?;
    let mut sheet = Sheet::read(key, existing)?;
    sheet.claim(key)?;
    sheet.weights.insert(target.canonical, (target.spellings, weight));

    let others = Rule::parse(
        &format!("/dubbo/config/dubbo/{}", key.configurator_node()),
        yaml::write(&sheet.others)?.as_bytes(),
    )?;
    let others = Rules::from_iter([others]);
    for sibling in siblings.iter().filter(|sibling| key.names(sibling)) {
        if let Ok(Target { canonical, .. }) = Target::parse(&sibling.address()) {
            sheet.shields.insert(canonical, others.standing(sibling).weight());
        }
    }
    sheet.finish(key)
}

/// Removes the weight that [`weigh`] gave to `address`, and with the last one all that was written to support them.
pub fn unweigh(key: &RuleKey, existing: Option<&[u8]>, address: &str) -> Result<Edit, RuleError> {
    let target = Target::parse(address)?;
    let mut sheet = Sheet::read(key, existing)?;
    if sheet.weights.remove(&target.canonical).is_some() { sheet.finish(key) } else { Ok(Edit::Keep) }
}

/// The addresses to which [`weigh`] gave a weight in this rule.
pub fn weights(key: &RuleKey, existing: &[u8]) -> Result<BTreeMap<String, u32>, RuleError> {
    Ok(Sheet::read(key, Some(existing))?.weights.into_iter().map(|(address, (_, weight))| (address, weight)).collect())
}

/// A rule, with the items written here set apart by canonical address.
struct Sheet {
    before: Vec<Item>,
    others: OverrideDocument,
    /// With each address's spellings.
    weights: BTreeMap<String, (Vec<String>, u32)>,
    shields: BTreeMap<String, u32>,
}

impl Sheet {
    fn read(key: &RuleKey, existing: Option<&[u8]>) -> Result<Self, RuleError> {
        let mut others: OverrideDocument = yaml::read(existing.unwrap_or_default())?;
        Override::all_in(&Scope::Service(key.clone()), &others)?;
        let before = others.configs.clone();
        let (mut weights, mut shields) = (BTreeMap::new(), BTreeMap::new());
        others.configs.retain(|item| {
            let weight = item.parameters.get("weight").and_then(scalar).and_then(|weight| weight.parse().ok());
            match (item.kind.as_deref(), item.provider_addresses.first().zip(weight)) {
                (Some(OURS), Some((address, weight)))
                    if *item == weight_item(OURS, &item.provider_addresses, weight) =>
                {
                    weights.insert(canonical(address), (item.provider_addresses.clone(), weight));
                }
                (Some(JAVA_ONLY), shield) => {
                    shields.extend(shield.map(|(address, weight)| (address.replacen(SHIELD, "", 1), weight)));
                }
                _ => return true,
            }
            false
        });
        Ok(Self { before, others, weights, shields })
    }

    /// Makes sure that Dubbo 3, which checks `key`, will read the rule.
    fn claim(&mut self, key: &RuleKey) -> Result<(), RuleError> {
        let (header, wanted) = (&mut self.others.header, key.service_key());
        let is_read = header.key.as_ref().is_some_and(|key| key == &wanted || key == "*")
            && header.scope.as_ref().is_none_or(|scope| scope != "application");
        if self.others.configs.is_empty() {
            header.config_version.get_or_insert("v2.7".into());
            (header.scope, header.key) = (Some("service".into()), Some(wanted.into()));
            self.others.enabled.get_or_insert(true);
        } else if !is_read {
            return Err(RuleError::WrongKey(wanted));
        }
        Ok(())
    }

    fn finish(self, key: &RuleKey) -> Result<Edit, RuleError> {
        let Self { before, others: mut document, weights, mut shields } = self;
        shields.retain(|victim, _| {
            let hits = |address: &String| address != victim && (address.contains(victim) || address.contains(ANY_HOST));
            !victim.contains(ANY_HOST) && weights.keys().any(hits)
        });
        let shields = shields.iter().filter_map(|(address, &weight)| {
            let spellings = Target::parse(address).ok()?.spellings;
            let hidden: Vec<_> = spellings.iter().map(|spelling| format!("{SHIELD}{spelling}")).collect();
            Some((address, weight_item(JAVA_ONLY, &hidden, weight)))
        });
        let weighed =
            weights.iter().map(|(address, (spellings, weight))| (address, weight_item(OURS, spellings, *weight)));
        // Later items win, so those that 2.7 takes too widely come first.
        let mut items: Vec<_> = shields.chain(weighed).collect();
        items.sort_by_key(|(address, _)| Reverse((address.contains(ANY_HOST), address.len())));
        document.configs.extend(items.into_iter().map(|(_, item)| item));
        if !weights.is_empty() {
            document.configs.extend(against_the_shortcut(key, document.header.is_v3()));
        }
        match &document.configs {
            configs if configs.is_empty() => Ok(Edit::Delete),
            configs if *configs == before => Ok(Edit::Keep),
            _ => write(&document),
        }
    }
}

/// Dubbo 3's `random` ignores all weights if the first provider has neither `weight` nor `timestamp`, and at
/// interface level it strips timestamps. `timestamp=0` cures that without touching anyone's weight, but would end
/// warm-up for all other consumers. Only at interface level do overrides see a URL without `interface`, and a `~`
/// test cannot ask for absence: so mark all, unmark those that have it, and set the timestamp of the rest.
fn against_the_shortcut(key: &RuleKey, is_v3: bool) -> [Item; 3] {
    let mut set = item(JAVA_ONLY, &[(&format!("~{STRIPPED}"), "true"), ("timestamp", "0")]);
    // In a v3.0 rule, Dubbo 3 reads `match` and no `~` tests.
    set.selector = is_v3.then(|| json!({"param": [{"key": "timestamp", "value": {"empty": "true"}}]}));
    [
        item(JAVA_ONLY, &[(STRIPPED, "true")]),
        item(JAVA_ONLY, &[("~interface", key.service()), (STRIPPED, "false")]),
        set,
    ]
}

fn weight_item(kind: &str, addresses: &[String], weight: u32) -> Item {
    Item { provider_addresses: addresses.to_vec(), ..item(kind, &[("weight", &weight.to_string())]) }
}

fn item(kind: &str, parameters: &[(&str, &str)]) -> Item {
    Item {
        kind: Some(kind.into()),
        enabled: Some(true),
        side: Some("consumer".into()),
        addresses: vec![ANY_HOST.into()],
        parameters: parameters.iter().map(|&(key, value)| (key.into(), value.into())).collect(),
        ..Item::default()
    }
}
