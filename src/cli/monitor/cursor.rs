//! A selection in a sorted map that changes under it.

use std::collections::BTreeMap;

#[derive(Clone, Copy)]
pub enum Motion {
    Up(usize),
    Down(usize),
    First,
    Last,
}

/// It holds a key, not an index, so the selection stays put as others come and go, and nothing has to count the
/// rows that are out of sight.
pub struct Cursor<K> {
    /// None until it has been moved, which means the first.
    key: Option<K>,
    /// The selection's row in the window.
    row: usize,
}

impl<K> Default for Cursor<K> {
    fn default() -> Self {
        Cursor { key: None, row: 0 }
    }
}

impl<K: Ord + Clone> Cursor<K> {
    /// If the selected entry has gone, its neighbour stands in.
    pub fn selected<'a, V>(&self, map: &'a BTreeMap<K, V>) -> Option<(&'a K, &'a V)> {
        match &self.key {
            Some(key) => map.range(key..).next().or_else(|| map.last_key_value()),
            None => map.first_key_value(),
        }
    }

    pub fn go<V>(&mut self, map: &BTreeMap<K, V>, motion: Motion) {
        let Some((from, _)) = self.selected(map) else { return };
        let (to, row) = match motion {
            Motion::Up(rows) => (map.range(..=from).rev().take(rows + 1).last(), self.row.saturating_sub(rows)),
            Motion::Down(rows) => (map.range(from..).take(rows + 1).last(), self.row.saturating_add(rows)),
            Motion::First => (map.first_key_value(), 0),
            Motion::Last => (map.last_key_value(), usize::MAX),
        };
        *self = Cursor { key: to.map(|(key, _)| key.clone()), row };
    }

    /// Up to `height` entries around the selection, and the selection's row among them.
    pub fn window<'a, V>(&mut self, map: &'a BTreeMap<K, V>, height: usize) -> (Vec<(&'a K, &'a V)>, usize) {
        let Some((selected, _)) = self.selected(map).filter(|_| height > 0) else { return (Vec::new(), 0) };
        let from_selection = map.range(selected..).take(height).count();
        let wanted_above = self.row.clamp(height - from_selection, height - 1);
        let mut window: Vec<_> = map.range(..selected).rev().take(wanted_above).collect();
        window.reverse();
        self.row = window.len();
        window.extend(map.range(selected..).take(height - self.row));
        (window, self.row)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn look(cursor: &mut Cursor<u32>, map: &BTreeMap<u32, ()>) -> (Vec<u32>, usize) {
        let (window, row) = cursor.window(map, 3);
        (window.into_iter().map(|(key, ())| *key).collect(), row)
    }

    #[test]
    fn the_window_scrolls_only_when_the_selection_reaches_its_edge() {
        let (map, mut cursor) = ((1..=6).map(|key| (key, ())).collect(), Cursor::default());
        for (motion, window, row) in [
            (Motion::Up(1), [1, 2, 3], 0),
            (Motion::Down(2), [1, 2, 3], 2),
            (Motion::Down(1), [2, 3, 4], 2),
            (Motion::Up(1), [2, 3, 4], 1),
            (Motion::Down(99), [4, 5, 6], 2),
            (Motion::First, [1, 2, 3], 0),
            (Motion::Last, [4, 5, 6], 2),
        ] {
            cursor.go(&map, motion);
            assert_eq!(look(&mut cursor, &map), (window.to_vec(), row));
        }
    }

    #[test]
    fn the_selection_outlasts_changes() {
        let (mut map, mut cursor) = (BTreeMap::from([(10, ()), (20, ()), (30, ())]), Cursor::default());
        cursor.go(&map, Motion::Down(1));
        map.insert(15, ());
        assert_eq!(look(&mut cursor, &map), (vec![15, 20, 30], 1));
        map.retain(|key, ()| *key < 20);
        assert_eq!(look(&mut cursor, &map), (vec![10, 15], 1));
        map.clear();
        assert_eq!(look(&mut cursor, &map), (vec![], 0));
    }
}
