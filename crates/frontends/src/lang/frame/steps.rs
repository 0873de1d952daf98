//! What a reader does. Steps fill numbered slots, which expressions name as variables.
//!
//! A step never reads a slot that no earlier step on its path has filled, so going back needs no undoing.

use std::sync::Arc;

use sparring_model::hole::Format;
use sparring_model::types::Type;

use super::checksum::Checksum;
use super::coding::Coding;
use super::number::Number;
use crate::lang::ir::Expr;

/// How to read one routine.
pub struct Plan {
    /// The parameters come first.
    pub slots: Vec<Slot>,
    pub steps: Vec<Step>,
}

pub struct Slot {
    pub ty: Type,
    /// For people. Empty for a value that has none.
    pub name: String,
}

pub struct Step {
    pub op: Do,
    pub label: Arc<str>,
}

pub enum Do {
    Literal(Arc<[u8]>),
    Number(Number, usize),
    Bits(Number, Vec<Bits>),
    Hole {
        format: Format,
        slot: usize,
        ty: Type,
        extent: Extent,
    },
    /// `from` is the slot that is to blame if this gives no value of the slot's type.
    Let {
        slot: usize,
        value: Expr,
        from: Option<usize>,
    },
    /// Reads the string in `from` as a value.
    Parse {
        slot: usize,
        from: usize,
    },
    Check {
        slot: usize,
        value: Expr,
    },
    /// Where the end of the content is known, so many bytes of it must be left.
    Left(usize),
    /// `width` is that of the content, if it is fixed.
    Sized {
        size: Size,
        width: Option<usize>,
        body: Vec<Step>,
    },
    /// Without an extent, the coding has a delimiter.
    Coded(Coding, Option<Extent>, Vec<Step>),
    Checksum(Arc<Checksum>, Number, Vec<Step>),
    /// After each round, `parts` give an item, or a key and its value.
    Gather {
        slot: usize,
        parts: Vec<Expr>,
        extent: Extent,
        body: Vec<Step>,
    },
    /// A loop over a list that is known.
    Over {
        source: Expr,
        item: usize,
        body: Vec<Step>,
    },
    /// The expression gives the index of the arm.
    Branch(Expr, Vec<Vec<Step>>),
    /// The first arm that can be read to its end.
    Try(Vec<Vec<Step>>),
    /// With the slots that get the values of its parameters.
    Call(usize, Vec<usize>),
}

pub struct Bits {
    pub width: u32,
    pub is_signed: bool,
    pub slot: usize,
    pub label: Arc<str>,
}

pub enum Size {
    Prefix(Number, i64),
    Known(Expr),
}

/// Where a hole or a loop ends.
pub enum Extent {
    /// After so many bytes of a value, or so many rounds.
    Count(Expr),
    /// After so many characters.
    Characters(Expr),
    /// So many bytes before the end of the content around it.
    Before(usize),
    /// Where these bytes first come.
    Until(Arc<[u8]>),
}
