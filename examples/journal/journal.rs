//! A journal in one file, with one entry a line. It speaks `examples/journal/journal.spar` on standard input and output.
//!
//! `--lost-tail`: a line break begins an entry instead of ending it, so recovery takes the last one for torn.
//! `--doubled`: recovery writes the last entry once more, which the next recovery reads.

use std::fs::OpenOptions;
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;

fn main() -> io::Result<()> {
    let has = |flag: &str| std::env::args().any(|own| own == flag);
    let (loses_tail, doubles) = (has("--lost-tail"), has("--doubled"));
    let folder =
        std::env::var_os("SPARRING_DIR").ok_or_else(|| io::Error::other("SPARRING_DIR is not set"))?;
    let mut file =
        OpenOptions::new().read(true).append(true).create(true).open(Path::new(&folder).join("journal"))?;

    // What follows the last line break was torn by a crash.
    let mut stored = Vec::new();
    file.read_to_end(&mut stored)?;
    stored.truncate(stored.iter().rposition(|byte| *byte == b'\n').map_or(0, |at| at + 1));
    file.set_len(stored.len() as u64)?;
    let stored = String::from_utf8_lossy(&stored);
    let mut entries: Vec<String> = stored.lines().filter(|own| !own.is_empty()).map(str::to_owned).collect();
    let mut file = BufWriter::new(file);
    if let Some(last) = entries.last().filter(|_| doubles) {
        writeln!(file, "{last}")?;
    }

    let mut out = io::stdout();
    for line in io::stdin().lines() {
        let line = line?;
        // A text stays as it came, in quotes and escaped.
        if let Some(text) = line.strip_prefix("append(").and_then(|rest| rest.strip_suffix(')')) {
            if loses_tail {
                write!(file, "\n{text}")?
            } else {
                writeln!(file, "{text}")?
            }
            entries.push(text.to_owned());
            writeln!(out, "accepted")?;
        } else if line == "sync" {
            file.flush()?;
            file.get_ref().sync_data()?;
            writeln!(out, "synced")?;
        } else {
            writeln!(out, "entries([{}])", entries.join(", "))?;
        }
    }
    Ok(())
}
