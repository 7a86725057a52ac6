//! Schedules as data, and their text form, such as `tile group=32x8 pack=4x2 interior=1`.

use std::fmt;
use updraft_analysis::Error;

/// Each thread takes a block of points along the two axes `x` and `y`. All numbers are powers of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Tiling {
    /// The threads of a group.
    pub group: [u32; 2],
    /// The adjacent points that a thread takes.
    pub pack: [u32; 2],
    /// How many such packs it takes, a group's width apart.
    pub repeat: [u32; 2],
    /// Whether blocks away from the borders get their own code, with no border tests.
    pub interior: bool,
    /// Whether interleaved results pass through local memory.
    pub gather: bool,
    /// The copies of an innermost loop's body.
    pub unroll: u32,
    /// Whether an iteration whose state repeats is cut short.
    pub cycle: bool,
    /// The trips of the inner loop whose operands are staged in local memory at a time, or 0.
    pub stage: u32,
    /// Whether strips are copied in the background, rather than through registers.
    pub copy: bool,
    /// Whether the operands that all points share are staged.
    pub broadcast: bool,
    /// The groups that should fit on a compute unit, or 0 to leave it to the driver.
    pub resident: u32,
}

/// Several threads, the members, share the inner loops of each point, or row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Spreading {
    /// The rows of a group.
    pub rows: u32,
    /// The threads of a row.
    pub members: u32,
    /// The adjacent trips that a member takes.
    pub pack: u32,
    /// How many such packs it takes in each strip.
    pub repeat: u32,
    /// Whether neighbouring threads belong to neighbouring rows, as suits a walk down columns.
    pub across: bool,
    /// Whether one strip covers the row, which then stays in registers from loop to loop.
    pub keep: bool,
    /// The subgroups that do only the owners' work, while the members prepare the next strip. They divide the values
    /// that do not depend on each other. With none, the members take turns.
    pub apart: u32,
    /// The float sums whose owners leap over runs of terms.
    pub leap: Leaping,
    /// Whether float sums may be reordered.
    pub reorder: bool,
    /// As for [`Tiling`].
    pub resident: u32,
}

/// Leaping pays unless a sum stays near zero. The text form is the position here.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Leaping {
    Never,
    /// Where the terms seem to keep their sign.
    OneSigned,
    Always,
}

impl Leaping {
    const ALL: [Leaping; 3] = [Leaping::Never, Leaping::OneSigned, Leaping::Always];
}

/// A group takes the entries of several sparse rows as one range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Streaming {
    /// The rows of a group, and its threads, of which there are no fewer.
    pub rows: u32,
    pub threads: u32,
    /// The entries that a thread takes in each strip.
    pub repeat: u32,
}

impl Streaming {
    /// The entries that are under way at once.
    pub fn strip(&self) -> u32 {
        self.threads * self.repeat
    }
}

/// Each subgroup takes a block of a contraction's points, on tensor cores. Pairs are for `x` and `y`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TensorTiling {
    /// The subgroups of a group.
    pub subgroups: [u32; 2],
    /// The points of a subgroup.
    pub block: [u32; 2],
    /// The strips that local memory holds.
    pub stages: u32,
    /// Whether four subgroups at a time multiply straight from local memory, rather than from fragments in registers.
    pub direct: bool,
}

impl TensorTiling {
    /// The points of a group along an axis.
    pub fn extent(&self, axis: usize) -> u32 {
        self.subgroups[axis] * self.block[axis]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Schedule {
    Tensor(TensorTiling),
    Tile(Tiling),
    Spread(Spreading),
    Stream(Streaming),
}

impl Tiling {
    /// One point to a thread.
    pub fn plain(group: [u32; 2]) -> Tiling {
        Tiling {
            group,
            pack: [1; 2],
            repeat: [1; 2],
            interior: false,
            gather: false,
            unroll: 1,
            cycle: false,
            stage: 0,
            copy: false,
            broadcast: false,
            resident: 0,
        }
    }

    /// The threads of a group.
    pub fn threads(&self) -> u32 {
        self.group[0] * self.group[1]
    }

    /// The points of a thread.
    pub fn points(&self) -> u32 {
        self.pack.iter().chain(&self.repeat).product()
    }

    /// The points of a group along an axis.
    pub fn extent(&self, axis: usize) -> u32 {
        self.group[axis] * self.pack[axis] * self.repeat[axis]
    }
}

impl Spreading {
    /// One trip to a member.
    pub fn plain(rows: u32, members: u32) -> Spreading {
        Spreading {
            rows,
            members,
            pack: 1,
            repeat: 1,
            across: false,
            keep: false,
            apart: 0,
            leap: Leaping::Never,
            reorder: false,
            resident: 0,
        }
    }

    /// The trips of a row that are under way at once.
    pub fn strip(&self) -> u32 {
        self.members * self.run()
    }

    /// A member's trips in a strip.
    pub fn run(&self) -> u32 {
        self.pack * self.repeat
    }

    /// The place in a strip of the first member's trip with this `number`.
    pub fn offset(&self, number: u32) -> u32 {
        number / self.pack * self.members * self.pack + number % self.pack
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, fields): (_, &[(_, &[u32], u32)]) = match self {
            Schedule::Tile(t) => (
                "tile",
                &[
                    ("group", &t.group, 0),
                    ("pack", &t.pack, 1),
                    ("repeat", &t.repeat, 1),
                    ("interior", &[t.interior.into()], 0),
                    ("gather", &[t.gather.into()], 0),
                    ("unroll", &[t.unroll], 1),
                    ("cycle", &[t.cycle.into()], 0),
                    ("stage", &[t.stage], 0),
                    ("copy", &[t.copy.into()], 0),
                    ("broadcast", &[t.broadcast.into()], 0),
                    ("resident", &[t.resident], 0),
                ],
            ),
            Schedule::Tensor(t) => (
                "tensor",
                &[
                    ("subgroups", &t.subgroups, 0),
                    ("block", &t.block, 0),
                    ("stages", &[t.stages], 0),
                    ("direct", &[t.direct.into()], 0),
                ],
            ),
            Schedule::Stream(s) => {
                ("stream", &[("rows", &[s.rows], 0), ("threads", &[s.threads], 0), ("repeat", &[s.repeat], 1)])
            }
            Schedule::Spread(s) => (
                "spread",
                &[
                    ("rows", &[s.rows], 0),
                    ("lanes", &[s.members], 0),
                    ("pack", &[s.pack], 1),
                    ("repeat", &[s.repeat], 1),
                    ("across", &[s.across.into()], 0),
                    ("keep", &[s.keep.into()], 0),
                    ("apart", &[s.apart], 0),
                    ("leap", &[s.leap as u32], 0),
                    ("reorder", &[s.reorder.into()], 0),
                    ("resident", &[s.resident], 0),
                ],
            ),
        };
        write!(f, "{kind}")?;
        for (name, numbers, _) in fields.iter().filter(|(_, numbers, usual)| numbers.iter().any(|n| n != usual)) {
            write!(f, " {name}={}", numbers.iter().map(u32::to_string).collect::<Vec<_>>().join("x"))?;
        }
        Ok(())
    }
}

impl Schedule {
    /// Any schedule, for testing that all give the same results. Small groups make for many ragged edges.
    pub fn random(seed: u64) -> Schedule {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut up_to = |most: u32| 1 << random.u32(0..=most.ilog2());
        if up_to(4) == 1 {
            let [across, keep, apart] = [0; 3].map(|_| up_to(4) == 1);
            let (pack, repeat) = (up_to(4), up_to(4));
            return Schedule::Spread(Spreading {
                pack,
                repeat,
                across,
                keep,
                apart: if apart { up_to(2) } else { 0 },
                leap: if up_to(2) == 1 { Leaping::Always } else { Leaping::Never },
                ..Spreading::plain(up_to(4), up_to(32))
            });
        }
        Schedule::Tile(Tiling {
            group: [up_to(16), up_to(8)],
            pack: [up_to(4), up_to(4)],
            repeat: [up_to(2), 1],
            interior: up_to(2) == 1,
            gather: up_to(16) == 1,
            unroll: up_to(4),
            cycle: up_to(2) == 1,
            stage: if up_to(4) == 1 { up_to(8) } else { 0 },
            copy: up_to(2) == 1,
            broadcast: up_to(8) == 1,
            resident: 0,
        })
    }

    fn set(&mut self, name: &str, numbers: &[u32]) -> Option<()> {
        let first = *numbers.first()?;
        let size = |n: u32| (n.is_power_of_two() && n <= 1024).then_some(n);
        let pair = || Some([size(first)?, size(numbers.get(1).copied().unwrap_or(1))?]);
        match (self, name) {
            (Schedule::Tile(t), "group") => t.group = pair()?,
            (Schedule::Tile(t), "pack") => t.pack = pair()?,
            (Schedule::Tile(t), "repeat") => t.repeat = pair()?,
            (Schedule::Tile(t), "interior") => t.interior = first != 0,
            (Schedule::Tile(t), "gather") => t.gather = first != 0,
            (Schedule::Tile(t), "unroll") => t.unroll = size(first)?,
            (Schedule::Tile(t), "cycle") => t.cycle = first != 0,
            (Schedule::Tile(t), "stage") => t.stage = size(first)?,
            (Schedule::Tile(t), "copy") => t.copy = first != 0,
            (Schedule::Tensor(t), "subgroups") => t.subgroups = pair()?,
            (Schedule::Tensor(t), "direct") => t.direct = first != 0,
            (Schedule::Tensor(t), "block") => t.block = pair()?,
            (Schedule::Tensor(t), "stages") => t.stages = Some(first).filter(|stages| (2..=8).contains(stages))?,
            (Schedule::Tile(t), "broadcast") => t.broadcast = first != 0,
            (Schedule::Stream(s), "rows") => s.rows = size(first)?,
            (Schedule::Stream(s), "threads") => s.threads = size(first)?,
            (Schedule::Stream(s), "repeat") => s.repeat = size(first).filter(|repeat| *repeat <= 64)?,
            (Schedule::Spread(s), "rows") => s.rows = size(first)?,
            (Schedule::Spread(s), "lanes") => s.members = size(first)?,
            (Schedule::Spread(s), "pack") => s.pack = size(first)?,
            (Schedule::Spread(s), "repeat") => s.repeat = size(first)?,
            (Schedule::Spread(s), "across") => s.across = first != 0,
            (Schedule::Spread(s), "keep") => s.keep = first != 0,
            (Schedule::Spread(s), "apart") => s.apart = Some(first).filter(|subgroups| *subgroups <= 8)?,
            (Schedule::Spread(s), "leap") => s.leap = *Leaping::ALL.get(first as usize)?,
            (Schedule::Spread(s), "reorder") => s.reorder = first != 0,
            (Schedule::Tile(Tiling { resident, .. }) | Schedule::Spread(Spreading { resident, .. }), "resident") => {
                *resident = first
            }
            _ => return None,
        }
        Some(())
    }
}

/// What the `updraft.schedule` property asks for.
pub(crate) enum Request {
    Best,
    /// The cost model's choice of this rank, or its last.
    Rank(usize),
    Exactly(Schedule),
    Random(u64),
}

impl Request {
    pub fn parse(property: Option<&str>) -> Result<Request, Error> {
        let text = property.unwrap_or_default().to_lowercase();
        let words: Vec<&str> = text.split([' ', ':', ',']).filter(|word| !word.is_empty()).collect();
        let with_fields = |mut schedule: Schedule| {
            for field in &words[1..] {
                let (name, numbers) = field.split_once('=')?;
                schedule.set(name, &numbers.split('x').map(|n| n.parse().ok()).collect::<Option<Vec<_>>>()?)?;
            }
            Some(Request::Exactly(schedule))
        };
        let request = match words[..] {
            [] | ["auto"] => Some(Request::Best),
            ["rank", rank] => rank.parse().ok().map(Request::Rank),
            ["random", seed] => seed.parse::<i64>().ok().map(|seed| Request::Random(seed as u64)),
            ["tile", ..] => with_fields(Schedule::Tile(Tiling::plain([256, 1]))),
            ["tensor", ..] => with_fields(Schedule::Tensor(TensorTiling {
                subgroups: [2; 2],
                block: [16; 2],
                stages: 2,
                direct: false,
            })),
            ["stream", ..] => with_fields(Schedule::Stream(Streaming { rows: 32, threads: 256, repeat: 1 })),
            ["spread", ..] => with_fields(Schedule::Spread(Spreading::plain(8, 32))),
            _ => None,
        };
        request.ok_or_else(|| {
            Error::Schedule(format!(
                "updraft.schedule is `{}`. It takes `auto`, `rank:N`, `random:SEED`, or a schedule as -Dupdraft.explain=true \
                 prints it, such as `tile group=32x8 pack=4x1`, whose sizes are powers of two.",
                property.unwrap_or_default()
            ))
        })
    }
}
