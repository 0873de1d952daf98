//! The values of headers, and the spellings of them that mean the same (RFC 9110, section 5).

use super::{Arguments, Response};
use crate::action::http::{Field, is_token};
use crate::diagnostic::{Error, Result};
use crate::template::{MAX_SPLITS, Template};

/// Each line of these stands by itself.
const SEPARATE: [&str; 4] = ["set-cookie", "link", "www-authenticate", "proxy-authenticate"];
/// Lists whose items are compared letter by letter.
const LISTS: [&str; 7] =
    ["accept", "accept-patch", "access-control-allow-methods", "allow", "link", "via", "www-authenticate"];
/// Lists in which case carries no meaning.
const CASELESS_LISTS: [&str; 10] = [
    "accept-encoding",
    "accept-ranges",
    "access-control-allow-headers",
    "access-control-expose-headers",
    "cache-control",
    "connection",
    "content-encoding",
    "content-language",
    "transfer-encoding",
    "vary",
];

/// What lies between the separators outside quotes and angle brackets, without spaces and empty items.
pub(super) fn split(value: &[u8], separator: u8) -> impl Iterator<Item = &[u8]> {
    let (mut closer, mut is_escaped) = (None, false);
    let is_separator = move |byte: &u8| {
        match (closer, *byte) {
            _ if is_escaped => is_escaped = false,
            (Some(b'"'), b'\\') => is_escaped = true,
            (Some(own), _) => closer = Some(own).filter(|own| own != byte),
            (None, b'"') => closer = Some(b'"'),
            (None, b'<') => closer = Some(b'>'),
            (None, _) => return *byte == separator,
        }
        false
    };
    value.split(is_separator).map(<[u8]>::trim_ascii).filter(|item| !item.is_empty())
}

/// The type, then each `name=value`, without needless quotes, and in lower case where case carries no meaning.
pub(super) fn media_type(value: &[u8]) -> Vec<String> {
    let part = |part: &[u8]| {
        let part = String::from_utf8_lossy(part);
        let Some((name, value)) = part.split_once('=') else { return part.to_lowercase() };
        let bare = value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
        let (name, value) = (name.to_lowercase(), bare.filter(|bare| is_token(bare)).unwrap_or(value));
        format!("{name}={}", if name == "charset" { value.to_lowercase() } else { value.to_owned() })
    };
    split(value, b';').map(part).collect()
}

/// The bytes that end a part of the header called `key`, by its own grammar.
fn delimiters(key: &str) -> &'static [u8] {
    match key {
        // RFC 6265, section 5.2.
        "set-cookie" => b";=",
        // A token, or a URI in angle brackets, and then parameters.
        "content-type" | "content-disposition" | "link" => b";>",
        _ => b"",
    }
}

/// Each way in which `value` fits, given the arguments so far. A hole that one of `delimiters` follows ends early.
pub(super) fn fits(
    template: &Template,
    value: &[u8],
    known: &Arguments,
    delimiters: &[u8],
) -> Result<Vec<Arguments>> {
    match template.fit(&[value, b"\n"].concat(), known.clone()) {
        Some(fit) if fit.is_partial() => Err(too_many_splits()),
        Some(mut fit) if fit.complete => {
            template.end_early(&mut fit, |_, byte| delimiters.contains(&byte));
            Ok([fit.args].into_iter().chain(fit.others).collect())
        }
        _ => Ok(Vec::new()),
    }
}

fn too_many_splits() -> Error {
    Error::new(format!("the headers of a response have more than the limit of {MAX_SPLITS} ways to split"))
        .help("separate their values by text that they cannot hold")
}

impl Field {
    /// Each way to go on from one of `ways`. Several templates each fit the value, or together fit it as a list.
    pub fn fit(&self, response: &Response, ways: &[Arguments]) -> Result<Vec<Arguments>> {
        let lines: Vec<&[u8]> = response.values(&self.name).collect();
        let go_on = |ways: &[Arguments], template: &Template| {
            let mut further = Vec::new();
            for known in ways {
                further.extend(self.fit_lines(template, &lines, known)?);
                if further.len() > MAX_SPLITS as usize {
                    return Err(too_many_splits());
                }
            }
            Ok(further)
        };
        let mut all =
            self.templates.iter().try_fold(ways.to_vec(), |ways, template| go_on(&ways, template))?;
        if let Some(joined) = &self.joined {
            all.extend(go_on(ways, joined)?);
        }
        Ok(all)
    }

    fn fit_lines(&self, template: &Template, lines: &[&[u8]], known: &Arguments) -> Result<Vec<Arguments>> {
        let fits = |value: &[u8]| fits(template, value, known, delimiters(&self.key));
        let mut ways = Vec::new();
        // A proxy may repeat a line that is there already.
        if SEPARATE.contains(&self.key.as_str()) || lines.windows(2).all(|pair| pair[0] == pair[1]) {
            for line in lines {
                ways.extend(fits(line)?);
            }
        }
        if lines.is_empty() || self.key == "set-cookie" {
            return Ok(ways);
        }
        let value = lines.join(&b", "[..]);
        if lines.len() > 1 {
            ways.extend(fits(&value)?);
        }
        // Other spellings come last, so that a parameter gets the text that was sent.
        let spellings = if ways.is_empty() { self.spellings(&value, lines.len()) } else { Vec::new() };
        if template.is_constant()
            && let Ok(constant) = template.render(&[])
            && !spellings.is_empty()
            && spellings.last() == self.spellings(constant.trim_ascii(), lines.len()).last()
        {
            return Ok(vec![known.clone()]);
        }
        for spelling in spellings {
            if ways.is_empty() {
                ways = fits(&spelling)?;
            }
        }
        Ok(ways)
    }

    /// Other ways to write `value`, which came on this many lines. Values that mean the same share the last.
    fn spellings(&self, value: &[u8], lines: usize) -> Vec<Vec<u8>> {
        let (key, is_caseless) = (self.key.as_str(), CASELESS_LISTS.contains(&self.key.as_str()));
        if key == "content-type" {
            let parts = media_type(value);
            return vec![parts.join("; ").into(), parts.join(";").into()];
        } else if !is_caseless && !LISTS.contains(&key) && lines == 1 {
            return Vec::new();
        }
        let items: Vec<&[u8]> = split(value, b',').collect();
        let mut spellings = vec![items.join(&b","[..]), items.join(&b", "[..])];
        if is_caseless {
            spellings.push(spellings[1].to_ascii_lowercase());
        }
        spellings
    }
}
