//! `convert`. Every way leads through Markdown.

use documents::{Document, Options};
use host_sdk::{Error, Result, workspace};
use office::{File, Kind, extension, spare_sources};
use pulldown_cmark::Event;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::pictures::Pictures;
use crate::{docx, literal, pdf, prose, remarks};

const STYLE: &str = "body{font:16px/1.5 sans-serif;max-width:46em;margin:2em auto;padding:0 1em}img{max-width:100%}p,li,td,th,h1,h2,h3{unicode-bidi:plaintext}\
    table{border-collapse:collapse}td,th{border:1px solid #bbb;padding:.3em .6em}pre{background:#f4f4f4;padding:.8em;overflow:auto}";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Convert {
    #[serde(alias = "input")]
    file_path: String,
    /// The new file, whose ending gives the format: .md, .docx, .html or .pdf.
    output: String,
    password: Option<String>,
}

pub fn convert(request: Convert) -> Result<String> {
    let file = File::read(&request.file_path)?;
    let output = &request.output;
    spare_sources([&file.name], output)?;
    let document =
        Document::read(&file, &Options { password: request.password.as_deref(), ..Options::default() })?;
    let mut pictures = Pictures::of(&file);
    pictures.notes.extend(document.notes());
    pictures.notes.dedup();
    pictures.notes.extend(match file.kind {
        Kind::Pdf => {
            Some("only the PDF's text and tables were kept: its layout, fonts and pictures are lost".into())
        }
        Kind::Text => None,
        _ => Some("the structure was kept, and the layout, fonts and colours are lost".into()),
    });
    let format = extension(output);
    let is_as_read = file.kind == Kind::Text || format == "txt";
    let markdown = if is_as_read { document.markdown() } else { literal::markdown(document, file.kind) };
    let body = if matches!(&*format, "md" | "markdown" | "txt") {
        &markdown
    } else {
        prose::after_front_matter(&markdown)
    };
    pictures.notes.extend((body.len() < markdown.len()).then(|| "the front matter is left out".into()));
    let bytes = match &*format {
        "md" | "markdown" | "txt" => pictures.unpack(body.into(), output)?.into(),
        "html" | "htm" => html(&pictures.unpack(body.into(), output)?).into(),
        "docx" => docx::create(body, &mut pictures)?,
        "pdf" => pdf::typeset(body, &mut pictures)?,
        _ => return Err(Error::invalid_arguments("`output` must end in .md, .docx, .html or .pdf")),
    };
    workspace::root().write(output, &bytes)?;
    Ok(format!("Wrote {output}.{}", remarks(&pictures.notes)))
}

fn html(markdown: &str) -> String {
    let title = prose::inert_events(markdown)
        .find_map(|event| if let Event::Text(text) = event { Some(markup::escape(&text)) } else { None });
    let mut page = format!(
        "<!doctype html>\n<meta charset=\"utf-8\">\n<title>{}</title>\n<style>{STYLE}</style>\n<body dir=\"auto\">\n",
        title.unwrap_or_default()
    );
    pulldown_cmark::html::push_html(&mut page, prose::inert_events(markdown));
    page
}
