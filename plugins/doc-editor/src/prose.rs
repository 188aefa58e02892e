//! Markdown as paragraphs and tables, which the writers of DOCX and PDF share.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use unicode_bidi::Direction;

pub enum Block {
    Paragraph(Paragraph),
    /// The first row is the header.
    Table(Vec<Vec<Vec<Span>>>),
    Image {
        path: String,
        description: String,
    },
    Rule,
}

#[derive(Clone, Default)]
pub struct Paragraph {
    pub role: Role,
    /// How many lists it is in.
    pub depth: usize,
    pub spans: Vec<Span>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Role {
    #[default]
    Body,
    Heading(usize),
    Quote,
    Code,
    Bullet,
    /// `is_first` starts the count.
    Numbered {
        number: u64,
        is_first: bool,
    },
}

#[derive(Clone, Default)]
pub struct Span {
    pub text: String,
    pub is_bold: bool,
    pub is_italic: bool,
    pub is_struck: bool,
    pub is_code: bool,
    pub link: Option<String>,
}

impl Block {
    pub fn links(&self) -> impl Iterator<Item = &str> {
        let spans: Vec<_> = match self {
            Self::Paragraph(paragraph) => paragraph.spans.iter().collect(),
            Self::Table(rows) => rows.iter().flatten().flatten().collect(),
            Self::Image { .. } | Self::Rule => Vec::new(),
        };
        spans.into_iter().filter_map(|span| span.link.as_deref())
    }
}

/// By the first letter that has a direction.
pub fn is_right_to_left(spans: &[Span]) -> bool {
    let mut directions = spans.iter().map(|span| unicode_bidi::get_base_direction_full(span.text.as_str()));
    directions.find(|direction| *direction != Direction::Mixed) == Some(Direction::Rtl)
}

/// Only at a file's start. The parser would take any text between two rules for it.
pub fn after_front_matter(file: &str) -> &str {
    match Parser::new_ext(file, Options::ENABLE_YAML_STYLE_METADATA_BLOCKS).into_offset_iter().next() {
        Some((Event::Start(Tag::MetadataBlock(_)), range)) if range.start == 0 => &file[range.end..],
        _ => file,
    }
}

pub fn events(markdown: &str) -> Parser<'_> {
    let extensions = Options::ENABLE_TABLES
        | Options::ENABLE_STRIKETHROUGH
        | Options::ENABLE_FOOTNOTES
        | Options::ENABLE_TASKLISTS;
    Parser::new_ext(markdown, extensions)
}

/// The same with HTML as text, but for line breaks and comments; and without links that would run code.
pub fn inert_events(markdown: &str) -> impl Iterator<Item = Event<'_>> {
    let mut is_in_comment = false;
    events(markdown).filter_map(move |event| match event {
        Event::Html(html) | Event::InlineHtml(html)
            if is_in_comment || html.trim_start().starts_with("<!--") =>
        {
            let after = html.split_once("-->").map(|(_, after)| after.trim().to_owned());
            is_in_comment = after.is_none();
            after.filter(|after| !after.is_empty()).map(|after| Event::Text(after.into()))
        }
        Event::InlineHtml(html) if ["<br>", "<br/>", "<br />"].contains(&&*html) => Some(Event::HardBreak),
        Event::Html(html) | Event::InlineHtml(html) => Some(Event::Text(html)),
        Event::Start(Tag::HtmlBlock) => Some(Event::Start(Tag::Paragraph)),
        Event::End(TagEnd::HtmlBlock) => Some(Event::End(TagEnd::Paragraph)),
        Event::Start(Tag::Link { link_type, dest_url, title, id }) => {
            let scheme = dest_url
                .split_once(':')
                .map(|(scheme, _)| scheme.to_lowercase())
                .filter(|scheme| !scheme.contains(['/', '#', '?']));
            let is_plain = scheme.is_none_or(|scheme| ["http", "https", "mailto", "tel"].contains(&&*scheme));
            Some(Event::Start(Tag::Link {
                link_type,
                dest_url: if is_plain { dest_url } else { "".into() },
                title,
                id,
            }))
        }
        other => Some(other),
    })
}

#[derive(Default)]
struct Builder {
    blocks: Vec<Block>,
    paragraph: Paragraph,
    format: Span,
    /// For each open list, its next number and whether that is its first.
    lists: Vec<Option<(u64, bool)>>,
    quotes: usize,
    rows: Option<Vec<Vec<Vec<Span>>>>,
}

pub fn blocks(markdown: &str) -> Vec<Block> {
    let mut builder = Builder::default();
    for event in inert_events(markdown) {
        match event {
            Event::Start(tag) => builder.open(tag),
            Event::End(tag) => builder.close(tag),
            Event::Text(text) => builder.say(&text),
            Event::Code(text) => builder.paragraph.spans.push(Span {
                text: text.to_string(),
                is_code: true,
                ..builder.format.clone()
            }),
            Event::SoftBreak => builder.say(" "),
            Event::HardBreak => builder.say("\n"),
            Event::FootnoteReference(label) => builder.say(&format!("[{label}]")),
            Event::TaskListMarker(is_done) => builder.say(if is_done { "☑ " } else { "☐ " }),
            Event::Rule => builder.blocks.push(Block::Rule),
            _ => {}
        }
    }
    builder.blocks
}

impl Builder {
    fn say(&mut self, text: &str) {
        self.paragraph.spans.push(Span { text: text.into(), ..self.format.clone() });
    }

    fn end_paragraph(&mut self) {
        let Some(last) = self.paragraph.spans.last_mut() else { return };
        last.text.truncate(last.text.trim_end_matches('\n').len());
        let Paragraph { role, spans, .. } = std::mem::take(&mut self.paragraph);
        let role = if role == Role::Body && self.quotes > 0 { Role::Quote } else { role };
        self.blocks.push(Block::Paragraph(Paragraph { role, depth: self.lists.len(), spans }));
    }

    fn open(&mut self, tag: Tag) {
        match tag {
            Tag::Heading { level, .. } => self.paragraph.role = Role::Heading(level as usize),
            Tag::CodeBlock(_) => {
                self.end_paragraph();
                self.paragraph.role = Role::Code;
                self.format.is_code = true;
            }
            Tag::BlockQuote(_) => self.quotes += 1,
            Tag::List(first) => {
                self.end_paragraph();
                self.lists.push(first.map(|number| (number, true)));
            }
            Tag::Item => {
                let next = self
                    .lists
                    .last_mut()
                    .and_then(Option::as_mut)
                    .map(|next| std::mem::replace(next, (next.0 + 1, false)));
                self.paragraph.role =
                    next.map_or(Role::Bullet, |(number, is_first)| Role::Numbered { number, is_first });
            }
            Tag::FootnoteDefinition(label) => self.say(&format!("[{label}] ")),
            Tag::Table(_) => self.rows = Some(Vec::new()),
            Tag::TableHead | Tag::TableRow => self.rows.get_or_insert_default().push(Vec::new()),
            Tag::Strong => self.format.is_bold = true,
            Tag::Emphasis => self.format.is_italic = true,
            Tag::Strikethrough => self.format.is_struck = true,
            Tag::Link { dest_url, .. } => {
                self.format.link = Some(dest_url.to_string()).filter(|url| !url.is_empty())
            }
            Tag::Image { dest_url, .. } if self.rows.is_none() => {
                self.end_paragraph();
                self.blocks.push(Block::Image { path: dest_url.to_string(), description: String::new() });
            }
            _ => {}
        }
    }

    fn close(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Paragraph | TagEnd::Heading(_) | TagEnd::Item | TagEnd::CodeBlock => {
                self.end_paragraph();
                self.paragraph.role = Role::Body;
                self.format.is_code = false;
            }
            TagEnd::BlockQuote(_) => self.quotes -= 1,
            TagEnd::List(_) => drop(self.lists.pop()),
            TagEnd::TableCell => self
                .rows
                .iter_mut()
                .flat_map(|rows| rows.last_mut())
                .for_each(|row| row.push(std::mem::take(&mut self.paragraph.spans))),
            TagEnd::Table => self.blocks.extend(self.rows.take().map(Block::Table)),
            TagEnd::Strong => self.format.is_bold = false,
            TagEnd::Emphasis => self.format.is_italic = false,
            TagEnd::Strikethrough => self.format.is_struck = false,
            TagEnd::Link => self.format.link = None,
            TagEnd::Image => {
                if let (Some(Block::Image { description, .. }), None) = (self.blocks.last_mut(), &self.rows) {
                    description.extend(self.paragraph.spans.drain(..).map(|span| span.text));
                }
            }
            _ => {}
        }
    }
}
