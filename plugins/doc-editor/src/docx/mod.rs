//! Changing Word documents. Edits are spliced into the XML, so all that they don't touch keeps its bytes.

mod lists;
mod replace;
mod write;

use std::collections::HashMap;
use std::ops::Range;

use documents::Document;
use documents::docx::{Reader, Styles, plain_text};
use host_sdk::Result;
use office::xml::{self, Edits, Element};
use office::{File, Package};
pub use replace::replace;
use roxmltree::Node;
use write::Writer;
pub use write::create;

use crate::outline::{Heading, Outline};
use crate::pictures::Pictures;

struct Opened<'a> {
    package: Package<'a>,
    main: String,
    xml: String,
}

fn open(file: &File) -> Result<Opened<'_>> {
    let mut package = Package::open(&file.name, &file.bytes)?;
    let main = package.main_part()?.unwrap_or_default();
    Ok(Opened { xml: package.require(&main)?, package, main })
}

fn body<'a>(file: &File, document: &'a roxmltree::Document) -> Result<Node<'a, 'a>> {
    document.root_element().find("body").ok_or_else(|| file.damaged("it has no body"))
}

/// The body's paragraphs and tables. A content control that holds headings, such as a bibliography, is opened.
fn blocks<'a>(body: Node<'a, 'a>, styles: &Styles) -> Vec<Node<'a, 'a>> {
    let mut blocks = Vec::new();
    let mut pending: Vec<_> = body.children().rev().collect();
    while let Some(node) = pending.pop() {
        let content = if node.name() == "customXml" { Some(node) } else { node.find("sdtContent") };
        match content.filter(|content| content.below("p").any(|own| styles.heading_level(own).is_some())) {
            Some(content) => {
                pending.extend(content.children().rev().filter(|own| own.name() != "customXmlPr"))
            }
            None => blocks.push(node),
        }
    }
    blocks
}

/// With the content control that it opens, so that what is put before it stays out of that.
fn start_of(heading: Node) -> usize {
    let is_opened = |above: &Node| above.name() != "body" && above.below("p").next() == Some(heading);
    let outermost = heading.ancestors().take_while(is_opened).last();
    outermost.unwrap_or(heading).range().start
}

pub fn outline(file: &File) -> Result<Outline> {
    let Opened { mut package, main, xml } = open(file)?;
    let mut reader = Reader::new(&mut package, &main)?;
    let document = xml::parse(&xml)?;
    let body = body(file, &document)?;
    let mut headings = Vec::new();
    for block in blocks(body, &reader.styles) {
        // Each is read, since lists and headings may share a count.
        let read = Document(reader.blocks([block].into_iter()));
        let Some(level) = reader.styles.heading_level(block).filter(|_| block.name() == "p") else {
            continue;
        };
        let title = plain_text(block);
        if !title.trim().is_empty() {
            let numbered = Some(read.markdown().trim_start_matches('#').into());
            headings.push(Heading { level, title, numbered, range: start_of(block)..block.range().end });
        }
    }
    // The last element may hold the page's set-up, and must stay last.
    let end = body.last_element_child().map_or(body.range().end, |last| {
        if last.name() == "sectPr" { last.range().start } else { last.range().end }
    });
    Ok(Outline::of(headings, end))
}

pub fn read_section(file: &File, range: Range<usize>) -> Result<String> {
    let Opened { mut package, main, xml } = open(file)?;
    let mut reader = Reader::new(&mut package, &main)?;
    let document = xml::parse(&xml)?;
    let blocks = blocks(body(file, &document)?, &reader.styles).into_iter();
    // Those before it are read for their numbering.
    reader.blocks(blocks.clone().take_while(|node| node.range().start < range.start));
    Ok(Document(reader.blocks(blocks.filter(|node| range.contains(&node.range().start)))).markdown())
}

/// Puts `markdown` in the place of the body's elements in `range`. Also gives what a reader should know.
pub fn splice(file: &File, range: Range<usize>, markdown: &str) -> Result<(Vec<u8>, Vec<String>)> {
    let Opened { mut package, main, xml } = open(file)?;
    let document = xml::parse(&xml)?;
    let mut pictures = Pictures::of(file);
    let mut edits = Edits::default();
    let body = body(file, &document)?;
    let mut writer = Writer::new(&mut package, &main, &mut pictures)?;
    let blocks = blocks(body, &writer.styles).into_iter();
    let removed: Vec<_> = blocks.clone().filter(|node| range.contains(&node.range().start)).collect();
    writer
        .imitate(removed.iter().copied().chain(blocks.rev().filter(|node| node.range().start < range.start)));
    let mut new = writer.blocks(markdown)?;
    let gone = || removed.iter().flat_map(Node::descendants);
    // Half of a range would make Word call the file damaged, and a section's break holds the layout of the pages before it.
    let mut ends = HashMap::<_, usize>::new();
    gone().filter_map(marked_range).for_each(|range| *ends.entry(range).or_default() += 1);
    new.extend(
        gone().filter(|&mark| marked_range(mark).is_some_and(|range| ends[&range] == 1)).map(Element::source),
    );
    new.extend(
        gone()
            .filter(|node| node.name() == "sectPr")
            .map(|setup| format!("<w:p><w:pPr>{}</w:pPr></w:p>", setup.source())),
    );
    for (name, what) in [
        ("drawing", "picture"),
        ("tbl", "table"),
        ("commentReference", "comment"),
        ("footnoteReference", "footnote"),
    ] {
        let count = gone().filter(|node| node.name() == name).count();
        pictures
            .notes
            .extend((count > 0).then(|| format!("the text that was removed had {count} {what}(s)")));
    }
    if body.first_element_child().is_none() {
        edits.append(body, &new);
    } else {
        edits.insert(range.start, new);
        removed.iter().filter(|node| node.is_element()).for_each(|node| edits.replace(node.range(), ""));
    }
    let edited = edits.apply(&xml);
    xml::parse(&edited)?;
    package.put(&main, edited);
    Ok((package.finish()?, pictures.notes))
}

/// The kind and the id of the range that `mark` starts or ends.
fn marked_range<'a>(mark: Node<'a, 'a>) -> Option<(&'a str, Option<&'a str>)> {
    let kind = mark.name().strip_suffix("Start").or(mark.name().strip_suffix("End"))?;
    ["bookmark", "commentRange"].contains(&kind).then(|| (kind, mark.attr("id")))
}
