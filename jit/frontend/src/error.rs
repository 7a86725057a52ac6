//! Why a task was not translated.

use crate::HostError;
use std::fmt;
use updraft_ir::LocData;

/// Why a task was not translated.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The task does something that no kernel can.
    #[error(transparent)]
    Refused(#[from] Box<Refusal>),
    /// The JVM threw an exception, which the host holds.
    #[error("the JVM threw an exception while a task was being translated")]
    Thrown,
}

/// What a task cannot do, where, and what the user can do about it.
#[derive(Clone, Debug, thiserror::Error)]
pub struct Refusal {
    /// The task's method, as `Class.method`.
    pub task: String,
    /// The cause, as a clause with no full stop.
    pub cause: String,
    /// The way out, as a sentence.
    pub advice: String,
    /// The Java stack, innermost first.
    pub stack: Vec<LocData>,
}

impl Refusal {
    /// How many frames are shown from each end of a long stack.
    const SHOWN: usize = 8;
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Cannot compile {}: {}.", self.task, self.cause)?;
        let hidden = Self::SHOWN..self.stack.len().saturating_sub(Self::SHOWN);
        for (position, frame) in self.stack.iter().enumerate() {
            if !hidden.contains(&position) {
                writeln!(f, "    at {frame}")?;
            } else if position == hidden.start {
                writeln!(f, "    ... {} more", hidden.len())?;
            }
        }
        f.write_str(&self.advice)
    }
}

/// A refusal that does not know its place yet.
#[derive(Clone, Debug)]
pub(crate) struct Problem {
    pub cause: String,
    pub advice: String,
}

impl Problem {
    pub fn new(cause: impl Into<String>, advice: impl Into<String>) -> Problem {
        Problem { cause: cause.into(), advice: advice.into() }
    }

    /// Bytecode that the JVM's verifier would reject.
    pub fn malformed(what: impl fmt::Display) -> Problem {
        Problem::new(format!("the bytecode is malformed ({what})"), "Compile the class again.")
    }
}

impl From<Problem> for HostError {
    fn from(Problem { cause, advice }: Problem) -> HostError {
        HostError::Unavailable { cause, advice }
    }
}
