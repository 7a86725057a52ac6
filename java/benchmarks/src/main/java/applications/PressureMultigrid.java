package applications;

import java.util.ArrayList;
import java.util.List;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;

/** Takes the divergence out of a wind field, solving for the pressure by multigrid V-cycles. */
final class PressureMultigrid implements Problem {
    private static final int CYCLES = 4, SWEEPS = 2;

    /** A grid of n by n cells with zero pressure on its edge. The source includes the square of the spacing. */
    private record Level(int n, double[][] pressure, double[][] source, double[][] residual) {
        Level(int n) {
            this(n, new double[n + 1][n + 1], new double[n + 1][n + 1], new double[n + 1][n + 1]);
        }

        double neighbours(int y, int x) {
            return pressure[y - 1][x] + pressure[y + 1][x] + pressure[y][x - 1] + pressure[y][x + 1];
        }

        void smooth() {
            for (int pass = 0; pass < 2 * SWEEPS; pass++) {
                for (@Parallel int y = 1; y < n; y++) {
                    for (@Parallel int x = 1 + (y + pass) % 2; x < n; x += 2) {
                        pressure[y][x] = 0.25 * (neighbours(y, x) + source[y][x]);
                    }
                }
            }
        }

        void restrictTo(Level coarse) {
            for (@Parallel int y = 1; y < n; y++) {
                for (@Parallel int x = 1; x < n; x++) {
                    residual[y][x] = source[y][x] + neighbours(y, x) - 4 * pressure[y][x];
                }
            }
            for (@Parallel int y = 1; y < coarse.n; y++) {
                for (@Parallel int x = 1; x < coarse.n; x++) {
                    double sum = 0;
                    for (int dy = -1; dy <= 1; dy++) {
                        for (int dx = -1; dx <= 1; dx++) {
                            sum += (2 - Math.abs(dy)) * (2 - Math.abs(dx)) * residual[2 * y + dy][2 * x + dx];
                        }
                    }
                    coarse.source[y][x] = sum / 4;
                    coarse.pressure[y][x] = 0;
                }
            }
        }

        void correctFrom(Level coarse) {
            for (@Parallel int y = 1; y < n; y++) {
                for (@Parallel int x = 1; x < n; x++) {
                    double[] above = coarse.pressure[y / 2], below = coarse.pressure[(y + 1) / 2];
                    pressure[y][x] += 0.25 * (above[x / 2] + above[(x + 1) / 2] + below[x / 2] + below[(x + 1) / 2]);
                }
            }
        }
    }

    private final int n;
    private final List<Level> levels = new ArrayList<>();
    private final double[] windX, windY, calmX, calmY;

    PressureMultigrid(boolean large) {
        n = large ? 2048 : 32;
        for (int size = n; size >= 2; size /= 2) levels.add(new Level(size));
        windX = new double[n * n];
        windY = new double[n * n];
        for (int i = 0; i < n * n; i++) {
            windX[i] = Hash.unit(1, i) + (double) (i % n) / n;
            windY[i] = Hash.unit(2, i);
        }
        calmX = new double[n * n];
        calmY = new double[n * n];
    }

    private void cycle() {
        int last = levels.size() - 1;
        for (int l = 0; l < last; l++) {
            levels.get(l).smooth();
            levels.get(l).restrictTo(levels.get(l + 1));
        }
        levels.get(last).smooth();
        for (int l = last - 1; l >= 0; l--) {
            levels.get(l).correctFrom(levels.get(l + 1));
            levels.get(l).smooth();
        }
    }

    private void project() {
        Level finest = levels.get(0);
        double[][] pressure = finest.pressure;
        for (@Parallel int y = 1; y < n; y++) {
            for (@Parallel int x = 1; x < n; x++) {
                int i = y * n + x;
                finest.source[y][x] = windX[i - 1] - windX[i] + windY[i - n] - windY[i];
                pressure[y][x] = 0;
            }
        }
        for (int c = 0; c < CYCLES; c++) cycle();
        for (@Parallel int y = 0; y < n; y++) {
            for (@Parallel int x = 0; x < n; x++) {
                calmX[y * n + x] = windX[y * n + x] - (pressure[y][x + 1] - pressure[y][x]);
                calmY[y * n + x] = windY[y * n + x] - (pressure[y + 1][x] - pressure[y][x]);
            }
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.transferToDevice(DataTransferMode.FIRST_EXECUTION, windX, windY)
                .task("project", () -> project())
                .transferToHost(DataTransferMode.UNDER_DEMAND, results());
    }

    @Override
    public void onJvm() {
        project();
    }

    @Override
    public Object[] results() {
        return new Object[] {calmX, calmY};
    }

    @Override
    public double tolerance() {
        return 0;
    }
}
