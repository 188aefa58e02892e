//! Reading one turn from a stream of events, within a deadline for progress.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::StreamExt;
use host_core::types::Activity;
use parking_lot::Mutex;
use reqwest::Response;
use sse_stream::SseByteStream;
use tokio::time::{Instant, timeout, timeout_at};

use crate::connections::root_cause;
use crate::wire::{self, Assembler, Flow};
use crate::{Failure, Meter, ModelError, Report, Turn};

const MAX_STREAM_BYTES: usize = 128 << 20;
/// How long pings alone keep a model's hidden thinking alive.
const MAX_SILENT_THINKING: Duration = Duration::from_secs(3600);

pub async fn read(
    response: Response,
    mut assembler: Box<dyn Assembler>,
    progress_timeout: Duration,
    meter: &mut Meter,
    report: Report<'_>,
) -> Result<Turn, ModelError> {
    // A ping may be a comment, which never becomes an event.
    let last_bytes = Mutex::new(Instant::now());
    let mut received = 0;
    let bytes = response.bytes_stream().map(|chunk| {
        let chunk = chunk.map_err(|error| std::io::Error::other(error.without_url()))?;
        *last_bytes.lock() = Instant::now();
        received += chunk.len();
        if received > MAX_STREAM_BYTES { Err(std::io::Error::other("it passed 128 MiB")) } else { Ok(chunk) }
    });
    let generated = AtomicUsize::new(0);
    let counted = |activity: Activity| {
        if let Activity::TextDelta { text } | Activity::ThinkingDelta { text } = &activity {
            generated.fetch_add(text.len(), Relaxed);
        }
        report(activity);
    };

    let mut events = std::pin::pin!(SseByteStream::new(bytes));
    let mut last_progress = Instant::now();
    loop {
        let is_thinking = assembler.is_thinking() && last_progress.elapsed() < MAX_SILENT_THINKING;
        let deadline = || if is_thinking { *last_bytes.lock() } else { last_progress } + progress_timeout;
        let event = match timeout_at(deadline(), events.next()).await {
            Ok(Some(event)) => event.map_err(|error| broken(&error))?,
            Ok(None) => break,
            Err(_) if Instant::now() < deadline() => continue,
            Err(_) => return Err(stalled(progress_timeout)),
        };
        let Some(data) = event.data.filter(|data| !data.trim().is_empty()) else { continue };
        let flow = wire::feed(&mut *assembler, event.event.as_deref(), &data, &counted);
        meter.report(assembler.usage());
        match flow? {
            Flow::Idle => {}
            Flow::Progress => {
                last_progress = Instant::now();
                meter.generate(generated.swap(0, Relaxed).max(1));
            }
            Flow::Done => {
                // Only a response that was read to its end leaves its connection fit for reuse.
                let _ = timeout(Duration::from_millis(50), events.next()).await;
                break;
            }
        }
    }
    wire::finish(assembler)
}

pub fn stalled(progress_timeout: Duration) -> ModelError {
    Failure::Stalled.because(format!(
        "no progress for {progress_timeout:?}; if the model is just slow, raise its `timeout`"
    ))
}

fn broken(error: &(dyn std::error::Error + 'static)) -> ModelError {
    Failure::Transient.because(format!("the stream broke: {}", root_cause(error)))
}
