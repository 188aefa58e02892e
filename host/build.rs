//! Builds the sub-agents under plugins/ for wasm32-wasip2 and lists them for embedding.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use sha2::{Digest, Sha256};

const TARGET: &str = "wasm32-wasip2";

fn main() -> io::Result<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    for input in ["plugins", "wit", "host/templates", "host/console", "Cargo.toml", "docs", "README.md"] {
        println!("cargo::rerun-if-changed={}", root.join(input).display());
    }
    if !target_is_installed()? {
        println!(
            "cargo::error=Rust's {TARGET} target is missing: add it with `rustup target add {TARGET}`, or scripts/setup"
        );
        return Ok(());
    }

    let mut names = Vec::new();
    for entry in fs::read_dir(root.join("plugins"))? {
        let entry = entry?;
        if entry.path().join("prompt.md").exists() {
            names.push(entry.file_name().to_string_lossy().into_owned());
        }
    }
    names.sort();

    // The outer cargo holds the lock on its own folder. This one serves every profile.
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let guests = out.ancestors().nth(4).unwrap_or(&out).join("guests");
    build(&root, &guests, &[&names[..], &["page-reader".into()]].concat())?;
    let built = |name: &str| guests.join(TARGET).join("guest").join(name.replace('-', "_") + ".wasm");
    println!("cargo::rustc-env=PAGE_READER_WASM={}", built("page-reader").display());

    let mut entries = String::new();
    for name in &names {
        let description = root.join("plugins").join(name).join("description.md");
        let outline = fs::read_to_string(description.with_file_name("outline.json")).unwrap_or_default();
        let wasm = built(name);
        let digest = hex::encode(Sha256::digest(fs::read(&wasm)?));
        entries += &format!(
            "Builtin {{ name: {name:?}, description: include_str!({description:?}), outline: {outline:?}, wasm: include_bytes!({wasm:?}), digest: {digest:?} }},"
        );
    }
    fs::write(out.join("builtins.rs"), format!("&[{entries}]"))
}

fn target_is_installed() -> io::Result<bool> {
    let rustc = env::var_os("RUSTC").expect("cargo sets RUSTC");
    let printed = Command::new(rustc).args(["--print", "target-libdir", "--target", TARGET]).output()?;
    Ok(Path::new(String::from_utf8_lossy(&printed.stdout).trim()).is_dir())
}

fn build(root: &Path, target_dir: &Path, names: &[String]) -> io::Result<()> {
    let status = Command::new(env::var_os("CARGO").expect("cargo sets CARGO"))
        .current_dir(root)
        .args(["build", "--locked", "--profile", "guest", "--target", TARGET, "--target-dir"])
        .arg(target_dir)
        .args(names.iter().flat_map(|name| ["--package", name]))
        // Flags and linters meant for the host don't apply to guests.
        .env_remove("CARGO_ENCODED_RUSTFLAGS")
        .env_remove("RUSTFLAGS")
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()?;
    if status.success() { Ok(()) } else { Err(io::Error::other("the built-in sub-agents did not build")) }
}
