//! The names of sequential nodes, as Curator writes them, and their order.

pub(super) const LOCK: &str = "lock-";
pub(super) const READER: &str = "__READ__";
pub(super) const WRITER: &str = "__WRIT__";
pub(super) const CANDIDATE: &str = "latch-";

/// A name that nobody else has, up to its number.
pub(super) fn unique(marker: &str) -> String {
    let id = format!("{:032x}", rand::random::<u128>());
    format!("_c_{}-{}-{}-{}-{}-{marker}", &id[..8], &id[8..12], &id[12..16], &id[16..20], &id[20..])
}

/// The number after one of these markers; none for a foreign name.
pub(super) fn number(name: &str, markers: &[&str]) -> Option<i32> {
    let (_, digits) = markers.iter().find_map(|marker| name.rsplit_once(marker))?;
    // The sign counts towards the width of ten, unless the digits fill that.
    let is_whole = |number: &i32| digits.len() == 10 + usize::from(*number <= -1_000_000_000);
    digits.parse().ok().filter(is_whole)
}

/// The names with one of these markers, oldest first, each with how long after `origin` it was numbered. Numbers
/// wrap, so only their differences have an order.
fn by_age(names: Vec<String>, markers: &[&str], origin: i32) -> impl Iterator<Item = (i32, String)> + use<> {
    let age = |name: String| Some((number(&name, markers)?.wrapping_sub(origin), name));
    let mut aged: Vec<_> = names.into_iter().filter_map(age).collect();
    aged.sort_unstable();
    aged.into_iter()
}

/// The names with one of these markers that were numbered before `own`, oldest first.
pub(super) fn before(own: i32, names: Vec<String>, markers: &[&str]) -> Vec<String> {
    by_age(names, markers, own).take_while(|(after, _)| *after < 0).map(|(_, name)| name).collect()
}

/// All the names with this marker, oldest first.
pub(super) fn in_order(names: Vec<String>, marker: &str) -> Vec<String> {
    let origin = names.iter().find_map(|name| number(name, &[marker])).unwrap_or_default();
    by_age(names, &[marker], origin).map(|(_, name)| name).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Path;

    fn named(numbers: &[i32]) -> Vec<String> {
        numbers.iter().map(|number| Path::from(unique(LOCK)).numbered(*number).to_string()).collect()
    }

    #[test]
    fn order_holds_where_numbers_wrap_and_where_they_change_width() {
        for first in [0, i32::MAX - 2, -1_000_000_002, -3] {
            let line = named(&[0, 1, 2, 3, 4, 5].map(|step| first.wrapping_add(step)));
            let mut listed = line.clone();
            listed.sort();
            assert_eq!(before(first.wrapping_add(4), listed.clone(), &[LOCK]), line[..4]);
            assert_eq!(in_order(listed, LOCK), line);
        }
    }

    #[test]
    fn foreign_names_have_no_number() {
        for name in ["readme", "lock-", "lock-1", "lock-00000000001", "lock-9999999999", "latch-0000000001"] {
            assert_eq!(number(name, &[LOCK]), None, "{name}");
        }
        assert_eq!(number("lock-0000000007", &[LOCK]), Some(7));
    }
}
