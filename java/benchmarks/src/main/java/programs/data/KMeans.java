package programs.data;

import dev.updraft.Atomics;
import java.util.Arrays;
import java.util.stream.IntStream;
import programs.Job;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** Lloyd's algorithm on 1M points of 32 floats with 64 clusters, until at most 0.5% of the points move. */
final class KMeans {
    static final int DIM = 32, K = 64, MOST_ITERATIONS = 50;

    record State(float[] centres, float[] sums, int[] sizes, int[] labels, int[] iterations) {
        State(int n) {
            this(new float[K * DIM], new float[K * DIM], new int[K], new int[n], new int[1]);
        }
    }

    static int nearest(float[] points, int p, float[] centres) {
        int best = 0;
        float least = Float.MAX_VALUE;
        for (int c = 0; c < K; c++) {
            float distance = 0;
            for (int d = 0; d < DIM; d++) {
                float difference = points[p * DIM + d] - centres[c * DIM + d];
                distance += difference * difference;
            }
            if (distance < least) {
                least = distance;
                best = c;
            }
        }
        return best;
    }

    static void cluster(float[] points, State s) {
        int n = s.labels.length, moved = n, iteration = 0;
        System.arraycopy(points, 0, s.centres, 0, K * DIM);
        Arrays.fill(s.labels, -1);
        for (; moved > n / 200 && iteration < MOST_ITERATIONS; iteration++) {
            moved = 0;
            for (@Parallel int p = 0; p < n; p++) {
                int c = nearest(points, p, s.centres);
                if (c != s.labels[p]) {
                    moved++;
                }
                s.labels[p] = c;
            }
            Arrays.fill(s.sums, 0);
            Arrays.fill(s.sizes, 0);
            for (@Parallel int p = 0; p < n; p++) {
                Atomics.getAndAdd(s.sizes, s.labels[p], 1);
                for (@Parallel int d = 0; d < DIM; d++) {
                    Atomics.getAndAdd(s.sums, s.labels[p] * DIM + d, points[p * DIM + d]);
                }
            }
            for (@Parallel int i = 0; i < K * DIM; i++) {
                if (s.sizes[i / DIM] > 0) {
                    s.centres[i] = s.sums[i] / s.sizes[i / DIM];
                }
            }
        }
        s.iterations[0] = iteration;
    }

    static Job job(boolean large) {
        int n = large ? 1 << 20 : 1 << 12;
        float[] blobs = Gen.floats(1, K * DIM, 1), points = Gen.floats(2, n * DIM, 1);
        Gen.each(points.length, i -> points[i] += blobs[Gen.below(3, i / DIM, K) * DIM + i % DIM]);
        State s = new State(n);
        return new Job(
                new TaskGraph("kmeans").task("cluster", () -> cluster(points, s)),
                () -> {
                    Gen.digest(s.iterations[0] + " iterations");
                    if (!large) {
                        State expected = new State(n);
                        cluster(points, expected);
                        return Arrays.equals(s.labels, expected.labels)
                                && Gen.close(s.centres, 0, expected.centres, 1e-4);
                    }
                    double[] sums = new double[K * DIM], sizes = new double[K];
                    for (int i = 0; i < points.length; i++) {
                        sums[s.labels[i / DIM] * DIM + i % DIM] += points[i];
                        sizes[s.labels[i / DIM]] += 1.0 / DIM;
                    }
                    long strays = IntStream.range(0, n / 16)
                            .parallel()
                            .filter(p -> nearest(points, 16 * p, s.centres) != s.labels[16 * p])
                            .count();
                    return strays < n / 16 / 100
                            && Gen.all(
                                    K * DIM,
                                    i -> sizes[i / DIM] == 0
                                            || Gen.close(s.centres[i], sums[i] / sizes[i / DIM], 1e-3));
                },
                s.centres,
                s.labels,
                s.iterations);
    }
}
