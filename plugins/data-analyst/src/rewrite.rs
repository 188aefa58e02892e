//! Makes a query mean what it says, where SQLite's loose types would give a wrong result in silence.
//!
//! A literal that is compared with a column is read as that column's cells were, so `'25/03/2024'` finds its date. An
//! operand that needs to be a number, and may not be one, is [watched](crate::operands).

use office::table::{Cell, Type};
use turso_core::{WalkControl, walk_expr_mut};
use turso_parser::ast::{
    Expr, FromClause, FunctionTail, JoinConstraint, Literal, Name, OneSelect, Operator, ResultColumn, Select,
    SelectTable, UnaryOperator,
};

use crate::facts::{
    Columns, Facts, NUMERIC_FUNCTIONS, Scope, column_name, is_among, is_numeric_type, key, merge,
};
use crate::operands::{self, Use};

#[derive(Default)]
pub struct Rewriter {
    scope: Scope,
    pub notes: Vec<String>,
}

impl Rewriter {
    pub fn declare(&mut self, table: &str, columns: Vec<(String, Facts)>) {
        let columns: Columns =
            columns.into_iter().map(|(name, facts)| (name.to_lowercase(), facts)).collect();
        self.scope.add_file(table.to_lowercase(), columns);
    }

    /// Gives what is known of its result's columns.
    pub fn select(&mut self, select: &mut Select) -> Columns {
        let around = self.scope.clone();
        for step in select.with.iter_mut().flat_map(|with| &mut with.ctes) {
            let selected = self.select(&mut step.select);
            let names = step.columns.iter().map(|column| &column.col_name);
            let mut within = self.scope.clone();
            within.columns.extend(selected.clone());
            let renamed: Columns = names.map(|name| (key(name), within.guess(name))).collect();
            self.scope.add_source(key(&step.tbl_name), if renamed.is_empty() { selected } else { renamed });
        }
        let outer = self.scope.clone();
        let mut result = self.one_select(&mut select.body.select);
        for compound in &mut select.body.compounds {
            self.scope = outer.clone();
            merge(&mut result, &self.one_select(&mut compound.select));
        }
        self.scope.columns.extend(result.clone());
        select.order_by.iter_mut().for_each(|term| self.expression(&mut term.expr));
        self.scope = around;
        result
    }

    fn one_select(&mut self, select: &mut OneSelect) -> Columns {
        let OneSelect::Select { columns, from, where_clause, group_by, .. } = select else {
            return Columns::new();
        };
        let available = from.as_mut().map(|from| self.from(from)).unwrap_or_default();
        where_clause.iter_mut().for_each(|condition| self.condition(condition));
        let mut result = Columns::new();
        for column in columns {
            match column {
                ResultColumn::Expr(expr, alias) => {
                    let alias = alias.as_ref().filter(|alias| alias.is_explicit()).map(|alias| alias.name());
                    let facts = |name| self.scope.facts(expr).unwrap_or_else(|| self.scope.guess(name));
                    result.extend(alias.or(column_name(expr)).map(|name| (key(name), facts(name))));
                    self.expression(expr);
                }
                ResultColumn::Star => result.extend(available.clone()),
                ResultColumn::TableStar(table) => {
                    result.extend(self.scope.tables.get(&key(table)).cloned().unwrap_or_default())
                }
            }
        }
        group_by.iter_mut().flat_map(|group| &mut group.exprs).for_each(|expr| self.expression(expr));
        // Here a table's column goes before an alias.
        self.scope
            .columns
            .extend(result.clone().into_iter().filter(|(name, _)| !available.contains_key(name)));
        group_by
            .iter_mut()
            .flat_map(|group| &mut group.having)
            .for_each(|condition| self.condition(condition));
        result
    }

    /// Brings its tables into scope, and gives their columns.
    fn from(&mut self, from: &mut FromClause) -> Columns {
        let mut all = Columns::new();
        for table in [&mut from.select].into_iter().chain(from.joins.iter_mut().map(|join| &mut join.table)) {
            let (columns, name) = match &mut **table {
                SelectTable::Table(table, alias, _) => (
                    self.scope.source(&table.name),
                    Some(alias.as_ref().map_or(&table.name, |alias| alias.name())),
                ),
                SelectTable::Select(select, alias) => {
                    (self.select(select), alias.as_ref().map(|alias| alias.name()))
                }
                SelectTable::Sub(inner, alias) => {
                    (self.from(inner), alias.as_ref().map(|alias| alias.name()))
                }
                _ => continue,
            };
            merge(&mut all, &columns);
            self.scope.tables.extend(name.map(|name| (key(name), columns)));
        }
        self.scope.columns.extend(all.clone());
        for join in &mut from.joins {
            if let Some(JoinConstraint::On(condition)) = &mut join.constraint {
                self.condition(condition);
            }
        }
        all
    }

    fn condition(&mut self, expr: &mut Expr) {
        self.truth(expr);
        self.expression(expr);
    }

    fn expression(&mut self, expr: &mut Expr) {
        // The visitor never fails.
        _ = walk_expr_mut(expr, &mut |expr| {
            self.visit(expr);
            Ok(WalkControl::Continue)
        });
    }

    fn visit(&mut self, expr: &mut Expr) {
        use Operator::*;
        match expr {
            Expr::Binary(left, Add | Subtract | Multiply | Divide | Modulus, right) => {
                self.watch(left, Use::Arithmetic);
                self.watch(right, Use::Arithmetic);
            }
            Expr::Binary(
                left,
                operator @ (Less | LessEquals | Greater | GreaterEquals | Equals | NotEquals | Is | IsNot),
                right,
            ) => {
                self.compare(left, *operator, right);
                self.compare(
                    right,
                    if matches!(operator, Less | LessEquals | Greater | GreaterEquals) {
                        Less
                    } else {
                        *operator
                    },
                    left,
                );
            }
            Expr::Binary(left, And | Or, right) => {
                [left, right].into_iter().for_each(|side| self.truth(side))
            }
            Expr::Unary(UnaryOperator::Not, operand) => self.truth(operand),
            Expr::Unary(UnaryOperator::Negative, operand) => self.watch(operand, Use::Arithmetic),
            Expr::Between { lhs, start, end, .. } => {
                self.compare(lhs, GreaterEquals, start);
                self.compare(lhs, LessEquals, end);
                [start, end].into_iter().for_each(|limit| self.compare(limit, Less, lhs));
            }
            Expr::InList { lhs, rhs, .. } => rhs.iter_mut().for_each(|item| self.compare(lhs, Equals, item)),
            Expr::Case { base: Some(base), when_then_pairs, .. } => {
                when_then_pairs.iter_mut().for_each(|(when, _)| self.compare(base, Equals, when))
            }
            Expr::Case { when_then_pairs, .. } => {
                when_then_pairs.iter_mut().for_each(|(when, _)| self.truth(when))
            }
            Expr::Cast { expr, type_name: Some(target) } if is_numeric_type(&target.name) => {
                self.watch(expr, Use::Cast)
            }
            Expr::FunctionCall { name, args, .. } => {
                let is_extreme = is_among(name, &["min", "max"])
                    && args.iter().any(|argument| self.facts(argument).is_mostly_numbers());
                if is_extreme || is_among(name, &NUMERIC_FUNCTIONS) {
                    args.iter_mut().for_each(|argument| self.watch(argument, Use::Arithmetic));
                }
            }
            Expr::Subquery(select) | Expr::Exists(select) | Expr::InSelect { rhs: select, .. } => {
                self.select(select);
            }
            _ => {}
        }
    }

    /// Text is false, whatever it says.
    fn truth(&mut self, expr: &mut Expr) {
        if column_name(expr).is_some() {
            self.watch(expr, Use::Arithmetic);
        }
    }

    /// Fits `subject` and `other` to each other, as far as what is known of `subject` calls for it.
    fn compare(&mut self, subject: &mut Expr, operator: Operator, other: &mut Expr) {
        let is_equality =
            matches!(operator, Operator::Equals | Operator::NotEquals | Operator::Is | Operator::IsNot);
        let (own, others) = (self.facts(subject), self.facts(other));
        match (own.kind, others.kind, &*other) {
            (_, _, Expr::Literal(Literal::String(quoted))) => {
                let text = quoted[1..quoted.len() - 1].replace("''", "'");
                let Some(value) = own.kind.read(text.trim()) else { return };
                let misses_the_day =
                    !matches!(operator, Operator::Less | Operator::GreaterEquals) && !text.contains(':');
                if misses_the_day && matches!(own.kind, Type::Date { has_times: true, .. }) {
                    self.notes.push(format!("`{subject}` has times, so {quoted} stands for its midnight; compare date({subject}) for whole days"));
                }
                *other = Expr::Literal(match value {
                    Cell::Text(text) => Literal::String(format!("'{text}'")),
                    number => Literal::Numeric(number.text().into()),
                });
                if own.is_mostly_numbers() && !is_equality {
                    self.watch(subject, Use::Arithmetic);
                }
            }
            (Type::Date { has_times: false, .. }, Type::Date { has_times: true, .. }, _) => {
                call("datetime", subject, None)
            }
            _ if !others.is_mostly_numbers() => {}
            _ if !is_equality => self.watch(subject, Use::Arithmetic),
            // Columns convert each other's values, and a join on them must stay one that can use an index.
            _ if own.is_mostly_numbers() || column_name(subject).and(column_name(other)).is_some() => {}
            _ => self.watch(subject, Use::Equality),
        }
    }

    fn watch(&mut self, expr: &mut Expr, usage: Use) {
        let facts = self.facts(expr);
        let is_watched =
            matches!(expr, Expr::FunctionCall { name, .. } if name.as_str() == operands::FUNCTION);
        let is_row = matches!(expr, Expr::Parenthesized(items) if items.len() > 1);
        if facts.is_mostly_numbers() && !facts.has_strays
            || is_watched
            || is_row
            || matches!(expr, Expr::Literal(Literal::Null))
        {
            return;
        }
        let text = column_name(expr)
            .map_or_else(|| format!("{:.80}", expr.to_string()), |name| name.as_str().into());
        let index = operands::watch(text, column_name(expr).is_some(), usage);
        call(operands::FUNCTION, expr, Some(Expr::Literal(Literal::Numeric(index.to_string()))));
    }

    /// What is not known counts as text.
    fn facts(&self, expr: &Expr) -> Facts {
        self.scope.facts(expr).unwrap_or_default()
    }
}

/// Makes `expr` the first argument of a call.
fn call(function: &str, expr: &mut Expr, second: Option<Expr>) {
    let first = std::mem::replace(expr, Expr::Literal(Literal::Null));
    *expr = Expr::FunctionCall {
        name: Name::exact(function.into()),
        distinctness: None,
        args: [first].into_iter().chain(second).map(Box::new).collect(),
        order_by: Vec::new(),
        within_group: Vec::new(),
        filter_over: FunctionTail { filter_clause: None, over_clause: None },
    };
}
