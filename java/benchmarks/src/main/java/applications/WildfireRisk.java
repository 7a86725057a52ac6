package applications;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;

/** An ensemble of wildfires that spread with fuel, wind and slope, giving each cell's chance to burn and each fire's loss. */
final class WildfireRisk implements Problem {
    private static final int[] DX = {1, 1, 0, -1, -1, -1, 0, 1}, DY = {0, 1, 1, 1, 0, -1, -1, -1};
    /** A positive state is the number of steps that a cell has left to burn. */
    private static final byte UNBURNT = 0, BURNT = -1;

    private enum Fuel {
        ROCK(0, 1, 0),
        GRASS(0.45f, 1, 1),
        SHRUB(0.3f, 2, 3),
        FOREST(0.18f, 4, 10),
        HOUSES(0.1f, 3, 500);

        final float ignition;
        final int duration, value;

        Fuel(float ignition, int duration, int value) {
            this.ignition = ignition;
            this.duration = duration;
            this.value = value;
        }
    }

    private final int size, fires, steps;
    private final Fuel[] fuel;
    private final float[] elevation, chance;
    private final float[][] wind;
    private final int[] loss;

    WildfireRisk(boolean large) {
        size = large ? 192 : 40;
        fires = large ? 48 : 4;
        steps = large ? 80 : 12;
        fuel = new Fuel[size * size];
        elevation = new float[size * size];
        Fuel[] kinds = Fuel.values();
        for (int i = 0; i < fuel.length; i++) {
            int x = i % size, y = i / size;
            fuel[i] = kinds[Hash.below(1, y / 3 * size + x / 3, kinds.length)];
            elevation[i] = 3 * Math.abs(x % 50 - 25) + 2 * Math.abs(y % 70 - 35) + Hash.unit(2, i);
        }
        wind = new float[fires][8];
        for (int f = 0; f < fires; f++) {
            int east = Hash.below(3, f, 7) - 3, north = Hash.below(4, f, 7) - 3;
            for (int d = 0; d < 8; d++) wind[f][d] = 1 - (east * DX[d] + north * DY[d]) / 8f;
        }
        chance = new float[size * size];
        loss = new int[fires];
    }

    private byte advance(byte[] state, int fire, int x, int y, int step) {
        int cell = y * size + x, base = fire * size * size;
        byte now = state[base + cell];
        if (now != UNBURNT) return now > 1 ? (byte) (now - 1) : BURNT;
        float escapes = 1;
        for (int d = 0; d < 8; d++) {
            int u = x + DX[d], v = y + DY[d];
            if (u < 0 || v < 0 || u >= size || v >= size || state[base + v * size + u] <= 0) continue;
            float uphill = 1 + (elevation[cell] - elevation[v * size + u]) / 32;
            escapes *= 1 - fuel[cell].ignition * wind[fire][d] * uphill;
        }
        return escapes < 1 && Hash.unit(10 + step, base + cell) >= escapes ? (byte) fuel[cell].duration : UNBURNT;
    }

    private void simulate() {
        int cells = size * size;
        byte[] state = new byte[fires * cells], next = new byte[fires * cells];
        for (@Parallel int f = 0; f < fires; f++) state[f * cells + Hash.below(5, f, cells)] = 6;
        for (int step = 0; step < steps; step++) {
            for (@Parallel int f = 0; f < fires; f++) {
                for (@Parallel int y = 0; y < size; y++) {
                    for (@Parallel int x = 0; x < size; x++)
                        next[f * cells + y * size + x] = advance(state, f, x, y, step);
                }
            }
            byte[] old = state;
            state = next;
            next = old;
        }
        for (@Parallel int cell = 0; cell < cells; cell++) {
            int burnt = 0;
            for (int f = 0; f < fires; f++) if (state[f * cells + cell] != UNBURNT) burnt++;
            chance[cell] = (float) burnt / fires;
        }
        for (@Parallel int f = 0; f < fires; f++) {
            int total = 0;
            for (int cell = 0; cell < cells; cell++) if (state[f * cells + cell] != UNBURNT) total += fuel[cell].value;
            loss[f] = total;
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.transferToDevice(DataTransferMode.FIRST_EXECUTION, fuel, elevation, wind)
                .task("simulate", () -> simulate())
                .transferToHost(DataTransferMode.UNDER_DEMAND, chance, loss);
    }

    @Override
    public void onJvm() {
        simulate();
    }

    @Override
    public Object[] results() {
        return new Object[] {chance, loss};
    }

    @Override
    public double tolerance() {
        return 0;
    }
}
