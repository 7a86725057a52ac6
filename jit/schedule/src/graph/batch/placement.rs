//! Finds a place for the arrays that the threads of an item's group share.

use super::roles::{self, Role, role};
use super::windows::{Row, Window};
use crate::Nest;
use crate::arrays::move_accesses;
use updraft_analysis::{Context, Footprint, accesses, element_for, has_effect, has_parallel_loop};
use updraft_ir::{Buffer, BufferData, Effect, For, Region, Space, Stmt, Value};

/// What a group leaves of local memory for passing values, in bytes.
pub(super) const RESERVE: u32 = 8 << 10;
/// The most elements of an array in device memory that has a row for each item.
const MAX_SCRATCH: i64 = 1 << 28;

/// An item's body, with its arrays in their places.
pub(super) struct Placed {
    pub body: Region,
    /// The arrays that are to be in local memory. Until [`Placed::settle`] they count as global, since the rewrites
    /// for threads take local arrays for a schedule's own.
    pub on_chip: Vec<Buffer>,
    pub bytes: u32,
    /// Whether any of them stands for a part of one of the task's arrays.
    pub has_windows: bool,
    /// The task's arrays whose every element lies in the window of some item.
    pub whole: Vec<Buffer>,
}

impl Placed {
    /// `nest` has a marked body, and the point with the `number` is one of so many `items`. Only the arrays in `lasting`
    /// are used outside it.
    pub fn new(cx: &mut Context, nest: &Nest, [number, items]: [Value; 2], lasting: &[Buffer]) -> Option<Placed> {
        let (on_chip, whole) = Default::default();
        let mut placed = Placed { body: nest.body.clone(), on_chip, bytes: 0, has_windows: false, whole };
        let footprint = Footprint::of(&nest.body.stmts);
        let mut arrays = footprint.buffers();
        arrays.retain(|&it| cx.is_private(it) && is_shared(cx, &nest.body, it));
        arrays.sort_by_key(|&array| cx.function.constant_length(array));
        for array in arrays {
            let length = cx.function.constant_length(array)?;
            if length <= placed.room(cx, array) {
                let copy = placed.add(cx, array, length);
                move_accesses(&mut placed.body, array, copy, |index| index);
                continue;
            }
            expand(cx, &mut placed.body, array, [number, items])?;
        }
        for buffer in footprint.buffers() {
            if footprint.written.contains(&buffer) && cx.is_global(buffer) && visits(cx, &nest.body, buffer) > 2 {
                let lasts = lasting.contains(&buffer);
                if !cx.attempt(|cx| placed.cache(cx, nest, buffer, lasts).is_some())
                    && !lasts
                    && let Some(row) = Row::of(cx, &nest.axes, &placed.body, buffer)
                    && row.length <= placed.room(cx, buffer)
                {
                    let copy = placed.add(cx, buffer, row.length);
                    row.redirect(cx, &mut placed.body, copy);
                }
            }
        }
        Some(placed)
    }

    /// The same for threads that share no local memory.
    pub fn off_chip(cx: &mut Context, nest: &Nest, place: [Value; 2]) -> Option<Placed> {
        let mut body = nest.body.clone();
        for array in Footprint::of(&nest.body.stmts).buffers() {
            if cx.is_private(array) && is_shared(cx, &nest.body, array) {
                expand(cx, &mut body, array, place)?;
            }
        }
        Some(Placed { body, on_chip: Vec::new(), bytes: 0, has_windows: false, whole: Vec::new() })
    }

    /// The same item with another `body`, if the arrays that it has `on_chip` fit there.
    pub fn with(&self, cx: &Context, body: Region, on_chip: Vec<Buffer>) -> Option<Placed> {
        let bytes = |&array: &Buffer| {
            Some((cx.function.constant_length(array)? * cx.element_bytes(array)).next_multiple_of(16))
        };
        let bytes =
            on_chip.iter().map(bytes).sum::<Option<u32>>().filter(|bytes| bytes + RESERVE <= cx.target.local_memory)?;
        Some(Placed { body, on_chip, bytes, has_windows: self.has_windows, whole: self.whole.clone() })
    }

    /// The elements like those of `buffer` that still fit.
    fn room(&self, cx: &Context, buffer: Buffer) -> u32 {
        cx.target.local_memory.saturating_sub(RESERVE + self.bytes) / cx.element_bytes(buffer)
    }

    fn add(&mut self, cx: &mut Context, like: Buffer, length: u32) -> Buffer {
        let BufferData { name, element, .. } = cx.function.buffers[like].clone();
        self.on_chip.push(cx.function.add_array(name, Space::Global, element, length));
        self.bytes += (length * element.bytes()).next_multiple_of(16);
        self.on_chip[self.on_chip.len() - 1]
    }

    /// Adds an array of `length` elements for each of `values`, if they fit.
    pub fn add_cells(&mut self, cx: &mut Context, values: &[Value], length: u32) -> Option<Vec<Buffer>> {
        let bytes: u32 = values.iter().map(|&value| length * element_for(cx.ty(value)).bytes()).sum();
        (self.bytes + bytes + RESERVE <= cx.target.local_memory).then_some(())?;
        let cells: Vec<Buffer> =
            values.iter().map(|&value| cx.add_array("terms", Space::Global, cx.ty(value), length)).collect();
        self.on_chip.extend(&cells);
        self.bytes += bytes;
        Some(cells)
    }

    fn cache(&mut self, cx: &mut Context, nest: &Nest, buffer: Buffer, lasts: bool) -> Option<()> {
        let window = Window::of(cx, &nest.body, buffer, self.room(cx, buffer))?;
        window.is_exclusive(cx, &nest.axes).then_some(())?;
        let copy = self.add(cx, buffer, window.length());
        window.redirect(cx, &mut self.body, copy);
        if lasts {
            let [fill, back] = [false, true].map(|is_back| window.transfer(cx, copy, is_back));
            self.body.stmts.insert(0, fill);
            self.body.stmts.push(back);
            self.whole.extend(window.covers_array(cx, &nest.axes).then_some(buffer));
        }
        self.has_windows = true;
        Some(())
    }

    /// Moves the arrays to local memory, or to private memory if an item has one thread.
    pub fn settle(&self, cx: &mut Context, space: Space) {
        self.on_chip.iter().for_each(|&array| cx.function.buffers[array].space = space.clone());
    }
}

/// Moves the private arrays that outlive a nest to device memory, so that none is taken for an item's own. Gives each
/// with its new place.
pub(super) fn expose_task_arrays(cx: &mut Context, task: &mut Region) -> Vec<[Buffer; 2]> {
    fn users(region: &Region, array: Buffer) -> usize {
        let own = |stmt: &Stmt| match stmt {
            _ if has_parallel_loop(stmt) && !matches!(stmt, Stmt::For(count) if count.parallel) => {
                stmt.regions().iter().map(|inner| users(inner, array)).sum()
            }
            _ => usize::from(Footprint::of([stmt]).buffers().contains(&array)),
        };
        region.stmts.iter().map(own).sum()
    }
    let mut arrays = Footprint::of(&task.stmts).buffers();
    arrays.retain(|&array| cx.is_private(array) && users(task, array) > 1);
    let expose = |array: Buffer| {
        let scratch =
            cx.function.buffers.push(BufferData { space: Space::Global, ..cx.function.buffers[array].clone() });
        move_accesses(task, array, scratch, |index| index);
        [array, scratch]
    };
    arrays.into_iter().map(expose).collect()
}

/// Undoes [`expose_task_arrays`] for those that no group uses.
pub(super) fn hide_unshared(task: &mut Region, exposed: &[[Buffer; 2]]) {
    for &[array, scratch] in exposed {
        let uses = |count: &For| count.threads().is_some() && !accesses(&count.body, scratch).is_empty();
        if !task.any(&mut |stmt| matches!(stmt, Stmt::For(count) if uses(count))) {
            move_accesses(task, scratch, array, |index| index);
        }
    }
}

/// Makes a private array a row of device memory, for the item with the `number` among so many `items`.
pub(super) fn expand(cx: &mut Context, body: &mut Region, array: Buffer, [number, items]: [Value; 2]) -> Option<()> {
    let length = cx.function.constant_length(array)?.max(1);
    cx.within(items, 0, MAX_SCRATCH / i64::from(length)).then_some(())?;
    let (data, size) = (cx.function.buffers[array].clone(), cx.linear(&[(items, length)], 0));
    let rows = cx.add_scratch(&data.name, data.element, size);
    move_accesses(body, array, rows, |index| cx.linear(&[(number, length), (index, 1)], 0));
    Some(())
}

/// Whether several threads use a private array. They do not if each iteration of a shared loop makes its own.
pub(super) fn is_shared(cx: &mut Context, body: &Region, array: Buffer) -> bool {
    let (all, mut is_shared) = (accesses(body, array).len(), false);
    let mut pending: Vec<&Stmt> = body.stmts.iter().collect();
    while let Some(stmt) = pending.pop() {
        let own = stmt.regions().iter().map(|inner| accesses(inner, array).len()).sum::<usize>();
        match role(cx, stmt) {
            _ if own == 0 => {}
            Role::Shared(mut count, _) => {
                while let Some(inner) =
                    roles::inner_axis(cx, count, &count.body).filter(|_| own == all && cx.trips_are_apart(count, array))
                {
                    count = inner;
                }
                let counts = accesses(&count.body, array).iter().any(|op| matches!(op.effect, Effect::Atomic(..)));
                is_shared |= own < all || counts || cx.trips_are_apart(count, array);
            }
            Role::Skewed(_) => is_shared = true,
            Role::Control => pending.extend(stmt.regions().iter().flat_map(|inner| &inner.stmts)),
            Role::Serial => {}
        }
    }
    is_shared
}

/// About how often an item passes over `buffer`.
fn visits(cx: &mut Context, region: &Region, buffer: Buffer) -> usize {
    let users = region
        .stmts
        .iter()
        .filter(|&stmt| has_parallel_loop(stmt) && Footprint::of([stmt]).buffers().contains(&buffer));
    let visit = |stmt: &Stmt| {
        let (footprint, inside) =
            (Footprint::of([stmt]), stmt.regions().iter().map(|inner| visits(cx, inner, buffer)).sum::<usize>());
        let is_read = footprint.read.contains(&buffer);
        match (role(cx, stmt), stmt) {
            (Role::Shared(..), _) if has_effect(stmt, |it| matches!(*it, Effect::Atomic(_, to) if to == buffer)) => 3,
            (Role::Shared(..), _) => 1,
            (Role::Skewed(_), _) => 3,
            (_, Stmt::For(_) | Stmt::Loop(_)) if is_read && is_revisited(cx, stmt, buffer) => 3,
            _ => inside,
        }
    };
    users.map(visit).sum()
}

fn is_revisited(cx: &mut Context, stmt: &Stmt, buffer: Buffer) -> bool {
    !matches!(stmt, Stmt::For(count) if cx.trips_are_apart(count, buffer))
}
