//! The messages that are not for the agent's queue: slash commands, answers, and those in a child's thread.

use host_core::text::one_line;
use host_core::types::{AgentId, Answer, InteractionKind, Status, UserId};
use host_runtime::service::RunRecord;
use host_runtime::{Error, Response};

use super::answers::{self, Word};
use super::conversation::{Conversation, ConversationState};
use super::message::{Message, is_command};
use super::places::is_child;
use super::reply::Outgoing;
use super::wording::{list_children, transcript, what_waits};

const HELP: &str = "/status, /stop, /new\n/approve [ID] [REASON], /reject [ID] [REASON], /answer [ID] TEXT, /choose [ID] NUMBER\n\
    /queue [MODE] [debounce:2s] [cap:25] [drop:old], /queue reset\n\
    /subagents, /subagents log NUMBER, /subagents spawn AGENT TASK, /subagents kill NUMBER|all";

pub enum Command {
    Answer(Response),
    /// The number of an option.
    Choose(usize),
    /// Any other that starts with a slash.
    Slash,
    /// Words in the thread of this child.
    Tell(AgentId),
    /// Nothing is done, and this is said.
    Refuse(Option<&'static str>),
}

fn interaction_id<'a>(words: &[&'a str]) -> Option<&'a str> {
    words.get(1).copied().filter(|word| word.starts_with("ask_"))
}

/// `None` if `message` is for the queue. It changes nothing.
pub async fn read(
    conversation: &Conversation<'_>,
    message: &Message,
    last: Option<&RunRecord>,
) -> Result<Option<Command>, Error> {
    let words: Vec<_> = message.text.split_whitespace().collect();
    let is_only_words = !words.is_empty() && message.files.is_empty() && message.unreadable.is_empty();
    let is_where_asked = message.thread == conversation.state.thread;
    let rest = || words[1 + usize::from(interaction_id(&words).is_some())..].join(" ");
    let answer = |answer| Command::Answer(Response::new(answer));
    Ok(Some(match (&words[..], &conversation.shown_interactions(last).await?[..]) {
        (["/approve", ..], _) => {
            let mut response = Response::new(Answer::Approve);
            response.reason = Some(rest());
            Command::Answer(response)
        }
        (["/reject", ..], _) => answer(Answer::rejection(Some(rest()))),
        (["/answer", ..], _) => answer(Answer::Text(rest())),
        (["/choose", ..], _) if let Ok(number) = rest().parse() => Command::Choose(number),
        _ if is_command(&message.text) => Command::Slash,
        (_, [only]) if only.kind == InteractionKind::Question && is_where_asked && is_only_words => {
            answer(Answer::Text(message.text.clone()))
        }
        _ => return in_childs_thread(conversation, message).await,
    }))
}

async fn in_childs_thread(
    conversation: &Conversation<'_>,
    message: &Message,
) -> Result<Option<Command>, Error> {
    let store = conversation.manager.store();
    let Some(child) = message.thread.as_deref().filter(|thread| is_child(thread)) else { return Ok(None) };
    let Some(run) = store.run(&child.into()).await? else { return Ok(None) };
    let Some(thread) = run.thread else { return Ok(Some(Command::Refuse(None))) };
    let owner = ConversationState::of_session(store, thread.owner.as_str()).await?;
    Ok(Some(if owner.is_none_or(|owner| owner.key != *conversation.key) {
        // It is another agent's.
        Command::Refuse(None)
    } else if thread.owner.as_str() != conversation.name {
        Command::Refuse(Some("That sub-agent belongs to the conversation before /new."))
    } else if message.has_more() || message.text.trim().is_empty() {
        Command::Refuse(Some(
            "A sub-agent's thread takes only your own words. Send files and others' text to the main chat.",
        ))
    } else {
        Command::Tell(thread.child)
    }))
}

/// Gives what to say, which may be nothing.
pub async fn handle_command(
    conversation: &mut Conversation<'_>,
    command: Command,
    message: &Message,
    user: &UserId,
    is_fresh: bool,
    last: Option<&RunRecord>,
) -> Result<Vec<Outgoing>, Error> {
    let words = message.text.split_whitespace().collect::<Vec<_>>();
    let open = conversation.shown_interactions(last).await?;
    let interaction = interaction_id(&words).filter(|_| is_command(&message.text)).map(Into::into);
    let word = |response, choice| Word { message, interaction, response, choice, is_fresh };
    let done = match (command, &words[..]) {
        (Command::Tell(child), _) => {
            tell_child(conversation, &child, message, user).await.map(|()| Vec::new())
        }
        (Command::Refuse(reason), _) => {
            Ok(reason.map(|reason| reason.to_owned().into()).into_iter().collect())
        }
        (Command::Answer(response), _) => answers::give(conversation, word(response, None), last).await,
        (Command::Choose(number), _) => {
            answers::give(conversation, word(Response::new(Answer::Text(String::new())), Some(number)), last)
                .await
        }
        (_, ["/status"]) if !open.is_empty() => Ok(what_waits(&open)),
        (_, ["/subagents", "log", wanted]) => child_log(conversation, wanted).await.map(|log| vec![log]),
        _ => slash(conversation, &words, message, user, last).await.map(|text| vec![text.into()]),
    };
    match done {
        Err(Error::State(error)) => Ok(vec![answers::explain(&error).into()]),
        Err(error) if error.is_callers() => Ok(vec![error.to_string().into()]),
        // Else it would stop the conversation, and again at each start.
        Err(error) if !matches!(error, Error::Store(_)) => {
            tracing::error!(%error, "a command has failed");
            Ok(vec![String::from("That failed. The server's log has the cause.").into()])
        }
        done => done,
    }
}

async fn slash(
    conversation: &mut Conversation<'_>,
    words: &[&str],
    message: &Message,
    user: &UserId,
    last: Option<&RunRecord>,
) -> Result<String, Error> {
    let manager = conversation.manager;
    Ok(match words {
        ["/status"] => {
            last.map_or("Nothing has run yet.".into(), |last| format!("{} is {}.", last.id, last.status))
        }
        ["/stop"] => match last {
            Some(last) if manager.runs().kill(&last.id).await? => "Stopped.".into(),
            _ => "Nothing is running.".into(),
        },
        ["/new"] if conversation.session.next_up().is_some() => {
            "Messages are still queued. Send /new again once they have been answered.".into()
        }
        ["/new"] => {
            let stopped = if conversation.restart(last).await? { "Stopped. " } else { "" };
            format!("{stopped}This is a new conversation.")
        }
        ["/queue", settings @ ..] => set_queue(conversation, settings),
        ["/subagents"] | ["/subagents", "list"] => list_children(&conversation.session.children().await?),
        ["/subagents", "kill", wanted] => {
            let children = match *wanted {
                "all" => conversation.session.children().await?,
                _ => conversation.session.child(wanted).await?.into_iter().collect(),
            };
            let mut killed = 0;
            for child in children {
                killed += u32::from(manager.runs().kill(&child.run_id).await?);
            }
            format!("Killed {killed}.")
        }
        ["/subagents", "spawn", agent, task @ ..] if !task.is_empty() => {
            let permit = manager.permits.try_take(user).await.map_err(|error| Error::Request(error.error))?;
            // Before the turn that it starts, which a crash could leave to answer in the last one's thread.
            if last.is_none_or(|last| !matches!(last.status, Status::Running | Status::Waiting)) {
                conversation.answer_in(message.thread.clone());
            }
            if let Some(run) = conversation.session.spawn(agent, &task.join(" ")).await? {
                conversation.answer_in(message.thread.clone());
                manager.follow(run, permit, None);
            }
            format!("Started {}.", one_line(agent, 80))
        }
        _ => HELP.into(),
    })
}

fn set_queue(conversation: &mut Conversation, words: &[&str]) -> String {
    let before = conversation.state.queue.clone();
    conversation.state.queue = if words == ["reset"] {
        Vec::new()
    } else {
        before.iter().cloned().chain(words.iter().map(|word| (*word).into())).collect()
    };
    match conversation.apply_queue_settings() {
        Ok(()) => format!("queue: {}", conversation.session.settings()),
        Err(cause) => {
            conversation.state.queue = before;
            cause
        }
    }
}

async fn child_log(conversation: &Conversation<'_>, wanted: &str) -> Result<Outgoing, Error> {
    let unknown =
        || Error::Request(format!("There is no sub-agent {}; see /subagents.", one_line(wanted, 80)));
    let child = conversation.session.child(wanted).await?.ok_or_else(unknown)?;
    Ok(transcript(&conversation.manager.runs().log(&child.run_id, 0).await?))
}

async fn tell_child(
    conversation: &mut Conversation<'_>,
    child: &AgentId,
    message: &Message,
    user: &UserId,
) -> Result<(), Error> {
    let manager = conversation.manager;
    // A turn that runs may hold the sender's last permit, and needs no other.
    let permit =
        if conversation.session.is_idle() { manager.permits.take(user).await } else { Default::default() };
    let told = conversation.session.tell(child, &message.text).await;
    if let Some(run) = told.map_err(|error| Error::Request(error.to_string()))? {
        manager.follow(run, permit, None);
    }
    Ok(())
}
