//! Trees, lists and graphs on the Java heap.
//!
//! Following a field gives another path or collection each time, without end if the field leads back to its own kind.
//! Once that shows, the field is a link: all that links reach from an object is one collection, in which following a
//! link loads a position.

use super::classes::is_jdk;
use super::state::*;
use super::{Evaluator, Flow, Stop};
use crate::{ClassId, Collection, Column, FieldRef, Origin, Path, Step};
use updraft_ir::Value;

/// A structure with no more nodes than this is bound node by node, so that a walk over it can be unrolled.
const SMALL: u32 = 48;

#[derive(Default)]
pub struct Links {
    /// In the order of their names, as other tasks have them.
    fields: Vec<FieldRef>,
    /// The classes of the nodes, at which a structure is entered.
    nodes: Vec<ClassId>,
}

impl Evaluator<'_> {
    /// Notes that a reference field of a host object is followed for the first time.
    pub fn note_path(&mut self, holder: Path, field: &FieldRef) -> Flow {
        let origins = std::iter::successors(Some(holder), |&path| self.imports.bindings.paths[path].origin.holder());
        let earlier: Vec<_> = origins
            .filter_map(|path| {
                if let Origin::Field(_, it) = &self.imports.bindings.paths[path].origin {
                    Some(it.clone())
                } else {
                    None
                }
            })
            .collect();
        let Some(period) = earlier.iter().position(|it| it == field) else { return Ok(()) };
        self.imports.nodes += 1;
        if self.imports.nodes > SMALL { self.link(&earlier[..=period]) } else { Ok(()) }
    }

    /// Notes that a reference field of a collection's members is followed.
    pub fn note_step(&mut self, id: CollectionId, field: &FieldRef) -> Flow {
        let steps = self.imports.collections[id].steps.iter().rev();
        let earlier: Vec<_> =
            steps.filter_map(|step| if let Step::Field(it) = step { Some(it.clone()) } else { None }).collect();
        match earlier.iter().position(|it| it == field) {
            Some(period) if earlier[period + 1..].contains(field) => self.link(&earlier[..=period]),
            _ => Ok(()),
        }
    }

    /// Starts again with the fields of a cycle as links, unless they all are.
    fn link(&mut self, cycle: &[FieldRef]) -> Flow {
        // A list of children is no node, or every list would be.
        let node =
            cycle.iter().rfind(|field| !is_jdk(&self.class_name(field.class))).unwrap_or(&cycle[cycle.len() - 1]).class;
        let Links { fields, nodes } = &mut self.memory.hints.links;
        let known = fields.len();
        for field in cycle {
            fields.extend((!fields.contains(field)).then(|| field.clone()));
        }
        fields.sort_by_key(|field| (self.host.class_name(field.class), field.name.clone()));
        nodes.push(node);
        if fields.len() > known { Err(Stop::Restart) } else { Ok(()) }
    }

    fn is_node(&mut self, class: ClassId) -> Flow<bool> {
        self.memory
            .hints
            .links
            .nodes
            .clone()
            .into_iter()
            .try_fold(false, |any, node| Ok(any || self.is_subtype(class, node)?))
    }

    fn reach(&self) -> Step {
        Step::Reach(self.memory.hints.links.fields.clone())
    }

    /// What stands for the host object at the end of `path`.
    pub fn host_object(&mut self, path: Path) -> Flow<Referent> {
        let class = self.imports[path].class;
        if !self.is_node(class)? {
            return Ok(Referent::Host(path));
        }
        let structure = self.collection(Collection { array: path, steps: vec![Step::Itself, self.reach()] });
        Ok(Referent::Member(structure, class, self.int(0)))
    }

    /// What stands for the member of `class` at `index` of a collection.
    pub fn member_object(&mut self, id: CollectionId, class: ClassId, index: Value) -> Flow<Referent> {
        let Collection { array, steps } = self.imports.collections[id].clone();
        let is_link = match &steps[..] {
            [.., Step::Reach(links), Step::Field(field)] => links.contains(field),
            steps => matches!(steps, [.., Step::Reach(_), Step::Flatten]),
        };
        if is_link {
            let structure = self.collection(Collection { array, steps: steps[..steps.len() - 1].to_vec() });
            let position = self.load_column(id, Column::Position(steps.len() - 1), index)?;
            return Ok(Referent::Member(structure, class, position));
        }
        Ok(Referent::Member(if self.is_node(class)? { self.derived(id, self.reach()) } else { id }, class, index))
    }
}
