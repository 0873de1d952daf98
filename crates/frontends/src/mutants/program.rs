//! Mutants of a `.spar` model, as edits of its text, so that people can read them. Edits that do not compile are dropped.

use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use indexmap::{IndexMap, IndexSet};
use rand::seq::SliceRandom;
use regex::Regex;
use sparring_model::action::Direction;
use sparring_model::chooser::Random;
use sparring_model::diagnostic::{Result, clip};

use super::values::other_values;
use super::{Form, Kind, Mutant, Sample};
use crate::lang::ir::{Argument, Binary, Expr, Op, Procedure, Rule, Stage, Statement, Trigger};
use crate::lang::{Options, Program, compile_alone};

/// Strings and comments, in which brackets do not count, and then braces.
static BRACES: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#""(?:\\.|[^"\\])*"|//[^\n]*|[{}]"#).expect("it is valid"));

/// The places do not overlap.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Edit {
    replacements: Vec<(Range<usize>, String)>,
    description: String,
}

/// A model with all its imports in one text.
pub struct Source {
    text: String,
    program: Program,
    options: Options,
}

macro_rules! range {
    ($spanned:expr) => {
        $spanned.span.start as usize..$spanned.span.end as usize
    };
}

fn replaced(text: &str, from: usize, replacements: &[(Range<usize>, String)]) -> String {
    let (mut text, mut sorted) = (text.to_owned(), replacements.to_vec());
    sorted.sort_by_key(|(range, _)| std::cmp::Reverse(range.start));
    sorted.iter().for_each(|(range, new)| text.replace_range(range.start - from..range.end - from, new));
    text
}

/// The places of the statements in `body` whose loss is a fault, each with whether it calls a procedure.
fn updates(body: &[Statement]) -> Vec<(Range<usize>, bool)> {
    let mut places = Vec::new();
    Statement::walk(body, &mut |statement| match statement {
        Statement::Change { span, .. } | Statement::ChangeLocal { span, .. } => {
            places.push((span.start as usize..span.end as usize, false));
        }
        Statement::Do(call) => places.push((range!(call), true)),
        _ => {}
    });
    places.retain(|(place, _)| !place.is_empty());
    places
}

/// The expressions of the statements in `body` that `is_condition` accepts.
fn conditions(body: &[Statement], is_condition: impl Fn(&Statement) -> bool) -> Vec<&Expr> {
    let mut found = Vec::new();
    Statement::walk(body, &mut |statement| {
        found.extend(statement.exprs().filter(|_| is_condition(statement)))
    });
    found
}

impl Source {
    pub fn of(original: &Program) -> Result<Source> {
        let (text, settings) = (original.text(), original.settings.clone());
        let options = Options { solver: original.solver.clone(), settings, ..Options::default() };
        let program = compile_alone(Path::new("mutant"), text.clone(), &options)?.into_written();
        Ok(Source { program, text, options })
    }

    pub fn draw(&self, kind: Kind, most: usize, random: &mut Random) -> Sample {
        let mut edits = self.edits(kind, random);
        if edits.len() > most {
            edits.shuffle(random);
        }
        let mut mutants = edits.into_iter().filter_map(|edit| {
            let program = compile_alone(
                Path::new("mutant"),
                replaced(&self.text, 0, &edit.replacements),
                &self.options,
            )
            .ok()?;
            Some(Mutant { kind, description: edit.description, form: Form::Program(Arc::new(program)) })
        });
        Sample {
            mutants: mutants.by_ref().take(most).collect(),
            is_all: kind != Kind::ExtraState && mutants.next().is_none(),
        }
    }

    fn edits(&self, kind: Kind, random: &mut Random) -> Vec<Edit> {
        let each = |edits: fn(&Self, &Rule) -> Vec<Edit>| {
            Vec::from_iter(self.rules().flat_map(|rule| edits(self, rule)))
        };
        let inside = |edits: fn(&Self, &Procedure) -> Vec<Edit>| {
            Vec::from_iter(self.program.procedures.iter().flat_map(|procedure| edits(self, procedure)))
        };
        let edits: Vec<Edit> = match kind {
            Kind::WrongOutput => [each(Self::wrong_outputs), inside(Self::wrong_results)].concat(),
            Kind::WrongTarget => each(Self::wrong_targets),
            Kind::MissingOutput => each(Self::missing_outputs),
            Kind::LostUpdate => [each(Self::lost_updates), inside(Self::lost_in_procedure)].concat(),
            Kind::ShiftedBoundary => self.shifted_boundaries(),
            Kind::ExtraState => self.rules().flat_map(|rule| self.extra_states(rule, random)).collect(),
            Kind::Double => Vec::new(),
        };
        // Weaving repeats transitions.
        let mut seen = IndexSet::new();
        edits.into_iter().filter(|edit| seen.insert(edit.replacements.clone())).collect()
    }

    /// Those that stand in the text, and that a test without crashes can take.
    fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.program.main.rules.iter().filter(|rule| !range!(rule.written).is_empty() && !rule.is_crash())
    }

    fn quote(&self, range: Range<usize>) -> String {
        clip(&self.text[range].split_whitespace().collect::<Vec<_>>().join(" "), 60)
    }

    fn edit(
        &self,
        rule: &Rule,
        range: Range<usize>,
        new: impl Into<String>,
        what: impl std::fmt::Display,
    ) -> Edit {
        let state = &self.program.main.states[rule.source as usize].name;
        let description = format!("in {state}, at `{}`, {what}", self.quote(range!(rule.stages[0])));
        Edit { replacements: vec![(range, new.into())], description }
    }

    /// Where a stage ends, with its update.
    fn end(&self, stage: &Stage) -> usize {
        let (end, mut depth) = (stage.span.end as usize, 0);
        if !self.text[end..].trim_start().starts_with('{') {
            return end;
        }
        let closes = |found: &regex::Match| {
            depth += i32::from(found.as_str() == "{") - i32::from(found.as_str() == "}");
            depth == 0
        };
        BRACES.find_iter(&self.text[end..]).find(closes).map_or(end, |found| end + found.end())
    }

    /// Where the name of the rule's target stands, if it has one.
    fn target(&self, rule: &Rule) -> Option<Range<usize>> {
        rule.written.target.map(|name| name.start as usize..name.end as usize)
    }

    fn redirect(&self, rule: &Rule, name: &str, what: String) -> Edit {
        let end = range!(rule.written).end;
        match self.target(rule) {
            Some(old) => self.edit(rule, old, name, what),
            None => self.edit(rule, end..end, format!(" -> {name}"), what),
        }
    }

    fn wrong_targets(&self, rule: &Rule) -> Vec<Edit> {
        let states = &self.program.main.states;
        let own = self.target(rule).map_or(&states[rule.source as usize].name[..], |range| &self.text[range]);
        let others = states.iter().filter(|state| state.name != own && !state.name.contains('.'));
        others
            .map(|state| self.redirect(rule, &state.name, format!("the target is {}, not {own}", state.name)))
            .collect()
    }

    fn wrong_outputs(&self, rule: &Rule) -> Vec<Edit> {
        let (alphabet, mut edits) = (self.program.alphabet(), Vec::new());
        for stage in &rule.stages {
            let Trigger::Action(Direction::Output, id) = stage.trigger else { continue };
            let (own, start) = (alphabet.signature(id), stage.span.start as usize);
            let alike = alphabet
                .directed(Direction::Output)
                .filter(|(other, each)| *other != id && each.types().eq(own.types()));
            if self.text[start..].starts_with(&own.name) {
                edits.extend(alike.map(|(_, other)| {
                    self.edit(
                        rule,
                        start..start + own.name.len(),
                        &other.name,
                        format_args!("{}! becomes {}!", own.name, other.name),
                    )
                }));
            }
            for (arg, ty) in stage.args.iter().zip(own.types()) {
                let Argument::Equal(expr) = arg else { continue };
                let old = &self.text[range!(expr)];
                edits.extend(other_values(old, ty).into_iter().map(|new| {
                    self.edit(
                        rule,
                        range!(expr),
                        &new,
                        format_args!("{}! gives `{new}` for `{old}`", own.name),
                    )
                }));
            }
        }
        edits
    }

    /// The update of a `then` goes with it.
    fn missing_outputs(&self, rule: &Rule) -> Vec<Edit> {
        let edit = |(at, stage): (usize, &Stage)| {
            let Trigger::Action(Direction::Output, id) = stage.trigger else { return None };
            let (what, start) = (
                format!("{}! is missing", self.program.alphabet().signature(id).name),
                stage.span.start as usize,
            );
            Some(match (at, rule.written.guard) {
                (0, Some(guard)) => self.edit(rule, start..guard.start as usize, "tau if ", what),
                (0, None) => self.edit(rule, range!(stage), "tau", what),
                _ if self.text[..start].trim_end().ends_with('{') => {
                    self.edit(rule, start..self.end(stage), "", what)
                }
                _ => self.edit(rule, self.text[..start].rfind("then")?..self.end(stage), "", what),
            })
        };
        rule.stages.iter().enumerate().filter_map(edit).collect()
    }

    fn lost_updates(&self, rule: &Rule) -> Vec<Edit> {
        let places = rule.stages.iter().flat_map(|stage| updates(&stage.body));
        let edit = |(place, is_call): (Range<usize>, bool)| {
            let new = if is_call { self.disabled(place.clone()) } else { String::new() };
            self.edit(rule, place.clone(), new, format_args!("`{}` is lost", self.quote(place)))
        };
        places.map(edit).collect()
    }

    fn lost_in_procedure(&self, procedure: &Procedure) -> Vec<Edit> {
        let edit = |(place, _): (Range<usize>, bool)| Edit {
            description: format!("in {}, `{}` is lost", procedure.name, self.quote(place.clone())),
            replacements: vec![(place.clone(), self.disabled(place))],
        };
        updates(&procedure.body).into_iter().map(edit).collect()
    }

    /// A statement that does nothing, yet still uses the names of the one at `place`.
    fn disabled(&self, place: Range<usize>) -> String {
        format!("if false {{ {} }}", &self.text[place])
    }

    fn wrong_results(&self, procedure: &Procedure) -> Vec<Edit> {
        let values = conditions(&procedure.body, |own| matches!(own, Statement::Return(_)));
        let edits = values.into_iter().flat_map(|value| {
            let old = &self.text[range!(value)];
            procedure.result.iter().flat_map(|ty| other_values(old, ty)).map(move |new| Edit {
                description: format!("{} gives `{new}` for `{old}`", procedure.name),
                replacements: vec![(range!(value), new)],
            })
        });
        edits.collect()
    }

    /// A program has one `if` where the model has a guard and its opposite, so a state's comparisons of the same two things move together.
    fn shifted_boundaries(&self) -> Vec<Edit> {
        let mut groups: IndexMap<(&str, String, String), IndexSet<Range<usize>>> = IndexMap::new();
        let in_rules = self
            .rules()
            .flat_map(|rule| rule.stages.iter().map(move |stage| (rule, stage)))
            .flat_map(|(rule, stage)| {
                // A name without text holds the condition of a `then if`.
                let is_condition = |own: &Statement| match own {
                    Statement::Let(slot, ..) => rule.locals[*slot].0.is_empty(),
                    _ => matches!(own, Statement::If(..)),
                };
                let state = self.program.main.states[rule.source as usize].name.as_str();
                stage
                    .guard
                    .iter()
                    .chain(&stage.when)
                    .chain(conditions(&stage.body, is_condition))
                    .map(move |own| (state, own))
            });
        let in_procedures = self.program.procedures.iter().flat_map(|procedure| {
            conditions(&procedure.body, |_| true).into_iter().map(|own| (procedure.name.as_str(), own))
        });
        for (owner, condition) in in_rules.chain(in_procedures) {
            condition.walk(&mut |expr: &Expr| {
                let is_ordering = matches!(
                    expr.op,
                    Op::Between | Op::Binary(Binary::Lt | Binary::Le | Binary::Gt | Binary::Ge)
                );
                for bound in expr.args.iter().skip(1).filter(|bound| is_ordering && !range!(bound).is_empty())
                {
                    let key = (owner, self.quote(range!(expr.args[0])), self.quote(range!(bound)));
                    groups.entry(key).or_default().insert(range!(bound));
                }
            });
        }
        let edits = groups.iter().flat_map(|((owner, left, right), places)| {
            ['+', '-'].map(|sign| Edit {
                replacements: places
                    .iter()
                    .map(|place| (place.clone(), format!("({} {sign} 1)", &self.text[place.clone()])))
                    .collect(),
                description: format!("in {owner}, `{left}` is compared with `{right} {sign} 1`"),
            })
        });
        edits.collect()
    }

    /// Two for each transition of the copy.
    fn extra_states(&self, rule: &Rule, random: &mut Random) -> Vec<Edit> {
        let states = &self.program.main.states;
        let name =
            self.target(rule).map_or(&states[rule.source as usize].name[..], |range| &self.text[range]);
        let mut copied: Vec<&Rule> =
            self.rules().filter(|each| states[each.source as usize].name == name).collect();
        copied.dedup_by_key(|each| each.written.span);
        let (copy, mut edits) = (format!("{name}_copy"), Vec::new());
        for (at, faulty) in copied.iter().enumerate() {
            let mut faults =
                [self.wrong_outputs(faulty), self.wrong_targets(faulty), self.lost_updates(faulty)].concat();
            faults.shuffle(random);
            for fault in faults.iter().take(2) {
                let lines = copied.iter().enumerate().map(|(own, each)| {
                    let (extent, changes) =
                        (range!(each.written), if own == at { &fault.replacements[..] } else { &[] });
                    let text = replaced(&self.text[extent.clone()], extent.start, changes);
                    let guards = each
                        .written
                        .groups
                        .iter()
                        .map(|own| &self.text[own.start as usize..own.end as usize]);
                    format!(
                        "  {}\n",
                        guards.rfold(text, |inner, guard| format!("when {guard} {{ {inner} }}"))
                    )
                });
                let mut edit = self.redirect(
                    rule,
                    &copy,
                    format!(
                        "the target is a copy of {name}; {}",
                        fault.description.replacen("in ", "in the copy of ", 1)
                    ),
                );
                let end = self.text.len();
                edit.replacements
                    .push((end..end, format!("\nstate {copy} {{\n{}}}\n", lines.collect::<String>())));
                edits.push(edit);
            }
        }
        edits
    }
}
