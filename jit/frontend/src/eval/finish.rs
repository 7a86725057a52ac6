//! Completes the function and its bindings.

use super::Evaluator;
use crate::{BufferSource, Translation};
use cranelift_entity::{PrimaryMap, SecondaryMap};
use std::sync::Arc;
use updraft_ir::{Buffer, BufferData, Region, Stmt};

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
        let mut bindings = self.imports.bindings;
        (bindings.buffers, bindings.written_buffers) = bound.into_iter().unzip();
        bindings.mutables = (!self.imports.is_changeable).then_some(self.imports.mutables);
        (self.function.body, self.function.source) = (body, Arc::new(self.source));
        Translation { function: self.function, bindings }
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
