//! Writes the pieces of a frame, in order.

use sparring_model::abridge::abridge;
use sparring_model::diagnostic::count;
use sparring_model::text::MAX_LINE;
use sparring_model::value::{MAX_NESTING, Value, too_deep};

use super::number::{self, lowest};
use super::piece::{Kind, Piece, Routine};
use super::terms;
use crate::lang::eval::UNSET;
use crate::lang::ir::{Expr, Program};
use crate::lang::source::Span;

/// Bounds the pieces that one frame writes, since some have no bytes.
const MAX_WORK: usize = 20 * MAX_LINE;

pub struct Writer<'f> {
    program: &'f Program,
    routines: &'f [Routine],
    pub bytes: Vec<u8>,
    /// The arms that it has taken, if that is asked for.
    pub arms: Option<Vec<Span>>,
    calls: usize,
    work: usize,
}

impl<'f> Writer<'f> {
    pub fn new(program: &'f Program, routines: &'f [Routine]) -> Writer<'f> {
        Writer { program, routines, bytes: Vec::with_capacity(32), arms: None, calls: 0, work: 0 }
    }

    pub fn routine(&mut self, index: usize, args: &[Value]) -> Result<(), String> {
        let routine = &self.routines[index];
        let others = routine.roots[args.len()..].iter().map(|root| root.filler.clone().unwrap_or(UNSET));
        self.pieces(&routine.pieces, &mut Vec::from_iter(args.iter().cloned().chain(others)))
    }

    pub fn pieces(&mut self, pieces: &[Piece], values: &mut [Value]) -> Result<(), String> {
        for piece in pieces {
            self.piece(piece, values)?;
            self.work += 1;
            if self.bytes.len() > MAX_LINE || self.work > MAX_WORK {
                return Err("the frame is longer than the limit of 1 MiB".to_owned());
            }
        }
        Ok(())
    }

    /// Gives where they start.
    fn content(&mut self, body: &[Piece], values: &mut [Value]) -> Result<usize, String> {
        let start = self.bytes.len();
        self.pieces(body, values).map(|()| start)
    }

    fn piece(&mut self, piece: &Piece, values: &mut [Value]) -> Result<(), String> {
        let (program, label) = (self.program, &piece.label);
        let eval = |expr: &Expr, values: &[Value]| {
            terms::eval(program, expr, values).map_err(|fault| format!("in `{label}`, {}", fault.message))
        };
        let unfit = |label: &str, value: &Value| match value {
            Value::Null => format!("`{label}` cannot hold `none`"),
            _ => format!("`{label}` cannot hold {}", abridge(&value.to_string(), 60)),
        };
        let too_long = |length: usize| format!("`{label}` cannot hold {}", count(length, "byte"));
        match &piece.kind {
            Kind::Literal(bytes) => self.bytes.extend_from_slice(bytes),
            Kind::Number(number, term) => {
                let value = eval(&term.expr, values)?;
                number.write(number.encode(&value).ok_or_else(|| unfit(label, &value))?, &mut self.bytes);
            }
            Kind::Bits(number, fields) => {
                let mut all = 0;
                for field in fields {
                    let (value, (low, high)) =
                        (eval(&field.term.expr, values)?, number::range(field.width, field.is_signed));
                    let n = number::to_int(&value).filter(|n| (low..=high).contains(n));
                    all = all << field.width
                        | lowest(n.ok_or_else(|| unfit(&field.label, &value))?, field.width, false);
                }
                number.write(all, &mut self.bytes);
            }
            Kind::Hole(format, term) => match eval(&term.expr, values)? {
                Value::Null if *term.ty.required() == term.ty => return Err(unfit(label, &Value::Null)),
                value => self.bytes.extend_from_slice(&format.write(&value)),
            },
            Kind::Prefixed(number, offset, body) => {
                let start = self.content(body, values)?;
                let length = self.bytes.len() - start;
                let stated = number.encode(&Value::int(length as i128 + i128::from(*offset)));
                number.write(stated.ok_or_else(|| too_long(length))?, &mut self.bytes);
                let prefix = self.bytes.len() - start - length;
                self.bytes[start..].rotate_right(prefix);
            }
            Kind::Sized(size, body) => {
                let start = self.content(body, values)?;
                if eval(&size.expr, values)? != Value::Int((self.bytes.len() - start) as i64) {
                    return Err(too_long(self.bytes.len() - start));
                }
            }
            Kind::Coded(coding, body) => {
                let start = self.content(body, values)?;
                let content = self.bytes.split_off(start);
                coding.encode(&content, &mut self.bytes).map_err(|cause| format!("`{label}` {cause}"))?;
            }
            Kind::Checksum(checksum, number, body) => {
                let start = self.content(body, values)?;
                number.write(checksum.of(&self.bytes[start..], number.bits()), &mut self.bytes);
            }
            Kind::Each(source, item, body) => {
                let whole = Some(eval(&source.expr, values)?).filter(|own| *own != Value::Null);
                for value in whole.ok_or_else(|| unfit(label, &Value::Null))?.items().iter() {
                    values[*item] = value.clone();
                    self.pieces(body, values)?;
                }
            }
            Kind::Choice(arms) => {
                for (at, arm) in arms.iter().enumerate() {
                    if at + 1 == arms.len() || eval(&arm.condition, values)?.is_true() {
                        self.arms.iter_mut().for_each(|taken| taken.push(arm.span));
                        return self.pieces(&arm.body, values);
                    }
                }
            }
            Kind::Call(_, _) if self.calls >= MAX_NESTING => return Err(too_deep()),
            Kind::Call(index, terms) => {
                let mut args = Vec::with_capacity(terms.len());
                for (term, root) in terms.iter().zip(&self.routines[*index].roots) {
                    let value = eval(&term.expr, values)?;
                    if !root.ty.contains(&value) || value == Value::Null && *root.ty.required() == root.ty {
                        return Err(unfit(label, &value));
                    }
                    args.push(value);
                }
                self.calls += 1;
                self.routine(*index, &args)?;
                self.calls -= 1;
            }
        }
        Ok(())
    }
}
