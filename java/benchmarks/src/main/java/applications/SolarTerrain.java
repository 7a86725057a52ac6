package applications;

import java.util.Arrays;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;

/** A day's sunshine on a terrain: slopes, horizons, cast shadows, sky view, and the best site of each parcel. */
final class SolarTerrain implements Problem {
    private static final int SECTORS = 16, STEPS = 28, PARCEL = 32;
    private static final float CELL = 30, DIFFUSE = 900;

    private record Step(int dx, int dy, float perMetre) {}

    private record Sun(int sector, float east, float north, float up, float tangent, float beam) {}

    private final int size;
    private final float[][] height, energy;
    private final Step[][] rays = new Step[SECTORS][STEPS];
    private final Sun[] day = new Sun[48];
    private final float[] sites, best;

    SolarTerrain(boolean large) {
        size = large ? 1024 : 64;
        height = new float[size][size];
        energy = new float[size][size];
        for (int y = 0; y < size; y++) {
            for (int x = 0; x < size; x++) {
                double hills = 900 * Math.sin(0.011 * x) * Math.cos(0.013 * y)
                        + 200 * Math.sin(0.05 * x + 1) * Math.sin(0.043 * y);
                height[y][x] = (float) (hills + 3 * Hash.unit(1, y * size + x));
            }
        }
        for (int s = 0; s < SECTORS; s++) {
            for (int k = 0; k < STEPS; k++) {
                double reach = 1 + k + k * k / 6, bearing = 2 * Math.PI * s / SECTORS;
                int dx = (int) Math.rint(reach * Math.sin(bearing)), dy = (int) Math.rint(reach * Math.cos(bearing));
                rays[s][k] = new Step(dx, dy, (float) (1 / (CELL * Math.hypot(dx, dy))));
            }
        }
        for (int t = 0; t < day.length; t++) {
            double phase = Math.PI * (t + 0.5) / day.length,
                    bearing = Math.PI / 2 + phase,
                    rise = 0.7 * Math.sin(phase);
            day[t] = new Sun(
                    (int) Math.rint(bearing * SECTORS / (2 * Math.PI)),
                    (float) (Math.sin(bearing) * Math.cos(rise)),
                    (float) (Math.cos(bearing) * Math.cos(rise)),
                    (float) Math.sin(rise),
                    (float) Math.tan(rise),
                    (float) (300 * Math.pow(0.75, 1 / Math.sin(rise))));
        }
        sites = new float[size * size];
        best = new float[size / PARCEL * (size / PARCEL)];
    }

    private float at(int x, int y) {
        return height[Math.clamp(y, 0, size - 1)][Math.clamp(x, 0, size - 1)];
    }

    /** The tangent of the horizon's elevation along a ray. */
    private float horizon(int x, int y, Step[] ray) {
        float steepest = 0;
        for (Step step : ray) {
            int u = x + step.dx(), v = y + step.dy();
            if (u < 0 || v < 0 || u >= size || v >= size) break;
            steepest = Math.max(steepest, (height[v][u] - height[y][x]) * step.perMetre());
        }
        return steepest;
    }

    private float sunshine(int x, int y) {
        float[] horizons = new float[SECTORS];
        float sky = 0;
        for (int s = 0; s < SECTORS; s++) {
            horizons[s] = horizon(x, y, rays[s]);
            sky += 1 / (1 + horizons[s] * horizons[s]);
        }
        float east = (at(x + 1, y) - at(x - 1, y)) / (2 * CELL), north = (at(x, y + 1) - at(x, y - 1)) / (2 * CELL);
        float direct = 0;
        for (Sun sun : day) {
            if (sun.tangent() > horizons[sun.sector()]) {
                direct += sun.beam() * Math.max(0, sun.up() - east * sun.east() - north * sun.north());
            }
        }
        return direct / (float) Math.sqrt(1 + east * east + north * north) + DIFFUSE * sky / SECTORS;
    }

    private void survey() {
        for (@Parallel int y = 0; y < size; y++) {
            for (@Parallel int x = 0; x < size; x++) energy[y][x] = sunshine(x, y);
        }
        Arrays.fill(best, 0);
        // A site is as good as the darkest of its nine cells.
        for (@Parallel int y = 1; y < size - 1; y++) {
            for (@Parallel int x = 1; x < size - 1; x++) {
                float worst = Float.MAX_VALUE;
                for (int v = y - 1; v <= y + 1; v++) {
                    for (int u = x - 1; u <= x + 1; u++) worst = Math.min(worst, energy[v][u]);
                }
                sites[y * size + x] = worst;
                int parcel = y / PARCEL * (size / PARCEL) + x / PARCEL;
                best[parcel] = Math.max(best[parcel], worst);
            }
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.transferToDevice(DataTransferMode.FIRST_EXECUTION, height, rays, day)
                .task("survey", () -> survey())
                .transferToHost(DataTransferMode.UNDER_DEMAND, sites, best);
    }

    @Override
    public void onJvm() {
        survey();
    }

    @Override
    public Object[] results() {
        return new Object[] {sites, best};
    }

    @Override
    public double tolerance() {
        return 0;
    }
}
