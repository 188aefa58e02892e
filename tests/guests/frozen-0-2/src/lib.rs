//! A guest on the WIT of release 0.2.0, with no SDK. The frozen store has its journals, so its calls must never change.

#![cfg(target_family = "wasm")]

use std::hint::black_box;

use exports::host::agent::agent::{Guest, PluginManifest, Task};
use host::agent::model::{Conversation, Input};
use host::agent::types::{Content, Error, ToolSpec};
use host::agent::workspace::{self, Folder};
use host::agent::{
    browser, budget, command, declaration, fonts, human, log, ocr, settings, state, toolbox, web,
};

wit_bindgen::generate!({ path: "../../frozen/0.2.0/wit", world: "plugin" });

struct Frozen;

export!(Frozen);

/// A toolchain drops the imports that nothing refers to.
macro_rules! keep {
    ($($import:path),*) => { black_box([$($import as *const ()),*]) };
}

impl Guest for Frozen {
    fn manifest() -> PluginManifest {
        use browser::*;
        keep!(
            navigate,
            snapshot,
            click,
            fill,
            fill_secret,
            select,
            press,
            scroll,
            wait,
            switch_tab,
            close_tab
        );
        keep!(answer_dialog, screenshot, upload, download, ocr::recognize, web::fetch, toolbox::result_limit);
        keep!(fonts::find, declaration::output_schema, declaration::child_capabilities);
        declaration::version("1.0.0");
        declaration::source("https://example.com/frozen");
        declaration::license("Apache-2.0");
        declaration::settings_schema(r#"{"type":"object","properties":{"colour":{"type":"string"}}}"#);
        declaration::hosts(&["docs.rs".into()]);
        let stamp = ToolSpec {
            name: "stamp".into(),
            description: "Adds a line.".into(),
            parameters: r#"{"type":"object"}"#.into(),
        };
        PluginManifest {
            name: "frozen".into(),
            description: "Keeps notes.".into(),
            prompt: "Keep notes.".into(),
            max_steps: 10,
            capabilities: ["group:fs", "human.ask", "exec.command", "team", "state"].map(Into::into).into(),
            tools: vec![stamp],
        }
    }

    fn call_tool(_: String, _: String) -> Result<Content, Error> {
        let root = workspace::root();
        root.write_text("stamps", &(root.read_text("stamps").unwrap_or_default() + "stamp\n"))?;
        Ok(Content { text: "stamped".into(), images: Vec::new() })
    }

    fn run(task: Task) -> Result<String, Error> {
        let notes: Folder = workspace::root().narrow("notes")?;
        let name = &notes.entries(".")?[0].name;
        let note = notes.read(name, 0, notes.stat(name)?.size as u32)?;
        notes.write(name, &note)?;
        log::print(&format!(
            "{} {:?}",
            notes.read_text(name)?,
            command::run("true", false).map(|ran| ran.exit_code)
        ));

        state::set("settings", &settings::get())?;
        state::delete("nothing")?;
        log::print(&format!(
            "{:?} {:?} {}",
            state::keys("")?,
            state::get("settings")?,
            budget::left()?.steps
        ));

        let conversation = Conversation::open(&task.system, &toolbox::tools())?;
        let mut inputs = vec![Input::User(Content { text: task.prompt, images: Vec::new() })];
        loop {
            let reply = conversation.step(&inputs)?;
            if reply.calls.is_empty() {
                return if reply.text.ends_with('?') { human::ask(&reply.text, &[]) } else { Ok(reply.text) };
            }
            inputs = toolbox::call(&reply.calls).into_iter().map(Input::ToolResult).collect();
        }
    }
}
