//! What type a column's texts have together. A reading that could go two ways is never picked in silence.

use super::column::{Column, Type, boolean, is_gap};
use super::date::{self, Order};
use super::number::{self, Decimal, Unit, is_id};

/// More are not worth naming.
const MAX_UNITS: usize = 8;
const KEEP_AS_TEXT: &str = "list it in `text_columns`";

/// How often something was seen, and where it first was.
#[derive(Clone, Copy, Default)]
struct Seen<'a> {
    count: usize,
    first: Option<Value<'a>>,
}

#[derive(Clone, Copy)]
struct Value<'a> {
    row: usize,
    text: &'a str,
}

/// Of two readings: where only the first fits, where only the second does, and where both do but differ.
#[derive(Default)]
struct Readings<'a>([Seen<'a>; 3]);

#[derive(Default)]
pub struct Evidence<'a> {
    name: &'a str,
    filled: usize,
    ids: Seen<'a>,
    /// The shortest and the longest of the ids and numbers.
    lengths: Option<(usize, usize)>,
    numbers: Seen<'a>,
    not_numbers: Seen<'a>,
    marks: Readings<'a>,
    units: Vec<Unit<'a>>,
    /// Whether any number has a fraction, with a decimal point and with a decimal comma.
    fractions: [bool; 2],
    /// Such as `1.10`, and such as `1.2`. A column that has both may be of versions.
    padded_fractions: Seen<'a>,
    short_fractions: Seen<'a>,
    /// Whether any number is like `01.10`.
    has_leading_zeros: bool,
    dates: Seen<'a>,
    not_dates: Seen<'a>,
    orders: Readings<'a>,
    short_years: Seen<'a>,
    /// Of the dates whose year has two digits: with that year last, and first.
    year_places: Readings<'a>,
    has_times: bool,
    has_offsets: bool,
    booleans: usize,
    times: usize,
    /// Durations, and dates in a named zone. They are not read, and look as if they were.
    other_times: Seen<'a>,
    /// Of numbers that a triangle makes negative.
    triangles: Seen<'a>,
    has_seconds: bool,
}

/// What the caller, or else the rest of the file, says.
pub struct Hints {
    pub decimal: Option<Decimal>,
    pub day_first: Option<bool>,
    pub year_first: Option<bool>,
    pub has_semicolons: bool,
}

pub struct Verdict {
    kind: Type,
    has_ids: bool,
    has_fractions: bool,
    has_strays: bool,
    unit: Option<String>,
    notes: Vec<String>,
}

impl<'a> Seen<'a> {
    fn add(&mut self, value: Value<'a>) {
        self.count += 1;
        self.first.get_or_insert(value);
    }
}

impl std::fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "`{:.60}` in data row {}", self.text, self.row + 1)
    }
}

impl<'a> Readings<'a> {
    fn add<T: PartialEq>(&mut self, first: Option<T>, second: Option<T>, value: Value<'a>) {
        match (first, second) {
            (Some(_), None) => self.0[0].add(value),
            (None, Some(_)) => self.0[1].add(value),
            (first, second) if first != second => self.0[2].add(value),
            _ => {}
        }
    }

    fn examples(&self) -> [Option<Value<'a>>; 3] {
        self.0.map(|seen| seen.first)
    }

    /// Whether only the first, or only the second, has anything for it.
    fn favour_first(&self) -> Option<bool> {
        let [first, second, _] = self.examples().map(|example| example.is_some());
        (first != second).then_some(first)
    }
}

impl<'a> Evidence<'a> {
    pub fn of(column: &'a Column) -> Self {
        let mut evidence = Self { name: &column.name, ..Self::default() };
        let values = (0..column.rows()).map(|row| Value { row, text: column.written(row) });
        for value in values.filter(|value| !is_gap(value.text)) {
            evidence.add(value, column.is_exact[value.row]);
        }
        evidence
    }

    fn add(&mut self, value: Value<'a>, is_exact: bool) {
        let text = value.text;
        self.filled += 1;
        // A unit is shorter, and a month's name has a space or a hyphen after it.
        let starts_with_word =
            text.as_bytes().get(..5).is_some_and(|start| start.iter().all(u8::is_ascii_alphabetic));
        let is_name = starts_with_word && !text.bytes().any(|byte| b" -".contains(&byte));
        let has_digit = !is_name && text.bytes().any(|byte| byte.is_ascii_digit());
        if is_id(text) {
            self.ids.add(value);
            self.measure(text);
        } else if is_exact {
            self.fractions = self.fractions.map(|has| has || text.contains('.'));
            self.numbers.add(value);
            self.not_dates.add(value);
        } else if let Some(number) = has_digit.then(|| number::Spelling::of(text)).flatten() {
            self.add_number(number, value);
        } else if let Some(date) = has_digit.then(|| date::Spelling::of(text)).flatten() {
            self.add_date(&date, value);
        } else {
            self.not_numbers.add(value);
            self.not_dates.add(value);
            self.booleans += usize::from(boolean(text).is_some());
            if has_digit && date::time(text).is_some() {
                self.times += 1;
                self.has_seconds |= text.matches(':').count() > 1;
            } else if has_digit && (date::is_duration(text) || date::has_named_zone(text)) {
                self.other_times.add(value);
            }
        }
    }

    fn measure(&mut self, text: &str) {
        let (shortest, longest) = self.lengths.unwrap_or((usize::MAX, 0));
        self.lengths = Some((shortest.min(text.len()), longest.max(text.len())));
    }

    fn add_number(&mut self, number: number::Spelling<'a>, value: Value<'a>) {
        self.numbers.add(value);
        self.not_dates.add(value);
        self.measure(value.text);
        self.marks.add(number.with_point, number.with_comma, value);
        if !value.text.is_ascii() && value.text.contains(['▲', '△']) {
            self.triangles.add(value);
        }
        let bytes = value.text.as_bytes();
        self.fractions =
            [self.fractions[0] || bytes.contains(&b'.'), self.fractions[1] || bytes.contains(&b',')];
        self.has_leading_zeros |= matches!(bytes, [b'0', b'0'..=b'9', b'.', ..]);
        match bytes {
            [.., b'.', b'1'..=b'9', b'0'] => self.padded_fractions.add(value),
            [.., b'.', _] => self.short_fractions.add(value),
            _ => {}
        }
        let is_new = |unit: &Unit| self.units.len() < MAX_UNITS && !self.units.contains(unit);
        self.units.extend(number.unit.filter(is_new));
    }

    fn add_date(&mut self, date: &date::Spelling, value: Value<'a>) {
        self.dates.add(value);
        self.not_numbers.add(value);
        self.orders.add(date.day_first, date.month_first, value);
        if date.has_short_year {
            self.short_years.add(value);
            self.year_places.add(date.day_first.or(date.month_first), date.year_first, value);
        }
        self.has_times |= date.has_time();
        self.has_offsets |= date.offset.is_some();
    }

    pub fn decimal(&self) -> Option<Decimal> {
        let is_point = self.marks.favour_first().filter(|_| self.is_numeric())?;
        Some(if is_point { Decimal::Point } else { Decimal::Comma })
    }

    pub fn day_first(&self) -> Option<bool> {
        self.orders
            .favour_first()
            .filter(|_| self.is_dated() && self.year_places.favour_first() != Some(false))
    }

    /// Codes such as `01.10` all have one length, and padded prices do not.
    fn has_ids(&self) -> bool {
        self.ids.count > 0
            || self.has_leading_zeros && self.lengths.is_some_and(|(shortest, longest)| shortest == longest)
    }

    fn is_numeric(&self) -> bool {
        // A word is a unit only where it is the column's one unit, and nearly every value is a number.
        let has_words = self.units.iter().any(|unit| matches!(unit, Unit::Word(_)));
        let are_names = has_words && (self.units.len() > 1 || self.numbers.count * 10 < self.filled * 9);
        !self.has_ids() && self.numbers.count > 0 && self.numbers.count * 2 >= self.filled && !are_names
    }

    fn is_dated(&self) -> bool {
        // Codes such as 20-11-45 are dates by chance, so some of them are none, or only in another order.
        let is_mixed = matches!(self.year_places.examples(), [Some(_), Some(_), _]);
        let are_codes =
            is_mixed || self.short_years_have_hyphens() && self.not_dates.count * 10 > self.filled;
        self.dates.count * 2 > self.filled && !are_codes
    }

    fn short_years_have_hyphens(&self) -> bool {
        self.short_years.first.is_some_and(|value| value.text.get(2..3) == Some("-"))
    }

    /// An error says what is ambiguous.
    pub fn verdict(&self, hints: &Hints) -> Result<Verdict, String> {
        let name = self.name;
        let mut notes = Vec::new();
        let (kind, strays) = if self.is_numeric() {
            (self.number_type(hints, &mut notes)?, Some((self.not_numbers, "numbers", "They stay text")))
        } else if self.is_dated() {
            (
                self.date_type(hints, &mut notes)?,
                Some((self.not_dates, "dates", "They compare as text, so filter them out")),
            )
        } else if self.filled > 0 && self.booleans == self.filled {
            (Type::Boolean, None)
        } else if self.filled > 0 && self.times == self.filled {
            (Type::Time { has_seconds: self.has_seconds }, None)
        } else {
            notes.extend(
                self.why_text()
                    .or(self.why_not_times())
                    .map(|odd| format!("`{name}` is text because of values like {odd}, and sorts as text")),
            );
            (Type::Text, None)
        };
        let strays = strays.and_then(|(seen, what, advice)| {
            Some(format!(
                "`{name}` has {} values that are not {what}, such as {}. {advice}",
                seen.count, seen.first?
            ))
        });
        Ok(Verdict {
            kind,
            has_ids: self.has_ids(),
            has_fractions: matches!(kind, Type::Number(decimal) if self.fractions[decimal as usize]),
            has_strays: strays.is_some(),
            unit: self.units.first().filter(|_| self.is_numeric()).map(|unit| unit.text().into()),
            notes: notes.into_iter().chain(strays).collect(),
        })
    }

    /// For a column that a reader could take for one of numbers. Those of one length sort alike either way.
    fn why_text(&self) -> Option<Value<'a>> {
        let has_numbers = (self.numbers.count + self.ids.count) * 4 > self.filled && self.numbers.count > 0;
        let differ = self.lengths.is_some_and(|(shortest, longest)| shortest != longest);
        self.ids.first.or(self.not_numbers.first).or(self.numbers.first).filter(|_| has_numbers && differ)
    }

    /// For one that a reader could take for dates or times. Those with short years may be codes.
    fn why_not_times(&self) -> Option<Value<'a>> {
        let count = self.dates.count - self.short_years.count + self.times + self.other_times.count;
        self.other_times
            .first
            .or(self.not_dates.first.filter(|_| self.dates.count > 0))
            .filter(|_| count * 4 > self.filled)
    }

    fn number_type(&self, hints: &Hints, notes: &mut Vec<String>) -> Result<Type, String> {
        let name = self.name;
        let decimal = match (self.marks.examples(), self.decimal().or(hints.decimal)) {
            ([Some(point), Some(comma), _], _) => {
                return Err(format!(
                    "`{name}` mixes decimal marks: {point} and {comma}. Correct the file, or {KEEP_AS_TEXT}"
                ));
            }
            (_, Some(decimal)) => decimal,
            ([.., Some(either)], None) if hints.has_semicolons => {
                return Err(format!(
                    "`{name}` is ambiguous: {either} may have a decimal mark or a thousands separator. Set `decimal` to \".\" or \",\""
                ));
            }
            ([.., either], None) => {
                let advice =
                    "`.` was taken as the decimal mark and `,` as a thousands separator; else set `decimal`";
                notes.extend(
                    either.map(|either| format!("`{name}` is ambiguous, as with {either}: {advice}")),
                );
                Decimal::Point
            }
        };
        match &self.units.iter().map(|unit| unit.text()).collect::<Vec<_>>()[..] {
            [] => {}
            [unit] => notes.push(format!("`{name}` is in {unit}")),
            units => {
                return Err(format!(
                    "`{name}` mixes units ({}), so its numbers can't be compared. Give each a column, or {KEEP_AS_TEXT}",
                    units.join(", ")
                ));
            }
        }
        notes.extend(self.triangles.first.map(|marked| {
            format!("`{name}` has {marked}, which was read as negative; if the triangle means a rise, {KEEP_AS_TEXT}")
        }));
        if let Some((padded, short)) = self.padded_fractions.first.zip(self.short_fractions.first) {
            notes.push(format!("`{name}` has {padded} beside {short}, which were read as numbers; if they are versions or codes, {KEEP_AS_TEXT}"));
        }
        Ok(Type::Number(decimal))
    }

    fn date_type(&self, hints: &Hints, notes: &mut Vec<String>) -> Result<Type, String> {
        let name = self.name;
        let kind = Type::Date { order: self.order(hints)?, has_times: self.has_times };
        if let Some(Value { text, .. }) = self.short_years.first {
            notes.push(format!(
                "`{name}` has years of two digits, and `{text}` was read as {}; else set `year_first`, or {KEEP_AS_TEXT}",
                kind.read(text).unwrap_or_default().text()
            ));
        }
        notes.extend(self.has_offsets.then(|| format!("`{name}` has time zones, and is given in UTC")));
        Ok(kind)
    }

    fn order(&self, hints: &Hints) -> Result<Order, String> {
        let name = self.name;
        let year_first = self.year_places.favour_first().map(|is_last| !is_last).or(hints.year_first);
        match (year_first, self.year_places.examples()) {
            (Some(true), _) if self.short_years.count > 0 => return Ok(Order::Year),
            (None, [.., Some(either)]) if self.short_years_have_hyphens() => {
                return Err(format!(
                    "`{name}` is ambiguous: {either} may have the year first or last. Set `year_first` to true or false, or {KEEP_AS_TEXT}"
                ));
            }
            _ => {}
        }
        match (self.orders.examples(), self.day_first().or(hints.day_first)) {
            ([Some(day), Some(month), Some(_)], None) => Err(format!(
                "`{name}` mixes the orders of day and month: {day} and {month}. Correct the file, or set `day_first`"
            )),
            ([.., Some(either)], None) => Err(format!(
                "`{name}` is ambiguous: {either} may have the day or the month first. Set `day_first` to true or false"
            )),
            (_, Some(false)) => Ok(Order::Month),
            _ => Ok(Order::Day),
        }
    }
}

impl Verdict {
    /// Gives what a reader should know of it.
    pub fn apply(self, column: &mut Column) -> Vec<String> {
        column.kind = self.kind;
        column.has_ids = self.has_ids;
        column.has_fractions = self.has_fractions;
        column.has_strays = self.has_strays;
        column.unit = self.unit.or(column.unit.take());
        self.notes
    }
}
