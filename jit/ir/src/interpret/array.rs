//! Memory for callers that have none of their own.

use super::Bytes;
use super::memory::{read_bits, write_bits};
use crate::{Element, Scalar};
use std::cell::Cell;

/// What any access needs.
const ALIGNMENT: usize = 16;

/// The elements of a global buffer, aligned for the widest access. Two are equal if their elements are, and all NaNs
/// count as equal.
pub struct Array {
    element: Element,
    storage: Vec<Cell<u8>>,
}

impl Array {
    /// An array of `elements`, which are stored as a store would.
    pub fn new(element: Element, elements: impl IntoIterator<Item = impl Into<Scalar>>) -> Array {
        let elements: Vec<Scalar> = elements.into_iter().map(Into::into).collect();
        let size = element.bytes() as usize;
        let array = Array { element, storage: vec![Cell::new(0); elements.len() * size + ALIGNMENT] };
        array.bytes().chunks(size).zip(elements).for_each(|(bytes, scalar)| write_bits(bytes, scalar.bits()));
        array
    }

    /// Its memory.
    pub fn bytes(&self) -> Bytes<'_> {
        &self.storage[self.storage.as_ptr().align_offset(ALIGNMENT)..][..self.storage.len() - ALIGNMENT]
    }

    /// Its elements, as loads would give them.
    pub fn elements(&self) -> Vec<Scalar> {
        self.bytes().chunks(self.element.bytes() as usize).map(|bytes| self.element.load(read_bits(bytes))).collect()
    }
}

impl Clone for Array {
    fn clone(&self) -> Array {
        Array::new(self.element, self.elements())
    }
}

impl PartialEq for Array {
    fn eq(&self, other: &Array) -> bool {
        let numbers = |array: &Array| {
            array.elements().into_iter().map(|x| Some(x).filter(|x| !x.as_float().is_some_and(f64::is_nan)))
        };
        numbers(self).eq(numbers(other))
    }
}

impl std::fmt::Debug for Array {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "[{}]", self.elements().iter().map(Scalar::to_string).collect::<Vec<_>>().join(", "))
    }
}
