//! Transitions and the statements of their updates.

use super::{Kind, Parse, Parser, SyntaxError};

impl Parser<'_> {
    /// The body of a state.
    pub(super) fn transitions(&mut self) -> Parse {
        let open = self.ahead(0).range;
        self.expect("{")?;
        let mut previous = self.start();
        while !self.eat("}") {
            if self.is_done() || self.starts_declaration(self.at) {
                return Err(SyntaxError::new(open, "this `{` is never closed").into());
            }
            let start = self.start();
            if !(self.eat(";") || self.eat(","))
                && let Err(error) = self.transition()
            {
                self.errors.push(*error);
                if !self.skip_transition(previous, start) {
                    break;
                }
            }
            previous = start;
        }
        Ok(())
    }

    /// Whether this token is `word` with more to follow on its line, and so names no action or interruption.
    pub(super) fn starts_prefix(&self, index: usize, word: &str) -> bool {
        let (next, later) = (self.token(index + 1), self.token(index + 2));
        let ends_trigger = match next.spelling {
            "?" | "->" | "if" | "{" | "}" | "," | ";" => true,
            "!" => !later.glued,
            "at" => later.kind == Kind::Name && later.spelling != "in",
            _ => false,
        };
        self.token(index).spelling == word && !next.starts_line && !ends_trigger
    }

    pub(super) fn transition(&mut self) -> Parse {
        self.node(Kind::Transition, |parser| {
            if parser.starts_prefix(parser.at, "weight") {
                parser.node(Kind::Weight, |parser| parser.after("weight", Self::bound).map(drop))?;
            }
            parser.stage()?;
            while parser.after("then", Self::stage)? {}
            parser.after("->", |parser| parser.name("a state"))?;
            while parser.after("then", Self::stage)? {}
            if parser.is("else") {
                let help = "give each case its own guard, as in `then x! if c then y! if !c`";
                return Err(parser.unexpected("a transition").help(help).into());
            }
            Ok(())
        })
    }

    fn stage(&mut self) -> Parse {
        self.node(Kind::Stage, |parser| {
            parser.node(Kind::Trigger, Self::trigger)?;
            parser.after("for", Self::iteration)?;
            if parser.after("if", Self::expr)? && parser.is("=") {
                return Err(parser.unexpected("the end of the guard").help("write `==` to compare").into());
            }
            if parser.is("{") { parser.block() } else { Ok(()) }
        })
    }

    /// `name in source`, after a `for`.
    pub(super) fn iteration(&mut self) -> Parse {
        self.name("a name")?;
        if self.is(",") {
            let help = "a loop has one name; over a map `m` it is the key `k`, and `m[k]` the value";
            return Err(self.unexpected("`in`").help(help).into());
        }
        self.expect("in")?;
        self.expr()
    }

    fn trigger(&mut self) -> Parse {
        if self.eat("tau") || self.eat("quiet") {
            return Ok(());
        }
        let first = self.text_ahead(0);
        if (self.is("?") || self.is("!")) && self.ahead(1).kind == Kind::Name {
            let help = format!("in a model the mark follows the name: `{}{first}`", self.text_ahead(1));
            return Err(self.unexpected("a transition").help(help).into());
        }
        self.name("a transition such as `a?`, `x!`, `tau` or `quiet`")?;
        if self.eat("?") || self.eat("!") {
            if self.is("(") { self.list("(", ")", Self::expr) } else { Ok(()) }
        } else if self.is("(") {
            let help = format!("write `{first}?(…)` for an input or `{first}!(…)` for an output");
            Err(self.unexpected("`?` or `!`").help(help).into())
        } else {
            self.after("at", Self::state_names).map(drop)
        }
    }

    fn block(&mut self) -> Parse {
        self.node(Kind::Block, |parser| {
            parser.expect("{")?;
            while !parser.eat("}") {
                if !(parser.eat(";") || parser.eat(",")) {
                    parser.nested(Self::statement)?;
                }
            }
            Ok(())
        })
    }

    fn statement(&mut self) -> Parse {
        let start = self.start();
        let kind = if self.eat("let") {
            self.name("a name")?;
            self.initializer()?;
            Kind::LetStatement
        } else if self.after("for", Self::iteration)? {
            self.block()?;
            Kind::ForStatement
        } else if self.after("if", Self::expr)? {
            self.block()?;
            if self.eat("else") {
                if self.is("if") { self.nested(Self::statement)? } else { self.block()? }
            }
            Kind::IfStatement
        } else if self.is_match() {
            self.arms(|parser| if parser.is("{") { parser.block() } else { parser.nested(Self::statement) })?;
            Kind::MatchStatement
        } else if self.ahead(0).kind == Kind::Name {
            let place = self.postfix()?;
            if matches!(
                self.ahead(0).spelling,
                "=" | "+=" | "-=" | "*=" | "/=" | "%=" | "&=" | "|=" | "^=" | "<<=" | ">>="
            ) {
                self.take();
                self.expr()?;
                Kind::Assignment
            } else if place == Kind::Call {
                Kind::CallStatement
            } else {
                return Err(self.unexpected("`=`").into());
            }
        } else {
            return Err(self.unexpected("a statement or `}`").into());
        };
        self.finish(start, kind)
    }
}
