//! An enum whose variants carry values. It may hold itself.

use std::fmt;
use std::sync::{Arc, OnceLock};

use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use super::Type;
use crate::value::{MAX_NESTING, Tag, Tagged, Value};

/// It is named first and gets its cases later, so that they can mention it. One that does is never freed.
pub struct UnionType {
    pub name: Arc<str>,
    cases: OnceLock<IndexMap<String, Case>>,
    facts: OnceLock<Facts>,
}

/// One variant.
#[derive(Debug)]
pub struct Case {
    pub tag: Arc<Tag>,
    pub types: Vec<Type>,
}

/// What follows from all the types that it reaches. These have their cases before anything asks.
struct Facts {
    has_bounds: bool,
    is_recursive: bool,
    simplest: Option<Value>,
    declarations: String,
}

impl Case {
    /// The caller keeps to [`MAX_NESTING`].
    pub fn build(&self, values: impl IntoIterator<Item = Value>) -> Value {
        Value::Tagged(Arc::new(Tagged::new(self.tag.clone(), values.into_iter().collect())))
    }
}

impl UnionType {
    pub fn new(name: &str) -> UnionType {
        UnionType { name: name.into(), cases: OnceLock::new(), facts: OnceLock::new() }
    }

    /// Gives each variant's name, the names of its values if they have any, and their types. Only the first call counts.
    pub fn define(&self, variants: impl IntoIterator<Item = (String, Vec<Arc<str>>, Vec<Type>)>) {
        let mut cases = IndexMap::new();
        for (name, fields, types) in variants {
            let tag = Tag { index: cases.len() as u32, name: name.clone(), owner: self.name.clone(), fields };
            cases.entry(name).or_insert(Case { tag: tag.into(), types });
        }
        self.cases.get_or_init(|| cases);
    }

    pub fn is_defined(&self) -> bool {
        self.cases.get().is_some()
    }

    /// In the order of the declaration.
    pub fn cases(&self) -> impl Iterator<Item = &Case> + Clone {
        self.cases.get().into_iter().flat_map(IndexMap::values)
    }

    pub fn case_count(&self) -> usize {
        self.cases.get().map_or(0, IndexMap::len)
    }

    pub fn case(&self, index: usize) -> Option<&Case> {
        self.cases.get()?.get_index(index).map(|(_, case)| case)
    }

    pub fn named(&self, name: &str) -> Option<&Case> {
        self.cases.get()?.get(name)
    }

    /// Whether it, or an enum inside it, holds itself.
    pub fn is_recursive(&self) -> bool {
        self.facts().is_recursive
    }

    pub(super) fn has_bounds(&self) -> bool {
        self.facts().has_bounds
    }

    /// One of the least depth. `None` if every value would nest without end, or past the limit.
    pub(super) fn simplest(&self) -> Option<Value> {
        self.facts().simplest.clone()
    }

    /// As in a model.
    pub fn declaration(&self) -> String {
        let case = |case: &Case| {
            let value = |(at, ty): (usize, &Type)| match case.tag.fields.get(at) {
                Some(name) => format!("{name}: {ty}"),
                None => ty.to_string(),
            };
            let values: Vec<String> = case.types.iter().enumerate().map(value).collect();
            let name = &case.tag.name;
            if values.is_empty() { name.clone() } else { format!("{name}({})", values.join(", ")) }
        };
        format!("enum {} {{ {} }}", self.name, self.cases().map(case).collect::<Vec<_>>().join(", "))
    }

    pub(super) fn carried(&self) -> impl Iterator<Item = &Type> {
        self.cases().flat_map(|case| &case.types)
    }

    fn facts(&self) -> &Facts {
        self.facts.get_or_init(|| {
            let (mut has_bounds, mut declarations) = (false, self.declaration());
            let mut unions: IndexMap<&str, &UnionType> = IndexMap::from([(&*self.name, self)]);
            let mut next = 0;
            while let Some((_, &union)) = unions.get_index(next) {
                for ty in union.carried() {
                    ty.any_outside_unions(&mut |part| {
                        has_bounds |= part.is_range();
                        declarations.extend(match part {
                            Type::Union(inner) => {
                                unions.insert(&inner.name, inner).is_none().then(|| inner.declaration())
                            }
                            _ => part.declaration(),
                        });
                        false
                    });
                }
                next += 1;
            }
            let unions: Vec<&UnionType> = unions.into_values().collect();
            Facts { has_bounds, is_recursive: !ends(&unions), simplest: simplest(&unions), declarations }
        })
    }
}

/// Whether no chain of these enums, each inside the one before, is longer than [`MAX_NESTING`].
fn ends(unions: &[&UnionType]) -> bool {
    let mut open: FxHashMap<&str, &UnionType> = unions.iter().map(|union| (&*union.name, *union)).collect();
    for _ in 0..MAX_NESTING {
        let is_open =
            &mut |part: &Type| matches!(part, Type::Union(inner) if open.contains_key(&*inner.name));
        let still = unions.iter().filter(|union| union.carried().any(|ty| ty.any_outside_unions(is_open)));
        let still: FxHashMap<&str, &UnionType> = still.map(|union| (&*union.name, *union)).collect();
        if still.is_empty() || still.len() == open.len() {
            return still.is_empty();
        }
        open = still;
    }
    false
}

/// Of the first enum. Each round builds on the values that the rounds before have found.
fn simplest(unions: &[&UnionType]) -> Option<Value> {
    let mut known: FxHashMap<&str, Value> = FxHashMap::default();
    while !known.contains_key(&*unions[0].name) {
        let build = |case: &Case| {
            let values =
                case.types.iter().map(|ty| ty.simplest_with(&|inner| known.get(&*inner.name).cloned()));
            Some(case.build(values.collect::<Option<Vec<_>>>()?)).filter(|value| value.depth() <= MAX_NESTING)
        };
        let open = unions.iter().filter(|union| !known.contains_key(&*union.name));
        let found: Vec<_> = open
            .filter_map(|union| {
                Some((&*union.name, union.cases().filter_map(build).min_by_key(Value::depth)?))
            })
            .collect();
        if found.is_empty() {
            break;
        }
        known.extend(found);
    }
    known.remove(&*unions[0].name)
}

/// Those of two models are equal if they are declared alike, with all that they hold.
impl PartialEq for UnionType {
    fn eq(&self, other: &UnionType) -> bool {
        std::ptr::eq(self, other)
            || self.name == other.name && self.facts().declarations == other.facts().declarations
    }
}

impl Eq for UnionType {}

impl fmt::Debug for UnionType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.declaration())
    }
}
