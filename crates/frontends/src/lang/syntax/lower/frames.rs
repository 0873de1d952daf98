//! The pieces of a frame.

use super::expr::expr;
use super::patterns::arms;
use super::view::{View, WHOLE, each};
use crate::lang::source::Span;
use crate::lang::syntax::ast::{Piece, PieceKind};
use crate::lang::syntax::{Kind, lexer};

pub fn pieces(node: View) -> Vec<Piece> {
    each(node.nodes(), piece)
}

fn piece(node: View) -> Piece {
    let (first, mut blocks) = (node.part(0), node.all(Kind::Pieces).map(pieces));
    let mut block = || blocks.next().unwrap_or_default();
    let operand = || expr(node.expressions().next().expect(WHOLE));
    let kind = match (node.kind, first.kind) {
        (Kind::IfPiece, _) => PieceKind::If(operand(), block(), block()),
        (Kind::ForPiece, _) => PieceKind::For(node.name(), operand(), block()),
        (Kind::MatchPiece, _) => PieceKind::Match(arms(node, pieces)),
        (_, Kind::String) => PieceKind::Template(first.to_name().text),
        (_, Kind::ByteString) => PieceKind::Bytes(lexer::bytes(first.text())),
        _ if node.has("{") => {
            let field = |own: View| [own.part(0), own.part(2)].map(expr);
            PieceKind::Bits(each(node.expressions(), expr), each(node.all(Kind::BitField), field))
        }
        _ => {
            PieceKind::Named { name: node.name(), args: each(node.expressions(), expr), body: blocks.next() }
        }
    };
    let head = node.parts().take_while(|part| part.kind != Kind::Pieces && !part.is("{"));
    Piece { kind, span: Span { end: head.last().unwrap_or(first).span.end, ..node.span } }
}
