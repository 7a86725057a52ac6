//! Lets a kernel start while the one before it is still running, which NVIDIA calls programmatic dependent launch.

use super::Writer;
use std::fmt::Write;
use updraft_ir::{Prefetch, Type};

impl Writer<'_> {
    /// Starts the kernel's prefetches, waits for the launch before this one, and lets the next one start.
    pub(super) fn await_predecessor(&mut self) {
        let kernel = self.kernel;
        let prefetches: Vec<_> =
            kernel.function.prefetches.iter().filter(|it| kernel.memory.contains_key(&it.buffer)).collect();
        if !prefetches.is_empty() {
            self.prefetch(&prefetches);
        }
        put!(self, "griddepcontrol.wait");
        put!(self, "griddepcontrol.launch_dependents");
    }

    /// All compute units see the same second-level cache, so a line there is never stale, whoever writes it later.
    fn prefetch(&mut self, prefetches: &[&Prefetch]) {
        let [group, a, b, first, length, share] = [(); 6].map(|()| self.temporary(Type::I32));
        let (test, address) = (self.temporary(Type::Bool), self.temporary(Type::I64));
        put!(self, "mov.u32 {a}, %tid.x");
        for side in ['y', 'z'] {
            put!(self, "mov.u32 {b}, %tid.{side}");
            put!(self, "or.b32 {a}, {a}, {b}");
        }
        put!(self, "setp.ne.u32 {test}, {a}, 0");
        put!(self, "@{test} bra $prefetched");
        put!(self, "mov.u32 {group}, %ctaid.z");
        for side in ['y', 'x'] {
            put!(self, "mov.u32 {a}, %nctaid.{side}");
            put!(self, "mov.u32 {b}, %ctaid.{side}");
            put!(self, "mad.lo.u32 {group}, {group}, {a}, {b}");
        }
        for Prefetch { buffer, params } in prefetches {
            for (position, register) in (*params..).zip([first, length, share]) {
                put!(self, "ld.param.u32 {register}, [slot{}]", self.kernel.slot_of_param(position));
            }
            // No group's start may wrap around into the range.
            put!(self, "mul.wide.u32 {address}, {group}, {share}");
            put!(self, "cvt.sat.s32.u64 {a}, {address}");
            put!(self, "sub.s32 {b}, {length}, {a}");
            put!(self, "min.s32 {b}, {b}, {share}");
            put!(self, "setp.gt.s32 {test}, {b}, 0");
            put!(self, "add.u32 {a}, {a}, {first}");
            put!(self, "mad.wide.u32 {address}, {a}, {}, %{buffer}", Prefetch::UNIT_BYTES);
            put!(self, "mul.lo.u32 {b}, {b}, {}", Prefetch::UNIT_BYTES);
            put!(self, "@{test} cp.async.bulk.prefetch.L2.global [{address}], {b}");
        }
        writeln!(self.code, "$prefetched:").expect("strings grow");
    }
}
