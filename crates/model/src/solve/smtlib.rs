//! Questions in SMT-LIB 2.6.

use std::fmt::Write;

use rand::Rng;
use rand::seq::IndexedRandom;
use regex_syntax::hir::{Class, Hir, HirKind, Look};

use super::reply::{self, Read};
use super::terms::{Assignment, Function, Node, Sort, Term, Terms};
use super::{Answer, Smt};
use crate::chooser::Random;
use crate::value::Value;

/// The last character that SMT-LIB has.
const LAST: u32 = 0x2FFFF;
/// The most characters of a string that are asked for one by one.
const MAX_SPELLED: u32 = 100_000;

/// Values that are found have been checked against `conditions`.
pub fn solve(
    smt: &mut dyn Smt,
    terms: &Terms,
    conditions: &[Term],
    random: &mut Random,
) -> Answer<Assignment> {
    let Some(script) = script(terms, conditions) else { return Answer::Unknown };
    let mut dialogue = Dialogue { smt, terms, conditions, unknowns: terms.unknowns(conditions) };
    dialogue.check(&script).and_then(|first| {
        let wishes = wishes(&dialogue.unknowns, &first, random);
        match (!wishes.is_empty()).then(|| dialogue.check(&format!("{script}{wishes}"))) {
            Some(Answer::Found(better)) if terms.all_hold(conditions, &better) => Answer::Found(better),
            _ if terms.all_hold(conditions, &first) => Answer::Found(first),
            _ => {
                dialogue.smt.reject("gives values that do not meet the guard, or overflow 64 bits in it");
                Answer::Unknown
            }
        }
    })
}

/// A solver's own values never vary, and its strings are often unprintable. So it is asked for better ones.
fn wishes(unknowns: &[Term], first: &Assignment, random: &mut Random) -> String {
    let is_plain = |text: &str| text.bytes().all(|byte| byte.is_ascii_graphic());
    let ugly =
        unknowns.iter().filter(|unknown| matches!(&first[unknown], Value::Str(text) if !is_plain(text)));
    let mut wishes: String = ugly
        .map(|unknown| format!("(assert (str.in_re t{unknown} (re.* (re.range \"!\" \"~\"))))\n"))
        .collect();
    if let (true, Some((unknown, Value::Int(n)))) =
        (wishes.is_empty(), unknowns.choose(random).map(|unknown| (unknown, &first[unknown])))
    {
        let (way, step) = (["<=", ">="][random.random_range(0..2)], random.random_range(0..4));
        let bound = int(n.saturating_add(if way == "<=" { -step } else { step }));
        let _ = writeln!(wishes, "(assert ({way} t{unknown} {bound}))");
    }
    wishes
}

struct Dialogue<'a> {
    smt: &'a mut dyn Smt,
    terms: &'a Terms,
    conditions: &'a [Term],
    unknowns: Vec<Term>,
}

impl Dialogue<'_> {
    /// `None` if there is no reply that `read` takes. The user has then been told why.
    fn ask<T>(&mut self, commands: &str, read: impl FnOnce(&str) -> Read<T>) -> Option<T> {
        read(&self.smt.ask(commands)?).inspect_err(|cause| self.smt.reject(cause)).ok()
    }

    fn check(&mut self, script: &str) -> Answer<Assignment> {
        match self.ask(&format!("{script}(check-sat)\n"), reply::is_satisfiable).flatten() {
            Some(true) => self.assignment().map_or(Answer::Unknown, Answer::Found),
            Some(false) => Answer::None,
            None => Answer::Unknown,
        }
    }

    fn values(&mut self, terms: impl Iterator<Item = (String, Sort)>) -> Option<Vec<Value>> {
        let (texts, sorts): (Vec<String>, Vec<Sort>) = terms.unzip();
        if texts.is_empty() {
            return Some(Vec::new());
        }
        self.ask(&format!("(get-value ({}))\n", texts.join(" ")), |text| reply::values(text, &sorts))
    }

    fn assignment(&mut self) -> Option<Assignment> {
        let (terms, unknowns) = (self.terms, self.unknowns.clone());
        let values =
            self.values(unknowns.iter().map(|unknown| (format!("t{unknown}"), terms.sort(*unknown))))?;
        let mut assignment: Assignment = unknowns.iter().copied().zip(values).collect();
        // z3 4.8 prints a backslash as it is, so what looks like an escape sequence may be none.
        if !terms.all_hold(self.conditions, &assignment) {
            for unknown in unknowns.into_iter().filter(|unknown| terms.sort(*unknown) == Sort::Str) {
                assignment.insert(unknown, self.spell(unknown)?);
            }
        }
        Some(assignment)
    }

    /// A string, asked for by the codes of its characters.
    fn spell(&mut self, unknown: Term) -> Option<Value> {
        let number = |value: &Value| if let Value::Int(n) = value { u32::try_from(*n).ok() } else { None };
        let length = self.values([(format!("(str.len t{unknown})"), Sort::Int)].into_iter())?;
        let code = |at| (format!("(str.to_code (str.at t{unknown} {at}))"), Sort::Int);
        let codes = self.values((0..number(&length[0]).unwrap_or(0).min(MAX_SPELLED)).map(code))?;
        Some(Value::str(&codes.iter().filter_map(number).map(reply::character).collect::<String>()))
    }
}

fn int(n: i64) -> String {
    if n < 0 { format!("(- {})", n.unsigned_abs()) } else { n.to_string() }
}

fn string(text: impl IntoIterator<Item = u32>) -> Option<String> {
    let escaped = text.into_iter().map(|c| match char::from_u32(c) {
        Some(plain @ (' '..='~')) if !"\"\\".contains(plain) => Some(plain.to_string()),
        _ => (c <= LAST).then(|| format!("\\u{{{c:x}}}")),
    });
    Some(format!("\"{}\"", escaped.collect::<Option<String>>()?))
}

/// `None` for an assertion anywhere but at the very ends.
fn regex(syntax: &Hir, [is_first, is_last]: [bool; 2]) -> Option<String> {
    let join = |name: &str, empty: &str, parts: Vec<String>| match &parts[..] {
        [] => empty.to_owned(),
        [only] => only.clone(),
        _ => format!("({name} {})", parts.join(" ")),
    };
    let ranges = |ranges: Vec<(u32, u32)>| {
        let parts = ranges
            .into_iter()
            .filter(|(low, _)| *low <= LAST)
            .map(|(low, high)| Some(format!("(re.range {} {})", string([low])?, string([high.min(LAST)])?)));
        Some(join("re.union", "re.none", parts.collect::<Option<_>>()?))
    };
    const NOTHING: &str = "(str.to_re \"\")";
    Some(match syntax.kind() {
        HirKind::Empty => NOTHING.to_owned(),
        HirKind::Look(look) => {
            (*look == Look::Start && is_first || *look == Look::End && is_last).then(|| NOTHING.to_owned())?
        }
        HirKind::Literal(bytes) => {
            format!("(str.to_re {})", string(String::from_utf8_lossy(&bytes.0).chars().map(u32::from))?)
        }
        HirKind::Class(Class::Unicode(class)) => {
            ranges(class.iter().map(|range| (range.start().into(), range.end().into())).collect())?
        }
        HirKind::Class(Class::Bytes(class)) => {
            ranges(class.iter().map(|range| (range.start().into(), range.end().into())).collect())?
        }
        HirKind::Capture(group) => regex(&group.sub, [is_first, is_last])?,
        HirKind::Alternation(parts) => join(
            "re.union",
            "re.none",
            parts.iter().map(|part| regex(part, [is_first, is_last])).collect::<Option<_>>()?,
        ),
        HirKind::Concat(parts) => {
            let part = |(at, part)| regex(part, [is_first && at == 0, is_last && at + 1 == parts.len()]);
            join("re.++", NOTHING, parts.iter().enumerate().map(part).collect::<Option<_>>()?)
        }
        HirKind::Repetition(repetition) => {
            match (regex(&repetition.sub, [false; 2])?, repetition.min, repetition.max) {
                (inner, 0, None) => format!("(re.* {inner})"),
                (inner, least, None) => {
                    format!("(re.++ ((_ re.loop {least} {least}) {inner}) (re.* {inner}))")
                }
                (inner, least, Some(most)) => format!("((_ re.loop {least} {most}) {inner})"),
            }
        }
    })
}

fn script(terms: &Terms, conditions: &[Term]) -> Option<String> {
    let options = "(set-option :print-success false)\n(set-option :produce-models true)";
    let mut script = format!("(reset)\n{options}\n(set-logic ALL)\n");
    for term in terms.below(conditions) {
        let sort = ["Bool", "Int", "String"][terms.sort(term) as usize];
        let body = match terms.node(term) {
            Node::Unknown(..) => {
                let _ = writeln!(script, "(declare-const t{term} {sort})");
                if sort == "Int" && !terms.is_wide(term) {
                    let _ = writeln!(script, "(assert (<= {} t{term} {}))", int(i64::MIN), i64::MAX);
                }
                continue;
            }
            Node::Constant(Value::Int(n)) => int(*n),
            Node::Constant(n @ Value::Big(own)) if *n < Value::Int(0) => format!("(- {})", own.magnitude()),
            Node::Constant(Value::Str(text)) => string(text.chars().map(u32::from))?,
            Node::Constant(value) => value.to_string(),
            Node::Apply(function, parts, _) => {
                let [a, b, c] =
                    [0, 1, 2].map(|at| parts.get(at).map(|part| format!("t{part}")).unwrap_or_default());
                match function {
                    Function::Not => format!("(not {a})"),
                    Function::And => format!("(and {a} {b})"),
                    Function::If => format!("(ite {a} {b} {c})"),
                    Function::Equal => format!("(= {a} {b})"),
                    Function::AtMost if terms.sort(parts[0]) == Sort::Str => format!("(str.<= {a} {b})"),
                    Function::AtMost => format!("(<= {a} {b})"),
                    Function::Add => format!("(+ {a} {b})"),
                    Function::Mul => format!("(* {a} {b})"),
                    Function::Div => {
                        format!("(ite (= {b} 0) 0 (ite (>= {a} 0) (div {a} {b}) (- (div (- {a}) {b}))))")
                    }
                    Function::Concat => format!("(str.++ {a} {b})"),
                    Function::Length => format!("(str.len {a})"),
                    Function::Matches(index) => format!(
                        "(str.in_re {a} {})",
                        regex(&terms.patterns[*index as usize].syntax, [true; 2])?
                    ),
                    Function::StartsWith => format!("(str.prefixof {b} {a})"),
                    Function::EndsWith => format!("(str.suffixof {b} {a})"),
                    Function::Contains => format!("(str.contains {a} {b})"),
                    Function::Substring => format!("(str.substr {a} {b} {c})"),
                }
            }
        };
        let _ = writeln!(script, "(define-fun t{term} () {sort} {body})");
    }
    script.extend(conditions.iter().map(|condition| format!("(assert t{condition})\n")));
    Some(script)
}
