//! The ZIP archive that an Office file is. Parts that are not replaced are copied as they are.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufRead, BufReader, Cursor, Read, Write};

use host_sdk::{Error, Result};
use markup::escape;
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use crate::xml::{self, Edits, Element};
use crate::{damaged, folder_of};

const MAX_UNPACKED_BYTES: u128 = 1 << 30;
/// A parsed part takes several times its size.
const MAX_PART_BYTES: u64 = 64 << 20;
const CONTENT_TYPES: &str = "[Content_Types].xml";

pub struct Package<'a> {
    name: &'a str,
    archive: Option<ZipArchive<Cursor<&'a [u8]>>>,
    /// `None` removes the part.
    changed: BTreeMap<String, Option<Vec<u8>>>,
}

pub struct Relationship {
    pub id: String,
    /// The last word of its type, such as `image`.
    pub kind: String,
    /// A part's name, or a URL.
    pub target: String,
}

impl<'a> Package<'a> {
    /// Transitional Office files name their relationships under this.
    pub const RELATIONSHIPS: &'static str =
        "http://schemas.openxmlformats.org/officeDocument/2006/relationships";

    pub fn open(name: &'a str, bytes: &'a [u8]) -> Result<Self> {
        let archive = ZipArchive::new(Cursor::new(bytes)).map_err(|error| damaged(name, error))?;
        if archive.decompressed_size().is_some_and(|size| size > MAX_UNPACKED_BYTES) {
            return Err(Error::too_large(format!(
                "{name} unpacks to more than the limit of 1 GiB; split it"
            )));
        }
        Ok(Self { name, archive: Some(archive), changed: BTreeMap::new() })
    }

    pub fn empty(name: &'a str) -> Self {
        let types = r#"<Types xmlns="http://schemas.openxmlformats.org/package/2006/content-types"><Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/><Default Extension="xml" ContentType="application/xml"/></Types>"#;
        Self { name, archive: None, changed: [(CONTENT_TYPES.into(), Some(types.into()))].into() }
    }

    pub fn has(&self, part: &str) -> bool {
        self.changed.get(part).map_or_else(|| self.index(part).is_some(), Option::is_some)
    }

    /// Names of parts ignore case, and some programs write them with backslashes.
    fn index(&self, part: &str) -> Option<usize> {
        let archive = self.archive.as_ref()?;
        let is_same = |name: &str| name.replace('\\', "/").trim_start_matches('/').eq_ignore_ascii_case(part);
        archive
            .index_for_name(part)
            .or_else(|| archive.file_names().position(|name| name.is_ok_and(|name| is_same(&name))))
    }

    /// A part as it was stored, of any size.
    pub fn stream(&mut self, part: &str) -> Option<impl BufRead> {
        let index = self.index(part)?;
        self.archive.as_mut()?.by_index(index).ok().map(BufReader::new)
    }

    pub fn bytes(&mut self, part: &str) -> Result<Option<Vec<u8>>> {
        if self.changed.contains_key(part) || !self.has(part) {
            return Ok(self.changed.get(part).cloned().flatten());
        }
        let name = self.name;
        let mut bytes = Vec::new();
        let Some((index, archive)) = self.index(part).zip(self.archive.as_mut()) else { return Ok(None) };
        let entry = archive.by_index(index).map_err(|error| damaged(name, error))?;
        // The size in its header may be a lie.
        let stated = entry.size();
        entry
            .take(if stated > MAX_PART_BYTES { 0 } else { MAX_PART_BYTES + 1 })
            .read_to_end(&mut bytes)
            .map_err(|error| damaged(name, error))?;
        if stated.max(bytes.len() as u64) > MAX_PART_BYTES {
            return Err(Error::too_large(format!(
                "{part} in {name} unpacks to more than the limit of 64 MiB; split the file"
            )));
        }
        Ok(Some(bytes))
    }

    pub fn text(&mut self, part: &str) -> Result<Option<String>> {
        Ok(self.bytes(part)?.map(|bytes| encoding_rs::UTF_8.decode(&bytes).0.into()))
    }

    pub fn require(&mut self, part: &str) -> Result<String> {
        self.text(part)?.ok_or_else(|| damaged(self.name, format!("it lacks {part}")))
    }

    pub fn main_part(&mut self) -> Result<Option<String>> {
        self.related("", "officeDocument")
    }

    pub fn related(&mut self, part: &str, kind: &str) -> Result<Option<String>> {
        Ok(self.relationships(part)?.into_iter().find(|link| link.kind == kind).map(|link| link.target))
    }

    pub fn related_text(&mut self, part: &str, kind: &str) -> Result<Option<String>> {
        Ok(self.related(part, kind)?.map(|target| self.text(&target)).transpose()?.flatten())
    }

    pub fn relationships(&mut self, part: &str) -> Result<Vec<Relationship>> {
        let Some(text) = self.text(&relationships_of(part))? else { return Ok(Vec::new()) };
        let read = |link: roxmltree::Node| {
            let target = link.attr("Target")?;
            Some(Relationship {
                id: link.attr("Id")?.into(),
                kind: link.attr("Type")?.rsplit('/').next()?.into(),
                target: if link.attr("TargetMode") == Some("External") {
                    target.into()
                } else {
                    resolve(part, target)
                },
            })
        };
        Ok(xml::parse(&text)?.root_element().children().filter_map(read).collect())
    }

    pub fn put(&mut self, part: &str, bytes: impl Into<Vec<u8>>) {
        self.changed.insert(part.into(), Some(bytes.into()));
    }

    /// Adds a part that `owner` refers to, and gives the id that it does so by.
    pub fn add(
        &mut self,
        owner: &str,
        kind: &str,
        part: &str,
        content_type: &str,
        bytes: impl Into<Vec<u8>>,
    ) -> Result<String> {
        self.put(part, bytes);
        self.append(
            CONTENT_TYPES,
            &format!(r#"<Override PartName="/{part}" ContentType="{content_type}"/>"#),
        )?;
        let target = part.strip_prefix(folder_of(owner)).map_or(format!("/{part}"), String::from);
        Ok(self.relate(owner, kind, vec![format!(r#"Target="{target}""#)])?.remove(0))
    }

    /// Gives the id of each.
    pub fn link(&mut self, owner: &str, urls: &BTreeSet<String>) -> Result<Vec<String>> {
        let targets = urls.iter().map(|url| format!(r#"Target="{}" TargetMode="External""#, escape(url)));
        if urls.is_empty() { Ok(Vec::new()) } else { self.relate(owner, "hyperlink", targets.collect()) }
    }

    /// Removes a part, with `owner`'s reference to it.
    pub fn remove(&mut self, owner: &str, part: &str) -> Result<()> {
        self.changed.extend([(part.into(), None), (relationships_of(part), None)]);
        for (list, key) in [(CONTENT_TYPES.to_owned(), "PartName"), (relationships_of(owner), "Target")] {
            let text = self.require(&list)?;
            let mut edits = Edits::default();
            for entry in xml::parse(&text)?.root_element().children() {
                if entry.attr(key).is_some_and(|target| resolve(owner, target) == part) {
                    edits.replace(entry.range(), "");
                }
            }
            self.put(&list, edits.apply(&text));
        }
        Ok(())
    }

    /// The first name that `numbered` gives and no part has.
    pub fn free_name(&self, numbered: impl Fn(u32) -> String) -> String {
        (1..).map(numbered).find(|name| !self.has(name)).unwrap_or_default()
    }

    /// Adds `element` at the end of a part's root.
    pub fn append(&mut self, part: &str, element: &str) -> Result<()> {
        let text = self.require(part)?;
        let mut edits = Edits::default();
        edits.append(xml::parse(&text)?.root_element(), element);
        self.put(part, edits.apply(&text));
        Ok(())
    }

    pub fn finish(mut self) -> Result<Vec<u8>> {
        let replaced: Vec<_> = self.changed.keys().filter_map(|part| self.index(part)).collect();
        let mut write = || -> zip::result::ZipResult<_> {
            let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
            for (part, bytes) in self.changed.iter().filter_map(|(part, bytes)| Some((part, bytes.as_ref()?)))
            {
                writer.start_file(part, SimpleFileOptions::default())?;
                writer.write_all(bytes)?;
            }
            if let Some(archive) = &mut self.archive {
                for index in (0..archive.len()).filter(|index| !replaced.contains(index)) {
                    writer.raw_copy_file(archive.by_index_raw(index)?)?;
                }
            }
            Ok(writer.finish()?.into_inner())
        };
        write().map_err(|error| damaged(self.name, error))
    }

    fn relate(&mut self, owner: &str, kind: &str, targets: Vec<String>) -> Result<Vec<String>> {
        let list = relationships_of(owner);
        if !self.has(&list) {
            self.put(
                &list,
                r#"<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships"/>"#,
            );
        }
        let taken: BTreeSet<_> = self.relationships(owner)?.into_iter().map(|link| link.id).collect();
        let free = (taken.len() + 1..).map(|number| format!("rId{number}")).filter(|id| !taken.contains(id));
        let ids: Vec<_> = free.take(targets.len()).collect();
        let element = |(id, target)| {
            format!(r#"<Relationship Id="{id}" Type="{}/{kind}" {target}/>"#, Self::RELATIONSHIPS)
        };
        self.append(&list, &ids.iter().zip(targets).map(element).collect::<String>())?;
        Ok(ids)
    }
}

fn relationships_of(part: &str) -> String {
    let (folder, name) = part.split_at(folder_of(part).len());
    format!("{folder}_rels/{name}.rels")
}

fn resolve(owner: &str, target: &str) -> String {
    let mut parts: Vec<_> = owner.split('/').filter(|_| !target.starts_with('/')).collect();
    parts.pop();
    for part in target.split('/').filter(|part| !["", "."].contains(part)) {
        if part == ".." {
            parts.pop();
        } else {
            parts.push(part);
        }
    }
    parts.join("/")
}
