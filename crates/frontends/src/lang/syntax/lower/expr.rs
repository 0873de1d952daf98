//! Expressions.

use sparring_model::value::moment;

use super::patterns::{arms, pattern};
use super::view::{View, WHOLE};
use crate::lang::ir::{Binary, Collection};
use crate::lang::syntax::ast::{Clause, Expr, ExprKind};
use crate::lang::syntax::{Kind, lexer};

pub fn operator(spelling: &str) -> Option<Binary> {
    Some(match spelling {
        "||" => Binary::Or,
        "&&" => Binary::And,
        "==" => Binary::Eq,
        "!=" => Binary::Ne,
        "<" => Binary::Lt,
        "<=" => Binary::Le,
        ">" => Binary::Gt,
        ">=" => Binary::Ge,
        "in" => Binary::In,
        "+" => Binary::Add,
        "-" => Binary::Sub,
        "*" => Binary::Mul,
        "/" => Binary::Div,
        "%" => Binary::Rem,
        "&" => Binary::BitAnd,
        "|" => Binary::BitOr,
        "^" => Binary::BitXor,
        "<<" => Binary::Shl,
        ">>" => Binary::Shr,
        _ => return None,
    })
}

/// Lowers the operands of one expression, and notes the height of the highest.
struct Operands<'a> {
    node: View<'a>,
    highest: usize,
}

impl Operands<'_> {
    fn one(&mut self, operand: View) -> Expr {
        let operand = expr(operand);
        self.highest = self.highest.max(operand.depth);
        operand
    }

    fn all(&mut self) -> Vec<Expr> {
        self.node.expressions().map(|operand| self.one(operand)).collect()
    }

    fn exactly<const N: usize>(&mut self) -> Box<[Expr; N]> {
        let mut operands = self.node.expressions();
        Box::new(std::array::from_fn(|_| self.one(operands.next().expect(WHOLE))))
    }
}

pub fn expr(node: View) -> Expr {
    let (first, span) = (node.part(0), node.span);
    let mut operands = Operands { node, highest: 0 };
    let kind = match node.kind {
        Kind::Group if first.is("(") => return Expr { span, ..expr(node.part(1)) },
        Kind::Group => return expr(node.part(1)),
        Kind::Literal if first.kind == Kind::String => ExprKind::Str(first.to_name().text),
        Kind::Literal if first.kind == Kind::ByteString => ExprKind::Bytes(lexer::bytes(first.text())),
        Kind::Literal if node.get(Kind::Keyword).is_some() => {
            let unit = moment::unit(node.the(Kind::Keyword).text()).expect(WHOLE);
            ExprKind::Duration(
                node.float()
                    .map_or_else(|| node.int() * i128::from(unit), |own| (own * unit as f64).round() as i128),
            )
        }
        Kind::Literal => node.float().map_or_else(|| ExprKind::Int(node.int()), ExprKind::Float),
        Kind::Reference => {
            first.text().parse().map_or_else(|_| ExprKind::Name(first.to_name().text), ExprKind::Bool)
        }
        Kind::Unary if first.is("!") => ExprKind::Not(operands.one(node.part(1)).into()),
        Kind::Unary if first.is("~") => ExprKind::Invert(operands.one(node.part(1)).into()),
        Kind::Is => ExprKind::Is(operands.one(first).into(), pattern(node.last_node()).into()),
        // The evaluator tries the arms in a loop, so their number does not add to the depth.
        Kind::Match => {
            let own = arms(node, expr);
            let parts = own.arms.iter().flat_map(|arm| arm.guard.iter().chain([&arm.body]));
            let depth = 3 + parts.fold(own.subject.depth, |highest, part| highest.max(part.depth));
            return Expr { kind: ExprKind::Match(own.into()), span, depth };
        }
        Kind::Unary => ExprKind::Negate(operands.one(node.part(1)).into()),
        Kind::Binary => ExprKind::Binary(operator(node.part(1).text()).expect(WHOLE), operands.exactly()),
        Kind::NotIn => {
            let kind = ExprKind::Binary(Binary::In, operands.exactly());
            ExprKind::Not(Expr { kind, span, depth: operands.highest + 1 }.into())
        }
        Kind::Range => ExprKind::Range { bounds: operands.exactly(), inclusive: node.has("..=") },
        Kind::If => ExprKind::If(operands.exactly()),
        Kind::Let => ExprKind::Let(node.name(), operands.exactly()),
        Kind::Collection => ExprKind::Literal(collection(node), operands.all()),
        Kind::Comprehension => {
            let parts = operands.all();
            let clauses = node.all(Kind::Clause).map(|clause| Clause {
                name: clause.get(Kind::Name).map(View::to_name),
                source: operands.one(clause.last_node()),
            });
            ExprKind::Comprehension(collection(node), parts, clauses.collect())
        }
        Kind::RecordValue => {
            let fields = node.nodes().map(|field| (field.name(), operands.one(field.last_node())));
            ExprKind::Record(node.name(), fields.collect())
        }
        Kind::With => {
            let record = operands.one(first).into();
            let fields = node.all(Kind::Entry).map(|field| (field.name(), operands.one(field.last_node())));
            ExprKind::With(record, fields.collect())
        }
        Kind::Slice => {
            let (whole, end) = (operands.one(first).into(), Some(operands.one(node.last_node())));
            let ends = if node.part(2).kind.is_expression() { [end, None] } else { [None, end] };
            ExprKind::Slice { whole, ends: ends.into(), inclusive: node.has("..=") }
        }
        Kind::Field => ExprKind::Field(operands.one(first).into(), node.name()),
        Kind::Index => ExprKind::Index(operands.exactly()),
        Kind::Call => ExprKind::Call(node.name(), operands.all()),
        kind => unreachable!("{kind:?} is no expression"),
    };
    Expr { kind, span, depth: operands.highest + node.own_height() }
}

/// A comprehension without brackets is a list.
fn collection(node: View) -> Collection {
    match node.part(0).is("{") {
        true if node.has(":") => Collection::Map,
        true => Collection::Set,
        false => Collection::List,
    }
}
