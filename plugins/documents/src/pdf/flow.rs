//! Reading order: down the page, and through each column of prose before the next.

use std::ops::Range;

use hayro_interpret::kurbo::Rect;
use office::table::Table;

use super::lines::{self, BULLETS, Line, Span, WIDE_GAP, by_baseline, cover};
use super::unruled;
use super::words::{Word, body_size};
use crate::Block;

/// In ems.
const MIN_COLUMN_WIDTH: f64 = 9.0;
const PARAGRAPH_PITCH: f64 = 1.75;
/// Times the size of the body's text.
const HEADING_SIZE: f64 = 1.2;

const MAX_LINES_ABOVE_COLUMNS: usize = 12;

struct Flow<'a> {
    blocks: Vec<Block>,
    body_size: f64,
    is_right_to_left: bool,
    rules: &'a [Rect],
    /// The baseline and size of the last line, while its paragraph may go on.
    last: Option<(f64, f64)>,
}

pub fn blocks(words: Vec<Word>, tables: Vec<Span>, rules: &[Rect], is_right_to_left: bool) -> Vec<Block> {
    let mut flow =
        Flow { blocks: Vec::new(), body_size: body_size(&words), is_right_to_left, rules, last: None };
    let phrases = lines::phrases(words).into_iter().map(Span::from);
    flow.region(phrases.chain(tables).collect());
    flow.blocks
}

impl Flow<'_> {
    fn region(&mut self, phrases: Vec<Span>) {
        let rough = by_baseline(phrases, |phrase| &phrase.word);
        let lines: Vec<_> = rough.iter().map(|line| self.joined(line)).collect();
        let mut at = 0;
        while at < lines.len() {
            at += if let Some((length, gutter)) = self.columns(&rough[at..]) {
                let (left, right) = rough[at..at + length]
                    .iter()
                    .flatten()
                    .cloned()
                    .partition(|phrase| phrase.word.left < gutter);
                let sides = if self.is_right_to_left { [right, left] } else { [left, right] };
                sides.into_iter().for_each(|side| self.region(side));
                length
            } else if let Some((table, length)) = self.table(&lines[at..], &rough[at..]) {
                self.blocks.push(Block::Table(table));
                self.last = None;
                length
            } else {
                self.line(&lines[at]);
                1
            };
        }
    }

    /// The spans of a line of phrases. Writing from the right is mirrored, and can then be read as any other.
    fn joined(&self, phrases: &Line) -> Line {
        let words = phrases.iter().filter(|phrase| phrase.table.is_none()).map(|phrase| phrase.word.clone());
        let mut spans = lines::spans_of_line(words.collect(), &[]);
        spans.extend(
            phrases
                .iter()
                .filter(|phrase| phrase.table.is_some() || spans.is_empty())
                .cloned()
                .collect::<Vec<_>>(),
        );
        if self.is_right_to_left {
            for Span { word, gaps, .. } in &mut spans {
                (word.left, word.right) = (-word.right, -word.left);
                gaps.clear();
            }
        }
        spans.sort_by(|a, b| a.word.left.total_cmp(&b.word.left));
        spans
    }

    /// Columns of prose are aligned too, and a page's heading above them would pass for a table's.
    fn table(&self, lines: &[Line], rough: &[Line]) -> Option<(Table, usize)> {
        let (table, length) = unruled::table(lines, self.rules)?;
        let is_mostly_prose =
            |&start: &usize| self.columns(&rough[start..]).is_some_and(|(prose, _)| prose * 2 > length);
        match (1..length.min(MAX_LINES_ABOVE_COLUMNS)).find(is_mostly_prose) {
            Some(start) => unruled::table(&lines[..start], self.rules),
            None => Some((table, length)),
        }
    }

    /// How many of `lines` are set in columns, and where the first gutter beside prose is.
    fn columns(&self, lines: &[Line]) -> Option<(usize, f64)> {
        let mut columns = Vec::new();
        let mut length = 0;
        for (index, line) in lines.iter().enumerate() {
            let mut wider = columns.clone();
            for span in line.iter() {
                cover(&mut wider, span.extent(), WIDE_GAP * self.body_size);
            }
            let is_far =
                index > 0 && line[0].word.baseline - lines[index - 1][0].word.baseline > 5.0 * self.body_size;
            // One column may start a few lines above the other.
            if wider.len() < 2 && (index > 3 || columns.len() > 1)
                || is_far && line.len() == 1 && lines.len() - index < 3
            {
                break;
            }
            columns = wider;
            length = index + 1;
        }
        let band = &lines[..length];
        if columns.len() < 2 {
            return None;
        }
        let prose = columns.iter().position(|column| self.is_prose(band, column))?;
        let gutter = columns[prose.max(1)].start;
        let other = if prose == 0 {
            columns[columns.len() - 1].end - gutter
        } else {
            columns[prose - 1].end - columns[0].start
        };
        let has_figures =
            |line: &&Line| line.iter().filter(|span| lines::is_figure(&span.word.text)).count() > 0;
        let is_itemised = columns.iter().filter(|column| self.is_prose(band, column)).count() == 1
            && band.iter().filter(has_figures).count() * 4 > length;
        (other > MIN_COLUMN_WIDTH * self.body_size && !is_itemised).then_some((length, gutter))
    }

    /// Prose fills its column, and its lines start in mid-sentence.
    fn is_prose(&self, band: &[Line], column: &Range<f64>) -> bool {
        let width = column.end - column.start;
        if width <= MIN_COLUMN_WIDTH * self.body_size {
            return false;
        }
        let phrases =
            band.iter().flatten().map(|phrase| &phrase.word).filter(|word| column.contains(&word.left));
        let words: Vec<_> =
            lines::spans(phrases.cloned().collect()).into_iter().map(|span| span.word).collect();
        let full = words.iter().filter(|word| word.right - word.left > 0.75 * width).count();
        let running = words
            .iter()
            .filter(|word| word.text.starts_with(|c: char| c.is_alphabetic() && !c.is_uppercase()))
            .count();
        full >= 3
            && full * 5 >= words.len() * 2
            && (running * 4 >= words.len() || full >= 8 && full * 10 >= words.len() * 9)
    }

    fn line(&mut self, line: &Line) {
        let (tables, spans): (Vec<_>, Vec<_>) = line.iter().cloned().partition(|span| span.table.is_some());
        if let Some(Span { word: first, .. }) = spans.first() {
            let text = lines::text(&spans);
            let text = match text.strip_prefix(BULLETS).map(str::trim_start) {
                // A hyphen before a figure would read as its sign.
                Some(item) if item.starts_with(|c: char| c.is_ascii_digit()) => format!("• {item}"),
                Some(item) => format!("- {item}"),
                None => text,
            };
            let is_heading = first.size > HEADING_SIZE * self.body_size && text.len() < 150;
            let goes_on = self.last.is_some_and(|(baseline, size)| {
                (0.0..PARAGRAPH_PITCH * size).contains(&(first.baseline - baseline))
                    && (size - first.size).abs() < 0.1 * size
            });
            match self.blocks.last_mut() {
                Some(Block::Text(paragraph)) if goes_on => {
                    paragraph.extend([if is_heading { " " } else { "\n" }, &text])
                }
                _ if is_heading => self.blocks.push(Block::Text(format!(
                    "{} {text}",
                    if first.size > 1.6 * self.body_size { "#" } else { "##" }
                ))),
                _ => self.blocks.push(Block::Text(text)),
            }
            self.last = Some((first.baseline, first.size));
        }
        self.blocks.extend(tables.into_iter().filter_map(|span| Some(Block::Table(*span.table?))));
    }
}
