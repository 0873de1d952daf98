//! The JSON of symbolic test cases.

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::json;
use sparring_frontends::lang::stg::{Location, SymbolicTest, Transition};
use sparring_frontends::lang::{self, Program};
use sparring_io::{Problem, Result};

use crate::context::Context;
use crate::saved::json::{parse_json, write_list};

pub const FORMAT: &str = "sparring-symbolic-tests";
const VERSION: u64 = 1;

pub struct SymbolicFile {
    pub model: Option<String>,
    /// Settings that apply unless the command line gives others.
    pub set: Vec<String>,
    /// The model and its purposes. The judge decides on it, so that any crossing is followed.
    pub source: String,
    /// Each with the name of its purpose.
    pub tests: Vec<(String, SymbolicTest)>,
}

#[derive(Deserialize)]
struct Whole {
    model: Option<String>,
    #[serde(default)]
    set: Vec<String>,
    tests: Vec<TestEntry>,
    source: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct TestEntry {
    purpose: String,
    variables: Vec<String>,
    locations: Vec<LocationEntry>,
}

#[derive(Serialize, Deserialize)]
struct LocationEntry {
    name: String,
    next: Vec<TransitionEntry>,
    otherwise: String,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct TransitionEntry {
    action: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    guard: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    update: Option<String>,
    to: String,
}

impl SymbolicFile {
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let transition = |each: &Transition| TransitionEntry {
            action: each.action.clone(),
            guard: each.guard.clone(),
            update: each.update.clone(),
            to: each.to.clone(),
        };
        let location = |each: &Location| LocationEntry {
            name: each.name.clone(),
            next: each.transitions.iter().map(transition).collect(),
            otherwise: "Fail".to_owned(),
        };
        let head = json!({ "format": FORMAT, "version": VERSION, "model": self.model, "set": self.set });
        write!(out, "{},\n\"tests\": [", head.to_string().trim_end_matches('}'))?;
        for (index, (purpose, test)) in self.tests.iter().enumerate() {
            write!(out, "{}{{\"purpose\": {}", if index == 0 { "" } else { ", " }, json!(purpose))?;
            write_list(out, "variables", &test.variables)?;
            write_list(out, "locations", test.locations.iter().map(location))?;
            write!(out, "}}")?;
        }
        write!(out, "]")?;
        write_list(out, "source", self.source.lines())?;
        writeln!(out, "}}")
    }

    pub fn parse(path: &Path, text: &str) -> Result<SymbolicFile> {
        let Whole { model, set, tests, source } = parse_json(path, text, FORMAT, VERSION)?;
        if tests.is_empty() || tests.iter().any(|test| test.locations.is_empty()) {
            return Err(Problem::usage(format!("{} needs a test, and each test a location", path.display())));
        }
        let transition =
            |TransitionEntry { action, guard, update, to }| Transition { action, guard, update, to };
        let location = |each: LocationEntry| Location {
            name: each.name,
            transitions: each.next.into_iter().map(transition).collect(),
        };
        let test = |each: TestEntry| {
            (
                each.purpose,
                SymbolicTest {
                    variables: each.variables,
                    locations: each.locations.into_iter().map(location).collect(),
                },
            )
        };
        Ok(SymbolicFile {
            model,
            set,
            source: source.join("\n") + "\n",
            tests: tests.into_iter().map(test).collect(),
        })
    }

    /// The model watched by a test's purpose, and that test case as a model. `path` names the file in errors.
    pub fn programs(
        &self,
        index: usize,
        path: &Path,
        context: &Context,
    ) -> Result<(Arc<Program>, Arc<Program>)> {
        let ((purpose, test), options) = (&self.tests[index], context.language()?);
        let name = |part: &str| std::path::PathBuf::from(format!("{} ({part})", path.display()));
        let oracle = lang::compile_alone(
            &name("source"),
            self.source.clone(),
            &lang::Options { purpose: Some(purpose.clone()), ..options.clone() },
        )?;
        let case = lang::compile_alone(&name(purpose), test.text(&oracle), &options)?;
        Ok((oracle.into(), case.into()))
    }
}
