//! Names for runs, interactions and content.

use std::sync::Arc;
use std::{fmt, io};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
        pub struct $name(Arc<str>);

        impl $name {
            /// The id as users see it.
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl From<&str> for $name {
            fn from(id: &str) -> Self {
                Self(id.into())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

id! {
    /// One agent's run, whether a root's or a child's.
    RunId
}

id! {
    /// One request for a person's answer.
    InteractionId
}

id! {
    /// An agent across its runs: a root's session, or else the id of its first run.
    AgentId
}

id! {
    /// Whom a run belongs to: `admin`, a name from `host users`, or a channel's sender as `CHANNEL:ID`.
    UserId
}

id! {
    /// The SHA-256 of some bytes, in hex.
    Digest
}

impl RunId {
    /// Ids sort by time, so that new rows land together in the store's indexes.
    pub fn generate() -> Self {
        let millis = jiff::Timestamp::now().as_millisecond();
        Self(format!("run_{millis:011x}{}", hex::encode(random_bytes::<5>())).into())
    }
}

impl InteractionId {
    pub fn generate() -> Self {
        Self(format!("ask_{}", hex::encode(random_bytes::<8>())).into())
    }
}

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(hex::encode(Sha256::digest(bytes)).into())
    }

    pub fn of_reader(mut reader: impl io::Read) -> io::Result<Self> {
        let mut hasher = Hasher(Sha256::new());
        io::copy(&mut reader, &mut hasher)?;
        Ok(Self(hex::encode(hasher.0.finalize()).into()))
    }

    /// Of `value`'s JSON, which is never in memory: escapes can make it six times the size of a guest's text.
    pub fn of_json(value: &impl Serialize) -> Self {
        let mut hasher = Hasher(Sha256::new());
        serde_json::to_writer(&mut hasher, value).expect("the value has a JSON form");
        Self(hex::encode(hasher.0.finalize()).into())
    }
}

struct Hasher(Sha256);

impl io::Write for Hasher {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn random_bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the system gives random bytes");
    bytes
}
