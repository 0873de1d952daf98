//! Finds the flows, steps and variables in the rows of a use case.

use std::sync::LazyLock;

use regex::Regex;
use sparring_model::diagnostic::{Diagnostic, Error, Place, Result};

use super::cells::Row;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Column {
    Id,
    Action,
    Condition,
    Response,
    Update,
    Flow,
    From,
    To,
    Once,
    Import,
    Name,
    Type,
    Initial,
    Default,
}

/// The spellings of each heading, in lower case and without anything but letters.
const SPELLINGS: [(Column, &[&str]); 14] = [
    (Column::Id, &["stepid", "step", "id", "stepno", "stepnumber", "stepnr", "no"]),
    (
        Column::Action,
        &["useraction", "useractions", "action", "actions", "actoraction", "user", "input", "stimulus"],
    ),
    (
        Column::Condition,
        &[
            "systemstate",
            "systemstates",
            "systemstatus",
            "state",
            "condition",
            "conditions",
            "precondition",
            "preconditions",
            "guard",
            "systemcondition",
        ],
    ),
    (
        Column::Response,
        &[
            "systemresponse",
            "systemresponses",
            "response",
            "expectedresult",
            "expectedresults",
            "expectedresponse",
            "expected",
            "result",
            "output",
        ],
    ),
    (Column::Update, &["update", "updates", "effect", "effects"]),
    (Column::Flow, &["flow", "flowname", "flowtype"]),
    (Column::From, &["fromstep", "fromsteps", "from"]),
    (Column::To, &["tostep", "tosteps", "to"]),
    (Column::Once, &["once"]),
    (Column::Import, &["import"]),
    (Column::Name, &["variable", "variables", "name", "parameter"]),
    (Column::Type, &["type", "range"]),
    (Column::Initial, &["initial", "initialvalue", "initially", "start"]),
    (Column::Default, &["default", "defaultvalue", "value"]),
];

/// Headings of columns that are meant for people, as in `SPELLINGS`.
const REMARKS: [&str; 12] = [
    "",
    "note",
    "notes",
    "comment",
    "comments",
    "remark",
    "remarks",
    "description",
    "requirement",
    "requirements",
    "priority",
    "actualresult",
];

/// Other ways to write `To Step`.
const ONWARD: &str = r"(?:(?:go(?:es)?|returns?|jumps?|back|continues?|resumes?|rejoins?|proceeds?)[ _-]?(?:back )?(?:to|at|with|from|in)?(?:[ _-]?steps?)?|next[ _-]?step)";

fn letters(heading: &str) -> String {
    // Wide letters count as plain ones, and a remark in brackets as nothing.
    let narrow =
        |c: char| if ('Ａ'..='ｚ').contains(&c) { char::from((c as u32 - 0xFEE0) as u8) } else { c };
    heading
        .chars()
        .take_while(|c| *c != '(')
        .map(narrow)
        .filter(|c| c.is_alphabetic())
        .flat_map(char::to_lowercase)
        .collect()
}

fn column(heading: &str) -> Option<Column> {
    let letters = letters(heading);
    let is_number_sign = heading.trim() == "#";
    SPELLINGS
        .iter()
        .find(|(own, spellings)| {
            spellings.contains(&letters.as_str()) || is_number_sign && *own == Column::Id
        })
        .map(|(own, _)| *own)
}

fn has(cells: &[String], wanted: Column) -> bool {
    cells.iter().any(|cell| column(cell) == Some(wanted))
}

/// Whether these are the headings of a table of steps, perhaps with one missing.
pub fn is_header(cells: &[String]) -> bool {
    [Column::Id, Column::Action, Column::Condition, Column::Response]
        .into_iter()
        .filter(|each| has(cells, *each))
        .count()
        >= 3
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Main,
    Alternative,
    Interruption,
}

/// A text with its row.
pub type Placed = (String, Place);

pub struct Step {
    pub place: Place,
    pub id: String,
    pub action: String,
    pub condition: String,
    pub response: String,
    pub update: String,
}

pub struct Flow {
    pub title: String,
    pub kind: Option<Kind>,
    pub from: Option<Placed>,
    pub to: Option<Placed>,
    pub once: bool,
    pub steps: Vec<Step>,
}

pub struct Declared {
    pub place: Place,
    pub name: String,
    pub ty: String,
    /// A variable has an initial value. A parameter may have a default.
    pub initial: String,
    pub default: String,
}

#[derive(Default)]
pub struct UseCase {
    pub flows: Vec<Flow>,
    pub variables: Vec<Declared>,
    pub imports: Vec<Placed>,
    /// The rows that mean nothing to the model.
    pub skipped: Vec<Row>,
}

fn kind_of(title: &str) -> Option<Kind> {
    let title = title.to_lowercase();
    let first = title.split(|c: char| !c.is_alphabetic()).find(|word| !word.is_empty())?;
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| first.starts_with(prefix));
    let is_flow = title.contains("flow")
        || title.contains("scenario")
        || title.split([':', '(']).next()?.split_whitespace().count() <= 2;
    match () {
        _ if starts(&["interrupt"]) || title.contains("interruption flow") => Some(Kind::Interruption),
        _ if starts(&["main", "basic", "normal", "primary"]) && is_flow => Some(Kind::Main),
        _ if starts(&["alternat", "exception", "extension"]) && is_flow => Some(Kind::Alternative),
        _ => None,
    }
}

/// Whatever their case and final full stop.
fn are_alike(one: &str, other: &str) -> bool {
    one.trim_end_matches('.').to_lowercase() == other.trim_end_matches('.').to_lowercase()
}

fn set(own: &mut Option<Placed>, new: Placed, key: &str) -> Result<()> {
    match own.replace(new.clone()) {
        Some((old, place)) if !old.is_empty() && !are_alike(&old, &new.0) => {
            let message = format!("this flow has the {key} `{old}` already, in row {}", place.line);
            Err(Diagnostic::error(message).at(new.1).into())
        }
        _ => Ok(()),
    }
}

/// Warns of what a row of steps holds or lacks that the table's headings do not account for.
fn check_shape(row: &Row, header: &mut Row, columns: &[Option<Column>], warnings: &mut Vec<Diagnostic>) {
    use Column::*;
    let is_read = |at: &usize| {
        matches!(columns[*at], Some(Id | Action | Condition | Response | Update | Flow | From | To))
    };
    if let Some(at) = (row.cells.len()..columns.len()).find(is_read) {
        let message = format!("this row is short, so its `{}` is empty", header.cells[at]);
        warnings
            .push(Diagnostic::warning(message).at(row.place.clone()).help("give it a cell for each column"));
    }
    for at in (0..columns.len().min(row.cells.len())).filter(|at| !is_read(at) && !row.cells[*at].is_empty())
    {
        // A heading is taken, so that it is warned of once.
        let heading = std::mem::take(&mut header.cells[at]);
        warnings.extend((!REMARKS.contains(&letters(&heading).as_str())).then(|| {
            Diagnostic::warning(format!("the column `{heading}` is passed over"))
                .at(header.place.clone())
                .help("the columns are Step Id, User Action, System State, System Response and Update; call one for people Notes")
        }));
    }
}

impl UseCase {
    /// The flow that a heading or a `From Step` belongs to: the last if it has no steps yet, or else a new one.
    fn upcoming(&mut self) -> &mut Flow {
        if self.flows.last().is_none_or(|flow| !flow.steps.is_empty()) {
            self.flows.push(Flow {
                title: String::new(),
                kind: None,
                from: None,
                to: None,
                once: false,
                steps: Vec::new(),
            });
        }
        self.flows.last_mut().expect("one has just been added")
    }

    /// A To Step below the steps, with no flow of its own after it, belongs to those steps.
    fn settle(&mut self) -> Result<()> {
        if let [.., before, last] = &mut self.flows[..]
            && last.steps.is_empty()
            && last.from.is_none()
            && last.kind.is_none()
            && let Some(to) = last.to.take()
        {
            return set(&mut before.to, to, "To Step");
        }
        Ok(())
    }

    fn title(&mut self, title: &str) {
        let flow = self.upcoming();
        (flow.title, flow.kind) = (title.to_owned(), kind_of(title));
        flow.once = title.to_lowercase().split(|c: char| !c.is_alphabetic()).any(|word| word == "once");
    }

    /// Takes a row such as `From Step: 5M`, with one or more pairs in one or more cells. False if it is none.
    fn settings(&mut self, row: &Row) -> Result<bool> {
        static KEY: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?i)(?:^|\x1F|\s)(from[ _-]?steps?|to[ _-]?steps?|once|import)\s*(?::\x1F?|\x1F)|^(from|to)\s*(?::\x1F?|\x1F)").expect("the pattern is valid")
        });
        // Without a colon, only a whole line that ends in what looks like an id counts.
        static RESPELLED: LazyLock<[(Regex, &str); 3]> = LazyLock::new(|| {
            let id = r"(\S*\d\S*|start\.?|end\.?|resume\.?)\x1F$";
            [
                (format!(r"(?i)^(?:{ONWARD}|to step)[ \x1F]{id}"), "To Step: $1\x1F"),
                (format!(r"(?i)^(?:from|after) step[ \x1F]{id}|^after step\s*:"), "From Step: $1"),
                (format!(r"(?i)(^|[\x1F ]){ONWARD}\s*:"), "${1}To Step:"),
            ]
            .map(|(pattern, plain)| (Regex::new(&pattern).expect("the pattern is valid"), plain))
        });
        let text = row.cells.iter().filter(|cell| !cell.is_empty()).cloned().collect::<Vec<_>>().join("\x1F")
            + "\x1F";
        let text =
            RESPELLED.iter().fold(text, |text, (pattern, plain)| pattern.replace(&text, *plain).into_owned());
        let keys: Vec<_> = KEY
            .captures_iter(&text)
            .filter_map(|found| Some((found.get(0)?, column(found.get(1).or(found.get(2))?.as_str())?)))
            .collect();
        if keys
            .first()
            .is_none_or(|(first, _)| first.start() > 0 && !text.to_lowercase().starts_with("description"))
        {
            return Ok(false);
        }
        for (at, (found, key)) in keys.iter().enumerate() {
            let value = text[found.end()..keys.get(at + 1).map_or(text.len(), |(next, _)| next.start())]
                .replace('\x1F', ",");
            let value = (value.trim_matches([',', ';', ' ']).to_owned(), row.place.clone());
            match (key, self.flows.last_mut()) {
                (Column::Import, _) => self.imports.push(value),
                // It may also stand below the steps.
                (Column::To, Some(flow))
                    if flow.to.is_none() && (flow.from.is_some() || flow.kind.is_some()) =>
                {
                    flow.to = Some(value)
                }
                (Column::To, _) => set(&mut self.upcoming().to, value, "To Step")?,
                (Column::From, _) => set(&mut self.upcoming().from, value, "From Step")?,
                _ => self.upcoming().once = !["no", "false", "0"].contains(&value.0.to_lowercase().as_str()),
            }
        }
        Ok(true)
    }
}

pub fn read(file: &str, rows: Vec<Row>, warnings: &mut Vec<Diagnostic>) -> Result<UseCase> {
    let mut case = UseCase::default();
    let mut columns: Vec<Option<Column>> = Vec::new();
    let mut header = None;
    for row in &rows {
        let filled: Vec<&String> = row.cells.iter().filter(|cell| !cell.is_empty()).collect();
        let error = |message: &str| Error::from(Diagnostic::error(message).at(row.place.clone()));
        let cell = |wanted: Column| {
            let text = columns.iter().position(|own| *own == Some(wanted)).and_then(|at| row.cells.get(at));
            text.filter(|text| !["-", "–", "—", "n/a"].contains(&text.to_lowercase().as_str()))
                .cloned()
                .unwrap_or_default()
        };
        let is_in_steps = columns.contains(&Some(Column::Id));
        if is_header(&row.cells) {
            let missing = [
                (Column::Id, "Step Id"),
                (Column::Action, "User Action"),
                (Column::Response, "System Response"),
            ];
            if let Some((_, name)) = missing.into_iter().find(|(each, _)| !has(&row.cells, *each)) {
                return Err(error(&format!("this table has no column `{name}`")));
            }
            columns = row.cells.iter().map(|cell| column(cell)).collect();
            header = Some(row.clone());
            if let Some(at) =
                (0..columns.len()).find(|at| columns[*at].is_some() && columns[..*at].contains(&columns[*at]))
            {
                return Err(error(&format!(
                    "the column `{}` means the same as an earlier one",
                    row.cells[at]
                )));
            }
        } else if has(&row.cells, Column::Name)
            && [Column::Type, Column::Initial, Column::Default].into_iter().any(|each| has(&row.cells, each))
        {
            columns = row.cells.iter().map(|cell| column(cell).filter(|own| *own != Column::Id)).collect();
        } else if filled.is_empty() || case.settings(row)? {
        } else if kind_of(filled[0]).is_some()
            && (filled.len() == 1
                || cell(Column::Flow).is_empty() && filled.len() == 2 && filled[0].len() > 12)
        {
            case.settle()?;
            case.title(&filled.iter().map(|cell| cell.as_str()).collect::<Vec<_>>().join(": "));
        } else if row.cells.len() == 1
            || filled[0].to_lowercase().starts_with("description")
            || filled.len() == 1 && filled[0].contains(' ') && filled[0] == &row.cells[0]
        {
            // Prose, which ends a table of variables.
            columns.retain(|_| is_in_steps);
            case.skipped.push(row.clone());
        } else if columns.contains(&Some(Column::Name)) && !is_in_steps {
            let [name, ty, initial, default] =
                [Column::Name, Column::Type, Column::Initial, Column::Default].map(cell);
            case.variables.push(Declared { place: row.place.clone(), name, ty, initial, default });
        } else if let Some(header) = header.as_mut().filter(|_| is_in_steps) {
            let [id, action, condition, response, update] =
                [Column::Id, Column::Action, Column::Condition, Column::Response, Column::Update].map(cell);
            if row.cells.iter().skip(columns.len()).any(|cell| !cell.is_empty()) {
                return Err(error("this row has more cells than the table has columns")
                    .help("put a cell that holds the separator in quotes"));
            } else if id.is_empty() {
                return Err(error("this step has no id"));
            } else if action.is_empty() && response.is_empty() {
                return Err(error("this step has neither a user action nor a system response"));
            }
            check_shape(row, header, &columns, warnings);
            let (title, from, to) = (cell(Column::Flow), cell(Column::From), cell(Column::To));
            let last = case.flows.last();
            let is_other = |own: Option<&String>, new: &String| {
                !new.is_empty() && own.is_none_or(|own| !are_alike(own, new))
            };
            if is_other(last.map(|flow| &flow.title), &title)
                || is_other(last.and_then(|flow| flow.from.as_ref()).map(|(own, _)| own), &from)
            {
                case.title(&title);
            }
            if case.flows.is_empty() {
                case.upcoming();
            }
            let flow = case.flows.last_mut().expect("one has just been added");
            // A step may name the next one as its To Step.
            flow.to.take_if(|(to, _)| {
                are_alike(to, &id) && !flow.steps.is_empty() && !cell(Column::To).is_empty()
            });
            for (own, new, key) in [(&mut flow.from, from, "From Step"), (&mut flow.to, to, "To Step")] {
                if !new.is_empty() {
                    set(own, (new, row.place.clone()), key)?;
                }
            }
            flow.steps.push(Step { place: row.place.clone(), id, action, condition, response, update });
        } else {
            case.skipped.push(row.clone());
        }
    }
    case.settle()?;
    if let Some((_, place)) =
        case.flows.iter().filter(|flow| flow.steps.is_empty()).find_map(|flow| flow.from.as_ref())
    {
        return Err(Diagnostic::error("this flow has no steps").at(place.clone()).into());
    }
    case.flows.retain(|flow| !flow.steps.is_empty());
    if case.flows.is_empty() {
        let help = "a use case needs a table with the columns Step Id, User Action, System State and System Response";
        return Err(Error::new(format!("{file} has no steps")).help(help));
    }
    Ok(case)
}
