//! Reads back an int whose bits stand in several pieces, as in `u16(n & 0xffff) u16(n >> 16)`.

use sparring_model::types::Type;

use super::facts::{Id, Nodes};
use crate::lang::ir::{Binary, Expr, Op};
use crate::lang::rewrite::{int, node, variable};

/// The bits of `place` from `first` up to `end`, or all the higher ones.
struct Slice {
    place: Id,
    first: u32,
    end: Option<u32>,
}

/// The range of `id`, if it is an int that is a place or a length.
fn range(nodes: &Nodes, id: Id) -> Option<(i128, i128)> {
    match *nodes.type_of(id, &Type::Unknown).required() {
        Type::Int(low, high) => Some((low, high)),
        _ => None,
    }
}

/// The bits of such an int that `id` is, if it only shifts and masks that.
fn slice(nodes: &Nodes, id: Id) -> Option<Slice> {
    if range(nodes, id).is_some() {
        return Some(Slice { place: id, first: 0, end: None });
    }
    let (Op::Binary(operator), &[left, right]) = (&nodes[id].op, &nodes[id].args[..]) else { return None };
    let Op::Const(operand) = &nodes[right].op else { return None };
    let (inner, operand) = (slice(nodes, left)?, u64::try_from(operand.as_int()?).ok()?);
    let is_bitwise = operand.is_power_of_two() && range(nodes, inner.place)?.0 >= 0;
    let (operator, operand) = match operator {
        Binary::Div if is_bitwise => (Binary::Shr, operand.ilog2().into()),
        Binary::Rem if is_bitwise => (Binary::BitAnd, operand - 1),
        _ => (*operator, operand),
    };
    match operator {
        Binary::Shr if operand < 64 => Some(Slice { first: inner.first + operand as u32, ..inner }),
        Binary::BitAnd if operand.count_ones() == operand.trailing_ones() => {
            let end = inner.first + operand.count_ones();
            Some(Slice { end: Some(inner.end.map_or(end, |own| own.min(end))), ..inner })
        }
        _ => None,
    }
    .filter(|own| own.first < 64)
}

/// An unknown int of which the open nodes hold every bit, with its type, its value, and the slot of its lowest bits.
pub fn joined(nodes: &Nodes) -> Option<(Id, Type, Expr, usize)> {
    let open = nodes.facts.open.iter().filter_map(|id| Some((slice(nodes, *id)?, nodes.held(*id))));
    let mut all = Vec::from_iter(open.filter(|(own, _)| !nodes.is_known(own.place)));
    all.sort_by_key(|(own, _)| (own.place, own.first));
    all.chunk_by(|(one, _), (other, _)| one.place == other.place).find_map(|slices| {
        let (Slice { place, .. }, lowest) = slices[0];
        let (ty, (low, high)) = (nodes.type_of(place, &Type::INT), range(nodes, place)?);
        let (mut value, mut reach) = (int(0), 0);
        for (own, slot) in slices {
            if own.first > reach {
                return None;
            }
            let shifted = node(Op::Binary(Binary::Shl), [variable(*slot), int(own.first.into())]);
            value = node(Op::Binary(Binary::BitOr), [value, shifted]);
            reach = reach.max(own.end.unwrap_or(u32::MAX));
        }
        (reach == u32::MAX || low >= 0 && high >> reach.min(64) == 0).then_some((place, ty, value, lowest))
    })
}
