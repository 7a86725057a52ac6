//! The lowering that all emitters share.
//!
//! It rewrites a kernel into the part of the IR that the target has instructions for, and then gives each pure value
//! a place. In its result there are no checks, and `arithmetic` lists what emitters may assume of operands.

mod arithmetic;
mod atomics;
mod branches;
mod capabilities;
mod checks;
mod copies;
mod denormals;
mod divergence;
mod division;
mod doubles;
mod expr;
mod float_order;
mod group_checks;
mod indices;
mod lanes;
mod last_values;
mod linear;
mod long_atomics;
mod loops;
mod matrices;
mod memory;
mod mixing;
mod placement;
mod predication;
#[cfg(test)]
mod predication_tests;
mod print;
mod rejoin;
mod routines;
mod runs;
mod scopes;
mod soft_float;
mod tallies;
#[cfg(test)]
mod tests;
mod thread_ids;
mod walk;

pub use capabilities::use_of_double;
pub use doubles::SoftDouble;
pub use linear::{Line, Listing, Mark};
pub use long_atomics::may_lock;
pub use memory::{ARRAY_ALIGNMENT, Memory, table_elements};
pub use placement::{Body, Step};

use crate::{Error, Options, RUNTIME_SLOTS, Slot, names};
use cranelift_entity::EntityRef;
use memory::array_bytes;
use routines::Routines;
use rustc_hash::FxHashSet;
use std::collections::BTreeMap;
use updraft_ir::{
    BinaryOp, Buffer, Builtin, CodeFormat, Effect, Function, Label, Loc, LocData, Node, Space, Stmt, SubgroupOp,
    Target, Value, Values,
};
use walk::{each_region, live_values, replace_values, rewrite_ops};

/// A kernel, or one of its routines, that is ready to be spelt.
#[derive(Default)]
pub struct Kernel {
    pub function: Function,
    pub entry: String,
    pub slots: Vec<Slot>,
    pub memory: BTreeMap<Buffer, Memory>,
    pub local_bytes: u32,
    pub can_fail: bool,
    /// The compute units that each of its groups runs on, if those are clusters.
    pub cluster: Option<u32>,
    /// Whether it multiplies strips in local memory. That needs more alignment, so it has no other local array.
    pub has_products: bool,
    /// What its calls name.
    pub routines: Vec<Kernel>,
    /// Whether its device flushes `float` denormals.
    pub flushes: bool,
    /// The labels that only failing threads exit to.
    cold: FxHashSet<Label>,
    /// The labels that [`rejoin`] added.
    meetings: FxHashSet<Label>,
    source_lines: bool,
}

/// Lowers `source` for `target`.
pub fn lower(source: &Function, target: &Target, options: &Options) -> Result<Kernel, Error> {
    let slots = Slot::all(source);
    capabilities::require_arithmetic(source, target, options)?;
    capabilities::require_slots(&slots, target)?;

    let (mut function, mut routines) = (source.clone(), Routines::default());
    predication::lower(&mut function, target);
    let meetings = rejoin::lower(&mut function, target);
    copies::lower(&mut function, target);
    atomics::lower(&mut function, target);
    print::lower(&mut function, target);
    doubles::lower(&mut function, target, options, &mut routines);
    denormals::guard(&mut function, target, options, &mut routines);
    float_order::pin(&mut function, target, options);
    let can_fail = function.body.any_effect(|effect| matches!(effect, Effect::Check(_)));
    let reporting = checks::lower(&mut function, target, options);
    long_atomics::lower(&mut function, target, reporting.flag);
    let hidden_ids = thread_ids::hide(&mut function, target);
    last_values::chain(&mut function, target);
    branches::split(&mut function, target);
    if target.format != CodeFormat::OpenClC {
        loops::rotate(&mut function);
    }

    let addressed = [(reporting.record, 0), (reporting.flag, 1)];
    let memory =
        memory::survey(&function, target, addressed.into_iter().chain(source.global_buffers().zip(RUNTIME_SLOTS..)));
    let bytes_in = |space| {
        let arrays = memory.iter().filter(|(buffer, _)| function.buffers[**buffer].space == space);
        arrays.map(|(&buffer, memory)| array_bytes(&function, buffer, memory)).sum()
    };
    let local_bytes = capabilities::require_local_memory(bytes_in(Space::Local), target)?;
    capabilities::require_private_memory(bytes_in(Space::Private), function.group_size, target)?;

    arithmetic::lower(&mut function, target, options);
    mixing::expose_divergence(&mut function, target, hidden_ids);
    indices::rebase(&mut function);
    if !matches!(target.format, CodeFormat::Ptx { .. }) {
        indices::widen(&mut function);
    }
    let has_products =
        function.body.any_effect(|effect| matches!(effect, Effect::Subgroup(SubgroupOp::StartProduct { .. })));
    let entry = names::entry(&function.name, target.format);
    let (cold, source_lines, flushes) = (reporting.cold, options.source_lines, !target.denormals);
    let routine = |function: Function| Kernel {
        entry: format!("{entry}_{}", function.name),
        function,
        flushes,
        ..Kernel::default()
    };
    let routines = routines.0.into_iter().map(routine).collect();
    let cluster = function.group_size.map(|size| target.units_of_group(size.iter().product()));
    Ok(Kernel {
        cluster: cluster.filter(|&units| units > 1),
        function,
        entry,
        slots,
        memory,
        local_bytes,
        can_fail,
        has_products,
        routines,
        flushes,
        cold,
        meetings,
        source_lines,
    })
}

impl Kernel {
    /// What it gives, if it is a routine.
    pub fn result(&self) -> Option<Value> {
        self.function.body.end.args().first().copied()
    }

    /// The values that a routine computes, in order.
    pub fn steps(&self) -> Vec<Value> {
        let computed = |step| if let Step::Let(value) = step { Some(value) } else { None };
        self.body().steps.into_iter().filter_map(computed).collect()
    }

    /// The function, with no calls.
    pub fn into_inlined(mut self) -> Function {
        let routines: Vec<_> = self.routines.iter().map(|routine| &routine.function).collect();
        routines::inline_all(&mut self.function, &routines);
        self.function
    }

    /// The statements, with each pure value in its place.
    pub fn body(&self) -> Body<'_> {
        placement::place(&self.function, &self.cold)
    }

    /// An index as a signed base and a constant number of elements, whose sum does not overflow. The base is an
    /// `I32` for PTX, and otherwise an `I64`.
    pub fn split_index(&self, index: Value) -> (Value, u32) {
        indices::split(&self.function.values, index)
    }

    /// The values that `stmt` needs on entry. An index needs only its base.
    pub fn operands(&self, stmt: &Stmt) -> updraft_ir::ValueList {
        indices::operands(&self.function.values, stmt)
    }

    /// The parameters and builtins that are used, which emitters read on entry.
    pub fn inputs(&self) -> impl Iterator<Item = (Value, Node)> {
        let values = &self.function.values;
        let all = (0..values.count()).map(Value::new).map(|value| (value, values[value]));
        all.filter(|(_, node)| matches!(node, Node::Param(..) | Node::Builtin(_)))
    }

    /// The slot of the scalar parameter with this position.
    pub fn slot_of_param(&self, position: u32) -> usize {
        if self.result().is_some() {
            return position as usize;
        }
        // The lowering has added the launch's number as the last parameter.
        let own = self.function.params.len() - 1;
        if position as usize == own { RUNTIME_SLOTS - 1 } else { self.slots.len() - own + position as usize }
    }

    /// The size of a buffer that is not global, padded to [`ARRAY_ALIGNMENT`].
    pub fn array_bytes(&self, buffer: Buffer) -> u64 {
        array_bytes(&self.function, buffer, &self.memory[&buffer])
    }

    /// The user's file and line to mark code from `loc` with, if they are wanted and known.
    pub fn source_line(&self, loc: Option<Loc>) -> Option<(&str, u32)> {
        let LocData { file, line, .. } = self.function.source.users_frame(loc.filter(|_| self.source_lines))?;
        Some((file.as_deref()?, (*line)?))
    }
}

/// An `I32` zero that the driver cannot foresee: no launch has 2^31 groups along an axis.
fn hidden_zero(values: &mut Values, axis: u8) -> Value {
    let groups = values.builtin(Builtin::GroupCount(axis));
    values.binary_imm(BinaryOp::UShr, groups, 31)
}
