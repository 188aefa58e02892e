//! One connection to Discord's gateway. How far its session has come is stored with each message, so that the
//! next connection resumes there, also after a crash.

use std::time::Duration;

use host_runtime::service::Change;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::{Instant, MissedTickBehavior, interval_at, timeout};

use super::{Discord, events};
use crate::channels::services::api::{Frame, Socket, lost};
use crate::channels::services::fields::Fields;
use crate::channels::transport::{Inbox, Result, ServiceError};

const SESSION: &str = "discord session";
/// Guilds, their messages, direct messages, and what messages say.
const INTENTS: u32 = 1 | 1 << 9 | 1 << 12 | 1 << 15;
const HELLO_TIMEOUT: Duration = Duration::from_secs(30);
/// A session's events are kept only so far back, so its place is stored this often even if none was for us.
const SAVE_EVERY: u64 = 50;

mod op {
    pub const DISPATCH: u64 = 0;
    pub const HEARTBEAT: u64 = 1;
    pub const IDENTIFY: u64 = 2;
    pub const RESUME: u64 = 6;
    pub const RECONNECT: u64 = 7;
    pub const INVALID_SESSION: u64 = 9;
    pub const HEARTBEAT_ACK: u64 = 11;
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Session {
    id: String,
    url: String,
    sequence: u64,
    bot: String,
}

enum End {
    Resumable(Result<()>),
    Final(ServiceError),
}

pub async fn listen(discord: &Discord, inbox: &dyn Inbox) -> Result<()> {
    let session: Option<Session> = inbox.store().get(SESSION, inbox.channel()).await?;
    let mut socket = open(discord, session.as_ref()).await?;
    let hello = timeout(HELLO_TIMEOUT, socket.next()).await.map_err(|_| lost("the gateway is silent"))??;
    let period =
        if let Frame::Json(hello) = hello { hello["d"]["heartbeat_interval"].as_u64() } else { None };
    let period = Duration::from_millis(
        period.filter(|ms| *ms > 0).ok_or_else(|| lost("the gateway did not say hello"))?,
    );
    let token = &discord.token;
    let properties = json!({"os": std::env::consts::OS, "browser": "host", "device": "host"});
    let opening = match &session {
        Some(Session { id, sequence, .. }) => {
            json!({"op": op::RESUME, "d": {"token": token, "session_id": id, "seq": sequence}})
        }
        None => {
            json!({"op": op::IDENTIFY, "d": {"token": token, "intents": INTENTS, "properties": properties}})
        }
    };
    socket.send(opening).await?;

    // Apart, so that a slow store delays no heartbeat.
    let (sender, dispatched) = unbounded_channel();
    let sequence = session.as_ref().map(|session| session.sequence);
    let reading = async {
        Ok(read(socket, period, sequence, sender).await.unwrap_or_else(|error| End::Resumable(Err(error))))
    };
    match tokio::try_join!(reading, take(discord, inbox, session.unwrap_or_default(), dispatched))?.0 {
        End::Resumable(result) => result,
        End::Final(error) => {
            inbox.store().record([Change::discard(SESSION, inbox.channel())]);
            Err(error)
        }
    }
}

/// At the session's own address, unless that has gone.
async fn open(discord: &Discord, session: Option<&Session>) -> Result<Socket> {
    let at = async |url: &str| {
        discord.api.socket(&format!("{}/?v=10&encoding=json", url.trim_end_matches('/'))).await
    };
    if let Some(session) = session
        && let Ok(socket) = at(&session.url).await
    {
        return Ok(socket);
    }
    at(discord.get("gateway/bot").await?["url"].text()).await
}

async fn read(
    mut socket: Socket,
    period: Duration,
    mut sequence: Option<u64>,
    dispatch: UnboundedSender<Value>,
) -> Result<End> {
    let mut beats = interval_at(Instant::now() + period.mul_f64(fastrand::f64()), period);
    beats.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut is_acknowledged = true;
    loop {
        let frame = tokio::select! {
            biased;
            frame = socket.next() => frame?,
            _ = beats.tick() => {
                if !std::mem::take(&mut is_acknowledged) {
                    return Err(lost("the gateway did not answer a heartbeat"));
                }
                socket.send(json!({"op": op::HEARTBEAT, "d": sequence})).await?;
                continue;
            }
        };
        let event = match frame {
            Frame::Json(event) => event,
            Frame::Closed(code) => return Ok(closed(code)),
            Frame::Other => continue,
        };
        match event["op"].as_u64() {
            Some(op::DISPATCH) => {
                sequence = event["s"].as_u64().or(sequence);
                let _ = dispatch.send(event);
            }
            Some(op::HEARTBEAT) => socket.send(json!({"op": op::HEARTBEAT, "d": sequence})).await?,
            Some(op::HEARTBEAT_ACK) => is_acknowledged = true,
            Some(op::INVALID_SESSION) if event["d"] != true => return Ok(End::Final(expired())),
            Some(op::RECONNECT | op::INVALID_SESSION) => return Ok(End::Resumable(Ok(()))),
            _ => {}
        }
    }
}

fn closed(code: Option<u16>) -> End {
    let refused = |cause: &str| End::Final(ServiceError::Permanent(cause.into()));
    match code {
        Some(4004) => refused("the gateway refuses its token"),
        Some(4014) => refused("it lacks the Message Content intent; turn that on in the developer portal"),
        Some(code @ 4010..=4013) => refused(&format!("the gateway refuses it with the code {code}")),
        Some(4003 | 4007 | 4009) => End::Final(expired()),
        _ => End::Resumable(Err(lost("the gateway has closed"))),
    }
}

fn expired() -> ServiceError {
    let wait = Duration::from_millis(fastrand::u64(1000..3000));
    ServiceError::Temporary(
        "its session has expired, so what was written meanwhile does not arrive".into(),
        Some(wait),
    )
}

async fn take(
    discord: &Discord,
    inbox: &dyn Inbox,
    mut session: Session,
    mut dispatched: UnboundedReceiver<Value>,
) -> Result<()> {
    while let Some(event) = dispatched.recv().await {
        let (kind, data) = (event["t"].text(), &event["d"]);
        session.sequence = event["s"].as_u64().unwrap_or(session.sequence);
        let message = match kind {
            "READY" => {
                let [id, url, bot] = [&data["session_id"], &data["resume_gateway_url"], &data["user"]["id"]]
                    .map(|field| field.text().into());
                session = Session { id, url, bot, ..session };
                None
            }
            "THREAD_CREATE" => discord.note_channel(data).and(None),
            "MESSAGE_CREATE" => events::message(data, &session.bot),
            "INTERACTION_CREATE" => events::press(data),
            _ => None,
        };
        let saved = Change::keep(SESSION, inbox.channel(), &session);
        let Some(mut message) = message else {
            inbox
                .store()
                .record((kind == "READY" || session.sequence.is_multiple_of(SAVE_EVERY)).then_some(saved));
            continue;
        };
        if message.is_press {
            discord.note_channel(&data["channel"]);
            discord.acknowledge(data).await;
        }
        if inbox.admits(&message.sender) {
            message = discord.place(message).await?;
        }
        inbox.accept(message, vec![saved]).await?;
    }
    Ok(())
}
