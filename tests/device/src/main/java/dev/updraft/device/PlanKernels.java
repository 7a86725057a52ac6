package dev.updraft.device;

import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.annotations.Reduce;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;

/** A few small kernels for the tests of plans, which are about what happens around kernels. */
final class PlanKernels {
    private PlanKernels() {}

    static void affine(IntArray in, IntArray out, int scale) {
        for (@Parallel int i = 0; i < out.getSize(); i++) {
            out.set(i, in.get(i) * scale + 1);
        }
    }

    static void affineOnHeap(int[] in, int[] out, int scale) {
        for (@Parallel int i = 0; i < out.length; i++) {
            out[i] = in[i] * scale + 1;
        }
    }

    static void accumulate(IntArray in, IntArray total) {
        for (@Parallel int i = 0; i < total.getSize(); i++) {
            total.set(i, total.get(i) + in.get(i));
        }
    }

    static void divideInto(IntArray divisors, IntArray total) {
        for (@Parallel int i = 0; i < total.getSize(); i++) {
            total.set(i, total.get(i) + 60 / divisors.get(i));
        }
    }

    static void sum(IntArray in, @Reduce IntArray result) {
        for (@Parallel int i = 0; i < in.getSize(); i++) {
            result.set(0, result.get(0) + in.get(i));
        }
    }

    static int[] tabulate(int length, IntUnaryOperator element) {
        return IntStream.range(0, length).map(element).toArray();
    }

    static IntArray ints(int length, IntUnaryOperator element) {
        return IntArray.fromArray(tabulate(length, element));
    }

    /** A plan that copies {@code in} there and {@code out} back at each execution. */
    static TornadoExecutionPlan affinePlan(IntArray in, IntArray out, int scale) {
        return planOf(new TaskGraph("g")
                .transferToDevice(DataTransferMode.EVERY_EXECUTION, in)
                .task("t", PlanKernels::affine, in, out, scale)
                .transferToHost(DataTransferMode.EVERY_EXECUTION, out));
    }

    static TornadoExecutionPlan planOf(TaskGraph graph) {
        return new TornadoExecutionPlan(graph.snapshot());
    }

    /** Creates a plan and executes it once while a system property has a value. */
    static TornadoExecutionPlan startedWith(String property, Object value, TaskGraph graph) {
        String old = System.setProperty(property, value.toString());
        try {
            TornadoExecutionPlan plan = planOf(graph);
            plan.execute();
            return plan;
        } finally {
            System.getProperties().compute(property, (_, _) -> old);
        }
    }
}
