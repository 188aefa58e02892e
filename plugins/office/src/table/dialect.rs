//! Which delimiter and which kind of quoting a file has: those under which its start is most like a table.

use std::collections::HashMap;

use csv::{ReaderBuilder, StringRecord};

use super::number::Spelling;

/// A tie goes to the later one, since a comma is the likeliest to be part of a value.
const DELIMITERS: [u8; 4] = *b"|,;\t";
const SAMPLE_LINES: usize = 200;

#[derive(Clone, Copy)]
pub struct Dialect {
    pub delimiter: u8,
    quoting: Quoting,
}

#[derive(Clone, Copy, PartialEq)]
enum Quoting {
    /// Quotes are text, as TSV has it.
    None,
    /// `\"` inside quotes.
    Backslash,
    /// `""` inside quotes.
    Doubled,
}

/// How well a record's quotes suit a dialect. Each line of it counts this much.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    Broken = 1,
    Odd = 2,
    Clean = 4,
}

impl Dialect {
    pub fn stated(delimiter: u8) -> Self {
        Self { delimiter, quoting: Quoting::Doubled }
    }

    pub fn of(sample: &[u8]) -> Self {
        let is_likely = |dialect: &Self| match dialect.quoting {
            Quoting::None => b"|\t".contains(&dialect.delimiter) && sample.contains(&b'"'),
            Quoting::Backslash => sample.windows(2).any(|pair| pair == br#"\""#),
            Quoting::Doubled => true,
        };
        let quotings = [Quoting::None, Quoting::Backslash, Quoting::Doubled];
        let all =
            DELIMITERS.into_iter().flat_map(|delimiter| quotings.map(|quoting| Self { delimiter, quoting }));
        let scored = all
            .filter(is_likely)
            .map(|dialect| (dialect.score(sample), dialect))
            .filter(|(score, _)| *score > 0);
        // With no sign of any, a semicolon would make every `1.234` ambiguous.
        scored.max_by_key(|(score, _)| *score).map_or(Self::stated(b'\t'), |(_, dialect)| dialect)
    }

    pub fn reader(self) -> ReaderBuilder {
        let mut builder = ReaderBuilder::new();
        builder.delimiter(self.delimiter).has_headers(false).flexible(true);
        builder
            .quoting(self.quoting != Quoting::None)
            .escape((self.quoting == Quoting::Backslash).then_some(b'\\'));
        builder
    }

    /// Counts the lines of the records that have the commonest number of cells.
    fn score(self, sample: &[u8]) -> usize {
        let records: Vec<_> =
            self.reader().from_reader(sample).into_records().take(SAMPLE_LINES).flatten().collect();
        let is_one_number =
            |row: &StringRecord| Spelling::of(row.iter().collect::<Vec<_>>().join(",").trim()).is_some();
        // A comma inside a number is no sign of a delimiter.
        if self.delimiter == b','
            && records.first().is_some_and(|header| header.len() == 1)
            && records[1..].iter().all(is_one_number)
        {
            return 0;
        }
        let mut by_width = HashMap::<_, usize>::new();
        let mut lines = 0;
        for record in &records {
            let breaks = |end| record.as_slice().matches(end).count();
            let own_lines = 1 + breaks('\n').max(breaks('\r'));
            lines += own_lines;
            if record.len() > 1 && lines <= SAMPLE_LINES {
                let start = record.position().map_or(0, |start| start.byte() as usize);
                *by_width.entry(record.len()).or_default() +=
                    own_lines * self.fit(record, &sample[start..]) as usize;
            }
        }
        by_width.into_values().max().unwrap_or(0)
    }

    /// `written` starts with the record as the file has it.
    fn fit(self, record: &StringRecord, written: &[u8]) -> Fit {
        let mut written = &written[written.iter().take_while(|byte| b"\r\n".contains(byte)).count()..];
        let mut worst = Fit::Clean;
        for cell in record {
            let (expected, fit) = match self.quoting {
                Quoting::None if cell.len() > 1 && cell.starts_with('"') && cell.ends_with('"') => {
                    (cell.into(), Fit::Odd)
                }
                Quoting::None => (cell.into(), Fit::Clean),
                _ if !written.starts_with(b"\"") => {
                    (cell.into(), if cell.contains('"') { Fit::Odd } else { Fit::Clean })
                }
                Quoting::Backslash => {
                    (format!("\"{}\"", cell.replace('\\', r"\\").replace('"', "\\\"")), Fit::Clean)
                }
                Quoting::Doubled => (format!("\"{}\"", cell.replace('"', "\"\"")), Fit::Clean),
            };
            let Some(rest) = written.strip_prefix(expected.as_bytes()) else { return Fit::Broken };
            written = rest.get(1..).unwrap_or_default();
            worst = worst.min(fit);
        }
        worst
    }
}
