//! Transitions and the statements of their updates.

use super::{Parse, Parser};
use crate::action::Direction;
use crate::lang::ir::Binary;
use crate::lang::syntax::ast::{ExprKind, Rule, Stage, Statement, Trigger};
use crate::lang::syntax::lexer::Kind;

impl Parser<'_> {
    /// The body of a state.
    pub(super) fn rules(&mut self) -> Parse<Vec<Rule>> {
        let open = self.span();
        self.expect("{")?;
        let mut rules = Vec::new();
        while !self.eat("}") {
            if self.is_done() || self.starts_declaration() {
                return Err(self.sources.error(open, "this `{` is never closed").into());
            }
            if self.eat(";") || self.eat(",") {
                continue;
            }
            let start = self.at;
            match self.rule() {
                Ok(rule) => rules.push(rule),
                Err(error) => {
                    self.errors.push(*error);
                    if !self.skip_rule(start) {
                        break;
                    }
                }
            }
        }
        Ok(rules)
    }

    /// Skips the broken transition that began at `start`. False if that also ends the state.
    fn skip_rule(&mut self, start: usize) -> bool {
        let failed = self.at.max(start + 1);
        self.at = start;
        let mut depth = 0usize;
        while !self.is_done() && !self.starts_declaration() {
            let starts_rule = self.ahead(0).starts_line
                && (self.is_keyword("tau")
                    || self.is_keyword("quiet")
                    || self.is_mark(1, "?")
                    || self.is_mark(1, "!") && self.ahead(1).glued);
            if self.at >= failed && starts_rule || depth == 0 && self.is_mark(0, "}") {
                return true;
            }
            depth = depth + usize::from(self.is_mark(0, "{")) - usize::from(self.is_mark(0, "}"));
            self.at += 1;
        }
        false
    }

    fn rule(&mut self) -> Parse<Rule> {
        let mut stages = vec![self.stage()?];
        let mut target = None;
        loop {
            if self.eat_keyword("then") {
                stages.push(self.stage()?);
            } else if target.is_none() && self.eat("->") {
                target = Some(self.name("a state")?);
            } else if self.is_keyword("else") {
                let help = "give each case its own guard, as in `then x! if c then y! if !c`";
                return Err(self.unexpected("a transition").help(help).into());
            } else {
                return Ok(Rule { stages, target });
            }
        }
    }

    fn stage(&mut self) -> Parse<Stage> {
        let start = self.span();
        let trigger = self.trigger()?;
        let each = self.after("for", |parser| {
            let name = parser.name("a name")?;
            parser.expect_keyword("in")?;
            Ok((name, parser.expr()?))
        })?;
        let guard = self.after("if", Self::expr)?;
        if guard.is_some() && self.is_mark(0, "=") {
            return Err(self.unexpected("the end of the guard").help("write `==` to compare").into());
        }
        let span = self.since(start);
        let body = if self.is_mark(0, "{") { self.block()? } else { Vec::new() };
        Ok(Stage { trigger, each, guard, body, span })
    }

    fn trigger(&mut self) -> Parse<Trigger> {
        if self.eat_keyword("tau") {
            return Ok(Trigger::Tau);
        }
        if self.eat_keyword("quiet") {
            return Ok(Trigger::Quiet);
        }
        if (self.is_mark(0, "?") || self.is_mark(0, "!")) && self.ahead(1).kind == Kind::Word {
            let [mark, name] = [0, 1].map(|n| self.sources.slice(self.ahead(n).span));
            return Err(self
                .unexpected("a transition")
                .help(format!("in a model the mark follows the name: `{name}{mark}`"))
                .into());
        }
        let name = self.name("a transition such as `a?`, `x!`, `tau` or `quiet`")?;
        let direction = if self.eat("?") {
            Direction::Input
        } else if self.eat("!") {
            Direction::Output
        } else if self.is_mark(0, "(") {
            let help = format!("write `{0}?(…)` for an input or `{0}!(…)` for an output", name.text);
            return Err(self.unexpected("`?` or `!`").help(help).into());
        } else {
            return Ok(Trigger::Interrupt {
                name,
                at: self.after("at", Self::state_names)?.unwrap_or_default(),
            });
        };
        Ok(Trigger::Action { direction, name, args: self.after("(", |parser| parser.list(")", Self::expr))? })
    }

    fn block(&mut self) -> Parse<Vec<Statement>> {
        self.expect("{")?;
        let mut statements = Vec::new();
        while !self.eat("}") {
            if !(self.eat(";") || self.eat(",")) {
                statements.push(self.nested(Self::statement)?);
            }
        }
        Ok(statements)
    }

    fn statement(&mut self) -> Parse<Statement> {
        if self.eat_keyword("let") {
            let (name, ty) = (self.name("a name")?, self.after(":", Self::ty)?);
            self.expect("=")?;
            return Ok(Statement::Let(name, ty, self.expr()?));
        }
        if self.eat_keyword("for") {
            let name = self.name("a name")?;
            self.expect_keyword("in")?;
            return Ok(Statement::For(name, self.expr()?, self.block()?));
        }
        if self.eat_keyword("if") {
            let (condition, yes) = (self.expr()?, self.block()?);
            let no = self.after("else", |parser| match parser.is_keyword("if") {
                true => Ok(vec![parser.nested(Self::statement)?]),
                false => parser.block(),
            })?;
            return Ok(Statement::If(condition, yes, no.unwrap_or_default()));
        }
        if self.word().is_none() {
            return Err(self.unexpected("a statement or `}`").into());
        }
        let place = self.postfix()?;
        let operators = [
            ("=", None),
            ("+=", Some(Binary::Add)),
            ("-=", Some(Binary::Sub)),
            ("*=", Some(Binary::Mul)),
            ("/=", Some(Binary::Div)),
            ("%=", Some(Binary::Rem)),
        ];
        match operators.into_iter().find(|(mark, _)| self.eat(mark)) {
            Some((_, operator)) => Ok(Statement::Assign(place, operator, self.expr()?)),
            None if matches!(place.kind, ExprKind::Call(..)) => Ok(Statement::Call(place)),
            None => Err(self.unexpected("`=`").into()),
        }
    }
}
