//! The statements of an update or a procedure.

use sparring_model::types::Type;

use super::Checker;
use super::procedures::Calls;
use super::rules::Role;
use crate::lang::ast::{self, ExprKind, Name};
use crate::lang::builtins::{Builtin, Mutator};
use crate::lang::ir::{Access, Expr, Op, Statement};
use crate::lang::library::Library;
use crate::lang::source::Span;

impl Checker<'_> {
    /// A `let` stays in scope after these statements, for the `then`s that follow.
    pub(super) fn statements(&mut self, body: &[ast::Statement], role: Role) -> Vec<Statement> {
        let ends_procedure = self.scope.is_last;
        let checked = body.iter().enumerate().filter_map(|(at, statement)| {
            let is_loop = matches!(statement, ast::Statement::For(..));
            self.scope.is_last = ends_procedure && at + 1 == body.len() && !is_loop;
            self.statement(statement, role)
        });
        let checked = checked.collect();
        self.scope.is_last = ends_procedure;
        checked
    }

    /// What a statement changes. Finding it must change nothing else.
    fn place(&mut self, place: &ast::Expr) -> (Expr, Type) {
        let checked = self.expr(place, None);
        let mut call = None;
        checked.0.walk(&mut |part| call = call.or(matches!(part.op, Op::Perform(_)).then_some(part.span)));
        if let Some(span) = call.filter(|_| self.scope.calls == Calls::Any) {
            self.explain(span, "a procedure cannot be called in what is being changed", |error| {
                error.help("give its value a name with `let` first")
            });
        }
        checked
    }

    fn returned(&mut self, value: Option<&ast::Expr>, span: Span) -> Statement {
        match (value, self.scope.result.clone()) {
            (Some(value), Some(ty)) => return Statement::Return(Some(self.typed(value, &ty))),
            (None, Some(ty)) => self.error(span, format!("this procedure must return a value of `{ty}`")),
            (Some(value), None) => self.explain(value.span, "this procedure gives no value", |error| {
                error.help("declare its result with `-> TYPE`")
            }),
            (None, None) => {}
        }
        Statement::Return(None)
    }

    fn statement(&mut self, statement: &ast::Statement, role: Role) -> Option<Statement> {
        match statement {
            ast::Statement::Let(name, ty, value) => {
                let ty = ty.as_ref().map(|ty| self.ty(ty));
                let (value, found) = self.annotated(value, ty.as_ref());
                Some(Statement::Let(self.declare(name, found), value, ty))
            }
            ast::Statement::Var(name, ty, value) => {
                let ty = ty.as_ref().map(|ty| self.ty(ty));
                let (value, ty) = self.annotated(value, ty.as_ref());
                self.require_type(name, &ty);
                let slot = self.declare(name, ty.clone());
                self.scope.changeable |= 1 << slot;
                Some(Statement::Let(slot, value, Some(ty)))
            }
            ast::Statement::Return(value, span) => Some(self.returned(value.as_ref(), *span)),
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
                let (place, ty) = self.place(place);
                let value = match operator {
                    Some(operator) if super::time::is_temporal(&ty) => {
                        self.temporal_update(&ty, *operator, value, span)
                    }
                    _ => {
                        let value = self.typed(value, &ty);
                        operator.iter().for_each(|operator| self.arithmetic(*operator, &ty, span));
                        value
                    }
                };
                self.change(place, operator.map_or(Mutator::Assign, Mutator::Update), vec![value], span, role)
            }
            ast::Statement::Call(call) => {
                let (name, args) = match &call.kind {
                    ExprKind::Call(name, args) if !self.scope.is_last || self.has_no_value(name, args) => {
                        (name, args)
                    }
                    _ if self.scope.is_last => return Some(self.returned(Some(call), call.span)),
                    _ => {
                        self.explain(call.span, "this value is not used", |error| {
                            error.help(
                                "a procedure with `-> TYPE` gives its last value, or that of a `return`",
                            )
                        });
                        return None;
                    }
                };
                if self.is_procedure(name, args) {
                    return self.perform(name, args, call.span).map(|(call, _)| Statement::Do(call));
                }
                let (Some(how), Some((receiver, args))) = (Mutator::named(&name.text), args.split_first())
                else {
                    if Builtin::named(&name.text).is_some()
                        || Library::named(&name.text).is_some()
                        || self.globals.contains_key(name.text.as_str())
                    {
                        self.explain(call.span, "this call changes nothing", |error| {
                            error.help("assign its result to a variable")
                        });
                    } else {
                        let help =
                            format!("the methods that change a variable are: {}", Mutator::NAMES.join(", "));
                        let procedures = Vec::from_iter(self.procedures.keys().copied());
                        let is_method = args.first().is_some_and(|first| first.span.start < name.span.start);
                        let what = if is_method { "method" } else { "procedure" };
                        self.explain(name.span, format!("unknown {what} `{}`", name.text), |error| {
                            error
                                .suggest(&name.text, Mutator::NAMES.iter().chain(&procedures).copied())
                                .help(help)
                        });
                    }
                    return None;
                };
                let (place, ty) = self.place(receiver);
                let Some(types) = how.signature(&ty, args.len()) else {
                    self.error(name.span, format!("`{ty}` has no method `{}`", name.text));
                    return None;
                };
                if how == Mutator::Remove && matches!(ty, Type::List(_)) && ty.holds_times() {
                    self.inexact(name.span, "a search for a time");
                }
                let args = self.arguments(name, args, &types)?;
                self.change(place, how, args, call.span, role)
            }
        }
    }

    fn has_no_value(&self, name: &Name, args: &[ast::Expr]) -> bool {
        match self.procedures.get_index_of(name.text.as_str()).filter(|_| self.is_procedure(name, args)) {
            Some(index) => self.program.procedures[index].result.is_none(),
            None => Mutator::named(&name.text).is_some() && !self.globals.contains_key(name.text.as_str()),
        }
    }

    /// Reports a variable whose first value does not show its type, unless there have been errors.
    pub(super) fn require_type(&mut self, name: &Name, ty: &Type) {
        if self.errors.is_empty() && ty.any(&mut |part| *part == Type::Unknown) {
            let help = format!("write `var {}: TYPE = …`", name.text);
            self.explain(name.span, "the type of this variable is not clear", |error| error.help(help));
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
                Op::Local(slot) if self.scope.changeable & 1 << slot != 0 => {
                    path.reverse();
                    let ty = self.scope.slots[slot].1.clone();
                    return Some(Statement::ChangeLocal { slot, ty, path, how, args, span });
                }
                Op::Field(index, _) => path.push(Access::Field(index)),
                Op::Index => path.push(Access::Index(place.args.pop()?)),
                Op::Broken => return None,
                _ => {
                    self.explain(place.span, "only a variable can be changed", |error| {
                        error.help("declare one with `var`, at the top or in this update")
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
