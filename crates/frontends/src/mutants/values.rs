//! Expressions for a wrong value.

use sparring_model::types::{Case, Type, UnionType};

use crate::lang::declarations::literal;

/// The variants of an enum that each get wrong values.
const MAX_VARIANTS: usize = 16;

/// Each differs from `old`, which is an expression of `ty`, for some of its values.
pub fn other_values(old: &str, ty: &Type) -> Vec<String> {
    match ty {
        Type::Bool => vec![format!("!({old})")],
        Type::Int(_, high) if *high == i128::from(i64::MAX) => vec![format!("({old}) + 1")],
        Type::Int(low, high) => vec![format!("if ({old}) == {high} {{ {low} }} else {{ ({old}) + 1 }}")],
        // A huge float would swallow the one.
        Type::Float => vec![format!("if abs({old}) < 1e15 {{ ({old}) + 1.0 }} else {{ 0.0 }}")],
        Type::Str => vec![format!("({old}) + \"x\"")],
        Type::Bytes => vec![format!("({old}) + b\"x\"")],
        Type::Enum(kind) => {
            kind.variants.iter().map(ToString::to_string).filter(|variant| variant != old).take(2).collect()
        }
        Type::Optional(inner) => {
            let present = inner.simplest().map(|value| literal(&value, inner));
            let swapped = present.map(|own| format!("if ({old}) == none {{ {own} }} else {{ none }}"));
            let changed =
                other_values(&format!("({old}).unwrap()"), inner).into_iter().filter(|_| old != "none");
            swapped
                .into_iter()
                .chain(changed.map(|new| format!("if ({old}) == none {{ none }} else {{ {new} }}")))
                .collect()
        }
        Type::Union(union) => other_variants(old, ty, union),
        _ => Vec::new(),
    }
}

/// Another variant, and for each variant that `old` may be, another first value in it.
fn other_variants(old: &str, ty: &Type, union: &UnionType) -> Vec<String> {
    let simplest = |case: &Case| {
        Some(literal(&case.build(case.types.iter().map(Type::simplest).collect::<Option<Vec<_>>>()?), ty))
    };
    let swapped = match &union.cases().filter_map(simplest).take(2).collect::<Vec<_>>()[..] {
        [first, second] => Some(format!("if ({old}) == {first} {{ {second} }} else {{ {first} }}")),
        _ => None,
    };
    let word = old.trim_start_matches(&format!("{}.", union.name)).split('(').next().unwrap_or_default();
    let written = union.named(word.trim()).map(|case| case.tag.index);
    let changed = |case: &Case| {
        let names: Vec<String> = (0..case.types.len()).map(|at| format!("_{at}")).collect();
        let is_flat = |ty: &Type| !matches!(ty.required(), Type::Union(_));
        let mut flat = case.types.iter().enumerate().filter(|(_, ty)| is_flat(ty));
        let (at, new) =
            flat.find_map(|(at, ty)| Some((at, other_values(&names[at], ty).into_iter().next()?)))?;
        let values = [&names[..at], &[new], &names[at + 1..]].concat().join(", ");
        let variant = format!("{}.{}", union.name, case.tag.name);
        Some(format!(
            "match ({old}) {{ {variant}({}) => {variant}({values}), _same => _same }}",
            names.join(", ")
        ))
    };
    let possible = union.cases().filter(|case| written.is_none_or(|index| index == case.tag.index));
    swapped.into_iter().chain(possible.take(MAX_VARIANTS).filter_map(changed)).collect()
}
