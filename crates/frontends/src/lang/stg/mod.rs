//! Symbolic test cases, as STG makes them (Clarke, Jéron, Rusu and Zinovieva 2002).
//!
//! The product of model and purpose loses its internal steps, becomes deterministic, and is pruned to what can
//! still reach Accept. No value is ever listed, so parameters and variables stay open.

mod determinise;
mod product;

use sparring_model::action::{Alphabet, Direction};
use sparring_model::diagnostic::{Error, Result};

use super::ir::{Program, Trigger};
use super::print::{Printer, fresh_name, used_names};
use super::rewrite::{all, truth};
use determinise::{Automaton, Goal};

pub const PASS: &str = "Pass";
pub const INCONCLUSIVE: &str = "Inconclusive";

/// All of it is `.spar` text. An output or a silence that no transition takes leads to Fail.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SymbolicTest {
    pub variables: Vec<String>,
    /// The first is the initial one.
    pub locations: Vec<Location>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    pub name: String,
    pub transitions: Vec<Transition>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Transition {
    /// Such as `withdraw?(amount)` or `quiet`.
    pub action: String,
    pub guard: Option<String>,
    pub update: Option<String>,
    /// A location, [`PASS`] or [`INCONCLUSIVE`].
    pub to: String,
}

impl Transition {
    pub fn label(&self) -> String {
        let guard = self.guard.iter().map(|guard| format!(" if {guard}"));
        [self.action.clone()]
            .into_iter()
            .chain(guard)
            .chain(self.update.iter().map(|update| format!(" {{ {update} }}")))
            .collect()
    }
}

impl SymbolicTest {
    /// The test case as a model, with the declarations of `program`. Its last two states are Pass and
    /// Inconclusive, which allow everything.
    pub fn text(&self, program: &Program) -> String {
        let states = self.locations.iter().map(|location| {
            let lines: String = location
                .transitions
                .iter()
                .map(|each| format!("    {} -> {}\n", each.label(), each.to))
                .collect();
            format!("state {} {{\n{lines}}}", location.name)
        });
        let verdicts = [PASS, INCONCLUSIVE]
            .map(|name| format!("state {name} {{{} quiet }}", anything(&program.alphabet)));
        program
            .declared()
            .into_iter()
            .chain(self.variables.iter().cloned())
            .chain(states)
            .chain(verdicts)
            .collect::<Vec<_>>()
            .join("\n")
    }
}

fn anything(alphabet: &Alphabet) -> String {
    alphabet
        .signatures()
        .map(|(_, each)| {
            format!(" {}{}({})", each.name, each.direction.mark(), vec!["_"; each.params.len()].join(", "))
        })
        .collect()
}

/// `program` must not have the purpose woven in. `None` if no path of the model can make it accept.
pub fn generate(program: &Program, purpose: &str) -> Result<Option<SymbolicTest>> {
    let product = product::build(program, program.purpose(purpose)?)?;
    let automaton = determinise::build(program, &product)
        .map_err(|error: Error| error.help("`sparring test --purpose` works all the same"))?;
    let useful = automaton.can_pass();
    if !useful[0] {
        return Ok(None);
    }
    let is_input = |trigger: &Trigger| matches!(trigger, Trigger::Action(Direction::Input, _));
    let target = |goal: Goal| {
        if let Goal::Location(index) = goal { Some(index).filter(|index| useful[*index]) } else { None }
    };
    let mut kept = indexmap::IndexSet::from([0]);
    let mut next = 0;
    while let Some(&index) = kept.get_index(next) {
        kept.extend(automaton.locations[index].1.iter().filter_map(|edge| target(edge.goal)));
        next += 1;
    }
    let mut taken = [PASS, INCONCLUSIVE, "Fail"].map(str::to_owned).into_iter().collect();
    let mut unique = |wanted: &str| {
        let name = fresh_name(&taken, wanted);
        taken.insert(name.clone());
        name
    };
    let names: Vec<String> = kept.iter().map(|index| unique(&automaton.locations[*index].0)).collect();
    let used = used_names(program);
    let transition = |edge: &determinise::Edge| {
        let to = match (edge.goal, target(edge.goal)) {
            (Goal::Pass, _) => PASS.to_owned(),
            (_, Some(index)) => names[kept.get_index_of(&index)?].clone(),
            _ if is_input(&edge.trigger) => return None,
            _ => INCONCLUSIVE.to_owned(),
        };
        let body = if target(edge.goal).is_some() { &edge.body[..] } else { &[] };
        let signature = if let Trigger::Action(_, id) = edge.trigger {
            Some(program.alphabet.signature(id))
        } else {
            None
        };
        let params = signature.iter().flat_map(|signature| &signature.params);
        let printer =
            Printer::new(program, &automaton.variables, &used, params.clone().map(|(name, _)| name.as_str()));
        let guard = all(edge.guard.iter().cloned());
        let reads = body.iter().fold(guard.reads, |slots, statement| slots | statement.reads());
        let args: Vec<&str> = (0..params.count())
            .map(|slot| if reads & 1 << slot != 0 { printer.local(slot) } else { "_" })
            .collect();
        let mut action =
            signature.map_or("quiet".to_owned(), |each| format!("{}{}", each.name, each.direction.mark()));
        action.extend((!args.is_empty()).then(|| format!("({})", args.join(", "))));
        let update = (!body.is_empty()).then(|| printer.statements(body));
        Some(Transition {
            action,
            guard: (truth(&guard) != Some(true)).then(|| printer.expr(&guard)),
            update,
            to,
        })
    };
    let locations = kept.iter().zip(&names).map(|(index, name)| Location {
        name: name.clone(),
        transitions: automaton.locations[*index].1.iter().filter_map(transition).collect(),
    });
    let printer = Printer::new(program, &automaton.variables, &used, []);
    let variables = automaton
        .variables
        .iter()
        .take(automaton.declared)
        .filter(|each| !each.is_control)
        .map(|each| printer.variable(each));
    Ok(Some(SymbolicTest { variables: variables.collect(), locations: locations.collect() }))
}

impl Automaton {
    /// By location: whether some path leads to Pass.
    fn can_pass(&self) -> Vec<bool> {
        let mut sources = vec![Vec::new(); self.locations.len()];
        let mut work = Vec::new();
        for (source, (_, edges)) in self.locations.iter().enumerate() {
            for edge in edges {
                match edge.goal {
                    Goal::Pass => work.push(source),
                    Goal::Location(target) => sources[target].push(source),
                    Goal::Inconclusive => {}
                }
            }
        }
        let mut useful = vec![false; self.locations.len()];
        while let Some(index) = work.pop() {
            if !std::mem::replace(&mut useful[index], true) {
                work.extend(&sources[index]);
            }
        }
        useful
    }
}
