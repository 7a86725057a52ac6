package uk.ac.manchester.tornado.api;

import dev.updraft.plan.Snapshot;

/** A task graph as it was when {@link TaskGraph#snapshot()} was called. Tasks and modes are frozen; data is not. */
public class ImmutableTaskGraph {
    final Snapshot snapshot;

    ImmutableTaskGraph(Snapshot snapshot) {
        this.snapshot = snapshot;
    }
}
