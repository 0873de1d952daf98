//! The variables that a piece of a program may read and write.

use sparring_model::composition::Shared;
use sparring_model::value::Value;

use crate::lang::ir::{Access, Expr, Op, Statement};

#[derive(Default)]
pub struct Footprint {
    pub reads: Vec<Shared>,
    pub writes: Vec<Shared>,
}

fn constant(key: &Expr) -> Option<Value> {
    if let Op::Const(value) = &key.op { Some(value.clone()) } else { None }
}

impl Footprint {
    pub fn read(&mut self, expr: &Expr) {
        match (&expr.op, &expr.args[..]) {
            (Op::Variable(variable), _) => self.reads.push(Shared { variable: *variable, key: None }),
            (Op::Index, [Expr { op: Op::Variable(variable), .. }, key]) => {
                self.reads.push(Shared { variable: *variable, key: constant(key) });
                self.read(key);
            }
            (_, args) => args.iter().for_each(|arg| self.read(arg)),
        }
    }

    pub fn run(&mut self, body: &[Statement]) {
        for statement in body {
            match statement {
                Statement::Let(_, value, _) => self.read(value),
                Statement::If(condition, yes, no) => {
                    self.read(condition);
                    self.run(yes);
                    self.run(no);
                }
                Statement::For(_, source, body) => {
                    self.read(source);
                    self.run(body);
                }
                Statement::Change { variable, path, args, .. } => {
                    let key = if let Some(Access::Index(key)) = path.first() { constant(key) } else { None };
                    self.writes.push(Shared { variable: *variable, key });
                    let keys = path
                        .iter()
                        .filter_map(|access| if let Access::Index(key) = access { Some(key) } else { None });
                    keys.chain(args).for_each(|expr| self.read(expr));
                }
            }
        }
    }
}
