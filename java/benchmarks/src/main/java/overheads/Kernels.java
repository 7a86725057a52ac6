package overheads;

import static uk.ac.manchester.tornado.api.enums.DataTransferMode.EVERY_EXECUTION;

import uk.ac.manchester.tornado.api.KernelContext;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.annotations.Reduce;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;

/** Simple kernels, so that what is measured is the plan. */
final class Kernels {
    private Kernels() {}

    static void add(IntArray in, IntArray out, int amount) {
        for (@Parallel int i = 0; i < out.getSize(); i++) {
            out.set(i, in.get(i) + amount);
        }
    }

    static void addOnHeap(int[] in, int[] out, int amount) {
        for (@Parallel int i = 0; i < out.length; i++) {
            out[i] = in[i] + amount;
        }
    }

    /** Reads a neighbour, so it cannot be fused with the task before it. */
    static void rotateAndAdd(KernelContext context, IntArray in, IntArray amount, IntArray out) {
        int i = context.globalIdx;
        out.set(i, in.get(i == 0 ? in.getSize() - 1 : i - 1) + amount.get(0));
    }

    static void reverseAndAdd(IntArray in, IntArray out, int amount) {
        for (@Parallel int i = 0; i < out.getSize(); i++) {
            out.set(i, in.get(in.getSize() - 1 - i) + amount);
        }
    }

    static void divide(IntArray in, IntArray out) {
        for (@Parallel int i = 0; i < out.getSize(); i++) {
            out.set(i, 1000 / in.get(i));
        }
    }

    static void sum(IntArray in, @Reduce IntArray result) {
        for (@Parallel int i = 0; i < in.getSize(); i++) {
            result.set(0, result.get(0) + in.get(i));
        }
    }

    static void square(IntArray in, IntArray out, int side) {
        for (@Parallel int i = 0; i < side; i++) {
            for (@Parallel int j = 0; j < side; j++) {
                int sum = 0;
                for (int k = 0; k < side; k++) {
                    sum += in.get(i * side + k) * in.get(k * side + j);
                }
                out.set(i * side + j, sum);
            }
        }
    }

    static void saxpy(float a, float[] x, float[] y, float[] out) {
        for (@Parallel int i = 0; i < out.length; i++) {
            out[i] = a * x[i] + y[i];
        }
    }

    static IntArray filled(int length, int value) {
        IntArray array = new IntArray(length);
        array.init(value);
        return array;
    }

    static TaskGraph roundTrip(IntArray in, IntArray out, int amount) {
        return new TaskGraph("g")
                .transferToDevice(EVERY_EXECUTION, in)
                .task("t", Kernels::add, in, out, amount)
                .transferToHost(EVERY_EXECUTION, out);
    }

    /** Throws unless every element has the expected value. */
    static void expect(int expected, IntArray array) {
        for (int i = 0; i < array.getSize(); i++) {
            if (array.get(i) != expected) {
                throw new IllegalStateException("element " + i + " is " + array.get(i) + ", not " + expected);
            }
        }
    }
}
