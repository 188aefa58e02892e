//! Markdown as Word's XML, in the document's own styles. Those that it lacks are added.

use std::collections::{BTreeMap, BTreeSet};

use documents::docx::{Styles, plain_text};
use host_sdk::Result;
use markup::escape;
use office::Package;
use office::xml::Element;
use roxmltree::Node;

use super::lists::NewLists;
use super::replace::run_content;
use crate::pictures::Pictures;
use crate::prose::{self, Block, Paragraph, Role, Span};

const WORD: &str = r#"xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main""#;
const TYPES: &str = "application/vnd.openxmlformats-officedocument.wordprocessingml";
const DRAWING: &str = "http://schemas.openxmlformats.org/drawingml/2006";
const A4: &str = r#"<w:sectPr><w:pgSz w:w="11906" w:h="16838"/><w:pgMar w:top="1440" w:right="1440" w:bottom="1440" w:left="1440" w:header="720" w:footer="720" w:gutter="0"/></w:sectPr>"#;
const DEFAULTS: &str = r#"<w:docDefaults><w:rPrDefault><w:rPr><w:rFonts w:ascii="Calibri" w:hAnsi="Calibri"/><w:sz w:val="22"/></w:rPr></w:rPrDefault><w:pPrDefault><w:pPr><w:spacing w:after="140"/></w:pPr></w:pPrDefault></w:docDefaults><w:style w:type="paragraph" w:default="1" w:styleId="Normal"><w:name w:val="Normal"/></w:style>"#;
const MONOSPACE: &str = r#"<w:rFonts w:ascii="Consolas" w:hAnsi="Consolas"/>"#;
/// The width of the text, in points.
const TEXT_WIDTH: f32 = 450.0;
const EMU_PER_POINT: f32 = 12_700.0;

pub struct Writer<'a, 'b, 'c> {
    package: &'a mut Package<'b>,
    pictures: &'a mut Pictures<'c>,
    main: &'a str,
    pub styles: Styles,
    /// The properties of the body text nearby, for a paragraph and for a run.
    body_format: (String, [String; 2]),
    /// For each depth, the numbering of the list that is open there.
    lists: [u32; 9],
    bullets: Option<u32>,
    new_lists: Option<NewLists>,
    /// The id of each address.
    links: BTreeMap<String, String>,
}

pub fn create(markdown: &str, pictures: &mut Pictures) -> Result<Vec<u8>> {
    let mut package = Package::empty("the new document");
    let main = "word/document.xml";
    package.add("", "officeDocument", main, &format!("{TYPES}.document.main+xml"), "")?;
    let body = Writer::new(&mut package, main, pictures)?.blocks(markdown)?;
    package.put(main, format!(r#"<?xml version="1.0" encoding="UTF-8"?><w:document {WORD}><w:body>{body}{A4}</w:body></w:document>"#));
    package.finish()
}

/// A paragraph's `properties`, with its direction where the schema has it.
fn directed(mut properties: String, spans: &[Span]) -> String {
    if prose::is_right_to_left(spans) {
        let later = ["<w:spacing", "<w:ind", "<w:jc"].iter().filter_map(|tag| properties.find(tag)).min();
        properties.insert_str(later.unwrap_or(properties.len()), "<w:bidi/>");
    }
    properties
}

impl<'a, 'b, 'c> Writer<'a, 'b, 'c> {
    pub fn new(package: &'a mut Package<'b>, main: &'a str, pictures: &'a mut Pictures<'c>) -> Result<Self> {
        let mut writer = Self {
            package,
            pictures,
            main,
            styles: Styles::default(),
            body_format: Default::default(),
            lists: [0; 9],
            bullets: None,
            new_lists: None,
            links: BTreeMap::new(),
        };
        let styles = writer.part("styles", DEFAULTS)?;
        writer.styles = Styles::parse(Some(&writer.package.require(&styles)?))?;
        Ok(writer)
    }

    /// Has new body text look like the first such among `nearby`.
    pub fn imitate<'n>(&mut self, mut nearby: impl Iterator<Item = Node<'n, 'n>>) {
        let is_body = |node: &Node| {
            let is_plain = self.styles.heading_level(*node).is_none()
                && self.styles.list(*node).is_none()
                && node.value("pPr/jc") != Some("center");
            let style = node.value("pPr/pStyle").unwrap_or("normal").to_lowercase();
            node.name() == "p"
                && is_plain
                && ["normal", "body", "text", "standard"].iter().any(|word| style.contains(word))
                && !plain_text(*node).trim().is_empty()
        };
        let Some(model) = nearby.find(is_body) else { return };
        let copy = |paths: &[&str]| {
            paths.iter().filter_map(|path| model.find(path)).map(Element::source).collect::<String>()
        };
        self.body_format = (
            copy(&["pPr/pStyle", "pPr/spacing", "pPr/ind", "pPr/jc"]),
            [copy(&["r/rPr/rFonts"]), copy(&["r/rPr/sz"])],
        );
    }

    pub fn blocks(&mut self, markdown: &str) -> Result<String> {
        let blocks = prose::blocks(markdown);
        let addresses: BTreeSet<_> = blocks.iter().flat_map(Block::links).map(String::from).collect();
        let ids = self.package.link(self.main, &addresses)?;
        self.links = addresses.into_iter().zip(ids).collect();
        let block = |block| {
            match block {
            Block::Paragraph(paragraph) => self.paragraph(&paragraph),
            Block::Table(rows) => Ok(self.table(&rows)),
            Block::Image { path, description } => self.image(&path, &description),
            Block::Rule => Ok(r#"<w:p><w:pPr><w:pBdr><w:bottom w:val="single" w:sz="6" w:color="999999"/></w:pBdr></w:pPr></w:p>"#.into()),
        }
        };
        let xml = blocks.into_iter().map(block).collect();
        self.new_lists.take().map(|lists| lists.save(self.package)).transpose()?;
        xml
    }

    /// The name of the part of this kind, which is made with `content` if there is none.
    fn part(&mut self, kind: &str, content: &str) -> Result<String> {
        if let Some(part) = self.package.related(self.main, kind)? {
            return Ok(part);
        }
        let part = format!("word/{kind}.xml");
        self.package.add(
            self.main,
            kind,
            &part,
            &format!("{TYPES}.{kind}+xml"),
            format!("<w:{kind} {WORD}>{content}</w:{kind}>"),
        )?;
        Ok(part)
    }

    fn style(&mut self, name: &str, paragraph: &str, run: &str) -> Result<String> {
        if self.styles.id_of(name).is_none() {
            let part = self.part("styles", DEFAULTS)?;
            let id = name.replace("heading", "Heading").replace(' ', "");
            let style = format!(
                r#"<w:style w:type="paragraph" w:styleId="{id}"><w:name w:val="{name}"/><w:basedOn w:val="{}"/><w:qFormat/><w:pPr>{paragraph}</w:pPr><w:rPr>{run}</w:rPr></w:style>"#,
                escape(self.styles.id_of("normal").unwrap_or("Normal"))
            );
            self.package.append(&part, &style)?;
            self.styles = Styles::parse(Some(&self.package.require(&part)?))?;
        }
        Ok(format!(r#"<w:pStyle w:val="{}"/>"#, escape(self.styles.id_of(name).unwrap_or_default())))
    }

    fn new_list(&mut self, first: Option<u64>) -> Result<u32> {
        let lists = match self.new_lists.take() {
            Some(lists) => lists,
            None => NewLists::of(self.part("numbering", "")?, self.package)?,
        };
        Ok(self.new_lists.insert(lists).add(first))
    }

    fn paragraph(&mut self, Paragraph { role, depth, spans }: &Paragraph) -> Result<String> {
        let level = depth.saturating_sub(1).min(8);
        let item =
            |id: u32| format!(r#"<w:numPr><w:ilvl w:val="{level}"/><w:numId w:val="{id}"/></w:numPr>"#);
        let properties = match *role {
            Role::Body if *depth > 0 => format!(r#"<w:ind w:left="{}"/>"#, 360 * (level + 2)),
            Role::Body => self.body_format.0.clone(),
            Role::Heading(level) => {
                let outline = format!(
                    r#"<w:keepNext/><w:spacing w:before="280" w:after="100"/><w:outlineLvl w:val="{}"/>"#,
                    level - 1
                );
                self.style(
                    &format!("heading {level}"),
                    &outline,
                    &format!(
                        r#"<w:b/><w:bCs/><w:sz w:val="{0}"/><w:szCs w:val="{0}"/>"#,
                        [36, 30, 26, 24, 22, 22][level - 1]
                    ),
                )?
            }
            Role::Quote => self.style("Quote", r#"<w:ind w:left="720"/>"#, "<w:i/>")?,
            Role::Code => self.style(
                "Source Code",
                r#"<w:shd w:val="clear" w:fill="F4F4F4"/>"#,
                &format!(r#"{MONOSPACE}<w:sz w:val="19"/>"#),
            )?,
            Role::Bullet => {
                let id = self.bullets.map_or_else(|| self.new_list(None), Ok)?;
                self.style("List Bullet", "<w:contextualSpacing/>", "")? + &item(*self.bullets.insert(id))
            }
            Role::Numbered { number, is_first } => {
                if is_first || self.lists[level] == 0 {
                    self.lists[level] = self.new_list(Some(number))?;
                }
                self.style("List Number", "<w:contextualSpacing/>", "")? + &item(self.lists[level])
            }
        };
        let properties = directed(properties, spans);
        let is_styled = matches!(role, Role::Heading(_) | Role::Code);
        let runs = spans.iter().map(|span| self.run(span, is_styled)).collect::<String>();
        Ok(format!("<w:p><w:pPr>{properties}</w:pPr>{runs}</w:p>"))
    }

    fn run(&self, span: &Span, is_styled: bool) -> String {
        let [font, size] = &self.body_format.1;
        // In the order that the schema demands.
        let properties = [
            (span.is_code || !is_styled, if span.is_code { MONOSPACE } else { font }),
            (span.is_bold, "<w:b/><w:bCs/>"),
            (span.is_italic, "<w:i/><w:iCs/>"),
            (span.is_struck, "<w:strike/>"),
            (span.link.is_some(), r#"<w:color w:val="1A56B0"/>"#),
            (!is_styled, size),
            (span.link.is_some(), r#"<w:u w:val="single"/>"#),
            (prose::is_right_to_left(std::slice::from_ref(span)), "<w:rtl/>"),
        ];
        let properties: String =
            properties.into_iter().filter_map(|(is_on, xml)| is_on.then_some(xml)).collect();
        let run = format!("<w:r><w:rPr>{properties}</w:rPr>{}</w:r>", run_content(&span.text));
        let Some(id) = span.link.as_ref().map(|url| &self.links[url]) else { return run };
        format!(r#"<w:hyperlink xmlns:r="{}" r:id="{id}">{run}</w:hyperlink>"#, Package::RELATIONSHIPS)
    }

    fn table(&self, rows: &[Vec<Vec<Span>>]) -> String {
        let borders = ["top", "left", "bottom", "right", "insideH", "insideV"]
            .map(|side| format!(r#"<w:{side} w:val="single" w:sz="4" w:color="999999"/>"#))
            .concat();
        let columns = rows.first().map_or(1, Vec::len).max(1);
        let grid = format!(r#"<w:gridCol w:w="{}"/>"#, TEXT_WIDTH as usize * 20 / columns).repeat(columns);
        let margins =
            r#"<w:tblCellMar><w:left w:w="90" w:type="dxa"/><w:right w:w="90" w:type="dxa"/></w:tblCellMar>"#;
        let is_mirrored = rows.first().is_some_and(|header| prose::is_right_to_left(&header.concat()));
        let direction = if is_mirrored { "<w:bidiVisual/>" } else { "" };
        let mut xml = format!(
            r#"<w:tbl><w:tblPr>{direction}<w:tblW w:w="5000" w:type="pct"/><w:tblBorders>{borders}</w:tblBorders>{margins}</w:tblPr><w:tblGrid>{grid}</w:tblGrid>"#
        );
        for (index, row) in rows.iter().enumerate() {
            xml.push_str(if index == 0 { "<w:tr><w:trPr><w:tblHeader/></w:trPr>" } else { "<w:tr>" });
            for cell in row {
                let runs = cell
                    .iter()
                    .map(|span| {
                        self.run(&Span { is_bold: span.is_bold || index == 0, ..span.clone() }, false)
                    })
                    .collect::<String>();
                xml.extend([
                    "<w:tc><w:p><w:pPr>",
                    if is_mirrored { "<w:bidi/>" } else { "" },
                    r#"<w:spacing w:before="40" w:after="40"/></w:pPr>"#,
                    &runs,
                    "</w:p></w:tc>",
                ]);
            }
            xml.push_str("</w:tr>");
        }
        // Word joins two tables that have no paragraph between them.
        xml + r#"</w:tbl><w:p><w:pPr><w:spacing w:after="0"/></w:pPr></w:p>"#
    }

    fn image(&mut self, path: &str, description: &str) -> Result<String> {
        let Some(picture) = self.pictures.get(path) else {
            return Ok(format!("<w:p><w:r>{}</w:r></w:p>", run_content(&format!("[{description}]"))));
        };
        let (width, height) = picture.within(TEXT_WIDTH, 650.0);
        let size = format!(r#"cx="{:.0}" cy="{:.0}""#, width * EMU_PER_POINT, height * EMU_PER_POINT);
        let part = self.package.free_name(|number| format!("word/media/image{number}.{}", picture.format));
        let id = self.package.add(
            self.main,
            "image",
            &part,
            &format!("image/{}", picture.format),
            picture.bytes,
        )?;
        let names = format!(
            r#"id="9{}" name="Picture" descr="{}""#,
            id.trim_start_matches("rId"),
            escape(description)
        );
        let namespaces = format!(
            r#"xmlns:wp="{DRAWING}/wordprocessingDrawing" xmlns:a="{DRAWING}/main" xmlns:pic="{DRAWING}/picture" xmlns:r="{}""#,
            Package::RELATIONSHIPS
        );
        let shape = format!(
            r#"<pic:spPr><a:xfrm><a:off x="0" y="0"/><a:ext {size}/></a:xfrm><a:prstGeom prst="rect"/></pic:spPr>"#
        );
        let fill = format!(
            r#"<pic:blipFill><a:blip r:embed="{id}"/><a:stretch><a:fillRect/></a:stretch></pic:blipFill>"#
        );
        let graphic = format!(
            r#"<a:graphic><a:graphicData uri="{DRAWING}/picture"><pic:pic><pic:nvPicPr><pic:cNvPr {names}/><pic:cNvPicPr/></pic:nvPicPr>{fill}{shape}</pic:pic></a:graphicData></a:graphic>"#
        );
        Ok(format!(
            "<w:p><w:r><w:drawing><wp:inline {namespaces}><wp:extent {size}/><wp:docPr {names}/>{graphic}</wp:inline></w:drawing></w:r></w:p>"
        ))
    }
}
