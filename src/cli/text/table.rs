//! Aligned columns of text.

use unicode_width::UnicodeWidthStr;

use super::{fit, pad, printable};

const GAP: &str = "  ";
/// A wider cell pushes only its own row out of line, so that one absurd name does not pad every row.
const WIDEST_COLUMN: usize = 120;

pub struct Table {
    /// The first is the headings.
    rows: Vec<Vec<String>>,
}

impl Table {
    /// Cells may hold any text; they are made printable here.
    pub fn new(headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> Table {
        let headings = headings.iter().map(ToString::to_string).collect();
        let rows = rows.into_iter().map(|row| row.iter().map(|cell| printable(cell)).collect());
        Table { rows: std::iter::once(headings).chain(rows).collect() }
    }

    /// Every line, with nothing cut.
    pub fn text(&self) -> String {
        self.lines(&self.widths(), pad).map(|line| line + "\n").collect()
    }

    /// The lines, with the widest columns cut until they fit.
    pub fn lines_within(&self, width: usize) -> Vec<String> {
        let mut widths = self.widths();
        let needed = widths.iter().sum::<usize>() + GAP.len() * widths.len().saturating_sub(1);
        for _ in width..needed {
            if let Some(widest) = widths.iter_mut().max() {
                *widest = widest.saturating_sub(1);
            }
        }
        self.lines(&widths, fit).collect()
    }

    fn widths(&self) -> Vec<usize> {
        let widest =
            |column| self.rows.iter().filter_map(|row| row.get(column)).map(|cell: &String| cell.width()).max();
        (0..).map_while(widest).map(|width| width.min(WIDEST_COLUMN)).collect()
    }

    fn lines(&self, widths: &[usize], place: fn(&str, usize) -> String) -> impl Iterator<Item = String> {
        self.rows.iter().map(move |row| {
            let cells: Vec<_> = row.iter().zip(widths).map(|(cell, width)| place(cell, *width)).collect();
            cells.join(GAP).trim_end().to_owned()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_and_the_widest_gives_way() {
        let rows = [["com.acme.Stock", "12"], ["库存\n", "3"]].map(|row| row.map(String::from).to_vec());
        let table = Table::new(&["NAME", "N"], rows);
        assert_eq!(table.text(), "NAME            N\ncom.acme.Stock  12\n库存�           3\n");
        assert_eq!(table.lines_within(10), ["NAME    N", "com.a…  12", "库存�   3"]);
    }
}
