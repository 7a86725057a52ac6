package programs.data;

import dev.updraft.Atomics;
import java.util.Arrays;
import programs.Job;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** SELECT key, SUM(value), COUNT(*) GROUP BY key: 64M rows and 4M distinct long keys. */
final class GroupBy {
    static void aggregate(long[] keys, long[] values, LongTable table, long[] sums, int[] counts) {
        table.clear();
        for (@Parallel int slot = 0; slot < sums.length; slot++) {
            sums[slot] = 0;
            counts[slot] = 0;
        }
        for (@Parallel int i = 0; i < keys.length; i++) {
            int slot = table.insert(keys[i]);
            Atomics.getAndAdd(sums, slot, values[i]);
            Atomics.getAndAdd(counts, slot, 1);
        }
    }

    static Job job(boolean large) {
        int n = large ? 1 << 26 : 1 << 16, groups = n / 16;
        long[] keys = Gen.longs(n, i -> Gen.mix(1 + Gen.below(1, i, groups))),
                values = Gen.longs(n, i -> Gen.below(2, i, 1000));
        var table = new LongTable(new long[2 * groups]);
        long[] sums = new long[2 * groups];
        int[] counts = new int[2 * groups];
        return new Job(
                new TaskGraph("groupby").task("aggregate", () -> aggregate(keys, values, table, sums, counts)),
                () -> {
                    int checked = Math.min(groups, 1 << 16);
                    long[] sum = new long[checked], count = new long[checked];
                    for (int i = 0; i < n; i++) {
                        int group = Gen.below(1, i, groups);
                        if (group < checked) {
                            sum[group] += values[i];
                            count[group]++;
                        }
                    }
                    Gen.digest(Arrays.stream(sums).max().getAsLong());
                    return Arrays.stream(counts).sum() == n
                            && Arrays.stream(sums).sum()
                                    == Arrays.stream(values).sum()
                            && Gen.all(checked, g -> {
                                int slot = table.find(Gen.mix(1 + g));
                                return slot < 0 ? count[g] == 0 : sums[slot] == sum[g] && counts[slot] == count[g];
                            });
                },
                table.keys(),
                sums,
                counts);
    }
}
