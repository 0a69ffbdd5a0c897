//! Dubbo's traffic rules: overrides, condition routes and tag routes. Nothing here reads or writes the registry.
//!
//! [`Rule::parse`] reads one node, [`Rules`] applies those that concern a service, and [`edit`] writes them.
//!
//! ```
//! use rollcall_sdk::dubbo::ServiceUrl;
//! use rollcall_sdk::dubbo::rules::{Call, Rule, Rules};
//!
//! let path = "/dubbo/config/dubbo/com.acme.Stock::.condition-router";
//! let rules: Rules = [Rule::parse(path, b"conditions: ['method = put => zone = a']")?].into_iter().collect();
//! let consumer: ServiceUrl = "consumer://10.0.0.21/com.acme.Stock".parse()?;
//!
//! let route = rules.route(&consumer, &Call::default().method("put"));
//! let near = route.grade(&"tri://10.0.0.7:50051/com.acme.Stock?zone=a".parse()?);
//! let far = route.grade(&"tri://10.0.0.8:50051/com.acme.Stock?zone=b".parse()?);
//! assert_eq!(route.admitted(&[near.clone(), far]), [near]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod address;
mod condition;
mod documents;
pub mod edit;
mod error;
mod key;
mod matchers;
mod overrides;
mod route;
mod rule;
mod set;
mod tags;
mod yaml;

pub use error::RuleError;
pub use key::{RuleKey, Subject, is_rule, subject_of};
pub use route::{Call, Grade, Route};
pub use rule::Rule;
pub use set::Rules;

#[cfg(test)]
mod tests;
