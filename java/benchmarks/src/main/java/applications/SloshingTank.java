package applications;

import dev.updraft.algorithms.Scan;
import dev.updraft.algorithms.Sort;
import java.util.Arrays;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;

/** Water in a tilted tank by smoothed particles: a cell list, densities, pressure and viscosity, and reflecting walls. */
@SuppressWarnings({"FloatCast", "NarrowCalculation"}) // Rows and cells are whole numbers.
final class SloshingTank implements Problem {
    private static final int STEPS = 8;
    private static final float DT = 0.02f;
    private final int count, side;
    private final Particle[] initial, particles, sorted;
    private final int[] cells, order, starts;
    private final float[] density, speeds;

    /** Lengths are in units of the smoothing radius. */
    private record Particle(float x, float y, float vx, float vy) {
        float distanceSquared(Particle other) {
            return (x - other.x) * (x - other.x) + (y - other.y) * (y - other.y);
        }
    }

    SloshingTank(boolean large) {
        int across = large ? 640 : 32;
        count = across * across;
        side = across / 2 + 4;
        initial = new Particle[count];
        Arrays.setAll(
                initial,
                i -> new Particle(
                        1 + (i % across + Hash.unit(1, i) / 2) / 2, 1 + (i / across + Hash.unit(2, i) / 2) / 2, 0, 0));
        particles = initial.clone();
        sorted = initial.clone();
        cells = new int[count];
        order = new int[count];
        starts = new int[side * side + 1];
        density = new float[count];
        speeds = new float[count];
    }

    private int cell(Particle p) {
        return (int) p.y * side + (int) p.x;
    }

    private Particle advanced(int i) {
        Particle p = sorted[i];
        float ax = 0.3f, ay = -1;
        for (int row = cell(p) - side; row <= cell(p) + side; row += side) {
            for (int j = starts[row - 1]; j < starts[row + 2]; j++) {
                Particle q = sorted[j];
                float squared = p.distanceSquared(q);
                if (j == i || squared >= 1) continue;
                float r = (float) Math.sqrt(squared + 1e-4f), w = (1 - r) / density[j];
                float push = 10 * (density[i] + density[j] - 6) * w * (1 - r) / r;
                ax += push * (p.x - q.x) + w * (q.vx - p.vx);
                ay += push * (p.y - q.y) + w * (q.vy - p.vy);
            }
        }
        float vx = p.vx + DT * ax, vy = p.vy + DT * ay, x = p.x + DT * vx, y = p.y + DT * vy, far = side - 1.5f;
        if (x < 1 || x > far) vx *= -0.5f;
        if (y < 1 || y > far) vy *= -0.5f;
        return new Particle(Math.min(Math.max(x, 1), far), Math.min(Math.max(y, 1), far), vx, vy);
    }

    private void simulate() {
        for (@Parallel int i = 0; i < count; i++) particles[i] = initial[i];
        for (int step = 0; step < STEPS; step++) {
            Arrays.fill(starts, 0);
            for (@Parallel int i = 0; i < count; i++) cells[i] = cell(particles[i]);
            for (@Parallel int i = 0; i < count; i++) starts[cells[i] + 1]++;
            Scan.inclusive(starts, starts, Integer::sum);
            Sort.indices(cells, order);
            for (@Parallel int i = 0; i < count; i++) sorted[i] = particles[order[i]];
            for (@Parallel int i = 0; i < count; i++) {
                Particle p = sorted[i];
                float sum = 0;
                for (int row = cell(p) - side; row <= cell(p) + side; row += side) {
                    for (int j = starts[row - 1]; j < starts[row + 2]; j++) {
                        float w = Math.max(0, 1 - p.distanceSquared(sorted[j]));
                        sum += w * w * w;
                    }
                }
                density[i] = sum;
            }
            for (@Parallel int i = 0; i < count; i++) particles[i] = advanced(i);
        }
        for (@Parallel int i = 0; i < count; i++) {
            speeds[i] = (float) Math.sqrt(particles[i].vx * particles[i].vx + particles[i].vy * particles[i].vy);
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.transferToDevice(DataTransferMode.FIRST_EXECUTION, (Object) initial)
                .task("simulate", () -> simulate())
                .transferToHost(DataTransferMode.UNDER_DEMAND, speeds);
    }

    @Override
    public void onJvm() {
        simulate();
    }

    @Override
    public Object[] results() {
        return new Object[] {speeds};
    }

    @Override
    public double tolerance() {
        return 0;
    }
}
