package applications;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;
import uk.ac.manchester.tornado.api.math.TornadoMath;
import uk.ac.manchester.tornado.api.types.arrays.ByteArray;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;

/** Scores every 64 by 128 window of some video frames by histograms of oriented gradients and a linear model. */
final class HogDetector implements Problem {
    private static final int CELL = 8, BINS = 9, BLOCK = 4 * BINS, WIDE = 7, TALL = 15;
    private final int frames, width, height, cellsX, cellsY, windowsX, windowsY;
    private final ByteArray pixels;
    private final FloatArray weights = new FloatArray(TALL * WIDE * BLOCK), cells, blocks, scores, best;

    HogDetector(boolean large) {
        frames = large ? 12 : 2;
        width = large ? 1920 : 128;
        height = large ? 1080 : 160;
        cellsX = width / CELL;
        cellsY = height / CELL;
        windowsX = cellsX - WIDE;
        windowsY = cellsY - TALL;
        pixels = new ByteArray(frames * height * width);
        for (int i = 0; i < pixels.getSize(); i++) {
            pixels.set(i, (byte) (Hash.below(1, i / width / 20 * 128 + i % width / 20, 200) + Hash.below(2, i, 32)));
        }
        for (int i = 0; i < weights.getSize(); i++) weights.set(i, Hash.unit(3, i) - 0.5f);
        cells = new FloatArray(frames * cellsY * cellsX * BINS);
        blocks = new FloatArray(frames * (cellsY - 1) * (cellsX - 1) * BLOCK);
        scores = new FloatArray(frames * windowsY * windowsX);
        best = new FloatArray(frames);
    }

    private int grey(int frame, int x, int y) {
        return pixels.get((frame * height + Math.clamp(y, 0, height - 1)) * width + Math.clamp(x, 0, width - 1)) & 255;
    }

    private void histogram(int frame, int cx, int cy) {
        float[] votes = new float[BINS];
        for (int y = cy * CELL; y < (cy + 1) * CELL; y++) {
            for (int x = cx * CELL; x < (cx + 1) * CELL; x++) {
                float dx = grey(frame, x + 1, y) - grey(frame, x - 1, y);
                float dy = grey(frame, x, y + 1) - grey(frame, x, y - 1);
                float size = TornadoMath.sqrt(dx * dx + dy * dy);
                float place = TornadoMath.atan2(dy, dx) * (float) (BINS / Math.PI) + 2 * BINS;
                int bin = (int) place;
                votes[bin % BINS] += size * (1 - (place - bin));
                votes[(bin + 1) % BINS] += size * (place - bin);
            }
        }
        for (int b = 0; b < BINS; b++) cells.set(((frame * cellsY + cy) * cellsX + cx) * BINS + b, votes[b]);
    }

    private static void normalise(float[] vector, float limit) {
        float energy = 1e-3f;
        for (float v : vector) energy += v * v;
        float scale = 1 / TornadoMath.sqrt(energy);
        for (int k = 0; k < vector.length; k++) vector[k] = Math.min(vector[k] * scale, limit);
    }

    private int blockAt(int frame, int x, int y) {
        return ((frame * (cellsY - 1) + y) * (cellsX - 1) + x) * BLOCK;
    }

    private void describe(int frame, int x, int y) {
        float[] vector = new float[BLOCK];
        for (int corner = 0; corner < 4; corner++) {
            int cell = (frame * cellsY + y + corner / 2) * cellsX + x + corner % 2;
            for (int b = 0; b < BINS; b++) vector[corner * BINS + b] = cells.get(cell * BINS + b);
        }
        normalise(vector, 0.2f);
        normalise(vector, 1);
        for (int k = 0; k < BLOCK; k++) blocks.set(blockAt(frame, x, y) + k, vector[k]);
    }

    private void score(int frame, int x, int y) {
        float sum = 0;
        for (int row = 0; row < TALL; row++) {
            int start = blockAt(frame, x, y + row);
            for (int k = 0; k < WIDE * BLOCK; k++) sum += blocks.get(start + k) * weights.get(row * WIDE * BLOCK + k);
        }
        scores.set((frame * windowsY + y) * windowsX + x, sum);
    }

    private void detect() {
        for (@Parallel int f = 0; f < frames; f++) {
            for (@Parallel int y = 0; y < cellsY; y++) {
                for (@Parallel int x = 0; x < cellsX; x++) histogram(f, x, y);
            }
        }
        for (@Parallel int f = 0; f < frames; f++) {
            for (@Parallel int y = 0; y < cellsY - 1; y++) {
                for (@Parallel int x = 0; x < cellsX - 1; x++) describe(f, x, y);
            }
        }
        for (@Parallel int f = 0; f < frames; f++) {
            for (@Parallel int y = 0; y < windowsY; y++) {
                for (@Parallel int x = 0; x < windowsX; x++) score(f, x, y);
            }
        }
        for (@Parallel int f = 0; f < frames; f++) {
            float top = Float.NEGATIVE_INFINITY;
            for (int w = 0; w < windowsY * windowsX; w++) top = Math.max(top, scores.get(f * windowsY * windowsX + w));
            best.set(f, top);
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.transferToDevice(DataTransferMode.FIRST_EXECUTION, pixels, weights)
                .task("detect", () -> detect())
                .transferToHost(DataTransferMode.UNDER_DEMAND, results());
    }

    @Override
    public void onJvm() {
        detect();
    }

    @Override
    public Object[] results() {
        return new Object[] {scores, best};
    }

    @Override
    public double tolerance() {
        return 1e-4;
    }
}
