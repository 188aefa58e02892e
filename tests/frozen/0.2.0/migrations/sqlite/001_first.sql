-- A payload column holds JSON or, for a large value, '#' and the digest of a blob.

CREATE TABLE runs (
  number      INTEGER PRIMARY KEY,  -- the order of creation
  id          TEXT NOT NULL UNIQUE,
  root        TEXT NOT NULL,
  parent      TEXT,
  session     TEXT,
  owner       TEXT,           -- its parent's address: a session, or the id of a first run
  follows     TEXT,           -- for a child that was woken, its first run
  terms       TEXT NOT NULL,  -- JSON: its name, its team, and how its result goes back
  agent       TEXT NOT NULL,
  description TEXT NOT NULL,
  model       TEXT NOT NULL,
  prompt      TEXT NOT NULL,  -- payload
  setup       TEXT NOT NULL,  -- payload: grant, model, system prompt and tools
  component   TEXT,           -- a child's plugin: '#' and a digest
  seed        BLOB NOT NULL,  -- of the guest's random numbers
  started_at  INTEGER NOT NULL,
  updated_at  INTEGER NOT NULL,
  progress    TEXT NOT NULL,  -- JSON: its own steps, usage and working time
  stance      TEXT,           -- JSON: plan mode and worktrees
  status      TEXT NOT NULL,
  outcome     TEXT,           -- payload
  kill_requested INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX runs_by_root ON runs (root);
CREATE INDEX runs_by_owner ON runs (owner) WHERE owner IS NOT NULL;
CREATE INDEX follow_ups ON runs (follows) WHERE follows IS NOT NULL;
CREATE INDEX roots_by_session ON runs (session) WHERE session IS NOT NULL;
CREATE INDEX roots ON runs (number) WHERE parent IS NULL;
CREATE INDEX roots_by_status ON runs (status, number) WHERE parent IS NULL;
CREATE INDEX runs_to_kill ON runs (root) WHERE kill_requested;

-- The journal.
CREATE TABLE calls (
  run     TEXT NOT NULL,
  seq     INTEGER NOT NULL,  -- the agent's nth host call
  idx     INTEGER NOT NULL,  -- the place in a batch of tool calls
  sub     INTEGER NOT NULL,  -- above 0, a call made by a plugin's own tool
  kind    TEXT NOT NULL,
  subject TEXT NOT NULL,
  request TEXT NOT NULL,     -- the digest of the arguments
  intent  TEXT,              -- JSON, written before the effect
  result  TEXT,              -- payload
  PRIMARY KEY (run, seq, idx, sub)
) STRICT, WITHOUT ROWID;

-- Conversations, decisions and guests' output, in the order that they happened.
CREATE TABLE log (
  id           INTEGER PRIMARY KEY,
  run          TEXT NOT NULL,
  at           INTEGER NOT NULL,
  conversation INTEGER,
  body         TEXT NOT NULL  -- payload
) STRICT;
CREATE INDEX log_by_run ON log (run);

CREATE TABLE interactions (
  number      INTEGER PRIMARY KEY,  -- the order of creation
  id          TEXT NOT NULL UNIQUE,
  root        TEXT NOT NULL,
  run         TEXT NOT NULL,
  seq         INTEGER NOT NULL,
  idx         INTEGER NOT NULL,
  sub         INTEGER NOT NULL,
  fingerprint TEXT NOT NULL,  -- of exactly what the person is asked to allow
  body        TEXT NOT NULL,  -- JSON
  answer      TEXT,           -- JSON
  withdrawn   INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX interactions_by_root ON interactions (root);

-- Messages and announcements that have not been read. A scope is a root's address.
CREATE TABLE inbox (
  number INTEGER PRIMARY KEY,  -- the order of arrival
  id     TEXT NOT NULL UNIQUE,
  scope  TEXT NOT NULL,
  body   TEXT NOT NULL         -- JSON
) STRICT;
CREATE INDEX inbox_by_scope ON inbox (scope);

CREATE TABLE teams (
  scope TEXT NOT NULL,
  id    TEXT NOT NULL,
  body  TEXT NOT NULL,  -- JSON: members and tasks
  PRIMARY KEY (scope, id)
) STRICT;

-- What a listener to a served run is sent again when it reconnects.
CREATE TABLE events (
  root   TEXT NOT NULL,
  number INTEGER NOT NULL,
  body   TEXT NOT NULL,  -- JSON
  PRIMARY KEY (root, number)
) STRICT;

-- The channels' messages, replies and conversations.
CREATE TABLE records (
  number INTEGER PRIMARY KEY,  -- the order of creation
  kind   TEXT NOT NULL,
  key    TEXT NOT NULL,
  at     INTEGER NOT NULL,
  body   TEXT NOT NULL,        -- JSON
  UNIQUE (kind, key)
) STRICT;

CREATE TABLE blobs (
  digest TEXT PRIMARY KEY,
  data   BLOB NOT NULL
) STRICT;
