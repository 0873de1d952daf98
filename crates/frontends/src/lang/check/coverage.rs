//! Which values the patterns of a `match` leave out, after Maranget, "Warnings for pattern matching" (2007).

use sparring_model::types::Type;
use sparring_model::value::Value;

/// The question is NP-complete, so these bound the patterns that are looked at, and the stack.
const MAX_WORK: usize = 5_000_000;
const MAX_DEPTH: usize = 400;

/// What a pattern demands.
#[derive(Clone, Debug)]
pub enum Shape {
    Any,
    Is(Head, Vec<Shape>),
    Or(Vec<Shape>),
}

/// What it demands of the outermost level of a value.
#[derive(Clone, Debug, PartialEq)]
pub enum Head {
    /// `none`, a bool, a string or a float.
    Exactly(Value),
    Present,
    Variant(usize),
    /// Both ends are included.
    Ints(i128, i128),
    Record,
    List {
        length: usize,
        is_open: bool,
    },
    /// A string or a float that no pattern names.
    Other,
}

impl Head {
    /// `class` lies wholly inside or outside it.
    fn covers(&self, class: &Head) -> bool {
        match (self, class) {
            (Head::Ints(low, high), Head::Ints(own, _)) => (low..=high).contains(&own),
            (Head::List { length, is_open: true }, Head::List { length: own, .. }) => own >= length,
            _ => self == class,
        }
    }

    fn part_types(&self, ty: &Type) -> Vec<Type> {
        match (self, ty) {
            (Head::Present, _) => vec![ty.required().clone()],
            (Head::Variant(index), Type::Union(union)) => {
                union.case(*index).map(|case| case.types.clone()).unwrap_or_default()
            }
            (Head::Record, Type::Record(record)) => record.fields.iter().map(|(_, ty)| ty.clone()).collect(),
            (Head::List { length, .. }, Type::List(item)) => vec![(**item).clone(); *length],
            _ => Vec::new(),
        }
    }

    /// As a pattern.
    fn written(&self, ty: &Type, mut parts: Vec<String>) -> String {
        match (self, ty) {
            (Head::Exactly(Value::Null), _) => "none".to_owned(),
            (Head::Exactly(value), _) => value.to_string(),
            (Head::Present, _) => format!("some({})", parts.join("")),
            (Head::Variant(index), Type::Enum(own)) => own.variants[*index].to_string(),
            (Head::Variant(index), Type::Union(own)) => {
                let name = own.case(*index).map_or("", |case| &case.tag.name);
                if parts.is_empty() { name.to_owned() } else { format!("{name}({})", parts.join(", ")) }
            }
            (Head::Ints(i128::MIN, _) | Head::Ints(_, i128::MAX), _) => "_".to_owned(),
            (Head::Ints(low, high), _) if low == high => low.to_string(),
            (Head::Ints(low, high), _) => format!("{low}..={high}"),
            (Head::Record, Type::Record(own)) => {
                let fields = own.fields.iter().zip(parts).map(|((name, _), part)| format!("{name}: {part}"));
                format!("{} {{ {} }}", own.name, fields.collect::<Vec<_>>().join(", "))
            }
            (Head::List { is_open, .. }, _) => {
                parts.extend(is_open.then(|| "..".to_owned()));
                format!("[{}]", parts.join(", "))
            }
            _ => "_".to_owned(),
        }
    }
}

/// Splits the values of `ty` so that none of `heads` tells two of one class apart.
fn classes(ty: &Type, heads: &[&Head]) -> Vec<Head> {
    match ty {
        Type::Optional(_) => vec![Head::Exactly(Value::Null), Head::Present],
        Type::Bool => [false, true].map(|own| Head::Exactly(Value::Bool(own))).into(),
        Type::Enum(own) => (0..own.variants.len()).map(Head::Variant).collect(),
        Type::Union(own) => (0..own.case_count()).map(Head::Variant).collect(),
        Type::Record(_) => vec![Head::Record],
        Type::Int(low, high) => {
            // That is also the type of arithmetic, which knows no bounds.
            let (low, high) = if ty.widened() == *ty { (i128::MIN, i128::MAX) } else { (*low, *high) };
            let cuts = heads.iter().filter_map(|head| match head {
                Head::Ints(first, last) => Some([*first, last.saturating_add(1)]),
                _ => None,
            });
            let mut starts: Vec<i128> =
                cuts.flatten().filter(|n| (low..=high).contains(n)).chain([low]).collect();
            starts.sort_unstable();
            starts.dedup();
            let ends = starts.iter().skip(1).map(|next| next - 1).chain([high]);
            starts.iter().zip(ends).map(|(start, end)| Head::Ints(*start, end)).collect()
        }
        Type::List(_) => {
            let length = |head: &&Head| if let Head::List { length, .. } = head { length + 1 } else { 0 };
            let longer = heads.iter().map(length).max().unwrap_or(0);
            (0..=longer).map(|length| Head::List { length, is_open: length == longer }).collect()
        }
        _ => [Head::Other].into_iter().chain(heads.iter().map(|head| (*head).clone())).collect(),
    }
}

/// The patterns that are still to be looked at, the next one last.
type Row<'a> = Vec<&'a Shape>;

/// The patterns are past a limit.
pub struct TooComplex;

pub struct Coverage {
    work: usize,
}

impl Coverage {
    pub fn new() -> Coverage {
        Coverage { work: MAX_WORK }
    }

    /// A pattern for some values of `ty` that fit `wanted` and none of `earlier`.
    pub fn gap(
        &mut self,
        earlier: &[Shape],
        wanted: &Shape,
        ty: &Type,
    ) -> Result<Option<String>, TooComplex> {
        let rows = earlier.iter().map(|shape| vec![shape]).collect();
        Ok(self.find(rows, vec![wanted], std::slice::from_ref(ty), 0)?.and_then(|mut row| row.pop()))
    }

    fn spend(&mut self, work: usize) -> Result<(), TooComplex> {
        self.work.checked_sub(work).map(|left| self.work = left).ok_or(TooComplex)
    }

    /// One row for each alternative of the next pattern.
    fn spread<'a>(&mut self, mut rows: Vec<Row<'a>>) -> Result<Vec<Row<'a>>, TooComplex> {
        let mut plain = Vec::new();
        while let Some(row) = rows.pop() {
            self.spend(row.len())?;
            match row.split_last() {
                Some((Shape::Or(all), rest)) => {
                    self.spend(all.len() * rest.len())?;
                    rows.extend(all.iter().map(|one| [rest, &[one]].concat()))
                }
                _ => plain.push(row),
            }
        }
        Ok(plain)
    }

    fn find(
        &mut self,
        rows: Vec<Row>,
        wanted: Row,
        types: &[Type],
        depth: usize,
    ) -> Result<Option<Vec<String>>, TooComplex> {
        if rows.iter().any(|row| row.iter().all(|shape| matches!(shape, Shape::Any))) {
            return Ok(None);
        }
        let Some((ty, later)) = types.split_last().filter(|_| !rows.is_empty() || depth == 0) else {
            return Ok(Some(vec!["_".to_owned(); types.len()]));
        };
        if depth > MAX_DEPTH {
            return Err(TooComplex);
        }
        let (rows, wanted) = (self.spread(rows)?, self.spread(vec![wanted])?);
        let heads: Vec<&Head> = rows.iter().chain(&wanted).filter_map(|row| head(row)).collect();
        let classes = if heads.is_empty() && depth > 0 { vec![Head::Other] } else { classes(ty, &heads) };
        self.spend(classes.len() * (rows.len() + 1) * wanted.len())?;
        for own in &wanted {
            let mut fitting: Vec<&Head> =
                classes.iter().filter(|class| head(own).is_none_or(|head| head.covers(class))).collect();
            // A class that no row names has the fewest rows, so it stands for all.
            let is_unnamed =
                |class: &&Head| rows.iter().filter_map(|row| head(row)).all(|head| !head.covers(class));
            if let Some(class) = fitting.iter().copied().find(is_unnamed).filter(|_| head(own).is_none()) {
                fitting = vec![class];
            }
            for class in fitting {
                let parts = class.part_types(ty);
                self.spend((types.len() + parts.len()) * (rows.len() + 1))?;
                let inner = rows.iter().filter_map(|row| opened(row, class, parts.len())).collect();
                let types: Vec<Type> = later.iter().chain(parts.iter().rev()).cloned().collect();
                let Some(own) = opened(own, class, parts.len()) else { continue };
                if let Some(mut found) = self.find(inner, own, &types, depth + 1)? {
                    let parts = found.drain(later.len()..).rev().collect();
                    found.push(class.written(ty, parts));
                    return Ok(Some(found));
                }
            }
        }
        Ok(None)
    }
}

fn head<'a>(row: &Row<'a>) -> Option<&'a Head> {
    if let Shape::Is(head, _) = row.last()? { Some(head) } else { None }
}

/// `row` with the parts of its next pattern in the place of that, if it takes values of `class`.
fn opened<'a>(row: &Row<'a>, class: &Head, arity: usize) -> Option<Row<'a>> {
    let (next, rest) = row.split_last()?;
    let parts: &[Shape] = match next {
        Shape::Is(head, parts) => head.covers(class).then_some(parts)?,
        _ => &[],
    };
    Some(
        rest.iter().copied().chain((0..arity).rev().map(|at| parts.get(at).unwrap_or(&Shape::Any))).collect(),
    )
}
