//! Processes, what connects them, and what must hold of them. Each starts after its name.

use super::{Parse, Parser};

impl Parser<'_> {
    pub(super) fn process(&mut self) -> Parse {
        self.parameters()?;
        self.section(&["var", "state", "final"], "`var`, `state`, `final state` or `}`")
    }

    pub(super) fn queue(&mut self) -> Parse {
        self.parameters()?;
        if !self.after("holds", Self::bound)? {
            let help = "a queue needs a bound, as in `queue jobs(id: 0..4) holds 2`";
            return Err(self.unexpected("`holds`").help(help).into());
        }
        self.after("per", |parser| parser.name("a parameter of the queue")).map(drop)
    }

    pub(super) fn invariant(&mut self) -> Parse {
        if !self.eat(":") {
            let help = "an invariant has a name, as in `invariant Bounded: count <= 3`";
            return Err(self.unexpected("`:`").help(help).into());
        }
        self.expr()
    }
}
