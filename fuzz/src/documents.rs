//! A Word document, a slide or a page keeps its plain text whatever is around it, and its tables keep [their laws](crate::cells).

use documents::{Document, Options};
use office::xml::{self, Element};
use office::{File, Package};

use crate::archive::{self, relationships};
use crate::cells::check_table;

/// After a `w`, the parts of a Word document, and after a `p` a slide and its notes. Else HTML.
pub fn check(input: &[u8]) {
    match input {
        [b'w', rest @ ..] => crate::sections(rest).map(check_docx),
        [b'p', rest @ ..] => crate::sections(rest).map(check_pptx),
        _ => crate::sections(input).map(check_html),
    };
}

fn markdown(name: &str, bytes: Vec<u8>) -> Option<String> {
    let document = Document::read(&File::of_bytes(name, bytes).ok()?, &Options::default()).ok()?;
    let markdown = document.markdown();
    document.into_tables().iter().for_each(check_table);
    Some(markdown)
}

fn check_docx([body, styles, numbering, notes]: [&str; 4]) {
    let part = |content: &str| format!(r#"<part xmlns:r="{}">{content}</part>"#, Package::RELATIONSHIPS);
    let main = part(&format!("<body>{body}</body>"));
    let links = [("styles", "s.xml"), ("numbering", "n.xml"), ("footnotes", "f.xml"), ("image", "i.png")];
    let bytes = archive::of(&[
        ("_rels/.rels", &relationships(&[("officeDocument", "word/document.xml")])),
        ("word/document.xml", &main),
        ("word/_rels/document.xml.rels", &relationships(&links)),
        ("word/s.xml", &part(styles)),
        ("word/n.xml", &part(numbering)),
        ("word/f.xml", &part(notes)),
    ]);
    let Some(markdown) = markdown("t.docx", bytes) else { return };
    let letters = |text: &str| text.replace(|c: char| !c.is_alphanumeric(), "");
    let (main, shown) = (xml::parse(&main).unwrap(), letters(&markdown));
    let paragraphs = main.root_element().all("body").flat_map(|body| body.all("p"));
    let runs = paragraphs.filter(|paragraph| paragraph.find("pPr/pStyle").is_none()).flat_map(|p| p.all("r"));
    for text in runs.filter(|run| run.find("rPr").is_none()).flat_map(|run| run.all("t")) {
        assert!(shown.contains(&letters(text.text().unwrap_or_default())));
    }
}

fn check_pptx([shapes, notes]: [&str; 2]) {
    let slides = format!(r#"<part xmlns:r="{}"><sldId r:id="slide"/></part>"#, Package::RELATIONSHIPS);
    let bytes = archive::of(&[
        ("_rels/.rels", &relationships(&[("officeDocument", "ppt/presentation.xml")])),
        ("ppt/presentation.xml", &slides),
        ("ppt/_rels/presentation.xml.rels", &relationships(&[("slide", "s.xml")])),
        ("ppt/s.xml", &format!("<sld><sp><txBody><p><r><t>Opening</t></r></p></txBody></sp>{shapes}</sld>")),
        ("ppt/_rels/s.xml.rels", &relationships(&[("notesSlide", "n.xml")])),
        ("ppt/n.xml", &format!("<notes>{notes}</notes>")),
    ]);
    assert!(markdown("t.pptx", bytes).is_none_or(|markdown| markdown.contains("Opening")));
}

fn check_html([html]: [&str; 1]) {
    if let Some(markdown) = markdown("t.html", format!("<p>Opening</p>{html}").into()) {
        assert!(markdown.contains("Opening"));
        // Cells and rows pass their ends up as these.
        let marks = ['\u{f8f0}', '\u{f8f1}'];
        assert!(!markdown.contains(marks) || !html.is_ascii() || html.contains("&#"));
    }
}
