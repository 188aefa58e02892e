//! Numbers as people write them.

use schemars::JsonSchema;
use serde::Deserialize;

/// A float keeps no more, so a longer run of digits is an id.
const MAX_DIGITS: usize = 15;
/// Of a unit that is a word, such as `kr` or `руб.`.
const MAX_UNIT_CHARS: usize = 4;
const CURRENCY_CODES: [&str; 8] = ["USD", "EUR", "GBP", "CHF", "JPY", "CAD", "AUD", "INR"];

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
pub enum Decimal {
    #[serde(rename = ".")]
    Point,
    #[serde(rename = ",")]
    Comma,
}

/// What a text means under each decimal mark.
#[derive(Clone, Copy)]
pub struct Spelling<'a> {
    pub with_point: Option<f64>,
    pub with_comma: Option<f64>,
    pub unit: Option<Unit<'a>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Unit<'a> {
    /// A currency's sign or code, or `%`.
    Sign(&'a str),
    /// As in `12 kr`. Only its column can tell this from `12 Main`.
    Word(&'a str),
}

impl<'a> Unit<'a> {
    pub fn text(self) -> &'a str {
        let (Self::Sign(text) | Self::Word(text)) = self;
        text
    }
}

impl<'a> Spelling<'a> {
    pub fn of(text: &'a str) -> Option<Self> {
        Self::plain(text).or_else(|| Self::spelled(text))
    }

    /// Most numbers have only digits and a point, and this is several times as fast for them.
    fn plain(text: &str) -> Option<Self> {
        let digits = text.strip_prefix('-').unwrap_or(text).as_bytes();
        let whole = digits.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let is_whole = match &digits[whole..] {
            [] => true,
            // Three digits could also be thousands.
            [b'.', fraction @ ..]
                if ![0, 3].contains(&fraction.len()) && fraction.iter().all(u8::is_ascii_digit) =>
            {
                false
            }
            _ => return None,
        };
        let with_point = Some(text.parse().ok().filter(|number: &f64| number.is_finite())?);
        Some(Self { with_point, with_comma: with_point.filter(|_| is_whole), unit: None })
    }

    fn spelled(text: &'a str) -> Option<Self> {
        let mut digits = text;
        let mut sign = 1.0;
        let mut unit = None;
        while !digits.starts_with(|c: char| c.is_ascii_digit())
            || !digits.ends_with(|c: char| c.is_ascii_digit())
        {
            let negated = digits.strip_prefix(['-', '−', '–', '△', '▲']).or(digits.strip_suffix('-'));
            let negated = negated.or_else(|| digits.strip_prefix('(')?.strip_suffix(')'));
            digits = match (negated.filter(|_| sign > 0.0), split_unit(digits).filter(|_| unit.is_none())) {
                (Some(rest), _) => {
                    sign = -1.0;
                    rest
                }
                (_, Some((found, rest))) => {
                    unit = Some(found);
                    rest
                }
                _ if digits.starts_with('+') => &digits[1..],
                _ if digits.starts_with(['.', ',']) && digits.ends_with(|c: char| c.is_ascii_digit()) => {
                    break;
                }
                _ => return None,
            }
            .trim();
        }
        let read = |decimal, group| unsigned(digits, decimal, group).map(|number| sign * number);
        let with_point = read('.', ',');
        let with_comma = if digits.contains(['.', ',']) { read(',', '.') } else { with_point };
        with_point.or(with_comma).map(|_| Self { with_point, with_comma, unit })
    }

    pub fn value(self, decimal: Decimal) -> Option<f64> {
        if decimal == Decimal::Point { self.with_point } else { self.with_comma }
    }
}

pub fn is_number(text: &str) -> bool {
    Spelling::of(text.trim()).is_some_and(|number| !matches!(number.unit, Some(Unit::Word(_))))
}

/// Digits that name something: a postcode, an account, a telephone.
pub fn is_id(text: &str) -> bool {
    let digits = text.strip_prefix('+').unwrap_or(text);
    let is_long = digits.len() > if digits.len() < text.len() { 8 } else { MAX_DIGITS };
    (is_long || digits.len() > 1 && digits.starts_with('0'))
        && digits.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_currency(c: char) -> bool {
    matches!(c, '$' | '¢'..='¥' | '֏' | '\u{60b}' | '৳' | '฿' | '៛' | '₠'..='\u{20cf}' | '\u{fdfc}' | '＄' | '￠' | '￡' | '￥' | '￦')
}

/// The unit at one end of `text`, and the rest.
fn split_unit(text: &str) -> Option<(Unit<'_>, &str)> {
    let is_part = |c: char| c.is_alphabetic() || is_currency(c) || c == '%';
    let is_first = text.starts_with(is_part);
    let rest = if is_first {
        // A point is the unit's in `Rs. 5`, and the number's in `$.5`.
        let rest = text.trim_start_matches(is_part);
        rest.strip_prefix('.').filter(|_| !text.starts_with(is_currency)).unwrap_or(rest)
    } else {
        text.strip_suffix('.').unwrap_or(text).trim_end_matches(is_part)
    };
    let unit = if is_first { &text[..text.len() - rest.len()] } else { &text[rest.len()..] };
    if !unit.starts_with(is_part) || unit.chars().count() > MAX_UNIT_CHARS {
        return None;
    }
    let is_apart = rest.trim() != rest;
    if unit.contains(is_currency) || unit == "%" || CURRENCY_CODES.contains(&unit) && (is_apart || !is_first)
    {
        return Some((Unit::Sign(unit), rest));
    }
    // `Room 5` and `5B` are names.
    let is_word = if is_first { is_apart && rest.contains(['.', ',']) } else { is_apart || !unit.is_ascii() };
    is_word.then_some((Unit::Word(unit), rest))
}

fn unsigned(text: &str, decimal: char, group: char) -> Option<f64> {
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, ""));
    let (whole, fraction) = mantissa.split_once(decimal).unwrap_or((mantissa, ""));
    // `12E3` is more often a code than a number.
    let is_code = !exponent.is_empty() && fraction.is_empty() && is_digits(exponent);
    if !is_digits(fraction) || is_code {
        return None;
    }
    if is_digits(whole) && (decimal == '.' || fraction.is_empty()) {
        return text.parse().ok().filter(|number: &f64| number.is_finite());
    }
    let groups: Vec<_> = whole.split([group, ' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’']).collect();
    let is_grouped = match groups[..] {
        [first, ref middle @ .., last] => {
            // India groups by twos, but for the last three digits.
            let has_size =
                |size| middle.iter().all(|group| group.len() == size) && (1..=size).contains(&first.len());
            !first.starts_with('0') && last.len() == 3 && (has_size(3) || group == ',' && has_size(2))
        }
        _ => true,
    };
    let plain =
        format!("{}.{fraction}e{}", groups.concat(), if exponent.is_empty() { "0" } else { exponent });
    plain
        .parse()
        .ok()
        .filter(|number: &f64| is_grouped && groups.into_iter().all(is_digits) && number.is_finite())
}
