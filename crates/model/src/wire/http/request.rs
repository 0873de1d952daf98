//! Inputs as requests.

use crate::action::http::{Head, Http, Items, request_line};
use crate::action::{Action, Alphabet, Wire};
use crate::diagnostic::{Error, Result};
use crate::template::Template;
use crate::value::Value;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Request {
    pub method: String,
    pub target: String,
    pub headers: Vec<(String, String)>,
    /// The names of headers that it must not get.
    pub absent: Vec<String>,
    pub body: Option<Vec<u8>>,
    /// If its response is a stream.
    pub opens: Option<Items>,
}

fn segments(target: &str) -> impl Iterator<Item = &str> {
    target.split('?').next().unwrap_or_default().split('/')
}

impl Http {
    /// Fails for a value that no escaping can carry.
    pub(in crate::wire) fn request(&self, args: &[Value]) -> Result<Request, (String, &'static str)> {
        let Head::Request(method, template) = &self.head else { return Ok(Request::default()) };
        let render =
            |template: &Template| template.render(args).ok().and_then(|own| String::from_utf8(own).ok());
        let target = render(template).unwrap_or_default();
        // Servers drop or resolve these segments, encoded or not.
        let is_odd = |(own, written): &(&str, &str)| own != written && ["", ".", ".."].contains(own);
        if let Some((odd, _)) = segments(&target).zip(segments(&template.source)).find(is_odd) {
            return Err((format!("{odd:?} cannot be a segment of a path"), "rule it out with a guard"));
        }
        let mut headers = Vec::new();
        for (name, value) in self.headers.present(args) {
            let is_whole = |text: &String| !text.contains(char::is_control) && text.trim_matches(' ') == text;
            let unfit = || {
                let cause =
                    format!("the header {name} cannot hold a control character, or a space at either end");
                (cause, "percent-encode the value with `{name:url}`, or rule it out with a guard")
            };
            headers.push((name.clone(), render(value).filter(is_whole).ok_or_else(unfit)?));
        }
        let (method, absent) = (method.clone(), self.headers.absent.clone());
        let mut request = Request { method, target, headers, absent, body: None, opens: self.opens };
        if self.opens == Some(Items::Events) {
            request.suggest("Accept", "text/event-stream");
        }
        if let Some(body) = &self.body {
            request.suggest("Content-Type", body.media_type());
            request.body = Some(body.render(args, ""));
        }
        Ok(request)
    }
}

impl Request {
    /// From `POST /reset`.
    pub fn plain(text: &str) -> Result<Request, String> {
        let (method, target) = request_line(text)?;
        Ok(Request { method: method.to_owned(), target: target.to_owned(), ..Request::default() })
    }

    /// Panics unless the input is declared `as http`.
    pub fn of(alphabet: &Alphabet, input: &Action) -> Result<Request> {
        let Wire::Http(http) = &alphabet.signature(input.id).wire else { unreachable!("it is no request") };
        http.request(input.args()).map_err(|(cause, help)| {
            Error::new(format!("cannot send `{}`: {cause}", alphabet.text(input))).help(help)
        })
    }

    /// Adds a header, unless the model names it.
    pub fn suggest(&mut self, name: &str, value: &str) {
        let mut named = self.headers.iter().map(|(own, _)| own).chain(&self.absent);
        if !named.any(|own| own.eq_ignore_ascii_case(name)) {
            self.headers.push((name.to_owned(), value.to_owned()));
        }
    }

    /// Whether it says that it is the last on its connection.
    pub fn closes(&self) -> bool {
        let options = self.headers.iter().filter(|(name, _)| name.eq_ignore_ascii_case("connection"));
        options
            .flat_map(|(_, value)| value.split(','))
            .any(|option| option.trim().eq_ignore_ascii_case("close"))
    }
}
