//! The symbolic twin of the evaluator. Both branches of a condition are run, and their results merged.
//!
//! What it cannot express becomes opaque, which only adds solutions. An error in the model becomes a constraint
//! that rules out the values which would cause it.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};
use sparring_model::chooser::Random;
use sparring_model::solve::Answer;
use sparring_model::solve::terms::{Assignment, FALSE, Function, Sort, TRUE, Term, Terms};
use sparring_model::value::Value;

use super::procedures::Exit;
use super::{Alternative, Entry, Sym};
use crate::lang::builtins::{self, Builtin, Mutator};
use crate::lang::eval::{Env, UNSET};
use crate::lang::ir::{Access, Binary, Expr, Op, Program, Slot, Statement};

/// The operations of one transition, and the calls in progress: in all, and under a condition that is not known.
pub const FUEL: usize = 200_000;
const MAX_CALLS: usize = 100;
const MAX_OPEN_CALLS: usize = 12;

pub struct Executor<'p> {
    pub program: &'p Program,
    pub terms: Terms,
    pub parameters: Vec<Sym>,
    pub variables: Vec<Sym>,
    pub locals: Vec<Sym>,
    /// When the code that is being run is reached.
    pub path: Term,
    pub constraints: Vec<Term>,
    /// False once some solutions may have been left out, so that "none" proves nothing.
    pub is_exact: bool,
    pub fuel: usize,
    pub calls: usize,
    /// The ways in which the procedure in progress has returned so far.
    pub exits: Vec<Exit>,
    functions: IndexSet<(String, Vec<Sym>), FxBuildHasher>,
    pub stand_ins: FxHashMap<(Sym, Sort), Term>,
}

impl<'p> Executor<'p> {
    pub fn new(program: &'p Program, parameters: Vec<Sym>) -> Executor<'p> {
        let (terms, variables, locals, constraints, functions, stand_ins) = Default::default();
        Executor {
            program,
            terms,
            parameters,
            variables,
            locals,
            path: TRUE,
            constraints,
            is_exact: true,
            fuel: FUEL,
            calls: 0,
            exits: Vec::new(),
            functions,
            stand_ins,
        }
    }

    /// With any values for the parameters that `fixed` leaves open, within their constraints.
    pub fn open(program: &'p Program, fixed: &[Option<Value>], items: Option<usize>) -> Executor<'p> {
        let mut executor = Executor::new(program, Vec::new());
        for (index, parameter) in program.parameters.iter().enumerate() {
            let value = fixed
                .get(index)
                .cloned()
                .flatten()
                .map_or_else(|| executor.fresh(&parameter.ty, items), Sym::Known);
            executor.bind(0, value.clone());
            executor.parameters.push(value);
            executor.assume(parameter.constraint.as_ref());
        }
        executor
    }

    pub fn solve(&mut self, random: &mut Random) -> Answer<Assignment> {
        self.program.solver.solve(&mut self.terms, &self.constraints, random)
    }

    pub fn bind(&mut self, slot: Slot, value: Sym) {
        self.locals.resize(self.locals.len().max(slot + 1), Sym::Known(UNSET));
        self.locals[slot] = value;
    }

    pub fn afford(&mut self, work: usize) -> bool {
        self.fuel.checked_sub(work).map(|left| self.fuel = left).is_some()
    }

    pub fn opaque(&mut self) -> Sym {
        self.function(&self.functions.len().to_string(), &[])
    }

    /// The result of an operation of which only this is known: equal operands give equal results.
    pub fn function(&mut self, name: &str, operands: &[Sym]) -> Sym {
        Sym::Opaque(self.functions.insert_full((name.to_owned(), operands.to_vec())).0 as u32)
    }

    /// `condition` must hold wherever this code is reached.
    pub fn require(&mut self, condition: Term) {
        let constraint = self.terms.implies(self.path, condition);
        self.constraints.extend((constraint != TRUE).then_some(constraint));
    }

    pub fn fault(&mut self) -> Sym {
        self.require(FALSE);
        self.opaque()
    }

    pub fn assume(&mut self, guard: Option<&Expr>) {
        for conjunct in guard.iter().flat_map(|guard| guard.conjuncts()) {
            let holds = self.condition(conjunct);
            self.require(holds);
            if holds == FALSE {
                break;
            }
        }
    }

    pub fn condition(&mut self, expr: &Expr) -> Term {
        let value = self.eval(expr);
        self.term(&value, Sort::Bool)
    }

    /// Runs `run` as if `condition` held. `None` if it never does.
    pub fn under<T>(&mut self, condition: Term, run: impl FnOnce(&mut Self) -> T) -> Option<T> {
        let outer = self.path;
        self.path = self.terms.and(outer, condition);
        let result = (self.path != FALSE).then(|| run(self));
        self.path = outer;
        result
    }

    /// Like [`Executor::under`], and what `run` does to the variables only counts if `condition` holds.
    pub fn update_under<T>(&mut self, condition: Term, run: impl FnOnce(&mut Self) -> T) -> Option<T> {
        let before = self.variables.clone();
        let result = self.under(condition, run);
        self.variables = self
            .variables
            .clone()
            .iter()
            .zip(&before)
            .map(|(new, old)| self.choose(condition, new, old))
            .collect();
        result
    }

    pub fn eval(&mut self, expr: &Expr) -> Sym {
        let args = &expr.args;
        if !self.afford(1) {
            self.forget_calls(expr);
            return self.opaque();
        }
        match &expr.op {
            Op::Const(value) => Sym::Known(value.clone()),
            Op::Local(slot) => self.locals.get(*slot).cloned().unwrap_or(Sym::Known(UNSET)),
            Op::Variable(index) => self.variables[*index].clone(),
            Op::Parameter(index) => self.parameters.get(*index).cloned().unwrap_or_else(|| self.fault()),
            Op::Not => {
                let inner = self.condition(&args[0]);
                let negated = self.terms.not(inner);
                self.scalar(negated)
            }
            Op::Binary(operator @ (Binary::And | Binary::Or)) => {
                let left = self.condition(&args[0]);
                let needs_right = if *operator == Binary::And { left } else { self.terms.not(left) };
                let right = self.under(needs_right, |this| this.condition(&args[1])).unwrap_or(left);
                let both = if *operator == Binary::And {
                    self.terms.and(left, right)
                } else {
                    self.terms.or(left, right)
                };
                self.scalar(both)
            }
            Op::If => {
                let condition = self.condition(&args[0]);
                let otherwise = self.terms.not(condition);
                match (
                    self.under(condition, |this| this.eval(&args[1])),
                    self.under(otherwise, |this| this.eval(&args[2])),
                ) {
                    (Some(yes), Some(no)) => self.choose(condition, &yes, &no),
                    (yes, no) => yes.or(no).unwrap_or_else(|| self.opaque()),
                }
            }
            Op::Let(slot) => {
                let value = self.eval(&args[0]);
                self.bind(*slot, value);
                self.eval(&args[1])
            }
            Op::Builtin(Builtin::Or) => self.or(&args[0], &args[1]),
            Op::Call(index) => self.call(*index, args),
            Op::Perform(index) => self.perform(*index, args),
            Op::Collect(kind) => {
                let mut entries = Vec::new();
                match self.generate(&args[0], TRUE, &mut entries) {
                    Some(()) => self.collection(*kind, entries),
                    None if self.forget_calls(expr) => self.opaque(),
                    None => {
                        let read = self
                            .locals
                            .iter()
                            .enumerate()
                            .filter(|(slot, _)| expr.reads & 1 << slot != 0)
                            .map(|(_, value)| value);
                        let mut operands: Vec<Sym> = read.cloned().collect();
                        expr.walk(&mut |part| {
                            operands.extend(if let Op::Variable(index) = part.op {
                                Some(self.variables[index].clone())
                            } else {
                                None
                            })
                        });
                        self.function(&format!("{expr:?}"), &operands)
                    }
                }
            }
            _ => {
                let operands: Vec<Sym> = args.iter().map(|arg| self.eval(arg)).collect();
                let known = operands
                    .iter()
                    .map(|operand| if let Sym::Known(value) = operand { Some(value.clone()) } else { None });
                match (known.collect::<Option<_>>(), &expr.op) {
                    (_, Op::Binary(operator)) => self.binary(*operator, &operands[0], &operands[1]),
                    (Some(values), _) => Env::new(self.program, &[], &[])
                        .apply(expr, values)
                        .map_or_else(|_| self.fault(), Sym::Known),
                    (None, op) => self
                        .strict(op, &operands)
                        .unwrap_or_else(|| self.function(&format!("{op:?}"), &operands)),
                }
            }
        }
    }

    pub fn may_call(&self) -> bool {
        self.calls < if self.path == TRUE { MAX_CALLS } else { MAX_OPEN_CALLS }
    }

    fn call(&mut self, index: usize, args: &[Expr]) -> Sym {
        let function = &self.program.functions[index];
        let operands: Vec<Sym> = args.iter().map(|arg| self.eval(arg)).collect();
        let Some(body) = function.body.as_ref().filter(|_| self.may_call()) else {
            return self.function(&function.name, &operands);
        };
        for (ty, operand) in function.params.iter().zip(&operands) {
            let inside = self.inside(ty, operand);
            self.require(inside);
        }
        let caller = std::mem::replace(&mut self.locals, operands);
        self.calls += 1;
        let result = self.eval(body);
        (self.calls, self.locals) = (self.calls - 1, caller);
        let inside = self.inside(&function.result, &result);
        self.require(inside);
        result
    }

    fn generate(&mut self, clause: &Expr, when: Term, out: &mut Vec<Entry>) -> Option<()> {
        let mut inner = |this: &mut Self, condition: Term| {
            let when = this.terms.and(when, condition);
            this.under(condition, |this| this.generate(&clause.args[1], when, out)).unwrap_or(Some(()))
        };
        match clause.op {
            Op::For(slot) => self.items(&clause.args[0])?.into_iter().try_for_each(|entry| {
                self.bind(slot, entry.key);
                inner(self, entry.when)
            }),
            Op::Filter => {
                let condition = self.condition(&clause.args[0]);
                inner(self, condition)
            }
            _ => {
                let (key, value) =
                    (self.eval(&clause.args[0]), clause.args.get(1).map(|value| self.eval(value)));
                out.push(Entry { when, key, value });
                Some(())
            }
        }
    }

    pub fn apply(&mut self, function: Function, operands: &[&Sym], sort: Sort) -> Sym {
        let operands: Vec<Term> = operands.iter().map(|operand| self.term(operand, sort)).collect();
        let result = self.terms.apply(function, &operands);
        self.scalar(result)
    }

    pub fn binary(&mut self, operator: Binary, left: &Sym, right: &Sym) -> Sym {
        if let (Sym::Known(left), Sym::Known(right)) = (left, right) {
            return builtins::binary(operator, left, right).map_or_else(|_| self.fault(), Sym::Known);
        }
        let is_equality = matches!(operator, Binary::Eq | Binary::Ne | Binary::In);
        let (left, right) = if is_equality { (left, right) } else { (left.inner(), right.inner()) };
        let (sort, is_float) = (self.sort(left).or(self.sort(right)), left.is_float() || right.is_float());
        let opaque =
            |this: &mut Self| this.function(&format!("{operator:?}"), &[left.clone(), right.clone()]);
        let result = match (operator, sort) {
            (Binary::Eq, _) => self.equal(left, right),
            (Binary::Lt | Binary::Le, _) if is_float => {
                return self.floats_in_order(left, right, operator == Binary::Lt);
            }
            (Binary::Gt | Binary::Ge, _) if is_float => {
                return self.floats_in_order(right, left, operator == Binary::Gt);
            }
            // One may be NaN, for which the opposite comparison is false too.
            (Binary::Lt | Binary::Gt, None) if self.program.has_floats => return opaque(self),
            _ if operator.is_bitwise() => {
                return self.bitwise(operator, left, right).unwrap_or_else(|| opaque(self));
            }
            (Binary::Ne | Binary::Lt | Binary::Gt, _) => {
                let opposite = [(Binary::Lt, Binary::Ge), (Binary::Gt, Binary::Le)]
                    .into_iter()
                    .find(|(own, _)| *own == operator);
                let opposite = self.binary(opposite.map_or(Binary::Eq, |(_, other)| other), left, right);
                return self.apply(Function::Not, &[&opposite], Sort::Bool);
            }
            (Binary::Ge, _) => return self.binary(Binary::Le, right, left),
            (Binary::In, _) => {
                let operands = [right.clone(), left.clone()];
                return self
                    .builtin(Builtin::Contains, &operands)
                    .unwrap_or_else(|| self.function("Builtin(Contains)", &operands));
            }
            (Binary::Le, Some(sort)) => return self.apply(Function::AtMost, &[left, right], sort),
            (Binary::Add, Some(Sort::Str)) => return self.apply(Function::Concat, &[left, right], Sort::Str),
            (Binary::Add, Some(sort)) => return self.apply(Function::Add, &[left, right], sort),
            (Binary::Mul, Some(sort)) => return self.apply(Function::Mul, &[left, right], sort),
            (_, Some(sort)) => {
                let ([a, b], zero) = ([left, right].map(|side| self.term(side, sort)), self.terms.int(0));
                if operator == Binary::Sub {
                    self.terms.sub(a, b)
                } else {
                    let is_zero = self.terms.apply(Function::Equal, &[b, zero]);
                    let divides = self.terms.not(is_zero);
                    self.require(divides);
                    let quotient = self.terms.apply(Function::Div, &[a, b]);
                    let product = self.terms.apply(Function::Mul, &[quotient, b]);
                    if operator == Binary::Div { quotient } else { self.terms.sub(a, product) }
                }
            }
            (_, None) => return self.combine(operator, left, right).unwrap_or_else(|| opaque(self)),
        };
        self.scalar(result)
    }

    fn strict(&mut self, op: &Op, operands: &[Sym]) -> Option<Sym> {
        Some(match (op, operands) {
            (Op::Between, [n, low, high]) => {
                let [above, below] =
                    [(low, n), (n, high)].map(|(a, b)| self.apply(Function::AtMost, &[a, b], Sort::Int));
                self.apply(Function::And, &[&above, &below], Sort::Bool)
            }
            (Op::Literal(kind), _) => {
                let parts = operands.chunks(1 + usize::from(*kind == crate::lang::ir::Collection::Map));
                self.collection(
                    *kind,
                    parts
                        .map(|part| Entry { when: TRUE, key: part[0].clone(), value: part.get(1).cloned() })
                        .collect(),
                )
            }
            (Op::Record(_), _) => Sym::Record(operands.into()),
            (Op::Field(index, _), [record]) => match record.inner().opened() {
                Sym::Record(fields) => fields[*index].clone(),
                _ => return None,
            },
            (Op::Variant(choice), _) => Sym::Cases(
                [Alternative { when: TRUE, index: choice.index, values: operands.to_vec() }].into(),
            ),
            (Op::Is(choice), [value]) => {
                let holds = self.is_variant(choice, value);
                self.scalar(holds)
            }
            (Op::Part(choice, at), [value]) => self.part(choice, *at, value)?,
            (Op::Index, [collection, key]) => self.lookup(collection, key, None)?,
            (Op::Builtin(builtin), _) => self.builtin(*builtin, operands)?,
            (Op::Matches(pattern), [text]) => {
                let matches = self.terms.matches(pattern);
                self.apply(matches, &[text], Sort::Str)
            }
            _ => return None,
        })
    }

    pub fn run(&mut self, body: &[Statement]) {
        let outer = self.path;
        for statement in body {
            self.path = self.unless_returned(outer);
            match statement {
                _ if self.path == FALSE => break,
                Statement::Do(call) => drop(self.eval(call)),
                Statement::Return(value) => {
                    let value = value.as_ref().map_or(Sym::Known(UNSET), |value| self.eval(value));
                    self.exit(self.path, value);
                }
                Statement::ChangeLocal { slot, ty, path, how, args, .. } => {
                    let args: Vec<Sym> = args.iter().map(|arg| self.eval(arg)).collect();
                    let old = self.locals[*slot].clone();
                    let changed = self.change(&old, path, *how, &args).unwrap_or_else(|| self.opaque());
                    let inside = self.inside(ty, &changed);
                    self.require(inside);
                    self.locals[*slot] = self.choose(self.path, &changed, &old);
                }
                Statement::Let(slot, value, _) => {
                    let value = self.eval(value);
                    self.bind(*slot, value);
                }
                Statement::If(condition, yes, no) => {
                    let (condition, before) = (self.condition(condition), self.variables.clone());
                    self.under(condition, |this| this.run(yes));
                    let (after_yes, otherwise) =
                        (std::mem::replace(&mut self.variables, before), self.terms.not(condition));
                    self.under(otherwise, |this| this.run(no));
                    self.variables = after_yes
                        .iter()
                        .zip(self.variables.clone())
                        .map(|(yes, no)| self.choose(condition, yes, &no))
                        .collect();
                }
                Statement::For(slot, source, body) => match self.items(source) {
                    Some(entries) => entries.into_iter().for_each(|entry| {
                        self.bind(*slot, entry.key);
                        self.update_under(entry.when, |this| this.run(body));
                    }),
                    None => self.forget(body),
                },
                Statement::Change { variable, path, how, args, bounds, .. } => {
                    let args: Vec<Sym> = args.iter().map(|arg| self.eval(arg)).collect();
                    let changed = self
                        .change(&self.variables[*variable].clone(), path, *how, &args)
                        .unwrap_or_else(|| self.opaque());
                    let inside = bounds.as_ref().map_or(TRUE, |ty| self.inside(ty, &changed));
                    self.require(inside);
                    self.variables[*variable] = changed;
                }
            }
        }
        self.path = outer;
    }

    fn change(&mut self, target: &Sym, path: &[Access], how: Mutator, args: &[Sym]) -> Option<Sym> {
        match path.split_first() {
            None => self.mutate(target, how, args),
            Some((Access::Field(index), rest)) => {
                let Sym::Record(fields) = target.opened() else { return None };
                let mut fields = fields.to_vec();
                fields[*index] = self.change(&fields[*index].clone(), rest, how, args)?;
                Some(Sym::Record(fields.into()))
            }
            Some((Access::Index(key), rest)) => {
                let key = self.eval(key);
                let adds = rest.is_empty() && how == Mutator::Assign;
                let new = if adds {
                    args[0].clone()
                } else {
                    self.lookup(target, &key, None).and_then(|old| self.change(&old, rest, how, args))?
                };
                self.store(target, &key, &new)
            }
        }
    }
}
