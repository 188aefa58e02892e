//! However an answer is cut into pieces, it moves no cursor. No typed line or OCR output panics.

use std::path::Path;

use host_core::text::visible;

use crate::included::terminal_markdown::Markdown;
use crate::included::{mentions, ocr};

/// The first byte is the length of each piece.
pub fn check(input: &[u8]) {
    let [length, text @ ..] = input else { return };
    let Ok(text) = str::from_utf8(text) else { return };
    let chars: Vec<_> = text.chars().collect();
    let mut markdown = Markdown::new(30);
    let pieces = chars.chunks(usize::from(*length) + 1).map(String::from_iter);
    let shown = pieces.map(|piece| markdown.push(&piece)).collect::<String>() + &markdown.finish();
    // Colours are off where there is no terminal.
    assert!(console::colors_enabled() || visible(&shown) == shown);

    let workspace = Path::new(env!("CARGO_MANIFEST_DIR"));
    assert!(mentions::files_in(text, workspace).iter().all(|file| workspace.join(file).exists()));
    ocr::Reading::parse(text).with_doubt(text, "eng");
}
