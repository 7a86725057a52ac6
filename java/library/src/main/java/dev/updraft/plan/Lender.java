package dev.updraft.plan;

import dev.updraft.engine.Graph;
import dev.updraft.engine.HostArrays;
import dev.updraft.engine.Log;
import dev.updraft.jvm.ObjectGraph;
import java.lang.ref.WeakReference;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.Map;
import java.util.WeakHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;

/** One graph of a plan, as other plans see it. It does not keep the plan alive. */
public final class Lender {
    static final AtomicBoolean ON_STALE_UPLOADS = new AtomicBoolean();

    /** The graph that last kept each array on a device. Arrays are equal only to themselves. */
    private static final Map<Object, Lender> KEPT = Collections.synchronizedMap(new WeakHashMap<>());

    final WeakReference<Plan> plan;
    final int graph;

    private final String name;
    private boolean isKnown;

    Lender(Plan plan, int graph, String name) {
        this.plan = new WeakReference<>(plan);
        this.graph = graph;
        this.name = name;
    }

    /** Makes the graph's data known to other plans. The first time, says if it is about to miss another plan's. */
    void offer(Member member) {
        member.snapshot.lender().lazySet(this);
        if (isKnown) {
            return;
        }
        isKnown = true;
        if (!KEPT.isEmpty() && !ON_STALE_UPLOADS.get() && !member.graph.inferTransfers()) {
            checkUploads(member.graph);
        }
        for (Graph.Transfer download : member.graph.downloads()) {
            if (download.mode() == DataTransferMode.UNDER_DEMAND && HostArrays.isArray(download.object())) {
                KEPT.put(download.object(), this);
            }
        }
    }

    private void checkUploads(Graph own) {
        IdentityHashMap<Object, Boolean> isInput = new IdentityHashMap<>();
        ObjectGraph.arraysIn(own.roots()).forEach(array -> isInput.put(array, true));
        own.downloads().forEach(download -> isInput.remove(download.object()));
        own.uploads().forEach(upload -> isInput.put(upload.object(), HostArrays.isArray(upload.object())));
        own.consumed().forEach(it -> ObjectGraph.arraysIn(it.object()).forEach(isInput::remove));
        isInput.forEach((array, isArray) -> {
            Lender keeper = isArray ? KEPT.get(array) : null;
            Plan other = keeper == null ? null : keeper.plan.get();
            if (keeper != null
                    && other != null
                    && !plan.refersTo(other)
                    && other.isAhead(array)
                    && !ON_STALE_UPLOADS.getAndSet(true)) {
                Log.notice("Graph " + name + " uploads the host's "
                        + array.getClass().getSimpleName() + ", but graph "
                        + keeper.name + " of another plan has left newer contents on the device. To use those, call"
                        + " consumeFromDevice with that graph's snapshot and the array.");
            }
        });
    }
}
