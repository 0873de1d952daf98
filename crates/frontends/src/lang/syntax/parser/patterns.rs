//! `match`, `is` and their patterns. Both words are also names, wherever they cannot be operators.

use super::{Kind, Parse, Parser, SyntaxError};

/// How many tokens are looked at to tell two constructs apart.
const LOOKAHEAD: usize = 2_000;

impl Parser<'_> {
    /// The tokens from `first` that lie in no further brackets, those that open some included, up to the one that
    /// closes the brackets around them.
    pub(super) fn level(&self, first: usize) -> impl Iterator<Item = usize> {
        let depths = (first..self.tokens.len().min(first + LOOKAHEAD)).scan(0usize, |depth, index| {
            let before = *depth;
            match self.token(index).spelling {
                "(" | "[" | "{" => *depth += 1,
                ")" | "]" | "}" => *depth = depth.checked_sub(1)?,
                _ => {}
            }
            Some((index, before))
        });
        depths.filter(|(_, depth)| *depth == 0).map(|(index, _)| index)
    }

    /// Whether a `match` is next, with a value and then arms.
    pub(super) fn is_match(&self) -> bool {
        let (next, spelling) = (self.ahead(1), |index: usize| self.token(index).spelling);
        if !self.is("match") || next.starts_line {
            return false;
        }
        let is_name = next.kind == Kind::Name && !matches!(next.spelling, "tau" | "quiet" | "in" | "else");
        let has_arms = |index: usize| self.level(index + 1).any(|at| spelling(at) == "=>");
        let goes_on =
            |index: &usize| !matches!(spelling(*index), "=" | "," | ";" | "->" | "=>" | "?" | "then");
        let braces = self.level(self.at + 1).take_while(goes_on).filter(|index| spelling(*index) == "{");
        let is_literal = matches!(next.kind, Kind::Number | Kind::Float | Kind::String | Kind::ByteString);
        is_literal || is_name && self.ahead(2).spelling == "{" || braces.take(4).any(has_arms)
    }

    /// At `is`: whether a pattern follows.
    pub(super) fn is_test(&self) -> bool {
        let next = self.ahead(1);
        let starts_pattern = match next.kind {
            Kind::Name => next.spelling != "at",
            Kind::Mark => matches!(next.spelling, "-" | "[") && !next.glued,
            _ => true,
        };
        starts_pattern && !self.ahead(0).starts_line && !next.starts_line
    }

    /// At `match`. `body` reads what follows each `=>`.
    pub(super) fn arms(&mut self, body: fn(&mut Self) -> Parse) -> Parse {
        self.after("match", Self::expr)?;
        let hinted = |error: Box<SyntaxError>| error.help("write `match value { pattern => result, … }`");
        self.expect("{").map_err(hinted)?;
        while !self.eat("}") {
            self.node(Kind::Arm, |parser| {
                parser.pattern()?;
                parser.after("if", Self::expr)?;
                parser.expect("=>").map_err(hinted)?;
                body(parser)
            })?;
            let _ = self.eat(",") || self.eat(";");
        }
        Ok(())
    }

    pub(super) fn pattern(&mut self) -> Parse {
        self.nested(|parser| {
            let start = parser.start();
            parser.node(Kind::Pattern, Self::alternative)?;
            let has_more = parser.is("|");
            while parser.after("|", |parser| parser.node(Kind::Pattern, Self::alternative))? {}
            if has_more { parser.finish(start, Kind::Pattern) } else { Ok(()) }
        })
    }

    fn alternative(&mut self) -> Parse {
        if self.is("[") {
            return self.list("[", "]", |parser| {
                let is_last = parser.ahead(1).spelling == "]";
                if is_last && parser.eat("..") { Ok(()) } else { parser.pattern() }
            });
        }
        let is_literal =
            matches!(self.ahead(0).kind, Kind::Number | Kind::Float | Kind::String | Kind::ByteString)
                || self.is("-");
        if is_literal || matches!(self.ahead(1).spelling, ".." | "..=") {
            self.unary()?;
            return if self.eat("..") || self.eat("..=") { self.unary() } else { Ok(()) };
        }
        self.name("a pattern")?;
        self.after(".", |parser| parser.name("a variant"))?;
        if self.is("(") && !self.ahead(0).starts_line {
            return self.list("(", ")", Self::pattern);
        }
        // A block may follow `is name`.
        if !(self.is("{")
            && self.ahead(1).kind == Kind::Name
            && matches!(self.ahead(2).spelling, ":" | "," | "}"))
        {
            return Ok(());
        }
        self.list("{", "}", |parser| match parser.eat("..") {
            true => Ok(()),
            false => parser.node(Kind::Entry, |parser| {
                parser.name("a field")?;
                parser.after(":", Self::pattern).map(drop)
            }),
        })
    }
}
