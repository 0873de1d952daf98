//! Transitions and the statements of their updates.

use super::expr::{expr, operator};
use super::items::ty;
use super::patterns::arms;
use super::view::{View, WHOLE, each};
use crate::lang::syntax::Kind;
use crate::lang::syntax::ast::{Name, Rule, Stage, Statement, Trigger};
use sparring_model::action::Direction;

pub fn rule(node: View) -> Rule {
    Rule {
        stages: each(node.all(Kind::Stage), stage),
        target: node.get(Kind::Name).map(View::to_name),
        weight: node.get(Kind::Weight).map(|weight| expr(weight.last_node())),
    }
}

fn stage(node: View) -> Stage {
    let head = node.parts().take_while(|part| part.kind != Kind::Block).last().expect(WHOLE);
    Stage {
        trigger: trigger(node.part(0)),
        each: node.after("in").map(|source| (node.name(), expr(source))),
        guard: node.after("if").map(expr),
        body: node.get(Kind::Block).map(block).unwrap_or_default(),
        span: node.span.to(head.span),
    }
}

fn trigger(node: View) -> Trigger {
    let mut parts = node.parts();
    let first = parts.next().expect(WHOLE);
    let direction = match parts.next().map(View::text) {
        _ if first.is("tau") => return Trigger::Tau,
        _ if first.is("quiet") => return Trigger::Quiet,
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

/// A block, or the one statement that follows an `else` or a `=>`.
fn block(node: View) -> Vec<Statement> {
    if node.kind == Kind::Block { each(node.nodes(), statement) } else { vec![statement(node)] }
}

fn statement(node: View) -> Statement {
    let mut values = node.expressions().map(expr);
    let mut value = || values.next().expect(WHOLE);
    match node.kind {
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
