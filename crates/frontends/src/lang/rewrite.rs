//! Builds and renames pieces of checked programs. What is built here has no place in any file.

use sparring_model::action::Direction;
use sparring_model::types::Type;
use sparring_model::value::Value;

use super::builtins::{Builtin, Mutator};
use super::ir::{
    Access, Argument, Binary, Collection, Expr, Op, Rule, Section, Slot, Stage, Statement, Trigger,
};
use super::source::Span;

pub fn node(op: Op, args: impl Into<Vec<Expr>>) -> Expr {
    Expr::new(op, args.into(), Span::default())
}

pub fn int(n: i64) -> Expr {
    node(Op::Const(Value::Int(n)), [])
}

pub fn variable(index: usize) -> Expr {
    node(Op::Variable(index), [])
}

pub fn equal(left: Expr, right: Expr) -> Expr {
    node(Op::Binary(Binary::Eq), [left, right])
}

/// Some value of `ty`, for a variable that is always set before it is read.
pub fn filler(ty: &Type) -> Expr {
    match ty {
        Type::List(_) => node(Op::Literal(Collection::List), []),
        Type::Set(_) | Type::Map(..) => node(Op::Literal(Collection::Set), []),
        Type::Record(record) => node(
            Op::Record(record.clone()),
            record.fields.iter().map(|(_, ty)| filler(ty)).collect::<Vec<_>>(),
        ),
        _ => node(Op::Const(ty.simplest().unwrap_or(Value::Null)), []),
    }
}

pub fn truth(expr: &Expr) -> Option<bool> {
    if let Op::Const(Value::Bool(value)) = expr.op { Some(value) } else { None }
}

pub fn not(expr: Expr) -> Expr {
    let opposites = [(Binary::Eq, Binary::Ne), (Binary::Lt, Binary::Ge), (Binary::Gt, Binary::Le)];
    let opposite =
        |own: &Binary| opposites.into_iter().flat_map(|(a, b)| [(a, b), (b, a)]).find(|(a, _)| a == own);
    match &expr.op {
        Op::Not => expr.args[0].clone(),
        Op::Const(value) => node(Op::Const(Value::Bool(!value.is_true())), []),
        Op::Binary(own) if own.is_comparison() => {
            node(Op::Binary(opposite(own).map_or(*own, |(_, other)| other)), expr.args)
        }
        _ => node(Op::Not, [expr]),
    }
}

fn chain(operator: Binary, neutral: bool, parts: impl IntoIterator<Item = Expr>) -> Expr {
    let parts: Vec<Expr> = parts.into_iter().filter(|part| truth(part) != Some(neutral)).collect();
    let constant = |value| node(Op::Const(Value::Bool(value)), []);
    if parts.iter().any(|part| truth(part).is_some()) {
        return constant(!neutral);
    }
    parts
        .into_iter()
        .reduce(|left, right| node(Op::Binary(operator), [left, right]))
        .unwrap_or_else(|| constant(neutral))
}

pub fn all(parts: impl IntoIterator<Item = Expr>) -> Expr {
    chain(Binary::And, true, parts)
}

pub fn any(parts: impl IntoIterator<Item = Expr>) -> Expr {
    chain(Binary::Or, false, parts)
}

/// `None` for a condition that always holds.
pub fn guard(parts: impl IntoIterator<Item = Expr>) -> Option<Expr> {
    Some(all(parts)).filter(|whole| truth(whole) != Some(true))
}

pub fn assign(variable: usize, value: Expr) -> Statement {
    Statement::Change {
        variable,
        path: Vec::new(),
        how: Mutator::Assign,
        args: vec![value],
        bounds: None,
        span: Span::default(),
    }
}

/// Whether an internal step can choose values that meet its guard.
pub fn has_choice(stage: &Stage) -> Expr {
    let holds = node(Op::Yield, [all(stage.guard.clone())]);
    let nest = stage
        .choices
        .iter()
        .rfold(holds, |inner, (slot, source)| node(Op::For(*slot), [source.clone(), inner]));
    node(Op::Builtin(Builtin::Any), [node(Op::Collect(Collection::List), [nest])])
}

/// True only where none of a state's `rules` can give an output, an internal step or a stated silence.
pub fn is_quiescent(rules: &[Rule]) -> Expr {
    let firsts = rules
        .iter()
        .map(|rule| &rule.stages[0])
        .filter(|first| !matches!(first.trigger, Trigger::Action(Direction::Input, _)));
    all(firsts.map(|first| {
        if !first.choices.is_empty() {
            return not(has_choice(first));
        }
        let conjuncts = first.guard.iter().flat_map(Expr::conjuncts);
        not(all(conjuncts.filter(|part| part.reads & first.binds == 0).cloned()))
    }))
}

pub struct Renaming<'a> {
    /// What replaces a local name that is read. Any other is renumbered.
    pub replace: &'a dyn Fn(Slot) -> Option<Expr>,
    pub slot: &'a dyn Fn(Slot) -> Slot,
    pub variable: &'a dyn Fn(usize) -> usize,
}

impl<'a> Renaming<'a> {
    pub fn of_variables(variable: &'a dyn Fn(usize) -> usize) -> Renaming<'a> {
        Renaming { replace: &|_| None, slot: &|slot| slot, variable }
    }

    pub fn expr(&self, expr: &Expr) -> Expr {
        let op = match expr.op {
            Op::Local(slot) => match (self.replace)(slot) {
                Some(replacement) => return replacement,
                None => Op::Local((self.slot)(slot)),
            },
            Op::Variable(index) => Op::Variable((self.variable)(index)),
            Op::Let(slot) => Op::Let((self.slot)(slot)),
            Op::For(slot) => Op::For((self.slot)(slot)),
            ref other => other.clone(),
        };
        Expr::new(op, expr.args.iter().map(|arg| self.expr(arg)).collect(), expr.span)
    }

    pub fn statements(&self, body: &[Statement]) -> Vec<Statement> {
        let access = |access: &Access| match access {
            Access::Index(key) => Access::Index(self.expr(key)),
            field => field.clone(),
        };
        let statement = |statement: &Statement| match statement {
            Statement::Let(slot, value, ty) => {
                Statement::Let((self.slot)(*slot), self.expr(value), ty.clone())
            }
            Statement::If(condition, yes, no) => {
                Statement::If(self.expr(condition), self.statements(yes), self.statements(no))
            }
            Statement::For(slot, source, body) => {
                Statement::For((self.slot)(*slot), self.expr(source), self.statements(body))
            }
            Statement::Do(call) => Statement::Do(self.expr(call)),
            Statement::Return(value) => Statement::Return(value.as_ref().map(|value| self.expr(value))),
            Statement::ChangeLocal { slot, ty, path, how, args, span } => Statement::ChangeLocal {
                slot: (self.slot)(*slot),
                ty: ty.clone(),
                path: path.iter().map(access).collect(),
                how: *how,
                args: args.iter().map(|arg| self.expr(arg)).collect(),
                span: *span,
            },
            Statement::Change { variable, path, how, args, bounds, span } => Statement::Change {
                variable: (self.variable)(*variable),
                path: path.iter().map(access).collect(),
                how: *how,
                args: args.iter().map(|arg| self.expr(arg)).collect(),
                bounds: bounds.clone(),
                span: *span,
            },
        };
        body.iter().map(statement).collect()
    }
}

impl Stage {
    /// Without arguments, conditions or an update.
    pub(super) fn plain(trigger: Trigger, span: Span) -> Stage {
        Stage {
            trigger,
            patterns: Vec::new(),
            args: Vec::new(),
            choices: Vec::new(),
            each: None,
            when: None,
            branches: Vec::new(),
            otherwise: None,
            guard: None,
            deadline: None,
            body: Vec::new(),
            binds: 0,
            live: 0,
            is_plain_rest: false,
            span,
        }
    }
}

impl Section {
    /// Moves its own variables, which are numbered from `first`, so that they begin at `to`.
    pub(super) fn move_variables(&mut self, first: usize, to: usize) {
        let moved = |index: usize| if index < first { index } else { index - first + to };
        let renaming = Renaming::of_variables(&moved);
        self.variables.iter_mut().for_each(|variable| variable.initial = renaming.expr(&variable.initial));
        for stage in self.rules.iter_mut().flat_map(|rule| &mut rule.stages) {
            let args = stage
                .args
                .iter_mut()
                .filter_map(|arg| if let Argument::Equal(expr) = arg { Some(expr) } else { None });
            let sources = stage.each.iter_mut().map(|each| &mut each.source);
            args.chain(sources)
                .chain(stage.choices.iter_mut().map(|(_, source)| source))
                .chain(&mut stage.guard)
                .chain(&mut stage.when)
                .chain(&mut stage.deadline)
                .for_each(|expr| *expr = renaming.expr(expr));
            stage.body = renaming.statements(&stage.body);
        }
    }
}
