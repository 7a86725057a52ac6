package dev.updraft.jvm;

import dev.updraft.engine.HostArrays;
import java.util.Collection;
import java.util.List;
import java.util.Set;
import uk.ac.manchester.tornado.api.types.arrays.TornadoNativeArray;

/**
 * Finds the arrays in whose place a graph's tasks can be given the device's copies, so that no contents have to be moved
 * into the host's arrays and out again. No task may be able to tell the difference.
 */
final class StandIns {
    private StandIns() {}

    /** Returns those arrays. {@code others} are all that memory may be shared with, besides those in use. */
    static Set<Object> allowedBy(Uses uses, Collection<Object> others) {
        Set<Object> arrays = HostArrays.identitySet(uses.mayTellCopies() ? List.of() : uses.used);
        arrays.removeIf(array -> uses.fixed.contains(array) || uses.reduced.containsKey(array) || !isOpen(array));
        Set<Object> views = HostArrays.identitySet(others);
        views.addAll(uses.used);
        views.addAll(uses.fixed);
        views.removeIf(array -> !(array instanceof TornadoNativeArray));
        HostArrays.overlapping(views).forEach(group -> group.forEach(arrays::remove));
        return arrays;
    }

    /** Memory that is closed, or another thread's, must fail as it does on other devices. */
    private static boolean isOpen(Object array) {
        return Workers.canUse(array)
                && (!(array instanceof TornadoNativeArray offHeap)
                        || offHeap.getSegment().scope().isAlive());
    }
}
