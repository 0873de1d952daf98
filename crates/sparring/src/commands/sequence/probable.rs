//! P-probably checking sequences and suites, for a fault domain.

use serde_json::json;
use sparring_engine::fsm::measure::{Comparison, Started};
use sparring_engine::fsm::probable::{self, Problem as Task};
use sparring_engine::fsm::{Fsm, Word};
use sparring_frontends::load::ModelFile;
use sparring_frontends::mutants::Kind;
use sparring_model::diagnostic::{clip, count};

use super::{Measure, Options, in_file, index, machine, save, state};
use crate::cli::Common;
use crate::commands::domain;
use crate::outcome::{Problem, Result, Status};
use crate::report::{self, labelled};
use crate::words;

/// The most rows of a table for people.
const SHOWN: usize = 20;

struct Fault {
    name: String,
    machine: Started,
    is_separable: bool,
    /// Whether it is among those that a word must make sure of.
    counts: bool,
}

/// Separation and detection.
type Values = [f64; 2];

fn started(fsm: Fsm, name: &str, start: Option<&str>) -> Result<Started> {
    in_file(
        name,
        fsm.require_complete()
            .and_then(|()| fsm.require_observable())
            .and_then(|()| fsm.require_distributions()),
    )?;
    let text = match start {
        None => return Ok(Started::anywhere(fsm)),
        Some("initial") if !fsm.names.iter().any(|state| state == "initial") => {
            return Ok(Started::after_reset(fsm));
        }
        Some(text) => text,
    };
    let (mut start, parts) = (vec![0.0; fsm.names.len()], text.split(',').count());
    for part in text.split(',') {
        let (own, chance) = part
            .rsplit_once('=')
            .map_or((part, Ok(1.0 / parts as f64)), |(own, chance)| (own, super::probability(chance.trim())));
        let own =
            state(&fsm, own).map_err(|problem| problem.help(format!("this is about the start of {name}")))?;
        start[own as usize] += chance.map_err(|cause| Problem::usage(format!("`{part}`: {cause}")))?;
    }
    match start.iter().sum::<f64>() {
        sum if (sum - 1.0).abs() > 1e-6 => {
            Err(Problem::usage(format!("the probabilities of `{text}` sum to {}, not 1", round(sum))))
        }
        _ => Ok(Started { fsm, start }),
    }
}

/// Without the noise of floating point.
fn round(value: f64) -> f64 {
    (value * 1e12).round() / 1e12
}

fn faults(
    options: &Options,
    common: &Common,
    file: &ModelFile,
    specification: &Started,
) -> Result<Vec<Fault>> {
    let domain = match options.mutants {
        Some(most) => domain::drawn(
            file,
            &[Kind::WrongOutput, Kind::WrongTarget],
            most,
            &Common { seed: common.seed.or(Some(0)), ..common.clone() },
        )?,
        None => domain::given(&options.faults, common)?,
    };
    let start = options.tests.as_ref().map(|_| "initial").or(options.fault_start.as_deref());
    let mut faults = Vec::new();
    for (name, model) in domain.names.into_iter().zip(domain.models) {
        let machine = match machine(&*model, &name, common)
            .and_then(|fsm| started(fsm.aligned_with(&specification.fsm), &name, start))
        {
            // The mutant of a model with data may leave an input without an answer.
            Err(_) if options.mutants.is_some() && start.is_none_or(|start| start == "initial") => continue,
            machine => machine?,
        };
        let comparison = Comparison::new(specification, &machine);
        let is_separable = in_file(&name, comparison.separating_word(&comparison.start()))?.is_some();
        faults.push(Fault { name, machine, is_separable, counts: is_separable });
    }
    Ok(faults)
}

/// The values of each prefix of a word.
fn curve(specification: &Started, fault: &Started, word: &[u32]) -> Result<Vec<Values>> {
    let [separation, detection] = [probable::Measure::Separation, probable::Measure::Detection]
        .map(|measure| measure.compare(specification, fault).curve(word));
    Ok(separation?.into_iter().zip(detection?).map(|(a, b)| [round(a), round(b)]).collect())
}

fn combine(values: impl Iterator<Item = Values>, pick: fn(f64, f64) -> f64) -> Option<Values> {
    values.reduce(|a, b| [pick(a[0], b[0]), pick(a[1], b[1])])
}

pub fn run(options: &Options, common: &Common, file: &ModelFile, fsm: Fsm) -> Result<Status> {
    let start = options.tests.as_ref().map(|_| "initial").or(options.start.as_deref());
    let specification = started(fsm, &options.specification.display().to_string(), start)?;
    let fsm = &specification.fsm;
    let input = |name: &str| index(&fsm.inputs, "input", name);
    let given: Option<Vec<Word>> = match (&options.word, &options.tests) {
        (Some(word), _) => Some(vec![
            words::parse(word, &input).map_err(|cause| Problem::usage(format!("--word: {cause}")))?,
        ]),
        (_, Some(path)) => Some(words::read(path, input)?.collect::<Result<_, _>>()?),
        _ => None,
    };
    let mut faults = faults(options, common, file, &specification)?;
    let measure = if options.measure == Measure::Separation {
        probable::Measure::Separation
    } else {
        probable::Measure::Detection
    };
    let task = Task {
        specification: &specification,
        faults: &[],
        measure,
        certainty: options.certainty.unwrap_or(1.0),
    };
    let only_measures = given.is_some() && options.certainty.is_none();
    let none_is_separable = faults.iter().all(|fault| !fault.is_separable);
    for fault in faults.iter_mut().filter(|fault| !fault.is_separable) {
        let alone = Task { faults: std::slice::from_ref(&fault.machine), ..task };
        fault.counts = match only_measures {
            true => options.by_chance || none_is_separable,
            false => options.by_chance && alone.extend(Word::new())?.is_some(),
        };
    }
    let counted: Vec<Started> =
        faults.iter().filter(|fault| fault.counts).map(|fault| fault.machine.clone()).collect();
    let task = Task { faults: &counted, ..task };
    let found = match &given {
        Some(_) if only_measures => given.clone(),
        Some(tests) if options.tests.is_some() => task.shorten_suite(tests)?,
        Some(words) => task.shorten(&words[0])?.map(|word| vec![word]),
        None if options.projection => task.derive_by_projection()?.map(|word| vec![word]),
        None => task.derive()?.map(|word| vec![word]),
    };
    found.iter().try_for_each(|tests| save(options.out.as_deref(), fsm, tests))?;

    // Where no word is enough, the given one is measured, to show what it lacks.
    let measured = found.as_ref().or(given.as_ref()).cloned().unwrap_or_default();
    let (mut values, mut least) = (Vec::new(), Vec::<Values>::new());
    for fault in &faults {
        let curves = measured
            .iter()
            .map(|test| curve(&specification, &fault.machine, test))
            .collect::<Result<Vec<_>>>()?;
        values.push(combine(curves.iter().map(|curve| curve[curve.len() - 1]), f64::max).unwrap_or_default());
        if let ([curve], true) = (&curves[..], fault.counts && options.tests.is_none()) {
            least.resize(curve.len(), [1.0; 2]);
            least
                .iter_mut()
                .zip(curve)
                .for_each(|(least, own)| *least = [least[0].min(own[0]), least[1].min(own[1])]);
        }
    }
    let overall = combine(
        faults.iter().zip(&values).filter(|(fault, _)| fault.counts).map(|(_, values)| *values),
        f64::min,
    );
    let rises: Vec<(usize, Values)> = (1..least.len())
        .filter(|length| least[*length] != least[length - 1])
        .map(|length| (length, least[length]))
        .collect();
    let result = Findings { fsm, faults: &faults, values, overall, rises, given, found };
    if common.json {
        result.print_json(options)
    } else {
        result.print(options)
    }
    Ok(if result.found.is_some() { Status::Done } else { Status::Inconclusive })
}

struct Findings<'a> {
    fsm: &'a Fsm,
    faults: &'a [Fault],
    /// By fault.
    values: Vec<Values>,
    overall: Option<Values>,
    /// The lengths at which the least values rise.
    rises: Vec<(usize, Values)>,
    given: Option<Vec<Word>>,
    found: Option<Vec<Word>>,
}

impl Findings<'_> {
    fn print_json(&self, options: &Options) {
        let tests = self
            .found
            .as_ref()
            .map(|tests| tests.iter().map(|test| self.fsm.spell(test)).collect::<Vec<_>>());
        let each = self.faults.iter().zip(&self.values).map(|(fault, [separation, detection])| {
            json!({ "name": fault.name, "separable": fault.is_separable, "counted": fault.counts, "separation": separation, "detection": detection })
        });
        let curve = self.rises.iter().map(|(length, [separation, detection])| json!({ "length": length, "separation": separation, "detection": detection }));
        let mut result = json!({
            "sequence": tests.as_ref().filter(|_| options.tests.is_none()).map(|tests| &tests[0]),
            "separation": self.overall.map(|values| values[0]),
            "detection": self.overall.map(|values| values[1]),
            "inseparable": self.faults.iter().filter(|fault| !fault.is_separable).map(|fault| &fault.name).collect::<Vec<_>>(),
            "faults": each.collect::<Vec<_>>(),
            "curve": curve.collect::<Vec<_>>(),
        });
        options.tests.iter().for_each(|_| result["tests"] = json!(tests));
        report::json(&result);
    }

    fn print(&self, options: &Options) {
        let size = |tests: &[Word]| {
            let inputs = count(tests.iter().map(Vec::len).sum::<usize>(), "input");
            if options.tests.is_some() {
                format!("{} with {inputs}", count(tests.len(), "test"))
            } else {
                inputs
            }
        };
        let certainty = options.certainty.unwrap_or(1.0);
        match (&self.found, &self.given) {
            (None, None) => {
                return report::say(format_args!(
                    "found no word that reaches a certainty of {certainty} for every fault"
                ));
            }
            (None, Some(_)) => report::say(format_args!(
                "no part of the given inputs reaches a certainty of {certainty} for every fault"
            )),
            (Some(tests), given) => {
                let before = given
                    .as_ref()
                    .filter(|_| options.certainty.is_some())
                    .map(|given| format!(", in place of {}", size(given)));
                report::say(labelled("length", &(size(tests) + &before.unwrap_or_default())));
                tests
                    .iter()
                    .filter(|test| options.out.is_none() && !test.is_empty())
                    .for_each(|test| report::say(labelled("word", &self.fsm.spell(test).join(" "))));
            }
        }
        let shown =
            |value: f64| if value == 1.0 { "1".to_owned() } else { format!("{:.4}", value.min(0.9999)) };
        let table = |first: &str, rows: Vec<(String, Values)>| {
            let heading = [first, "separation", "detection"].map(str::to_owned).to_vec();
            let rows = rows.into_iter().map(|(name, [a, b])| vec![name, shown(a), shown(b)]);
            report::say(format_args!(
                "\n{}",
                report::columns(&[heading].into_iter().chain(rows).collect::<Vec<_>>()).trim_end()
            ));
        };
        match self.overall {
            Some([a, b]) => {
                report::say(labelled("least", &format!("separation {}, detection {}", shown(a), shown(b))))
            }
            None if options.by_chance => report::say(labelled(
                "note",
                "no word separates any of the faults for certain, and none was found that brings one to --certainty",
            )),
            None => report::say(labelled(
                "note",
                "no word separates any of the faults for certain; --by-chance counts those that a word can bring to --certainty",
            )),
        }
        let mut rows: Vec<(&Fault, Values)> = self.faults.iter().zip(self.values.iter().copied()).collect();
        rows.sort_by(|a, b| b.0.counts.cmp(&a.0.counts).then(a.1[0].total_cmp(&b.1[0])));
        let name =
            |fault: &Fault| clip(&fault.name, 80) + if fault.is_separable { "" } else { " (inseparable)" };
        table("fault", rows.iter().take(SHOWN).map(|(fault, values)| (name(fault), *values)).collect());
        if rows.len() > SHOWN {
            let inseparable = self.faults.iter().filter(|fault| !fault.is_separable).count();
            report::say(format_args!(
                "  and {} more, which --json lists; {inseparable} in all are inseparable",
                rows.len() - SHOWN
            ));
        }
        if self.rises.len() > 1 {
            let spread = self.rises.rchunks(self.rises.len().div_ceil(SHOWN)).rev().filter_map(<[_]>::last);
            table("length", spread.map(|(length, values)| (length.to_string(), *values)).collect());
        }
    }
}
