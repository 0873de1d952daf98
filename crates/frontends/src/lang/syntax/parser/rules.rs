//! Transitions and their groups.

use super::{Kind, Parse, Parser, SyntaxError};

impl Parser<'_> {
    /// The body of a state or a group.
    pub(super) fn transitions(&mut self) -> Parse {
        let open = self.ahead(0).range;
        self.expect("{")?;
        let mut previous = self.start();
        while !self.eat("}") {
            if self.errors.len() >= self.reader.most_errors() {
                break;
            }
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

    /// Or a group of them.
    pub(super) fn transition(&mut self) -> Parse {
        let (start, mut kind) = (self.start(), Kind::Transition);
        let mut parse = || {
            let has_weight = self.starts_prefix(self.at, "weight");
            if has_weight {
                self.node(Kind::Weight, |parser| parser.after("weight", Self::bound).map(drop))?;
            }
            if !(self.starts_prefix(self.at, "when") || has_weight && self.is("{")) {
                return self.stages();
            }
            kind = Kind::Transitions;
            self.after("when", Self::expr)?;
            self.nested(Self::transitions)
        };
        let result = parse();
        result.and(self.finish(start, kind))
    }

    fn stages(&mut self) -> Parse {
        if self.starts_prefix(self.at, "otherwise") {
            self.take();
        }
        if self.starts_fork() {
            let help = "for a guard on several transitions, write `when condition { … }`";
            return Err(self.unexpected("a transition").help(help).into());
        }
        self.stage()?;
        while self.after("then", Self::sequel)? {}
        self.after("->", |parser| parser.name("a state"))?;
        while self.after("then", Self::sequel)? {}
        if self.is("else") {
            let help = "write `then if c { x! } else { y! }`, or begin a further transition with `otherwise`";
            return Err(self.unexpected("a transition").help(help).into());
        }
        Ok(())
    }

    /// Whether an `if` with a condition is next, and not an action or an interruption of that name.
    fn starts_fork(&self) -> bool {
        let is_output = self.ahead(1).spelling == "!" && self.ahead(1).glued;
        self.starts_prefix(self.at, "if") && !is_output
    }

    /// What follows a `then`.
    fn sequel(&mut self) -> Parse {
        if self.is("if") && !(self.ahead(1).spelling == "!" && self.ahead(1).glued) {
            self.nested(Self::fork)
        } else if self.is_match() {
            let arm = |parser: &mut Self| if parser.is("{") { parser.branch() } else { parser.sequel() };
            self.nested(|parser| parser.node(Kind::MatchFork, |parser| parser.arms(arm)))
        } else {
            self.stage()
        }
    }

    fn fork(&mut self) -> Parse {
        self.node(Kind::Fork, |parser| {
            parser.after("if", Self::expr)?;
            parser.branch()?;
            let other = |parser: &mut Self| match parser.is("if") {
                true => parser.nested(Self::fork),
                false => parser.branch(),
            };
            parser.after("else", other).map(drop)
        })
    }

    fn branch(&mut self) -> Parse {
        self.node(Kind::Branch, |parser| {
            if !parser.eat("{") {
                let help = "each branch stands in braces: `then if c { x! } else { y! }`";
                return Err(parser.unexpected("`{`").help(help).into());
            }
            if !(parser.is("}") || parser.is("then")) {
                parser.sequel()?;
            }
            while parser.after("then", Self::sequel)? {}
            let help = match parser.ahead(0).spelling {
                "}" => return parser.expect("}"),
                "->" => "a branch has no target of its own; write one transition for each target",
                _ => "a branch lists outputs, joined by `then`; an update follows one in braces",
            };
            Err(parser.unexpected("`then` or `}`").help(help).into())
        })
    }

    fn stage(&mut self) -> Parse {
        self.node(Kind::Stage, |parser| {
            parser.node(Kind::Trigger, Self::trigger)?;
            parser.after("for", Self::iteration)?;
            parser.guard_and_update()
        })
    }

    fn guard_and_update(&mut self) -> Parse {
        if self.after("if", Self::expr)? && self.is("=") {
            return Err(self.unexpected("the end of the guard").help("write `==` to compare").into());
        }
        let has_deadline = self.starts_prefix(self.at, "by") && self.after("by", Self::expr)?;
        if self.is("{") {
            self.block()?;
        }
        if !has_deadline && self.starts_prefix(self.at, "by") {
            self.after("by", Self::expr)?;
        }
        Ok(())
    }

    /// At the keyword of that declaration.
    pub(super) fn crash(&mut self) -> Parse {
        self.node(Kind::Stage, |parser| {
            parser.node(Kind::Trigger, |parser| parser.expect("crash"))?;
            parser.guard_and_update()
        })?;
        self.after("->", |parser| parser.name("a state"))?;
        if self.is("then") {
            let help = "let the crash lead to a state that gives the output";
            return Err(self.unexpected("the end of the `crash`").help(help).into());
        }
        Ok(())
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
        if self.eat("quiet") {
            return Ok(());
        }
        if self.eat("tau") {
            let choice = |parser: &mut Self| {
                parser.node(Kind::Choice, |parser| {
                    parser.name("a name")?;
                    if !parser.after("in", Self::expr)? {
                        let help = "say what the system chooses from, as in `tau(key in cache)`";
                        return Err(parser.unexpected("`in`").help(help).into());
                    }
                    Ok(())
                })
            };
            return if self.is("(") { self.list("(", ")", choice) } else { Ok(()) };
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
}
