//! What a sequence of stencil nests does to a grid, cell by cell.
//!
//! Each store makes a new version of a field, in which a cell is a function of nearby cells of earlier versions.

use super::cuboid::{Cuboid, Point};
use super::layout::Layout;
use updraft_ir::{Buffer, Value};

/// The first versions are the fields as a step finds them. After those comes one for each update.
pub(super) type Version = usize;

#[derive(Clone)]
pub(super) struct Stencil {
    /// The variables for a cell's coordinates.
    pub axes: [Value; 3],
    /// The counter of the loop around the nests, if there is one.
    pub time: Option<Value>,
    /// The size of a grid that holds all fields.
    pub extents: Point,
    /// For each axis, whether its ends are neighbours.
    pub wraps: [bool; 3],
    pub fields: Vec<Field>,
    pub updates: Vec<Update>,
}

/// One component of the cells of an array that the nests write.
#[derive(Clone)]
pub(super) struct Field {
    pub buffer: Buffer,
    pub layout: Layout,
    pub base: i64,
    /// Set if a step reads nothing that the step before wrote. These updates then write all cells that any does.
    pub renewed_by: Option<Vec<usize>>,
}

#[derive(Clone)]
pub(super) struct Update {
    pub field: usize,
    /// What the other cells keep.
    pub previous: Version,
    /// A cell changes if it is in one of these disjoint boxes and the test holds.
    pub cells: Vec<Cuboid>,
    pub test: Value,
    pub value: Value,
    /// The variables of the test and the value, besides the coordinates and the time. One may use those before it.
    pub inputs: Vec<(Value, Source)>,
    /// Set for a probe, which leaves the cell alone and stores the value at this index of another array.
    pub probe: Option<(Buffer, Value)>,
    /// The nest that it comes from.
    pub nest: usize,
    /// What is added to the time.
    pub delay: i64,
}

#[derive(Clone)]
pub(super) enum Source {
    /// An element of an array that the nests do not write. The index is in bounds for every cell of the grid.
    Table { buffer: Buffer, index: Value, changes: Changes },
    /// A cell of a field. The largest box comes first, and the value does not matter outside the boxes.
    Taps(Vec<(Cuboid, Tap)>),
}

/// What makes a cell's index into a table differ from step to step.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Changes {
    Never,
    WithTime,
    WithData,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Tap {
    pub version: Version,
    pub offset: Point,
}

/// For each axis, a number of cells at the low and at the high end of a tile.
pub(super) type Halo = [[i64; 2]; 3];

impl Update {
    pub fn taps(&self) -> impl Iterator<Item = &(Cuboid, Tap)> {
        self.inputs.iter().flat_map(|(_, source)| match source {
            Source::Taps(taps) => &taps[..],
            Source::Table { .. } => &[],
        })
    }
}

impl Field {
    /// Whether its cells pass from one step to the next.
    pub fn is_carried(&self) -> bool {
        self.renewed_by.is_none()
    }
}

impl Stencil {
    /// The version that the update at this position makes.
    pub fn made_by(&self, update: usize) -> Version {
        self.fields.len() + update
    }

    pub fn field_of(&self, version: Version) -> usize {
        version.checked_sub(self.fields.len()).map_or(version, |update| self.updates[update].field)
    }

    /// The version of `field` that a step ends with.
    pub fn last_of(&self, field: usize) -> Version {
        self.updates.iter().rposition(|update| update.field == field).map_or(field, |update| self.made_by(update))
    }

    /// A stencil whose step is this many of these.
    pub fn repeated(&self, steps: i64) -> Stencil {
        let mut all = self.clone();
        for delay in 1..steps {
            let found = (0..self.fields.len()).map(|field| all.last_of(field));
            let versions: Vec<Version> = found.chain(all.made_by(all.updates.len())..).take(self.versions()).collect();
            for mut update in self.updates.iter().cloned() {
                for (_, source) in &mut update.inputs {
                    let Source::Taps(taps) = source else { continue };
                    taps.iter_mut().for_each(|(_, tap)| tap.version = versions[tap.version]);
                }
                all.updates.push(Update { previous: versions[update.previous], delay, ..update });
            }
        }
        all
    }

    pub fn versions(&self) -> usize {
        self.made_by(self.updates.len())
    }

    /// The cells that are wrong after each number of steps, from one, in a tile that knows nothing of its neighbours.
    pub fn halos(&self, steps: usize) -> Vec<Halo> {
        let sides = [0, 1, 2].map(|axis| [-1, 1].map(|sign| self.spoilt(axis, sign, steps)));
        (0..steps).map(|step| sides.each_ref().map(|ends| ends.each_ref().map(|end| end[step]))).collect()
    }

    /// One side of [`Stencil::halos`]. The wrong cells advance in a front, which passes each layer of the grid only once.
    /// So what only one layer reads, as a boundary condition does, counts once and not at each step.
    fn spoilt(&self, axis: usize, sign: i64, steps: usize) -> Vec<i64> {
        let (mut once, mut reaches) = (0, Vec::new());
        for update in &self.updates {
            let (mut own, mut layers) = (Vec::new(), Vec::<(i64, i64)>::new());
            for (cells, tap) in update.taps() {
                let reach = sign * tap.offset[axis];
                let wide = update.taps().filter(|(cells, other)| !cells.is_flat(axis) && other.version == tap.version);
                let usual = wide.map(|(_, other)| sign * other.offset[axis]).max().unwrap_or(0).min(reach);
                own.push((tap.version, usual));
                match layers.iter_mut().find(|layer| layer.0 == cells.low[axis]) {
                    Some(layer) => layer.1 = layer.1.max(reach - usual),
                    None => layers.push((cells.low[axis], reach - usual)),
                }
            }
            once += layers.iter().map(|layer| layer.1).sum::<i64>();
            reaches.push(own);
        }
        let (mut depths, mut deepest) = (vec![0; self.fields.len()], 0);
        let step = |_| {
            for (update, reaches) in self.updates.iter().zip(&reaches) {
                let read = reaches.iter().map(|&(version, reach)| depths[version] + reach);
                depths.push(read.fold(depths[update.previous], i64::max));
            }
            deepest = depths.iter().copied().fold(deepest, i64::max);
            let next =
                |(number, field): (usize, &Field)| if field.is_carried() { depths[self.last_of(number)] } else { 0 };
            depths = self.fields.iter().enumerate().map(next).collect();
            deepest + once
        };
        (0..steps).map(step).collect()
    }
}
