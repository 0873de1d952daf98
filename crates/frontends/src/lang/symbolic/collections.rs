//! The built-in functions on symbolic values. `None` means that the result is opaque.

use sparring_model::solve::terms::{FALSE, Function, Sort, TRUE, Term};
use sparring_model::value::{FEW, Value};

use super::execute::Executor;
use super::{Entry, Sym};
use crate::lang::builtins::{self, Builtin, Mutator};
use crate::lang::bytewise::{self, Bytewise};
use crate::lang::ir::{Binary, Collection, Expr};

fn known(n: i64) -> Sym {
    Sym::Known(Value::Int(n))
}

impl Executor<'_> {
    fn entries(&mut self, value: &Sym) -> Option<(Collection, Vec<Entry>)> {
        if matches!(value, Sym::Known(value) if builtins::size(value) > self.fuel) {
            return None;
        }
        let Sym::Many(kind, entries) = value.opened() else { return None };
        self.afford(entries.len()).then(|| (kind, entries.to_vec()))
    }

    /// In the order in which the evaluator visits them. For a set whose order is not known, that is a guess.
    fn ordered(&mut self, value: &Sym) -> Option<Vec<Entry>> {
        let (kind, mut entries) = self.entries(value)?;
        if kind != Collection::List {
            let key =
                |entry: &Entry| if let Sym::Known(value) = &entry.key { Some(value.clone()) } else { None };
            self.is_exact &= entries.len() < 2 || entries.iter().all(|entry| key(entry).is_some());
            entries.sort_by_key(key);
        }
        Some(entries)
    }

    pub fn items(&mut self, source: &Expr) -> Option<Vec<Entry>> {
        let source = self.eval(source);
        self.ordered(&source)
    }

    /// Of entries with equal keys in a set or map, the last wins.
    pub fn collection(&mut self, kind: Collection, mut entries: Vec<Entry>) -> Sym {
        if kind != Collection::List {
            if !self.afford(entries.len() * entries.len()) {
                return self.opaque();
            }
            for at in 0..entries.len() {
                let is_repeated = self.holds_key(&entries[at + 1..], &entries[at].key.clone());
                let is_last = self.terms.not(is_repeated);
                entries[at].when = self.terms.and(entries[at].when, is_last);
            }
        }
        entries.retain(|entry| entry.when != FALSE);
        let plain = |part: &Sym| if let Sym::Known(value) = part { Some(value.clone()) } else { None };
        let keys: Option<Vec<Value>> =
            entries.iter().map(|entry| plain(&entry.key).filter(|_| entry.when == TRUE)).collect();
        let values: Option<Vec<Value>> =
            entries.iter().filter_map(|entry| entry.value.as_ref()).map(plain).collect();
        match (kind, keys.zip(values)) {
            (Collection::List, Some((keys, _))) => Sym::Known(Value::list(keys)),
            (Collection::Set, Some((keys, _))) => Sym::Known(Value::set(keys)),
            (Collection::Map, Some((keys, values))) => {
                Sym::Known(Value::map(keys.into_iter().zip(values).collect()))
            }
            (_, None) => Sym::Many(kind, entries.into()),
        }
    }

    /// For each entry, whether it is there with this key.
    fn hits(&mut self, entries: &[Entry], key: &Sym) -> Vec<Term> {
        let hit = |entry: &Entry| {
            let is_equal = self.equal(&entry.key, key);
            self.terms.and(entry.when, is_equal)
        };
        entries.iter().map(hit).collect()
    }

    fn holds_key(&mut self, entries: &[Entry], key: &Sym) -> Term {
        let hits = self.hits(entries, key);
        self.any(hits)
    }

    /// How many entries are there before each one, and lastly in all.
    fn positions(&mut self, entries: &[Entry]) -> Vec<Sym> {
        let mut positions = vec![known(0)];
        for entry in entries {
            let one = self.choose(entry.when, &known(1), &known(0));
            positions.push(self.binary(Binary::Add, &positions[positions.len() - 1], &one));
        }
        positions
    }

    /// For each entry, whether it is there and its position stands in this relation to `index`.
    fn placed(&mut self, entries: &[Entry], relation: Binary, index: &Sym) -> Vec<Term> {
        let positions = self.positions(entries);
        let placed = |(entry, position): (&Entry, Sym)| {
            let fits = self.binary(relation, &position, index);
            let fits = self.term(&fits, Sort::Bool);
            self.terms.and(entry.when, fits)
        };
        entries.iter().zip(positions).map(placed).collect()
    }

    /// The entries for which `keeps` holds, or with `inverts`, does not.
    fn select(&mut self, entries: &[Entry], keeps: Vec<Term>, inverts: bool) -> Vec<Entry> {
        let select = |(entry, keeps): (&Entry, Term)| {
            let keeps = if inverts { self.terms.not(keeps) } else { keeps };
            Entry { when: self.terms.and(entry.when, keeps), ..entry.clone() }
        };
        entries.iter().zip(keeps).map(select).collect()
    }

    /// The value of the first entry whose condition holds. Without a default, one must.
    fn first_of(&mut self, options: Vec<(Term, Sym)>, default: Option<&Sym>) -> Sym {
        if default.is_none() {
            let some = self.any(options.iter().map(|(hit, _)| *hit).collect());
            self.require(some);
        }
        let last =
            default.or(options.last().map(|(_, value)| value)).cloned().unwrap_or_else(|| self.opaque());
        options.iter().rev().fold(last, |otherwise, (hit, value)| self.choose(*hit, value, &otherwise))
    }

    /// For a large known collection and an unknown int: the values, each with the condition that `key` is in a
    /// stretch of keys that have it. A set's items count as keys with one value.
    fn stretches(&mut self, collection: &Sym, key: &Sym) -> Option<Vec<(Term, Sym)>> {
        let (Sym::Known(collection), Some(Sort::Int)) = (collection, self.sort(key)) else { return None };
        if builtins::size(collection) <= FEW || !self.afford(builtins::size(collection)) {
            return None;
        }
        let int = |key: &Value| if let Value::Int(n) = key { Some(*n) } else { None };
        let pairs: Vec<(i64, &Value)> = match collection {
            Value::List(items) => (0..).zip(items).collect(),
            Value::Set(items) => {
                items.iter().map(|item| Some((int(item)?, &Value::Bool(true)))).collect::<Option<_>>()?
            }
            Value::Map(map) => {
                map.iter().map(|(key, value)| Some((int(key)?, value))).collect::<Option<_>>()?
            }
            _ => return None,
        };
        let option = |stretch: &[(i64, &Value)]| {
            let (low, high) = (known(stretch[0].0), known(stretch[stretch.len() - 1].0));
            let inside = match stretch {
                [_] => self.equal(&low, key),
                _ => {
                    let [above, below] = [[&low, key], [key, &high]].map(|pair| {
                        let holds = self.apply(Function::AtMost, &pair, Sort::Int);
                        self.term(&holds, Sort::Bool)
                    });
                    self.terms.and(above, below)
                }
            };
            (inside, Sym::Known(stretch[0].1.clone()))
        };
        Some(pairs.chunk_by(|a, b| a.0 + 1 == b.0 && a.1 == b.1).map(option).collect())
    }

    pub fn lookup(&mut self, collection: &Sym, key: &Sym, default: Option<&Sym>) -> Option<Sym> {
        if let (Sym::Known(collection), Sym::Known(key)) = (collection, key)
            && let Some(value) = builtins::index(collection, key)
        {
            return Some(Sym::Known(value.clone()));
        }
        if let Some(options) = self.stretches(collection, key) {
            return Some(self.first_of(options, default));
        }
        let (kind, entries) = self.entries(collection)?;
        let hits = if kind == Collection::List {
            self.placed(&entries, Binary::Eq, key)
        } else {
            self.hits(&entries, key)
        };
        let options =
            hits.into_iter().zip(entries).map(|(hit, entry)| (hit, entry.value.unwrap_or(entry.key)));
        Some(self.first_of(options.collect(), default))
    }

    pub fn store(&mut self, collection: &Sym, key: &Sym, new: &Sym) -> Option<Sym> {
        if let (Sym::Known(collection), Sym::Known(key), Sym::Known(new)) = (collection, key, new) {
            let mut changed = collection.clone();
            match &mut changed {
                Value::Map(map) => map.insert(key.clone(), new.clone()),
                Value::Bytes(bytes) => {
                    if bytewise::set(bytes, key, new).is_err() {
                        return Some(self.fault());
                    }
                }
                list => match builtins::index_mut(list, key) {
                    Ok(item) => *item = new.clone(),
                    Err(_) => return Some(self.fault()),
                },
            }
            return Some(Sym::Known(changed));
        }
        let (kind, mut entries) = self.entries(collection)?;
        if kind == Collection::List {
            self.lookup(collection, key, None);
            let hits = self.placed(&entries, Binary::Eq, key);
            entries
                .iter_mut()
                .zip(hits)
                .for_each(|(entry, hit)| entry.key = self.choose(hit, new, &entry.key));
        } else {
            entries.push(Entry { when: TRUE, key: key.clone(), value: Some(new.clone()) });
        }
        let changed = self.collection(kind, entries);
        if collection.is_bytes() { self.bytewise(Bytewise::ToBytes, &[changed]) } else { Some(changed) }
    }

    pub fn same_entries(&mut self, kind: Collection, a: &[Entry], b: &[Entry]) -> Term {
        let (own, theirs) = (self.positions(a), self.positions(b));
        let mut parts = vec![self.equal(&own[a.len()], &theirs[b.len()])];
        for (entry, position) in a.iter().zip(own) {
            let mut hits = self.hits(b, &entry.key);
            for ((hit, other), place) in hits.iter_mut().zip(b).zip(&theirs) {
                let also = match entry.value.as_ref().zip(other.value.as_ref()) {
                    Some((value, other)) => self.equal(value, other),
                    None if kind == Collection::List => self.equal(&position, place),
                    None => TRUE,
                };
                *hit = self.terms.and(*hit, also);
            }
            let is_matched = self.any(hits);
            parts.push(self.terms.implies(entry.when, is_matched));
        }
        self.all(parts)
    }

    /// `+`, `-` and `*` on collections.
    pub fn combine(&mut self, operator: Binary, left: &Sym, right: &Sym) -> Option<Sym> {
        let ((kind, a), (_, b)) = (self.entries(left)?, self.entries(right)?);
        if operator == Binary::Add {
            let both = self.collection(kind, [a, b].concat());
            return Some(self.like(&[left], both));
        }
        if kind != Collection::Set {
            return None;
        }
        let shared = a.iter().map(|entry| self.holds_key(&b, &entry.key)).collect();
        let kept = self.select(&a, shared, operator == Binary::Sub);
        Some(self.collection(kind, kept))
    }

    pub fn mutate(&mut self, target: &Sym, how: Mutator, args: &[Sym]) -> Option<Sym> {
        let plain = |part: &Sym| if let Sym::Known(value) = part { Some(value.clone()) } else { None };
        if let (Some(mut value), Some(args)) =
            (plain(target), args.iter().map(plain).collect::<Option<Vec<_>>>())
        {
            return Some(if how.apply(&mut value, &args).is_ok() { Sym::Known(value) } else { self.fault() });
        }
        let (kind, entries) = match how {
            Mutator::Assign => return Some(args[0].clone()),
            Mutator::Update(operator) => return Some(self.binary(operator, target, &args[0])),
            _ => self.entries(target)?,
        };
        let new = |key: &Sym| vec![Entry { when: TRUE, key: key.clone(), value: None }];
        let entries = match (how, args) {
            (Mutator::Clear, _) => Vec::new(),
            (Mutator::Insert, [key, value]) if kind == Collection::Map => {
                return self.store(target, key, value);
            }
            (Mutator::Insert, [index, item]) => {
                let before = self.placed(&entries, Binary::Lt, index);
                [self.select(&entries, before.clone(), false), new(item), self.select(&entries, before, true)]
                    .concat()
            }
            (Mutator::Remove, [key]) => {
                let (mut firsts, mut seen) = (Vec::new(), FALSE);
                for hit in self.hits(&entries, key) {
                    let is_first = self.terms.not(seen);
                    firsts.push(self.terms.and(hit, is_first));
                    seen = if kind == Collection::List { self.terms.or(seen, hit) } else { FALSE };
                }
                self.select(&entries, firsts, true)
            }
            (_, [item]) => [entries, new(item)].concat(),
            _ => {
                let length = self.positions(&entries).pop()?;
                let index =
                    if how == Mutator::Pop { self.binary(Binary::Sub, &length, &known(1)) } else { known(0) };
                self.lookup(target, &index, None);
                let hits = self.placed(&entries, Binary::Eq, &index);
                self.select(&entries, hits, true)
            }
        };
        Some(self.collection(kind, entries))
    }

    pub fn builtin(&mut self, builtin: Builtin, operands: &[Sym]) -> Option<Sym> {
        use Builtin::*;
        let subject = &operands[0];
        match (builtin, &operands[1..]) {
            (Unwrap, _) => return Some(self.unwrap(subject)),
            (Get, [key]) => return self.lookup(subject, key, Some(&Sym::Known(Value::Null))),
            (Numeric(crate::lang::numbers::Numeric::IsNan), _) => {
                let is_nan = self.equal(subject, &Sym::Known(Value::float(f64::NAN)));
                return Some(self.scalar(is_nan));
            }
            (Numeric(_), _) => return None,
            (Bytewise(own), _) => return self.bytewise(own, operands),
            _ => {}
        }
        if let (Contains, [Sym::Known(Value::Set(_) | Value::Map(_)), item]) = (builtin, operands)
            && let Some(stretches) = self.stretches(subject, item)
        {
            let is_there = self.any(stretches.into_iter().map(|(inside, _)| inside).collect());
            return Some(self.scalar(is_there));
        }
        let truth = |this: &mut Self, value: Sym| this.term(&value, Sort::Bool);
        Some(match (builtin, self.sort(subject), &operands[1..]) {
            (IsEmpty, ..) => {
                let length = self.builtin(Len, operands)?;
                self.binary(Binary::Eq, &length, &known(0))
            }
            (Len, Some(_), _) => self.apply(Function::Length, &[subject], Sort::Str),
            (Len, None, _) if matches!(subject, Sym::Opaque(_)) => {
                let length = self.function("len", operands);
                let length = Sym::Scalar(self.term(&length, Sort::Int));
                let is_natural = self.inside(&sparring_model::types::Type::Int(0, i64::MAX.into()), &length);
                self.require(is_natural);
                length
            }
            (Contains, Some(_), [part]) => self.apply(Function::Contains, &[subject, part], Sort::Str),
            (StartsWith, _, [part]) => self.apply(Function::StartsWith, &[subject, part], Sort::Str),
            (EndsWith, _, [part]) => self.apply(Function::EndsWith, &[subject, part], Sort::Str),
            (Take | Drop, Some(_), [count]) => {
                let is_natural = self.inside(&sparring_model::types::Type::Int(0, i64::MAX.into()), count);
                self.require(is_natural);
                let (text, count, zero) =
                    (self.term(subject, Sort::Str), self.term(count, Sort::Int), self.terms.int(0));
                let rest = self.terms.apply(Function::Length, &[text]);
                Sym::Scalar(self.terms.apply(
                    Function::Substring,
                    &if builtin == Take { [text, zero, count] } else { [text, count, rest] },
                ))
            }
            (ToStr, Some(Sort::Str), _) => subject.clone(),
            (Abs, ..) => {
                let negated = self.binary(Binary::Sub, &known(0), subject);
                self.builtin(Max, &[subject.clone(), negated])?
            }
            (Min | Max, _, [other]) => {
                let is_first = self.apply(
                    Function::AtMost,
                    &if builtin == Min { [subject, other] } else { [other, subject] },
                    Sort::Int,
                );
                let is_first = truth(self, is_first);
                self.choose(is_first, subject, other)
            }
            (Get, _, [key, default]) => self.lookup(subject, key, Some(default))?,
            (_, Some(_), _) => return None,
            (Take | Drop | Reversed, None, rest) => {
                let items = self.on_collection(builtin, subject, rest)?;
                self.like(&[subject], items)
            }
            (_, None, rest) => self.on_collection(builtin, subject, rest)?,
        })
    }

    fn on_collection(&mut self, builtin: Builtin, subject: &Sym, rest: &[Sym]) -> Option<Sym> {
        use Builtin::*;
        let (kind, entries) = self.entries(subject)?;
        let keys = |entries: Vec<Entry>| {
            entries.into_iter().map(|entry| Entry { value: None, ..entry }).collect::<Vec<_>>()
        };
        let fold = |this: &mut Self, operator: Binary, neutral: Sym| {
            entries.iter().fold(neutral.clone(), |so_far, entry| {
                let item = this.choose(entry.when, &entry.key, &neutral);
                match operator {
                    Binary::Add => this.apply(Function::Add, &[&so_far, &item], Sort::Int),
                    _ => {
                        let [a, b] = [so_far, item].map(|side| this.term(&side, Sort::Bool));
                        let both =
                            if operator == Binary::And { this.terms.and(a, b) } else { this.terms.or(a, b) };
                        this.scalar(both)
                    }
                }
            })
        };
        Some(match (builtin, rest) {
            (Len, _) => self.positions(&entries).pop()?,
            (Contains, [item]) => {
                let is_there = self.holds_key(&entries, item);
                self.scalar(is_there)
            }
            (Sum, _) => fold(self, Binary::Add, known(0)),
            (All, _) => fold(self, Binary::And, Sym::Known(Value::Bool(true))),
            (Any, _) => fold(self, Binary::Or, Sym::Known(Value::Bool(false))),
            (First | Last, _) if kind == Collection::List => {
                let mut options: Vec<_> = entries.into_iter().map(|entry| (entry.when, entry.key)).collect();
                if builtin == Last {
                    options.reverse();
                }
                self.first_of(options, None)
            }
            (First | Last | Min | Max, _) => {
                entries.iter().try_for_each(|entry| self.sort(&entry.key).map(drop))?;
                let mut best = self
                    .first_of(entries.iter().map(|entry| (entry.when, entry.key.clone())).collect(), None);
                for entry in &entries {
                    let is_better = self.binary(
                        if matches!(builtin, First | Min) { Binary::Lt } else { Binary::Gt },
                        &entry.key,
                        &best,
                    );
                    let is_better = self.term(&is_better, Sort::Bool);
                    let wins = self.terms.and(entry.when, is_better);
                    best = self.choose(wins, &entry.key, &best);
                }
                best
            }
            (Take | Drop, [count]) => {
                let before = self.placed(&entries, Binary::Lt, count);
                let kept = self.select(&entries, before, builtin == Drop);
                self.collection(kind, kept)
            }
            (Keys | ToSet, _) => self.collection(Collection::Set, keys(entries)),
            (ToList | Reversed | Values, _) => {
                let mut items: Vec<Entry> = self
                    .ordered(subject)?
                    .into_iter()
                    .map(|entry| Entry {
                        when: entry.when,
                        key: entry.value.unwrap_or(entry.key),
                        value: None,
                    })
                    .collect();
                if builtin == Reversed {
                    items.reverse();
                }
                self.collection(Collection::List, items)
            }
            _ => return None,
        })
    }
}
