//! Gives each variable of the scripts one type, and writes the scripts in `.spar`.

use indexmap::IndexSet;
use sparring_model::diagnostic::{Error, Result};
use sparring_model::types::Type;

use super::script::{Node, Op, unsupported};
use super::{Script, Variable};

/// Of finding types. It takes one for each variable that is set from another which is set further on.
const MAX_ROUNDS: usize = 64;
/// How tightly a piece of `.spar` binds.
const LOOSE: u8 = 0;
const OR: u8 = 1;
const AND: u8 = 2;
const COMPARISON: u8 = 3;
const SUM: u8 = 4;
const PRODUCT: u8 = 5;
const PREFIX: u8 = 6;
const ATOM: u8 = 7;

pub struct Parsed<'a> {
    pub script: &'a Script,
    pub model: usize,
    pub node: Node,
}

/// All by variable.
pub struct Code {
    pub variables: Vec<Variable>,
    pub types: Vec<Type>,
    /// The value at which a counter stops.
    pub caps: Vec<Option<i64>>,
}

struct Piece {
    text: String,
    level: u8,
    ty: Type,
}

fn piece(text: String, level: u8, ty: Type) -> Result<Piece> {
    Ok(Piece { text, level, ty })
}

fn logical(mark: &str, left: &Piece, right: &Piece) -> Result<Piece> {
    let level = if mark == "&&" { AND } else { OR };
    piece(format!("{} {mark} {}", left.at(level), right.at(level)), level, Type::Bool)
}

impl Piece {
    fn at(&self, level: u8) -> String {
        if self.level < level { format!("({})", self.text) } else { self.text.clone() }
    }
}

fn noun(ty: &Type) -> String {
    match ty {
        Type::Bool => "a boolean".to_owned(),
        Type::Str => "a string".to_owned(),
        Type::List(item) if **item != Type::Unknown => format!("an array with {} in it", noun(item)),
        Type::List(_) => "an array".to_owned(),
        _ => "a number".to_owned(),
    }
}

/// An array that never gets an item may as well hold numbers.
fn settled(ty: &Type) -> Type {
    match ty {
        Type::List(item) if **item == Type::Unknown => Type::List(Type::INT.into()),
        Type::List(item) => Type::List(settled(item).into()),
        _ => ty.clone(),
    }
}

fn resolve(node: &mut Node, find: &mut impl FnMut(&str) -> usize) {
    if let Op::Name(name) = &node.op {
        node.op = Op::Variable(find(name));
    }
    node.args.iter_mut().for_each(|arg| resolve(arg, find));
}

fn globals(node: &Node) -> Vec<String> {
    let mut names = Vec::new();
    node.walk(&mut |node| {
        if let Op::Name(name) = &node.op {
            names.extend(name.strip_prefix("global.").map(str::to_owned));
        }
    });
    names
}

impl Code {
    /// Resolves the names in `scripts`. `call` names a variable in the model.
    pub fn new(scripts: &mut [Parsed], call: impl FnOnce(&[Variable]) -> Vec<String>) -> Code {
        let shared: IndexSet<String> = scripts.iter().flat_map(|each| globals(&each.node)).collect();
        let mut found: IndexSet<(Option<usize>, String)> = IndexSet::new();
        for Parsed { model, node, .. } in scripts.iter_mut() {
            // GraphWalker runs the whole of a script that mentions `global.` among the global variables.
            let is_global = !globals(node).is_empty();
            resolve(node, &mut |name| {
                let global =
                    name.strip_prefix("global.").or((is_global && shared.contains(name)).then_some(name));
                found.insert_full((global.is_none().then_some(*model), global.unwrap_or(name).to_owned())).0
            });
        }
        let mut variables: Vec<Variable> = found
            .into_iter()
            .map(|(model, name)| Variable { model, name, identifier: String::new() })
            .collect();
        call(&variables).into_iter().zip(&mut variables).for_each(|(name, each)| each.identifier = name);
        let (types, caps) = (vec![Type::Unknown; variables.len()], vec![None; variables.len()]);
        let mut code = Code { variables, types, caps };
        // Each round settles a type, or the items of one.
        for _ in 0..MAX_ROUNDS {
            if !scripts.iter().fold(false, |has_learned, each| code.learn(each) | has_learned) {
                break;
            }
        }
        code.types = code.types.iter().map(settled).collect();
        code
    }

    /// Takes types from the assignments of one script. False if that tells nothing new.
    fn learn(&mut self, Parsed { script, node, .. }: &Parsed) -> bool {
        let mut has_learned = false;
        node.walk(&mut |node| {
            let [Node { op: Op::Variable(variable), .. }, value] = &node.args[..] else { return };
            let ty = match (&node.op, Writer { code: self, script }.value(value)) {
                (Op::Assign, Ok(value)) => value.ty,
                (Op::Method(name), Ok(value)) if name == "push" && !matches!(value.ty, Type::List(_)) => {
                    Type::List(value.ty.into())
                }
                _ => return,
            };
            let old = &mut self.types[*variable];
            if let Some(new) = old.unify(&ty).filter(|new| new != old) {
                (*old, has_learned) = (new, true);
            }
        });
        has_learned
    }

    /// Fit to stand beside `&&`.
    pub fn guard(&self, Parsed { script, node, .. }: &Parsed) -> Result<String> {
        Ok(Writer { code: self, script }.condition(node)?.at(AND))
    }

    pub fn action(&self, Parsed { script, node, .. }: &Parsed) -> Result<String> {
        Writer { code: self, script }.statement(node)
    }
}

struct Writer<'a> {
    code: &'a Code,
    script: &'a Script,
}

impl Writer<'_> {
    fn refuse(&self, node: &Node, what: &str) -> Error {
        unsupported(self.script, node.at.clone(), what).into()
    }

    fn statement(&self, node: &Node) -> Result<String> {
        Ok(match (&node.op, &node.args[..]) {
            (Op::Block, parts) => {
                let parts = parts.iter().map(|part| self.statement(part)).collect::<Result<Vec<_>>>()?;
                parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("; ")
            }
            (Op::If, [condition, yes, no @ ..]) => {
                let no = no.first().map(|no| self.statement(no)).transpose()?;
                let no = no.map(|no| format!(" else {{ {no} }}")).unwrap_or_default();
                format!("if {} {{ {} }}{no}", self.condition(condition)?.at(OR), self.statement(yes)?)
            }
            (Op::Assign, [target, value]) => {
                // The value's error is the cause if the target has no type.
                self.value(value)?;
                let place = self.place(target)?;
                let value = self.stored(value, &place.ty)?;
                match target.op {
                    Op::Variable(variable) if self.code.caps[variable].is_some() => {
                        format!("{} = min({value}, {})", place.text, self.code.caps[variable].unwrap_or(0))
                    }
                    _ => format!("{} = {value}", place.text),
                }
            }
            (Op::Method(name), [target, args @ ..]) => {
                let Piece { text, ty, .. } = self.place(target)?;
                match (name.as_str(), &ty, args) {
                    ("push", Type::List(item), [value]) => {
                        format!("{text}.push({})", self.stored(value, item)?)
                    }
                    ("pop", Type::List(_), []) => format!("if !{text}.is_empty() {{ {text}.pop() }}"),
                    ("shift", Type::List(_), []) => format!("if !{text}.is_empty() {{ {text}.pop_front() }}"),
                    _ => return Err(self.refuse(node, &format!("this use of `{name}`"))),
                }
            }
            (Op::Function(name), _) if name == "print" || name.starts_with("console.") => String::new(),
            _ => self.value(node).map(|_| String::new())?,
        })
    }

    fn place(&self, node: &Node) -> Result<Piece> {
        match node.op {
            Op::Variable(_) => self.value(node),
            Op::Index => self.place(&node.args[0]).and_then(|_| self.value(node)),
            _ => Err(self.refuse(node, "changing this")),
        }
    }

    fn stored(&self, node: &Node, ty: &Type) -> Result<String> {
        Ok(self.copied(node, ty)?.text)
    }

    /// JavaScript would share an array where the model copies it, so only a new one can be stored.
    fn copied(&self, node: &Node, ty: &Type) -> Result<Piece> {
        let value = self.typed(node, ty)?;
        if matches!(value.ty, Type::List(_)) && node.op != Op::List {
            return Err(self.refuse(node, "a second name for one array"));
        }
        Ok(value)
    }

    fn typed(&self, node: &Node, ty: &Type) -> Result<Piece> {
        self.fit(node, self.value(node)?, ty)
    }

    fn fit(&self, node: &Node, value: Piece, ty: &Type) -> Result<Piece> {
        let Some(ty) = value.ty.unify(ty) else {
            let error = format!("expected {}, found {}", noun(ty), noun(&value.ty));
            let help = "a variable keeps one type, and both sides of a comparison have the same";
            return Err(self.script.error(node.at.clone(), error).help(help).into());
        };
        Ok(Piece { ty, ..value })
    }

    /// Whether `node` is truthy.
    fn condition(&self, node: &Node) -> Result<Piece> {
        if let (Op::Binary(mark @ ("&&" | "||")), [left, right]) = (&node.op, &node.args[..]) {
            return logical(mark, &self.condition(left)?, &self.condition(right)?);
        }
        let value = self.value(node)?;
        match value.ty {
            Type::Bool => Ok(value),
            Type::Str => piece(format!("{} != \"\"", value.at(SUM)), COMPARISON, Type::Bool),
            Type::List(_) => piece("true".to_owned(), ATOM, Type::Bool),
            _ => piece(format!("{} != 0", value.at(SUM)), COMPARISON, Type::Bool),
        }
    }

    fn value(&self, node: &Node) -> Result<Piece> {
        match (&node.op, &node.args[..]) {
            (Op::Int(n), _) => piece(n.to_string(), ATOM, Type::INT),
            (Op::Bool(is), _) => piece(is.to_string(), ATOM, Type::Bool),
            (Op::Str(text), _) => piece(format!("{text:?}"), ATOM, Type::Str),
            (Op::Variable(variable), _) => match &self.code.types[*variable] {
                Type::Unknown => {
                    let (all, own) = (&self.code.variables, &self.code.variables[*variable]);
                    let error = format!("no action of this model gives `{}` a first value", own.name);
                    let error = self.script.error(node.at.clone(), error);
                    let error = error.suggest(&own.name, all.iter().map(|each| each.name.as_str()));
                    let error = error.help("each model has its own variables; `global.name` is shared");
                    Err(error.help(format!("if test code sets it, pass --set {}=VALUE", own.name)).into())
                }
                ty => piece(self.code.variables[*variable].identifier.clone(), ATOM, ty.clone()),
            },
            (Op::List, items) => {
                let (mut ty, mut texts) = (Type::Unknown, Vec::new());
                for item in items {
                    let item = self.copied(item, &ty)?;
                    ty = item.ty;
                    texts.push(item.text);
                }
                piece(format!("[{}]", texts.join(", ")), ATOM, Type::List(ty.into()))
            }
            (Op::Not, [inner]) => {
                piece(format!("!{}", self.condition(inner)?.at(PREFIX)), PREFIX, Type::Bool)
            }
            (Op::Negate, [inner]) => {
                piece(format!("-{}", self.typed(inner, &Type::INT)?.at(ATOM)), PREFIX, Type::INT)
            }
            (Op::Binary(mark), [left, right]) => self.binary(node, mark, left, right),
            (Op::Choice, [condition, yes, no]) => {
                let (condition, yes) = (self.condition(condition)?.at(OR), self.value(yes)?);
                let no = self.typed(no, &yes.ty)?;
                piece(format!("if {condition} {{ {} }} else {{ {} }}", yes.text, no.text), LOOSE, no.ty)
            }
            (Op::Index, [list, index]) => {
                let list = self.typed(list, &Type::List(Type::Unknown.into()))?;
                let text = format!("{}[{}]", list.at(ATOM), self.typed(index, &Type::INT)?.text);
                piece(text, ATOM, list.ty.item().map_or(Type::Unknown, |item| item.widened()))
            }
            (Op::Method(name), [owner, args @ ..]) => self.method(node, name, self.value(owner)?, args),
            (Op::Function(name), args) => self.function(node, name, args),
            _ => Err(self.refuse(node, "an object as a value")),
        }
    }

    fn binary(&self, node: &Node, mark: &str, left: &Node, right: &Node) -> Result<Piece> {
        let (a, b) = (self.value(left)?, self.value(right)?);
        let (level, operand) = match (mark, &a.ty) {
            // Of other values, JavaScript gives one of the two and no boolean.
            ("&&" | "||", _) => {
                return logical(mark, &self.fit(left, a, &Type::Bool)?, &self.fit(right, b, &Type::Bool)?);
            }
            ("/", _) => return Err(self.refuse(node, "a fraction").help("write Math.floor(a / b)")),
            _ if [&a, &b].iter().any(|side| matches!(side.ty, Type::List(_))) => {
                return Err(self.refuse(node, &format!("`{mark}` on an array")));
            }
            ("+", _) if a.ty == Type::Str || b.ty == Type::Str => {
                let text = |side: Piece| match side.ty {
                    Type::Str => side.at(SUM),
                    _ => format!("to_str({})", side.text),
                };
                return piece(format!("{} + {}", text(a), text(b)), SUM, Type::Str);
            }
            ("+" | "-", _) => (SUM, Type::INT),
            ("*" | "%", _) => (PRODUCT, Type::INT),
            ("<" | "<=" | ">" | ">=", Type::Bool) => (COMPARISON, Type::INT),
            (_, ty) => (COMPARISON, ty.clone()),
        };
        let (a, b) = (self.fit(left, a, &operand)?, self.fit(right, b, &operand)?);
        let text = format!("{} {mark} {}", a.at(level.max(SUM)), b.at(level + 1));
        piece(text, level, if level == COMPARISON { Type::Bool } else { operand })
    }

    fn method(&self, node: &Node, name: &str, owner: Piece, args: &[Node]) -> Result<Piece> {
        let (function, parameter, result) = match (name, &owner.ty) {
            ("length", Type::Str | Type::List(_)) => ("len", None, Type::INT),
            ("includes", Type::List(item)) => ("contains", Some(&**item), Type::Bool),
            ("includes", Type::Str) => ("contains", Some(&Type::Str), Type::Bool),
            ("startsWith", Type::Str) => ("starts_with", Some(&Type::Str), Type::Bool),
            ("endsWith", Type::Str) => ("ends_with", Some(&Type::Str), Type::Bool),
            ("toUpperCase", Type::Str) => ("upper", None, Type::Str),
            ("toLowerCase", Type::Str) => ("lower", None, Type::Str),
            ("toString", Type::Bool | Type::Int(..) | Type::Str) => ("to_str", None, Type::Str),
            _ => return Err(self.refuse(node, &format!("`{name}` as a value of {}", noun(&owner.ty)))),
        };
        let argument = match (parameter, args) {
            (None, []) => String::new(),
            (Some(ty), [only]) => self.typed(only, ty)?.text,
            _ => return Err(self.refuse(node, &format!("`{name}` with these arguments"))),
        };
        piece(format!("{}.{function}({argument})", owner.at(ATOM)), ATOM, result)
    }

    fn function(&self, node: &Node, name: &str, args: &[Node]) -> Result<Piece> {
        let int = |node: &Node| self.typed(node, &Type::INT);
        match (name, args) {
            ("Math.abs", [only]) => piece(format!("abs({})", int(only)?.text), ATOM, Type::INT),
            ("Math.min" | "Math.max", [first, rest @ ..]) => {
                rest.iter().try_fold(int(first)?, |all, next| {
                    piece(format!("{}({}, {})", &name[5..], all.text, int(next)?.text), ATOM, Type::INT)
                })
            }
            ("Math.floor" | "Math.trunc", [Node { op: Op::Binary("/"), args, .. }]) => {
                let (a, b) = (int(&args[0])?.at(PRODUCT), int(&args[1])?.at(ATOM));
                let text = match name {
                    "Math.trunc" => format!("{a} / {b}"),
                    _ => format!("({a} - ({a} % {b} + {b}) % {b}) / {b}"),
                };
                // Nested divisions would double the text at each level.
                if text.len() > 10_000 {
                    return Err(self.refuse(node, "a division this large"));
                }
                piece(text, PRODUCT, Type::INT)
            }
            ("Math.floor" | "Math.trunc", [_]) => Err(self
                .refuse(node, &format!("`{name}` of anything but a division"))
                .help(format!("numbers are whole here; write it as `{name}(a / b)`, or leave it out"))),
            ("Math.random", _) => Err(self.refuse(node, "chance").help("give the edges weights")),
            (_, []) => Err(self
                .refuse(node, &format!("calling `{name}`"))
                .help(format!("if test code answers it, always alike, pass --set {name}=VALUE"))),
            _ => Err(self.refuse(node, &format!("calling `{name}`"))),
        }
    }
}
