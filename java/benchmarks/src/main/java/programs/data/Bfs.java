package programs.data;

import dev.updraft.Atomics;
import java.util.Arrays;
import programs.Job;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** Breadth-first search with a queue, one level at a time. */
final class Bfs {
    static void search(Graph graph, int source, int[] depth, int[] queue, int[] tail) {
        for (@Parallel int v = 0; v < depth.length; v++) {
            depth[v] = -1;
        }
        depth[source] = 0;
        queue[0] = source;
        tail[0] = 1;
        int head = 0;
        for (int level = 1; head < tail[0]; level++) {
            int end = tail[0];
            for (@Parallel int i = head; i < end; i++) {
                int v = queue[i];
                for (@Parallel int e = graph.offsets()[v]; e < graph.offsets()[v + 1]; e++) {
                    int w = graph.neighbours()[e];
                    if (depth[w] < 0 && Atomics.compareAndSet(depth, w, -1, level)) {
                        queue[Atomics.getAndAdd(tail, 0, 1)] = w;
                    }
                }
            }
            head = end;
        }
    }

    static Job job(boolean large) {
        Graph graph = Graph.rmat(large);
        int n = graph.vertices(), source = graph.neighbours()[0];
        int[] depth = new int[n], queue = new int[n], tail = new int[1];
        return new Job(
                new TaskGraph("bfs").task("search", () -> search(graph, source, depth, queue, tail)),
                () -> {
                    int[] expected = new int[n];
                    search(graph, source, expected, new int[n], new int[1]);
                    Gen.digest(Arrays.stream(expected).sum());
                    return Arrays.equals(depth, expected);
                },
                depth);
    }
}
