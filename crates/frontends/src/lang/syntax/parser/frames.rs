//! The pieces of `as bytes { … }` and of `format`.

use super::{Kind, Parse, Parser};

impl Parser<'_> {
    /// In braces. A comma or a semicolon may stand between two.
    pub(super) fn pieces(&mut self) -> Parse {
        self.node(Kind::Pieces, |parser| {
            parser.expect("{")?;
            while !parser.is("}") && !parser.is_done() && !parser.starts_declaration(parser.at) {
                parser.nested(Self::piece)?;
                let _ = parser.eat(",") || parser.eat(";");
            }
            parser.expect("}")
        })
    }

    /// Without braces, those up to a comma or the end of the line.
    fn arm_pieces(&mut self) -> Parse {
        if self.is("{") {
            return self.pieces();
        }
        self.node(Kind::Pieces, |parser| {
            parser.nested(Self::piece)?;
            while !parser.ahead(0).starts_line && !matches!(parser.ahead(0).spelling, "," | ";" | "}") {
                parser.nested(Self::piece)?;
            }
            Ok(())
        })
    }

    fn piece(&mut self) -> Parse {
        match self.ahead(0).spelling {
            "if" => self.node(Kind::IfPiece, |parser| {
                parser.after("if", Self::expr)?;
                parser.pieces()?;
                let otherwise = |own: &mut Self| match own.is("if") {
                    true => own.node(Kind::Pieces, |own| own.nested(Self::piece)),
                    false => own.pieces(),
                };
                parser.after("else", otherwise).map(drop)
            }),
            "for" => self.node(Kind::ForPiece, |parser| {
                parser.after("for", Self::iteration)?;
                parser.pieces()
            }),
            "match" => self.node(Kind::MatchPiece, |parser| parser.arms(Self::arm_pieces)),
            _ => self.node(Kind::Piece, Self::plain_piece),
        }
    }

    fn plain_piece(&mut self) -> Parse {
        if self.eat_kind(Kind::String) || self.eat_kind(Kind::ByteString) {
            return Ok(());
        }
        if self.ahead(0).kind == Kind::Number {
            let help = format!("say how wide it is, as in `u8({})`", self.text_ahead(0));
            return Err(self.unexpected("a piece").help(help).into());
        }
        let is_bits = self.text_ahead(0) == "bits";
        self.name("a piece such as `u8(…)`, a template in quotes, or `}`")?;
        if self.is("(") {
            self.list("(", ")", Self::expr)?;
        }
        if is_bits {
            return self.list("{", "}", |parser| {
                parser.node(Kind::BitField, |parser| {
                    parser.expr()?;
                    parser.expect(":")?;
                    parser.expr()
                })
            });
        }
        if self.is("{") { self.pieces() } else { Ok(()) }
    }
}
