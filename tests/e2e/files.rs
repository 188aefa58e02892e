//! The file tools.

use std::fs;
use std::io::{Seek, SeekFrom, Write};
use std::os::unix::fs::PermissionsExt;

use crate::support::*;

fn project() -> Project {
    Project::new(
        "tools: {builtin: ['group:fs']}\npermissions: {writes: allow}\nsubagents: {max_concurrent: 8}",
    )
}

#[test]
fn a_long_file_comes_in_pages_that_say_how_to_go_on() {
    let project = project();
    project.file("n.txt", (1..=2500).map(|n| format!("l{n}\r\n")).collect::<String>()).file("empty", "");
    let page = |offset: u64, limit: u64| {
        call("read_file", json!({"file_path": "n.txt", "offset": offset, "limit": limit}))
    };
    let results = project.results(&[read("n.txt"), page(2499, 5), page(7, 1), page(2501, 1), read("empty")]);
    assert!(
        results[0].starts_with("1\tl1\n2\tl2\n")
            && results[0].ends_with("2000\tl2000\n[There is more. Go on with offset=2001.]")
    );
    assert_eq!(results[1], "2499\tl2499\n2500\tl2500\n");
    assert_eq!(results[2], "7\tl7\n[There is more. Go on with offset=8.]");
    assert_has!(results[3], "n.txt has only 2500 lines");
    assert_eq!(results[4], "[empty is empty.]");
}

#[test]
fn one_huge_line_can_be_read_to_its_end() {
    let project = project();
    let line = "aä€".repeat(10_000);
    let first = project.file("min.js", &line).results(&[read("min.js")]).remove(0);
    let (shown, note) = first.strip_prefix("1\t").unwrap().split_once('\n').unwrap();
    assert_eq!(note, format!("[The line goes on. Continue with offset=1, column={}.]", shown.len()));
    let rest = project
        .results(&[call("read_file", json!({"file_path": "min.js", "column": shown.len()}))])
        .remove(0);
    assert_eq!(format!("{shown}{}", rest.strip_prefix("1\t").unwrap()), line + "\n");
}

#[test]
fn one_line_of_a_5_gb_file_is_read_without_the_rest() {
    let project = project();
    let mut file = fs::File::create(project.path("huge.log")).unwrap();
    file.write_all(b"first\nsecond\n")
        .and_then(|()| file.seek(SeekFrom::Start(5 << 30)))
        .and_then(|_| file.write_all(b"\n"))
        .unwrap();
    let results = project.results(&[
        call("read_file", json!({"file_path": "huge.log", "offset": 2, "limit": 1})),
        edit("huge.log", "first", "1"),
    ]);
    assert_eq!(results[0], "2\tsecond\n[There is more. Go on with offset=3.]");
    assert_has!(results[1], "Error[TOO_LARGE]");
}

#[test]
fn text_reads_the_same_however_it_was_saved_and_other_things_are_named() {
    let project = project();
    let utf16: Vec<u8> = "\u{feff}größe\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    project
        .file("bom", "\u{feff}größe\n")
        .file("utf16", utf16)
        .file("binary", b"\x7fELF\0\0")
        .file("folder/a", "");
    rustix::fs::mkfifoat(rustix::fs::CWD, project.path("pipe"), 0o600.into()).unwrap();
    let results = project
        .link("loop", "loop")
        .results(&["bom", "utf16", "binary", "folder", "absent", "pipe", "loop", ""].map(read));
    assert_eq!(results[..2], ["1\tgröße\n"; 2]);
    let causes = [
        "is binary",
        "is a folder",
        "Error[NOT_FOUND]",
        "not a regular file",
        "loop of links",
        "is a folder",
    ];
    for (result, cause) in results[2..].iter().zip_eq(causes) {
        assert_has!(result, cause);
    }
}

#[test]
fn listings_and_searches_obey_gitignore() {
    let project = project();
    project.file("p/.gitignore", "*.log\nbuild/\n!keep.log\n").file("p/src/.gitignore", "gen.rs\n");
    for path in [
        "p/a.log",
        "p/keep.log",
        "p/build/x.rs",
        "p/src/gen.rs",
        "p/src/b.log",
        "p/src/main.rs",
        "p/.git/config",
    ] {
        project.file(path, "one\r\nneedle\r\n");
    }
    let results = project.file("p/blob", b"needle\0").results(&[
        call("list_files", json!({"path": "p"})),
        call("list_files", json!({"pattern": "*.rs"})),
        call("list_files", json!({"path": "p/src", "pattern": "*.log"})),
        call("grep_search", json!({"pattern": "^ne+dle$"})),
        call("grep_search", json!({"pattern": "(?i)NEEDLE", "path": "p/a.log"})),
        call("grep_search", json!({"pattern": "needle", "glob": "*.rs"})),
        call("grep_search", json!({"pattern": "needle("})),
    ]);
    assert_eq!(results[0], "p/.gitignore\np/blob\np/keep.log\np/src/\np/src/.gitignore\np/src/main.rs\n");
    assert_eq!(results[1], "p/src/main.rs\n");
    assert_has!(results[2], "No files found");
    assert_eq!(
        results[3..6],
        ["p/keep.log:2:needle\np/src/main.rs:2:needle\n", "p/a.log:2:needle\n", "p/src/main.rs:2:needle\n"]
    );
    assert_has!(results[6], "Error[INVALID_ARGUMENTS]");
}

#[test]
fn long_listings_and_searches_come_in_pages() {
    let project = project();
    for n in 0..600 {
        project.file(&format!("d/{n:03}"), "hit\n");
    }
    project.file("wide", format!("{}needle{}", "x".repeat(9000), "y".repeat(9000)));
    let results = project.results(&[
        call("list_files", json!({"path": "d"})),
        call("list_files", json!({"path": "d", "offset": 598})),
        call("grep_search", json!({"pattern": "hit"})),
        call("grep_search", json!({"pattern": "hit", "offset": 599})),
        call("grep_search", json!({"pattern": "needle"})),
    ]);
    assert_has!(results[0], "d/499\n[There are more", "offset=500");
    assert_eq!(results[1], "d/598\nd/599\n");
    assert_has!(results[2], "d/199:1:hit\n[There are more", "offset=200");
    assert_eq!(results[3], "d/599:1:hit\n");
    assert!(results[4].contains("xneedley") && results[4].len() < 400);
}

#[test]
fn an_edit_changes_only_the_bytes_that_differ() {
    let cases: [(&[u8], &str, &str, &[u8]); 6] = [
        (b"a\r\nb\nc\r\nd\n", "a\nb\nc\n", "a\nB\nc\n", b"a\r\nB\nc\r\nd\n"),
        (b"a\r\nb\r\n", "a\n", "a\nnew\n", b"a\r\nnew\r\nb\r\n"),
        (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
        (
            b"caf\xe9 = 1; th\xe9 = 2\n",
            "= 1; th\u{fffd} = 2",
            "= 3; th\u{fffd} = 4",
            b"caf\xe9 = 3; th\xe9 = 4\n",
        ),
        (b"\xef\xbb\xbfone\n", "one", "öne", b"\xef\xbb\xbf\xc3\xb6ne\n"),
        (b"x\r\ny\r\nz", "x\r\ny\r\n", "", b"z"),
    ];
    let project = project();
    for (before, old, new, after) in cases {
        assert_eq!(project.file("f", before).results(&[edit("f", old, new)]), ["Edited f."]);
        assert_eq!(fs::read(project.path("f")).unwrap(), after, "{old:?}");
    }
}

#[test]
fn an_edit_that_is_not_clear_changes_nothing() {
    let project = project();
    project.file("f", "aaa b b\n").file("latin", b"caf\xe9 x");
    let results = project.results(&[
        edit("f", "b", "c"),
        edit("f", "aa", "c"),
        edit("f", "z", "c"),
        edit("f", "", "c"),
        edit("g", "a", "c"),
        edit("latin", "x", "é"),
    ]);
    let causes = [
        "more than once",
        "more than once",
        "is not in f",
        "must have text",
        "does not exist",
        "legacy encoding",
    ];
    for (result, cause) in results.iter().zip_eq(causes) {
        assert_has!(result, "Error[", cause);
    }
    assert_eq!(project.text("f"), "aaa b b\n");
    project.results(&[call(
        "edit_file",
        json!({"file_path": "f", "old_string": "b", "new_string": "ü", "replace_all": true}),
    )]);
    assert_eq!(project.text("f"), "aaa ü ü\n");
}

#[test]
fn a_write_replaces_the_file_whole_and_keeps_its_mode() {
    let project = project();
    project.file("bin/run", "old").file("bin/locked", "old").link("alias", "bin/run");
    fs::set_permissions(project.path("bin/run"), fs::Permissions::from_mode(0o750)).unwrap();
    fs::set_permissions(project.path("bin/locked"), fs::Permissions::from_mode(0o444)).unwrap();
    let reader = fs::File::open(project.path("bin/run")).unwrap();
    let results = project.results(&[
        write("alias", "new"),
        write("a/b/c.txt", "deep"),
        write("bin/locked", "new"),
        write("bin", "new"),
    ]);
    assert_eq!(["bin/run", "a/b/c.txt", "bin/locked"].map(|path| project.text(path)), ["new", "deep", "old"]);
    assert_eq!(std::io::read_to_string(reader).unwrap(), "old");
    assert_eq!(project.path("bin/run").metadata().unwrap().permissions().mode() & 0o777, 0o750);
    assert!(project.path("alias").is_symlink());
    assert_eq!(fs::read_dir(project.path("bin")).unwrap().count(), 2);
    assert_has!(results[2], "read-only");
    assert_has!(results[3], "is a folder");
}

#[test]
fn eight_children_edit_one_file_at_once_and_no_edit_is_lost() {
    let project = project();
    project.file("f", (0..40).map(|n| format!("old {n};\n")).collect::<String>());
    let child = |child| {
        delegate(
            "general-purpose",
            &[&(child * 5..child * 5 + 5)
                .map(|n| edit("f", &format!("old {n};"), &format!("new {n};")))
                .collect::<Vec<_>>()],
        )
    };
    for result in project.results(&(0..8).map(child).collect::<Vec<_>>()) {
        assert_eq!(child_results(&result), ["Edited f."; 5]);
    }
    assert_eq!(project.text("f"), (0..40).map(|n| format!("new {n};\n")).collect::<String>());
}

#[test]
fn patterns_may_start_at_the_workspace_and_special_prefixes_are_refused() {
    let project = project();
    let list = |pattern: &str| call("list_files", json!({"path": "src", "pattern": pattern}));
    let results = project.file("src/y.py", "").results(&[
        list("src/**/*.py"),
        list(project.path("src/*.py").to_str().unwrap()),
        write("~/n", "x"),
        write("@scratch/n", "x"),
    ]);
    assert_eq!(results[..2], ["src/y.py\n"; 2]);
    assert_has!(results[2], "~/ can't be used here");
    assert_has!(results[3], "Wrote 1 bytes to @scratch/n");
}

#[test]
fn quoted_numbers_look_alike_names_and_a_named_ignored_folder_work() {
    let project =
        Project::new("tools: {builtin: ['file.*']}\npermissions: {writes: allow, hide: ['*\u{a0}*']}");
    project
        .file("cafe\u{301}/at 9\u{202f}AM.txt", "one\ntwo\n")
        .file("a\u{a0}b", "hidden")
        .file(".gitignore", "build/\n*.log\n")
        .file(".venv/.gitignore", "*\n")
        .file(".venv/lib/m.py", "WORD")
        .file("build/a.log", "WORD")
        .file("src/b.log", "WORD");
    let typed = "café/at 9 AM.txt";
    let search = |path: &str| call("grep_search", json!({"pattern": "WORD", "path": path}));
    assert_has!(
        project.results(&[write(typed, "new")])[0],
        "Error[CONFLICT]",
        "9\u{202f}AM.txt, which exists"
    );
    let results = project.results(&[
        with(read(typed), json!({"offset": "2", "limit": "1"})),
        edit(typed, "two", "2"),
        read("a b"),
    ]);
    assert_eq!(results[0], "2\ttwo\n");
    assert_eq!(project.text("cafe\u{301}/at 9\u{202f}AM.txt"), "one\n2\n");
    assert_has!(results[2], "NOT_FOUND");
    let found = project.results(&[".venv", ".venv/lib", "build", "src", "."].map(search));
    assert_eq!(
        found.iter().map(|result| result.contains(":1")).collect_vec(),
        [true, true, true, false, false]
    );
}
