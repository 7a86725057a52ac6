package applications;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;

/** Seismic velocity analysis: gain control, a semblance scan over trial velocities, picking, and the stack. */
final class VelocityAnalysis implements Problem {
    private static final int OFFSETS = 48, SPEEDS = 64, GAIN = 16, GATE = 5;
    private final int gathers, samples;
    private final float[][] traces, balanced;
    private final float[] coherent, energy, stack;
    private final int[] picks;

    VelocityAnalysis(boolean large) {
        gathers = large ? 128 : 2;
        samples = large ? 1000 : 200;
        traces = new float[gathers * OFFSETS][samples];
        balanced = new float[gathers * OFFSETS][samples];
        for (int r = 0; r < traces.length; r++) {
            for (int t = 0; t < samples; t++) traces[r][t] = (Hash.unit(1, r * samples + t) - 0.5f) / (1 + t);
        }
        coherent = new float[gathers * SPEEDS * samples];
        energy = new float[coherent.length];
        stack = new float[gathers * samples];
        picks = new int[stack.length];
    }

    private static float amplitude(float[] trace, float time) {
        int i = (int) time;
        if (i + 1 >= trace.length) return 0;
        return trace[i] + (time - i) * (trace[i + 1] - trace[i]);
    }

    private void process() {
        for (@Parallel int r = 0; r < traces.length; r++) {
            for (@Parallel int t = 0; t < samples; t++) {
                int from = Math.max(0, t - GAIN), to = Math.min(samples - 1, t + GAIN);
                float power = 0;
                for (int k = from; k <= to; k++) power += traces[r][k] * traces[r][k];
                balanced[r][t] = traces[r][t] / (float) Math.sqrt(power / (to - from + 1));
            }
        }
        for (@Parallel int g = 0; g < gathers; g++) {
            for (@Parallel int v = 0; v < SPEEDS; v++) {
                for (@Parallel int t = 0; t < samples; t++) {
                    float slowness = 8f / (1 + v / 32f), sum = 0, squares = 0;
                    for (int o = 0; o < OFFSETS; o++) {
                        float delay = o * slowness;
                        float a = amplitude(balanced[g * OFFSETS + o], (float) Math.sqrt(t * t + delay * delay));
                        sum += a;
                        squares += a * a;
                    }
                    coherent[(g * SPEEDS + v) * samples + t] = sum;
                    energy[(g * SPEEDS + v) * samples + t] = squares;
                }
            }
        }
        for (@Parallel int g = 0; g < gathers; g++) {
            for (@Parallel int t = 0; t < samples; t++) {
                float best = -1;
                int pick = 0;
                for (int v = 0; v < SPEEDS; v++) {
                    int row = (g * SPEEDS + v) * samples;
                    float above = 0, below = 1e-6f;
                    for (int k = Math.max(0, t - GATE); k <= Math.min(samples - 1, t + GATE); k++) {
                        above += coherent[row + k] * coherent[row + k];
                        below += energy[row + k];
                    }
                    if (above / below > best) {
                        best = above / below;
                        pick = v;
                    }
                }
                picks[g * samples + t] = pick;
                stack[g * samples + t] = coherent[(g * SPEEDS + pick) * samples + t] / OFFSETS;
            }
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.transferToDevice(DataTransferMode.FIRST_EXECUTION, (Object) traces)
                .task("process", () -> process())
                .transferToHost(DataTransferMode.UNDER_DEMAND, stack, picks);
    }

    @Override
    public void onJvm() {
        process();
    }

    @Override
    public Object[] results() {
        return new Object[] {stack, picks};
    }

    @Override
    public double tolerance() {
        return 0;
    }
}
