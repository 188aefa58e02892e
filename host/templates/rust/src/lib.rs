use host_sdk::{Plugin, Result, workspace};

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
struct CountWords {
    /// The file, relative to the workspace.
    path: String,
}

fn count_words(CountWords { path }: CountWords) -> Result<String> {
    Ok(workspace::root().read_text(&path)?.split_whitespace().count().to_string())
}

host_sdk::plugin!(
    Plugin::new("PLUGIN_NAME", "Counts the words in files. Pick it when an exact length matters.")
        .version(env!("CARGO_PKG_VERSION"))
        .prompt(include_str!("../prompt.md"))
        .capabilities(["file.read", "file.list"])
        .tool("count_words", "Counts the words in one file.", count_words)
);

#[test]
fn counts_words() {
    host_sdk::testing::with_host(|host| host.files.insert("notes.txt".into(), "one two three".into()));
    assert_eq!(count_words(CountWords { path: "notes.txt".into() }).unwrap(), "3");
}
