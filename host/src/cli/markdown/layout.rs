//! Markdown as lines of a given width.

use console::{Style, measure_text_width, pad_str};
use host_core::text::clean;
use pulldown_cmark::{Alignment, Event, LinkType, Parser, Tag, TagEnd};

/// Text that has one of these may still turn out to be markup.
const MARKS: [char; 7] = ['*', '_', '`', '[', '<', '|', '~'];
const MIN_WIDTH: usize = 20;

#[derive(Default)]
pub struct Layout {
    pub lines: Vec<String>,
    /// How many of them more text could not change.
    pub settled: usize,
    width: usize,
    /// The paragraph or the cell in hand, in colour.
    text: String,
    has_marks: bool,
    styles: Vec<Style>,
    /// For each list item and quotation around it: what its next line starts with, and the ones after.
    prefixes: Vec<(String, String)>,
    /// The next number of each list around it.
    lists: Vec<Option<u64>>,
    /// Each open link's address, and where its text starts.
    links: Vec<(String, usize)>,
    table: Option<(Vec<Alignment>, Vec<Vec<String>>)>,
    is_in_code: bool,
}

pub fn lay_out(source: &str, parser: fn(&str) -> Parser, width: usize) -> Layout {
    let mut layout = Layout { width, ..Layout::default() };
    let mut depth = 0;
    let mut end = 0;
    for (event, range) in parser(source).into_offset_iter() {
        if depth == 0 {
            layout.add_definitions(source.get(end..range.start).unwrap_or_default());
            layout.add_gap();
            end = range.end;
        }
        depth += i32::from(matches!(event, Event::Start(_))) - i32::from(matches!(event, Event::End(_)));
        layout.add(event);
    }
    layout.add_definitions(&source[end..]);
    // The last line may grow, and an unfinished fence reads as code.
    layout.settled = layout.settled.min(layout.lines.len().saturating_sub(1));
    layout
}

impl Layout {
    fn add(&mut self, event: Event) {
        match event {
            Event::Start(tag) => self.open(tag),
            Event::End(tag) => self.close(tag),
            Event::Text(text) | Event::Html(text) if self.is_in_code => {
                self.text.push_str(&clean(&text).replace('\t', "    "))
            }
            Event::Text(text) | Event::InlineHtml(text) | Event::Html(text) => {
                self.has_marks |= text.contains(MARKS);
                self.write(&text, self.style());
            }
            Event::Code(code) => self.write(&code, self.style().cyan()),
            // Models mean their line ends, as in an address or a poem.
            Event::SoftBreak | Event::HardBreak => self.text.push('\n'),
            Event::TaskListMarker(is_done) => self.text.push_str(if is_done { "[x] " } else { "[ ] " }),
            Event::Rule => self.add_line(&"─".repeat(self.room().min(40))),
            _ => {}
        }
    }

    fn open(&mut self, tag: Tag) {
        let style = self.style();
        match tag {
            Tag::Strong | Tag::Heading { .. } | Tag::TableHead => self.styles.push(style.bold()),
            Tag::Emphasis => self.styles.push(style.italic()),
            // Not every terminal strikes text, and without that it says the opposite.
            Tag::Strikethrough => self.text.push_str("~~"),
            Tag::Link { link_type: LinkType::Email, .. } => self.links.push(Default::default()),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.links.push((dest_url.to_string(), self.text.len()))
            }
            Tag::TableRow | Tag::TableCell => {}
            block => self.open_block(block),
        }
    }

    fn open_block(&mut self, tag: Tag) {
        self.end_paragraph();
        match tag {
            Tag::List(first) => self.lists.push(first),
            Tag::Item => {
                let number = self.lists.last_mut().and_then(|next| next.replace(*next.as_ref()? + 1));
                let marker = number.map_or("• ".into(), |number| format!("{number}. "));
                self.prefixes.push((marker.clone(), " ".repeat(marker.chars().count())));
            }
            Tag::BlockQuote(_) => self.prefixes.push(("│ ".into(), "│ ".into())),
            Tag::CodeBlock(_) | Tag::HtmlBlock => self.is_in_code = true,
            Tag::Table(alignments) => self.table = Some((alignments, vec![Vec::new()])),
            _ => {}
        }
    }

    fn close(&mut self, tag: TagEnd) {
        if matches!(tag, TagEnd::Strong | TagEnd::Emphasis | TagEnd::Heading(_) | TagEnd::TableHead) {
            self.styles.pop();
        }
        match (tag, &mut self.table) {
            (TagEnd::Strong | TagEnd::Emphasis, _) => {}
            (TagEnd::Strikethrough, _) => self.text.push_str("~~"),
            (TagEnd::Link | TagEnd::Image, _) => {
                // A link's text may claim another address, so the real one is shown.
                let (address, start) = self.links.pop().unwrap_or_default();
                if !address.is_empty() && console::strip_ansi_codes(&self.text[start..]) != address {
                    self.write(&format!(" ({address})"), Style::new().dim());
                }
            }
            (TagEnd::TableCell, Some((_, rows))) => {
                rows.last_mut().into_iter().for_each(|row| row.push(std::mem::take(&mut self.text)))
            }
            (TagEnd::TableHead | TagEnd::TableRow, Some((_, rows))) => rows.push(Vec::new()),
            (TagEnd::Table, _) => self.end_table(),
            (TagEnd::CodeBlock | TagEnd::HtmlBlock, _) => {
                self.is_in_code = false;
                // It is not wrapped, so that it can be copied.
                for line in std::mem::take(&mut self.text).lines() {
                    self.add_line(&format!("  {}", Style::new().cyan().apply_to(line)));
                }
            }
            (block, _) => {
                self.end_paragraph();
                match block {
                    TagEnd::List(_) => drop(self.lists.pop()),
                    TagEnd::Item | TagEnd::BlockQuote(_) => drop(self.prefixes.pop()),
                    _ => {}
                }
            }
        }
    }

    fn style(&self) -> Style {
        self.styles.last().cloned().unwrap_or_default()
    }

    /// Word by word, so that no style is open at a line's end.
    fn write(&mut self, text: &str, style: Style) {
        for (index, word) in clean(&text.replace('\u{1b}', "")).split([' ', '\t']).enumerate() {
            self.text.extend((index > 0).then_some(' '));
            self.text.extend((!word.is_empty()).then(|| style.apply_to(word).to_string()));
        }
    }

    fn room(&self) -> usize {
        let taken: usize = self.prefixes.iter().map(|(_, rest)| measure_text_width(rest)).sum();
        self.width.saturating_sub(taken).max(MIN_WIDTH)
    }

    fn end_paragraph(&mut self) {
        let text = std::mem::take(&mut self.text);
        let options = textwrap::Options::new(self.room())
            .break_words(false)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        for line in textwrap::wrap(&text, options).into_iter().filter(|_| !text.is_empty()) {
            self.add_line(&line);
        }
    }

    /// One that is too wide is given as a list of its cells.
    fn end_table(&mut self) {
        let Some((alignments, mut rows)) = self.table.take() else { return };
        rows.pop();
        self.has_marks = true;
        let widest = |column: usize| {
            rows.iter().filter_map(|row| row.get(column)).map(|cell| measure_text_width(cell)).max()
        };
        let widths: Vec<_> = (0..alignments.len()).map(|column| widest(column).unwrap_or(0)).collect();
        if let [head, body @ ..] = &rows[..]
            && !body.is_empty()
            && widths.iter().map(|width| width + 2).sum::<usize>() > self.room() + 2
        {
            for row in body {
                self.prefixes.push(("• ".into(), "  ".into()));
                self.text = head
                    .iter()
                    .zip(row)
                    .map(|(name, cell)| format!("{name}: {cell}"))
                    .collect::<Vec<_>>()
                    .join("\n");
                self.end_paragraph();
                self.prefixes.pop();
            }
            return;
        }
        rows.insert(1.min(rows.len()), widths.iter().map(|width| "─".repeat(*width)).collect());
        for row in rows {
            let cells = row.iter().zip(&widths).zip(&alignments).map(|((cell, width), alignment)| {
                let side = if *alignment == Alignment::Right {
                    console::Alignment::Right
                } else {
                    console::Alignment::Left
                };
                pad_str(cell, *width, side, None)
            });
            self.add_line(&cells.collect::<Vec<_>>().join("  "));
        }
    }

    /// The parser gives no event for a link's definition, whose link may have been printed already.
    fn add_definitions(&mut self, text: &str) {
        if !text.trim().is_empty() {
            self.add_gap();
            self.has_marks = true;
            clean(text.trim()).lines().for_each(|line| self.add_line(line));
        }
    }

    fn add_gap(&mut self) {
        if !self.lines.is_empty() {
            self.add_line("");
        }
    }

    fn add_line(&mut self, text: &str) {
        let prefix: String =
            self.prefixes.iter_mut().map(|(next, rest)| std::mem::replace(next, rest.clone())).collect();
        self.lines.push((prefix + text).trim_end().into());
        if !self.has_marks {
            self.settled = self.lines.len();
        }
    }
}
