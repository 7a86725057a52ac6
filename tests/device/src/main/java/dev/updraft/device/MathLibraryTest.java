package dev.updraft.device;

import static org.junit.jupiter.api.Assertions.assertEquals;

import dev.updraft.math.DeviceMath;
import dev.updraft.math.DeviceTornadoMath;
import dev.updraft.math.Philox;
import dev.updraft.math.Remainders;
import java.util.SplittableRandom;
import org.junit.jupiter.api.Test;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;
import uk.ac.manchester.tornado.api.exceptions.TornadoExecutionPlanException;
import uk.ac.manchester.tornado.api.types.arrays.DoubleArray;

/** The math library uses only exact operations, so a device must give the bits that it gives on the JVM. */
class MathLibraryTest {
    private static final int N = 4096;
    private static final double[] EDGES = {
        0,
        -0.0,
        1,
        -1,
        0.5,
        2,
        -3,
        Double.MIN_VALUE,
        Float.MIN_VALUE,
        Float.MAX_VALUE,
        Double.MAX_VALUE,
        Double.POSITIVE_INFINITY,
        Double.NEGATIVE_INFINITY,
        Double.NaN
    };

    private final DoubleArray x = new DoubleArray(N);
    private final DoubleArray y = new DoubleArray(N);

    private interface Kernel {
        void run(DoubleArray x, DoubleArray y, DoubleArray out);
    }

    MathLibraryTest() {
        SplittableRandom random = new SplittableRandom(1);
        for (int i = 0; i < N; i++) {
            boolean edge = i < EDGES.length * EDGES.length;
            int range = i % 4 == 0 ? 1074 : i % 4 == 1 ? 150 : 6;
            x.set(
                    i,
                    edge
                            ? EDGES[i / EDGES.length]
                            : Math.scalb(random.nextDouble(-1, 1), random.nextInt(-range, range)));
            y.set(
                    i,
                    edge
                            ? EDGES[i % EDGES.length]
                            : Math.scalb(random.nextDouble(-1, 1), random.nextInt(-range, range)));
        }
    }

    @Test
    void doubleFunctionsGiveTheJvmsBits() throws TornadoExecutionPlanException {
        assertSameBits(9, MathLibraryTest::doubles);
    }

    @Test
    void floatFunctionsGiveTheJvmsBits() throws TornadoExecutionPlanException {
        assertSameBits(17, MathLibraryTest::floats);
    }

    @Test
    void remaindersGiveTheJvmsBits() throws TornadoExecutionPlanException {
        assertSameBits(6, MathLibraryTest::remainders);
    }

    @Test
    void philoxGivesTheJvmsStream() throws TornadoExecutionPlanException {
        assertSameBits(4, MathLibraryTest::draws);
    }

    private static void doubles(DoubleArray xs, DoubleArray ys, DoubleArray out) {
        for (@Parallel int i = 0; i < N; i++) {
            double x = xs.get(i);
            double y = ys.get(i);
            out.set(i, DeviceMath.sin(x));
            out.set(N + i, DeviceMath.cos(x));
            out.set(2 * N + i, DeviceMath.tan(x));
            out.set(3 * N + i, DeviceMath.atan(x));
            out.set(4 * N + i, DeviceMath.exp(x));
            out.set(5 * N + i, DeviceMath.tanh(x));
            out.set(6 * N + i, DeviceMath.log(x));
            out.set(7 * N + i, DeviceMath.pow(x, y));
            out.set(8 * N + i, DeviceMath.atan2(y, x));
        }
    }

    private static void floats(DoubleArray xs, DoubleArray ys, DoubleArray out) {
        for (@Parallel int i = 0; i < N; i++) {
            float x = (float) xs.get(i);
            float y = (float) ys.get(i);
            out.set(i, DeviceTornadoMath.sin(x));
            out.set(N + i, DeviceTornadoMath.cos(x));
            out.set(2 * N + i, DeviceTornadoMath.tan(x));
            out.set(3 * N + i, DeviceTornadoMath.sinpi(x));
            out.set(4 * N + i, DeviceTornadoMath.cospi(x));
            out.set(5 * N + i, DeviceTornadoMath.asin(x));
            out.set(6 * N + i, DeviceTornadoMath.acos(x));
            out.set(7 * N + i, DeviceTornadoMath.atan(x));
            out.set(8 * N + i, DeviceTornadoMath.exp(x));
            out.set(9 * N + i, DeviceTornadoMath.tanh(x));
            out.set(10 * N + i, DeviceTornadoMath.log(x));
            out.set(11 * N + i, DeviceTornadoMath.log2(x));
            out.set(12 * N + i, DeviceTornadoMath.asinh(x));
            out.set(13 * N + i, DeviceTornadoMath.acosh(x));
            out.set(14 * N + i, DeviceTornadoMath.toRadians(x));
            out.set(15 * N + i, DeviceTornadoMath.pow(x, y));
            out.set(16 * N + i, DeviceTornadoMath.atan2(y, x));
        }
    }

    private static void remainders(DoubleArray xs, DoubleArray ys, DoubleArray out) {
        for (@Parallel int i = 0; i < N; i++) {
            double x = xs.get(i);
            double y = ys.get(i);
            Remainders.OfDouble wide = Remainders.remquo(x, y);
            Remainders.OfFloat narrow = Remainders.remquo((float) x, (float) y);
            out.set(i, x % y);
            out.set(N + i, (float) x % (float) y);
            out.set(2 * N + i, wide.remainder());
            out.set(3 * N + i, wide.quotient());
            out.set(4 * N + i, narrow.remainder());
            out.set(5 * N + i, narrow.quotient());
        }
    }

    private static void draws(DoubleArray seeds, DoubleArray streams, DoubleArray out) {
        for (@Parallel int i = 0; i < N; i++) {
            Philox random = new Philox(Double.doubleToLongBits(seeds.get(i)), (long) streams.get(i));
            out.set(i, random.doubleAt(i));
            out.set(N + i, random.floatAt(-i));
            out.set(2 * N + i, random.intAt(i, 1000));
            out.set(3 * N + i, random.gaussianAt(i));
        }
    }

    private void assertSameBits(int results, Kernel kernel) throws TornadoExecutionPlanException {
        DoubleArray want = new DoubleArray(results * N);
        DoubleArray got = new DoubleArray(results * N);
        kernel.run(x, y, want);
        TaskGraph graph = new TaskGraph("math")
                .transferToDevice(DataTransferMode.EVERY_EXECUTION, x, y)
                .task("functions", kernel::run, x, y, got)
                .transferToHost(DataTransferMode.EVERY_EXECUTION, got);
        try (TornadoExecutionPlan plan = new TornadoExecutionPlan(graph.snapshot())) {
            plan.execute();
        }
        for (int i = 0; i < want.getSize(); i++) {
            int at = i;
            assertEquals(
                    want.get(i), got.get(i), () -> "result " + at / N + " of " + x.get(at % N) + ", " + y.get(at % N));
        }
    }
}
