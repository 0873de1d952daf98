//! What an SMT solver prints: the responses of SMT-LIB 2.6, section 3.9.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::terms::Sort;
use crate::diagnostic::clip;
use crate::value::Value;

/// What was read, or the cause of a failure as it follows "the SMT solver".
pub type Read<T> = Result<T, String>;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is a constant")
}

/// Without comments, and without the `success` that may answer any command.
fn tokens(reply: &str) -> Read<Vec<&str>> {
    static TOKEN: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#";.*|"(?:[^"]|"")*"|\|[^|]*\||[^\s()";|]+|\S"#));
    let all = TOKEN.find_iter(reply).map(|token| token.as_str());
    let tokens: Vec<&str> = all.filter(|token| !token.starts_with(';') && *token != "success").collect();
    match tokens.windows(3).find(|three| three[..2] == ["(", "error"]) {
        Some(error) => Err(format!("reports the error {}", shown(error[2]))),
        None => Ok(tokens),
    }
}

/// On one short line.
fn shown(text: &str) -> String {
    clip(&text.split_whitespace().collect::<Vec<_>>().join(" ").replace(char::is_control, "?"), 120)
}

fn unexpected(tokens: &[&str], wanted: &str) -> String {
    match tokens {
        [] => format!("says nothing where {wanted} should come"),
        _ => format!("says `{}` where {wanted} should come", shown(&tokens.join(" "))),
    }
}

/// The reply to `check-sat`. `None` is `unknown`.
pub fn is_satisfiable(reply: &str) -> Read<Option<bool>> {
    match &tokens(reply)?[..] {
        ["sat"] => Ok(Some(true)),
        ["unsat"] => Ok(Some(false)),
        ["unknown"] => Ok(None),
        other => Err(unexpected(other, "sat, unsat or unknown")),
    }
}

/// The reply to `get-value`, for terms of these sorts.
pub fn values(reply: &str, sorts: &[Sort]) -> Read<Vec<Value>> {
    let tokens = tokens(reply)?;
    let pairs = inside(&tokens).filter(|pairs| pairs.len() == sorts.len());
    let read = |(pair, sort): (&[&str], &Sort)| match inside(pair)?[..] {
        [_, written] => value(written, *sort),
        _ => None,
    };
    let values = pairs.and_then(|pairs| pairs.into_iter().zip(sorts).map(read).collect());
    values.ok_or_else(|| unexpected(&tokens, "values"))
}

/// The expressions in a pair of brackets.
fn inside<'t, 'r>(tokens: &'t [&'r str]) -> Option<Vec<&'t [&'r str]>> {
    let ["(", inner @ .., ")"] = tokens else { return None };
    let mut depth = 0;
    let parts = inner.split_inclusive(|token| {
        depth += i32::from(*token == "(") - i32::from(*token == ")");
        depth == 0
    });
    Some(parts.collect())
}

fn value(tokens: &[&str], sort: Sort) -> Option<Value> {
    match (sort, tokens) {
        (Sort::Bool, [word]) => word.parse().ok().map(Value::Bool),
        (Sort::Int, [digits]) => digits.parse().ok().map(Value::int),
        (Sort::Int, ["(", "-", digits, ")"]) => format!("-{digits}").parse().ok().map(Value::int),
        (Sort::Str, [quoted]) => Some(Value::str(&unescape(quoted.strip_prefix('"')?.strip_suffix('"')?))),
        _ => None,
    }
}

/// A surrogate is no character here, and gets a stand-in.
pub fn character(code: u32) -> char {
    char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER)
}

/// By the theory of strings, whatever is no whole escape sequence stands for itself.
fn unescape(text: &str) -> String {
    static ESCAPE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"""|\\u([[:xdigit:]]{4})|\\u\{([0-2]?[[:xdigit:]]{1,4})\}"#));
    let meaning = |found: &Captures| {
        let code =
            found.get(1).or(found.get(2)).and_then(|digits| u32::from_str_radix(digits.as_str(), 16).ok());
        code.map_or('"', character).to_string()
    };
    ESCAPE.replace_all(text, meaning).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_verdict_is_read_among_successes_and_comments() {
        assert_eq!(is_satisfiable("success\r\nsuccess\n; a note\nunsat\n"), Ok(Some(false)));
        assert_eq!(is_satisfiable("success\nunknown\n"), Ok(None));
        let cause = |reply| is_satisfiable(reply).unwrap_err();
        assert_eq!(cause("(error \"no\n sort\")\nunsat"), "reports the error \"no sort\"");
        assert!(cause("unsupported\nunsat").starts_with("says `unsupported unsat`"));
        assert!(cause("success").starts_with("says nothing"));
    }

    #[test]
    fn values_are_read_however_they_are_laid_out() {
        let reply = "(\n  (|t 1| (-\n 9223372036854775808))\n ( (f (g t2)) true ) ; so\n(t3 \"); success\"))";
        let wanted = vec![Value::Int(i64::MIN), Value::Bool(true), Value::str("); success")];
        assert_eq!(values(reply, &[Sort::Int, Sort::Bool, Sort::Str]), Ok(wanted));
        for reply in ["((t1 1.5))", "((t1 1) (t2 2))", "((t1 1)", "((t1 1 2))", "()", "((t1 \"))"] {
            assert!(values(reply, &[Sort::Int]).is_err(), "{reply}");
        }
    }

    #[test]
    fn only_whole_escape_sequences_are_escapes() {
        assert_eq!(unescape(r#"\u{41}\u0042\u{1F600}""\u{5c}u{43}"#), "AB😀\"\\u{43}");
        for text in [r"dir\u{x", r"\u{}", r"\u{30000}", r"\u{000041}", r"\u004", r"\x41\n\\", r"\u{+41}"] {
            assert_eq!(unescape(text), text);
        }
    }
}
