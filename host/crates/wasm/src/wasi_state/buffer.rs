//! Bytes that the host holds for a guest: a file or a request that it is writing, or an answer that it has yet to read.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use host_core::types::{ErrorCode, ToolError};
use host_os::workspace::MAX_FILE_BYTES;
use parking_lot::Mutex;
use wasmtime_wasi::p2::{
    DynInputStream, DynOutputStream, InputStream, OutputStream, Pollable, StreamError, StreamResult,
};

const PIECE_BYTES: usize = 1 << 20;

/// Together, an instance's buffers may be as large as its own memory.
#[derive(Clone)]
pub struct HostMemory {
    used: Arc<AtomicUsize>,
    limit_mb: u32,
}

impl HostMemory {
    pub fn new(limit_mb: u32) -> Self {
        Self { used: Arc::default(), limit_mb }
    }

    /// `bytes` count until the last piece of them is dropped.
    pub fn hold(&self, bytes: Vec<u8>) -> Result<Bytes, ToolError> {
        self.take(bytes.len())?;
        Ok(Bytes::from_owner(Held { bytes, memory: self.clone() }))
    }

    fn take(&self, length: usize) -> Result<(), ToolError> {
        if self.used.load(Relaxed) + length > (self.limit_mb as usize) << 20 {
            let limit = format!("limits.memory_mb ({})", self.limit_mb);
            return Err(
                ErrorCode::Limit.error(format!("its open files and requests need more than {limit} allows"))
            );
        }
        self.used.fetch_add(length, Relaxed);
        Ok(())
    }
}

struct Held {
    bytes: Vec<u8>,
    memory: HostMemory,
}

impl Held {
    fn resize(&mut self, length: u64) -> Result<(), ToolError> {
        if length > MAX_FILE_BYTES {
            let limit = MAX_FILE_BYTES >> 20;
            return Err(
                ErrorCode::TooLarge.error(format!("a file or a request may have {limit} MiB; write less"))
            );
        }
        let length = length as usize;
        self.memory.take(length.saturating_sub(self.bytes.len()))?;
        let freed = self.bytes.len().saturating_sub(length);
        self.bytes.resize(length, 0);
        if freed > 0 {
            self.bytes.shrink_to_fit();
            self.memory.used.fetch_sub(freed, Relaxed);
        }
        Ok(())
    }
}

impl AsRef<[u8]> for Held {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.memory.used.fetch_sub(self.bytes.len(), Relaxed);
    }
}

pub struct Buffer(Mutex<Contents>);

struct Contents {
    held: Held,
    is_changed: bool,
    is_finished: bool,
}

impl Buffer {
    pub fn new(memory: &HostMemory) -> Arc<Self> {
        let held = Held { bytes: Vec::new(), memory: memory.clone() };
        Arc::new(Self(Contents { held, is_changed: false, is_finished: false }.into()))
    }

    pub fn size(&self) -> u64 {
        self.0.lock().held.bytes.len() as u64
    }

    pub fn read(&self, offset: u64, length: u64) -> Vec<u8> {
        let bytes = &self.0.lock().held.bytes;
        let within = |position: u64| position.min(bytes.len() as u64) as usize;
        bytes[within(offset)..within(offset.saturating_add(length))].into()
    }

    pub fn resize(&self, length: u64) -> Result<(), ToolError> {
        let mut contents = self.0.lock();
        contents.is_changed = true;
        contents.held.resize(length)
    }

    pub fn write(&self, offset: u64, bytes: &[u8]) -> Result<(), ToolError> {
        self.resize(self.size().max(offset.saturating_add(bytes.len() as u64)))?;
        self.0.lock().held.bytes[offset as usize..][..bytes.len()].copy_from_slice(bytes);
        Ok(())
    }

    /// Whether it has changed since the last time that this was asked.
    pub fn take_change(&self) -> bool {
        std::mem::take(&mut self.0.lock().is_changed)
    }

    pub fn finish(&self) {
        self.0.lock().is_finished = true;
    }

    pub fn is_finished(&self) -> bool {
        self.0.lock().is_finished
    }

    pub fn reader(self: &Arc<Self>, offset: u64) -> DynInputStream {
        Box::new(Stream { buffer: self.clone(), offset: Some(offset) })
    }

    /// It writes from `offset` on or, with none, at the end.
    pub fn writer(self: &Arc<Self>, offset: Option<u64>) -> DynOutputStream {
        Box::new(Stream { buffer: self.clone(), offset })
    }
}

struct Stream {
    buffer: Arc<Buffer>,
    /// `None` stands for the end.
    offset: Option<u64>,
}

impl InputStream for Stream {
    fn read(&mut self, size: usize) -> StreamResult<Bytes> {
        let offset =
            self.offset.as_mut().filter(|offset| **offset < self.buffer.size()).ok_or(StreamError::Closed)?;
        let piece = self.buffer.read(*offset, size.min(PIECE_BYTES) as u64);
        *offset += piece.len() as u64;
        Ok(piece.into())
    }
}

impl OutputStream for Stream {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        let offset = self.offset.unwrap_or_else(|| self.buffer.size());
        self.buffer.write(offset, &bytes).map_err(|error| StreamError::Trap(error.into()))?;
        self.offset = self.offset.map(|offset| offset + bytes.len() as u64);
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(PIECE_BYTES)
    }
}

#[async_trait::async_trait]
impl Pollable for Stream {
    async fn ready(&mut self) {}
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_past_the_end_fills_the_gap_and_no_offset_overflows() {
        let buffer = Buffer::new(&HostMemory::new(1));
        buffer.write(2, b"cd").unwrap();
        buffer.write(0, b"a").unwrap();
        assert_eq!(buffer.read(0, u64::MAX), b"a\0cd");
        assert_eq!(buffer.read(u64::MAX, u64::MAX), b"");
        assert!(buffer.write(u64::MAX, b"x").unwrap_err().is(ErrorCode::TooLarge));
        assert!(buffer.take_change() && !buffer.take_change());
    }

    #[test]
    fn a_reader_sees_later_writes_and_then_the_end() {
        let buffer = Buffer::new(&HostMemory::new(1));
        let mut reader = buffer.reader(1);
        buffer.write(0, b"abcd").unwrap();
        assert_eq!([reader.read(2).unwrap(), reader.read(9).unwrap()], ["bc", "d"]);
        assert!(matches!(reader.read(1), Err(StreamError::Closed)));
    }

    #[test]
    fn all_of_an_instances_buffers_share_one_limit() {
        let memory = HostMemory::new(1);
        let buffer = Buffer::new(&memory);
        let answer = memory.hold(vec![0; 1 << 19]).unwrap().slice(..1);
        buffer.resize(1 << 19).unwrap();
        assert!(buffer.write(1 << 19, b"x").unwrap_err().is(ErrorCode::Limit));
        drop(answer);
        buffer.resize(1 << 20).unwrap();
        buffer.resize(0).unwrap();
        assert!(memory.hold(vec![0; 1 << 20]).is_ok());
    }
}
