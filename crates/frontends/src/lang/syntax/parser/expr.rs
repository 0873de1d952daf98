//! Expressions, from the loosest operator to the tightest.

use sparring_model::value::moment;

use super::{Kind, Parse, Parser, SyntaxError, lexer};

/// How tightly an operator binds. Comparisons and ranges do not chain; the others do, from the left.
const COMPARISON: u8 = 3;
const RANGE: u8 = 4;
const SHIFT: u8 = 8;
const SUM: u8 = 9;

impl Parser<'_> {
    fn operator(&self) -> Option<(u8, Kind)> {
        Some(match self.ahead(0).spelling {
            "||" => (1, Kind::Binary),
            "&&" => (2, Kind::Binary),
            "==" | "!=" | "<" | "<=" | ">" | ">=" | "in" => (COMPARISON, Kind::Binary),
            "not" if self.text_ahead(1) == "in" => (COMPARISON, Kind::NotIn),
            ".." | "..=" if self.ahead(1).spelling != "]" => (RANGE, Kind::Range),
            "is" if self.is_test() => (COMPARISON, Kind::Is),
            "|" => (5, Kind::Binary),
            "^" => (6, Kind::Binary),
            "&" => (7, Kind::Binary),
            "<<" | ">>" => (SHIFT, Kind::Binary),
            "+" | "-" => (SUM, Kind::Binary),
            "*" | "/" | "%" => (10, Kind::Binary),
            _ => return None,
        })
    }

    pub(super) fn expr(&mut self) -> Parse {
        self.nested(|parser| parser.operations(0))?;
        let (word, mark) = match self.ahead(0).spelling {
            _ if self.ahead(0).starts_line => return Ok(()),
            "and" => ("and", "&&"),
            "or" => ("or", "||"),
            _ => return Ok(()),
        };
        Err(self.unexpected("an operator").help(format!("write `{mark}` for {word}")).into())
    }

    /// An end of a range type. A `>>` after it closes the brackets of types.
    pub(super) fn bound(&mut self) -> Parse {
        let start = self.start();
        self.operations(SUM)?;
        while self.after("<<", |parser| parser.operations(SUM))? {
            self.finish(start, Kind::Binary)?;
        }
        Ok(())
    }

    /// An expression whose operators bind at least as tightly as `loosest`.
    fn operations(&mut self, loosest: u8) -> Parse {
        let (start, mut tightest) = (self.start(), u8::MAX);
        self.unary()?;
        while let Some((level, kind)) =
            self.operator().filter(|(level, _)| (loosest..=tightest).contains(level))
        {
            self.take();
            if kind == Kind::NotIn && !self.eat("in") {
                break;
            }
            if kind == Kind::Is { self.pattern() } else { self.operations(level + 1) }?;
            let is_comparison = || self.operator().is_some_and(|(next, _)| next == COMPARISON);
            if level == COMPARISON && self.ahead(0).kind == Kind::Mark && is_comparison() {
                return Err(self.error("comparisons cannot be chained").help("join them with `&&`").into());
            }
            self.finish(start, kind)?;
            tightest = level - u8::from(level == COMPARISON || level == RANGE);
        }
        Ok(())
    }

    pub(super) fn unary(&mut self) -> Parse {
        let (start, is_minus) = (self.start(), self.is("-"));
        if !(self.eat("-") || self.eat("!") || self.eat("~")) {
            return self.postfix().map(drop);
        }
        // The sign is part of a number, or the least `int` could not be written.
        if is_minus
            && self.number().is_some_and(|n| n <= 1 << 63)
            && self.ahead(1).spelling != "."
            && !self.is_unit(1)
        {
            self.take_as(Kind::Number);
            return self.finish(start, Kind::Literal);
        }
        self.nested(Self::unary)?;
        self.finish(start, Kind::Unary)
    }

    /// Whether this token makes a duration of the number before it.
    fn is_unit(&self, ahead: usize) -> bool {
        self.ahead(ahead).glued
            && self.ahead(ahead).kind == Kind::Name
            && moment::unit(self.text_ahead(ahead)).is_some()
    }

    /// Gives the kind of the whole.
    pub(super) fn postfix(&mut self) -> Parse<Kind> {
        let start = self.start();
        let mut kind = self.primary()?;
        loop {
            self.finish(start, kind)?;
            kind = if self.eat(".") {
                self.name("a field or a method")?;
                if self.is("(") { self.arguments()? } else { Kind::Field }
            } else if !self.ahead(0).starts_line && self.eat("[") {
                self.index()?
            } else if self.is("with") && self.starts_fields(1) {
                self.take();
                self.fields().map(|()| Kind::With)?
            } else {
                return Ok(kind);
            };
        }
    }

    /// After the `[`.
    fn index(&mut self) -> Parse<Kind> {
        let is_open = if self.eat("..") || self.eat("..=") {
            self.expr().map(|()| true)?
        } else {
            self.expr().map(|()| self.eat(".."))?
        };
        self.expect("]").map(|()| if is_open { Kind::Slice } else { Kind::Index })
    }

    /// A bare comprehension may be one of them, as in `all(x > 0 for x in xs)`.
    fn arguments(&mut self) -> Parse<Kind> {
        self.list("(", ")", |parser| {
            let start = parser.start();
            parser.expr()?;
            if parser.clauses()? { parser.finish(start, Kind::Comprehension) } else { Ok(()) }
        })?;
        Ok(Kind::Call)
    }

    /// Takes the parts of a node, and gives its kind.
    fn primary(&mut self) -> Parse<Kind> {
        let (token, text) = (*self.ahead(0), self.text_ahead(0));
        if self.eat_kind(Kind::Number) || self.eat_kind(Kind::Float) {
            let flaw = match token.kind {
                Kind::Number if lexer::exact_number(text).is_none() => "this number does not fit in 64 bits",
                Kind::Float if lexer::float(text).is_infinite() => "this number is too large for a float",
                _ => {
                    self.is_unit(0).then(|| self.take());
                    return Ok(Kind::Literal);
                }
            };
            return Err(SyntaxError::new(token.range, flaw).into());
        }
        if self.eat_kind(Kind::String) || self.eat_kind(Kind::ByteString) {
            return Ok(Kind::Literal);
        }
        match self.ahead(0).spelling {
            "(" => {
                self.after("(", Self::expr)?;
                self.expect(")").map(|()| Kind::Group)
            }
            "[" => self.collection("[", "]"),
            "{" => self.collection("{", "}"),
            "if" => {
                self.after("if", Self::expr)?;
                self.value_block()?;
                self.expect("else")?;
                if self.is("if") { self.expr() } else { self.value_block() }.map(|()| Kind::If)
            }
            "match" if self.is_match() => self.arms(Self::arm_value).map(|()| Kind::Match),
            "then" => Err(self.unexpected("an expression").into()),
            _ => self.named(),
        }
    }

    fn named(&mut self) -> Parse<Kind> {
        self.name("an expression")?;
        if !self.ahead(0).starts_line && self.is("(") {
            return self.arguments();
        }
        if self.starts_fields(0) { self.fields().map(|()| Kind::RecordValue) } else { Ok(Kind::Reference) }
    }

    /// Only `{ field:` starts the fields of a record, since a block may follow a guard.
    fn starts_fields(&self, ahead: usize) -> bool {
        self.ahead(ahead).spelling == "{"
            && self.ahead(ahead + 1).kind == Kind::Name
            && self.ahead(ahead + 2).spelling == ":"
    }

    fn fields(&mut self) -> Parse {
        self.list("{", "}", |parser| {
            parser.node(Kind::Entry, |parser| {
                if parser.is("..") {
                    let help = "to change some fields of a record `r`, write `r with { field: value }`";
                    return Err(parser.unexpected("a field").help(help).into());
                }
                parser.name("a field")?;
                parser.expect(":")?;
                parser.expr()
            })
        })
    }

    /// Braces around one value are those of a block, as after an `if`.
    fn arm_value(&mut self) -> Parse {
        let is_block = || {
            let mut inside = self.level(self.at + 1).map(|index| self.token(index).spelling);
            self.ahead(1).spelling == "let"
                || self.ahead(1).spelling != "}" && !inside.any(|mark| matches!(mark, "," | ":" | "for"))
        };
        if self.is("{") && is_block() { self.nested(Self::value_block) } else { self.expr() }
    }

    /// A literal or a comprehension. A colon turns a set into a map.
    fn collection(&mut self, open: &str, close: &str) -> Parse<Kind> {
        let (mut is_first, mut is_map, mut has_clauses) = (true, false, false);
        self.list(open, close, |parser| {
            if has_clauses {
                return Err(parser.unexpected(&format!("`{close}`")).into());
            }
            parser.expr()?;
            is_map |= is_first && open == "{" && parser.is(":");
            if is_map {
                parser.expect(":")?;
                parser.expr()?;
            }
            has_clauses = std::mem::take(&mut is_first) && parser.clauses()?;
            Ok(())
        })?;
        Ok(if has_clauses { Kind::Comprehension } else { Kind::Collection })
    }

    /// Whether there are any. The first is a `for`.
    fn clauses(&mut self) -> Parse<bool> {
        let found = self.is("for");
        while found && (self.is("for") || self.is("if")) {
            self.node(Kind::Clause, |parser| match parser.eat("for") {
                true => parser.iteration(),
                false => parser.after("if", Self::expr).map(drop),
            })?;
        }
        Ok(found)
    }

    /// `{ let a = …  value }`.
    pub(super) fn value_block(&mut self) -> Parse {
        self.node(Kind::Group, |parser| {
            parser.expect("{")?;
            parser.bindings()?;
            parser.expect("}")
        })
    }

    fn bindings(&mut self) -> Parse {
        if self.is("return") && self.ahead(1).spelling != "}" {
            let help = "the last expression is the result, without `return`";
            return Err(self.unexpected("a value").help(help).into());
        }
        if !self.is("let") {
            return self.expr();
        }
        self.node(Kind::Let, |parser| {
            parser.take();
            parser.name("a name")?;
            parser.expect("=")?;
            parser.expr()?;
            parser.eat(";");
            parser.nested(Self::bindings)
        })
    }
}
