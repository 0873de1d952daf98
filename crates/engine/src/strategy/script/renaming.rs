//! What the values of a recorded run are called in this one.
//!
//! It works on the text of ints, strings and bytes, so it also finds an id inside a URL, or a number inside an id.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use sparring_model::value::bytes::{from_latin1, to_latin1};
use sparring_model::{ActionId, Value};

use super::kinship::Kinship;

/// A text of this many bytes does not come up twice by chance.
const DISTINCTIVE: usize = 6;
/// The most new names of one value.
const NAMES: usize = 4;
/// How many of the latest renamed values a string and an int are compared with, for a near twin.
const TWINS: [usize; 2] = [64, 4];
/// A longer string is not searched for words.
const LONGEST: usize = 4_096;

/// The text of a number, a string or bytes.
pub fn word(value: &Value) -> Option<Arc<str>> {
    match value {
        Value::Str(text) => Some(text.clone()),
        Value::Bytes(bytes) => Some(to_latin1(bytes).into()),
        Value::Int(_) | Value::Big(_) | Value::Float(_) => Some(value.to_string().into()),
        _ => None,
    }
}

pub fn is_distinctive(word: &str) -> bool {
    word.len() >= DISTINCTIVE
}

/// `text` in runs of letters and digits, and what stands between those.
fn pieces(text: &str) -> Vec<&str> {
    let runs = text.as_bytes().chunk_by(|a, b| a.is_ascii_alphanumeric() == b.is_ascii_alphanumeric());
    runs.filter_map(|run| std::str::from_utf8(run).ok()).collect()
}

/// The words of `text`, unless it is just one.
pub fn words_within(text: &str) -> Vec<&str> {
    let all = if text.len() > LONGEST { Vec::new() } else { pieces(text) };
    all.into_iter()
        .filter(|own| own.len() < text.len() && own.as_bytes()[0].is_ascii_alphanumeric())
        .collect()
}

/// What a distinctive text shares with its twins in case, padding or the last character.
pub fn stems(text: &str) -> Vec<String> {
    if !is_distinctive(text) || text.len() > LONGEST {
        return Vec::new();
    }
    let whole = text.trim().to_lowercase();
    let mut cut = whole.clone();
    cut.pop();
    vec![whole, cut]
}

/// A value of the kind of `like` with this text.
pub fn spelled(text: &str, like: &Value) -> Option<Value> {
    match like {
        Value::Str(_) => Some(Value::str(text)),
        Value::Bytes(_) => Some(Value::bytes(&from_latin1(text)?)),
        Value::Float(_) => text.parse().ok().map(Value::float),
        _ => text.parse().ok().map(Value::int),
    }
}

struct Name {
    text: Arc<str>,
    /// The action that gave it, and how many inputs had been sent by then.
    source: ActionId,
    since: usize,
}

/// What a recorded value may be in this run.
pub struct Alias {
    pub value: Value,
    /// Whether the old value cannot be meant.
    pub is_sure: bool,
    pub since: usize,
}

#[derive(Default)]
pub struct Renaming {
    /// The likeliest first. A short value that has always kept its name is not listed.
    names: FxHashMap<Arc<str>, Vec<Name>>,
    /// Old and new, in the order in which they were learnt.
    changed: Vec<(Value, Value, usize)>,
    /// Places in `changed`, by the [`stems`] of the old value.
    stems: FxHashMap<String, usize>,
}

impl Renaming {
    pub fn is_empty(&self) -> bool {
        self.changed.is_empty()
    }

    /// Notes that `source` has `new` where the recorded run had `old`, after `since` inputs.
    pub fn learn(&mut self, old: &Value, new: &Value, source: ActionId, since: usize) {
        let (Some(before), Some(after)) = (word(old), word(new)) else {
            return self.pairs(old, new).iter().for_each(|(old, new)| self.learn(old, new, source, since));
        };
        if self.name(before.clone(), after.clone(), source, since) {
            let at = self.changed.len();
            self.stems.extend(stems(&before).into_iter().map(|stem| (stem, at)));
            self.changed.push((old.clone(), new.clone(), since));
        }
        let [before, after] = [&before, &after].map(|own| words_within(own));
        if before.len() == after.len() {
            before.into_iter().zip(after).for_each(|(a, b)| _ = self.name(a.into(), b.into(), source, since));
        }
    }

    /// True if `new` has become the likeliest name of `old`, and differs from it.
    fn name(&mut self, old: Arc<str>, new: Arc<str>, source: ActionId, since: usize) -> bool {
        let is_changed = old != new;
        if !is_changed && !is_distinctive(&old) && !self.names.contains_key(&old) {
            return false;
        }
        let names = self.names.entry(old).or_default();
        // The action that coined a value may coin it again. Any other only repeats it, and may be misaligned.
        let is_coined = names.first().is_none_or(|first| first.source == source);
        match names.iter().position(|own| own.text == new) {
            Some(at) if at == 0 || !is_coined => return false,
            Some(at) => drop(names.remove(at)),
            None => {}
        }
        names.insert(if is_coined { 0 } else { names.len() }, Name { text: new, source, since });
        names.truncate(NAMES);
        is_coined && is_changed
    }

    /// The parts of two values that correspond. In a collection, new ids may sort otherwise and entries may be gone,
    /// so the items that are known pair up first, and the rest in their order.
    fn pairs(&self, old: &Value, new: &Value) -> Vec<(Value, Value)> {
        let (before, after) = (old.parts(), new.parts());
        let width = match (old, new) {
            (Value::Map(_), Value::Map(_)) => 2,
            (Value::List(_), Value::List(_)) | (Value::Set(_), Value::Set(_)) => 1,
            (Value::Tagged(a), Value::Tagged(b)) if a.tag != b.tag => return Vec::new(),
            _ => return before.into_iter().zip(after).collect(),
        };
        let places: FxHashMap<&Value, usize> = after.iter().step_by(width).zip(0..).collect();
        let (mut pairs, mut unknown, mut taken) = (Vec::new(), Vec::new(), FxHashSet::default());
        for entry in before.chunks(width) {
            let mut is_known = false;
            let renamed = entry[0].replace(&mut |part| {
                let name = self.names.get(&word(part)?)?.first()?;
                spelled(&name.text, part).inspect(|_| is_known |= is_distinctive(&name.text))
            });
            match places.get(&renamed).or_else(|| places.get(&entry[0])) {
                Some(at) if taken.insert(*at) => pairs.push((entry, &after[at * width..][..width])),
                _ if is_known && word(&entry[0]).is_some() => {}
                _ => unknown.push(entry),
            }
        }
        let rest = after.chunks(width).enumerate().filter(|(at, _)| !taken.contains(at)).map(|(_, own)| own);
        pairs.extend(unknown.into_iter().zip(rest));
        pairs.into_iter().flat_map(|(a, b)| a.iter().cloned().zip(b.iter().cloned())).collect()
    }

    /// `value`, or one near it, that has not become the name of another.
    pub fn stranger(&self, value: &Value) -> Value {
        let taken: FxHashSet<&Value> = self.changed.iter().map(|(_, new, _)| new).collect();
        let next = |own: &Value| match own {
            Value::Str(text) => Some(Value::str(&format!("{text}0"))),
            Value::Bytes(bytes) => Some(Value::bytes(&[bytes, &b"0"[..]].concat())),
            _ => own.as_int().map(|n| Value::int(n + 1)),
        };
        std::iter::successors(Some(value.clone()), next)
            .find(|own| !taken.contains(own))
            .unwrap_or(value.clone())
    }

    /// The new names of just this scalar.
    pub fn names_of(&self, value: &Value) -> Vec<Alias> {
        let Some((old, names)) = word(value).and_then(|own| self.names.get_key_value(&own)) else {
            return Vec::new();
        };
        let alias = |name: &Name| {
            Some(Alias {
                value: spelled(&name.text, value)?,
                is_sure: is_distinctive(old),
                since: name.since,
            })
        };
        names.iter().filter_map(alias).collect()
    }

    /// The same, or else what the scalar becomes if it holds a renamed value, lies within one, or is its near twin.
    pub fn aliases(&self, value: &Value) -> Vec<Alias> {
        let own = self.names_of(value);
        if !own.is_empty() {
            return own;
        }
        if let Value::Bytes(bytes) = value {
            let respelled = |own: Alias| Some(Alias { value: spelled(&own.value.to_text(), value)?, ..own });
            return self.aliases(&Value::str(&to_latin1(bytes))).into_iter().filter_map(respelled).collect();
        }
        let latest = self.changed.iter().rev();
        let Value::Str(text) = value else {
            let neighbour = |(old, new, since): &(Value, Value, usize)| {
                let kinship =
                    Kinship::between(old, value).filter(|own| matches!(own, Kinship::Offset(-2..=2)))?;
                Some(Alias { value: kinship.apply(new)?, is_sure: false, since: *since })
            };
            return latest.take(TWINS[1]).filter_map(neighbour).collect();
        };
        let akin = stems(text).into_iter().filter_map(|stem| self.changed.get(*self.stems.get(&stem)?));
        let latest = akin
            .chain(latest.take(TWINS[0]))
            .filter_map(|(old, new, since)| Some((word(old)?, word(new)?, *since)));
        let latest: Vec<_> = latest.filter(|(old, ..)| is_distinctive(old)).collect();
        let sure = |text: &str, since: usize| Alias { value: Value::str(text), is_sure: true, since };
        let held: Vec<_> = latest.iter().filter(|(old, ..)| text.contains(&**old)).collect();
        if let Some((.., since)) = held.first() {
            return vec![sure(&with_each_replaced(text, &held), *since)];
        }
        let twin = latest.iter().filter(|_| is_distinctive(text)).find_map(|(old, new, since)| {
            let kinship = Kinship::between(&Value::str(old), value)?;
            // Short ids, such as those of a counter, are twins of each other by chance.
            let is_sure = text.len() >= 2 * DISTINCTIVE
                || !matches!(kinship, Kinship::Spliced { ref added, .. } if !added.concat().is_empty());
            Some(Alias { value: kinship.apply(&Value::str(new))?, is_sure, since: *since })
        });
        twin.into_iter().chain(self.word_by_word(text)).collect()
    }

    fn word_by_word(&self, text: &str) -> Option<Alias> {
        let (mut renamed, mut is_sure, mut since) = (String::new(), false, None);
        for piece in pieces(Some(text).filter(|own| own.len() <= LONGEST)?) {
            let name = self.names.get(piece).and_then(|own| own.first()).filter(|own| *own.text != *piece);
            renamed.push_str(name.map_or(piece, |own| &own.text));
            is_sure |= name.is_some() && is_distinctive(piece);
            since = since.max(name.map(|own| own.since));
        }
        Some(Alias { value: Value::str(&renamed), is_sure, since: since? })
    }
}

/// In one pass, so that no new text is replaced again. Of two that begin at one place, the longer wins.
fn with_each_replaced(mut text: &str, pairs: &[&(Arc<str>, Arc<str>, usize)]) -> String {
    let mut replaced = String::new();
    let first = |text: &str| {
        let found = pairs.iter().filter_map(|(old, new, _)| Some((text.find(&**old)?, old.len(), new)));
        found.min_by_key(|(at, length, _)| (*at, std::cmp::Reverse(*length)))
    };
    while let Some((at, length, new)) = first(text) {
        replaced.extend([&text[..at], &**new]);
        text = &text[at + length..];
    }
    replaced + text
}

#[cfg(test)]
mod tests {
    use super::*;

    fn renamed(learnt: &[(Value, Value)], value: &Value) -> Option<Value> {
        let mut renaming = Renaming::default();
        learnt.iter().for_each(|(old, new)| renaming.learn(old, new, ActionId(0), 0));
        renaming.aliases(value).first().map(|own| own.value.clone())
    }

    #[test]
    fn an_id_is_found_in_any_text() {
        let again = |old: &str, new: &str, text: &str| {
            renamed(&[(Value::str(old), Value::str(new))], &Value::str(text)).map(|own| own.to_text())
        };
        assert_eq!(again("a1-b2_c3", "zz+9", "Bearer a1-b2_c3").unwrap(), "Bearer zz+9");
        assert_eq!(again("/items/7f3a9c", "/items/00be11", "7f3a9c").unwrap(), "00be11");
        assert_eq!(again("sid=7f3a9c; Path=/", "sid=00be11; Path=/", "s=7f3a9c").unwrap(), "s=00be11");
        assert_eq!(again("id7f3a9c", "id00be11", "7f3a9c").unwrap(), "00be11");
        assert_eq!(again("7f3a9c", "00be11", "7F3A9C").unwrap(), "00BE11");
        assert_eq!(again("7f3a9c-123456", "00be11-a0b1c2", "7F3A9C-123456").unwrap(), "00BE11-A0B1C2");
        assert_eq!(again("7f3a9c-123456", "00be11-a0b1c2", "7f3a9c-12345x").unwrap(), "00be11-a0b1cx");
        assert_eq!(again("7f3a9c", "00be11", "something"), None);
        let counted = [(Value::str("order-12"), Value::str("order-3"))];
        assert_eq!(renamed(&counted, &Value::Int(12)), Some(Value::Int(3)));
    }

    #[test]
    fn an_id_is_found_in_bytes() {
        let learnt = [(Value::bytes(b"\xff\0\x81abc"), Value::bytes(b"\n\xc0xy\x01\xfe"))];
        let again = |bytes: &[u8]| renamed(&learnt, &Value::bytes(bytes));
        assert_eq!(again(b"\xff\0\x81abc"), Some(Value::bytes(b"\n\xc0xy\x01\xfe")));
        assert_eq!(again(b"\x80\xff\0\x81abc\0"), Some(Value::bytes(b"\x80\n\xc0xy\x01\xfe\0")));
        assert_eq!(again(b"\x01\x02"), None);
    }

    #[test]
    fn a_twin_of_an_early_id_is_found_among_many() {
        let id = |n: u64, salt: u64| format!("id-{:016x}", (n + salt).wrapping_mul(0x9E37_79B9_7F4A_7C15));
        let learnt = Vec::from_iter((0..200).map(|n| (Value::str(&id(n, 1)), Value::str(&id(n, 999)))));
        let twins: [fn(String) -> String; 3] =
            [|id| id.to_uppercase(), |id| id + " ", |id| id[..18].to_owned() + "_"];
        for twin in twins {
            assert_eq!(renamed(&learnt, &Value::str(&twin(id(0, 1)))), Some(Value::str(&twin(id(0, 999)))));
        }
    }

    #[test]
    fn the_new_item_of_a_set_is_found_wherever_it_sorts() {
        let set = |items: &[&str]| Value::set(items.iter().map(|own| Value::str(own)).collect());
        let learnt =
            [(set(&["mmmmmm"]), set(&["cccccc"])), (set(&["aaaaaa", "mmmmmm"]), set(&["cccccc", "xxxxxx"]))];
        assert_eq!(renamed(&learnt, &Value::str("aaaaaa")), Some(Value::str("xxxxxx")));
        assert_eq!(renamed(&learnt, &Value::str("mmmmmm")), Some(Value::str("cccccc")));
    }
}
