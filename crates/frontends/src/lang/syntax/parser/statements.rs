//! The statements of updates and procedures.

use super::{Kind, Parse, Parser, SyntaxError};

impl Parser<'_> {
    pub(super) fn procedure_body(&mut self) -> Parse {
        if self.eat("=") {
            return self.expr();
        }
        self.is_in_procedure = true;
        let result = self.block();
        self.is_in_procedure = false;
        result
    }

    pub(super) fn block(&mut self) -> Parse {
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
        let is_variable = self.is("var") && self.ahead(1).kind == Kind::Name;
        let kind = if self.is("let") || is_variable {
            self.take();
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
        } else if self.is_in_procedure && self.eat("return") {
            if !matches!(self.ahead(0).spelling, "}" | ";" | ",") {
                self.expr()?;
            }
            Kind::ReturnStatement
        } else if self.ahead(0).kind == Kind::Name || self.is_in_procedure {
            let is_return = self.is("return");
            // In a procedure, any value may stand last.
            let is_whole = match self.is_in_procedure {
                true => self.expr().map(|()| true)?,
                false => self.postfix()? == Kind::Call,
            };
            if matches!(
                self.ahead(0).spelling,
                "=" | "+=" | "-=" | "*=" | "/=" | "%=" | "&=" | "|=" | "^=" | "<<=" | ">>="
            ) {
                self.take();
                self.expr()?;
                Kind::Assignment
            } else if is_whole {
                Kind::CallStatement
            } else if is_return {
                let range = self.token(start.token).range;
                return Err(SyntaxError::new(range, "only a procedure can `return`").into());
            } else {
                return Err(self.unexpected("`=`").into());
            }
        } else {
            return Err(self.unexpected("a statement or `}`").into());
        };
        self.finish(start, kind)
    }
}
