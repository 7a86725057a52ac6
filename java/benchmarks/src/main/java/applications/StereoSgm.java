package applications;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** Depth from a stereo pair by semi-global matching: census transform, four paths, winner takes all. */
final class StereoSgm implements Problem {
    private static final int DISPARITIES = 64, SMALL_JUMP = 3, LARGE_JUMP = 20;
    private final int w, h;
    private final int[] left, right, leftCensus, rightCensus, disparity;
    private final short[] total;

    StereoSgm(boolean large) {
        w = large ? 1600 : 80;
        h = large ? 900 : 16;
        left = new int[w * h];
        right = new int[w * h];
        for (int i = 0; i < w * h; i++) {
            int shift = Hash.below(2, i / w / 50 * 100 + i % w / 70, 60);
            right[i] = Hash.below(1, i + 64, 240);
            left[i] = Hash.below(1, i + 64 - shift, 240) + Hash.below(3, i, 16);
        }
        leftCensus = new int[w * h];
        rightCensus = new int[w * h];
        disparity = new int[w * h];
        total = new short[w * h * DISPARITIES];
    }

    void census(int[] image, int[] out) {
        for (@Parallel int y = 0; y < h; y++) {
            for (@Parallel int x = 0; x < w; x++) {
                int bits = 0;
                for (int v = y - 2; v <= y + 2; v++) {
                    for (int u = x - 2; u <= x + 2; u++) {
                        boolean darker = u >= 0 && u < w && v >= 0 && v < h && image[v * w + u] < image[y * w + x];
                        bits = bits << 1 | (darker ? 1 : 0);
                    }
                }
                out[y * w + x] = bits;
            }
        }
    }

    private void walk(int x, int y, int dx, int dy, int steps) {
        int[] previous = new int[DISPARITIES], current = new int[DISPARITIES];
        int floor = 0;
        for (int s = 0; s < steps; s++, x += dx, y += dy) {
            int p = y * w + x, lowest = Integer.MAX_VALUE;
            for (int d = 0; d < DISPARITIES; d++) {
                int cost = d <= x ? Integer.bitCount(leftCensus[p] ^ rightCensus[p - d]) : 24;
                int best = Math.min(previous[d], floor + LARGE_JUMP);
                if (d > 0) best = Math.min(best, previous[d - 1] + SMALL_JUMP);
                if (d < DISPARITIES - 1) best = Math.min(best, previous[d + 1] + SMALL_JUMP);
                current[d] = cost + best - floor;
                lowest = Math.min(lowest, current[d]);
                total[p * DISPARITIES + d] += (short) current[d];
            }
            System.arraycopy(current, 0, previous, 0, DISPARITIES);
            floor = lowest;
        }
    }

    void match() {
        census(left, leftCensus);
        census(right, rightCensus);
        for (@Parallel int i = 0; i < total.length; i++) total[i] = 0;
        for (@Parallel int y = 0; y < h; y++) {
            walk(0, y, 1, 0, w);
            walk(w - 1, y, -1, 0, w);
        }
        for (@Parallel int x = 0; x < w; x++) {
            walk(x, 0, 0, 1, h);
            walk(x, h - 1, 0, -1, h);
        }
        for (@Parallel int p = 0; p < w * h; p++) {
            int best = 0;
            for (int d = 1; d < DISPARITIES; d++) {
                if (total[p * DISPARITIES + d] < total[p * DISPARITIES + best]) best = d;
            }
            disparity[p] = best;
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.task("match", () -> match());
    }

    @Override
    public void onJvm() {
        match();
    }

    @Override
    public Object[] results() {
        return new Object[] {disparity};
    }

    @Override
    public double tolerance() {
        return 0;
    }
}
