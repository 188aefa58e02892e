//! A rewritten query is still one SELECT, and has lost nothing but the spelling of its strings.

use office::table::{Decimal, Order, Type};
use turso_parser::ast::{Cmd, Select, Stmt};
use turso_parser::parser::Parser;

use crate::included::facts::Facts;
use crate::included::operands;
use crate::included::rewrite::Rewriter;

const COLUMNS: [(&str, Type, bool); 6] = [
    ("name", Type::Text, false),
    ("price", Type::Number(Decimal::Comma), false),
    ("mixed", Type::Number(Decimal::Point), true),
    ("paid", Type::Boolean, false),
    ("day", Type::Date { order: Order::Day, has_times: false }, false),
    ("at", Type::Date { order: Order::Month, has_times: true }, false),
];

pub fn check(input: &[u8]) {
    let Some(mut select) = str::from_utf8(input).ok().and_then(parse) else { return };
    let before = select.to_string();
    let mut rewriter = Rewriter::default();
    rewriter.declare(
        "t",
        COLUMNS.map(|(name, kind, has_strays)| (name.into(), Facts { kind, has_strays })).into(),
    );
    rewriter.select(&mut select);
    assert!(operands::verdict().is_ok_and(|notes| notes.is_empty()));

    let after = select.to_string();
    assert!(after.len() <= 30 * before.len(), "{after}");
    // The parser has a limit on nesting, which the added calls may pass.
    if parse(&before).is_some() && before.len() < 100 {
        assert!(parse(&after).is_some(), "{after}");
    }
    if !before.contains('\'') {
        let mut kept = after.chars();
        assert!(before.chars().filter(|c| *c != ' ').all(|c| kept.any(|other| other == c)), "{after}");
    }
}

fn parse(sql: &str) -> Option<Select> {
    let commands: Vec<_> = Parser::new(sql.as_bytes()).take(2).collect::<Result<_, _>>().ok()?;
    match <[Cmd; 1]>::try_from(commands) {
        Ok([Cmd::Stmt(Stmt::Select(select))]) => Some(select),
        _ => None,
    }
}
