//! HTML as Markdown: what a reader of the page would see, without its scripts and styles.

mod block;
mod inline;
mod style;
mod table;

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};

use htmd::element_handler::{Element, HandlerResult, Handlers};
use htmd::options::{BulletListMarker, Options};

type Lack = fn(&Element) -> Option<&'static str>;
type Convert = fn(&dyn Handlers, &Element) -> Option<HandlerResult>;

pub struct Page {
    pub markdown: String,
    /// What the page has and the Markdown lacks, such as `drawings`.
    pub left_out: BTreeSet<&'static str>,
}

pub fn read_html(html: &str) -> std::io::Result<Page> {
    let options = Options {
        bullet_list_marker: BulletListMarker::Dash,
        ul_bullet_spacing: 1,
        ol_number_spacing: 1,
        ..Options::default()
    };
    let left_out = Arc::new(Mutex::new(BTreeSet::new()));
    let noting = |lack: Lack, convert: Convert| {
        let seen = left_out.clone();
        move |handlers: &dyn Handlers, element: &Element| match lack(element) {
            Some(what) => {
                seen.lock().unwrap_or_else(PoisonError::into_inner).insert(what);
                None
            }
            None => convert(handlers, element),
        }
    };
    let markdown = htmd::HtmlToMarkdown::builder()
        .options(options)
        .skip_tags(vec!["script", "style", "template", "head", "annotation", "annotation-xml", "rp"])
        .add_handler(table::TAGS.into(), noting(block::left_out, table::part))
        .add_handler(block::TAGS.into(), noting(block::left_out, block::convert))
        .add_handler(inline::TAGS.into(), noting(inline::left_out, inline::convert))
        .build()
        .convert(html)?;
    let left_out = left_out.lock().unwrap_or_else(PoisonError::into_inner).clone();
    Ok(Page { markdown, left_out })
}
