package programs.data;

import java.util.Arrays;
import programs.Job;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** Connected components: every vertex takes the least label around it, until nothing changes. */
final class Components {
    static void label(Graph graph, int[] label, int[] next, boolean[] changed) {
        for (@Parallel int v = 0; v < label.length; v++) {
            label[v] = v;
        }
        do {
            changed[0] = false;
            for (@Parallel int v = 0; v < label.length; v++) {
                int least = label[v];
                for (@Parallel int e = graph.offsets()[v]; e < graph.offsets()[v + 1]; e++) {
                    least = Math.min(least, label[graph.neighbours()[e]]);
                }
                next[v] = least;
            }
            for (@Parallel int v = 0; v < label.length; v++) {
                if (next[v] != label[v]) {
                    label[v] = next[v];
                    changed[0] = true;
                }
            }
        } while (changed[0]);
    }

    static int[] byFlooding(Graph graph) {
        int[] label = Gen.ints(graph.vertices(), v -> -1), stack = new int[graph.vertices()];
        for (int root = 0; root < label.length; root++) {
            int size = 0;
            if (label[root] < 0) {
                label[root] = stack[size++] = root;
            }
            while (size > 0) {
                int v = stack[--size];
                for (int e = graph.offsets()[v]; e < graph.offsets()[v + 1]; e++) {
                    int w = graph.neighbours()[e];
                    if (label[w] < 0) {
                        label[w] = root;
                        stack[size++] = w;
                    }
                }
            }
        }
        return label;
    }

    static Job job(boolean large) {
        Graph graph = Graph.rmat(large);
        int[] label = new int[graph.vertices()], next = new int[graph.vertices()];
        boolean[] changed = new boolean[1];
        return new Job(
                new TaskGraph("components").task("label", () -> label(graph, label, next, changed)),
                () -> {
                    Gen.digest(Arrays.stream(label).asLongStream().sum());
                    return Arrays.equals(label, byFlooding(graph));
                },
                label);
    }
}
