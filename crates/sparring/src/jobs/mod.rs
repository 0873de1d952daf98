//! One module for each job: options and a context in, a typed result out. A result's JSON is its serialised form.

pub mod force;
pub mod judge;
pub mod replay;
pub mod run;
pub mod test;

pub mod connect;
mod examine;
pub mod faults;
pub mod generator;
mod goal;
pub mod plan;
