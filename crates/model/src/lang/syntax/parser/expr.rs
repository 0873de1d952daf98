//! Expressions, from the loosest operator to the tightest.

use super::{Parse, Parser};
use crate::lang::ir::{Binary, Collection};
use crate::lang::source::Span;
use crate::lang::syntax::ast::{Clause, Expr, ExprKind, Name};
use crate::lang::syntax::lexer::Kind;

/// Bounds the height of an expression, which a long chain of operators also builds up.
const MAX_DEPTH: usize = 200;

const COMPARISONS: [(&str, Binary); 7] = [
    ("==", Binary::Eq),
    ("!=", Binary::Ne),
    ("<", Binary::Lt),
    ("<=", Binary::Le),
    (">", Binary::Gt),
    (">=", Binary::Ge),
    ("in", Binary::In),
];

fn height(kind: &ExprKind) -> usize {
    fn highest<'a>(parts: impl IntoIterator<Item = &'a Expr>) -> usize {
        parts.into_iter().map(|part| part.depth).max().unwrap_or(0)
    }
    1 + match kind {
        ExprKind::Bool(_) | ExprKind::Int(_) | ExprKind::Str(_) | ExprKind::Name(_) => 0,
        ExprKind::Not(inner) | ExprKind::Negate(inner) | ExprKind::Field(inner, _) => inner.depth,
        ExprKind::Binary(_, pair)
        | ExprKind::Range { bounds: pair, .. }
        | ExprKind::Let(_, pair)
        | ExprKind::Index(pair) => highest(&pair[..]),
        ExprKind::If(parts) => highest(&parts[..]),
        ExprKind::Literal(_, parts) | ExprKind::Call(_, parts) => highest(parts),
        ExprKind::Comprehension(_, parts, clauses) => {
            clauses.len() + 1 + highest(parts.iter().chain(clauses.iter().map(|clause| &clause.source)))
        }
        ExprKind::Record(_, fields) => highest(fields.iter().map(|(_, value)| value)),
    }
}

impl Parser<'_> {
    fn node(&self, kind: ExprKind, start: Span) -> Parse<Expr> {
        let (span, depth) = (self.since(start), height(&kind));
        if depth > MAX_DEPTH {
            let message = format!("this expression nests deeper than the limit of {MAX_DEPTH} operations");
            return Err(self.sources.error(span, message).into());
        }
        Ok(Expr { kind, span, depth })
    }

    fn operator(&mut self, operators: &[(&str, Binary)]) -> Option<Binary> {
        operators
            .iter()
            .find(|(text, _)| self.eat(text) || self.eat_keyword(text))
            .map(|(_, operator)| *operator)
    }

    fn chain(&mut self, operators: &[(&str, Binary)], operand: fn(&mut Self) -> Parse<Expr>) -> Parse<Expr> {
        let start = self.span();
        let mut left = operand(self)?;
        while let Some(operator) = self.operator(operators) {
            let right = operand(self)?;
            left = self.node(ExprKind::Binary(operator, Box::new([left, right])), start)?;
        }
        Ok(left)
    }

    pub(super) fn expr(&mut self) -> Parse<Expr> {
        let expr = self.nested(|parser| {
            parser
                .chain(&[("||", Binary::Or)], |parser| parser.chain(&[("&&", Binary::And)], Self::comparison))
        })?;
        match [("and", "&&"), ("or", "||")]
            .into_iter()
            .find(|(word, _)| self.is_keyword(word) && !self.ahead(0).starts_line)
        {
            Some((word, mark)) => {
                Err(self.unexpected("an operator").help(format!("write `{mark}` for {word}")).into())
            }
            None => Ok(expr),
        }
    }

    fn comparison(&mut self) -> Parse<Expr> {
        let start = self.span();
        let left = self.range()?;
        let negated = self.is_keyword("not")
            && self.sources.slice(self.ahead(1).span) == "in"
            && self.eat_keyword("not");
        let Some(operator) = self.operator(&COMPARISONS) else { return Ok(left) };
        let right = self.range()?;
        if COMPARISONS.iter().any(|(mark, _)| self.is_mark(0, mark)) {
            return Err(self
                .sources
                .error(self.span(), "comparisons cannot be chained")
                .help("join them with `&&`")
                .into());
        }
        let comparison = self.node(ExprKind::Binary(operator, Box::new([left, right])), start)?;
        if negated { self.node(ExprKind::Not(comparison.into()), start) } else { Ok(comparison) }
    }

    fn range(&mut self) -> Parse<Expr> {
        let start = self.span();
        let low = self.sum()?;
        let inclusive = self.eat("..=");
        if !inclusive && !self.eat("..") {
            return Ok(low);
        }
        let high = self.sum()?;
        self.node(ExprKind::Range { bounds: Box::new([low, high]), inclusive }, start)
    }

    pub(super) fn sum(&mut self) -> Parse<Expr> {
        self.chain(&[("+", Binary::Add), ("-", Binary::Sub)], |parser| {
            parser.chain(&[("*", Binary::Mul), ("/", Binary::Div), ("%", Binary::Rem)], Self::unary)
        })
    }

    fn unary(&mut self) -> Parse<Expr> {
        let start = self.span();
        let kind = if self.eat("!") {
            ExprKind::Not(self.nested(Self::unary)?.into())
        } else if !self.eat("-") {
            return self.postfix();
        } else if let Kind::Number(n) = self.ahead(0).kind
            && let Some(negative) = 0i64.checked_sub_unsigned(n).filter(|_| !self.is_mark(1, "."))
        {
            self.at += 1;
            ExprKind::Int(negative)
        } else {
            ExprKind::Negate(self.nested(Self::unary)?.into())
        };
        self.node(kind, start)
    }

    pub(super) fn postfix(&mut self) -> Parse<Expr> {
        let start = self.span();
        let mut expr = self.primary()?;
        loop {
            let kind = if self.eat(".") {
                let name = self.name("a field or a method")?;
                match self.after("(", Self::arguments)? {
                    Some(args) => ExprKind::Call(name, std::iter::once(expr).chain(args).collect()),
                    None => ExprKind::Field(expr.into(), name),
                }
            } else if !self.ahead(0).starts_line && self.eat("[") {
                let index = self.expr()?;
                self.expect("]")?;
                ExprKind::Index(Box::new([expr, index]))
            } else {
                return Ok(expr);
            };
            expr = self.node(kind, start)?;
        }
    }

    /// After the `(`. A bare comprehension, as in `all(x > 0 for x in xs)`, is a list.
    fn arguments(&mut self) -> Parse<Vec<Expr>> {
        self.list(")", |parser| {
            let start = parser.span();
            let first = parser.expr()?;
            if !parser.is_keyword("for") {
                return Ok(first);
            }
            let clauses = parser.clauses()?;
            parser.node(ExprKind::Comprehension(Collection::List, vec![first], clauses), start)
        })
    }

    fn primary(&mut self) -> Parse<Expr> {
        let start = self.span();
        let kind = if let Kind::Number(n) = self.ahead(0).kind {
            self.at += 1;
            ExprKind::Int(
                n.try_into().map_err(|_| self.sources.error(start, "this number does not fit in 64 bits"))?,
            )
        } else if let Some(text) = self.string() {
            ExprKind::Str(text.text)
        } else if self.eat("(") {
            let inner = self.expr()?;
            self.expect(")")?;
            return Ok(Expr { span: self.since(start), ..inner });
        } else if self.eat("[") {
            self.collection(Collection::List, "]")?
        } else if self.eat("{") {
            self.collection(Collection::Set, "}")?
        } else if self.eat_keyword("if") {
            let (condition, yes) = (self.expr()?, self.value_block()?);
            self.expect_keyword("else")?;
            let no = if self.is_keyword("if") { self.expr()? } else { self.value_block()? };
            ExprKind::If(Box::new([condition, yes, no]))
        } else if self.is_keyword("then") {
            return Err(self.unexpected("an expression").into());
        } else {
            let name = self.name("an expression")?;
            self.named(name)?
        };
        self.node(kind, start)
    }

    fn named(&mut self, name: Name) -> Parse<ExprKind> {
        if !self.ahead(0).starts_line && self.eat("(") {
            return Ok(ExprKind::Call(name, self.arguments()?));
        }
        // Only `Name { field:` starts a record, since a block may follow a guard.
        if self.is_mark(0, "{") && self.ahead(1).kind == Kind::Word && self.is_mark(2, ":") && self.eat("{") {
            let fields = self.list("}", |parser| {
                let field = parser.name("a field")?;
                parser.expect(":")?;
                Ok((field, parser.expr()?))
            })?;
            return Ok(ExprKind::Record(name, fields));
        }
        Ok(name.text.parse().map_or(ExprKind::Name(name.text), ExprKind::Bool))
    }

    /// After the opening bracket: a literal or a comprehension. A colon turns a set into a map.
    fn collection(&mut self, mut kind: Collection, close: &str) -> Parse<ExprKind> {
        let mut parts = Vec::new();
        let mut clauses = Vec::new();
        self.list(close, |parser| {
            if !clauses.is_empty() {
                return Err(parser.unexpected(&format!("`{close}`")).into());
            }
            let is_first = parts.is_empty();
            parts.push(parser.expr()?);
            if kind == Collection::Map || is_first && kind == Collection::Set && parser.is_mark(0, ":") {
                kind = Collection::Map;
                parser.expect(":")?;
                parts.push(parser.expr()?);
            }
            if is_first && parser.is_keyword("for") {
                clauses = parser.clauses()?;
            }
            Ok(())
        })?;
        Ok(if clauses.is_empty() {
            ExprKind::Literal(kind, parts)
        } else {
            ExprKind::Comprehension(kind, parts, clauses)
        })
    }

    fn clauses(&mut self) -> Parse<Vec<Clause>> {
        let mut clauses = Vec::new();
        loop {
            let name = self.after("for", |parser| parser.name("a name"))?;
            if name.is_some() {
                self.expect_keyword("in")?;
            } else if !self.eat_keyword("if") {
                return Ok(clauses);
            }
            clauses.push(Clause { name, source: self.expr()? });
        }
    }

    /// `{ let a = …  value }`.
    pub(super) fn value_block(&mut self) -> Parse<Expr> {
        self.expect("{")?;
        let value = self.bindings()?;
        self.expect("}")?;
        Ok(value)
    }

    fn bindings(&mut self) -> Parse<Expr> {
        let start = self.span();
        if self.is_keyword("return") && !self.is_mark(1, "}") {
            return Err(self
                .unexpected("a value")
                .help("the last expression is the result, without `return`")
                .into());
        }
        let Some(name) = self.after("let", |parser| parser.name("a name"))? else { return self.expr() };
        self.expect("=")?;
        let value = self.expr()?;
        self.eat(";");
        let body = self.nested(Self::bindings)?;
        self.node(ExprKind::Let(name, Box::new([value, body])), start)
    }
}
