package dev.updraft.device;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;

import dev.updraft.math.Philox;
import org.junit.jupiter.api.Test;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;
import uk.ac.manchester.tornado.api.exceptions.TornadoExecutionPlanException;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;

/** The product of a sum is rounded on its own before it joins a running total, as on the JVM. */
class SummedProductsTest {
    private static final int ROWS = 1 << 14;
    private static final int TERMS = 16;

    private static void accumulate(Philox random, FloatArray totals, int terms) {
        for (@Parallel int row = 0; row < totals.getSize(); row++) {
            float total = 0;
            for (int term = 0; term < terms; term++) {
                // A normal draw ends in a root times a sum, which Intel's CPU driver is eager to contract.
                total += random.withStream(row).gaussianAt(term);
            }
            totals.set(row, total);
        }
    }

    @Test
    void productsAreNotContractedIntoTheTotal() throws TornadoExecutionPlanException {
        FloatArray want = new FloatArray(ROWS);
        FloatArray got = new FloatArray(ROWS);
        Philox random = new Philox(1);
        accumulate(random, want, TERMS);
        TaskGraph graph = new TaskGraph("sums")
                .task("accumulate", SummedProductsTest::accumulate, random, got, TERMS)
                .transferToHost(DataTransferMode.EVERY_EXECUTION, got);
        try (TornadoExecutionPlan plan = new TornadoExecutionPlan(graph.snapshot())) {
            plan.execute();
        }
        assertArrayEquals(want.toHeapArray(), got.toHeapArray());
    }
}
