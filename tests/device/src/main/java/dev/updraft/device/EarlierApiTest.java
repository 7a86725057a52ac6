package dev.updraft.device;

import static dev.updraft.device.PlanKernels.planOf;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.EVERY_EXECUTION;

import org.junit.jupiter.api.Test;
import uk.ac.manchester.tornado.api.DRMode;
import uk.ac.manchester.tornado.api.GridScheduler;
import uk.ac.manchester.tornado.api.KernelContext;
import uk.ac.manchester.tornado.api.Policy;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.WorkerGrid1D;
import uk.ac.manchester.tornado.api.types.HalfFloat;
import uk.ac.manchester.tornado.api.types.tensors.Shape;
import uk.ac.manchester.tornado.api.types.tensors.TensorFP16;
import uk.ac.manchester.tornado.api.types.tensors.TensorFP32;

/** Programs that were written for TornadoVM 1 use names that its later releases dropped. */
final class EarlierApiTest {
    static void scale(KernelContext context, TensorFP16 factors, TensorFP32 values) {
        int i = context.globalIdx;
        values.set(i, values.get(i) * factors.get(i).getFloat32() + values.getSize());
    }

    @Test
    void tensorsTravelWithAPlanThatUsesTheOldNames() throws Exception {
        TensorFP16 factors = new TensorFP16(new Shape(2, 2));
        factors.init(new HalfFloat(0.5f));
        TensorFP32 values = new TensorFP32(factors.getShape());
        values.getFloatBuffer().put(new float[] {2, 4, 6, 8});
        GridScheduler grids = new GridScheduler();
        grids.setWorkerGrid("g.t", new WorkerGrid1D(3));
        TaskGraph graph = new TaskGraph("g")
                .transferToDevice(EVERY_EXECUTION, factors, values)
                .task("t", EarlierApiTest::scale, new KernelContext(), factors, values)
                .transferToHost(EVERY_EXECUTION, values);
        try (var plan = planOf(graph)) {
            plan.withGridScheduler(grids)
                    .withWarmUp()
                    .withDynamicReconfiguration(Policy.PERFORMANCE, DRMode.SERIAL)
                    .execute();
        }
        float[] results = new float[4];
        values.getFloatBuffer().get(results);
        assertArrayEquals(new float[] {5, 6, 7, 8}, results);
    }

    @Test
    void aShapeCountsAndDescribesItsElements() {
        assertEquals(6, new Shape(2, 3).getSize());
        assertEquals("{dim_0: 2, dim_1: 3}", new Shape(2, 3).toONNXShapeString());
        assertThrows(IllegalArgumentException.class, () -> new Shape(-2, -3));
        assertThrows(ArithmeticException.class, () -> new TensorFP32(new Shape(1 << 16, 1 << 16)));
    }
}
