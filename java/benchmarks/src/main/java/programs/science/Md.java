package programs.science;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** Lennard-Jones leapfrog in a periodic box. Cell lists are rebuilt at each step by a counting sort. */
final class Md implements Program {
    static final double CUTOFF = 2.5, DT = 0.002, SPACING = 1.1;
    final int n, cells, steps;
    final double box;
    final double[] x0, v0, x, v, force;
    final int[] count, first, home, rank, order;

    @SuppressWarnings("NarrowCalculation") // The quotients number the sites of a lattice.
    Md(boolean large) {
        int side = large ? 64 : 10;
        n = side * side * side;
        steps = large ? 5 : 2;
        box = side * SPACING;
        cells = (int) (box / CUTOFF);
        x0 = Data.doubles(1, 3 * n, -0.05, 0.05);
        for (int i = 0; i < n; i++) {
            Vec3 site = new Vec3(i / (side * side) + 0.5, i / side % side + 0.5, i % side + 0.5);
            Vec3.at(x0, i).plus(site.times(SPACING)).store(x0, i);
        }
        v0 = Data.doubles(2, 3 * n, -1, 1);
        x = new double[3 * n];
        v = new double[3 * n];
        force = new double[3 * n];
        count = new int[cells * cells * cells];
        first = new int[count.length + 1];
        home = new int[n];
        rank = new int[n];
        order = new int[n];
    }

    int cellOf(double coordinate) {
        return (int) Math.floor(coordinate / box * cells);
    }

    int cell(int i, int j, int k) {
        return (Math.floorMod(i, cells) * cells + Math.floorMod(j, cells)) * cells + Math.floorMod(k, cells);
    }

    double nearest(double d) {
        return d - box * Math.rint(d * (1 / box));
    }

    Vec3 pair(Vec3 a, Vec3 b) {
        Vec3 d = new Vec3(nearest(a.x() - b.x()), nearest(a.y() - b.y()), nearest(a.z() - b.z()));
        double r2 = d.dot(d);
        if (r2 >= CUTOFF * CUTOFF) return new Vec3(0, 0, 0);
        double s2 = 1 / r2, s6 = s2 * s2 * s2;
        return d.times(48 * s2 * s6 * (s6 - 0.5));
    }

    void bin() {
        Data.clear(count);
        for (@Parallel int i = 0; i < n; i++) {
            Vec3 p = Vec3.at(x, i);
            home[i] = cell(cellOf(p.x()), cellOf(p.y()), cellOf(p.z()));
            rank[i] = dev.updraft.Atomics.getAndAdd(count, home[i], 1);
        }
        for (int c = 0; c < count.length; c++) first[c + 1] = first[c] + count[c];
        for (@Parallel int i = 0; i < n; i++) order[first[home[i]] + rank[i]] = i;
    }

    void forces() {
        for (@Parallel int i = 0; i < n; i++) {
            Vec3 p = Vec3.at(x, i), sum = new Vec3(0, 0, 0);
            int ci = cellOf(p.x()), cj = cellOf(p.y()), ck = cellOf(p.z());
            for (int di = -1; di <= 1; di++) {
                for (int dj = -1; dj <= 1; dj++) {
                    for (int dk = -1; dk <= 1; dk++) {
                        int c = cell(ci + di, cj + dj, ck + dk);
                        for (int e = first[c]; e < first[c + 1]; e++) {
                            if (order[e] != i) sum = sum.plus(pair(p, Vec3.at(x, order[e])));
                        }
                    }
                }
            }
            sum.store(force, i);
        }
    }

    void run() {
        for (int t = 0; t < steps; t++) {
            for (@Parallel int i = 0; i < x.length; i++) x[i] += DT * v[i];
            bin();
            forces();
            for (@Parallel int i = 0; i < x.length; i++) v[i] += DT * force[i];
        }
    }

    void restore() {
        Data.copy(x0, x);
        Data.copy(v0, v);
    }

    @Override
    public TaskGraph tasks(TaskGraph g) {
        return g.task("copy", () -> restore()).task("run", () -> run());
    }

    @Override
    public void onJvm() {
        restore();
        run();
    }

    @Override
    public Object[] results() {
        return new Object[] {v, x, force};
    }

    /** Sampled forces against all pairs, and the conservation of momentum. */
    @Override
    public double error() {
        double worst = 0, drift = 0, moved = 0;
        for (int s = 0; s < 24; s++) {
            int i = Data.sample(s, n);
            Vec3 sum = Vec3.at(force, i).times(-1);
            for (int j = 0; j < n; j++) if (j != i) sum = sum.plus(pair(Vec3.at(x, i), Vec3.at(x, j)));
            worst = Math.max(worst, Math.sqrt(sum.dot(sum)));
        }
        for (int i = 0; i < v.length; i++) {
            drift += v[i] - v0[i];
            moved += Math.abs(x[i] - x0[i]);
        }
        double expected = 0.5 * DT * steps * x.length;
        return Math.abs(moved / expected - 1) > 0.1 ? 1 : Math.max(worst, Math.abs(drift) / n);
    }

    @Override
    public double tolerance() {
        return 1e-12;
    }
}
