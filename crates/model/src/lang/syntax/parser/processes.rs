//! Processes, what connects them, and what must hold of them.

use super::{Parse, Parser};
use crate::action::Direction;
use crate::lang::syntax::ast::{ItemKind, Link};
use crate::lang::syntax::lexer::Kind;

pub(super) const KEYWORDS: [&str; 6] = ["process", "rendezvous", "queue", "hide", "invariant", "final"];

impl Parser<'_> {
    /// An interruption may have one of these names, and a purpose's transition may start with it.
    pub(super) fn starts_process_declaration(&self) -> bool {
        let next = self.ahead(1);
        let is_name = next.kind == Kind::Word && !["at", "if"].contains(&self.sources.slice(next.span));
        is_name && !next.starts_line && KEYWORDS.iter().any(|keyword| self.is_keyword(keyword))
    }

    pub(super) fn process(&mut self) -> Parse<ItemKind> {
        let params = self.after("(", |parser| parser.list(")", Self::typed_name))?.unwrap_or_default();
        self.expect("{")?;
        let mut items = Vec::new();
        while !self.eat("}") {
            match self.keyword(&["var", "state", "final"], "`var`, `state`, `final state` or `}`")? {
                "final" => items.extend(self.final_state()?),
                keyword => items.push(self.item(keyword)?),
            }
        }
        Ok(ItemKind::Process { params, items })
    }

    /// The state, and a note that it is final.
    pub(super) fn final_state(&mut self) -> Parse<[super::Item; 2]> {
        self.expect_keyword("state")?;
        let state = self.item("state")?;
        Ok([super::Item { name: state.name.clone(), kind: ItemKind::Final }, state])
    }

    pub(super) fn rendezvous(&mut self) -> Parse<ItemKind> {
        Ok(ItemKind::Link(self.action(Direction::Output)?, Link::Rendezvous))
    }

    pub(super) fn queue(&mut self) -> Parse<ItemKind> {
        let action = self.bare_action(Direction::Output)?;
        if !self.eat_keyword("holds") {
            let help = "a queue needs a bound, as in `queue jobs(id: 0..4) holds 2`";
            return Err(self.unexpected("`holds`").help(help).into());
        }
        let capacity = self.sum()?;
        let per = self.after("per", |parser| parser.name("a parameter of the queue"))?;
        Ok(ItemKind::Link(action, Link::Queue { capacity, per }))
    }

    pub(super) fn invariant(&mut self) -> Parse<ItemKind> {
        if !self.eat(":") {
            let help = "an invariant has a name, as in `invariant Bounded: count <= 3`";
            return Err(self.unexpected("`:`").help(help).into());
        }
        Ok(ItemKind::Invariant(self.expr()?))
    }
}
