//! The libraries that decode workbooks, Parquet and PDF panic at some damaged files. That ends only a guest's call,
//! and would keep the fuzzer from our own code.

use std::panic::{self, UnwindSafe};
use std::sync::Once;

/// Only `parquet` slices `bytes`.
const LIBRARIES: [&str; 5] = ["/calamine-", "/ssfmt-", "/parquet-", "/bytes-", "/hayro-"];

/// A panic anywhere else still stops the fuzzer.
pub fn unless_they_panic<T>(read: impl FnOnce() -> T + UnwindSafe) -> Option<T> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let abort = panic::take_hook();
        panic::set_hook(Box::new(move |panic| match panic.location() {
            Some(place) if LIBRARIES.iter().any(|name| place.file().contains(name)) => {
                eprintln!("passed over a panic at {place}")
            }
            _ => abort(panic),
        }));
    });
    panic::catch_unwind(read).ok()
}
