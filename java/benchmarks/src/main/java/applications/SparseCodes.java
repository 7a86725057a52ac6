package applications;

import dev.updraft.algorithms.LinearAlgebra;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.annotations.Reduce;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;

/** Learns a dictionary for image patches: soft thresholding finds sparse codes, and a gradient step moves the atoms. */
final class SparseCodes implements Problem {
    private static final int PIXELS = 64, ATOMS = 128, ROUNDS = 2, ITERATIONS = 6;
    private static final float STEP = 0.125f, THRESHOLD = 0.02f, RATE = 8;

    private final int count;
    private final float[] patches, codes, drive, mixed, rebuilt;
    private final float[] initial = new float[ATOMS * PIXELS], atoms = new float[ATOMS * PIXELS];
    private final float[] inhibition = new float[ATOMS * ATOMS];

    SparseCodes(boolean large) {
        count = large ? 8192 : 64;
        patches = new float[count * PIXELS];
        rebuilt = new float[count * PIXELS];
        codes = new float[count * ATOMS];
        drive = new float[count * ATOMS];
        mixed = new float[count * ATOMS];
        for (int i = 0; i < initial.length; i++) initial[i] = Hash.unit(1, i) - 0.5f;
        for (int i = 0; i < patches.length; i++) {
            for (int part = 0; part < 3; part++) {
                patches[i] += Hash.unit(2, Hash.below(3, i / PIXELS * 3 + part, ATOMS) * PIXELS + i % PIXELS) - 0.5f;
            }
        }
    }

    private static float dot(float[] a, int i, float[] b, int j) {
        float sum = 0;
        for (int p = 0; p < PIXELS; p++) sum += a[i * PIXELS + p] * b[j * PIXELS + p];
        return sum;
    }

    private static float shrink(float value) {
        return Math.copySign(Math.max(Math.abs(value) - THRESHOLD, 0), value);
    }

    private void normalise() {
        for (@Parallel int a = 0; a < ATOMS; a++) {
            float length = (float) Math.sqrt(dot(atoms, a, atoms, a));
            for (int p = 0; p < PIXELS; p++) atoms[a * PIXELS + p] /= length;
        }
    }

    private void encode() {
        for (@Parallel int a = 0; a < ATOMS; a++) {
            for (@Parallel int b = 0; b < ATOMS; b++) {
                inhibition[a * ATOMS + b] = (a == b ? 1 : 0) - STEP * dot(atoms, a, atoms, b);
            }
        }
        for (@Parallel int n = 0; n < count; n++) {
            for (@Parallel int a = 0; a < ATOMS; a++) {
                drive[n * ATOMS + a] = STEP * dot(patches, n, atoms, a);
                codes[n * ATOMS + a] = shrink(drive[n * ATOMS + a]);
            }
        }
        for (int iteration = 0; iteration < ITERATIONS; iteration++) {
            LinearAlgebra.multiply(codes, inhibition, mixed, count, ATOMS, ATOMS);
            for (@Parallel int i = 0; i < codes.length; i++) codes[i] = shrink(mixed[i] + drive[i]);
        }
    }

    private void improve() {
        LinearAlgebra.multiply(codes, atoms, rebuilt, count, ATOMS, PIXELS);
        for (@Parallel int a = 0; a < ATOMS; a++) {
            for (@Parallel int p = 0; p < PIXELS; p++) {
                @Reduce float pull = 0;
                for (int n = 0; n < count; n++) {
                    pull += codes[n * ATOMS + a] * (patches[n * PIXELS + p] - rebuilt[n * PIXELS + p]);
                }
                atoms[a * PIXELS + p] += RATE / count * pull;
            }
        }
    }

    private void learn() {
        System.arraycopy(initial, 0, atoms, 0, atoms.length);
        normalise();
        for (int round = 0; round < ROUNDS; round++) {
            encode();
            improve();
            normalise();
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.transferToDevice(DataTransferMode.FIRST_EXECUTION, patches, initial)
                .task("learn", () -> learn())
                .transferToHost(DataTransferMode.UNDER_DEMAND, codes, atoms);
    }

    @Override
    public void onJvm() {
        learn();
    }

    @Override
    public Object[] results() {
        return new Object[] {codes, atoms};
    }

    @Override
    public double tolerance() {
        return 1e-4;
    }
}
