//! Ends what the tester has started, even if the tester is killed outright.
//!
//! A shell in a process group of its own reads a pipe that only the tester can write to, and acts when that closes.
//! Processes that have left their group, as daemons do, are found by a variable in their environment. That takes
//! `/proc`, so elsewhere than on Linux they stay.

use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustix::process::{Pid, Signal, kill_process};

/// A stray may fork while it is being ended.
const ROUNDS: usize = 4;

/// Each line lists what to kill. `$1` is the name of the variable.
const SCRIPT: &str = r#"
while read -r line; do
    [ "$line" = done ] && exit
    targets=$line
done
for target in $targets; do kill -s KILL -- "$target"; done
for file in $(grep -lz "^$1=" /proc/[0-9]*/environ); do
    file=${file#/proc/}
    kill -s KILL "${file%/environ}"
done
"#;

pub struct Watchdog {
    /// The variable. No other tester has this name, not even an earlier one with the same id.
    name: String,
    watch: Mutex<Watch>,
}

#[derive(Default)]
struct Watch {
    marks: u64,
    groups: Vec<u32>,
    shell: Option<Child>,
}

impl Watch {
    fn tell_targets(&self) {
        self.tell(&self.groups.iter().map(|group| format!(" -{group}")).collect::<String>());
    }

    fn tell(&self, line: &str) {
        if let Some(mut pipe) = self.shell.as_ref().and_then(|shell| shell.stdin.as_ref()) {
            // If somebody has ended the watchdog, the tester still cleans up itself.
            let _ = pipe.write_all(format!("{line}\n").as_bytes());
        }
    }
}

/// What all that one command starts inherits.
#[derive(Clone, Copy)]
pub struct Mark(u64);

impl Watchdog {
    pub fn new() -> Arc<Watchdog> {
        let name = format!("SPARRING_{}_{}", std::process::id(), RandomState::new().hash_one(0));
        Arc::new(Watchdog { name, watch: Mutex::default() })
    }

    fn watch(&self) -> MutexGuard<'_, Watch> {
        self.watch.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn mark(&self, command: &mut Command) -> Mark {
        let mut watch = self.watch();
        watch.marks += 1;
        command.env(&self.name, watch.marks.to_string());
        Mark(watch.marks)
    }

    /// Starts `command` in a process group of its own, and watches that.
    pub fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        let mut watch = self.watch();
        if watch.shell.is_none() {
            let mut shell = Command::new("/bin/sh");
            shell.args(["-c", SCRIPT, "sparring-watchdog", &self.name]).process_group(0);
            watch.shell =
                Some(shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?);
        }
        let child = command.process_group(0).spawn()?;
        watch.groups.push(child.id());
        watch.tell_targets();
        Ok(child)
    }

    /// Call this as `child` is reaped, since its id may then pass to another process.
    pub fn release(&self, child: &Child) {
        let mut watch = self.watch();
        watch.groups.retain(|group| *group != child.id());
        watch.tell_targets();
    }

    /// Costs a look at every process.
    pub fn end_strays(&self, Mark(number): Mark) {
        end(&format!("{}={number}\0", self.name));
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        let mut watch = self.watch();
        if watch.marks > 0 {
            end(&format!("{}=", self.name));
        }
        watch.tell("done");
        watch.shell.iter_mut().for_each(|shell| drop(shell.wait()));
    }
}

fn end(entry: &str) {
    for _ in 0..ROUNDS {
        let processes = std::fs::read_dir("/proc").into_iter().flatten().flatten();
        let marked = processes.filter_map(|folder| {
            let pid = Pid::from_raw(folder.file_name().to_str()?.parse().ok()?)?;
            let environment = std::fs::read(folder.path().join("environ")).ok()?;
            let mut entries = environment.split_inclusive(|byte| *byte == 0);
            entries.any(|own| own.starts_with(entry.as_bytes())).then_some(pid)
        });
        if marked.filter(|pid| kill_process(*pid, Signal::KILL).is_ok()).count() == 0 {
            return;
        }
    }
}
