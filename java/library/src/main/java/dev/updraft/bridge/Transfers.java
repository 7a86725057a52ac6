package dev.updraft.bridge;

import dev.updraft.engine.Graph;
import dev.updraft.engine.Task;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;

/** What a graph says about its data, as the native library takes it: a role for each object's {@link Reach}. */
final class Transfers {
    private static final int UPLOAD_ONCE = 0;
    private static final int UPLOAD_ALWAYS = 1;
    private static final int DOWNLOAD_ALWAYS = 2;
    private static final int PERSIST = 3;

    /** Plus the producer's index, which is -1 if none is named. */
    private static final int CONSUME = 5;

    private final int mostArrays;
    private final List<Integer> roles = new ArrayList<>();
    private final List<Object[]> reaches = new ArrayList<>();

    /** Heap arrays that no task uses matter only if {@code anyGraphConsumes}. Plain calls need not hand on so many. */
    Transfers(Graph graph, boolean anyGraphConsumes) {
        mostArrays = !anyGraphConsumes ? 0 : graph.inferTransfers() ? Reach.MANY : Integer.MAX_VALUE;
        // UNDER_DEMAND uploads once too: kernels must never see what an earlier plan left in device memory.
        for (Graph.Transfer upload : graph.uploads()) {
            add(upload.mode() == DataTransferMode.EVERY_EXECUTION ? UPLOAD_ALWAYS : UPLOAD_ONCE, upload.object());
        }
        for (Graph.Transfer download : graph.downloads()) {
            add(download.mode() == DataTransferMode.UNDER_DEMAND ? PERSIST : DOWNLOAD_ALWAYS, download.object());
        }
        for (Graph.Consumed consumed : graph.consumed()) {
            add(CONSUME + consumed.producer(), consumed.object());
        }
        for (Task task : graph.tasks()) {
            for (Object argument : task.arguments()) {
                if (argument instanceof AtomicInteger) {
                    add(UPLOAD_ALWAYS, argument);
                }
            }
        }
    }

    /** Tells whether two graphs are plain calls that consume the same, and so have the same transfers. */
    @SuppressWarnings("ReferenceEquality") // Calls hand their list on.
    static boolean areSame(Graph a, Graph b) {
        return a.inferTransfers() && b.inferTransfers() && a.consumed() == b.consumed();
    }

    private void add(int role, Object object) {
        roles.add(role);
        reaches.add(Reach.of(object, mostArrays));
    }

    int[] roles() {
        int[] codes = new int[roles.size()];
        for (int index = 0; index < codes.length; index++) {
            codes[index] = roles.get(index);
        }
        return codes;
    }

    Object[] reaches() {
        return reaches.toArray();
    }
}
