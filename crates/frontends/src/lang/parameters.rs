//! Gives a parameter its value.

use sparring_model::chooser::Chooser;
use sparring_model::diagnostic::{Error, Result};
use sparring_model::notation;
use sparring_model::types::Type;
use sparring_model::value::Value;

use super::eval::{Env, Fault, keep_bounds};
use super::ir::Parameter;
use super::search::Search;

/// The last setting of that name.
pub fn given<'s>(settings: &'s [(String, String)], name: &str) -> Option<&'s str> {
    settings.iter().rev().find(|(own, _)| own == name).map(|(_, text)| text.as_str())
}

/// As in an event, as JSON, or as bare text.
fn read(text: &str, ty: &Type) -> Result<Value, String> {
    notation::parse(text, ty).or_else(|reason| match ty.required() {
        // A literal with a slip in it is not meant as text.
        Type::Bytes if text.starts_with("b\"") => Err(reason),
        _ => notation::parse_loose_json(text)
            .and_then(|json| notation::from_json(&json, ty))
            .or_else(|_| notation::parse_text(text, ty)),
    })
}

/// Without a setting or a default, `chooser` picks a value.
pub fn bind(
    mut env: Env,
    parameter: &Parameter,
    given: Option<&str>,
    chooser: Option<&mut Chooser>,
) -> Result<Value> {
    let (program, name, ty) = (env.program, &parameter.name, &parameter.ty);
    let failed = |fault: Box<Fault>| Error::from(fault.diagnostic(program));
    let unset = || {
        let error = program.sources.error(parameter.span, format!("the parameter `{name}` has no value"));
        Error::from(error.help(format!("pass --set {name}=VALUE, with a value of type `{ty}`")))
    };
    let value = match (given, &parameter.default, chooser) {
        (Some(text), ..) => read(text, ty)
            .map_err(|reason| program.sources.error(parameter.span, format!("--set {name}: {reason}")))?,
        (None, Some(default), _) => env
            .eval(default)
            .and_then(|value| keep_bounds(ty, &value, default.span).map(|()| value))
            .map_err(failed)?,
        (None, None, None) => return Err(unset()),
        (None, None, Some(chooser)) => {
            let mut search = Search {
                env: &mut env,
                unknowns: &[(0, ty)],
                guard: parameter.constraint.as_ref(),
                stage: None,
            };
            let values = search.solve(chooser).map_err(failed)?.rows.into_iter().flatten();
            // A small positive number keeps the model small, and yet lets it do something.
            values
                .min_by_key(|value| if let Value::Int(n) = value { n.abs_diff(4) } else { 0 })
                .ok_or_else(unset)?
        }
    };
    env.bind(0, value.clone());
    match &parameter.constraint {
        Some(constraint) if !env.holds(Some(constraint)).map_err(failed)? => Err(program
            .sources
            .error(constraint.span, format!("{name}={value} breaks the parameter's constraint"))
            .into()),
        _ => Ok(value),
    }
}
