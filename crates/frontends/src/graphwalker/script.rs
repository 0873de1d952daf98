//! Parses the JavaScript of guards and actions. It has no loops and no functions, so it always ends.

use std::ops::Range;

use sparring_model::diagnostic::{Diagnostic, Result};

use super::Script;

const MAX_DEPTH: usize = 40;
/// Longer marks come before their prefixes.
const MARKS: [&str; 36] = [
    "===", "!==", "==", "!=", "<=", ">=", "&&", "||", "++", "--", "+=", "-=", "*=", "/=", "%=", "=>", "(",
    ")", "[", "]", "{", "}", ",", ";", ":", ".", "?", "!", "=", "<", ">", "+", "-", "*", "/", "%",
];
/// From the loosest to the tightest.
const LEVELS: [&[&str]; 6] =
    [&["||"], &["&&"], &["===", "!==", "==", "!="], &["<", "<=", ">", ">="], &["+", "-"], &["*", "/", "%"]];
const UNSUPPORTED: [&str; 15] = [
    "function",
    "for",
    "while",
    "do",
    "switch",
    "new",
    "typeof",
    "null",
    "undefined",
    "this",
    "return",
    "try",
    "throw",
    "delete",
    "class",
];

#[derive(Clone, Debug, PartialEq)]
pub enum Op {
    Int(i64),
    Bool(bool),
    Str(String),
    /// With its dots, as in `global.user.age`.
    Name(String),
    /// A name once it is resolved.
    Variable(usize),
    List,
    /// With the names of its fields.
    Object(Vec<String>),
    Not,
    Negate,
    Binary(&'static str),
    /// `a ? b : c`.
    Choice,
    Index,
    /// Of the first operand. `length` counts as one.
    Method(String),
    Function(String),
    /// The statements: a target and its value, a condition and two blocks, and a sequence.
    Assign,
    If,
    Block,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub op: Op,
    pub args: Vec<Node>,
    pub at: Range<usize>,
    depth: usize,
}

impl Node {
    /// Visits this node and all inside it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Node)) {
        visit(self);
        self.args.iter().for_each(|arg| arg.walk(visit));
    }
}

#[derive(Clone, Debug, PartialEq)]
enum Token {
    Word(String),
    Literal(Op),
    Mark(&'static str),
    End,
}

struct Parser<'a> {
    script: &'a Script,
    tokens: Vec<(Token, Range<usize>)>,
    next: usize,
    nesting: usize,
}

pub fn unsupported(script: &Script, at: Range<usize>, what: &str) -> Diagnostic {
    script.error(at, format!("{what} is beyond the JavaScript that Sparring reads")).help(
        "it reads whole numbers, booleans, strings, arrays and objects, with operators, assignments and `if`",
    )
}

/// The value and the length of the string that `text` starts with.
fn string(text: &str) -> Option<(String, usize)> {
    let (mut chars, mut value) = (text.chars(), String::new());
    let quote = chars.next()?;
    loop {
        value.push(match chars.next()? {
            end if end == quote => return Some((value, text.len() - chars.as_str().len())),
            '\\' => match chars.next()? {
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                letter @ ('u' | 'x') => {
                    let digits: String = chars.by_ref().take(if letter == 'u' { 4 } else { 2 }).collect();
                    char::from_u32(u32::from_str_radix(&digits, 16).ok()?)?
                }
                other => Some(other).filter(|c| !c.is_ascii_alphanumeric())?,
            },
            other => other,
        });
    }
}

fn tokens(script: &Script) -> Result<Vec<(Token, Range<usize>)>> {
    let (mut tokens, mut rest) = (Vec::new(), script.text.trim_start());
    while let Some(first) = rest.chars().next() {
        let start = script.text.len() - rest.len();
        let run = |also: char| {
            &rest
                [..rest.find(|c: char| !(c.is_alphanumeric() || c == '_' || c == also)).unwrap_or(rest.len())]
        };
        let (token, length) = if rest.starts_with("//") {
            (None, rest.find('\n').unwrap_or(rest.len()))
        } else if let Some(end) = rest.strip_prefix("/*").and_then(|comment| comment.find("*/")) {
            (None, end + 4)
        } else if first == '"' || first == '\'' {
            let broken =
                || script.error(start..start + 1, "this string is never closed, or has an odd escape");
            let (value, length) = string(rest).ok_or_else(broken)?;
            (Some(Token::Literal(Op::Str(value))), length)
        } else if first.is_ascii_digit() {
            let digits = run('.');
            // A leading 0 makes it octal, and past 2⁵³ JavaScript rounds.
            let value = digits.parse().ok().filter(|n: &i64| n.to_string() == digits && *n <= 1 << 53);
            let odd = || unsupported(script, start..start + digits.len(), &format!("the number {digits}"));
            (Some(Token::Literal(Op::Int(value.ok_or_else(odd)?))), digits.len())
        } else if let word = run('$')
            && !word.is_empty()
        {
            let token = word.parse().map_or(Token::Word(word.to_owned()), |is| Token::Literal(Op::Bool(is)));
            (Some(token), word.len())
        } else if let Some(mark) = MARKS.into_iter().find(|mark| rest.starts_with(mark)) {
            (Some(Token::Mark(mark)), mark.len())
        } else {
            return Err(unsupported(script, start..start + first.len_utf8(), &format!("`{first}`")).into());
        };
        tokens.extend(token.map(|token| (token, start..start + length)));
        rest = rest[length..].trim_start();
    }
    tokens.push((Token::End, script.text.len()..script.text.len()));
    Ok(tokens)
}

/// A guard is an expression, and an action a block.
pub fn parse(script: &Script, is_guard: bool) -> Result<Node> {
    let mut parser = Parser { script, tokens: tokens(script)?, next: 0, nesting: 0 };
    if !is_guard {
        return parser.block(&Token::End);
    }
    let guard = parser.expression()?;
    parser.eat(";");
    match parser.peek() {
        Token::End => Ok(guard),
        Token::Mark("=") => {
            Err(parser.unexpected("the end of the guard").help("write `==` to compare").into())
        }
        _ => Err(parser.unexpected("the end of the guard").into()),
    }
}

impl Parser<'_> {
    fn peek(&self) -> &Token {
        &self.tokens[self.next].0
    }

    fn start(&self) -> usize {
        self.tokens[self.next].1.start
    }

    fn starts_line(&self) -> bool {
        self.next > 0 && self.script.text[self.tokens[self.next - 1].1.end..self.start()].contains('\n')
    }

    fn eat(&mut self, text: &str) -> bool {
        let is_next = self.script.text[self.tokens[self.next].1.clone()] == *text;
        self.next += usize::from(is_next);
        is_next
    }

    fn eat_any(&mut self, marks: &[&'static str]) -> Option<&'static str> {
        marks.iter().copied().find(|mark| self.eat(mark))
    }

    fn expect(&mut self, mark: &str) -> Result<()> {
        if self.eat(mark) { Ok(()) } else { Err(self.unexpected(&format!("`{mark}`")).into()) }
    }

    fn unexpected(&self, wanted: &str) -> Diagnostic {
        let at = self.tokens[self.next].1.clone();
        match &self.script.text[at.clone()] {
            "" => self.script.error(at, format!("expected {wanted}, found the end of the script")),
            found @ ("=>" | "++" | "--") => unsupported(self.script, at, &format!("`{found}` in a value")),
            found => self.script.error(at, format!("expected {wanted}, found `{found}`")),
        }
    }

    fn too_deep(&self, start: usize) -> Diagnostic {
        self.script.error(start..start + 1, format!("this nests deeper than the limit of {MAX_DEPTH} levels"))
    }

    fn node(&self, op: Op, args: Vec<Node>, start: usize) -> Result<Node> {
        let depth = 1 + args.iter().map(|arg| arg.depth).max().unwrap_or(0);
        let end = self.tokens[self.next.saturating_sub(1)].1.end.max(start);
        if depth > MAX_DEPTH {
            Err(self.too_deep(start).into())
        } else {
            Ok(Node { op, args, at: start..end, depth })
        }
    }

    fn nested(&mut self, parse: fn(&mut Self) -> Result<Node>) -> Result<Node> {
        if self.nesting == MAX_DEPTH {
            return Err(self.too_deep(self.start()).into());
        }
        self.nesting += 1;
        parse(self).inspect(|_| self.nesting -= 1)
    }

    fn block(&mut self, end: &Token) -> Result<Node> {
        let (start, mut statements) = (self.start(), Vec::new());
        while self.peek() != end {
            statements.push(self.nested(Self::statement)?);
        }
        self.node(Op::Block, statements, start)
    }

    fn statement(&mut self) -> Result<Node> {
        let start = self.start();
        if self.eat(";") {
            return self.node(Op::Block, Vec::new(), start);
        }
        if self.eat("{") {
            let block = self.block(&Token::Mark("}"))?;
            return self.expect("}").map(|()| block);
        }
        if self.eat("if") {
            self.expect("(")?;
            let condition = self.expression()?;
            self.expect(")")?;
            let mut args = vec![condition, self.nested(Self::statement)?];
            if self.eat("else") {
                args.push(self.nested(Self::statement)?);
            }
            return self.node(Op::If, args, start);
        }
        let is_local =
            matches!(self.eat_any(&["var", "let", "const"]), Some("let" | "const")) && self.nesting > 1;
        let mut parts = Vec::new();
        while parts.is_empty() || self.eat(",") {
            if is_local {
                self.localise();
            }
            parts.push(self.change()?);
        }
        if !(self.eat(";") || self.starts_line() || matches!(self.peek(), Token::End | Token::Mark("}"))) {
            return Err(self.unexpected("`;`").into());
        }
        self.node(Op::Block, parts, start)
    }

    /// Renames the next word up to the end of its block, so that it leaves a variable of that name alone.
    fn localise(&mut self) {
        let Token::Word(name) = self.peek() else { return };
        let (word, local, mut depth) =
            (Token::Word(name.clone()), format!("{name}_local{}", self.nesting), 0);
        for at in self.next..self.tokens.len() - 1 {
            match [at - 1, at, at + 1].map(|at| &self.tokens[at].0) {
                [_, Token::Mark("{"), _] => depth += 1,
                [_, Token::Mark("}"), _] if depth == 0 => break,
                [_, Token::Mark("}"), _] => depth -= 1,
                [Token::Mark("."), ..] | [Token::Mark("{" | ","), _, Token::Mark(":")] => {}
                [_, token, _] if *token == word => self.tokens[at].0 = Token::Word(local.clone()),
                _ => {}
            }
        }
    }

    /// An assignment or a call. `x++` and `x += 1` become `x = x + 1`.
    fn change(&mut self) -> Result<Node> {
        let start = self.start();
        let before = self.eat_any(&["++", "--"]);
        let target = self.postfix()?;
        let value = if let Some(mark) = before.or_else(|| self.eat_any(&["++", "--"])) {
            let one = self.node(Op::Int(1), Vec::new(), start)?;
            self.node(Op::Binary(&mark[..1]), vec![target.clone(), one], start)?
        } else if let Some(mark) = self.eat_any(&["+=", "-=", "*=", "/=", "%="]) {
            let operand = self.expression()?;
            self.node(Op::Binary(&mark[..1]), vec![target.clone(), operand], start)?
        } else if self.eat("=") {
            self.expression()?
        } else if matches!(target.op, Op::Name(_)) {
            return self.node(Op::Block, Vec::new(), start);
        } else {
            return Ok(target);
        };
        self.assignment(target, value, start)
    }

    /// Each field of an object is a variable of its own.
    fn assignment(&self, target: Node, value: Node, start: usize) -> Result<Node> {
        let (Op::Name(name), Op::Object(fields)) = (&target.op, &value.op) else {
            return self.node(Op::Assign, vec![target, value], start);
        };
        let mut reads_itself = false;
        value.walk(&mut |node| {
            reads_itself |= matches!(&node.op, Op::Name(read) if read.starts_with(&format!("{name}.")));
        });
        if reads_itself {
            return Err(unsupported(self.script, value.at, "an object that is made of its own fields").into());
        }
        let parts = fields.iter().zip(value.args).map(|(field, value)| {
            self.assignment(Node { op: Op::Name(format!("{name}.{field}")), ..target.clone() }, value, start)
        });
        self.node(Op::Block, parts.collect::<Result<_>>()?, start)
    }

    fn expression(&mut self) -> Result<Node> {
        let (start, condition) = (self.start(), self.binary(0)?);
        if !self.eat("?") {
            return Ok(condition);
        }
        let yes = self.nested(Self::expression)?;
        self.expect(":")?;
        let no = self.nested(Self::expression)?;
        self.node(Op::Choice, vec![condition, yes, no], start)
    }

    fn binary(&mut self, level: usize) -> Result<Node> {
        let Some(marks) = LEVELS.get(level) else { return self.nested(Self::unary) };
        let (start, mut left) = (self.start(), self.binary(level + 1)?);
        while let Some(mark) = self.eat_any(marks) {
            let right = self.binary(level + 1)?;
            // Both sides must have one type, so `===` is `==`.
            left = self.node(Op::Binary(&mark[..mark.len().min(2)]), vec![left, right], start)?;
        }
        Ok(left)
    }

    fn unary(&mut self) -> Result<Node> {
        let start = self.start();
        let Some(mark) = self.eat_any(&["!", "-"]) else { return self.postfix() };
        let operand = self.nested(Self::unary)?;
        self.node(if mark == "!" { Op::Not } else { Op::Negate }, vec![operand], start)
    }

    fn list(&mut self, close: &str, mut item: impl FnMut(&mut Self) -> Result<Node>) -> Result<Vec<Node>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(item(self)?);
            if !self.eat(",") {
                return self.expect(close).map(|()| items);
            }
        }
        Ok(items)
    }

    fn word(&mut self) -> Result<String> {
        let (Token::Word(word) | Token::Literal(Op::Str(word))) = self.peek().clone() else {
            return Err(self.unexpected("a name").into());
        };
        self.next += 1;
        Ok(word)
    }

    fn postfix(&mut self) -> Result<Node> {
        let (start, mut node) = (self.start(), self.primary()?);
        loop {
            let (op, args) = if self.eat("[") {
                let index = self.expression()?;
                self.expect("]")?;
                (Op::Index, vec![node, index])
            } else if self.eat(".") {
                let member = self.word()?;
                let args = self.eat("(").then(|| self.list(")", Self::expression)).transpose()?;
                match (&node.op, args) {
                    (Op::Name(owner), Some(args)) if owner == "Math" || owner == "console" => {
                        (Op::Function(format!("{owner}.{member}")), args)
                    }
                    (Op::Name(owner), None) if member != "length" || owner == "global" => {
                        (Op::Name(format!("{owner}.{member}")), Vec::new())
                    }
                    (_, args) => (Op::Method(member), [vec![node], args.unwrap_or_default()].concat()),
                }
            } else if let Op::Name(name) = &node.op
                && self.eat("(")
            {
                (Op::Function(name.clone()), self.list(")", Self::expression)?)
            } else {
                return Ok(node);
            };
            node = self.node(op, args, start)?;
        }
    }

    fn primary(&mut self) -> Result<Node> {
        let (token, at) = self.tokens[self.next].clone();
        if matches!(token, Token::End) || matches!(token, Token::Mark(mark) if !"([{".contains(mark)) {
            return Err(self.unexpected("a value").into());
        }
        self.next += 1;
        let (op, args) = match token {
            Token::Word(word) if UNSUPPORTED.contains(&word.as_str()) => {
                return Err(unsupported(self.script, at, &format!("`{word}`")).into());
            }
            Token::Word(word) => (Op::Name(word), Vec::new()),
            Token::Literal(op) => (op, Vec::new()),
            Token::Mark("[") => (Op::List, self.list("]", Self::expression)?),
            Token::Mark("{") => {
                let mut fields = Vec::new();
                let values = self.list("}", |parser| {
                    fields.push(parser.word()?);
                    parser.expect(":")?;
                    parser.expression()
                })?;
                (Op::Object(fields), values)
            }
            _ => {
                let inner = self.expression()?;
                return self.expect(")").map(|()| inner);
            }
        };
        self.node(op, args, at.start)
    }
}
