//! Each value in `docs/limits.md` links to its constant, as in `[4 MiB](../src/file.rs "NAME")`.

use std::path::Path;

fn number(text: &str) -> u64 {
    let digits = text.trim().replace(['_', ','], "");
    let parsed = digits.strip_prefix("0x").map_or_else(|| digits.parse(), |hex| u64::from_str_radix(hex, 16));
    parsed.unwrap_or_else(|_| panic!("{text:?} is no number"))
}

/// A sum of numbers and shifts, or so many seconds.
fn evaluate(expression: &str) -> u64 {
    let term = |text: &str| {
        let text = text.trim_matches([' ', '(', ')']);
        text.split_once("<<").map_or_else(|| number(text), |(base, bits)| number(base) << number(bits))
    };
    expression.trim_start_matches("Duration::from_secs").split('+').map(term).sum()
}

fn stated(text: &str) -> u64 {
    let (digits, unit) = text.split_once(' ').unwrap_or((text, ""));
    number(digits) << ["KiB", "MiB", "GiB"].iter().position(|known| *known == unit).map_or(0, |power| 10 * (power + 1))
}

#[test]
fn the_page_agrees_with_the_constants() {
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs");
    let page = std::fs::read_to_string(docs.join("limits.md")).unwrap();
    let mut seen = std::collections::HashSet::new();
    for link in page.split('[').filter_map(|rest| Some(rest.split_once("\")")?.0)) {
        let (value, target) = link.split_once("](").unwrap();
        let (file, name) = target.split_once(" \"").unwrap();
        let source = std::fs::read_to_string(docs.join(file)).unwrap();
        let (_, rest) = source.split_once(&format!("const {name}: ")).unwrap_or_else(|| panic!("no {target}"));
        assert_eq!(stated(value), evaluate(rest.split(['=', ';']).nth(1).unwrap().trim()), "{target}");
        assert!(seen.insert(target), "{target} is listed twice");
    }
    assert_eq!(seen.len(), page.matches(".rs ").count());
}
