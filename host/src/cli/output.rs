//! The only ways to the terminal. Whatever a model or a file said is made harmless here.

use std::io::{self, IsTerminal, Write};
use std::sync::mpsc;
use std::thread::JoinHandle;

use host::text::{clean, visible};
use parking_lot::Mutex;
use rustyline::ExternalPrinter;
use serde::Serialize;

/// While a line is being edited.
static ABOVE: Mutex<Option<Above>> = Mutex::new(None);

struct Above {
    lines: mpsc::Sender<String>,
    thread: JoinHandle<()>,
    /// The text that has yet to fill a line.
    pending: String,
}

/// The printer has a thread of its own, since it may wait for the editor, which may wait for us.
pub fn print_above(mut printer: impl ExternalPrinter + Send + 'static) {
    let (lines, queued) = mpsc::channel::<String>();
    let mut print =
        move |line: String| printer.print(line.clone()).or_else(|_| io::stderr().write_all(line.as_bytes()));
    let thread = std::thread::spawn(move || queued.into_iter().for_each(|line| _ = print(line)));
    *ABOVE.lock() = Some(Above { lines, thread, pending: String::new() });
}

/// Waits until all has been printed.
pub fn stop_printing_above() {
    if let Some(Above { lines, thread, .. }) = ABOVE.lock().take() {
        drop(lines);
        let _ = thread.join();
    }
}

/// False if `text` is for the caller to write. Only whole lines can go above an editor, so a long one is broken.
fn goes_above(stream: &impl IsTerminal, text: &str) -> bool {
    let mut above = ABOVE.lock();
    let Some(Above { lines, pending, .. }) = above.as_mut().filter(|_| stream.is_terminal()) else {
        return false;
    };
    pending.push_str(text);
    let is_long = console::measure_text_width(pending) >= width();
    if let Some(end) = pending.rfind('\n').or(pending.trim_end().rfind(' ').filter(|_| is_long)) {
        let _ = lines.send(pending[..end].to_owned() + "\n");
        pending.drain(..=end);
    }
    true
}

/// A line of data, on stdout.
pub fn print(text: &str) -> io::Result<()> {
    stream(&format!("{}\n", text.trim_end_matches('\n')))
}

/// Part of a line of data.
pub fn stream(text: &str) -> io::Result<()> {
    stream_as_is(&clean(text))
}

/// For text that has been made harmless, and has colours of our own.
pub fn stream_as_is(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    if goes_above(&stdout, text) {
        Ok(())
    } else {
        stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush())
    }
}

/// One line of JSON. What JSON allows raw, and a terminal obeys or a program takes for a line's end, is escaped too.
pub fn print_json(value: &impl Serialize) -> io::Result<()> {
    let mut line = String::new();
    for c in serde_json::to_string(value)?.chars() {
        if c.is_control() || matches!(c, '\u{2028}' | '\u{2029}') {
            line += &format!("\\u{:04x}", u32::from(c))
        } else {
            line.push(c)
        }
    }
    writeln!(io::stdout(), "{line}")
}

/// A line for the person, on stderr. If that is closed, the run goes on without it.
pub fn note(text: &str) {
    note_as_is(&(clean(text) + "\n"));
}

/// For text that has been made harmless, and has colours of our own.
pub fn note_as_is(text: &str) {
    if !goes_above(&io::stderr(), text) {
        let _ = io::stderr().write_all(text.as_bytes());
    }
}

/// Text that a person is asked to judge, so nothing in it may be hidden. The bar marks it as quoted.
pub fn quoted(text: &str) -> String {
    text.split_terminator('\n')
        .map(|line| format!("  │ {}\n", visible(line.strip_suffix('\r').unwrap_or(line))))
        .collect()
}

/// The same for a diff, in colour.
pub fn quoted_diff(text: &str) -> String {
    let coloured = |(line, shown): (&str, &str)| {
        let shown = console::style(shown).for_stderr();
        match line.chars().next() {
            Some('+') => format!("{}\n", shown.green()),
            Some('-') => format!("{}\n", shown.red()),
            _ => format!("{shown}\n"),
        }
    };
    text.split_terminator('\n').zip(quoted(text).lines()).map(coloured).collect()
}

/// The terminal's, in columns.
pub fn width() -> usize {
    console::Term::stderr().size().1.into()
}

pub fn seconds(milliseconds: u64) -> String {
    format!("{:.1}s", milliseconds as f64 / 1000.0)
}
