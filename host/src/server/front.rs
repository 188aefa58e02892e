//! The thread that speaks HTTP. On the agents' own workers, each request would wait behind all of their work.

use std::net::TcpListener;
use std::time::Duration;
use std::{io, panic};

use axum::Router;
use axum::extract::{Request, State};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use axum::serve::ListenerExt;
use futures_util::FutureExt;
use tokio::runtime::{Builder, Handle};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

/// How long responses that are under way get to finish.
const GRACE: Duration = Duration::from_secs(2);

/// Serves until `closed`.
pub fn serve(listener: TcpListener, router: Router, closed: CancellationToken) -> JoinHandle<io::Result<()>> {
    let router = router.layer(from_fn_with_state(Handle::current(), change_on_workers));
    let serving = async move {
        let listener = tokio::net::TcpListener::from_std(listener)?
            .tap_io(|connection| _ = connection.set_nodelay(true));
        let serving = axum::serve(listener, router).with_graceful_shutdown(closed.clone().cancelled_owned());
        tokio::select! {
            ended = serving => ended,
            () = closed.cancelled().then(|()| tokio::time::sleep(GRACE)) => Ok(()),
        }
    };
    tokio::task::spawn_blocking(|| Builder::new_current_thread().enable_all().build()?.block_on(serving))
}

/// A request that changes anything may start agents, and those stay on the runtime that they start on.
async fn change_on_workers(State(workers): State<Handle>, request: Request, next: Next) -> Response {
    if request.method().is_safe() {
        return next.run(request).await;
    }
    workers.spawn(next.run(request)).await.unwrap_or_else(|error| panic::resume_unwind(Box::new(error)))
}
