//! What follows the first stage of a transition. The branches of `if` and `match` become stages with conditions.
//!
//! An output may change what a condition was computed from. So one that reads variables is stored under a local
//! name, by the update before it.

use sparring_model::action::ActionId;
use sparring_model::diagnostic::clip;
use sparring_model::types::Type;
use sparring_model::value::Value;

use super::Checker;
use super::matches::Branches;
use super::rules::{Binders, Role, Setting};
use crate::lang::ast::{self, Name, Then};
use crate::lang::ir::{Binary, Collection, Expr, Op, Slot, Stage, Statement, Trigger};
use crate::lang::rewrite::{all, filler, int, node};
use crate::lang::source::Span;

/// The stages of a transition so far.
pub(super) struct Chain<'s> {
    pub stages: Vec<Stage>,
    pub binders: Binders,
    setting: Setting<'s>,
    /// The branches around the next stage, each with its number and its condition.
    path: Vec<(usize, Expr)>,
    branches: usize,
    /// A stage that runs exactly once on the way here, and after which no variable can have changed.
    anchor: Option<usize>,
    errors_before: usize,
}

impl<'s> Chain<'s> {
    pub fn new(first: Stage, binders: Binders, setting: Setting<'s>, errors_before: usize) -> Chain<'s> {
        Chain {
            stages: vec![first],
            binders,
            setting,
            path: Vec::new(),
            branches: 0,
            anchor: Some(0),
            errors_before,
        }
    }

    fn conditions(&self) -> impl DoubleEndedIterator<Item = Expr> {
        self.path.iter().map(|(_, condition)| condition.clone())
    }

    fn push(&mut self, mut stage: Stage) {
        let is_certain = stage.when.is_none() && stage.each.is_none();
        let kept = self.anchor.filter(|_| self.keeps_variables(&stage));
        self.anchor = if is_certain { Some(self.stages.len()) } else { kept };
        if !self.path.is_empty() {
            let own = stage.when.take().unwrap_or_else(|| node(Op::Const(Value::Bool(true)), []));
            stage.when = Some(
                self.conditions().rfold(own, |inner, outer| node(Op::Binary(Binary::And), [outer, inner])),
            );
            stage.branches = self.path.iter().map(|(number, _)| *number).collect();
            if let Some(each) = &mut stage.each {
                let item = node(Op::Yield, [node(Op::Local(each.item), [])]);
                let items = node(Op::For(each.item), [each.source.clone(), item]);
                let items = Expr::new(Op::Collect(Collection::List), vec![items], each.source.span);
                each.source = self.protected(items, node(Op::Literal(Collection::List), []));
            }
        }
        self.stages.push(stage);
    }

    /// The anchor, which is a new internal step if there is none.
    fn anchored(&mut self, span: Span) -> usize {
        self.anchor.unwrap_or_else(|| {
            self.push(Stage::plain(Trigger::Tau, span));
            self.stages.len() - 1
        })
    }

    /// `value` where the branches around are taken, and else `other`.
    fn protected(&self, value: Expr, other: Expr) -> Expr {
        if self.path.is_empty() { value } else { node(Op::If, [all(self.conditions()), value, other]) }
    }

    /// After all branches of a fork, which began with `anchor` and at the stage `first`.
    fn rejoin(&mut self, anchor: Option<usize>, first: usize) {
        self.anchor = anchor.filter(|_| self.stages[first..].iter().all(|own| self.keeps_variables(own)));
    }

    /// Other processes may move before each step of one.
    fn keeps_variables(&self, stage: &Stage) -> bool {
        stage.body.is_empty() && self.setting.role != Role::Process
    }
}

/// That `slot`, which is less than `count`, holds `number`. As steps of a binary search, so that the form of these
/// conditions shows that exactly one holds.
fn is_numbered(slot: Slot, number: usize, count: usize) -> Expr {
    let (mut steps, mut range) = (Vec::new(), 0..count);
    while range.len() > 1 {
        let middle = range.start + range.len() / 2;
        let operator = if number < middle { Binary::Lt } else { Binary::Ge };
        steps.push(node(Op::Binary(operator), [node(Op::Local(slot), []), int(middle as i64)]));
        range = if number < middle { range.start..middle } else { middle..range.end };
    }
    all(steps)
}

impl Checker<'_> {
    pub(super) fn sequels(&mut self, thens: &[Then], chain: &mut Chain) {
        for then in thens {
            match then {
                Then::Stage(stage) => {
                    let stage = self.stage(stage, None, &chain.setting, &mut chain.binders);
                    let mut parts = 0;
                    chain.path.iter().for_each(|(_, condition)| condition.walk(&mut |_| parts += 1));
                    if self.may_repeat(4 * parts, stage.span) {
                        chain.push(stage);
                    }
                }
                Then::If(condition, yes, no) => {
                    let condition = self.typed(condition, &Type::Bool);
                    let condition = self.stored(condition, chain);
                    let (anchor, first) = (chain.anchor, chain.stages.len());
                    self.branch(condition.clone(), yes, chain);
                    chain.anchor = anchor;
                    self.branch(node(Op::Not, [condition]), no, chain);
                    chain.rejoin(anchor, first);
                }
                Then::Match(own) => self.arms(own, chain),
            }
        }
    }

    /// The number of the arm that fits is stored, and each arm is a branch on that.
    fn arms(&mut self, own: &ast::Match<Vec<Then>>, chain: &mut Chain) {
        let span = own.subject.span;
        let anchor = chain.anchored(span);
        let (first, statements) = (chain.stages.len(), chain.stages[anchor].body.len());
        let (number, mut next) = (self.declare(&Name { text: String::new(), span }, Type::INT), 0);
        let Branches { held, arms } = self.branches(own, true, |checker, thens| {
            chain.anchor = Some(anchor);
            checker.branch(is_numbered(number, next, own.arms.len()), thens, chain);
            next += 1;
        });
        chain.rejoin(Some(anchor), first);
        let numbered = arms.into_iter().enumerate().map(|(at, (test, ()))| (test, int(at as i64))).rev();
        let chosen = numbered.reduce(|(_, no), (test, yes)| (int(0), node(Op::If, [test, yes, no])));
        let held =
            held.map(|(slot, value)| (slot, chain.protected(value, filler(&self.scope.slots[slot].1))));
        let stored =
            held.into_iter().chain(chosen.map(|(_, value)| (number, chain.protected(value, int(0)))));
        let stored = stored.map(|(slot, value)| Statement::Let(slot, value, None));
        chain.stages[anchor].body.splice(statements..statements, stored);
    }

    /// `condition` as it is now, in a form that reads no variable.
    fn stored(&mut self, condition: Expr, chain: &mut Chain) -> Expr {
        if !condition.reads_variables() {
            return condition;
        }
        let span = condition.span;
        let anchor = chain.anchored(span);
        let slot = self.declare(&Name { text: String::new(), span }, Type::Bool);
        let value = all(chain.conditions().chain([condition]));
        chain.stages[anchor].body.push(Statement::Let(slot, value, None));
        node(Op::Local(slot), [])
    }

    /// `condition` reads no variable. The names that `thens` bind end with them.
    fn branch(&mut self, condition: Expr, thens: &[Then], chain: &mut Chain) {
        let bound = chain.binders.len();
        chain.path.push((chain.branches, condition));
        chain.branches += 1;
        self.scoped(|checker| {
            checker.sequels(thens, chain);
            checker.review_binders(&chain.binders.split_off(bound), chain.errors_before);
        });
        chain.path.pop();
    }

    /// What a transition is called, if its stages alone do not tell. `input` is what its `_?` stands for.
    pub(super) fn label(&self, rule: &ast::Rule, input: Option<ActionId>) -> Option<String> {
        let is_plain = rule.thens.iter().all(|then| matches!(then, Then::Stage(_)));
        if is_plain && rule.groups.is_empty() && rule.otherwise.is_none()
            || self.repeated > super::MAX_REPEATED
        {
            return None;
        }
        let mut label = self.quote(rule.first.span);
        if let Some(id) = input {
            label = label.replacen('_', &self.program.alphabet.signature(id).name, 1);
        }
        label.insert_str(0, if rule.otherwise.is_some() { "otherwise " } else { "" });
        label.extend(rule.groups.iter().map(|guard| format!(" when {}", clip(&self.quote(guard.span), 40))));
        label.extend(rule.thens.iter().map(|then| format!(" then {}", self.sequel_text(then))));
        Some(label)
    }

    fn quote(&self, span: Span) -> String {
        self.program.sources.quote(span)
    }

    fn sequel_text(&self, then: &Then) -> String {
        let list =
            |thens: &[Then]| Vec::from_iter(thens.iter().map(|own| self.sequel_text(own))).join(" then ");
        match then {
            Then::Stage(stage) => self.quote(stage.span),
            Then::Match(own) => format!("match {} {{ … }}", self.quote(own.subject.span)),
            Then::If(condition, yes, no) => {
                let rest = match &no[..] {
                    [] => String::new(),
                    [Then::If(..)] => format!(" else {}", list(no)),
                    _ => format!(" else {{ {} }}", list(no)),
                };
                format!("if {} {{ {} }}{rest}", self.quote(condition.span), list(yes))
            }
        }
    }
}
