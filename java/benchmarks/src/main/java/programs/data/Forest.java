package programs.data;

import java.util.Arrays;
import programs.Job;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** Scores 1M rows of 32 features with 200 boosted trees of depth up to 8. */
final class Forest {
    static final int FEATURES = 32, NODES = 511;

    record Node(int feature, float value, int left, int right) {
        boolean isLeaf() {
            return feature < 0;
        }
    }

    static float predict(Node[] nodes, int[] roots, float[] rows, int row) {
        float sum = 0;
        for (int root : roots) {
            Node node = nodes[root];
            while (!node.isLeaf()) {
                node = nodes[rows[row * FEATURES + node.feature] < node.value ? node.left : node.right];
            }
            sum += node.value;
        }
        return sum;
    }

    static void predictAll(Node[] nodes, int[] roots, float[] rows, float[] predictions) {
        for (@Parallel int row = 0; row < predictions.length; row++) {
            predictions[row] = predict(nodes, roots, rows, row);
        }
    }

    static Job job(boolean large) {
        int n = large ? 1 << 20 : 1 << 10, trees = large ? 200 : 20;
        Node[] nodes = new Node[trees * NODES];
        Arrays.setAll(nodes, i -> {
            int local = i % NODES;
            boolean leaf = local >= NODES / 2 || local >= 15 && Gen.below(1, i, 10) == 0;
            return new Node(
                    leaf ? -1 : Gen.below(2, i, FEATURES), Gen.signed(3, i) * 0.5f, i + local + 1, i + local + 2);
        });
        int[] roots = Gen.ints(trees, t -> t * NODES);
        float[] rows = Gen.floats(4, n * FEATURES, 1), predictions = new float[n];
        return new Job(
                new TaskGraph("forest").task("predict", () -> predictAll(nodes, roots, rows, predictions)),
                () -> {
                    Gen.digest(Gen.sumOfMagnitudes(predictions));
                    return Gen.all(
                            n, row -> large && row % 127 != 0 || predictions[row] == predict(nodes, roots, rows, row));
                },
                predictions);
    }
}
