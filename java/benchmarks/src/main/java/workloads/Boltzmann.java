package workloads;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import yardstick.Check;
import yardstick.Inputs;
import yardstick.Size;
import yardstick.Tolerance;

/** One step of a D2Q9 lattice Boltzmann fluid on a torus, with each cell's nine speeds stored together. */
public final class Boltzmann extends Bounded {
    private static final float OMEGA = 1.2f;

    private final int width;
    private final int height;
    private final FloatArray now;
    private final FloatArray next;

    Boltzmann(Size size) {
        width = size.pick(128, 1021, 2048);
        height = size.pick(128, 769, 2048);
        now = input(new FloatArray(9 * width * height));
        next = output(new FloatArray(9 * width * height));
    }

    public static void step(FloatArray now, FloatArray next, int width, int height) {
        for (@Parallel int y = 0; y < height; y++) {
            for (@Parallel int x = 0; x < width; x++) {
                float[] arriving = new float[9];
                float density = 0;
                float ux = 0;
                float uy = 0;
                for (int q = 0; q < 9; q++) {
                    int fromX = (x - speedX(q) + width) % width;
                    int fromY = (y - speedY(q) + height) % height;
                    arriving[q] = now.get((fromY * width + fromX) * 9 + q);
                    density += arriving[q];
                    ux += speedX(q) * arriving[q];
                    uy += speedY(q) * arriving[q];
                }
                ux /= density;
                uy /= density;
                for (int q = 0; q < 9; q++) {
                    float along = speedX(q) * ux + speedY(q) * uy;
                    float equilibrium =
                            weight(q) * density * (1 + 3 * along + 4.5f * along * along - 1.5f * (ux * ux + uy * uy));
                    next.set((y * width + x) * 9 + q, arriving[q] + OMEGA * (equilibrium - arriving[q]));
                }
            }
        }
    }

    private static int speedX(int q) {
        return q % 3 - 1;
    }

    private static int speedY(int q) {
        return q / 3 - 1;
    }

    private static float weight(int q) {
        return q == 4 ? 4f / 9 : q % 2 == 1 ? 1f / 9 : 1f / 36;
    }

    @Override
    protected void fill(Inputs random) {
        random.uniform(now, 0.05f, 0.15f);
    }

    @Override
    protected void addTasks(TaskGraph graph) {
        graph.task("step", Boltzmann::step, now, next, width, height);
    }

    @Override
    Cost cost() {
        return new Cost(8.0 * now.getSize(), 18.0 * now.getSize(), Unit.FLOAT);
    }

    @Override
    protected void check(Check check) {
        check.matrix(next::get, height, 9 * width, Tolerance.absolute(1e-6), (y, col) -> {
            double density = 0;
            double momentumX = 0;
            double momentumY = 0;
            for (int q = 0; q < 9; q++) {
                double f = arriving(col / 9, y, q);
                density += f;
                momentumX += speedX(q) * f;
                momentumY += speedY(q) * f;
            }
            int q = col % 9;
            double along = (speedX(q) * momentumX + speedY(q) * momentumY) / density;
            double speedSquared = (momentumX * momentumX + momentumY * momentumY) / (density * density);
            double equilibrium = weight(q) * density * (1 + 3 * along + 4.5 * along * along - 1.5 * speedSquared);
            return (1 - OMEGA) * arriving(col / 9, y, q) + OMEGA * equilibrium;
        });
    }

    private double arriving(int x, int y, int q) {
        return now.get((Math.floorMod(y - speedY(q), height) * width + Math.floorMod(x - speedX(q), width)) * 9 + q);
    }
}
