//! `match` and its patterns.

use super::expr::expr;
use super::view::{View, WHOLE, each};
use crate::lang::syntax::Kind;
use crate::lang::syntax::ast::{Arm, Match, Pattern, PatternKind};

/// `body` lowers what follows each `=>`.
pub fn arms<Body>(node: View, body: fn(View) -> Body) -> Match<Body> {
    let arm = |arm: View| Arm {
        pattern: pattern(arm.part(0)),
        guard: arm.after("if").map(expr),
        body: body(arm.last_node()),
    };
    Match { subject: expr(node.part(1)), arms: node.all(Kind::Arm).map(arm).collect() }
}

pub fn pattern(node: View) -> Pattern {
    let (first, parts) = (node.part(0), || each(node.all(Kind::Pattern), pattern));
    let kind = match first.kind {
        Kind::Pattern => PatternKind::Or(parts()),
        Kind::Mark => PatternKind::List { items: parts(), is_open: node.has("..") },
        Kind::Name if node.has("{") => {
            let field = |entry: View| {
                let short = || Pattern { kind: PatternKind::Name(entry.name()), span: entry.span };
                (entry.name(), entry.after(":").map_or_else(short, pattern))
            };
            PatternKind::Record(node.name(), node.all(Kind::Entry).map(field).collect())
        }
        Kind::Name if node.parts().count() == 1 => PatternKind::Name(node.name()),
        Kind::Name => {
            let mut names: Vec<_> = node.all(Kind::Name).map(View::to_name).collect();
            PatternKind::Variant { name: names.pop().expect(WHOLE), owner: names.pop(), parts: parts() }
        }
        _ if node.parts().count() == 1 => PatternKind::Literal(expr(first)),
        _ => {
            PatternKind::Range { bounds: [first, node.part(2)].map(expr).into(), inclusive: node.has("..=") }
        }
    };
    Pattern { kind, span: node.span }
}
