//! Creating, recognising and migrating a store.

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use host_core::grant::stores::LOCKS_SUFFIX;
use rusqlite::Connection;
use tempfile::NamedTempFile;

use super::schema::{APPLICATION_ID, FORMAT_VERSION, migrate};
use super::{error_of, git_ignore, lock, reserve};
use crate::error::{Result, StoreError};
use crate::folder::{self, with_suffix};

pub const MEMORY: &str = ":memory:";

const EMPTY_STORE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/empty.db"));

pub const BUSY_TIMEOUT: Duration = Duration::from_secs(10);

pub fn file(path: &Path) -> Result<Connection> {
    let unusable = |error: io::Error| StoreError::new(path, format!("can't be opened: {error}"));
    let sqlite = |error: rusqlite::Error| error_of(path, error);
    create_privately(path).map_err(unusable)?;
    let mut connection = Connection::open(path).map_err(sqlite)?;
    connection.busy_timeout(BUSY_TIMEOUT).map_err(sqlite)?;
    connection.set_prepared_statement_cache_capacity(64);
    if version(&connection, path)? < FORMAT_VERSION {
        // SQLite doesn't wait its turn to enter WAL mode, so processes that start together queue here.
        let _turn = lock::wait_to_migrate(path).map_err(unusable)?;
        let from = version(&connection, path)?;
        migrate(&mut connection, from).map_err(sqlite)?;
    }
    lock::mark(path).map_err(unusable)?;
    git_ignore::ensure(path)
        .map_err(|error| StoreError::new(path, format!("can't be kept out of git: {error}")))?;
    reserve::renew(path);
    // A checkpoint syncs, so it is left to the store's thread.
    connection.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 0").map_err(sqlite)?;
    Ok(connection)
}

pub fn memory() -> Result<Connection> {
    let open = || {
        let mut connection = Connection::open_in_memory()?;
        migrate(&mut connection, 0).map(|()| connection)
    };
    open().map_err(|error| error_of(MEMORY.as_ref(), error))
}

fn create_privately(path: &Path) -> io::Result<()> {
    folder::create_privately(path.parent().unwrap_or(path))?;
    if path.exists() {
        return Ok(());
    }
    // SQLite discards the log of a deleted store only if it finds the file empty.
    let created = match with_suffix(path, "-wal").exists() {
        true => OpenOptions::new().write(true).create_new(true).mode(0o600).open(path).map(drop),
        false => copy_empty_store(path),
    };
    created.or_else(|error| if error.kind() == io::ErrorKind::AlreadyExists { Ok(()) } else { Err(error) })
}

/// It is closed before it has its name, since to close a store's file drops this process's SQLite locks.
fn copy_empty_store(path: &Path) -> io::Result<()> {
    lock::mark(path)?;
    let mut copy = NamedTempFile::new_in(with_suffix(path, LOCKS_SUFFIX))?;
    copy.write_all(EMPTY_STORE)?;
    copy.as_file().sync_all()?;
    Ok(copy.into_temp_path().persist_noclobber(path)?)
}

fn version(connection: &Connection, path: &Path) -> Result<usize> {
    let sql = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
               FROM pragma_application_id, pragma_user_version";
    let found: (i64, i64, i64) =
        connection.query_row(sql, [], |row| row.try_into()).map_err(|error| error_of(path, error))?;
    match found {
        // SQLite takes a file of one byte for an empty database.
        (0, 0, 0) if path.metadata().is_ok_and(|file| file.len() != 1) => Ok(0),
        (id, ..) if id != i64::from(APPLICATION_ID) => {
            Err(StoreError::new(path, "is another program's file"))
        }
        (_, version, _) if version as usize > FORMAT_VERSION => Err(StoreError::new(
            path,
            format!("has format {version}, and this host reads up to {FORMAT_VERSION}. Upgrade host"),
        )),
        (_, version, _) => Ok(version as usize),
    }
}
