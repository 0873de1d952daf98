//! Actions that are declared `as http`.

use sparring_model::action::http::{self, Body, Flaw, Head, Http, Shape};
use sparring_model::action::{Direction, Signature, Wire};
use sparring_model::diagnostic::Diagnostic;

use super::Checker;
use crate::lang::ast::{self, Name};

impl Checker<'_> {
    pub(super) fn http(&mut self, written: &ast::Http, signature: &Signature) -> Wire {
        let (is_request, before) = (signature.direction == Direction::Input, self.errors.len());
        let head = self.sound(&written.head, Head::parse(&written.head.text, signature));
        let header = |text: &Name| self.sound(text, http::header(&text.text, signature));
        let headers = written.headers.iter().filter_map(header).collect();
        let body = written.body.as_ref().and_then(|(keyword, shape)| {
            let shape = self.shape(shape, signature);
            self.sound(keyword, Body::new(&keyword.text, shape, is_request))
        });
        let Some(head) = head.filter(|_| self.errors.len() == before) else { return Wire::Line };
        let source = self.program.sources.slice(written.span).to_owned();
        let http = Http::new(source, head, headers, body, signature);
        for (index, (param, _)) in signature.params.iter().enumerate() {
            if !http.carries(index) && signature.route.parameter() != Some(index) {
                let message = if is_request { "request" } else { "response" };
                self.explain(written.span, format!("the {message} leaves out `{param}`"), |error| {
                    error.help(format!("put `{{{param}}}` in a string, or `{param}` in the body"))
                });
            }
        }
        Wire::Http(http.into())
    }

    fn sound<T>(&mut self, text: &Name, parsed: Result<T, Flaw>) -> Option<T> {
        let report = |(message, help): Flaw| {
            self.explain(text.span, message, |error| help.into_iter().fold(error, Diagnostic::help))
        };
        parsed.map_err(report).ok()
    }

    fn shape(&mut self, shape: &ast::Shape, signature: &Signature) -> Shape {
        match shape {
            ast::Shape::Literal(value) => Shape::Literal(value.clone()),
            ast::Shape::Array(items) => {
                Shape::Array(items.iter().map(|item| self.shape(item, signature)).collect())
            }
            ast::Shape::Object(fields) => {
                self.distinct(fields.iter().map(|(key, _)| key), "field");
                let field =
                    |(key, value): &(Name, ast::Shape)| (key.text.clone(), self.shape(value, signature));
                Shape::Object(fields.iter().map(field).collect())
            }
            ast::Shape::Name(name) if name.text == "_" => {
                if signature.direction == Direction::Input {
                    self.error(name.span, "`_` gives the tester nothing to send");
                }
                Shape::Any
            }
            ast::Shape::Name(name) => {
                let names = || signature.params.iter().map(|(param, _)| param.as_str());
                names().position(|param| param == name.text).map(Shape::Parameter).unwrap_or_else(|| {
                    self.explain(
                        name.span,
                        format!("the action has no parameter `{}`", name.text),
                        |error| error.suggest(&name.text, names()),
                    );
                    Shape::Any
                })
            }
        }
    }
}
