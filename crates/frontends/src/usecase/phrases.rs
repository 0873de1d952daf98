//! The text of a cell as a name, a wire template or an expression.

use std::sync::LazyLock;

use regex::{Captures, Regex};

static VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"<(\p{Alphabetic}\w*(?: \w+){0,3})>").expect("the pattern is valid"));
static WORDS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?i)"(?:[^"\\]|\\.)*"|:=|[<>=!+*/%-]=|<>|[=≤≥≠]|\bnot in\b|\b(?:and|or|not|true|false)\b"#)
        .expect("the pattern is valid")
});

/// The words of `text`, joined into a name of the language.
pub fn name(text: &str) -> String {
    let words: Vec<&str> =
        text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty()).collect();
    let name = words.join("_");
    if name.starts_with(char::is_alphabetic) { name } else { format!("n_{name}") }
}

/// The `<Variables>` of `text`, each once.
pub fn variables(text: &str) -> Vec<String> {
    VARIABLE
        .captures_iter(text)
        .map(|found| name(&found[1]))
        .collect::<indexmap::IndexSet<_>>()
        .into_iter()
        .collect()
}

pub fn without_variables(text: &str) -> String {
    VARIABLE.replace_all(text, " ").into_owned()
}

/// The variables that an update assigns to.
pub fn changed(update: &str) -> Vec<String> {
    let update = code(update, false);
    let targets = update
        .split([';', ','])
        .filter_map(|statement| statement.split_once('='))
        .map(|(target, _)| target.trim_end_matches(['+', '-', '*', '/', '%']).trim());
    targets.filter(|target| name(target) == *target).map(str::to_owned).collect()
}

/// `text` as a line on the wire, with a hole for each variable.
pub fn template(text: &str) -> String {
    let escaped = text.replace('{', "{{").replace('}', "}}");
    VARIABLE.replace_all(&escaped, |found: &Captures| format!("{{{}}}", name(&found[1]))).into_owned() + "\n"
}

/// `text` in the language's spelling. In a condition, a single `=` compares.
pub fn code(text: &str, is_condition: bool) -> String {
    let text = VARIABLE.replace_all(text, |found: &Captures| name(&found[1])).replace(['“', '”'], "\"");
    let respelled = WORDS.replace_all(&text, |found: &Captures| match found[0].to_lowercase().as_str() {
        "=" if is_condition => "==".to_owned(),
        ":=" => "=".to_owned(),
        "≤" => "<=".to_owned(),
        "≥" => ">=".to_owned(),
        "≠" | "<>" => "!=".to_owned(),
        "and" => "&&".to_owned(),
        "or" => "||".to_owned(),
        "not" => "!".to_owned(),
        word @ ("true" | "false") => word.to_owned(),
        _ => found[0].to_owned(),
    });
    respelled.into_owned()
}

/// The names that `code` reads, if it is an expression in the part of the language that a table may use. The rest
/// would take prose such as `door is open` for code.
pub fn names_in(code: &str) -> Option<Vec<String>> {
    static OTHER: LazyLock<Regex> = LazyLock::new(|| {
        let allowed = r#""(?:[^"\\]|\\.)*"|&&|\|\|"#;
        let other = r"\sis\s+[^\s=<>!&|]|\bwith\s*\{|\bmatch\s.*=>|\b\d+(?:\.\d|[eE][-+]?\d|(?:us|ms|s|min|h)\b)|\b0[xb]|<<|>>|[&|^~]";
        Regex::new(&format!("{allowed}|({other})")).expect("the pattern is valid")
    });
    let is_plain = OTHER.captures_iter(code).all(|found| found.get(1).is_none());
    crate::lang::names_in(code).filter(|_| is_plain)
}
