//! Decides which short arrays of objects the host reads element by element, such as the layers of a model.
//!
//! In a packed array a layer's sizes are loads and its weights are rows of one buffer, which hides every loop's shape.
//! If the host can tell which element the code around some heavy loops selects, the selecting loop is unrolled instead.
//! Each element's fields are then parameters, and its arrays buffers of their own.

use super::bounds::Bound;
use super::loops::FEW_TRIPS;
use super::state::*;
use super::{Evaluator, Flow, Stop};
use crate::class::Primitive;
use crate::{ObjectId, Path, Step};
use updraft_ir::Value;

/// This many trips, of a loop over a row or of two nested ones, may be worth a kernel even if none is marked parallel.
const LONG_ROW: u32 = 4096;

/// The most elements that a thread gets code of its own for. More are data, such as names, rather than layers.
const FEW_FOR_A_THREAD: usize = 16;

/// Why an array is not packed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unpacking {
    /// Its elements cannot be.
    Needed,
    /// The host selects its elements.
    Preferred,
    /// It was preferred, but data selects elements too, so the array is packed after all.
    Abandoned,
}

impl Evaluator<'_> {
    /// Notes that `index` selects an element of a packed array.
    pub fn select(&mut self, id: CollectionId, index: Value) {
        let collection = &self.imports.collections[id];
        if collection.steps.is_empty() {
            self.imports.selections.insert(collection.array, index);
        }
    }

    /// Starts again with an array unpacked, if heavy loops are about to use a row that the host can select in it.
    pub fn unpack_for_rows(&mut self, id: CollectionId, primitive: Primitive) -> Flow {
        let (array, steps) = (self.imports.collections[id].array, &self.imports.collections[id].steps);
        let has_fields = steps.iter().any(|step| matches!(step, Step::Field(_)));
        let Some(depth) = self.selecting_loops(array) else { return Ok(()) };
        let (outer, inner) = self.loops.split_at(depth);
        if inner.is_empty() || outer.iter().any(|open| open.is_parallel) {
            return Ok(());
        }
        let (is_parallel, depth) = (inner.iter().any(|open| open.is_parallel), inner.len().min(2) as u32);
        let lengths = self.row_lengths(id, Some(primitive))?;
        // The rows of a rectangular matrix are affine as they are.
        if (has_fields || lengths.width.is_none()) && (is_parallel || lengths.longest.saturating_pow(depth) >= LONG_ROW)
        {
            self.prefer_unpacked(array, FEW_TRIPS)?;
        }
        Ok(())
    }

    /// Starts again with an array unpacked, if the size of a new array may come from an element that the host can select.
    pub fn unpack_for_size(&mut self, size: Value) -> Flow {
        let mut sources: Vec<Path> =
            self.inputs_of(size).iter().filter_map(|it| self.imports.loaded.get(it)).copied().collect();
        sources.sort_unstable();
        // The longest row bounds such a size anyway, so unpacking it is only a matter of speed.
        let is_bounded = matches!(self.bounds.variables.get(&size), Some(Bound::Row(..)));
        for array in sources {
            let Some(depth) = self.selecting_loops(array) else { continue };
            let is_in_thread = self.loops[..depth].iter().any(|open| open.is_parallel);
            self.prefer_unpacked(array, if is_bounded && is_in_thread { FEW_FOR_A_THREAD } else { FEW_TRIPS })?;
        }
        Ok(())
    }

    /// How many of the open loops the latest selection in `array` depends on, if unrolling them makes it a constant.
    fn selecting_loops(&self, array: Path) -> Option<usize> {
        let index = *self.imports.selections.get(&array)?;
        match self.function.values.newest_var(index) {
            None => self.function.values.is_uniform(index).then_some(0),
            Some(counter) => {
                self.loops.iter().position(|open| open.may_unroll && open.params.contains(&counter)).map(|it| it + 1)
            }
        }
    }

    fn prefer_unpacked(&mut self, array: Path, longest: usize) -> Flow {
        let object = self.imports[array].object;
        if self.unpacking(object).is_some() || self.ask(|host| host.array_length(object))? as usize > longest {
            return Ok(());
        }
        self.memory.hints.unpacked.insert(object, Unpacking::Preferred);
        Err(Stop::Restart)
    }

    pub fn unpacking(&self, array: ObjectId) -> Option<Unpacking> {
        self.memory.hints.unpacked.get(&array).copied()
    }

    /// `index` as a constant, if it selects in an array that is unpacked by preference.
    pub fn hosts_selection(&mut self, array: &Ref, index: Value) -> Flow<Value> {
        let Some(Referent::Host(path)) = array.only() else { return Ok(index) };
        let object = self.imports[path].object;
        if self.unpacking(object) != Some(Unpacking::Preferred) {
            return Ok(index);
        }
        let Some(known) = self.constant_int(index)? else {
            self.memory.hints.unpacked.insert(object, Unpacking::Abandoned);
            return Err(Stop::Restart);
        };
        Ok(self.int(known))
    }
}
