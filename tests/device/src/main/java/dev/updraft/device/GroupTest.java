package dev.updraft.device;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.updraft.Atomics;
import dev.updraft.Group;
import dev.updraft.Scratch;
import dev.updraft.Updraft;
import java.util.Arrays;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** Work-groups that ordinary task code starts, on the device and when called directly. */
final class GroupTest {
    private static final int SIZE = 64;

    private static void assertGives(int[] expected, int[] start, Consumer<int[]> task) {
        int[] direct = start.clone();
        task.accept(direct);
        assertArrayEquals(expected, direct);
        int[] onDevice = start.clone();
        Updraft.run(() -> task.accept(onDevice));
        assertArrayEquals(expected, onDevice);
    }

    private static void reverseRuns(int[] from, int[] to, int runs) {
        Group.launch(runs, SIZE, group -> {
            int[] run = group.localInts(group.size());
            int at = group.index() * SIZE + group.thread();
            run[group.thread()] = from[at];
            group.barrier();
            to[at] = run[SIZE - 1 - group.thread()];
        });
    }

    @Test
    void groupsRunBetweenPlainLoopsAndShareScratch() {
        for (int runs : new int[] {0, 1, 5}) {
            int n = runs * SIZE;
            int[] expected =
                    IntStream.range(0, n).map(i -> 8 * (i ^ (SIZE - 1)) + 7).toArray();
            assertGives(expected, IntStream.range(0, n).toArray(), data -> {
                int[] doubled = Scratch.ints(data.length);
                for (int round = 0; round < 3; round++) {
                    for (@Parallel int i = 0; i < data.length; i++) {
                        doubled[i] = 2 * data[i] + 1;
                    }
                    reverseRuns(doubled, data, data.length / SIZE);
                }
            });
        }
    }

    @Test
    void theNumberOfGroupsMayComeFromData() {
        int[] start = IntStream.range(0, 40 * SIZE).map(i -> i == 0 ? 37 : i).toArray();
        int[] expected = IntStream.range(0, start.length)
                .map(i -> start[i < 37 * SIZE ? i ^ (SIZE - 1) : i])
                .toArray();
        assertGives(expected, start, data -> reverseRuns(data, data, data[0]));
    }

    @Test
    void groupsUpdateTheTasksOwnArraysAndUseSubgroups() {
        int[] expected = {IntStream.range(0, 3 * SIZE).sum() + 5, 3 * SIZE / 32};
        assertGives(expected, new int[] {5, 0}, data -> {
            int[] totals = {data[0], 0};
            Group.launch(3, SIZE, group -> {
                int sum = group.subgroupSum(group.index() * group.size() + group.thread());
                if (group.subgroupIsFirst()) {
                    Atomics.getAndAdd(totals, 0, sum);
                    Atomics.getAndAdd(totals, 1, 1);
                }
            });
            System.arraycopy(totals, 0, data, 0, 2);
        });
    }

    @Test
    void dataMayEndALoopAroundGroups() {
        int[] expected = new int[SIZE];
        Arrays.setAll(expected, i -> 128 * (i + 1));
        assertGives(expected, IntStream.rangeClosed(1, SIZE).toArray(), data -> {
            while (data[0] < 100) {
                Group.launch(1, SIZE, group -> data[group.thread()] *= 2);
            }
        });
    }

    @Test
    void aFailureInAGroupIsThrown() {
        int[] data = new int[SIZE + 1];
        assertThrows(ArrayIndexOutOfBoundsException.class, () -> Updraft.run(() -> reverseRuns(data, data, 2)));
        int size = Integer.parseInt("2000");
        var thrown = assertThrows(
                IllegalArgumentException.class, () -> Updraft.run(() -> Group.launch(1, size, group -> data[0] = 1)));
        assertEquals("A work-group has 1 to 1024 threads, not 2000", thrown.getMessage());
    }
}
