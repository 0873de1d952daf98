//! The JSON of trace-based strategies.

use std::io::{self, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};
use sparring_engine::testcase::traces::{Trace, TraceStrategy, strategy_of};
use sparring_engine::testcase::{Decision, SavedSuite};
use sparring_engine::{Assumption, Verdict};
use sparring_io::{Problem, Result};
use sparring_model::automaton::{DELTA, Label};
use sparring_model::{Automaton, Direction, Model};

use crate::draw::strategy::Play;
use crate::saved::json::{parse_json, read_text, write_list};

pub const FORMAT: &str = "sparring-strategy";
const VERSION: u64 = 1;

pub struct StrategyFile {
    pub assumption: Option<Assumption>,
    pub strategies: Vec<(String, TraceStrategy)>,
}

#[derive(Deserialize)]
struct Whole {
    assume: Option<String>,
    rules: Vec<Rule>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Rule {
    #[serde(default)]
    test: String,
    after: Vec<Move>,
    play: String,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "expected an event, or a list of two for a double step")]
enum Move {
    Single(String),
    Double([String; 2]),
}

pub fn of(saved: &SavedSuite, limit: usize) -> Result<Vec<TraceStrategy>> {
    Ok(saved
        .suite
        .tests
        .iter()
        .map(|test| strategy_of(&saved.suite, test.start, limit))
        .collect::<Result<_, _>>()?)
}

/// `strategies` are those of the suite's tests.
pub fn write(saved: &SavedSuite, strategies: &[TraceStrategy], out: &mut dyn Write) -> io::Result<()> {
    write!(out, r#"{{"format":"{FORMAT}","version":{VERSION},"assume":"{}""#, saved.assumption)?;
    let step = |labels: &Vec<Label>| match labels[..] {
        [first, second] => Move::Double([first, second].map(|label| saved.text(label))),
        _ => Move::Single(saved.text(labels[0])),
    };
    let rule = |test: &str, trace: &Trace, decision: Decision| Rule {
        test: test.to_owned(),
        after: trace.iter().map(step).collect(),
        play: match decision {
            Decision::Propose(proposal) => proposal.map_or("observe".to_owned(), |input| saved.text(input)),
            Decision::Stop(Verdict::Pass) => "stop".to_owned(),
            Decision::Stop(_) => "give up".to_owned(),
        },
    };
    let rules = saved.suite.tests.iter().zip(strategies).flat_map(|(test, strategy)| {
        let stops_at_once =
            strategy.is_empty().then(|| rule(&test.name, &Trace::new(), Decision::Stop(Verdict::Pass)));
        strategy.iter().map(|(trace, decision)| rule(&test.name, trace, *decision)).chain(stops_at_once)
    });
    write_list(out, "rules", rules)?;
    writeln!(out, "}}")
}

pub fn plays(path: &Path) -> Result<Vec<Play>> {
    let whole: Whole = parse_json(path, &read_text(path)?, FORMAT, VERSION)?;
    let text = |step| match step {
        Move::Single(event) => event,
        Move::Double(events) => events.join(" "),
    };
    let play = |Rule { test, after, play }| Play { test, after: after.into_iter().map(text).collect(), play };
    Ok(whole.rules.into_iter().map(play).collect())
}

pub fn read(path: &Path, automaton: &Automaton) -> Result<StrategyFile> {
    let whole: Whole = parse_json(path, &read_text(path)?, FORMAT, VERSION)?;
    let label = |text: &String| match text.split_at_checked(1) {
        Some(("?", name)) => automaton.alphabet().lookup(Direction::Input, name),
        Some(("!", name)) => automaton.alphabet().lookup(Direction::Output, name),
        _ if text == "delta" => Ok(DELTA),
        _ => Err(format!("`{text}` is no event")),
    };
    let mut strategies: indexmap::IndexMap<String, TraceStrategy> = indexmap::IndexMap::new();
    let mut add = |rule: &Rule| -> Result<(), String> {
        let trace = rule.after.iter().map(|step| match step {
            Move::Single(event) => Ok(vec![label(event)?]),
            Move::Double(events) => events.iter().map(label).collect(),
        });
        let decision = match rule.play.as_str() {
            "observe" => Decision::Propose(None),
            "stop" => Decision::Stop(Verdict::Pass),
            "give up" => Decision::Stop(Verdict::Inconclusive),
            input if input.starts_with('?') => Decision::Propose(Some(label(&rule.play)?)),
            other => {
                return Err(format!("`play` is an input, `observe`, `stop` or `give up`, and not `{other}`"));
            }
        };
        match strategies
            .entry(rule.test.clone())
            .or_default()
            .insert(trace.collect::<Result<_, _>>()?, decision)
        {
            Some(earlier) if earlier != decision => {
                Err("an earlier rule plays otherwise after this trace".to_owned())
            }
            _ => Ok(()),
        }
    };
    let bad = |cause: String| Problem::usage(format!("{}: {cause}", path.display()));
    whole
        .rules
        .iter()
        .zip(1..)
        .try_for_each(|(rule, number)| add(rule).map_err(|cause| bad(format!("rule {number}: {cause}"))))?;
    if strategies.is_empty() {
        return Err(bad("it has no rules".to_owned()));
    }
    Ok(StrategyFile {
        assumption: whole.assume.as_deref().map(str::parse).transpose().map_err(bad)?,
        strategies: strategies.into_iter().collect(),
    })
}
