//! New arrays of arrays whose rows all lie in one allocation, so that choosing a row is only arithmetic.
//!
//! That includes a matrix that is created with no rows, as in `new float[n][]`, and is then given new rows of one
//! length. Each of those is copied into its place. Where that cannot be hidden, the rows are objects of their own.

use super::allocation::SHORT;
use super::loops::FEW_TRIPS;
use super::state::*;
use super::{Evaluator, Flow, Place, Stop};
use crate::class::{Primitive, array_of};
use crate::{ClassId, limits};
use updraft_ir::{BinaryOp, CompareOp, Element, Space, Value};

const WHOLE: &str = "Create it with its rows, as in new float[n][m], and fill those.";

impl Evaluator<'_> {
    /// Pushes a new array of the class `name` with these lengths, if it is large and has more than two dimensions, or
    /// lacks its rows.
    pub fn new_block(&mut self, owner: ClassId, name: &str, lengths: &[Option<i32>]) -> Flow<bool> {
        let lengths: Option<Vec<u32>> = lengths.iter().map(|&length| u32::try_from(length?).ok()).collect();
        let Some(lengths) = lengths.filter(|_| !self.memory.hints.apart.contains(&self.place())) else {
            return Ok(false);
        };
        let product = |sides: &[u32]| sides.iter().fold(1_u32, |product, &side| product.saturating_mul(side));
        match lengths[..] {
            [rows]
                if let Some(primitive) = Primitive::in_array(&name[1..])
                    && self.may_be_block(name, Some(rows as i32)) =>
            {
                self.matrix_without_rows(owner, name, primitive, rows)?;
            }
            [ref planes @ .., rows, width]
                if let Some(primitive) = Primitive::in_array(&name[lengths.len() - 1..])
                    && !planes.is_empty()
                    && product(&lengths) > 0
                    && (product(planes) > SHORT
                        || rows > limits::OBJECT_ARRAY_LENGTH
                        || self.memory.hints.in_memory.contains(&self.place())) =>
            {
                let (class, total) = (self.find_class(owner, &name[lengths.len() - 1..])?, product(&lengths));
                let allocate = |this: &mut Self| {
                    let id = this.allocate(class, Space::Private, primitive, total)?;
                    let allocation = &mut this.allocations[id];
                    (allocation.length, allocation.sides) = (width, lengths[..lengths.len() - 1].to_vec());
                    (allocation.may_be_values, allocation.may_be_pooled) = (false, true);
                    Ok(id)
                };
                let size: Vec<_> = lengths.iter().map(|&length| self.int(length as i32)).collect();
                self.take_from_pool(&size, allocate, |this, id| {
                    let total = this.int(total as i32);
                    this.clear(id, total);
                    Ok(Referent::Block(id, 0, this.int(0)))
                })?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Whether [`Self::new_block`] would take an array of the class `name` that has this length and no rows.
    pub fn may_be_block(&self, name: &str, rows: Option<i32>) -> bool {
        let (place, hints) = (self.place(), &self.memory.hints);
        let least = if hints.in_memory.contains(&place) { 0 } else { FEW_TRIPS as i32 };
        Primitive::in_array(&name[1..]).is_some() && rows > Some(least) && !hints.apart.contains(&place)
    }

    /// Starts again with a short array of rows as one matrix, if a parallel loop is about to give it a new row.
    pub fn gather_rows(&mut self, id: VirtualId, row: &Val) -> Flow {
        let Some(open) = self.loops.last().filter(|open| open.is_parallel && id <= open.last_object) else {
            return Ok(());
        };
        let &Object { shape: Shape::Array(class, _), place: Some(place), .. } = self.object(id) else { return Ok(()) };
        let is_new = row.referents().all(|it| match it {
            Referent::Virtual(row) => row > open.last_object,
            _ => it.allocation() >= Some(open.first_allocation),
        });
        let is_matrix = Primitive::in_array(&self.class_name(class)[1..]).is_some();
        if is_new && is_matrix && self.memory.hints.in_memory.insert(place) { Err(Stop::Restart) } else { Ok(()) }
    }

    /// The class of the arrays at a depth in a block.
    pub fn class_in_block(&mut self, id: AllocationId, depth: u8) -> Flow<ClassId> {
        let (rows, levels) = (self.allocations[id].class, self.allocations[id].sides.len());
        (depth.into()..levels).try_fold(rows, |class, _| self.find_class(class, &array_of(&self.class_name(class))))
    }

    /// An element of the array that has this number among those at its depth in a block.
    pub fn part_of_block(&mut self, id: AllocationId, depth: u8, number: Value, index: Value) -> Referent {
        let (sides, values) = (&self.allocations[id].sides, &mut self.function.values);
        let first = values.binary_imm(BinaryOp::Mul, number, sides[usize::from(depth)].into());
        let number = values.add(first, index);
        if usize::from(depth) + 1 == sides.len() {
            Referent::Row(id, number)
        } else {
            Referent::Block(id, depth + 1, number)
        }
    }

    /// Starts again, with the rows of the arrays that are created in this place as objects of their own.
    pub fn keep_rows_apart<T>(&mut self, place: Place) -> Flow<T> {
        self.memory.hints.apart.insert(place);
        Err(Stop::Restart)
    }

    fn matrix_without_rows(&mut self, owner: ClassId, name: &str, primitive: Primitive, rows: u32) -> Flow {
        let width = self.memory.hints.widths.get(&self.place()).copied().unwrap_or(0);
        let lengths = [rows, width].map(|length| self.int(length as i32));
        self.matrix(owner, name, primitive, lengths)?;
        let (matrix, zero) = (self.pop_ref()?, self.int(0));
        let space = if self.runs_once() { Space::Global } else { Space::Private };
        self.for_cases(&matrix, |this, referent, guard| {
            let id = referent.allocation().expect("it was just allocated");
            let (allocation, function) = (&mut this.allocations[id], &mut this.function);
            let marks =
                *allocation.marks.get_or_insert_with(|| function.add_array("rows", space.clone(), Element::I32, rows));
            let count = guard.map_or(lengths[0], |guard| function.values.select(guard, lengths[0], zero));
            allocation.may_be_pooled = true;
            this.clear_buffer(marks, zero, count);
            Ok(())
        })?;
        self.push(matrix);
        Ok(())
    }

    /// Bails out where the guard holds, unless a matrix has its row at `index`, or lacks it, as `is_there` says.
    pub fn require_row(&mut self, id: AllocationId, index: Value, is_there: bool, guard: Option<Value>) -> Flow {
        let Some(marks) = self.allocations[id].marks else { return Ok(()) };
        let (mark, values) = (self.load(marks, index, guard), &mut self.function.values);
        let fails = values.compare_imm(CompareOp::Ne, mark, is_there.into());
        let fails = guard.map_or(fails, |guard| values.and(guard, fails));
        let ok = values.not(fails);
        let cause =
            if is_there { "it uses a row that a new matrix lacks" } else { "it replaces a row of a new matrix" };
        self.bail_out_unless(ok, cause, WHOLE)
    }

    /// Gives a matrix a row where the guard holds. The current method then knows the array as that row.
    pub fn adopt_row(&mut self, id: AllocationId, index: Value, row: &Val, guard: Option<Value>) -> Flow {
        let place = self.allocations[id].place;
        let Some(marks) = self.allocations[id].marks else {
            self.move_to_arenas(None, [Referent::Array(id)])?;
            return self.refuse(
                "it replaces a row of a new matrix that is large, or whose size varies",
                "Copy the elements, or keep the order of the rows in an int[].",
            );
        };
        let Some((source, width)) = self.new_row(row, self.allocations[id].class)? else {
            return self.keep_rows_apart(place);
        };
        match self.memory.hints.widths.insert(place, width) {
            None => return Err(Stop::Restart),
            Some(known) if known != width => return self.keep_rows_apart(place),
            Some(_) => {}
        }
        self.require_row(id, index, false, guard)?;
        let (one, width, target) = (self.int(1), self.int(width as i32), Referent::Row(id, index));
        self.store(marks, index, &one.into(), guard)?;
        self.for_each_index(width, |this, position| {
            let element = this.read_from(source, position, None)?;
            this.write_to(target, position, &element, guard)
        })?;
        self.allocations[source.allocation().expect("a new row is in memory")].moved_to = Some(place);
        let Slots { locals, stack } = &mut self.state.slots;
        let holders = locals.iter_mut().chain(stack).filter(|val| guard.is_none() && *val == row);
        holders.for_each(|val| *val = target.into());
        Ok(())
    }

    /// An array of `class` with its length, if that is a constant and no earlier trip of a loop can have seen it.
    fn new_row(&mut self, row: &Val, class: ClassId) -> Flow<Option<(Referent, u32)>> {
        let Some(row) = self.reference(row.clone())?.only().filter(|&row| row != Referent::Null) else {
            return Ok(None);
        };
        let is_row = self.class_of(row)? == class && self.recursions.is_empty();
        match row {
            Referent::Virtual(id) if is_row => {
                let is_news = self.object(id).place.is_some_and(|place| self.memory.hints.in_memory.insert(place));
                if is_news { Err(Stop::Restart) } else { Ok(None) }
            }
            Referent::Array(id) | Referent::Prefix(id, _) if is_row => {
                let is_new = self.loops.last().is_none_or(|open| open.first_allocation <= id);
                let length = self.length(&row.into())?;
                if !is_new || self.allocations[id].is_pooled || !self.function.values.is_uniform(length) {
                    return Ok(None);
                }
                Ok(self.constant_int(length)?.filter(|&length| length > 0).map(|length| (row, length as u32)))
            }
            _ => Ok(None),
        }
    }

    /// Starts again if `array` has been copied into a matrix, since it would not share that row's changes.
    pub fn require_unmoved(&mut self, array: Referent) -> Flow {
        let moved_to = array.allocation().and_then(|id| self.allocations[id].moved_to);
        moved_to.map_or(Ok(()), |place| self.keep_rows_apart(place))
    }

    /// The length of all the cases of `array`, if they are new and given arrays of the same shape. A loop that goes on from
    /// an argument with new matrices then keeps their size a constant.
    pub fn common_length(&mut self, array: &Ref, lengths: &[Value]) -> Flow<Option<Value>> {
        let is_new =
            |case: &(i32, Referent)| matches!(case.1, Referent::Row(..) | Referent::Matrix(..) | Referent::Block(..));
        let Some(&length) = array.cases.iter().position(is_new).map(|position| &lengths[position]) else {
            return Ok(None);
        };
        let known = self.function.values.as_int(length).map(|known| known as i32);
        if known.is_none() || lengths.iter().any(|&other| self.present_int(other) != known) {
            return Ok(None);
        }
        lengths.iter().try_for_each(|&other| self.constant_int(other).map(drop))?;
        Ok(Some(length))
    }
}
