//! Transitions and the statements of their updates.

use std::rc::Rc;

use super::expr::{expr, operator};
use super::items::ty;
use super::patterns::arms;
use super::view::{View, WHOLE, each};
use crate::lang::syntax::Kind;
use crate::lang::syntax::ast::{Expr, Name, Rule, Stage, Statement, Then, Trigger};
use sparring_model::action::Direction;

/// The transitions of a state, with those of its groups.
pub fn rules(state: View) -> Vec<Rule> {
    let mut rules = Vec::with_capacity(state.nodes().count());
    add_rules(state, &[], None, &mut rules);
    rules
}

fn add_rules(parent: View, groups: &[Rc<Expr>], weight: Option<&Rc<Expr>>, out: &mut Vec<Rule>) {
    for node in parent.nodes().filter(|node| matches!(node.kind, Kind::Transition | Kind::Transitions)) {
        let weight = node.get(Kind::Weight).map(|own| Rc::new(expr(own.last_node()))).or(weight.cloned());
        let mut groups = groups.to_vec();
        if node.kind == Kind::Transitions {
            groups.extend(node.after("when").map(|guard| Rc::new(expr(guard))));
            add_rules(node, &groups, weight.as_ref(), out);
            continue;
        }
        let mut parts = node.nodes().filter(|part| part.kind != Kind::Weight);
        out.push(Rule {
            first: stage(parts.next().expect(WHOLE)),
            thens: each(parts, then),
            target: node.get(Kind::Name).map(View::to_name),
            weight,
            groups,
            otherwise: node.parts().find(|part| part.is("otherwise")).map(|word| word.span),
            span: node.span,
        });
    }
}

fn then(node: View) -> Then {
    if node.kind == Kind::Stage {
        return Then::Stage(stage(node).into());
    }
    if node.kind == Kind::MatchFork {
        return Then::Match(arms(node, branch));
    }
    let no = node.after("else").map(branch).unwrap_or_default();
    Then::If(expr(node.part(1)), branch(node.part(2)), no)
}

/// What stands in braces, or alone after an `else` or a `=>`.
fn branch(node: View) -> Vec<Then> {
    if node.kind == Kind::Branch { each(node.nodes(), then) } else { vec![then(node)] }
}

fn stage(node: View) -> Stage {
    let head = node.parts().take_while(|part| part.kind != Kind::Block).last().expect(WHOLE);
    Stage {
        trigger: trigger(node.part(0)),
        each: node.after("in").map(|source| (node.name(), expr(source))),
        guard: node.after("if").map(expr),
        deadline: node.after("by").map(expr),
        body: node.get(Kind::Block).map(block).unwrap_or_default(),
        span: node.span.to(head.span),
    }
}

fn trigger(node: View) -> Trigger {
    let mut parts = node.parts();
    let first = parts.next().expect(WHOLE);
    let direction = match parts.next().map(View::text) {
        _ if first.is("tau") => {
            return Trigger::Tau(each(node.nodes(), |choice| (choice.name(), expr(choice.last_node()))));
        }
        _ if first.is("quiet") => return Trigger::Quiet,
        _ if first.is("crash") => return Trigger::Crash,
        Some("?") => Direction::Input,
        Some("!") => Direction::Output,
        _ => return Trigger::Interrupt { name: first.to_name(), at: state_names(node) },
    };
    let args = parts.next().map(|_| each(node.expressions(), expr));
    Trigger::Action { direction, name: first.to_name(), args }
}

pub fn state_names(node: View) -> Vec<Name> {
    let text = |name: View| name.all(Kind::Name).map(View::text).collect::<Vec<_>>().join(".");
    node.all(Kind::StateName).map(|name| Name { text: text(name), span: name.span }).collect()
}

/// A block, or the value after `=`.
pub fn procedure_body(node: View) -> Vec<Statement> {
    if node.kind == Kind::Block { block(node) } else { vec![Statement::Call(expr(node))] }
}

/// A block, or the one statement that follows an `else` or a `=>`.
fn block(node: View) -> Vec<Statement> {
    if node.kind == Kind::Block { each(node.nodes(), statement) } else { vec![statement(node)] }
}

fn statement(node: View) -> Statement {
    let mut values = node.expressions().map(expr);
    let mut value = || values.next().expect(WHOLE);
    match node.kind {
        Kind::LetStatement if node.has("var") => {
            Statement::Var(node.name(), node.after(":").map(ty), value())
        }
        Kind::ReturnStatement => Statement::Return(node.expressions().next().map(expr), node.span),
        Kind::LetStatement => Statement::Let(node.name(), node.after(":").map(ty), value()),
        Kind::ForStatement => Statement::For(node.name(), value(), block(node.the(Kind::Block))),
        Kind::IfStatement => {
            let no = node.after("else").map(block).unwrap_or_default();
            Statement::If(value(), block(node.the(Kind::Block)), no)
        }
        Kind::Assignment => {
            Statement::Assign(value(), operator(node.the(Kind::Mark).text().trim_end_matches('=')), value())
        }
        Kind::MatchStatement => Statement::Match(arms(node, block)),
        Kind::CallStatement => Statement::Call(value()),
        kind => unreachable!("{kind:?} is no statement"),
    }
}
