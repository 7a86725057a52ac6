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

pub use capabilities::use_of_double;
pub use doubles::SoftDouble;
pub use linear::{Line, Listing, Mark};
pub use long_atomics::may_lock;
pub use placement::{Body, Step};

use crate::{Error, Options, RUNTIME_SLOTS, Slot, names};
use cranelift_entity::{EntityRef, EntitySet, SecondaryMap, packed_option::PackedOption};
use routines::Routines;
use rustc_hash::FxHashSet;
use std::collections::BTreeMap;
use updraft_ir::{
    Buffer, CodeFormat, Effect, Function, Label, Loc, LocData, Node, Op, Region, Space, Stmt, SubgroupOp, Target,
    Value, Values,
};

/// The alignment of every array that a kernel declares.
pub const ARRAY_ALIGNMENT: u32 = 16;

/// A buffer that the kernel accesses.
#[derive(Clone, Copy, Debug, Default)]
pub struct Memory {
    /// The slot that holds a global buffer's address.
    pub slot: Option<usize>,
    /// The number of elements in any other buffer, at least 1.
    pub length: u32,
    /// Whether nothing changes it while the kernel runs.
    pub read_only: bool,
    /// Whether C's `restrict` holds for it.
    pub exclusive: bool,
    /// Whether a private array's address must be stored somewhere, so that the driver leaves its layout alone.
    ///
    /// Intel's CPU driver otherwise interleaves the copies of the threads that it vectorises, and under divergent
    /// control flow then reads the wrong thread's elements. PoCL splits an array with volatile loads into scalars that
    /// keep the array's alignment, packs the threads' copies of those with no padding, and crashes on an aligned store.
    pub escapes: bool,
    /// Whether its loads must be volatile, so that the driver neither repeats them later nor gathers them into vectors.
    pub volatile: bool,
}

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
        survey_memory(&function, target, addressed.into_iter().chain(source.global_buffers().zip(RUNTIME_SLOTS..)));
    let bytes_in = |space| {
        let arrays = memory.iter().filter(|(buffer, _)| function.buffers[**buffer].space == space);
        arrays.map(|(&buffer, memory)| array_bytes(&function, buffer, memory)).sum()
    };
    let local_bytes = capabilities::require_local_memory(bytes_in(Space::Local), target)?;
    capabilities::require_private_memory(bytes_in(Space::Private), function.group_size, target)?;

    arithmetic::lower(&mut function, target, options);
    divergence::expose(&mut function, target, hidden_ids);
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

fn array_bytes(function: &Function, buffer: Buffer, memory: &Memory) -> u64 {
    let bytes = u64::from(memory.length) * u64::from(function.buffers[buffer].element.bytes());
    bytes.next_multiple_of(ARRAY_ALIGNMENT.into())
}

fn survey_memory(
    function: &Function,
    target: &Target,
    slots: impl Iterator<Item = (Buffer, usize)>,
) -> BTreeMap<Buffer, Memory> {
    let slots: BTreeMap<Buffer, usize> = slots.collect();
    let (mut used, mut written, mut atomic) = (EntitySet::new(), EntitySet::new(), EntitySet::new());
    let mut has_barrier = false;
    function.body.walk_ops(|op| {
        op.effect.clone().map_buffers(|buffer| {
            used.insert(buffer);
            buffer
        });
        written.extend(op.effect.writes());
        atomic.extend(op.effect.writes().filter(|_| matches!(op.effect, Effect::Atomic(..))));
        has_barrier |= op.effect == Effect::Barrier;
    });
    let tallies = tallies::at_risk(function, target);
    let describe = |buffer: Buffer| {
        let read_only = !written.iter().any(|other| function.may_alias(buffer, other));
        let alone = !used.iter().any(|other| other != buffer && function.may_alias(buffer, other));
        let length = function.constant_length(buffer).unwrap_or(0).max(1);
        let may_repeat = target.quirks.repeats_loads && has_barrier && !read_only;
        let may_interleave = target.quirks.misses_joins && length > 1;
        Memory {
            slot: slots.get(&buffer).copied(),
            length,
            escapes: function.buffers[buffer].space == Space::Private && (may_interleave || may_repeat),
            read_only,
            volatile: may_repeat || tallies.contains(&buffer),
            // `restrict` would let a compiler keep an element in a register while another thread changes it.
            exclusive: read_only || (alone && !has_barrier && !atomic.contains(buffer)),
        }
    };
    used.iter().map(|buffer| (buffer, describe(buffer))).collect()
}

/// Replaces each operation, at any depth, by what `rewrite` appends.
fn rewrite_ops(region: &mut Region, rewrite: &mut impl FnMut(Op, &mut Vec<Stmt>)) {
    for mut stmt in std::mem::take(&mut region.stmts) {
        if let Stmt::Op(op) = stmt {
            rewrite(op, &mut region.stmts);
        } else {
            stmt.regions_mut().iter_mut().for_each(|inner| rewrite_ops(inner, rewrite));
            region.stmts.push(stmt);
        }
    }
}

/// The values that `body` defines or needs.
fn live_values(body: &Region, values: &Values) -> EntitySet<Value> {
    let mut live = EntitySet::new();
    body.walk_uses(&mut |value| _ = live.insert(value));
    body.walk(&mut |stmt| live.extend(stmt.params().into_iter().chain(stmt.results().iter().copied())));
    for value in (0..values.count()).rev().map(Value::new) {
        if live.contains(value) {
            live.extend(values[value].operands());
        }
    }
    live
}

/// Replaces each of those, in their order, by what `replace` makes of it and of its node on the new operands.
fn replace_values(body: &mut Region, old: &Values, mut replace: impl FnMut(Value, Node) -> Value) {
    let mut new: SecondaryMap<Value, PackedOption<Value>> = SecondaryMap::with_capacity(old.count());
    for value in live_values(body, old).iter() {
        new[value] = replace(value, old[value].map(|operand| new[operand].unwrap())).into();
    }
    body.map_uses(&mut |value| new[value].unwrap());
    body.walk_mut(&mut |stmt| {
        stmt.params_mut().into_iter().for_each(|param| *param = new[*param].unwrap());
        stmt.results_mut().iter_mut().for_each(|result| *result = new[*result].unwrap());
    });
}

/// Visits `region` and every region inside it, inner ones first.
fn each_region(region: &mut Region, visit: &mut impl FnMut(&mut Region)) {
    region.stmts.iter_mut().flat_map(Stmt::regions_mut).for_each(|inner| each_region(inner, visit));
    visit(region);
}

/// An `I32` zero that the driver cannot foresee: no launch has 2^31 groups along an axis.
fn hidden_zero(values: &mut updraft_ir::Values, axis: u8) -> Value {
    let groups = values.builtin(updraft_ir::Builtin::GroupCount(axis));
    values.binary_imm(updraft_ir::BinaryOp::UShr, groups, 31)
}

/// The bits of the first `length` elements of a constant table, which zeros follow.
pub fn table_elements(bytes: &[u8], element: updraft_ir::Element, length: u32) -> impl Iterator<Item = u64> {
    let bits = |bytes: &[u8]| bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
    bytes.chunks(element.bytes() as usize).map(bits).chain(std::iter::repeat(0)).take(length as usize)
}
