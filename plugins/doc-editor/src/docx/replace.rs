//! Replacing text that Word may have split across runs. Only the words that differ change, so each keeps its format.

use std::ops::Range;

use documents::docx::{Styles, piece_text, pieces};
use host_sdk::Result;
use markup::escape;
use office::File;
use office::xml::{self, Edits, Element};
use roxmltree::Node;
use similar::{Algorithm, DiffTag, capture_diff_slices};
use unicode_segmentation::UnicodeSegmentation;

use super::{Opened, open};

/// Also gives how often `old` was there, in the body, headers, footers and notes.
pub fn replace(file: &File, old: &str, new: &str) -> Result<(Vec<u8>, usize)> {
    let Opened { mut package, main, .. } = open(file)?;
    let styles = Styles::parse(package.related_text(&main, "styles")?.as_deref())?;
    let others = package
        .relationships(&main)?
        .into_iter()
        .filter(|link| matches!(&*link.kind, "header" | "footer" | "footnotes" | "endnotes"));
    let changes = changes(old, new);
    let mut count = 0;
    for part in others.map(|link| link.target).chain([main]) {
        let text = package.require(&part)?;
        let mut edits = Edits::default();
        for paragraph in xml::parse(&text)?.root_element().below("p") {
            let found = replace_in(paragraph, &styles, old, &changes, &mut edits);
            // A text box is there twice, and is one occurrence.
            count += if paragraph.ancestors().any(|above| above.name() == "Fallback") { 0 } else { found };
        }
        if !edits.is_empty() {
            package.put(&part, edits.apply(&text));
        }
    }
    Ok((package.finish()?, count))
}

/// Word turns quotes and spaces into these as one types, and raised text is read with characters of its own.
fn plain(c: char) -> char {
    match c {
        '‘' | '’' => '\'',
        '“' | '”' => '"',
        '\u{a0}' => ' ',
        c => markup::level(c),
    }
}

/// A raised digit is never taken for a level one, since 10² is not 102.
fn are_alike(a: char, b: char) -> bool {
    a == b || plain(a) == plain(b) && !plain(a).is_ascii_digit()
}

/// A range of the old text's characters, and what takes its place.
type Change = (Range<usize>, String);

fn replace_in(paragraph: Node, styles: &Styles, old: &str, changes: &[Change], edits: &mut Edits) -> usize {
    let look = |piece| styles.look(piece, paragraph);
    let visible = pieces(paragraph).filter(|&piece| !look(piece).is_hidden);
    let pieces: Vec<_> = visible.filter_map(|piece| Some((piece, piece_text(piece)?))).collect();
    let mut shown = Vec::new();
    for (piece, text) in &pieces {
        let shifted = look(*piece).shifted(text);
        shown.extend(if shifted.chars().count() == text.chars().count() {
            shifted.chars()
        } else {
            text.chars()
        });
    }
    let text: Vec<char> = pieces.iter().flat_map(|(_, text)| text.chars()).collect();
    let old: Vec<_> = old.chars().collect();
    let mut starts = Vec::new();
    let mut at = 0;
    while let Some(candidate) = shown.get(at..at + old.len()) {
        let is_match = candidate.iter().zip(&old).all(|(&a, &b)| are_alike(a, b));
        starts.extend(is_match.then_some(at));
        at += if is_match { old.len() } else { 1 };
    }
    if starts.is_empty() {
        return 0;
    }
    // Each character's replacement. What is new goes to the first that it stands for, or else to its neighbour.
    let mut results: Vec<String> = text.iter().map(char::to_string).collect();
    for (start, (removed, added)) in
        starts.iter().flat_map(|start| changes.iter().map(move |change| (start, change)))
    {
        results[start + removed.start..start + removed.end].iter_mut().for_each(String::clear);
        match removed.start {
            first if !removed.is_empty() || first == 0 => results[start + first].insert_str(0, added),
            after => results[start + after - 1].push_str(added),
        }
    }
    let mut results = results.into_iter();
    for (piece, was) in pieces {
        let now: String = results.by_ref().take(was.chars().count()).collect();
        if now != was {
            edits.replace(piece.range(), run_content(&now));
        }
    }
    starts.len()
}

/// Word by word. In writing that has no spaces, each character is one.
fn changes(old: &str, new: &str) -> Vec<Change> {
    let [old, new] =
        [old, new].map(|text| text.split_word_bounds().flat_map(apart_from_raised).collect::<Vec<_>>());
    let mut starts = vec![0];
    old.iter().for_each(|word| starts.push(starts[starts.len() - 1] + word.chars().count()));
    let mut changes = Vec::new();
    for operation in capture_diff_slices(Algorithm::Patience, &old, &new) {
        match operation.as_tag_tuple() {
            (DiffTag::Equal, ..) => {}
            (_, from, to) if from.len() == to.len() => {
                changes
                    .extend(from.zip(to).map(|(from, to)| (starts[from]..starts[from + 1], new[to].into())));
            }
            (_, from, to) => changes.push((starts[from.start]..starts[from.end], new[to].concat())),
        }
    }
    changes
}

/// So that a change to the 10 of 10⁶ leaves the 6 raised.
fn apart_from_raised(word: &str) -> impl Iterator<Item = &str> {
    let level = word.trim_end_matches(|c| markup::level(c) != c).len();
    [&word[..level], &word[level..]].into_iter().filter(|part| !part.is_empty())
}

pub fn run_content(text: &str) -> String {
    const OPEN: &str = r#"<w:t xml:space="preserve">"#;
    let text = escape(text)
        .replace('\t', &format!("</w:t><w:tab/>{OPEN}"))
        .replace('\n', &format!("</w:t><w:br/>{OPEN}"));
    format!("{OPEN}{text}</w:t>")
}
