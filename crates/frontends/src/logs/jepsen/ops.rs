//! The operations of a history, in each layout that Jepsen writes.

use sparring_model::diagnostic::{Place, clip};
use sparring_model::text::Lines;
use sparring_model::{Diagnostic, Error, Result};

use super::edn::{Edn, Reader};

/// In bytes. A whole history may be one line.
const MAX_LINE: usize = 1 << 30;
/// The loggers that write operations.
const LOGGERS: [&str; 2] = ["jepsen.util", "jepsen.print"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// Maps, on their own or in a vector or list, as in `history.edn`.
    Edn,
    /// Process, type, function, value and error in each line, as in `history.txt`.
    Columns,
    /// Those columns after the name of a logger, among other lines, as in `jepsen.log`.
    Logged,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Invoke,
    Ok,
    Fail,
    Info,
}

pub struct Op {
    /// Where it begins.
    pub place: Place,
    pub process: Edn,
    pub kind: Kind,
    pub f: String,
    pub key: Option<Edn>,
    pub value: Edn,
    pub error: Edn,
}

impl Op {
    pub fn refuse(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(message).at(self.place.clone())
    }
}

impl Kind {
    fn named(name: &str) -> Option<Kind> {
        let kinds = [("invoke", Kind::Invoke), ("ok", Kind::Ok), ("fail", Kind::Fail), ("info", Kind::Info)];
        kinds.into_iter().find(|(own, _)| *own == name).map(|(_, kind)| kind)
    }
}

/// Whether `text` begins with a process and a type.
fn has_columns(text: &str) -> bool {
    text.split_ascii_whitespace().nth(1).and_then(|word| Kind::named(word.strip_prefix(':')?)).is_some()
}

/// The columns in a line of Jepsen's log.
fn logged(text: &str) -> Option<&str> {
    let rests = LOGGERS.iter().filter_map(|logger| Some(text.split_once(logger)?.1));
    let rests = rests.map(|rest| rest.strip_prefix([':', ']']).unwrap_or(rest).trim_start());
    rests.map(|rest| rest.strip_prefix("- ").unwrap_or(rest)).find(|rest| has_columns(rest))
}

impl Layout {
    /// `None` if `lines` are no history. It takes only blank lines from them.
    pub fn detect(lines: &mut Lines) -> Result<Option<Layout>> {
        if matches!(lines.peek_byte()?, Some(b'[' | b'(')) {
            return Ok(Some(Layout::Edn));
        }
        while let Some(line) = lines.next_line()? {
            if !line.text.trim().is_empty() {
                let layout = Layout::of_line(line.text.trim());
                lines.put_back();
                return Ok(layout);
            }
        }
        Ok(None)
    }

    fn of_line(text: &str) -> Option<Layout> {
        let opens_map = |rest: &str| rest.trim_start().starts_with(':');
        match text.as_bytes()[0] {
            b'[' | b'(' | b';' => Some(Layout::Edn),
            b'{' => (text == "{" || opens_map(&text[1..])).then_some(Layout::Edn),
            // Any other `#` begins a comment in a log of events.
            b'#' => {
                let (tag, rest) = text[1..].split_once('{')?;
                let is_record = tag.contains('.') && !tag.trim_end().contains(' ');
                (is_record && (rest.is_empty() || opens_map(rest))).then_some(Layout::Edn)
            }
            b'?' | b'!' | b'"' | b'/' => None,
            _ if has_columns(text) => Some(Layout::Columns),
            _ => (text.contains("jepsen.") && !text.starts_with("lost")).then_some(Layout::Logged),
        }
    }
}

/// Leaves out those of the nemesis.
pub struct Ops<'a> {
    reader: Reader<'a>,
    layout: Layout,
    /// The bracket that will close the list of operations, and the place of the one that opened it.
    list: Option<(u8, Place)>,
    /// Whether the last columns ended in free text, which may go on for some lines.
    is_in_text: bool,
}

impl<'a> Ops<'a> {
    pub fn new(lines: Lines<'a>, layout: Layout) -> Ops<'a> {
        let reader = Reader::new(lines.with_longest(MAX_LINE), layout == Layout::Edn);
        Ops { reader, layout, list: None, is_in_text: false }
    }

    pub fn next_op(&mut self) -> Result<Option<Op>> {
        if self.layout == Layout::Edn { self.next_map() } else { self.next_columns() }
    }

    fn next_map(&mut self) -> Result<Option<Op>> {
        while let Some(byte) = self.reader.peek()? {
            let place = self.reader.place();
            match (byte, &self.list) {
                (b'[', None) => self.list = Some((b']', place)),
                (b'(', None) => self.list = Some((b')', place)),
                (_, Some((close, _))) if byte == *close => self.list = None,
                (b'{' | b'#', _) => match of_map(self.reader.value()?, place)? {
                    None => continue,
                    op => return Ok(op),
                },
                _ => return Err(self.reader.error(NO_MAP)),
            }
            self.reader.skip(1);
        }
        match self.list.take() {
            Some((_, place)) => Err(refuse("the history ends before this bracket is closed", &place)),
            None => Ok(None),
        }
    }

    fn next_columns(&mut self) -> Result<Option<Op>> {
        while self.reader.next_line()? {
            let text = self.reader.rest();
            let columns = match self.layout {
                Layout::Logged => logged(text),
                _ if has_columns(text) => Some(text),
                _ if self.is_in_text || text.trim().is_empty() => None,
                _ => return Err(self.reader.error("expected an operation, as in `0 :invoke :read nil`")),
            };
            let Some(columns) = columns else { continue };
            self.reader.skip(text.len() - columns.len());
            let (place, process) = (self.reader.place(), self.reader.value()?);
            self.is_in_text = is_nemesis(&process);
            if self.is_in_text {
                continue;
            }
            let (kind, f, value) = (self.reader.value()?, self.reader.value()?, self.reader.value()?);
            let rest = self.reader.rest().trim();
            self.is_in_text = !rest.is_empty();
            // An error is printed without quotes, so only its first word can be read.
            let error = match rest.trim_start_matches('[').split([' ', '\t', ']']).next() {
                _ if rest.is_empty() => Edn::Nil,
                Some(word) if word.starts_with(':') => Edn::Keyword(word[1..].to_owned()),
                _ => Edn::Str(rest.to_owned()),
            };
            let (kind, f) = (kind_of(&kind, &place)?, name_of(f, &place)?);
            return Ok(Some(Op { place, process, kind, f, key: None, value, error }));
        }
        Ok(None)
    }
}

const NO_MAP: &str = "expected an operation, as in `{:process 0, :type :invoke, :f :read}`";

fn refuse(message: impl Into<String>, place: &Place) -> Error {
    Diagnostic::error(message).at(place.clone()).into()
}

fn is_nemesis(process: &Edn) -> bool {
    process.keyword() == Some("nemesis")
}

fn kind_of(kind: &Edn, place: &Place) -> Result<Kind> {
    kind.keyword().and_then(Kind::named).ok_or_else(|| {
        let found = clip(&kind.to_string(), 40);
        refuse(format!("expected a `:type` of `:invoke`, `:ok`, `:fail` or `:info`, found `{found}`"), place)
    })
}

fn name_of(f: Edn, place: &Place) -> Result<String> {
    match f {
        Edn::Keyword(name) | Edn::Str(name) | Edn::Other(name) => Ok(name),
        _ => Err(refuse(format!("expected a name as `:f`, found `{}`", clip(&f.to_string(), 40)), place)),
    }
}

/// `None` for the nemesis.
fn of_map(map: Edn, place: Place) -> Result<Option<Op>> {
    const KEYS: [&str; 6] = ["process", "type", "f", "key", "value", "error"];
    let Edn::Map(entries) = map else { return Err(refuse(NO_MAP, &place)) };
    let mut fields: [Option<Edn>; KEYS.len()] = Default::default();
    for (key, value) in entries {
        if let Some(index) = KEYS.iter().position(|own| key.keyword() == Some(own))
            && fields[index].replace(value).is_some()
        {
            return Err(refuse(format!("this operation has `{key}` twice"), &place));
        }
    }
    let [process, kind, f, key, value, error] = fields;
    let needed = |field: Option<Edn>, key| {
        field.ok_or_else(|| refuse(format!("this operation has no `{key}`"), &place))
    };
    let process = needed(process, ":process")?;
    if is_nemesis(&process) {
        return Ok(None);
    }
    let (kind, f) = (kind_of(&needed(kind, ":type")?, &place)?, name_of(needed(f, ":f")?, &place)?);
    let [value, error] = [value, error].map(|field| field.unwrap_or(Edn::Nil));
    Ok(Some(Op { place, process, kind, f, key, value, error }))
}
