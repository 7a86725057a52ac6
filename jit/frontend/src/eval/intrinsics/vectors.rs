//! The Vector API, as scalar code. Each of its operations has a plain loop over the lanes, for JVMs with no SIMD.
//!
//! Those loops are unrolled, so that a vector is a few values. What the API would cache on first use is made afresh.

use super::super::{Evaluator, Flow};
use crate::class::Invocation;

pub(super) const IMPLEMENTATIONS: &str = "jdk/incubator/vector/VectorOperators$ImplCache";

impl Evaluator<'_> {
    /// Whether the code at hand is the API's own.
    pub fn is_in_vector_api(&self) -> bool {
        self.frames.last().is_some_and(|frame| frame.method.class.starts_with("jdk.incubator.vector."))
    }

    /// Evaluates `find(operator, opcode, supplier)`.
    pub(super) fn find_implementation(&mut self) -> Flow<bool> {
        let (supplier, opcode) = (self.pop_ref()?, self.pop_int()?);
        self.pop_slots(2)?;
        let opcode = self.constant_int(opcode)?.map_or(opcode, |known| self.int(known));
        self.push(supplier);
        self.push(opcode);
        self.invoke_library(Invocation::Virtual, "java/util/function/IntFunction", "apply", "(I)Ljava/lang/Object;")?;
        let implementation = self.pop_ref()?;
        if implementation.only() == Some(super::Referent::Null) {
            return self.refuse("it applies an operator to vectors of a type that lacks it", "Use another operator.");
        }
        self.push(implementation);
        Ok(true)
    }
}
