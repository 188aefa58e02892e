//! `push`, `pull` and `oci://`, against a real registry that each test starts on loopback.

use std::process::Command;

use crate::support::*;

/// The user `author`, with the password `open-sesame`.
const HTPASSWD: &str = "author:$2y$04$Ow62lXlx50Fq9/TGdiyrfuILcb6ro6349uBdDOfpIiRNJqIZ68hqe";
const LOGIN: &str = "YXV0aG9yOm9wZW4tc2VzYW1l";

/// Gives the process and its address.
fn registry(project: &Project, settings: &str) -> (Started, String) {
    let config = format!(
        "version: 0.1\nstorage: {{filesystem: {{rootdirectory: data}}}}\nhttp: {{addr: '127.0.0.1:0'}}\n{settings}"
    );
    project.file("../registry/config.yml", config).file("../registry/users", HTPASSWD);
    let mut command = Command::new("docker-registry");
    let server = Started::new(command.args(["serve", "config.yml"]).current_dir(project.path("../registry")));
    let address = || Some(server.output().split_once("listening on ")?.1.split_once('"')?.0.to_owned());
    wait_until("the registry listens", || address().is_some());
    let address = address().unwrap();
    (server, address)
}

/// The binary, with the cache of the machine named `machine`.
fn host(project: &Project, machine: &str, args: &[&str]) -> Ran {
    Started::new(project.command(args).env("XDG_CACHE_HOME", project.path("..").join(machine))).wait()
}

/// Flips a byte in each copy of the rogue guest below `folder`.
fn tamper(project: &Project, folder: &str) {
    let files =
        walkdir::WalkDir::new(project.path(folder)).into_iter().map(|entry| entry.unwrap().into_path());
    let copies: Vec<_> =
        files.filter(|path| std::fs::read(path).is_ok_and(|bytes| bytes == guest("rogue"))).collect();
    assert_eq!(copies.len(), 1);
    let mut bytes = guest("rogue");
    *bytes.last_mut().unwrap() ^= 1;
    std::fs::write(&copies[0], bytes).unwrap();
}

#[test]
fn a_pulled_digest_is_checked_and_works_offline_and_a_tag_is_refused() {
    let project = Project::new("tools: {subagent: subagents.yaml}");
    let (server, address) = registry(project.file("rogue.wasm", guest("rogue")), "");
    let tag = format!("oci://{address}/acme/rogue:1.0");
    let pinned = host(&project, "author", &["plugin", "push", "rogue.wasm", &tag]).exits(0).stdout;
    assert_has!(pinned, format!("oci://{address}/acme/rogue@sha256:"));
    let pinned = pinned.trim();

    let check = |plugin: &str| {
        host(project.child("rogue", &format!("plugin: {plugin}")), "operator", &["check", "agent.yaml"])
    };
    assert_has!(check(pinned).exits(2).stderr, format!("run `host plugin pull {pinned}`"));
    assert_has!(check(&tag).exits(2).stderr, "a tag can be moved", format!("host plugin pull {tag}"));
    assert_eq!(host(&project, "operator", &["plugin", "pull", &tag]).exits(0).stdout.trim(), pinned);
    let missing = host(&project, "operator", &["plugin", "pull", &tag.replace("1.0", "2.0")]);
    assert_has!(missing.exits(1).stderr, "Check the name and the tag");

    tamper(&project, "../registry");
    assert_has!(host(&project, "other", &["plugin", "pull", pinned]).exits(1).stderr, "digest");
    server.kill();
    assert_has!(host(&project, "other", &["plugin", "pull", pinned]).exits(1).stderr, "can be reached");

    assert_has!(check(&tag).exits(2).stderr, "a tag can be moved", pinned);
    check(pinned).exits(0);
    let ran =
        host(&project, "operator", &["run", "agent.yaml", "-p", &prompt(&[&[order("rogue", "say hi")]])]);
    assert_eq!(Report::of(&ran.results()[0]).text, "hi");

    tamper(&project, "../operator");
    assert_has!(check(pinned).exits(2).stderr, "its copy is damaged");
}

#[test]
fn a_private_registry_takes_dockers_credentials() {
    let project = Project::new("");
    let (_server, address) =
        registry(project.file("rogue.wasm", guest("rogue")), "auth: {htpasswd: {realm: test, path: users}}");
    let push =
        || host(&project, "author", &["plugin", "push", "rogue.wasm", &format!("oci://{address}/rogue:1")]);
    assert_has!(push().exits(1).stderr, format!("docker login {address}"));

    project.file("../home/.docker/config.json", json!({"auths": {&address: {"auth": LOGIN}}}).to_string());
    let pinned = push().exits(0).stdout;
    assert_has!(
        host(&project, "operator", &["plugin", "inspect", pinned.trim()]).exits(0).stdout,
        "Misbehaves"
    );
}
