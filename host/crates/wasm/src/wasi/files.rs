//! WASI's descriptors, as the effects of wit/workspace.wit. The gate replaces a file whole, so one that is open for
//! writing is a draft in memory until it is synced or closed.

use std::sync::Arc;

use host_core::types::{self, Bytes, ToolError};
use host_gate::Effect;
use host_os::workspace::{DirEntry, Kind, MAX_PATH_BYTES};
use host_tools::files::imports::{Entries, Location, ReadRange, Stat, WriteBytes};
use wasmtime_wasi::p2::bindings::filesystem::types::{DescriptorFlags, ErrorCode, OpenFlags};
use wasmtime_wasi::p2::{FsError, FsResult};

use crate::limits::MAX_HANDLES;
use crate::state::InstanceState;
use crate::wasi_state::Buffer;

pub const ROOT: &str = ".";

#[derive(Clone)]
pub struct Descriptor {
    /// From the workspace. It is judged again at each use.
    pub path: String,
    pub kind: Kind,
    size: u64,
    pub draft: Option<Arc<Buffer>>,
}

impl Descriptor {
    pub fn folder(path: String) -> Self {
        Self { path, kind: Kind::Folder, size: 0, draft: None }
    }

    pub fn size(&self) -> u64 {
        self.draft.as_ref().map_or(self.size, |draft| draft.size())
    }

    pub fn writable(&self) -> FsResult<&Arc<Buffer>> {
        Ok(self.draft.as_ref().ok_or(ErrorCode::BadDescriptor)?)
    }

    pub fn join(&self, path: &str) -> FsResult<String> {
        if self.kind != Kind::Folder {
            return Err(ErrorCode::NotDirectory.into());
        }
        if path.starts_with('/') {
            return Err(ErrorCode::NotPermitted.into());
        }
        if self.path.len() + path.len() >= MAX_PATH_BYTES {
            return Err(ErrorCode::NameTooLong.into());
        }
        let names = self.path.split('/').chain(path.split('/')).filter(|name| !["", ROOT].contains(name));
        let joined = names.collect::<Vec<_>>().join("/");
        Ok(if joined.is_empty() { ROOT.into() } else { joined })
    }
}

async fn perform<E: Effect>(state: &mut InstanceState, effect: E) -> FsResult<E::Output> {
    use types::ErrorCode::*;
    let result = state.perform(effect).await;
    state.wasi.noting(result).map_err(FsError::trap)?.map_err(|error| {
        let codes = [
            (Denied, ErrorCode::Access),
            (NotFound, ErrorCode::NoEntry),
            (InvalidArguments, ErrorCode::Invalid),
            (TooLarge, ErrorCode::FileTooLarge),
        ];
        codes.into_iter().find(|(ours, _)| error.is(*ours)).map_or(ErrorCode::Io, |(_, theirs)| theirs).into()
    })
}

/// `None` if there is nothing at `path`.
pub async fn find(state: &mut InstanceState, path: &str) -> FsResult<Option<Descriptor>> {
    if path == ROOT || state.wasi.new_folders.contains(path) {
        return Ok(Some(Descriptor::folder(path.into())));
    }
    if let Some((_, draft)) = state.wasi.drafts.iter().find(|(open, _)| open == path) {
        return Ok(Some(Descriptor {
            path: path.into(),
            kind: Kind::File,
            size: 0,
            draft: Some(draft.clone()),
        }));
    }
    match perform(state, Stat(Location::of(path))).await {
        Ok(DirEntry { kind, size, .. }) => {
            Ok(Some(Descriptor { path: path.into(), kind, size, draft: None }))
        }
        Err(error) if error.downcast_ref() == Some(&ErrorCode::NoEntry) => Ok(None),
        Err(error) => Err(error),
    }
}

pub async fn open(
    state: &mut InstanceState,
    path: String,
    how: OpenFlags,
    flags: DescriptorFlags,
) -> FsResult<Descriptor> {
    let [creates, truncates] = [OpenFlags::CREATE, OpenFlags::TRUNCATE].map(|flag| how.contains(flag));
    let writes = flags.contains(DescriptorFlags::WRITE) || truncates;
    // What is there makes no difference to it, so it needs no right to read.
    let replaces = how == OpenFlags::CREATE | OpenFlags::TRUNCATE;
    let found = if replaces { None } else { find(state, &path).await? };
    // A file has one draft, or the one that is closed last would undo the others.
    let open_draft = state.wasi.drafts.iter().find(|(open, _)| *open == path).map(|(_, draft)| draft.clone());
    let draft = open_draft.clone().unwrap_or_else(|| Buffer::new(&state.wasi.memory));
    match found {
        None if !creates || how.contains(OpenFlags::DIRECTORY) => return Err(ErrorCode::NoEntry.into()),
        Some(_) if creates && how.contains(OpenFlags::EXCLUSIVE) => return Err(ErrorCode::Exist.into()),
        Some(found) if found.kind == Kind::Folder && writes => return Err(ErrorCode::IsDirectory.into()),
        Some(found) if found.kind != Kind::Folder && how.contains(OpenFlags::DIRECTORY) => {
            return Err(ErrorCode::NotDirectory.into());
        }
        Some(found) if !writes || found.draft.is_some() && !truncates => return Ok(found),
        Some(found) if !truncates => {
            while let piece = read(state, &found, draft.size(), u64::MAX).await?
                && !piece.is_empty()
            {
                draft.write(draft.size(), &piece).map_err(FsError::trap)?;
            }
            draft.take_change();
        }
        _ => draft.resize(0).map_err(FsError::trap)?,
    }
    state.wasi.drafts.extend(open_draft.is_none().then(|| (path.clone(), draft.clone())));
    Ok(Descriptor { path, kind: Kind::File, size: 0, draft: Some(draft) })
}

/// It may give less than `length`, and gives nothing at the end.
pub async fn read(
    state: &mut InstanceState,
    file: &Descriptor,
    offset: u64,
    length: u64,
) -> FsResult<Vec<u8>> {
    if let Some(draft) = &file.draft {
        return Ok(draft.read(offset, length));
    }
    let length = length.try_into().unwrap_or(u32::MAX);
    Ok(perform(state, ReadRange { place: Location::of(&file.path), offset, length }).await?.0)
}

pub async fn list(state: &mut InstanceState, folder: &Descriptor) -> FsResult<Vec<DirEntry>> {
    let is_new = state.wasi.new_folders.contains(&folder.path);
    let mut entries = match perform(state, Entries(Location::of(&folder.path))).await {
        Err(error) if is_new && error.downcast_ref() == Some(&ErrorCode::NoEntry) => Vec::new(),
        listed => listed?,
    };
    let drafts = state.wasi.drafts.iter().map(|(path, _)| (path, Kind::File));
    for (path, kind) in drafts.chain(state.wasi.new_folders.iter().map(|path| (path, Kind::Folder))) {
        let (parent, name) = path.rsplit_once('/').unwrap_or((ROOT, path));
        if parent == folder.path && entries.iter().all(|entry| entry.name != name) {
            entries.push(DirEntry { name: name.into(), kind, size: 0 });
        }
    }
    Ok(entries)
}

pub async fn create_folder(state: &mut InstanceState, path: String) -> FsResult<()> {
    if find(state, &path).await?.is_some() {
        return Err(ErrorCode::Exist.into());
    }
    if state.wasi.new_folders.len() == MAX_HANDLES {
        return Err(ErrorCode::Quota.into());
    }
    state.wasi.new_folders.insert(path);
    Ok(())
}

/// A refusal ends the guest's call, since few programs look at what `close` returns, and none should go on as if
/// its file were there.
pub async fn save(state: &mut InstanceState, path: &str, draft: &Buffer) -> wasmtime::Result<()> {
    if !draft.take_change() {
        return Ok(());
    }
    let write = WriteBytes { place: Location::of(path), data: Bytes(draft.read(0, u64::MAX)) };
    let written = types::CallError::split(state.perform(write).await)?;
    Ok(written.map_err(|error| ToolError {
        message: format!("{path} was not written: {}", error.message),
        ..error
    })?)
}

/// Saves the drafts that the guest has closed or, when its call has ended, all of them.
pub async fn save_drafts(state: &mut InstanceState, has_ended: bool) -> wasmtime::Result<()> {
    let is_closed = |(_, draft): &mut (String, Arc<Buffer>)| has_ended || Arc::strong_count(draft) == 1;
    let closed: Vec<_> = state.wasi.drafts.extract_if(.., is_closed).collect();
    for (path, draft) in closed {
        save(state, &path, &draft).await?;
    }
    Ok(())
}
