//! Dates and times as people write them, and as SQLite does.

use jiff::SignedDuration;
use jiff::civil::{Date, Time};

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

/// Which part of a date comes first.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Order {
    Day,
    Month,
    Year,
}

/// What a text means in each order.
pub struct Spelling {
    pub day_first: Option<Date>,
    pub month_first: Option<Date>,
    pub year_first: Option<Date>,
    /// It is all digits, with two for the year.
    pub has_short_year: bool,
    time: Time,
    /// From UTC.
    pub offset: Option<SignedDuration>,
}

impl Spelling {
    pub fn of(text: &str) -> Option<Self> {
        if !(6..48).contains(&text.len()) {
            return None;
        }
        let (day, time, offset) = match text.find(':') {
            Some(colon) => {
                let (day, clock) = text.split_at(text[..colon].rfind([' ', 'T'])?);
                let (clock, zone) = clock[1..]
                    .split_at(clock[1..].find(['Z', 'U', 'G', '+', '-']).unwrap_or(clock.len() - 1));
                let offset = if zone.is_empty() { None } else { Some(offset(zone)?) };
                (day.trim_end_matches([' ', ',']), time(clock)?, offset)
            }
            None => (text, Time::midnight(), None),
        };
        let mut words = day
            .split(['-', '/', '.', ' ', ',', '年', '月', '日'])
            .filter(|word| !word.is_empty() && !is_weekday(word));
        let ([a, b, c], None) = ([words.next()?, words.next()?, words.next()?], words.next()) else {
            return None;
        };
        let only = |date: Option<Date>| ([date; 3], false);
        let ([day_first, month_first, year_first], has_short_year) = match (month(a), month(b)) {
            (Some(month), _) => only(date(c, month, b)),
            (_, Some(month)) if a.len() == 4 && a.parse::<u16>().is_ok() => only(date(a, month, c)),
            (_, Some(month)) => only(date(c, month, a)),
            _ if day.contains([' ', ',']) && !day.contains(". ") => return None,
            _ if a.len() == 4 => only(date(a, b.parse().ok()?, c)),
            // These look like versions and part numbers.
            _ if c.len() == 2 && !day.contains('/') && (a.len(), b.len()) != (2, 2) => return None,
            _ => {
                let month_first = date(c, a.parse().ok()?, b).filter(|_| !day.contains('.'));
                let year_first = date(a, b.parse().ok()?, c).filter(|_| c.len() == 2);
                ([date(c, b.parse().ok()?, a), month_first, year_first], c.len() == 2)
            }
        };
        day_first.or(month_first).or(year_first)?;
        Some(Self { day_first, month_first, year_first, has_short_year, time, offset })
    }

    pub fn has_time(&self) -> bool {
        self.time != Time::midnight() || self.offset.is_some()
    }

    /// As SQLite's `datetime` gives it, or its `date` if neither this nor its column has a time.
    pub fn text(&self, order: Order, column_has_times: bool) -> Option<String> {
        let date = match order {
            Order::Day => self.day_first.or(self.month_first),
            Order::Month => self.month_first.or(self.day_first),
            Order::Year => self.year_first,
        }?;
        if !column_has_times && !self.has_time() {
            return Some(date.to_string());
        }
        let utc = date.to_datetime(self.time).checked_sub(self.offset.unwrap_or_default()).ok()?;
        Some(format!("{} {}", utc.date(), utc.time()))
    }
}

/// Such as `Z`, `+02`, `-0500` or `GMT+01:00`.
fn offset(zone: &str) -> Option<SignedDuration> {
    let digits = ["Z", "UTC", "GMT"].iter().find_map(|name| zone.strip_prefix(name)).unwrap_or(zone);
    let digits = digits.replace(':', "");
    let number = i64::from(if digits.is_empty() { 0 } else { digits.parse::<i16>().ok()? });
    let minutes = if digits.len() <= 3 { number * 60 } else { number / 100 * 60 + number % 100 };
    (minutes.abs() <= 18 * 60).then(|| SignedDuration::from_mins(minutes))
}

fn date(year: &str, month: i8, day: &str) -> Option<Date> {
    let year = match (year.len(), year.parse().ok()?) {
        (4, year) => year,
        // As spreadsheets read them.
        (2, year @ ..30) => 2000 + year,
        (2, year) => 1900 + year,
        _ => return None,
    };
    let day = ["st", "nd", "rd", "th"].iter().find_map(|suffix| day.strip_suffix(suffix)).unwrap_or(day);
    Date::new(year, month, day.parse().ok()?).ok()
}

fn month(word: &str) -> Option<i8> {
    let starts = |name: &&str| {
        word.len() >= 3 && name.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word))
    };
    MONTHS.iter().position(starts).map(|index| index as i8 + 1)
}

fn is_weekday(word: &str) -> bool {
    let days = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];
    word.get(..3).is_some_and(|start| days.iter().any(|day| day.eq_ignore_ascii_case(start)))
}

pub fn time(text: &str) -> Option<Time> {
    if text.len() > 24 || !text.contains(':') {
        return None;
    }
    let text = text.trim().to_lowercase();
    let (clock, shift) = [("am", 0), ("pm", 12)]
        .into_iter()
        .find_map(|(suffix, shift)| Some((text.strip_suffix(suffix)?.trim(), Some(shift))))
        .unwrap_or((&text, None));
    let (hour, rest) = clock.split_once(':')?;
    let hour: u8 = hour.parse().ok().filter(|_| rest.bytes().all(|byte| b"0123456789:.,".contains(&byte)))?;
    format!("{:02}:{rest}", shift.map_or(hour, |shift| hour % 12 + shift)).parse().ok()
}

/// Such as `100:30`.
pub fn is_duration(text: &str) -> bool {
    let Some((hours, rest)) = text.split_once(':') else { return false };
    hours.parse::<i32>().is_ok() && time(&format!("0:{rest}")).is_some()
}

/// Such as `PST`, which stands for several offsets around the world.
pub fn has_named_zone(text: &str) -> bool {
    let is_zone =
        |word: &str| (2..=5).contains(&word.len()) && word.bytes().all(|byte| byte.is_ascii_uppercase());
    text.rsplit_once(' ').is_some_and(|(date, zone)| is_zone(zone) && Spelling::of(date).is_some())
}
