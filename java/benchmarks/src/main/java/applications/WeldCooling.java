package applications;

import java.util.Arrays;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;

/** Moves a torch over steel plates, conducts the heat by implicit line sweeps, and measures the changed zones. */
final class WeldCooling implements Problem {
    private static final int ROWS = 64, COLUMNS = 80, CELLS = ROWS * COLUMNS;
    private static final float ROOM = 20, MELTS = 1500, HARDENS = 727, LOSS = 0.01f;

    record Torch(float power, float speed, float radius) {
        float heat(int row, int column, int step) {
            float dx = column - 4 - speed * step, dy = row - ROWS / 2;
            float inside = Math.max(0, 1 - (dx * dx + dy * dy) / (radius * radius));
            return power * inside * inside;
        }
    }

    private final int steps;
    private final Torch[] torches;
    private final FloatArray temperature, peak;
    private final IntArray zones;

    WeldCooling(boolean large) {
        steps = large ? 60 : 8;
        torches = new Torch[large ? 256 : 3];
        Arrays.setAll(torches, i -> new Torch(500 + 500 * Hash.unit(1, i), 1 + Hash.unit(2, i), 4 + Hash.unit(3, i)));
        temperature = new FloatArray(torches.length * CELLS);
        peak = new FloatArray(torches.length * CELLS);
        zones = new IntArray(torches.length * 2);
    }

    /** Hot steel conducts less well. */
    private static float conductance(float a, float b) {
        return Math.max(0.6f, 1.2f - 0.0004f * (a + b));
    }

    /** One backward Euler step along a line with insulated ends, by the Thomas algorithm. */
    private void conduct(int start, int stride, int length) {
        float[] upper = new float[length], right = new float[length];
        float behind = 0;
        for (int i = 0; i < length; i++) {
            float here = temperature.get(start + i * stride);
            float ahead = i + 1 < length ? conductance(here, temperature.get(start + (i + 1) * stride)) : 0;
            float scale = 1 / (1 + behind + ahead - (i > 0 ? behind * upper[i - 1] : 0));
            upper[i] = ahead * scale;
            right[i] = (here + (i > 0 ? behind * right[i - 1] : 0)) * scale;
            behind = ahead;
        }
        float next = 0;
        for (int i = length - 1; i >= 0; i--) {
            next = right[i] + upper[i] * next;
            temperature.set(start + i * stride, next);
        }
    }

    private void weld() {
        for (@Parallel int i = 0; i < peak.getSize(); i++) {
            temperature.set(i, ROOM);
            peak.set(i, ROOM);
        }
        for (int step = 0; step < steps; step++) {
            for (@Parallel int plate = 0; plate < torches.length; plate++) {
                for (@Parallel int cell = 0; cell < CELLS; cell++) {
                    float now = temperature.get(plate * CELLS + cell);
                    float gain = torches[plate].heat(cell / COLUMNS, cell % COLUMNS, step);
                    temperature.set(plate * CELLS + cell, now + gain - LOSS * (now - ROOM));
                }
            }
            for (@Parallel int row = 0; row < torches.length * ROWS; row++) conduct(row * COLUMNS, 1, COLUMNS);
            for (@Parallel int plate = 0; plate < torches.length; plate++) {
                for (@Parallel int column = 0; column < COLUMNS; column++) {
                    conduct(plate * CELLS + column, COLUMNS, ROWS);
                }
            }
            for (@Parallel int i = 0; i < peak.getSize(); i++) peak.set(i, Math.max(peak.get(i), temperature.get(i)));
        }
        for (@Parallel int plate = 0; plate < torches.length; plate++) {
            int molten = 0, hardened = 0;
            for (int cell = 0; cell < CELLS; cell++) {
                float hottest = peak.get(plate * CELLS + cell);
                if (hottest >= MELTS) molten++;
                else if (hottest >= HARDENS) hardened++;
            }
            zones.set(2 * plate, molten);
            zones.set(2 * plate + 1, hardened);
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.transferToDevice(DataTransferMode.FIRST_EXECUTION, (Object) torches)
                .task("weld", () -> weld())
                .transferToHost(DataTransferMode.UNDER_DEMAND, peak, zones);
    }

    @Override
    public void onJvm() {
        weld();
    }

    @Override
    public Object[] results() {
        return new Object[] {peak, zones};
    }

    @Override
    public double tolerance() {
        return 0;
    }
}
