//! Which action of a model an operation stands for; docs/jepsen.md has the convention.

use sparring_model::action::{Route, Signature};
use sparring_model::diagnostic::clip;
use sparring_model::{Action, ActionId, Alphabet, Diagnostic, Direction, Result, Type, Value};

use super::edn::Edn;
use super::ops::{Kind, Op};

const KEY: &str = "key";
const INDEPENDENT: &str =
    "in an independent test, where each value is `[key value]`, give each input a parameter `key`";

/// An action that lacks only its client.
pub struct Unplaced {
    pub id: ActionId,
    /// The index of the client among the parameters.
    client: usize,
    args: Vec<Value>,
}

impl Unplaced {
    pub fn on(mut self, client: Value) -> Action {
        self.args.insert(self.client, client);
        Action::new(self.id, &self.args)
    }
}

/// The input of an `:invoke`, and the key that it found.
pub fn input(alphabet: &Alphabet, op: &Op) -> Result<(Unplaced, Option<Key>)> {
    let id = alphabet.lookup(Direction::Input, &identifier(&op.f)).map_err(|reason| op.refuse(reason))?;
    let signature = alphabet.signature(id);
    let key = match (&op.key, pair(&op.value)) {
        _ if !signature.params.iter().any(|(name, _)| name == KEY) => None,
        (Some(key), _) => Some(Key { key: key.clone(), is_in_value: false }),
        (None, Some((key, _))) => Some(Key { key: key.clone(), is_in_value: true }),
        (None, None) => {
            let message =
                format!("`{}` takes a `key`, but this has no `:key` and no `[key value]`", signature.name);
            return Err(op.refuse(message).into());
        }
    };
    // To judge many keys as one would give a wrong verdict.
    if key.is_none()
        && (op.key.is_some() || matches!(pair(&op.value), Some((_, Edn::Nil))) && signature.params.len() == 1)
    {
        let message = format!("this operation has a key, but `{}` has no parameter `key`", signature.name);
        return Err(op.refuse(message).into());
    }
    Ok((bind(id, signature, op, key.as_ref())?, key))
}

/// The output of an `:ok` or a `:fail`. `None` for a failure that the model says nothing of.
pub fn output(alphabet: &Alphabet, op: &Op, key: Option<&Key>) -> Result<Option<Unplaced>> {
    let named = |suffix: &str| identifier(&format!("{}_{suffix}", op.f));
    let id = if op.kind == Kind::Ok {
        Some(alphabet.lookup(Direction::Output, &named("ok")).map_err(|reason| op.refuse(reason))?)
    } else {
        let suffix = match (&op.error, &op.value) {
            (Edn::Keyword(reason), _) | (Edn::Nil, Edn::Keyword(reason)) => Some(format!("fail_{reason}")),
            (Edn::Sequence(items), _) => {
                items.first().and_then(Edn::keyword).map(|own| format!("fail_{own}"))
            }
            (Edn::Nil, _) => Some("fail".to_owned()),
            _ => None,
        };
        suffix.and_then(|suffix| alphabet.find(Direction::Output, &named(&suffix)))
    };
    id.map(|id| bind(id, alphabet.signature(id), op, key)).transpose()
}

pub struct Key {
    key: Edn,
    /// Whether the values of the operation are `[key value]`.
    is_in_value: bool,
}

fn identifier(name: &str) -> String {
    name.replace(|letter: char| !letter.is_alphanumeric(), "_")
}

fn pair(value: &Edn) -> Option<(&Edn, &Edn)> {
    match value {
        Edn::Sequence(items) if items.len() == 2 => Some((&items[0], &items[1])),
        _ => None,
    }
}

fn bind(id: ActionId, signature: &Signature, op: &Op, key: Option<&Key>) -> Result<Unplaced> {
    let name = &signature.name;
    let Route::Parameter(client, _) = signature.route else {
        let error = op.refuse(format!("`{name}` has no parameter for the client"));
        let example = format!("{} {name}(c: Client, …) on c", signature.direction.noun());
        return Err(error.help(format!("declare it as `{example}`")).into());
    };
    let params =
        || signature.params.iter().enumerate().filter(|(index, _)| *index != client).map(|(_, own)| own);
    let key_at = key.and(params().position(|(name, _)| name == KEY));
    let plain: Vec<(&str, &Type)> = (params().map(|(name, ty)| (name.as_str(), ty)))
        .filter(|(name, _)| key.is_none() || *name != KEY)
        .collect();
    let misfit = |value: &Edn, params: &[(&str, &Type)]| -> Diagnostic {
        let wanted: Vec<_> = params.iter().map(|(name, ty)| format!("{name}: {ty}")).collect();
        let (found, wanted) = (clip(&value.to_string(), 40), wanted.join(", "));
        let error = op.refuse(format!("`{found}` does not fit `{wanted}` of `{name}`"));
        if key.is_none() && pair(value).is_some() { error.help(INDEPENDENT) } else { error }
    };
    let value = match (key, pair(&op.value)) {
        (Some(Key { key, is_in_value: true }), Some((own, value))) if own == key => value,
        (Some(Key { key, is_in_value: true }), _) if !plain.is_empty() => {
            let key = clip(&key.to_string(), 40);
            return Err(op.refuse(format!("expected `[{key} value]`, with the key of the `:invoke`")).into());
        }
        _ => &op.value,
    };
    let args = match plain[..] {
        [] => Some(Vec::new()),
        [(_, ty)] => convert(value, ty).map(|value| vec![value]),
        _ => spread(value, &plain),
    };
    let mut args = args.ok_or_else(|| misfit(value, &plain))?;
    if let (Some(Key { key, .. }), Some(at)) = (key, key_at)
        && let Some((_, ty)) = params().nth(at)
    {
        // A key is only a name, so any value can be one.
        let value = if *ty == Type::Str { Some(Value::str(&key.to_string())) } else { None };
        let value = convert(key, ty).filter(|_| *key != Edn::Nil).or(value);
        args.insert(at, value.ok_or_else(|| misfit(key, &[(KEY, ty)]))?);
    }
    Ok(Unplaced { id, client, args })
}

/// One value for each field: from a sequence in order, or from a map by name.
fn spread(value: &Edn, fields: &[(&str, &Type)]) -> Option<Vec<Value>> {
    match value {
        Edn::Sequence(items) if items.len() == fields.len() => {
            items.iter().zip(fields).map(|(item, (_, ty))| convert(item, ty)).collect()
        }
        Edn::Map(entries) => (fields.iter())
            .map(|(name, ty)| {
                let entry =
                    entries.iter().find(|(key, _)| key.keyword().is_some_and(|own| identifier(own) == *name));
                convert(entry.map_or(&Edn::Nil, |(_, value)| value), ty)
            })
            .collect(),
        _ => None,
    }
}

fn convert(value: &Edn, ty: &Type) -> Option<Value> {
    let each = |items: &[Edn], ty| items.iter().map(|item| convert(item, ty)).collect::<Option<Vec<_>>>();
    match (ty, value) {
        (Type::Optional(_), Edn::Nil) => Some(Value::Null),
        (Type::Optional(inner), _) => convert(value, inner),
        (Type::Float, Edn::Int(value)) => Some(Value::float(*value as f64)),
        (Type::Float | Type::Int(..), Edn::Other(word)) => {
            let number = word.strip_prefix("##").unwrap_or_else(|| word.trim_end_matches(['M', 'N']));
            sparring_model::notation::parse(number, ty).ok()
        }
        (Type::Union(union), _) => {
            let parts =
                if let Edn::Sequence(parts) = value { &parts[..] } else { std::slice::from_ref(value) };
            let (name, values) = parts.split_first()?;
            let name = if *name == Edn::Nil { "nil" } else { name.keyword()? };
            let case = union.named(&identifier(name)).filter(|case| case.types.len() == values.len())?;
            let values = values.iter().zip(&case.types).map(|(value, ty)| convert(value, ty));
            let built = case.build(values.collect::<Option<Vec<_>>>()?);
            (built.depth() <= sparring_model::value::MAX_NESTING).then_some(built)
        }
        (Type::Bool, Edn::Bool(value)) => Some(Value::Bool(*value)),
        (Type::Int(..), Edn::Int(value)) => Some(Value::Int(*value)).filter(|value| ty.contains(value)),
        (Type::Str, Edn::Str(text)) => Some(Value::str(text)),
        (Type::Bytes, Edn::Str(text)) => Some(Value::bytes(text.as_bytes())),
        (Type::Str, Edn::Nil) => Some(Value::str("")),
        (Type::Enum(all), Edn::Keyword(name) | Edn::Str(name)) => all.variant(&identifier(name)).cloned(),
        (Type::Enum(all), Edn::Nil) => all.variant("nil").cloned(),
        (Type::List(_), Edn::Nil) => Some(Value::list(Vec::new())),
        (Type::List(item), Edn::Sequence(items)) => each(items, item).map(Value::list),
        (Type::List(item), _) => convert(value, item).map(|only| Value::list(vec![only])),
        (Type::Set(_), Edn::Nil) => Some(Value::set(Vec::new())),
        (Type::Set(item), Edn::Sequence(items) | Edn::Set(items)) => each(items, item).map(Value::set),
        (Type::Map(..), Edn::Nil) => Some(Value::map(Vec::new())),
        (Type::Map(from, to), Edn::Map(entries)) => {
            let entries = entries.iter().map(|(key, value)| convert(key, from).zip(convert(value, to)));
            entries.collect::<Option<_>>().map(Value::map)
        }
        (Type::Record(record), _) => {
            let fields: Vec<_> = record.fields.iter().map(|(name, ty)| (&**name, ty)).collect();
            spread(value, &fields).map(|values| record.build(values))
        }
        _ => None,
    }
}
