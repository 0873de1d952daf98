//! The variables that a transition touches, down to the keys of a map or set where its input decides them, and when it
//! may write. A procedure is followed with what is known of its arguments, past the branches that they rule out.

use rustc_hash::FxHashMap;
use sparring_model::{Direction, Type, Value};

use crate::lang::builtins::{Builtin, Mutator};
use crate::lang::eval::Env;
use crate::lang::ir::{Access, Argument, Binary, Expr, Op, Program, Rule, Slot, Slots, Statement, Trigger};

/// The most operations in the expression of a key.
const MAX_KEY: usize = 64;
/// After this many calls, a function is taken to read all of each variable that it is given.
const MAX_CALLS: usize = 2_000;
/// Nor is a procedure followed inside this many others.
const MAX_NESTED: usize = 16;

pub struct Use {
    pub variable: usize,
    /// In terms of the input's values, which are the slots from 0. `None` for all of the variable.
    pub key: Option<Expr>,
    /// The same, for the one item that it touches in a map of sets.
    pub item: Option<Expr>,
    pub reads: bool,
    pub writes: bool,
}

impl Use {
    pub fn is_all_of(&self, variable: usize) -> bool {
        self.variable == variable && self.key.is_none()
    }
}

/// A way in which a transition may change a variable.
#[derive(PartialEq)]
pub struct Write {
    /// The stage whose update does it. `None` for what follows the last.
    pub stage: Option<usize>,
    /// Names that have these values then.
    pub facts: Vec<(Slot, Value)>,
}

/// The values that an expression may have after a write. `None` is any.
type Results = Vec<Option<Value>>;

/// The update or the procedure that is being followed.
#[derive(Default)]
struct Frame {
    /// Its `var`s, of which nothing is known.
    changeable: Slots,
    /// Whether the way here may have written.
    has_written: bool,
    results: Results,
    returns: usize,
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
    procedures: Vec<usize>,
    frame: Frame,
    /// Where the transition is, and what holds there.
    here: Write,
    writes: Vec<Write>,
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

/// `expr`, unless it looks into a variant that it builds itself.
fn unwrapped(expr: Expr) -> Expr {
    let Some(Expr { op: Op::Variant(built), args: values, .. }) = expr.args.first() else { return expr };
    match &expr.op {
        Op::Is(wanted) => Expr::constant(Value::Bool(wanted.index == built.index), expr.span),
        Op::Part(wanted, at) if wanted.index == built.index => values[*at].clone(),
        _ => expr,
    }
}

fn bind(known: &mut Known, slot: Slot, value: Option<Expr>) {
    match value {
        Some(value) => known.insert(slot, value),
        None => known.remove(&slot),
    };
}

impl<'a> Footprint<'a> {
    pub fn new(program: &'a Program, changing: &'a [usize], uses: &'a mut Vec<Use>) -> Footprint<'a> {
        let (stack, procedures, frame, writes) = Default::default();
        let here = Write { stage: None, facts: Vec::new() };
        Footprint { program, changing, uses, stack, calls: 0, procedures, frame, here, writes }
    }

    /// Gives the ways in which it may write.
    pub fn add(mut self, rule: &Rule) -> Vec<Write> {
        let mut known = Known::default();
        for (at, stage) in rule.stages.iter().enumerate() {
            let sources = stage.choices.iter().map(|(slot, source)| (slot, source));
            for (slot, source) in sources.chain(stage.each.iter().map(|own| (&own.item, &own.source))) {
                self.read(source, &known);
                known.remove(slot);
            }
            stage.when.iter().for_each(|when| self.read(when, &known));
            let is_input = matches!(stage.trigger, Trigger::Action(Direction::Input, _));
            for (index, arg) in stage.args.iter().enumerate() {
                if let Argument::Bind(slot) = arg {
                    bind(
                        &mut known,
                        *slot,
                        is_input.then(|| Expr::new(Op::Local(index), Vec::new(), stage.span)),
                    );
                }
            }
            let values = stage
                .args
                .iter()
                .filter_map(|arg| if let Argument::Equal(own) = arg { Some(own) } else { None });
            values.chain(&stage.guard).for_each(|expr| self.read(expr, &known));
            (self.here.stage, self.frame.changeable) = (Some(at), Statement::changed_locals(&stage.body));
            self.run(&stage.body, &mut known);
        }
        (self.here.stage, self.frame.changeable) = (None, Statement::changed_locals(&rule.finally));
        self.run(&rule.finally, &mut known);
        self.writes
    }

    /// The value of `expr`, if it is the same for every input and state.
    fn constant(&self, expr: &Expr, known: &Known) -> Option<Value> {
        let truth = |expr: &Expr| self.constant(expr, known).map(|own| own.is_true());
        match (&expr.op, &expr.args[..]) {
            (Op::Not, [inner]) => truth(inner).map(|holds| Value::Bool(!holds)),
            (Op::Binary(own @ (Binary::And | Binary::Or)), [left, right]) => {
                let (decisive, sides) = (*own == Binary::Or, [left, right].map(truth));
                let is_decided = sides.contains(&Some(decisive));
                (is_decided || sides == [Some(!decisive); 2]).then_some(Value::Bool(decisive == is_decided))
            }
            _ => {
                let mut closed = Footprint::closed(expr, known).filter(|closed| closed.reads == 0);
                closed.take_if(|own| {
                    let mut calls = false;
                    own.walk(&mut |part| calls |= matches!(part.op, Op::Call(_) | Op::Perform(_)));
                    calls
                });
                Env::new(self.program, &[], &[]).eval(&closed?).ok()
            }
        }
    }

    /// Notes a write, after which `fact` also holds.
    fn write(&mut self, fact: Option<(Slot, Value)>) {
        self.frame.has_written = true;
        if self.procedures.is_empty() {
            let write = Write {
                stage: self.here.stage,
                facts: self.here.facts.iter().cloned().chain(fact).collect(),
            };
            self.writes.extend((self.writes.last() != Some(&write)).then_some(write));
        }
    }

    /// Reads `expr`. It leaves it to the caller to note the writes of a procedure that gives the value.
    fn value(&mut self, expr: &Expr, known: &Known) -> Results {
        match (&expr.op, &expr.args[..]) {
            (Op::Perform(procedure), args) => return self.perform(*procedure, args, known),
            (Op::If, [condition, branches @ ..]) => {
                self.read(condition, known);
                let skipped = self.constant(condition, known).map(|own| usize::from(own.is_true()));
                let taken = branches.iter().enumerate().filter(|(at, _)| Some(*at) != skipped);
                return taken.flat_map(|(_, branch)| self.value(branch, known)).collect();
            }
            (Op::Let(slot), [value, body]) => {
                self.read(value, known);
                let mut inner = known.clone();
                bind(&mut inner, *slot, Footprint::closed(value, known));
                return self.value(body, &inner);
            }
            _ => self.read(expr, known),
        }
        Results::new()
    }

    fn perform(&mut self, index: usize, args: &[Expr], known: &Known) -> Results {
        let procedure = &self.program.procedures[index];
        if self.procedures.contains(&index) || self.procedures.len() >= MAX_NESTED || self.calls >= MAX_CALLS
        {
            args.iter().for_each(|arg| self.read(arg, known));
            return procedure.changes.first().map(|_| None).into_iter().collect();
        }
        let mut inner = self.arguments(&args[..procedure.params.len()], known);
        let own = Frame { changeable: Statement::changed_locals(&procedure.body), ..Frame::default() };
        let caller = std::mem::replace(&mut self.frame, own);
        self.calls += 1;
        self.procedures.push(index);
        let goes_on = self.run(&procedure.body, &mut inner);
        self.procedures.pop();
        let Frame { has_written, mut results, .. } = std::mem::replace(&mut self.frame, caller);
        results.extend((goes_on && has_written).then_some(None));
        results.sort();
        results.dedup();
        results
    }

    /// `expr` in terms of the input alone, if it can be put so.
    fn closed(expr: &Expr, known: &Known) -> Option<Expr> {
        let closed = match expr.op {
            Op::Local(slot) => known.get(&slot).filter(|_| variable_of(expr, known).is_none())?.clone(),
            Op::Variable(_) | Op::Let(_) | Op::For(_) => return None,
            _ => {
                let args =
                    expr.args.iter().map(|arg| Footprint::closed(arg, known)).collect::<Option<_>>()?;
                unwrapped(Expr::new(expr.op.clone(), args, expr.span))
            }
        };
        let mut size = 0;
        closed.walk(&mut |_| size += 1);
        (size <= MAX_KEY).then_some(closed)
    }

    /// A change only counts as a read if an expression reads the variable too.
    fn touch(&mut self, variable: usize, [key, item]: [Option<&Expr>; 2], writes: bool, known: &Known) {
        let ty = &self.program.main.variables[variable].ty;
        let key = key.filter(|_| matches!(ty, Type::Map(..) | Type::Set(_)));
        let item = item.filter(|_| matches!(ty, Type::Map(_, inner) if matches!(**inner, Type::Set(_))));
        let [key, item] = [key, item].map(|own| Footprint::closed(own?, known));
        let is_same = |one: &Option<Expr>, other: &Option<Expr>| match (one, other) {
            (Some(one), Some(other)) => is_alike(one, other),
            _ => one.is_none() && other.is_none(),
        };
        let same = self
            .uses
            .iter_mut()
            .find(|own| own.variable == variable && is_same(&own.key, &key) && is_same(&own.item, &item));
        if let Some(own) = same {
            (own.reads, own.writes) = (own.reads || !writes, own.writes || writes);
        } else if self.changing.contains(&variable) {
            self.uses.push(Use { variable, key, item, reads: !writes, writes });
        }
    }

    /// Reads whether `item` is in `set`, if that is an entry of a variable.
    fn read_item(&mut self, set: &Expr, item: &Expr, known: &Known) -> Option<()> {
        let (Op::Index | Op::Builtin(Builtin::Get), [map, key, rest @ ..]) = (&set.op, &set.args[..]) else {
            return None;
        };
        self.touch(variable_of(map, known)?, [Some(key), Some(item)], false, known);
        [key].into_iter().chain(rest).for_each(|arg| self.read(arg, known));
        Some(())
    }

    fn read(&mut self, expr: &Expr, known: &Known) {
        if let Some(variable) = variable_of(expr, known) {
            return self.touch(variable, [None; 2], false, known);
        }
        let (map, key, rest) = match (&expr.op, &expr.args[..]) {
            (Op::Index | Op::Builtin(Builtin::Get | Builtin::Contains), [map, key, rest @ ..])
            | (Op::Binary(Binary::In), [key, map, rest @ ..]) => (map, key, rest),
            (Op::Perform(_) | Op::If | Op::Let(_), _) => {
                if !self.value(expr, known).is_empty() {
                    self.write(None);
                }
                return;
            }
            (Op::For(slot), [source, body]) => {
                self.read(source, known);
                let mut inner = known.clone();
                inner.remove(slot);
                return self.read(body, &inner);
            }
            (Op::Binary(own @ (Binary::And | Binary::Or)), [left, right]) => {
                self.read(left, known);
                // Only the first operand of a chain is looked at, which keeps this linear.
                let decides = !matches!(left.op, Op::Binary(Binary::And | Binary::Or))
                    && self.constant(left, known) == Some(Value::Bool(*own == Binary::Or));
                if !decides {
                    self.read(right, known);
                }
                return;
            }
            (Op::Call(function), args) if !self.stack.contains(function) && self.calls < MAX_CALLS => {
                return self.call(*function, args, known);
            }
            (_, args) => return args.iter().for_each(|arg| self.read(arg, known)),
        };
        match variable_of(map, known) {
            Some(variable) => self.touch(variable, [Some(key), None], false, known),
            None => self.read_item(map, key, known).unwrap_or_else(|| self.read(map, known)),
        }
        [key].into_iter().chain(rest).for_each(|arg| self.read(arg, known));
    }

    /// What is known of the parameters in a call. Of a variable that is given, only what the body reads counts.
    fn arguments(&mut self, args: &[Expr], known: &Known) -> Known {
        let mut inner = Known::default();
        for (slot, arg) in args.iter().enumerate() {
            let variable =
                variable_of(arg, known).map(|own| Expr::new(Op::Variable(own), Vec::new(), arg.span));
            if variable.is_none() {
                self.read(arg, known);
            }
            bind(&mut inner, slot, variable.or_else(|| Footprint::closed(arg, known)));
        }
        inner
    }

    /// A function sees no variable but those that it is given.
    fn call(&mut self, function: usize, args: &[Expr], known: &Known) {
        let inner = self.arguments(args, known);
        if args.iter().any(|arg| variable_of(arg, known).is_some()) {
            self.calls += 1;
            self.stack.push(function);
            self.program.functions[function].body.iter().for_each(|body| self.read(body, &inner));
            self.stack.pop();
        }
    }

    /// False if it returns on every way.
    fn run(&mut self, body: &[Statement], known: &mut Known) -> bool {
        body.iter().all(|statement| self.statement(statement, known))
    }

    fn statement(&mut self, statement: &Statement, known: &mut Known) -> bool {
        match statement {
            Statement::Let(slot, value, _) => {
                for result in self.value(value, known) {
                    self.write(result.map(|result| (*slot, result)));
                }
                let value =
                    Footprint::closed(value, known).filter(|_| self.frame.changeable & 1 << slot == 0);
                bind(known, *slot, value);
            }
            Statement::Return(value) => {
                let results = value.as_ref().map(|value| self.value(value, known)).unwrap_or_default();
                let own = self.frame.has_written.then(|| self.constant(value.as_ref()?, known));
                self.frame.results.extend(results.into_iter().chain(own));
                self.frame.returns += 1;
                return false;
            }
            Statement::If(condition, yes, no) => return self.branches(condition, [yes, no], known),
            Statement::For(slot, source, body) => {
                self.read(source, known);
                let (mut inner, returns) = (known.clone(), self.frame.returns);
                inner.remove(slot);
                self.run(body, &mut inner);
                // A round may return after an earlier one has written.
                let may_do_both = self.frame.has_written && self.frame.returns > returns;
                self.frame.results.extend(may_do_both.then_some(None));
            }
            Statement::Change { variable, path, how, args, .. } => {
                let key = match (path.first(), how) {
                    (Some(Access::Index(key)), _) => Some(key),
                    (None, Mutator::Insert | Mutator::Add | Mutator::Remove) => args.first(),
                    _ => None,
                };
                let item =
                    args.first().filter(|_| path.len() == 1 && matches!(how, Mutator::Add | Mutator::Remove));
                self.touch(*variable, [key, item], true, known);
                statement.exprs().for_each(|expr| self.read(expr, known));
                self.write(None);
            }
            Statement::ChangeLocal { .. } | Statement::Do(_) => {
                statement.exprs().for_each(|expr| self.read(expr, known))
            }
        }
        true
    }

    fn branches(&mut self, condition: &Expr, [yes, no]: [&[Statement]; 2], known: &Known) -> bool {
        self.read(condition, known);
        let name = match (&condition.op, &condition.args[..]) {
            (Op::Local(slot), _) => Some((*slot, true)),
            (Op::Not, [Expr { op: Op::Local(slot), .. }]) => Some((*slot, false)),
            _ => None,
        };
        let (decided, before) =
            (self.constant(condition, known).map(|own| own.is_true()), self.frame.has_written);
        let (mut goes_on, mut has_written) = (false, before);
        for (branch, is_taken) in [(yes, true), (no, false)].into_iter().filter(|own| decided != Some(!own.1))
        {
            let depth = self.here.facts.len();
            self.here.facts.extend(name.map(|(slot, value)| (slot, Value::Bool(value == is_taken))));
            self.frame.has_written = before;
            let ends = self.run(branch, &mut known.clone());
            self.here.facts.truncate(depth);
            (goes_on, has_written) = (goes_on || ends, has_written || ends && self.frame.has_written);
        }
        self.frame.has_written = has_written;
        goes_on
    }
}
