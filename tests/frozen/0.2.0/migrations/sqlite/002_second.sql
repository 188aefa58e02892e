-- The JSON in `log` and `runs.setup` has new kinds and fields, which a reader of format 1 can't make sense of.

-- The version of each file that an agent has last seen.
CREATE TABLE versions (
  scope   TEXT NOT NULL,  -- the agent's address
  file    TEXT NOT NULL,  -- the digest of its path
  content TEXT,           -- the digest of its bytes, or NULL if it was missing
  PRIMARY KEY (scope, file)
) STRICT, WITHOUT ROWID;

-- JSON: `untrusted` and `private`, with their sources.
ALTER TABLE runs ADD COLUMN labels TEXT;

ALTER TABLE runs ADD COLUMN user TEXT NOT NULL DEFAULT 'admin';
CREATE INDEX roots_by_user ON runs (user, number) WHERE parent IS NULL;
-- A child that waits for its first slot.
ALTER TABLE runs ADD COLUMN queued INTEGER NOT NULL DEFAULT 0;
-- A turn that was edited or taken again, and is no longer in its conversation.
ALTER TABLE runs ADD COLUMN superseded INTEGER NOT NULL DEFAULT 0;

ALTER TABLE interactions ADD COLUMN asked_at INTEGER;
ALTER TABLE interactions ADD COLUMN decided_by TEXT NOT NULL DEFAULT 'admin';
ALTER TABLE interactions ADD COLUMN decided_at INTEGER;
ALTER TABLE interactions ADD COLUMN reason TEXT;
CREATE INDEX open_interactions ON interactions (number) WHERE answer IS NULL AND NOT withdrawn;

-- It outlasts the runs, so that pruning lifts no budget.
CREATE TABLE spending (
  user TEXT NOT NULL,
  day  TEXT NOT NULL,  -- by UTC, as YYYY-MM-DD
  cost REAL NOT NULL,
  PRIMARY KEY (user, day)
) STRICT, WITHOUT ROWID;

-- A row of `events` may hold several, one on each line. Its number is that of the last.

-- What the flow rules know of a conversation: the user's words, the addresses that pages gave, and sealed text.
CREATE TABLE facts (
  number INTEGER PRIMARY KEY,  -- the order of creation
  scope  TEXT NOT NULL,        -- a root's address
  body   TEXT NOT NULL         -- JSON
) STRICT;
CREATE INDEX facts_by_scope ON facts (scope);

-- Runs that have been deleted, while other tables may still have rows of theirs.
CREATE TABLE pruned (run TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;

-- Whether a blob is in use can be asked in a short transaction.
CREATE INDEX blobs_of_prompts ON runs (prompt) WHERE prompt GLOB '#*';
CREATE INDEX blobs_of_setups ON runs (setup) WHERE setup GLOB '#*';
CREATE INDEX blobs_of_components ON runs (component) WHERE component GLOB '#*';
CREATE INDEX blobs_of_outcomes ON runs (outcome) WHERE outcome GLOB '#*';
CREATE INDEX blobs_of_calls ON calls (result) WHERE result GLOB '#*';
CREATE INDEX blobs_of_log ON log (body) WHERE body GLOB '#*';

-- Every channel now notes which of its messages are a child's.
UPDATE records SET kind = 'child message' WHERE kind = 'telegram thread';
