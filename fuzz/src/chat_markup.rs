//! An answer is cut into messages that fit and lose nothing, and none of its text becomes a link or a tag on the way.

use pulldown_cmark::{Event, Parser, Tag};

use crate::channels::services::markup::MARKDOWN;
use crate::channels::split::split;
use crate::channels::styled::{Span, of_markdown, plain_text};

/// It has room for the longest link.
const LIMIT: usize = 1600;

pub fn check(input: &[u8]) {
    let Ok(text) = str::from_utf8(input) else { return };
    let spans = of_markdown(text);
    assert!(spans.iter().filter_map(|span| span.style.link.as_deref()).all(is_safe));

    let size = |spans: &[Span]| MARKDOWN.write(spans).encode_utf16().count();
    let solid = |spans: &[Span]| plain_text(spans).split_whitespace().collect::<String>();
    let parts = split(spans.clone(), LIMIT, size);
    assert_eq!(solid(&parts.concat()), solid(&spans));
    for part in parts {
        assert!((1..=LIMIT).contains(&size(&part)));
        let written = MARKDOWN.write(&part);
        let mut links = part.iter().filter(|span| span.style.link.is_some()).count();
        for event in Parser::new(&written) {
            match event {
                Event::Html(_) | Event::InlineHtml(_) => panic!("{written:?} has a tag"),
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    assert!(is_safe(&dest_url), "{written:?} links to {dest_url}");
                    links = links.checked_sub(1).unwrap_or_else(|| panic!("{written:?} has a new link"))
                }
                _ => {}
            }
        }
    }
}

fn is_safe(url: &str) -> bool {
    ["http:", "https:", "mailto:"].iter().any(|scheme| url.starts_with(scheme))
}
