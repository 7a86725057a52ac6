package applications;

import java.util.Arrays;
import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.TaskGraph;

/** Nagel and Schreckenberg's traffic model on ring roads of many densities, for the fundamental diagram. */
final class RingRoads implements Problem {
    private static final int CARS = 256, SPEED_LIMIT = 5;
    private static final float DAWDLING = 0.25f;
    private final int roads, steps;
    private final int[][] position, speed;
    private final double[] flow;
    private final int[] stopped;

    RingRoads(boolean large) {
        roads = large ? 4096 : 8;
        steps = large ? 400 : 30;
        position = new int[roads][CARS];
        speed = new int[roads][CARS];
        flow = new double[roads];
        stopped = new int[roads];
    }

    private static int length(int road) {
        return 2 * CARS + Hash.below(1, road, 10 * CARS);
    }

    private void lineUp() {
        for (int r = 0; r < roads; r++) {
            for (int c = 0; c < CARS; c++) {
                position[r][c] = 2 * c;
                speed[r][c] = 0;
            }
        }
    }

    private void step(int road, int time) {
        int[] x = position[road], v = speed[road];
        int length = length(road);
        for (int c = 0; c < CARS; c++) {
            int ahead = c + 1 < CARS ? x[c + 1] : x[0] + length;
            int wanted = Math.min(Math.min(v[c] + 1, SPEED_LIMIT), ahead - x[c] - 1);
            boolean dawdles = Hash.unit(2, ((long) time * roads + road) * CARS + c) < DAWDLING;
            v[c] = Math.max(0, wanted - (dawdles ? 1 : 0));
        }
        for (int c = 0; c < CARS; c++) x[c] += v[c];
    }

    private void drive() {
        IntStream.range(0, roads).forEach(road -> {
            for (int time = 0; time < steps; time++) step(road, time);
        });
    }

    private void measure() {
        for (int r = 0; r < roads; r++) {
            int travelled = 0;
            for (int c = 0; c < CARS; c++) travelled += position[r][c] - 2 * c;
            flow[r] = (double) travelled / steps / length(r);
            stopped[r] = (int) Arrays.stream(speed[r]).filter(v -> v == 0).count();
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.task("lineUp", () -> lineUp()).task("drive", () -> drive()).task("measure", () -> measure());
    }

    @Override
    public void onJvm() {
        lineUp();
        drive();
        measure();
    }

    @Override
    public Object[] results() {
        return new Object[] {flow, stopped};
    }

    @Override
    public double tolerance() {
        return 0;
    }
}
