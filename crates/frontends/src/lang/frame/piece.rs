//! A checked frame: its pieces, with formats written out. It is written as it stands, and [`super::plan`] works out
//! how to read it.

use std::sync::Arc;

use sparring_model::hole::Format;
use sparring_model::types::Type;
use sparring_model::value::Value;

use super::checksum::Checksum;
use super::coding::Coding;
use super::number::Number;
use crate::lang::ir::Expr;
use crate::lang::source::Span;

/// The pieces of an action, or of a format that holds itself.
#[derive(Default)]
pub struct Routine {
    /// The parameters come first. Expressions name these as variables.
    pub roots: Vec<Root>,
    pub params: usize,
    pub pieces: Vec<Piece>,
}

/// A parameter, the item of a loop, or a `_`.
pub struct Root {
    pub name: String,
    pub ty: Type,
    /// For a `_`, what is written.
    pub filler: Option<Value>,
    /// The parameters that it is, or is a part of.
    pub origins: Vec<usize>,
}

#[derive(Clone)]
pub struct Term {
    pub expr: Expr,
    pub ty: Type,
}

pub struct Piece {
    pub kind: Kind,
    pub span: Span,
    /// How it is written, without its content.
    pub label: Arc<str>,
}

pub enum Kind {
    Literal(Arc<[u8]>),
    Number(Number, Term),
    Bits(Number, Vec<BitField>),
    /// `raw(x)` is a plain one.
    Hole(Format, Term),
    /// The number holds the length of the content plus the offset.
    Prefixed(Number, i64, Vec<Piece>),
    Sized(Term, Vec<Piece>),
    Coded(Coding, Vec<Piece>),
    Checksum(Arc<Checksum>, Number, Vec<Piece>),
    /// With the root that stands for each item.
    Each(Term, usize, Vec<Piece>),
    /// The first arm whose condition holds. The last is taken in any case.
    Choice(Vec<Arm>),
    Call(usize, Vec<Term>),
}

pub struct BitField {
    pub width: u32,
    pub is_signed: bool,
    pub term: Term,
    pub label: Arc<str>,
}

pub struct Arm {
    pub condition: Expr,
    pub body: Vec<Piece>,
    pub span: Span,
}

/// The number of their bytes, if that is always the same.
pub fn width(pieces: &[Piece]) -> Option<usize> {
    pieces.iter().try_fold(0usize, |sum, piece| sum.checked_add(piece.width()?))
}

/// The bytes that they always begin with.
pub fn opening(pieces: &[Piece]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for piece in pieces {
        match &piece.kind {
            Kind::Literal(own) => bytes.extend_from_slice(own),
            Kind::Checksum(.., body) | Kind::Sized(_, body) => return [bytes, opening(body)].concat(),
            _ => break,
        }
    }
    bytes
}

impl Term {
    pub fn constant(&self) -> Option<&Value> {
        if let crate::lang::ir::Op::Const(value) = &self.expr.op { Some(value) } else { None }
    }

    pub fn size(&self) -> Option<usize> {
        usize::try_from(self.constant()?.as_int()?).ok()
    }
}

impl Piece {
    pub fn width(&self) -> Option<usize> {
        match &self.kind {
            Kind::Literal(bytes) => Some(bytes.len()),
            Kind::Number(number, _) | Kind::Bits(number, _) => number.width(),
            Kind::Prefixed(number, _, body) | Kind::Checksum(_, number, body) => {
                number.width()?.checked_add(width(body)?)
            }
            Kind::Sized(size, body) => size.size().or_else(|| width(body)),
            Kind::Coded(Coding::Padded { size, .. }, _) => Some(*size),
            Kind::Coded(Coding::Spelled(format), body) => format.spread(width(body)?),
            Kind::Choice(arms) => {
                let mut widths = arms.iter().map(|arm| width(&arm.body));
                widths.next()?.filter(|first| widths.all(|own| own == Some(*first)))
            }
            Kind::Hole(..) | Kind::Coded(..) | Kind::Each(..) | Kind::Call(..) => None,
        }
    }
}
