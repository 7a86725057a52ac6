package dev.updraft.device;

import static dev.updraft.device.PlanKernels.planOf;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.EVERY_EXECUTION;

import java.lang.reflect.Method;
import org.junit.jupiter.api.Test;
import uk.ac.manchester.tornado.api.GridScheduler;
import uk.ac.manchester.tornado.api.KernelContext;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.WorkerGrid;
import uk.ac.manchester.tornado.api.WorkerGrid1D;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.enums.MMAShape;
import uk.ac.manchester.tornado.api.exceptions.TornadoRuntimeException;
import uk.ac.manchester.tornado.api.types.HalfFloat;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import uk.ac.manchester.tornado.api.types.arrays.HalfFloatArray;

/** What TornadoVM has added to its API since 5.2. */
class LaterApiTest {
    private final int scale = 3;

    void scale(int[] values, int plus) {
        for (@Parallel int i = 0; i < values.length; i++) {
            values[i] = scale * values[i] + plus;
        }
    }

    @Test
    void aTaskCanBeNamedByItsMethod() throws Exception {
        int[] values = {1, 2};
        Method ofInstance = LaterApiTest.class.getDeclaredMethod("scale", int[].class, int.class);
        Method ofClass = PlanKernels.class.getDeclaredMethod("affineOnHeap", int[].class, int[].class, int.class);
        TaskGraph graph = new TaskGraph("g")
                .task("a", ofInstance, this, values, 1)
                .task("b", ofClass, values, values, 10)
                .transferToHost(EVERY_EXECUTION, values);
        try (var plan = planOf(graph)) {
            plan.execute();
        }
        assertArrayEquals(new int[] {41, 71}, values);
        assertThrows(TornadoRuntimeException.class, () -> graph.task("c", ofClass, values, values));
    }

    private static void multiplyParts(KernelContext context, HalfFloatArray matrix, FloatArray out) {
        HalfFloat[] left = context.mmaLoadA(matrix, 1, 2, 21);
        HalfFloat[] right = context.mmaLoadB(matrix, 3, 5, 21);
        context.mmaStore(context.mma(left, right, context.mmaFragment(0), MMAShape.M16N8K16), out, 0, 0, 8);
    }

    @Test
    void fragmentsComeStraightFromAMatrix() throws Exception {
        HalfFloatArray matrix = new HalfFloatArray(21 * 21);
        for (int i = 0; i < matrix.getSize(); i++) {
            matrix.set(i, new HalfFloat((float) (i * i % 23)));
        }
        float[] expected = new float[16 * 8];
        for (int at = 0; at < expected.length; at++) {
            for (int k = 0; k < 16; k++) {
                expected[at] += matrix.get((1 + at / 8) * 21 + 2 + k).getFloat32()
                        * matrix.get((3 + k) * 21 + 5 + at % 8).getFloat32();
            }
        }
        FloatArray out = new FloatArray(expected.length);
        WorkerGrid grid = new WorkerGrid1D(32);
        grid.setLocalWork(32, 1, 1);
        TaskGraph graph = new TaskGraph("g")
                .task("t", LaterApiTest::multiplyParts, new KernelContext(), matrix, out)
                .transferToHost(EVERY_EXECUTION, out);
        try (var plan = planOf(graph)) {
            plan.withGridScheduler(new GridScheduler("g.t", grid)).execute();
        }
        assertArrayEquals(expected, out.toHeapArray());
    }

    private static void voteAndUpdate(KernelContext context, int[] out) {
        int[] cells = context.allocateIntLocalArray(4);
        int id = context.localIdx;
        if (id < 4) {
            cells[id] = 5;
        }
        context.localBarrier();
        context.atomicMin(cells, 0, id + 2);
        context.atomicMax(cells, 1, id);
        if (context.atomicCAS(cells, 2, 5, 6) == 5) {
            out[4] = context.atomicExchange(cells, 3, 9);
        }
        int votes = context.simdBallot(id == 1 || id == 3)
                + (context.simdAny(id == 2) ? 100 : 0)
                + (context.simdAll(id > 0) ? 1000 : 0);
        context.localBarrier();
        if (id < 4) {
            out[id] = cells[id];
        }
        if (id == 0) {
            out[5] = votes;
        }
    }

    @Test
    void votesAndAtomicsOnALocalArray() throws Exception {
        int[] out = new int[6];
        WorkerGrid grid = new WorkerGrid1D(32);
        grid.setLocalWork(32, 1, 1);
        TaskGraph graph = new TaskGraph("g")
                .task("t", LaterApiTest::voteAndUpdate, new KernelContext(), out)
                .transferToHost(EVERY_EXECUTION, out);
        try (var plan = planOf(graph)) {
            plan.withGridScheduler(new GridScheduler("g.t", grid)).execute();
        }
        assertArrayEquals(new int[] {2, 31, 6, 9, 5, 110}, out);
    }
}
