//! Spreads a list's lanes over a driver's in-order streams.

use super::{Command, Lane, Operation, Result};

/// One in-order stream for each lane, and events between them.
pub trait Streams {
    /// A point in a stream.
    type Event;

    /// Appends the operation, which is not empty, of the command at `index`.
    fn run(&mut self, lane: Lane, index: usize, operation: &Operation) -> Result<()>;

    /// An event that happens once all that the lane has been given is done.
    fn signal(&mut self, lane: Lane) -> Result<Self::Event>;

    /// Holds back what the lane is given next until `event` has happened.
    fn hold(&mut self, lane: Lane, event: &Self::Event) -> Result<()>;
}

/// Issues the commands, in their lanes if `overlap` and otherwise all in the main one.
///
/// Side lanes fork from the main lane and join it again, so waiting for the main lane waits for everything.
pub fn issue<S: Streams>(commands: &[Command], overlap: bool, streams: &mut S) -> Result<()> {
    let used = |lane: &Lane| overlap && commands.iter().any(|command| command.lane == *lane);
    let side_lanes: Vec<Lane> = [Lane::Upload, Lane::Download].into_iter().filter(used).collect();
    if side_lanes.is_empty() {
        let operations = commands.iter().map(|command| &command.operation).enumerate();
        let mut operations = operations.filter(|(_, operation)| !operation.is_empty());
        return operations.try_for_each(|(index, operation)| streams.run(Lane::Main, index, operation));
    }

    let fork = streams.signal(Lane::Main)?;
    side_lanes.iter().try_for_each(|&lane| streams.hold(lane, &fork))?;
    let mut awaited = vec![false; commands.len()];
    commands.iter().flat_map(|command| &command.after).for_each(|&earlier| awaited[earlier] = true);
    let mut events: Vec<Option<S::Event>> = Vec::with_capacity(commands.len());
    for (index, command) in commands.iter().enumerate() {
        for event in command.after.iter().flat_map(|&earlier| &events[earlier]) {
            streams.hold(command.lane, event)?;
        }
        if !command.operation.is_empty() {
            streams.run(command.lane, index, &command.operation)?;
        }
        events.push(awaited[index].then(|| streams.signal(command.lane)).transpose()?);
    }
    side_lanes.into_iter().try_for_each(|lane| {
        let join = streams.signal(lane)?;
        streams.hold(Lane::Main, &join)
    })
}
