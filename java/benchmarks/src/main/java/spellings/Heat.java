package spellings;

import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.common.TornadoFunctions.Task;

/** Heat that spreads over a square plate whose border stays as it is. */
final class Heat {
    private final int n, steps;
    private final float[] start;

    Heat(boolean large) {
        n = large ? 3000 : 35;
        steps = large ? 40 : 6;
        start = Inputs.floats(1, n * n);
    }

    Spelling flat() {
        float[] u = new float[n * n], v = new float[n * n];
        Task task = () -> {
            for (@Parallel int i = 0; i < u.length; i++) u[i] = v[i] = start[i];
            for (int step = 0; step < steps; step += 2) {
                relax(u, v);
                relax(v, u);
            }
        };
        return new Spelling(task, u);
    }

    private void relax(float[] from, float[] to) {
        for (@Parallel int y = 1; y < n - 1; y++) {
            for (@Parallel int x = 1; x < n - 1; x++) {
                int i = y * n + x;
                to[i] = 0.25f * (from[i - n] + from[i + n] + from[i - 1] + from[i + 1]);
            }
        }
    }

    /** An object that swaps two nested arrays. */
    Spelling fields() {
        Plate plate = new Plate(n);
        float[][] first = Inputs.rows(start, n);
        Task task = () -> {
            plate.reset(first);
            for (int step = 0; step < steps; step++) plate.advance();
        };
        return new Spelling(task, plate, () -> plate.now);
    }

    private static final class Plate {
        private float[][] now, next;

        Plate(int n) {
            now = new float[n][n];
            next = new float[n][n];
        }

        void reset(float[][] first) {
            for (int y = 0; y < first.length; y++) {
                System.arraycopy(first[y], 0, now[y], 0, first[y].length);
                System.arraycopy(first[y], 0, next[y], 0, first[y].length);
            }
        }

        void advance() {
            for (@Parallel int y = 1; y < now.length - 1; y++) {
                for (@Parallel int x = 1; x < now[y].length - 1; x++) {
                    next[y][x] = 0.25f * (now[y - 1][x] + now[y + 1][x] + now[y][x - 1] + now[y][x + 1]);
                }
            }
            float[][] old = now;
            now = next;
            next = old;
        }
    }

    /** Each step returns a new array. */
    Spelling returned() {
        float[] end = new float[n * n];
        Task task = () -> {
            float[] u = start;
            for (int step = 0; step < steps; step++) u = relaxed(u);
            System.arraycopy(u, 0, end, 0, end.length);
        };
        return new Spelling(task, end);
    }

    private float[] relaxed(float[] u) {
        float[] next = u.clone();
        relax(u, next);
        return next;
    }
}
