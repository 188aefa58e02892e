//! The definitions of new lists, which go into a document's numbering all at once.

use host_sdk::Result;
use office::Package;
use office::xml::{self, Edits, Element};

pub struct NewLists {
    part: String,
    last_id: u32,
    definitions: String,
    lists: String,
}

impl NewLists {
    pub fn of(part: String, package: &mut Package) -> Result<Self> {
        let text = package.require(&part)?;
        let numbering = xml::parse(&text)?;
        let entries = numbering.root_element().children();
        let ids =
            entries.filter_map(|entry| entry.attr("numId").or(entry.attr("abstractNumId"))?.parse().ok());
        Ok(Self { part, last_id: ids.max().unwrap_or(0), definitions: String::new(), lists: String::new() })
    }

    /// It counts from `first`, or else has bullets. Gives its id.
    pub fn add(&mut self, first: Option<u64>) -> u32 {
        self.last_id += 1;
        let id = self.last_id;
        let level = |level: u32| {
            let (format, marker) =
                first.map_or(("bullet", "•".into()), |_| ("decimal", format!("%{}.", level + 1)));
            let start = first.unwrap_or(1);
            let indent = 360 * (level + 2);
            format!(
                r#"<w:lvl w:ilvl="{level}"><w:start w:val="{start}"/><w:numFmt w:val="{format}"/><w:lvlText w:val="{marker}"/><w:pPr><w:ind w:left="{indent}" w:hanging="360"/></w:pPr></w:lvl>"#
            )
        };
        let levels: String = (0..9).map(level).collect();
        self.definitions += &format!(r#"<w:abstractNum w:abstractNumId="{id}">{levels}</w:abstractNum>"#);
        self.lists += &format!(r#"<w:num w:numId="{id}"><w:abstractNumId w:val="{id}"/></w:num>"#);
        id
    }

    pub fn save(self, package: &mut Package) -> Result<()> {
        let text = package.require(&self.part)?;
        let numbering = xml::parse(&text)?;
        let root = numbering.root_element();
        let both = self.definitions + &self.lists;
        let mut edits = Edits::default();
        // All definitions must come before all lists.
        match root.all("num").next() {
            Some(first) => edits.insert(first.range().start, both),
            None => edits.append(root, &both),
        }
        package.put(&self.part, edits.apply(&text));
        Ok(())
    }
}
