//! Keeping text as text in markup, and reading HTML.

#[cfg(feature = "html")]
mod html;
mod scripts;

#[cfg(feature = "html")]
pub use html::{Page, read_html};
pub use scripts::{fraction, level, lowered, raised};

/// With the marks inside any spaces at its ends, where Markdown needs them.
pub fn around(text: &str, open: &str, close: &str) -> String {
    let core = text.trim();
    if core.is_empty() { text.into() } else { text.replacen(core, &format!("{open}{core}{close}"), 1) }
}

/// `text` for an element or a quoted attribute of XML or HTML. XML has no way to write most control characters.
pub fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '&' => escaped.push_str("&amp;"),
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '"' => escaped.push_str("&quot;"),
            '\t' | '\n' | '\r' => escaped.push(c),
            '\0'..' ' | '\u{fffe}' | '\u{ffff}' => {}
            _ => escaped.push(c),
        }
    }
    escaped
}

/// Only what Markdown would else take for a mark, so that the text stays easy to quote.
pub fn escape_markdown(text: &str) -> String {
    let mut escaped = String::new();
    let mut last = ' ';
    for c in text.chars() {
        if matches!(c, '*' | '`' | '\\') || c == '_' && !last.is_alphanumeric() || c == '(' && last == ']' {
            escaped.push('\\');
        }
        escaped.push(c);
        last = c;
    }
    escaped
}

/// `text` for between Mermaid's double quotes.
pub fn escape_mermaid(text: &str) -> String {
    let escape = |c: char| match c {
        '"' | '#' | '<' | '>' | '&' | '`' | '%' | '|' | '\\' => format!("#{};", u32::from(c)),
        c if c.is_control() => " ".into(),
        c => c.into(),
    };
    text.chars().map(escape).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_end_an_element_an_attribute_or_a_label() {
        assert_eq!(escape("</a b=\"&\">\0\té"), "&lt;/a b=&quot;&amp;&quot;&gt;\té");
        assert_eq!(escape_mermaid("a\"]\nclick #"), "a#34;] click #35;");
    }
}
