//! The statements of an update.

use sparring_model::types::Type;

use super::Checker;
use super::rules::Role;
use crate::lang::ast::{self, ExprKind};
use crate::lang::builtins::{Builtin, Mutator};
use crate::lang::ir::{Access, Expr, Op, Statement};
use crate::lang::source::Span;

impl Checker<'_> {
    /// A `let` stays in scope after these statements, for the `then`s that follow.
    pub(super) fn statements(&mut self, body: &[ast::Statement], role: Role) -> Vec<Statement> {
        body.iter().filter_map(|statement| self.statement(statement, role)).collect()
    }

    fn statement(&mut self, statement: &ast::Statement, role: Role) -> Option<Statement> {
        match statement {
            ast::Statement::Let(name, ty, value) => {
                let ty = ty.as_ref().map(|ty| self.ty(ty));
                let (value, found) = self.annotated(value, ty.as_ref());
                Some(Statement::Let(self.declare(name, found), value, ty))
            }
            ast::Statement::If(condition, yes, no) => {
                let condition = self.typed(condition, &Type::Bool);
                let [yes, no] =
                    [yes, no].map(|branch| self.scoped(|checker| checker.statements(branch, role)));
                Some(Statement::If(condition, yes, no))
            }
            ast::Statement::For(name, source, body) => self.scoped(|checker| {
                let (source, item) = checker.source(source);
                let slot = checker.declare(name, item);
                Some(Statement::For(slot, source, checker.statements(body, role)))
            }),
            ast::Statement::Match(own) => {
                Some(self.match_statement(own, |checker, body| checker.statements(body, role)))
            }
            ast::Statement::Assign(place, operator, value) => {
                let span = place.span.to(value.span);
                let (place, ty) = self.expr(place, None);
                let value = self.typed(value, &ty);
                if let Some(operator) = operator {
                    self.arithmetic(*operator, &ty, span);
                }
                self.change(place, operator.map_or(Mutator::Assign, Mutator::Update), vec![value], span, role)
            }
            ast::Statement::Call(call) => {
                let ExprKind::Call(name, args) = &call.kind else { return None };
                let (Some(how), Some((receiver, args))) = (Mutator::named(&name.text), args.split_first())
                else {
                    if Builtin::named(&name.text).is_some() || self.globals.contains_key(name.text.as_str()) {
                        self.explain(call.span, "this call changes nothing", |error| {
                            error.help("assign its result to a variable")
                        });
                    } else {
                        let help =
                            format!("the methods that change a variable are: {}", Mutator::NAMES.join(", "));
                        self.explain(name.span, format!("unknown method `{}`", name.text), |error| {
                            error.suggest(&name.text, Mutator::NAMES.iter().copied()).help(help)
                        });
                    }
                    return None;
                };
                let (place, ty) = self.expr(receiver, None);
                let Some(types) = how.signature(&ty, args.len()) else {
                    self.error(name.span, format!("`{ty}` has no method `{}`", name.text));
                    return None;
                };
                let args = self.arguments(name, args, &types)?;
                self.change(place, how, args, call.span, role)
            }
        }
    }

    /// Turns `place`, which was checked as an expression, into a variable and a path into it.
    fn change(
        &mut self,
        mut place: Expr,
        how: Mutator,
        args: Vec<Expr>,
        span: Span,
        role: Role,
    ) -> Option<Statement> {
        let mut path = Vec::new();
        let variable = loop {
            match place.op {
                Op::Variable(index) if role == Role::Purpose && index < self.program.main.variables.len() => {
                    self.error(
                        place.span,
                        "a purpose only watches, so it cannot change the model's variables",
                    );
                    return None;
                }
                Op::Variable(index) => break index,
                Op::Field(index, _) => path.push(Access::Field(index)),
                Op::Index => path.push(Access::Index(place.args.pop()?)),
                Op::Broken => return None,
                _ => {
                    self.explain(place.span, "only a variable can be changed", |error| {
                        error.help("declare one with `var`")
                    });
                    return None;
                }
            }
            place = place.args.pop()?;
        };
        path.reverse();
        let bounds = Some(self.scope.variables[variable].1.clone()).filter(Type::has_bounds);
        Some(Statement::Change { variable, path, how, args, bounds, span })
    }
}
