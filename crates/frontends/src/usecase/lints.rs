//! Finds the cells that would lose a check without anyone noticing. What has no sensible reading is an error, and
//! the rest a warning.

use std::sync::LazyLock;

use indexmap::{IndexMap, IndexSet};
use regex::Regex;
use sparring_model::diagnostic::{Diagnostic, Place, Result};

use super::flows::{Step, UseCase};
use super::phrases::{changed, code, name, names_in, variables, without_variables};

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

pub fn check(case: &UseCase, warnings: &mut Vec<Diagnostic>) -> Result<()> {
    let steps = || case.flows.iter().flat_map(|flow| &flow.steps);
    let known = spellings(case, warnings)?;
    for step in steps() {
        condition(step, &known, warnings)?;
        leftovers(step, warnings);
        bare_words(&code(&step.condition, true), &step.place, &known)?;
        for statement in code(&step.update, false).split(';') {
            bare_words(&statement.replacen('=', "==", 1), &step.place, &known)?;
        }
    }
    let ids: IndexSet<String> = steps().map(|step| step.id.trim_end_matches('.').to_uppercase()).collect();
    for row in &case.skipped {
        let text = row.cells.join(" ").to_uppercase();
        let words = text.split(|c: char| !c.is_alphanumeric() && !".-_".contains(c));
        let words: Vec<&str> =
            words.map(|word| word.trim_end_matches('.')).filter(|word| !word.is_empty()).collect();
        // An id such as `3` or `A` is also an ordinary word.
        let is_distinct = |id: &str| id.contains(char::is_alphabetic) && id.contains(char::is_numeric);
        let named = (0..words.len()).find(|at| {
            ids.contains(words[*at]) && (is_distinct(words[*at]) || words[..*at].last() == Some(&"STEP"))
        });
        warnings.extend(named.map(|at| {
            Diagnostic::warning(format!("this line names the step {}, but is passed over", words[at]))
                .at(row.place.clone())
                .help(format!("to join flows, write `From Step: {0}` or `To Step: {0}`", words[at]))
        }));
    }
    Ok(())
}

/// How a use case uses one name.
struct Usage<'a> {
    spelling: String,
    place: &'a Place,
    is_declared: bool,
    /// Whether an action or an update gives it a value.
    is_stored: bool,
    /// Whether a condition or an update has it, so that a response must show its value.
    is_checked: bool,
    cells: usize,
}

/// The names of all variables, which must each have one spelling.
fn spellings(case: &UseCase, warnings: &mut Vec<Diagnostic>) -> Result<IndexSet<String>> {
    let declared = case.variables.iter().map(|each| (name(&each.name), &each.place, [true, false, true]));
    let used = case.flows.iter().flat_map(|flow| &flow.steps).flat_map(|step| {
        let stored = [variables(&step.action), changed(&step.update)].concat();
        let operands = variables(&step.update).into_iter().filter(|each| !stored.contains(each));
        let read = variables(&step.condition).into_iter().chain(operands).collect();
        let roles = [
            (stored, [false, true, true]),
            (read, [false, false, true]),
            (variables(&step.response), [false; 3]),
        ];
        roles
            .into_iter()
            .flat_map(move |(names, role)| names.into_iter().map(move |each| (each, &step.place, role)))
    });
    let mut names: IndexMap<String, Usage> = IndexMap::new();
    for (own, place, [is_declared, is_stored, is_checked]) in declared.chain(used) {
        let key = own.to_lowercase().replace('_', "");
        let fresh = Usage { spelling: own.clone(), place, is_declared, is_stored, is_checked, cells: 0 };
        let first = names.entry(key).or_insert(fresh);
        if first.spelling != own {
            let message = format!("`<{own}>` is spelled `<{}>` in row {}", first.spelling, first.place.line);
            let help = "spell it one way, or give the two clearly different names";
            return Err(Diagnostic::error(message).at(place.clone()).help(help).into());
        }
        first.is_stored |= is_stored;
        first.is_checked |= is_checked;
        first.cells += 1;
    }
    // Names with different numbers are no slips of each other.
    let digits = |key: &str| key.matches(char::is_numeric).collect::<String>();
    let mut checked: IndexMap<String, Vec<(&String, &Usage)>> = IndexMap::new();
    for (key, usage) in names.iter().filter(|(_, usage)| usage.is_checked) {
        checked.entry(digits(key)).or_default().push((key, usage));
    }
    warnings.extend(names.iter().filter_map(|(key, own)| slip(key, own, checked.get(&digits(key))?)));
    Ok(names.into_values().map(|own| own.spelling).collect())
}

/// A name that has no value or occurs only once may be a slip for a like one that is better established.
fn slip(key: &str, own: &Usage, others: &[(&String, &Usage)]) -> Option<Diagnostic> {
    if own.is_declared || own.is_stored && own.cells > 1 {
        return None;
    }
    let standing = |usage: &Usage| (usage.is_declared, usage.is_stored, usage.is_checked, usage.cells);
    let (_, meant) =
        others.iter().find(|(other, usage)| standing(usage) > standing(own) && are_close(key, other))?;
    let message = match own.is_stored {
        true => format!("nothing else uses `<{}>`", own.spelling),
        false => format!("no step gives `<{}>` a value", own.spelling),
    };
    let help = format!(
        "did you mean `<{}>`? If not, declare it, or give it a clearly different name",
        meant.spelling
    );
    Some(Diagnostic::warning(message).at(own.place.clone()).help(help))
}

/// Whether two names in lower case differ by a slip or two, or one is the other cut short.
fn are_close(one: &str, other: &str) -> bool {
    let (short, long) = if one.len() <= other.len() { (one, other) } else { (other, one) };
    let length = long.chars().count();
    if !(3..=100).contains(&length) {
        return false;
    }
    let starts_alike = one.chars().next() == other.chars().next();
    match strsim::osa_distance(one, other) {
        1 => starts_alike || length > 3,
        2 if starts_alike && length >= 5 => true,
        3 if starts_alike && length >= 10 => true,
        _ if long.strip_suffix("ies").is_some_and(|stem| short.strip_suffix('y') == Some(stem)) => true,
        _ => short.len() >= 3 && long.starts_with(short) && long.len() - short.len() <= 3,
    }
}

/// What is meant as markup would be sent or expected letter for letter.
fn leftovers(step: &Step, warnings: &mut Vec<Diagnostic>) {
    static BRACKETED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"<\s*\p{Alphabetic}[\w .'-]*>|<\p{Alphabetic}\w*(?:\s|$)|(?:^|\s)\p{Alphabetic}\w*>")
    });
    for text in [&step.action, &step.response] {
        let warning = |message: String| Diagnostic::warning(message).at(step.place.clone());
        warnings.extend(BRACKETED.find(&without_variables(text)).map(|found| {
            warning(format!("`{}` is read as text, not as a variable", found.as_str().trim()))
                .help("a variable is up to four words of letters and digits, as in `<First name>`")
        }));
        warnings.extend((text.matches("~~").count() >= 2).then(|| {
            warning("the text that is struck out is still part of this step".to_owned()).help("delete it")
        }));
    }
}

/// A condition that is no expression is taken as prose, so it must not look like one.
fn condition(step: &Step, known: &IndexSet<String>, warnings: &mut Vec<Diagnostic>) -> Result<()> {
    static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r#""(?:[^"\\]|\\.)*"|[.\d]\w+|(\w+)"#));
    static HELP: LazyLock<[(Regex, &str); 5]> = LazyLock::new(|| {
        [
            (r"\d[,.' ]\d{3}\b", "write whole numbers without separators, as in 1000"),
            (r"\d[.,]\d", "numbers are whole; count in a smaller unit, such as cents"),
            (r"=>|=<", "write >= or <="),
            (r"[<>≤≥][^&|]*[\w)]\s*[<>≤≥]", "compare two values at a time, as in `0 < <N> and <N> < 10`"),
            (r"", "a guard compares with =, <>, <, <=, > and >=, joins with `and` and `or`, and puts text in \"quotes\""),
        ]
        .map(|(text, help)| (pattern(text), help))
    });
    let guard = code(&step.condition, true);
    if step.condition.is_empty() || names_in(&guard).is_some() {
        return Ok(());
    }
    let rest = code(&without_variables(&step.condition), true);
    let is_prose = WORD.captures_iter(&rest).filter_map(|found| found.get(1)).any(|word| {
        let word = word.as_str();
        word.starts_with(char::is_alphabetic)
            && !known.contains(word)
            && !["in", "true", "false"].contains(&word)
    });
    let (compares, reads) = (rest.contains(['<', '>', '=']), variables(&step.condition));
    let help = HELP.iter().find(|(pattern, _)| pattern.is_match(&guard)).map_or("", |(_, help)| help);
    if !is_prose || compares && !reads.is_empty() {
        let message = format!("cannot read the condition `{}`", step.condition);
        return Err(Diagnostic::error(message).at(step.place.clone()).help(help).into());
    }
    warnings.extend((compares || !reads.is_empty()).then(|| {
        Diagnostic::warning(format!(
            "`{}` is taken as a precondition in prose, so no value is checked",
            step.condition
        ))
        .at(step.place.clone())
        .help(help)
    }));
    Ok(())
}

/// In `<Color> = red`, the word could be text or a parameter.
fn bare_words(code: &str, place: &Place, known: &IndexSet<String>) -> Result<()> {
    static PAIR: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^[\s(!]*(\p{Alphabetic}\w*)\s*[=!]=\s*(\p{Alphabetic}\w*)[\s)]*$"));
    static LIST: LazyLock<Regex> = LazyLock::new(|| pattern(r"\bin\s*[\[{]([\w\s,]*)[\]}]"));
    let Some(names) = names_in(code) else { return Ok(()) };
    let is_name = |word: &&str| !["true", "false"].contains(word) && names.iter().any(|each| each == word);
    let pairs = code.split(['&', '|']).filter_map(|clause| Some(PAIR.captures(clause)?.extract().1));
    let compared =
        pairs.filter(|sides: &[&str; 2]| sides.iter().all(is_name)).flat_map(|[left, right]| [right, left]);
    let listed =
        LIST.captures_iter(code).flat_map(|found| found.extract::<1>().1[0].split(',').map(str::trim));
    let Some(word) = compared.chain(listed.filter(is_name)).find(|word| !known.contains(*word)) else {
        return Ok(());
    };
    let help = format!("write \"{word}\" for that text, or <{word}> for a variable or parameter");
    Err(Diagnostic::error(format!("`{word}` is no variable")).at(place.clone()).help(help).into())
}
