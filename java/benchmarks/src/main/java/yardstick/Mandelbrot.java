package yardstick;

import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;

/** Escape-time counts over [-2, 1] x [-1.5, 1.5]. */
public final class Mandelbrot extends Workload {
    private static final int MAX_ITERATIONS = 1000;

    private final int rows, cols;
    private final IntArray out;

    Mandelbrot(Size size) {
        rows = size.pick(256, 769, 4096);
        cols = size.pick(256, 1031, 4096);
        out = output(new IntArray(rows * cols));
    }

    public static void render(IntArray out, int rows, int cols) {
        for (@Parallel int i = 0; i < rows; i++) {
            for (@Parallel int j = 0; j < cols; j++) {
                out.set(i * cols + j, escapeTime(i, j, rows, cols));
            }
        }
    }

    private static int escapeTime(int i, int j, int rows, int cols) {
        float cr = -2.0f + 3.0f * j / cols;
        float ci = -1.5f + 3.0f * i / rows;
        float zr = 0, zi = 0;
        int count = 0;
        while (count < MAX_ITERATIONS && zr * zr + zi * zi <= 4.0f) {
            float next = zr * zr - zi * zi + cr;
            zi = 2.0f * zr * zi + ci;
            zr = next;
            count++;
        }
        return count;
    }

    @Override
    protected void fill(Inputs random) {
        // No inputs.
    }

    @Override
    protected void addTasks(TaskGraph graph) {
        graph.task("render", Mandelbrot::render, out, rows, cols);
    }

    @Override
    protected Runnable onJvm(Heap heap) {
        int[] out = heap.out(this.out);
        return () -> IntStream.range(0, rows).parallel().forEach(i -> {
            for (int j = 0; j < cols; j++) {
                out[i * cols + j] = escapeTime(i, j, rows, cols);
            }
        });
    }

    @Override
    protected void check(Check check) {
        // Orbits near the set's boundary are chaotic: fused multiply-adds change a few counts.
        check.matrix(out::get, rows, cols, Tolerance.exactExcept(0.02), (i, j) -> escapeTime(i, j, rows, cols));
    }
}
