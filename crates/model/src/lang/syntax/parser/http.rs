//! `as http "GET /notes/{id}" header "…" json { … }`.

use super::{Parse, Parser};
use crate::lang::syntax::ast::{Http, Name, Shape};
use crate::lang::syntax::lexer::Kind;

impl Parser<'_> {
    /// At the keyword.
    pub(super) fn http(&mut self) -> Parse<Http> {
        let start = self.span();
        self.at += 1;
        let head = if let Kind::Number(status) = self.ahead(0).kind {
            self.at += 1;
            Name { text: status.to_string(), span: self.tokens[self.at - 1].span }
        } else {
            self.string().ok_or_else(|| self.unexpected("a request such as \"GET /notes\", or a status"))?
        };
        let (mut headers, mut body) = (Vec::new(), None);
        loop {
            if self.eat_keyword("header") {
                headers
                    .push(self.string().ok_or_else(|| self.unexpected("a header such as \"ETag: {tag}\""))?);
            } else if body.is_none() && ["json", "form", "text"].iter().any(|kind| self.is_keyword(kind)) {
                body = Some((self.name("a body")?, self.shape()?));
            } else {
                return Ok(Http { head, headers, body, span: self.since(start) });
            }
        }
    }

    fn shape(&mut self) -> Parse<Shape> {
        if let Some(text) = self.string() {
            return Ok(Shape::Literal(text.text.into()));
        }
        if self.eat("[") {
            return self.list("]", |parser| parser.nested(Self::shape)).map(Shape::Array);
        }
        if self.eat("{") {
            return self.list("}", Self::field).map(Shape::Object);
        }
        let sign = if self.eat("-") { -1 } else { 1 };
        if let Kind::Number(n) = self.ahead(0).kind {
            let n = i64::try_from(n).map_err(|_| self.unexpected("a number that fits in 64 bits"))?;
            self.at += 1;
            return Ok(Shape::Literal((sign * n).into()));
        }
        if sign < 0 {
            return Err(self.unexpected("a number").into());
        }
        let name = self.name("a parameter, a constant or fields in braces")?;
        Ok(serde_json::from_str(&name.text).map_or(Shape::Name(name), Shape::Literal))
    }

    /// `title` is short for `title: title`.
    fn field(&mut self) -> Parse<(Name, Shape)> {
        let key = self.string().map_or_else(|| self.name("a field"), Ok)?;
        let value = self.after(":", |parser| parser.nested(Self::shape))?;
        let value = value.unwrap_or_else(|| Shape::Name(Name { text: key.text.clone(), span: key.span }));
        Ok((key, value))
    }
}
