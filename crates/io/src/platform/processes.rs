//! The shell, exits and signals. A signal only fails for a group that is gone already.

use std::process::{Child, Command};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Status(i32),
    Signal(i32),
}

pub fn shell(command: &str) -> Command {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", command]);
    shell
}

/// How `child` has ended. It is not reaped, so its id cannot pass to another process.
pub fn peek_exit(child: &Child) -> Option<Exit> {
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    let status = waitid(WaitId::Pid(Pid::from_child(child)), options).ok()??;
    status.exit_status().map(Exit::Status).or(status.terminating_signal().map(Exit::Signal))
}

pub fn terminate_group(leader: &Child) {
    let _ = kill_process_group(Pid::from_child(leader), Signal::TERM);
}

pub fn suspend_group(leader: &Child) {
    let _ = kill_process_group(Pid::from_child(leader), Signal::STOP);
}

pub fn resume_group(leader: &Child) {
    let _ = kill_process_group(Pid::from_child(leader), Signal::CONT);
}

pub fn kill_group(leader: &Child) {
    let _ = kill_process_group(Pid::from_child(leader), Signal::KILL);
}
