//! A checked program: names are indices, and every expression is well typed.

use std::sync::Arc;
use std::time::Duration;

use sparring_model::action::{ActionId, Alphabet, Direction};
use sparring_model::composition::Composition;
use sparring_model::diagnostic::Diagnostic;
use sparring_model::pattern::Pattern;
use sparring_model::solve::Solver;
use sparring_model::types::{Case, EnumType, RecordType, Type, UnionType};
use sparring_model::value::Value;

use super::builtins::{Builtin, Mutator};
use super::compose::JointCode;
use super::source::{Sources, Span};
use super::translation::Origin;

/// Local names are numbered within their transition or function, and sets of them are bit masks.
pub type Slot = usize;
pub type Slots = u64;
pub const MAX_SLOTS: usize = 64;

#[derive(Debug, Default)]
pub struct Program {
    pub name: Option<String>,
    pub warnings: Vec<Diagnostic>,
    pub(super) sources: Sources,
    pub(super) alphabet: Alphabet,
    pub(super) parameters: Vec<Parameter>,
    pub(super) functions: Vec<Function>,
    /// The numbers and strings that expressions compare with; inputs try them.
    pub(super) literals: Vec<Value>,
    /// A goal's condition on the variables.
    pub(super) condition: Option<Expr>,
    /// The variable that holds the state of the purpose that is woven in, and how many of its own that has.
    pub(super) purpose_state: Option<usize>,
    pub(super) purpose_size: usize,
    /// Where the constants, parameters, types, functions and actions are declared.
    pub(super) declarations: Vec<Span>,
    pub(super) enums: Vec<Arc<EnumType>>,
    pub(super) unions: Vec<Arc<UnionType>>,
    /// Whether any value can be `none`, and whether any can be a float.
    pub(super) has_optionals: bool,
    pub(super) has_floats: bool,
    /// The named states once the interruptions are woven in. Theirs are called `Feature.State`.
    pub(super) points: Vec<String>,
    /// The input that the paper's form of weaving adds.
    pub(super) interrupt_input: Option<ActionId>,
    /// What replaces the declaration around each span where the model is printed without its processes.
    pub(super) restated: Vec<(Span, String)>,
    pub(super) composition: Option<Composition>,
    /// By joint of the composition.
    pub(super) joints: Vec<JointCode>,
    /// The states of the first instance of each process, before they were composed.
    pub(super) written: Section,
    /// What [`super::Options::settings`] was.
    pub settings: Vec<(String, String)>,
    /// The final states of a model without processes.
    pub(super) finals: Vec<u32>,
    pub(super) invariants: Vec<Invariant>,
    pub solver: Arc<Solver>,
    /// With the interruptions woven in.
    pub main: Section,
    pub purposes: Vec<Section>,
    pub interrupts: Vec<Interrupt>,
}

impl Program {
    /// The names of its sources: its file, all that it imports, and any text from an option.
    pub fn source_names(&self) -> impl Iterator<Item = &str> {
        self.sources.names()
    }

    /// The model as one text, with all that it imports.
    pub fn text(&self) -> String {
        self.sources.joined()
    }

    pub fn alphabet(&self) -> &Alphabet {
        &self.alphabet
    }

    /// What a translator has kept of the files that it is made from, or imports.
    pub fn origin(&self) -> Option<&dyn Origin> {
        self.sources.origin.as_ref().map(|(origin, _)| &**origin)
    }

    pub fn composition(&self) -> Option<&Composition> {
        self.composition.as_ref()
    }

    /// For edits of the text: with processes, `main` gets their own states and transitions, and cannot run.
    pub(crate) fn into_written(self) -> Program {
        if self.composition.is_some() { Program { main: self.written.clone(), ..self } } else { self }
    }

    /// Whether each state allows silence and every output with any values, so that no run can go wrong.
    pub fn allows_anything(&self) -> bool {
        let is_free = |state: &NamedState, trigger: Trigger| {
            self.main.rules[state.rules.clone()].iter().any(|rule| match &rule.stages[..] {
                [only] if only.trigger == trigger && only.guard.is_none() => {
                    only.args.iter().all(|arg| matches!(arg, Argument::Bind(_)))
                }
                _ => false,
            })
        };
        let outputs = || self.alphabet.directed(Direction::Output).map(|(id, _)| id);
        outputs().next().is_some()
            && self.main.rules.iter().all(|rule| rule.stages.len() == 1)
            && self.main.states.iter().all(|state| {
                is_free(state, Trigger::Quiet)
                    && outputs().all(|id| is_free(state, Trigger::Action(Direction::Output, id)))
            })
    }

    pub fn parameter_names(&self) -> impl Iterator<Item = &str> {
        self.parameters.iter().map(|parameter| parameter.name.as_str())
    }
}

#[derive(Debug)]
pub struct Parameter {
    pub name: String,
    pub ty: Type,
    pub default: Option<Expr>,
    /// The parameter itself is slot 0 here.
    pub constraint: Option<Expr>,
    pub span: Span,
}

#[derive(Debug)]
pub struct Invariant {
    pub name: String,
    /// It holds if all of these do, and an earlier one may protect a later one.
    pub clauses: Vec<Expr>,
    pub span: Span,
}

#[derive(Debug)]
pub struct Function {
    pub name: String,
    pub params: Vec<Type>,
    pub result: Type,
    /// `None` while it is being checked.
    pub body: Option<Expr>,
    pub depth: usize,
}

/// The model itself, a purpose or an interruption. The variables of the last two follow the model's.
#[derive(Clone, Debug, Default)]
pub struct Section {
    pub name: String,
    pub variables: Vec<Variable>,
    pub states: Vec<NamedState>,
    pub rules: Vec<Rule>,
}

#[derive(Clone, Debug)]
pub struct Interrupt {
    pub section: Section,
    pub once: bool,
    /// The points where it may start. Before weaving, none means after any response.
    pub at: Vec<u32>,
}

#[derive(Clone, Debug)]
pub struct Variable {
    pub name: String,
    pub ty: Type,
    pub initial: Expr,
    /// Added by weaving, and only ever set to a constant or compared with one.
    pub is_control: bool,
}

#[derive(Clone, Debug)]
pub struct NamedState {
    pub name: String,
    pub within: Option<Duration>,
    pub rules: std::ops::Range<usize>,
}

#[derive(Clone, Debug)]
pub struct Rule {
    pub source: u32,
    pub stages: Vec<Stage>,
    pub target: Target,
    /// The name and type of each slot.
    pub locals: Vec<(String, Type)>,
    /// Runs when the last stage is over.
    pub finally: Vec<Statement>,
    /// The interruption that it starts, and the one that it ends.
    pub starts: Option<usize>,
    pub resumes: Option<usize>,
    /// A number that depends on no variable.
    pub weight: Option<Expr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    State(u32),
    Resume,
    Accept,
    Reject,
}

/// One step of a transition: its first action, or a `then`.
#[derive(Clone, Debug)]
pub struct Stage {
    pub trigger: Trigger,
    pub args: Vec<Argument>,
    pub each: Option<Each>,
    /// If this is false, a `then` is skipped.
    pub when: Option<Expr>,
    pub guard: Option<Expr>,
    pub body: Vec<Statement>,
    /// The slots that the arguments bind.
    pub binds: Slots,
    /// The slots that this stage or a later one reads, and that were bound before its action.
    pub live: Slots,
    /// A `quiet` whose only update is that of a purpose.
    pub is_plain_rest: bool,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Trigger {
    Action(Direction, ActionId),
    Tau,
    Quiet,
    /// In a purpose: an interruption starts at one of these points, or at any.
    Interrupt {
        index: usize,
        at: Vec<u32>,
    },
    /// In a purpose: an interruption is over.
    Resume,
}

#[derive(Clone, Debug)]
pub enum Argument {
    /// A new name, or `_`.
    Bind(Slot),
    Equal(Expr),
}

#[derive(Clone, Debug)]
pub struct Each {
    pub item: Slot,
    /// Holds the items still to come.
    pub rest: Slot,
    pub source: Expr,
}

#[derive(Clone, Debug)]
pub enum Statement {
    /// With its type, if that is written out.
    Let(Slot, Expr, Option<Type>),
    /// `bounds` is the variable's type, if values must be checked against it.
    Change {
        variable: usize,
        path: Vec<Access>,
        how: Mutator,
        args: Vec<Expr>,
        bounds: Option<Type>,
        span: Span,
    },
    If(Expr, Vec<Statement>, Vec<Statement>),
    For(Slot, Expr, Vec<Statement>),
}

#[derive(Clone, Debug)]
pub enum Access {
    Field(usize),
    Index(Expr),
}

impl Statement {
    pub fn reads(&self) -> Slots {
        let all = |body: &[Statement]| body.iter().fold(0, |slots, each| slots | each.reads());
        match self {
            Statement::Let(_, value, _) => value.reads,
            Statement::Change { path, args, .. } => {
                let indices = path
                    .iter()
                    .filter_map(|access| if let Access::Index(index) = access { Some(index) } else { None });
                indices.chain(args).fold(0, |slots, each| slots | each.reads)
            }
            Statement::If(condition, yes, no) => condition.reads | all(yes) | all(no),
            Statement::For(_, source, body) => source.reads | all(body),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub op: Op,
    pub args: Vec<Expr>,
    pub span: Span,
    /// The slots that it reads and does not bind itself.
    pub reads: Slots,
}

impl Expr {
    pub fn new(op: Op, args: Vec<Expr>, span: Span) -> Expr {
        let inner = args.iter().fold(0, |slots, arg| slots | arg.reads);
        let reads = match op {
            Op::Local(slot) => 1 << slot,
            Op::Let(slot) | Op::For(slot) => args[0].reads | args[1].reads & !(1 << slot),
            _ => inner,
        };
        Expr { op, args, span, reads }
    }

    pub fn constant(value: Value, span: Span) -> Expr {
        Expr::new(Op::Const(value), Vec::new(), span)
    }

    /// The operands of a chain of `&&`.
    pub fn conjuncts(&self) -> Vec<&Expr> {
        match self.op {
            Op::Binary(Binary::And) => self.args.iter().flat_map(Expr::conjuncts).collect(),
            _ => vec![self],
        }
    }

    /// Visits this expression and all inside it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        visit(self);
        self.args.iter().for_each(|arg| arg.walk(visit));
    }
}

#[derive(Clone, Debug)]
pub enum Op {
    Const(Value),
    Parameter(usize),
    Variable(usize),
    Local(Slot),
    Not,
    Binary(Binary),
    /// The ints from one bound to the other, both included.
    Range,
    /// Whether the first operand lies between the other two, both included.
    Between,
    If,
    /// Binds the first operand in the second.
    Let(Slot),
    Literal(Collection),
    /// Gathers what its operand yields: a nest of `For` and `Filter` around a `Yield`.
    Collect(Collection),
    For(Slot),
    Filter,
    Yield,
    Record(Arc<RecordType>),
    Field(usize, Arc<str>),
    /// Wraps its operands in a variant.
    Variant(Choice),
    /// Whether its operand is this variant.
    Is(Choice),
    /// One of the values that its operand carries, which is known to be this variant.
    Part(Choice, usize),
    Index,
    Call(usize),
    Builtin(Builtin),
    Matches(Arc<Pattern>),
    /// Only in a program that is refused.
    Broken,
}

/// A variant of an enum with values.
#[derive(Clone)]
pub struct Choice {
    pub union: Arc<UnionType>,
    pub index: u32,
}

impl Choice {
    pub fn case(&self) -> &Case {
        self.union.case(self.index as usize).expect("the checker has found it there")
    }
}

impl std::fmt::Debug for Choice {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}.{}", self.union.name, self.case().tag.name)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Collection {
    List,
    Set,
    Map,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binary {
    Or,
    And,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    In,
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    BitAnd,
    BitOr,
    BitXor,
    Shl,
    Shr,
}

impl Binary {
    pub fn is_bitwise(self) -> bool {
        matches!(self, Binary::BitAnd | Binary::BitOr | Binary::BitXor | Binary::Shl | Binary::Shr)
    }

    pub fn is_comparison(self) -> bool {
        matches!(self, Binary::Eq | Binary::Ne | Binary::Lt | Binary::Le | Binary::Gt | Binary::Ge)
    }
}
