package applications;

import java.util.Arrays;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** Estimates the k-core numbers of a social network, by repeated h-indices of each member's neighbours. */
final class CoreNumbers implements Problem {
    private static final int ROUNDS = 12, MAX_CORE = 63;
    private final int[] first, neighbours, core, next;
    private final int[] shellSize = new int[MAX_CORE + 1];

    CoreNumbers(boolean large) {
        int members = large ? 1_000_000 : 1000, friendships = 8 * members;
        int[] ends = new int[2 * friendships];
        Arrays.setAll(ends, e -> Math.min(Hash.below(1, e, members), Hash.below(2, e, members)));
        first = new int[members + 1];
        for (int end : ends) first[end + 1]++;
        for (int v = 0; v < members; v++) first[v + 1] += first[v];
        neighbours = new int[ends.length];
        int[] cursor = first.clone();
        for (int e = 0; e < ends.length; e++) neighbours[cursor[ends[e]]++] = ends[e ^ 1];
        core = new int[members];
        next = new int[members];
    }

    private int hIndex(int v) {
        int limit = core[v];
        int[] count = new int[MAX_CORE + 1];
        for (int e = first[v]; e < first[v + 1]; e++) count[Math.min(limit, core[neighbours[e]])]++;
        int atLeast = 0;
        for (int h = limit; h > 0; h--) {
            atLeast += count[h];
            if (atLeast >= h) return h;
        }
        return 0;
    }

    private void estimate() {
        for (@Parallel int v = 0; v < core.length; v++) core[v] = Math.min(MAX_CORE, first[v + 1] - first[v]);
        for (int round = 0; round < ROUNDS; round++) {
            for (@Parallel int v = 0; v < core.length; v++) next[v] = hIndex(v);
            System.arraycopy(next, 0, core, 0, core.length);
        }
    }

    private void countShells() {
        Arrays.fill(shellSize, 0);
        for (int k : core) shellSize[k]++;
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.task("estimate", () -> estimate()).task("countShells", () -> countShells());
    }

    @Override
    public void onJvm() {
        estimate();
        countShells();
    }

    @Override
    public Object[] results() {
        return new Object[] {core, shellSize};
    }

    @Override
    public double tolerance() {
        return 0;
    }
}
