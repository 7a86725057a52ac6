package yardstick;

import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.math.TornadoMath;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;

/** Four element-wise tasks in one graph. Only the last array goes to the host. */
public final class Chain extends Workload {
    private static final float FACTOR = 1.5f;
    private static final float LEAK = 0.125f;

    private final int n;
    private final FloatArray x, y, scaled, shifted, rectified, out;

    Chain(Size size) {
        n = size.pick(3 << 20, 10_000_019, 1 << 26);
        x = input(new FloatArray(n));
        y = input(new FloatArray(n));
        scaled = intermediate(new FloatArray(n));
        shifted = intermediate(new FloatArray(n));
        rectified = intermediate(new FloatArray(n));
        out = output(new FloatArray(n));
    }

    public static void scale(float factor, FloatArray in, FloatArray out) {
        for (@Parallel int i = 0; i < out.getSize(); i++) {
            out.set(i, factor * in.get(i));
        }
    }

    public static void add(FloatArray a, FloatArray b, FloatArray out) {
        for (@Parallel int i = 0; i < out.getSize(); i++) {
            out.set(i, a.get(i) + b.get(i));
        }
    }

    public static void rectify(FloatArray in, FloatArray out) {
        for (@Parallel int i = 0; i < out.getSize(); i++) {
            out.set(i, TornadoMath.max(in.get(i), LEAK * in.get(i)));
        }
    }

    public static void multiply(FloatArray a, FloatArray b, FloatArray out) {
        for (@Parallel int i = 0; i < out.getSize(); i++) {
            out.set(i, a.get(i) * b.get(i));
        }
    }

    @Override
    protected void fill(Inputs random) {
        random.uniform(x, -1, 1);
        random.uniform(y, -1, 1);
    }

    @Override
    protected void addTasks(TaskGraph graph) {
        graph.task("scale", Chain::scale, FACTOR, x, scaled);
        graph.task("add", Chain::add, scaled, y, shifted);
        graph.task("rectify", Chain::rectify, shifted, rectified);
        graph.task("multiply", Chain::multiply, rectified, x, out);
    }

    @Override
    protected Runnable onJvm(Heap heap) {
        float[] x = heap.in(this.x), y = heap.in(this.y), out = heap.out(this.out);
        float[] scaled = new float[n], shifted = new float[n], rectified = new float[n];
        return () -> {
            IntStream.range(0, n).parallel().forEach(i -> scaled[i] = FACTOR * x[i]);
            IntStream.range(0, n).parallel().forEach(i -> shifted[i] = scaled[i] + y[i]);
            IntStream.range(0, n).parallel().forEach(i -> rectified[i] = Math.max(shifted[i], LEAK * shifted[i]));
            IntStream.range(0, n).parallel().forEach(i -> out[i] = rectified[i] * x[i]);
        };
    }

    @Override
    protected void check(Check check) {
        check.array(out::get, n, Tolerance.absolute(1e-6), i -> {
            double value = (double) FACTOR * x.get(i) + y.get(i);
            return (value > 0 ? value : LEAK * value) * x.get(i);
        });
    }
}
