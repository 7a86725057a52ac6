package applications;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** Checkerboard Metropolis sweeps of Ising lattices over a range of temperatures, then their magnetisation and energy. */
final class Ising implements Problem {
    private final int size, sweeps;
    private final byte[] start, spins;
    private final float[][] acceptance;
    private final int[] magnetisation, energy;

    Ising(boolean large) {
        int lattices = large ? 32 : 4;
        size = large ? 512 : 32;
        sweeps = large ? 30 : 10;
        start = new byte[lattices * size * size];
        for (int i = 0; i < start.length; i++) start[i] = (byte) (Hash.below(1, i, 4) == 0 ? -1 : 1);
        spins = new byte[start.length];
        acceptance = new float[lattices][3];
        for (int l = 0; l < lattices; l++) {
            for (int k = 0; k < 3; k++) acceptance[l][k] = (float) Math.exp(-4.0 * k / (1.5 + 1.5 * l / lattices));
        }
        magnetisation = new int[lattices];
        energy = new int[lattices];
    }

    private int site(int lattice, int row, int column) {
        return (lattice * size + Math.floorMod(row, size)) * size + Math.floorMod(column, size);
    }

    private void update(int sweep, int colour) {
        for (@Parallel int l = 0; l < acceptance.length; l++) {
            for (@Parallel int r = 0; r < size; r++) {
                for (@Parallel int half = 0; half < size / 2; half++) {
                    int c = 2 * half + (r + colour) % 2, i = site(l, r, c);
                    int field = spins[site(l, r - 1, c)]
                            + spins[site(l, r + 1, c)]
                            + spins[site(l, r, c - 1)]
                            + spins[site(l, r, c + 1)];
                    int cost = spins[i] * field;
                    if (cost <= 0 || Hash.unit(10 + sweep, i) < acceptance[l][cost / 2]) spins[i] = (byte) -spins[i];
                }
            }
        }
    }

    void equilibrate() {
        for (@Parallel int i = 0; i < spins.length; i++) spins[i] = start[i];
        for (int sweep = 0; sweep < sweeps; sweep++) {
            update(sweep, 0);
            update(sweep, 1);
        }
    }

    void measure() {
        for (@Parallel int l = 0; l < acceptance.length; l++) {
            int m = 0, e = 0;
            for (int r = 0; r < size; r++) {
                for (int c = 0; c < size; c++) {
                    int s = spins[site(l, r, c)];
                    m += s;
                    e -= s * (spins[site(l, r + 1, c)] + spins[site(l, r, c + 1)]);
                }
            }
            magnetisation[l] = m;
            energy[l] = e;
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.task("equilibrate", () -> equilibrate()).task("measure", () -> measure());
    }

    @Override
    public void onJvm() {
        equilibrate();
        measure();
    }

    @Override
    public Object[] results() {
        return new Object[] {magnetisation, energy};
    }

    @Override
    public double tolerance() {
        return 0;
    }
}
