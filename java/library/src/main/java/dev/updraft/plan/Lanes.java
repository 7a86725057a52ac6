package dev.updraft.plan;

import dev.updraft.config.Flags;
import dev.updraft.observe.Observer;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The lanes of one plan. */
final class Lanes {
    /** More than a device can overlap; further callers take turns on the main lane. */
    private static final int MAX_SPARE = 7;

    final Lane main;

    private final List<Member> members;
    private final Observer observer;
    private final boolean mayFallBack = Flags.isOn("tornado.recover.bailout", true);
    private final Deque<Lane> idle = new ArrayDeque<>();
    private int lent;
    private boolean closed;

    Lanes(List<Member> members, Observer observer) {
        this.members = members;
        this.observer = observer;
        main = new Lane(members, observer, mayFallBack);
    }

    /** Lends a spare lane, or returns null if there can be no more. */
    synchronized @Nullable Lane borrow() {
        if (closed || lent == MAX_SPARE) {
            return null;
        }
        lent++;
        return idle.isEmpty() ? new Lane(members, observer, mayFallBack) : idle.pop();
    }

    synchronized void giveBack(Lane lane) {
        lent--;
        idle.push(lane);
        notifyAll();
    }

    /** Closes the spare lanes that are not in use. They hold nothing that outlives an execution. */
    synchronized void dropIdle() {
        while (!idle.isEmpty()) {
            idle.pop().close();
        }
    }

    /** Waits for the lanes that are lent, and closes them all. */
    synchronized void close() {
        closed = true;
        boolean interrupted = false;
        while (lent > 0) {
            try {
                wait();
            } catch (InterruptedException e) {
                interrupted = true;
            }
        }
        if (interrupted) {
            Thread.currentThread().interrupt();
        }
        dropIdle();
        main.close();
    }
}
