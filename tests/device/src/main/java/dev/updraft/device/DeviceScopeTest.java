package dev.updraft.device;

import static dev.updraft.device.PlanKernels.accumulate;
import static dev.updraft.device.PlanKernels.ints;
import static dev.updraft.device.PlanKernels.tabulate;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.updraft.DeviceScope;
import dev.updraft.Updraft;
import java.util.List;
import org.junit.jupiter.api.Test;
import uk.ac.manchester.tornado.api.common.TornadoFunctions.Task2;
import uk.ac.manchester.tornado.api.exceptions.TornadoRuntimeException;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;

/** Arrays that a scope keeps stay on the device between calls, and the program's result is that of plain calls. */
class DeviceScopeTest {
    private static final int SIZE = 100;
    private final IntArray ones = ints(SIZE, _ -> 1);
    private final IntArray total = new IntArray(SIZE);

    private void add() {
        Updraft.run(() -> accumulate(ones, total));
    }

    @Test
    void keptArraysDoNotTravelAndOthersDo() {
        Oracle.assumeCompiled();
        try (DeviceScope _ = Updraft.keep(total)) {
            add();
            ones.init(5);
            Updraft.run(PlanKernels::accumulate, ones, total);
            assertEquals(6, Updraft.call(() -> total.get(9)));
            assertEquals(0, total.get(9));
        }
        assertArrayEquals(tabulate(SIZE, _ -> 6), total.toHeapArray());
    }

    @Test
    void arraysMaySwapTheirParts() {
        int[][] pair = {new int[SIZE], new int[SIZE]};
        try (DeviceScope _ = Updraft.keep(pair[0], pair[1])) {
            for (int step = 0; step < 5; step++) {
                Updraft.run(PlanKernels::affineOnHeap, pair[step % 2], pair[1 - step % 2], step);
            }
        }
        assertArrayEquals(tabulate(SIZE, _ -> 65), pair[1]);
    }

    @Test
    void theHostCanFetchAndUpdateAnArray() {
        try (DeviceScope scope = Updraft.keep(ones, total)) {
            scope.fetch(total);
            add();
            scope.fetch(total);
            total.set(0, 10 * total.get(0));
            scope.update(total);
            add();
            assertThrows(TornadoRuntimeException.class, () -> scope.fetch(new int[1]));
            ones.set(0, 7);
        }
        assertEquals(List.of(11, 2, 7), List.of(total.get(0), total.get(1), ones.get(0)));
    }

    @Test
    void scopesNest() {
        try (DeviceScope outer = Updraft.keep(total)) {
            add();
            try (DeviceScope _ = Updraft.keep(ones)) {
                add();
                outer.fetch(total);
                assertEquals(2, total.get(0));
                add();
            }
            add();
        }
        assertEquals(4, total.get(0));
    }

    @Test
    void aScopeTakesAnyNumberOfCallSites() {
        IntArray a = total;
        IntArray b = ones;
        List<Task2<IntArray, IntArray>> sites = List.of(
                PlanKernels::accumulate,
                PlanKernels::accumulate,
                PlanKernels::accumulate,
                PlanKernels::accumulate,
                PlanKernels::accumulate,
                PlanKernels::accumulate,
                PlanKernels::accumulate,
                PlanKernels::accumulate,
                PlanKernels::accumulate);
        int[] expected = {0, 1};
        try (DeviceScope _ = Updraft.keep(a, b)) {
            for (int round = 0; round < 2; round++) {
                for (var site : sites) {
                    Updraft.run(site, b, a);
                    Updraft.run(site, a, b);
                    expected[0] += expected[1];
                    expected[1] += expected[0];
                }
            }
        }
        assertArrayEquals(expected, new int[] {a.get(0), b.get(0)});
    }
}
