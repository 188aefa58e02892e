//! One owner for each run and session. These are the kernel's locks, so they end with their process.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use async_trait::async_trait;
use host_core::grant::stores::{LOCKS_SUFFIX, MARKER};
use host_core::text::is_identifier;
use host_core::types::{Digest, RunId};

use super::Sqlite;
use crate::cluster::{Cluster, Ownership};
use crate::error::{Result, StoreError};
use crate::folder::with_suffix;
use crate::traits::{Locks, Upkeep};

/// `None` in a store in memory, which no other process has.
struct Lock(Option<(File, PathBuf)>);

impl Drop for Lock {
    fn drop(&mut self) {
        if let Some((_, path)) = &self.0 {
            let _ = fs::remove_file(path);
        }
    }
}

#[async_trait]
impl Locks for Sqlite {
    async fn own_run(&self, id: &RunId) -> Result<Option<Ownership>> {
        self.own(id.as_str()).await
    }

    async fn own_session(&self, name: &str) -> Result<Option<Ownership>> {
        self.own(Digest::of(name).as_str()).await
    }

    async fn has_owner(&self, root: &RunId) -> Result<bool> {
        Ok(self.is_locked(root))
    }

    fn cluster(&self) -> Option<&dyn Cluster> {
        None
    }
}

impl Sqlite {
    async fn own(&self, name: &str) -> Result<Option<Ownership>> {
        let Some(store) = self.path() else { return Ok(Some(Box::new(Lock(None)))) };
        // `has_owner` in another process holds the lock for an instant.
        for _ in 0..10 {
            match try_own(store, name) {
                Ok(None) => tokio::time::sleep(Duration::from_millis(10)).await,
                Ok(Some(lock)) => return Ok(Some(Box::new(lock))),
                Err(error) => return Err(StoreError::new(store, format!("can't be locked: {error}"))),
            }
        }
        Ok(None)
    }

    pub(super) fn is_locked(&self, root: &RunId) -> bool {
        // A store in memory has no other process.
        let Some(store) = self.path() else { return true };
        let file = File::open(with_suffix(store, LOCKS_SUFFIX).join(root.as_str()));
        file.is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }
}

fn try_own(store: &Path, name: &str) -> io::Result<Option<Lock>> {
    // The file of this name is deleted with the lock.
    if !is_identifier(name) {
        return Err(io::Error::other("that is no run's id"));
    }
    let (file, path) = open(store, name)?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => return Ok(None),
        result => result?,
    }
    // The last owner may have removed the file between our opening and our locking it.
    let inode = file.metadata()?.ino();
    Ok(path.metadata().is_ok_and(|current| current.ino() == inode).then(|| Lock(Some((file, path)))))
}

/// Makes the file by which other runs know a store, and so hide it.
pub fn mark(store: &Path) -> io::Result<File> {
    Ok(open(store, MARKER)?.0)
}

pub fn wait_to_migrate(store: &Path) -> io::Result<File> {
    let file = mark(store)?;
    file.lock().map(|()| file)
}

fn open(store: &Path, name: &str) -> io::Result<(File, PathBuf)> {
    let folder = with_suffix(store, LOCKS_SUFFIX);
    DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
    let path = folder.join(name);
    Ok((File::options().append(true).create(true).open(&path)?, path))
}
