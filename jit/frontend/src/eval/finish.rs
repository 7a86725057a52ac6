//! Completes the function and its bindings.

use super::Evaluator;
use crate::{BufferSource, Fact, Translation};
use cranelift_entity::{PrimaryMap, SecondaryMap};
use std::sync::Arc;
use updraft_ir::{Buffer, BufferData, Node, Region, Stmt, Substitution, Type};

/// How the task uses a buffer.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Use {
    #[default]
    None,
    Read,
    Written,
}

impl Evaluator<'_> {
    pub fn finish(mut self, mut body: Region) -> Translation {
        self.resolve_exits(&mut body);
        let bound = self.drop_unused_buffers(&mut body);
        self.spell_out_sizes(&mut body);
        let mut bindings = self.imports.bindings;
        (bindings.buffers, bindings.written_buffers) = bound.into_iter().unzip();
        bindings.mutables = (!self.imports.is_changeable).then_some(self.imports.mutables);
        (self.function.body, self.function.source) = (body, Arc::new(self.source));
        Translation { function: self.function, bindings }
    }

    /// Replaces each `int` parameter that is assumed to stay the same, such as the length of a new array, by its value.
    fn spell_out_sizes(&mut self, body: &mut Region) {
        let (values, imports, mut sizes) = (&mut self.function.values, &self.imports, Vec::new());
        for (position, (source, &now)) in (0..).zip(imports.bindings.scalars.iter().zip(&imports.arguments)) {
            if now.ty() == Type::I32 && imports.bindings.facts.contains(&Fact::Equals(source.clone(), now)) {
                sizes.push((values.intern(Node::Param(position, Type::I32)), values.constant(now)));
            }
        }
        if !sizes.is_empty() {
            let mut known = Substitution::of(sizes);
            known.apply(values, body);
            self.function
                .buffers
                .values_mut()
                .for_each(|data| data.length = data.length.map(|it| known.value(values, it)));
        }
    }

    /// Evaluations that were taken back leave buffers behind. Gives the global buffers that remain, and
    /// whether each is written.
    fn drop_unused_buffers(&mut self, body: &mut Region) -> Vec<(BufferSource, bool)> {
        let mut uses = SecondaryMap::<Buffer, Use>::new();
        body.walk_ops(|op| {
            op.effect.reads().into_iter().for_each(|buffer| uses[buffer] = uses[buffer].max(Use::Read));
            op.effect.writes().into_iter().for_each(|buffer| uses[buffer] = Use::Written);
        });
        let (mut kept, mut names, mut bound) =
            (PrimaryMap::<Buffer, BufferData>::new(), SecondaryMap::new(), Vec::new());
        let mut buffers = Vec::from_iter(std::mem::take(&mut self.function.buffers));
        // The arguments come before the task's own arrays, any of which the optimiser may move to device memory.
        buffers.sort_by_key(|(buffer, _)| !self.imports.sources.contains_key(buffer));
        for (buffer, data) in buffers {
            if uses[buffer] != Use::None {
                bound.extend(self.imports.sources.remove(&buffer).map(|source| (source, uses[buffer] == Use::Written)));
                names[buffer] = Some(kept.push(data));
            }
        }
        self.function.buffers = kept;
        body.walk_mut(&mut |stmt| {
            if let Stmt::Op(op) = stmt {
                op.effect.map_buffers(|buffer| names[buffer].expect("a buffer that is named is used"));
            }
        });
        bound
    }
}
