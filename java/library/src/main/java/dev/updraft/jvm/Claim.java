package dev.updraft.jvm;

import dev.updraft.engine.HostArrays;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.Set;

/**
 * One execution's hold on objects of the host. While an object shows something of that execution's own, no other
 * thread's execution may use it, since on a real device each would have a copy.
 */
final class Claim {
    /** Guards itself. */
    private static final List<Claim> HELD = new ArrayList<>();

    private final Thread thread = Thread.currentThread();
    private final Set<Object> read = HostArrays.identitySet();
    private final Set<Object> changed = HostArrays.identitySet();

    private Claim() {}

    /** Waits until no other thread's claim is in the way. An interrupt neither ends the wait nor is lost. */
    static Claim of(Collection<Object> read, Collection<Object> changed) {
        Claim claim = new Claim();
        claim.read.addAll(read);
        claim.changed.addAll(changed);
        boolean interrupted = false;
        synchronized (HELD) {
            while (HELD.stream().anyMatch(claim::mustAwait)) {
                try {
                    HELD.wait();
                } catch (InterruptedException e) {
                    interrupted = true;
                }
            }
            HELD.add(claim);
        }
        if (interrupted) {
            Thread.currentThread().interrupt();
        }
        return claim;
    }

    private boolean mustAwait(Claim other) {
        return !other.thread.equals(thread)
                && !(Collections.disjoint(changed, other.changed)
                        && Collections.disjoint(changed, other.read)
                        && Collections.disjoint(read, other.changed));
    }

    void release() {
        synchronized (HELD) {
            HELD.remove(this);
            HELD.notifyAll();
        }
    }
}
