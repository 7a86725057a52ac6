//! Nests a method's basic blocks into blocks and loops, after Ramsey, "Beyond Relooper" (2022).
//!
//! A block with one predecessor is evaluated where that one jumps to it. Any other *follows* its immediate dominator:
//! the dominator is wrapped in a labelled block, and jumps become exits from it. A handler is a successor of the
//! blocks that it covers, and always a follower.
//!
//! We depart from the paper in where code that leaves a loop goes. It follows the loop, so that the loop has a plain
//! exit, unless it can only end in a `throw`: that stays inside, where it becomes a check.

mod graph;
mod liveness;

use crate::class::{Code, Instruction, Invocation, Name, Test};
use crate::error::Problem;
use fixedbitset::FixedBitSet;
use std::ops::Range;

/// A block's position in reverse postorder.
pub(crate) type BlockId = usize;

#[derive(Debug)]
pub(crate) struct Structure {
    pub blocks: Vec<BasicBlock>,
    /// The loads and stores after which their variable is dead.
    pub dead_after: FixedBitSet,
}

#[derive(Debug, Default)]
pub(crate) struct BasicBlock {
    /// The instructions before the exit.
    pub body: Range<usize>,
    /// The last instruction, for its source line.
    pub last: usize,
    pub exit: Exit,
    /// What is caught here, in order, and where. `None` catches everything.
    pub handlers: Vec<(Option<Name>, BlockId)>,
    /// The variables that are live on entry.
    pub live: FixedBitSet,
    /// Whether it is evaluated at the only jump to it.
    pub is_inline: bool,
    /// The blocks that follow it, in order.
    pub followers: Vec<BlockId>,
    /// The loop that it is the header of.
    pub heads: Option<LoopInfo>,
    /// Whether no `return` can be reached from it.
    pub is_doomed: bool,
    /// The class of the new exception that all paths from a doomed block throw, if that is evident.
    pub throws: Option<Name>,
}

#[derive(Debug, Default)]
pub(crate) struct LoopInfo {
    /// The blocks that follow the whole loop, in order.
    pub followers: Vec<BlockId>,
    /// The variables that are stored to in it.
    pub assigned: FixedBitSet,
    pub is_parallel: bool,
}

/// How a basic block is left.
#[derive(Debug, Default)]
pub(crate) enum Exit {
    Goto(BlockId),
    /// The blocks for when the test holds and for when it does not.
    Branch(Test, [BlockId; 2]),
    /// The sorted keys of each target, and the default.
    Switch(Vec<(Vec<i32>, BlockId)>, BlockId),
    /// Returns this many stack slots.
    Return(u8),
    #[default]
    Throw,
}

impl BasicBlock {
    fn successors(&self) -> impl Iterator<Item = BlockId> {
        let (cases, others) = match &self.exit {
            Exit::Goto(target) => (&[][..], std::slice::from_ref(target)),
            Exit::Branch(_, arms) => (&[][..], &arms[..]),
            Exit::Switch(cases, default) => (&cases[..], std::slice::from_ref(default)),
            Exit::Return(_) | Exit::Throw => (&[][..], &[][..]),
        };
        let cases = cases.iter().map(|case| case.1);
        cases.chain(others.iter().copied()).chain(self.handlers.iter().map(|handler| handler.1))
    }

    fn successors_mut(&mut self) -> impl Iterator<Item = &mut BlockId> {
        let (cases, others) = match &mut self.exit {
            Exit::Goto(target) => (&mut [][..], std::slice::from_mut(target)),
            Exit::Branch(_, arms) => (&mut [][..], &mut arms[..]),
            Exit::Switch(cases, default) => (&mut cases[..], std::slice::from_mut(default)),
            Exit::Return(_) | Exit::Throw => (&mut [][..], &mut [][..]),
        };
        let cases = cases.iter_mut().map(|case| &mut case.1);
        cases.chain(others).chain(self.handlers.iter_mut().map(|handler| &mut handler.1))
    }
}

impl Structure {
    pub fn of(code: &Code) -> Result<Structure, Problem> {
        let mut blocks = graph::basic_blocks(code)?;
        let mut predecessors = vec![Vec::new(); blocks.len()];
        for (id, block) in blocks.iter().enumerate() {
            block.successors().for_each(|successor| predecessors[successor].push(id));
        }
        find_doomed(code, &mut blocks, &predecessors);
        let dominators = immediate_dominators(&predecessors)?;
        let loops = Loops::find(&blocks, &predecessors)?;
        let dead_after = liveness::analyse(code, &mut blocks);
        loops.describe(code, &mut blocks);
        place(&mut blocks, &predecessors, &dominators, &loops);
        Ok(Structure { blocks, dead_after })
    }
}

fn forward(predecessors: &[Vec<BlockId>], block: BlockId) -> impl Iterator<Item = BlockId> {
    predecessors[block].iter().copied().filter(move |&from| from < block)
}

fn find_doomed(code: &Code, blocks: &mut [BasicBlock], predecessors: &[Vec<BlockId>]) {
    blocks.iter_mut().for_each(|block| block.is_doomed = true);
    let mut pending: Vec<_> = (0..blocks.len()).filter(|&id| matches!(blocks[id].exit, Exit::Return(_))).collect();
    while let Some(id) = pending.pop() {
        if std::mem::take(&mut blocks[id].is_doomed) {
            pending.extend(&predecessors[id]);
        }
    }
    for id in (0..blocks.len()).rev() {
        let block = &blocks[id];
        blocks[id].throws = match (&block.exit, &code.instructions[block.body.clone()]) {
            _ if !block.is_doomed || !block.handlers.is_empty() => None,
            (Exit::Throw, [.., Instruction::Invoke(Invocation::Special, constructor)]) => {
                Some(constructor.class.clone()).filter(|_| &*constructor.name == "<init>")
            }
            _ => block.successors().map(|next| blocks[next].throws.clone()).reduce(common).flatten(),
        };
    }
}

fn common(a: Option<Name>, b: Option<Name>) -> Option<Name> {
    if a == b { a } else { None }
}

/// After Cooper, Harvey and Kennedy. One pass is enough for a reducible graph, and any other is refused.
fn immediate_dominators(predecessors: &[Vec<BlockId>]) -> Result<Vec<BlockId>, Problem> {
    let mut dominators = vec![0; predecessors.len()];
    let meet = |dominators: &[BlockId], mut a: BlockId, mut b: BlockId| {
        while a != b {
            if a > b { a = dominators[a] } else { b = dominators[b] }
        }
        a
    };
    for block in 1..predecessors.len() {
        dominators[block] = forward(predecessors, block).reduce(|a, b| meet(&dominators, a, b)).unwrap_or(0);
    }
    for (header, latches) in predecessors.iter().enumerate() {
        if latches.iter().any(|&latch| latch >= header && meet(&dominators, latch, header) != header) {
            let advice = "Coroutines and obfuscators make such loops: write the kernel as a plain method.";
            return Err(Problem::new("a loop has more than one entrance", advice));
        }
    }
    Ok(dominators)
}

/// The loop forest. A loop is named by its header.
struct Loops {
    /// The innermost loop around each block. A header is not in its own loop.
    around: Vec<Option<BlockId>>,
    headers: FixedBitSet,
}

impl Loops {
    fn find(blocks: &[BasicBlock], predecessors: &[Vec<BlockId>]) -> Result<Loops, Problem> {
        let mut loops = Loops { around: vec![None; blocks.len()], headers: FixedBitSet::with_capacity(blocks.len()) };
        for header in (0..blocks.len()).rev() {
            let mut pending: Vec<_> = predecessors[header].iter().copied().filter(|&from| from >= header).collect();
            loops.headers.set(header, !pending.is_empty());
            while let Some(block) = pending.pop() {
                let chain = std::iter::successors(Some(block), |&inner| loops.around[inner]);
                let (depth, outermost) = chain.enumerate().last().unwrap_or((0, block));
                if depth > crate::limits::NESTING {
                    return Err(Problem::new("loops are nested too deeply", "Flatten them."));
                }
                if outermost != header {
                    loops.around[outermost] = Some(header);
                    pending.extend(forward(predecessors, outermost));
                }
            }
        }
        for block in (1..blocks.len()).filter(|&block| blocks[block].is_doomed) {
            let homes = forward(predecessors, block).map(|from| loops.home(from));
            loops.around[block] = homes.reduce(|a, b| loops.enclosing(a, b)).flatten();
        }
        Ok(loops)
    }

    /// The innermost loop that runs `block`.
    fn home(&self, block: BlockId) -> Option<BlockId> {
        if self.headers[block] { Some(block) } else { self.around[block] }
    }

    /// The loops that run `block`, innermost first.
    fn nest(&self, block: BlockId) -> impl Iterator<Item = BlockId> {
        std::iter::successors(self.home(block), |&header| self.around[header])
    }

    /// The innermost loop that is or holds both loops.
    fn enclosing(&self, a: Option<BlockId>, b: Option<BlockId>) -> Option<BlockId> {
        let (mut a, mut b) = (a?, b?);
        while a != b {
            if a > b { a = self.around[a]? } else { b = self.around[b]? }
        }
        Some(a)
    }

    fn describe(&self, code: &Code, blocks: &mut [BasicBlock]) {
        let mut infos: Vec<Option<LoopInfo>> = blocks.iter().map(|_| None).collect();
        for (id, block) in blocks.iter().enumerate().rev() {
            let Some(header) = self.home(id) else { continue };
            let info = infos[header].get_or_insert_default();
            for position in block.body.clone() {
                match &code.instructions[position] {
                    &(Instruction::Store { slot, .. } | Instruction::Increment(slot, _)) => {
                        info.assigned.grow_and_insert(slot.into());
                        // A variable that is not live at the header is an inner loop's, and only initialised here.
                        let head = &blocks[header];
                        let mut scopes = code.parallel.iter().filter(|it| it.slot == slot).map(|it| &it.scope);
                        // A block that throws counts nothing, and javac lets its handlers reuse any slot.
                        let counts = head.live[slot.into()] && !block.is_doomed;
                        info.is_parallel |= counts && scopes.any(|it| it.contains(&head.body.start));
                    }
                    Instruction::Invoke(_, callee) if &*callee.class == "dev/updraft/kernel/Intrinsics" => {
                        info.is_parallel |= &*callee.name == "parallel";
                    }
                    _ => {}
                }
            }
            if let (true, Some(outer)) = (id == header, self.around[header]) {
                let assigned = info.assigned.clone();
                infos[outer].get_or_insert_default().assigned.union_with(&assigned);
            }
        }
        blocks.iter_mut().zip(infos).for_each(|(block, info)| block.heads = info);
    }
}

fn place(blocks: &mut [BasicBlock], predecessors: &[Vec<BlockId>], dominators: &[BlockId], loops: &Loops) {
    let handlers: FixedBitSet = blocks.iter().flat_map(|block| &block.handlers).map(|handler| handler.1).collect();
    for block in 1..blocks.len() {
        let dominator = dominators[block];
        let left = loops.nest(dominator).take_while(|&header| Some(header) != loops.around[block]).last();
        if let Some(info) = left.and_then(|header| blocks[header].heads.as_mut()) {
            info.followers.push(block);
        } else if handlers.contains(block) || forward(predecessors, block).count() > 1 {
            blocks[dominator].followers.push(block);
        } else {
            blocks[block].is_inline = true;
        }
    }
}
