//! Makes an empty SQLite store. To copy it is faster than to run its migrations.

use std::path::PathBuf;
use std::{env, fs};

#[path = "src/sqlite/schema.rs"]
mod schema;

fn main() -> rusqlite::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    let path = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets this")).join("empty.db");
    let _ = fs::remove_file(&path);
    schema::migrate(&mut rusqlite::Connection::open(path)?, 0)
}
