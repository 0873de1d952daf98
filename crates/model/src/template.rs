//! One `as` template: literal text with holes for an action's parameters.

use crate::diagnostic::nearest;
use crate::hole::{self, BRACES, Flaw, Format, text_of};
pub(crate) use crate::hole::{Setting, url_escaped};
use crate::types::Type;
use crate::value::Value;

/// Bounds the backtracking over several holes on one line.
pub(crate) const MAX_SPLITS: u32 = 10_000;

/// Its holes hold the index of a parameter. `{_}` takes any text within a line.
type Part = hole::Part<usize>;

fn is_unreserved(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"-._~%".contains(&byte)
}

#[derive(Clone, Debug)]
pub struct Template {
    /// As it was written.
    pub source: String,
    parts: Vec<Part>,
    types: Vec<Type>,
    /// Whether it is the target of a request, where base64 is percent-encoded too.
    is_target: bool,
}

/// How far some bytes fit a template.
#[derive(Clone, Debug, Default)]
pub(crate) struct Fit {
    /// False if the bytes end before the template does.
    pub complete: bool,
    pub args: Vec<Option<Value>>,
    /// The arguments of the other ways to split the same bytes.
    pub others: Vec<Vec<Option<Value>>>,
    /// While those are being gathered, the number of bytes.
    gathering: Option<usize>,
    /// For each byte used, whether literal text took it. The greater is the more specific.
    pub literal: Vec<bool>,
    /// The sizes that the bytes state, each with its parameter and what it measures.
    lengths: Vec<(usize, Format, usize)>,
    /// The bytes that each value with a float in it took, since its spelling is free.
    spelt: Vec<(usize, usize)>,
    splits: u32,
}

impl Fit {
    /// Whether the search gave up before it had tried every split.
    pub fn is_partial(&self) -> bool {
        self.splits > MAX_SPLITS
    }
}

impl Template {
    pub fn parse(text: &str, params: &[(String, Type)]) -> Result<Template, Flaw> {
        let parts = hole::parts(text, |name| {
            params.iter().position(|(param, _)| param == name).ok_or_else(|| {
                let near = nearest(name, params.iter().map(|(param, _)| param.as_str()));
                let hint =
                    near.map_or_else(|| BRACES.to_owned(), |near| format!("did you mean `{{{near}}}`?"));
                (format!("the action has no parameter `{name}`"), Some(hint))
            })
        })?;
        for part in &parts {
            if let Part::Hole(i, Format::Count) = *part
                && let (name, ty) = &params[i]
                && ty.item().is_none()
                && *ty != Type::Str
            {
                return Err((format!("`{name}` has no items to count, since it is `{ty}`"), None));
            }
        }
        Ok(Template {
            source: text.to_owned(),
            parts,
            types: params.iter().map(|(_, ty)| ty.clone()).collect(),
            is_target: false,
        })
    }

    /// With every plain hole percent-encoded.
    pub(crate) fn for_url(mut self) -> Template {
        self.is_target = true;
        let mut in_query = false;
        for part in &mut self.parts {
            match part {
                Part::Text(text) => in_query |= text.contains('?'),
                Part::Hole(_, format @ Format::Text) => {
                    *format = if in_query { Format::Query } else { Format::Url }
                }
                _ => {}
            }
        }
        self
    }

    /// Whether the bytes give the value of this parameter.
    pub fn carries(&self, param: usize) -> bool {
        self.parts
            .iter()
            .any(|part| matches!(part, Part::Hole(i, format) if *i == param && !format.is_size()))
    }

    /// One for each hole that gives the value of this parameter.
    pub(crate) fn settings(&self, param: usize) -> impl Iterator<Item = Setting> {
        let length = self.length_of(param);
        let text_at = |at: Option<usize>| match self.parts.get(at?) {
            Some(Part::Text(text)) => Some(text.as_str()),
            _ => None,
        };
        self.parts.iter().enumerate().filter_map(move |(at, part)| {
            let ends_line = || text_at(Some(at + 1)).is_some_and(|next| next.starts_with(['\r', '\n']));
            let before = text_at(at.checked_sub(1));
            Some(match part {
                Part::Hole(i, format) if *i == param && !format.is_size() => match (format.setting(), length)
                {
                    (Some(setting), _) => setting,
                    (_, Some(length)) if length < at => Setting::Framed,
                    (_, Some(_)) => Setting::Counted,
                    (None, None) => match before.filter(|_| ends_line()) {
                        Some(text) if text.ends_with('\n') => Setting::OwnLine,
                        Some(text) if at == 1 || text.contains('\n') => Setting::RestOfLine,
                        _ => Setting::Amid,
                    },
                },
                _ => return None,
            })
        })
    }

    /// The first part that gives the length of this parameter.
    fn length_of(&self, param: usize) -> Option<usize> {
        self.parts.iter().position(|part| matches!(part, Part::Hole(i, Format::Length) if *i == param))
    }

    pub fn has_skip(&self) -> bool {
        self.parts.iter().any(|part| matches!(part, Part::Skip))
    }

    /// Whether literal text follows every hole, so that a reader knows where each value ends.
    pub fn is_delimited(&self) -> bool {
        let is_text = |part: &Part| matches!(part, Part::Text(_));
        self.parts.last().is_some_and(is_text) && self.parts.windows(2).all(|pair| pair.iter().any(is_text))
    }

    pub fn ends_line(&self) -> bool {
        matches!(self.parts.last(), Some(Part::Text(text)) if text.ends_with('\n'))
    }

    pub(crate) fn is_constant(&self) -> bool {
        self.parts.iter().all(|part| matches!(part, Part::Text(_)))
    }

    /// Two parameters that touch, and of which neither shows where it starts or ends.
    pub fn run_together(&self) -> Option<[usize; 2]> {
        let endless = |part: &Part| match *part {
            Part::Hole(i, Format::Text | Format::Url | Format::Query) => match self.types[i].required() {
                Type::Int(low, high) => (low.to_string().len() != high.to_string().len()).then_some(i),
                Type::Str | Type::Bytes | Type::Float => Some(i),
                _ => None,
            },
            _ => None,
        };
        self.parts.windows(2).find_map(|pair| Some([endless(&pair[0])?, endless(&pair[1])?]))
    }

    /// `{_}` is written as `0`.
    pub(crate) fn render(&self, args: &[Value]) -> Result<Vec<u8>, String> {
        self.render_with(args, "0")
    }

    /// `{_}` is written as `skipped`.
    pub(crate) fn render_with(&self, args: &[Value], skipped: &str) -> Result<Vec<u8>, String> {
        let mut bytes = Vec::new();
        for (at, part) in self.parts.iter().enumerate() {
            match *part {
                Part::Text(ref literal) => bytes.extend_from_slice(literal.as_bytes()),
                Part::Skip => bytes.extend_from_slice(skipped.as_bytes()),
                Part::Hole(i, format @ Format::Base64 { .. }) if self.is_target => {
                    bytes.extend(url_escaped(format.write(&args[i])).bytes())
                }
                Part::Hole(i, format) => {
                    let text = format.write(&args[i]);
                    if memchr::memchr(b'\n', &text).is_some() && self.length_of(i).is_none_or(|own| own > at)
                    {
                        return Err(
                            "a value holds a line break; the format `json` would escape it".to_owned()
                        );
                    }
                    bytes.extend_from_slice(&text);
                }
            }
        }
        Ok(bytes)
    }

    /// Matches the start of `bytes`. `known` holds the arguments that the channel implies.
    pub(crate) fn fit(&self, bytes: &[u8], known: Vec<Option<Value>>) -> Option<Fit> {
        if let Some(Part::Text(text)) = self.parts.first()
            && !(bytes.starts_with(text.as_bytes()) || text.as_bytes().starts_with(bytes))
        {
            return None;
        }
        let mut all = self.can_split().then(|| Fit { args: known.clone(), ..Fit::default() });
        let mut fit = Fit { args: known, ..Fit::default() };
        if !self.fit_from(&self.parts, bytes, &mut fit) {
            return fit.is_partial().then_some(fit);
        }
        if let Some(all) = all.as_mut().filter(|_| fit.complete) {
            all.gathering = Some(fit.literal.len());
            self.fit_from(&self.parts, &bytes[..fit.literal.len()], all);
            fit.others = all.others.drain(..).filter(|args| *args != fit.args).collect();
            fit.splits = all.splits;
            // Percent-encoded text holds no delimiter.
            self.end_early(&mut fit, |is_encoded, byte| is_encoded && !is_unreserved(byte));
        }
        for i in (0..self.types.len()).filter(|i| fit.complete && self.may_spell_null(*i)) {
            let ways = [&fit.args].into_iter().chain(&fit.others).filter(|args| args[i] == Some(Value::Null));
            let mut twins: Vec<_> = ways.cloned().collect();
            twins.iter_mut().for_each(|args| args[i] = Some(Value::str("null")));
            fit.others.extend(twins);
            if fit.others.len() > MAX_SPLITS as usize {
                fit.splits = u32::MAX;
                break;
            }
        }
        Some(fit)
    }

    /// Keeps only the ways of `fit` in which each string ends at the first delimiter that it can, from left to right.
    /// `is_delimiter` is asked whether the hole is percent-encoded, and about the byte that follows it.
    pub(crate) fn end_early(&self, fit: &mut Fit, is_delimiter: impl Fn(bool, u8) -> bool) {
        for pair in self.parts.windows(2) {
            let [Part::Hole(i, format @ (Format::Text | Format::Url | Format::Query)), Part::Text(next)] =
                pair
            else {
                continue;
            };
            let end = next.as_bytes()[0];
            if fit.others.is_empty() || !is_delimiter(*format != Format::Text, end) {
                continue;
            }
            let passed = |args: &Vec<Option<Value>>| match &args[*i] {
                Some(Value::Str(text)) => memchr::memchr_iter(end, text.as_bytes()).count(),
                _ => 0,
            };
            fit.others.insert(0, std::mem::take(&mut fit.args));
            let fewest = fit.others.iter().map(passed).min();
            fit.others.retain(|args| Some(passed(args)) == fewest);
            fit.args = fit.others.remove(0);
        }
    }

    /// The literal texts that stand between two holes of one line.
    pub(crate) fn separators(&self) -> impl Iterator<Item = &str> {
        let inner = self.parts.iter().take(self.parts.len().saturating_sub(1)).skip(1);
        inner.filter_map(|part| match part {
            Part::Text(text) if !text.contains('\n') => Some(text.as_str()),
            _ => None,
        })
    }

    /// Whether `null` in the holes of this parameter is both `none` and a string.
    fn may_spell_null(&self, param: usize) -> bool {
        matches!(&self.types[param], Type::Optional(inner) if **inner == Type::Str)
            && !self.parts.iter().any(|part| matches!(part, Part::Hole(i, Format::Json) if *i == param))
    }

    /// Whether two holes share a line.
    fn can_split(&self) -> bool {
        let lines = self.parts.split(|part| matches!(part, Part::Text(text) if text.contains('\n')));
        lines.into_iter().any(|line| line.iter().filter(|part| !matches!(part, Part::Text(_))).count() > 1)
    }

    fn fit_from(&self, parts: &[Part], bytes: &[u8], fit: &mut Fit) -> bool {
        let Some((part, later)) = parts.split_first() else {
            let spelt = |i: usize| fit.spelt.iter().find(|(own, _)| *own == i).map(|(_, length)| *length);
            let size = |i: usize, format: Format| match format {
                Format::Length => spelt(i).or_else(|| fit.args[i].as_ref().map(|value| text_of(value).len())),
                _ => str::from_utf8(&format.write(fit.args[i].as_ref()?)).ok()?.parse().ok(),
            };
            fit.complete = fit
                .lengths
                .iter()
                .all(|&(i, format, stated)| size(i, format).is_none_or(|real| real == stated));
            if fit.complete
                && fit.gathering == Some(fit.literal.len())
                && !fit.others.ends_with(std::slice::from_ref(&fit.args))
            {
                fit.others.push(fit.args.clone());
            }
            return fit.complete && fit.gathering.is_none();
        };
        if let Part::Text(text) = part {
            let shared = text.len().min(bytes.len());
            if bytes[..shared] != text.as_bytes()[..shared] {
                return false;
            }
            fit.literal.extend(std::iter::repeat_n(true, shared));
            return if shared < text.len() {
                fit.gathering.is_none()
            } else {
                self.fit_from(later, &bytes[shared..], fit)
            };
        }
        if let Part::Hole(i, Format::Text) = *part
            && matches!(self.types[i].required(), Type::Str | Type::Bytes)
            && let Some(&(.., end)) = fit.lengths.iter().find(|own| (own.0, own.1) == (i, Format::Length))
        {
            let Some(text) = bytes.get(..end) else { return fit.gathering.is_none() };
            fit.literal.extend(std::iter::repeat_n(false, end));
            let is_delimited = matches!(later.first(), Some(Part::Text(_)));
            return is_delimited
                && self.fill(part, text, fit).is_some()
                && self.fit_from(later, &bytes[end..], fit);
        }
        // Any other hole takes the shortest text, within its line, that lets the rest fit.
        let line_end = memchr::memchr(b'\n', bytes);
        let Some(Part::Text(next)) = later.first() else { return false };
        let (used, lengths, spelt) = (fit.literal.len(), fit.lengths.len(), fit.spelt.len());
        let args = fit.args.clone();
        for end in
            memchr::memchr_iter(next.as_bytes()[0], &bytes[..line_end.map_or(bytes.len(), |at| at + 1)])
        {
            fit.splits += 1;
            if fit.splits > MAX_SPLITS {
                break;
            }
            if self.fill(part, &bytes[..end], fit).is_some() {
                fit.literal.extend(std::iter::repeat_n(false, end));
                if self.fit_from(later, &bytes[end..], fit) {
                    return true;
                }
            }
            fit.literal.truncate(used);
            fit.lengths.truncate(lengths);
            fit.spelt.truncate(spelt);
            fit.args.clone_from(&args);
        }
        line_end.is_none() && fit.gathering.is_none()
    }

    fn fill(&self, hole: &Part, bytes: &[u8], fit: &mut Fit) -> Option<()> {
        let Part::Hole(i, format) = *hole else { return Some(()) };
        if format.is_size() {
            return str::from_utf8(bytes).ok()?.parse().ok().map(|size| fit.lengths.push((i, format, size)));
        }
        let value = format.read(bytes, &self.types[i])?;
        if matches!(format, Format::Text | Format::Json)
            && !value.all_scalars(&mut |own| !matches!(own, Value::Float(_)))
        {
            fit.spelt.push((i, bytes.len()));
        }
        (*fit.args[i].get_or_insert_with(|| value.clone()) == value).then_some(())
    }
}
