//! Declarations and types.

use std::time::Duration;

use super::{Parse, Parser, processes};
use crate::action::Direction;
use crate::lang::syntax::ast::{Action, Item, ItemKind, Name, Type, Wire};
use crate::lang::syntax::lexer::Kind;

const KEYWORDS: [&str; 14] = [
    "model",
    "import",
    "const",
    "param",
    "type",
    "enum",
    "record",
    "fn",
    "input",
    "output",
    "var",
    "state",
    "purpose",
    "interrupt",
];

impl Parser<'_> {
    pub(super) fn file(&mut self) {
        while !self.is_done() {
            let start = self.at;
            match self.declaration() {
                Ok(items) => self.parsed.items.extend(items),
                Err(error) => {
                    self.errors.push(*error);
                    self.parsed.declarations_lost = true;
                    self.at = self.at.max(start + 1);
                    while !self.is_done() && !self.starts_declaration() {
                        self.at += 1;
                    }
                }
            }
        }
        self.parsed.declarations_lost |= self.ahead(0).kind != Kind::End;
    }

    pub(super) fn starts_declaration(&self) -> bool {
        let named = matches!(self.ahead(1).kind, Kind::Word | Kind::Text(_));
        self.ahead(0).starts_line
            && named
            && (KEYWORDS.iter().any(|keyword| self.is_keyword(keyword)) || self.starts_process_declaration())
    }

    fn declaration(&mut self) -> Parse<Vec<Item>> {
        if self.eat(";") {
            return Ok(Vec::new());
        }
        if self.eat_keyword("import") {
            let keyword = self.tokens[self.at - 1].span;
            let path = self.string().ok_or_else(|| self.unexpected("a path in quotes"))?;
            self.parsed.imports.push(Name { span: keyword.to(path.span), ..path });
            return Ok(Vec::new());
        }
        let several =
            ["input", "output", "rendezvous", "hide"].iter().any(|keyword| self.is_keyword(keyword));
        let start = self.span();
        let keyword = self.keyword(&[&KEYWORDS[..], &processes::KEYWORDS].concat(), "a declaration")?;
        if keyword == "final" {
            return Ok(self.final_state()?.into());
        }
        let mut items = vec![self.item(keyword)?];
        while several && self.eat(",") {
            items.push(self.item(keyword)?);
        }
        if !["model", "var", "state", "purpose", "interrupt", "process", "hide", "invariant"]
            .contains(&keyword)
        {
            self.parsed.declarations.push(self.since(start));
        }
        Ok(items)
    }

    pub(super) fn keyword(&mut self, allowed: &[&'static str], what: &str) -> Parse<&'static str> {
        allowed.iter().copied().find(|keyword| self.eat_keyword(keyword)).ok_or_else(|| {
            let error =
                self.unexpected(what).suggest(self.word().unwrap_or_default(), allowed.iter().copied());
            if error.help.is_empty() {
                error.help(format!("one starts with: {}", allowed.join(", ")))
            } else {
                error
            }
            .into()
        })
    }

    pub(super) fn item(&mut self, keyword: &str) -> Parse<Item> {
        let name = self.name("a name")?;
        let kind = match keyword {
            "const" | "var" => {
                let ty = self.after(":", Self::ty)?;
                self.expect("=")?;
                let value = self.expr()?;
                if keyword == "var" { ItemKind::Var { ty, value } } else { ItemKind::Const { ty, value } }
            }
            "param" => {
                self.expect(":")?;
                let (ty, default) = (self.ty()?, self.after("=", Self::expr)?);
                ItemKind::Param { ty, default, constraint: self.after("where", Self::expr)? }
            }
            "type" => {
                self.expect("=")?;
                if self.eat("{") {
                    ItemKind::Record(self.list("}", Self::typed_name)?)
                } else {
                    ItemKind::Alias(self.ty()?)
                }
            }
            "enum" => {
                self.expect("{")?;
                ItemKind::Enum(self.list("}", |parser| parser.name("a variant"))?)
            }
            "record" => {
                self.expect("{")?;
                ItemKind::Record(self.list("}", Self::typed_name)?)
            }
            "fn" => {
                self.expect("(")?;
                let params = self.list(")", Self::typed_name)?;
                self.expect("->")?;
                let result = self.ty()?;
                let body = if self.eat("=") { self.expr()? } else { self.value_block()? };
                ItemKind::Function { params, result, body }
            }
            "input" => ItemKind::Action(self.action(Direction::Input)?),
            "output" => ItemKind::Action(self.action(Direction::Output)?),
            "state" => {
                ItemKind::State { within: self.after("within", Self::duration)?, rules: self.rules()? }
            }
            "purpose" => ItemKind::Purpose(self.section()?),
            "interrupt" => {
                let once = self.eat_keyword("once");
                let at = self.after("at", Self::state_names)?.unwrap_or_default();
                ItemKind::Interrupt { once: once || self.eat_keyword("once"), at, items: self.section()? }
            }
            "process" => self.process()?,
            "rendezvous" => self.rendezvous()?,
            "queue" => self.queue()?,
            "invariant" => self.invariant()?,
            "hide" => ItemKind::Hide,
            _ => ItemKind::Model,
        };
        Ok(Item { name, kind })
    }

    pub(super) fn state_names(&mut self) -> Parse<Vec<Name>> {
        let mut names = Vec::new();
        while names.is_empty() || self.eat(",") {
            let mut name = self.name("a state")?;
            if let Some(inner) = self.after(".", |parser| parser.name("a state"))? {
                name = Name { text: format!("{}.{}", name.text, inner.text), span: name.span.to(inner.span) };
            }
            names.push(name);
        }
        Ok(names)
    }

    fn section(&mut self) -> Parse<Vec<Item>> {
        self.expect("{")?;
        let mut items = Vec::new();
        while !self.eat("}") {
            let keyword = self.keyword(&["var", "state"], "`var`, `state` or `}`")?;
            items.push(self.item(keyword)?);
        }
        Ok(items)
    }

    pub(super) fn bare_action(&mut self, direction: Direction) -> Parse<Action> {
        let params = self.after("(", |parser| parser.list(")", Self::typed_name))?.unwrap_or_default();
        Ok(Action { direction, params, channel: None, wire: None, within: None })
    }

    pub(super) fn action(&mut self, direction: Direction) -> Parse<Action> {
        let mut action = self.bare_action(direction)?;
        loop {
            let start = self.span();
            if action.channel.is_none() && self.eat_keyword("on") {
                action.channel = Some(self.expr()?);
            } else if action.within.is_none() && self.eat_keyword("within") {
                action.within = Some((self.duration()?, self.since(start)));
            } else if action.wire.is_none() && self.eat_keyword("as") {
                action.wire = Some(match self.string() {
                    Some(template) => Wire::Template(template),
                    None if self.eat_keyword("close") => Wire::Close(self.since(start)),
                    None if self.eat_keyword("open") => Wire::Open(self.since(start)),
                    None if self.is_keyword("http") => Wire::Http(self.http()?.into()),
                    None => {
                        return Err(self
                            .unexpected("a template in quotes, `http`, `close` or `open`")
                            .into());
                    }
                });
            } else {
                return Ok(action);
            }
        }
    }

    fn duration(&mut self) -> Parse<Duration> {
        let unit = match self.sources.slice(self.ahead(1).span) {
            "us" => 1,
            "ms" => 1_000,
            "s" => 1_000_000,
            "min" => 60_000_000,
            _ => 0,
        };
        let micros = if let Kind::Number(n) = self.ahead(0).kind { n.saturating_mul(unit) } else { 0 };
        if !(1..=86_400_000_000).contains(&micros) {
            return Err(self.unexpected("a time such as `200ms` or `2s`, of at most a day").into());
        }
        self.at += 2;
        Ok(Duration::from_micros(micros))
    }

    pub(super) fn typed_name(&mut self) -> Parse<(Name, Type)> {
        let name = self.name("a name")?;
        self.expect(":")?;
        Ok((name, self.ty()?))
    }

    pub(super) fn ty(&mut self) -> Parse<Type> {
        let continues = ["..", "..=", "+", "-", "*", "/", "("].iter().any(|mark| self.is_mark(1, mark));
        if self.word().is_some() && !continues {
            let name = self.name("a type")?;
            let mut args = Vec::new();
            if self.eat("<") {
                args.push(self.nested(Self::ty)?);
                while self.eat(",") {
                    args.push(self.nested(Self::ty)?);
                }
                // In `set<int>= {}`, one token holds the bracket and the sign.
                if self.is_mark(0, ">=") {
                    self.tokens[self.at].kind = Kind::Mark("=");
                } else {
                    self.expect(">")?;
                }
            }
            return Ok(Type::Named(name, args));
        }
        if !(matches!(self.ahead(0).kind, Kind::Word | Kind::Number(_))
            || self.is_mark(0, "-")
            || self.is_mark(0, "("))
        {
            return Err(self.unexpected("a type").into());
        }
        let low = self.sum()?.into();
        let inclusive = !self.eat("..");
        if inclusive {
            self.expect("..=")?;
        }
        Ok(Type::Range { low, high: self.sum()?.into(), inclusive })
    }
}
