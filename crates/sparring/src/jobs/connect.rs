//! Builds the adapter that the options ask for. The system is not started yet.

use std::net::SocketAddr;
use std::time::Duration;

use regex::bytes::Regex;
use sparring_engine::Assumption;
use sparring_io::endpoint::Endpoint;
use sparring_io::supervisor::{Server, Supervisor};
use sparring_io::transport::{self, Listen, Pipe, Tcp, Transport, resolve};
use sparring_io::{Problem, Result};
use sparring_model::action::Wire;
use sparring_model::wire::http::Request;
use sparring_model::{Alphabet, Diagnostic, Model};

use crate::adapter::http::{Client, Site};
use crate::adapter::{Adapter, Against, JsonLines, Manual, ResetLine, Wired};
use crate::config::{Protocol, Reset, SystemOptions};
use crate::context::{Context, Loaded};
use crate::host::ProgressLine;
use crate::runner::{Session, Waits};

const QUIET_AFTER: Duration = Duration::from_millis(50);
const START_TIMEOUT: Duration = Duration::from_secs(10);

/// Also tells the host the address, whose port may have been left open.
pub fn listen(address: &str, context: &Context) -> Result<std::net::TcpListener> {
    let (listener, bound) = transport::bind(address)?;
    context.host.note(&format!("listening on {bound}"));
    Ok(listener)
}

impl SystemOptions {
    /// `None` if they name none.
    fn transport(&self, alphabet: &Alphabet, context: &Context) -> Result<Option<Box<dyn Transport>>> {
        Ok(Some(match self {
            SystemOptions { run: Some(command), .. } => Box::new(Pipe(command.clone())),
            SystemOptions { tcp, .. } if !tcp.is_empty() => Box::new(Tcp(self.addresses(alphabet)?)),
            SystemOptions { listen: Some(address), .. } => Box::new(Listen(listen(address, context)?)),
            SystemOptions { http: Some(url), .. } => {
                Box::new(Tcp(vec![resolve(&Site::parse(url)?.address)?]))
            }
            _ => return Ok(None),
        }))
    }

    /// Loads the model of `--against` by itself, for a job that has no other.
    pub(crate) fn load_against(&self, context: &Context) -> Result<Option<Loaded>> {
        self.against.as_deref().map(|path| context.load(path)).transpose()
    }

    pub(crate) fn waits(&self) -> Waits {
        let quiet = self.quiet_after.unwrap_or(QUIET_AFTER).max(Duration::from_micros(1));
        Waits::new(quiet, self.patience, self.start_timeout.unwrap_or(START_TIMEOUT))
    }

    /// A person needs the terminal.
    pub(crate) fn progress(&self, context: &Context) -> ProgressLine {
        if self.manual { ProgressLine::new(None) } else { context.progress() }
    }

    /// `against` is the loaded model of that option.
    pub(crate) fn session<'m>(
        &self,
        model: &'m dyn Model,
        against: Option<&'m dyn Model>,
        context: &Context,
    ) -> Result<Session<'m>> {
        let (judge, adapter) = (context.judge(model)?, self.adapter(model.alphabet(), against, context)?);
        Ok(Session::new(adapter, judge, self.waits(), context.seed(), context.cancel.clone()))
    }

    pub(crate) fn adapter<'m>(
        &self,
        alphabet: &'m Alphabet,
        against: Option<&'m dyn Model>,
        context: &Context,
    ) -> Result<Box<dyn Adapter + 'm>> {
        // At a prompt, Ctrl-C must end the program at once.
        if self.manual {
            return Ok(Box::new(Manual::new(alphabet, context.host.clone())));
        }
        context.host.before_system()?;
        let endpoint = || self.endpoint(alphabet, context);
        let is_http = || alphabet.signatures().any(|(_, each)| matches!(each.wire, Wire::Http(_)));
        Ok(match (against, &self.http, self.protocol) {
            (Some(system), ..) => {
                Box::new(Against::new(alphabet, system, context.assumption(), context.seed()))
            }
            (_, Some(url), _) => {
                let reset = self.reset_request.as_deref().map(Request::plain).transpose();
                let reset = reset.map_err(|cause| Problem::usage(format!("--reset-request: {cause}")))?;
                Box::new(Client::new(alphabet, endpoint()?, Site::parse(url)?, reset)?)
            }
            (.., Some(Protocol::Jsonl)) if self.reset_line.is_some() => {
                return Err(Problem::usage(
                    "--reset-line does not go with --protocol jsonl, which has a reset of its own",
                ));
            }
            (.., Some(Protocol::Jsonl)) => {
                let restarts = self.reset.is_some() || self.reset_command.is_some();
                Box::new(JsonLines::new(alphabet, endpoint()?, restarts)?)
            }
            (.., None) if !self.tcp.is_empty() && is_http() => {
                return Err(Problem::usage(
                    "the model's actions are HTTP messages, and --tcp would send lines",
                )
                .help("pass --http URL, or --protocol wire if lines are meant"));
            }
            _ => {
                let waits = self.waits();
                let line = self.reset_line.clone().map(|line| ResetLine {
                    line,
                    reply: self.reset_reply.clone(),
                    settle: waits.quiet,
                    patience: waits.patience(waits.quiet),
                });
                Box::new(Wired::new(alphabet, endpoint()?, line, context.assumption() == Assumption::Queued)?)
            }
        })
    }

    fn endpoint(&self, alphabet: &Alphabet, context: &Context) -> Result<Endpoint> {
        match self.reset {
            Some(Reset::Restart) if self.run.is_none() && self.start.is_none() => {
                return Err(
                    Problem::usage("--reset restart needs a command to restart").help("pass --start COMMAND")
                );
            }
            Some(Reset::Reconnect) if self.run.is_some() => {
                return Err(Problem::usage("--reset reconnect needs --tcp or --listen"));
            }
            _ => {}
        }
        let is_told =
            self.reset_command.is_some() || self.reset_line.is_some() || self.reset_request.is_some();
        let restarts = self.reset.map_or(!is_told, |reset| reset == Reset::Restart);
        let ready = self.ready.as_deref().map(Regex::new).transpose();
        let ready = ready.map_err(|cause| Problem::usage(format!("--ready: {cause}")))?;
        let server = self.start.clone().map(|command| Server { command, ready, restarts });
        let (reset, cancel) = (self.reset_command.clone(), context.cancel.clone());
        let supervisor = Supervisor::new(context.launcher(), server, reset, self.waits().start, cancel);
        let transport = self
            .transport(alphabet, context)?
            .ok_or_else(|| Problem::usage("a test needs exactly one system, and none is named"))?;
        Ok(Endpoint::new(transport, supervisor))
    }

    fn addresses(&self, alphabet: &Alphabet) -> Result<Vec<Vec<SocketAddr>>> {
        let channels = alphabet.channels();
        let named: Vec<(&str, &str)> = self.tcp.iter().filter_map(|entry| entry.split_once('=')).collect();
        if let Some((name, _)) = named.iter().find(|(name, _)| alphabet.channel_named(name).is_none()) {
            let error = Diagnostic::error(format!("--tcp {name}=…: the model has no such channel"));
            return Err(error.help(format!("it has {}", channels.join(", "))).into());
        }
        let mut general = self.tcp.iter().filter(|entry| !entry.contains('='));
        let (first, None) = (general.next(), general.next()) else {
            return Err(
                Problem::usage("--tcp is given twice").help("write CHANNEL=HOST:PORT for all but one")
            );
        };
        let address = |channel: &String| {
            let own = named.iter().find(|(name, _)| name == channel).map(|(_, address)| *address);
            resolve(
                own.or(first.map(String::as_str))
                    .ok_or_else(|| Problem::usage(format!("--tcp gives no address for channel {channel}")))?,
            )
        };
        channels.iter().map(address).collect()
    }
}
