package routines;

import static routines.Inputs.all;

import dev.updraft.algorithms.Scan;
import dev.updraft.algorithms.Sort;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import programs.Job;
import uk.ac.manchester.tornado.api.TaskGraph;

/** Sorts, selections and scans. */
final class Sorts {
    static final List<Routine> ALL = List.of(
            new Routine("sort", size -> sort(size[0]), "100003", "67108864"),
            new Routine("sort_pairs", size -> pairs(size[0]), "65536", "67108864"),
            new Routine("sort_rows", size -> rows(size[0], size[1]), "30x100", "65536x1000"),
            new Routine("top", size -> top(size[0], size[1], size[2]), "4x16384x10", "256x1048576x10"),
            new Routine("select", size -> select(size[0]), "65536", "67108864"),
            new Routine("scan", size -> scan(size[0]), "65536", "67108864"),
            new Routine("filter", size -> filter(size[0]), "65536", "67108864"));

    private Sorts() {}

    private static long digest(int[] values) {
        return Arrays.stream(values).parallel().mapToLong(Inputs::mix).sum();
    }

    private static Job sort(int n) {
        int[] input = Inputs.ints(n);
        int[] keys = new int[n];
        var graph = new TaskGraph("sort").task("sort", () -> {
            Inputs.copy(input, keys);
            Sort.sort(keys);
        });
        return new Job(graph, () -> all(n - 1, i -> keys[i] <= keys[i + 1]) && digest(input) == digest(keys), keys);
    }

    private static Job pairs(int n) {
        int[] input = Inputs.ints(n);
        int[] places = IntStream.range(0, n).toArray();
        int[] keys = new int[n];
        int[] values = new int[n];
        var graph = new TaskGraph("pairs").task("sort", () -> {
            Inputs.copy(input, keys);
            Inputs.copy(places, values);
            Sort.byKey(keys, values);
        });
        return new Job(
                graph,
                () -> all(
                        n,
                        i -> keys[i] == input[values[i]]
                                && (i == 0
                                        || keys[i - 1] < keys[i]
                                        || (keys[i - 1] == keys[i] && values[i - 1] < values[i]))),
                keys,
                values);
    }

    private static Job rows(int rows, int length) {
        int[] input = Inputs.ints(rows * length);
        int[] keys = new int[input.length];
        var graph = new TaskGraph("rows").task("sort", () -> {
            Inputs.copy(input, keys);
            Sort.rows(keys, length);
        });
        return new Job(
                graph,
                () -> all(rows, row -> {
                    int[] wanted = Arrays.copyOfRange(input, row * length, (row + 1) * length);
                    Arrays.sort(wanted);
                    return Arrays.equals(wanted, 0, length, keys, row * length, (row + 1) * length);
                }),
                keys);
    }

    private static Job top(int rows, int length, int k) {
        float[] scores = new float[rows * length];
        IntStream.range(0, scores.length).parallel().forEach(i -> scores[i] = (float) Inputs.mix(i));
        float[] best = new float[rows * k];
        int[] places = new int[rows * k];
        var graph = new TaskGraph("top").task("top", () -> Sort.top(scores, length, k, best, places));
        return new Job(
                graph,
                () -> all(rows, row -> {
                    float least = best[row * k + k - 1];
                    double[] leaders = IntStream.range(row * length, (row + 1) * length)
                            .mapToDouble(i -> scores[i])
                            .filter(score -> score >= least)
                            .sorted()
                            .toArray();
                    return leaders.length >= k
                            && IntStream.range(0, k)
                                    .allMatch(i -> best[row * k + i] == leaders[leaders.length - 1 - i]
                                            && best[row * k + i] == scores[row * length + places[row * k + i]]);
                }),
                best,
                places);
    }

    private static Job select(int n) {
        int[] values = Inputs.ints(n);
        int[] median = new int[1];
        var graph = new TaskGraph("select").task("select", () -> median[0] = Sort.select(values, n / 2));
        return new Job(
                graph,
                () -> Arrays.stream(values).filter(value -> value < median[0]).count() <= n / 2
                        && Arrays.stream(values)
                                        .filter(value -> value <= median[0])
                                        .count()
                                > n / 2,
                median);
    }

    private static Job scan(int n) {
        int[] terms = Inputs.ints(n);
        int[] sums = new int[n];
        var graph = new TaskGraph("scan").task("scan", () -> Scan.inclusive(terms, sums, Integer::sum));
        return new Job(graph, () -> all(n, i -> sums[i] == (i == 0 ? 0 : sums[i - 1]) + terms[i]), sums);
    }

    private static Job filter(int n) {
        int[] values = Inputs.ints(n);
        int[] kept = new int[n];
        int[] count = new int[1];
        var graph =
                new TaskGraph("filter").task("filter", () -> count[0] = Scan.filter(values, kept, value -> value > 0));
        return new Job(
                graph,
                () -> Arrays.equals(
                        Arrays.stream(values).filter(value -> value > 0).toArray(), Arrays.copyOf(kept, count[0])),
                kept,
                count);
    }
}
