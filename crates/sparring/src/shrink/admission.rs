//! Which inputs the shrinker may make up. One that the wire garbles would trade a real failure for a false alarm.

use std::collections::HashMap;

use sparring_engine::strategy::script::Line;
use sparring_model::wire::{self, Repertoire};
use sparring_model::{Action, Alphabet, Model, State, Value};

/// The ways in which a string can be more than a word of small letters, one bit each.
type Traits = u8;

/// A parameter only gets strings with the traits that one of its name has had in the run. The tester knew where
/// those may go, also by way of the model's variables and outputs.
pub struct Admission<'a> {
    alphabet: &'a Alphabet,
    seen: HashMap<&'a str, Traits>,
}

fn traits(text: &[u8], is_carried: bool) -> Traits {
    let of_byte = |byte: u8| match byte {
        b'a'..=b'z' => 0,
        b'A'..=b'Z' | b'0'..=b'9' => 1,
        b' ' => 2,
        b'!'..=b'~' => 4,
        0x80.. => 8,
        _ => 16,
    };
    let whole = 32 * u8::from(text.is_empty()) + 64 * u8::from(!is_carried);
    let binary = 128 * u8::from(str::from_utf8(text).is_err());
    text.iter().fold(whole + binary, |all, byte| all | of_byte(*byte))
}

impl<'a> Admission<'a> {
    pub fn of(alphabet: &'a Alphabet, lines: &[Line]) -> Admission<'a> {
        let mut own = Admission { alphabet, seen: HashMap::new() };
        for (name, traits) in lines.iter().flat_map(|line| own.traits(&line.input)).collect::<Vec<_>>() {
            *own.seen.entry(name).or_default() |= traits;
        }
        own
    }

    /// By parameter.
    fn traits(&self, input: &Action) -> Vec<(&'a str, Traits)> {
        let signature = self.alphabet.signature(input.id);
        let of_argument = |(index, arg): (usize, &Value)| {
            let mut all = 0;
            arg.for_each_scalar(&mut |scalar| {
                let repertoire = || Repertoire::of(signature, index);
                all |= match scalar {
                    Value::Str(text) => traits(text.as_bytes(), repertoire().admits(text)),
                    Value::Bytes(bytes) => traits(bytes, repertoire().admits_bytes(bytes)),
                    _ => 0,
                };
            });
            (signature.params[index].0.as_str(), all)
        };
        input.args().iter().enumerate().map(of_argument).collect()
    }

    pub fn admits(&self, input: &Action) -> bool {
        let is_usual = |(name, traits): (&str, Traits)| traits & !self.seen.get(name).unwrap_or(&0) == 0;
        self.alphabet.signature(input.id).types().zip(input.args()).all(|(ty, arg)| ty.contains(arg))
            && self.traits(input).into_iter().all(is_usual)
            && wire::can_carry(self.alphabet, input)
    }

    /// Whether `candidate` has other values than `lines`, and all of those are admitted.
    pub fn admits_change(&self, candidate: &[Line], lines: &[Line]) -> bool {
        let mut changed =
            candidate.iter().zip(lines).filter(|(new, old)| differs(&new.input, &old.input)).peekable();
        changed.peek().is_some() && changed.all(|(new, _)| self.admits(&new.input))
    }
}

/// Unlike `!=`, it tells -0.0 from 0.0, as the system can.
pub fn differs(one: &Action, other: &Action) -> bool {
    let signs = |input: &Action| {
        let mut signs = Vec::new();
        for arg in input.args() {
            arg.for_each_scalar(&mut |own| {
                signs.push(matches!(own, Value::Float(x) if x.0.is_sign_negative()))
            });
        }
        signs
    };
    one != other || signs(one) != signs(other)
}

/// False only if `state` is known, and surely does not take `input`.
pub fn is_specified(model: &dyn Model, state: Option<&State>, input: &Action) -> bool {
    let mut steps = Vec::new();
    state.is_none_or(|state| {
        model.after(state, input, &mut steps).and_then(|()| model.internal(state, &mut steps)).is_ok()
            && !steps.is_empty()
    })
}
