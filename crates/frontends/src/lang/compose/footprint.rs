//! The variables that a piece of a program may read and write.

use sparring_model::composition::Shared;
use sparring_model::value::Value;

use crate::lang::ir::{Access, Expr, Op, Program, Statement};

pub struct Footprint<'a> {
    program: &'a Program,
    pub reads: Vec<Shared>,
    pub writes: Vec<Shared>,
}

fn constant(key: &Expr) -> Option<Value> {
    if let Op::Const(value) = &key.op { Some(value.clone()) } else { None }
}

impl<'a> Footprint<'a> {
    pub fn new(program: &'a Program) -> Footprint<'a> {
        Footprint { program, reads: Vec::new(), writes: Vec::new() }
    }

    pub fn read(&mut self, expr: &Expr) {
        match (&expr.op, &expr.args[..]) {
            (Op::Variable(variable), _) => self.reads.push(Shared { variable: *variable, key: None }),
            (Op::Index, [Expr { op: Op::Variable(variable), .. }, key]) => {
                self.reads.push(Shared { variable: *variable, key: constant(key) });
                self.read(key);
            }
            (Op::Perform(index), args) => {
                let changes = self.program.procedures[*index].changes.iter();
                self.writes.extend(changes.map(|variable| Shared { variable: *variable, key: None }));
                args.iter().for_each(|arg| self.read(arg));
            }
            (_, args) => args.iter().for_each(|arg| self.read(arg)),
        }
    }

    pub fn run(&mut self, body: &[Statement]) {
        Statement::walk(body, &mut |statement| {
            if let Statement::Change { variable, path, .. } = statement {
                let key = path.first().and_then(Access::key).and_then(constant);
                self.writes.push(Shared { variable: *variable, key });
            }
            statement.exprs().for_each(|expr| self.read(expr));
        });
    }
}
