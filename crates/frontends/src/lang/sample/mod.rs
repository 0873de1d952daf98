//! Draws a value from a domain too large to list.

mod bytes;
mod mixed;
mod plain;

use std::ops::RangeInclusive;

use rand::Rng;
use sparring_model::action::Action;
use sparring_model::chooser::{Chooser, Palette};
use sparring_model::types::{Case, Type, UnionType};
use sparring_model::value::Value;

use super::builtins::size;
use super::domain::{Domain, FINITE};
use super::flow::{Flows, Kind, Part};
use super::hints::Hints;
use super::ir::Program;
use super::sieve::{member, rank};
use mixed::Outside;
pub use mixed::Row;

/// How many variants may lie inside each other, and how many in a hard value.
const LEVELS: usize = 4;
const DEEP: usize = 24;
/// The parts of one input after which its collections stay empty and its variants simple.
const MAX_PARTS: usize = 2_000;
/// About what an item of a collection takes on a wire.
const ITEM_BYTES: usize = 16;
/// A guard's upper bound on a length is aimed at up to this, and beyond it only where long values are hard ones.
const MODEST_LENGTH: usize = 64;

pub struct Sampler<'a> {
    pub program: &'a Program,
    pub variables: &'a [Value],
    pub hints: Hints<'a>,
    /// With these, each value has a kind.
    pub flows: Option<&'a Flows>,
    pub row: &'a mut Row,
    pub chooser: &'a mut Chooser,
}

impl Sampler<'_> {
    /// `None` if the domain is empty, or lacks what the chooser's focus asks for.
    pub fn draw(&mut self, ty: &Type, kind: Option<Kind>, domain: &Domain) -> Option<Value> {
        let palette = self.chooser.palette;
        let is_deep = matches!(palette, Palette::Mixed(mix) if self.chooser.chance(0.1 * mix.hard));
        Some(
            match (
                self.value(ty, kind, domain, if is_deep { DEEP } else { LEVELS })?,
                self.hints.lengths.take(),
            ) {
                (Value::Bytes(bytes), Some(lengths)) => self.resized(&bytes, kind, &lengths),
                (value, _) => value,
            },
        )
    }

    /// `levels` is how many more variants may lie inside each other.
    fn value(&mut self, ty: &Type, kind: Option<Kind>, domain: &Domain, levels: usize) -> Option<Value> {
        self.row.parts += 1;
        let value = match self.mixed(ty, kind, domain) {
            Err(Outside) => return None,
            Ok(Some(value)) => value,
            Ok(None) => self.within(ty, kind, domain, levels)?,
        };
        self.row.note(kind, &value);
        Some(value)
    }

    fn within(&mut self, ty: &Type, kind: Option<Kind>, domain: &Domain, levels: usize) -> Option<Value> {
        match domain {
            Domain::All => self.any(ty, kind, levels),
            Domain::Among(values) => self.chooser.pick(values).cloned(),
            Domain::Ints(intervals) => {
                let interval = *self.chooser.pick(intervals)?;
                Some(if *ty == Type::Float {
                    Value::float(self.float(interval))
                } else {
                    Value::int(self.int(ty, interval))
                })
            }
            Domain::Sieved(sieve) => self.sieved(ty, sieve),
            Domain::Members(collection) => {
                let held = |value: &Value| rank(collection, value).ok();
                let hinted =
                    if self.chooser.chance(0.4) { self.hints.hinted(self.chooser, held) } else { None };
                let at = hinted.unwrap_or_else(|| self.chooser.random.random_range(0..size(collection)));
                member(collection, at).cloned()
            }
        }
    }

    fn part(&mut self, ty: &Type, whole: Option<Kind>, part: Part, levels: usize) -> Option<Value> {
        let kind = self.flows.zip(whole).and_then(|(flows, whole)| flows.part(whole, part));
        self.value(ty, kind, &Domain::All, levels)
    }

    /// Only the innermost collection may be long, so that nesting does not multiply sizes.
    fn count(&mut self, item: &Type, kind: Option<Kind>) -> usize {
        // Only the outermost has lengths from the guard, and it is counted first.
        let lengths = self.hints.lengths.take();
        let usual = if self.row.parts > MAX_PARTS {
            0
        } else if item.any(&mut |part| *part != Type::Bytes && part.item().is_some()) {
            self.chooser.random.random_range(0..=2)
        } else {
            self.hard_count(kind).unwrap_or_else(|| self.length(0..=4))
        };
        lengths.map_or(usual, |lengths| self.length_within(&lengths, usual, ITEM_BYTES))
    }

    /// Mostly `usual` if that is among `lengths`, and else one at or near an end. An item takes `width` bytes.
    fn length_within(&mut self, lengths: &Domain, usual: usize, width: usize) -> usize {
        let Domain::Ints(intervals) = lengths else { return usual };
        let room = if let Palette::Mixed(mix) = self.chooser.palette { mix.longest / width } else { 0 };
        let most = room.max(MODEST_LENGTH) as i128;
        let reached = intervals.partition_point(|(low, _)| *low <= most).max(1);
        let (low, high) = intervals[self.chooser.random.random_range(0..reached)];
        let is_allowed = lengths.contains(&Value::Int(usual as i64));
        match self.chooser.random.random_range(0..10) {
            0..=4 if is_allowed => usual,
            0..=1 | 5..=6 => low as usize,
            2 | 7..=8 if high <= most => high as usize,
            _ if is_allowed => usual,
            _ => self.chooser.random.random_range(low..=high.min(low + 16)) as usize,
        }
    }

    /// A length that is usually small, and sometimes near a number in the guard.
    fn length(&mut self, usual: RangeInclusive<usize>) -> usize {
        let stated =
            |value: &Value| if let Value::Int(n @ 0..=4096) = value { Some(*n as usize) } else { None };
        let stated: Vec<usize> = self.hints.guard.iter().filter_map(stated).collect();
        match self.chooser.pick(&stated).copied().filter(|_| self.chooser.chance(0.5)) {
            Some(length) => (length + self.chooser.random.random_range(0..3)).saturating_sub(1),
            None => self.chooser.random.random_range(usual),
        }
    }

    /// A mix favours some variants, as a swarm does some actions.
    fn variant(&mut self, count: usize) -> usize {
        let favoured = if let Palette::Mixed(mix) = self.chooser.palette { mix.families } else { !0 };
        let drawn = std::iter::repeat_with(|| self.chooser.random.random_range(0..count));
        drawn
            .enumerate()
            .find(|(tries, at)| favoured >> (at % 32) & 1 == 1 || *tries == 2)
            .map_or(0, |(_, at)| at)
    }

    fn case<'t>(&mut self, union: &'t UnionType, levels: usize) -> Option<&'t Case> {
        let model =
            self.chooser.focus.as_ref().filter(|own| own.keeps_variants).and_then(|own| own.actions.first());
        let kept = model.into_iter().flat_map(Action::args).find_map(|arg| match arg {
            Value::Tagged(own) if own.tag.owner == union.name && self.row.variants == 0 => {
                Some(own.tag.index as usize)
            }
            _ => None,
        });
        self.row.variants += 1;
        let asked =
            self.hints.variants.iter().filter(|own| own.union.name == union.name && self.row.variants == 1);
        let asked: Vec<usize> = asked.map(|own| own.index as usize).collect();
        // A deep value only comes about if the variants that nest are preferred.
        let nests = |ty: &Type| ty.any_outside_unions(&mut |part| matches!(part, Type::Union(_)));
        let is_deep = levels > LEVELS && self.row.variants < 2 * DEEP;
        let nesting = union.cases().filter(|case| is_deep && case.types.iter().any(nests));
        let nesting: Vec<usize> = nesting.map(|case| case.tag.index as usize).collect();
        let asked = self.chooser.pick(&asked).copied().filter(|_| self.chooser.chance(0.8));
        let chosen = kept.or(asked).or_else(|| self.chooser.pick(&nesting).copied());
        union.case(chosen.unwrap_or_else(|| self.variant(union.case_count())))
    }

    fn any(&mut self, ty: &Type, kind: Option<Kind>, levels: usize) -> Option<Value> {
        Some(match ty {
            Type::Bool | Type::Unknown => Value::Bool(self.chooser.chance(0.5)),
            Type::Int(low, high) => Value::int(self.int(ty, (*low, *high))),
            Type::Float => Value::float(self.float(FINITE)),
            Type::Str => Value::str(&self.string(kind)),
            Type::Bytes => self.bytes(kind),
            Type::Temporal(_) => ty.simplest()?,
            Type::Enum(enumeration) => enumeration.variants[self.variant(enumeration.variants.len())].clone(),
            Type::Optional(_) if self.chooser.chance(0.4) => Value::Null,
            Type::Optional(inner) => self.any(inner, kind, levels)?,
            Type::Union(union) if union.is_recursive() && (levels == 0 || self.row.parts > MAX_PARTS) => {
                ty.simplest()?
            }
            Type::Union(union) => {
                let (case, levels) = (self.case(union, levels)?, levels - usize::from(union.is_recursive()));
                let part = |(at, ty)| self.part(ty, kind, Part::Carried(case.tag.index, at), levels);
                case.build(case.types.iter().enumerate().map(part).collect::<Option<Vec<_>>>()?)
            }
            Type::List(item) | Type::Set(item) => {
                let items = (0..self.count(item, kind)).map(|_| self.part(item, kind, Part::Each, levels));
                let items = items.collect::<Option<_>>()?;
                if matches!(ty, Type::Set(_)) { Value::set(items) } else { Value::list(items) }
            }
            Type::Map(key, value) => {
                let entries = (0..self.count(value, kind)).map(|_| {
                    self.part(key, kind, Part::Each, levels).zip(self.part(value, kind, Part::Entry, levels))
                });
                Value::map(entries.collect::<Option<_>>()?)
            }
            Type::Record(record) => {
                let fields = record
                    .fields
                    .iter()
                    .enumerate()
                    .map(|(at, (_, ty))| self.part(ty, kind, Part::Field(at), levels));
                record.build(fields.collect::<Option<Vec<_>>>()?)
            }
        })
    }
}
