//! Which of the faults that `--inject` names a system and a model can bear.

use sparring_engine::Assumption;
use sparring_engine::strategy::Faults;
use sparring_io::{Problem, Result};
use sparring_model::action::Wire;
use sparring_model::{Diagnostic, Direction, Model};

use crate::config::{Inject, Protocol, SystemOptions};
use crate::context::Context;

/// `None` without that option.
pub fn faults(system: &SystemOptions, model: &dyn Model, context: &Context) -> Result<Option<Faults>> {
    if system.inject.is_empty() {
        return Ok(None);
    }
    let [crash, pause, cut] =
        [Inject::Crash, Inject::Pause, Inject::Cut].map(|own| system.inject.contains(&own));
    let is_started = system.run.is_some() || system.against.is_some() || system.starts().next().is_some();
    let has_adapter = system.protocol == Some(Protocol::Jsonl);
    let loses = cut || system.has_outages();
    let mut inputs = model.alphabet().directed(Direction::Input).map(|(_, own)| own);
    let refuse = |message: &str, help: &str| Err(Problem::usage(format!("--inject {message}")).help(help));
    if context.assumption() != Assumption::Queued {
        return refuse("is only judged under `queued`", "leave out --assume");
    } else if has_adapter && loses {
        return refuse(
            "cannot lose connections behind an adapter program",
            "let Sparring talk to the system itself",
        );
    } else if (crash && !has_adapter || pause) && !is_started {
        return refuse(
            "can only kill or pause a system that the tester starts",
            "pass --start COMMAND, or --run",
        );
    } else if cut && (system.addresses().is_empty() || system.is_serial()) {
        return refuse("cut needs connections to drop", "reach the system at an address, as with --tcp");
    } else if let Some(input) = inputs.find(|own| loses && matches!(own.wire, Wire::Open | Wire::Close)) {
        let message =
            format!("would lose connections, which the model opens or closes itself with `{}`", input.name);
        return refuse(&message, "a lost connection only suits a model that keeps no state for it");
    }
    let names = system.commands()?.into_iter().map(|(name, _)| name);
    let nodes = Vec::from_iter(names.filter(|_| system.has_outages()));
    if crash && nodes.is_empty() && model.capabilities().crashes.is_none() {
        let warning = Diagnostic::warning("the model declares no `crash`, so the system is never crashed");
        context.warn(&warning.help("if it must keep everything, add a line with just `crash`"));
    }
    Ok(Some(Faults { crash, pause, cut, nodes, can_reset: system.can_reset() }))
}
