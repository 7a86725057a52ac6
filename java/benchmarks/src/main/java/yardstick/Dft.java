package yardstick;

import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;

/**
 * A direct Fourier transform of float arrays, with the mixed precision of the DFT in TornadoVM's documentation:
 * the angle is computed in double and rounded to float, sine and cosine are double, the sums are float.
 */
public final class Dft extends Workload {
    private final int n;
    private final FloatArray re, im, outRe, outIm;

    Dft(Size size) {
        n = size.pick(1024, 3001, 16384);
        re = input(new FloatArray(n));
        im = input(new FloatArray(n));
        outRe = output(new FloatArray(n));
        outIm = output(new FloatArray(n));
    }

    public static void transform(FloatArray re, FloatArray im, FloatArray outRe, FloatArray outIm, int n) {
        for (@Parallel int k = 0; k < n; k++) {
            float sumRe = 0, sumIm = 0;
            for (int t = 0; t < n; t++) {
                double angle = angle(t, k, n);
                double cos = Math.cos(angle), sin = Math.sin(angle);
                sumRe = (float) (sumRe + (re.get(t) * cos + im.get(t) * sin));
                sumIm = (float) (sumIm + (im.get(t) * cos - re.get(t) * sin));
            }
            outRe.set(k, sumRe);
            outIm.set(k, sumIm);
        }
    }

    private static float angle(int t, int k, int n) {
        return (float) (2 * Math.PI * t * k / n);
    }

    @Override
    protected void fill(Inputs random) {
        random.uniform(re, -1, 1);
        random.uniform(im, -1, 1);
    }

    @Override
    protected void addTasks(TaskGraph graph) {
        graph.task("transform", Dft::transform, re, im, outRe, outIm, n);
    }

    @Override
    protected Runnable onJvm(Heap heap) {
        float[] re = heap.in(this.re),
                im = heap.in(this.im),
                outRe = heap.out(this.outRe),
                outIm = heap.out(this.outIm);
        return () -> IntStream.range(0, n).parallel().forEach(k -> {
            float sumRe = 0, sumIm = 0;
            for (int t = 0; t < n; t++) {
                double angle = angle(t, k, n);
                double cos = Math.cos(angle), sin = Math.sin(angle);
                sumRe = (float) (sumRe + (re[t] * cos + im[t] * sin));
                sumIm = (float) (sumIm + (im[t] * cos - re[t] * sin));
            }
            outRe[k] = sumRe;
            outIm[k] = sumIm;
        });
    }

    @Override
    protected void check(Check check) {
        Tolerance tolerance = Tolerance.absolute(1e-2);
        check.array(outRe::get, n, tolerance, k -> expected(k, re, im, 1));
        check.array(outIm::get, n, tolerance, k -> expected(k, im, re, -1));
    }

    private double expected(int k, FloatArray byCos, FloatArray bySin, int sign) {
        double sum = 0;
        for (int t = 0; t < n; t++) {
            sum += byCos.get(t) * Math.cos(angle(t, k, n)) + sign * bySin.get(t) * Math.sin(angle(t, k, n));
        }
        return sum;
    }
}
