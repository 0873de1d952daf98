//! Ends a job early, in good order.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::problem::{Problem, Result};

/// Its clones are raised together. Every wait must call [`Cancel::check`] often.
#[derive(Clone, Debug, Default)]
pub struct Cancel {
    flag: Arc<AtomicBool>,
    parent: Option<Arc<Cancel>>,
}

impl Cancel {
    /// One that is raised with this one, and can also be raised alone.
    pub fn child(&self) -> Cancel {
        Cancel { flag: Arc::default(), parent: Some(Arc::new(self.clone())) }
    }

    /// For a signal handler to set.
    pub fn flag(&self) -> Arc<AtomicBool> {
        self.flag.clone()
    }

    pub fn raise(&self) {
        self.flag.store(true, Ordering::Relaxed);
    }

    pub fn check(&self) -> Result<()> {
        match self.flag.load(Ordering::Relaxed) {
            true => Err(Problem::Interrupted),
            false => self.parent.as_deref().map_or(Ok(()), Cancel::check),
        }
    }
}
