//! Proves that an index is a multiple of a power of two.

use super::{Guard, Poly};
use crate::{Context, Variance};
use rustc_hash::FxHashMap;
use updraft_ir::{BinaryOp, Buffer, Node, Region, Stmt, Value};

/// The start and step of each counter in a region.
#[derive(Debug, Default)]
pub struct Strides(FxHashMap<Value, [Value; 2]>);

impl Strides {
    /// Finds the loops of `region`.
    pub fn of(region: &Region) -> Strides {
        let mut strides = Strides::default();
        region.walk(&mut |stmt| {
            if let Stmt::For(count) = stmt {
                strides.0.insert(count.index, [count.start, count.step]);
            }
        });
        strides
    }
}

impl Context<'_> {
    /// The most elements of `buffer` that one access can move.
    pub fn widest_access(&self, buffer: Buffer) -> u32 {
        if self.unaligned.contains(&buffer) { 1 } else { 16 / self.function.buffers[buffer].element.bytes() }
    }

    /// Whether `value` is a multiple of `factor`, a power of two. Overflow cannot change that.
    pub fn is_multiple(&mut self, strides: &Strides, value: Value, factor: u32) -> bool {
        let poly = self.poly(value);
        self.is_poly_multiple(strides, &poly, factor)
    }

    /// [`Context::is_multiple`] for a polynomial.
    pub fn is_poly_multiple(&mut self, strides: &Strides, poly: &Poly, factor: u32) -> bool {
        let uniform = poly.filter(|term| term.iter().all(|&atom| self.is_uniform(atom)));
        let varying = poly.minus(&uniform);
        self.attempt(|cx| {
            cx.assume.assume(&cx.function.values, Guard::Multiple(uniform, factor))
                && varying.terms().iter().all(|(atoms, coefficient)| {
                    let lacking = factor >> coefficient.trailing_zeros().min(factor.trailing_zeros());
                    lacking == 1 || atoms.iter().any(|&atom| cx.is_atom_multiple(strides, atom, lacking))
                })
        })
    }

    fn is_atom_multiple(&mut self, strides: &Strides, atom: Value, factor: u32) -> bool {
        let both = match self[atom] {
            _ if self.is_uniform(atom) => return self.assume.multiple(&self.function.values, atom, factor),
            Node::Binary(BinaryOp::And, a, b) => return [b, a].iter().any(|&x| self.is_multiple(strides, x, factor)),
            Node::Binary(BinaryOp::Min | BinaryOp::Max | BinaryOp::Or | BinaryOp::Xor, a, b)
            | Node::Select(_, a, b) => [a, b],
            _ if strides.0.contains_key(&atom) => strides.0[&atom],
            _ => return false,
        };
        self.attempt(|cx| both.iter().all(|&operand| cx.is_multiple(strides, operand, factor)))
    }
}

/// Whether `index` moves by the same step for each of `counter`.
pub(crate) fn is_affine(cx: &mut Context, index: Value, counter: Value) -> bool {
    let ((stride, rest), mut variance) = (cx.poly(index).split(counter), Variance::of([counter]));
    !stride.atoms().chain(rest.atoms()).any(|atom| variance.varies(cx, atom))
}

/// Whether consecutive values of `counter` give consecutive indices.
pub fn is_adjacent(cx: &mut Context, index: Value, counter: Value) -> bool {
    cx.poly(index).split(counter).0.as_constant() == Some(1) && is_affine(cx, index, counter)
}
