//! Rendezvous and queues. To the outside, each use of one is an output.

use sparring_model::action::{ActionId, Direction, Signature};
use sparring_model::types::Type;
use sparring_model::value::Value;

use super::Checker;
use crate::lang::ast::{self, Name};
use crate::lang::compose::Link;
use crate::lang::declarations::declare_action;

const MAX_CAPACITY: i64 = 1_000_000;
const MAX_QUEUES: usize = 4_096;

impl Checker<'_> {
    pub(super) fn add_link(&mut self, name: &Name, link: &ast::Link, signature: Signature) {
        if self.program.alphabet.find(Direction::Input, &name.text).is_some() {
            self.error(name.span, format!("`{}?` would also be the input of that name", name.text));
        }
        let (ids, link) = match link {
            ast::Link::Rendezvous => (vec![self.program.alphabet.add(signature)], Link::Rendezvous),
            ast::Link::Queue { capacity, per } => {
                let capacity = match self.constant(capacity, Some(&Type::Int(1, MAX_CAPACITY.into()))) {
                    Some((Value::Int(capacity), _)) => capacity,
                    _ => 1,
                };
                let per = per.as_ref().and_then(|per| self.queue_keys(per, &signature));
                let ids = ["sent", "received"].map(|end| {
                    let own = format!("{}_{end}", name.text);
                    if self.program.alphabet.find(Direction::Output, &own).is_some() {
                        self.error(name.span, format!("this queue needs the name `{own}` for an output"));
                    }
                    self.program.alphabet.add(Signature { name: own, ..signature.clone() })
                });
                (ids.to_vec(), Link::Queue { name: name.text.clone(), received: ids[1], capacity, per })
            }
        };
        let alphabet = &self.program.alphabet;
        let outputs: Vec<String> =
            ids.iter().map(|id| declare_action(alphabet, alphabet.signature(*id))).collect();
        self.program.restated.push((name.span, outputs.join("\n")));
        self.links.push((ids[0], link));
    }

    fn queue_keys(&mut self, per: &Name, signature: &Signature) -> Option<(usize, Vec<Value>)> {
        let Some(index) = signature.params.iter().position(|(param, _)| *param == per.text) else {
            self.unknown("parameter", per, signature.params.iter().map(|(param, _)| param.as_str()));
            return None;
        };
        let ty = &signature.params[index].1;
        let keys = ty.values(MAX_QUEUES).filter(|_| matches!(ty, Type::Bool | Type::Int(..) | Type::Enum(_)));
        if keys.is_none() && *ty != Type::Unknown {
            self.explain(per.span, format!("there cannot be a queue for each value of `{ty}`"), |error| {
                error.help(format!("use a range or an enum with at most {MAX_QUEUES} values"))
            });
        }
        Some((index, keys?))
    }

    fn queues(&self) -> impl Iterator<Item = (&str, [ActionId; 2])> {
        self.links.iter().filter_map(|(sent, link)| match link {
            Link::Queue { name, received, .. } => Some((name.as_str(), [*sent, *received])),
            Link::Rendezvous => None,
        })
    }

    /// The outputs for sending to the queue of that name and for receiving from it.
    pub(super) fn queue(&self, name: &str) -> Option<[ActionId; 2]> {
        self.queues().find(|(own, _)| *own == name).map(|(_, ids)| ids)
    }

    /// The rendezvous or queue that a process means by `name`, as the action for sending.
    pub(super) fn link(&mut self, name: &Name) -> Option<ActionId> {
        if let Some([sent, _]) = self.queue(&name.text) {
            return Some(sent);
        }
        let id = self.program.alphabet.find(Direction::Output, &name.text)?;
        let owner = self.queues().find(|(_, ids)| ids.contains(&id)).map(|(queue, _)| queue.to_owned());
        if let Some(queue) = owner {
            self.explain(name.span, format!("`{}` is what a log shows of the queue", name.text), |error| {
                error.help(format!("write `{queue}!` to send and `{queue}?` to receive"))
            });
        }
        self.links.iter().any(|(own, _)| *own == id).then_some(id)
    }

    pub(super) fn link_names(&self) -> Vec<String> {
        let name = |(id, link): &(ActionId, Link)| match link {
            Link::Queue { name, .. } => name.clone(),
            Link::Rendezvous => self.program.alphabet.signature(*id).name.clone(),
        };
        self.links.iter().map(name).collect()
    }
}
