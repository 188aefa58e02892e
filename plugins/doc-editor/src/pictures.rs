//! A document's pictures.

use host_sdk::{Error, Result, workspace};
use imagesize::ImageType;
use office::{File, Kind, Package, extension, folder_of};
use pulldown_cmark::{Event, Tag};

use crate::prose;

/// Where the pictures of one document are: inside it, or beside it.
pub struct Pictures<'a> {
    source: &'a File,
    pub notes: Vec<String>,
}

pub struct Picture {
    pub bytes: Vec<u8>,
    /// `png` or `jpeg`.
    pub format: &'static str,
    /// In points, at 96 pixels to the inch.
    pub size: (f32, f32),
}

impl<'a> Pictures<'a> {
    pub fn of(source: &'a File) -> Self {
        Self { source, notes: Vec::new() }
    }

    /// With a note, where it can't be had.
    pub fn get(&mut self, path: &str) -> Option<Picture> {
        let load = || {
            let bytes = match self.packaged(path)? {
                Some(bytes) => bytes,
                None => workspace::root().read_all(&format!(
                    "{}{}",
                    folder_of(&self.source.name),
                    path.replace("%20", " ")
                ))?,
            };
            if extension(path) == "svg" {
                let png =
                    graphics::rasterize(&File::of_bytes(path, bytes)?.text(None)?, dejavu::sans::regular())?;
                return Ok(Picture {
                    bytes: png.bytes,
                    format: "png",
                    size: (png.size.0 * 0.75, png.size.1 * 0.75),
                });
            }
            let format = match imagesize::image_type(&bytes) {
                Ok(ImageType::Png) => "png",
                Ok(ImageType::Jpeg) => "jpeg",
                _ => return Err(Error::failed("only PNG, JPEG and SVG can be placed")),
            };
            let size = imagesize::blob_size(&bytes).map_err(Error::failed)?;
            Ok(Picture {
                bytes,
                format,
                size: (size.width.max(1) as f32 * 0.75, size.height.max(1) as f32 * 0.75),
            })
        };
        load()
            .map_err(|error| {
                self.notes.push(format!("the picture {path:.100} is left out: {}", error.message))
            })
            .ok()
    }

    fn packaged(&self, path: &str) -> Result<Option<Vec<u8>>> {
        if self.source.kind == Kind::Docx {
            Package::open(&self.source.name, &self.source.bytes)?.bytes(path)
        } else {
            Ok(None)
        }
    }

    /// Writes the pictures that are inside the source to a folder beside `output`, and has `markdown` name them there.
    pub fn unpack(&self, mut markdown: String, output: &str) -> Result<String> {
        let named = |event| {
            if let Event::Start(Tag::Image { dest_url, .. }) = event {
                Some(dest_url.to_string())
            } else {
                None
            }
        };
        let name = &output[folder_of(output).len()..];
        for part in prose::events(&markdown).filter_map(named).collect::<std::collections::BTreeSet<_>>() {
            let Some(bytes) = self.packaged(&part)? else { continue };
            let path = format!(
                "{}_files/{}",
                name.rsplit_once('.').map_or(name, |(stem, _)| stem),
                &part[folder_of(&part).len()..]
            );
            workspace::root().write(&format!("{}{path}", folder_of(output)), &bytes)?;
            markdown = markdown.replace(&format!("]({part})"), &format!("]({})", path.replace(' ', "%20")));
        }
        Ok(markdown)
    }
}

impl Picture {
    /// Its size, scaled down to lie within this one.
    pub fn within(&self, width: f32, height: f32) -> (f32, f32) {
        let scale = (width / self.size.0).min(height / self.size.1).min(1.0);
        (self.size.0 * scale, self.size.1 * scale)
    }
}
