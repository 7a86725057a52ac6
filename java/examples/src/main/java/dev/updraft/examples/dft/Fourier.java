package dev.updraft.examples.dft;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;
import uk.ac.manchester.tornado.api.types.matrix.Matrix2DFloat;

/** The direct Fourier transform, straight from its definition. */
final class Fourier {
    record Complex(double re, double im) {
        static Complex polar(double radius, double angle) {
            return new Complex(radius * Math.cos(angle), radius * Math.sin(angle));
        }

        Complex plus(Complex other) {
            return new Complex(re + other.re, im + other.im);
        }

        Complex dividedBy(Complex other) {
            double norm = other.re * other.re + other.im * other.im;
            return new Complex((re * other.re + im * other.im) / norm, (im * other.re - re * other.im) / norm);
        }
    }

    private Fourier() {}

    /** Transforms each row of {@code frames} into as many bins as {@code re} and {@code im} have columns. */
    static void transform(Matrix2DFloat frames, Matrix2DFloat re, Matrix2DFloat im) {
        int n = frames.getNumColumns();
        for (@Parallel int frame = 0; frame < frames.getNumRows(); frame++) {
            for (@Parallel int k = 0; k < re.getNumColumns(); k++) {
                Complex sum = new Complex(0, 0);
                for (int t = 0; t < n; t++) {
                    sum = sum.plus(Complex.polar(frames.get(frame, t), -2 * Math.PI / n * k * t));
                }
                re.set(frame, k, (float) sum.re());
                im.set(frame, k, (float) sum.im());
            }
        }
    }

    /** A plan that transforms the current contents of {@code frames} at each execution. */
    static TornadoExecutionPlan plan(Matrix2DFloat frames, Matrix2DFloat re, Matrix2DFloat im) {
        return new TornadoExecutionPlan(new TaskGraph("dft")
                .transferToDevice(DataTransferMode.EVERY_EXECUTION, frames)
                .task("transform", Fourier::transform, frames, re, im)
                .transferToHost(DataTransferMode.EVERY_EXECUTION, re, im)
                .snapshot());
    }
}
