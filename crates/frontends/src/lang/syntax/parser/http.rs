//! `as http "GET /notes/{id}" header "…" json { … }`.

use super::{Kind, Parse, Parser, lexer};

impl Parser<'_> {
    /// At the keyword.
    pub(super) fn http(&mut self) -> Parse {
        self.take();
        if !self.eat_kind(Kind::Number) {
            self.expect_kind(Kind::String, "a request such as \"GET /notes\", or a status")?;
        }
        let mut has_body = false;
        loop {
            if self.eat("header") {
                self.expect_kind(Kind::String, "a header such as \"ETag: {tag}\"")?;
            } else if !has_body && (self.eat("json") || self.eat("form") || self.eat("text")) {
                has_body = true;
                self.shape()?;
            } else {
                return Ok(());
            }
        }
    }

    fn shape(&mut self) -> Parse {
        self.node(Kind::Shape, |parser| match parser.ahead(0).spelling {
            "[" => parser.list("[", "]", |parser| parser.nested(Self::shape)),
            "{" => parser.list("{", "}", |parser| parser.node(Kind::Entry, Self::field)),
            _ if parser.is("-") || matches!(parser.ahead(0).kind, Kind::Number | Kind::Float) => {
                parser.eat("-");
                match parser.number().map(i64::try_from) {
                    None if parser.ahead(0).kind == Kind::Float
                        && lexer::float(parser.text_ahead(0)).is_finite() =>
                    {
                        parser.expect_kind(Kind::Float, "a number")
                    }
                    Some(Err(_)) => Err(parser.unexpected("a number that fits in 64 bits").into()),
                    _ => parser.expect_kind(Kind::Number, "a number"),
                }
            }
            _ => parser.string_or_name("a parameter, a constant or fields in braces"),
        })
    }

    fn field(&mut self) -> Parse {
        self.string_or_name("a field")?;
        self.after(":", |parser| parser.nested(Self::shape)).map(drop)
    }

    fn string_or_name(&mut self, what: &str) -> Parse {
        if self.eat_kind(Kind::String) { Ok(()) } else { self.name(what) }
    }
}
