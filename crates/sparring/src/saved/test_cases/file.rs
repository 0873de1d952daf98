//! The JSON of saved test cases.

use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};
use serde_json::json;
use sparring_engine::game::{Mark, Round};
use sparring_engine::testcase::{FAIL, INCONCLUSIVE, PASS, Point, SavedSuite, Suite, Test};
use sparring_engine::{Assumption, Verdict};
use sparring_frontends::lang;
use sparring_io::{Problem, Result};
use sparring_model::action::Signature;
use sparring_model::automaton::{DELTA, Label};
use sparring_model::table::{Row, Table};
use sparring_model::{ActionId, Alphabet, Direction, Event};

use crate::context::Context;
use crate::saved::json::{parse_json, write_list};

const FORMAT: &str = "sparring-tests";
/// Version 2 adds states that are cut. A file without one is written as version 1.
const VERSION: u64 = 2;

pub struct ExplicitFile {
    pub saved: SavedSuite,
    /// Where the tests came from. Running them needs neither.
    pub model: Option<String>,
    pub set: Vec<String>,
}

#[derive(Deserialize)]
struct Whole {
    model: Option<String>,
    #[serde(default)]
    set: Vec<String>,
    assume: String,
    /// Absent where actions are plain labels.
    declarations: Option<Vec<String>>,
    tests: Vec<TestEntry>,
    nodes: Vec<NodeEntry>,
    goal: Option<Vec<u32>>,
    states: Vec<StateEntry>,
}

#[derive(Serialize, Deserialize)]
struct TestEntry {
    name: String,
    start: u32,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct NodeEntry {
    id: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    verdict: Option<Verdict>,
    #[serde(skip_serializing_if = "Option::is_none")]
    send: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    next: Vec<BranchEntry>,
    #[serde(skip_serializing_if = "Option::is_none")]
    otherwise: Option<u32>,
}

#[derive(Serialize, Deserialize)]
struct BranchEntry {
    events: Vec<String>,
    to: u32,
}

#[derive(Serialize, Deserialize)]
struct StateEntry {
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    within_micros: Option<u64>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    cut: bool,
    steps: Vec<(String, u32)>,
}

impl ExplicitFile {
    /// Refuses a `--set` other than those that the tests were generated with.
    pub fn check_settings(&self, context: &Context) -> Result<()> {
        let own =
            |name: &str| self.set.iter().rev().find_map(|each| each.strip_prefix(name)?.strip_prefix('='));
        let given: IndexMap<_, _> = context.set.iter().map(|(name, value)| (name, value)).collect();
        let Some((name, value)) = given.iter().find(|(name, value)| own(name) != Some(value)) else {
            return Ok(());
        };
        let problem = Problem::usage(format!(
            "these tests have no open parameters, so --set {name}={value} does not apply"
        ));
        Err(self
            .set
            .iter()
            .fold(problem, |problem, setting| problem.help(format!("they were generated with {setting}"))))
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let SavedSuite { suite, oracle, goal, assumption, .. } = &self.saved;
        let version = if oracle.rows.iter().any(|row| row.is_cut) { VERSION } else { 1 };
        let head = json!({ "format": FORMAT, "version": version, "model": self.model, "set": self.set, "assume": assumption.name(), "goal": goal });
        write!(out, "{}", head.to_string().trim_end_matches('}'))?;
        if !oracle.alphabet.is_of_labels() {
            write_list(out, "declarations", lang::declare(&oracle.alphabet))?;
        }
        write_list(
            out,
            "tests",
            suite.tests.iter().map(|test| TestEntry { name: test.name.clone(), start: test.start }),
        )?;
        let branch = |branch: &Round| BranchEntry {
            events: branch.labels().map(|label| self.saved.text(label)).collect(),
            to: branch.target,
        };
        let nodes = suite.points.iter().zip(0..).map(|(point, id)| match point {
            Point::Verdict(verdict) => NodeEntry { id, verdict: Some(*verdict), ..NodeEntry::default() },
            Point::Play(proposal, branches) => NodeEntry {
                id,
                verdict: None,
                send: proposal.map(|input| self.saved.text(input)),
                next: branches.iter().map(branch).collect(),
                otherwise: self.saved.can_fail(*proposal).then_some(FAIL),
            },
        });
        write_list(out, "nodes", nodes)?;
        let text = |event: &Option<Event>| {
            event.as_ref().map_or("tau".to_owned(), |event| oracle.alphabet.event_text(event))
        };
        let states = oracle.rows.iter().map(|row| StateEntry {
            name: row.name.clone(),
            within_micros: row.within.map(|time| time.as_micros() as u64),
            cut: row.is_cut,
            steps: row.steps.iter().map(|(event, target)| (text(event), *target)).collect(),
        });
        write_list(out, "states", states)?;
        writeln!(out, "}}")
    }

    pub fn parse(path: &Path, text: &str) -> Result<ExplicitFile> {
        let whole: Whole = parse_json(path, text, FORMAT, VERSION)?;
        let name = path.display().to_string();
        let alphabet = match &whole.declarations {
            Some(lines) => lang::read_declarations(&format!("the declarations of {name}"), lines)?,
            None => Alphabet::of_labels(),
        };
        let saved = Reader { alphabet, events: IndexSet::new() }.suite(&whole, &name);
        Ok(ExplicitFile {
            saved: saved.map_err(|cause| Problem::usage(format!("{name}: {cause}")))?,
            model: whole.model,
            set: whole.set,
        })
    }
}

struct Reader {
    alphabet: Alphabet,
    /// By label.
    events: IndexSet<Event>,
}

impl Reader {
    fn event(&mut self, text: &str) -> Result<Event, String> {
        let (direction, rest) = match text.split_at_checked(1) {
            Some(("?", rest)) => (Direction::Input, rest),
            Some(("!", rest)) => (Direction::Output, rest),
            _ if text == "delta" => return Ok(Event::Delta),
            _ => return Err(format!("`{text}` is no event")),
        };
        if self.alphabet.is_of_labels() {
            self.alphabet.add(Signature::plain(rest.trim(), direction));
        }
        let action = self.alphabet.parse(direction, rest).map_err(|cause| format!("`{text}`: {cause}"))?;
        Ok(Event::new(direction, action))
    }

    /// The label of an event that a state has.
    fn label(&mut self, text: &str) -> Result<(Label, bool), String> {
        match self.event(text)? {
            Event::Delta => Ok((DELTA, false)),
            event => match self.events.get_index_of(&event) {
                Some(index) => Ok((ActionId(index as u32), matches!(event, Event::Input(_)))),
                None => Err(format!("no state has a step for `{text}`")),
            },
        }
    }

    fn row(&mut self, entry: &StateEntry, states: usize) -> Result<Row, String> {
        let mut steps = Vec::new();
        for (text, target) in &entry.steps {
            if *target as usize >= states {
                return Err(format!("there is no state {target}"));
            }
            let event = (text != "tau").then(|| self.event(text)).transpose()?;
            self.events.extend(event.clone());
            steps.push((event, *target));
        }
        let within =
            entry.within_micros.map(|micros| Duration::from_micros(micros).min(Duration::from_secs(86_400)));
        Ok(Row { name: entry.name.clone(), within, is_cut: entry.cut, steps })
    }

    fn point(&mut self, entry: &NodeEntry, id: u32) -> Result<Point, String> {
        let verdicts = [(PASS, Verdict::Pass), (INCONCLUSIVE, Verdict::Inconclusive), (FAIL, Verdict::Fail)];
        match (verdicts.iter().find(|(own, _)| *own == id), entry.verdict) {
            _ if entry.id != id => {
                return Err(format!("its id is {}, and not its place in the list", entry.id));
            }
            (Some((_, wanted)), Some(verdict)) if *wanted == verdict => return Ok(Point::Verdict(verdict)),
            (None, None) if !entry.next.is_empty() => {}
            _ => {
                return Err(
                    "the first three nodes are pass, inconclusive and fail, and the others need `next`"
                        .to_owned(),
                );
            }
        }
        let proposal = match entry.send.as_deref().map(|text| self.label(text)).transpose()? {
            Some((_, false)) => return Err("`send` must be an input".to_owned()),
            input => input.map(|(label, _)| label),
        };
        let mut branches = Vec::new();
        for BranchEntry { events, to } in &entry.next {
            let labels: Vec<(Label, bool)> =
                events.iter().map(|text| self.label(text)).collect::<Result<_, _>>()?;
            let (mark, first, second) = match labels[..] {
                _ if *to >= id || *to == FAIL => {
                    return Err(format!(
                        "a branch leads to node {to}; it must lead to an earlier one, and not to fail"
                    ));
                }
                _ if labels.iter().any(|(label, is_input)| *is_input && Some(*label) != proposal) => {
                    return Err("a branch has an input that the node does not send".to_owned());
                }
                [(only, is_input)] => (if is_input { Mark::Input } else { Mark::Output }, only, None),
                [(input, true), (output, false)] => (Mark::InputOutput, input, Some(output)),
                [(output, false), (input, true)] => (Mark::OutputInput, output, Some(input)),
                _ => return Err("a branch has one event, or an input and an output".to_owned()),
            };
            branches.push(Round { mark, first, second, target: *to });
        }
        Ok(Point::Play(proposal, branches))
    }

    fn suite(mut self, whole: &Whole, file: &str) -> Result<SavedSuite, String> {
        let assumption: Assumption = whole.assume.parse()?;
        let rows = whole.states.iter().zip(0..).map(|(entry, id)| {
            self.row(entry, whole.states.len()).map_err(|cause| format!("state {id}: {cause}"))
        });
        let rows: Vec<Row> = rows.collect::<Result<_, _>>()?;
        let points = whole
            .nodes
            .iter()
            .zip(0..)
            .map(|(entry, id)| self.point(entry, id).map_err(|cause| format!("node {id}: {cause}")));
        let points: Vec<Point> = points.collect::<Result<_, _>>()?;
        if rows.is_empty() || whole.tests.is_empty() {
            return Err("it needs at least one test and one state".to_owned());
        }
        if let Some(test) =
            whole.tests.iter().find(|test| test.start as usize >= points.len() || test.start == FAIL)
        {
            return Err(format!("the test `{}` cannot start at node {}", test.name, test.start));
        }
        let mut goal = whole.goal.clone();
        goal.iter_mut().for_each(|states| states.sort_unstable());
        if let Some(state) = goal.iter().flatten().find(|state| **state as usize >= rows.len()) {
            return Err(format!("the goal names state {state}, which is not there"));
        }
        let tests =
            whole.tests.iter().map(|test| Test { name: test.name.clone(), start: test.start }).collect();
        let oracle = Table::new(file.to_owned(), self.alphabet, rows);
        Ok(SavedSuite {
            suite: Suite { points, tests },
            events: self.events.into_iter().collect(),
            oracle,
            goal,
            assumption,
        })
    }
}
