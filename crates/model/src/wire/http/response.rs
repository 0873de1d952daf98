//! Responses as outputs.

use std::borrow::Cow;
use std::cmp::Reverse;

use encoding_rs::{Encoding, UTF_8};
use indexmap::IndexSet;

use super::comparison::Comparison;
use super::fields;
use crate::action::http::{Head, Http, Items, Part};
use crate::action::{Action, ActionId, Alphabet, ChannelId, Direction, Signature, Wire};
use crate::diagnostic::{Error, Result, clip};
use crate::value::Value;
use crate::wire::decoder::complete;
use crate::wire::escape;

/// How many differences from the nearest output are named.
const NAMED: usize = 3;

/// A response, or a part of one that is a stream.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Response {
    pub part: Part,
    /// 0 for an item of a stream, or its end.
    pub status: u16,
    /// One for each line, unfolded.
    pub headers: Vec<(String, Vec<u8>)>,
    /// Without its framing and its codings.
    pub body: Vec<u8>,
}

/// The start of `bytes`, fit to be shown.
pub(super) fn excerpt(bytes: &[u8], most: usize) -> String {
    clip(&escape(&bytes[..bytes.len().min(4 * most + 4)]), most)
}

/// The outputs on `channel` for this part of a response.
pub fn declared(
    alphabet: &Alphabet,
    channel: ChannelId,
    part: Part,
) -> impl Iterator<Item = (ActionId, &Signature, &Http)> {
    alphabet.directed(Direction::Output).filter_map(move |(id, signature)| match &signature.wire {
        Wire::Http(http) if http.part == part && signature.uses(channel) => Some((id, signature, &**http)),
        _ => None,
    })
}

impl Response {
    /// Those of the headers called `name`.
    pub fn values<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a [u8]> {
        self.headers
            .iter()
            .filter(move |(own, _)| own.eq_ignore_ascii_case(name))
            .map(|(_, value)| if self.status == 0 { value } else { value.trim_ascii() })
    }

    /// The items of the list that the headers called `name` make, in lower case.
    pub fn items(&self, name: &str) -> Vec<String> {
        let items = self.values(name).flat_map(|value| fields::split(value, b','));
        items.map(|item| String::from_utf8_lossy(item).to_lowercase()).collect()
    }

    /// Whether its status allows a body.
    pub fn may_have_body(&self) -> bool {
        !matches!(self.status, 100..200 | 204 | 304)
    }

    /// In lower case, and without its parameters.
    pub fn media_type(&self) -> Option<String> {
        fields::media_type(self.values("content-type").last()?).into_iter().next()
    }

    /// The body in its charset, or the charset that it breaks. JSON has no other than UTF-8 (RFC 8259, section 11).
    pub(super) fn text(&self) -> Result<Result<Cow<'_, str>, &'static str>> {
        let parts = fields::media_type(self.values("content-type").last().unwrap_or_default());
        let is_json = parts.first().is_some_and(|own| own == "application/json" || own.ends_with("+json"));
        let encoding = match parts.iter().find_map(|part| part.strip_prefix("charset=")).filter(|_| !is_json)
        {
            Some(label) => Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
                Error::new(format!(
                    "cannot read a response with the charset {}",
                    excerpt(label.as_bytes(), 40)
                ))
            })?,
            None => UTF_8,
        };
        let (text, encoding, is_broken) = encoding.decode(&self.body);
        Ok(if is_broken { Err(encoding.name()) } else { Ok(text) })
    }

    /// Every output on `channel` that it can mean. The first is the one that a trace shows.
    pub fn outputs(&self, alphabet: &Alphabet, channel: ChannelId) -> Result<Vec<Action>> {
        let mut outputs = IndexSet::new();
        for (id, signature, http) in declared(alphabet, channel, self.part) {
            let ways = Comparison::ways(self, http, signature, signature.implied(Some(channel)))?;
            outputs.extend(ways.iter().filter_map(|args| complete(id, args)));
        }
        let mut outputs = Vec::from_iter(outputs);
        outputs.sort_by_key(|output| Reverse(output.args().len()));
        Ok(outputs)
    }

    /// For a response that means no output: the one that comes nearest, and how it differs.
    pub fn nearest(&self, alphabet: &Alphabet, channel: ChannelId) -> Option<String> {
        if self.part != Part::Whole && declared(alphabet, channel, self.part).next().is_none() {
            return Some(format!("no output on its channel is declared `{}`", self.part.declaration()));
        }
        let compared = declared(alphabet, channel, self.part).filter_map(|(_, signature, http)| {
            let comparison = Comparison::of(self, http, signature, signature.implied(Some(channel))).ok()?;
            let distance = match &http.head {
                Head::Status(own) => own.replace('x', "0").parse().map_or(0, |own| self.status.abs_diff(own)),
                _ => 0,
            };
            Some((signature, comparison, distance))
        });
        let (signature, comparison, _) =
            compared.min_by_key(|(_, comparison, distance)| (Reverse(comparison.likeness), *distance))?;
        let mut differences = comparison.differences;
        if differences.len() > NAMED {
            let further = differences.split_off(NAMED).len();
            differences.push(format!("and {further} more"));
        }
        Some(format!("the nearest output is `{}`, but {}", signature.name, differences.join("; ")))
    }

    /// The status, the headers that outputs on `channel` name, and the start of the body.
    pub fn summary(&self, alphabet: &Alphabet, channel: ChannelId) -> String {
        let is_named = |name: &str| {
            let all = declared(alphabet, channel, self.part).map(|(_, _, http)| http);
            all.flat_map(|http| http.fields.iter().map(|own| &own.name).chain(&http.headers.absent))
                .any(|own| own.eq_ignore_ascii_case(name))
        };
        let headers = self.headers.iter().filter(|(name, _)| self.status == 0 || is_named(name));
        let mut words = match self.part {
            Part::Whole | Part::Head => vec![format!("HTTP {}", self.status)],
            Part::Item(Items::Events) => Vec::new(),
            other => vec![other.noun().to_owned()],
        };
        words.extend(headers.map(|(name, value)| format!("{name}: {}", excerpt(value, 80))));
        let body = self.body.trim_ascii();
        words.extend((!body.is_empty()).then(|| excerpt(body, 200)));
        words.join(" ")
    }
}

impl Http {
    /// A response of this output. `skipped` stands wherever any text fits, and `digit` for each `x` of the status.
    pub(in crate::wire) fn response(
        &self,
        args: &[Value],
        skipped: &str,
        digit: &str,
    ) -> Result<Response, String> {
        let status = match &self.head {
            Head::Status(own) => own.replace('x', digit),
            Head::OpenStatus(own) => escape(own.render_with(args, &format!("2{digit}{digit}"))?.trim_ascii()),
            Head::Request(..) | Head::Missing => String::new(),
        };
        let status = (status.parse().ok().filter(|status| (200..=999).contains(status)))
            .or(matches!(self.head, Head::Missing).then_some(0))
            .ok_or_else(|| format!("`{status}` is not the status of a final response"))?;
        let mut response = Response { part: self.part, status, ..Response::default() };
        for (name, template) in self.headers.present(args) {
            let mut value = template.render_with(args, skipped)?;
            value.pop();
            response.headers.push((name.clone(), value));
        }
        if response.may_have_body() {
            response.body =
                self.body.as_ref().map_or_else(|| skipped.into(), |body| body.render(args, skipped));
        }
        Ok(response)
    }
}
