//! What is known of the values of a query's columns and expressions.

use std::collections::HashMap;
use std::mem::discriminant;
use std::rc::Rc;

use office::table::{Decimal, Order, Type};
use turso_parser::ast::{Expr, Literal, Name, OneSelect, Operator, ResultColumn, SelectTable, UnaryOperator};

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
/// They give text, whatever they take.
const TEXT_FUNCTIONS: [&str; 9] =
    ["concat", "format", "lower", "printf", "replace", "strftime", "substr", "substring", "upper"];
/// They give one of the values of their first argument.
const PICKING_FUNCTIONS: [&str; 6] = ["first_value", "lag", "last_value", "lead", "max", "min"];

/// What is known of a column's values.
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
    /// What a `FROM` can name: the files, and the steps of a `WITH`.
    sources: HashMap<String, Rc<Columns>>,
    /// Of all files, for a name that nothing else explains.
    file_columns: Rc<Columns>,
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

/// Where two of a name differ in type, it is text. To watch an operand needlessly does no harm.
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
    pub fn add_file(&mut self, name: String, columns: Columns) {
        merge(Rc::make_mut(&mut self.file_columns), &columns);
        self.add_source(name, columns);
    }

    pub fn add_source(&mut self, name: String, columns: Columns) {
        self.sources.insert(name, columns.into());
    }

    pub fn source(&self, name: &Name) -> Columns {
        self.sources.get(&key(name)).map(|columns| Columns::clone(columns)).unwrap_or_default()
    }

    /// For a result's column whose values are not known, as in `coalesce(day, …) AS day`.
    pub fn guess(&self, name: &Name) -> Facts {
        let namesake = self.columns.get(&key(name)).or(self.file_columns.get(&key(name)));
        Facts { has_strays: true, ..namesake.copied().unwrap_or_default() }
    }

    fn column(&self, expr: &Expr, name: &Name) -> Option<Facts> {
        let table = match expr {
            Expr::Qualified(table, _) | Expr::DoublyQualified(_, table, _) => self.tables.get(&key(table)),
            _ => None,
        };
        let found = table.unwrap_or(&self.columns).get(&key(name));
        found.or_else(|| self.file_columns.get(&key(name))).copied()
    }

    pub fn facts(&self, expr: &Expr) -> Option<Facts> {
        use Operator::*;
        Some(match expr {
            _ if let Some(name) = column_name(expr) => self.column(expr, name)?,
            Expr::Literal(Literal::Numeric(_) | Literal::True | Literal::False)
            | Expr::FunctionCallStar { .. } => Facts::NUMBER,
            Expr::Literal(Literal::CurrentDate) => Facts::of_dates(Order::Day, false),
            Expr::Literal(Literal::CurrentTimestamp) => Facts::of_dates(Order::Day, true),
            Expr::Binary(_, ArrowRight | ArrowRightShift, _) => return None,
            Expr::Binary(_, Concat, _) => Facts::default(),
            Expr::FunctionCall { name, .. } if is_among(name, &TEXT_FUNCTIONS) => Facts::default(),
            Expr::Binary(..) | Expr::Unary(UnaryOperator::Negative | UnaryOperator::Not, _) => Facts::NUMBER,
            Expr::Cast { type_name: Some(target), .. } if is_numeric_type(&target.name) => Facts::NUMBER,
            Expr::Cast { .. } => Facts::default(),
            Expr::Parenthesized(items) if items.len() == 1 => self.facts(&items[0])?,
            Expr::FunctionCall { name, .. }
                if is_among(name, &NUMERIC_FUNCTIONS) || is_among(name, &COUNTING_FUNCTIONS) =>
            {
                Facts::NUMBER
            }
            Expr::FunctionCall { name, args, .. } if is_among(name, &["date", "datetime"]) => {
                let order = match args.first().and_then(|first| Some(self.facts(first)?.kind)) {
                    Some(Type::Date { order, .. }) => order,
                    _ => Order::Day,
                };
                Facts::of_dates(order, is_among(name, &["datetime"]))
            }
            Expr::FunctionCall { name, args, .. } if is_among(name, &PICKING_FUNCTIONS) => {
                self.facts(args.first()?)?
            }
            Expr::Subquery(select) => self.of_subquery(&select.body.select)?,
            _ => return None,
        })
    }

    fn of_subquery(&self, select: &OneSelect) -> Option<Facts> {
        let OneSelect::Select { columns, from, .. } = select else { return None };
        let [ResultColumn::Expr(only, _)] = &columns[..] else { return None };
        let mut inner = self.clone();
        let mut own = Columns::new();
        let tables = from
            .iter()
            .flat_map(|from| [&from.select].into_iter().chain(from.joins.iter().map(|join| &join.table)));
        for table in tables {
            let SelectTable::Table(table, alias, _) = &**table else { continue };
            let columns = self.source(&table.name);
            merge(&mut own, &columns);
            inner.tables.insert(key(alias.as_ref().map_or(&table.name, |alias| alias.name())), columns);
        }
        inner.columns.extend(own);
        inner.facts(only)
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
