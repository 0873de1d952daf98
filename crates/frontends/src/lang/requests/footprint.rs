//! The variables that a transition touches, down to the keys of a map where its input decides them.

use rustc_hash::FxHashMap;
use sparring_model::Type;

use crate::lang::builtins::{Builtin, Mutator};
use crate::lang::ir::{Access, Argument, Binary, Expr, Op, Program, Rule, Slot, Statement};

/// The most operations in the expression of a key.
const MAX_KEY: usize = 64;
/// After this many calls, a transition is taken to touch everything.
const MAX_CALLS: usize = 2_000;

pub struct Use {
    pub variable: usize,
    /// In terms of the input's values, which are the slots from 0. `None` for all of the variable.
    pub key: Option<Expr>,
}

impl Use {
    pub fn is_all_of(&self, variable: usize) -> bool {
        self.variable == variable && self.key.is_none()
    }
}

/// The names whose value the input decides, each as an expression of that.
type Known = FxHashMap<Slot, Expr>;

pub struct Footprint<'a> {
    program: &'a Program,
    changing: &'a [usize],
    uses: &'a mut Vec<Use>,
    /// The functions in progress, and how many calls there have been.
    stack: Vec<usize>,
    calls: usize,
}

fn is_alike(one: &Expr, other: &Expr) -> bool {
    format!("{:?}", one.op) == format!("{:?}", other.op)
        && one.args.len() == other.args.len()
        && one.args.iter().zip(&other.args).all(|(one, other)| is_alike(one, other))
}

fn bind(known: &mut Known, slot: Slot, value: Option<Expr>) {
    match value {
        Some(value) => known.insert(slot, value),
        None => known.remove(&slot),
    };
}

impl<'a> Footprint<'a> {
    pub fn new(program: &'a Program, changing: &'a [usize], uses: &'a mut Vec<Use>) -> Footprint<'a> {
        Footprint { program, changing, uses, stack: Vec::new(), calls: 0 }
    }

    pub fn add(&mut self, rule: &Rule) {
        let mut known = Known::default();
        for (at, stage) in rule.stages.iter().enumerate() {
            stage.when.iter().for_each(|when| self.read(when, &known));
            for (index, arg) in stage.args.iter().enumerate() {
                if let Argument::Bind(slot) = arg {
                    bind(&mut known, *slot, (at == 0).then(|| Expr::new(Op::Local(index), Vec::new(), stage.span)));
                }
            }
            let values = stage.args.iter().filter_map(|arg| if let Argument::Equal(own) = arg { Some(own) } else { None });
            values.chain(&stage.guard).for_each(|expr| self.read(expr, &known));
            self.run(&stage.body, &mut known);
        }
        self.run(&rule.finally, &mut known);
    }

    /// `expr` in terms of the input alone, if it can be put so.
    fn closed(&self, expr: &Expr, known: &Known) -> Option<Expr> {
        let closed = match expr.op {
            Op::Local(slot) => known.get(&slot)?.clone(),
            Op::Variable(_) | Op::Let(_) | Op::For(_) => return None,
            Op::Call(function) if self.reads_state(function, &mut Vec::new()) => return None,
            _ => {
                let args = expr.args.iter().map(|arg| self.closed(arg, known)).collect::<Option<_>>()?;
                Expr::new(expr.op.clone(), args, expr.span)
            }
        };
        let mut size = 0;
        closed.walk(&mut |_| size += 1);
        (size <= MAX_KEY).then_some(closed)
    }

    fn reads_state(&self, function: usize, seen: &mut Vec<usize>) -> bool {
        seen.push(function);
        let mut reads = false;
        self.program.functions[function].body.iter().for_each(|body| {
            body.walk(&mut |expr| match expr.op {
                Op::Variable(_) => reads = true,
                Op::Call(other) if !seen.contains(&other) => reads |= self.reads_state(other, seen),
                _ => {}
            })
        });
        reads
    }

    fn touch(&mut self, variable: usize, key: Option<&Expr>, known: &Known) {
        let is_map = matches!(self.program.main.variables[variable].ty, Type::Map(..));
        let key = key.filter(|_| is_map).and_then(|key| self.closed(key, known));
        let covers = |own: &Use| {
            own.variable == variable && own.key.as_ref().is_none_or(|own| key.as_ref().is_some_and(|key| is_alike(own, key)))
        };
        if self.changing.contains(&variable) && !self.uses.iter().any(covers) {
            self.uses.retain(|own| own.variable != variable || key.is_some());
            self.uses.push(Use { variable, key });
        }
    }

    fn read(&mut self, expr: &Expr, known: &Known) {
        let (variable, key, rest) = match (&expr.op, &expr.args[..]) {
            (Op::Variable(variable), _) => return self.touch(*variable, None, known),
            (Op::Index | Op::Builtin(Builtin::Get | Builtin::Contains), [Expr { op: Op::Variable(map), .. }, key, rest @ ..])
            | (Op::Binary(Binary::In), [key, Expr { op: Op::Variable(map), .. }, rest @ ..]) => (*map, key, rest),
            (Op::Let(slot) | Op::For(slot), [value, body]) => {
                self.read(value, known);
                let mut inner = known.clone();
                bind(&mut inner, *slot, self.closed(value, known).filter(|_| matches!(expr.op, Op::Let(_))));
                return self.read(body, &inner);
            }
            (op, args) => {
                args.iter().for_each(|arg| self.read(arg, known));
                if let Op::Call(function) = op {
                    self.call(*function, args, known);
                }
                return;
            }
        };
        self.touch(variable, Some(key), known);
        [key].into_iter().chain(rest).for_each(|arg| self.read(arg, known));
    }

    /// A function that calls itself is read once more, with nothing known of its parameters.
    fn call(&mut self, function: usize, args: &[Expr], known: &Known) {
        let depth = self.stack.iter().filter(|own| **own == function).count();
        if depth > 1 || !self.reads_state(function, &mut Vec::new()) {
            return;
        }
        self.calls += 1;
        if self.calls > MAX_CALLS {
            return self.changing.iter().for_each(|variable| self.touch(*variable, None, known));
        }
        let closed = args.iter().enumerate().filter_map(|(slot, arg)| Some((slot, self.closed(arg, known)?)));
        let inner = if depth == 0 { closed.collect() } else { Known::default() };
        self.stack.push(function);
        self.program.functions[function].body.iter().for_each(|body| self.read(body, &inner));
        self.stack.pop();
    }

    fn run(&mut self, body: &[Statement], known: &mut Known) {
        for statement in body {
            match statement {
                Statement::Let(slot, value, _) => {
                    self.read(value, known);
                    let value = self.closed(value, known);
                    bind(known, *slot, value);
                }
                Statement::If(condition, yes, no) => {
                    self.read(condition, known);
                    [yes, no].into_iter().for_each(|branch| self.run(branch, &mut known.clone()));
                }
                Statement::For(slot, source, body) => {
                    self.read(source, known);
                    let mut inner = known.clone();
                    inner.remove(slot);
                    self.run(body, &mut inner);
                }
                Statement::Change { variable, path, how, args, .. } => {
                    let key = match (path.first(), how) {
                        (Some(Access::Index(key)), _) => Some(key),
                        (None, Mutator::Insert | Mutator::Remove) => args.first(),
                        _ => None,
                    };
                    self.touch(*variable, key, known);
                    let keys = path.iter().filter_map(|own| if let Access::Index(key) = own { Some(key) } else { None });
                    keys.chain(args).for_each(|expr| self.read(expr, known));
                }
            }
        }
    }
}
