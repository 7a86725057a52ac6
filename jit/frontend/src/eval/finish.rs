//! Completes the function and its bindings.

use super::Evaluator;
use crate::{BufferSource, Collection, Column, Fact, Translation};
use cranelift_entity::{PrimaryMap, SecondaryMap};
use std::sync::Arc;
use updraft_ir::{Buffer, BufferData, Element, Region, Stmt};

/// How the task uses a buffer.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Use {
    #[default]
    None,
    Read,
    Written,
}

/// A global buffer that the task uses.
struct Bound {
    source: BufferSource,
    element: Element,
    is_written: bool,
}

impl Evaluator<'_> {
    pub fn finish(mut self, mut body: Region) -> Translation {
        self.resolve_exits(&mut body);
        let bound = self.drop_unused_buffers(&mut body);
        separations(&bound).for_each(|fact| self.imports.assume(fact));
        let mut bindings = self.imports.bindings;
        bindings.buffers = bound.into_iter().map(|bound| bound.source).collect();
        bindings.is_fixed = !self.imports.is_changeable;
        (self.function.body, self.function.source) = (body, Arc::new(self.source));
        Translation { function: self.function, bindings }
    }

    /// Evaluations that were taken back leave buffers behind. Gives the global buffers that remain.
    fn drop_unused_buffers(&mut self, body: &mut Region) -> Vec<Bound> {
        let mut uses = SecondaryMap::<Buffer, Use>::new();
        body.walk_ops(|op| {
            op.effect.reads().into_iter().for_each(|buffer| uses[buffer] = uses[buffer].max(Use::Read));
            op.effect.writes().into_iter().for_each(|buffer| uses[buffer] = Use::Written);
        });
        let (mut kept, mut names, mut bound) =
            (PrimaryMap::<Buffer, BufferData>::new(), SecondaryMap::new(), Vec::new());
        for (buffer, data) in std::mem::take(&mut self.function.buffers) {
            if uses[buffer] != Use::None {
                let (element, is_written) = (data.element, uses[buffer] == Use::Written);
                bound.extend(self.imports.sources.remove(&buffer).map(|source| Bound { source, element, is_written }));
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

/// Packing copies objects, so one that is written must not be in two buffers.
fn separations(bound: &[Bound]) -> impl Iterator<Item = Fact> {
    bound.iter().filter_map(|packed| {
        let BufferSource::Column(collection, column) = &packed.source else { return None };
        let (mut collections, mut paths): (Vec<Collection>, _) = (Vec::new(), Vec::new());
        for other in bound.iter().filter(|other| other.is_written || packed.is_written) {
            match (column, &other.source) {
                (_, BufferSource::Column(others, same)) if same == column && others != collection => {
                    collections.push(others.clone());
                }
                (Column::Field(field), BufferSource::Field(path, same)) if same == field => paths.push(*path),
                (Column::Data(_), BufferSource::Array(path)) if other.element == packed.element => paths.push(*path),
                _ => {}
            }
        }
        (!collections.is_empty() || !paths.is_empty()).then(|| Fact::Disjoint(collection.clone(), collections, paths))
    })
}
