//! Gives each point to a subgroup, whose lanes take consecutive iterations of its inner loops in step.
//!
//! Lanes can vote, so this also serves loops that have an order: those that append, move cursors, search, or seldom
//! change what they keep. Outside such loops all lanes compute the same, under any control flow, and the first one
//! stores. The point's own arrays lie in local memory.

mod lanes;
mod search;
mod strips;

use super::{Declined, Draft, Rewrite, require};
use crate::nest::Nest;
use crate::text::Field;
use lanes::Lanes;
use rustc_hash::FxHashMap;
use search::Search;
use strips::Strips;
use updraft_analysis::{Context, Footprint, barrier, escapes, has_effect};
use updraft_ir::{Builtin, Effect, End, For, LANES, Region, Space, Stmt};

/// Gives each point to the lanes of one subgroup.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Lockstep {
    /// The iterations that a lane has under way at once.
    pub repeat: u32,
    /// The fewest iterations of a loop that lanes share.
    pub shortest: u32,
}

impl Default for Lockstep {
    fn default() -> Lockstep {
        Lockstep { repeat: 1, shortest: 8 }
    }
}

/// What the lanes of a point run.
pub(crate) struct Shared {
    code: Region,
    /// The part of the point's work that lies in shared loops.
    pub share: f64,
    /// Whether a search keeps its best few. All lanes then wait for each of many long insertions.
    pub keeps_several: bool,
}

impl Shared {
    /// Whether lanes pass data through memory, so that their group must be theirs alone.
    pub fn needs_own_group(&self, cx: &Context, nest: &Nest) -> bool {
        nest.has_private_array(cx) || self.code.any_effect(|effect| *effect == Effect::Barrier)
    }
}

impl Lockstep {
    /// The code for the points of `nest`, with so many `rows` of them to a group.
    pub fn share(&self, cx: &mut Context, nest: &Nest, rows: u32) -> Result<Shared, Declined> {
        require(!nest.body.any_effect(Effect::is_convergent), "its threads meet already")?;
        let own = Footprint::of(&nest.body.stmts).written;
        let is_filled_before = Footprint::of(&nest.prologue).written.iter().any(|array| own.contains(array));
        require(!is_filled_before, "an array of its own is filled before it starts")?;
        let (lanes, ways, pending) = (Lanes::new(cx, rows), FxHashMap::default(), Footprint::default());
        let mut team = Team { plan: *self, lanes, ways, pending };
        let shared = team.find_ways(cx, &nest.body);
        require(!team.ways.is_empty(), "lanes cannot share any of its inner loops")?;
        let all = cx.work(&nest.body.stmts);
        let share = shared / cx.peek(all).unwrap_or(1).max(1) as f64;
        let is_private = |&array: &_| !cx.is_global(array);
        let keeps_several = nest.body.any(&mut |stmt| {
            matches!(stmt, Stmt::For(count) if matches!(team.ways.get(&count.index), Some(Way::Search(_))))
                && (stmt.results().len() > 2 || Footprint::of([stmt]).written.iter().any(is_private))
        });
        Ok(Shared { code: team.region(cx, &nest.body), share, keeps_several })
    }
}

impl Rewrite for Lockstep {
    type Found = Shared;

    fn fields(&mut self) -> Vec<Field<'_>> {
        vec![("repeat", &mut self.repeat), ("shortest", &mut self.shortest)]
    }

    fn check(&self, cx: &mut Context, draft: &Draft) -> Result<Shared, Declined> {
        draft.require_plain_tiles()?;
        let is_plain = draft.tiles().block.size() == 1 && (1..=16).contains(&self.repeat);
        require(is_plain, "its subgroups cannot each have one point and a few iterations")?;
        let rows = draft.tiles().group.iter().product();
        let shared = self.share(cx, &draft.nest, rows)?;
        require(rows == 1 || !shared.needs_own_group(cx, &draft.nest), "each point needs a group to itself")?;
        Ok(shared)
    }

    fn rewrite(&self, cx: &mut Context, draft: &mut Draft, Shared { mut code, .. }: Shared) {
        for array in Footprint::of(&code.stmts).buffers() {
            let data = cx.function.buffers[array].clone();
            if data.space == Space::Private && code.any_effect(|effect| effect.writes() == Some(array)) {
                let local = cx.function.buffers.push(updraft_ir::BufferData { space: Space::Local, ..data });
                code.walk_mut(&mut |stmt| {
                    if let Stmt::Op(op) = stmt {
                        op.effect.map_buffers(|buffer| if buffer == array { local } else { buffer });
                    }
                });
            }
        }
        let ([width, height, _], thread) = (draft.tiles().group, cx.builtin(Builtin::LocalId(0)));
        let row = if width * height == 1 { cx.int(0) } else { cx.div_rem(thread, LANES).0 };
        let (line, column) = if height == 1 { (cx.int(0), row) } else { cx.div_rem(row, width) };
        let (counters, exists) = draft.tiles().block.of_thread(cx, [column, line]).numbered(cx, 0);
        draft.code = Region::new(vec![Stmt::when(exists, cx.copy(&code, &counters).stmts)]);
        draft.group_size = [width * height * LANES, 1, 1];
    }
}

/// How lanes share a loop.
enum Way {
    Strips(Box<Strips>),
    Search(Search),
}

struct Team {
    plan: Lockstep,
    lanes: Lanes,
    /// For the counter of each loop that is shared.
    ways: FxHashMap<updraft_ir::Value, Way>,
    /// What may have been touched since the last barrier.
    pending: Footprint,
}

impl Team {
    /// Finds the outermost loops of `region` that can be shared, and gives their work.
    fn find_ways(&mut self, cx: &mut Context, region: &Region) -> f64 {
        let mut shared = 0.0;
        for stmt in &region.stmts {
            let whole = cx.work(std::slice::from_ref(stmt));
            let whole = cx.peek(whole).unwrap_or(1) as f64;
            if let Stmt::For(count) = stmt
                && let Some(way) = self.way(cx, count)
            {
                self.ways.insert(count.index, way);
                shared += whole;
                continue;
            }
            let parts = stmt.regions().iter().map(|inner| {
                let all = cx.work(&inner.stmts);
                (self.find_ways(cx, inner), cx.peek(all).unwrap_or(1) as f64)
            });
            let (inside, all) = parts.fold((0.0, 0.0), |sum, part| (sum.0 + part.0, sum.1 + part.1));
            shared += whole * inside / all.max(1.0);
        }
        shared
    }

    fn way(&self, cx: &mut Context, count: &For) -> Option<Way> {
        let (trips, average) = (cx.trips(count), cx.average_row(count).and_then(|average| cx.peek(average)));
        let trips = average
            .filter(|&average| average > 1)
            .or(cx.peek(trips))
            .filter(|&trips| trips >= self.plan.shortest.into())?;
        let counts = count.counts_by_ones(cx);
        (counts && matches!(count.body.end, End::Yield(_))).then_some(())?;
        let repeat = (trips / i64::from(LANES)).clamp(1, self.plan.repeat.into()) as u32;
        Strips::of(cx, count, repeat)
            .map(Box::new)
            .map(Way::Strips)
            .or_else(|| Search::of(cx, count, repeat).map(Way::Search))
    }

    fn region(&mut self, cx: &mut Context, region: &Region) -> Region {
        let mut out = Vec::new();
        for stmt in &region.stmts {
            let way = if let Stmt::For(count) = stmt { self.ways.remove(&count.index).zip(Some(count)) } else { None };
            let shares = stmt.any(&mut |inner| matches!(inner, Stmt::For(it) if self.ways.contains_key(&it.index)));
            let writes = has_effect(stmt, |effect| !matches!(effect, Effect::Load(_) | Effect::Check(_)));
            match way {
                Some((Way::Strips(strips), _)) => {
                    self.synchronise(cx, &mut out, stmt);
                    strips.build(cx, &mut out, self.lanes);
                }
                Some((Way::Search(search), count)) => {
                    let (before, mut trip) = (self.enter(stmt), Vec::new());
                    let hit = search.look_ahead(cx, &mut trip, count, self.lanes);
                    let mut head = Vec::new();
                    self.synchronise(cx, &mut head, &Stmt::when(hit.exists, trip.clone()));
                    let body = self.region(cx, &count.body);
                    out.push(hit.around(cx, count, [head, trip].concat(), body));
                    self.pending = before;
                }
                None if shares || writes && escapes(stmt) => {
                    let (mut stmt, entry) = (stmt.clone(), self.pending.clone());
                    let (whole, repeats) = (self.enter(&stmt), matches!(stmt, Stmt::For(_) | Stmt::Loop(_)));
                    for inner in stmt.regions_mut() {
                        self.pending = if repeats { whole.clone() } else { entry.clone() };
                        *inner = self.region(cx, inner);
                    }
                    if let Stmt::For(count) = &mut stmt {
                        count.parallel = false;
                    }
                    self.pending = whole;
                    out.push(stmt);
                }
                None => {
                    self.synchronise(cx, &mut out, stmt);
                    if writes { self.lanes.by_first(cx, &mut out, stmt) } else { out.push(stmt.clone()) }
                }
            }
        }
        Region { stmts: out, end: region.end.clone() }
    }

    /// Counts all of `stmt` as touched, since any part of it may have run last, and gives what is then pending.
    fn enter(&mut self, stmt: &Stmt) -> Footprint {
        self.pending.add(stmt);
        self.pending.clone()
    }

    /// Appends a barrier if `stmt` could meet what another lane did before it.
    fn synchronise(&mut self, cx: &Context, out: &mut Vec<Stmt>, stmt: &Stmt) {
        if self.pending.conflicts(&cx.function, &Footprint::of([stmt])) {
            out.push(barrier());
            self.pending = Footprint::default();
        }
        self.pending.add(stmt);
    }
}
