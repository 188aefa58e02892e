//! `wasi:filesystem`.

use host_core::types;
use host_gate::Caller;
use host_os::workspace::{DirEntry, Kind};
use wasmtime::Result;
use wasmtime::component::{Linker, Resource, ResourceType};
use wasmtime_wasi::p2::bindings::filesystem::types::{
    Advice, DescriptorFlags, DescriptorStat, DescriptorType, DirectoryEntry, ErrorCode, MetadataHashValue,
    NewTimestamp, OpenFlags, PathFlags,
};
use wasmtime_wasi::p2::{DynInputStream, DynOutputStream, FsError, FsResult};

use super::VERSION;
use super::file_reader::FileReader;
use super::files::{self, Descriptor, ROOT};
use crate::state::InstanceState as State;
use crate::wasi_state::Contract;

type Handle = Resource<Descriptor>;

struct Listing {
    /// A line of JSON each, so that they count against the guest's memory.
    entries: bytes::Bytes,
}

pub fn add_to_linker(linker: &mut Linker<State>) -> Result<()> {
    let mut types = linker.instance(&format!("wasi:filesystem/types@{VERSION}"))?;
    types.resource_async("descriptor", ResourceType::host::<Descriptor>(), |mut store, handle| {
        Box::new(async move {
            store.data_mut().table.delete(Handle::new_own(handle))?;
            files::save_drafts(store.data_mut(), false).await
        })
    })?;
    types.resource("directory-entry-stream", ResourceType::host::<Listing>(), |mut store, handle| {
        Ok(store.data_mut().table.delete(Resource::<Listing>::new_own(handle)).map(drop)?)
    })?;
    define!(types, split, {
        "[method]descriptor.open-at" => open_at(folder, links, path, how, flags),
        "[method]descriptor.read" => read(file, length, offset),
        "[method]descriptor.read-via-stream" => read_via_stream(file, offset),
        "[method]descriptor.write" => write(file, bytes, offset),
        "[method]descriptor.write-via-stream" => write_via_stream(file, offset),
        "[method]descriptor.append-via-stream" => append_via_stream(file),
        "[method]descriptor.set-size" => set_size(file, size),
        "[method]descriptor.sync" => sync(file),
        "[method]descriptor.sync-data" => sync(file),
        "[method]descriptor.advise" => advise(file, offset, length, advice),
        "[method]descriptor.get-flags" => get_flags(file),
        "[method]descriptor.get-type" => get_type(file),
        "[method]descriptor.stat" => stat(file),
        "[method]descriptor.stat-at" => stat_at(folder, links, path),
        "[method]descriptor.metadata-hash" => metadata_hash(file),
        "[method]descriptor.metadata-hash-at" => metadata_hash_at(folder, links, path),
        "[method]descriptor.readlink-at" => readlink_at(folder, path),
        "[method]descriptor.create-directory-at" => create_directory_at(folder, path),
        "[method]descriptor.read-directory" => read_directory(folder),
        "[method]directory-entry-stream.read-directory-entry" => read_directory_entry(listing),
    });
    define_unsupported(&mut types)?;
    types.func_wrap("[method]descriptor.is-same-object", |store, (one, other): (Handle, Handle)| {
        let table = &store.data().table;
        Ok((table.get(&one)?.path == table.get(&other)?.path,))
    })?;
    linker
        .instance(&format!("wasi:filesystem/preopens@{VERSION}"))?
        .func_wrap("get-directories", |mut store, (): ()| Ok((preopens(store.data_mut())?,)))
}

/// The gate has no such effects.
fn define_unsupported(types: &mut wasmtime::component::LinkerInstance<State>) -> Result<()> {
    fn refuse<Arguments>(
        mut store: wasmtime::StoreContextMut<State>,
        _: Arguments,
    ) -> Result<(Result<(), ErrorCode>,)> {
        let cause =
            "a plugin can read and write files, but not rename, remove or link them, or set their times";
        store.data_mut().wasi.note(types::ErrorCode::Denied.error(cause));
        Ok((Err(ErrorCode::NotPermitted),))
    }
    types.func_wrap("[method]descriptor.unlink-file-at", refuse::<(Handle, String)>)?;
    types.func_wrap("[method]descriptor.remove-directory-at", refuse::<(Handle, String)>)?;
    types.func_wrap("[method]descriptor.rename-at", refuse::<(Handle, String, Handle, String)>)?;
    types.func_wrap("[method]descriptor.symlink-at", refuse::<(Handle, String, String)>)?;
    types.func_wrap("[method]descriptor.link-at", refuse::<(Handle, PathFlags, String, Handle, String)>)?;
    types.func_wrap("[method]descriptor.set-times", refuse::<(Handle, NewTimestamp, NewTimestamp)>)?;
    types.func_wrap(
        "[method]descriptor.set-times-at",
        refuse::<(Handle, PathFlags, String, NewTimestamp, NewTimestamp)>,
    )
}

/// The outer error ends the guest. The inner one is a value that it sees.
fn split<T>(result: FsResult<T>) -> Result<Result<T, ErrorCode>> {
    result.map(Ok).or_else(|error| error.downcast().map(Err))
}

/// The workspace is the root. A tool also finds it at the path that its model was told; `run` does not, since it must
/// make the same calls in a project that has moved.
fn preopens(state: &mut State) -> Result<Vec<(Handle, String)>> {
    let names = match state.access.gate().filter(|_| state.wasi.contract != Contract::FirstWit) {
        None => Vec::new(),
        Some((_, Caller::Loop)) => vec!["/".into()],
        Some((gate, _)) => vec!["/".into(), gate.context().grant().workspace.to_string_lossy().into()],
    };
    names.into_iter().map(|name| Ok((state.table.push(Descriptor::folder(ROOT.into()))?, name))).collect()
}

async fn open_at(
    state: &mut State,
    folder: Handle,
    _: PathFlags,
    path: String,
    how: OpenFlags,
    flags: DescriptorFlags,
) -> FsResult<Handle> {
    let path = state.table.get(&folder)?.join(&path)?;
    let opened = files::open(state, path, how, flags).await?;
    Ok(state.table.push(opened)?)
}

async fn read(state: &mut State, file: Handle, length: u64, offset: u64) -> FsResult<(Vec<u8>, bool)> {
    let file = state.table.get(&file)?.clone();
    let bytes = files::read(state, &file, offset, length).await?;
    let is_at_end = bytes.is_empty() && length > 0;
    Ok((bytes, is_at_end))
}

async fn read_via_stream(state: &mut State, file: Handle, offset: u64) -> FsResult<Resource<DynInputStream>> {
    let memory = state.wasi.memory.clone();
    let stream: DynInputStream = match state.table.get(&file)? {
        Descriptor { kind: Kind::Folder, .. } => return Err(ErrorCode::IsDirectory.into()),
        Descriptor { draft: Some(draft), .. } => draft.reader(offset),
        Descriptor { path, .. } => {
            Box::new(FileReader::new(state.access.clone(), memory, path.clone(), offset))
        }
    };
    Ok(state.table.push(stream)?)
}

async fn write(state: &mut State, file: Handle, bytes: Vec<u8>, offset: u64) -> FsResult<u64> {
    state.table.get(&file)?.writable()?.write(offset, &bytes).map_err(FsError::trap)?;
    Ok(bytes.len() as u64)
}

async fn write_via_stream(
    state: &mut State,
    file: Handle,
    offset: u64,
) -> FsResult<Resource<DynOutputStream>> {
    let writer = state.table.get(&file)?.writable()?.writer(Some(offset));
    Ok(state.table.push(writer)?)
}

async fn append_via_stream(state: &mut State, file: Handle) -> FsResult<Resource<DynOutputStream>> {
    let writer = state.table.get(&file)?.writable()?.writer(None);
    Ok(state.table.push(writer)?)
}

async fn set_size(state: &mut State, file: Handle, size: u64) -> FsResult<()> {
    state.table.get(&file)?.writable()?.resize(size).map_err(FsError::trap)
}

async fn sync(state: &mut State, file: Handle) -> FsResult<()> {
    let Descriptor { path, draft: Some(draft), .. } = state.table.get(&file)?.clone() else { return Ok(()) };
    files::save(state, &path, &draft).await.map_err(FsError::trap)
}

async fn advise(_: &mut State, _: Handle, _: u64, _: u64, _: Advice) -> FsResult<()> {
    Ok(())
}

async fn get_flags(state: &mut State, file: Handle) -> FsResult<DescriptorFlags> {
    Ok(match state.table.get(&file)? {
        Descriptor { kind: Kind::Folder, .. } => DescriptorFlags::READ | DescriptorFlags::MUTATE_DIRECTORY,
        Descriptor { draft: Some(_), .. } => DescriptorFlags::READ | DescriptorFlags::WRITE,
        _ => DescriptorFlags::READ,
    })
}

async fn get_type(state: &mut State, file: Handle) -> FsResult<DescriptorType> {
    Ok(type_of(state.table.get(&file)?.kind))
}

async fn stat(state: &mut State, file: Handle) -> FsResult<DescriptorStat> {
    Ok(describe(state.table.get(&file)?))
}

async fn stat_at(state: &mut State, folder: Handle, _: PathFlags, path: String) -> FsResult<DescriptorStat> {
    let path = state.table.get(&folder)?.join(&path)?;
    Ok(describe(&files::find(state, &path).await?.ok_or(ErrorCode::NoEntry)?))
}

async fn metadata_hash(state: &mut State, file: Handle) -> FsResult<MetadataHashValue> {
    Ok(hash(&state.table.get(&file)?.path))
}

async fn metadata_hash_at(
    state: &mut State,
    folder: Handle,
    _: PathFlags,
    path: String,
) -> FsResult<MetadataHashValue> {
    Ok(hash(&state.table.get(&folder)?.join(&path)?))
}

/// The gate follows links itself, so to a guest nothing is one.
async fn readlink_at(_: &mut State, _: Handle, _: String) -> FsResult<String> {
    Err(ErrorCode::Invalid.into())
}

async fn create_directory_at(state: &mut State, folder: Handle, path: String) -> FsResult<()> {
    let path = state.table.get(&folder)?.join(&path)?;
    files::create_folder(state, path).await
}

async fn read_directory(state: &mut State, folder: Handle) -> FsResult<Resource<Listing>> {
    let folder = state.table.get(&folder)?.clone();
    let lines: String =
        files::list(state, &folder).await?.iter().map(|entry| types::json(entry) + "\n").collect();
    let entries = state.wasi.memory.hold(lines.into()).map_err(FsError::trap)?;
    Ok(state.table.push(Listing { entries })?)
}

async fn read_directory_entry(
    state: &mut State,
    listing: Resource<Listing>,
) -> FsResult<Option<DirectoryEntry>> {
    let entries = &mut state.table.get_mut(&listing)?.entries;
    let Some(end) = entries.iter().position(|byte| *byte == b'\n') else { return Ok(None) };
    let DirEntry { name, kind, .. } =
        serde_json::from_slice(&entries.split_to(end + 1)).map_err(FsError::trap)?;
    Ok(Some(DirectoryEntry { type_: type_of(kind), name }))
}

fn type_of(kind: Kind) -> DescriptorType {
    match kind {
        Kind::File => DescriptorType::RegularFile,
        Kind::Folder => DescriptorType::Directory,
        Kind::Other => DescriptorType::Unknown,
    }
}

fn describe(file: &Descriptor) -> DescriptorStat {
    DescriptorStat {
        type_: type_of(file.kind),
        link_count: 1,
        size: file.size(),
        data_access_timestamp: None,
        data_modification_timestamp: None,
        status_change_timestamp: None,
    }
}

/// It stands in for an inode's number.
fn hash(path: &str) -> MetadataHashValue {
    let digest = types::Digest::of(path);
    MetadataHashValue { lower: u64::from_str_radix(&digest.as_str()[..16], 16).unwrap_or(1), upper: 0 }
}
