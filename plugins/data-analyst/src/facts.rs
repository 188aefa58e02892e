//! What is known of the values of a query's columns and expressions.

use std::collections::HashMap;
use std::mem::discriminant;
use std::rc::Rc;

use office::table::{Decimal, Order, Type};
use turso_parser::ast::{Expr, Literal, Name, OneSelect, Operator, ResultColumn, UnaryOperator};

pub const NUMERIC_FUNCTIONS: [&str; 28] = [
    "abs",
    "avg",
    "ceil",
    "ceiling",
    "corr",
    "exp",
    "floor",
    "ln",
    "log",
    "log10",
    "log2",
    "median",
    "mod",
    "percentile",
    "percentile_cont",
    "percentile_disc",
    "pow",
    "power",
    "round",
    "sqrt",
    "stddev",
    "stddev_pop",
    "stddev_samp",
    "sum",
    "total",
    "var_pop",
    "var_samp",
    "variance",
];
/// They give a number, and take anything.
const COUNTING_FUNCTIONS: [&str; 5] = ["count", "instr", "julianday", "length", "unixepoch"];
/// They give one of the values of their first argument.
const PICKING_FUNCTIONS: [&str; 6] = ["first_value", "lag", "last_value", "lead", "max", "min"];

/// What is known of a column's values. `Text` also stands for what is not known.
#[derive(Clone, Copy, Default)]
pub struct Facts {
    pub kind: Type,
    /// Some are text, though the type is another.
    pub has_strays: bool,
}

/// By their [`key`]s.
pub type Columns = HashMap<String, Facts>;

/// The names that an expression can use.
#[derive(Clone, Default)]
pub struct Scope {
    pub columns: Columns,
    pub tables: HashMap<String, Columns>,
    /// Of every file, for a subquery whose own scope is not yet known.
    all_columns: Rc<Columns>,
}

impl Facts {
    const NUMBER: Self = Self { kind: Type::Number(Decimal::Point), has_strays: false };

    fn of_dates(order: Order, has_times: bool) -> Self {
        Self { kind: Type::Date { order, has_times }, has_strays: false }
    }

    pub fn is_mostly_numbers(self) -> bool {
        matches!(self.kind, Type::Number(_) | Type::Boolean)
    }
}

/// Where two of a name differ in type, nothing is known of it. To watch an operand needlessly does no harm.
pub fn merge(columns: &mut Columns, more: &Columns) {
    for (name, facts) in more {
        let known = columns.entry(name.clone()).or_insert(*facts);
        known.has_strays |= facts.has_strays;
        if discriminant(&known.kind) != discriminant(&facts.kind) {
            *known = Facts::default();
        }
    }
}

pub fn key(name: &Name) -> String {
    name.as_str().to_lowercase()
}

impl Scope {
    pub fn know(&mut self, columns: &Columns) {
        merge(Rc::make_mut(&mut self.all_columns), columns);
    }

    fn column(&self, expr: &Expr, name: &Name) -> Facts {
        let table = match expr {
            Expr::Qualified(table, _) | Expr::DoublyQualified(_, table, _) => self.tables.get(&key(table)),
            _ => None,
        };
        let found = table.unwrap_or(&self.columns).get(&key(name));
        found.or_else(|| self.all_columns.get(&key(name))).copied().unwrap_or_default()
    }

    pub fn facts(&self, expr: &Expr) -> Facts {
        use Operator::*;
        match expr {
            _ if let Some(name) = column_name(expr) => self.column(expr, name),
            Expr::Literal(Literal::Numeric(_) | Literal::True | Literal::False)
            | Expr::FunctionCallStar { .. } => Facts::NUMBER,
            Expr::Literal(Literal::CurrentDate) => Facts::of_dates(Order::Day, false),
            Expr::Literal(Literal::CurrentTimestamp) => Facts::of_dates(Order::Day, true),
            Expr::Binary(_, Concat | ArrowRight | ArrowRightShift, _) => Facts::default(),
            Expr::Binary(..) | Expr::Unary(UnaryOperator::Negative | UnaryOperator::Not, _) => Facts::NUMBER,
            Expr::Cast { type_name: Some(target), .. } if is_numeric_type(&target.name) => Facts::NUMBER,
            Expr::Parenthesized(items) if items.len() == 1 => self.facts(&items[0]),
            Expr::FunctionCall { name, .. }
                if is_among(name, &NUMERIC_FUNCTIONS) || is_among(name, &COUNTING_FUNCTIONS) =>
            {
                Facts::NUMBER
            }
            Expr::FunctionCall { name, args, .. } if is_among(name, &["date", "datetime"]) => {
                let order = match args.first().map(|first| self.facts(first).kind) {
                    Some(Type::Date { order, .. }) => order,
                    _ => Order::Day,
                };
                Facts::of_dates(order, is_among(name, &["datetime"]))
            }
            Expr::FunctionCall { name, args, .. } if is_among(name, &PICKING_FUNCTIONS) => {
                args.first().map(|first| self.facts(first)).unwrap_or_default()
            }
            Expr::Subquery(select) => match &select.body.select {
                OneSelect::Select { columns, .. } if let [ResultColumn::Expr(only, _)] = &columns[..] => {
                    Self { all_columns: self.all_columns.clone(), ..Self::default() }.facts(only)
                }
                _ => Facts::default(),
            },
            _ => Facts::default(),
        }
    }
}

pub fn column_name(expr: &Expr) -> Option<&Name> {
    match expr {
        Expr::Id(name) | Expr::Name(name) | Expr::Qualified(_, name) | Expr::DoublyQualified(_, _, name) => {
            Some(name)
        }
        _ => None,
    }
}

pub fn is_among(name: &Name, functions: &[&str]) -> bool {
    functions.iter().any(|function| function.eq_ignore_ascii_case(name.as_str()))
}

/// By SQLite's rule, which makes a number of anything that is not named as text or bytes, such as a DATE.
pub fn is_numeric_type(name: &str) -> bool {
    !["char", "clob", "text", "blob"].iter().any(|word| name.to_lowercase().contains(word))
}
