//! The types of the language, and the values that each one spans.

use std::fmt;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::value::{FEW, Value, Variant};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Type {
    Bool,
    /// Inclusive bounds. A range is an `int` to the type checker; its bounds are checked at run time.
    Int(i64, i64),
    Enum(Arc<EnumType>),
    Str,
    List(Arc<Type>),
    Set(Arc<Type>),
    Map(Arc<Type>, Arc<Type>),
    Record(Arc<RecordType>),
    /// Fits everything: the items of `[]`, or an expression whose error is already reported.
    Unknown,
}

#[derive(Debug, PartialEq, Eq)]
pub struct EnumType {
    pub name: String,
    pub variants: Vec<Value>,
    by_name: FxHashMap<String, usize>,
}

impl EnumType {
    pub fn new(name: String, variants: impl IntoIterator<Item = String>) -> EnumType {
        let mut own = EnumType { name, variants: Vec::new(), by_name: FxHashMap::default() };
        for (name, index) in variants.into_iter().zip(0..) {
            own.by_name.entry(name.clone()).or_insert(own.variants.len());
            own.variants.push(Value::Enum(Arc::new(Variant { index, name })));
        }
        own
    }

    pub fn variant(&self, name: &str) -> Option<&Value> {
        self.by_name.get(name).map(|at| &self.variants[*at])
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct RecordType {
    pub name: String,
    pub fields: Vec<(Arc<str>, Type)>,
}

impl RecordType {
    /// `values` are in the order of the fields.
    pub fn build(&self, values: impl IntoIterator<Item = Value>) -> Value {
        Value::Record(Arc::new(self.fields.iter().map(|(name, _)| name.clone()).zip(values).collect()))
    }
}

impl Type {
    pub const INT: Type = Type::Int(i64::MIN, i64::MAX);

    /// The type that holds the values of both, if they are compatible.
    pub fn unify(&self, other: &Type) -> Option<Type> {
        Some(match (self, other) {
            (Type::Unknown, known) | (known, Type::Unknown) => known.clone(),
            (Type::Int(a, b), Type::Int(c, d)) => Type::Int(*a.min(c), *b.max(d)),
            (Type::List(a), Type::List(b)) => Type::List(a.unify(b)?.into()),
            (Type::Set(a), Type::Set(b)) => Type::Set(a.unify(b)?.into()),
            (Type::Map(a, b), Type::Map(c, d)) => Type::Map(a.unify(c)?.into(), b.unify(d)?.into()),
            _ if self == other => self.clone(),
            _ => return None,
        })
    }

    /// The same type with `int` for each range outside a record.
    pub fn widened(&self) -> Type {
        match self {
            Type::Int(..) => Type::INT,
            Type::List(item) => Type::List(item.widened().into()),
            Type::Set(item) => Type::Set(item.widened().into()),
            Type::Map(key, value) => Type::Map(key.widened().into(), value.widened().into()),
            other => other.clone(),
        }
    }

    /// The type of what `for` visits.
    pub fn item(&self) -> Option<Type> {
        match self {
            Type::List(item) | Type::Set(item) | Type::Map(item, _) => Some((**item).clone()),
            Type::Unknown => Some(Type::Unknown),
            _ => None,
        }
    }

    /// Whether `test` holds for this type or any inside it.
    pub fn any(&self, test: &mut impl FnMut(&Type) -> bool) -> bool {
        test(self)
            || match self {
                Type::List(item) | Type::Set(item) => item.any(test),
                Type::Map(key, value) => key.any(test) || value.any(test),
                Type::Record(record) => record.fields.iter().any(|(_, field)| field.any(test)),
                _ => false,
            }
    }

    /// How many collections lie inside each other, at most.
    pub fn nesting(&self) -> usize {
        match self {
            Type::List(item) | Type::Set(item) => 1 + item.nesting(),
            Type::Map(key, value) => 1 + key.nesting().max(value.nesting()),
            Type::Record(record) => record.fields.iter().map(|(_, field)| field.nesting()).max().unwrap_or(0),
            _ => 0,
        }
    }

    /// Whether a well-typed value can still lie outside this type.
    pub fn has_bounds(&self) -> bool {
        self.any(&mut |part| matches!(part, Type::Int(..)) && *part != Type::INT)
    }

    /// Whether a well-typed value keeps to the ranges in this type.
    pub fn contains(&self, value: &Value) -> bool {
        match (self, value) {
            (Type::Int(low, high), Value::Int(n)) => (low..=high).contains(&n),
            (Type::List(item), Value::List(items)) | (Type::Set(item), Value::Set(items)) => {
                items.len() > FEW && !self.has_bounds() || items.all(self, |each| item.contains(each))
            }
            (Type::Map(key, value), Value::Map(map)) => {
                map.len() > FEW && !self.has_bounds()
                    || map.entries().all(self, |[k, v]| key.contains(k) && value.contains(v))
            }
            (Type::Record(record), Value::Record(fields)) => {
                record.fields.iter().zip(fields.iter()).all(|((_, ty), (_, value))| ty.contains(value))
            }
            _ => true,
        }
    }

    /// Every value of this type, if there are at most `most`.
    pub fn values(&self, most: usize) -> Option<Vec<Value>> {
        let values: Vec<Value> = match self {
            Type::Bool => vec![Value::Bool(false), Value::Bool(true)],
            Type::Int(low, high) if high.abs_diff(*low) < most as u64 => {
                (*low..=*high).map(Value::Int).collect()
            }
            Type::Enum(enumeration) => enumeration.variants.clone(),
            Type::Set(item) => {
                let choices = item.values(most.checked_ilog2()? as usize)?;
                let rows = product(choices.into_iter().map(|each| vec![None, Some(each)]), most)?;
                rows.into_iter().map(|row| Value::set(row.into_iter().flatten().collect())).collect()
            }
            Type::Map(key, value) => {
                let values = value.values(most)?;
                let entries = |key: Value| {
                    let present = values.iter().map(|value| Some((key.clone(), value.clone())));
                    std::iter::once(None).chain(present).collect()
                };
                let rows =
                    product(key.values(most.checked_ilog2()? as usize)?.into_iter().map(entries), most)?;
                rows.into_iter().map(|row| Value::map(row.into_iter().flatten().collect())).collect()
            }
            Type::Record(record) => {
                let mut left = most;
                let values = |(_, ty): &(_, Type)| ty.values(left).inspect(|own| left /= own.len().max(1));
                let fields: Option<Vec<_>> = record.fields.iter().map(values).collect();
                product(fields?, most)?.into_iter().map(|row| record.build(row)).collect()
            }
            Type::Int(..) | Type::Str | Type::List(_) | Type::Unknown => return None,
        };
        (values.len() <= most).then_some(values)
    }
}

/// The Cartesian product, if it has at most `most` rows.
fn product<T: Clone>(columns: impl IntoIterator<Item = Vec<T>>, most: usize) -> Option<Vec<Vec<T>>> {
    columns.into_iter().try_fold(vec![Vec::new()], |rows, column| {
        let extend = |row: &Vec<T>, last: &T| row.iter().chain([last]).cloned().collect();
        (rows.len().checked_mul(column.len())? <= most)
            .then(|| rows.iter().flat_map(|row| column.iter().map(|last| extend(row, last))).collect())
    })
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Type::Bool => f.write_str("bool"),
            Type::Int(i64::MIN, i64::MAX) => f.write_str("int"),
            Type::Int(low, high) => write!(f, "{low}..={high}"),
            Type::Enum(enumeration) => f.write_str(&enumeration.name),
            Type::Str => f.write_str("str"),
            Type::List(item) => write!(f, "list<{item}>"),
            Type::Set(item) => write!(f, "set<{item}>"),
            Type::Map(key, value) => write!(f, "map<{key}, {value}>"),
            Type::Record(record) => f.write_str(&record.name),
            Type::Unknown => f.write_str("_"),
        }
    }
}
