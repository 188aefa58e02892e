//! An edit of Markdown or of a Word document changes what it names, and leaves a file that can be read.

use documents::docx::plain_text;
use office::xml::{self, Element};
use office::{File, Package};

use crate::archive::{self, relationships};
use crate::included::outline::{Action, Outline};
use crate::included::{docx, markdown_edit};

const MAIN: &str = "word/document.xml";

/// After a `w`, a Word document's body, a text in it and the Markdown that replaces it. Else Markdown and a section's name.
pub fn check(input: &[u8]) {
    match input {
        [b'w', rest @ ..] => crate::sections(rest).map(check_docx),
        _ => crate::sections(input).map(check_markdown),
    };
}

fn check_markdown([text, section]: [&str; 2]) {
    let Ok(file) = File::of_bytes("t.md", text.into()) else { return };
    let headings = |text: &str| markdown_edit::outline(text).listing().matches('\n').count();
    let edit = |action, content| {
        let target = |outline: &Outline| outline.target(Some(section), action, Some(1));
        markdown_edit::splice(&file, target, content).ok().map(|bytes| String::from_utf8(bytes).unwrap())
    };
    if let Some(longer) = edit(Action::InsertBefore, "# New") {
        assert_eq!(headings(&longer), headings(text) + 1, "{longer:?}");
    }
    if let Some(shorter) = edit(Action::Delete, "") {
        assert!(headings(&shorter) < headings(text), "{shorter:?}");
    }
}

fn check_docx([body, old, new]: [&str; 3]) {
    let main = format!(
        r#"<w:document xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"><w:body>{body}</w:body></w:document>"#
    );
    let bytes = archive::of(&[
        ("[Content_Types].xml", "<Types/>"),
        ("_rels/.rels", &relationships(&[("officeDocument", MAIN)])),
        (MAIN, &main),
    ]);
    let file = File::of_bytes("t.docx", bytes).unwrap();
    let Ok(outline) = docx::outline(&file) else { return };

    if !old.is_empty() {
        let (edited, _) = docx::replace(&file, old, new).unwrap();
        let (before, after) = (paragraphs(&file.bytes), paragraphs(&edited));
        let is_plain = |text: &str| text.bytes().all(|byte| byte.is_ascii_graphic() || byte == b' ');
        if is_plain(old) && is_plain(new) && before.iter().all(|text| is_plain(text)) {
            assert_eq!(after, before.iter().map(|text| text.replace(old, new)).collect::<Vec<_>>());
        }
    }
    // A picture would be read from the workspace, which only a guest has.
    if !new.contains("![") {
        let range = outline.target(Some("#1"), Action::Replace, None);
        let range = range.or_else(|_| outline.target(None, Action::Append, None)).unwrap();
        let (edited, _) = docx::splice(&file, range, new).unwrap();
        docx::outline(&File::of_bytes("t.docx", edited).unwrap()).unwrap();
    }
}

fn paragraphs(docx: &[u8]) -> Vec<String> {
    let main = Package::open("t.docx", docx).unwrap().require(MAIN).unwrap();
    xml::parse(&main).unwrap().root_element().below("p").map(plain_text).collect()
}
