package dev.updraft.plan;

import dev.updraft.observe.Observer;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.Semaphore;
import org.jspecify.annotations.Nullable;

/** The lanes of one plan. */
final class Lanes {
    /** More than a device can overlap; further callers take turns on the main lane. */
    private static final int MAX_SPARE = 7;

    final Lane main;

    private final List<Member> members;
    private final Observer observer;
    private final Refusals refusals;
    private final Deque<Lane> idle = new ArrayDeque<>();
    private final Semaphore spare = new Semaphore(MAX_SPARE);
    private boolean closed;

    Lanes(List<Member> members, Observer observer, Refusals refusals) {
        this.refusals = refusals;
        this.members = members;
        this.observer = observer;
        main = new Lane(members, observer, refusals);
    }

    /** Lends a spare lane, or returns null if there can be no more. */
    synchronized @Nullable Lane borrow() {
        if (closed || !spare.tryAcquire()) {
            return null;
        }

        return idle.isEmpty() ? new Lane(members, observer, refusals) : idle.pop();
    }

    synchronized void giveBack(Lane lane) {

        idle.push(lane);
        spare.release();
    }

    /** Closes the spare lanes that are not in use. They hold nothing that outlives an execution. */
    synchronized void dropIdle() {
        while (!idle.isEmpty()) {
            idle.pop().close();
        }
    }

    /** Waits for the lanes that are lent, and closes them all. */
    void close() {
        synchronized (this) {
            closed = true;
        }
        spare.acquireUninterruptibly(MAX_SPARE);
        spare.release(MAX_SPARE);
        dropIdle();
        main.close();
    }
}
