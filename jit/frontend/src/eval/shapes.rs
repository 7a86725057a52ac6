//! Short `int[]`s of sizes, such as a tensor's shape or the widths of a network's layers.
//!
//! A loop whose limit is loaded cannot be tiled. So once a parallel loop is seen to depend on such an array, the host
//! reads its elements, and they are parameters. The task starts by checking that the device's copy agrees.

use super::state::*;
use super::{Evaluator, Flow, Stop};
use crate::class::Primitive;
use crate::{BufferSource, FieldName, Mutable, Path, ScalarSource};
use std::ops::RangeInclusive;
use updraft_ir::{CompareOp, Scalar, Stmt, Value};

/// One number alone is usually a count that another task has found.
const LENGTHS: RangeInclusive<u32> = 2..=32;

impl Evaluator<'_> {
    /// If an array could be a shape: the name under which tasks say that they write such an array of its length.
    fn shape_name(&mut self, array: Path) -> Flow<Option<FieldName>> {
        let (object, class) = (self.imports[array].object, self.class_name(self.imports[array].class));
        if &*class != "[I" {
            return Ok(None);
        }
        let length = self.import_length(array, false)?;
        let length =
            self.present_int(length).map_or_else(|| self.ask(|host| host.array_length(object)), |it| Ok(it as u32))?;
        Ok(LENGTHS.contains(&length).then(|| FieldName { class, name: format!("[{length}]").into() }))
    }

    /// Notes that the task writes a host array.
    pub fn note_changed(&mut self, array: Referent) -> Flow {
        let Referent::Host(path) = array else { return Ok(()) };
        self.shape_name(path)?.map_or(Ok(()), |name| self.note_written(&name))
    }

    /// The element at an index as a parameter, if the array is a shape and the host can tell the index.
    pub fn read_shape(&mut self, array: Referent, index: Value) -> Flow<Option<Value>> {
        let Referent::Host(path) = array else { return Ok(None) };
        let object = self.imports[path].object;
        if !self.memory.hints.shapes.contains(&object) || !self.is_counted(index) {
            return Ok(None);
        }
        let Some(name) = self.shape_name(path)?.filter(|name| !self.is_written(name)) else { return Ok(None) };
        let (Some(index), bytes) = (self.constant_int(index)?, self.ask(|host| host.array_bytes(object))?) else {
            return Ok(None);
        };
        let Some(&element) = usize::try_from(index).ok().and_then(|index| bytes.as_chunks().0.get(index)) else {
            return Ok(None);
        };
        let length = self.import_length(path, false)?;
        self.constant_int(length)?;
        self.imports.bindings.steady_fields.insert(name);
        let source = ScalarSource::Element(path, index as u32);
        let parameter = self.import_scalar(source.clone(), Scalar::I32(i32::from_le_bytes(element)), false);
        if !self.imports.sizes.contains(&(path, index, parameter)) {
            self.imports.mutables.push(Mutable::Scalar(source));
            self.imports.sizes.push((path, index, parameter));
        }
        Ok(Some(parameter))
    }

    /// Notes a load from a host array that could be a shape, at an index that the host could tell.
    pub fn note_size(&mut self, array: Referent, index: Value, loaded: Value) -> Flow {
        if let Referent::Host(path) = array
            && self.shape_name(path)?.is_some_and(|name| !self.is_written(&name))
            && self.is_counted(index)
        {
            self.imports.loaded_sizes.insert(loaded, self.imports[path].object);
        }
        Ok(())
    }

    /// Starts again if `test`, which ends a loop in a parallel nest, depends on a load from what could be a shape.
    pub fn find_shapes(&mut self, test: Value) -> Flow {
        if self.imports.loaded_sizes.is_empty() || !self.loops.iter().any(|open| open.is_parallel) {
            return Ok(());
        }
        let (inputs, known) = (self.inputs_of(test), self.memory.hints.shapes.len());
        self.memory.hints.shapes.extend(inputs.iter().filter_map(|input| self.imports.loaded_sizes.get(input)));
        if self.memory.hints.shapes.len() > known { Err(Stop::Restart) } else { Ok(()) }
    }

    /// The checks that the task starts with.
    pub fn check_shapes(&mut self) -> Flow<Vec<Stmt>> {
        let arrays = self
            .imports
            .sources
            .values()
            .filter_map(|source| if let &BufferSource::Array(path) = source { Some(path) } else { None });
        let mut arrays: Vec<_> = arrays.collect();
        arrays.sort_unstable();
        for (shape, index, parameter) in std::mem::take(&mut self.imports.sizes) {
            for &other in arrays.iter().filter(|&&other| other != shape) {
                if self.imports[other].class == self.imports[shape].class {
                    self.assume_distinct(shape, other);
                }
            }
            let (buffer, index) = (self.import_array(shape, Primitive::Int)?, self.int(index));
            let loaded = self.load(buffer, index, None);
            let ok = self.function.values.compare(CompareOp::Eq, loaded, parameter);
            let cause = format!("the sizes in `{}` differ between the host and the device", self.imports[shape].name);
            self.bail_out_unless(ok, &cause, "Transfer that array at every execution.")?;
        }
        Ok(std::mem::take(&mut self.stmts))
    }
}
