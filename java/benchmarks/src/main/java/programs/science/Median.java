package programs.science;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** A 5 by 5 median filter: gather the window, sort it, take the middle. */
final class Median implements Program {
    final int n;
    final float[] image, out;

    Median(boolean large) {
        n = large ? 4096 : 80;
        image = Data.floats(1, n * n, 0, 1);
        out = new float[n * n];
    }

    static float median(float[] image, int n, int i, int j) {
        float[] window = new float[25];
        int k = 0;
        for (int di = -2; di <= 2; di++) {
            for (int dj = -2; dj <= 2; dj++)
                window[k++] = image[Math.clamp(i + di, 0, n - 1) * n + Math.clamp(j + dj, 0, n - 1)];
        }
        java.util.Arrays.sort(window);
        return window[12];
    }

    static void filter(float[] image, float[] out, int n) {
        for (@Parallel int i = 0; i < n; i++) {
            for (@Parallel int j = 0; j < n; j++) out[i * n + j] = median(image, n, i, j);
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph g) {
        return g.task("filter", () -> filter(image, out, n));
    }

    @Override
    public void onJvm() {
        filter(image, out, n);
    }

    @Override
    public Object[] results() {
        return new Object[] {out};
    }

    @Override
    public double error() {
        int wrong = 0;
        for (int s = 0; s < 20000; s++) {
            int at = Data.sample(s, n * n);
            if (out[at] != median(image, n, at / n, at % n)) wrong++;
        }
        return wrong;
    }
}
