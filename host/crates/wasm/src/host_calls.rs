//! An import runs on its guest's stack, whose pages stay resident for as long as the guest lives. So the deepest imports
//! hand their work to the future that drives the guest, which polls it on the thread's stack.

use std::future::poll_fn;
use std::ops::ControlFlow::{Break, Continue};
use std::pin::Pin;
use std::sync::Arc;
use std::task::Poll;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::oneshot;

/// Holds the call that a guest has just made.
#[derive(Clone, Default)]
pub struct HostCalls(Arc<Mutex<Option<BoxFuture<'static, ()>>>>);

impl HostCalls {
    /// Must be awaited within `drive`, which polls the guest again when `work` is done. So it needs no waker.
    pub fn run<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> impl Future<Output = T> {
        let (sender, mut result) = oneshot::channel();
        *self.0.lock() = Some(Box::pin(async { drop(sender.send(work.await)) }));
        poll_fn(move |_| result.try_recv().map_or(Poll::Pending, Poll::Ready))
    }

    pub async fn drive<T>(&self, mut guest: Pin<&mut impl Future<Output = T>>) -> T {
        loop {
            let next = poll_fn(|context| match guest.as_mut().poll(context) {
                Poll::Ready(output) => Poll::Ready(Break(output)),
                Poll::Pending => {
                    self.0.lock().take().map_or(Poll::Pending, |call| Poll::Ready(Continue(call)))
                }
            });
            match next.await {
                Break(output) => return output,
                Continue(call) => call.await,
            }
        }
    }
}
