//! `edit_file`. The model sees a file with LF line ends and U+FFFD for bytes that are not UTF-8.
//! The edit is found in that view, and only the characters that differ are changed in the file.

use std::time::{Duration, Instant};

use bstr::ByteSlice;
use host_core::grant::Right;
use host_core::types::{Content, ErrorCode, ToolError};
use host_gate::{Effect, EffectContext, Plan, Tool};
use host_os::workspace::{Basis, MAX_FILE_BYTES, failure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use similar::{Algorithm, DiffOp, DiffTag, capture_diff_slices_deadline};

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EditFile {
    /// The file, relative to the workspace.
    file_path: String,
    /// The exact text to replace, without line numbers. Include enough around it to make it unique.
    old_string: String,
    /// What takes its place.
    new_string: String,
    /// Replaces every occurrence.
    replace_all: Option<bool>,
}

impl Effect for EditFile {
    const RIGHT: Right = Right::new("file.edit", "edit_file", "group:fs");
    const CHANGES_FILES: bool = true;
    type Output = Content;

    fn subject(&self) -> String {
        self.file_path.clone()
    }

    fn plan(&self, context: &EffectContext) -> Result<Plan<Content>, ToolError> {
        let missing = || failure(&self.file_path, &std::io::ErrorKind::NotFound.into());
        let edit = |file: Option<&[u8]>| self.edit(file.ok_or_else(missing)?);
        let change =
            context.workspace.change(&self.file_path, Basis::Current, context.versions.as_ref(), edit)?;
        Ok(Plan::Change(change, format!("Edited {}.", self.file_path).into()))
    }
}

impl Tool for EditFile {
    const DESCRIPTION: &'static str =
        "Replaces one piece of text in a file and leaves the rest as it is. Read the file first.";
}

impl EditFile {
    fn edit(&self, file: &[u8]) -> Result<Vec<u8>, ToolError> {
        let old = self.old_string.replace("\r\n", "\n");
        let new = self.new_string.replace("\r\n", "\n");
        let starts = self.find(file, &old, &new)?;
        let old: Vec<_> = old.chars().collect();
        let new: Vec<_> = new.chars().collect();
        let steps = capture_diff_slices_deadline(
            Algorithm::Myers,
            &old,
            &new,
            Some(Instant::now() + Duration::from_secs(1)),
        );

        let adds = |step: &&DiffOp| step.tag() != DiffTag::Equal;
        if !file.is_utf8()
            && !steps.iter().filter(adds).all(|step| new[step.new_range()].iter().all(char::is_ascii))
        {
            let message = "the file is in a legacy encoding, so only ASCII can be added; rewrite all of it to convert it";
            return Err(ErrorCode::Failed.error(message));
        }

        let mut splice =
            Splice { file, at: 0, line_end: 0, is_crlf: false, edited: Vec::with_capacity(file.len()) };
        let mut position = 0;
        for start in starts {
            splice.keep(start - position);
            for step in &steps {
                if step.tag() == DiffTag::Equal {
                    splice.keep(step.old_range().len());
                } else {
                    splice.insert(&new[step.new_range()]);
                    splice.skip(step.old_range().len());
                }
            }
            position = start + old.len();
        }
        splice.edited.extend(&file[splice.at..]);
        Ok(splice.edited)
    }

    /// Where each occurrence starts, in characters of the view.
    fn find(&self, file: &[u8], old: &str, new: &str) -> Result<Vec<usize>, ToolError> {
        let path = &self.file_path;
        if old.is_empty() || old == new {
            return Err(ErrorCode::InvalidArguments
                .error("`old_string` must have text, and differ from `new_string`"));
        }
        if file.contains(&0) {
            return Err(
                ErrorCode::Failed.error(format!("{path} is binary or UTF-16, and can't be edited in place"))
            );
        }
        let view = file.to_str_lossy().replace("\r\n", "\n");
        let count = view.matches(old).count();
        let all = self.replace_all == Some(true);
        if count == 0 {
            let advice = "read it again, and copy the text exactly, with its indentation";
            return Err(ErrorCode::NotFound.error(format!("`old_string` is not in {path}; {advice}")));
        }
        // `matches` passes over occurrences that overlap, and those are ambiguous too.
        if !all && view.find(old) != view.rfind(old) {
            let advice = "include more of the text around it, or set `replace_all`";
            return Err(ErrorCode::InvalidArguments
                .error(format!("`old_string` is in {path} more than once; {advice}")));
        }
        if count.saturating_mul(new.len()) as u64 > MAX_FILE_BYTES {
            return Err(ErrorCode::TooLarge
                .error(format!("{path} would pass {} MiB; replace less", MAX_FILE_BYTES >> 20)));
        }
        let starts = view.match_indices(old).scan((0, 0), |(bytes, chars), (at, _)| {
            *chars += view[*bytes..at].chars().count();
            *bytes = at;
            Some(*chars)
        });
        Ok(starts.collect())
    }
}

/// Copies a file while moving through it by the characters of its view.
struct Splice<'a> {
    file: &'a [u8],
    at: usize,
    /// Just past the newline that ends the line last inserted into.
    line_end: usize,
    is_crlf: bool,
    edited: Vec<u8>,
}

impl Splice<'_> {
    fn skip(&mut self, chars: usize) {
        for _ in 0..chars {
            let rest = &self.file[self.at..];
            self.at += if rest.starts_with(b"\r\n") { 2 } else { bstr::decode_utf8(rest).1 };
        }
    }

    fn keep(&mut self, chars: usize) {
        let from = self.at;
        self.skip(chars);
        self.edited.extend(&self.file[from..self.at]);
    }

    /// New lines end as the line that they are put into does, or else as the last one before it.
    fn insert(&mut self, chars: &[char]) {
        if self.line_end <= self.at {
            self.line_end =
                self.file[self.at..].find_byte(b'\n').map_or(usize::MAX, |found| self.at + found + 1);
            let through_line = &self.file[..self.line_end.min(self.file.len())];
            self.is_crlf =
                through_line.rfind_byte(b'\n').is_some_and(|at| through_line[..at].ends_with(b"\r"));
        }
        let text: String = chars.iter().collect();
        self.edited.extend(if self.is_crlf { text.replace('\n', "\r\n") } else { text }.bytes());
    }
}
