//! One task for each conversation that has something to do. It acts on what the store says of its last run, so
//! that it makes no difference whether a crash, the API or a command came between.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::OptionFuture;
use host_core::types::Status;
use host_runtime::Error;
use host_runtime::service::Strategy;
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use super::conversation::Conversation;
use super::conversation_key::ConversationKey;
use super::message;
use super::outbox::Outbox;
use super::pending::PendingMessage;
use super::taking::take;
use crate::manager::RunManager;

pub const REFRESH_INTERVAL: Duration = Duration::from_millis(250);

pub struct Workers {
    manager: Arc<RunManager>,
    outbox: Arc<Outbox>,
    /// By their keys' ids.
    running: Mutex<HashMap<String, mpsc::UnboundedSender<Job>>>,
}

enum Job {
    Message(Arc<Mutex<PendingMessage>>),
    Refresh,
    /// Told once nothing runs and no message waits, or else a person is needed.
    AwaitIdle(oneshot::Sender<()>),
}

impl Workers {
    pub fn new(manager: Arc<RunManager>, outbox: Arc<Outbox>) -> Arc<Self> {
        Arc::new(Self { manager, outbox, running: Mutex::default() })
    }

    pub fn refresh(self: &Arc<Self>, key: ConversationKey) {
        self.submit(key, Job::Refresh);
    }

    /// Gives a message to each of its agents: all at once or, under `sequential`, each after the last has answered.
    pub fn dispatch(self: &Arc<Self>, pending: PendingMessage) {
        let takes_turns = self.manager.service.broadcast_strategy() == Strategy::Sequential
            && !message::is_command(&pending.message.text)
            && (pending.agents.len() > 1 || pending.after.is_some());
        let shared = Arc::new(Mutex::new(pending.clone()));
        if !takes_turns {
            for agent in &pending.agents {
                self.submit(pending.conversation(agent), Job::Message(shared.clone()));
            }
            return;
        }
        let workers = self.clone();
        tokio::spawn(async move {
            let mut previous = pending.after.as_ref();
            for agent in &pending.agents {
                if let Some(previous) = previous.replace(agent) {
                    let (notify, idle) = oneshot::channel();
                    workers.submit(pending.conversation(previous), Job::AwaitIdle(notify));
                    let _ = idle.await;
                }
                workers.submit(pending.conversation(agent), Job::Message(shared.clone()));
            }
        });
    }

    fn submit(self: &Arc<Self>, key: ConversationKey, job: Job) {
        let mut running = self.running.lock();
        let worker = running.entry(key.id()).or_insert_with(|| {
            let (sender, jobs) = mpsc::unbounded_channel();
            let workers = self.clone();
            tokio::spawn(self.manager.closed.clone().run_until_cancelled_owned(async move {
                if let Err(error) = workers.work(&key, jobs).await {
                    // What it had not taken is still in the store, for the next start.
                    tracing::error!(session = key.id(), %error, "a conversation has stopped");
                    workers.running.lock().remove(&key.id());
                }
            }));
            sender
        });
        let _ = worker.send(job);
    }

    async fn work(&self, key: &ConversationKey, mut jobs: mpsc::UnboundedReceiver<Job>) -> Result<(), Error> {
        let manager = &self.manager;
        let mut conversation = Conversation::open(manager, &self.outbox, key).await?;
        let mut awaiting_idle = Vec::<oneshot::Sender<()>>::new();
        loop {
            let mut last = manager.store().last_turn(&conversation.name).await?;
            let active = last.as_ref().and_then(|last| manager.active_run(&last.id));
            if active.is_none() && last.as_ref().is_some_and(|last| last.status == Status::Running) {
                // It may have ended between the two looks.
                last = manager.store().last_turn(&conversation.name).await?;
            }
            let control = active.as_ref().map(|active| active.control.clone());
            conversation.session.adopt(control, conversation.state.thread.clone());
            if let Some(last) = &last {
                conversation.report(last).await?;
            }
            if active.as_ref().is_some_and(|active| !active.control.has_ended()) {
                conversation.keep_typing();
            }
            let is_held = active.is_none()
                && last.as_ref().is_some_and(|last| matches!(last.status, Status::Waiting | Status::Running));
            if active.is_none() && (is_held || conversation.session.is_idle()) {
                for notify in awaiting_idle.drain(..) {
                    let _ = notify.send(());
                }
                let mut running = self.running.lock();
                if jobs.is_empty() {
                    running.remove(&key.id());
                    return Ok(());
                }
            }
            let progress =
                active.as_ref().map(|active| timeout(REFRESH_INTERVAL, active.stored_end.cancelled()));
            let next_turn = async {
                conversation.session.due().await;
                manager.permits.take(&conversation.session.next_user()).await
            };
            tokio::select! {
                biased;
                Some(job) = jobs.recv() => match job {
                    Job::Message(pending) => take(&mut conversation, &pending, last.as_ref()).await?,
                    Job::AwaitIdle(notify) => awaiting_idle.push(notify),
                    Job::Refresh => {}
                },
                Some(_) = OptionFuture::from(progress) => {}
                // A turn that has just ended is reported before the next starts.
                permit = next_turn, if !is_held => match &active {
                    Some(active) => active.stored_end.cancelled().await,
                    None => conversation.start_turn(permit).await,
                },
            }
        }
    }
}
