package dev.updraft.plan;

import dev.updraft.engine.Graph;
import dev.updraft.engine.HostArrays;
import dev.updraft.engine.Log;
import dev.updraft.jvm.ObjectGraph;
import java.lang.ref.WeakReference;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Set;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/**
 * Says, once a process, that a graph uploads an array whose newer contents another plan has left on a device. Only the
 * latest plans and a graph's nearest arrays are compared, so that the search stays short.
 */
final class StaleUploads {
    private static final int MOST_PLANS = 32;
    private static final int MOST_ARRAYS = 128;

    private static final AtomicBoolean GIVEN = new AtomicBoolean();

    /** The open plans that have run, the latest first. */
    private static final Deque<WeakReference<Plan>> RECENT = new ArrayDeque<>();

    private StaleUploads() {}

    /** Looks at a graph that is about to run for the first time. */
    static void check(Plan own, Graph graph) {
        if (graph.inferTransfers() || GIVEN.get()) {
            return;
        }
        List<Plan> others = enlist(own);
        if (others.isEmpty()) {
            return;
        }
        for (Object array : inputsOf(graph)) {
            for (Plan other : others) {
                if (other.isAhead(array) && !GIVEN.getAndSet(true)) {
                    Log.notice("Graph " + graph.name() + " uploads the host's "
                            + array.getClass().getSimpleName() + ", but graph " + holderOf(array, other.graphs())
                            + " of another plan has left newer contents on the device. To use those, call"
                            + " consumeFromDevice with that graph's snapshot and the array.");
                }
            }
        }
    }

    /** Leaves a closed plan out of later searches. */
    static synchronized void forget(Plan plan) {
        for (var each = RECENT.iterator(); each.hasNext(); ) {
            if (each.next().refersTo(plan)) {
                each.remove();
            }
        }
    }

    /** Makes a plan the latest, and returns the others. */
    @SuppressWarnings("ReferenceEquality")
    private static synchronized List<Plan> enlist(Plan own) {
        List<Plan> others = new ArrayList<>();
        for (var each = RECENT.iterator(); each.hasNext(); ) {
            Plan plan = each.next().get();
            if (plan == null || plan == own || others.size() == MOST_PLANS) {
                each.remove();
            } else {
                others.add(plan);
            }
        }
        RECENT.addFirst(new WeakReference<>(own));
        return others;
    }

    /** An array that is only downloaded is taken for an output. */
    private static Set<Object> inputsOf(Graph graph) {
        Set<Object> inputs = HostArrays.identitySet();
        inputs.addAll(arraysIn(graph.roots()));
        graph.downloads().forEach(download -> arraysIn(download.object()).forEach(inputs::remove));
        graph.uploads().forEach(upload -> inputs.addAll(arraysIn(upload.object())));
        graph.consumed().forEach(consumed -> arraysIn(consumed.object()).forEach(inputs::remove));
        return inputs;
    }

    private static String holderOf(Object array, Graph[] graphs) {
        for (Graph graph : graphs) {
            if (arraysIn(graph.roots()).contains(array)) {
                return graph.name();
            }
        }
        return graphs[0].name();
    }

    private static List<Object> arraysIn(@Nullable Object... roots) {
        return ObjectGraph.nearestArraysIn(MOST_ARRAYS, roots);
    }
}
