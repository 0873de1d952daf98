//! What follows the first stage of a transition. The branches of `then if` become stages with conditions.
//!
//! An output may change what a condition was computed from. So one that reads variables is stored under a local
//! name, by the update before it.

use sparring_model::action::ActionId;
use sparring_model::diagnostic::clip;
use sparring_model::types::Type;
use sparring_model::value::Value;

use super::Checker;
use super::rules::{Binders, Role, Setting};
use crate::lang::ast::{self, Name, Then};
use crate::lang::ir::{Binary, Collection, Expr, Op, Stage, Statement, Trigger};
use crate::lang::rewrite::{all, node};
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
}

impl<'s> Chain<'s> {
    pub fn new(first: Stage, binders: Binders, setting: Setting<'s>) -> Chain<'s> {
        Chain { stages: vec![first], binders, setting, path: Vec::new(), branches: 0, anchor: Some(0) }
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
                each.source =
                    node(Op::If, [all(self.conditions()), items, node(Op::Literal(Collection::List), [])]);
            }
        }
        self.stages.push(stage);
    }

    /// Other processes may move before each step of one.
    fn keeps_variables(&self, stage: &Stage) -> bool {
        stage.body.is_empty() && self.setting.role != Role::Process
    }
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
                    self.fork(
                        condition,
                        chain,
                        |checker, chain| checker.sequels(yes, chain),
                        |checker, chain| checker.sequels(no, chain),
                    );
                }
            }
        }
    }

    /// `condition` as it is now, in a form that reads no variable.
    fn stored(&mut self, condition: Expr, chain: &mut Chain) -> Expr {
        if !condition.reads_variables() {
            return condition;
        }
        let span = condition.span;
        if chain.anchor.is_none() {
            chain.push(Stage::plain(Trigger::Tau, span));
        }
        let slot = self.declare(&Name { text: String::new(), span }, Type::Bool);
        let value = all(chain.conditions().chain([condition]));
        chain.anchor.inspect(|anchor| chain.stages[*anchor].body.push(Statement::Let(slot, value, None)));
        node(Op::Local(slot), [])
    }

    /// Adds both branches of `condition`, which reads no variable.
    fn fork(
        &mut self,
        condition: Expr,
        chain: &mut Chain,
        yes: impl FnOnce(&mut Self, &mut Chain),
        no: impl FnOnce(&mut Self, &mut Chain),
    ) {
        let (anchor, first) = (chain.anchor, chain.stages.len());
        self.branch(condition.clone(), chain, yes);
        chain.anchor = anchor;
        self.branch(node(Op::Not, [condition]), chain, no);
        chain.anchor = anchor.filter(|_| chain.stages[first..].iter().all(|own| chain.keeps_variables(own)));
    }

    fn branch(&mut self, condition: Expr, chain: &mut Chain, fill: impl FnOnce(&mut Self, &mut Chain)) {
        let outer = self.scope.locals.len();
        chain.path.push((chain.branches, condition));
        chain.branches += 1;
        fill(self, chain);
        chain.path.pop();
        self.scope.locals[outer..].iter_mut().for_each(|local| local.name.clear());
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
