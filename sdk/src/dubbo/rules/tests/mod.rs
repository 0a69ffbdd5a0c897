mod editing;
mod mutated;
mod overriding;
mod reading;
mod routing;

use super::*;
use crate::dubbo::ServiceUrl;

const CONDITIONS: &str = "a.B::.condition-router";
const OVERRIDES: &str = "a.B::.configurators";
const TAGS: &str = "stock.tag-router";

fn url(text: &str) -> ServiceUrl {
    text.parse().unwrap()
}

fn consumer() -> ServiceUrl {
    url("consumer://10.0.0.21/a.B?application=shop&zone=a")
}

/// Providers 1 to 4.
fn providers() -> Vec<ServiceUrl> {
    let params = ["zone=a", "zone=b&weight=7", "", "zone=a&dubbo.tag=red"];
    (1..).zip(params).map(|(n, params)| url(&format!("tri://10.0.0.{n}:{n}0/a.B?application=stock&{params}"))).collect()
}

fn parse(node: &str, data: impl AsRef<[u8]>) -> Result<Rule, RuleError> {
    Rule::parse(&format!("/dubbo/config/dubbo/{node}"), data.as_ref())
}

fn rules(nodes: &[(&str, &str)]) -> Rules {
    nodes.iter().map(|(node, text)| parse(node, text).unwrap()).collect()
}

fn url_rule(directory: &str, text: &str) -> Result<Rule, RuleError> {
    Rule::parse(&format!("/dubbo/a.B/{directory}/{}", url(text).node_name()), b"10.0.0.9")
}

/// The numbers of the providers that get the call.
fn reached_among(rules: &Rules, consumer: &ServiceUrl, call: &Call, providers: &[ServiceUrl]) -> String {
    let route = rules.route(consumer, call);
    let grades: Vec<_> = providers.iter().map(|provider| route.grade(provider)).collect();
    let admitted = route.admitted(&grades);
    (1..).zip(&grades).filter(|(_, grade)| admitted.contains(grade)).map(|(n, _)| n.to_string()).collect()
}

fn reached(rules: &Rules, call: &Call) -> String {
    reached_among(rules, &consumer(), call, &providers())
}

fn weights(rules: &Rules) -> Vec<u32> {
    providers().iter().map(|provider| rules.configure(&consumer(), provider).weight()).collect()
}
