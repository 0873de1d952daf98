//! Writes the flows of a use case as a model.
//!
//! There is a state after each step. A flow leaves from the states after its From Steps, and ends in the state
//! before its To Step, where the alternatives to that step are open again.

use std::sync::LazyLock;

use indexmap::{IndexMap, IndexSet};
use regex::{Captures, Regex};
use sparring_model::diagnostic::{Diagnostic, Error, Place, Result};

use super::flows::{Flow, Kind, Placed, Step, UseCase};
use super::phrases::{changed, code, name, names_in, template, variables};
use super::state::{State, Way};

const START: &str = "Start";
const END: &str = "End";
const RESUME: &str = "resume";

#[derive(Clone, PartialEq)]
enum Role {
    /// With its initial value.
    Variable(String),
    /// With its default.
    Parameter(Option<String>),
    /// It only occurs in responses, which may show any value for it.
    Open,
}

struct Name {
    ty: String,
    role: Role,
    place: Place,
}

/// Lines of the model, each with its row.
type Lines = Vec<Placed>;

struct Writer<'a> {
    case: &'a UseCase,
    kinds: Vec<Kind>,
    /// By flow: the interruption that it belongs to.
    features: Vec<Option<usize>>,
    /// By id in capitals: the flow and the position in it.
    steps: IndexMap<String, (usize, usize)>,
    names: IndexMap<String, Name>,
    /// By direction mark and text.
    actions: IndexMap<(char, &'a str), (String, Place)>,
    /// The names of those actions, each with the last number that was put after it to make another.
    taken: IndexMap<(char, String), usize>,
}

fn error(message: String, place: &Place) -> Diagnostic {
    Diagnostic::error(message).at(place.clone())
}

/// The ids of a From Step or To Step, in capitals.
fn ids(list: &Option<Placed>) -> Vec<(String, &Place)> {
    let words = list.iter().flat_map(|(text, place)| {
        text.split([',', ';', ' ', '/']).map(move |word| (word.trim_end_matches('.').to_uppercase(), place))
    });
    words.filter(|(word, _)| !["", "AND", "OR", "STEP", "STEPS"].contains(&word.as_str())).collect()
}

pub fn translate(case: &UseCase) -> Result<(String, Vec<Place>)> {
    let mut writer = Writer {
        case,
        kinds: Vec::new(),
        features: Vec::new(),
        steps: IndexMap::new(),
        names: IndexMap::new(),
        actions: IndexMap::new(),
        taken: IndexMap::new(),
    };
    for (index, flow) in case.flows.iter().enumerate() {
        let resumes = ids(&flow.to).iter().any(|(id, _)| id == "RESUME");
        writer.kinds.push(flow.kind.unwrap_or(if resumes {
            Kind::Interruption
        } else if index == 0 {
            Kind::Main
        } else {
            Kind::Alternative
        }));
        for (at, step) in flow.steps.iter().enumerate() {
            if let Some((flow, at)) =
                writer.steps.insert(step.id.trim_end_matches('.').to_uppercase(), (index, at))
            {
                let first = format!("the first is in row {}", case.flows[flow].steps[at].place.line);
                return Err(error(format!("the step id `{}` is used twice", step.id), &step.place)
                    .help(first)
                    .into());
            }
        }
    }
    writer.features = writer.find_features();
    writer.declare_names();
    let sections = writer.sections()?;
    let mut lines: Lines = case
        .imports
        .iter()
        .map(|(path, place)| (format!("import {:?}", path.trim_matches('"')), place.clone()))
        .collect();
    let mut declarations: Lines = writer
        .names
        .iter()
        .filter_map(|(name, Name { ty, role, place })| {
            Some((
                match role {
                    Role::Variable(initial) => format!("var {name}: {ty} = {initial}"),
                    Role::Parameter(default) => format!(
                        "param {name}: {ty}{}",
                        default.as_ref().map(|value| format!(" = {value}")).unwrap_or_default()
                    ),
                    Role::Open => return None,
                },
                place.clone(),
            ))
        })
        .collect();
    lines.append(&mut declarations);
    for ((mark, text), (name, place)) in &writer.actions {
        let params: Vec<String> =
            variables(text).iter().map(|each| format!("{each}: {}", writer.names[each].ty)).collect();
        lines.push((
            format!(
                "{} {name}({}) as {:?}",
                if *mark == '?' { "input" } else { "output" },
                params.join(", "),
                template(text)
            ),
            place.clone(),
        ));
    }
    lines.extend(sections);
    Ok((
        lines.iter().map(|(line, _)| format!("{line}\n")).collect(),
        lines.into_iter().map(|(_, place)| place).collect(),
    ))
}

impl<'a> Writer<'a> {
    fn all_steps(&self) -> impl Iterator<Item = &'a Step> + Clone + use<'a> {
        self.case.flows.iter().flat_map(|flow| &flow.steps)
    }

    /// The condition as an expression, and the names that it reads. `None` if it is prose.
    fn guard(&self, step: &Step) -> Option<(String, Vec<String>)> {
        let guard = code(&step.condition, true);
        let names = names_in(&guard)?;
        let is_known =
            |each: &String| self.names.contains_key(each) || variables(&step.condition).contains(each);
        (guard.contains(['<', '>', '=']) || names.iter().all(is_known)).then_some((guard, names))
    }

    /// A name that is not declared gets its type and role from how it is used.
    fn declare_names(&mut self) {
        let stored: IndexSet<String> = self
            .all_steps()
            .flat_map(|step| [variables(&step.action), changed(&step.update)].concat())
            .collect();
        for declared in &self.case.variables {
            let value = [&declared.initial, &declared.default]
                .into_iter()
                .find(|text| !text.is_empty())
                .map(|text| code(text, true));
            let ty = match (declared.ty.to_lowercase().as_str(), value.as_deref()) {
                ("text" | "string", _) => "str".to_owned(),
                ("boolean" | "yes/no", _) | ("", Some("true" | "false")) => "bool".to_owned(),
                ("", Some(text)) if text.starts_with('"') => "str".to_owned(),
                ("" | "integer" | "number", _) => "int".to_owned(),
                _ => declared.ty.replace('…', "..").replace("..=", "..").replace("..", "..="),
            };
            let value = value
                .map(|text| if ty == "str" && !text.starts_with('"') { format!("{text:?}") } else { text });
            let role = if stored.contains(&name(&declared.name)) || !declared.initial.is_empty() {
                Role::Variable(value.unwrap_or_else(|| nothing(&ty)))
            } else {
                Role::Parameter(value)
            };
            self.names.insert(name(&declared.name), Name { ty, role, place: declared.place.clone() });
        }
        let guards = self.all_steps().filter_map(|step| Some(self.guard(step)?.0));
        let codes: IndexSet<String> =
            guards.chain(self.all_steps().map(|step| code(&step.update, false))).collect();
        let mut uses: IndexMap<&str, IndexSet<&str>> = IndexMap::new();
        for code in &codes {
            for word in WORD.find_iter(code) {
                uses.entry(word.as_str()).or_default().insert(code);
            }
        }
        let shown: IndexSet<String> = self.all_steps().flat_map(|step| variables(&step.response)).collect();
        for step in self.all_steps() {
            let read = self.guard(step).map(|(_, names)| names).unwrap_or_default();
            let texts = [&step.action, &step.condition, &step.response, &step.update];
            for each in
                texts.into_iter().flat_map(|text| variables(text)).chain(read).chain(changed(&step.update))
            {
                if self.names.contains_key(&each) {
                    continue;
                }
                let ty = uses.get(each.as_str()).map(|codes| inferred(&each, codes));
                let role = match ty {
                    _ if stored.contains(&each) => Role::Variable(nothing(ty.unwrap_or("str"))),
                    Some(_) => Role::Parameter(None),
                    None if shown.contains(&each) => Role::Open,
                    None => Role::Parameter(Some(format!("\"<{each}>\""))),
                };
                let ty = ty.unwrap_or("str").to_owned();
                self.names.insert(each, Name { ty, role, place: step.place.clone() });
            }
        }
    }

    fn find(&self, id: &str, place: &Place) -> Result<(usize, usize)> {
        self.steps.get(id).copied().ok_or_else(|| {
            let known = self.all_steps().map(|step| step.id.as_str());
            let error = error(format!("unknown step id `{id}`"), place).suggest(id, known.clone());
            Error::from(if error.help.is_empty() {
                error.help(format!("the steps are {}", known.take(20).collect::<Vec<_>>().join(", ")))
            } else {
                error
            })
        })
    }

    /// A flow belongs to the interruption that it is, or to that of the flow which it leaves from.
    fn find_features(&self) -> Vec<Option<usize>> {
        let mut branches = vec![Vec::new(); self.kinds.len()];
        let mut open = Vec::new();
        for (index, flow) in self.case.flows.iter().enumerate() {
            if self.kinds[index] == Kind::Interruption {
                open.push((index, index));
            } else if let Some((trunk, _)) = ids(&flow.from).first().and_then(|(id, _)| self.steps.get(id)) {
                branches[*trunk].push(index);
            }
        }
        let mut features = vec![None; self.kinds.len()];
        while let Some((index, feature)) = open.pop() {
            features[index] = Some(feature);
            open.extend(branches[index].iter().map(|branch| (*branch, feature)));
        }
        features
    }

    /// `depth` bounds the hops from the end of one flow to the start of another.
    fn after(&self, (index, at): (usize, usize), depth: usize) -> Result<String> {
        let flow = &self.case.flows[index];
        let end = if self.features[index].is_some() { RESUME } else { END };
        match &ids(&flow.to)[..] {
            _ if at + 1 < flow.steps.len() => {
                Ok(format!("After_{}", name(&flow.steps[at].id).trim_start_matches("n_")))
            }
            [_, (_, place), ..] => Err(error("a flow has only one To Step".to_owned(), place).into()),
            [(id, _)] if id == "START" => Ok(START.to_owned()),
            [(id, place)] if !["END", "RESUME"].contains(&id.as_str()) => match self.find(id, place)? {
                (other, _) if self.features[other] != self.features[index] => {
                    Err(error(format!("`{id}` is across the border of an interruption"), place)
                        .help("an interruption ends with To Step: RESUME")
                        .into())
                }
                (_, 0) if depth > self.kinds.len() => {
                    Err(error("these flows only start where the others end".to_owned(), place).into())
                }
                (other, 0) => Ok(self.sources(other, depth + 1)?.swap_remove(0)),
                (other, at) => self.after((other, at - 1), depth),
            },
            _ => Ok(end.to_owned()),
        }
    }

    /// The states that a flow leaves from. An interruption leaves from a first state of its own.
    fn sources(&self, index: usize, depth: usize) -> Result<Vec<String>> {
        let (flow, from) = (&self.case.flows[index], ids(&self.case.flows[index].from));
        if self.kinds[index] == Kind::Interruption || from.is_empty() && self.kinds[index] == Kind::Main {
            return Ok(vec![START.to_owned()]);
        } else if from.is_empty() {
            return Err(error("this flow has no From Step".to_owned(), &flow.steps[0].place)
                .help("name the step after which it begins, or START")
                .into());
        }
        let source = |(id, place): &(String, &Place)| match id.as_str() {
            "START" => Ok(START.to_owned()),
            _ => match (self.find(id, place)?, self.features[index]) {
                (step, own) if self.features[step.0] == own && self.after(step, depth)? != RESUME => {
                    self.after(step, depth)
                }
                _ => Err(error(format!("`{id}` is across the border of an interruption"), place).into()),
            },
        };
        Ok(from.iter().map(source).collect::<Result<IndexSet<_>>>()?.into_iter().collect())
    }

    fn feature_name(&self, index: usize) -> String {
        let title = &self.case.flows[index].title;
        let is_filler = |word: &&str| {
            ["interruption", "interrupt", "flow", "once", ""].contains(&word.to_lowercase().as_str())
        };
        let words: Vec<&str> =
            title.split(|c: char| !c.is_alphanumeric()).filter(|word| !is_filler(word)).collect();
        let capital = |word: &&str| {
            word.chars().take(1).flat_map(char::to_uppercase).chain(word.chars().skip(1)).collect::<String>()
        };
        let own: String = words.iter().map(capital).collect();
        if own.starts_with(char::is_alphabetic) {
            own
        } else {
            format!("Interruption_{}", name(&self.case.flows[index].steps[0].id).trim_start_matches("n_"))
        }
    }

    /// The name of the action for a sentence, with these arguments.
    fn action(
        &mut self,
        mark: char,
        text: &'a str,
        place: &Place,
        argument: impl Fn(&Self, &String) -> String,
    ) -> String {
        if !self.actions.contains_key(&(mark, text)) {
            let fresh = self.fresh_name(mark, name(text).to_lowercase());
            self.actions.insert((mark, text), (fresh, place.clone()));
        }
        let args: Vec<String> = variables(text).iter().map(|each| argument(self, each)).collect();
        let args = if args.is_empty() { String::new() } else { format!("({})", args.join(", ")) };
        format!("{}{mark}{args}", self.actions[&(mark, text)].0)
    }

    /// Takes `wanted` as the name of an action, or else the first of `wanted_2`, `wanted_3`, … that is free.
    fn fresh_name(&mut self, mark: char, wanted: String) -> String {
        let wanted = (mark, wanted);
        let mut fresh = wanted.clone();
        while self.taken.contains_key(&fresh) {
            self.taken[&wanted] += 1;
            fresh.1 = format!("{}_{}", wanted.1, self.taken[&wanted]);
        }
        self.taken.insert(fresh.clone(), 1);
        fresh.1
    }

    /// The step without its target, and its guard unless that depends on the values which the user gives.
    fn transition(&mut self, step: &'a Step, is_main: bool) -> (String, Option<String>) {
        let given = variables(&step.action);
        let is_users = self.guard(step).is_some_and(|(_, read)| read.iter().any(|each| given.contains(each)));
        let guard = match self.guard(step) {
            _ if step.condition.is_empty() => None,
            // The condition is about the values that this step's action gives.
            Some((guard, _)) => {
                Some(given.iter().fold(guard, |guard, each| renamed(&guard, each, &format!("new_{each}"))))
            }
            None => {
                let precondition = name(&step.condition).to_lowercase();
                let entry = Name {
                    ty: "bool".to_owned(),
                    role: Role::Parameter(Some(is_main.to_string())),
                    place: step.place.clone(),
                };
                self.names.entry(precondition.clone()).or_insert(entry);
                Some(precondition)
            }
        };
        let updates: Vec<String> = given
            .iter()
            .map(|each| format!("{each} = new_{each}"))
            .chain(Some(code(&step.update, false)).filter(|text| !text.is_empty()))
            .collect();
        let enabled = guard.clone().filter(|_| !is_users);
        let tail = guard
            .map(|guard| format!(" if {guard}"))
            .into_iter()
            .chain((!updates.is_empty()).then(|| format!(" {{ {} }}", updates.join("; "))))
            .collect::<String>();
        let shown = |this: &Self, each: &String| {
            if this.names[each].role == Role::Open { "_".to_owned() } else { each.clone() }
        };
        let input = (!step.action.is_empty())
            .then(|| self.action('?', &step.action, &step.place, |_, each| format!("new_{each}")));
        let output =
            (!step.response.is_empty()).then(|| self.action('!', &step.response, &step.place, shown));
        let text = match (input, output) {
            (Some(input), Some(output)) => format!("{input}{tail} then {output}"),
            (input, output) => input.or(output).unwrap_or_default() + &tail,
        };
        (text, enabled)
    }

    fn sections(&mut self) -> Result<Lines> {
        // By interruption, then by state.
        let mut sections: IndexMap<Option<usize>, IndexMap<String, State>> = IndexMap::new();
        for (index, flow) in self.case.flows.iter().enumerate() {
            let states = sections.entry(self.features[index]).or_default();
            states.entry(START.to_owned()).or_insert(State::new(&flow.steps[0].place));
            let mut sources = self.sources(index, 0)?;
            for (at, step) in flow.steps.iter().enumerate() {
                let target = self.after((index, at), 0)?;
                let (text, enabled) = self.transition(step, self.kinds[index] != Kind::Alternative);
                let branches = at == 0 && self.kinds[index] == Kind::Alternative;
                let way = Way { step, text: format!("{text} -> {target}"), enabled, branches };
                for name in sources.iter().chain([&target]).filter(|name| *name != RESUME) {
                    let ways = &mut states.entry(name.clone()).or_insert(State::new(&step.place)).ways;
                    if sources.contains(name) && ways.last().is_none_or(|last| last.text != way.text) {
                        ways.push(way.clone());
                    }
                }
                sources = vec![target];
            }
        }
        let mut lines = Lines::new();
        for (feature, states) in sections {
            let first = states[0].place.clone();
            lines.extend(
                feature
                    .map(|index| self.heading(index, &self.case.flows[index]))
                    .transpose()?
                    .map(|heading| (heading, first.clone())),
            );
            lines.extend(states.iter().flat_map(|(name, state)| state.lines(name)));
            lines.extend(feature.map(|_| ("}".to_owned(), first)));
        }
        Ok(lines)
    }

    /// From Steps that are in another file name its states after them.
    fn heading(&self, index: usize, flow: &Flow) -> Result<String> {
        let has_main = self.features.contains(&None);
        let mut points = IndexSet::new();
        for (id, place) in ids(&flow.from)
            .into_iter()
            .filter(|(id, _)| !["START", "ANY", "ALL", "ANYWHERE", "*"].contains(&id.as_str()))
        {
            points.insert(match self.find(&id, place) {
                Err(_) if !has_main => format!("After_{}", name(&id).trim_start_matches("n_")),
                step => {
                    let step = step?;
                    self.features[step.0]
                        .map(|outer| format!("{}.", self.feature_name(outer)))
                        .unwrap_or_default()
                        + &self.after(step, 0)?
                }
            });
        }
        let at = if points.is_empty() {
            String::new()
        } else {
            format!(" at {}", points.into_iter().collect::<Vec<_>>().join(", "))
        };
        Ok(format!("interrupt {}{}{at} {{", self.feature_name(index), if flow.once { " once" } else { "" }))
    }
}

/// A string, a name, or a dot with the name of a field or method.
static WORD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*"|\.?\w+"#).expect("the pattern is valid"));

/// `code` with one name replaced, outside strings.
fn renamed(code: &str, old: &str, new: &str) -> String {
    WORD.replace_all(code, |found: &Captures| if &found[0] == old { new } else { &found[0] }.to_owned())
        .into_owned()
}

/// The type that the conditions and updates which use a name imply for it.
fn inferred(name: &str, codes: &IndexSet<&str>) -> &'static str {
    let uses: Vec<String> = codes.iter().map(|code| renamed(code, name, "§")).collect();
    let clauses =
        || uses.iter().flat_map(|code| code.split(['&', '|', ';'])).filter(|clause| clause.contains('§'));
    match () {
        _ if clauses().any(|clause| clause.contains('"') || clause.contains("§.")) => "str",
        _ if clauses().any(|clause| {
            clause.trim_matches(['!', ' ', '(', ')']) == "§"
                || clause.contains("true")
                || clause.contains("false")
        }) =>
        {
            "bool"
        }
        _ => "int",
    }
}

/// The value of a variable before anything is stored in it.
fn nothing(ty: &str) -> String {
    match ty {
        "str" => "\"\"",
        "bool" => "false",
        _ if ty.starts_with("list") => "[]",
        _ if ty.contains('<') => "{}",
        _ => ty.split_once("..").map_or("0", |(low, _)| low),
    }
    .to_owned()
}
