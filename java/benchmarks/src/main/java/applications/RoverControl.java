package applications;

import java.util.Arrays;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.annotations.Reduce;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;
import uk.ac.manchester.tornado.api.math.TornadoMath;

/** Drives a rover between rocks by model-predictive path integral control: it tries many noisy plans and averages the good ones. */
final class RoverControl implements Problem {
    private static final int HORIZON = 40, TICKS = 20, MAP = 256, ROCKS = 60;
    private static final float DT = 0.1f, CELLS_PER_METRE = 8, GOAL_X = 24, GOAL_Y = 20, TEMPERATURE = 4;

    private record Rock(float x, float y, float radius) {
        float dangerAt(float px, float py) {
            float ratio = ((px - x) * (px - x) + (py - y) * (py - y)) / (radius * radius);
            return 1 / (1 + ratio * ratio);
        }
    }

    private record State(float x, float y, float heading, float speed) {
        State after(float throttle, float steering) {
            return new State(
                    x + DT * speed * TornadoMath.cos(heading),
                    y + DT * speed * TornadoMath.sin(heading),
                    heading + DT * speed * Math.clamp(steering, -0.8f, 0.8f),
                    speed + DT * (Math.clamp(throttle, -2f, 2f) - 0.3f * speed));
        }

        float distanceToGoal() {
            return TornadoMath.sqrt((x - GOAL_X) * (x - GOAL_X) + (y - GOAL_Y) * (y - GOAL_Y));
        }
    }

    private final Rock[] rocks = new Rock[ROCKS];
    private final float[][] danger = new float[MAP][MAP];
    private final float[][] noise; // for each sample, throttle and steering at each step
    private final float[] costs, weights;
    private final float[] plan = new float[2 * HORIZON], nudge = new float[2 * HORIZON];
    private final float[] path = new float[4 * TICKS];

    RoverControl(boolean large) {
        int samples = large ? 32768 : 256;
        Arrays.setAll(rocks, i -> new Rock(32 * Hash.unit(1, i), 32 * Hash.unit(2, i), 0.5f + 0.5f * Hash.unit(3, i)));
        noise = new float[samples][2 * HORIZON];
        for (int sample = 0; sample < samples; sample++) {
            for (int j = 0; j < 2 * HORIZON; j++) {
                int at = sample * 2 * HORIZON + j;
                noise[sample][j] = (Hash.unit(4, at) - Hash.unit(5, at)) * (j % 2 == 0 ? 2 : 0.5f);
            }
        }
        costs = new float[samples];
        weights = new float[samples];
    }

    private void drawMap() {
        for (@Parallel int row = 0; row < MAP; row++) {
            for (@Parallel int column = 0; column < MAP; column++) {
                float sum = 0;
                for (Rock rock : rocks) {
                    sum += rock.dangerAt(column / CELLS_PER_METRE, row / CELLS_PER_METRE);
                }
                danger[row][column] = sum;
            }
        }
    }

    private float dangerAt(State state) {
        float u = Math.clamp(state.x() * CELLS_PER_METRE, 0, MAP - 2),
                v = Math.clamp(state.y() * CELLS_PER_METRE, 0, MAP - 2);
        int column = (int) u, row = (int) v;
        float near = mix(danger[row][column], danger[row][column + 1], u - column);
        float far = mix(danger[row + 1][column], danger[row + 1][column + 1], u - column);
        return mix(near, far, v - row);
    }

    private static float mix(float a, float b, float share) {
        return a + share * (b - a);
    }

    private float rollOut(State state, float[] jitter) {
        float cost = 0;
        for (int step = 0; step < HORIZON; step++) {
            float throttle = plan[2 * step] + jitter[2 * step], steering = plan[2 * step + 1] + jitter[2 * step + 1];
            state = state.after(throttle, steering);
            cost += DT
                    * (state.distanceToGoal()
                            + 20 * dangerAt(state)
                            + 0.1f * throttle * throttle
                            + steering * steering);
        }
        return cost + 2 * state.distanceToGoal();
    }

    private void improvePlan(State now) {
        float lowest = Float.POSITIVE_INFINITY;
        for (@Parallel int sample = 0; sample < noise.length; sample++) {
            costs[sample] = rollOut(now, noise[sample]);
            lowest = Math.min(lowest, costs[sample]);
        }
        @Reduce float total = 0;
        for (@Parallel int sample = 0; sample < noise.length; sample++) {
            weights[sample] = TornadoMath.exp((lowest - costs[sample]) / TEMPERATURE);
            total += weights[sample];
        }
        weightedSum(noise, weights, nudge);
        for (int j = 0; j < plan.length; j++) {
            plan[j] += nudge[j] / total;
        }
    }

    private static void weightedSum(float[][] rows, float[] weights, @Reduce float[] sum) {
        Arrays.fill(sum, 0);
        for (@Parallel int i = 0; i < rows.length; i++) {
            for (int j = 0; j < sum.length; j++) {
                sum[j] += weights[i] * rows[i][j];
            }
        }
    }

    private void drive() {
        Arrays.fill(plan, 0);
        State rover = new State(8, 8, 0.3f, 1);
        for (int tick = 0; tick < TICKS; tick++) {
            improvePlan(rover);
            rover = rover.after(plan[0], plan[1]);
            System.arraycopy(plan, 2, plan, 0, plan.length - 2);
            path[4 * tick] = rover.x();
            path[4 * tick + 1] = rover.y();
            path[4 * tick + 2] = rover.heading();
            path[4 * tick + 3] = rover.speed();
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.transferToDevice(DataTransferMode.FIRST_EXECUTION, rocks, noise)
                .task("map", this::drawMap)
                .task("drive", this::drive)
                .transferToHost(DataTransferMode.UNDER_DEMAND, path, plan);
    }

    @Override
    public void onJvm() {
        drawMap();
        drive();
    }

    @Override
    public Object[] results() {
        return new Object[] {path, plan};
    }

    @Override
    public double tolerance() {
        return 1e-3;
    }
}
