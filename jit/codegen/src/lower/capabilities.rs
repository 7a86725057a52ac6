//! Refuses what a device cannot do exactly.

use crate::{Error, Options, RUNTIME_SLOTS, Slot};
use cranelift_entity::{EntityRef, EntitySet};
use updraft_ir::{CodeFormat, DeviceKind, Effect, Function, Loc, Op, Stmt, Target, Type, Value};

/// CUDA passes 4096 bytes of parameters.
const PTX_SLOTS: usize = 512;

/// Fails if the kernel needs a `double` that neither the device nor software can give. Only a driver can print one.
pub fn require_arithmetic(function: &Function, target: &Target, options: &Options) -> Result<(), Error> {
    let prints_double = |op: &Op| {
        matches!(op.effect, Effect::Print(_)) && op.args.iter().any(|&arg| function.values.ty(arg) == Type::F64)
    };
    let need = match options.soft_double {
        _ if target.fp64 => None,
        Some(_) => find_need(function, |_| false, prints_double).map(|loc| ("prints a", loc)),
        None => use_of_double(function).map(|loc| ("computes with", loc)),
    };
    let stack = |loc| function.source.stack(loc).map(|frame| format!("    at {frame}\n")).collect();
    need.map_or(Ok(()), |(deed, loc)| Err(Error::NoFp64 { deed, stack: stack(loc) }))
}

/// If a kernel has a `double`, the source line nearest to its first use.
pub fn use_of_double(kernel: &Function) -> Option<Option<Loc>> {
    find_need(kernel, |value| kernel.values.ty(value) == Type::F64, |_| false)
}

/// Fails if the slots cannot be passed.
pub fn require_slots(slots: &[Slot], target: &Target) -> Result<(), Error> {
    if matches!(target.format, CodeFormat::Ptx { .. }) && slots.len() > PTX_SLOTS {
        return Err(Error::TooManyArguments {
            wanted: slots.len() - RUNTIME_SLOTS,
            available: PTX_SLOTS - RUNTIME_SLOTS,
        });
    }
    Ok(())
}

/// Fails if a group cannot have `wanted` bytes.
pub fn require_local_memory(wanted: u64, target: &Target) -> Result<u32, Error> {
    let available = target.local_memory;
    u32::try_from(wanted).ok().filter(|&bytes| bytes <= available).ok_or(Error::LocalMemory { wanted, available })
}

/// If the kernel uses a value or an operation that passes its test, the nearest source line.
fn find_need(
    function: &Function,
    value_needs: impl Fn(Value) -> bool,
    op_needs: impl Fn(&Op) -> bool,
) -> Option<Option<Loc>> {
    let mut needy = EntitySet::new();
    for value in (0..function.values.count()).map(Value::new) {
        if value_needs(value) || function.values[value].operands().iter().any(|&operand| needy.contains(operand)) {
            needy.insert(value);
        }
    }
    let mut latest: Option<Loc> = None;
    let found = function.body.any(&mut |stmt| {
        let (loc, own) = match stmt {
            Stmt::Op(op) => (op.loc, op_needs(op)),
            Stmt::Loop(repeat) => (repeat.loc, false),
            Stmt::For(count) => (count.loc, false),
            Stmt::If(_) | Stmt::Block(_) => (None, false),
        };
        latest = loc.or(latest);
        let passed_on = stmt.regions().iter().flat_map(|region| region.end.args());
        own || stmt.args().iter().chain(stmt.results()).chain(passed_on).any(|&value| needy.contains(value))
    });
    found.then_some(latest)
}

/// Refuses private arrays that would overflow a driver's stack, which no CPU driver checks.
pub fn require_private_memory(wanted: u64, group_size: Option<[u32; 3]>, target: &Target) -> Result<(), Error> {
    let threads = group_size.map_or(target.max_group_size, |size| size.iter().product()).max(1);
    let available = match target.kind {
        DeviceKind::Cpu => Target::PRIVATE_MEMORY.min(Target::CPU_GROUP_PRIVATE_MEMORY / u64::from(threads)),
        DeviceKind::Gpu => Target::PRIVATE_MEMORY,
    };
    if wanted <= available { Ok(()) } else { Err(Error::PrivateMemory { wanted, available }) }
}
