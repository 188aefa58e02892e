//! The sub-agent that changes and converts documents.

mod convert;
mod docx;
mod literal;
mod markdown;
mod outline;
mod pdf;
mod pictures;
mod prose;

use documents::{Document, Options, Pages};
use host_sdk::{Error, Plugin, Result, paged, workspace};
use office::remarks;
use office::{File, Kind};
use outline::{Action, Outline};
use schemars::JsonSchema;
use serde::Deserialize;

host_sdk::plugin!(
    Plugin::new("doc-editor", include_str!("../description.md"))
        .prompt(include_str!("../prompt.md"))
        .max_steps(15)
        .retry_on_conflict()
        .capabilities(["group:fs", "ocr", "skills", "team"])
        .tool(
            "read_document",
            "Gives a Markdown, DOCX, HTML or PDF file as Markdown: all of it, its outline, or one section.",
            read
        )
        .tool(
            "replace_text",
            "Replaces text in a Markdown or DOCX file. It keeps its formatting, and all else stays as it is.",
            replace
        )
        .tool(
            "edit_section",
            "Rewrites, inserts or deletes a section of a Markdown or DOCX file. All else stays as it is.",
            edit
        )
        .tool(
            "convert",
            "Converts between Markdown, DOCX, HTML and PDF. It keeps the structure, and not the layout.",
            convert::convert
        )
        .tool(
            "pdf_pages",
            "Makes a PDF from pages of others, to merge, split, reorder or rotate them.",
            pdf::assemble
        )
);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Read {
    file_path: String,
    /// Gives only the headings.
    outline: Option<bool>,
    /// A heading's text, or its number in the outline such as `#3`. Its subsections come with it.
    section: Option<String>,
    /// For a PDF, such as `1-3,7`.
    pages: Option<String>,
    password: Option<String>,
    /// Where to go on with a long result.
    offset: Option<usize>,
}

fn read(request: Read) -> Result<String> {
    let file = File::read(&request.file_path)?;
    let pages = Pages::parse(request.pages.as_deref().unwrap_or_default())?;
    let text = Document::read(
        &file,
        &Options { pages, password: request.password.as_deref(), ..Options::default() },
    )?
    .markdown();
    let outline = if file.kind == Kind::Docx { docx::outline(&file)? } else { markdown::outline(&text) };
    let text = match (request.section, file.kind) {
        _ if request.outline == Some(true) => outline.listing(),
        (Some(section), Kind::Docx) => docx::read_section(&file, outline.find(&section)?.whole())?,
        (Some(section), _) => text[outline.find(&section)?.whole()].into(),
        (None, _) => text,
    };
    paged(text, request.offset)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Replace {
    file_path: String,
    /// The exact text. In DOCX it is plain text within one paragraph, without Markdown's marks.
    old_string: String,
    new_string: String,
    /// Replaces every occurrence.
    replace_all: Option<bool>,
    /// Writes the result here, and leaves the file as it is.
    output: Option<String>,
}

fn replace(request: Replace) -> Result<String> {
    let file = editable(&request.file_path)?;
    let old = &request.old_string;
    let new = &request.new_string;
    if old.is_empty() || old == new {
        return Err(Error::invalid_arguments("`old_string` must have text, and differ from `new_string`"));
    }
    let (bytes, count) = if file.kind == Kind::Docx {
        docx::replace(&file, old, new)?
    } else {
        markdown::replace(&file, old, new)?
    };
    match count {
        0 => Err(Error::not_found(format!(
            "`old_string` is not in {}; read it again, and copy the text exactly",
            file.name
        ))),
        2.. if request.replace_all != Some(true) => Err(Error::invalid_arguments(format!(
            "`old_string` is in {} {count} times; include more of the text around it, or set `replace_all`",
            file.name
        ))),
        _ => Ok(format!("Replaced {count} occurrence(s) in {}.", save(&file, request.output, &bytes)?)),
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Edit {
    file_path: String,
    /// A heading's text, or its number in the outline such as `#3`. To append to the whole document, leave it out.
    #[serde(alias = "heading")]
    section: Option<String>,
    /// `replace` if omitted: all below the heading, with its subsections. The heading stays, unless `content` starts with one of
    /// its level. `append` adds to the section's end.
    action: Option<Action>,
    /// Markdown.
    content: Option<String>,
    /// Writes the result here, and leaves the file as it is.
    output: Option<String>,
}

fn edit(request: Edit) -> Result<String> {
    let file = editable(&request.file_path)?;
    let action = request.action.unwrap_or(Action::Replace);
    let content =
        request.content.filter(|_| action != Action::Delete).or((action == Action::Delete).then(String::new));
    let content = content.ok_or_else(|| Error::invalid_arguments("give the new `content`, in Markdown"))?;
    let target = |outline: &Outline| {
        outline.target(request.section.as_deref(), action, markdown::opening_level(&content))
    };
    let (bytes, notes) = match file.kind {
        Kind::Docx => docx::splice(&file, target(&docx::outline(&file)?)?, &content)?,
        _ => (markdown::splice(&file, target, &content)?, Vec::new()),
    };
    Ok(format!("Edited {}.{}", save(&file, request.output, &bytes)?, remarks(&notes)))
}

fn editable(path: &str) -> Result<File> {
    let file = File::read(path)?;
    match file.kind {
        Kind::Docx | Kind::Text => Ok(file),
        kind => Err(Error::invalid_arguments(format!(
            "{path} is {kind}, which can't be edited in place. Convert it to Markdown, edit that, and convert it back; its layout is lost"
        ))),
    }
}

/// Gives the path.
fn save(file: &File, output: Option<String>, bytes: &[u8]) -> Result<String> {
    let path = output.unwrap_or(file.name.clone());
    if office::extension(&path) != office::extension(&file.name) {
        return Err(Error::invalid_arguments(
            "`output` must end as the file does; `convert` changes the format",
        ));
    }
    workspace::root().write(&path, bytes).map(|()| path)
}
