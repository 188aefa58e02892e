//! `pdf_pages`. Pages are copied as they are.

use documents::Pages;
use host_sdk::{Error, Result, workspace};
use lopdf::{Dictionary, Document, LoadOptions, Object, ObjectId, dictionary};
use office::{File, Kind, extension, spare_sources};
use schemars::JsonSchema;
use serde::Deserialize;

/// A page may take these from the tree above it, which it now leaves.
const INHERITED: [&str; 4] = ["Resources", "MediaBox", "CropBox", "Rotate"];
const MAX_TREE_DEPTH: usize = 64;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Assemble {
    /// In the order that their pages should have.
    inputs: Vec<Input>,
    output: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Input {
    file_path: String,
    /// Such as `1-3,7`; all if omitted.
    pages: Option<String>,
    /// Degrees clockwise: 90, 180 or 270.
    rotate: Option<i64>,
    password: Option<String>,
}

pub fn assemble(request: Assemble) -> Result<String> {
    if request.inputs.is_empty()
        || extension(&request.output) != "pdf"
        || request.inputs.iter().any(|input| input.rotate.unwrap_or(0) % 90 != 0)
    {
        return Err(Error::invalid_arguments(
            "give `inputs`, each turned by a multiple of 90 degrees, and an `output` that ends in .pdf",
        ));
    }
    spare_sources(request.inputs.iter().map(|input| &input.file_path), &request.output)?;
    let mut whole = Document::with_version("1.7");
    let mut kids = Vec::new();
    let tree = whole.new_object_id();
    for input in &request.inputs {
        let mut source = load(input)?;
        source.renumber_objects_with(whole.max_id + 1);
        let ids: Vec<_> = source.get_pages().into_values().collect();
        let numbers =
            Pages::parse(input.pages.as_deref().unwrap_or_default())?.numbers(ids.len(), "pages")?;
        let pages: Vec<_> = numbers
            .iter()
            .map(|&number| ids[number as usize - 1])
            .map(|id| (id, detached(&source, id, input.rotate.unwrap_or(0))))
            .collect();
        // A link to a page that is left out would else bring all of that page along.
        for id in ids.iter() {
            let _ = source.objects.remove(id);
        }
        whole.max_id = source.max_id;
        whole.objects.append(&mut source.objects);
        for (id, mut page) in pages {
            page.set("Parent", tree);
            let id = if whole.objects.contains_key(&id) { whole.new_object_id() } else { id };
            whole.objects.insert(id, page.into());
            kids.push(Object::from(id));
        }
    }
    let count = kids.len();
    let mut bytes = Vec::new();
    whole
        .objects
        .insert(tree, dictionary! {"Type" => "Pages", "Count" => count as i64, "Kids" => kids}.into());
    let catalog = whole.add_object(dictionary! {"Type" => "Catalog", "Pages" => tree});
    whole.trailer.set("Root", catalog);
    whole.prune_objects();
    whole.save_to(&mut bytes).map_err(Error::failed)?;
    workspace::root().write(&request.output, &bytes)?;
    Ok(format!(
        "Wrote {count} pages to {}. Bookmarks, forms, signatures and passwords are not carried over.",
        request.output
    ))
}

fn load(input: &Input) -> Result<Document> {
    let file = File::read(&input.file_path)?;
    if file.kind != Kind::Pdf {
        return Err(Error::invalid_arguments(format!(
            "{} is {}; convert it to PDF first",
            file.name, file.kind
        )));
    }
    let locked =
        || Error::failed(format!("{} is locked with a password; give the right `password`", file.name));
    match Document::load_mem_with_options(
        &file.bytes,
        input.password.as_deref().map(LoadOptions::with_password).unwrap_or_default(),
    ) {
        Ok(document) if document.is_encrypted() => Err(locked()),
        Ok(document) if document.get_pages().is_empty() => Err(file.damaged("it has no pages")),
        Err(lopdf::Error::InvalidPassword | lopdf::Error::Decryption(_)) => Err(locked()),
        loaded => loaded.map_err(|error| file.damaged(error)),
    }
}

fn detached(source: &Document, id: ObjectId, turn: i64) -> Dictionary {
    let parent =
        |node: &&Dictionary| source.get_dictionary(node.get(b"Parent").ok()?.as_reference().ok()?).ok();
    let lineage: Vec<_> =
        std::iter::successors(source.get_dictionary(id).ok(), parent).take(MAX_TREE_DEPTH).collect();
    let mut page = lineage.first().map(|&page| page.clone()).unwrap_or_default();
    for key in INHERITED {
        if let Some(value) = lineage.iter().find_map(|node| node.get(key.as_bytes()).ok()) {
            page.set(key, value.clone());
        }
    }
    let turned = page.get_deref(b"Rotate", source).and_then(Object::as_i64).unwrap_or(0);
    page.set("Rotate", (turned % 360 + turn % 360).rem_euclid(360));
    page
}
