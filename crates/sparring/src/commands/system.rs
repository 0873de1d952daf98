//! The options that say where the system is and how long to wait for it.

use std::net::TcpListener;
use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgGroup, Args, ValueEnum};
use sparring_engine::Judge;
use sparring_model::action::Wire;
use sparring_model::wire::http::Request;
use sparring_model::{Alphabet, Diagnostic, Model};

use crate::adapter::http::{Client, Site};
use crate::adapter::{
    Adapter, Address, Against, Endpoint, JsonLines, Manual, ResetLine, Server, Wired, resolve,
};
use crate::cli::{Common, Loaded, positive_duration};
use crate::interrupt;
use crate::outcome::{Problem, Result};
use crate::report::{self, quote};
use crate::runner::{Session, Waits};

const QUIET_AFTER: Duration = Duration::from_millis(50);
const START_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Args, Debug)]
#[command(next_help_heading = "The system")]
#[command(group(ArgGroup::new("system").required(true).args(["run", "tcp", "http", "listen", "against", "manual"])))]
pub struct System {
    /// Run this shell command, and talk over its standard input and output
    #[arg(long, value_name = "COMMAND")]
    run: Option<String>,
    /// Connect to a server, once for each channel; repeat as CHANNEL=HOST:PORT for channels elsewhere
    #[arg(long, value_name = "HOST:PORT")]
    tcp: Vec<String>,
    /// Send the model's requests to this HTTP server, with one client for each channel
    #[arg(long, value_name = "URL", conflicts_with_all = ["protocol", "reset_line"])]
    http: Option<String>,
    /// Wait for the system to connect, once for each channel
    #[arg(long, value_name = "HOST:PORT")]
    listen: Option<String>,
    /// Play a second model as the system, in this process
    #[arg(long, value_name = "MODEL", conflicts_with_all = ["protocol", "reset_line", "reset_command"])]
    pub against: Option<PathBuf>,
    /// Ask a person at the terminal to carry out each input, and to tell each result
    #[arg(long, conflicts_with_all = ["protocol", "reset_line", "reset_command", "start"])]
    pub manual: bool,
    /// What the other side speaks [default: wire]
    #[arg(long, value_enum)]
    protocol: Option<Protocol>,
    /// With --tcp, --http or --listen: start this command first, and end it afterwards
    #[arg(long, value_name = "COMMAND", conflicts_with_all = ["run", "against"])]
    start: Option<String>,
    /// The started command is ready once it prints this [default: once it accepts a connection]
    #[arg(long, value_name = "REGEX", requires = "start")]
    ready: Option<regex::bytes::Regex>,
    /// How long the system may take to start or to reset [default: 10s]
    #[arg(long, value_name = "TIME", value_parser = positive_duration)]
    start_timeout: Option<Duration>,
    /// How to reset [default: restart what Sparring started, else reconnect]
    #[arg(long, value_enum, value_name = "HOW", conflicts_with = "reset_line")]
    reset: Option<Reset>,
    /// Reset by sending this line
    #[arg(long, value_name = "TEXT", conflicts_with = "reset_command")]
    reset_line: Option<String>,
    /// The line with which the system confirms --reset-line
    #[arg(long, value_name = "TEXT", requires = "reset_line", allow_hyphen_values = true)]
    reset_reply: Option<String>,
    /// Also run this shell command before each run
    #[arg(long, value_name = "COMMAND")]
    reset_command: Option<String>,
    /// With --http: reset by this request, such as 'POST /reset'
    #[arg(long, value_name = "REQUEST", conflicts_with_all = ["run", "tcp", "listen", "against", "manual"])]
    reset_request: Option<String>,
    /// The silence that counts as quiescence [default: 50ms]
    #[arg(long, value_name = "TIME", value_parser = positive_duration)]
    quiet_after: Option<Duration>,
    /// The silence that may fail a run [default: ten times --quiet-after, at least 500ms]
    #[arg(long, value_name = "TIME", value_parser = positive_duration)]
    patience: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Protocol {
    /// The model's own wire format
    Wire,
    /// JSON Lines, to an adapter program
    Jsonl,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Reset {
    /// Start the command again
    Restart,
    /// Half-close, drain and reopen every connection
    Reconnect,
    /// Never: one run, and no shrinking
    None,
}

pub fn bind(address: &str) -> Result<TcpListener> {
    let failed = |error: std::io::Error| Problem::unreachable(format!("cannot listen on {address}: {error}"));
    let listener =
        TcpListener::bind(&*resolve(address)?.into_iter().take(1).collect::<Vec<_>>()).map_err(failed)?;
    report::note(format_args!("listening on {}", listener.local_addr().map_err(failed)?));
    Ok(listener)
}

impl System {
    /// Loads the model of `--against` by itself, for a command that has no other.
    pub fn load_against(&self, common: &Common) -> Result<Option<Loaded>> {
        self.against.as_deref().map(|path| common.load(path)).transpose()
    }

    pub fn can_reset(&self) -> bool {
        self.reset != Some(Reset::None)
    }

    /// Whether a reset leaves the server running and tells it nothing.
    pub fn only_reconnects(&self) -> bool {
        let restarts = self.start.is_some() && self.reset != Some(Reset::Reconnect);
        let is_told = self.reset_line.is_some()
            || self.reset_command.is_some()
            || self.reset_request.is_some()
            || self.protocol == Some(Protocol::Jsonl);
        self.run.is_none() && self.against.is_none() && !self.manual && !restarts && !is_told
    }

    pub fn is_child(&self) -> bool {
        self.run.is_some()
    }

    /// `against` is the loaded model of that option. The system is not started yet.
    pub fn session<'m>(
        &self,
        judge: Judge<'m>,
        against: Option<&'m dyn Model>,
        seed: u64,
    ) -> Result<Session<'m>> {
        // At a prompt, Ctrl-C must end the program at once.
        if !self.manual {
            interrupt::catch()?;
        }
        let alphabet = judge.model().alphabet();
        let start_timeout = self.start_timeout.unwrap_or(START_TIMEOUT);
        let waits = Waits::new(self.quiet_after.unwrap_or(QUIET_AFTER), self.patience, start_timeout);
        let adapter: Box<dyn Adapter> = match (against, self.protocol) {
            _ if self.manual => Box::new(Manual::new(alphabet)),
            (Some(system), _) => Box::new(Against::new(alphabet, system, judge.assumption(), seed)),
            _ if self.http.is_some() => Box::new(self.client(alphabet, start_timeout)?),
            (_, Some(Protocol::Jsonl)) if self.reset_line.is_some() => {
                return Err(Problem::usage(
                    "--reset-line does not go with --protocol jsonl, which has a reset of its own",
                ));
            }
            (_, Some(Protocol::Jsonl)) => {
                let restarts = self.reset.is_some() || self.reset_command.is_some();
                Box::new(JsonLines::new(alphabet, self.endpoint(alphabet, start_timeout)?, restarts)?)
            }
            (_, None)
                if !self.tcp.is_empty()
                    && alphabet.signatures().any(|(_, each)| matches!(each.wire, Wire::Http(_))) =>
            {
                return Err(Problem::usage(
                    "the model's actions are HTTP messages, and --tcp would send lines",
                )
                .help("pass --http URL, or --protocol wire if lines are meant"));
            }
            _ => {
                let line = |line: &String| ResetLine {
                    line: line.clone(),
                    reply: self.reset_reply.clone(),
                    settle: waits.quiet,
                    patience: waits.patience(waits.quiet),
                };
                Box::new(Wired::new(
                    alphabet,
                    self.endpoint(alphabet, start_timeout)?,
                    self.reset_line.as_ref().map(line),
                )?)
            }
        };
        Ok(Session::new(adapter, judge, waits, seed))
    }

    fn site(&self) -> Result<Site> {
        Site::parse(self.http.as_deref().unwrap_or_default())
    }

    fn client<'m>(&self, alphabet: &'m Alphabet, start_timeout: Duration) -> Result<Client<'m>> {
        let reset = self.reset_request.as_deref().map(Request::plain).transpose();
        let reset = reset.map_err(|cause| Problem::usage(format!("--reset-request: {cause}")))?;
        Client::new(alphabet, self.endpoint(alphabet, start_timeout)?, self.site()?, reset)
    }

    fn endpoint(&self, alphabet: &Alphabet, start_timeout: Duration) -> Result<Endpoint> {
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
        let address = match (&self.run, &self.listen) {
            (Some(command), _) => Address::Child(command.clone()),
            (_, Some(address)) => Address::Listen(bind(address)?),
            _ if self.http.is_some() => Address::Connect(vec![resolve(&self.site()?.address)?]),
            _ => Address::Connect(self.addresses(alphabet)?),
        };
        let is_told =
            self.reset_command.is_some() || self.reset_line.is_some() || self.reset_request.is_some();
        let restarts = self.reset.map_or(!is_told, |reset| reset == Reset::Restart);
        let server =
            self.start.clone().map(|command| Server { command, ready: self.ready.clone(), restarts });
        Ok(Endpoint::new(address, server, self.reset_command.clone(), start_timeout))
    }

    fn addresses(&self, alphabet: &Alphabet) -> Result<Vec<Vec<std::net::SocketAddr>>> {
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

    /// These options again, for a command that a person can copy.
    pub fn flags(&self) -> String {
        let name =
            |value: Option<clap::builder::PossibleValue>| value.map(|value| value.get_name().to_owned());
        let time = |time: Option<Duration>| {
            time.map(|time| humantime::format_duration(time).to_string().replace(' ', ""))
        };
        let flags = [
            ("run", self.run.clone()),
            ("http", self.http.clone()),
            ("listen", self.listen.clone()),
            ("against", self.against.as_ref().map(|path| path.display().to_string())),
            ("protocol", name(self.protocol.and_then(|protocol| protocol.to_possible_value()))),
            ("start", self.start.clone()),
            ("ready", self.ready.as_ref().map(ToString::to_string)),
            ("start-timeout", time(self.start_timeout)),
            ("reset", name(self.reset.and_then(|reset| reset.to_possible_value()))),
            ("reset-line", self.reset_line.clone()),
            ("reset-reply", self.reset_reply.clone()),
            ("reset-command", self.reset_command.clone()),
            ("reset-request", self.reset_request.clone()),
            ("quiet-after", time(self.quiet_after)),
            ("patience", time(self.patience)),
        ];
        let tcp = self.tcp.iter().map(|address| ("tcp", Some(address.clone())));
        let given = tcp.chain(flags).filter_map(|(flag, value)| Some(format!("--{flag} {}", quote(&value?))));
        given.chain(self.manual.then(|| "--manual".to_owned())).collect::<Vec<_>>().join(" ")
    }
}
