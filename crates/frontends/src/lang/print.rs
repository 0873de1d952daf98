//! Checked programs as `.spar` text again.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use sparring_model::types::Type;
use sparring_model::value::Value;

use super::builtins::Mutator;
use super::declarations::{literal, number};
use super::ir::{
    Access, Argument, Binary, Choice, Collection, Expr, MAX_SLOTS, Op, Program, Rule, Stage, Statement,
    Target, Trigger, Variable,
};
use super::source::Span;

/// Every name that a new variable or local name must avoid.
pub fn used_names(program: &Program) -> FxHashSet<String> {
    let is_part = |c: char| c.is_alphanumeric() || c == '_';
    let declared = program.declarations.iter().map(|span| program.sources.slice(*span));
    let mut names: FxHashSet<String> = declared
        .filter_map(|text| text.split(|c| !is_part(c)).filter(|word| !word.is_empty()).nth(1))
        .map(str::to_owned)
        .collect();
    let sections = [&program.main]
        .into_iter()
        .chain(&program.purposes)
        .chain(program.interrupts.iter().map(|each| &each.section));
    names.extend(
        sections
            .flat_map(|section| section.variables.iter().map(|each| &each.name).chain([&section.name]))
            .cloned(),
    );
    names.extend(program.enums.iter().flat_map(|each| &each.variants).map(Value::to_text));
    names.extend(program.unions.iter().flat_map(|each| each.cases()).map(|case| case.tag.name.clone()));
    names.extend(["if", "else", "for", "in", "not", "let", "then", "true", "false"].map(str::to_owned));
    names
}

pub fn fresh_name(used: &FxHashSet<String>, wanted: &str) -> String {
    let numbered = (2..).map(|n| format!("{wanted}_{n}"));
    [wanted.to_owned()].into_iter().chain(numbered).find(|name| !used.contains(name)).unwrap_or_default()
}

pub struct Printer<'a> {
    program: &'a Program,
    variables: &'a [Variable],
    /// By slot.
    locals: Vec<String>,
}

/// How tightly an expression binds.
const COMPARISON: u8 = 3;
const BOUND: u8 = 5;
const PREFIX: u8 = 11;
const ATOM: u8 = 12;

fn operator(operator: Binary) -> (&'static str, u8) {
    match operator {
        Binary::Or => ("||", 1),
        Binary::And => ("&&", 2),
        Binary::Eq => ("==", COMPARISON),
        Binary::Ne => ("!=", COMPARISON),
        Binary::Lt => ("<", COMPARISON),
        Binary::Le => ("<=", COMPARISON),
        Binary::Gt => (">", COMPARISON),
        Binary::Ge => (">=", COMPARISON),
        Binary::In => ("in", COMPARISON),
        Binary::BitOr => ("|", 5),
        Binary::BitXor => ("^", 6),
        Binary::BitAnd => ("&", 7),
        Binary::Shl => ("<<", 8),
        Binary::Shr => (">>", 8),
        Binary::Add => ("+", 9),
        Binary::Sub => ("-", 9),
        Binary::Mul => ("*", 10),
        Binary::Div => ("/", 10),
        Binary::Rem => ("%", 10),
    }
}

/// A pattern for any value of a variant, which may give a name to one of its values.
fn pattern(choice: &Choice, named: Option<(usize, &str)>) -> String {
    let part = |at: usize| named.filter(|(own, _)| *own == at).map_or("_", |(_, name)| name);
    let parts: Vec<&str> = (0..choice.case().types.len()).map(part).collect();
    if parts.is_empty() { format!("{choice:?}") } else { format!("{choice:?}({})", parts.join(", ")) }
}

impl<'a> Printer<'a> {
    /// The first slots are called `wanted` as far as that clashes with nothing in `used`.
    pub fn new<'n>(
        program: &'a Program,
        variables: &'a [Variable],
        used: &FxHashSet<String>,
        wanted: impl IntoIterator<Item = &'n str>,
    ) -> Printer<'a> {
        let mut locals: Vec<String> = Vec::new();
        for name in wanted.into_iter().chain(std::iter::repeat("")).take(MAX_SLOTS) {
            let name =
                if name.is_empty() || name == "_" { format!("v{}", locals.len()) } else { name.to_owned() };
            let is_free = |name: &String| {
                !used.contains(name)
                    && !locals.contains(name)
                    && variables.iter().all(|each| each.name != *name)
            };
            locals
                .extend([name.clone()].into_iter().chain((2..).map(|n| format!("{name}_{n}"))).find(is_free));
        }
        Printer { program, variables, locals }
    }

    pub fn of(program: &'a Program, rule: &Rule) -> Printer<'a> {
        Printer::new(
            program,
            &program.main.variables,
            &FxHashSet::default(),
            rule.locals.iter().map(|(name, _)| name.as_str()),
        )
    }

    pub fn local(&self, slot: usize) -> &str {
        &self.locals[slot]
    }

    pub fn expr(&self, expr: &Expr) -> String {
        self.within(expr, 0)
    }

    fn list(&self, exprs: &[Expr]) -> String {
        exprs.iter().map(|expr| self.expr(expr)).collect::<Vec<_>>().join(", ")
    }

    /// In brackets if it binds less tightly than `least`.
    fn within(&self, expr: &Expr, least: u8) -> String {
        let args = &expr.args;
        let (text, level) = match &expr.op {
            Op::Binary(own) => {
                let (mark, level) = operator(*own);
                let left = self.within(&args[0], level + u8::from(level == COMPARISON));
                (format!("{left} {mark} {}", self.within(&args[1], level + u8::from(level > 2))), level)
            }
            Op::Between => (
                format!(
                    "{} in {}..={}",
                    self.within(&args[0], BOUND),
                    self.within(&args[1], BOUND),
                    self.within(&args[2], BOUND)
                ),
                COMPARISON,
            ),
            Op::Range => (format!("{}..={}", self.within(&args[0], BOUND), self.within(&args[1], BOUND)), 4),
            Op::Not => (format!("!{}", self.within(&args[0], PREFIX)), PREFIX),
            Op::Const(n @ (Value::Int(_) | Value::Big(_) | Value::Float(_))) => {
                let text = number(n);
                let level = if text.starts_with('-') { PREFIX } else { ATOM };
                (text, level)
            }
            Op::Is(choice) => {
                (format!("({} is {})", self.within(&args[0], BOUND), pattern(choice, None)), ATOM)
            }
            Op::If => (
                format!(
                    "(if {} {{ {} }} else {{ {} }})",
                    self.expr(&args[0]),
                    self.block(&args[1]),
                    self.block(&args[2])
                ),
                ATOM,
            ),
            Op::Let(_) => (format!("(match true {{ _ => {{ {} }} }})", self.block(expr)), ATOM),
            _ => (self.atom(expr), ATOM),
        };
        if level < least { format!("({text})") } else { text }
    }

    fn block(&self, expr: &Expr) -> String {
        match expr.op {
            Op::Let(slot) => format!(
                "let {} = {}; {}",
                self.locals[slot],
                self.expr(&expr.args[0]),
                self.block(&expr.args[1])
            ),
            _ => self.expr(expr),
        }
    }

    fn atom(&self, expr: &Expr) -> String {
        let args = &expr.args;
        let receiver = || self.within(&args[0], ATOM);
        let items = |kind: &Collection, parts: &[Expr], clauses: &str| match kind {
            Collection::List => format!("[{}{clauses}]", self.list(parts)),
            Collection::Set => format!("({{{}{clauses}}})", self.list(parts)),
            Collection::Map => {
                let entries: Vec<String> = parts
                    .chunks(2)
                    .map(|pair| format!("{}: {}", self.expr(&pair[0]), self.expr(&pair[1])))
                    .collect();
                format!("({{{}{clauses}}})", entries.join(", "))
            }
        };
        match &expr.op {
            Op::Const(Value::Str(text)) => format!("{text:?}"),
            Op::Const(value @ (Value::Bool(_) | Value::Bytes(_))) => value.to_string(),
            Op::Const(Value::Null) => "none".to_owned(),
            Op::Const(value @ Value::Tagged(own)) => {
                let union = self.program.unions.iter().find(|union| union.name == own.tag.owner);
                literal(value, &union.cloned().map_or(Type::Unknown, Type::Union))
            }
            Op::Variant(choice) => format!("{choice:?}({})", self.list(args)),
            Op::Part(choice, at) => {
                let is_free = |name: &String| {
                    !self.locals.contains(name) && self.variables.iter().all(|own| own.name != *name)
                };
                let name = (0..).map(|n| format!("part_{n}")).find(is_free).unwrap_or_default();
                let ty = &choice.case().types[*at];
                let unused = ty.simplest().filter(|_| choice.union.case_count() > 1);
                let others =
                    unused.map(|value| format!(", _ => ({})", literal(&value, ty))).unwrap_or_default();
                format!(
                    "(match ({}) {{ {} => {name}{others} }})",
                    self.expr(&args[0]),
                    pattern(choice, Some((*at, &name)))
                )
            }
            Op::Const(Value::Enum(variant)) => {
                let has = |own: &Value| matches!(own, Value::Enum(own) if Arc::ptr_eq(own, variant));
                let owner = self.program.enums.iter().find(|each| each.variants.iter().any(has));
                owner.map_or(String::new(), |owner| format!("{}.", owner.name)) + &variant.name
            }
            // Any other constant is written as the name of one, or of a type.
            Op::Const(_) => self.program.sources.quote(expr.span),
            Op::Parameter(index) => self.program.parameters[*index].name.clone(),
            Op::Variable(index) => self.variables[*index].name.clone(),
            Op::Local(slot) => self.locals[*slot].clone(),
            Op::Literal(kind) => items(kind, args, ""),
            Op::Collect(kind) => {
                let (mut clause, mut clauses) = (&args[0], String::new());
                while let Op::For(_) | Op::Filter = clause.op {
                    let word = if let Op::For(slot) = clause.op {
                        format!("for {} in", self.locals[slot])
                    } else {
                        "if".to_owned()
                    };
                    clauses += &format!(" {word} {}", self.expr(&clause.args[0]));
                    clause = &clause.args[1];
                }
                items(kind, &clause.args, &clauses)
            }
            Op::Record(record) => {
                let fields: Vec<String> = record
                    .fields
                    .iter()
                    .zip(args)
                    .map(|((name, _), value)| format!("{name}: {}", self.expr(value)))
                    .collect();
                format!("({} {{ {} }})", record.name, fields.join(", "))
            }
            Op::Field(_, name) => format!("{}.{name}", receiver()),
            Op::Index => format!("{}[{}]", receiver(), self.expr(&args[1])),
            Op::Call(index) => format!("{}({})", self.program.functions[*index].name, self.list(args)),
            Op::Perform(index) => {
                let procedure = &self.program.procedures[*index];
                format!("{}({})", procedure.name, self.list(&args[..procedure.params.len()]))
            }
            Op::Builtin(builtin) => {
                format!("{}.{}({})", receiver(), builtin.spelling(), self.list(&args[1..]))
            }
            Op::Matches(pattern) => format!("{}.matches({:?})", receiver(), pattern.source),
            _ => unreachable!("the checker puts no other operation here"),
        }
    }

    pub fn statements(&self, body: &[Statement]) -> String {
        let changed = Statement::changed_locals(body);
        let statement = |statement: &Statement| match statement {
            Statement::Do(call) => self.expr(call),
            Statement::Return(value) => format!("return {}", self.list(value.as_slice())),
            Statement::Let(slot, value, ty) => {
                let ty = ty.as_ref().map(|ty| format!(": {ty}")).unwrap_or_default();
                let word = if changed & 1 << slot == 0 { "let" } else { "var" };
                format!("{word} {}{ty} = {}", self.locals[*slot], self.expr(value))
            }
            Statement::If(condition, yes, no) if no.is_empty() => {
                format!("if {} {{ {} }}", self.expr(condition), self.statements(yes))
            }
            Statement::If(condition, yes, no) => format!(
                "if {} {{ {} }} else {{ {} }}",
                self.expr(condition),
                self.statements(yes),
                self.statements(no)
            ),
            Statement::For(slot, source, body) => {
                format!("for {} in {} {{ {} }}", self.locals[*slot], self.expr(source), self.statements(body))
            }
            Statement::Change { variable, path, how, args, .. } => {
                let Variable { name, ty, .. } = &self.variables[*variable];
                self.change(name.clone(), ty, path, *how, args)
            }
            Statement::ChangeLocal { slot, ty, path, how, args, .. } => {
                self.change(self.locals[*slot].clone(), ty, path, *how, args)
            }
        };
        body.iter().map(statement).collect::<Vec<_>>().join("; ")
    }

    fn change(
        &self,
        mut place: String,
        mut ty: &Type,
        path: &[Access],
        how: Mutator,
        args: &[Expr],
    ) -> String {
        for access in path {
            match (access, ty) {
                (Access::Field(index), Type::Record(record)) => {
                    (place, ty) = (format!("{place}.{}", record.fields[*index].0), &record.fields[*index].1)
                }
                (Access::Index(key), Type::List(inner) | Type::Map(_, inner)) => {
                    (place, ty) = (format!("{place}[{}]", self.expr(key)), inner)
                }
                _ => unreachable!("the path has been checked"),
            }
        }
        match how {
            Mutator::Assign => format!("{place} = {}", self.list(args)),
            Mutator::Update(own) => format!("{place} {}= {}", operator(own).0, self.list(args)),
            _ => format!("{place}.{}({})", how.name(), self.list(args)),
        }
    }

    pub fn variable(&self, variable: &Variable) -> String {
        format!("var {}: {} = {}", variable.name, variable.ty, self.expr(&variable.initial))
    }

    /// One text for each stage of `stages` that stands in `depth` branches, and for each branch inside those.
    fn stages(&self, stages: &[Stage], depth: usize, is_read: &impl Fn(usize) -> bool) -> Vec<String> {
        let branch = |stage: &Stage| stage.branches.get(depth).copied();
        let parts = stages.chunk_by(|one, other| branch(one).is_some() && branch(one) == branch(other));
        let text = |part: &[Stage]| match part[0].conditions().0.get(depth) {
            None => self.stage(&part[0], is_read),
            Some(condition) => {
                format!(
                    "if {} {{ {} }}",
                    self.expr(condition),
                    self.stages(part, depth + 1, is_read).join(" then ")
                )
            }
        };
        parts.map(text).collect()
    }

    fn stage(&self, stage: &Stage, is_read: impl Fn(usize) -> bool) -> String {
        let mut text = match stage.trigger {
            Trigger::Action(direction, id) => {
                format!("{}{}", self.program.alphabet.signature(id).name, direction.mark())
            }
            Trigger::Quiet => "quiet".to_owned(),
            Trigger::Crash => "crash".to_owned(),
            _ => "tau".to_owned(),
        };
        let args = stage.args.iter().map(|arg| match arg {
            Argument::Bind(slot) => {
                if is_read(*slot) {
                    self.locals[*slot].clone()
                } else {
                    "_".to_owned()
                }
            }
            Argument::Equal(expr) => self.expr(expr),
        });
        let choice =
            |(slot, source): &(usize, Expr)| format!("{} in {}", self.locals[*slot], self.expr(source));
        let args: Vec<String> = args.chain(stage.choices.iter().map(choice)).collect();
        text.extend((!args.is_empty()).then(|| format!("({})", args.join(", "))));
        text.extend(
            stage
                .each
                .iter()
                .map(|each| format!(" for {} in {}", self.locals[each.item], self.expr(&each.source))),
        );
        let when = stage.conditions().1;
        text.extend(stage.guard.as_ref().or(when).map(|guard| format!(" if {}", self.expr(guard))));
        text.extend((!stage.body.is_empty()).then(|| format!(" {{ {} }}", self.statements(&stage.body))));
        // A pattern gives a stage a guard beside its own condition.
        match when.filter(|_| stage.guard.is_some()) {
            Some(when) => format!("if {} {{ {text} }}", self.expr(when)),
            None => text,
        }
    }
}

/// Whether a name that an argument binds is of any use. If not, it must be written `_`.
fn is_read(rule: &Rule, slot: usize) -> bool {
    let sources = rule.stages.iter().flat_map(|stage| &stage.each).map(|each| &each.source);
    let exprs = rule.stages.iter().flat_map(Stage::exprs).chain(sources).map(|expr| expr.reads);
    let updates = rule.stages.iter().flat_map(|stage| &stage.body).map(Statement::reads);
    exprs.chain(updates).any(|reads| reads & 1 << slot != 0)
}

/// The stages of a transition, and its target.
pub type Printed = (Vec<String>, String);

/// A woven model, for people and for the compiler.
pub struct Listing {
    pub declarations: Vec<String>,
    /// Each state's heading, and its transitions.
    pub states: Vec<(String, Vec<Printed>)>,
}

impl Program {
    /// The declarations, as they were written.
    pub(super) fn declared(&self) -> Vec<String> {
        let text = |whole: &Span| {
            let is_inside =
                |part: &Span| part.file == whole.file && (whole.start..whole.end).contains(&part.start);
            let restated =
                self.restated.iter().filter(|(part, _)| is_inside(part)).map(|(_, text)| text.as_str());
            Some(restated.collect::<Vec<_>>().join("\n"))
                .filter(|text| !text.is_empty())
                .unwrap_or_else(|| self.sources.slice(*whole).to_owned())
        };
        self.declarations.iter().map(text).collect()
    }

    pub fn listing(&self) -> Listing {
        let (main, used) = (&self.main, used_names(self));
        let name = |state: u32| main.states[state as usize].name.replace('.', "_");
        let mut declarations = self.declared();
        declarations.extend(
            self.interrupt_input
                .map(|id| format!("input {}(intCode: int)", self.alphabet.signature(id).name)),
        );
        declarations.extend(
            main.variables
                .iter()
                .map(|variable| Printer::new(self, &main.variables, &used, []).variable(variable)),
        );
        let transition = |rule: &Rule| {
            let printer =
                Printer::new(self, &main.variables, &used, rule.locals.iter().map(|(name, _)| name.as_str()));
            let (mut stages, last) = (rule.stages.clone(), &rule.stages[rule.stages.len() - 1]);
            if !rule.finally.is_empty() && (last.when.is_some() || last.each.is_some()) {
                stages.push(Stage::plain(Trigger::Tau, Span::default()));
            }
            stages.last_mut().into_iter().for_each(|last| last.body.extend(rule.finally.iter().cloned()));
            let mut stages = printer.stages(&stages, 0, &|slot| is_read(rule, slot));
            if let Some(weight) = &rule.weight {
                stages[0].insert_str(0, &format!("weight {} ", printer.within(weight, ATOM)));
            }
            (stages, name(if let Target::State(target) = rule.target { target } else { rule.source }))
        };
        declarations.extend(self.crashes().map(|(_, rule)| match (transition(rule), rule.written.target) {
            ((stages, target), Some(_)) => format!("{} -> {target}", stages[0]),
            ((stages, _), None) => stages.concat(),
        }));
        let states = main.states.iter().zip(0..).map(|(state, index)| {
            let within =
                state.within.map(|time| format!(" within {}us", time.as_micros())).unwrap_or_default();
            (name(index) + &within, main.rules[state.rules.clone()].iter().map(transition).collect())
        });
        Listing { declarations, states: states.collect() }
    }
}
