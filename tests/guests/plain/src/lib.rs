//! It uses only the standard library and WASI's own bindings.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};

use wasip2::http::outgoing_handler;
use wasip2::http::types::{Fields, Method, OutgoingBody, OutgoingRequest, Scheme};

wit_bindgen::generate!({
    inline: "
        package acme:plain;

        interface shapes {
            enum unit { metre, nautical-mile }
            flags marks { bold, struck-out }
            variant shape { point, circle(f32), path(list<tuple<s8, u64>>) }
            record drawing { main-shape: shape, unit: unit, marks: marks, title: option<string>, check: result<char> }
            resource canvas { constructor(); }
            echo: func(drawing: drawing) -> drawing;
        }

        world plain {
            export shapes;
            export read-file: func(path: string) -> result<string, string>;
            export count-bytes: func(path: string) -> result<u64, string>;
            export list-folder: func(path: string) -> result<list<string>, string>;
            export write-file: func(path: string, text: string, mode: option<string>) -> result<_, string>;
            export fetch: func(url: string, body: option<string>) -> result<string, string>;
            export variable: func(name: string) -> option<string>;
        }
    ",
});

use exports::acme::plain::shapes;

pub struct Plain;

impl Guest for Plain {
    fn read_file(path: String) -> Result<String, String> {
        fs::read_to_string(path).map_err(text)
    }

    fn count_bytes(path: String) -> Result<u64, String> {
        File::open(path).and_then(|mut file| io::copy(&mut file, &mut io::sink())).map_err(text)
    }

    fn list_folder(path: String) -> Result<Vec<String>, String> {
        let name = |entry: io::Result<fs::DirEntry>| Ok(entry?.file_name().to_string_lossy().into());
        fs::read_dir(path).and_then(|entries| entries.map(name).collect()).map_err(text)
    }

    fn write_file(path: String, content: String, mode: Option<String>) -> Result<(), String> {
        let write = || match mode.as_deref() {
            Some("append") => File::options().append(true).open(&path)?.write_all(content.as_bytes()),
            Some("new") => File::create_new(&path)?.write_all(content.as_bytes()),
            Some("patch") => {
                let mut file = File::options().read(true).write(true).open(&path)?;
                file.seek(io::SeekFrom::Start(1)).and_then(|_| file.write_all(content.as_bytes()))
            }
            Some("unclosed") => Box::leak(Box::new(File::create(&path)?)).write_all(content.as_bytes()),
            Some("twice") => {
                let mut first = File::create(&path)?;
                first.write_all(b"older").and_then(|()| fs::write(&path, &content))
            }
            Some("nested") => {
                fs::create_dir_all(&path).and_then(|()| fs::write(format!("{path}/file"), &content))
            }
            Some("each") => content.split(' ').try_for_each(|item| {
                // As a tool does that is meant to be run twice.
                let [log, other] = [&path, "other"].map(|path| fs::read_to_string(path).unwrap_or_default());
                match item {
                    "other" => fs::write("other", other + "!"),
                    _ if log.contains(item) => Ok(()),
                    _ => fs::write(&path, log + item),
                }
            }),
            Some("copy") => {
                let old = fs::read_to_string(&content)?;
                fs::write(&path, fs::read_to_string(&path)? + "+")?;
                fs::write(&content, old + "+")
            }
            Some("remove") => fs::remove_file(&path),
            Some("huge") => File::create(&path)?.set_len(1 << 40),
            _ => fs::write(&path, &content),
        };
        write().map_err(text)
    }

    fn fetch(url: String, body: Option<String>) -> Result<String, String> {
        let (authority, path) = url.trim_start_matches("http://").split_once('/').ok_or("no path")?;
        let request = OutgoingRequest::new(Fields::new());
        let _ = request.set_method(if body.is_some() { &Method::Post } else { &Method::Get });
        let _ = request.set_scheme(Some(&Scheme::Http));
        let _ = request.set_authority(Some(authority));
        let _ = request.set_path_with_query(Some(&format!("/{path}")));
        let outgoing = request.body().map_err(|()| "no body")?;
        let exchange = outgoing_handler::handle(request, None).map_err(text)?;
        outgoing
            .write()
            .map_err(|()| "no stream")?
            .write_all(body.unwrap_or_default().as_bytes())
            .map_err(text)?;
        OutgoingBody::finish(outgoing, None).map_err(text)?;
        exchange.subscribe().block();
        let response = exchange.get().ok_or("not ready")?.map_err(|()| "taken")?.map_err(text)?;
        let incoming = response.consume().map_err(|()| "taken")?;
        let mut page = format!("{} ", response.status());
        incoming.stream().map_err(|()| "taken")?.read_to_string(&mut page).map_err(text)?;
        Ok(page)
    }

    fn variable(name: String) -> Option<String> {
        std::env::var(name).ok()
    }
}

impl shapes::Guest for Plain {
    type Canvas = Self;

    fn echo(drawing: shapes::Drawing) -> shapes::Drawing {
        drawing
    }
}

impl shapes::GuestCanvas for Plain {
    fn new() -> Self {
        Self
    }
}

fn text(error: impl ToString) -> String {
    error.to_string()
}

#[cfg(target_family = "wasm")]
export!(Plain);
