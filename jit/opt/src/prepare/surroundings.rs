//! How much of the device the loops around a statement keep busy, which tells whether more parallelism would pay.

use updraft_analysis::{Context, Poly, closure};
use updraft_ir::{BinaryOp, DeviceKind, For, Node, Region, Stmt, Type, Value};

/// The work from which a loop is worth kernels of its own, on a GPU, where one group shares shorter ones, and on a CPU.
const LONG_ON_GPU: i64 = 1 << 14;
const LONG_ON_CPU: i64 = 1 << 16;
/// With fewer points than this to a compute unit, even a group for each leaves a GPU waiting.
const FEW_POINTS: i64 = 16;

/// The parallel loops around a statement.
#[derive(Clone, Copy)]
pub(super) struct Surroundings {
    depth: u32,
    /// An estimate of their trips together.
    points: Value,
    /// The point's number among them, and how many there are as an `I64`, if their limits are uniform.
    place: Option<(Value, Value)>,
}

impl Surroundings {
    pub fn none(cx: &mut Context) -> Surroundings {
        Surroundings { depth: 0, points: cx.constant(1_i64), place: Some((cx.int(0), cx.constant(1_i64))) }
    }

    /// Those inside loops that lie in each other, and in no other.
    pub fn of(cx: &mut Context, levels: &[&For]) -> Surroundings {
        levels.iter().fold(Surroundings::none(cx), |around, level| around.within(cx, level))
    }

    /// Those of the body of `count`.
    pub fn within(self, cx: &mut Context, count: &For) -> Surroundings {
        if !count.parallel {
            return self;
        }
        let trips = cx.trips(count);
        let span = cx.span(count.start, count.end);
        let place = self.place.filter(|_| cx.is_uniform(span) && cx.ty(span) == Type::I32).map(|(outer, points)| {
            let (first, own) = (cx.mul(outer, span), cx.sub(count.index, count.start));
            let trips = cx.convert(Type::I64, span);
            // A span that has wrapped counts as huge.
            let trips = cx.binary_imm(BinaryOp::And, trips, u32::MAX.into());
            (cx.add(first, own), cx.times(points, trips))
        });
        Surroundings { depth: self.depth + 1, points: cx.times(self.points, trips), place }
    }

    /// The point's number and the number of points, if scratch memory may have so many `elements` for each.
    pub fn numbered(self, cx: &mut Context, elements: u32) -> Option<(Value, Value)> {
        let (number, points) = self.place?;
        cx.within(points, 0, (cx.target.scratch / elements).into()).then(|| (number, cx.convert(Type::I32, points)))
    }

    /// [`Surroundings::numbered`] for each trip of a loop in them. Loops that differ in length each get the most room.
    pub fn number_trips(self, cx: &mut Context, count: &For) -> Option<(Value, Value)> {
        let mut row = For { parallel: true, body: Region::default(), ..count.clone() };
        if !cx.is_uniform(row.start) || !cx.is_uniform(row.end) {
            let span = cx.exact(row.end).minus(&cx.exact(row.start));
            let most = cx.greatest(&span).filter(|it| cx.prove(it) && cx.prove(&Poly::constant(i32::MAX).minus(it)))?;
            (row.index, row.start, row.end) = (cx.sub(row.index, row.start), cx.int(0), most.build(cx, Type::I32));
        }
        self.within(cx, &row).numbered(cx, 1)
    }

    /// Their counters, if their limits are uniform.
    pub fn counters(self, cx: &Context) -> Vec<Value> {
        let parts = closure(cx, self.place.map(|place| place.0));
        parts.into_iter().filter(|&part| matches!(cx[part], Node::Var(_))).collect()
    }

    pub fn points(self) -> Value {
        self.points
    }

    pub fn depth(self) -> u32 {
        self.depth
    }

    pub fn is_top(self) -> bool {
        self.depth == 0
    }

    pub fn has_few_points(self, cx: &mut Context) -> bool {
        self.has_fewer_per_unit(cx, FEW_POINTS)
    }

    pub fn has_fewer_per_unit(self, cx: &mut Context, points: i64) -> bool {
        let enough = points * i64::from(cx.target.compute_units);
        !cx.reaches(self.points, enough)
    }
}

/// Whether a loop outside all parallel ones is worth the whole device.
pub(super) fn is_long(cx: &mut Context, count: &For) -> bool {
    let work = cx.loop_work(count);
    cx.reaches(work, if cx.target.kind == DeviceKind::Gpu { LONG_ON_GPU } else { LONG_ON_CPU })
}

/// Makes every loop in `region` run in order.
pub(super) fn demote_all(region: &mut Region) {
    region.walk_mut(&mut |stmt| {
        if let Stmt::For(count) = stmt {
            count.parallel = false;
        }
    });
}
