//! Procedures and choices on terms, and what stands in for code that cannot be followed.

use sparring_model::solve::terms::{Sort, Term};
use sparring_model::types::Type;

use super::Sym;
use super::execute::Executor;
use crate::lang::eval::UNSET;
use crate::lang::ir::{Binary, Expr, Op, Stage, Statement};
use crate::lang::rewrite::node;

/// A `return`, with the variables as they are there.
pub struct Exit {
    when: Term,
    /// That this one or an earlier one is taken.
    by_now: Term,
    value: Sym,
    variables: Vec<Sym>,
}

impl Executor<'_> {
    /// What it does to the variables only counts where the call is reached.
    pub fn perform(&mut self, index: usize, args: &[Expr]) -> Sym {
        let procedure = &self.program.procedures[index];
        let operands: Vec<Sym> = args[..procedure.params.len()].iter().map(|arg| self.eval(arg)).collect();
        if !(self.may_call() && self.afford(self.variables.len())) {
            procedure.changes.iter().for_each(|variable| self.variables[*variable] = self.opaque());
            return self.opaque();
        }
        for (ty, operand) in procedure.params.iter().zip(&operands) {
            let inside = self.inside(ty, operand);
            self.require(inside);
        }
        let (before, caller) = (self.variables.clone(), std::mem::replace(&mut self.locals, operands));
        let outer_exits = std::mem::take(&mut self.exits);
        self.calls += 1;
        self.run(&procedure.body);
        (self.calls, self.locals) = (self.calls - 1, caller);
        let mut exits = std::mem::replace(&mut self.exits, outer_exits);

        let mut result = Sym::Known(UNSET);
        // One with a value never runs off its end.
        if let Some(last) = exits.pop_if(|_| procedure.result.is_some()) {
            (result, self.variables) = (last.value, last.variables);
        } else if procedure.result.is_some() {
            result = self.opaque();
        }
        for exit in exits.iter().rev() {
            result = self.choose(exit.when, &exit.value, &result);
            self.restore(&procedure.changes, exit.when, &exit.variables);
        }
        let is_skipped = self.terms.not(self.path);
        self.restore(&procedure.changes, is_skipped, &before);
        if let Some(ty) = &procedure.result {
            let inside = self.inside(ty, &result);
            self.require(inside);
        }
        result
    }

    /// Where `condition` holds, these variables get their values from `other`.
    fn restore(&mut self, variables: &[usize], condition: Term, other: &[Sym]) {
        for &index in variables {
            self.variables[index] = self.choose(condition, &other[index], &self.variables[index].clone());
        }
    }

    pub fn exit(&mut self, when: Term, value: Sym) {
        let by_now = self.exits.last().map_or(when, |last| self.terms.or(last.by_now, when));
        self.exits.push(Exit { when, by_now, value, variables: self.variables.clone() });
    }

    /// `path`, where the procedure in progress has not returned.
    pub fn unless_returned(&mut self, path: Term) -> Term {
        let Some(last) = self.exits.last() else { return path };
        let goes_on = self.terms.not(last.by_now);
        self.terms.and(path, goes_on)
    }

    /// Makes all that `body` may change opaque, and also whether it returns.
    pub fn forget(&mut self, body: &[Statement]) {
        let mut may_return = false;
        self.program.changed_in(body, &mut |variable| self.variables[variable] = self.opaque());
        Statement::walk(body, &mut |statement| match statement {
            Statement::ChangeLocal { slot, .. } => {
                let value = self.opaque();
                self.bind(*slot, value);
            }
            _ => may_return |= matches!(statement, Statement::Return(_)),
        });
        if may_return {
            let (returns, value) = (self.terms.unknown(Sort::Bool), self.opaque());
            let when = self.terms.and(self.path, returns);
            self.exit(when, value);
        }
    }

    /// Makes all that the procedures in `expr` may change opaque. False if that is nothing.
    pub fn forget_calls(&mut self, expr: &Expr) -> bool {
        let mut changes = false;
        self.program
            .changed_by(expr, &mut |variable| (self.variables[variable], changes) = (self.opaque(), true));
        changes
    }

    /// Binds the names that `stage` chooses to any of their values. `locals` are those of its rule.
    pub fn make_choices(&mut self, stage: &Stage, locals: &[(String, Type)]) -> Vec<Sym> {
        let choose = |(slot, source): &(usize, Expr)| {
            let (value, name) = (self.fresh(&locals[*slot].1, None), node(Op::Local(*slot), []));
            self.bind(*slot, value.clone());
            self.assume(Some(&match (&source.op, &source.args[..]) {
                (Op::Range, [low, high]) => node(Op::Between, [name, low.clone(), high.clone()]),
                _ => node(Op::Binary(Binary::In), [name, source.clone()]),
            }));
            value
        };
        stage.choices.iter().map(choose).collect()
    }
}
