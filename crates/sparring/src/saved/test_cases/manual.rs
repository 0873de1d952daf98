//! Tests as numbered steps with expected results, for a person to carry out.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;

use indexmap::IndexSet;
use sparring_engine::game::{Mark, Round};
use sparring_engine::testcase::{PASS, Point, SavedSuite};
use sparring_frontends::lang::{Machine, symbolic};
use sparring_io::{Problem, Result};
use sparring_model::automaton::Label;
use sparring_model::plan::{Aim, Leg, Via};
use sparring_model::wire::sentence;
use sparring_model::{Chooser, Event, Model};

use super::possible::{NOTHING, Possible};
use super::{Saved, SymbolicFile};
use crate::context::Context;
use crate::trace::Header;

const WAIT: &str = "Wait";
const RULE: &str = "Any other result before a verdict fails the test.";
const UNSPECIFIED: &str =
    "from here on, the model may not say what happens: after any other result, the verdict is inconclusive";
const ANY_ORDER: &str = "if results on different channels come in another order, the verdict is inconclusive";

pub struct Sheet {
    name: String,
    preconditions: Vec<String>,
    steps: Vec<Step>,
}

/// The lists are the lines of a cell.
#[derive(Default)]
struct Step {
    action: String,
    expected: Vec<String>,
    /// Empty for the next step.
    then: Vec<String>,
}

pub fn sheets(file: &Saved, context: &Context) -> Result<Vec<Sheet>> {
    file.check_settings(context)?;
    match file {
        Saved::Explicit(file) => {
            let sheet = |test: &sparring_engine::testcase::Test| {
                Ok(Sheet {
                    name: test.name.clone(),
                    preconditions: file.set.clone(),
                    steps: explicit(&file.saved, test.start)?,
                })
            };
            file.saved.suite.tests.iter().map(sheet).collect()
        }
        Saved::Symbolic(file) => {
            let context = context.or_saved(&Header { set: file.set.clone(), ..Header::default() })?;
            (0..file.tests.len()).map(|index| instantiated(file, index, &context)).collect()
        }
    }
}

fn inconclusive(result: &str, when: &str) -> String {
    match result {
        NOTHING => "if nothing happens instead, the verdict is inconclusive".to_owned(),
        _ => format!("if \"{result}\" comes {when}, the verdict is inconclusive"),
    }
}

/// By node: where the model may be, over all the ways there.
fn whereabouts(saved: &SavedSuite, start: u32) -> Result<BTreeMap<u32, Possible<'_>>> {
    let mut all = BTreeMap::from([(start, Possible::initial(&saved.oracle)?)]);
    // A branch leads to an earlier node.
    let mut below = start + 1;
    while let Some((&point, possible)) = all.range(..below).next_back() {
        let possible = possible.clone();
        for branch in saved.suite.branches(point) {
            let next =
                branch.labels().try_fold(possible.clone(), |at, label| at.after(saved.event(label)))?;
            all.entry(branch.target).and_modify(|known| known.join(&next)).or_insert(next);
        }
        below = point;
    }
    Ok(all)
}

/// A step is an input with the results that must follow. A person cannot race, so an output that comes
/// first and has no branch of its own ends the test.
fn explicit(saved: &SavedSuite, start: u32) -> Result<Vec<Step>> {
    let (suite, possible) = (&saved.suite, whereabouts(saved, start)?);
    let text = |label: Label| {
        saved
            .event(label)
            .action()
            .map_or(NOTHING.to_owned(), |(_, action)| sentence(saved.oracle.alphabet(), action))
    };
    let singles =
        |point: u32, mark: Mark| suite.branches(point).iter().filter(move |branch| branch.mark == mark);
    // Each step's point, its certain results, the choices after those, and the outputs that may come before its input.
    let unfold = |first: u32| {
        let sent = if let Point::Play(proposal, _) = suite.points[first as usize] { proposal } else { None };
        let early: Vec<Round> = singles(first, Mark::Output).filter(|_| sent.is_some()).copied().collect();
        let alone = singles(first, Mark::Input).next();
        if sent.is_some() && alone.is_none() {
            let answer = |branch: &Round| Some(Round { first: branch.second?, ..*branch });
            return (
                sent,
                Vec::new(),
                first,
                singles(first, Mark::InputOutput).filter_map(answer).collect(),
                early,
            );
        }
        let (mut point, mut certain) = (alone.map_or(first, |input| input.target), Vec::new());
        while let (Point::Play(None, _), [only]) = (&suite.points[point as usize], suite.branches(point)) {
            certain.push(text(only.first));
            point = only.target;
        }
        let observes = matches!(suite.points[point as usize], Point::Play(None, _));
        (sent, certain, point, if observes { suite.branches(point).to_vec() } else { Vec::new() }, early)
    };
    let mut can_pass = vec![false; suite.points.len()];
    for point in suite.reachable(start).into_iter().rev() {
        can_pass[point as usize] =
            point == PASS || suite.branches(point).iter().any(|branch| can_pass[branch.target as usize]);
    }
    let (mut order, mut work) = (IndexSet::new(), vec![start]);
    while let Some(first) = work.pop() {
        if matches!(suite.points[first as usize], Point::Play(..)) && order.insert(first) {
            let (_, _, end, choices, early) = unfold(first);
            let mut next: Vec<u32> = early
                .iter()
                .chain(&choices)
                .map(|branch| branch.target)
                .chain(choices.is_empty().then_some(end))
                .collect();
            next.sort_by_key(|point| can_pass[*point as usize]);
            work.extend(next);
        }
    }
    let destination = |point: u32| match &suite.points[point as usize] {
        Point::Verdict(verdict) => format!("the verdict is {verdict}"),
        Point::Play(..) => format!("go to step {}", order.get_index_of(&point).map_or(0, |index| index + 1)),
    };
    let step = |(index, first): (usize, &u32)| {
        let (sent, mut expected, end, choices, early) = unfold(*first);
        let letters = || ('a'..='z').cycle().zip(&choices);
        expected.extend(letters().map(|(letter, branch)| {
            format!("{} ({letter}) {}", if letter == 'a' { "Either" } else { "or" }, text(branch.first))
        }));
        let mut others = Vec::new();
        if let Some(input) = sent {
            let unlisted = |at: &Possible, listed: &[Round]| -> Result<Vec<String>> {
                let results = at.results()?.into_iter();
                Ok(results
                    .filter(|result| listed.iter().all(|branch| text(branch.first) != *result))
                    .collect())
            };
            let before = unlisted(&possible[first], &early)?;
            others.extend(
                before.iter().filter(|result| *result != NOTHING).map(|result| inconclusive(result, "first")),
            );
            if end == *first {
                let after = unlisted(&possible[first].after(saved.event(input))?, &choices)?;
                others.extend(after.iter().map(|result| inconclusive(result, "instead")));
            }
        }
        let onward = (choices.is_empty() && end != *first && order.get_index(index + 1) != Some(&end))
            .then(|| destination(end));
        let chosen =
            letters().map(|(letter, branch)| format!("after ({letter}), {}", destination(branch.target)));
        let early = early.iter().map(|branch| {
            format!("if \"{}\" comes first, {}", text(branch.first), destination(branch.target))
        });
        Ok(Step {
            action: sent.map_or(WAIT.to_owned(), text),
            expected,
            then: onward.into_iter().chain(chosen).chain(early).chain(others).collect(),
        })
    };
    order.iter().enumerate().map(step).collect()
}

/// The steps of a path. Each names all else that the model allows after the steps so far, on any of its paths.
fn along(model: &dyn Model, legs: &[Leg]) -> Result<Vec<Step>> {
    let (mut possible, mut steps) = (Possible::initial(model)?, Vec::<Step>::new());
    for leg in legs {
        let event = match &leg.via {
            Via::Unseen => continue,
            Via::Silence => Event::Delta,
            Via::Output(output) => Event::output(output.clone()),
            Via::Input(input) => {
                let early = possible.results()?.into_iter().filter(|result| result != NOTHING);
                let mut then: Vec<String> = early.map(|result| inconclusive(&result, "first")).collect();
                then.extend(possible.may_refuse(input)?.then(|| UNSPECIFIED.to_owned()));
                steps.push(Step { action: sentence(model.alphabet(), input), expected: Vec::new(), then });
                possible = possible.after(&Event::Input(input.clone()))?;
                continue;
            }
        };
        steps.extend(steps.is_empty().then(|| Step { action: WAIT.to_owned(), ..Step::default() }));
        let step = steps.last_mut().expect("there is a step");
        let expected =
            event.action().map_or(NOTHING.to_owned(), |(_, output)| sentence(model.alphabet(), output));
        let alike = possible.alike(&event)?;
        let others = possible.results()?.into_iter().filter(|result| *result != expected);
        let lines = others.map(|result| match Some(&result) == alike.as_ref() {
            true => format!("\"{result}\" will do as well, with any value for _"),
            false => inconclusive(&result, "instead"),
        });
        let may_cross = model.alphabet().channels().len() > 1 && !step.expected.is_empty();
        for line in lines.chain(may_cross.then(|| ANY_ORDER.to_owned())) {
            step.then.extend((!step.then.contains(&line)).then_some(line));
        }
        step.expected.push(expected);
        possible = possible.after(&event)?;
    }
    let may_go_on = possible.results()?.iter().any(|result| result != NOTHING);
    let pass = if may_go_on { "the verdict is pass, whatever follows" } else { "the verdict is pass" };
    steps.last_mut().into_iter().for_each(|last| last.then.insert(0, pass.to_owned()));
    Ok(steps)
}

/// One path to Pass, with values for the inputs and for the parameters that are not set.
fn instantiated(file: &SymbolicFile, index: usize, context: &Context) -> Result<Sheet> {
    let (name, (program, _)) =
        (file.tests[index].0.clone(), file.programs(index, Path::new("the test"), context)?);
    let mut chooser = Chooser::new(context.seed.unwrap_or(0), 16, 3);
    let Some((settings, legs)) =
        symbolic::plan_parameters(&program, &context.set, Aim::States(None), &mut chooser)?
    else {
        let problem = Problem::usage(format!("no path was found on which {name} passes"));
        let hints = (!context.set.is_empty()).then_some("try other values for --set").into_iter();
        return Err(hints.chain(program.solver.hint()).fold(problem, Problem::help));
    };
    let steps = along(&Machine::new(program, &settings)?, &legs)?;
    let precondition = |(name, value): &(String, String)| match value.as_str() {
        "true" | "false" => {
            Some(format!("{}: {}", name.replace('_', " "), if value == "true" { "yes" } else { "no" }))
        }
        _ => (*value != format!("\"<{name}>\"")).then(|| format!("{name} = {value}")),
    };
    Ok(Sheet { name, preconditions: settings.iter().filter_map(precondition).collect(), steps })
}

fn markdown(text: &str) -> String {
    text.chars()
        .flat_map(|c| {
            ["\\`*_[]<>|&~#".contains(c).then_some('\\'), Some(if c.is_control() { ' ' } else { c })]
        })
        .flatten()
        .collect()
}

pub fn write_markdown(sheets: &[Sheet], out: &mut dyn Write) -> io::Result<()> {
    let cell = |lines: &[String]| lines.iter().map(|line| markdown(line)).collect::<Vec<_>>().join("<br>");
    for (sheet, number) in sheets.iter().zip(1..) {
        writeln!(out, "## Test {number}: {}\n", markdown(&sheet.name))?;
        if !sheet.preconditions.is_empty() {
            writeln!(
                out,
                "Preconditions:\n\n{}",
                sheet.preconditions.iter().map(|each| format!("- {}\n", markdown(each))).collect::<String>()
            )?;
        }
        writeln!(out, "| Step | Action | Expected result | Then |\n|---|---|---|---|")?;
        for (step, number) in sheet.steps.iter().zip(1..) {
            writeln!(
                out,
                "| {number} | {} | {} | {} |",
                markdown(&step.action),
                cell(&step.expected),
                cell(&step.then)
            )?;
        }
        writeln!(out, "\n{RULE}\n")?;
    }
    Ok(())
}

/// A spreadsheet takes a cell for a formula, a number, a date or a truth value unless it begins with a word.
fn as_text(cell: &str) -> String {
    let first = cell.split(|c: char| !c.is_alphabetic()).next().unwrap_or_default().to_lowercase();
    let months = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
    let is_date = months.iter().any(|month| first.starts_with(month))
        && cell.bytes().skip(first.len()).all(|byte| !byte.is_ascii_alphabetic());
    let is_value = first.is_empty()
        || ["true", "false"].contains(&cell.to_lowercase().as_str())
        || is_date && cell.bytes().any(|byte| byte.is_ascii_digit());
    if is_value && !cell.is_empty() { format!("'{cell}") } else { cell.to_owned() }
}

/// With the mark and line endings that Excel needs for UTF-8.
pub fn write_csv(sheets: &[Sheet], out: &mut dyn Write) -> io::Result<()> {
    out.write_all("\u{FEFF}".as_bytes())?;
    let mut writer = csv::WriterBuilder::new()
        .terminator(csv::Terminator::CRLF)
        .quote_style(csv::QuoteStyle::Always)
        .from_writer(out);
    writer.write_record(["Test", "Step", "Action", "Expected result", "Then", "Actual result"])?;
    for sheet in sheets {
        let preconditions =
            Step { action: format!("Preconditions: {}", sheet.preconditions.join("; ")), ..Step::default() };
        for (step, number) in [&preconditions]
            .into_iter()
            .chain(&sheet.steps)
            .zip(0..)
            .skip(usize::from(sheet.preconditions.is_empty()))
        {
            let [name, action, expected, then] =
                [&sheet.name, &step.action, &step.expected.join("\n"), &step.then.join("\n")]
                    .map(|cell| as_text(cell));
            writer.write_record([name, number.to_string(), action, expected, then, String::new()])?;
        }
    }
    writer.flush()
}
