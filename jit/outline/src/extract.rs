//! Makes a function of a kernel's statements. What the host can compute becomes a parameter.

use crate::prefetch::Range;
use rustc_hash::{FxHashMap, FxHashSet};
use updraft_analysis::{Context, Footprint, used_values};
use updraft_ir::{
    Block, Buffer, BufferData, CompareOp, End, Function, Label, Loop, Node, Prefetch, Region, Space, Stmt, Type, Value,
};
use updraft_schedule::Kernel;

/// Past this many parameters, a kernel gets the task's own and computes the rest: drivers limit their number.
const MAX_DERIVED_PARAMS: usize = 64;

pub(super) struct Extracted {
    pub function: Function,
    /// The task's buffer for each of the kernel's global buffers.
    pub buffers: Vec<Buffer>,
    /// The host's value for each of the kernel's parameters.
    pub scalars: Vec<Value>,
}

/// Everything is numbered in order of first use, so equal kernels of different tasks come out equal.
///
/// A `direction` becomes the first parameter, for which the host program passes zero.
pub(super) fn extract(cx: &mut Context, kernel: &Kernel, direction: Option<Value>, ahead: &[Range]) -> Extracted {
    let mut on_host = FxHashSet::default();
    for value in used_values(cx, &kernel.body) {
        let known = cx.is_host_operation(value) && cx[value].operands().iter().all(|operand| on_host.contains(operand));
        on_host.extend(known.then_some(value));
    }
    let function = Function {
        source: cx.function.source.clone(),
        group_size: Some(kernel.group_size),
        is_alone: kernel.is_one_group(cx),
        resident_groups: kernel.resident_groups,
        is_long: kernel.is_long(),
        ..Function::new(&cx.function.name)
    };
    let extracted = Extracted { function, buffers: Vec::new(), scalars: Vec::new() };
    let (values, buffers, labels) = Default::default();
    let mut extractor = Extractor { cx, on_host, values, buffers, labels, extracted };
    if let Some(direction) = direction {
        let forwards = extractor.cx.int(0);
        let param = extractor.parameter(forwards);
        extractor.values.insert(direction, param);
    }
    let mut body = kernel.body.clone();
    body.retain_ops(&mut |op| !op.effect.writes().is_some_and(|to| extractor.cx.unread.contains(&to)));
    extractor.region(&mut body);
    let footprint = Footprint::of(&kernel.body.stmts);
    for (&buffer, &own) in &extractor.buffers {
        extractor.extracted.function.buffers[own].may_race |= extractor.cx.is_tallied(&footprint, buffer);
    }
    extractor.extracted.function.body = body;
    ahead.iter().for_each(|range| extractor.prefetch(range));
    extractor.extracted
}

struct Extractor<'a, 'b> {
    cx: &'a mut Context<'b>,
    on_host: FxHashSet<Value>,
    values: FxHashMap<Value, Value>,
    buffers: FxHashMap<Buffer, Buffer>,
    labels: FxHashMap<Label, Label>,
    extracted: Extracted,
}

impl Extractor<'_, '_> {
    fn region(&mut self, region: &mut Region) {
        for stmt in &mut region.stmts {
            stmt.args_mut().into_iter().for_each(|arg| *arg = self.value(*arg));
            match stmt {
                Stmt::Op(op) => op.effect.map_buffers(|buffer| self.buffer(buffer)),
                Stmt::For(count) => count.parallel &= self.cx.options.sanitize,
                Stmt::Block(Block { label, .. }) | Stmt::Loop(Loop { label, .. }) => *label = self.label(*label),
                Stmt::If(_) => {}
            }
            stmt.params_mut().into_iter().for_each(|param| *param = self.value(*param));
            stmt.regions_mut().iter_mut().for_each(|inner| self.region(inner));
            stmt.results_mut().iter_mut().for_each(|result| *result = self.value(*result));
        }
        region.end.args_mut().iter_mut().for_each(|arg| *arg = self.value(*arg));
        if let End::Exit(label, _) = &mut region.end {
            *label = self.label(*label);
        }
    }

    fn prefetch(&mut self, range: &Range) {
        let Some(&buffer) = self.buffers.get(&range.buffer) else { return };
        let params = self.extracted.scalars.len() as u32;
        range.units.iter().for_each(|&value| _ = self.parameter(value));
        self.extracted.function.prefetches.push(Prefetch { buffer, params });
    }

    fn label(&mut self, label: Label) -> Label {
        *self.labels.entry(label).or_insert_with(|| self.extracted.function.new_label())
    }

    fn buffer(&mut self, buffer: Buffer) -> Buffer {
        *self.buffers.entry(buffer).or_insert_with(|| {
            let (data, function) = (&self.cx.function.buffers[buffer], &mut self.extracted.function);
            let length = if data.space == Space::Global {
                self.extracted.buffers.push(buffer);
                None
            } else {
                self.cx.function.constant_length(buffer).map(|length| function.values.number(Type::I32, length.into()))
            };
            function.buffers.push(BufferData {
                length,
                reduce: data.reduce && self.cx.options.sanitize,
                goes_on: false,
                is_temporary: false,
                longest: None,
                ..data.clone()
            })
        })
    }

    fn value(&mut self, value: Value) -> Value {
        let mut pending = vec![value];
        while let Some(&top) = pending.last() {
            let node = self.cx[top];
            let is_leaf = node.operands().is_empty();
            let room = is_leaf || self.extracted.scalars.len() < MAX_DERIVED_PARAMS;
            // A constant term is free in an address, and must stay visible to be used so.
            let has_offset = self.cx.split_offset(top).1 != 0;
            let copy = if let Some(&known) = self.values.get(&top) {
                known
            } else if self.on_host.contains(&top) && room && !has_offset && !matches!(node, Node::Const(_)) {
                self.parameter(top)
            } else if let Some(operand) = node.operands().into_iter().find(|operand| !self.values.contains_key(operand))
            {
                pending.push(operand);
                continue;
            } else {
                self.extracted.function.values.intern(node.map(|operand| self.values[&operand]))
            };
            self.values.insert(top, copy);
            pending.pop();
        }
        self.values[&value]
    }

    fn parameter(&mut self, value: Value) -> Value {
        let passed = self.cx.widened(value);
        self.extracted.scalars.push(passed);
        let function = &mut self.extracted.function;
        let param = function.add_param(self.cx.ty(passed));
        if passed == value { param } else { function.values.compare_imm(CompareOp::Ne, param, 0) }
    }
}
