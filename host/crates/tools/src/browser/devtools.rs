//! The DevTools protocol over a pipe: JSON messages that each end in NUL. Events are folded into a [`BrowserState`].

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use futures_util::StreamExt;
use host_core::text::one_line;
use host_core::types::{ErrorCode, ToolError};
use host_os::workspace::MAX_FILE_BYTES;
use parking_lot::{Mutex, MutexGuard};
use regex::bytes::{Captures, Regex};
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::{Notify, mpsc, oneshot};
use tokio::time::Instant;
use tokio_util::codec::{AnyDelimiterCodec, FramedRead};
use tokio_util::task::AbortOnDropHandle;

use super::text;
use super::writes::{Ruling, Writes};

const MAX_MESSAGE_BYTES: usize = 128 << 20;
const MAX_NOTES: usize = 20;
const MAX_DOWNLOADS: usize = 100;
const TIMEOUT: Duration = Duration::from_secs(45);
pub const CHOOSER_NOTE: &str = "that asks for a file; give it one with browser_upload";

pub struct DevTools {
    shared: Arc<Shared>,
    _tasks: [AbortOnDropHandle<()>; 2],
}

struct Shared {
    outbox: mpsc::UnboundedSender<Value>,
    seen: Mutex<BrowserState>,
    writes: Mutex<Writes>,
    /// A dialog or a form that is held has stopped a page.
    page_stopped: Notify,
}

#[derive(Default)]
pub struct BrowserState {
    pub notes: Vec<String>,
    /// By session.
    pub tabs: HashMap<String, Activity>,
    pub downloads: Vec<Transfer>,
    /// The field whose file chooser was opened last.
    pub file_field: Option<u64>,
    replies: HashMap<u64, oneshot::Sender<Value>>,
    last_id: u64,
    is_closed: bool,
}

#[derive(Default)]
pub struct Activity {
    pub loading_frames: HashSet<String>,
    pub requests: HashSet<String>,
    pub last_event_at: Option<Instant>,
    /// The one that waits for an answer. Until then the page does nothing.
    pub dialog: Option<String>,
    /// How many documents it has shown.
    pub documents: u64,
}

pub struct Transfer {
    pub guid: String,
    /// `inProgress`, `completed` or `canceled`.
    pub state: String,
}

impl DevTools {
    pub fn over(output: ChildStdout, mut input: ChildStdin, writes: Writes) -> Self {
        let (outbox, mut outgoing) = mpsc::unbounded_channel::<Value>();
        let shared = Arc::new(Shared {
            outbox,
            seen: Mutex::default(),
            writes: writes.into(),
            page_stopped: Notify::new(),
        });
        let writer = tokio::spawn(async move {
            while let Some(message) = outgoing.recv().await {
                let _ = input.write_all(format!("{message}\0").as_bytes()).await;
            }
        });
        let theirs = shared.clone();
        let reader = tokio::spawn(async move {
            let mut messages = FramedRead::new(
                output,
                AnyDelimiterCodec::new_with_max_length(vec![0], vec![0], MAX_MESSAGE_BYTES),
            );
            while let Some(Ok(message)) = messages.next().await {
                theirs.receive(parse(&message));
            }
            *theirs.seen.lock() = BrowserState { is_closed: true, ..BrowserState::default() };
        });
        Self { shared, _tasks: [writer, reader].map(AbortOnDropHandle::new) }
    }

    pub fn seen(&self) -> MutexGuard<'_, BrowserState> {
        self.shared.seen.lock()
    }

    pub fn writes(&self) -> MutexGuard<'_, Writes> {
        self.shared.writes.lock()
    }

    /// Sends the requests that were held for `origin`, and all later ones. False if none was held.
    pub fn clear(&self, origin: url::Origin) -> bool {
        let seen = &mut *self.seen();
        let freed = self.writes().clear(origin);
        for id in freed.iter() {
            self.shared.send_request(seen, id);
        }
        !freed.is_empty()
    }

    /// False if there were none.
    pub fn drop_uncleared(&self) -> bool {
        let seen = &mut *self.seen();
        let dropped = self.writes().give_up();
        for (id, note) in dropped.iter() {
            self.shared.drop_request(seen, id, note.clone());
        }
        !dropped.is_empty()
    }

    pub fn is_closed(&self) -> bool {
        self.seen().is_closed
    }

    /// To a tab's `session`, or else to the browser. If a dialog or a held form stops the tab first, the result is null.
    pub async fn call(&self, session: Option<&str>, method: &str, params: Value) -> Result<Value, ToolError> {
        let (sender, reply) = oneshot::channel();
        let dialog = self.shared.page_stopped.notified();
        {
            let mut seen = self.seen();
            let id = self.shared.send(&mut seen, session, method, params);
            if !seen.is_closed {
                seen.replies.insert(id, sender);
            }
        }
        let mut reply = tokio::select! {
            reply = reply => reply.map_err(|_| ErrorCode::Failed.error("the browser has stopped"))?,
            () = dialog, if session.is_some() => return Ok(Value::Null),
            () = tokio::time::sleep(TIMEOUT) => return Err(ErrorCode::Timeout.error("the page does not answer; close its tab, or navigate elsewhere")),
        };
        match reply["error"]["message"].as_str() {
            Some(cause) => {
                Err(ErrorCode::Failed.error(format!("the browser refused: {}", one_line(cause, 300))))
            }
            None => Ok(reply["result"].take()),
        }
    }
}

/// A page may hold half of a surrogate pair, which JSON's parser refuses.
fn parse(message: &[u8]) -> Value {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i-u)(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f]..").expect("a valid pattern")
    });
    let whole = |found: &Captures| found.get(1).map_or(&br"\ufffd"[..], |kept| kept.as_bytes()).to_vec();
    serde_json::from_slice(message)
        .or_else(|_| serde_json::from_slice(&ESCAPE.replace_all(message, whole)))
        .unwrap_or_default()
}

impl BrowserState {
    pub fn note(&mut self, note: String) {
        self.notes.extend((self.notes.len() < MAX_NOTES && !self.notes.contains(&note)).then_some(note));
    }
}

impl Shared {
    fn send(&self, seen: &mut BrowserState, session: Option<&str>, method: &str, params: Value) -> u64 {
        seen.last_id += 1;
        let mut message = json!({"id": seen.last_id, "method": method, "params": params});
        if let Some(session) = session {
            message["sessionId"] = session.into();
        }
        let _ = self.outbox.send(message);
        seen.last_id
    }

    fn send_request(&self, seen: &mut BrowserState, id: &str) {
        self.send(seen, None, "Fetch.continueRequest", json!({"requestId": id}));
    }

    /// As aborted, which leaves its page as it is.
    fn drop_request(&self, seen: &mut BrowserState, id: &str, note: String) {
        seen.note(note);
        self.send(seen, None, "Fetch.failRequest", json!({"requestId": id, "errorReason": "Aborted"}));
    }

    fn receive(&self, message: Value) {
        let seen = &mut *self.seen.lock();
        if let Some(id) = message["id"].as_u64() {
            return drop(seen.replies.remove(&id).map(|reply| reply.send(message)));
        }
        let method = text(&message["method"]);
        let event = &message["params"];
        let session = text(&message["sessionId"]);
        let tab = seen.tabs.entry(session.into()).or_default();
        let frame = text(&event["frameId"]);
        let request = text(&event["requestId"]);
        tab.last_event_at = Some(Instant::now());
        match method {
            "Fetch.requestPaused" => match self.writes.lock().judge(event) {
                Ruling::Send => self.send_request(seen, request),
                Ruling::Drop(note) => self.drop_request(seen, request, note),
                Ruling::Hold { is_form: true } => self.page_stopped.notify_waiters(),
                Ruling::Hold { is_form: false } => {}
            },
            "Page.frameStartedLoading" => _ = tab.loading_frames.insert(frame.into()),
            "Page.frameStoppedLoading" | "Page.frameDetached" => _ = tab.loading_frames.remove(frame),
            "Page.frameNavigated" if event["frame"]["parentId"].is_null() => {
                (tab.documents, tab.requests) = (tab.documents + 1, HashSet::new())
            }
            "Network.requestWillBeSent" => _ = tab.requests.insert(request.into()),
            "Network.loadingFinished" | "Network.loadingFailed" => _ = tab.requests.remove(request),
            "Network.responseReceived"
                if event["type"] == "Document" && event["response"]["status"].as_u64() >= Some(400) =>
            {
                seen.note(format!(
                    "{} answered HTTP {}",
                    one_line(text(&event["response"]["url"]), 200),
                    event["response"]["status"]
                ));
            }
            "Page.javascriptDialogOpening" => {
                let dialog =
                    format!("{} dialog: {}", text(&event["type"]), one_line(text(&event["message"]), 500));
                if matches!(text(&event["type"]), "confirm" | "prompt") {
                    tab.dialog = Some(dialog);
                    self.page_stopped.notify_waiters();
                } else {
                    seen.note(format!("accepted the page's {dialog}"));
                    self.send(seen, Some(session), "Page.handleJavaScriptDialog", json!({"accept": true}));
                }
            }
            "Page.fileChooserOpened" => {
                seen.file_field = event["backendNodeId"].as_u64();
                seen.note(CHOOSER_NOTE.into());
            }
            "Page.javascriptDialogClosed" => tab.dialog = None,
            "Browser.downloadWillBegin" if seen.downloads.len() < MAX_DOWNLOADS => {
                seen.downloads
                    .push(Transfer { guid: text(&event["guid"]).into(), state: "inProgress".into() });
                seen.note(format!(
                    "download {} has started: {}",
                    seen.downloads.len(),
                    one_line(text(&event["suggestedFilename"]), 200)
                ));
            }
            "Browser.downloadProgress" => {
                let is_small = ["receivedBytes", "totalBytes"]
                    .iter()
                    .all(|size| event[size].as_f64() <= Some(MAX_FILE_BYTES as f64));
                match seen.downloads.iter_mut().find(|known| known.guid == text(&event["guid"])) {
                    Some(known) if is_small || event["state"] != "inProgress" => {
                        known.state = text(&event["state"]).into()
                    }
                    _ => _ = self.send(seen, None, "Browser.cancelDownload", json!({"guid": event["guid"]})),
                }
            }
            _ => {}
        }
    }
}

#[test]
fn half_a_surrogate_pair_spoils_no_other_text() {
    assert_eq!(parse(br#""\ud55c \ud83d\ude00 \\ud83d \ud83d""#), "한 😀 \\ud83d \u{fffd}");
}
