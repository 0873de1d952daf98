//! What keeps a job from giving a verdict.

use sparring_model::{Diagnostic, Error};

#[derive(Debug, thiserror::Error)]
pub enum Problem {
    /// Bad usage, a bad file, a limit, or an error in the model or an adapter program.
    #[error(transparent)]
    Bad(#[from] Error),
    /// The system could not be started or reached.
    #[error(transparent)]
    Unreachable(Error),
    /// The same, because nothing listens there, and not for a cause on this side such as no free port.
    #[error(transparent)]
    Refused(Error),
    #[error("interrupted")]
    Interrupted,
}

pub type Result<T, E = Problem> = std::result::Result<T, E>;

impl Problem {
    pub fn usage(message: impl Into<String>) -> Problem {
        Problem::Bad(Error::new(message))
    }

    pub fn unreachable(message: impl Into<String>) -> Problem {
        Problem::Unreachable(Error::new(message))
    }

    pub fn help(self, help: impl Into<String>) -> Problem {
        match self {
            Problem::Bad(error) => Problem::Bad(error.help(help)),
            Problem::Unreachable(error) => Problem::Unreachable(error.help(help)),
            Problem::Refused(error) => Problem::Refused(error.help(help)),
            Problem::Interrupted => self,
        }
    }

    pub fn error(&self) -> Error {
        match self {
            Problem::Bad(error) | Problem::Unreachable(error) | Problem::Refused(error) => error.clone(),
            Problem::Interrupted => Error::new("interrupted"),
        }
    }
}

impl From<Diagnostic> for Problem {
    fn from(diagnostic: Diagnostic) -> Problem {
        Problem::Bad(diagnostic.into())
    }
}
