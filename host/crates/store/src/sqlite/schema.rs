//! The tables of a store, and the steps from each format to the next.

use rusqlite::{Connection, TransactionBehavior};

/// Released ones never change.
const MIGRATIONS: &[&str] =
    &[include_str!("migrations/001_first.sql"), include_str!("migrations/002_second.sql")];

/// A store's version is the number of migrations that it has had.
pub const FORMAT_VERSION: usize = MIGRATIONS.len();
/// "host" in ASCII. It tells our databases from other programs'.
pub const APPLICATION_ID: u32 = 0x686f_7374;

pub fn migrate(connection: &mut Connection, from: usize) -> rusqlite::Result<()> {
    if from == 0 {
        // So that pruning can give space back in short steps.
        connection.execute_batch("PRAGMA auto_vacuum = INCREMENTAL")?;
    }
    connection.execute_batch("PRAGMA journal_mode = WAL")?;
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    for migration in &MIGRATIONS[from..] {
        transaction.execute_batch(migration)?;
    }
    transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
    transaction.pragma_update(None, "user_version", FORMAT_VERSION as u32)?;
    transaction.commit()
}
