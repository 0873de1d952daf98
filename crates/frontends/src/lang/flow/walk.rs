//! Joins the kinds of all values that a program stores in one place, compares, or makes from each other.

use sparring_model::action::{ActionId, Direction};
use sparring_model::types::Type;

use super::graph::{BY_CHARACTERS, Graph, Kind, LOOKED_UP, Part};
use crate::lang::builtins::{Builtin, Mutator};
use crate::lang::bytewise::Bytewise;
use crate::lang::ir::{
    Access, Argument, Binary, Collection, Expr, MAX_SLOTS, Op, Program, Rule, Statement, Trigger,
};
use crate::lang::library::Library;
use crate::lang::numbers::Numeric;

/// One argument of an action in one transition.
pub struct Use {
    pub rule: usize,
    pub action: ActionId,
    pub param: usize,
    pub kind: Kind,
}

/// An output does not join what its transitions give it, so a reply that serves for keys and values keeps them apart.
pub struct Walk<'p> {
    program: &'p Program,
    pub graph: Graph,
    pub variables: Vec<Kind>,
    /// By action and parameter. Empty for an output.
    pub inputs: Vec<Vec<Kind>>,
    pub outputs: Vec<Use>,
    /// By rule, a bit for each variable.
    pub mentions: Vec<u64>,
    /// The parameters of each function and procedure, and last its result.
    functions: Vec<Vec<Kind>>,
    procedures: Vec<Vec<Kind>>,
    /// That of the procedure which is being walked.
    result: Kind,
    locals: [Option<Kind>; MAX_SLOTS],
    mentioned: u64,
}

impl<'p> Walk<'p> {
    pub fn through(program: &'p Program) -> Walk<'p> {
        let mut graph = Graph::default();
        let variables = program.main.variables.iter().map(|own| graph.of_type(&own.ty)).collect();
        let inputs = (program.alphabet.signatures())
            .map(|(_, own)| {
                own.types()
                    .filter(|_| own.direction == Direction::Input)
                    .map(|ty| graph.of_type(ty))
                    .collect()
            })
            .collect();
        let functions = (program.functions.iter())
            .map(|own| own.params.iter().chain([&own.result]).map(|ty| graph.of_type(ty)).collect())
            .collect();
        let procedures = (program.procedures.iter())
            .map(|own| {
                own.params
                    .iter()
                    .chain(own.result.iter().chain([&Type::Bool]).take(1))
                    .map(|ty| graph.of_type(ty))
                    .collect()
            })
            .collect();
        let mut walk = Walk {
            result: graph.fresh(),
            program,
            graph,
            variables,
            inputs,
            outputs: Vec::new(),
            mentions: Vec::new(),
            functions,
            procedures,
            locals: [None; MAX_SLOTS],
            mentioned: 0,
        };
        for (function, kinds) in program.functions.iter().zip(walk.functions.clone()) {
            walk.enter(&kinds);
            function.body.iter().for_each(|body| walk.flow(body, walk.result));
        }
        for (procedure, kinds) in program.procedures.iter().zip(walk.procedures.clone()) {
            walk.enter(&kinds);
            walk.block(&procedure.body);
        }
        program.main.rules.iter().enumerate().for_each(|(index, rule)| walk.rule(index, rule));
        walk
    }

    fn enter(&mut self, kinds: &[Kind]) {
        let params = &kinds[..kinds.len() - 1];
        (self.locals, self.result) =
            (std::array::from_fn(|slot| params.get(slot).copied()), kinds[params.len()]);
    }

    fn call(&mut self, kinds: &[Kind], operands: &[Kind]) -> Kind {
        let params = &kinds[..kinds.len() - 1];
        for (param, operand) in params.iter().zip(operands) {
            self.graph.join(*param, *operand);
        }
        kinds[params.len()]
    }

    fn rule(&mut self, index: usize, rule: &Rule) {
        (self.locals, self.mentioned) = ([None; MAX_SLOTS], 0);
        for stage in &rule.stages {
            if let Some(each) = &stage.each {
                self.locals[each.item] = Some(self.part(&each.source, Part::Each));
            }
            for (slot, source) in &stage.choices {
                self.locals[*slot] = Some(self.part(source, Part::Each));
            }
            if let Trigger::Action(direction, action) = stage.trigger {
                let types = self.program.alphabet.signature(action).types();
                let kinds: Vec<Kind> = match direction {
                    Direction::Input => self.inputs[action.0 as usize].clone(),
                    Direction::Output => types.map(|ty| self.graph.of_type(ty)).collect(),
                };
                for (arg, kind) in stage.args.iter().zip(&kinds) {
                    if let Argument::Bind(slot) = arg {
                        self.locals[*slot] = Some(*kind);
                    }
                }
                for (param, (arg, kind)) in stage.args.iter().zip(kinds).enumerate() {
                    if let Argument::Equal(expr) = arg {
                        self.flow(expr, kind);
                    }
                    self.outputs.extend((direction == Direction::Output).then_some(Use {
                        rule: index,
                        action,
                        param,
                        kind,
                    }));
                }
            }
            for condition in stage.when.iter().chain(&stage.guard) {
                self.expr(condition);
            }
            self.block(&stage.body);
        }
        self.block(&rule.finally);
        self.mentions.push(self.mentioned);
    }

    fn variable(&mut self, index: usize) -> Kind {
        self.mentioned |= 1 << (index % 64);
        self.variables[index]
    }

    fn local(&mut self, slot: usize) -> Kind {
        *self.locals[slot].get_or_insert_with(|| self.graph.fresh())
    }

    fn flow(&mut self, expr: &Expr, into: Kind) {
        let kind = self.expr(expr);
        self.graph.join(kind, into);
    }

    fn part(&mut self, expr: &Expr, part: Part) -> Kind {
        let kind = self.expr(expr);
        self.graph.part(kind, part)
    }

    fn block(&mut self, body: &[Statement]) {
        for statement in body {
            match statement {
                Statement::Let(slot, value, _) => self.locals[*slot] = Some(self.expr(value)),
                Statement::If(condition, yes, no) => {
                    self.expr(condition);
                    self.block(yes);
                    self.block(no);
                }
                Statement::For(slot, source, body) => {
                    self.locals[*slot] = Some(self.part(source, Part::Each));
                    self.block(body);
                }
                Statement::Do(call) => _ = self.expr(call),
                Statement::Return(value) => value.iter().for_each(|value| self.flow(value, self.result)),
                Statement::ChangeLocal { slot, path, how, args, .. } => {
                    let target = self.local(*slot);
                    self.change(target, path, *how, args);
                }
                Statement::Change { variable, path, how, args, .. } => {
                    let target = self.variable(*variable);
                    self.change(target, path, *how, args);
                }
            }
        }
    }

    fn change(&mut self, mut target: Kind, path: &[Access], how: Mutator, args: &[Expr]) {
        for access in path {
            target = match access {
                Access::Field(index) => self.graph.part(target, Part::Field(*index)),
                Access::Index(key) => {
                    let key = self.expr(key);
                    self.entry(target, key)
                }
            };
        }
        let into = match (how, args) {
            (Mutator::Assign | Mutator::Update(_), _) => target,
            (_, [key, _]) => {
                let key = self.expr(key);
                self.entry(target, key)
            }
            _ => self.graph.part(target, Part::Each),
        };
        args.last().into_iter().for_each(|value| self.flow(value, into));
    }

    fn entry(&mut self, collection: Kind, key: Kind) -> Kind {
        let own = self.graph.part(collection, Part::Key);
        self.graph.join(own, key);
        self.graph.part(collection, Part::Entry)
    }

    fn member(&mut self, collection: Kind, item: Kind) -> Kind {
        let own = self.graph.part(collection, Part::Each);
        self.graph.join(own, item);
        self.graph.fresh()
    }

    fn joined(&mut self, kinds: impl IntoIterator<Item = Kind>) -> Kind {
        let first = self.graph.fresh();
        kinds.into_iter().fold(first, |all, kind| self.graph.join(all, kind))
    }

    fn collection(&mut self, shape: Collection, items: &[Kind]) -> Kind {
        if shape != Collection::Map {
            let item = self.joined(items.iter().copied());
            return self.graph.list(item);
        }
        let [key, entry] = [0, 1].map(|first| self.joined(items.iter().copied().skip(first).step_by(2)));
        self.graph.map(key, entry)
    }

    /// What the `Yield` in a nest of clauses gives.
    fn yielded(&mut self, clause: &Expr) -> Vec<Kind> {
        match clause.op {
            Op::For(slot) => self.locals[slot] = Some(self.part(&clause.args[0], Part::Each)),
            Op::Filter => _ = self.expr(&clause.args[0]),
            _ => return clause.args.iter().map(|arg| self.expr(arg)).collect(),
        }
        self.yielded(&clause.args[1])
    }

    fn expr(&mut self, expr: &Expr) -> Kind {
        match expr.op {
            Op::Let(slot) => {
                self.locals[slot] = Some(self.expr(&expr.args[0]));
                return self.expr(&expr.args[1]);
            }
            Op::Collect(shape) => {
                let items = self.yielded(&expr.args[0]);
                return self.collection(shape, &items);
            }
            _ => {}
        }
        let operands: Vec<Kind> = expr.args.iter().map(|arg| self.expr(arg)).collect();
        match (&expr.op, &operands[..]) {
            (Op::Const(_) | Op::Parameter(_) | Op::Not | Op::Is(_) | Op::Matches(_), _)
            | (Op::Binary(Binary::And | Binary::Or), _) => self.graph.fresh(),
            (Op::Variable(index), _) => self.variable(*index),
            (Op::Local(slot), _) => self.local(*slot),
            (Op::Binary(Binary::In), &[item, collection]) => self.member(collection, item),
            (Op::Binary(operator), _) if !operator.is_comparison() => self.joined(operands),
            (Op::Binary(_) | Op::Between, _) => {
                self.joined(operands);
                self.graph.fresh()
            }
            (Op::If, &[_, yes, no]) => self.graph.join(yes, no),
            (Op::Range, _) => self.collection(Collection::List, &operands),
            (Op::Literal(shape), _) => self.collection(*shape, &operands),
            (Op::Record(_), _) => self.graph.with_parts((0..).map(Part::Field).zip(operands)),
            (Op::Field(index, _), &[whole]) => self.graph.part(whole, Part::Field(*index)),
            (Op::Index, &[collection, key]) => self.entry(collection, key),
            (Op::Variant(choice), _) => {
                self.graph.with_parts((0..).map(|at| Part::Carried(choice.index, at)).zip(operands))
            }
            (Op::Part(choice, at), &[whole]) => self.graph.part(whole, Part::Carried(choice.index, *at)),
            (Op::Call(index), _) => self.call(&self.functions[*index].clone(), &operands),
            (Op::Perform(index), _) => self.call(&self.procedures[*index].clone(), &operands),
            (Op::Builtin(builtin), _) => self.builtin(*builtin, &operands),
            _ => self.graph.flatten(&operands),
        }
    }

    fn builtin(&mut self, builtin: Builtin, operands: &[Kind]) -> Kind {
        use Builtin::*;
        if matches!(builtin, Len | Take | Drop | Reversed | Upper | Lower)
            || matches!(builtin, Library(self::Library::Chars | self::Library::IndexOf | self::Library::Trim))
        {
            self.graph.mark(operands[0], BY_CHARACTERS);
        }
        match (builtin, operands) {
            (Len | IsEmpty | All | Any | Library(self::Library::ByteLen), _) => self.graph.fresh(),
            (Library(self::Library::IndexOf | self::Library::Count), &[whole, part]) => {
                self.member(whole, part)
            }
            (Library(self::Library::SortedBy), &[whole, ..]) => {
                let item = self.graph.part(whole, Part::Each);
                self.graph.list(item)
            }
            (Library(self::Library::Flatten), &[whole]) => {
                let inner = self.graph.part(whole, Part::Each);
                let item = self.graph.part(inner, Part::Each);
                self.graph.list(item)
            }
            (Library(self::Library::Repeat), &[whole, _]) => whole,
            (Numeric(self::Numeric::Min | self::Numeric::Max | self::Numeric::Sum), &[items]) => {
                self.graph.part(items, Part::Each)
            }
            (Numeric(self::Numeric::Min | self::Numeric::Max | self::Numeric::Abs) | Or | Unwrap, _) => {
                self.joined(operands.iter().copied())
            }
            (Numeric(_) | Bytewise(self::Bytewise::IsUtf8), _) => self.graph.fresh(),
            (Take | Drop | Reversed | Upper | Lower | Abs, &[whole, ..]) => {
                // A set is reversed into a list.
                if builtin == Reversed {
                    let [each, entry] = [Part::Each, Part::Entry].map(|part| self.graph.part(whole, part));
                    self.graph.join(each, entry);
                }
                whole
            }
            (Contains, &[collection, item]) => self.member(collection, item),
            (StartsWith | EndsWith, &[text, part])
            | (
                Bytewise(
                    self::Bytewise::StartsWith
                    | self::Bytewise::EndsWith
                    | self::Bytewise::Contains
                    | self::Bytewise::IndexOf,
                ),
                &[text, part],
            ) => {
                self.graph.join(text, part);
                self.graph.fresh()
            }
            (First | Last | Min | Max | Sum, &[items]) => self.graph.part(items, Part::Each),
            (Min | Max, &[a, b]) => self.graph.join(a, b),
            (Get, &[collection, key, ..]) => {
                let entry = self.entry(collection, key);
                operands[2..].iter().fold(entry, |entry, default| self.graph.join(entry, *default))
            }
            (Keys | Sorted | ToList | ToSet | Values, &[whole]) => {
                let item = self.graph.part(whole, if builtin == Values { Part::Entry } else { Part::Each });
                self.graph.mark(item, if builtin == ToSet { LOOKED_UP } else { 0 });
                self.graph.list(item)
            }
            _ => self.graph.flatten(operands),
        }
    }
}
