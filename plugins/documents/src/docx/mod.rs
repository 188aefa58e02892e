//! Word documents, as they read with tracked changes accepted.

mod look;
mod marks;
mod numbering;
mod runs;
mod styles;

use std::collections::{BTreeSet, HashMap};

use host_sdk::Result;
pub use look::Look;
use look::is_on;
use marks::{emphasized, is_markdown_item, without_block_marks};
use markup::escape_markdown;
use numbering::Numbering;
use office::table::{Cell, Table};
use office::xml::{self, Element};
use office::{File, Package};
use roxmltree::Node;
use runs::shown_text;
pub use runs::{piece_text, pieces};
pub use styles::Styles;

use crate::{Block, left_out};

/// Turns one document's elements into Markdown. It counts list items, so it must see them in order.
pub struct Reader {
    pub styles: Styles,
    numbering: Numbering,
    links: HashMap<String, String>,
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Format<'a> {
    is_bold: bool,
    is_italic: bool,
    look: Look,
    link: Option<&'a str>,
}

pub fn read(file: &File) -> Result<Vec<Block>> {
    let mut package = Package::open(&file.name, &file.bytes)?;
    let main = package.main_part()?.unwrap_or_default();
    let mut reader = Reader::new(&mut package, &main)?;
    let text = package.require(&main)?;
    let document = xml::parse(&text)?;
    let mut blocks = reader.blocks(document.root_element().children());
    let unread = reader.unread(document.root_element());
    for link in package.relationships(&main)? {
        let is_margin = matches!(&*link.kind, "header" | "footer");
        if !is_margin && !matches!(&*link.kind, "footnotes" | "endnotes" | "comments") {
            continue;
        }
        let text = package.require(&link.target)?;
        let part = xml::parse(&text)?;
        reader.links = links_of(&mut package, &link.target)?;
        let entries: Vec<_> =
            if is_margin { vec![part.root_element()] } else { part.root_element().children().collect() };
        for entry in
            entries.into_iter().filter(|entry| entry.attr("type").is_none_or(|kind| kind == "normal"))
        {
            let words =
                entry.below("p").map(|paragraph| reader.inline(paragraph)).collect::<Vec<_>>().join(" ");
            let label = match note_mark(entry.name(), entry.attr("id").unwrap_or_default()) {
                Some(mark) => format!(
                    "{mark}:{}",
                    entry.attr("author").map(|author| format!(" {author}:")).unwrap_or_default()
                ),
                None => format!("Page {}:", link.kind),
            };
            blocks
                .extend((!words.trim().is_empty()).then(|| Block::Text(format!("{label} {}", words.trim()))));
        }
    }
    blocks.extend(left_out(unread));
    Ok(blocks)
}

/// By their ids, which each part counts for itself.
fn links_of(package: &mut Package, part: &str) -> Result<HashMap<String, String>> {
    Ok(package.relationships(part)?.into_iter().map(|link| (link.id, link.target)).collect())
}

fn note_mark(kind: &str, id: &str) -> Option<String> {
    let prefixes = [("footnote", ""), ("endnote", "end"), ("comment", "comment")];
    prefixes.iter().find(|(name, _)| kind.starts_with(name)).map(|(_, prefix)| format!("[^{prefix}{id}]"))
}

pub fn plain_text(paragraph: Node) -> String {
    pieces(paragraph).filter_map(piece_text).collect()
}

impl Reader {
    pub fn new(package: &mut Package, main: &str) -> Result<Self> {
        Ok(Self {
            styles: Styles::parse(package.related_text(main, "styles")?.as_deref())?,
            numbering: Numbering::parse(package.related_text(main, "numbering")?.as_deref())?,
            links: links_of(package, main)?,
        })
    }

    pub fn blocks<'a>(&mut self, nodes: impl Iterator<Item = Node<'a, 'a>>) -> Vec<Block> {
        let mut blocks = Vec::new();
        let mut was_listed = false;
        let mut pending: Vec<_> = nodes.collect();
        pending.reverse();
        while let Some(node) = pending.pop() {
            match node.name() {
                "tbl" => {
                    blocks.push(Block::Table(self.table(node)));
                    was_listed = false;
                }
                "p" => {
                    let (text, is_listed) = self.paragraph(node);
                    match blocks.last_mut() {
                        Some(Block::Text(list)) if was_listed && is_listed => {
                            list.extend([if is_markdown_item(&text) { "\n" } else { "  \n" }, &text])
                        }
                        _ => blocks.push(Block::Text(text)),
                    }
                    was_listed = is_listed;
                    // Word writes each text box twice, for old readers and for new ones.
                    let is_own = |text_box: &Node| {
                        text_box
                            .ancestors()
                            .take_while(|above| *above != node)
                            .all(|above| !matches!(above.name(), "p" | "Fallback" | "del"))
                    };
                    pending.extend(
                        node.below("txbxContent").filter(is_own).collect::<Vec<_>>().into_iter().rev(),
                    );
                }
                "body" | "sdt" | "sdtContent" | "customXml" | "txbxContent" | "ins" | "AlternateContent"
                | "Choice" => pending.extend(node.children().rev()),
                _ => {}
            }
        }
        blocks
    }

    /// With its level. A paragraph that tracked changes delete or move away has no number.
    fn marker(&mut self, paragraph: Node) -> Option<(String, usize)> {
        let is_gone = ["pPr/rPr/del", "pPr/rPr/moveFrom"].iter().any(|mark| paragraph.find(mark).is_some())
            && plain_text(paragraph).is_empty();
        let (list, level) = self.styles.list(paragraph).filter(|_| !is_gone)?;
        Some((self.numbering.next(&list, level)?, level))
    }

    /// Also gives whether it is a list's item.
    fn paragraph(&mut self, paragraph: Node) -> (String, bool) {
        let marker = self.marker(paragraph);
        let text = self.inline(paragraph);
        match (self.styles.heading_level(paragraph), marker) {
            _ if text.trim().is_empty() => (String::new(), false),
            (Some(level), marker) => {
                let number = marker
                    .filter(|(marker, _)| marker != "-")
                    .map(|(marker, _)| marker + " ")
                    .unwrap_or_default();
                (
                    format!(
                        "{} {number}{}",
                        "#".repeat(level.min(6)),
                        escape_markdown(self.unformatted(paragraph).replace('\n', " ").trim())
                    ),
                    false,
                )
            }
            (None, Some((marker, level))) => {
                (format!("{}{marker} {}", "    ".repeat(level), without_block_marks(text.trim())), true)
            }
            (None, None) => (without_block_marks(text.trim()), false),
        }
    }

    /// Word splits runs at will, so those that look alike are joined.
    fn spans<'a, F: PartialEq>(
        &self,
        paragraph: Node<'a, 'a>,
        read: impl Fn(Node<'a, 'a>, Look) -> Option<(F, String)>,
    ) -> Vec<(F, String)> {
        let mut spans = Vec::<(F, String)>::new();
        let looks = pieces(paragraph)
            .filter(|piece| piece.name() != "rPr")
            .map(|piece| (piece, self.styles.look(piece, paragraph)));
        for (format, text) in
            looks.filter(|(_, look)| !look.is_hidden).filter_map(|(piece, look)| read(piece, look))
        {
            match spans.last_mut() {
                Some((last, joined)) if *last == format => joined.push_str(&text),
                _ => spans.push((format, text)),
            }
        }
        spans
    }

    /// As Markdown.
    fn inline(&self, paragraph: Node) -> String {
        let spans = self.spans(paragraph, |piece, look| {
            let words = shown_text(piece).map(|text| escape_markdown(&text));
            let is_words = words.is_some();
            let text = words.or_else(|| self.reference(piece))?;
            let has = |flag| is_words && piece.parent().and_then(|run| run.find(flag)).is_some_and(is_on);
            let link = piece
                .ancestors()
                .find(|above| above.name() == "hyperlink")
                .and_then(|link| self.links.get(link.reference("id")?));
            Some((
                Format {
                    is_bold: has("rPr/b"),
                    is_italic: has("rPr/i"),
                    look,
                    link: link.map(String::as_str),
                },
                text,
            ))
        });
        let show = |(index, (format, text)): (usize, &(Format, String))| {
            let before = spans[..index].last().and_then(|(_, text)| text.chars().last());
            let after = spans.get(index + 1).and_then(|(_, text)| text.chars().next());
            let stars = "*".repeat(2 * usize::from(format.is_bold) + usize::from(format.is_italic));
            let is_enclosed = format.look.is_struck || format.link.is_some();
            let neighbours = if is_enclosed { [None; 2] } else { [before, after] };
            let text = format.look.struck(emphasized(&format.look.shifted(text), &stars, neighbours));
            format
                .link
                .map(|url| markup::around(&text, "[", &format!("]({})", url.replace(' ', "%20"))))
                .unwrap_or(text)
        };
        spans.iter().enumerate().map(show).collect::<String>().replace('\n', "  \n")
    }

    /// For a cell or a heading: with only the marks that change its meaning.
    fn unformatted(&self, paragraph: Node) -> String {
        let spans = self.spans(paragraph, |piece, look| {
            let mark = || note_mark(piece.name().strip_suffix("Reference")?, piece.attr("id")?);
            let picture = || piece.below("blip").next().map(|_| "[picture]".into());
            Some((look, shown_text(piece).map(String::from).or_else(mark).or_else(picture)?))
        });
        spans.into_iter().map(|(look, text)| look.show(&text)).collect()
    }

    /// The kinds of content in `document` that its Markdown lacks.
    fn unread(&self, document: Node) -> BTreeSet<&'static str> {
        let is_hidden = |text: Node| {
            text.ancestors()
                .find(|above| above.name() == "p")
                .is_some_and(|paragraph| self.styles.look(text, paragraph).is_hidden)
        };
        let kind = |node: Node| match node.name() {
            "chart" => Some("charts"),
            "relIds" => Some("SmartArt diagrams"),
            "OLEObject" | "altChunk" => Some("embedded objects"),
            "delText" => Some("text that tracked changes delete"),
            "t" if is_hidden(node) => Some("hidden text"),
            _ => None,
        };
        document.descendants().filter_map(kind).collect()
    }

    fn reference(&self, piece: Node) -> Option<String> {
        if piece.name().ends_with("Reference") {
            return note_mark(piece.name(), piece.attr("id")?);
        }
        let id = piece
            .below("blip")
            .find_map(|image| image.reference("embed"))
            .or_else(|| piece.below("imagedata").next()?.reference("id"))?;
        let description = piece.below("docPr").find_map(|about| about.attr("descr")).unwrap_or("image");
        Some(format!(
            "![{}]({})",
            escape_markdown(&description.replace(['\n', ']'], " ")),
            self.links.get(id)?
        ))
    }

    fn table(&mut self, table: Node) -> Table {
        let is_own = |node: &Node| node.ancestors().find(|above| above.name() == "tbl") == Some(table);
        let count = |node: Node, path| {
            node.value(path).and_then(|count| count.parse::<usize>().ok()).map(|count| count.min(64))
        };
        let mut rows = Vec::new();
        for row in table.below("tr").filter(is_own).filter(|row| row.find("trPr/del").is_none()) {
            let mut cells = vec![Cell::Empty; count(row, "trPr/gridBefore").unwrap_or(0)];
            for cell in row.below("tc").filter(is_own) {
                cells.push(self.cell(cell).trim().into());
                cells.extend((1..count(cell, "tcPr/gridSpan").unwrap_or(1)).map(|_| Cell::Empty));
            }
            rows.push(cells);
        }
        Table::of(rows)
    }

    fn cell(&mut self, cell: Node) -> String {
        let paragraphs =
            cell.below("p").filter(|paragraph| paragraph.ancestors().all(|above| above.name() != "Fallback"));
        let line = |paragraph| {
            let number = self.marker(paragraph).map(|(number, _)| number);
            // A hyphen before a figure would read as its sign.
            let marker = number.map(|number| if number == "-" { "• ".into() } else { number + " " });
            marker.unwrap_or_default() + &self.unformatted(paragraph)
        };
        paragraphs.map(line).collect::<Vec<_>>().join("\n")
    }
}
