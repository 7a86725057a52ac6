//! Spells a group that runs on several compute units as a cluster of NVIDIA's thread blocks, side by side along `x`.

use super::{Operand, Writer};
use updraft_ir::{Builtin, Type};

impl Writer<'_> {
    pub(super) fn place_in_cluster(&mut self, result: Operand, builtin: Builtin) {
        let (registers, dimension): (&[&str], _) = match builtin {
            Builtin::LocalId(d) => (&["cluster_ctaid", "ntid", "tid"], d),
            Builtin::LocalSize(d) => (&["cluster_nctaid", "ntid"], d),
            Builtin::GroupId(d) => (&["clusterid"], d),
            Builtin::GroupCount(d) => (&["nclusterid"], d),
            _ => unreachable!("{builtin:?} in a kernel"),
        };
        let (side, part) = (char::from(b'x' + dimension), self.temporary(Type::I32));
        put!(self, "mov.u32 {result}, %{}.{side}", registers[0]);
        for (register, operation) in registers[1..].iter().zip(["mul.lo", "add"]) {
            put!(self, "mov.u32 {part}, %{register}.{side}");
            put!(self, "{operation}.u32 {result}, {result}, {part}");
        }
    }

    /// As at a block's barrier, a thread that has exited counts as arrived.
    pub(super) fn meet_cluster(&mut self) {
        put!(self, "barrier.cluster.arrive.release");
        put!(self, "barrier.cluster.wait.acquire");
    }
}
