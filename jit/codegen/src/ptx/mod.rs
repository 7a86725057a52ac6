//! Spells a lowered kernel as PTX.
//!
//! Each value has the register of its number, and each buffer one that holds its address. `ptxas` renames and
//! coalesces them, and shares the addresses that accesses compute alike.

/// A loop that carries this many values may need all of a thread's registers.
const CROWDED_VALUES: usize = 80;

/// Appends an instruction.
macro_rules! put {
    ($writer:expr, $($format:tt)*) => {
        $writer.instruction(format_args!($($format)*))
    };
}

mod bytes;
mod cluster;
mod memory;
mod overlap;
mod routines;
mod subgroup;
mod values;

use crate::lower::{Kernel, Line, Listing, Mark};
use crate::names;
use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;
use std::fmt::{self, Display, Write};
use updraft_ir::{Builtin, Effect, Loc, Node, Op, Scalar, Type, Value};

/// More shared memory than this must be asked for at launch.
const STATIC_SHARED_BYTES: u32 = 48 * 1024;

/// The shared memory that a launch must ask for.
pub fn dynamic_local_bytes(kernel: &Kernel) -> u32 {
    if kernel.local_bytes > STATIC_SHARED_BYTES || kernel.has_products { kernel.local_bytes } else { 0 }
}

pub fn emit(kernel: &Kernel, sm: u32) -> String {
    let mut writer = Writer::new(kernel, sm);
    writer.globals.extend(kernel.routines.iter().map(|routine| Writer::new(routine, sm).routine()));
    writer.declare_buffers();
    writer.read_inputs();
    // Groups that start early crowd onto the compute units that come free first.
    if sm >= 90 && !kernel.function.is_long {
        writer.await_predecessor();
    }
    writer.listing(&Listing::of(kernel));
    writer.finish(sm).expect("strings grow")
}

/// The newest architecture that a device runs and the emitter knows, with the first PTX version that has it. The
/// driver compiles for the actual device.
fn architecture(sm: u32, has_products: bool, multiplies_fp8: bool) -> (&'static str, &'static str) {
    match sm {
        90 if has_products => ("90a", "8.0"),
        90.. => ("90", if multiplies_fp8 { "8.4" } else { "8.0" }),
        89.. if multiplies_fp8 => ("89", "8.4"),
        80.. => ("80", "7.0"),
        75.. => ("75", "6.5"),
        70.. => ("70", "6.3"),
        60.. => ("60", "6.3"),
        _ => ("50", "6.3"),
    }
}

/// A register or a constant.
#[derive(Clone, Copy, PartialEq)]
enum Operand {
    Register(Type, usize),
    Constant(Scalar),
}

impl Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Operand::Register(Type::Bool, number) => write!(f, "%p{number}"),
            Operand::Register(Type::I32 | Type::F32, number) => write!(f, "%r{number}"),
            Operand::Register(Type::I64 | Type::F64, number) => write!(f, "%d{number}"),
            Operand::Constant(Scalar::Bool(x)) => write!(f, "%{x}"),
            Operand::Constant(Scalar::I32(x)) => write!(f, "{x}"),
            Operand::Constant(Scalar::I64(x)) => write!(f, "{x:#x}"),
            Operand::Constant(Scalar::F32(x)) => write!(f, "0f{:08X}", x.to_bits()),
            Operand::Constant(Scalar::F64(x)) => write!(f, "0d{:016X}", x.to_bits()),
        }
    }
}

/// The suffix of an instruction on `ty`.
fn suffix(ty: Type) -> &'static str {
    match ty {
        Type::Bool => "pred",
        Type::I32 => "s32",
        Type::I64 => "s64",
        Type::F32 => "f32",
        Type::F64 => "f64",
    }
}

struct Writer<'a> {
    kernel: &'a Kernel,
    /// Declarations outside the entry.
    globals: String,
    code: String,
    registers: usize,
    files: Vec<&'a str>,
    multiplies_fp8: bool,
    /// Whether loads and stores can have a scope, as from compute capability 7.0.
    has_scopes: bool,
    packs_halves: bool,
    /// Whether a copy can ask for the rest of its line, which takes PTX 7.4.
    fetches_lines: bool,
    origins: FxHashMap<Value, [bytes::Byte; 4]>,
    /// The sums of products that are under way, each with the value whose register it shares.
    accumulators: FxHashMap<Value, Value>,
}

impl<'a> Writer<'a> {
    fn new(kernel: &'a Kernel, sm: u32) -> Writer<'a> {
        Writer {
            has_scopes: sm >= 70,
            packs_halves: sm >= 80,
            fetches_lines: sm >= 90,
            kernel,
            globals: String::new(),
            code: String::new(),
            registers: kernel.function.values.count(),
            files: Vec::new(),
            multiplies_fp8: false,
            origins: FxHashMap::default(),
            accumulators: FxHashMap::default(),
        }
    }

    fn declare_registers(&self) -> String {
        let count = self.registers;
        format!(
            "\t.reg .pred %true, %false, %p<{count}>;\n\t.reg .b16 %half;\n\t.reg .b32 %r<{count}>;\n\t.reg .b64 %d<{count}>;"
        )
    }

    fn instruction(&mut self, text: fmt::Arguments) {
        writeln!(self.code, "\t{text};").expect("strings grow");
    }

    fn ty(&self, value: Value) -> Type {
        self.kernel.function.values.ty(value)
    }

    fn operand(&self, value: Value) -> Operand {
        let value = self.accumulators.get(&value).copied().unwrap_or(value);
        self.kernel
            .function
            .values
            .as_const(value)
            .map_or(Operand::Register(self.ty(value), value.index()), Operand::Constant)
    }

    fn temporary(&mut self, ty: Type) -> Operand {
        self.registers += 1;
        Operand::Register(ty, self.registers - 1)
    }

    fn read_inputs(&mut self) {
        put!(self, "mov.pred %true, 1");
        put!(self, "mov.pred %false, 0");
        for (value, node) in self.kernel.inputs() {
            let result = self.operand(value);
            let (register, dimension) = match node {
                Node::Param(position, ty) => {
                    put!(self, "ld.param.{} {result}, [slot{}]", suffix(ty), self.kernel.slot_of_param(position));
                    continue;
                }
                Node::Builtin(builtin) if self.kernel.cluster.is_some() => {
                    self.place_in_cluster(result, builtin);
                    continue;
                }
                Node::Builtin(Builtin::LocalId(d)) => ("tid", d),
                Node::Builtin(Builtin::GroupId(d)) => ("ctaid", d),
                Node::Builtin(Builtin::LocalSize(d)) => ("ntid", d),
                Node::Builtin(Builtin::GroupCount(d)) => ("nctaid", d),
                _ => unreachable!("{node:?} in a kernel"),
            };
            put!(self, "mov.u32 {result}, %{register}.{}", char::from(b'x' + dimension));
        }
    }

    fn listing(&mut self, listing: &Listing) {
        self.share_accumulators(listing);
        // A jump fills a block's inbox, and the block copies that to its variables. So filling it early does no harm.
        let mut inboxes: SecondaryMap<Mark, Vec<Operand>> = SecondaryMap::new();
        for (mark, params) in &listing.params {
            let inbox = |&param| {
                if self.accumulators.contains_key(&param) {
                    self.operand(param)
                } else {
                    self.temporary(self.ty(param))
                }
            };
            inboxes[mark] = params.iter().map(inbox).collect();
        }
        let (mut bypassed, mut started) = (EntitySet::new(), EntitySet::new());
        let mut entries: SecondaryMap<Mark, u32> = SecondaryMap::new();
        for line in &listing.lines {
            if let Line::Jump(mark, _) = *line {
                entries[mark] += 1;
            }
        }
        // What the last branch has put in an inbox. The way out of a loop takes those values from there. With two live
        // copies of each, `ptxas` would think itself short of registers, and stop keeping operands in different banks.
        let mut passed: Option<(Mark, &[Value])> = None;
        let mut lines = listing.lines.iter().peekable();
        while let Some(&line) = lines.next() {
            match line {
                Line::Let(value) if self.joins_bytes(value) => {}
                Line::Let(value) => self.value(value),
                Line::Op(op) => {
                    passed = None;
                    self.op(op);
                }
                Line::Start(mark) if bypassed.contains(mark) => _ = lines.next(),
                Line::Start(mark) => {
                    started.insert(mark);
                    writeln!(self.code, "${mark}:").expect("strings grow");
                    self.copy_all(&self.operands(listing.params[mark]), &inboxes[mark]);
                }
                Line::Jump(mark, args) => {
                    let source = |arg: &Value| {
                        let (other, values) = passed.filter(|passed| passed.0 != mark)?;
                        Some(inboxes[other][values.iter().position(|value| value == arg)?])
                    };
                    let sources: Vec<_> = args.iter().map(|arg| source(arg).unwrap_or(self.operand(*arg))).collect();
                    self.copy_all(&inboxes[mark], &sources);
                    put!(self, "bra ${mark}");
                    let falls = matches!(lines.peek(), Some(&&Line::Start(next)) if next == mark && entries[mark] == 1);
                    passed = passed.filter(|_| falls && args.is_empty());
                }
                Line::Branch(test, arms) => {
                    // `ptxas` unrolls a loop only if its test jumps straight back, and a default that is set after a
                    // predicated load waits for that load.
                    let mut targets = arms;
                    passed = None;
                    if let Some((arm, &(mark, args))) =
                        (0..2).find_map(|arm| Some((arm, listing.shortcuts.get(&arms[arm])?)))
                    {
                        self.copy_all(&inboxes[mark], &self.operands(args));
                        passed = Some((mark, args)).filter(|_| started.contains(mark));
                        bypassed.insert(std::mem::replace(&mut targets[arm], mark));
                    }
                    match targets {
                        [yes, no] if yes == arms[0] => put!(self, "@!{} bra ${no}", self.operand(test)),
                        [yes, _] => put!(self, "@{} bra ${yes}", self.operand(test)),
                    }
                }
                Line::Return => {
                    passed = None;
                    put!(self, "ret");
                }
            }
        }
    }

    fn copy_all(&mut self, registers: &[Operand], sources: &[Operand]) {
        for (register, source) in registers.iter().zip(sources).filter(|(register, source)| register != source) {
            let Operand::Register(ty, _) = *register else { unreachable!("a constant is assigned") };
            put!(self, "mov.{} {register}, {source}", suffix(ty));
        }
    }

    fn op(&mut self, op: &Op) {
        self.mark_line(op.loc);
        match op.effect {
            Effect::Load(buffer) => self.load(buffer, op.args[0], &op.results),
            Effect::Store(buffer) => self.store(buffer, op.args[0], &op.args[1..]),
            Effect::Atomic(atomic, buffer) => self.atomic(atomic, buffer, op),
            Effect::Barrier if self.kernel.cluster.is_some() => self.meet_cluster(),
            Effect::Barrier => put!(self, "bar.sync 0"),
            Effect::Copy { to, from, count } => self.copy(to, from, count, &op.args),
            Effect::Subgroup(kind) => self.subgroup(kind, op),
            Effect::CommitCopies => put!(self, "cp.async.commit_group"),
            Effect::AwaitCopies(pending) => {
                put!(self, "cp.async.wait_group {pending}");
                if self.kernel.has_products {
                    // Products read shared memory by a path of their own.
                    put!(self, "fence.proxy.async.shared::cta");
                }
            }
            Effect::Print(ref format) => self.print(format, &op.args),
            _ => unreachable!("{:?} is lowered", op.effect),
        }
    }

    fn mark_line(&mut self, loc: Option<Loc>) {
        let Some((file, line)) = self.kernel.source_line(loc) else { return };
        let number = self.files.iter().position(|known| *known == file).unwrap_or_else(|| {
            self.files.push(file);
            self.files.len() - 1
        });
        writeln!(self.code, "\t.loc {} {line} 0", number + 1).expect("strings grow");
    }

    fn finish(self, sm: u32) -> Result<String, fmt::Error> {
        let registers = self.declare_registers();
        let Writer { kernel, globals, code, files, multiplies_fp8, .. } = self;
        let (architecture, version) = architecture(sm, kernel.has_products, multiplies_fp8);
        let mut text = format!(".version {version}\n.target sm_{architecture}\n.address_size 64\n\n");
        for (number, file) in (1..).zip(files) {
            writeln!(text, ".file {number} \"{}\"", names::printable(file))?;
        }
        let slots: Vec<String> = (0..kernel.slots.len()).map(|slot| format!("\t.param .u64 slot{slot}")).collect();
        writeln!(text, "{globals}\n.visible .entry {}(\n{}\n)", kernel.entry, slots.join(",\n"))?;
        if let Some([x, y, z]) = kernel.function.group_size {
            writeln!(text, ".reqntid {}, {y}, {z}", x / kernel.cluster.unwrap_or(1))?;
            if let Some(units) = kernel.cluster {
                writeln!(text, ".explicitcluster\n.reqnctapercluster {units}, 1, 1")?;
            }
            // Asked for nothing, `ptxas` gives a kernel that would spill even with all registers as few as it can.
            let is_crowded = kernel.function.body.any(&mut |stmt| stmt.params().len() >= CROWDED_VALUES);
            if let Some(groups) = kernel.function.resident_groups.or(is_crowded.then_some(1)) {
                writeln!(text, ".minnctapersm {groups}")?;
            }
        } else {
            // The launch may choose any size, so the registers must suffice for the largest.
            writeln!(text, ".maxntid 1024")?;
        }
        writeln!(text, "{{\n{registers}")?;
        writeln!(text, "{code}}}")?;
        Ok(text)
    }
}
