//! The variables that a transition touches, down to the keys of a map where its input decides them.

use rustc_hash::FxHashMap;
use sparring_model::Type;

use crate::lang::builtins::{Builtin, Mutator};
use crate::lang::ir::{Access, Argument, Binary, Expr, Op, Program, Rule, Slot, Statement};

/// The most operations in the expression of a key.
const MAX_KEY: usize = 64;
/// After this many calls, a function is taken to read all of each variable that it is given.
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

/// The names whose value the input decides, each as an expression of that; and those that stand for a variable.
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

fn variable_of(expr: &Expr, known: &Known) -> Option<usize> {
    let named = if let Op::Local(slot) = expr.op { known.get(&slot)? } else { expr };
    if let Op::Variable(variable) = named.op { Some(variable) } else { None }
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
                    bind(
                        &mut known,
                        *slot,
                        (at == 0).then(|| Expr::new(Op::Local(index), Vec::new(), stage.span)),
                    );
                }
            }
            let values = stage
                .args
                .iter()
                .filter_map(|arg| if let Argument::Equal(own) = arg { Some(own) } else { None });
            values.chain(&stage.guard).for_each(|expr| self.read(expr, &known));
            self.run(&stage.body, &mut known);
        }
        self.run(&rule.finally, &mut known);
    }

    /// `expr` in terms of the input alone, if it can be put so.
    fn closed(expr: &Expr, known: &Known) -> Option<Expr> {
        let closed = match expr.op {
            Op::Local(slot) => known.get(&slot).filter(|_| variable_of(expr, known).is_none())?.clone(),
            Op::Variable(_) | Op::Let(_) | Op::For(_) => return None,
            _ => {
                let args =
                    expr.args.iter().map(|arg| Footprint::closed(arg, known)).collect::<Option<_>>()?;
                Expr::new(expr.op.clone(), args, expr.span)
            }
        };
        let mut size = 0;
        closed.walk(&mut |_| size += 1);
        (size <= MAX_KEY).then_some(closed)
    }

    fn touch(&mut self, variable: usize, key: Option<&Expr>, known: &Known) {
        let is_map = matches!(self.program.main.variables[variable].ty, Type::Map(..));
        let key = key.filter(|_| is_map).and_then(|key| Footprint::closed(key, known));
        let covers = |own: &Use| {
            own.variable == variable
                && own.key.as_ref().is_none_or(|own| key.as_ref().is_some_and(|key| is_alike(own, key)))
        };
        if self.changing.contains(&variable) && !self.uses.iter().any(covers) {
            self.uses.retain(|own| own.variable != variable || key.is_some());
            self.uses.push(Use { variable, key });
        }
    }

    fn read(&mut self, expr: &Expr, known: &Known) {
        if let Some(variable) = variable_of(expr, known) {
            return self.touch(variable, None, known);
        }
        let (map, key, rest) = match (&expr.op, &expr.args[..]) {
            (Op::Index | Op::Builtin(Builtin::Get | Builtin::Contains), [map, key, rest @ ..])
            | (Op::Binary(Binary::In), [key, map, rest @ ..]) => (map, key, rest),
            (Op::Let(slot) | Op::For(slot), [value, body]) => {
                self.read(value, known);
                let mut inner = known.clone();
                bind(
                    &mut inner,
                    *slot,
                    Footprint::closed(value, known).filter(|_| matches!(expr.op, Op::Let(_))),
                );
                return self.read(body, &inner);
            }
            (Op::Call(function), args) if !self.stack.contains(function) && self.calls < MAX_CALLS => {
                return self.call(*function, args, known);
            }
            (_, args) => return args.iter().for_each(|arg| self.read(arg, known)),
        };
        match variable_of(map, known) {
            Some(variable) => self.touch(variable, Some(key), known),
            None => self.read(map, known),
        }
        [key].into_iter().chain(rest).for_each(|arg| self.read(arg, known));
    }

    /// A function sees no variable but those that it is given, and reads of them what its body does.
    fn call(&mut self, function: usize, args: &[Expr], known: &Known) {
        let mut inner = Known::default();
        for (slot, arg) in args.iter().enumerate() {
            let variable =
                variable_of(arg, known).map(|own| Expr::new(Op::Variable(own), Vec::new(), arg.span));
            if variable.is_none() {
                self.read(arg, known);
            }
            bind(&mut inner, slot, variable.or_else(|| Footprint::closed(arg, known)));
        }
        if args.iter().any(|arg| variable_of(arg, known).is_some()) {
            self.calls += 1;
            self.stack.push(function);
            self.program.functions[function].body.iter().for_each(|body| self.read(body, &inner));
            self.stack.pop();
        }
    }

    fn run(&mut self, body: &[Statement], known: &mut Known) {
        for statement in body {
            match statement {
                Statement::Let(slot, value, _) => {
                    self.read(value, known);
                    let value = Footprint::closed(value, known);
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
                    let keys = path
                        .iter()
                        .filter_map(|own| if let Access::Index(key) = own { Some(key) } else { None });
                    keys.chain(args).for_each(|expr| self.read(expr, known));
                }
            }
        }
    }
}
