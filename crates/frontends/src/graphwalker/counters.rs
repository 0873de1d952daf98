//! Finds the counters that only grow, and are only compared with constants.
//!
//! All their values above the greatest of those constants behave alike. A counter that stops just above it
//! leaves the paths of the model as they are, and often makes its states finite.

use sparring_model::types::Type;

use super::code::Parsed;
use super::script::{Node, Op};

/// By variable: where it may stop.
pub fn caps(scripts: &[Parsed], types: &[Type]) -> Vec<Option<i64>> {
    let mut caps: Vec<Option<i64>> = types.iter().map(|ty| (*ty == Type::INT).then_some(1)).collect();
    scripts.iter().for_each(|each| visit(&each.node, &mut caps));
    caps
}

fn visit(node: &Node, caps: &mut [Option<i64>]) {
    match (&node.op, &node.args[..]) {
        (Op::Assign, [target @ Node { op: Op::Variable(_), .. }, value]) => {
            match (&value.op, &value.args[..]) {
                (Op::Binary("+"), [old, Node { op: Op::Int(0..), .. }]) if old.op == target.op => {}
                _ => visit(value, caps),
            }
        }
        (
            Op::Binary("==" | "!=" | "<" | "<=" | ">" | ">="),
            [Node { op: Op::Variable(variable), .. }, Node { op: Op::Int(bound), .. }]
            | [Node { op: Op::Int(bound), .. }, Node { op: Op::Variable(variable), .. }],
        ) => caps[*variable] = caps[*variable].map(|cap| cap.max(bound + 1)),
        (Op::Variable(variable), _) => caps[*variable] = None,
        (_, args) => args.iter().for_each(|arg| visit(arg, caps)),
    }
}
