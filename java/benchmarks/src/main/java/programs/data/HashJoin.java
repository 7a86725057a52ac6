package programs.data;

import dev.updraft.Atomics;
import java.util.stream.IntStream;
import programs.Job;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** An inner join of 8M unique long keys with 64M foreign keys, half of which match. Gives pairs of row numbers. */
final class HashJoin {
    static void build(long[] keys, LongTable table, int[] rows) {
        table.clear();
        for (@Parallel int i = 0; i < keys.length; i++) {
            rows[table.insert(keys[i])] = i;
        }
    }

    static void probe(long[] keys, LongTable table, int[] rows, int[] left, int[] right, int[] matches) {
        matches[0] = 0;
        for (@Parallel int i = 0; i < keys.length; i++) {
            int slot = table.find(keys[i]);
            if (slot >= 0) {
                int place = Atomics.getAndAdd(matches, 0, 1);
                left[place] = rows[slot];
                right[place] = i;
            }
        }
    }

    static Job job(boolean large) {
        int n = large ? 1 << 26 : 1 << 16, m = n / 8;
        long[] primary = Gen.longs(m, i -> Gen.mix(1 + i)),
                foreign = Gen.longs(n, i -> Gen.mix(1 + Gen.below(1, i, 2 * m)));
        var table = new LongTable(new long[2 * m]);
        int[] rows = new int[2 * m], left = new int[n], right = new int[n], matches = new int[1];
        var graph = new TaskGraph("join")
                .task("build", () -> build(primary, table, rows))
                .task("probe", () -> probe(foreign, table, rows, left, right, matches));
        return new Job(
                graph,
                () -> {
                    Gen.digest(matches[0]);
                    long expected = IntStream.range(0, n)
                            .parallel()
                            .filter(i -> Gen.below(1, i, 2 * m) < m)
                            .mapToLong(i -> Gen.mix(i + 1))
                            .sum();
                    return IntStream.range(0, matches[0])
                                            .parallel()
                                            .mapToLong(i -> Gen.mix(right[i] + 1))
                                            .sum()
                                    == expected
                            && Gen.all(matches[0], i -> left[i] == Gen.below(1, right[i], 2 * m));
                },
                left,
                right,
                matches);
    }
}
