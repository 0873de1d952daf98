//! Times and durations. The judge knows a time only by bounds on its distance from others, so a model may do with
//! one just what keeps it so: add a duration, store it, and compare it.

use sparring_model::types::{Temporal, Type};
use sparring_model::value::Value;

use super::Checker;
use super::expr::{Typed, broken};
use crate::lang::ast::{self, Name};
use crate::lang::builtins::Builtin;
use crate::lang::ir::{Binary, Expr, Op, Trigger, Variable};
use crate::lang::library;
use crate::lang::source::Span;
use crate::lang::time::{HIDDEN, NOW, SENT};

const EXACT: &str = "the tester never learns a time exactly. It can be stored, moved by a duration, and compared \
                     with another time; a difference of times can be compared with a duration";

fn temporal(ty: &Type) -> Option<Temporal> {
    if let Type::Temporal(own) = ty { Some(*own) } else { None }
}

pub(super) fn is_temporal(ty: &Type) -> bool {
    temporal(ty.required()).is_some()
}

impl Checker<'_> {
    /// They come before the model's own. A model is first checked without them, and again if it turns out to need them.
    pub(super) fn hidden_variables(&mut self) -> Vec<Variable> {
        let variable = |(index, name): (usize, &&str)| {
            let (ty, value) = if index <= SENT {
                (Type::TIME, Value::Int(0))
            } else {
                (Type::Bool.optional(), Value::Null)
            };
            Variable {
                name: name.to_string(),
                ty,
                initial: Expr::constant(value, Span::default()),
                is_control: true,
            }
        };
        let variables = Vec::from_iter(HIDDEN.iter().enumerate().filter(|_| self.has_clock).map(variable));
        self.scope.variables.extend(variables.iter().map(|own| (own.name.clone(), own.ty.clone())));
        variables
    }

    fn want_clock(&mut self, span: Span) {
        self.wants_clock = true;
        if self.is_composed {
            self.error(span, "a model with processes cannot have time");
        }
    }

    /// `now` or `sent`, where the model gives that name no other meaning.
    pub(super) fn moment(&mut self, name: &Name) -> Typed {
        let index = if name.text == "now" { NOW } else { SENT };
        self.want_clock(name.span);
        if index == SENT && !self.scope.reads_input {
            self.explain(name.span, "only a transition that reads an input has a `sent`", |error| {
                error.help("store it in a variable, or pass it to the procedure")
            });
        } else if self.scope.variables.first().is_none_or(|(first, _)| first != HIDDEN[0]) {
            self.explain(name.span, format!("`{}` cannot be used here", name.text), |error| {
                error.help("constants, functions and frames have no clock; pass the time as an argument")
            });
        } else {
            return (Expr::new(Op::Variable(index), Vec::new(), name.span), Type::TIME);
        }
        broken(name.span)
    }

    pub(super) fn deadline(&mut self, time: &ast::Expr, trigger: &Trigger) -> Expr {
        self.want_clock(time.span);
        if !matches!(trigger, Trigger::Tau | Trigger::Action(sparring_model::Direction::Output, _)) {
            self.explain(time.span, "only an output or an internal step can have a deadline", |error| {
                error.help("put it on the reply, as in `ask? then answer! by sent + 100ms`")
            });
        }
        let (checked, ty) = self.expr(time, Some(&Type::TIME));
        if ty == Type::DURATION {
            self.explain(time.span, "a deadline is a time, but this is a duration", |error| {
                error.help("say from when it counts, as in `by sent + 100ms`")
            });
        } else if !Type::TIME.accepts(&ty) {
            self.mismatch(&Type::TIME, &ty, time.span);
        }
        checked
    }

    pub(super) fn inexact(&mut self, span: Span, what: impl std::fmt::Display) {
        self.explain(span, format!("{what} cannot be judged exactly"), |error| error.help(EXACT));
    }

    /// An operator with a time or a duration on either side.
    pub(super) fn temporal_binary(
        &mut self,
        operator: Binary,
        [left, right]: [Typed; 2],
        span: Span,
    ) -> Typed {
        use {Binary::*, Temporal::*};
        let is_equality = matches!(operator, Eq | Ne);
        // Zero is the same in every unit.
        let kind = |(expr, ty): &Typed| match (&expr.op, if is_equality { ty.required() } else { ty }) {
            (Op::Const(Value::Int(0)), Type::Int(..)) if operator.is_comparison() => Some(Duration),
            (_, ty) => temporal(ty),
        };
        let is_int = |ty: &Type| matches!(ty, Type::Int(..));
        let ty = match (operator, kind(&left), kind(&right)) {
            _ if left.1 == Type::Unknown || right.1 == Type::Unknown => Type::Unknown,
            (Eq | Ne, ..) if [&left, &right].iter().any(|own| matches!(own.0.op, Op::Const(Value::Null))) => {
                Type::Bool
            }
            (_, Some(Duration), Some(Duration)) if operator.is_comparison() => Type::Bool,
            (_, Some(Time), Some(Time))
            | (_, Some(Difference), Some(Duration))
            | (_, Some(Duration), Some(Difference))
                if operator.is_comparison() =>
            {
                self.program.time_comparisons.push(span);
                Type::Bool
            }
            (Add | Sub, Some(own), Some(Duration)) | (Add, Some(Duration), Some(own)) => Type::Temporal(own),
            (Sub, Some(Time), Some(Time)) | (Sub, Some(Duration), Some(Difference)) => Type::DIFFERENCE,
            (Div, Some(Duration), Some(Duration)) => Type::INT,
            (Rem, Some(Duration), Some(Duration)) => Type::DURATION,
            (Mul | Div, Some(Duration), None) if is_int(&right.1) => Type::DURATION,
            (Mul, None, Some(Duration)) if is_int(&left.1) => Type::DURATION,
            _ => {
                let (what, both) =
                    (format!("this operation on `{}` and `{}`", left.1, right.1), [&left.1, &right.1]);
                match both.into_iter().find(|own| matches!(own, Type::Optional(_))) {
                    Some(optional) => self.refuse(span, format!("{what} is not defined"), optional),
                    None if both.into_iter().any(is_int) && !matches!(operator, Mul | Div | Rem) => {
                        let help = "give the number a unit, as in `100ms` or `n * 1ms`";
                        self.explain(span, format!("{what} is not defined"), |error| error.help(help));
                    }
                    None if both.into_iter().any(Type::holds_times) => self.inexact(span, what),
                    None => self.error(span, format!("{what} is not defined")),
                }
                return broken(span);
            }
        };
        (Expr::new(Op::Binary(operator), vec![left.0, right.0], span), ty)
    }

    /// The right side of `place += value` and the like.
    pub(super) fn temporal_update(
        &mut self,
        ty: &Type,
        operator: Binary,
        value: &ast::Expr,
        span: Span,
    ) -> Expr {
        let value = self.expr(value, None);
        let (_, result) = self.temporal_binary(operator, [(broken(span).0, ty.clone()), value.clone()], span);
        if !ty.accepts(&result) {
            self.mismatch(ty, &result, span);
        }
        value.0
    }

    /// `min` and `max` of two times or durations, and `abs` of a duration. `None` for any other call.
    pub(super) fn temporal_call(
        &mut self,
        builtin: Builtin,
        first: &Typed,
        rest: &[ast::Expr],
        span: Span,
    ) -> Option<Typed> {
        let (operator, second) = match (builtin, temporal(&first.1)?, rest) {
            (Builtin::Min, Temporal::Time | Temporal::Duration, [other]) => {
                (Binary::Le, self.typed(other, &first.1))
            }
            (Builtin::Max, Temporal::Time | Temporal::Duration, [other]) => {
                (Binary::Ge, self.typed(other, &first.1))
            }
            (Builtin::Abs, Temporal::Duration, []) => {
                return Some((Expr::new(Op::Builtin(builtin), vec![first.0.clone()], span), Type::DURATION));
            }
            _ => return None,
        };
        let slots = [0, 1]
            .map(|_| self.scoped(|own| own.declare(&Name { text: String::new(), span }, first.1.clone())));
        let [one, other] = slots.map(|slot| (Expr::new(Op::Local(slot), Vec::new(), span), first.1.clone()));
        let (test, _) = self.temporal_binary(operator, [one.clone(), other.clone()], span);
        let inner = Expr::new(
            Op::Let(slots[1]),
            vec![second, Expr::new(Op::If, vec![test, one.0, other.0], span)],
            span,
        );
        Some((Expr::new(Op::Let(slots[0]), vec![first.0.clone(), inner], span), first.1.clone()))
    }

    /// Refuses a function that would look at the times in `receiver`, or sort by times.
    pub(super) fn review_temporal_call(
        &mut self,
        builtin: Builtin,
        name: &Name,
        receiver: &Type,
        rest: &[ast::Expr],
    ) {
        use Builtin::*;
        let only_moves = match builtin {
            Contains => matches!(receiver, Type::Map(..)),
            Library(library::Library::SortedBy) => {
                let before = self.errors.len();
                let by_time = rest.iter().any(|keys| self.expr(keys, None).1.holds_times());
                self.errors.truncate(before);
                if by_time {
                    self.inexact(name.span, "sorting by times");
                }
                return;
            }
            Library(own) => matches!(own, library::Library::Flatten | library::Library::Repeat),
            own => matches!(
                own,
                Len | IsEmpty
                    | First
                    | Last
                    | Take
                    | Drop
                    | Keys
                    | Values
                    | Get
                    | Reversed
                    | ToList
                    | Or
                    | Unwrap
            ),
        };
        if !only_moves && receiver.holds_times() {
            self.inexact(name.span, format_args!("`{}` of `{receiver}`", name.text));
        }
    }

    /// Refuses a collection that would have to put times in order.
    pub(super) fn review_temporal_keys(&mut self, ty: &Type, span: Span) {
        if let Type::Set(key) | Type::Map(key, _) = ty
            && key.holds_times()
        {
            self.explain(span, format!("`{ty}` cannot be judged exactly"), |error| {
                error.help(
                    "a time can be an item of a list or a value in a map, but no key and no item of a set",
                )
            });
        }
    }

    /// Refuses a time or a duration as the parameter of an action.
    pub(super) fn review_temporal_parameter(&mut self, name: &Name, ty: &Type) {
        if ty.any(&mut |part| matches!(part, Type::Temporal(_))) {
            self.explain(name.span, format!("a value of `{ty}` cannot cross the wire"), |error| {
                error.help("send a number, and give it a unit where it is used, as in `ms * 1ms`")
            });
        }
    }
}
