//! GraphWalker's path generators and stop conditions, such as `random(edge_coverage(100))`.

use std::sync::LazyLock;

use regex::{Match, Regex};
use sparring_model::diagnostic::{Diagnostic, Result};

use super::Script;

const MAX_TOKENS: usize = 400;
const WALKS: [&str; 7] = [
    "random",
    "weighted_random",
    "quick_random",
    "a_star",
    "shortest_all_paths",
    "new_york_street_sweeper",
    "predefined_path",
];
const STOPS: [&str; 11] = [
    "edge_coverage",
    "vertex_coverage",
    "requirement_coverage",
    "dependency_edge_coverage",
    "reached_vertex",
    "reached_edge",
    "reached_shared_state",
    "length",
    "time_duration",
    "never",
    "predefined_path",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Walk {
    Random,
    Weighted,
    /// By shortest ways to what the condition lacks.
    Direct,
    Predefined,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Stop {
    /// In percent.
    Edges(u64),
    Vertices(u64),
    Requirements(u64),
    /// Every edge whose dependency is at least this.
    Dependency(u64),
    Vertex(String),
    Edge(String),
    Shared(String),
    /// In edges and vertices.
    Length(u64),
    /// In seconds.
    Time(u64),
    Never,
    All(Vec<Stop>),
    Any(Vec<Stop>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Generator {
    pub walk: Walk,
    pub seed: Option<u64>,
    pub stop: Stop,
}

impl Stop {
    /// Whether no path can meet it, in any model.
    pub fn is_endless(&self) -> bool {
        match self {
            Stop::Never => true,
            Stop::All(parts) => parts.iter().any(Stop::is_endless),
            Stop::Any(parts) => parts.iter().all(Stop::is_endless),
            _ => false,
        }
    }
}

struct Parser<'a> {
    script: &'a Script,
    /// The next one is the last.
    tokens: Vec<Match<'a>>,
}

/// One or more generators, which take turns.
pub fn parse(script: &Script) -> Result<Vec<Generator>> {
    static TOKEN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"[\w$.]+|&&|\|\||\S").expect("the pattern is a constant"));
    let mut parser = Parser { script, tokens: TOKEN.find_iter(&script.text).collect() };
    if parser.tokens.len() > MAX_TOKENS {
        return Err(script
            .error(0..1, format!("this is longer than the limit of {MAX_TOKENS} words"))
            .into());
    }
    parser.tokens.reverse();
    let mut generators = vec![parser.generator()?];
    while !parser.tokens.is_empty() {
        generators.push(parser.generator()?);
    }
    Ok(generators)
}

impl<'a> Parser<'a> {
    fn peek(&self) -> &'a str {
        self.tokens.last().map_or("", Match::as_str)
    }

    fn unexpected(&self, wanted: &str) -> Diagnostic {
        let end = self.script.text.len();
        self.script.error(self.tokens.last().map_or(end..end, Match::range), format!("expected {wanted}"))
    }

    fn eat(&mut self, texts: &[&str]) -> bool {
        texts.iter().any(|text| self.peek().eq_ignore_ascii_case(text)) && self.tokens.pop().is_some()
    }

    fn expect(&mut self, mark: &str) -> Result<()> {
        if self.eat(&[mark]) { Ok(()) } else { Err(self.unexpected(&format!("`{mark}`")).into()) }
    }

    /// `RandomPath` and `random` are one name.
    fn name(&mut self, known: &[&'static str], what: &str) -> Result<&'static str> {
        let plain = |name: &str| name.to_lowercase().replace('_', "").trim_end_matches("path").to_owned();
        let Some(name) = known.iter().find(|name| plain(name) == plain(self.peek())) else {
            let error = self.unexpected(what).suggest(self.peek(), known.iter().copied());
            return Err(error.help(format!("there are {}", known.join(", "))).into());
        };
        self.tokens.pop();
        Ok(name)
    }

    fn number(&mut self, most: u64) -> Result<u64> {
        let number = self.peek().parse().ok().filter(|number| *number <= most);
        let number = number.ok_or_else(|| self.unexpected(&format!("a whole number up to {most}")))?;
        self.tokens.pop();
        Ok(number)
    }

    fn generator(&mut self) -> Result<Generator> {
        let walk = match self.name(&WALKS, "a generator")? {
            "random" => Walk::Random,
            "weighted_random" => Walk::Weighted,
            "predefined_path" => Walk::Predefined,
            _ => Walk::Direct,
        };
        self.expect("(")?;
        let seed = self.peek().parse().ok();
        if seed.is_some() {
            self.tokens.pop();
            self.expect(",")?;
        }
        let stop = if self.peek() == ")" { Stop::Edges(100) } else { self.any()? };
        self.expect(")").map(|()| Generator { walk, seed, stop })
    }

    fn any(&mut self) -> Result<Stop> {
        let mut choices = Vec::new();
        while choices.is_empty() || self.eat(&["or", "||"]) {
            let mut parts = vec![self.condition()?];
            while self.eat(&["and", "&&"]) {
                parts.push(self.condition()?);
            }
            choices.push(Stop::All(parts));
        }
        Ok(Stop::Any(choices))
    }

    fn condition(&mut self) -> Result<Stop> {
        if self.eat(&["("]) {
            let inner = self.any()?;
            return self.expect(")").map(|()| inner);
        }
        let name = self.name(&STOPS, "a stop condition")?;
        if name == "predefined_path" {
            return Ok(Stop::All(Vec::new()));
        } else if name == "never" {
            // GraphWalker writes it as `Never()`.
            return if self.eat(&["("]) { self.expect(")") } else { Ok(()) }.map(|()| Stop::Never);
        }
        self.expect("(")?;
        let stop = match name {
            "edge_coverage" => Stop::Edges(self.number(100)?),
            "vertex_coverage" => Stop::Vertices(self.number(100)?),
            "requirement_coverage" => Stop::Requirements(self.number(100)?),
            "dependency_edge_coverage" => Stop::Dependency(self.number(100)?),
            "length" => Stop::Length(self.number(10_000_000)?),
            "time_duration" => Stop::Time(self.number(u32::MAX.into())?),
            _ => {
                let start = self.tokens.last().map_or(0, Match::start);
                let mut element = "";
                while let Some(token) = self.tokens.pop_if(|token| token.as_str() != ")") {
                    element = &self.script.text[start..token.end()];
                }
                match name {
                    "reached_vertex" => Stop::Vertex(element.to_owned()),
                    "reached_edge" => Stop::Edge(element.to_owned()),
                    _ => Stop::Shared(element.to_owned()),
                }
            }
        };
        self.expect(")").map(|()| stop)
    }
}
